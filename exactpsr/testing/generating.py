"""The Hypothesis strategy for whole systems.

Tables are drawn as small whole *weights*, which shrink well, and each row is then divided by its sum.

A wanted rank, conditioning or *landmark* (an observation that fixes every prediction) is not left to luck.
*The cycle* is a walk that goes round all the states and shows when it is back at the first. It has full rank,
a landmark and good conditioning, so it is added to the tables, with more and more weight, until the system
has what is wanted.

In a *corridor* all states but the first look alike, and lead there a step at a time. Random tables nearly
always have core tests of one or two steps, and corridors supply the systems with long ones.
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
# The weights that the cycle is given, in turn. At the last, the drawn weights are a few millionths of a row.
_CYCLE_WEIGHTS = (0, 1, *(4**power for power in range(1, 12)))
# The shares of zeros, where the user names none. Examples shrink towards the first.
_SPARSITIES = st.sampled_from([0.5, 0.75, 0.25, 0.0])
# Hypothesis allows an example 8 KiB. Larger tables grow from seeds, and only their sizes shrink.
_MOST_BYTES = 2_000
# A byte is drawn for each state, action and observation, which is dropped if its byte is below this: by
# chance, one in 23. Bytes shrink towards 0, so shrinking can drop any one and keep the others' entries.
# Integers would do too, but Hypothesis spends seconds shifting amounts between them.
_DROPPING_BYTE = 11
# Past this size a table is soon grown from a seed, and has no entries to keep.
_MAX_SIZE_WITH_DROPPING = 16


class _CountRange(NamedTuple):
    least: int
    most: int


@dataclass(frozen=True)
class _Wanted:
    """The checked arguments of `systems`."""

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


class _Selection(NamedTuple):
    """Indices of states, actions or observations: those kept, and those dropped (see `_DROPPING_BYTE`)."""

    kept: list[int]
    dropped: list[int]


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
    least_rank = 2 if conditioning == "nearly-singular" else 1
    if rank is not None and not (isinstance(rank, int) and rank >= least_rank):
        raise InvalidArgument(f"rank={rank!r} must be a whole number, {least_rank} or more")
    needed_states = rank or least_rank
    # With one observation, the rank is 1 and no observation is a landmark.
    needed_observations = 2 if needed_states > 1 or landmarks else 1
    if min_observations is None:
        min_observations = 1 if max_observations == 1 else 2
    wanted = _Wanted(
        _range("states", min_states, max_states, usual=6, needed=needed_states),
        _range("actions", min_actions, max_actions, usual=3, needed=1),
        _range("observations", min_observations, max_observations, usual=3, needed=needed_observations),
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
    # The matrix is [history, state] times the transpose of [test, state]. Both factors have exponentially
    # many rows, so after every step each is replaced by the R of its QR factorisation, which keeps the
    # product's singular values.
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
        # A process of full rank, whose states are then split, which keeps the rank.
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
    # The share by which two states differ, in a system that is to be nearly singular.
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
            return system
    return reject()


def _draw_weights(draw: st.DrawFn, wanted: _Wanted, sizes: _CountRange) -> _Weights:
    """Draw tables of the largest sizes allowed, and then which states, actions and observations to keep.

    That way, a smaller size leaves the remaining entries as they were. The sizes are drawn last because
    Hypothesis shrinks its last choices first. If it zeroed entries first, the few that still made the test
    fail would often lie in several actions, and none of those actions could then be dropped.
    """
    most_actions, most_observations = wanted.actions.most, wanted.observations.most
    # Each state has a weight for the start and then, for each action, a row of each of the other tables.
    row_lengths = [sizes.most, most_observations, most_observations if wanted.old_state_observations else 0]
    weights = _draw_table(draw, sizes.most, 1 + most_actions * sum(row_lengths), wanted.sparsity)
    states, actions, observations = (
        _draw_selection(draw, counts) for counts in (sizes, wanted.actions, wanted.observations)
    )
    # [action, state, place in the rows]
    by_action = weights[states.kept, 1:].reshape(len(states.kept), most_actions, -1).swapaxes(0, 1)
    moves, emissions, by_old_state = np.split(by_action[actions.kept], np.cumsum(row_lengths[:2]), axis=2)
    # A move into a dropped state goes to the first one instead, so that a chain can shrink to a loop.
    first = states.kept[0]
    moves[:, :, first] = moves[:, :, [first, *states.dropped]].max(axis=2)
    return _Weights(
        weights[states.kept, 0],
        moves[:, :, states.kept],
        emissions[:, :, observations.kept],
        by_old_state[:, :, observations.kept] if wanted.old_state_observations else None,
    )


def _draw_table(draw: st.DrawFn, height: int, width: int, sparsity: float | None) -> Indices:
    """A table of weights, of which about the share `sparsity` are 0. Each comes from one byte."""
    sparsity = draw(_SPARSITIES) if sparsity is None else sparsity
    if height * width <= _MOST_BYTES:
        content = b"".join(draw(st.binary(min_size=width, max_size=width)) for _ in range(height))
    else:
        content = hashlib.shake_128(draw(st.binary(min_size=8, max_size=8))).digest(height * width)
    levels = np.frombuffer(content, dtype=np.uint8).reshape(height, width) / 256
    # The levels below `sparsity` give 0, and the others are spread evenly from 1 to `_MAX_WEIGHT`.
    above = (levels - sparsity) / (1 - sparsity or 1)
    return np.where(levels < sparsity, 0, 1 + _MAX_WEIGHT * above).astype(np.int64)


def _draw_selection(draw: st.DrawFn, counts: _CountRange) -> _Selection:
    """Take the first few of the largest system's states, actions or observations, and drop some of those."""
    # `spare` is how many are taken beyond the least. With `sampled_from`, shrinking tries 0 early. So it
    # would with `integers(0, …)`, but that draws 0 so often that half the systems would have one state.
    spare = draw(st.sampled_from(range(counts.most - counts.least + 1)))
    indices = list(range(counts.least + spare))
    if counts.least == counts.most or counts.most > _MAX_SIZE_WITH_DROPPING:
        return _Selection(indices, [])
    marks = draw(st.binary(min_size=counts.most, max_size=counts.most))
    dropped = [index for index in indices if marks[index] < _DROPPING_BYTE][:spare]
    return _Selection([index for index in indices if index not in dropped], dropped)


