"""The equations of a whole update rule, by step: as quotients, and as the matrices `M_ao` and `m_ao`."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from exactpsr.algebra.sparse import ONE, ZERO, Scalar
from exactpsr.model.alphabet import Steps
from exactpsr.model.memory import Memory
from exactpsr.model.psr import PredictiveModel
from exactpsr.projection.equations import Projection


class StepRule(NamedTuple):
    """What one step does at one memory. Sums are over that memory's core tests."""

    step: Steps
    # None for a plain PSR.
    next_memory: str | None
    # Pr(step).
    chance: Mapping[Steps, Scalar]
    # Pr(step, then test), for each core test of the next memory, in order.
    joint: dict[Steps, Mapping[Steps, Scalar]]
    # False if the coefficients are rounded, and the sums only near their values.
    is_exact: bool


def step_rules(psr: PredictiveModel, memory: Memory, items: Sequence[Projection]) -> list[StepRule]:
    """One for each step that `items`, the rule's equations at this memory, begin with."""
    rules = []
    for pair, grouped in itertools.groupby(items, lambda item: item.test[0]):
        solved = {psr.alphabet.word(item.test)[1:]: item for item in grouped}
        (letter,) = psr.alphabet.word([pair])
        following = psr.scheme.following(memory)[letter]
        tests = itertools.takewhile(solved.__contains__, psr.blocks[following].tests)
        rules.append(
            StepRule(
                solved[()].test,
                psr.scheme.name(following) if psr.scheme.length else None,
                solved[()].terms,
                {psr.alphabet.steps(test): solved[test].terms for test in tests},
                solved[()].bound is None,
            )
        )
    return rules


def quotient_of(rule: StepRule, test: Steps) -> tuple[Mapping[Steps, Scalar], Mapping[Steps, Scalar] | None]:
    """The new prediction of a core test, as a sum and its divisor. A divisor that cancels is None."""
    above, below = rule.joint[test], rule.chance
    if not above or below == {Steps(): ONE}:
        return above, None
    if rule.is_exact and below.keys() == {Steps()}:
        return {other: value / below[Steps()] for other, value in above.items()}, None
    if rule.is_exact and above.keys() == below.keys():
        first, *others = (above[other] / below[other] for other in above)
        if all(ratio == first for ratio in others):
            return {Steps(): first}, None
    return above, below


def matrices_of(rule: StepRule, core: Sequence[Steps]) -> tuple[list[list[Scalar]], list[Scalar]]:
    """The rows of `M_ao`, and `m_ao`: one row and one entry for each of the `core` tests."""
    rows = [[column.get(test, ZERO) for column in rule.joint.values()] for test in core]
    return rows, [rule.chance.get(test, ZERO) for test in core]
