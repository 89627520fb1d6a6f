"""A memory-PSR as one linear system, with a block of coordinates for each memory.

After any history, only the block of its memory is not zero. A step's matrix takes each block to that of the
next memory. A block's coordinates are in one of two bases:

- The *test basis* is the paper's: the predictions of the memory's core tests. Its matrices are full, and
  their entries can run to thousands of digits.
- The *echelon basis* is that of the reduced echelon form of the memory's histories. Its coordinates are much
  like hidden states, of which some are merged, so its matrices stay about as sparse and short as the model's.

A *letter* is a step's number. `StepColumn(letter, place)` names the column of that step's matrix which gives
the next memory's coordinate `place`. `psr.endings` are the tests of no steps: ε and, in a PSR with rewards,
each action's reward. Their columns become the system's final vector and its expected rewards.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from exactpsr import limits
from exactpsr.algebra.sparse import Floats, SparseMatrix, Vector
from exactpsr.errors import LimitError
from exactpsr.model.alphabet import numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.float_arrays import require_float_sizes
from exactpsr.model.floats import FloatSystem
from exactpsr.model.leading_digits import FLOAT_DIGITS, core_columns, start_to_digits, weights_for_floats
from exactpsr.model.memory import Memory
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.rewards import Rewards
from exactpsr.model.sparse_rule import SparseRule, StepColumn, ending_columns, step_columns
from exactpsr.model.system import LinearSystem, require_numbers
from exactpsr.progress import announce

# A float model uses the test basis only if the change to it has at most this condition number. The change and
# its inverse may each cost five of a double's sixteen digits, which leaves the six of the default tolerance.
_WORST_CONDITION = 1e5
# Nor does it with more parameters than this, 80 MB of them, because that basis fills the matrices.
MOST_FLOAT_PARAMETERS = 10_000_000
# Up to these sizes the parameters are solved for exactly and then rounded, so that zeros stay zeros. Past
# them that is slow, and the basis is changed in floats.
_MOST_SOLVED_PARAMETERS = 100_000
_LARGEST_SOLVED_RANK = 64

# For one memory: its column for each of `psr.endings`, and the non-zero columns of its steps' matrices.
_MemoryColumns = tuple[list[Vector], dict[StepColumn, Vector]]


def in_test_basis(psr: PredictiveModel, for_floats: bool = False) -> LinearSystem:
    """The system whose coordinates are the predictions of each memory's core tests.

    If it is only `for_floats`, very long parameters get no more digits than floats have.
    """
    weights = partial(weights_for_floats, psr) if for_floats else psr.weights

    def all_columns(memory: Memory) -> _MemoryColumns:
        """One memory's columns, for a model that is small enough to solve for them all.

        A step's column has the *weights* that give a test's prediction from those of this memory's core
        tests. That test is the step followed by one core test of the next memory.
        """
        tests = {
            StepColumn(letter, place): test
            for letter in psr.possible_letters(memory)
            for place, test in enumerate(psr.extended_tests(memory, letter))
        }
        solved, count = weights(memory, [*psr.endings, *tests.values()]), len(psr.endings)
        return solved[:count], dict(zip(tests, solved[count:], strict=True))

    # With too many parameters for that, a sparse model is solved for only those that are not zero.
    sparse = SparseRule.if_needed(psr)
    if not sparse:
        limits.require(psr.parameters, limits.COEFFICIENTS, "exact coefficients")
    start = dict(enumerate(start_to_digits(psr, FLOAT_DIGITS if for_floats else None)))
    return _assembled(psr, start, sparse.weights if sparse else all_columns)


def in_echelon_basis(psr: PredictiveModel) -> LinearSystem:
    """The system whose coordinates are the weights of `psr.beliefs(memory)`. Its entries stay short."""

    def coordinates(memory: Memory, row: Vector) -> Vector:
        """The weights with which the memory's beliefs add up to `row`, as far as tests can tell."""
        return psr.blocks[memory].space.coordinates(psr.outcomes.pairings(row))

    def columns(memory: Memory) -> _MemoryColumns:
        return ending_columns(psr, memory), step_columns(psr, memory, coordinates)

    return _assembled(psr, coordinates(psr.scheme.locate(()), psr.system.start), columns)


def rounded(psr: PredictiveModel) -> FloatSystem:
    """The model in floats: in the test basis if that suits floats, and otherwise in the echelon basis."""
    require_numbers(psr.system, "a floating-point model")
    ranks = [len(block.tests) for block in psr.blocks.values()]
    require_float_sizes(len(psr.alphabet), sum(ranks))
    changes = changes_to_tests(psr)
    is_small = psr.parameters <= _MOST_SOLVED_PARAMETERS and max(ranks) <= _LARGEST_SOLVED_RANK
    floats = None
    if changes and is_small:
        with suppress(LimitError):  # the exact parameters are too long
            floats = FloatSystem.from_system(in_test_basis(psr, for_floats=True))
    if floats is None:
        floats = FloatSystem.from_system(in_echelon_basis(psr))
        _change_basis(floats, changes)
    tests = (psr.alphabet.spell(test) for block in psr.blocks.values() for test in block.tests)
    return replace(
        floats,
        memories=tuple(psr.memories) if psr.scheme.length else (),
        memory_of=np.repeat(np.arange(len(ranks)), ranks) if psr.scheme.length else None,
        core_tests=tuple(tests) if changes else (),
    )


