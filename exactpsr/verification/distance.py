"""Verified, refuted or undecided: a candidate's distance from a model, judged by proved bounds."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.intervals import has_ieee_arithmetic
from exactpsr.algebra.matrices import dense
from exactpsr.algebra.sparse import exact_value, nearest_float, rational
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.certificate.judgement import Outcome, Witness, error_of
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import Word, matching_order
from exactpsr.model.floats import FloatSystem
from exactpsr.model.predictions import prediction
from exactpsr.model.system import LinearSystem, require_hidden_states, require_numbers
from exactpsr.progress import announce
from exactpsr.verification.bounds.figures import (
    LARGEST_DISTANCE,
    at_least,
    at_most,
    between,
    float_below,
    in_full,
)
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.bounds.lower import ExactCandidate
from exactpsr.verification.distance_certificates import MOST_ENTRIES, DistanceClaim
from exactpsr.verification.equivalence import in_order
from exactpsr.verification.judgements import Diagnosis, FloatJudgement, ModelJudgement, Question
from exactpsr.verification.search.alignment import Aligner
from exactpsr.verification.search.diagnoses import improper, layout_mistakes, poor_basis, too_small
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
# Trying other layouts copies the candidate's arrays many times.
_MOST_REARRANGED_ENTRIES = 2**24

_NO_IEEE = (
    "no bound can be proved, because this process flushes tiny floats to zero or does not round to nearest; "
    "a library built with -ffast-math, or torch.set_flush_denormal, does that"
)


class Comparison:
    """A model beside a candidate, whose entries count at their exact values."""

    def __init__(
        self, system: LinearSystem, candidate: FloatSystem | LinearSystem, question: Question
    ) -> None:
        horizon, tolerance, by_position, find_reduced = question
        require_hidden_states(system, "bounding a candidate's distance")
        require_numbers(system, "bounding a candidate's distance")
        self.system, self.given, self.horizon, self.tolerance = system, candidate, horizon, tolerance
        self.rough_tolerance = nearest_float(tolerance)
        order = _matching_order(system, candidate, by_position)
        limits.require(len(system.alphabet), limits.FLOAT_STEP_KINDS, "pairs of an action and an observation")
        self.model = IntervalModel.of_system(system)
        if isinstance(candidate, LinearSystem):
            require_numbers(candidate, "bounding a candidate's distance")
            self.given = in_order(candidate, system, *order)
            self.candidate = IntervalModel.of_system(self.given)
        else:
            floats = IntervalModel.of_arrays(candidate.initial, candidate.operators, candidate.final)
            self.candidate = floats.reordered(
                np.add.outer(np.multiply(order[0], len(order[1])), order[1]).ravel()
            )
        work = horizon * len(system.alphabet) * (self.model.size + self.candidate.size)
        limits.require(work, limits.DISTANCE_WORK, "operator rows over the horizon", "shorten the horizon")
        self.aligner = Aligner(system, self.model, self.candidate, horizon, find_reduced)

    def is_quickly_verified(self) -> bool:
        """True only if the verdict is "verified". It is much faster, and False settles nothing."""
        return has_ieee_arithmetic() and not self._exceeds(self._quick_bound)

    def verdict(self) -> ModelJudgement:
        """A `FloatJudgement`, unless this process's arithmetic allows no bounds."""
        if not has_ieee_arithmetic():
            return ModelJudgement(
                verdict="undecided", summary=_NO_IEEE, horizon=self.horizon, tolerance=self.rough_tolerance
            )
        # Wild candidates overflow. The searches skip what is not finite, and the bounds then prove nothing.
        with np.errstate(all="ignore"):
            return self._judged(*self._bounds())

    def best_bounds(self, may_be_near: bool) -> tuple[float, float | None]:
        """The lower and upper bounds from every search, unless the upper one is within the tolerance at once.

        The slower fits are tried only if the candidate `may_be_near`.
        """
        if not has_ieee_arithmetic():
            return 0.0, None
        with np.errstate(all="ignore"):
            lower, upper = float_below(error_of(self._worst)), self._quick_bound
            if self._exceeds(upper):
                lower = max(lower, summed_errors(self._search, self._sample, LARGEST_DISTANCE)[0])
                upper = min([upper, *(self.aligner.polished_bounds() if may_be_near else ())])
        return lower, upper if upper <= LARGEST_DISTANCE else None

    def _bounds(self) -> tuple[fmpq, float, int]:
        """The lower and upper bounds, and the length at which errors were summed for the lower one."""
        lower, upper, length = error_of(self._worst), self._quick_bound, 0
        # A candidate that no search can fault is probably right, so a proof is tried before a refutation.
        faultless = all(finding.size < _ROUNDING for finding in self._search.step_errors)
        for proving in (faultless, not faultless):
            if lower > self.tolerance or not self._exceeds(upper):
                break
            if proving:
                announce("fitting the candidate's states to the model's")
                upper = min(upper, _least(self.aligner.polished_bounds(), self.rough_tolerance))
            else:
                summed, length = summed_errors(self._search, self._sample, self.rough_tolerance)
                lower = max(lower, exact_value(summed))
        return lower, upper, length

    def _judged(self, lower: fmpq, upper: float, length: int) -> FloatJudgement:
        """The verdict that two bounds give. `length` is that at which errors were summed for `lower`."""
        verdict: Outcome
        least, limit, witness = float_below(lower), in_full(self.tolerance), None
        bound = upper if upper <= LARGEST_DISTANCE or not self._exceeds(upper) else None
        if lower > self.tolerance:
            verdict, witness = "refuted", self._shortest or self._worst
            if (error := error_of(witness)) > self.tolerance:
                fault = f"a sequence of length {len(witness)} is off by {approximately(error, 3)}"
            else:
                fault = f"a policy's errors at length {length} sum to {at_least(least)} or more"
            summary = f"{fault}, past the tolerance {limit}"
        elif self._exceeds(upper):
            verdict = "undecided"
            summary = (
                f"up to horizon {self.horizon} the distance is {between(least, bound)}; "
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
            bound=bound,
            horizon=self.horizon,
            tolerance=self.rough_tolerance,
            lower_bound=least,
            worst=self._worst,
            one_step_errors=tuple(self._sample.errors),
            runs=self._sample.runs,
            proof=claim.certificate if (claim := self._claim(verdict, witness)) else None,
            diagnoses=() if verdict == "verified" else self._diagnoses(),
        )

    def _claim(self, verdict: Outcome, witness: Witness | None) -> DistanceClaim | None:
        """What a certificate would be made of, if there may be one."""
        if self.candidate.operators.size > MOST_ENTRIES:
            return None
        # The user may change the arrays before asking for the certificate.
        candidate = (
            self.given if isinstance(self.given, LinearSystem) else copy.deepcopy(replace(self.candidate))
        )
        claim = DistanceClaim(self.system, candidate, self.horizon, self.tolerance)
        if witness and error_of(witness) > self.tolerance:
            return replace(claim, sequence=self.system.alphabet.word(witness))
        embedding = self.aligner.best_embedding
        return (
            replace(claim, embedding=embedding) if verdict == "verified" and embedding is not None else None
        )

    @cached_property
    def _quick_bound(self) -> float:
        announce("bounding the distance")
        with np.errstate(all="ignore"):
            return _least(self.aligner.quick_bounds(), min(self.rough_tolerance, _SMALL_BOUND))

    @cached_property
    def _search(self) -> Exploration:
        thorough = self._exceeds(self._quick_bound)
        return Exploration(self.model, self.candidate.trimmed, self.horizon, thorough=thorough)

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self.model, self.candidate.trimmed, self.horizon)

    @cached_property
    def _shortest(self) -> Witness | None:
        """The shortest sequence found whose own error is past the tolerance."""
        large = [finding for finding in self._search.errors if finding.size > self.rough_tolerance]
        suspects = map(self._witness, [(), *map(self._search.word, large[:_SUSPECTS])])
        return next((each for each in suspects if error_of(each) > self.tolerance), None)

    @cached_property
    def _worst(self) -> Witness:
        largest = self._search.errors[0]
        for finding in self._search.errors[:_LONGEST_SHOWN]:
            if finding.size > _CLEARLY * largest.size:
                largest = finding
        first = self._shortest or self._witness(())
        return max(first, self._witness(self._search.word(largest)), key=error_of)

    @cached_property
    def _claimed(self) -> Callable[[Word], fmpq]:
        """The candidate's exact probability of a sequence."""
        if isinstance(given := self.given, LinearSystem):
            return lambda word: rational(prediction(given, word))
        return ExactCandidate(self.candidate.trimmed).probability

    def _witness(self, word: Word) -> Witness:
        return Witness(self.system.alphabet.steps(word), prediction(self.system, word), self._claimed(word))

    def _diagnoses(self) -> tuple[Diagnosis, ...]:
        system, candidate = self.system, self.candidate
        found: list[Diagnosis] = []
        if candidate.letters * candidate.size**2 <= _MOST_REARRANGED_ENTRIES:
            operators = dense(candidate.operators).reshape(
                candidate.actions, -1, candidate.size, candidate.size
            )
            ends = candidate.start.middle[0], candidate.final.middle[:, 0]
            arrays = FloatSystem(ends[0], operators, ends[1], system.actions, system.observations)
            found += layout_mistakes(self.model, arrays)
        meant = self.aligner.within_rounding or self.aligner
        if meant.analysis:
            found += too_small(meant.analysis.rank, candidate)
        if not found:
            found += poor_basis(meant, self._core_tests(), self._sample.errors[0].largest)
        found += improper(system.alphabet, self._claimed, self._search, self.rough_tolerance / self.horizon)
        return tuple(found)

    def _core_tests(self) -> tuple[str, ...]:
        """The tests that a plain PSR says its coordinates predict."""
        given = self.given
        if isinstance(given, LinearSystem) or given.memory_of is not None:
            return ()
        return given.core_tests[: -1 if given.in_paper_form else None]

    def _exceeds(self, bound: float) -> bool:
        return not math.isfinite(bound) or exact_value(bound) > self.tolerance


def _least(bounds: Iterable[float], enough: float) -> float:
    least = math.inf
    for bound in bounds:
        least = min(least, bound)
        if least < enough:
            break
    return least


def _matching_order(
    system: LinearSystem, candidate: FloatSystem | LinearSystem, by_position: bool
) -> list[list[int]]:
    """The candidate's action for each of the model's, and likewise its observation."""
    ours, theirs = ((len(side.actions), len(side.observations)) for side in (system, candidate))
    if ours != theirs == ours[::-1]:
        raise ModelError(
            f"the model has {ours[0]} actions and {ours[1]} observations, and the candidate the reverse: "
            "its first two axes look swapped, and must be (actions, observations)"
        )
    return matching_order(system.alphabet, candidate.alphabet, by_position)
