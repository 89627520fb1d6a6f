"""Are two sums of predictions within a tolerance, or within a model's rounding, at every history?

The *difference* of an equation is its left side less its right, which is a sum of predictions too. The
equation is verified by a bound on the difference at all histories, and refuted by one history at which the
difference is too large, computed exactly. If neither is found, it is undecided.

A sum of predictions is held as `Terms`: a coefficient for each test, with the constant at the empty test.
The histories *in scope* are those that the claim is about: all, or those of one memory (see `Scope`).

In a POMDP the bound goes by *endings*, the last few steps of a history. After an ending, any belief is a
mixture of those that the ending leaves from single states, so the states bound all such histories at once.
To *split* an ending is to replace it by those one step longer, and by the *whole* history that is the ending
alone. That tightens the bound (see `history_bounds`). A memory's own endings are `Histories.words`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_CEILING
from functools import cached_property

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import ONE, ZERO, combine, dot, exact_value, magnitude, nearest_float, rational
from exactpsr.builders.numbers.numerals import rounded_to
from exactpsr.certificate import checker
from exactpsr.certificate.encoding import Record
from exactpsr.certificate.judgement import Outcome, Witness, error_of
from exactpsr.errors import InputError, LimitError
from exactpsr.model.alphabet import Word, shown
from exactpsr.model.float_process import factored_process
from exactpsr.model.memory import Memory
from exactpsr.model.predictions import column_before
from exactpsr.model.system import require_numbers
from exactpsr.projection.claims import (
    EquationJudgement,
    encoded_terms,
    equation_claim,
    largest_between_0_and_1,
    outcome_of,
    sides_after,
    verify_equation,
)
from exactpsr.projection.parsing import Terms
from exactpsr.projection.scope import Scope
from exactpsr.rounding.bounds.enclosure import ModelEnclosure
from exactpsr.rounding.bounds.history_bounds import Histories, HistoryBounds, as_matrix
from exactpsr.rounding.search.far_histories import BEAM_WIDTH, ever_larger_values
from exactpsr.rounding.search.sequences import extension_entries
from exactpsr.structure.certificates import ExtraClaim, write_certificate
from exactpsr.structure.decomposition import Decomposition
from exactpsr.structure.retry import until_accepted
from exactpsr.verification.bounds.figures import at_least, float_above, float_below, in_full

# With coefficients up to this, the bounds' floats are far from overflow.
_MAX_COEFFICIENT = 10**100
# Floats may put a sum that is exactly at a goal past it, by less than this share of the goal plus this much.
_RELATIVE_FLOAT_MARGIN, _ABSOLUTE_FLOAT_MARGIN = 1e-9, 1e-14
# What the checker assumes when it bounds an equation of a model without hidden states.
_PROVISO = f", {checker.IF_PROBABILITIES}"


@dataclass(frozen=True)
class Tolerance:
    """How far apart the two sides of an equation may be.

    They are verified if they never differ by more than `accepted`, and refuted if they once differ by more
    than `refused`. An `enclosure` stands for all the models within a rounding. With one, sides that differ
    in every such model are refuted too, however near they are.

    `name` completes "the equation holds within" in a verdict.
    """

    accepted: fmpq
    refused: fmpq
    name: str
    enclosure: ModelEnclosure | None = None

    @classmethod
    def given(cls, limit: fmpq) -> Tolerance:
        """The tolerance that a user gave."""
        return cls(limit, limit, in_full(limit))


@dataclass(frozen=True)
class _Proof:
    """A proof that an equation's sides differ by at most `bound` at every history in scope.

    At those histories, left less right equals the sum of predictions `remainder`, which is what was bounded.
    """

    bound: fmpq
    remainder: Terms
    # For a POMDP, how the histories were split by their endings.
    bounds: HistoryBounds | None


def difference_of(sides: tuple[Terms, Terms]) -> Terms:
    """The left side less the right."""
    left, right = sides
    terms = {test: left.get(test, ZERO) - right.get(test, ZERO) for test in {**right, **left}}
    if any(magnitude(value) > _MAX_COEFFICIENT for value in terms.values()):
        raise InputError(
            "an equation with a tolerance, or on a rounded model, takes coefficients of at most 1e100"
        )
    return {test: value for test, value in terms.items() if value}


def verify_near(scope: Scope, sides: tuple[Terms, Terms], tolerance: Tolerance) -> EquationJudgement:
    """The verdict on whether the sides are within the tolerance at every history in scope."""
    require_numbers(scope.system, "an equation with a tolerance")
    entries, advice = extension_entries(scope.system), "verify the equation exactly, without --tolerance"
    limits.require(entries, limits.FLOAT_ENTRIES, "steps × states for a tolerance", advice)

    def attempt(modulus: Modulus) -> EquationJudgement:
        return _NearEquation(scope, *scope.search(modulus), sides, tolerance).verdict()

    # The search works modulo a prime. If the checker refuses its result, another prime is tried.
    return until_accepted(attempt, parameters=0)


@dataclass(frozen=True, eq=False)
class _NearEquation:
    """The two sides of an equation, at the histories that have `memory`.

    `found` has the system's ranks, core tests and memories. Histories are given as a `Path`: the index of the
    start, and then the steps.
    """

    scope: Scope
    found: Decomposition
    memory: Memory
    sides: tuple[Terms, Terms]
    tolerance: Tolerance

    def verdict(self) -> EquationJudgement:
        """Verified exactly or by a bound, refuted by a history, or else undecided."""
        # A shortest history at which the sides are not exactly equal.
        unequal = self.found.first_nonzero_history(self.memory, outcome_of(self.found, self._difference))
        if unequal is None:
            return verify_equation(self.scope, self.sides)
        if witness := self._unequal_in_every_model(unequal):
            summary = (
                f"the equation does not hold within {self.tolerance.name}: "
                "after this history, no rounding explains the gap"
            )
            # The certificate covers only the model as written, where it shows that the gap is not 0.
            return self._judgement("refuted", summary, None, witness, refuted_at=ZERO)
        return self._verdict_by_size()

    def _verdict_by_size(self) -> EquationJudgement:
        """Verified by a bound on the difference, refuted by a history where it is large, or undecided."""
        name, accepted = self.tolerance.name, self.tolerance.accepted
        has_hidden_states = self.scope.system.has_hidden_states
        proviso = "" if has_hidden_states else _PROVISO
        best = self._best_proof()
        where = self.scope.histories(self.found.scheme.name(self.memory))
        # A PSR's bound assumes that its predictions are probabilities, which a history may disprove.
        improper = self._improper_prediction(best.remainder) if best and not has_hidden_states else None
        if improper:
            best = None
        if best and best.bound <= accepted:
            summary = f"the sides differ by at most {in_full(best.bound)} at {where}{proviso}"
            return self._judgement("verified", f"the equation holds within {name}: {summary}", best, None)
        # The endings that kept the bound large are the likeliest to end a history that refutes.
        endings = best.bounds.endings[:BEAM_WIDTH] if best and best.bounds else []
        path = self._furthest(self._difference, self.tolerance.refused, endings)
        witness = sides_after(self.found, path, self.sides) if path else None
        if witness and error_of(witness) > self.tolerance.refused:
            summary = f"the equation does not hold within {name}: the sides differ by more after this history"
            return self._judgement("refuted", summary, best, witness, refuted_at=self.tolerance.refused)
        lower = at_least(float_below(error_of(witness)) if witness else 0)
        if best:
            upper = f"at most {in_full(best.bound)}{proviso}"
        else:
            upper = f"no upper bound is proved{improper or ''}"
        summary = f"over {where}, the largest difference of the sides is at least {lower}, and {upper}"
        return self._judgement("undecided", f"the equation may hold within {name}: {summary}", best, witness)

    @cached_property
    def _difference(self) -> Terms:
        return difference_of(self.sides)

    @cached_property
    def _histories(self) -> Histories:
        system = self.scope.system
        return Histories(system, factored_process(system), self.memory, self.scope.any_start)

    def _unequal_in_every_model(self, shortest: Path) -> Witness | None:
        """A history after which the sides differ in every model within the rounding, if one is found.

        `shortest` is a history after which they differ in the model as written. It is tried first.
        """
        if (enclosure := self.tolerance.enclosure) is None:
            return None
        in_states, histories = enclosure.range_of_sum(self._difference), self._histories
        # 2 × states: lower bounds, over all those models, on the difference and on its negative. A history
        # whose belief gives either row a positive mean is worth trying. In a POMDP there is no such history
        # unless some state has a positive entry.
        margins = np.array([in_states.low, -in_states.high])
        if self.scope.system.has_hidden_states and margins[:, histories.states].max() <= 0:
            return None
        further = (
            path for margin, path in ever_larger_values(histories, margins, histories.words) if margin > 0
        )
        for path in itertools.chain([shortest], further):
            if enclosure.excludes_zero(path, in_states) and self._can_occur(path):
                return sides_after(self.found, path, self.sides)
        return None

    def _improper_prediction(self, terms: Terms) -> str | None:
        """A clause for the verdict, if a history is found that puts a test of `terms` outside 0 to 1."""
        half, spell = fmpq(1, 2), self.scope.system.alphabet.steps
        # A prediction lies between 0 and 1 if it is within 1/2 of 1/2.
        for test in filter(None, terms):
            if path := self._furthest({test: ONE, (): -half}, half):
                witness = sides_after(self.found, path, ({test: ONE}, {(): half}))
                if error_of(witness) > half:
                    return f", since Pr({shown(spell(test))}) is no probability after {shown(witness)}"
        return None

    def _furthest(self, terms: Terms, goal: fmpq, endings: Sequence[Word] = ()) -> Path | None:
        """The history at which a search finds the sum furthest from 0. It stops at the first beyond `goal`.

        The search tries the memory's own endings, and also `endings`.
        """
        tests, coefficients = as_matrix([terms])
        histories, furthest = self._histories, None
        (vector,) = coefficients @ histories.model.outcomes(tests)
        enough = nearest_float(goal) * (1 + _RELATIVE_FLOAT_MARGIN) + _ABSOLUTE_FLOAT_MARGIN
        for size, path in ever_larger_values(
            histories, np.array([vector, -vector]), [*histories.words, *endings]
        ):
            furthest = path
            if size > enough:
                break
        return furthest if furthest and self._can_occur(furthest) else None

    def _can_occur(self, history: Path) -> bool:
        """Whether the history's exact probability is not 0. The search that proposed it works in floats."""
        return bool(dot(self.found.history_vector(history), self.scope.system.final))

    def _best_proof(self) -> _Proof | None:
        """Of the bounds on the remainders, the first that is within the tolerance, or else the least."""
        proofs = []
        for proof in filter(None, map(self._proof, self._remainders())):
            if proof.bound <= self.tolerance.accepted:
                return proof
            proofs.append(proof)
        return min(proofs, key=lambda proof: proof.bound, default=None)

    def _remainders(self) -> Iterator[Terms]:
        """Sums of predictions that equal the sides' difference at every history in scope.

        The first is the difference itself. But the bound goes through single states, which may break
        equations that all histories obey. For example, Pr(s) − Pr(t) may be 0 after every history and 1 in
        some state. So the difference is also rewritten in tests that are independent at the histories, which
        makes that one 0. Those are chosen from its own tests, first in their order and then in reverse.
        """
        yield self._difference
        psr = self.found.psr
        rank_at_histories, rank_in_states = len(psr.blocks[self.memory].tests), psr.outcomes.rank
        if self.scope.system.has_hidden_states and rank_at_histories == rank_in_states:
            return  # the histories obey no more equations than the states do
        tests = [test for test in self._difference if test]
        for order in ([(), *tests], [(), *tests[::-1]]):
            # The first independent tests of `order`, filled up to a core set with the memory's own.
            _, basis = self.found.complete(self.memory, order)
            with suppress(LimitError):  # a rewriting only tightens the bound, so one too large is skipped
                solved = psr.weights(self.memory, list(self._difference), basis)
                weights = combine(zip(self._difference.values(), solved, strict=True))
                if all(magnitude(value) <= _MAX_COEFFICIENT for value in weights.values()):
                    yield {basis[place]: value for place, value in weights.items()}

    def _proof(self, remainder: Terms) -> _Proof | None:
        """A bound on the remainder's size at every history in scope, or None if floats give no finite one.

        A POMDP is bounded by its endings. A PSR has no states to go through, so its bound only assumes that
        each prediction lies between 0 and 1.
        """
        accepted, bounds = self.tolerance.accepted, None
        if self.scope.system.has_hidden_states:
            bounds = self._histories.bounds([remainder], np.array([nearest_float(accepted)]))
            if not np.isfinite(upper := float(bounds.upper[0])):
                return None
            largest = exact_value(upper)
            # `slack` is the part of the bound that only allows for floating point.
            is_too_close_for_floats = largest - exact_value(bounds.slack[0]) <= accepted < largest
            if is_too_close_for_floats and self._is_exactly_within(remainder, bounds):
                largest = accepted
        else:
            largest = largest_between_0_and_1(remainder)
        # A verdict and its certificate state the same bound, rounded up to three digits. That rounding must
        # not take it past the tolerance.
        short = rounded_to(3, largest, ROUND_CEILING)
        return _Proof(min(short, accepted) if largest <= accepted else short, remainder, bounds)

    def _is_exactly_within(self, remainder: Terms, bounds: HistoryBounds) -> bool:
        """Whether the remainder is within `tolerance.accepted`, by redoing `bounds` in exact numbers.

        Each ending is taken from every single state, and each whole history from the start.
        """
        system, accepted = self.scope.system, self.tolerance.accepted
        vector = outcome_of(self.found, remainder)
        in_states = [{state: ONE} for state in self._histories.states.tolist()]
        at_start = in_states if self.scope.any_start else [system.start]
        for words, rows in ((bounds.endings, in_states), (bounds.whole, at_start)):
            for word in words:
                value, chance = (column_before(system, word, each) for each in (vector, system.final))
                if any(magnitude(dot(row, value)) > accepted * rational(dot(row, chance)) for row in rows):
                    return False
        return True

    def _judgement(
        self,
        verdict: Outcome,
        summary: str,
        proof: _Proof | None,
        witness: Witness | None,
        refuted_at: fmpq | None = None,
    ) -> EquationJudgement:
        """The verdict with its figures, and with a checked certificate unless it is undecided.

        `refuted_at` is the tolerance that a refutation's certificate shows the sides to exceed.
        """
        certificate = None
        if refuted_at is not None:
            certificate = self._certificate(verdict, refuted_at, str(witness))
        elif verdict == "verified" and proof:
            certificate = self._certificate(verdict, proof.bound, self._evidence(proof))
        # The result also says whether the sides are that near in each hidden state, a stronger claim.
        largest_in_a_state = max(map(magnitude, outcome_of(self.found, self._difference).values()))
        in_every_state = verdict != "refuted" and largest_in_a_state <= self.tolerance.accepted
        return EquationJudgement(
            verdict=verdict,
            summary=summary,
            witness=witness,
            bound=float_above(proof.bound) if proof else None,
            lower_bound=float_below(error_of(witness)) if witness else 0.0,
            in_every_state=in_every_state if self.scope.system.has_hidden_states else None,
            proof=certificate,
        )

    def _evidence(self, proof: _Proof) -> Record:
        """What the checker needs to repeat a proof: the remainder, and for a POMDP the endings to split."""
        alphabet, split = self.scope.system.alphabet, None
        if proof.bounds:
            # Our bound began at the memory's own endings, but the checker begins at ε. To reach the ending
            # of the steps x y z, it must also split ε, z and y z.
            leading = (word[cut:] for word in self._histories.words for cut in range(1, len(word) + 1))
            split = list(map(alphabet.spell, sorted({*leading, *proof.bounds.whole})))
        return {"remainder": encoded_terms(alphabet, proof.remainder), "split": split}

    def _certificate(self, verdict: Outcome, tolerance: fmpq, evidence: object) -> Record:
        """A checked certificate that the sides are within `tolerance` if verified, and are not if refuted."""
        claim = equation_claim(self.found, self.memory, self.sides, verdict) | {"tolerance": str(tolerance)}
        return write_certificate(self.found, ExtraClaim("near_equation", "near_equation", claim, evidence))
