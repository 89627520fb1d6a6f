"""One way in for every model file. The format is told from the content."""

import os
import re
from collections.abc import Mapping
from typing import Any

from exactpsr.errors import ExactPSRError, InputError, ModelError, placed
from exactpsr.formats.bundled import bundled_paths
from exactpsr.formats.files import PathLike, read_bytes
from exactpsr.model.alphabet import clean_name
from exactpsr.model.system import System
from exactpsr.rationals.rows import DEFAULT_TOLERANCE, RowPolicy

_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*+([<{])")
# An XML parser finds the encoding itself, so UTF-16 needs only to be sent there.
_WIDE_XML = (b"\xff\xfe<\0", b"\xfe\xff\0<")


def load(
    source: PathLike | System,
    *,
    literal: bool = False,
    row_tolerance: Any = DEFAULT_TOLERANCE,
    values: Mapping[Any, Any] | None = None,
    observe_rewards: bool = False,
) -> System:
    """Read a .POMDP, POMDPX or exact JSON file, plain or gzipped, or a bundled model by its name.

    `literal` keeps 0.333333 from being read as 1/3. A row whose sum is within `row_tolerance` of 1 is
    scaled. `values` gives parameters their values, and `observe_rewards` makes the reward part of the
    observation; these two also apply to a `source` that is already a system.

    >>> load("tiger")
    <System tiger: 2 states, 3 actions, 2 observations>
    """
    policy = RowPolicy(literal, row_tolerance)
    system = source if isinstance(source, System) else _read(*_locate(source), policy)
    if values:
        system = system.substitute(values)
    return system.observe_rewards() if observe_rewards else system


def _locate(source: PathLike) -> tuple[str, str]:
    """The path and the model's name. A file comes before a bundled model of the same name."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a model is a path, a bundled name or a System, not {source!r:.60}")
    path = os.path.expanduser(source)  # noqa: PTH111 - pathlib's raises on an unknown user
    # Unlike pathlib's, these tests answer False for any path that the system rejects.
    exists, is_folder = os.path.exists(path), os.path.isdir(path)  # noqa: PTH110, PTH112
    if not exists or is_folder:
        bundled = bundled_paths()
        if path.lower() in bundled:
            return str(bundled[path.lower()]), path.lower()
        reason = "is a folder" if is_folder else "is neither a file nor a bundled model"
        raise InputError(f"{path!r:.300} {reason}; the bundled models are {', '.join(bundled)}")
    name = os.path.basename(path)  # noqa: PTH119
    return path, name if name.isprintable() else clean_name(name)


def _read(path: str, name: str, policy: RowPolicy) -> System:
    content = read_bytes(path)
    if content.startswith((b"PK\x03\x04", b"\x93NUMPY")):
        raise ModelError(
            f"{path}: this is a ZIP or NumPy file. A floating-point model has no exact rank, so it can only "
            "be the candidate in 'exactpsr verify MODEL CANDIDATE'"
        )
    opening = match[1] if (match := _OPENING.match(content)) else b""
    if opening == b"{":
        from exactpsr.formats.exact_json import read_json

        return read_json(content, name)
    try:
        if opening == b"<" or content.startswith(_WIDE_XML):
            from exactpsr.formats.pomdpx.reader import read_pomdpx

            return read_pomdpx(content, name, policy)
        from exactpsr.formats.cassandra.reader import read_cassandra

        return read_cassandra(content, name, policy)
    except ExactPSRError as error:
        raise placed(error, f"{path}, " if str(error).startswith("line ") else f"{path}: ") from None
