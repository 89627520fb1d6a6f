"""For a model with one parameter, exactly the values at which the rank is lower than at all the others.

The rank can drop only at a root of the determinant of the core histories against the core tests. But there
other histories and tests may take their place, so the rank is found again for each irreducible factor. A root
need not be rational: all the roots of one factor have the same rank, which is computed in their number field.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from flint import fmpq, fmpq_mpoly, fmpq_poly, nmod_poly

from exactpsr.algebra.closure import Span
from exactpsr.algebra.echelon import independent_rows
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.functions import value_at, vector_at
from exactpsr.algebra.matrices import transpose
from exactpsr.algebra.modular import Modulus, UnluckyPrimeError, primes
from exactpsr.algebra.number_field import root_of
from exactpsr.algebra.sparse import Scalar, Vector
from exactpsr.algebra.symbolic import polynomial_to_sympy
from exactpsr.model.predictions import column_before, successors
from exactpsr.progress import announce
from exactpsr.structure.conditions import core_minor, possible_zeros, roots_in_range
from exactpsr.structure.decomposition import Decomposition
from exactpsr.structure.sequence_space import ModularSystem, SequenceSpace

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True)
class RankDrop:
    """A value of a model's one parameter at which the rank is lower than elsewhere.

    Attributes
    ----------
    parameter : str
        The parameter's name.
    value : sympy.Expr
        Its exact value, which may be an algebraic number.
    rank : int
        The rank there.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.analyze("tiger-p").rank_drops
    [RankDrop(parameter='p', value=1/2, rank=1)]
    """

    parameter: str
    value: sympy.Expr
    rank: int

    def __str__(self) -> str:
        return f"{self.parameter} = {self.value}"


def rank_drops(decomposition: Decomposition) -> list[RankDrop]:
    """The drops that are in the parameter's range, in increasing order."""
    announce("finding where the rank drops")
    system, drops = decomposition.system, []
    (parameter,) = system.parameters
    for factor in possible_zeros(system, core_minor(decomposition).factors(math.inf) or []):
        if (rank := _rank_at_root(decomposition, factor)) is not None:
            root = polynomial_to_sympy(factor).as_poly().root
            drops += [RankDrop(parameter.name, root(i), rank) for i in roots_in_range(factor, parameter)]
    return sorted(drops, key=lambda drop: drop.value)


def _rank_at_root(decomposition: Decomposition, factor: fmpq_mpoly) -> int | None:
    """The rank at the roots of an irreducible factor, or None if it is no lower there.

    Independent histories and tests are sought modulo a prime, and their spans are then confirmed exactly.
    """
    system, spaces = decomposition.system, decomposition.spaces
    terms = {int(power): coefficient for (power,), coefficient in factor.terms()}
    polynomial = fmpq_poly([terms.get(power, 0) for power in range(max(terms) + 1)])
    for modulus in _moduli_with_root(polynomial):
        try:
            modular = ModularSystem(system, modulus)
            histories = SequenceSpace(modular, spaces.histories.seeds, forward=True)
            tests = SequenceSpace(modular, [system.final], forward=False)
            history_span, test_span = histories.closure(), tests.closure()
        except UnluckyPrimeError:
            continue
        # Reducing modulo a prime can only lower a rank, so most factors that lower none end here.
        joint = modulus.multiply(history_span.vectors, transpose(test_span.vectors))
        if len(independent_rows(joint, modulus)) == spaces.rank:
            return None
        beliefs = _exact_span_at(histories, history_span, root_of(polynomial))
        outcomes = _exact_span_at(tests, test_span, root_of(polynomial))
        if beliefs and outcomes:
            predictions = list(map(outcomes.pairings, beliefs.basis.by_row))
            rank = Subspace.spanned_by(predictions, outcomes.rank).rank
            return rank if rank < spaces.rank else None
    raise AssertionError("the primes never run out")


def _moduli_with_root(polynomial: fmpq_poly) -> Iterator[Modulus]:
    """The primes modulo which the polynomial has a root, each with the parameter set to that root."""
    for prime in primes():
        reduced = nmod_poly(polynomial.numer().coeffs(), prime)
        if reduced.degree() == polynomial.degree() and (roots := reduced.roots()):
            modulus = Modulus(prime)
            modulus.point = [fmpq(min(int(root) for root, _ in roots))]
            yield modulus


def _exact_span_at(side: SequenceSpace, span: Span, root: Scalar) -> Subspace | None:
    """The exact span, when the parameter is `root`, of the histories or tests that `span` found.

    None if the prime missed some: if the exact span lacks a *seed*, which is a start or final vector, or if
    a step leads out of it.
    """

    def at_root(vector: Vector) -> Vector:
        return vector_at(vector, [root])

    dynamics = tuple(d.map_values(lambda value: value_at(value, [root])) for d in side.system.dynamics)
    system = replace(side.system, dynamics=dynamics)
    space = Subspace.spanned_by([at_root(side.exact(path)) for path in span.paths], len(system.states))
    images = list(map(at_root, side.seeds))
    for row in space.basis.by_row:
        if side.forward:
            images += successors(system, row).values()
        else:
            images += (column_before(system, (letter,), row) for letter in range(len(system.alphabet)))
    return None if any(map(space.remainder, images)) else space
