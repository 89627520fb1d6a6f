"""`landmarks`: the shortest suffixes that settle the state."""

from typing import Any

from exactpsr.api.load import open_model
from exactpsr.api.records import Printable, fields_of
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.formats.files import PathLike
from exactpsr.report.landmarks import landmark_lines, landmarks_record
from exactpsr.rounding.analysis import landmarks_within_rounding
from exactpsr.structure.landmarks import LandmarksResult


class Landmarks(Printable, LandmarksResult):
    """The shortest landmarks of a model, as a sequence with the shortest first.

    Attributes
    ----------
    found : list of Landmark
        The same, as a list.
    length : int
        The most actions and observations in a suffix that was examined.
    system : System
        The model.
    certificate : dict
        The proof, which the checker has accepted, that these are landmarks and that there are no others.
    bound : float or None
        If they are the landmarks within rounding, the `bound` of the model's analysis. Otherwise None.

    Examples
    --------
    >>> import exactpsr
    >>> len(exactpsr.landmarks("soccer", 3))
    16
    """

    def to_text(self, full: bool = False) -> str:
        return "\n".join(landmark_lines(self, full))

    def to_record(self) -> dict[str, Any]:
        return landmarks_record(self)


def landmarks(model: System | PathLike, length: int = 3, *, any_start: bool = False) -> Landmarks:
    """Every suffix of at most `length` symbols that is a landmark while none of its own ends is.

    A landmark is a suffix that settles the state, so that every prediction after it is a constant.

    Parameters
    ----------
    model
        A system, the path of a model file, or the name of a bundled problem.
    length
        The most actions and observations in a suffix.
    any_start
        Let histories begin in any hidden state.

    Returns
    -------
    Landmarks
        Shortest first, with a certificate that there are no others.

    Notes
    -----
    A landmark followed by more steps is listed too, if those steps alone do not settle the state. So the list
    can grow quickly with `length`. With parameters, the `condition` has a determinant for each suffix that
    was examined.

    Examples
    --------
    >>> [landmark.memory for landmark in landmarks("tiger", 2)][:2]
    ['open-left tiger-left', 'open-left tiger-right']
    """
    system, length = open_model(model, any_start), whole_number(length, "length", least=0)
    return Landmarks(**fields_of(landmarks_within_rounding(system, length, any_start)))
