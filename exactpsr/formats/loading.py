"""One way in for every model file. The format is told from the content."""

import os
import re

from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.errors import ExactPSRError, InputError, ModelError, placed
from exactpsr.formats.bundled import bundled_paths
from exactpsr.formats.files import PathLike, read_bytes
from exactpsr.model.alphabet import clean_name
from exactpsr.model.system import LinearSystem

_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*+([<{])")
# An XML parser finds the encoding itself, so UTF-16 needs only to be sent there.
_WIDE_XML = (b"\xff\xfe<\0", b"\xfe\xff\0<")


def read_model(source: PathLike, policy: RowPolicy) -> LinearSystem:
    """The system in a file, or the bundled one of that name."""
    return _read(*_locate(source), policy)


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


def _read(path: str, name: str, policy: RowPolicy) -> LinearSystem:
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
