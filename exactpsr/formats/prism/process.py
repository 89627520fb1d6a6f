"""Running Storm in a process of its own.

Storm logs to standard output, ignores Ctrl-C, and ends its process on a division by zero. None of that then
reaches the user's process.
"""

from __future__ import annotations

import os
import pickle
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from exactpsr import limits
from exactpsr.errors import ExactPSRError, InputError, LimitError, ModelError
from exactpsr.formats.prism.building import SMALLER_PROGRAM, build_program
from exactpsr.formats.prism.drn import build_drn
from exactpsr.formats.prism.tables import StormTables
from exactpsr.progress import announce

# An expression nests as deep as it has terms, and a generated one may list every state.
_MAX_RECURSION = 50_000


def build(text: str, settings: Mapping[str, str], is_drn: bool) -> StormTables:
    """The model in a PRISM program or a DRN file. A setting is `true`, `false`, a fraction or a name."""
    if find_spec("stormpy") is None:
        raise InputError("reading PRISM and DRN files needs stormpy: pip install '.[prism]' in a clone")
    announce("Storm builds the model")
    with TemporaryDirectory() as folder:
        child = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            input=pickle.dumps((Path(folder), text, dict(settings), is_drn, limits.STATES)),
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        if child.returncode == -signal.SIGFPE:
            raise ModelError("an expression divides by zero, in a state that can be reached")
        if child.returncode == -signal.SIGKILL:
            raise LimitError(
                "Storm was killed while it built the model, most likely for lack of memory", SMALLER_PROGRAM
            )
        if child.returncode:
            last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ModelError(f"Storm failed on this model: {last_words or f'status {child.returncode}'}")
        answer: StormTables | ExactPSRError = pickle.loads(Path(folder, "answer").read_bytes())
    if isinstance(answer, ExactPSRError):
        raise answer
    return answer


def serve() -> None:
    """The other end of `build`."""
    folder, text, settings, is_drn, limits.STATES = pickle.load(sys.stdin.buffer)
    sys.setrecursionlimit(_MAX_RECURSION)
    answer: StormTables | ExactPSRError
    try:
        answer = (build_drn if is_drn else build_program)(folder / "model", text, settings)
    except ExactPSRError as error:
        answer = error
    except MemoryError:
        answer = LimitError("Storm ran out of memory while it built the model", SMALLER_PROGRAM)
    except (IndexError, RuntimeError, ValueError) as error:
        reason = re.sub(r"^\w+Exception: ", "", str(error)).replace(str(folder / "model"), "the file")
        reason = re.sub(r" into \d+\w+\.", " as an exact number", reason)
        reason = reason.replace("The model does not have a single initial state.", "no state is initial")
        reason = " ".join(reason.split())
        answer = ModelError("".join(filter(str.isprintable, reason[:400])))
    (folder / "answer").write_bytes(pickle.dumps(answer))
