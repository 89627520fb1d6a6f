"""Floating-point models as NumPy archives. Nothing in a file is ever unpickled."""

import math
import sys
from io import BytesIO
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.builders.candidates import KEYS, as_float_model, require_known
from exactpsr.errors import ExactPSRError, InputError, ModelError, located
from exactpsr.formats.files import PathLike, read_bytes, write_bytes
from exactpsr.formats.source import Source
from exactpsr.model.blocks import MOST_FLOAT_PARAMETERS, rounded
from exactpsr.model.floats import FloatSystem
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.system import LinearSystem

_DOUBLE_BYTES = 8
# Only zeros compress well: 79 MB of dense operators took 2.6 s to become 74 MB. So operators are compressed
# only if more than this share of their entries is 0.
_MAX_ZEROS_UNCOMPRESSED = 0.25


def save_rounded(model: LinearSystem | PredictiveModel, path: PathLike, exact: bool) -> tuple[str, ...]:
    """Write an exact model in floats. Return a note if a PSR's state there is not its tests' predictions.

    `exact` is the user's request for exact numbers, which this format must refuse.
    """
    if exact:
        raise InputError(f"{path}: an .npz file holds floats, so it cannot be exact: save as .json or .pomdp")
    if isinstance(model, LinearSystem):
        write_npz(FloatSystem.from_system(model), path)
        return ()
    floats = rounded(model)
    write_npz(floats, path)
    # `rounded` names the core tests only if it kept their basis. It never does where tests may end in a
    # reward, so that needs no note.
    if floats.core_tests or model.with_rewards:
        return ()
    are_many = model.parameters > MOST_FLOAT_PARAMETERS
    cause = "give too many parameters" if are_many else "are too nearly dependent for floats"
    return (f"these core tests {cause}, so the file uses a better basis of their span",)


def write_npz(model: FloatSystem, path: PathLike) -> None:
    """Write a file that `read_npz` will accept. The same model gives the same bytes."""
    model = as_float_model(model)
    arrays: dict[str, Any] = {
        key: value
        for key, value in vars(model).items()
        if key in KEYS and value is not None and np.size(value)
    }
    content = BytesIO()
    is_dense = np.mean(model.operators == 0) <= _MAX_ZEROS_UNCOMPRESSED
    (np.savez if is_dense else np.savez_compressed)(content, **arrays)
    write_bytes(path, content.getvalue())


def read_npz(path: PathLike) -> FloatSystem:
    """The model in an `.npz` file."""
    content = read_bytes(path)
    with located(path):
        return parse_npz(content)


def read_candidate(source: Source) -> FloatSystem:
    """The model in a file that a command was given. Only a candidate, as for `verify`, may be in floats."""
    if not source.is_candidate:
        raise ModelError(
            "this is a ZIP or NumPy file, where an exact model is needed. A floating-point model has no "
            "exact rank: it can be the candidate of verify or score. If it is named .npz, predict and "
            "simulate take it too. In Python, open it with FloatModel.load"
        )
    return parse_npz(source.content)


def parse_npz(content: bytes) -> FloatSystem:
    """The model in an archive."""
    if not content.startswith(b"PK"):
        raise ModelError("this is not an .npz archive, such as numpy.savez writes")
    arrays = {}
    try:
        with ZipFile(BytesIO(content)) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            require_known(members)
            for key, member in members.items():
                with archive.open(member) as file:
                    arrays[key] = _read_array(file, member.file_size, key)
    except (ExactPSRError, MemoryError):
        raise
    # On damaged data, zipfile, its codecs and NumPy's header parser raise a dozen unrelated exceptions.
    except Exception as error:
        raise ModelError(f"the archive is damaged ({error!s:.200})") from None
    return as_float_model(arrays)


def _read_array(file: IO[bytes], size: int, key: str) -> NDArray[Any]:
    """The array in a file of `size` bytes, whose header is checked before anything is allocated."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ModelError(f"{key} holds Python objects, which are never unpickled: save numbers or text")
    # An array with an empty axis holds nothing, but going through its other axes still takes memory.
    count, extent = math.prod(shape), math.prod(max(1, length) for length in shape)
    limits.require(extent, limits.FLOAT_ENTRIES, f"entries in {key}")
    # Any other array is a vector or a list of names, and none is longer than a list of observations.
    if key not in ("operators", "M_ao", "m_ao", "rewards"):
        limits.require(extent, limits.OBSERVATIONS, f"entries in {key}")
    limits.require(
        count * dtype.itemsize, _DOUBLE_BYTES * limits.FLOAT_ENTRIES, f"bytes in {key}", "save it as float64"
    )
    if count * dtype.itemsize > size:
        raise ModelError(f"{key} declares the shape {shape}, but its data is cut short")
    file.seek(0)
    array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
    # NumPy takes any 32 bits for a character, and fails only when it makes a string of them.
    if dtype.kind == "U" and (np.frombuffer(array.tobytes(), f"{dtype.str[0]}u4") > sys.maxunicode).any():
        raise ModelError(f"{key} holds damaged text")
    return array
