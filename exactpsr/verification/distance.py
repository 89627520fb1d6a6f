"""Verified, refuted or undecided: a candidate's distance from a model, judged by proved bounds.

The *distance* is the largest sum of the errors in the probabilities of all sequences of one length, under any
policy and up to the horizon. An upper bound comes from a *map*: a guess at a linear relation between the two
models' states. Any map gives a true bound, which is small if the map nearly commutes with every step. Lower
bounds come from single sequences, the *witnesses*, or from policies under which many small errors add up. The
guesses are made in `search/` and proved in `bounds/`. Here the bounds meet the tolerance, in exact numbers.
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
from exactpsr.algebra.sparse import exact_value, nearest_float
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.certificate.encoding import Record
from exactpsr.certificate.judgement import Outcome, Witness, error_of
from exactpsr.model.float_process import explicit_process
from exactpsr.model.floats import FloatSystem
from exactpsr.model.matching import matched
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
from exactpsr.verification.distance_certificates import MAX_CERTIFIED_ENTRIES, DistanceClaim
from exactpsr.verification.judgements import Diagnosis, FloatJudgement, ModelJudgement, Question
from exactpsr.verification.search.alignment import Aligner
from exactpsr.verification.search.diagnoses import improper_probabilities, structural_faults
from exactpsr.verification.search.plans import summed_errors
from exactpsr.verification.search.sampling import SampledRuns
from exactpsr.verification.search.sequences import SequenceErrors
from exactpsr.verification.witnesses import Witnesses

# Once an upper bound is this small and within the tolerance, a smaller one would tell the user nothing more.
_SMALL_ENOUGH_BOUND = 1e-7
# A candidate looks right if no step is found to be off by more than this, which rounding can explain.
_MAX_ROUNDING_STEP_ERROR = 1e-10
# A verified candidate's worst sequence is only reported, so the search for it gets this many multiplications
# for each history that it keeps. That reaches the horizon 100 on a dense model of 100 states and 100 kinds of
# step.
_REPORTING_WORK = 3e8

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

    `system` and `given` are the model and the candidate as they came, but with their steps in one order.
    Witnesses and certificates are about those. `model` and `candidate` are the same two as intervals of
    floats, for the bounds. The searches use the `middle` of those intervals. `candidate.trimmed` has the same
    probabilities, with idle dimensions dropped and the others rescaled. `aligner` guesses the maps.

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
        witnesses = self._witnesses(refuting=self.float_tolerance)
        bounds = DistanceBounds(error_of(witnesses.worst), self._quick_upper_bound)
        # Fitting a map and summing errors are both slow, so the one that is likelier to decide comes first.
        looks_right = all(each.size < _MAX_ROUNDING_STEP_ERROR for each in witnesses.search.step_errors)
        if looks_right and self._outcome(bounds) == "undecided":
            bounds = bounds._replace(upper=self._best_upper_bound)
        if self._outcome(bounds) == "undecided":
            bounds = self._with_summed_errors(bounds, witnesses.search, enough=self.float_tolerance)
        if self._outcome(bounds) == "undecided":
            bounds = bounds._replace(upper=self._best_upper_bound)
        return self._judgement(bounds, witnesses)

    @np.errstate(all="ignore")
    def is_quickly_verified(self) -> bool:
        """True only if the verdict is "verified". It is much faster, and False settles nothing."""
        return has_ieee_arithmetic() and self._is_within_tolerance(self._quick_upper_bound)

    @np.errstate(all="ignore")
    def best_bounds(self) -> DistanceBounds:
        """The bounds from every search, unless the quick ones verify the candidate."""
        if not has_ieee_arithmetic():
            return DistanceBounds(fmpq(0), math.inf)
        witnesses = self._witnesses(refuting=math.inf)
        bounds = DistanceBounds(error_of(witnesses.worst), self._quick_upper_bound)
        if self._outcome(bounds) == "verified":
            return bounds
        bounds = self._with_summed_errors(bounds, witnesses.search, enough=LARGEST_DISTANCE)
        return bounds._replace(upper=self._best_upper_bound)

    # The bounds

    @cached_property
    def _quick_upper_bound(self) -> float:
        """The least bound from the direct guesses at a map."""
        announce("bounding the distance")
        return _least(self.aligner.quick_bounds(), min(self.float_tolerance, _SMALL_ENOUGH_BOUND))

    @cached_property
    def _best_upper_bound(self) -> float:
        """The least bound from the direct guesses and from a fitted map."""
        announce("fitting the candidate's states to the model's")
        return min(self._quick_upper_bound, _least(self.aligner.fitted_bounds(), self.float_tolerance))

    def _witnesses(self, refuting: float) -> Witnesses:
        """Search for single sequences with large errors.

        If the candidate is already verified, the worst one is only reported, and a quick search will do.
        Otherwise the search is thorough until some error is past `refuting`.
        """
        model, candidate = self.model.middle, self.candidate.trimmed.middle
        if self._is_within_tolerance(self._quick_upper_bound):
            affordable = math.ceil(_REPORTING_WORK / (model.operators.work + candidate.operators.work))
            search = SequenceErrors(model, candidate, min(self.horizon, affordable), thorough=False)
        else:
            search = SequenceErrors(model, candidate, self.horizon, thorough=True, refuting=refuting)
        exact = self.given if isinstance(self.given, LinearSystem) else candidate
        return Witnesses(self.system, exact, search, self.tolerance)

    def _with_summed_errors(
        self, bounds: DistanceBounds, search: SequenceErrors, enough: float
    ) -> DistanceBounds:
        """With a larger lower bound, if a policy gives one. No more are tried once it is above `enough`."""
        summed = summed_errors(self.model, self.candidate.trimmed, search, self._runs, enough)
        return DistanceBounds(max(bounds.lower, exact_value(summed.bound)), bounds.upper, summed.length)

    @cached_property
    def _runs(self) -> SampledRuns:
        return SampledRuns(self.model.middle, self.candidate.trimmed.middle, self.horizon)

    # The verdict

    def _is_within_tolerance(self, bound: float) -> bool:
        return math.isfinite(bound) and exact_value(bound) <= self.tolerance

    def _outcome(self, bounds: DistanceBounds) -> Outcome:
        if bounds.lower > self.tolerance:
            return "refuted"
        return "verified" if self._is_within_tolerance(bounds.upper) else "undecided"

    def _judgement(self, bounds: DistanceBounds, witnesses: Witnesses) -> FloatJudgement:
        """The verdict that these bounds give, with its summary, witness and diagnoses."""
        outcome, lower, tolerance = self._outcome(bounds), float_below(bounds.lower), in_full(self.tolerance)
        upper = bounds.upper if bounds.upper <= LARGEST_DISTANCE or outcome == "verified" else None
        witness = (witnesses.shortest or witnesses.worst) if outcome == "refuted" else None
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
            worst=witnesses.worst,
            one_step_errors=tuple(self._runs.errors),
            runs=self._runs.count,
            proof=self._prover(outcome, witness),
            diagnoses=() if outcome == "verified" else self._diagnoses(witnesses),
        )

    def _prover(self, outcome: Outcome, witness: Witness | None) -> Callable[[], Record | None] | None:
        """The function that writes the verdict's certificate, where there may be one."""
        # The embedding is a map from the model's own states to the candidate's. It is the proof's evidence.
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

    def _diagnoses(self, witnesses: Witnesses) -> tuple[Diagnosis, ...]:
        """The usual mistakes that would explain why the candidate is not verified."""
        given = self.given
        # The tests that a candidate names for its dimensions are one core set only if it has no memories.
        # `aligner.dimensions` leaves out the dimension that `from_paper` adds.
        core_tests: tuple[str, ...] = ()
        if isinstance(given, FloatSystem) and given.memory_of is None:
            core_tests = given.core_tests[: self.aligner.dimensions]
        # A fault of this size at every step would use up the tolerance.
        noticeable = self.float_tolerance / self.horizon
        return (
            *structural_faults(self.aligner, core_tests, self._runs.errors[0].largest),
            *improper_probabilities(self.system.alphabet, witnesses.claimed, witnesses.search, noticeable),
        )


def _least(bounds: Iterable[float], enough: float) -> float:
    """The least of some bounds, which are computed only until one is below `enough`."""
    least = math.inf
    for bound in bounds:
        least = min(least, bound)
        if least < enough:
            break
    return least
