"""`landmarks`: the shortest suffixes that settle the state."""

from exactpsr.api.load import open_model
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.formats.files import PathLike
from exactpsr.rounding.analysis import landmarks_within_rounding
from exactpsr.structure.landmarks import Landmarks

DEFAULT_LENGTH = 3


def landmarks(
    model: System | PathLike, length: int = DEFAULT_LENGTH, *, any_start: bool = False
) -> Landmarks:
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

    Examples
    --------
    >>> [landmark.memory for landmark in landmarks("tiger", 2)][:2]
    ['open-left tiger-left', 'open-left tiger-right']
    """
    return landmarks_within_rounding(
        open_model(model, any_start), whole_number(length, "length", least=0), any_start
    )
