"""Recorded experience: episodes of actions and observations, each from a reset."""

from __future__ import annotations

import os
from dataclasses import dataclass

from exactpsr.algebra.sparse import Indices
from exactpsr.model.alphabet import Alphabet


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """`letters` holds every step, one episode after another, and `lengths` the steps in each episode."""

    alphabet: Alphabet
    letters: Indices
    lengths: Indices
    notes: tuple[str, ...] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the log as CSV. Add `.gz` to compress."""
        from exactpsr.formats.logs import write_log

        write_log(self, path)

    def __len__(self) -> int:
        return len(self.letters)

    def __repr__(self) -> str:
        return f"<Log: {len(self):,} steps in {len(self.lengths):,} episodes>"
