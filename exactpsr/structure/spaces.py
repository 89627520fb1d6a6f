"""The spaces that a system's tests and histories span, and the products of the two.

They are searched for modulo a prime, where numbers are *residues*. An unlucky prime can give too low a rank,
so all results are guesses until a certificate has been checked.

A test's *outcome vector* has its probability in each state, and a history's vector its joint probability with
each state. Each sequence is a *node*, a number in the search's tree, or else a `Word`, a tuple of steps'
numbers. A `Span` is some nodes whose vectors are independent, with the echelon basis of those: each basis row
is 1 at its *pivot*, and `basis.values` has the other non-zero entries. To *lift* a span is to make it exact.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from exactpsr.algebra.closure import MAX_STORED_ENTRIES, Span
from exactpsr.algebra.echelon import ModularBasis, basis_rows, independent_rows
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.matrices import (
    Matrix,
    batches,
    block_diagonal,
    dense,
    entries,
    row_sizes,
    stack,
    take_columns,
    transpose,
)
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ONE, Floats, Scalar, SparseMatrix, Vector, dot
from exactpsr.model.alphabet import Word
from exactpsr.model.availability import without_observation
from exactpsr.model.predictions import probability
from exactpsr.model.system import LinearSystem
from exactpsr.structure.sequence_space import ModularSystem, OutcomeSpace, SequenceSpace, outcome_space
from exactpsr.structure.suffix_spans import SMALL_SPAN_ENTRIES, SuffixSpans

# From this many states on, the tests' operators take tens of megabytes, and are freed for the histories'.
_MANY_STATES = 50_000


class Spaces:
    """The span of a system's tests and that of its histories, modulo one prime.

    Tests come first. A history's vector is then kept only as its products with a basis of the tests' outcome
    vectors, which is all that any test can see of it. That is the *quotient* by what no test tells apart.

    With `any_start`, a history may begin in any hidden state. Histories never have the observation `without`.
    With `with_rewards`, a test may end in an action's expected reward. `closed_tests` is the span of all
    tests, if that is known already.
    """

    def __init__(
        self,
        system: LinearSystem,
        modulus: Modulus,
        any_start: bool,
        *,
        with_rewards: bool = False,
        closed_tests: OutcomeSpace | None = None,
        without: str | None = None,
    ) -> None:
        self.system, self.modulus, self.any_start = system, modulus, any_start
        self.with_rewards = with_rewards
        if closed_tests is None:
            closed_tests = outcome_space(ModularSystem(system, modulus), with_rewards=with_rewards)
        # The tests' tree and vectors, their span modulo the prime, and the same span in exact numbers.
        self.tests, self.test_span, self.outcomes = closed_tests
        self.modular = self.tests.modular
        if len(system.states) > _MANY_STATES:
            self.tests.free_operators()
        starts: list[Vector] = (
            [{state: ONE} for state in range(len(system.states))] if any_start else [system.start]
        )
        followed = ModularSystem(without_observation(system, without), modulus) if without else self.modular
        self.histories = SequenceSpace(followed, starts, forward=True, quotient=self.outcomes)
        self.history_span = self.histories.closure()
        self.rank = self.history_span.rank
        if not system.has_hidden_states:
            self._require_process()
        # The span of the histories that end in a given suffix, for any suffix.
        self.suffixes = SuffixSpans(self.histories, self.history_span)
        # By the key of a span of histories: its exact space, and the nodes of its core tests.
        self._lifted: dict[bytes, Subspace] = {}
        self._core: dict[bytes, list[int]] = {}

    def free_caches(self) -> None:
        """Give up the largest arrays that can be made again, to leave room for a certificate's check."""
        for side in (self.tests, self.histories):
            side.free_operators()
            side.tree.free_index()
        self.suffixes.free_extensions()
        vars(self).pop("_test_columns", None)

    def exact(self, span: Span) -> Subspace:
        """The exact space of a span of histories. Equal spans share one."""
        if (key := span.basis.key) not in self._lifted:
            self._lifted[key] = self.histories.lift(span)
        return self._lifted[key]

    def core_tests(self, spans: Sequence[Span]) -> list[Sequence[Word]]:
        """For each span of histories, the first tests that are independent on it.

        They are chosen among the tests of `test_span`, and kept in `_core`. Equal spans share an answer, and
        many small ones share an elimination.
        """
        bases = {span.basis.key: span.basis for span in spans if span.basis.key not in self._core}
        small, are_many = [], len(bases) >= self.suffixes.min_batch
        for key, basis in bases.items():
            # Two cases need no elimination. A span of the highest rank needs all the tests. One of rank 1
            # needs only the first, ε, whose prediction is 1 after every history.
            if basis.rank <= 1 or basis.rank == self.outcomes.rank:
                self._core[key] = self.test_span.nodes[: basis.rank]
            # Eliminating a span takes about `rank` entries for each non-zero entry of its basis.
            elif are_many and basis.rank * (basis.rank + len(basis.values)) <= SMALL_SPAN_ENTRIES:
                small.append(basis)
            else:
                self._choose_tests([basis])
        if small:
            # Batches are sized by the tables that `_choose_tests` makes. A span's table has about as many
            # entries as `_test_columns` has in the rows at the span's pivots.
            tests_by_coordinate = row_sizes(self._test_columns)
            for batch in batches(np.array([tests_by_coordinate[basis.pivots].sum() for basis in small])):
                self._choose_tests(small[batch])
        return [self.tests.words(self._core[span.basis.key]) for span in spans]

    def columns(self, tests: Sequence[Word], histories: Matrix) -> Matrix:
        """The residues of the tests' joint probabilities with these history vectors, as tests × histories."""
        return self.modulus.multiply(self._coordinates(self.tests.nodes(tests)), transpose(histories))

    def products(self, outcome: Vector, histories: Matrix) -> Floats:
        """Each history vector's product with `outcome`, an exact combination of tests' outcome vectors."""
        row = SparseMatrix.from_rows([self.outcomes.coordinates(outcome)], self.outcomes.rank)
        return dense(self.modulus.multiply(histories, transpose(self.modulus.image(row))))

    def predictions(self, rows: Sequence[Vector], tests: Sequence[Word]) -> list[dict[int, Scalar]]:
        """For each exact history vector in `rows`, the non-zero predictions of the tests, by their index.

        Residues show which predictions are 0 or 1, and only the others are computed exactly. An unlucky prime
        can show that wrongly, so these are guesses until they are checked.
        """
        nodes, place = self.tests.nodes(tests), {node: i for i, node in enumerate(self.test_span.nodes)}
        residues = self.modulus.image(SparseMatrix.from_rows(rows, self.outcomes.rank))
        # `joint` is histories × tests. The columns of `test_span`'s own tests are at hand.
        if all(node in place for node in nodes):
            joint = self.modulus.multiply(residues, self._test_columns)
            joint = take_columns(joint, np.array([place[node] for node in nodes]))
        else:
            joint = self.modulus.multiply(residues, transpose(self._coordinates(nodes)))
        at_rows, at_tests, values = entries(joint)
        # A prediction is a joint probability over its history's total, so it is 1 where the two are equal.
        beliefs = list(map(self.outcomes.placed, rows))
        totals = [probability(self.system, belief) for belief in beliefs]
        is_certain = self.modulus.reduce(values - self.modulus.residues(totals)[at_rows]) == 0
        found: list[dict[int, Scalar]] = [{} for _ in rows]
        for row, test, certain in sorted(
            zip(at_rows.tolist(), at_tests.tolist(), is_certain.tolist(), strict=True)
        ):
            found[row][test] = (
                ONE if certain else dot(beliefs[row], self.tests.exact_at(nodes[test])) / totals[row]
            )
        return found

    def _choose_tests(self, bases: list[ModularBasis]) -> None:
        """Find and store the first tests that are independent on each of these spaces of histories.

        The table of their joint probabilities is eliminated. With several spaces, each gets its own copy of
        the tests' columns, so that one elimination serves them all.
        """
        # A row for each basis vector and a column for each test. Unit vectors need no product.
        if any(len(basis.values) for basis in bases):
            table = self.modulus.multiply(basis_rows(bases), self._test_columns)
        else:
            table = self._test_columns[np.concatenate([basis.pivots for basis in bases])]
        ranks = [basis.rank for basis in bases]
        test_of_column = np.arange(table.shape[1])
        if len(bases) > 1:
            test_of_column, table = block_diagonal(table, np.repeat(np.arange(len(bases)), ranks))
        # The first space's tests come first, then the second's, and so on.
        chosen = test_of_column[independent_rows(transpose(table), self.modulus, sum(ranks))]
        nodes = (self.test_span.nodes[test] for test in chosen.tolist())
        for basis in bases:
            self._core[basis.key] = list(itertools.islice(nodes, basis.rank))

    def _require_process(self) -> None:
        """Refuse a PSR in which a core history has the probability 0, though some continuation does not.

        Negative entries make that possible. Residues find the suspects, and `probability` raises the error.
        """
        span = self.history_span
        for index in np.flatnonzero(self.products(self.system.final, span.vectors) == 0).tolist():
            probability(self.system, self.histories.exact_at(span.nodes[index]))

    def _coordinates(self, nodes: Sequence[int]) -> Matrix:
        """A row for each test: its outcome vector's weights in the basis of `outcomes`."""
        return self.tests.vectors(nodes, columns=self.test_span.basis.pivots)

    @cached_property
    def _test_columns(self) -> Matrix:
        """A column for each test of `test_span`: its outcome vector's weights in the basis of `outcomes`."""
        span = self.test_span
        if span.entries > MAX_STORED_ENTRIES:  # the whole vectors are too large to be held at once
            self.suffixes.free_extensions()
            return transpose(self._coordinates(span.nodes))
        # `stack` of one block only chooses between dense and sparse storage.
        return transpose(stack([take_columns(span.vectors, span.basis.pivots)]))
