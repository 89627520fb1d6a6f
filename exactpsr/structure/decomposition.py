"""A system's ranks, core sequences and memories, as one search found them.

`Decomposition` is the whole interface of the exact engine: the layers above use nothing behind it.

- A *letter* is a step, an action with an observation, as one number. A test is a `Word`, a tuple of letters.
- A test's *outcome vector* is its prediction in each hidden state.
- A *memory* is the set of histories that end in certain suffixes. It has its own rank and core tests. A
  *scheme* divides all histories into memories.
- A `Span` is a space modulo the search's prime, and a `Subspace` is a space in exact numbers. `Spaces` holds
  the spans of all tests and of all histories, which do not depend on the scheme.
- A prime is *unlucky* if it makes a non-zero number look like zero.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from exactpsr import limits
from exactpsr.algebra.closure import Span
from exactpsr.algebra.echelon import Echelon, independent_rows
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.matrices import Matrix, stack, transpose
from exactpsr.algebra.modular import Modulus, UnluckyPrimeError
from exactpsr.algebra.paths import LazyList, Path
from exactpsr.algebra.sparse import ONE, Scalar, Vector
from exactpsr.arguments import whole_number
from exactpsr.model.alphabet import EMPTY, Steps, Word
from exactpsr.model.memory import Memory, Scheme, SchemeLike, Suffix, is_auto, require_no_effort
from exactpsr.model.psr import Block, PredictiveModel
from exactpsr.model.system import LinearSystem
from exactpsr.structure.memories import memory_spans
from exactpsr.structure.naming import Namer
from exactpsr.structure.spaces import Spaces

if TYPE_CHECKING:
    from exactpsr.structure.schemes.search import SearchReport

# Core tests with their predictions. Each test is spelled out only when it is read.
Predictions: TypeAlias = Sequence[tuple[Word, Scalar]]
# Gives a decomposition other core tests and histories, through `Decomposition.with_core`.
CoreChoice: TypeAlias = Callable[["Decomposition"], "Decomposition"]


def chosen_scheme(system: LinearSystem, memory: SchemeLike, effort: int) -> Scheme | None:
    """The scheme that a user gave, or None for "auto". Bad arguments are refused before any work is done."""
    require_no_effort(memory, effort)
    return None if is_auto(memory) else Scheme.read(system.alphabet, memory)


class Decomposition:
    """What one search modulo a prime found. It is a guess until the checker accepts its certificate.

    Attributes
    ----------
    system, any_start, scheme
        What was asked about.
    search
        How far the search for a scheme went, if there was one.
    modulus
        The prime, and the values given to any parameters.
    rank, any_start_rank
        The rank, and the rank if histories may begin in any hidden state.
    core_tests
        The first independent tests, by length and then in the declared order.
    any_start_tests
        The first tests whose outcome vectors are independent.
    core_histories
        The first independent histories. Each is a path: the index of its start (a state, if `any_start`),
        then its letters.
    outcomes
        The exact span of the tests' outcome vectors. Its width is the number of states.
    history_space
        The exact span of the histories' vectors, each as its products with the basis of `outcomes`.
    psr
        The memory-PSR. `psr.blocks` has the core tests and the space of each memory that can occur.
    """

    def __init__(self, spaces: Spaces, scheme: Scheme, search: SearchReport | None = None) -> None:
        self.spaces, self.scheme, self.search = spaces, scheme, search
        self.system, self.any_start, self.modulus = spaces.system, spaces.any_start, spaces.modulus
        self.outcomes, self.history_space = spaces.outcomes, spaces.exact(spaces.history_span)
        self.rank, self.any_start_rank = spaces.rank, spaces.outcomes.rank
        (self.core_tests,) = spaces.core_tests([spaces.history_span])
        self.core_histories: Sequence[Path] = spaces.history_span.paths
        self.any_start_tests = spaces.tests.words(spaces.test_span.nodes)
        with limits.advising(lambda: "try a shorter --memory" if scheme.length else ""):
            self._spans = memory_spans(spaces, scheme)
            core_tests = spaces.core_tests(list(self._spans.values()))
            blocks = {
                memory: Block(tests, spaces.exact(span))
                for (memory, span), tests in zip(self._spans.items(), core_tests, strict=True)
            }
        self.histories_by_memory = {memory: span.paths for memory, span in self._spans.items()}
        self.psr = PredictiveModel(
            self.system, scheme, spaces.outcomes, blocks, self._guess_terms, spaces.with_rewards
        )
        self.known_predictions: dict[Subspace, dict[int, Scalar]] = {}

    @classmethod
    def of(
        cls, system: LinearSystem, modulus: Modulus, any_start: bool, memory: SchemeLike, effort: int = 1
    ) -> Decomposition:
        """Search modulo one prime. `memory` is as a user gives it: a length, a scheme or "auto"."""
        scheme = chosen_scheme(system, memory, effort)
        return cls.of_spaces(Spaces(system, modulus, any_start), scheme, effort)

    @classmethod
    def of_spaces(cls, spaces: Spaces, scheme: Scheme | None, effort: int) -> Decomposition:
        """The decomposition for `scheme` or, with None, for the smallest that a search of `effort` finds."""
        if scheme is not None:
            return cls(spaces, scheme)
        from exactpsr.structure.schemes.search import smallest_scheme

        return cls(spaces, *smallest_scheme(spaces, whole_number(effort, "effort")))

    def with_core(
        self,
        tests: Sequence[Word],
        histories: Sequence[Path],
        by_memory: Mapping[Memory, tuple[Sequence[Word], Sequence[Path]]],
    ) -> Decomposition:
        """A copy that prefers other core tests and histories, for the whole system and for some memories.

        `tests` and `histories` are for the whole system, and `by_memory` has such a pair for each memory. A
        preferred sequence that depends on earlier ones is left out, and the present core fills the gap.
        """
        spaces, blocks = self.spaces, dict(self.psr.blocks)

        # Many memories have the same space and the same preferences, so each answer is kept.
        @cache
        def tests_on(space: Subspace, preferred: tuple[Word, ...]) -> Sequence[Word]:
            span = span_of[space]
            own = spaces.core_tests([span])[0]
            return self._completed(preferred, own, lambda some: spaces.columns(some, span.basis.matrix()))

        @cache
        def histories_in(span: Span, preferred: tuple[Path, ...]) -> Sequence[Path]:
            return self._completed(
                preferred, span.paths, lambda some: spaces.histories.vectors(self.history_nodes(some))
            )

        # Each exact space's span modulo the prime.
        span_of = {self.history_space: spaces.history_span}
        span_of |= {blocks[memory].space: self._spans[memory] for memory in by_memory}
        other = copy.copy(self)
        other.core_tests = tests_on(self.history_space, tuple(tests))
        other.core_histories = histories_in(spaces.history_span, tuple(histories))
        other.histories_by_memory, other.known_predictions = dict(self.histories_by_memory), {}
        for memory, (own_tests, own_histories) in by_memory.items():
            space = blocks[memory].space
            blocks[memory] = Block(tests_on(space, tuple(own_tests)), space)
            other.histories_by_memory[memory] = histories_in(self._spans[memory], tuple(own_histories))
        other.psr = replace(self.psr, blocks=blocks)
        return other

    def _completed(
        self, preferred: Sequence[Word], basis: Sequence[Word], vectors_of: Callable[[list[Word]], Matrix]
    ) -> Sequence[Word]:
        """The first independent sequences of `preferred` and then of `basis`, which spans them all.

        `vectors_of` gives the sequences' vectors modulo the prime.
        """
        if list(preferred) == list(basis):
            return basis
        is_enough = len(preferred) == len(basis)
        if is_enough and len(independent_rows(vectors_of(list(preferred)), self.modulus)) == len(basis):
            return list(preferred)
        both = [*preferred, *basis]
        return [both[index] for index in independent_rows(vectors_of(both), self.modulus, len(basis))]

    def rank_after(self, suffix: Suffix) -> int:
        """The rank of the histories that end in a suffix."""
        return self.spaces.suffixes[suffix].rank

    def has_rank_after(self, suffix: Suffix, rank: int) -> bool:
        """Whether the histories that end in a suffix have this rank or more, which is quicker to tell."""
        return not rank or self.spaces.suffixes.some_of(suffix, rank).rank >= rank

    @property
    def psr_parameters(self) -> int:
        """The size of the plain PSR: a vector and a matrix for each action and observation."""
        return len(self.system.alphabet) * self.rank * (self.rank + 1)

    def histories_of(self, memory: Memory) -> Sequence[Path]:
        """The core histories of one memory."""
        return self.histories_by_memory[memory]

    def history(self, path: Path) -> Steps:
        """A history as named actions and observations, with its first state if `any_start`."""
        return self.system.alphabet.steps(path[1:], self.system.states[path[0]] if self.any_start else None)

    def test_nodes(self, tests: Sequence[Word]) -> Sequence[int]:
        """Each test's node in the search's tree of tests, by which a `Namer` knows it."""
        return self.spaces.tests.nodes(tests)

    def history_nodes(self, histories: Sequence[Path]) -> Sequence[int]:
        """Each history's node in the search's tree of histories, by which a `Namer` knows it."""
        return self.spaces.histories.tree.nodes(histories)

    def namers(self, *, is_spelled: bool) -> tuple[Namer, Namer]:
        """A new namer of tests, and one of histories, for a certificate or for JSON.

        With `is_spelled` they name a sequence by its text, and otherwise by its index in a list of entries.
        """
        alphabet, spaces = self.system.alphabet, self.spaces
        starts = [f"[{state}]" for state in self.system.states] if self.any_start else [EMPTY]
        endings = list(map(alphabet.spell, self.psr.endings))
        return (
            Namer(alphabet, spaces.tests.tree, endings, forward=False, is_spelled=is_spelled),
            Namer(alphabet, spaces.histories.tree, starts, forward=True, is_spelled=is_spelled),
        )

    def history_vector(self, path: Path) -> Vector:
        """The exact joint probability of a history and each state."""
        return self.spaces.histories.exact(path)

    def first_nonzero_history(self, memory: Memory, outcome: Vector) -> Path | None:
        """A shortest history with this memory at which a sum of predictions is not 0, or None if none is.

        `outcome` is that sum in each state: a combination of the tests' outcome vectors.
        """
        # The sum is 0 at every history with this memory if its product with each exact basis row is.
        if not self.psr.blocks[memory].space.pairings(self.outcomes.coordinates(outcome)):
            return None
        # The core histories are the first independent ones, so a shortest is among them.
        span = self._spans[memory]
        failing = np.flatnonzero(self.spaces.products(outcome, span.vectors)).tolist()
        if not failing:
            raise UnluckyPrimeError
        shortest = min((span.nodes[index] for index in failing), key=lambda node: span.tree.depths[node])
        return span.tree.path(shortest)

    def columns(self, memory: Memory, tests: Sequence[Word]) -> Matrix:
        """For each test, its joint probabilities with a basis of the memory's histories, as residues.

        These are columns of the matrix of histories × tests, but are returned as tests × basis rows.
        """
        return self.spaces.columns(tests, self._spans[memory].basis.matrix())

    def complete(self, memory: Memory, tests: Sequence[Word]) -> tuple[list[int], list[Word]]:
        """Extend some tests to a core set of a memory.

        Returns the indices of the tests that are independent of earlier ones there, and the core set: those
        tests, and then as many of the memory's own core tests as are needed.
        """
        core = self.psr.blocks[memory].tests
        both = stack([self.columns(memory, tests), self.columns(memory, core)])
        chosen = independent_rows(both, self.modulus).tolist()
        basis = [tests[index] if index < len(tests) else core[index - len(tests)] for index in chosen]
        return [index for index in chosen if index < len(tests)], basis

    def _guess_terms(
        self, memory: Memory, tests: Sequence[Word], core: Sequence[Word]
    ) -> tuple[list[int], list[int]]:
        """Which of the `core` tests the equations of `tests` need, as a solution modulo the prime shows.

        Returns their indices, and those of equally many rows of the memory's basis on which they are
        independent. The exact solver then works on that small square alone, and checks the result.
        """
        own, last = self.columns(memory, core), len(core) - 1
        # The table is basis rows × (core tests, then `tests`). Short tests have the fullest columns, so the
        # core tests are reversed to eliminate those last: column j is core test `last - j`.
        table = transpose(stack([own[np.arange(last, -1, -1)], self.columns(memory, tests)]))
        echelon = Echelon(table.shape[1], self.modulus)
        echelon.insert(table)
        # Each reduced row has its pivot at a core test, and its other entries are that test's weights in the
        # equations. Only an unlucky prime puts a pivot past `last`.
        basis = echelon.basis()
        needed = np.unique(last - basis.pivots[basis.rows].clip(max=last))
        limits.require(own[needed].size, limits.COEFFICIENTS, "exact entries in the equations to solve")
        rows = independent_rows(transpose(own[needed]), self.modulus, len(needed))
        if len(rows) < len(needed):  # an unlucky prime
            return list(range(len(core))), []
        return needed.tolist(), rows.tolist()

    def predictions(self, space: Subspace) -> Predictions:
        """The non-zero predictions of the core tests on a space of histories of rank 1.

        All histories in such a space are multiples of one vector, so they have the same predictions.
        """
        return LazyList(self._with_test, list(self.predictions_by_index(space).items()))

    def _with_test(self, prediction: tuple[int, Scalar]) -> tuple[Word, Scalar]:
        """A prediction, with its core test in place of that test's index."""
        return self.core_tests[prediction[0]], prediction[1]

    def predictions_by_index(self, space: Subspace) -> dict[int, Scalar]:
        """The non-zero predictions on a space of rank 1, by each test's place in `core_tests`."""
        self.prepare_predictions([space])
        return self.known_predictions[space]

    def prepare_predictions(self, spaces: Iterable[Subspace]) -> None:
        """Find the predictions on many spaces at once, which is far quicker than singly."""
        if missing := [space for space in dict.fromkeys(spaces) if space not in self.known_predictions]:
            # Each space has rank 1, and this is its one basis vector.
            vectors = [{space.pivots[0]: ONE} | space.rest.by_row[0] for space in missing]
            predictions = self.spaces.predictions(vectors, self.core_tests)
            self.known_predictions.update(zip(missing, predictions, strict=True))
