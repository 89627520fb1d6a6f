"""The two sides of the system-dynamics matrix, as closure problems: histories, and tests."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from exactpsr.algebra.closure import Span
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.lifting import lift
from exactpsr.algebra.modular import Matrix, Modulus, assemble, transpose
from exactpsr.algebra.operators import Group, Operators, Path
from exactpsr.algebra.sparse import SparseMatrix, Vector
from exactpsr.model.predictor import Walker
from exactpsr.model.system import LinearSystem


class ModularSystem:
    """A system's operators modulo the search's prime, and modulo others when lifting needs them."""

    def __init__(self, system: LinearSystem, modulus: Modulus) -> None:
        self.system = system
        self.modulus = modulus
        self._operators: dict[int, Operators] = {}

    def operators(self, prime: int) -> Operators:
        if prime not in self._operators:
            modulus = self.modulus if prime == self.modulus.prime else Modulus(prime)
            groups = []
            for dynamics in self.system.dynamics:
                arrivals, landing = len(dynamics.targets), None
                if not dynamics.is_ordinary:
                    shape = (arrivals, len(self.system.states))
                    landing = assemble(shape, np.arange(arrivals), dynamics.targets, np.ones(arrivals))
                diagonals = transpose(modulus.image(dynamics.emissions))
                groups.append(Group(modulus.image(dynamics.transitions), diagonals, landing))
            self._operators[prime] = Operators(groups, modulus).fused()
        return self._operators[prime]


class SequenceSpace(Walker):
    """The vectors of histories (`forward`) or of tests, grown from some seeds.

    With a `quotient`, a history's vector is its product with that space of outcome vectors.
    """

    def __init__(
        self,
        images: ModularSystem,
        seeds: Sequence[Vector],
        *,
        forward: bool,
        quotient: Subspace | None = None,
    ) -> None:
        super().__init__(images.system, seeds, forward=forward)
        self.images = images
        self.quotient = None if quotient is None or quotient.rank == quotient.width else quotient
        self._modular: dict[int, tuple[Operators, Matrix]] = {}

    def seeded(self) -> Span:
        return Span.of_seeds(*self._modulo(self.images.modulus.prime))

    def closure(self) -> Span:
        """The first independent sequences, by length and then in the declared order."""
        span = self.seeded()
        for _ in span.grow(letter_first=not self.forward):
            pass
        return span

    def vectors(self, prime: int, paths: Sequence[Path]) -> Matrix:
        operators, seeds = self._modulo(prime)
        return operators.evaluate(seeds, paths)

    def lift(self, span: Span) -> Subspace:
        return lift(span, self.vectors, lambda paths: list(map(self._in_quotient, map(self.exact, paths))))

    def _in_quotient(self, vector: Vector) -> Vector:
        return vector if self.quotient is None else self.quotient.pairings(vector)

    @cached_property
    def _seed_matrix(self) -> SparseMatrix:
        return SparseMatrix.from_rows(self.seeds, len(self.system.states))

    def _modulo(self, prime: int) -> tuple[Operators, Matrix]:
        if prime not in self._modular:
            operators = self.images.operators(prime)
            seeds = operators.modulus.image(self._seed_matrix)
            if not self.forward:
                operators = operators.transposed()
            if self.quotient is not None:
                onto = transpose(operators.modulus.image(self.quotient.basis))
                operators = operators.in_quotient(self.quotient.pivots, onto)
                seeds = operators.modulus.multiply(seeds, onto)
            self._modular[prime] = operators, seeds
        return self._modular[prime]