def _reserve_last_observation(weights: _Weights) -> None:
    """Only a step into the first state gives the last observation, which makes that a landmark."""
    weights.emissions[:, 1:, -1] = 0
    if weights.old_state_emissions is not None:
        weights.old_state_emissions[:, :, -1] = 0


def _make_corridor(weights: _Weights) -> None:
    """Make the states after the first look alike, and advance only one at a time, round to the first."""
    weights.emissions[:, 1:] = weights.emissions[:, 1:2]
    if weights.old_state_emissions is not None:
        weights.old_state_emissions[:, 1:] = weights.old_state_emissions[:, 1:2]
    # Of those states, only the last leads to the first, and none skips ahead. They may still fall back.
    weights.moves[:, 1:-1, 0] = 0
    weights.moves[:, 1:] *= np.tri(len(weights.start), k=1, dtype=np.int64)[1:]


def _with_cycle(weights: _Weights, weight: int) -> _Weights:
    """Add a walk that starts in the first state, goes round all of them, and shows when it is back."""
    cycle = np.roll(np.eye(len(weights.start), dtype=np.int64), 1, axis=1)
    # The first state shows the last observation, and the others show the first.
    signals = np.zeros_like(weights.emissions)
    signals[:, 0, -1] = signals[:, 1:, 0] = 1
    return weights._replace(
        start=weights.start + weight * cycle[-1],  # that row is 1 at the first state
        moves=weights.moves + weight * cycle,
        emissions=weights.emissions + weight * signals,
    )


def _system(weights: _Weights, gap: fmpq | None) -> System:
    """The POMDP whose rows are the weights over their sums. A `gap` makes it nearly singular."""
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
    """One action's dynamics. A state without weights stays where it is, and shows the first observation.

    With a `gap`, the last state moves as the first does, but for that small share. The dimension that tells
    the two apart is then real but faint.
    """
    emissions, size = weights.emissions[action], len(weights.start)
    rows = [_distribution(row, state) for state, row in enumerate(weights.moves[action].tolist())]
    if weights.old_state_emissions is not None:
        # `Dynamics` takes moves to the rows of the emissions, and the new state of each such row. Here there
        # is a row for each pair of states, at `old * size + new`.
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
    """Whether the system has the wanted rank, landmark and conditioning."""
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
