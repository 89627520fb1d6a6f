"""A model's task, restated so that a solver finds its optimum, and the way back.

The *task* is what a policy must know beside the process: the rewards, whether to maximize them, which actions
are available, and what is seen before the first action.

Solvers maximize, let a policy take any action, and show it nothing before its first action. So costs change
their sign, an unavailable action gets a penalty, and a first observation gets a step of its own, the *free
step*. The solver discounts that step, so the rewards are divided by the discount. A comment in the file
states each change, and `original_task` reads those comments to undo them.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ONE, SparseMatrix, combine, magnitude
from exactpsr.builders.assembly import all_ones
from exactpsr.builders.first_step import with_free_step
from exactpsr.errors import ModelError
from exactpsr.model.availability import legal_actions
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.system import LinearSystem, require_direction

_SCALED = "# exactpsr multiplied the rewards by {} over {}"
_PENALISED = "# exactpsr gave unavailable actions a penalty"
_STEP_ADDED = "# exactpsr added the last state and {} observations for the first step"


class SolverTask(NamedTuple):
    """The restated model, with the comments for its file and the notes for the user."""

    system: LinearSystem
    comments: list[str]
    notes: list[str]


def solver_task(model: LinearSystem, discount: fmpq) -> SolverTask:
    """The model whose best policy, for a solver at this discount, is the best legal policy of `model`."""
    system = with_free_step(model)
    if system.rewards is None:
        return SolverTask(model, [], [])
    require_direction(model, "a file for solvers")
    # The rewards are multiplied by `factor`.
    comments, notes, factor = [], [], ONE
    if model.first_seen:  # it shows an observation before the first action
        comments.append(_STEP_ADDED.format(len(system.observations) - len(model.observations)))
    if system.has_free_step:
        if discount == 0:
            raise ModelError("at the discount 0 a solver would count only the free first step: use --exact")
        factor /= discount
        notes.append("the first step only shows the first observation, so add 1 to a solver's horizon")
    if system.direction == "minimize":
        factor = -factor
        notes.append("solvers maximize, so the file's rewards and a solver's values have the other sign")
    if factor != 1:
        comments.append(_SCALED.format(factor.p, factor.q))
    rewards = system.rewards.times(factor)
    states, actions = np.nonzero(~legal_actions(system))
    if len(states):
        # An unavailable action leaves the state alone, and so only puts off what comes next. That never pays
        # if it costs more than the worst step can.
        penalty = 2 * max(map(magnitude, rewards.values), default=ONE) or ONE
        patterns = np.column_stack([actions, states, np.full((len(states), 2), ANY)])
        rewards = rewards.overridden(patterns, -penalty)
        comments.append(_PENALISED)
        notes.append("unavailable actions have a penalty in the file, so that no best policy takes one")
    return SolverTask(replace(system, rewards=rewards), comments, notes)


def original_task(system: LinearSystem, text: str) -> LinearSystem:
    """The model from which `solver_task` made this one, given the text of its file."""
    if system.rewards is None:
        return system
    rewards = system.rewards
    if _stated(_PENALISED, text):
        # The penalties are the rules that name a state with an action that it lacks.
        actions, states = rewards.patterns[:, :2].T
        rewards = rewards.only((actions == ANY) | (states == ANY) | legal_actions(system)[states, actions])
    if scaled := _stated(_SCALED, text):
        numerator, denominator = map(fmpq, scaled.groups())
        if not numerator or not denominator:
            raise ModelError("the comment on the rewards' factor has a 0: mend or remove the line")
        rewards = rewards.times(denominator / numerator)
    if added := _stated(_STEP_ADDED, text):
        return _without_free_step(system, rewards, len(system.observations) - int(fmpq(added[1])))
    return system if rewards is system.rewards else replace(system, rewards=rewards)


def _stated(comment: str, text: str) -> re.Match[str] | None:
    """One of the comments above in a file's text, with a group for each of its numbers."""
    return re.search(comment.format(*["(-?[0-9]+)"] * 2), text)


def _without_free_step(system: LinearSystem, rewards: Rewards, observations: int) -> LinearSystem:
    """Undo `with_free_step`, for a system that first had this many observations.

    That added a last state to start in, from which the free step leads to the true start. It also added
    observations for that step, after the model's own.
    """
    # The state that was added.
    last = len(system.states) - 1
    is_as_written = system.start == {last: ONE} and 0 < observations <= len(system.observations)
    if not is_as_written or not all(
        d.is_ordinary and last not in d.transitions.columns for d in system.dynamics
    ):
        raise ModelError("the first step is not as exactpsr wrote it: remove the comment on that step")
    # Every action does the same in the free step: for each observation, it leads to a part of the start.
    parts = system.dynamics[0].successors(system.start)

    def cut(matrix: SparseMatrix, width: int) -> SparseMatrix:
        """The matrix without the added state's row, and with only so many columns."""
        kept = matrix.rows < last
        # A state that only the first step reached may show an added observation. It gets observation 0
        # instead, so that its row still sums to 1.
        columns = np.where(matrix.columns < width, matrix.columns, 0)
        return SparseMatrix.from_codes(
            (last, width), matrix.rows[kept], columns[kept], matrix.codes[kept], matrix.values
        )

    return replace(
        system,
        states=system.states[:last],
        observations=system.observations[:observations],
        start=combine((ONE, part) for part in parts.values()),
        first_seen={system.observations[seen]: part for seen, part in parts.items()},
        has_free_step=False,
        dynamics=tuple(
            Dynamics.ordinary(cut(d.transitions, last), cut(d.emissions, observations))
            for d in system.dynamics
        ),
        final=all_ones(last),
        rewards=rewards.only((rewards.patterns[:, 1:3] != last).all(axis=1)),
    )
