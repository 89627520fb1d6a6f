"""Recorded experience: episodes of actions and observations, each from a reset."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.model.alphabet import Alphabet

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
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """`letters` holds every step, one episode after another, and `lengths` the steps in each episode."""

    alphabet: Alphabet
    letters: Indices
    lengths: Indices
    notes: tuple[str, ...] = ()

    @cached_property
    def actions(self) -> Indices:
        """Each action's position in `alphabet.actions`, as episodes × steps. Short episodes end in -1."""
        return self._by_episode(self.letters // len(self.alphabet.observations), self.alphabet.actions)

    @cached_property
    def observations(self) -> Indices:
        """Each observation's position in `alphabet.observations`, in the same layout as `actions`."""
        return self._by_episode(self.letters % len(self.alphabet.observations), self.alphabet.observations)

    def _by_episode(self, indices: Indices, names: tuple[str, ...]) -> Indices:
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
