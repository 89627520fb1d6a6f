"""The condition on a model's parameters under which a generic result holds.

A *generic* result is one about the model with its parameters left as symbols. No rank is higher at a point
than it is generically, and a generic identity holds wherever its coefficients are defined. So a result can
fail only where one of its minors is zero, or a coefficient has a pole. The condition lists the irreducible
polynomials that must not be zero, and names any determinant that is too large to factorise.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from flint import fmpq_mpoly

from exactpsr.algebra.conditions import Condition, Determinant
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.exact_elimination import pivot_values
from exactpsr.algebra.functions import RationalFunction
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import ONE, Scalar, Vector, dot
from exactpsr.algebra.symbolic import polynomial_to_sympy, to_sympy
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory
from exactpsr.model.system import LinearSystem, Parameter, start_and_step_values
from exactpsr.progress import announce
from exactpsr.structure.decomposition import Decomposition

# The products of terms that a result's first determinant may take to expand, and that the others may share.
# It is a fiftieth of the limit on symbolic work, since a condition can be named without being expanded.
_EXPANDING_WORK = 20_000_000


@dataclass(frozen=True, eq=False)
class Minor:
    """The joint probabilities of equally many histories and tests. Its determinant is not identically 0.

    With `histories` None, the rows are hidden states: the pivots of the echelon basis of the tests' outcome
    vectors. That minor bounds the any-start rank. `space` is the histories' span, where that is known.
    `decomposition` is the analysis that found them, and `name` is printed if the determinant is too large.
    """

    name: str
    decomposition: Decomposition
    histories: Sequence[Path] | None
    tests: Sequence[Word]
    space: Subspace | None = None

    def entries(self) -> list[list[Scalar]]:
        """A row for each history, and a column for each test."""
        outcomes = list(map(self.decomposition.psr.outcome, self.tests))
        return [[dot(row, outcome) for outcome in outcomes] for row in self._rows()]

    def factors(self, budget: float) -> list[fmpq_mpoly] | None:
        """The irreducible factors of the determinant, or None if finding them is over the budget."""
        found, space = self.decomposition, self.space
        # Square matrices, as sparse rows, whose determinants multiply to this one.
        if space is None:
            squares = [[{j: x for j, x in enumerate(row) if x} for row in self.entries()]]
        else:
            # The minor is (histories in the basis of their span) × (that basis against the tests), and
            # both factors are sparser than it is.
            squares = [
                [space.coordinates(found.outcomes.pairings(row)) for row in self._rows()],
                [space.pairings(found.outcomes.coordinates(found.psr.outcome(test))) for test in self.tests],
            ]
        pivots: list[Scalar] = []
        for square in squares:
            if (values := pivot_values(square, budget)) is None:
                return None
            pivots += values
        return _factors_of_product(pivots)

    def _rows(self) -> list[Vector]:
        if self.histories is None:
            return [{state: ONE} for state in self.decomposition.outcomes.pivots]
        return list(map(self.decomposition.history_vector, self.histories))


def core_minor(found: Decomposition) -> Minor:
    """The core histories against the core tests."""
    name = "det Pr(core history, then core test)"
    return Minor(name, found, found.core_histories, found.core_tests, found.history_space)


def memory_minor(found: Decomposition, memory: Memory, tests: Sequence[Word], name: str) -> Minor:
    """One memory's core histories against tests that are a core set there."""
    return Minor(name, found, found.histories_of(memory), tests, found.psr.blocks[memory].space)


def analysis_minors(found: Decomposition) -> list[Minor]:
    """The minors behind the rank, the any-start rank, and the rank of each memory."""
    minors = [core_minor(found)]
    if found.any_start_rank > found.rank:
        minors.append(Minor("det Pr(any-start test | state)", found, None, found.any_start_tests))
    if found.scheme.length:
        name = "each memory's det Pr(core history, then core test)"
        minors += (memory_minor(found, key, block.tests, name) for key, block in found.psr.blocks.items())
    return minors


def condition_for(
    system: LinearSystem,
    *,
    minors: Sequence[Minor] = (),
    nonzero: Iterable[Scalar] = (),
    defined: Iterable[Scalar] = (),
) -> Condition | None:
    """Where these minors and `nonzero` values are not zero, and the `defined` values have no pole.

    None for a model without parameters.
    """
    if not system.parameters:
        return None
    announce("finding where the result holds")
    factors = [factor for value in nonzero for factor in _factors_of_product([value])] + _poles(defined)
    unexpanded = []
    for index, minor in enumerate(minors):
        # The first is the one that a reader most wants to see expanded.
        expanded = minor.factors(_EXPANDING_WORK / (len(minors) if index else 1))
        if expanded is None:
            unexpanded.append(Determinant(minor.name, minor.entries))
        factors += expanded or []
    return Condition(possible_zeros(system, factors), unexpanded)


def possible_zeros(system: LinearSystem, factors: Iterable[fmpq_mpoly]) -> list[fmpq_mpoly]:
    """The distinct factors that may be zero within the parameters' ranges, shortest first.

    One that divides a denominator of the model is left out, since there is no model where it is zero.
    """
    entries = [*start_and_step_values(system), *system.final.values()]
    named = {str(factor): factor for factor in factors}
    names = sorted(named.keys() - set(map(str, _poles(entries))), key=lambda name: (len(name), name))
    return [named[name] for name in names if _may_vanish(named[name], system)]


def roots_in_range(factor: fmpq_mpoly, parameter: Parameter) -> range:
    """The indices, from the lowest, of a factor's real roots that are in range. They are counted exactly."""
    polynomial = polynomial_to_sympy(factor).as_poly()
    low, high = to_sympy(parameter.low), to_sympy(parameter.high)
    last = polynomial.count_roots(None, high)
    return range(last - polynomial.count_roots(low, high), last)


def _may_vanish(factor: fmpq_mpoly, system: LinearSystem) -> bool:
    """False if the factor has just one parameter, and no root in that parameter's range."""
    used = [
        parameter for parameter, degree in zip(system.parameters, factor.degrees(), strict=True) if degree
    ]
    return len(used) > 1 or bool(roots_in_range(factor, used[0]))


def _poles(values: Iterable[Scalar]) -> list[fmpq_mpoly]:
    """The irreducible factors of the values' denominators. Polynomials are told apart by their text."""
    denominators = {
        str(value.denominator): value.denominator for value in values if isinstance(value, RationalFunction)
    }
    return [factor for polynomial in denominators.values() for factor, _ in polynomial.factor()[1]]


def _factors_of_product(values: Iterable[Scalar]) -> list[fmpq_mpoly]:
    """The irreducible factors of the numerator of a product, once it is in lowest terms."""
    powers: Counter[str] = Counter()
    factors = {}
    for value in values:
        if isinstance(value, RationalFunction):
            for sign, polynomial in ((1, value.numerator), (-1, value.denominator)):
                for factor, power in polynomial.factor()[1]:
                    factors[str(factor)] = factor
                    powers[str(factor)] += sign * int(power)
    return [factors[name] for name, power in powers.items() if power > 0]
