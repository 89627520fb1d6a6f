"""The equations of a whole update rule, by memory and step: as quotients, and as `M_ao` and `m_ao`.

After a step, the new prediction of a core test is `Pr(step, then test) / Pr(step)`. `equations` has solved
for both of these as sums of the old predictions. Here they are put together for display. With `p` for the row
of old predictions, the numerators are `p @ M_ao` and the denominator is `p @ m_ao`.

A *memory* is a class of histories, known by how they end, with core tests of its own. A plain PSR has just
one. A `Projection` is one equation: its `test`, and the `terms` of that test's prediction. ε is the empty
test.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from exactpsr.algebra.sparse import ONE, ZERO, Scalar, nearest_float
from exactpsr.model.alphabet import Steps
from exactpsr.model.leading_digits import start_to_digits
from exactpsr.model.memory import Memory
from exactpsr.projection.equations import Projection, Projections

# A sum of predictions: the coefficient of each test. A constant belongs to the empty test.
Sum: TypeAlias = Mapping[Steps, Scalar]
# Directions are compared in floats, whose cosines are right to this many places.
_COSINE_PLACES = 12


class Matrices(NamedTuple):
    """A step's matrix and vector, with a row and an entry for each core test of the memory before it."""

    M_ao: list[list[Scalar]]
    m_ao: list[Scalar]

    @property
    def entries(self) -> Iterator[Scalar]:
        return itertools.chain(*self.M_ao, self.m_ao)


class StepRule(NamedTuple):
    """What one step does at one memory. The sums are over that memory's `core` tests."""

    step: Steps
    core: list[Steps]
    # None for a plain PSR.
    next_memory: str | None
    # Pr(step).
    chance: Sum
    # Pr(step, then test), for each core test of the next memory that has an equation, in order.
    joint: dict[Steps, Sum]
    # For each of the next memory's core tests but ε, the number in its short name: 1 for q_1.
    next_numbers: Mapping[Steps, int]
    # False if the coefficients are rounded, and the sums only near their values.
    is_exact: bool

    def quotient(self, test: Steps) -> tuple[Sum, Sum | None]:
        """A core test's new prediction, as a numerator and a denominator, which is None if it cancels."""
        numerator, denominator, empty = self.joint[test], self.chance, Steps()
        if not numerator or denominator == {empty: ONE}:
            return numerator, None
        if self.is_exact and denominator.keys() == {empty}:  # the denominator is a constant
            return {each: value / denominator[empty] for each, value in numerator.items()}, None
        if self.is_exact and numerator.keys() == denominator.keys():
            first, *others = (numerator[each] / denominator[each] for each in numerator)
            if all(ratio == first for ratio in others):  # the quotient is a constant
                return {empty: first}, None
        return numerator, denominator

    def matrices(self) -> Matrices:
        """The same rule as `M_ao`, which is `core` × the tests of `joint`, and `m_ao`."""
        rows = [[column.get(test, ZERO) for column in self.joint.values()] for test in self.core]
        return Matrices(rows, [self.chance.get(test, ZERO) for test in self.core])


class MemoryRule(NamedTuple):
    """The update rule at one memory."""

    memory: str
    core: list[Steps]
    # The prediction of each core test before any step. None unless this is the memory at the start.
    start: list[Scalar] | None
    equations: list[Projection]
    steps: list[StepRule]


def memory_rules(projections: Projections) -> Iterator[MemoryRule]:
    """The equations of a whole update rule, arranged by memory and then by step."""
    psr = projections.psr

    @cache
    def places(memory: Memory) -> dict[Steps, int]:
        """The place of each of a memory's core tests among them."""
        return {psr.alphabet.steps(test): place for place, test in enumerate(psr.blocks[memory].tests)}

    @cache
    def numbers(memory: Memory) -> dict[Steps, int]:
        """The number in each core test's short name: 1 for q_1. The empty test has none."""
        return {test: number for number, test in enumerate(filter(None, places(memory)), 1)}

    def step_rule(memory: Memory, core: list[Steps], alone: Projection, *longer: Projection) -> StepRule:
        """The rule of a step, from the equation of the step `alone` and the `longer` ones after it."""
        (letter,) = psr.alphabet.word(alone.test)
        following = psr.scheme.following(memory)[letter]
        joint = {Steps(item.test[1:]): item.terms for item in (alone, *longer)}
        # The step alone is the numerator for ε, which need not be a core test of the next memory.
        next_places = places(following)
        tests = sorted(joint.keys() & next_places.keys(), key=lambda test: next_places[test])
        return StepRule(
            step=alone.test,
            core=core,
            next_memory=psr.scheme.name(following) if psr.scheme.length else None,
            chance=alone.terms,
            joint={test: joint[test] for test in tests},
            next_numbers=numbers(following),
            is_exact=alone.bound is None,
        )

    for name, grouped in itertools.groupby(projections.items, lambda item: item.memory):
        memory, equations = psr.find(name), list(grouped)
        core = list(places(memory))
        start = start_to_digits(psr, projections.digits) if memory == psr.scheme.locate(()) else None
        # The equations come step by step, each step alone first.
        by_step = itertools.groupby(equations, lambda item: item.test[0])
        steps = [step_rule(memory, core, *items) for _, items in by_step]
        yield MemoryRule(name, core, start, equations, steps)


def quotients_may_simplify(projections: Projections, digits: int) -> bool:
    """Whether a rule that was solved to only so many digits might print more simply if solved exactly.

    `(q/3)/(2q/3)` is printed as 1/2, but inexact coefficients hide such cancelling. A quotient simplifies, or
    two are equal, only if a step's probability is constant, or two of its sums are multiples of each other.
    As vectors of coefficients, those two then have the cosine ±1, to twice as many digits as are known.
    """
    highest = 1 - 10.0 ** -min(2 * digits, _COSINE_PLACES)
    for step in (step for rule in memory_rules(projections) for step in rule.steps):
        if step.chance.keys() == {Steps()}:
            return True
        sums = [step.chance, *(terms for test, terms in step.joint.items() if test and terms)]
        # [sum, core test]
        rows = np.array([[nearest_float(terms.get(test, ZERO)) for test in step.core] for terms in sums])
        directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        # The largest cosine between two different sums. With `not … <`, a NaN counts as a yes.
        if not np.triu(abs(directions @ directions.T), 1).max() < highest:
            return True
    return False
