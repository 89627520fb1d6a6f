"""Refusing an output file before the work that would fill it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from exactpsr import limits
from exactpsr.errors import InputError
from exactpsr.formats import files
from exactpsr.formats.files import FileKind, PathLike, expanded, plain_suffix, require_replaceable
from exactpsr.report.drawing import require_plottable

# `os.path` is used here because, unlike pathlib, it answers False for any path that the system rejects.
# ruff: noqa: PTH112, PTH113, PTH120, PTH121


def check_output(output: PathLike, inputs: Iterable[object]) -> None:
    """Refuse a file that has no folder, or is one of the inputs. Inputs that are not paths are ignored."""
    if output == "-":
        raise InputError("the output needs the name of a file: - does not stand for standard output")
    path = expanded(output)
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise InputError(f"{path}: its folder does not exist")
    for source in (expanded(each) for each in inputs if isinstance(each, str | os.PathLike)):
        if os.path.isfile(source) and os.path.isfile(path) and os.path.samefile(source, path):
            raise InputError(f"{path} is also the input, and writing would destroy it: choose another name")


def check_proof_output(output: PathLike | None, inputs: Iterable[object]) -> None:
    """Refuse a file that a certificate must not be written to. None stands for no file."""
    if output is not None:
        check_output(output, inputs)
        require_replaceable(output, FileKind.CERTIFICATE)


def check_plot_output(output: PathLike | None, models: int = 1) -> None:
    """Refuse a file that a plot must not be written to, or too many `models`. None stands for no file."""
    if output is not None:
        check_output(output, [])
        require_plottable(output)
        limits.require(models, limits.PLOTTED_MODELS, "models in one plot")
        require_replaceable(output, FileKind.PLOT)


def check_learned_output(output: PathLike | None, inputs: Iterable[object]) -> None:
    """Refuse a file that a learned model must not be written to. None stands for no file."""
    if output is not None:
        check_output(output, inputs)
        if plain_suffix(output) != ".npz":
            raise InputError(f"{output}: a learned model is saved as .npz, so its name must end in that")
        require_replaceable(output, FileKind.FLOAT_MODEL)


def proof_paths(proof: str | None, models: Sequence[str]) -> list[str | None]:
    """Where the certificate of each model goes: to the file `proof`, or into the folder `proof`."""
    if proof is None:
        return [None] * len(models)
    paths: list[str | None] = [proof]
    if os.path.isdir(expanded(proof)):
        paths = [str(Path(proof, f"{Path(model).name}.json")) for model in models]
    if len(set(paths)) < len(models):
        raise InputError(
            "with several models, --proof takes an existing folder, and their file names must differ"
        )
    for path in paths:
        check_proof_output(path, models)
    return paths


def save_text(text: str, output: PathLike) -> None:
    """Write what a command would have printed."""
    files.write_text(output, text + "\n")
