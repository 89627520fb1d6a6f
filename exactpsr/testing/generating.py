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

WELL_CONDITIONED = 1e-4
_HEAVIEST = 9
_CYCLE_WEIGHTS = (0, 1, *(4**power for power in range(1, 12)))
_SPARSITIES = st.sampled_from([0.5, 0.75, 0.25, 0.0])
# Hypothesis allows an example 8 KiB. Larger tables grow from seeds, and only their sizes shrink.
_MOST_BYTES = 2_000
# A byte below this drops a state, an action or an observation, so that any one can go while the others
# keep their entries. Integers would do too, but Hypothesis spends seconds shifting amounts between them.
_DROPPING = 11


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

    Returns
    -------
    SearchStrategy of System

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
    )
    return _systems(wanted)


def singular_values(system: System) -> Floats:
    """Those of the matrix of joint probabilities of histories and tests, each with fewer steps than there
    are states. Each step counts 1/√actions, so that long sequences do not win by their number."""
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
    require_range(name, least, least if most is None else most, 1)
    if most is not None and most < needed:
        raise InvalidArgument(f"max_{name}={most} is too few: the other arguments need {needed}")
    least = max(least, needed)
    return _CountRange(least, max(usual, least) if most is None else most)


@st.composite
def _systems(draw: st.DrawFn, wanted: _Wanted) -> System:
    size = None if wanted.rank is None else draw(st.integers(*wanted.states))
    core = wanted.states if wanted.rank is None else _CountRange(wanted.rank, wanted.rank)
    start, moves, emissions = _weights(draw, wanted, core)
    # The last state moves almost as the first does, so the rank depends on their small difference.
    gap = fmpq(1, 10 ** draw(st.integers(8, 20))) if wanted.conditioning == "nearly-singular" else None
    if wanted.landmarks:
        emissions[:, 1:, -1] = 0
    corridor = wanted.sparsity is None and draw(st.booleans())
    if corridor:
        # All states but the first look alike, and lead there only one step at a time, so core tests are long.
        emissions[:, 1:] = emissions[:, 1:2]
        moves[:, 1:-1, 0] = 0
        moves[:, 1:] *= np.tri(len(start), k=1, dtype=np.int64)[1:]
    cycle = np.roll(np.eye(len(start), dtype=np.int64), 1, axis=1)
    signals = np.zeros_like(emissions)
    signals[:, 0, -1] = signals[:, 1:, 0] = 1
    for weight in _CYCLE_WEIGHTS[corridor:]:
        system = _system(
            start + weight * cycle[-1], moves + weight * cycle, emissions + weight * signals, gap
        )
        if _suits(system, wanted):
            break
    else:
        reject()
    while size is not None and len(system.states) < size:
        system = split(system, draw(st.integers(0, len(system.states) - 1)), draw(SHARES), draw(SHARES))
    return system


def _weights(draw: st.DrawFn, wanted: _Wanted, core: _CountRange) -> tuple[Indices, Indices, Indices]:
    states, actions, observations = (
        _present(draw, each) for each in (core, wanted.actions, wanted.observations)
    )
    sparsity = draw(_SPARSITIES) if wanted.sparsity is None else wanted.sparsity
    # Each state has bytes for the largest system, so that shrinking a size leaves the other entries alone.
    width = core.most + wanted.observations.most
    length = 1 + wanted.actions.most * width
    if core.most * length <= _MOST_BYTES:
        records = [draw(st.binary(min_size=length, max_size=length)) for _ in range(core.most)]
    else:
        records = [hashlib.shake_128(draw(st.binary(min_size=8, max_size=8))).digest(length * core.most)]
    levels = np.frombuffer(b"".join(records), dtype=np.uint8).reshape(core.most, length)[states] / 256
    weights = np.where(
        levels < sparsity, 0, 1 + _HEAVIEST * (levels - sparsity) / (1 - sparsity or 1)
    ).astype(np.int64)
    tables = weights[:, 1:].reshape(len(states), -1, width).swapaxes(0, 1)[actions]
    return weights[:, 0], tables[:, :, states], tables[:, :, core.most :][:, :, observations]


def _present(draw: st.DrawFn, sizes: _CountRange) -> list[int]:
    count = draw(st.integers(*sizes))
    if sizes.least == sizes.most or sizes.most > 16:
        return list(range(count))
    marks = draw(st.binary(min_size=sizes.most, max_size=sizes.most))
    dropped = [index for index in range(count) if marks[index] < _DROPPING][: count - sizes.least]
    return [index for index in range(count) if index not in dropped]


def _system(start: Indices, moves: Indices, emissions: Indices, gap: fmpq | None) -> System:
    actions, size, observations = emissions.shape
    dynamics = []
    for transitions, emitted in zip(moves.tolist(), emissions.tolist(), strict=True):
        rows = [_distribution(row, state) for state, row in enumerate(transitions)]
        if gap is not None:
            rows[-1] = combine([(1 - gap, rows[0]), (gap, rows[-1])])
        shown = SparseMatrix.from_rows([_distribution(row, 0) for row in emitted], observations)
        dynamics.append(Dynamics.ordinary(SparseMatrix.from_rows(rows, size), shown))
    return System(
        _names("s", size),
        _names("a", actions),
        _names("o", observations),
        _distribution(start.tolist(), 0),
        tuple(dynamics),
        all_ones(size),
    )


def _names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{index}" for index in range(count))


def _distribution(weights: list[int], otherwise: int) -> Vector:
    total = sum(weights)
    return {index: fmpq(weight, total) for index, weight in enumerate(weights) if weight} or {otherwise: ONE}


def _suits(system: System, wanted: _Wanted) -> bool:
    if wanted.rank is None and wanted.conditioning is None and not wanted.landmarks:
        return True
    analysis = analyze(system, memory=int(wanted.landmarks))
    needs_full_rank = wanted.rank is not None or wanted.conditioning == "nearly-singular"
    if (needs_full_rank and analysis.rank < len(system.states)) or (
        wanted.landmarks and not analysis.landmarks
    ):
        return False
    if wanted.conditioning != "well":
        return True
    values = singular_values(system)
    return bool(values[analysis.rank - 1] >= WELL_CONDITIONED * values[0])
