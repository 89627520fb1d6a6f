"""A policy with finitely many memory states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flint import fmpq

from exactpsr.algebra.sparse import Vector


class Choice(NamedTuple):
    """What a node does with one of its actions."""

    # The probability of taking the action.
    chance: fmpq
    # By observation, the probability of each next node. An observation that is left out must not occur.
    following: Mapping[int, Vector]


@dataclass(frozen=True)
class Controller:
    """A finite-state controller: `choices[i]` maps each action that node `i` may take to its `Choice`."""

    nodes: Sequence[str]
    choices: Sequence[Mapping[int, Choice]]
    # It starts in whichever of these nodes has the highest value.
    starts: Sequence[int]
