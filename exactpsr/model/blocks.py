"""A memory-PSR as one linear system, with a block of coordinates for each memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, Floats, SparseMatrix, Vector, dot
from exactpsr.model.alphabet import numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.float_arrays import require_float_sizes
from exactpsr.model.floats import FloatSystem
from exactpsr.model.leading_digits import FLOAT_DIGITS, core_columns, start_to_digits, weights_for_floats
from exactpsr.model.memory import Memory
from exactpsr.model.predictions import successors
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.rewards import Rewards
from exactpsr.model.system import LinearSystem, require_numbers
from exactpsr.progress import announce

# Past this, rounding the parameters in the basis of core tests costs the predictions too many digits.
_WORST_CONDITION = 1e5
# That basis fills the matrices, where a model's own are mostly sparse.
MOST_FLOAT_PARAMETERS = 10_000_000
# Up to here the parameters are solved for and then rounded, so that zeros stay zeros.
_MOST_SOLVED_PARAMETERS = 100_000
_LARGEST_SOLVED_RANK = 64

# For one memory: each letter's rows, in the next memory's coordinates, and its part of `final_vectors`.
_MemoryRows = tuple[dict[int, list[Vector]], list[Vector]]


def in_test_basis(psr: PredictiveModel, for_floats: bool = False) -> LinearSystem:
    """The coordinates are the predictions of each memory's core tests.

    If it is only `for_floats`, very long parameters get no more digits than floats have.
    """
    limits.require(psr.parameters, limits.COEFFICIENTS, "exact coefficients")
    weights = partial(weights_for_floats, psr) if for_floats else psr.weights

    def part(memory: Memory) -> _MemoryRows:
        tests = {letter: psr.extended_tests(memory, letter) for letter in psr.possible_letters(memory)}
        columns = iter(weights(memory, [*psr.endings, *itertools.chain(*tests.values())]))
        finals, rank = list(itertools.islice(columns, len(psr.endings))), len(psr.blocks[memory].tests)
        return {
            letter: SparseMatrix.from_rows(list(itertools.islice(columns, len(some))), rank).transposed.by_row
            for letter, some in tests.items()
        }, finals

    return _assembled(psr, dict(enumerate(start_to_digits(psr, FLOAT_DIGITS if for_floats else None))), part)


def in_echelon_basis(psr: PredictiveModel) -> LinearSystem:
    """The coordinates are merged hidden states, so the entries stay about as small as the model's own."""
    system, outcomes = psr.system, psr.outcomes

    def part(memory: Memory) -> _MemoryRows:
        rows, following = psr.beliefs(memory), psr.scheme.following(memory)
        tables: dict[int, list[Vector]] = {}
        for index, row in enumerate(rows):
            for letter, image in successors(system, row).items():
                if paired := outcomes.pairings(image):
                    table = tables.setdefault(letter, [{} for _ in rows])
                    table[index] = psr.blocks[following[letter]].space.coordinates(paired)
        finals = map(psr.outcome, psr.endings)
        return tables, [{index: dot(row, final) for index, row in enumerate(rows)} for final in finals]

    first = psr.blocks[psr.scheme.locate(())].space
    return _assembled(psr, first.coordinates(outcomes.pairings(system.start)), part)


def rounded(psr: PredictiveModel) -> FloatSystem:
    """The model in floats: in the basis of its core tests if they suit floats, or else of merged states."""
    require_numbers(psr.system, "a floating-point model")
    ranks = [len(block.tests) for block in psr.blocks.values()]
    require_float_sizes(len(psr.alphabet), sum(ranks))
    changes = changes_to_tests(psr)
    is_small = psr.parameters <= _MOST_SOLVED_PARAMETERS and max(ranks) <= _LARGEST_SOLVED_RANK
    if changes and is_small:
        floats = FloatSystem.from_system(in_test_basis(psr, for_floats=True))
    else:
        floats = FloatSystem.from_system(in_echelon_basis(psr))
        _change_basis(floats, changes)
    tests = (psr.alphabet.spell(test) for block in psr.blocks.values() for test in block.tests)
    return replace(
        floats,
        memories=tuple(psr.memories) if psr.scheme.length else (),
        memory_of=np.repeat(np.arange(len(ranks)), ranks) if psr.scheme.length else None,
        core_tests=tuple(tests) if changes else (),
    )


def changes_to_tests(psr: PredictiveModel) -> list[Floats]:
    """For each memory, the matrix from merged states to core tests; or none, if those do not suit floats."""
    # A float model has no way to name tests that end in a reward.
    if psr.with_rewards or psr.parameters > MOST_FLOAT_PARAMETERS:
        return []
    changes = []
    for memory in psr.blocks:
        try:
            changes.append(core_columns(psr, memory))
        except OverflowError:
            return []
        values = np.linalg.svd(changes[-1], compute_uv=False)
        if not values[0] < _WORST_CONDITION * values[-1]:
            return []
    return changes


def _change_basis(model: FloatSystem, changes: Sequence[Floats]) -> None:
    """Multiply each memory's coordinates by its matrix, in place."""
    first = 0
    for change in changes:
        block, inverse = slice(first, first + len(change)), np.linalg.inv(change)
        model.initial[block] = model.initial[block] @ change
        model.final[block] = inverse @ model.final[block]
        for operator in model.operators.reshape(-1, *model.operators.shape[2:]):
            operator[:, block] = operator[:, block] @ change
            operator[block] = inverse @ operator[block]
        first = block.stop


def _assembled(psr: PredictiveModel, start: Vector, part: Callable[[Memory], _MemoryRows]) -> LinearSystem:
    *firsts, size = itertools.accumulate((len(block.tests) for block in psr.blocks.values()), initial=0)
    limits.require(size, limits.STATES, "dimensions in the memory-PSR")
    offsets, alphabet = dict(zip(psr.blocks, firsts, strict=True)), psr.alphabet

    def shifted(vector: Vector, memory: Memory) -> Vector:
        return {offsets[memory] + index: value for index, value in vector.items() if value}

    # An arrival is an observation together with a coordinate of the next memory.
    moves: list[list[Vector]] = [[{} for _ in range(size)] for _ in alphabet.actions]
    arrivals: list[dict[tuple[int, int], int]] = [{} for _ in alphabet.actions]
    finals: list[Vector] = [{} for _ in psr.endings]
    for done, memory in enumerate(psr.blocks):
        announce(f"parameters of memory {done + 1:,} of {len(offsets):,}")
        tables, own_finals = part(memory)
        for final, own in zip(finals, own_finals, strict=True):
            final |= shifted(own, memory)
        for letter, rows in tables.items():
            (action, observation), following = alphabet.pair(letter), psr.scheme.following(memory)[letter]
            for index, row in enumerate(rows, offsets[memory]):
                for target, value in shifted(row, following).items():
                    moves[action][index][
                        arrivals[action].setdefault((observation, target), len(arrivals[action]))
                    ] = value
    dynamics = tuple(
        Dynamics(
            SparseMatrix.from_rows(rows, len(known)),
            SparseMatrix.from_rows(
                [{observation: ONE} for observation, _ in known], len(alphabet.observations)
            ),
            np.array([target for _, target in known], dtype=np.int64),
        )
        for rows, known in zip(moves, arrivals, strict=True)
    )
    return replace(
        psr.system,
        states=numbered(size),
        start=shifted(start, psr.scheme.locate(())),
        dynamics=dynamics,
        final=finals[0],
        rewards=Rewards.by_state(finals[1:]) if psr.with_rewards else None,
        has_hidden_states=False,
    )
