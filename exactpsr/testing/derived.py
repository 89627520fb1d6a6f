"""Strategies that start from a system: its histories, its tests, and other ways to write it.

An action's `Dynamics` lead from a state to an *arrival*, which emits the observation and lies in a new state,
its *target*: `transitions` is [state, arrival], `emissions` [arrival, observation] and `targets` [arrival].
In an ordinary POMDP each state has one arrival. It has more if the observation depends on the old state too.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from exactpsr.algebra.sparse import ONE, SparseMatrix, Vector
from exactpsr.api.system import System
from exactpsr.model.alphabet import Steps
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.predictions import successors
from exactpsr.model.system import require_hidden_states

# The part of what enters a split state that goes to its twin. Examples shrink towards the first.
SHARES = st.sampled_from([fmpq(1, 2), fmpq(1, 3), fmpq(3, 4), fmpq(1, 10)])


def require_range(name: str, least: int, most: int, floor: int) -> None:
    """Check the arguments `min_<name>` and `max_<name>`, neither of which may be below `floor`."""
    for label, value in ((f"min_{name}", least), (f"max_{name}", most)):
        if not isinstance(value, int) or value < floor:
            raise InvalidArgument(f"{label}={value!r} must be a whole number, {floor} or more")
    if least > most:
        raise InvalidArgument(f"min_{name}={least} is more than max_{name}={most}")


def histories(system: System, *, min_length: int = 0, max_length: int = 8) -> st.SearchStrategy[Steps]:
    """Histories that can occur, unlikely ones as readily as likely ones.

    They shrink towards shorter ones, and towards the first actions and observations.

    Parameters
    ----------
    system : System
        The model to start from.
    min_length, max_length : int
        The range of the number of steps.

    Returns
    -------
    SearchStrategy of Steps

    Examples
    --------
    >>> import exactpsr, hypothesis
    >>> hypothesis.find(histories(exactpsr.load("tiger"), min_length=1), bool)
    <listen tiger-left>
    """

    def follow(choices: list[int]) -> Steps:
        """The history in which each choice picks one of the steps that are then possible."""
        row, word = system.start, []
        for choice in choices:
            possible = list(successors(system, row).items())
            letter, row = possible[choice % len(possible)]
            word.append(letter)
        return system.alphabet.steps(tuple(word))

    require_hidden_states(system, "drawing possible histories")
    return _letters(system, min_length, max_length).map(follow)


def tests(system: System, *, min_length: int = 0, max_length: int = 4) -> st.SearchStrategy[Steps]:
    """Any tests, whether or not they can succeed. They shrink as histories do.

    Parameters
    ----------
    system : System
        The model to start from.
    min_length, max_length : int
        The range of the number of steps.

    Returns
    -------
    SearchStrategy of Steps

    Examples
    --------
    >>> import exactpsr, hypothesis
    >>> hypothesis.find(tests(exactpsr.load("tiger"), min_length=1), bool)
    <listen tiger-left>
    """
    return _letters(system, min_length, max_length).map(lambda word: system.alphabet.steps(tuple(word)))


# Pytest would otherwise collect it from every module that imports it.
tests.__test__ = False  # type: ignore[attr-defined]


def _letters(system: System, min_length: int, max_length: int) -> st.SearchStrategy[list[int]]:
    """Lists of letters, each of which is the number of an action with an observation."""
    require_range("length", min_length, max_length, 0)
    return st.lists(st.integers(0, len(system.alphabet) - 1), min_size=min_length, max_size=max_length)


def rewritings(system: System, *, min_changes: int = 1, max_changes: int = 3) -> st.SearchStrategy[System]:
    """Systems that give every sequence the same probability as this one, with other hidden states.

    Each change splits a state in two, adds a state that is never reached, or reorders the states. Actions
    and observations keep their names and order; rewards are dropped. They shrink towards fewer changes.

    Parameters
    ----------
    system : System
        The model to start from.
    min_changes, max_changes : int
        The range of the number of changes.

    Returns
    -------
    SearchStrategy of System

    Examples
    --------
    >>> import exactpsr, hypothesis
    >>> other = hypothesis.find(rewritings(exactpsr.load("tiger")), lambda system: len(system.states) > 2)
    >>> other, exactpsr.verify("tiger", other).verdict
    (<System tiger: 3 states, 3 actions, 2 observations>, 'verified')
    """
    require_range("changes", min_changes, max_changes, 0)
    return _rewritings(system, min_changes, max_changes)


@st.composite
def _rewritings(draw: st.DrawFn, system: System, least: int, most: int) -> System:
    """The system after `least` to `most` changes."""
    for kind in draw(st.lists(st.sampled_from(["split", "pad", "reorder"]), min_size=least, max_size=most)):
        size = len(system.states)
        states = st.integers(0, size - 1)
        if kind == "split":
            system = split(system, draw(states), draw(SHARES), draw(SHARES))
        elif kind == "pad":
            system = _padded(system, draw(states), draw(st.integers(0, len(system.observations) - 1)))
        else:
            system = _reordered(system, draw(st.permutations(range(size))))
    return system


def split(system: System, state: int, share: fmpq, odd_share: fmpq) -> System:
    """The system with a twin of `state`, which acts as it does and takes part of what enters it.

    The twin takes `odd_share` of what comes from states with odd numbers, and `share` of the rest, the start
    included. With different shares, the two are not always in one proportion.
    """
    twin = len(system.states)

    def shared(row: Vector, copy_of: dict[int, int], part: fmpq) -> Vector:
        """The row, after each index in `copy_of` has passed this part of its probability to its copy."""
        entering = copy_of.keys() & row
        kept = {index: row[index] * (1 - part) for index in entering}
        given = {copy_of[index]: row[index] * part for index in entering}
        return row | kept | given

    dynamics = []
    for old in system.dynamics:
        # Each arrival in `state` gets a copy in the twin, numbered after the old arrivals.
        arrivals, emissions = np.flatnonzero(old.targets == state).tolist(), old.emissions.by_row
        copy_of = {arrival: len(emissions) + place for place, arrival in enumerate(arrivals)}
        rows = [*old.transitions.by_row, old.transitions.by_row[state]]
        moves = [shared(row, copy_of, odd_share if index % 2 else share) for index, row in enumerate(rows)]
        targets = old.targets.tolist() + [twin] * len(arrivals)
        dynamics.append(_dynamics(system, moves, emissions + [emissions[i] for i in arrivals], targets))
    return _system(
        system, shared(system.start, {state: twin}, share), dynamics, _final_with_copy(system, state)
    )


def _padded(system: System, state: int, observation: int) -> System:
    """The system with a new state that no other enters.

    With equal chances, the new state stays and shows `observation`, or moves on as `state` does.
    """
    new, half, dynamics = len(system.states), fmpq(1, 2), []
    for old in system.dynamics:
        rows, emissions = old.transitions.by_row, old.emissions.by_row
        new_arrival = len(emissions)
        row = {arrival: half * chance for arrival, chance in rows[state].items()} | {new_arrival: half}
        targets = [*old.targets.tolist(), new]
        dynamics.append(_dynamics(system, [*rows, row], [*emissions, {observation: ONE}], targets))
    return _system(system, system.start, dynamics, _final_with_copy(system, state))


def _final_with_copy(system: System, state: int) -> Vector:
    """The final vector with one more state, which has the entry of `state`."""
    return system.final | ({len(system.states): system.final[state]} if state in system.final else {})


def _reordered(system: System, places: Sequence[int]) -> System:
    """The system in which the state `s` has become the state `places[s]`."""

    def moved(vector: Vector, to: Sequence[int]) -> Vector:
        return {to[index]: value for index, value in vector.items()}

    dynamics = []
    for old in system.dynamics:
        # Arrivals move with their states, so that an ordinary POMDP stays one.
        targets = np.asarray(places)[old.targets]
        old_arrivals = np.argsort(targets, kind="stable")  # [new arrival]
        arrival_places = np.argsort(old_arrivals).tolist()  # [old arrival]: `argsort` inverts a permutation
        moves = [moved(old.transitions.by_row[state], arrival_places) for state in np.argsort(places)]
        emissions = [old.emissions.by_row[arrival] for arrival in old_arrivals]
        dynamics.append(_dynamics(system, moves, emissions, targets[old_arrivals].tolist()))
    return _system(system, moved(system.start, places), dynamics, moved(system.final, places))


def _dynamics(system: System, moves: list[Vector], emissions: list[Vector], targets: list[int]) -> Dynamics:
    """One action, from a row of `moves` for each state, and `emissions` and a target for each arrival."""
    return Dynamics(
        SparseMatrix.from_rows(moves, len(targets)),
        SparseMatrix.from_rows(emissions, len(system.observations)),
        np.array(targets, dtype=np.int64),
    )


def _system(old: System, start: Vector, dynamics: list[Dynamics], final: Vector) -> System:
    """A system with the actions and observations of `old`, numbered states and no rewards."""
    states = tuple(f"s{index}" for index in range(dynamics[0].transitions.shape[0]))
    return replace(old, states=states, start=start, dynamics=tuple(dynamics), final=final, rewards=None)
