"""The strategy for whole systems.

Tables are drawn as small whole weights, which shrink well. A wanted rank, landmark or conditioning is not
left to luck: a cycle through the states has them all, and is given more weight until the system has too.
"""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from flint import fmpq
from hypothesis import reject
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from exactpsr.algebra.sparse import ONE, Floats, Indices, SparseMatrix, Vector, combine
from exactpsr.api.analyze import analyze
from exactpsr.api.system import System
from exactpsr.builders.assembly import all_ones
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.floats import FloatSystem
from exactpsr.testing.derived import SHARES, require_range, split
from exactpsr.testing.naming import with_awkward_names
from exactpsr.testing.reports import DrawnSystem
from exactpsr.testing.rewarding import with_rewards

# The least ratio of singular values in a "well" conditioned system. Doubles then keep about 12 digits.
_MIN_SINGULAR_RATIO = 1e-4
# Weights of one digit keep the fractions short enough to read in a report.
_MAX_WEIGHT = 9
# What the cycle is tried with, in turn. At the last, all else is a few millionths of a row.
_CYCLE_WEIGHTS = (0, 1, *(4**power for power in range(1, 12)))
_SPARSITIES = st.sampled_from([0.5, 0.75, 0.25, 0.0])
# Hypothesis allows an example 8 KiB. Larger tables grow from seeds, and only their sizes shrink.
_MOST_BYTES = 2_000
# A byte below this drops a state, an action or an observation, so that any one can go while the others
# keep their entries. Integers would do too, but Hypothesis spends seconds shifting amounts between them.
_DROPPING_BYTE = 11
# Past this size a table is soon grown from a seed, and has no entries to keep.
_MAX_SIZE_WITH_DROPPING = 16


class _CountRange(NamedTuple):
    least: int
    most: int


@dataclass(frozen=True)
class _Wanted:
    states: _CountRange
    actions: _CountRange
    observations: _CountRange
    sparsity: float | None
    rank: int | None
    landmarks: bool
    conditioning: str | None
    rewards: bool
    awkward_names: bool
    old_state_observations: bool


class _Weights(NamedTuple):
    """Tables of whole numbers, whose rows are yet to be divided by their sums."""

    start: Indices  # [state]
    moves: Indices  # [action, state, new state]
    emissions: Indices  # [action, new state, observation]
    # [action, old state, observation], added to the emissions. None if the old state has no say.
    old_state_emissions: Indices | None


def systems(
    *,
    min_states: int = 1,
    max_states: int | None = None,
    min_actions: int = 1,
    max_actions: int | None = None,
    min_observations: int | None = None,
    max_observations: int | None = None,
    sparsity: float | None = None,
    rank: int | None = None,
    landmarks: bool = False,
    conditioning: Literal["well", "nearly-singular"] | None = None,
    rewards: bool = False,
    awkward_names: bool = False,
    old_state_observations: bool = False,
) -> st.SearchStrategy[System]:
    """POMDPs with exact entries: by default 1 to 6 states, 1 to 3 actions and 2 or 3 observations.

    They shrink towards fewer states, actions and observations, more zeros and smaller denominators.

    Parameters
    ----------
    min_states, max_states, min_actions, max_actions, min_observations, max_observations : int
        The ranges of the sizes.
    sparsity : float, optional
        About this share of the entries is zero. By default it varies, and about half the systems are
        corridors of states that look alike, whose core tests are long.
    rank : int, optional
        The exact rank, whatever the number of states.
    landmarks : bool
        Make some observation a landmark.
    conditioning : {"well", "nearly-singular"}, optional
        The smallest non-zero singular value of the system-dynamics matrix, relative to the largest, is at
        least 1e-4, or at most 1e-7.
    rewards : bool
        Add a discount below 1, and reward rules on the action, both states and the observation, with
        wildcards. They shrink towards one rule that pays 1 for every step.
    awkward_names : bool
        Use some names that trip up writers and readers of files, such as `1`, `start`, `a:b` and `é`.
    old_state_observations : bool
        Let the observation depend on the state before the step too.

    Returns
    -------
    SearchStrategy of System

    Notes
    -----
    Conditioning is measured on the joint probabilities of histories and tests with fewer steps than there are
    states, before any redundant states are added. With more than about 20 states, only the sizes shrink, and
    not the entries.

    Examples
    --------
    >>> import hypothesis
    >>> @hypothesis.settings(max_examples=5, deadline=None)
    ... @hypothesis.given(systems(rank=2))
    ... def test_rank(system):
    ...     assert analyze(system).rank == 2
    >>> test_rank()
    """
    if conditioning not in (None, "well", "nearly-singular"):
        raise InvalidArgument(f"conditioning={conditioning!r} must be None, 'well' or 'nearly-singular'")
    if sparsity is not None and not (isinstance(sparsity, int | float) and 0 <= sparsity <= 1):
        raise InvalidArgument(f"sparsity={sparsity!r} must be a number from 0 to 1")
    needed = 2 if conditioning == "nearly-singular" else 1
    if rank is not None and not (isinstance(rank, int) and rank >= needed):
        raise InvalidArgument(f"rank={rank!r} must be a whole number, {needed} or more")
    needed = rank or needed
    fewest = (1 if max_observations == 1 else 2) if min_observations is None else min_observations
    wanted = _Wanted(
        _range("states", min_states, max_states, 6, needed),
        _range("actions", min_actions, max_actions, 3, 1),
        _range("observations", fewest, max_observations, 3, 2 if needed > 1 or landmarks else 1),
        sparsity,
        rank,
        landmarks,
        conditioning,
        rewards,
        awkward_names,
        old_state_observations,
    )
    return _systems(wanted)


