"""`soccer`: the domain of Jong and Stone, built from its geometry."""

from collections.abc import Iterable
from typing import Any

from exactpsr.api._promotion import promote
from exactpsr.api.system import System
from exactpsr.builders.soccer import soccer_system


def soccer(turn: Any = 40, view: Any = 90, headings: Iterable[Any] | None = (-8, -4, 0, 4, 8)) -> System:
    """A player at the centre of a 105 × 68 field turns right (`R`) or left (`L`), and sees the flags in view.

    The player starts at one of `headings`, all equally likely. With `headings=None` it starts at any real
    angle: the states are then the arcs within which all futures look alike, and the start is uniform over
    them. An odd observation is one flag, and an even one the two flags beside it in number. A wider or
    narrower view can also show several flags, as in `3+5+7`, or none, `0`. The view includes its edges.

    >>> soccer().predict("R5R7R8R9R11R12R1R3R4")
    1/5
    """
    return promote(soccer_system(turn, view, headings), System)
