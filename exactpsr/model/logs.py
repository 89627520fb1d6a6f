"""Recorded experience: episodes of actions and observations, each from a reset.

A *step* is an action and the observation that follows it. It is stored as one integer, its *letter*, which is
`action × observations + observation`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.errors import InputError
from exactpsr.model.alphabet import Alphabet, clean_name, excerpt

# Fills the row of an episode that is shorter than the longest.
PADDING = -1


class NamedIndices(np.ndarray[Any, np.dtype[np.int64]]):
    """An integer array that knows the `names` it points into, so that a model may list them in another order.

    Its slices keep the names. Whatever is computed from it is a plain array.
    """

    names: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(part, NamedIndices):
            part.names = self.names
        return part

    def __array_wrap__(self, array: NDArray[Any], context: Any = None, return_scalar: bool = False) -> Any:
        # NumPy passes each result of arithmetic through this. `[()]` turns one with no axes into a scalar.
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """`letters` holds every step, one episode after another, and `lengths` the steps in each episode."""

    alphabet: Alphabet
    letters: Indices
    lengths: Indices
    # What had to be assumed to read the log.
    notes: tuple[str, ...] = ()
    # The name of what each episode showed before its first action. None if that is unknown or never varies.
    first_observations: NDArray[np.object_] | None = None

    @property
    def starts(self) -> Indices:
        """Where each episode begins in `letters`."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def step_numbers(self) -> Indices:
        """For each step, how many come before it in its episode."""
        return np.arange(len(self)) - np.repeat(self.starts, self.lengths)

    @cached_property
    def actions(self) -> Indices:
        """Each action's position in `alphabet.actions`, as episodes × steps. Short episodes end in -1."""
        return self._by_episode(self.letters // len(self.alphabet.observations), self.alphabet.actions)

    @cached_property
    def observations(self) -> Indices:
        """Each observation's position in `alphabet.observations`, in the same layout as `actions`."""
        return self._by_episode(self.letters % len(self.alphabet.observations), self.alphabet.observations)

    def _by_episode(self, indices: Indices, names: tuple[str, ...]) -> Indices:
        """An index into `names` for each step, as episodes × steps, with short rows padded."""
        episodes, longest = len(self.lengths), int(self.lengths.max(initial=0))
        limits.require(episodes * longest, limits.TRACKED_ENTRIES, "cells in an array of episodes × steps")
        table = np.full((episodes, longest), PADDING, dtype=np.int64)
        table[np.arange(longest) < self.lengths[:, None]] = indices
        named = table.view(NamedIndices)
        named.names = names
        return named

    @property
    def counts(self) -> Indices:
        """How often each action (a row) was followed by each observation."""
        return np.bincount(self.letters, minlength=len(self.alphabet)).reshape(len(self.alphabet.actions), -1)

    @property
    def unseen(self) -> list[str]:
        """The actions and observations that never occur, of which a saved log keeps no trace."""
        counts, names = self.counts, self.alphabet.actions + self.alphabet.observations
        return [names[at] for at in np.flatnonzero(np.append(counts.sum(1), counts.sum(0)) == 0)]

    def __len__(self) -> int:
        return len(self.letters)

    def __repr__(self) -> str:
        return f"<Log: {len(self):,} steps in {len(self.lengths):,} episodes>"


def with_end_symbol(log: Episodes, symbol: str) -> Episodes:
    """The log with one more step at the end of each episode, whose observation is `symbol`."""
    actions, names, end = log.alphabet.actions, log.alphabet.observations, clean_name(symbol)
    if len(actions) > 1:
        raise InputError(f"an end symbol needs a log with one action, and this has {len(actions):,}")
    # With one action, a letter is its observation's position. A name that is declared but unused will do.
    if not end or (end in names and names.index(end) in log.letters):
        raise InputError(f"the end symbol needs a name that the log does not use, not {excerpt(end)}")
    names = names if end in names else (*names, end)
    letters = np.insert(log.letters, np.cumsum(log.lengths), names.index(end))
    return replace(log, alphabet=Alphabet(actions, names), letters=letters, lengths=log.lengths + 1)
