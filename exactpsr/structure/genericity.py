"""Where a model with parameters has its generic rank, and for one parameter exactly where it has not."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from flint import fmpq, fmpq_mpoly, fmpq_poly, nmod_poly

from exactpsr.algebra.closure import Span
from exactpsr.algebra.echelon import independent_rows
from exactpsr.algebra.exact import Subspace, pivot_values
from exactpsr.algebra.functions import RationalFunction, value_at, vector_at
from exactpsr.algebra.modular import Modulus, UnluckyPrimeError, primes, transpose
from exactpsr.algebra.number_field import root_of
from exactpsr.algebra.sparse import Scalar, Vector, dot
from exactpsr.algebra.symbolic import polynomial_to_sympy, to_sympy
from exactpsr.model.system import LinearSystem, Parameter
from exactpsr.progress import announce
from exactpsr.structure.decomposition import Decomposition
from exactpsr.structure.sequence_space import ModularSystem, SequenceSpace

_EXPANDING_WORK = 20_000_000


@dataclass(frozen=True)
class RankDrop:
    """At this exact value of the parameter, the rank is `rank`."""

    parameter: str
    value: Any
    rank: int

    def __str__(self) -> str:
        return f"{self.parameter} = {self.value}"


@dataclass(frozen=True)
class Genericity:
    # The rank is the generic one wherever the model is defined and none of these polynomials is zero.
    nonzero: list[Any]
    # With one parameter, every value in its range where the rank is lower. None with several.
    drops: list[RankDrop] | None
    # Where the determinant is too long to expand, it stands for itself and `nonzero` is empty.
    unexpanded: Decomposition | None = None

    @property
    def condition(self) -> Any:
        import sympy

        if self.unexpanded is None:
            return sympy.And(*(sympy.Ne(polynomial, 0) for polynomial in self.nonzero))
        found = self.unexpanded
        tests = list(map(found.psr.outcome, found.core_tests))
        rows = map(found.history_vector, found.core_histories)
        minor = sympy.ImmutableMatrix([[to_sympy(dot(row, test)) for test in tests] for row in rows])
        return sympy.Ne(sympy.Determinant(minor), 0, evaluate=False)

    def clauses(self, unequal: str) -> list[str]:
        sides = self.nonzero if self.unexpanded is None else ["det Pr(core history, then core test)"]
        return [f"{side} {unequal} 0" for side in sides]


def genericity(decomposition: Decomposition) -> Genericity:
    system = decomposition.system
    announce("factoring the determinant of the core tests")
    poles = {str(factor) for value in _functions(system) for factor, _ in value.denominator.factor()[1]}
    candidates = _minor_factors(decomposition, _EXPANDING_WORK if len(system.parameters) > 1 else math.inf)
    if candidates is None:
        return Genericity([], None, decomposition)
    factors = [factor for factor in candidates if str(factor) not in poles]
    if len(system.parameters) > 1:
        return Genericity([polynomial_to_sympy(f) for f in factors if _may_vanish(f, system)], None)
    (parameter,), nonzero, drops = system.parameters, [], []
    for factor in factors:
        rank = _rank_at_root(decomposition, factor, parameter)
        if rank is not None:
            nonzero.append(polynomial_to_sympy(factor))
            drops += [RankDrop(parameter.name, root, rank) for root in _roots_in_range(factor, parameter)]
    return Genericity(nonzero, sorted(drops, key=lambda drop: drop.value.evalf(30)))


def _functions(system: LinearSystem) -> list[RationalFunction]:
    tables = [table.values for d in system.dynamics for table in (d.transitions, d.emissions)]
    values = (value for table in (*tables, system.start.values(), system.final.values()) for value in table)
    return [value for value in values if isinstance(value, RationalFunction)]


def _minor_factors(decomposition: Decomposition, budget: float) -> list[fmpq_mpoly] | None:
    """The minor is (histories in the basis of their span) × (that basis against the tests)."""
    found, space = decomposition, decomposition.history_space
    histories = [found.outcomes.pairings(found.history_vector(path)) for path in found.core_histories]
    outcomes = [found.outcomes.coordinates(found.psr.outcome(test)) for test in found.core_tests]
    powers: Counter[str] = Counter()
    factors = {}
    for square in (map(space.coordinates, histories), map(space.pairings, outcomes)):
        if (pivots := pivot_values(list(square), budget)) is None:
            return None
        for value in pivots:
            if isinstance(value, RationalFunction):
                for sign, polynomial in ((1, value.numerator), (-1, value.denominator)):
                    for factor, power in polynomial.factor()[1]:
                        factors[str(factor)] = factor
                        powers[str(factor)] += sign * int(power)
    return [factors[name] for name in sorted(+powers, key=lambda name: (len(name), name))]


def _may_vanish(factor: fmpq_mpoly, system: LinearSystem) -> bool:
    used = [
        parameter for parameter, degree in zip(system.parameters, factor.degrees(), strict=True) if degree
    ]
    return len(used) > 1 or bool(_roots_in_range(factor, used[0]))


def _roots_in_range(factor: fmpq_mpoly, parameter: Parameter) -> list[Any]:
    """Sturm's theorem picks them, so no rounding decides whether a root is in range."""
    polynomial = polynomial_to_sympy(factor).as_poly()
    low, high = to_sympy(parameter.low), to_sympy(parameter.high)
    inside = polynomial.count_roots(low, high)
    last = polynomial.count_roots(None, high)
    return [polynomial.root(index) for index in range(last - inside, last)]