def fits_in_floats(psr: PredictiveModel) -> bool:
    """Whether `rounded` would accept the model."""
    try:
        require_float_sizes(len(psr.alphabet), sum(len(block.tests) for block in psr.blocks.values()))
    except LimitError:
        return False
    return not psr.system.parameters


def changes_to_tests(psr: PredictiveModel) -> list[Floats]:
    """For each memory, the matrix that takes a state in the echelon basis to the core tests' predictions.

    The list is empty if floats should stay in the echelon basis: the test basis would be too large, or some
    matrix overflows or is ill conditioned.
    """
    # A float model has no way to name tests that end in a reward.
    if psr.with_rewards or psr.parameters > MOST_FLOAT_PARAMETERS:
        return []
    changes = []
    for memory in psr.blocks:
        try:
            changes.append(core_columns(psr, memory))
        except OverflowError:
            return []
        singular_values = np.linalg.svd(changes[-1], compute_uv=False)
        if not singular_values[0] < _WORST_CONDITION * singular_values[-1]:
            return []
    return changes


def _change_basis(model: FloatSystem, changes: Sequence[Floats]) -> None:
    """Multiply each memory's block of coordinates by its matrix in `changes`, in place."""
    first = 0
    for change in changes:
        block, inverse = slice(first, first + len(change)), np.linalg.inv(change)
        model.initial[block] = model.initial[block] @ change
        model.final[block] = inverse @ model.final[block]
        for operator in model.operators.reshape(-1, *model.operators.shape[2:]):
            operator[:, block] = operator[:, block] @ change
            operator[block] = inverse @ operator[block]
        first = block.stop


def _assembled(
    psr: PredictiveModel, start: Vector, columns_of: Callable[[Memory], _MemoryColumns]
) -> LinearSystem:
    """The system in which each memory's coordinates follow those of the memory before.

    `start` is in the coordinates of the empty history's memory. `columns_of(memory)` gives that memory's rows
    of the final vector, of any rewards and of the steps' matrices, in the memory's own coordinates. With
    ranks 2 and 3, the second memory's coordinates 0, 1 and 2 become the system's 2, 3 and 4.
    """
    *firsts, size = itertools.accumulate((len(block.tests) for block in psr.blocks.values()), initial=0)
    limits.require(size, limits.STATES, "dimensions in the memory-PSR", "use a shorter --memory")
    offsets, alphabet = dict(zip(psr.blocks, firsts, strict=True)), psr.alphabet

    def shifted(vector: Vector, memory: Memory) -> Vector:
        """A vector in one memory's coordinates, in those of the whole system."""
        return {offsets[memory] + index: value for index, value in vector.items() if value}

    # For each action, the columns of `[G[0] G[1] …]`, which has one for each observation and coordinate.
    operators: list[dict[int, Vector]] = [defaultdict(dict) for _ in alphabet.actions]
    # The final vector and then, with rewards, each action's expected reward.
    finals: list[Vector] = [{} for _ in psr.endings]
    for done, memory in enumerate(psr.blocks):
        announce(f"parameters of memory {done + 1:,} of {len(offsets):,}")
        own_finals, steps = columns_of(memory)
        for final, own in zip(finals, own_finals, strict=True):
            final.update(shifted(own, memory))
        following = psr.scheme.following(memory)
        for (letter, place), column in steps.items():
            action, observation = alphabet.pair(letter)
            target = offsets[following[letter]] + place
            operators[action][observation * size + target].update(shifted(column, memory))

    def dynamics(columns: dict[int, Vector]) -> Dynamics:
        """One action, from the non-zero columns of its `[G[0] G[1] …]`, by their indices."""
        # Row `i` of `listed` is the `i`th of the columns, and `places` has that column's index, by entry.
        listed = SparseMatrix.from_rows(list(columns.values()), size)
        places = np.array(list(columns), dtype=np.int64)[listed.rows]
        shape = size, size * len(alphabet.observations)
        return Dynamics.side_by_side(
            SparseMatrix.from_codes(shape, listed.columns, places, listed.codes, listed.values)
        )

    return replace(
        psr.system,
        states=numbered(size),
        start=shifted(start, psr.scheme.locate(())),
        dynamics=tuple(map(dynamics, operators)),
        final=finals[0],
        rewards=Rewards.by_state(finals[1:]) if psr.with_rewards else None,
        has_hidden_states=False,
    )
