"""Core tests and histories whose independence survives the rounding.

The first sequences that are exactly independent may be so only through noise. So a sequence is chosen here by
what it *adds*: the distance of its vector from the span of those before it, in units of its own rounding
error. A core of such sequences is called *clear*.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.paths import Path
from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import FactoredProcess
from exactpsr.model.memory import Memory, is_startup, suffix_words
from exactpsr.rounding.bounds.enclosure import ModelEnclosure
from exactpsr.rounding.search.noise import StepErrors, step_errors
from exactpsr.rounding.search.sequences import (
    FLOAT_DISTANCE,
    SequenceSearch,
    in_order,
    orthonormal_columns,
    unit_rows,
)
from exactpsr.structure.decomposition import Decomposition

# A core sequence is passed over if it adds less than this share of what another would. A small share keeps
# the sequences short, and still leaves out those that add only noise.
CORE_EAGERNESS = 0.05
# The lower bound needs strong sequences more than short ones.
_PROOF_EAGERNESS = 0.2
# It takes sequences that add as little as this share of their error, since it can combine several weak ones.
_MIN_PROOF_ADDITION = 0.3


@dataclass(frozen=True, eq=False)
class CoreChooser:
    """Chooses sequences of a rounded model, which begin in `starts` and never leave `states`."""

    enclosure: ModelEnclosure
    states: Indices
    starts: Floats

    def for_lower_bound(self, count: int) -> tuple[list[Path], list[Word]]:
        """Histories and tests that may prove a rank of `count`: the chosen, and up to as many spare ones."""
        search = self._search(_PROOF_EAGERNESS, _MIN_PROOF_ADDITION)
        tests, spare_tests = search.tests(count)
        histories, spare_histories = self._seen_by(search, tests).histories(self.starts, len(tests))
        return histories + spare_histories[: len(histories)], tests + spare_tests[: len(tests)]

    def with_clear_core(self, found: Decomposition) -> Decomposition:
        """The decomposition, of the model or of its reduction, with other core sequences.

        Where too few are independent beyond their errors, the strongest of the rest make up the number.
        """
        search = self._search(CORE_EAGERNESS, FLOAT_DISTANCE / self._errors.typical)
        # As in the exact search, tests that tell the states apart come first. Each core set is some of them.
        tests, _ = search.tests(found.any_start_rank)
        search = self._seen_by(search, tests)
        histories, _ = search.histories(self.starts, found.rank)
        outcomes = unit_rows(search.seen_as(self._model.outcomes(tests)))

        def tests_for(some: Sequence[Path]) -> list[Word]:
            """As many of `tests` as there are histories, chosen to tell those histories apart."""
            beliefs = orthonormal_columns(self._history_rows(search, some))
            return _clearest(tests, outcomes @ beliefs, len(some))

        whole = tests_for(histories)
        tests_by_space: dict[Subspace, list[Word]] = {found.history_space: whole}
        by_memory: dict[Memory, tuple[Sequence[Word], Sequence[Path]]] = {}
        for memory, block in found.psr.blocks.items():
            if not memory[0]:  # the empty suffix, which every history has
                by_memory[memory] = whole, histories
            elif block.space.rank > 1:
                candidates = (
                    found.histories_of(memory) if is_startup(memory) else _ending_in(found, histories, memory)
                )
                own = _clearest(
                    candidates, unit_rows(self._history_rows(search, candidates)), block.space.rank
                )
                if block.space not in tests_by_space:
                    tests_by_space[block.space] = tests_for(own)
                by_memory[memory] = tests_by_space[block.space], own
        return found.with_core(whole, histories, by_memory)

    def _search(self, eagerness: float, min_addition: float) -> SequenceSearch:
        """A search that compares vectors on `states`."""
        return SequenceSearch(
            self._model, lambda rows: rows[:, self.states], eagerness, min_addition, self._errors
        )

    def _seen_by(self, search: SequenceSearch, tests: Sequence[Word]) -> SequenceSearch:
        """The search, comparing only what these tests can see of a vector."""
        basis = np.zeros((self._model.size, len(tests)))
        basis[self.states] = orthonormal_columns(self._model.outcomes(tests)[:, self.states])
        return replace(search, seen_as=lambda rows: rows @ basis)

    def _history_rows(self, search: SequenceSearch, histories: Sequence[Path]) -> Floats:
        """A row for each history: its vector, as `search` compares it."""
        return search.seen_as(self._model.walk(self.starts, histories, forward=True))

    @property
    def _model(self) -> FactoredProcess:
        return self.enclosure.model

    @cached_property
    def _errors(self) -> StepErrors:
        return step_errors(self.enclosure)


def belief_basis(outcomes: Subspace, space: Subspace) -> Floats:
    """Orthonormal columns over the states that span a space of histories, as far as tests can tell."""
    placed = np.zeros((outcomes.width, space.rank))
    placed[outcomes.pivots] = space.basis.rounded().T
    return np.linalg.qr(placed)[0]


def _clearest(sequences: Sequence[Word], rows: Floats, count: int) -> list[Word]:
    """The first `count` of the sequences whose rows are far from dependent."""
    return [sequences[index] for index in np.sort(pivot_rows(rows, count, eagerness=CORE_EAGERNESS))]


def _ending_in(found: Decomposition, histories: Sequence[Path], memory: Memory) -> list[Path]:
    """Histories that span those with the memory: the core histories, followed by its suffixes."""
    endings = [word for suffix in memory for word in suffix_words(found.system.alphabet, suffix)]
    return in_order(list({history + ending for history, ending in itertools.product(histories, endings)}))
