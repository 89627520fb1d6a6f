"""Running Storm, the model checker that builds PRISM and DRN models, in a process of its own.

Storm logs to standard output, ignores Ctrl-C, and ends its process on a division by zero. None of that then
reaches the user's process. The request and the answer are pickled: both ends are this module.
"""

from __future__ import annotations

import os
import pickle
import re
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from exactpsr import limits
from exactpsr.errors import ExactPSRError, InputError, LimitError, ModelError
from exactpsr.formats.prism.tables import SMALLER_PROGRAM, BuildRequest, StormTables
from exactpsr.progress import announce

# An expression nests as deep as it has terms, and a generated one may list every state.
_MAX_RECURSION = 50_000


def build(request: BuildRequest) -> StormTables:
    """The model in a PRISM program or a DRN file, as a child process builds it."""
    if find_spec("stormpy") is None:
        raise InputError("reading PRISM and DRN files needs stormpy: pip install '.[prism]' in a clone")
    announce("Storm builds the model")
    # The child finds the same packages as this process, and has no use for the threads that BLAS would start.
    environment = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    with TemporaryDirectory() as folder:
        child = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            input=pickle.dumps((request, Path(folder), limits.STATES)),
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, **environment},
        )
        if child.returncode == -signal.SIGFPE:
            raise ModelError(
                "an expression divides by zero, in a state that can be reached or in every state"
            )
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
    """The child process: read a request from standard input, and leave the tables or an error in a file."""
    # The limit on states comes along, since the parent may have changed it after import.
    request, folder, limits.STATES = pickle.load(sys.stdin.buffer)
    sys.setrecursionlimit(_MAX_RECURSION)
    answer: StormTables | ExactPSRError
    try:
        answer = build_here(request, folder / "model")
    except ExactPSRError as error:
        answer = error
    (folder / "answer").write_bytes(pickle.dumps(answer))
    # Nothing is left to save, so the time that Python takes to shut down is spared.
    os._exit(0)


def build_here(request: BuildRequest, path: Path) -> StormTables:
    """Build the model in this process. Storm reads only files, so its input is written to `path`."""
    # Imported here, so that the parent does not pay for them.
    from exactpsr.formats.prism.building import build_program
    from exactpsr.formats.prism.drn import build_drn

    try:
        return build_drn(request, path) if request.is_drn else build_program(request, path)
    except ExactPSRError:
        raise
    except MemoryError:
        raise LimitError("Storm ran out of memory while it built the model", SMALLER_PROGRAM) from None
    except (IndexError, RuntimeError, ValueError) as error:
        raise ModelError(_in_plain_words(str(error).replace(str(path), "the file"))) from None


def _in_plain_words(message: str) -> str:
    """A message from Storm as one short line, without the names of its C++ types."""
    message = re.sub(r"^\w+Exception: ", "", message)
    # A mangled C++ type name begins with its length in digits.
    message = re.sub(r" into \d+\w+\.", " as an exact number", message)
    # Storm means that there is none at all: several initial states are allowed.
    message = message.replace("The model does not have a single initial state.", "no state is initial")
    return "".join(filter(str.isprintable, f"{' '.join(message.split()):.400}"))