def _rank_at_root(decomposition: Decomposition, factor: fmpq_mpoly, parameter: Parameter) -> int | None:
    """The rank over the factor's number field; None if it is the generic one, or no root is in range."""
    system, spaces = decomposition.system, decomposition.spaces
    terms = {int(power): coefficient for (power,), coefficient in factor.terms()}
    minimal = fmpq_poly([terms.get(power, 0) for power in range(max(terms) + 1)])
    for modulus in _moduli_with_root(minimal):
        try:
            images = ModularSystem(system, modulus)
            sides = (
                SequenceSpace(images, spaces.histories.seeds, forward=True),
                SequenceSpace(images, [system.final], forward=False),
            )
            rows, columns = spans = [side.closure() for side in sides]
        except UnluckyPrimeError:
            continue
        # Reducing modulo a prime can only lower a rank, so most false candidates end here.
        joint = modulus.multiply(rows.vectors, transpose(columns.vectors))
        if len(independent_rows(joint, modulus)) == spaces.rank or not _roots_in_range(factor, parameter):
            return None
        histories, outcomes = (
            _closed_at(side, span, root_of(minimal)) for side, span in zip(sides, spans, strict=True)
        )
        if histories and outcomes:
            rank = Subspace.spanned_by(
                list(map(outcomes.pairings, histories.basis.by_row)), outcomes.rank
            ).rank
            return rank if rank < spaces.rank else None
    raise AssertionError("the primes never run out")


def _moduli_with_root(minimal: fmpq_poly) -> Iterator[Modulus]:
    for prime in primes():
        reduced = nmod_poly(minimal.numer().coeffs(), prime)
        if reduced.degree() == minimal.degree() and (roots := reduced.roots()):
            modulus = Modulus(prime)
            modulus.point = [fmpq(min(int(root) for root, _ in roots))]
            yield modulus


def _closed_at(side: SequenceSpace, span: Span, root: Scalar) -> Subspace | None:
    """The exact span of these sequences at the root, if it holds the seeds and is closed."""

    def at_root(vector: Vector) -> Vector:
        return vector_at(vector, [root])

    dynamics = tuple(d.map_values(lambda value: value_at(value, [root])) for d in side.system.dynamics)
    system = replace(side.system, dynamics=dynamics)
    space = Subspace.spanned_by([at_root(side.exact(path)) for path in span.paths], len(system.states))
    images = list(map(at_root, side.seeds))
    for row in space.basis.by_row:
        if side.forward:
            images += system.successors(row).values()
        else:
            images += (system.backward((letter,), row) for letter in range(len(system.alphabet)))
    return None if any(map(space.remainder, images)) else space