def singular_values(system: System) -> Floats:
    """The singular values of the joint probabilities of histories and tests with fewer steps than states.

    Each step counts 1/√actions, so that long sequences do not win by their number.
    """
    model = FloatSystem.from_system(system)
    size = len(model.initial)
    operators = model.operators.reshape(-1, size, size) / math.sqrt(len(model.actions))
    factors = []
    for seed, steps in ((model.initial, operators), (model.final, operators.swapaxes(1, 2))):
        factor = seed[None]
        for _ in range(size - 1):
            factor = np.asarray(np.linalg.qr(np.vstack([seed, *(factor @ steps)]), mode="r"))
        factors.append(factor)
    return np.asarray(np.linalg.svd(factors[0] @ factors[1].T, compute_uv=False), np.float64)


def _range(name: str, least: int, most: int | None, usual: int, needed: int) -> _CountRange:
    """The range of one size. It ends at `usual` by default, and the other options need `needed` or more."""
    require_range(name, least, least if most is None else most, 1)
    if most is not None and most < needed:
        raise InvalidArgument(f"max_{name}={most} is too few: the other arguments need {needed}")
    least = max(least, needed)
    return _CountRange(least, max(usual, least) if most is None else most)


@st.composite
def _systems(draw: st.DrawFn, wanted: _Wanted) -> System:
    if wanted.rank is None:
        system = _draw_process(draw, wanted, wanted.states)
    else:
        size = draw(st.integers(*wanted.states))
        system = _draw_process(draw, wanted, _CountRange(wanted.rank, wanted.rank))
        while len(system.states) < size:
            system = split(system, draw(st.integers(0, len(system.states) - 1)), draw(SHARES), draw(SHARES))
    if wanted.rewards:
        system = with_rewards(draw, system)
    if wanted.awkward_names:
        system = with_awkward_names(draw, system)
    return system


def _draw_process(draw: st.DrawFn, wanted: _Wanted, sizes: _CountRange) -> System:
    """A system with a number of states in `sizes`, and with the wanted rank, landmark and conditioning."""
    weights = _draw_weights(draw, wanted, sizes)
    gap = fmpq(1, 10 ** draw(st.integers(8, 20))) if wanted.conditioning == "nearly-singular" else None
    if wanted.landmarks:
        _reserve_last_observation(weights)
    is_corridor = wanted.sparsity is None and draw(st.booleans())
    if is_corridor:
        _make_corridor(weights)
    # Only the cycle makes sure that a corridor can be walked.
    for cycle_weight in _CYCLE_WEIGHTS[1:] if is_corridor else _CYCLE_WEIGHTS:
        system = _system(_with_cycle(weights, cycle_weight), gap)
        if _suits(system, wanted):
            break
    else:
        reject()
    return system


def _draw_weights(draw: st.DrawFn, wanted: _Wanted, sizes: _CountRange) -> _Weights:
    """Weights are drawn for the largest system, so that shrinking a size leaves the other entries alone.

    Each state has a record of bytes: one for the start, then for each action a row of each other table.
    """
    states, actions, observations = (
        _present(draw, each) for each in (sizes, wanted.actions, wanted.observations)
    )
    sparsity = draw(_SPARSITIES) if wanted.sparsity is None else wanted.sparsity
    emission_tables = 2 if wanted.old_state_observations else 1
    width = sizes.most + emission_tables * wanted.observations.most
    length = 1 + wanted.actions.most * width
    if sizes.most * length <= _MOST_BYTES:
        content = b"".join(draw(st.binary(min_size=length, max_size=length)) for _ in range(sizes.most))
    else:
        content = hashlib.shake_128(draw(st.binary(min_size=8, max_size=8))).digest(length * sizes.most)
    levels = np.frombuffer(content, dtype=np.uint8).reshape(sizes.most, length)[states] / 256
    heights = (levels - sparsity) / (1 - sparsity or 1)
    weights = np.where(levels < sparsity, 0, 1 + _MAX_WEIGHT * heights).astype(np.int64)
    by_action = weights[:, 1:].reshape(len(states), -1, width).swapaxes(0, 1)[actions]
    moves, emissions, others = np.split(
        by_action, [sizes.most, sizes.most + wanted.observations.most], axis=2
    )
    old_state_emissions = others[:, :, observations] if wanted.old_state_observations else None
    return _Weights(weights[:, 0], moves[:, :, states], emissions[:, :, observations], old_state_emissions)


