"""Notes that go with a verdict on a candidate: what it does not cover, and what may explain a failure.

The *candidate* is the model that is compared with the true one. A *witness* is a sequence on which they
differ. The *reduced model* is the exact one, of lower rank, that a rounded model was probably meant to be.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exactpsr.algebra.sparse import nearest_float
from exactpsr.certificate.judgement import error_of
from exactpsr.errors import SequenceError
from exactpsr.model.alphabet import excerpt
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem
from exactpsr.verification.bounds.figures import float_below
from exactpsr.verification.judgements import ModelJudgement, ReducedModel

# A core test's weights may be this far from its own coordinate, which single precision can explain.
_MAX_LABEL_ERROR = 1e-3
# Checking a core test takes a few products with whole operators. They may cost this much, about a second.
_LABEL_WORK = 10**9
# A float32 copy of a right model is a few times 1e-6 away at horizon 100, so this has room to spare.
_FLOAT32_TOLERANCE = 1e-4
# A sequence's probability gathers the errors of many rounded entries, so it may lose this many digits.
_DIGITS_LOST = 2


def reward_notes(
    system: LinearSystem, candidate: LinearSystem | FloatSystem, rewards_compared: bool
) -> Iterator[str]:
    """A note if the verdict leaves out the model's rewards, or covers them but not discounts that differ."""
    ours, theirs = system.discount, candidate.discount
    if not rewards_compared:
        if system.rewards is not None:
            yield "observations are compared, not rewards: --rewards compares both"
    elif ours is not None and theirs is not None:
        comparable = nearest_float(ours) if isinstance(theirs, float) else ours
        if theirs != comparable:
            yield f"the verdict does not cover the discount, which is {ours}, but {theirs} in the candidate"


def single_precision_notes(verdict: ModelJudgement) -> Iterator[str]:
    """A note if a candidate that misses the default tolerance is as near as a right one in float32."""
    if verdict.bound is not None and verdict.bound <= _FLOAT32_TOLERANCE:
        yield (
            f"float32 alone causes errors of this size: to allow them, give --tolerance {_FLOAT32_TOLERANCE}"
        )


def rounding_notes(
    verdict: ModelJudgement,
    system: LinearSystem,
    candidate: LinearSystem | FloatSystem,
    reduced: ReducedModel | None,
) -> Iterator[str]:
    """A note if the errors of a candidate that is not verified may be only those of rounded input.

    That is so if no known error exceeds the distance between the model and its reduced model. Where two exact
    models had to be equal, it is also so if they differ only in about the last digits that were printed.
    """
    # With parameters, which is when `holds_where` is set, a witness's error is a formula and has no size.
    error = float_below(error_of(verdict.witness)) if verdict.witness and not verdict.holds_where else 0.0
    if reduced and max(error, verdict.lower_bound, verdict.tolerance) < reduced.bound:
        yield (
            f"the model that analyze describes within rounding may be {reduced.bound:g} away from this one: "
            "to allow for that, give a larger --tolerance"
        )
    elif isinstance(candidate, LinearSystem) and not verdict.tolerance and not verdict.holds_where:
        digits = [side.precision.digits for side in (system, candidate) if side.precision]
        if digits and error < 10.0 ** (_DIGITS_LOST - min(digits)):
            yield (
                "the numbers were rounded, and these differ by no more than that: "
                "allow for it with --tolerance"
            )


def label_notes(candidate: FloatSystem) -> tuple[str, ...]:
    """A note if some coordinate is not the prediction of the core test that it is labelled with."""
    # A candidate in the *paper's form* was given as `M_ao` and `m_ao`. It has an added last dimension, which
    # only reports a step's probability and belongs to no core test.
    in_paper_form = candidate.in_paper_form
    size = len(candidate.initial) - in_paper_form
    memory_of = np.zeros(size) if candidate.memory_of is None else candidate.memory_of[:size]
    # In a large model only every `stride`th test is checked, to keep within the allowed work.
    stride = 1 + size**3 // _LABEL_WORK
    for index, test in list(enumerate(candidate.core_tests[:size]))[::stride]:
        try:
            word = candidate.alphabet.word(test)
        except SequenceError:
            return (f"the candidate's core test {excerpt(test)} is not spelled with its own names",)
        # A state times `weights` is the test's prediction.
        weights = candidate.final
        for letter in reversed(word):
            weights = candidate.operators[candidate.alphabet.pair(letter)] @ weights
        # Among the coordinates of its own memory, the test should weigh its own with 1 and the others with 0.
        unit_vector = np.arange(size) == index
        errors = (weights[:size] - unit_vector)[memory_of == memory_of[index]]
        # In the paper's form, nothing gives the weights of the empty test.
        if (word or not in_paper_form) and np.abs(errors).max() > _MAX_LABEL_ERROR:
            return (f"the candidate's coordinate {index} does not predict its core test {excerpt(test)}",)
    return ()
