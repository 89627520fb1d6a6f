"""Saving a memory-PSR."""

from exactpsr.errors import InputError
from exactpsr.formats.exact_json import write_json
from exactpsr.formats.files import PathLike, plain_suffix
from exactpsr.formats.npz import write_npz
from exactpsr.model.blocks import in_test_basis, rounded
from exactpsr.model.psr import PredictiveModel


def save_psr(psr: PredictiveModel, path: PathLike) -> tuple[str, ...]:
    if plain_suffix(path) == ".json":
        memories = [
            {"memory": name, "core_tests": list(map(str, psr.core_tests(name)))} for name in psr.memories
        ]
        write_json(in_test_basis(psr), path, memories)
        return ()
    if plain_suffix(path) != ".npz":
        raise InputError(f"{path}: a PSR is saved as .json (exact) or .npz (floats)")
    model = rounded(psr)
    write_npz(model, path)
    if model.core_tests:
        return ()
    return (
        "these core tests are too nearly dependent for floats, so the file uses a better basis of their span",
    )
