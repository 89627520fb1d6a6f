"""A PSR's parameters to so many digits, where the exact ones would take minutes.

A test's *weights* give its prediction as a linear combination of those of the core tests. For a dense model
of 40 states in doubles they have 100,000 digits each. Arb's *balls*, which are intervals of any precision,
find their leading digits in a moment.

Each weight is then given by a *stand-in*: a short fraction that rounds to the same decimal, and that is
itself no such decimal. To 2 digits, 0.1234567… may get 0.123455. A weight that balls cannot tell from zero,
from a decimal or from a tie is computed exactly. So stand-ins print just as the exact values would.

A *memory* is a class of histories with core tests of its own, `psr.blocks[memory].tests`. A plain PSR has
just one. A test's *outcome vector* is its probability from each state.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.balls import ball_array, ball_matrix
from exactpsr.algebra.sparse import (
    ONE,
    ZERO,
    Floats,
    Scalar,
    SparseMatrix,
    Vector,
    dot,
    exact_value,
    rational,
)
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.system import LinearSystem

# Exact parameters of fewer bits than this are found about as fast as balls.
_MIN_LONG_BITS = 10_000
# Balls are held in dense matrices, which take some 20 MB for each action of a model this large.
_MAX_BALL_STATES = 500
# Balls are made this many digits narrower than is asked, so that hardly any meets a decimal by chance.
_GUARD_DIGITS = 30
# So many digits tell any two floats apart.
FLOAT_DIGITS = 17


def has_long_weights(psr: PredictiveModel, memory: Memory) -> bool:
    """Whether balls can give this memory's weights, and are worthwhile because its tests have long numbers.

    They can if its core tests span all outcome vectors, for then the weights solve one square system. The
    last core test has the most steps, so its numbers are taken as the longest.
    """
    tests, system = psr.blocks[memory].tests, psr.system
    if system.parameters or psr.with_rewards or len(system.states) > _MAX_BALL_STATES:
        return False
    return len(tests) == psr.outcomes.rank and gives_long_weights(psr.column(memory, tests[-1]))


def gives_long_weights(column: Vector) -> bool:
    """Whether exact weights will have very many digits, if the core tests have columns like this one.

    By Cramer's rule a weight is a quotient of determinants, whose terms multiply an entry from each row. So
    it has about as many bits as all the entries of a column together.
    """
    return sum(rational(value).height_bits() for value in column.values()) >= _MIN_LONG_BITS


def core_columns(psr: PredictiveModel, memory: Memory) -> Floats:
    """Each core test's value at each of `psr.beliefs(memory)`, in floats, as beliefs × tests."""
    tests = psr.blocks[memory].tests
    if not has_long_weights(psr, memory):
        return SparseMatrix.from_rows([psr.column(memory, test) for test in tests], len(tests)).rounded().T
    # The memory has full rank, so its beliefs are single states: the pivots of the outcome vectors' basis.
    with ctx.workprec(_bits_for(FLOAT_DIGITS)):
        return _outcomes(psr.system, tests)[psr.outcomes.pivots].astype(np.float64)


def weights_for_floats(psr: PredictiveModel, memory: Memory, tests: Sequence[Word]) -> list[Vector]:
    """Each test's weights, which are exact, or else the nearest floats if that is faster.

    A weight that balls cannot tell from zero is left out. Nothing is proved from these without `verify`.
    """
    if not has_long_weights(psr, memory):
        return psr.weights(memory, tests)
    return [
        {index: exact_value(float(ball)) for index, ball in enumerate(balls) if not ball.contains(0)}
        for balls in _weights(psr, tests, psr.blocks[memory].tests, FLOAT_DIGITS).T
    ]


def weights_to_digits(
    psr: PredictiveModel, memory: Memory, tests: Sequence[Word], core: Sequence[Word], digits: int | None
) -> list[Vector]:
    """Each test's weights on `core`. They are exact, or stand-ins to so many `digits` if that is faster."""
    if digits is None or not has_long_weights(psr, memory):
        return psr.weights(memory, tests, core)
    limits.require(
        len(tests) * len(core) * digits, limits.COEFFICIENT_DIGITS, "digits", "ask for fewer digits"
    )
    found: dict[Word, Vector] = {test: {index: ONE} for index, test in enumerate(core)}
    others = [test for test in tests if test not in found]
    for test, balls in zip(others, _weights(psr, others, core, digits).T, strict=True):
        stand_ins = [_stand_in(ball, digits) for ball in balls]
        if all(stand_ins):  # one None sends the whole test to the exact solve
            found[test] = dict(enumerate(filter(None, stand_ins)))
    undecided = [test for test in others if test not in found]
    found.update(zip(undecided, psr.weights(memory, undecided, core), strict=True))
    return [found[test] for test in tests]


