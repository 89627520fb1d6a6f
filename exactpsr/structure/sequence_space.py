"""The two sides of the system-dynamics matrix, as closure problems: histories, and tests."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from exactpsr.algebra.closure import Span, SpanBuilder
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.lifting import lift
from exactpsr.algebra.matrices import Matrix, assemble
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.operators import Group, Operators
from exactpsr.algebra.sparse import SparseMatrix, Vector
from exactpsr.model.predictor import Walker
from exactpsr.model.system import LinearSystem


class ModularSystem:
    """A system's operators modulo the search's prime, and modulo others when lifting needs them."""

    def __init__(self, system: LinearSystem, modulus: Modulus) -> None:
        self.system, self.modulus = system, modulus
        self.operators = self.modulo(modulus)

    def modulo(self, modulus: Modulus) -> Operators:
        groups, size = [], len(self.system.states)
        for dynamics in self.system.dynamics:
            arrivals, landing = len(dynamics.targets), None
            if not dynamics.is_ordinary:
                landing = assemble((arrivals, size), np.arange(arrivals), dynamics.targets, np.ones(arrivals))
            diagonals = modulus.image(dynamics.emissions.transposed)
            groups.append(Group(modulus.image(dynamics.transitions), diagonals, landing))
        return Operators(groups, size, modulus).fused_if_tiny()


class SequenceSpace(Walker):
    """The vectors of histories (`forward`) or of tests, grown from some seeds.

    With a `quotient`, a history's vector is its product with that space of outcome vectors.
    """

    def __init__(
        self,
        modular: ModularSystem,
        seeds: Sequence[Vector],
        *,
        forward: bool,
        quotient: Subspace | None = None,
    ) -> None:
        super().__init__(modular.system, seeds, forward=forward)
        self.modular, self.modulus = modular, modular.modulus
        self.quotient = None if quotient is None or quotient.rank == quotient.width else quotient
        self.operators, self._seed_vectors = self._oriented(modular.operators)
        self._by_prime = {self.modulus.prime: (self.operators, self._seed_vectors)}

    def builder(self) -> SpanBuilder:
        """An empty span of these vectors."""
        return SpanBuilder(self.tree, self.operators.width, self.modulus)

    def seeded(self) -> SpanBuilder:
        builder = self.builder()
        builder.add(self._seed_vectors, range(len(self.seeds)))
        return builder

    def closure(self) -> Span:
        """The first independent sequences, by length and then in the declared order."""
        builder = self.seeded()
        for _ in builder.grow(self.operators, letter_first=not self.forward):
            pass
        return builder.span()

    def vectors(self, prime: int, nodes: Sequence[int]) -> Matrix:
        if prime not in self._by_prime:
            self._by_prime[prime] = self._oriented(self.modular.modulo(Modulus(prime)))
        operators, seeds = self._by_prime[prime]
        return operators.evaluate(seeds, self.tree, nodes)

    def lift(self, span: Span) -> Subspace:
        return lift(span, self.vectors, self._exact_vectors)

    def _exact_vectors(self, nodes: Sequence[int]) -> list[Vector]:
        vectors = map(self.exact_at, nodes)
        return list(vectors if self.quotient is None else map(self.quotient.pairings, vectors))

    @cached_property
    def _seed_matrix(self) -> SparseMatrix:
        return SparseMatrix.from_rows(self.seeds, len(self.system.states))

    def _oriented(self, operators: Operators) -> tuple[Operators, Matrix]:
        """The operators and seeds as they act on this side's vectors."""
        modulus = operators.modulus
        seeds = modulus.image(self._seed_matrix)
        if self.quotient is None:
            return operators if self.forward else operators.transposed(), seeds
        onto = modulus.image(self.quotient.basis.transposed)
        return operators.in_quotient(self.quotient.pivots, onto), modulus.multiply(seeds, onto)
