"""Recorded experience: episodes of actions and observations, each from a reset."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.model.alphabet import Alphabet


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """`letters` holds every step, one episode after another, and `lengths` the steps in each episode."""

    alphabet: Alphabet
    letters: Indices
    lengths: Indices
    notes: tuple[str, ...] = ()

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
