"""A POMDP in floating point, in the factored form of `Dynamics`, for the searches to work on."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactpsr.algebra.intervals import EPSILON
from exactpsr.algebra.matrices import Matrix, assemble
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import ZERO, Floats, Indices, Scalar, nearest_float, rational
from exactpsr.model.alphabet import Word
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.floats import rounded_vector
from exactpsr.model.precision import Precision, Uncertainty
from exactpsr.model.system import LinearSystem


@dataclass(frozen=True, eq=False)
class FloatDynamics:
    """One action. `emissions` has a row for each of `observations`; `fill` is added to every transition."""

    transitions: Matrix
    emissions: Floats
    targets: Indices
    observations: Indices
    fill: float = 0.0

    @classmethod
    def of(cls, dynamics: Dynamics) -> FloatDynamics:
        """With the nearest float for each entry."""
        moves, emitted = dynamics.transitions, dynamics.emissions
        observations, rows = np.unique(emitted.columns, return_inverse=True)
        emissions = np.zeros((len(observations), len(dynamics.targets)))
        emissions[rows, emitted.rows] = emitted.rounded_entries()
        transitions = assemble(moves.shape, moves.rows, moves.columns, moves.rounded_entries())
        return cls(transitions, emissions, dynamics.targets, observations)

    def backward(self, emissions: Floats, rows: Floats) -> Floats:
        """`G[o] u` for rows `u`, with rows of `emissions` that are paired with them by broadcasting."""
        emitted = emissions * rows[..., self.targets]
        flat = emitted.reshape(-1, len(self.targets))
        images: Floats = (self.transitions @ flat.T).T + self.fill * flat.sum(axis=1, keepdims=True)
        return images.reshape(*emitted.shape[:-1], rows.shape[-1])

    def forward(self, emissions: Floats, rows: Floats) -> Floats:
        """`x G[o]` for rows `x`, likewise."""
        arrived: Floats = emissions * (rows @ self.transitions + self.fill * rows.sum(axis=1, keepdims=True))
        if np.array_equal(self.targets, np.arange(rows.shape[1])):
            return arrived
        order = np.argsort(self.targets, kind="stable")
        targets, firsts = np.unique(self.targets[order], return_index=True)
        images = np.zeros((*arrived.shape[:-1], rows.shape[1]))
        images[..., targets] = np.add.reduceat(arrived[..., order], firsts, axis=-1)
        return images


@dataclass(frozen=True, eq=False)
class FloatPOMDP:
    """A system's start and dynamics in floats.

    A *step* is an action with an observation that it can emit. Arrays over the steps follow `letters`.
    """

    system: LinearSystem
    start: Floats
    dynamics: list[FloatDynamics]

    @classmethod
    def of(cls, system: LinearSystem) -> FloatPOMDP:
        """With the nearest float for each entry."""
        start = rounded_vector(system.start, len(system.states))
        return cls(system, start, list(map(FloatDynamics.of, system.dynamics)))

    @property
    def size(self) -> int:
        """The number of states."""
        return len(self.start)

    @cached_property
    def final(self) -> Floats:
        """The final vector, which for a POMDP is all ones."""
        return rounded_vector(self.system.final, self.size)

    @cached_property
    def letters(self) -> Indices:
        """The letter of each step."""
        count = len(self.system.observations)
        return np.concatenate([a * count + each.observations for a, each in enumerate(self.dynamics)])

    @cached_property
    def steps_by_action(self) -> list[slice]:
        """Where each action's steps are in `letters`."""
        ends = itertools.accumulate((len(each.observations) for each in self.dynamics), initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    @cached_property
    def chances(self) -> Floats:
        """The probability of each step in each state, as steps × states."""
        return self.extended(self.final[None], forward=False)[:, 0]

    @cached_property
    def step_error(self) -> float:
        """A bound on the relative error that floats add to a non-negative vector in one step."""
        lengths = (
            np.bincount(cells).max(initial=0)
            for each in self.system.dynamics
            for cells in (each.transitions.rows, each.transitions.columns, each.targets)
        )
        return (2 * int(max(lengths)) + 8) * EPSILON / 2

    @cached_property
    def smallest_chance(self) -> float:
        """No entry of the start times an entry of an operator is smaller, unless it is exactly zero."""

        def smallest(tables: Iterable[Iterable[Scalar]]) -> float:
            return nearest_float(min(min(map(rational, values)) for values in tables))

        dynamics = self.system.dynamics
        in_steps = smallest(each.transitions.values for each in dynamics) * smallest(
            each.emissions.values for each in dynamics
        )
        return in_steps * smallest([self.system.start.values()])

    def starts(self, any_start: bool) -> Floats:
        """The vectors that histories begin with, as rows."""
        return np.eye(self.size) if any_start else self.start[None]

    def extended(self, rows: Floats, *, forward: bool) -> Floats:
        """The vectors of histories, or else of tests, one step longer, as steps × rows × states."""
        return np.concatenate(
            [
                (each.forward if forward else each.backward)(each.emissions[:, None], rows)
                for each in self.dynamics
            ]
        )

    def stepped(self, rows: Floats, letters: Indices, *, forward: bool) -> Floats:
        """Each row extended by its own letter. One that is no step gives zeros."""
        actions, observations = np.divmod(letters, len(self.system.observations))
        images, is_step = np.zeros(rows.shape), np.isin(letters, self.letters)
        for action in np.unique(actions[is_step]).tolist():
            each, chosen = self.dynamics[action], is_step & (actions == action)
            emissions = each.emissions[np.searchsorted(each.observations, observations[chosen])]
            images[chosen] = (each.forward if forward else each.backward)(emissions, rows[chosen])
        return images

    def walk(self, seeds: Floats, paths: Sequence[Path], *, forward: bool) -> Floats:
        """A row for each path, which is the index of a seed and then letters in the order they apply."""
        vectors: dict[Path, Floats] = {(index,): seed for index, seed in enumerate(seeds)}
        for length in itertools.count(2):
            level = list({path[:length] for path in paths if len(path) >= length})
            if not level:
                break
            parents = np.array([vectors[path[:-1]] for path in level])
            images = self.stepped(parents, np.array([path[-1] for path in level]), forward=forward)
            vectors.update(zip(level, images, strict=True))
        return np.array([vectors[path] for path in paths]).reshape(len(paths), self.size)

    def outcomes(self, tests: Sequence[Word]) -> Floats:
        """A row for each test, with its probability in each state."""
        return self.walk(self.final[None], [(0, *test[::-1]) for test in tests], forward=False)

    def widened(self, precision: Precision) -> FloatPOMDP:
        """With each entry raised by its rounding, and by more than the error of walking in floats."""
        fill_terms = max(self.size, *(len(each.targets) for each in self.dynamics))
        growth = 1 + 4 * self.step_error + 4 * fill_terms * EPSILON * precision.transitions.zeros

        def raised(values: Floats, uncertainty: Uncertainty) -> Floats:
            return (values + uncertainty.bounds(values)) * growth

        def one(each: FloatDynamics) -> FloatDynamics:
            moves, rounding = each.transitions.copy(), precision.transitions
            entries = moves if isinstance(moves, np.ndarray) else moves.data
            entries[:] = raised(entries, rounding._replace(absolute=ZERO) if rounding.zeros else rounding)
            fill = raised(np.zeros(1), rounding)[0]
            return replace(
                each, transitions=moves, emissions=raised(each.emissions, precision.emissions), fill=fill
            )

        return FloatPOMDP(self.system, raised(self.start, precision.start), list(map(one, self.dynamics)))

    def step_noise(self, precision: Precision) -> Floats:
        """The typical rounding error of `chances`, if the errors of the entries are independent."""
        moving, emitting, noise = precision.transitions, precision.emissions, []
        for each in self.dynamics:
            moves, emitted = each.transitions, each.emissions.T
            by_moves = (emitted**2).sum(axis=0) if moving.zeros else (moves != 0) @ emitted**2
            by_emitted = moves**2 @ ((emitted != 0) | emitting.zeros)
            variance = float(moving.absolute) ** 2 * by_moves + float(emitting.absolute) ** 2 * by_emitted
            noise.append(np.sqrt(variance).T)
        total: Floats = np.concatenate(noise) + float(moving.relative + emitting.relative) * self.chances
        return total


def float_entries(system: LinearSystem) -> int:
    """The size of the emissions of a `FloatPOMDP`, which is also that of one vector's extensions."""
    return sum(
        len(np.unique(each.emissions.columns)) * max(each.transitions.shape) for each in system.dynamics
    )
