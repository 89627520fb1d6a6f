"""`FloatModel`: a linear model in floating point."""

from __future__ import annotations

from exactpsr.api._promotion import promote
from exactpsr.formats.files import PathLike
from exactpsr.model.floats import FloatSystem


class FloatModel(FloatSystem):
    """A linear model in floating point: learned, exported, or somebody else's."""

    @staticmethod
    def load(path: PathLike) -> FloatModel:
        """Read an `.npz` file."""
        from exactpsr.formats.npz import read_npz

        return promote(read_npz(path), FloatModel)

    def save(self, path: PathLike) -> None:
        """Write the model as an `.npz` file."""
        from exactpsr.formats.npz import write_npz

        write_npz(self, path)
