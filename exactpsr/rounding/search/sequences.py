"""The one search for short tests or histories that are *clear*: independent by more than their errors.

A sequence's vector is its outcome vector if it is a test, and its joint probability with each state if it is
a history. What a sequence *adds* is the distance of that vector from the span of those already chosen, in
units of the vector's own error. So one that is independent only through rounding adds less than about 1.

Sequences are tuples of *letters*, which are the numbers of steps. The errors are those that rounding the
model's entries can cause.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.pivoting import orthogonal_part, pivot_rows
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word, length_first
from exactpsr.model.float_process import FactoredProcess
from exactpsr.model.system import LinearSystem
from exactpsr.rounding.search.noise import StepErrors
from exactpsr.rounding.search.vectors import orthonormal_columns, row_lengths, unit_rows

# A vector of length 1 that is nearer than this to a span may be outside it only through float arithmetic.
FLOAT_DISTANCE = 1e-13
# If even the best sequence adds less than this, a shorter one with a small share of that may add only noise.
_MIN_SAFE_ADDITION = 20
# A sequence must then add this share of the best, whatever the search's own `eagerness`. At 0.99 a round
# chooses about one sequence, and the search takes twice as long.
_EAGERNESS_NEAR_NOISE = 0.7
# So many candidates are kept for each sequence that is wanted, since each choice makes others dependent.
_CANDIDATES_PER_SEQUENCE = 4


class FoundSequences(NamedTuple):
    """The result of a search."""

    # The clear sequences, in the order of their choice.
    chosen: list[Word]
    # A row for each of them: its vector after the search's `seen_as`, scaled so that its error is 1.
    rows: Floats
    # The candidates that were left over, shortest first.
    spare: list[Word]


class _Candidates(NamedTuple):
    """Sequences that may be chosen. Each array has a row or an entry for each of them."""

    sequences: list[Word]
    vectors: Floats
    relative_errors: Floats
    # Each vector after the search's `seen_as`, scaled so that its error is 1.
    rows: Floats

    def at(self, places: Sequence[int] | Indices) -> _Candidates:
        """Only the candidates at these places."""
        sequences = [self.sequences[place] for place in places]
        return _Candidates(sequences, self.vectors[places], self.relative_errors[places], self.rows[places])

    def joined(self, others: _Candidates) -> _Candidates:
        """These candidates, and then the others."""
        return _Candidates(
            self.sequences + others.sequences,
            np.vstack([self.vectors, others.vectors]),
            np.append(self.relative_errors, others.relative_errors),
            np.vstack([self.rows, others.rows]),
        )


@dataclass(frozen=True)
class SequenceSearch:
    """Finds clear sequences of `model`. Each round chooses some, and offers their one-step extensions.

    Vectors are compared after the linear map `seen_as`, such as one that keeps only the reachable states.
    A round takes the shortest sequences that add at least `eagerness` times as much as the best one does.
    The search ends when nothing adds `min_addition`.
    """

    model: FactoredProcess
    errors: StepErrors
    seen_as: Callable[[Floats], Floats]
    eagerness: float
    min_addition: float

    def tests(self, finals: Floats, count: int) -> FoundSequences:
        """Up to `count` clear tests, whose vectors are `G[l1] … G[lk] f` for some row `f` of `finals`.

        For ordinary tests, the only row is the model's final vector.
        """
        return self._grown([()] * len(finals), finals, count, forward=False)

    def histories(self, starts: Floats, count: int) -> FoundSequences:
        """Up to `count` clear histories. Each is the index of a row of `starts`, and then its letters."""
        return self._grown([(index,) for index in range(len(starts))], starts, count, forward=True)

    def _grown(self, seeds: list[Word], vectors: Floats, count: int, *, forward: bool) -> FoundSequences:
        """Clear sequences that begin as the `seeds`, which have these `vectors`.

        Histories (`forward`) grow at the end, and tests at the front.
        """
        typical, most_waiting = self.errors.typical, _CANDIDATES_PER_SEQUENCE * count
        rows = unit_rows(self.seen_as(vectors)) / typical
        waiting = _Candidates(seeds, vectors, np.full(len(seeds), typical), rows)
        chosen = waiting.at([])
        span = rows[:0]  # orthonormal rows that span those of the chosen
        outside = rows  # the part of each waiting row that is outside that span
        while len(places := self._choice(outside, count - len(chosen.sequences))):
            taken = waiting.at(places)
            chosen, waiting = chosen.joined(taken), waiting.at(np.delete(np.arange(len(outside)), places))
            if len(chosen.sequences) == count:
                break
            # `outside` is orthogonal to the span only up to rounding, so it is projected again.
            span = np.vstack([span, orthonormal_columns(orthogonal_part(outside[places], span)).T])
            waiting = waiting.joined(self._extensions(taken, span, most_waiting, forward=forward))
            outside = orthogonal_part(waiting.rows, span)
            # Keep only the candidates that add the most, and put the shortest first for the next choice.
            kept = self._strongest(row_lengths(outside), most_waiting).tolist()
            kept.sort(key=lambda place: length_first(waiting.sequences[place]))
            waiting, outside = waiting.at(kept), outside[kept]
        return FoundSequences(chosen.sequences, chosen.rows, waiting.sequences)

    def _choice(self, outside: Floats, most: int) -> Indices:
        """The places of the first rows, `most` at most, that each add enough to those taken before them.

        `outside` has each candidate's part outside the span of those chosen, with the shortest sequences
        first.
        """
        best = row_lengths(outside).max(initial=0)
        enough = best * (self.eagerness if best > _MIN_SAFE_ADDITION else _EAGERNESS_NEAR_NOISE)
        return pivot_rows(outside, most, eagerness=0, min_distance=max(enough, self.min_addition))

    def _extensions(self, parents: _Candidates, span: Floats, most: int, *, forward: bool) -> _Candidates:
        """The `most` sequences that are one step longer than a parent and add the most to `span`."""
        operators = self.model.operators
        extend = operators.forward if forward else operators.backward
        # A row for each step and parent. `step_of` and `parent_of` tell which.
        vectors = extend(unit_rows(parents.vectors)).reshape(-1, self.model.size)
        step_of, parent_of = np.divmod(np.arange(len(vectors)), len(parents.sequences))
        seen = self.seen_as(vectors)
        lengths = row_lengths(seen)
        # A vector inherits its parent's relative error, and gets the errors of its own step.
        errors = lengths * (parents.relative_errors[parent_of] + self.errors.relative)
        errors += self.errors.absolute[step_of]
        errors[lengths == 0] = np.inf  # an impossible sequence adds nothing
        kept = self._strongest(row_lengths(orthogonal_part(seen, span)) / errors, most)
        letters = operators.letters[step_of[kept]].tolist()
        sequences = [
            (*parents.sequences[parent], letter) if forward else (letter, *parents.sequences[parent])
            for parent, letter in zip(parent_of[kept].tolist(), letters, strict=True)
        ]
        return _Candidates(
            sequences, vectors[kept], errors[kept] / lengths[kept], seen[kept] / errors[kept, None]
        )

    def _strongest(self, additions: Floats, most: int) -> Indices:
        """The places of up to `most` of the largest additions, leaving out those too small to be chosen."""
        count = min(most, np.count_nonzero(additions > self.min_addition))
        return np.argsort(-additions, kind="stable")[:count]


def far_from_dependent(sequences: Sequence[Word], rows: Floats, count: int, eagerness: float) -> list[Word]:
    """`count` of the sequences, in their order, whose `rows` are far from dependent.

    Each choice is the first that adds at least `eagerness` times what the best would.
    """
    return [sequences[index] for index in np.sort(pivot_rows(rows, count, eagerness=eagerness))]


def extension_entries(system: LinearSystem) -> int:
    """How many floats it takes to extend one vector by every step."""
    return sum(
        len(np.unique(each.emissions.columns)) * max(each.transitions.shape) for each in system.dynamics
    )
