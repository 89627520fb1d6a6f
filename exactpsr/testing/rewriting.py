"""Other ways to write the same process."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq
from hypothesis import strategies as st

from exactpsr.algebra.sparse import ONE, SparseMatrix, Vector
from exactpsr.api.system import System
from exactpsr.model.alphabet import numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.testing.arguments import require_range

SHARES = st.sampled_from([fmpq(1, 2), fmpq(1, 3), fmpq(3, 4), fmpq(1, 10)])


def rewritings(system: System, *, min_changes: int = 1, max_changes: int = 3) -> st.SearchStrategy[System]:
    """Systems that give every sequence the same probability as this one, with other hidden states.

    Each change splits a state in two, adds a state that is never reached, or reorders the states. Actions
    and observations keep their names and order; rewards are dropped. They shrink towards fewer changes.
    """
    require_range("changes", min_changes, max_changes, 0)
    return _rewritings(system, min_changes, max_changes)


@st.composite
def _rewritings(draw: st.DrawFn, system: System, least: int, most: int) -> System:
    for kind in draw(st.lists(st.integers(0, 2), min_size=least, max_size=most)):
        size = len(system.states)
        states = st.integers(0, size - 1)
        if kind == 0:
            system = split(system, draw(states), draw(SHARES), draw(SHARES))
        elif kind == 1:
            system = _padded(system, draw(states), draw(st.integers(0, len(system.observations) - 1)))
        else:
            system = _reordered(system, draw(st.permutations(range(size))))
    return system


def split(system: System, state: int, share: fmpq, odd_share: fmpq) -> System:
    """A twin of `state` takes `share` of what enters it, or `odd_share` from states with odd numbers."""
    twin = len(system.states)

    def shared(row: Vector, copies: dict[int, int], part: fmpq) -> Vector:
        entering = copies.keys() & row
        return row | {i: row[i] * (1 - part) for i in entering} | {copies[i]: row[i] * part for i in entering}

    dynamics = []
    for old in system.dynamics:
        arrivals, emissions = np.flatnonzero(old.targets == state).tolist(), old.emissions.by_row
        copies = {arrival: len(emissions) + place for place, arrival in enumerate(arrivals)}
        rows = [*old.transitions.by_row, old.transitions.by_row[state]]
        moves = [shared(row, copies, odd_share if index % 2 else share) for index, row in enumerate(rows)]
        targets = [*old.targets.tolist(), *[twin] * len(arrivals)]
        dynamics.append(_dynamics(system, moves, emissions + [emissions[i] for i in arrivals], targets))
    final = system.final | ({twin: system.final[state]} if state in system.final else {})
    return _system(system, shared(system.start, {state: twin}, share), dynamics, final)


def _padded(system: System, state: int, observation: int) -> System:
    """A new state that nothing enters. It stays and shows `observation`, or moves on as `state` does."""
    new, half, dynamics = len(system.states), fmpq(1, 2), []
    for old in system.dynamics:
        rows, emissions = old.transitions.by_row, old.emissions.by_row
        row = {arrival: half * chance for arrival, chance in rows[state].items()} | {len(emissions): half}
        targets = [*old.targets.tolist(), new]
        dynamics.append(_dynamics(system, [*rows, row], [*emissions, {observation: ONE}], targets))
    final = system.final | ({new: system.final[state]} if state in system.final else {})
    return _system(system, system.start, dynamics, final)


def _reordered(system: System, places: Sequence[int]) -> System:
    def moved(vector: Vector, to: Sequence[int]) -> Vector:
        return {to[index]: value for index, value in vector.items()}

    dynamics = []
    for old in system.dynamics:
        # Arrivals move with their states, so that an ordinary POMDP stays one.
        targets = np.asarray(places)[old.targets]
        order = np.argsort(targets, kind="stable")
        columns = np.argsort(order).tolist()
        moves = [moved(old.transitions.by_row[state], columns) for state in np.argsort(places)]
        dynamics.append(
            _dynamics(system, moves, [old.emissions.by_row[i] for i in order], targets[order].tolist())
        )
    return _system(system, moved(system.start, places), dynamics, moved(system.final, places))


def _dynamics(system: System, moves: list[Vector], emissions: list[Vector], targets: list[int]) -> Dynamics:
    tables = (
        SparseMatrix.from_rows(moves, len(targets)),
        SparseMatrix.from_rows(emissions, len(system.observations)),
    )
    return Dynamics(*tables, np.array(targets, dtype=np.int64))


def _system(old: System, start: Vector, dynamics: list[Dynamics], final: Vector) -> System:
    states = tuple(f"s{name}" for name in numbered(dynamics[0].transitions.shape[0]))
    return replace(old, states=states, start=start, dynamics=tuple(dynamics), final=final, rewards=None)
