"""`matrix`: a corner of the system-dynamics matrix."""

from typing import Any

from exactpsr.api.load import load
from exactpsr.api.records import Printable, fields_of
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.formats.files import PathLike
from exactpsr.report.matrices import matrix_lines, matrix_record
from exactpsr.structure.dynamics_matrix import MatrixResult, matrix_corner


class DynamicsMatrix(Printable, MatrixResult):
    """A corner of the system-dynamics matrix. `matrix[i, j]` predicts `tests[j]` after `histories[i]`.

    Attributes
    ----------
    histories, tests : list of Steps
        The labels of the rows and of the columns, shortest first.
    entries : sympy.ImmutableMatrix
        The exact probabilities.
    raw_entries
        The same, as lists of python-flint's numbers.

    Examples
    --------
    >>> corner = matrix("tiger")
    >>> corner, corner.tests[1], corner[0, 1]
    (<DynamicsMatrix: 7 histories, 7 tests>, <listen tiger-left>, 1/2)
    """

    def to_text(self, full: bool = False) -> str:
        return "\n".join(matrix_lines(self, full))

    def to_record(self) -> dict[str, Any]:
        return matrix_record(self)

    def __repr__(self) -> str:
        return f"<DynamicsMatrix: {len(self.histories):,} histories, {len(self.tests):,} tests>"

    def _repr_html_(self) -> str:
        from exactpsr.report.notebook import matrix_html

        return matrix_html(self)


def matrix(model: System | PathLike, length: int = 1, *, at: str | None = None) -> DynamicsMatrix:
    """A corner of the system-dynamics matrix, which holds the prediction of each test after each history.

    Parameters
    ----------
    model : System, path or str
        A system, a file or a bundled name.
    length : int
        The most steps in a test or a history. Histories that cannot happen are left out.
    at : str, optional
        Keep only the histories that end in this memory, such as the last step `"listen tiger-left"`.

    Returns
    -------
    DynamicsMatrix

    Examples
    --------
    >>> matrix("tiger", at="listen tiger-left").entries[:, :3]
    Matrix([[1, 149/200, 51/200]])
    """
    corner = matrix_corner(load(model), whole_number(length, "length", least=0), at)
    return DynamicsMatrix(**fields_of(corner))
