"""Equations and core sets of a model whose rank is within rounding.

The reduced model only suggests coefficients. A small distance says little about what follows a rare history,
so every error is bounded on the original model, at every history.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ONE, Floats, exact_value
from exactpsr.certificate.judgement import Outcome
from exactpsr.errors import InputError
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory
from exactpsr.model.psr import PredictiveModel
from exactpsr.projection.claims import (
    LARGEST_ROUNDING_ERROR,
    CoreJudgement,
    Dependency,
    EquationJudgement,
    core_summary,
    judge_core,
)
from exactpsr.projection.equations import Solution, chosen_psr, rule_tests
from exactpsr.projection.parsing import Terms
from exactpsr.projection.scope import Scope
from exactpsr.rounding.core_choice import EAGERNESS, belief_basis
from exactpsr.rounding.history_bounds import Histories, as_matrix
from exactpsr.rounding.mixtures import ALLOWANCE, GAP, independent_rows
from exactpsr.rounding.near_equations import Tolerance, difference_of, verify_near
from exactpsr.rounding.outcome_search import OutcomeSearch
from exactpsr.rounding.reduction import Reduction
from exactpsr.rounding.rounding import Rounding
from exactpsr.rounding.sequences import unit_rows
from exactpsr.verification.bounds.figures import at_most

# An error of this many times the most that rounding can move a sum still counts as rounding.
_SLACK = 4
_BATCH_ENTRIES = 2_000_000


@dataclass(frozen=True, eq=False)
class RoundedClaims:
    """Solves and judges within rounding, at the histories of `scope`."""

    scope: Scope
    rounding: Rounding
    reduction: Reduction

    @property
    def reduced_scope(self) -> Scope:
        """The same histories in the reduced model, by default with the core tests of `analyze`."""
        choice = self.scope.choose_core or self.rounding.choose_core
        return replace(self.scope, system=self.reduction.system, choose_core=choice)

    def verify_equation(self, sides: tuple[Terms, Terms]) -> EquationJudgement:
        """The verdict on whether the sides differ by no more than rounding explains, at every history."""
        explained = exact_value(float(self._explained([difference_of(sides)])[0]))
        return verify_near(
            self.scope, sides, Tolerance(min(explained, LARGEST_ROUNDING_ERROR), explained, "rounding")
        )

    def solve(
        self, psr: PredictiveModel, memory: Memory, targets: Sequence[Word], basis: Sequence[Word]
    ) -> list[Solution]:
        """Each target in decimal coefficients of `basis`, or of the core tests if `basis` cannot give it."""
        solutions, core = self._bounded(psr, memory, targets, basis), psr.blocks[memory].tests
        if list(basis) == list(core):
            return solutions
        return [
            own if (own.bound or 0) <= GAP * (fallback.bound or 0) + self._noise else fallback
            for own, fallback in zip(solutions, self._bounded(psr, memory, targets, core), strict=True)
        ]

    def _bounded(
        self, psr: PredictiveModel, memory: Memory, targets: Sequence[Word], basis: Sequence[Word]
    ) -> list[Solution]:
        """Each target as a combination of `basis`, with a bound on its error at every history."""
        size = max(1, _BATCH_ENTRIES // self.rounding.model.chances.size)
        histories = Histories(self.rounding.model, self.rounding.states, memory, self.scope.any_start)
        solutions = []
        for first in range(0, len(targets), size):
            batch = targets[first : first + size]
            fitted = self._fitted(psr, memory, batch, basis)
            errors = [difference_of(({test: ONE}, terms)) for test, terms in zip(batch, fitted, strict=True)]
            bounds = histories.bounds(errors, self._explained(errors))
            for terms, error, upper, in_states in zip(
                fitted, errors, bounds.upper, bounds.in_every_state, strict=True
            ):
                is_general = not error or in_states <= 1.001 * upper
                bound = float(in_states if is_general else upper) if error else 0.0
                solutions.append(Solution(terms, True if is_general else None, bound))
        return solutions

    def verify_core(self, tests: Sequence[Word]) -> CoreJudgement:
        """The verdict on whether the tests are a core set within rounding."""
        psr = chosen_psr(self.reduced_scope, None)[1]
        memory, steps = psr.find(self.scope.at), self.scope.system.alphabet.steps
        own, kept, dependencies = list(psr.blocks[memory].tests), self._independent(psr, memory, tests), []
        for index in sorted(set(range(len(tests))) - set(kept)):
            (solution,) = self._bounded(psr, memory, [tests[index]], [tests[i] for i in kept if i < index])
            terms = {steps(test): value for test, value in solution.terms.items()}
            dependencies.append(Dependency(steps(tests[index]), terms, solution.bound))
        place, bound = f"{self.scope.place(psr.scheme.name(memory))} within rounding", None
        summary = core_summary(len(tests), len(kept), len(own), place)
        verdict: Outcome = "refuted"
        if len(tests) == len(kept) == len(own):
            bound = self._rule_error(psr.with_tests(memory, tests), memory)
            verdict = "verified" if bound <= float(LARGEST_ROUNDING_ERROR) else "undecided"
            if verdict == "undecided":
                summary = f"this list of {len(tests):,} is too near to dependent for the model's rounding"
            summary += f": the equations of its update rule err by at most {at_most(bound)} at every history"
        reduced = judge_core(self.reduced_scope, tests)
        agreed = reduced.certificate if reduced.verdict == verdict else None
        return CoreJudgement(
            verdict=verdict,
            summary=summary,
            bound=bound,
            rank=len(own),
            spanned=len(kept),
            impossible=[each.test for each in dependencies if not each.raw_terms],
            dependent=[each for each in dependencies if each.raw_terms],
            completion=list(map(steps, self._completion(psr, memory, [tests[index] for index in kept]))),
            proof=agreed and self.rounding.certificate(agreed),
        )

    def require_core(self, tests: Sequence[Word]) -> None:
        """Refuse tests that are not a core set within rounding."""
        if (verdict := self.verify_core(tests)).verdict == "refuted":
            raise InputError(f"{verdict.summary}; 'exactpsr verify --core' names the faults")

    @cached_property
    def _noise(self) -> float:
        """The typical relative error of one step's probability."""
        return OutcomeSearch(self.rounding.model, self.rounding.states).relative_noise

    def _explained(self, sums: Sequence[Terms]) -> Floats:
        """For each sum of predictions, how far rounding may have moved it, in its tests and in the belief."""
        model, states = self.rounding.model, self.rounding.states
        tests, coefficients = as_matrix(sums)
        held, widened = (each.outcomes(tests)[:, states] for each in (model, self.rounding.widened))
        in_tests = np.abs(coefficients) @ (widened - held + model.step_error * held)
        in_belief = np.abs(coefficients @ held) * ALLOWANCE * self._noise
        explained: Floats = _SLACK * (in_tests + in_belief).max(axis=1)
        return explained

    def _columns(self, psr: PredictiveModel, memory: Memory, tests: Sequence[Word]) -> tuple[Floats, Floats]:
        """Each test's probability in each state, and its products with a basis of the memory's beliefs."""
        outcomes, basis = (
            self.rounding.model.outcomes(tests),
            belief_basis(psr.outcomes, psr.blocks[memory].space),
        )
        return outcomes[:, self.rounding.states], outcomes[:, self.reduction.representatives] @ basis

    def _fitted(
        self, psr: PredictiveModel, memory: Memory, targets: Sequence[Word], basis: Sequence[Word]
    ) -> list[Terms]:
        """The best coefficients, each to the last place that is above the rounding in every state."""
        (wanted, goals), (given, columns) = (self._columns(psr, memory, tests) for tests in (targets, basis))
        fitted: list[Terms] = []
        for target, outcome, weights in zip(targets, wanted, _least_squares(columns, goals), strict=True):
            if target in basis:
                fitted.append({target: ONE})
                continue
            # A state where the target cannot succeed still allows only the error of its largest probability.
            with np.errstate(over="ignore"):
                ratios = (given / np.where(outcome > 0, outcome, outcome.max() or np.inf)).max(axis=1)
            units = np.maximum(
                self._noise / 4 / np.clip(ratios, 1e-100, 1e100), 1e-15 * np.abs(weights).max(initial=0)
            )
            places = -np.floor(np.log10(np.minimum(units, 1))).astype(int)
            scales = [10**place for place in places.tolist()]
            values = (
                fmpq(round(weight * scale), scale)
                for weight, scale in zip(weights.tolist(), scales, strict=True)
            )
            fitted.append({test: value for test, value in zip(basis, values, strict=True) if value})
        return fitted

    def _independent(self, psr: PredictiveModel, memory: Memory, tests: Sequence[Word]) -> list[int]:
        """The places of the tests that earlier ones do not give within the noise."""
        own = psr.blocks[memory].tests
        if sorted(tests) == sorted(own):
            return list(range(len(tests)))
        outcomes, columns = self._columns(psr, memory, tests)
        noise = self._noise * outcomes.max(axis=1) * list(map(len, tests))
        kept: list[int] = []
        for index in range(len(tests)):
            (weights,) = _least_squares(columns[kept], columns[[index]])
            error = np.abs(columns[index] - weights @ columns[kept]).max()
            floor = noise[index] + np.abs(weights) @ noise[kept] + 1e-14 * outcomes[index].max()
            if len(kept) < len(own) and error > floor:
                kept.append(index)
        return kept

    def _completion(self, psr: PredictiveModel, memory: Memory, kept: Sequence[Word]) -> list[Word]:
        own = psr.blocks[memory].tests
        given, candidates = (unit_rows(self._columns(psr, memory, tests)[1]) for tests in (kept, own))
        rests = candidates - _least_squares(given, candidates) @ given
        return [own[index] for index in independent_rows(rests, len(own) - len(kept), EAGERNESS)]

    def _rule_error(self, psr: PredictiveModel, memory: Memory) -> float:
        targets = [(), *rule_tests(psr, memory)]
        return max(each.bound or 0.0 for each in self.solve(psr, memory, targets, psr.blocks[memory].tests))


def _least_squares(rows: Floats, goals: Floats) -> Floats:
    """For each goal, the weights of `rows` that come nearest to it."""
    sizes = np.abs(rows).max(axis=1, initial=0)
    sizes[sizes == 0] = 1
    weights: Floats = np.linalg.lstsq(rows.T / sizes, goals.T, rcond=1e-15)[0].T / sizes
    return weights
