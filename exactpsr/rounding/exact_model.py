"""The model of the representatives in exact numbers, with the ranks that its memories have within rounding.

Rounding each entry by itself would give every memory full rank. So wherever a set of beliefs is nearly
dependent, it is made exactly dependent: first all beliefs after one step, then those after each
observation, and then those after each action and observation.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from exactpsr.algebra.sparse import ONE, ZERO, Floats, Indices, SparseMatrix, Vector, exact_value, times
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.system import LinearSystem
from exactpsr.rounding.mixtures import ALLOWANCE, few_representatives
from exactpsr.rounding.outcome_search import StateMixtures


def exact_weights(weights: Floats) -> Vector:
    """Floats at their exact values, with the largest changed so that they sum to exactly 1."""
    places = np.flatnonzero(weights)
    vector: Vector = dict(zip(places.tolist(), map(exact_value, weights[places].tolist()), strict=True))
    vector[int(np.abs(weights).argmax())] += 1 - sum(vector.values(), ZERO)
    return vector


class Beliefs:
    """The start, and the belief after each step that a representative can take, over the representatives."""

    def __init__(self, mixtures: StateMixtures, operators: Floats, any_start: bool) -> None:
        self.mixtures, self.any_start, search = mixtures, any_start, mixtures.search
        self.chances = operators.sum(axis=2)
        self.steps, self.sources = np.nonzero(self.chances)
        chances = self.chances[self.steps, self.sources]
        self.rows = np.vstack([operators[self.steps, self.sources] / chances[:, None], mixtures.start])
        noise = mixtures.noise[self.steps, mixtures.representatives[self.sources]] / chances
        self.tolerances = ALLOWANCE * np.append(noise, search.start_noise + np.median(noise))

    @cached_property
    def span(self) -> int:
        """How many dimensions all beliefs span within rounding, which bounds the rank."""
        found = None if self.any_start else few_representatives(self.rows, self.tolerances)
        return self.rows.shape[1] if found is None else len(found[0])

    def exact_system(self, *, find_dependencies: bool) -> LinearSystem:
        """The system whose states are the representatives. Its probabilities sum to exactly 1."""
        search, size = self.mixtures.search, self.rows.shape[1]
        system, letters = search.model.system, search.model.letters
        actions, observations = np.divmod(letters, len(system.observations))
        if find_dependencies:
            labels = [np.append(names[self.steps], -1) for names in (observations, actions)]
            *beliefs, start = _exact_rows(self.rows, self.tolerances, labels)
        else:
            *beliefs, start = map(exact_weights, self.rows)
        belief_after = dict(
            zip(zip(self.steps.tolist(), self.sources.tolist(), strict=True), beliefs, strict=True)
        )

        def dynamics(steps: Indices) -> Dynamics:
            """An arrival is an observation together with the next representative."""
            moves = [
                {
                    place * size + target: chance * weight
                    for place, chance in exact_weights(self.chances[steps, source]).items()
                    for target, weight in belief_after[int(steps[place]), source].items()
                }
                for source in range(size)
            ]
            emitted = [{observation: ONE} for observation in np.repeat(observations[steps], size).tolist()]
            return Dynamics(
                SparseMatrix.from_rows(moves, len(emitted)),
                SparseMatrix.from_rows(emitted, len(system.observations)),
                np.tile(np.arange(size), len(steps)),
            )

        return replace(
            system,
            states=tuple(system.states[state] for state in search.states[self.mixtures.representatives]),
            start=start,
            dynamics=tuple(dynamics(np.flatnonzero(actions == a)) for a in range(len(system.actions))),
            final=dict.fromkeys(range(size), ONE),
            rewards=None,
            has_hidden_states=False,
            scaled=False,
            precision=None,
        )


def _exact_rows(rows: Floats, tolerances: Floats, labels: Sequence[Indices]) -> list[Vector]:
    """Exact rows with their rank within rounding; likewise those that share a first label, and so on."""
    found = few_representatives(rows, tolerances)
    weights = rows if found is None else found[1]
    if labels:
        by_place: dict[int, Vector] = {}
        for label in np.unique(labels[0]):
            group = np.flatnonzero(labels[0] == label)
            part = _exact_rows(weights[group], tolerances[group], [later[group] for later in labels[1:]])
            by_place.update(zip(group.tolist(), part, strict=True))
        exact = [by_place[place] for place in range(len(rows))]
    else:
        exact = list(map(exact_weights, weights))
    if found is None:
        return exact
    basis = SparseMatrix.from_rows(list(map(exact_weights, rows[found[0]])), rows.shape[1])
    return [times(row, basis) for row in exact]
