"""Compare a candidate with a model: exactly, or by proved bounds on their distance.

The *distance* is the candidate's summed error over all sequences of one length, at the worst policy and
length up to the horizon. A verdict is "verified", "refuted" or "undecided", and only the first counts as
true in a condition.

A model with rounded numbers has up to three forms that a candidate may rightly match:

- *as read*, after the reader has adjusted its numbers, as by scaling rows to sum to 1;
- *as typed*, with the file's own numbers. These two are its *readings*;
- its *reduced model*, an exact one of lower rank that the numbers were probably rounded from.

The module `distance` is imported only when it is needed, because it loads SciPy.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from flint import fmpq

from exactpsr.algebra.sparse import dot, nearest_float
from exactpsr.builders.numbers.tolerances import (
    DEFAULT_HORIZON,
    DEFAULT_TOLERANCE,
    read_horizon,
    read_tolerance,
)
from exactpsr.errors import InputError
from exactpsr.model.floats import FloatSystem
from exactpsr.model.matching import matched
from exactpsr.model.system import LinearSystem, changed_alike, require_hidden_states
from exactpsr.verification.bounds.figures import between
from exactpsr.verification.equivalence import verify_exact
from exactpsr.verification.judgements import (
    FindReduced,
    FloatJudgement,
    ModelJudgement,
    Question,
    ReducedModel,
)
from exactpsr.verification.notes import label_notes, reward_notes, rounding_notes, single_precision_notes
from exactpsr.verification.reward_probes import probed_candidate, probed_model, reward_scale

if TYPE_CHECKING:
    from exactpsr.verification.distance import Comparison

# However coarse a model's rounding, a larger distance could hide a real fault, so the user must ask for it.
_MAX_ROUNDING_DISTANCE = 0.01


def compare(
    system: LinearSystem,
    candidate: LinearSystem | FloatSystem,
    *,
    horizon: int | None = None,
    tolerance: object = None,
    rewards: bool = False,
    by_position: bool = False,
    find_reduced: FindReduced = lambda: None,
) -> ModelJudgement:
    """The verdict on a candidate that has been read and checked. The options are those of `verify`.

    A float candidate is judged by bounds on its distance. An exact one must be equal, unless a tolerance is
    given. A candidate that is not verified, with no tolerance given and no rewards compared, gets a second
    chance: it may match the reduced model that a rounded `system` was probably meant to be.
    """
    question = Question(*float_limits(horizon, tolerance), by_position, find_reduced)
    if isinstance(candidate, FloatSystem):
        judge = _judge_float_rewards if rewards else _judge_readings
        verdict = judge(system, candidate, question)
    elif tolerance is not None and question.tolerance:
        verdict = _judge_within_tolerance(system, candidate, question, rewards)
    else:
        steps = None if horizon is None else question.horizon
        verdict = verify_exact(system, candidate, rewards=rewards, by_position=by_position, horizon=steps)
    if not verdict and tolerance is None and not rewards and (reduced := find_reduced()):
        # Only a second verdict of "verified" replaces the first.
        verdict = _judge_within_rounding(system, candidate, question, reduced, verdict) or verdict

    notes = [*verdict.notes, *reward_notes(system, candidate, rewards)]
    if verdict and isinstance(candidate, FloatSystem):
        notes += label_notes(candidate)
    elif not verdict and not rewards:
        notes += rounding_notes(verdict, system, candidate, find_reduced())
        if tolerance is None and isinstance(candidate, FloatSystem):
            notes += single_precision_notes(verdict)
    return replace(verdict, notes=tuple(notes))


def _judge_within_rounding(
    system: LinearSystem,
    candidate: LinearSystem | FloatSystem,
    question: Question,
    reduced: ReducedModel,
    strict: ModelJudgement,
) -> ModelJudgement | None:
    """The verdict once the tolerance is widened by the distance between `system` and its reduced model.

    `strict` is the verdict without that allowance. The result is None where the allowance does not apply: the
    horizon is longer than the default, the candidate is known to be further off, the allowance is too large
    for a float candidate, or an exact candidate is not the reduced model.
    """
    if question.horizon > DEFAULT_HORIZON or strict.lower_bound > reduced.bound + strict.tolerance:
        return None
    allowed = question._replace(tolerance=read_tolerance(reduced.bound) + question.tolerance)
    if isinstance(candidate, FloatSystem):
        if reduced.bound > _MAX_ROUNDING_DISTANCE:
            return None
        near = _judge_readings(system, candidate, allowed)
        return replace(near, summary=f"within rounding, {near.summary}")
    if not verify_exact(reduced.system, candidate, rewards=False, by_position=question.by_position):
        return None
    # The candidate equals the reduced model, so it shares that bound. A certificate is made only on demand.
    return ModelJudgement(
        verdict="verified",
        summary=f"within rounding, the candidate is the model that analyze describes: up to horizon "
        f"{question.horizon}, the distance is at most {reduced.bound:g}",
        bound=reduced.bound,
        horizon=question.horizon,
        tolerance=reduced.bound,
        proof=lambda: _judge_within_tolerance(system, candidate, allowed, rewards=False).certificate,
    )


def _judge_float_rewards(system: LinearSystem, candidate: FloatSystem, question: Question) -> ModelJudgement:
    """The verdict on a float candidate's probabilities and expected rewards together.

    Both models get a *probe* for each action: a further action, whose observation has a probability that
    shows the expected reward in units of `2 ** exponent`. A bound on probabilities then covers the rewards.
    """
    require_hidden_states(system, "bounding the error of a floating-point candidate")
    exponent = reward_scale(system)
    verdict = _judge_readings(
        changed_alike(system, lambda reading: probed_model(reading, exponent)),
        probed_candidate(system, matched(candidate, system.alphabet, question.by_position), exponent),
        Question(question.horizon, question.tolerance),
    )
    note = (
        f"rewards count in the distance, in units of {fmpq(2) ** exponent}: in a sequence, the action "
        "reward:A stands for asking the expected reward of A"
    )
    return replace(verdict, summary=f"with rewards, {verdict.summary}", notes=(*verdict.notes, note))


def is_quickly_verified(
    system: LinearSystem, candidate: FloatSystem, horizon: int | None, tolerance: object, by_position: bool
) -> bool:
    """True only if `compare` says "verified". It is much faster, and False settles nothing."""
    readings = _readings(system, candidate, Question(*float_limits(horizon, tolerance), by_position))
    return any(comparison.is_quickly_verified() for comparison in readings)


def float_limits(horizon: int | None, tolerance: object) -> tuple[int, fmpq]:
    """The horizon and the tolerance for a floating-point candidate, with their defaults."""
    steps = DEFAULT_HORIZON if horizon is None else read_horizon(horizon)
    return steps, DEFAULT_TOLERANCE if tolerance is None else read_tolerance(tolerance)


def _judge_within_tolerance(
    system: LinearSystem, candidate: LinearSystem, question: Question, rewards: bool
) -> ModelJudgement:
    """The verdict on an exact candidate: by equivalence if that holds, and otherwise by bounds."""
    if rewards:
        raise InputError("--tolerance is for probabilities, so it cannot go with --rewards")
    if same := verify_exact(system, candidate, rewards=False, by_position=question.by_position):
        return same
    from exactpsr.verification.distance import Comparison

    return Comparison(system, candidate, question).verdict()


def _readings(system: LinearSystem, candidate: FloatSystem, question: Question) -> Iterator[Comparison]:
    """The candidate beside the model as read and then, if reading changed it, beside the model as typed."""
    from exactpsr.verification.distance import Comparison

    yield Comparison(system, candidate, question)
    if (typed := system.as_typed) is not None:
        if candidate.in_paper_form and candidate.initial[-1] == 1:
            # In the paper's form (`FloatSystem.from_paper`), the last dimension only reports a sequence's
            # probability. Its initial 1 is no claim of the candidate's, so it becomes the typed start's sum.
            initial = candidate.initial.copy()
            initial[-1] = nearest_float(dot(typed.start, typed.final))
            candidate = replace(candidate, initial=initial)
        yield Comparison(typed, candidate, question)


def _judge_readings(system: LinearSystem, candidate: FloatSystem, question: Question) -> ModelJudgement:
    """Verified if the candidate is near the model as read or as typed, and refuted only if near neither."""
    readings = _readings(system, candidate, question)
    as_read = next(readings).verdict()
    if system.as_typed is None or not isinstance(as_read, FloatJudgement):
        return as_read
    if as_read:
        return replace(as_read, summary=f"against the model's adjusted numbers, {as_read.summary}")
    as_typed = next(readings).verdict()
    assert isinstance(as_typed, FloatJudgement)
    # The report is about the reading that is kinder to the candidate, or the first if they are alike.
    if not as_typed and (as_read.verdict == "undecided" or as_typed.verdict == "refuted"):
        distance = between(as_typed.lower_bound, as_typed.bound)
        return replace(
            as_read, notes=(f"against the model's unadjusted numbers, the distance is {distance}",)
        )
    summary = f"against the model's unadjusted numbers, {as_typed.summary}"
    return replace(as_typed, summary=summary, reading="as typed", as_read=as_read)
