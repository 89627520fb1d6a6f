"""`soccer`: the domain of Jong and Stone, built from its geometry."""

from collections.abc import Iterable

from exactpsr.api.system import System, as_system
from exactpsr.builders.numbers.python_values import NumberLike
from exactpsr.builders.soccer import soccer_system


def soccer(
    turn: NumberLike = 40, view: NumberLike = 90, headings: Iterable[NumberLike] | None = (-8, -4, 0, 4, 8)
) -> System:
    """Build the soccer domain of Jong and Stone (2004) from its geometry.

    A player at the centre of a 105 × 68 field turns right (`R`) or left (`L`), and sees the flags in view. An
    odd observation is one flag, and an even one the two flags beside it in number. A wider or narrower view
    can also show several flags, as in `3+5+7`, or none, `0`.

    Parameters
    ----------
    turn : number
        The degrees of one turn.
    view : number
        The degrees that the player sees, edges included.
    headings : list of numbers, or None
        The starting angles, all equally likely. With None the player starts at any real angle: the states
        are then the arcs within which all futures look alike, and the start is uniform over them.

    Returns
    -------
    System

    Notes
    -----
    Angles are degrees clockwise from a goal. Whether one of the six flags is in view is decided exactly, or
    with proved intervals. The observations `1` to `12` are names, not positions. Each row of Jong and
    Stone's Figure 2 begins with the view at the starting heading. The start gives no observation, so nine
    right turns give that row from its second entry round to its first.

    With `headings=None`, the headings at which a flag meets the edge of the view, now or after some turns,
    cut the circle into arcs that turning only permutes. So a finite model is exact. The arcs' lengths are
    irrational, and the start is not uniform over the angles. Results with `any_start` hold for every starting
    distribution.

    Examples
    --------
    >>> soccer().predict("R5R7R8R9R11R12R1R3R4")
    1/5
    """
    return as_system(soccer_system(turn, view, headings))
