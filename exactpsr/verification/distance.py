"""The three verdicts on a floating-point candidate."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import nearest_float
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.builders.numbers.tolerances import read_horizon, read_tolerance
from exactpsr.certificate.judgement import Outcome, Witness, error_of
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import Word, matching_order
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem
from exactpsr.progress import announce
from exactpsr.verification.bounds.dyadic import ExactCandidate
from exactpsr.verification.bounds.figures import at_least, at_most
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.judgements import Diagnosis, FloatJudgement
from exactpsr.verification.search.alignment import Aligner
from exactpsr.verification.search.diagnoses import improper, layout_mistakes, too_small
from exactpsr.verification.search.plans import summed_errors
from exactpsr.verification.search.sampling import Sample
from exactpsr.verification.search.sequences import Exploration

# Once a bound is this small and within the tolerance, a smaller one is not worth looking for.
_SMALL_BOUND = 1e-7
# A longer sequence counts as worse only if its error is larger by this factor.
_CLEARLY = 1 + 1e-6
# Exact values grow by some 16 digits a step, so a longer sequence is evaluated only if it refutes.
_LONGEST_SHOWN = 1_000
_SUSPECTS = 3
_ROUNDING = 1e-10


def verify_float(
    system: LinearSystem,
    candidate: FloatSystem,
    *,
    horizon: int = 100,
    tolerance: Any = 1e-6,
    by_position: bool = False,
) -> FloatJudgement:
    """Is the candidate, at the exact values of its entries, within `tolerance` of the system?"""
    # Wild candidates overflow. The searches skip what is not finite, and the bounds then prove nothing.
    with np.errstate(all="ignore"):
        return _Comparison(system, candidate, horizon, tolerance, by_position).verdict()


def is_quickly_verified(
    system: LinearSystem, candidate: FloatSystem, horizon: int, tolerance: Any, by_position: bool
) -> bool:
    """True only if `verify_float` says "verified". It is much faster, and False settles nothing."""
    with np.errstate(all="ignore"):
        comparison = _Comparison(system, candidate, horizon, tolerance, by_position)
        return not comparison.exceeds(comparison.quick_bound)


class _Comparison:
    def __init__(
        self, system: LinearSystem, candidate: FloatSystem, horizon: int, tolerance: Any, by_position: bool
    ) -> None:
        system.require_hidden_states("bounding the error of a floating-point candidate")
        system.require_numbers("checking a floating-point candidate")
        horizon = read_horizon(horizon)
        letters = len(system.alphabet)
        limits.require(letters, limits.FLOAT_STEP_KINDS, "pairs of an action and an observation")
        limits.require(letters * len(system.states), limits.TABLE_ENTRIES, "operator rows in the model")
        self.system, self.horizon, self.tolerance = system, horizon, read_tolerance(tolerance)
        self.rough_tolerance = nearest_float(self.tolerance)
        self.given = given = _in_order(system, candidate, by_position)
        self.model = IntervalModel.of_system(system)
        whole = IntervalModel.of_arrays(given.initial, given.operators, given.final)
        self.aligner = Aligner(system, self.model, whole, self.horizon)
        self.candidate = whole.trimmed
        self.exact = ExactCandidate(self.candidate)
        announce("bounding the distance")
        self.quick_bound = _least(self.aligner.quick_bounds(), min(self.rough_tolerance, _SMALL_BOUND))

    @cached_property
    def search(self) -> Exploration:
        return Exploration(self.model, self.candidate, self.horizon, thorough=self.exceeds(self.quick_bound))

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.model, self.candidate, self.horizon)

    def verdict(self) -> FloatJudgement:
        lower, upper, length = error_of(self.worst), self.quick_bound, 0
        # A candidate that no search can fault is probably right, so a proof is tried before a refutation.
        faultless = all(finding.size < _ROUNDING for finding in self.search.step_errors)
        for proving in (faultless, not faultless):
            if lower > self.tolerance or not self.exceeds(upper):
                break
            if proving:
                announce("fitting the candidate's states to the model's")
                upper = min(upper, _least(self.aligner.polished_bounds(), self.rough_tolerance))
            else:
                summed, length = summed_errors(self.search, self.sample, self.rough_tolerance)
                lower = max(lower, fmpq(*summed.as_integer_ratio()))

        verdict: Outcome
        least, limit, witness = _rounded_down(lower), f"{self.rough_tolerance:g}", None
        if lower > self.tolerance:
            verdict, witness = "refuted", self.shortest or self.worst
            if error_of(witness) > self.tolerance:
                fault = f"a sequence of length {len(witness)} is off by {approximately(error_of(witness), 3)}"
            else:
                fault = f"a policy's errors at length {length} sum to {at_least(least)} or more"
            summary = f"{fault}, past the tolerance {limit}"
        elif self.exceeds(upper):
            verdict = "undecided"
            above = f"at most {at_most(upper)}" if upper < math.inf else "no upper bound was found"
            summary = (
                f"up to horizon {self.horizon} the distance is at least {at_least(least)} and {above}; "
                f"the tolerance is {limit}"
            )
        else:
            verdict = "verified"
            summary = (
                f"under every policy, up to horizon {self.horizon}, the distance is at most "
                f"{at_most(upper)}, within the tolerance {limit}"
            )
        return FloatJudgement(
            verdict=verdict,
            summary=summary,
            witness=witness,
            bound=upper if upper < math.inf else None,
            horizon=self.horizon,
            tolerance=self.rough_tolerance,
            lower_bound=least,
            worst=self.worst,
            one_step_errors=tuple(self.sample.errors),
            runs=self.sample.runs,
            diagnoses=() if verdict == "verified" else self._diagnoses(),
        )

    @cached_property
    def shortest(self) -> Witness | None:
        large = [finding for finding in self.search.errors if finding.size > self.rough_tolerance]
        suspects = map(self.search.word, large[:_SUSPECTS])
        return next(
            (each for each in map(self._witness, [(), *suspects]) if error_of(each) > self.tolerance), None
        )

    @cached_property
    def worst(self) -> Witness:
        largest = self.search.errors[0]
        for finding in self.search.errors[:_LONGEST_SHOWN]:
            if finding.size > _CLEARLY * largest.size:
                largest = finding
        return max(self.shortest or self._witness(()), self._witness(self.search.word(largest)), key=error_of)

    def _witness(self, word: Word) -> Witness:
        return Witness(
            self.system.alphabet.steps(word), self.system.prediction(word), self.exact.probability(word)
        )

    def _diagnoses(self) -> tuple[Diagnosis, ...]:
        analysis = self.aligner.analysis
        return (
            *layout_mistakes(self.model, self.given),
            *(too_small(analysis.rank, self.given) if analysis else ()),
            *improper(self.system.alphabet, self.exact, self.search, self.rough_tolerance / self.horizon),
        )

    def exceeds(self, bound: float) -> bool:
        return not math.isfinite(bound) or fmpq(*bound.as_integer_ratio()) > self.tolerance


def _least(bounds: Iterable[float], enough: float) -> float:
    least = math.inf
    for bound in bounds:
        least = min(least, bound)
        if least < enough:
            break
    return least


def _rounded_down(value: fmpq) -> float:
    near = nearest_float(min(value, fmpq(int(sys.float_info.max))))
    return near if fmpq(*near.as_integer_ratio()) <= value else math.nextafter(near, 0)


def _in_order(system: LinearSystem, candidate: FloatSystem, by_position: bool) -> FloatSystem:
    """The candidate with the system's names, in the system's order."""
    ours = len(system.actions), len(system.observations)
    if ours != candidate.operators.shape[:2] == ours[::-1]:
        raise ModelError(
            f"the model has {ours[0]} actions and {ours[1]} observations, and the candidate the reverse: "
            "its first two axes look swapped, and must be (actions, observations)"
        )
    actions, observations = matching_order(system.alphabet, candidate.alphabet, by_position)
    operators = candidate.operators
    if actions != sorted(actions) or observations != sorted(observations):
        operators = operators[np.ix_(actions, observations)]
    return replace(candidate, operators=operators, actions=system.actions, observations=system.observations)
