"""Bytes in and out: gzip, the size limit, and writing a file whole or not at all."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

from exactpsr import limits
from exactpsr.errors import InputError, LimitError

PathLike: TypeAlias = str | os.PathLike[str]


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
    with reading(path) as file:
        content = file.read(limits.FILE_BYTES + 1)
    if len(content) > limits.FILE_BYTES:
        raise LimitError(f"{path}: its content is larger than the limit of {limits.FILE_BYTES >> 20} MiB")
    return content


def plain_suffix(path: PathLike) -> str:
    """The file's extension in lower case, looking past `.gz`."""
    return Path(Path(expanded(path)).name.lower().removesuffix(".gz")).suffix


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that replaces `path` only if the block succeeds. A name that ends in `.gz` is compressed."""
    target = Path(expanded(path))
    # A device or a pipe must be written to, not replaced.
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
