"""For a model with one parameter, exactly the values at which the rank is below the generic one."""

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
    """In increasing order. Each root of the core tests' determinant is a candidate, and is then confirmed."""
    announce("finding where the rank drops")
    system, drops = decomposition.system, []
    (parameter,) = system.parameters
    for factor in possible_zeros(system, core_minor(decomposition).factors(math.inf) or []):
        if (rank := _rank_at_root(decomposition, factor)) is not None:
            root = polynomial_to_sympy(factor).as_poly().root
            drops += [RankDrop(parameter.name, root(i), rank) for i in roots_in_range(factor, parameter)]
    return sorted(drops, key=lambda drop: drop.value.evalf(30))


def _rank_at_root(decomposition: Decomposition, factor: fmpq_mpoly) -> int | None:
    """The rank over the factor's number field, or None if it is the generic one."""
    system, spaces = decomposition.system, decomposition.spaces
    terms = {int(power): coefficient for (power,), coefficient in factor.terms()}
    minimal = fmpq_poly([terms.get(power, 0) for power in range(max(terms) + 1)])
    for modulus in _moduli_with_root(minimal):
        try:
            modular = ModularSystem(system, modulus)
            sides = (
                SequenceSpace(modular, spaces.histories.seeds, forward=True),
                SequenceSpace(modular, [system.final], forward=False),
            )
            rows, columns = spans = [side.closure() for side in sides]
        except UnluckyPrimeError:
            continue
        # Reducing modulo a prime can only lower a rank, so most false candidates end here.
        joint = modulus.multiply(rows.vectors, transpose(columns.vectors))
        if len(independent_rows(joint, modulus)) == spaces.rank:
            return None
        histories, outcomes = (
            _closed_at(side, span, root_of(minimal)) for side, span in zip(sides, spans, strict=True)
        )
        if histories and outcomes:
            predictions = list(map(outcomes.pairings, histories.basis.by_row))
            rank = Subspace.spanned_by(predictions, outcomes.rank).rank
            return rank if rank < spaces.rank else None
    raise AssertionError("the primes never run out")


def _moduli_with_root(minimal: fmpq_poly) -> Iterator[Modulus]:
    """The primes modulo which the polynomial has a root, each with the parameter set to that root."""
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
            images += successors(system, row).values()
        else:
            images += (column_before(system, (letter,), row) for letter in range(len(system.alphabet)))
    return None if any(map(space.remainder, images)) else space
