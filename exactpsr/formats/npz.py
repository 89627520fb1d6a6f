"""Floating-point models as NumPy archives. Nothing in a file is ever unpickled."""

import lzma
import math
import tokenize
import zipfile
import zlib
from io import BytesIO
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.builders.candidates import KEYS, as_float_model
from exactpsr.errors import ExactPSRError, ModelError
from exactpsr.formats.files import PathLike, read_bytes, writing
from exactpsr.model.floats import FloatSystem

# What zipfile, its codecs and NumPy's header parser raise on damaged data.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    tokenize.TokenError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def is_npz(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def write_npz(model: FloatSystem, path: PathLike) -> None:
    """Write a file that `read_npz` will accept. The same model gives the same bytes."""
    model = as_float_model(model)
    arrays: dict[str, Any] = {
        key: value for key, value in vars(model).items() if key in KEYS and value is not None and len(value)
    }
    content = BytesIO()
    np.savez_compressed(content, **arrays)
    limits.require(content.tell(), limits.FILE_BYTES, f"bytes for {path}")
    with writing(path) as file:
        file.write(content.getbuffer())


def read_npz(path: PathLike) -> FloatSystem:
    return parse_npz(read_bytes(path), str(path))


def parse_npz(content: bytes, source: str) -> FloatSystem:
    """The model in an archive. Arrays that are no part of a model are not read."""
    if not is_npz(content):
        raise ModelError(f"{source}: this is not an .npz archive, such as numpy.savez writes")
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            arrays = {key: _read_array(archive, name, key) for key, name in members.items() if key in KEYS}
        return as_float_model(arrays)
    except ExactPSRError as error:
        raise type(error)(f"{source}: {error}") from None
    except _DAMAGE as error:
        raise ModelError(f"{source}: the archive is damaged ({error})") from None


def _read_array(archive: zipfile.ZipFile, member: str, key: str) -> NDArray[Any]:
    with archive.open(member) as file:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise ModelError(f"{key} holds Python objects, which are never unpickled: save numbers or text")
        count = math.prod(shape)
        limits.require(count, limits.FLOAT_ENTRIES, f"entries in {key}")
        if key not in ("operators", "M_ao", "m_ao"):
            limits.require(count, limits.OBSERVATIONS, f"entries in {key}")
        limits.require(count * dtype.itemsize, 8 * limits.FLOAT_ENTRIES, f"bytes in {key}")
        if count * dtype.itemsize > archive.getinfo(member).file_size:
            raise ModelError(f"{key} declares the shape {shape}, but its data is cut short")
        file.seek(0)
        array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
        return array