def _present(draw: st.DrawFn, sizes: _CountRange) -> list[int]:
    """Which of the largest system's states, actions or observations this one has."""
    count = draw(st.integers(*sizes))
    if sizes.least == sizes.most or sizes.most > _MAX_SIZE_WITH_DROPPING:
        return list(range(count))
    marks = draw(st.binary(min_size=sizes.most, max_size=sizes.most))
    dropped = [index for index in range(count) if marks[index] < _DROPPING_BYTE][: count - sizes.least]
    return [index for index in range(count) if index not in dropped]


def _reserve_last_observation(weights: _Weights) -> None:
    """Only a step into the first state gives the last observation, which makes that a landmark."""
    weights.emissions[:, 1:, -1] = 0
    if weights.old_state_emissions is not None:
        weights.old_state_emissions[:, :, -1] = 0


def _make_corridor(weights: _Weights) -> None:
    """All states but the first look alike, and lead there only a step at a time, so core tests are long."""
    weights.emissions[:, 1:] = weights.emissions[:, 1:2]
    if weights.old_state_emissions is not None:
        weights.old_state_emissions[:, 1:] = weights.old_state_emissions[:, 1:2]
    weights.moves[:, 1:-1, 0] = 0
    weights.moves[:, 1:] *= np.tri(len(weights.start), k=1, dtype=np.int64)[1:]


def _with_cycle(weights: _Weights, weight: int) -> _Weights:
    """Add a walk that starts in the first state, goes round all of them, and shows when it is back."""
    cycle = np.roll(np.eye(len(weights.start), dtype=np.int64), 1, axis=1)
    signals = np.zeros_like(weights.emissions)
    signals[:, 0, -1] = signals[:, 1:, 0] = 1
    return weights._replace(
        start=weights.start + weight * cycle[-1],
        moves=weights.moves + weight * cycle,
        emissions=weights.emissions + weight * signals,
    )


def _system(weights: _Weights, gap: fmpq | None) -> System:
    actions, size, observations = weights.emissions.shape
    return DrawnSystem(
        _names("s", size),
        _names("a", actions),
        _names("o", observations),
        _distribution(weights.start.tolist(), 0),
        tuple(_dynamics(weights, action, gap) for action in range(actions)),
        all_ones(size),
    )


def _dynamics(weights: _Weights, action: int, gap: fmpq | None) -> Dynamics:
    """With a `gap`, the last state acts as the first does but for that share, on which the rank depends."""
    emissions, size = weights.emissions[action], len(weights.start)
    rows = [_distribution(row, state) for state, row in enumerate(weights.moves[action].tolist())]
    if weights.old_state_emissions is not None:
        # Each pair of an old and a new state is an arrival of its own.
        rows = [{old * size + new: chance for new, chance in row.items()} for old, row in enumerate(rows)]
        emissions = (weights.old_state_emissions[action][:, None] + emissions).reshape(size * size, -1)
    if gap is not None:
        rows[-1] = combine([(1 - gap, rows[0]), (gap, rows[-1])])
    moves = SparseMatrix.from_rows(rows, len(emissions))
    shown = SparseMatrix.from_rows([_distribution(row, 0) for row in emissions.tolist()], emissions.shape[1])
    return Dynamics(moves, shown, np.arange(len(emissions)) % size)


def _names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{index}" for index in range(count))


def _distribution(weights: list[int], otherwise: int) -> Vector:
    """The weights over their sum. If all are 0, the index `otherwise` is certain."""
    total = sum(weights)
    return {index: fmpq(weight, total) for index, weight in enumerate(weights) if weight} or {otherwise: ONE}


def _suits(system: System, wanted: _Wanted) -> bool:
    if wanted.rank is None and wanted.conditioning is None and not wanted.landmarks:
        return True
    analysis = analyze(system, memory=int(wanted.landmarks))
    needs_full_rank = wanted.rank is not None or wanted.conditioning == "nearly-singular"
    if needs_full_rank and analysis.rank < len(system.states):
        return False
    if wanted.landmarks and not analysis.landmarks:
        return False
    if wanted.conditioning != "well":
        return True
    values = singular_values(system)
    return bool(values[analysis.rank - 1] >= _MIN_SINGULAR_RATIO * values[0])
