"""An exact model close to a rounded one, without the rank that only the rounding errors add.

Its states are the *representatives*: a few of the model's states, of which the others are nearly mixtures.
Making each entry a fraction by itself would give full rank to every *memory*, such as the histories that end
in one observation. So wherever a set of beliefs is nearly dependent, it is made exactly dependent: first all
beliefs after one step, then those after each observation, and then those after each action and observation.

A *step* is an action with an observation. `Beliefs.rows` has the belief over the representatives that each
possible step leaves from each representative, and then the start. Its `chances` are the steps' probabilities,
as steps × representatives. A *misfit* is the largest error of one step, as a multiple of what rounding may
explain. `exact_weights` turns a row of floats into fractions that sum to exactly 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactpsr.algebra.sparse import ONE, Floats, Indices, SparseMatrix, Vector, times
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.float_process import factored_process
from exactpsr.model.system import LinearSystem
from exactpsr.rounding.bounds.reduction import exact_weights
from exactpsr.rounding.search.beliefs import Beliefs
from exactpsr.rounding.search.mixtures import few_representatives

# The beliefs are moved in up to three rounds to make them exactly dependent, so a misfit above 1 is allowed.
_MAX_MISFIT = 5


def nearby_system(beliefs: Beliefs) -> LinearSystem | None:
    """The exact system with these beliefs, unless one of its steps is further off than rounding explains."""
    rows = _dependent_rows(beliefs.rows, beliefs.tolerances, [beliefs.observations, beliefs.actions])
    system = _system_with(beliefs, rows)
    operators = factored_process(system).operators.forward(np.eye(len(system.states)))
    return system if beliefs.mixtures.misfit(operators) <= _MAX_MISFIT else None


def _system_with(beliefs: Beliefs, rows: list[Vector]) -> LinearSystem:
    """The system whose states are the representatives, with exact `rows` in place of those of `beliefs`.

    A state's row of a step's operator is the step's chance from that state, times the belief that it leads
    to.
    """
    mixtures, size = beliefs.mixtures, beliefs.rows.shape[1]
    system, operators = mixtures.steps.enclosure.system, mixtures.steps.model.operators
    origins = map(tuple, np.argwhere(beliefs.chances).tolist())  # each row's step and representative
    belief_after = dict(zip(origins, rows[:-1], strict=True))

    def dynamics(steps: slice, observations: Indices) -> Dynamics:
        """The dynamics of the action that has these steps, one for each of `observations`.

        `Dynamics` takes a state to an *arrival*, which emits the observation. Here there is one for each
        observation and new state: the arrival `place * size + target` surely emits `observations[place]`, and
        ends in the state `target`.
        """
        moves = [
            {
                place * size + target: chance * weight
                for place, chance in exact_weights(beliefs.chances[steps, source]).items()
                for target, weight in belief_after[steps.start + place, source].items()
            }
            for source in range(size)
        ]
        emitted = [{observation: ONE} for observation in np.repeat(observations, size).tolist()]
        return Dynamics(
            SparseMatrix.from_rows(moves, len(emitted)),
            SparseMatrix.from_rows(emitted, len(system.observations)),
            np.tile(np.arange(size), len(observations)),
        )

    observations = (each.observations for each in operators.dynamics)
    return replace(
        system,
        states=tuple(system.states[state] for state in mixtures.steps.states[mixtures.representatives]),
        start=rows[-1],
        dynamics=tuple(map(dynamics, operators.letters_by_action, observations)),
        final=dict.fromkeys(range(size), ONE),
        rewards=None,
        has_hidden_states=False,
        scaled=False,
        precision=None,
    )


def _dependent_rows(rows: Floats, tolerances: Floats, labels: Sequence[Indices]) -> list[Vector]:
    """Exact rows near these, which are exactly dependent wherever these are within their `tolerances`.

    That holds for all the rows, for those that share an entry of `labels[0]`, for those that also share one
    of `labels[1]`, and so on. Each row is written as a mixture of a few of them. The groups then adjust only
    the weights of those mixtures, which cannot raise the rank of the whole again.
    """
    found = few_representatives(rows, tolerances)
    if found is None:  # these rows are not nearly dependent, but a group of them may be
        return _dependent_by_label(rows, tolerances, labels)
    basis = SparseMatrix.from_rows(list(map(exact_weights, rows[found.representatives])), rows.shape[1])
    return [times(row, basis) for row in _dependent_by_label(found.weights, tolerances, labels)]


def _dependent_by_label(rows: Floats, tolerances: Floats, labels: Sequence[Indices]) -> list[Vector]:
    """Exact rows near these, from `_dependent_rows` of each group that shares an entry of `labels[0]`.

    With no labels left, each row is made exact by itself.
    """
    if not labels:
        return list(map(exact_weights, rows))
    by_place: dict[int, Vector] = {}
    for label in np.unique(labels[0]):
        group = np.flatnonzero(labels[0] == label)
        part = _dependent_rows(rows[group], tolerances[group], [later[group] for later in labels[1:]])
        by_place.update(zip(group.tolist(), part, strict=True))
    return [by_place[place] for place in range(len(rows))]
