"""The *clear* tests and histories of a rounded model: short ones that are independent beyond their errors.

A model is *rounded* if its numbers look cut short, and its `enclosure` stands for all the models within that
rounding. A sequence's *error* is how far the rounding can move its vector. The clear sequences suggest a
smaller model, prove how much of the rank survives the rounding, and supply the core tests and histories.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.rounding.bounds.enclosure import ModelEnclosure, starts
from exactpsr.rounding.bounds.lower_bound import proved_rank
from exactpsr.rounding.search.noise import step_errors
from exactpsr.rounding.search.sequences import FLOAT_DISTANCE, FoundSequences, SequenceSearch
from exactpsr.rounding.search.vectors import orthonormal_columns

# What a sequence *adds* is its distance from the span of those chosen. It is passed over if it adds less than
# a share of what another would, and that share is the search's *eagerness*. A small one keeps the sequences
# short. At 0.05 they are too weak to prove the whole rank of the benchmark hallway2.
CORE_EAGERNESS = 0.1
# A sequence is clear if it adds this share of its error. That is less than all, because errors are seldom as
# large as their bounds, and because the proof of a rank can combine several weak sequences.
_MIN_CLEAR_ADDITION = 0.3
# A proof that reaches this share of the clear histories, but not all, is tried again with longer and stronger
# sequences, which this eagerness gives.
_MIN_SHARE_FOR_SECOND_PROOF = 0.75
_SECOND_PROOF_EAGERNESS = 0.3
# After a far larger shortfall, the errors of many weak histories may have hidden what the first ones show. So
# many for each proved dimension are then tried alone. On the benchmark `machine`, that proves 9 and not 6.
_HISTORIES_PER_PROVED_RANK = 2


@dataclass(frozen=True, eq=False)
class ClearSequences:
    """Up to `count` tests that `search` finds, and as many histories that begin with a row of `starts`."""

    enclosure: ModelEnclosure
    # The states in which tests are compared. No step leaves them.
    states: Indices
    starts: Floats
    search: SequenceSearch
    count: int

    @classmethod
    def of(cls, enclosure: ModelEnclosure, states: Indices, count: int) -> ClearSequences:
        """The sequences from all the model's own starts. Nothing is searched for until it is read."""
        model, errors = enclosure.model, step_errors(enclosure)
        search = SequenceSearch(
            model, errors, lambda rows: rows[:, states], CORE_EAGERNESS, _MIN_CLEAR_ADDITION
        )
        return cls(enclosure, states, starts(model, enclosure.any_start), search, count)

    def into_noise(self, count: int) -> ClearSequences:
        """Up to `count` sequences: the clear ones, and then the strongest that floats can tell apart."""
        search = replace(self.search, min_addition=FLOAT_DISTANCE / self.search.errors.typical)
        return replace(self, search=search, count=count)

    @cached_property
    def tests(self) -> FoundSequences:
        """Tests that tell the states apart. Each memory's core tests are later picked from these."""
        return self.search.tests(self.enclosure.model.final[None], self.count)

    @cached_property
    def visible(self) -> Floats:
        """Orthonormal columns that span the chosen tests' outcome vectors: all that they see of a history."""
        basis = np.zeros((self.enclosure.model.size, len(self.tests.chosen)))
        basis[self.states] = orthonormal_columns(self.tests.rows)
        return basis

    @cached_property
    def histories(self) -> FoundSequences:
        """Histories that the chosen tests tell apart."""
        search = replace(self.search, seen_as=lambda rows: rows @ self.visible)
        return search.histories(self.starts, len(self.tests.chosen))

    @cached_property
    def rank_at_least(self) -> int:
        """A rank that every model within the rounding is proved to have.

        The hope is to prove one dimension for each clear history. A proof that falls a little short is tried
        again with stronger sequences, and one that falls far short with only the first histories.
        """
        proved, hoped = _rank_proved_by(self), len(self.histories.chosen)
        if _MIN_SHARE_FOR_SECOND_PROOF * hoped <= proved < hoped:
            stronger = replace(self, search=replace(self.search, eagerness=_SECOND_PROOF_EAGERNESS))
            return max(proved, _rank_proved_by(stronger))
        first_histories = self.histories.chosen[: _HISTORIES_PER_PROVED_RANK * proved]
        if len(first_histories) < hoped:
            return max(proved, proved_rank(self.enclosure, first_histories, self.tests.chosen))
        return proved


def _rank_proved_by(clear: ClearSequences) -> int:
    """The rank that the chosen sequences prove, helped by up to as many that the search left over."""
    histories, tests = (
        each.chosen + each.spare[: len(each.chosen)] for each in (clear.histories, clear.tests)
    )
    return max(1, proved_rank(clear.enclosure, histories, tests))