def start_to_digits(psr: PredictiveModel, digits: int | None) -> list[Scalar]:
    """The prediction of each core test before any step, with stand-ins as in `weights_to_digits`.

    Predictions that would share a stand-in are given exactly, so two are equal only if they truly are.
    """
    memory, system = psr.scheme.locate(()), psr.system
    tests = psr.blocks[memory].tests
    if digits is None or not has_long_weights(psr, memory):
        return [dot(system.start, psr.outcome(test)) for test in tests]
    with ctx.workprec(_bits_for(digits)):
        balls = _vector_as_balls(system.start, system) @ _outcomes(system, tests)
    stand_ins = [_stand_in(ball, digits) for ball in balls]
    counts = Counter(stand_ins)
    return [
        value if value and counts[value] == 1 else dot(system.start, psr.outcome(test))
        for test, value in zip(tests, stand_ins, strict=True)
    ]


def _bits_for(digits: int) -> int:
    """A precision that gives these digits and the guard digits, with as many again for cancelling."""
    return math.ceil((digits + 2 * _GUARD_DIGITS) * math.log2(10))


def _weights(psr: PredictiveModel, tests: Sequence[Word], core: Sequence[Word], digits: int) -> NDArray[Any]:
    """Narrow balls for the weights, as core tests × tests. The precision doubles until it is enough."""
    bits, widest = _bits_for(digits), arb(10) ** -(digits + _GUARD_DIGITS)
    while True:
        # Arb raises this error if the balls are too wide to show that the core tests are independent.
        with ctx.workprec(bits), suppress(ZeroDivisionError):
            # An outcome vector is fixed by its entries at the pivots, so those rows make a square system.
            columns = _outcomes(psr.system, [*core, *tests])[psr.outcomes.pivots]
            basis, targets = map(ball_matrix, np.hsplit(columns, [len(core)]))
            weights = ball_array(basis.inv() * targets)
            if all(ball.rad() < widest for ball in weights.flat):
                return weights
        bits *= 2


def _outcomes(system: LinearSystem, tests: Sequence[Word]) -> NDArray[Any]:
    """Balls for the probability of each test in each state, as states × tests.

    A test's vector is one step back from that of the test without its first step. So the vectors of all the
    tests' *tails* are computed, shortest first.
    """
    tails = {test[first:] for test in tests for first in range(len(test))}
    vectors: dict[Word, NDArray[Any]] = {(): _vector_as_balls(system.final, system)}

    @cache
    def matrices(action: int) -> tuple[Any, NDArray[Any]]:
        """The action's transitions and emissions (its T and O), in balls."""
        dynamics = system.dynamics[action]
        return ball_matrix(_as_balls(dynamics.transitions)), _as_balls(dynamics.emissions)

    # The tails of one length that begin with one action share a product.
    def length_and_action(tail: Word) -> tuple[int, int]:
        return len(tail), system.alphabet.pair(tail[0])[0]

    for (_, action), grouped in itertools.groupby(sorted(tails, key=length_and_action), length_and_action):
        group, (transitions, emissions) = list(grouped), matrices(action)
        # Both are arrivals × tails, where an *arrival* is a column of the transitions: in a POMDP, a new
        # state. `later` is the chance of a tail's later steps, and `emitted` that of its first observation as
        # well.
        later = np.column_stack([vectors[tail[1:]] for tail in group])[system.dynamics[action].targets]
        emitted = emissions[:, [system.alphabet.pair(tail[0])[1] for tail in group]] * later
        vectors.update(zip(group, ball_array(transitions * ball_matrix(emitted)).T, strict=True))
    return np.column_stack([vectors[test] for test in tests])


def _as_balls(matrix: SparseMatrix) -> NDArray[Any]:
    """A dense array of balls at the working precision."""
    return matrix.as_objects(lambda value: arb(rational(value)))


def _vector_as_balls(vector: Vector, system: LinearSystem) -> NDArray[Any]:
    """A ball for each of the system's states."""
    return np.array([arb(rational(vector.get(state, ZERO))) for state in range(len(system.states))])


def _stand_in(ball: arb, digits: int) -> fmpq | None:
    """A short fraction that rounds to so many digits as every number in the ball does, or None.

    Take a grid with a line at every decimal of so many digits, and at every tie halfway between two. The
    result is the middle of the cell that holds the ball, or None if the ball meets a line, such as zero.
    """
    mantissa, exponent = ball.mid().man_exp()
    # The leading digit is at this power of ten, or at one next to it.
    leading = math.floor((mantissa.bit_length() + int(exponent)) * math.log10(2))
    # One more digit than is shown gives the ties, and another allows for the doubt in `leading`.
    cells_per_unit = fmpq(10) ** (digits + 2 - leading)
    with ctx.workprec(_bits_for(digits)):
        scaled = ball * cells_per_unit
        cell = None if scaled.contains_integer() else scaled.floor().unique_fmpz()
    return None if cell is None else fmpq(2 * cell + 1, 2) / cells_per_unit
