"""`verify --equation --tolerance`: are two sums of predictions within a tolerance at every history?"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal
from functools import cached_property

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ONE, ZERO, combine, dot, exact_value, magnitude, nearest_float, rational
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.certificate.encoding import Record
from exactpsr.certificate.judgement import Outcome, Witness, error_of
from exactpsr.errors import InputError, LimitError
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory
from exactpsr.model.predictions import column_before
from exactpsr.model.system import reachable_states, require_numbers
from exactpsr.projection.claims import (
    EquationJudgement,
    encoded_terms,
    equation_claim,
    outcome_of,
    sides_after,
    verify_equation,
)
from exactpsr.projection.parsing import Terms
from exactpsr.projection.scope import Scope
from exactpsr.rounding.float_pomdp import FloatPOMDP, float_entries
from exactpsr.rounding.history_bounds import Bounds, Histories
from exactpsr.structure.certificates import ExtraClaim, write_certificate
from exactpsr.structure.decomposition import Decomposition
from exactpsr.structure.retry import until_accepted
from exactpsr.verification.bounds.figures import at_least, float_below, in_full

_LARGEST_COEFFICIENT = 10**100


@dataclass(frozen=True)
class Tolerance:
    """Sides within `accepted` are verified, and beyond `refused` refuted. `name` follows "within"."""

    accepted: fmpq
    refused: fmpq
    name: str

    @classmethod
    def given(cls, limit: fmpq) -> Tolerance:
        """The tolerance that a user gave."""
        return cls(limit, limit, in_full(limit))


@dataclass(frozen=True)
class _Proof:
    """The difference equals `remainder` at the histories in scope, and that is at most `bound` in size."""

    bound: fmpq
    remainder: Terms
    # For a POMDP, how the histories were split by their endings.
    bounds: Bounds | None


def difference_of(sides: tuple[Terms, Terms]) -> Terms:
    """The left side less the right."""
    left, right = sides
    terms = {test: left.get(test, ZERO) - right.get(test, ZERO) for test in {**right, **left}}
    if any(magnitude(value) > _LARGEST_COEFFICIENT for value in terms.values()):
        raise InputError("an equation with a tolerance takes coefficients of at most 1e100")
    return {test: value for test, value in terms.items() if value}


def verify_near(scope: Scope, sides: tuple[Terms, Terms], tolerance: Tolerance) -> EquationJudgement:
    """The verdict on whether the sides are within the tolerance at every history in scope."""
    require_numbers(scope.system, "an equation with a tolerance")
    limits.require(float_entries(scope.system), limits.FLOAT_ENTRIES, "steps × states for a tolerance")
    model = FloatPOMDP.of(scope.system)

    def attempt(modulus: Modulus) -> EquationJudgement:
        judged = _Sides(scope, model, *scope.search(modulus), sides, tolerance)
        return verify_equation(scope, sides) if judged.is_exact() else judged.verdict()

    return until_accepted(attempt, 0)


@dataclass(frozen=True, eq=False)
class _Sides:
    """The two sides of an equation, at the histories that have `memory` in the decomposition `found`."""

    scope: Scope
    model: FloatPOMDP
    found: Decomposition
    memory: Memory
    sides: tuple[Terms, Terms]
    tolerance: Tolerance

    @cached_property
    def _difference(self) -> Terms:
        return difference_of(self.sides)

    @cached_property
    def _histories(self) -> Histories:
        any_start = self.scope.any_start
        return Histories(self.model, reachable_states(self.scope.system, any_start), self.memory, any_start)

    def is_exact(self) -> bool:
        """Whether the sides are equal at every history."""
        return self.found.first_nonzero_history(self.memory, outcome_of(self.found, self._difference)) is None

    def verdict(self) -> EquationJudgement:
        """Verified by a bound, refuted by a history, or else undecided."""
        name, accepted = self.tolerance.name, self.tolerance.accepted
        where = self.scope.histories(self.found.scheme.name(self.memory))
        proofs = []
        for remainder in self._remainders():
            proofs.append(proof := self._proof(remainder))
            if proof and proof.bound <= accepted:
                summary = f"the sides differ by at most {in_full(proof.bound)} at {where}"
                return self._judgement(
                    "verified", f"the equation holds within {name}: {summary}", proof, None
                )
        best = min(filter(None, proofs), key=lambda proof: proof.bound, default=None)
        witness = self._worst_history(proofs[0])
        if witness and error_of(witness) > self.tolerance.refused:
            summary = f"the equation does not hold within {name}: the sides differ by more at a history"
            return self._judgement("refuted", summary, best, witness)
        lower = at_least(float_below(error_of(witness)) if witness else 0)
        upper = f"at most {in_full(best.bound)}" if best else "no upper bound is proved"
        summary = f"over {where}, the largest difference of the sides is at least {lower}, and {upper}"
        return self._judgement("undecided", f"the equation may hold within {name}: {summary}", best, witness)

    def _remainders(self) -> Iterator[Terms]:
        """The difference; then, if the histories obey equations of their own, it in independent tests."""
        yield self._difference
        psr = self.found.psr
        if self.scope.system.has_hidden_states and len(psr.blocks[self.memory].tests) == psr.outcomes.rank:
            return
        tests = [test for test in self._difference if test]
        for order in ([(), *tests], [(), *tests[::-1]]):
            independent, completion = self.found.complete(self.memory, order)
            basis = [order[index] for index in independent] + completion
            with suppress(LimitError):
                solved = psr.weights(self.memory, list(self._difference), basis)
                weights = combine(zip(self._difference.values(), solved, strict=True))
                if all(magnitude(value) <= _LARGEST_COEFFICIENT for value in weights.values()):
                    yield {basis[place]: value for place, value in weights.items()}

    def _proof(self, remainder: Terms) -> _Proof | None:
        """A bound on the remainder at every history in scope, unless floats allow none."""
        accepted = self.tolerance.accepted
        if not self.scope.system.has_hidden_states:
            # A PSR has no states to range over, but each of its predictions lies between 0 and 1.
            values = [value for test, value in remainder.items() if test]
            ends = (sum((value for value in values if rational(value) * sign > 0), ZERO) for sign in (1, -1))
            largest = max(magnitude(remainder.get((), ZERO) + end) for end in ends)
            bound = _three_digits(largest)
            return _Proof(min(bound, accepted) if largest <= accepted else bound, remainder, None)
        bounds = self._histories.bounds([remainder], np.array([nearest_float(accepted)]))
        if not np.isfinite(upper := float(bounds.upper[0])):
            return None
        bound = _three_digits(exact_value(upper))
        if bound > accepted and (upper < nearest_float(accepted) or self._is_just_within(remainder, bounds)):
            bound = accepted
        return _Proof(bound, remainder, bounds)

    def _is_just_within(self, remainder: Terms, bounds: Bounds) -> bool:
        """Decides in exact numbers when the bound is too near the tolerance for floats."""
        system, accepted = self.scope.system, self.tolerance.accepted
        if bounds.upper[0] - bounds.slack[0] > nearest_float(accepted):
            return False
        vector = outcome_of(self.found, remainder)
        in_states = [{state: ONE} for state in self._histories.states.tolist()]
        for words, rows in (
            (bounds.ends, in_states),
            (bounds.whole, in_states if self.scope.any_start else [system.start]),
        ):
            for word in words:
                value, chance = (column_before(system, word, each) for each in (vector, system.final))
                if any(magnitude(dot(row, value)) > accepted * rational(dot(row, chance)) for row in rows):
                    return False
        return True

    def _worst_history(self, proof: _Proof | None) -> Witness | None:
        endings = proof.bounds.worst if proof and proof.bounds else ()
        goal = nearest_float(self.tolerance.refused) * (1 + 1e-9) + 1e-14
        path = self._histories.largest_found(self._difference, goal, endings)
        if path is None or not dot(self.found.history_vector(path), self.scope.system.final):
            return None
        return sides_after(self.found, path, self.sides)

    def _judgement(
        self, verdict: Outcome, summary: str, proof: _Proof | None, witness: Witness | None
    ) -> EquationJudgement:
        largest = max(map(magnitude, outcome_of(self.found, self._difference).values()))
        return EquationJudgement(
            verdict=verdict,
            summary=summary,
            witness=witness,
            bound=nearest_float(proof.bound) if proof else None,
            lower_bound=float_below(error_of(witness)) if witness else 0.0,
            in_every_state=largest <= self.tolerance.accepted
            if self.scope.system.has_hidden_states
            else None,
            proof=None if verdict == "undecided" else self._certificate(verdict, proof, witness),
        )

    def _split(self, bounds: Bounds) -> list[Word]:
        """The checker starts from ε, so it also splits the sequences that lead to the memory's own."""
        leading = (word[cut:] for word in self._histories.words for cut in range(1, len(word) + 1))
        return sorted({*leading, *bounds.whole})

    def _certificate(self, verdict: Outcome, proof: _Proof | None, witness: Witness | None) -> Record:
        spell = self.scope.system.alphabet.spell
        evidence: object = str(witness)
        bound = self.tolerance.refused
        if verdict == "verified" and proof:
            bound = proof.bound
            evidence = {
                "remainder": encoded_terms(self.scope.system.alphabet, proof.remainder),
                "split": proof.bounds and list(map(spell, self._split(proof.bounds))),
            }
        claim = equation_claim(self.found, self.memory, self.sides, verdict) | {"tolerance": str(bound)}
        return write_certificate(self.found, ExtraClaim("near_equation", "near_equation", claim, evidence))


def _three_digits(bound: fmpq) -> fmpq:
    """The bound, rounded up to a decimal that a verdict and its certificate can both state."""
    return fmpq(*Decimal(approximately(bound, 3, ROUND_CEILING)).as_integer_ratio())
