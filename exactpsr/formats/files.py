"""Bytes in and out: gzip, the size limit, and writing a file whole, but never over one of another kind."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

from exactpsr import limits
from exactpsr.errors import InputError, LimitError

PathLike: TypeAlias = str | os.PathLike[str]

# Python reserves all the memory that one read asks for, however short the file is.
_BYTES_PER_READ = 2**24
# Enough to tell a file's kind, even after a long opening comment.
_OPENING_BYTES = 2**16


class FileKind(Enum):
    """What exactpsr writes: its name in messages, and a regular expression for how such a file begins."""

    CERTIFICATE = "a certificate", rb'\s*\{\s*"format":\s*"exactpsr-certificate"'
    EXACT_MODEL = "a JSON model", rb'\s*\{\s*"format":\s*"exactpsr-model"'
    FLOAT_MODEL = "an .npz model", rb"PK\x03\x04.{26}(initial|operators|final|M_ao|m_ao)\.npy"
    POMDP = "a .pomdp model", rb"(\s*#[^\n]*+)*+\s*((discount|values|states|actions|observations)\s*:|\Z)"
    LOG = "a log", rb"episode,action,observation\b"
    PLOT = "a plot", rb"(\x89PNG|<\?xml).{0,999}Matplotlib|%PDF-1\.4\n%\xac\xdc \xab\xba"
    EQUATIONS = (
        "equations",
        rb"(# [^\n]*+\n)++(Pr\(|\w+_1 |after )"  # as text
        rb"|\\begingroup\\allowdisplaybreaks"  # as LaTeX
        rb'|"""Exact projection equations'  # as Python
        rb'|\{"(test|memory|digits|condition)"',  # as JSON
    )

    # Enum calls this with each member's pair.
    def __init__(self, description: str, opening: bytes) -> None:
        self.description, self.opening = description, opening


def expanded(path: PathLike) -> str:
    """A path that a user gave, with `~` made the home folder. Every file is opened through this."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"{path!r:.60} is not the path of a file")
    return os.path.expanduser(path)  # noqa: PTH111 - pathlib's raises on an unknown user


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """The file as a stream, decompressed if it is gzip."""
    try:
        with Path(expanded(path)).open("rb") as file:
            yield (
                cast(BinaryIO, gzip.GzipFile(fileobj=file)) if file.peek(2).startswith(b"\x1f\x8b") else file
            )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None


def read_bytes(path: PathLike) -> bytes:
    """The file's whole content, decompressed if it is gzip."""
    content = BytesIO()
    with reading(path) as file:
        while content.write(file.read(_BYTES_PER_READ)):
            if content.tell() > limits.FILE_BYTES:
                limit = limits.FILE_BYTES >> 20
                raise LimitError(
                    f"{path}: its content is larger than the limit of {limit} MiB", "use a smaller model"
                )
    return content.getvalue()


def plain_suffix(path: PathLike) -> str:
    """The file's extension in lower case, looking past `.gz`."""
    return Path(Path(expanded(path)).name.lower().removesuffix(".gz")).suffix


def kind_of(path: PathLike) -> FileKind | None:
    """The kind of a file, by how it begins. None if exactpsr writes no such files."""
    with reading(path) as file:
        opening = file.read(_OPENING_BYTES)
    return next((kind for kind in FileKind if re.match(kind.opening, opening, re.DOTALL)), None)


def require_replaceable(path: PathLike, kind: FileKind | None) -> None:
    """Refuse to write a file of this kind at `path`, if that would destroy a file of another kind.

    So a slip such as `analyze a.json --proof b.json` cannot cost the model in `b.json`.
    """
    if not os.path.isfile(expanded(path)) or not Path(expanded(path)).stat().st_size:  # noqa: PTH113 - never raises
        return
    found = kind_of(path)
    if found is None or found is not kind:
        holds = "something else" if found is None else found.description
        raise InputError(
            f"{path} already holds {holds}, which {kind.description if kind else 'this output'} would "
            "destroy: choose another name, or delete the file"
        )


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that replaces `path` only if the block succeeds, and the two are of one `FileKind`.

    A name that ends in `.gz` is compressed.
    """
    target = Path(expanded(path))
    # The content goes to a draft beside the target. But a device or a pipe must be written to, not replaced.
    in_place = target.exists() and not target.is_file()
    draft = target if in_place else target.resolve().with_name(f".exactpsr-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            if target.suffix.lower() == ".gz":
                with gzip.GzipFile(filename="", fileobj=file, mode="wb", compresslevel=6, mtime=0) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield file
        if not in_place:
            if target.exists():
                require_replaceable(path, kind_of(draft))
                draft.chmod(target.stat().st_mode)
            draft.replace(target.resolve())
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    finally:
        if not in_place and draft.exists():
            draft.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write a file that exactpsr will be able to read again, in UTF-8."""
    write_bytes(path, text.encode())


def write_bytes(path: PathLike, content: bytes) -> None:
    """Write a file that exactpsr will be able to read again."""
    limits.require(len(content), limits.FILE_BYTES, f"bytes for {path}")
    with writing(path) as file:
        file.write(content)
