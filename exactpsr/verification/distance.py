"""Verified, refuted or undecided: a candidate's distance from a model, judged by proved bounds.

Upper bounds come from guesses at how the two models' states correspond, and lower bounds from guesses at
where they differ. The guesses are made in `search/` and proved in `bounds/`. Here the bounds meet the
tolerance, in exact numbers.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.intervals import has_ieee_arithmetic
from exactpsr.algebra.sparse import exact_value, nearest_float, rational
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.certificate.encoding import Record
from exactpsr.certificate.judgement import Outcome, Witness, error_of
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import explicit_process
from exactpsr.model.floats import FloatSystem
from exactpsr.model.matching import matched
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
from exactpsr.verification.distance_certificates import MAX_CERTIFIED_ENTRIES, DistanceClaim
from exactpsr.verification.judgements import Diagnosis, FloatJudgement, ModelJudgement, Question
from exactpsr.verification.search.alignment import Aligner
from exactpsr.verification.search.diagnoses import improper_probabilities, structural_faults
from exactpsr.verification.search.plans import summed_errors
from exactpsr.verification.search.sampling import SampledRuns
from exactpsr.verification.search.sequences import SequenceErrors

# Once an upper bound is this small and within the tolerance, a smaller one would tell the user nothing more.
_SMALL_ENOUGH_BOUND = 1e-7
# A candidate looks right if no step is found to be off by more than this, which rounding can explain.
_MAX_ROUNDING_STEP_ERROR = 1e-10
# A longer sequence counts as worse only if its error is larger by this factor, and so not just by rounding.
_MIN_WORSE_RATIO = 1 + 1e-6
# Exact values grow by some 16 digits a step, so a sequence longer than this is evaluated only if it refutes.
_MAX_WORST_LENGTH = 1_000
# Floats can overstate an error, so this many sequences that seem to refute are evaluated exactly.
_WITNESSES_TRIED = 3

_NO_IEEE = (
    "no bound can be proved, because this process flushes tiny floats to zero or does not round to nearest; "
    "a library built with -ffast-math, or torch.set_flush_denormal, does that"
)


class DistanceBounds(NamedTuple):
    """What is proved of the distance. `upper` may be infinite."""

    lower: fmpq
    upper: float
    # The length of the sequences whose errors were summed for `lower`, if they were.
    summed_length: int = 0


def require_distance_sizes(system: LinearSystem, dimensions: int, horizon: int) -> None:
    """Refuse to bound the distance of a candidate with this many dimensions, if that is too much work."""
    limits.require(len(system.alphabet), limits.FLOAT_STEP_KINDS, "pairs of an action and an observation")
    work = horizon * len(system.alphabet) * (len(system.states) + dimensions)
    limits.require(work, limits.DISTANCE_WORK, "operator rows over the horizon")


class Comparison:
    """A model beside a candidate, whose entries count at their exact values.

    A wild candidate overflows. The searches skip what is not finite and the bounds then prove nothing, so
    NumPy's warnings are turned off.
    """

    def __init__(
        self, system: LinearSystem, candidate: FloatSystem | LinearSystem, question: Question
    ) -> None:
        require_hidden_states(system, "bounding a candidate's distance")
        require_numbers(system, "bounding a candidate's distance")
        self.system, self.horizon, self.tolerance = system, question.horizon, question.tolerance
        # For the searches and for reports. No verdict rests on it.
        self.float_tolerance = nearest_float(question.tolerance)
        # The candidate as it was given, but for the order of its steps.
        self.given = matched(candidate, system.alphabet, question.by_position)
        if isinstance(self.given, FloatSystem):
            self.candidate = IntervalModel(explicit_process(self.given))
        else:
            require_numbers(self.given, "bounding a candidate's distance")
            self.candidate = IntervalModel.of_system(self.given)
        require_distance_sizes(system, self.candidate.size, self.horizon)
        self.model = IntervalModel.of_system(system)
        self.aligner = Aligner(system, self.model, self.candidate, self.horizon, question.find_reduced)

    @np.errstate(all="ignore")
    def verdict(self) -> ModelJudgement:
        """A `FloatJudgement`, unless this process's arithmetic allows no bounds."""
        if not has_ieee_arithmetic():
            return ModelJudgement(
                verdict="undecided", summary=_NO_IEEE, horizon=self.horizon, tolerance=self.float_tolerance
            )
        bounds = self._quick_bounds()
        # Both remaining searches are slow, so the one that is likelier to decide comes first.
        if all(finding.size < _MAX_ROUNDING_STEP_ERROR for finding in self._search.step_errors):
            searches = self._with_fitted_maps, self._with_summed_errors
        else:
            searches = self._with_summed_errors, self._with_fitted_maps
        for tighten in searches:
            if self._outcome(bounds) == "undecided":
                bounds = tighten(bounds, self.float_tolerance)
        return self._judgement(bounds)

    @np.errstate(all="ignore")
    def is_quickly_verified(self) -> bool:
        """True only if the verdict is "verified". It is much faster, and False settles nothing."""
        return has_ieee_arithmetic() and self._is_within_tolerance(self._quick_upper_bound)

    @np.errstate(all="ignore")
    def best_bounds(self) -> DistanceBounds:
        """The bounds from every search, unless the quick ones verify the candidate."""
        if not has_ieee_arithmetic():
            return DistanceBounds(fmpq(0), math.inf)
        bounds = self._quick_bounds()
        if self._outcome(bounds) == "verified":
            return bounds
        return self._with_fitted_maps(self._with_summed_errors(bounds, LARGEST_DISTANCE), 0)

    # The bounds

    def _quick_bounds(self) -> DistanceBounds:
        """From below, the worst single sequence found. From above, the best direct guess at a map."""
        return DistanceBounds(error_of(self._worst), self._quick_upper_bound)

    @cached_property
    def _quick_upper_bound(self) -> float:
        announce("bounding the distance")
        return _least(self.aligner.quick_bounds(), min(self.float_tolerance, _SMALL_ENOUGH_BOUND))

    def _with_fitted_maps(self, bounds: DistanceBounds, enough: float) -> DistanceBounds:
        """With a smaller upper bound, if one is found. The search stops once it is below `enough`."""
        announce("fitting the candidate's states to the model's")
        return bounds._replace(upper=min(bounds.upper, _least(self.aligner.fitted_bounds(), enough)))

    def _with_summed_errors(self, bounds: DistanceBounds, enough: float) -> DistanceBounds:
        """With a larger lower bound, if one is found. The search stops once it is above `enough`."""
        summed = summed_errors(self.model, self.candidate.trimmed, self._search, self._runs, enough)
        return DistanceBounds(max(bounds.lower, exact_value(summed.bound)), bounds.upper, summed.length)

    # The verdict

    def _is_within_tolerance(self, bound: float) -> bool:
        return math.isfinite(bound) and exact_value(bound) <= self.tolerance

    def _outcome(self, bounds: DistanceBounds) -> Outcome:
        if bounds.lower > self.tolerance:
            return "refuted"
        return "verified" if self._is_within_tolerance(bounds.upper) else "undecided"

    def _judgement(self, bounds: DistanceBounds) -> FloatJudgement:
        """The verdict that these bounds give, with its summary, witness and diagnoses."""
        outcome, lower, tolerance = self._outcome(bounds), float_below(bounds.lower), in_full(self.tolerance)
        upper = bounds.upper if bounds.upper <= LARGEST_DISTANCE or outcome == "verified" else None
        witness = (self._shortest or self._worst) if outcome == "refuted" else None
        if outcome == "verified":
            distance = f"the distance is at most {at_most(bounds.upper)}, within the tolerance {tolerance}"
            summary = f"under every policy, up to horizon {self.horizon}, {distance}"
        elif witness is None:
            distance = f"the distance is {between(lower, upper)}; the tolerance is {tolerance}"
            summary = f"up to horizon {self.horizon} {distance}"
        elif error_of(witness) > self.tolerance:
            fault = f"a sequence of length {len(witness)} is off by {approximately(error_of(witness), 3)}"
            summary = f"{fault}, past the tolerance {tolerance}"
        else:
            fault = f"a policy's errors at length {bounds.summed_length} sum to {at_least(lower)} or more"
            summary = f"{fault}, past the tolerance {tolerance}"
        return FloatJudgement(
            verdict=outcome,
            summary=summary,
            witness=witness,
            bound=upper,
            horizon=self.horizon,
            tolerance=self.float_tolerance,
            lower_bound=lower,
            worst=self._worst,
            one_step_errors=tuple(self._runs.errors),
            runs=self._runs.count,
            proof=self._prover(outcome, witness),
            diagnoses=() if outcome == "verified" else self._diagnoses(),
        )

    def _prover(self, outcome: Outcome, witness: Witness | None) -> Callable[[], Record | None] | None:
        """The function that writes the verdict's certificate, where there may be one."""
        process, embedding = self.candidate.middle, self.aligner.best_embedding
        if process.operators.stacked.size > MAX_CERTIFIED_ENTRIES:
            return None
        # The user may change the arrays before asking for the certificate.
        candidate = self.given if isinstance(self.given, LinearSystem) else copy.deepcopy(process)
        claim = DistanceClaim(self.system, candidate, self.horizon, self.tolerance)
        if witness is not None and error_of(witness) > self.tolerance:
            return partial(claim.refutation, self.system.alphabet.word(witness))
        if outcome == "verified" and embedding is not None:
            return partial(claim.verification, embedding)
        return None

    def _diagnoses(self) -> tuple[Diagnosis, ...]:
        given = self.given
        core_tests: tuple[str, ...] = ()
        if isinstance(given, FloatSystem) and given.memory_of is None:
            core_tests = given.core_tests[: self.aligner.dimensions]
        # A fault of this size at every step would use up the tolerance.
        noticeable = self.float_tolerance / self.horizon
        return (
            *structural_faults(self.aligner, core_tests, self._runs.errors[0].largest),
            *improper_probabilities(self.system.alphabet, self._claimed, self._search, noticeable),
        )

    # Single sequences

    @cached_property
    def _search(self) -> SequenceErrors:
        thorough = not self._is_within_tolerance(self._quick_upper_bound)
        return SequenceErrors(
            self.model.middle, self.candidate.trimmed.middle, self.horizon, thorough=thorough
        )

    @cached_property
    def _runs(self) -> SampledRuns:
        return SampledRuns(self.model.middle, self.candidate.trimmed.middle, self.horizon)

    @cached_property
    def _shortest(self) -> Witness | None:
        """The shortest sequence found whose own error is past the tolerance."""
        large = [finding for finding in self._search.errors if finding.size > self.float_tolerance]
        suspects = map(self._witness, [(), *map(self._search.word, large[:_WITNESSES_TRIED])])
        return next((each for each in suspects if error_of(each) > self.tolerance), None)

    @cached_property
    def _worst(self) -> Witness:
        """The sequence with the largest error found."""
        largest = self._search.errors[0]
        for finding in self._search.errors[:_MAX_WORST_LENGTH]:
            if finding.size > _MIN_WORSE_RATIO * largest.size:
                largest = finding
        first = self._shortest or self._witness(())
        return max(first, self._witness(self._search.word(largest)), key=error_of)

    @cached_property
    def _claimed(self) -> Callable[[Word], fmpq]:
        """The candidate's exact probability of a sequence."""
        if isinstance(given := self.given, LinearSystem):
            return lambda word: rational(prediction(given, word))
        return ExactCandidate(self.candidate.trimmed.middle).probability

    def _witness(self, word: Word) -> Witness:
        return Witness(self.system.alphabet.steps(word), prediction(self.system, word), self._claimed(word))


def _least(bounds: Iterable[float], enough: float) -> float:
    """The least of some bounds, which are computed only until one is below `enough`."""
    least = math.inf
    for bound in bounds:
        least = min(least, bound)
        if least < enough:
            break
    return least
