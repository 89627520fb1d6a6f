"""`matrix`: a corner of the system-dynamics matrix."""

from exactpsr.api._promotion import promote
from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.formats.files import PathLike
from exactpsr.structure.dynamics_matrix import MatrixResult, matrix_corner


class DynamicsMatrix(MatrixResult):
    """A corner of the system-dynamics matrix. `matrix[i, j]` predicts `tests[j]` after `histories[i]`."""

    def _repr_html_(self) -> str:
        from exactpsr.report.notebook import matrix_html

        return matrix_html(self)


def matrix(model: System | PathLike, length: int = 1, *, at: str | None = None) -> DynamicsMatrix:
    """Every test against every possible history, up to `length` steps; with `at`, one memory's rows.

    >>> matrix("tiger", at="listen tiger-left").entries[:, :3]
    Matrix([[1, 149/200, 51/200]])
    """
    return promote(matrix_corner(load(model), whole_number(length, "length", least=0), at), DynamicsMatrix)
