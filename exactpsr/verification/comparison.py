"""Compare a candidate with a model: exactly, or by proved bounds on their distance."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ZERO, dot, nearest_float
from exactpsr.builders.numbers.tolerances import (
    DEFAULT_HORIZON,
    DEFAULT_TOLERANCE,
    read_horizon,
    read_tolerance,
)
from exactpsr.errors import InputError, SequenceError
from exactpsr.model.alphabet import excerpt
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem, changed_alike, require_hidden_states
from exactpsr.verification.bounds.figures import between
from exactpsr.verification.equivalence import verify_exact
from exactpsr.verification.judgements import FloatJudgement, ModelJudgement
from exactpsr.verification.reward_probes import probed_candidate, probed_model, reward_scale

if TYPE_CHECKING:
    from exactpsr.verification.distance import Comparison

_MISLABELLED = 1e-3


def compare(
    system: LinearSystem,
    candidate: LinearSystem | FloatSystem,
    *,
    horizon: int | None = None,
    tolerance: object = None,
    rewards: bool = False,
    by_position: bool = False,
) -> ModelJudgement:
    """The verdict on a candidate that has been read and checked. The options are those of `verify`."""
    if isinstance(candidate, LinearSystem):
        steps = None if horizon is None else read_horizon(horizon)
        allowed = ZERO if tolerance is None else read_tolerance(tolerance)
        verdict = _judge_exact(system, candidate, steps, allowed, rewards, by_position)
    elif rewards:
        verdict = _judge_float_rewards(system, candidate, horizon, tolerance, by_position)
    else:
        verdict = _judge_readings(_readings(system, candidate, horizon, tolerance, by_position))
    notes = _discount_notes(system, candidate) if rewards else ("observations are compared, not rewards",)
    if verdict and isinstance(candidate, FloatSystem):
        notes += _label_notes(candidate)
    return replace(verdict, notes=(*verdict.notes, *notes))


def _label_notes(candidate: FloatSystem) -> tuple[str, ...]:
    """A note if some coordinate is not the prediction of the core test that it is labelled with."""
    size = len(candidate.initial) - candidate.in_paper_form
    blocks = np.zeros(size) if candidate.memory_of is None else candidate.memory_of[:size]
    # Each test costs a few products with whole operators, so only some of a thousand or more are tried.
    for index, test in list(enumerate(candidate.core_tests[:size]))[:: 1 + size**3 // 10**9]:
        try:
            word = candidate.alphabet.word(test)
        except SequenceError:
            return (f"the candidate's core test {excerpt(test)} is not spelled with its own names",)
        weights = candidate.final
        for letter in reversed(word):
            weights = candidate.operators[candidate.alphabet.pair(letter)] @ weights
        errors = (weights[:size] - (np.arange(size) == index))[blocks == blocks[index]]
        # In the paper's form, nothing gives the weights of the empty test.
        if (word or not candidate.in_paper_form) and np.abs(errors).max() > _MISLABELLED:
            return (f"the candidate's coordinate {index} does not predict its core test {excerpt(test)}",)
    return ()


def _discount_notes(system: LinearSystem, candidate: LinearSystem | FloatSystem) -> tuple[str, ...]:
    ours, theirs = system.discount, candidate.discount
    if (
        ours is None
        or theirs is None
        or theirs == (nearest_float(ours) if isinstance(theirs, float) else ours)
    ):
        return ()
    return (f"the verdict does not cover the discount, which is {ours}, but {theirs} in the candidate",)


def _judge_float_rewards(
    system: LinearSystem, candidate: FloatSystem, horizon: int | None, tolerance: object, by_position: bool
) -> ModelJudgement:
    require_hidden_states(system, "bounding the error of a floating-point candidate")
    exponent = reward_scale(system)
    probed = changed_alike(system, lambda reading: probed_model(reading, exponent))
    verdict = _judge_readings(
        _readings(
            probed, probed_candidate(system, candidate, exponent, by_position), horizon, tolerance, False
        )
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
    readings = _readings(system, candidate, horizon, tolerance, by_position)
    return any(comparison.is_quickly_verified() for comparison in readings)


def float_limits(horizon: int | None, tolerance: object) -> tuple[int, fmpq]:
    """The horizon and the tolerance for a floating-point candidate, with their defaults."""
    steps = DEFAULT_HORIZON if horizon is None else read_horizon(horizon)
    return steps, DEFAULT_TOLERANCE if tolerance is None else read_tolerance(tolerance)


def _judge_exact(
    system: LinearSystem,
    candidate: LinearSystem,
    horizon: int | None,
    tolerance: fmpq,
    rewards: bool,
    by_position: bool,
) -> ModelJudgement:
    if not tolerance:
        return verify_exact(system, candidate, rewards=rewards, by_position=by_position, horizon=horizon)
    if rewards:
        raise InputError("--tolerance is for probabilities, so it cannot go with --rewards")
    if same := verify_exact(system, candidate, rewards=False, by_position=by_position):
        return same
    from exactpsr.verification.distance import Comparison

    return Comparison(system, candidate, horizon or DEFAULT_HORIZON, tolerance, by_position).verdict()


def _readings(
    system: LinearSystem, candidate: FloatSystem, horizon: int | None, tolerance: object, by_position: bool
) -> Iterator[Comparison]:
    """The candidate beside the model as read and then, if reading changed it, beside the model as typed."""
    from exactpsr.verification.distance import Comparison

    steps, allowed = float_limits(horizon, tolerance)
    yield Comparison(system, candidate, steps, allowed, by_position)
    if (typed := system.as_typed) is not None:
        if candidate.in_paper_form and candidate.initial[-1] == 1:
            # That form has no number for the empty sequence, which gets the sum of the typed start.
            initial = candidate.initial.copy()
            initial[-1] = nearest_float(dot(typed.start, typed.final))
            candidate = replace(candidate, initial=initial)
        yield Comparison(typed, candidate, steps, allowed, by_position)


def _judge_readings(readings: Iterator[Comparison]) -> ModelJudgement:
    """Verified if either reading is, and refuted only if both are."""
    first = next(readings)
    as_read = first.verdict()
    if first.system.as_typed is None or not isinstance(as_read, FloatJudgement):
        return as_read
    if as_read:
        return replace(as_read, summary=f"against the model as read, {as_read.summary}")
    as_typed = next(readings).verdict()
    assert isinstance(as_typed, FloatJudgement)
    if not as_typed and (as_read.verdict == "undecided" or as_typed.verdict == "refuted"):
        distance = between(as_typed.lower_bound, as_typed.bound)
        return replace(as_read, notes=(f"against the model as typed, the distance is {distance}",))
    summary = f"against the model as typed, {as_typed.summary}"
    return replace(as_typed, summary=summary, reading="as typed", as_read=as_read)
