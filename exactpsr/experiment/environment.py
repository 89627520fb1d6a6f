"""A POMDP as a Gymnasium environment. Only `environment` imports this, as Gymnasium is optional."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from exactpsr.algebra.matrices import dense
from exactpsr.builders.exploration import Added
from exactpsr.builders.first_step import with_free_step
from exactpsr.errors import InputError
from exactpsr.experiment.episodes import read_position
from exactpsr.experiment.simulator import Simulator
from exactpsr.experiment.tracking import TrueProcess
from exactpsr.model.alphabet import ACTION
from exactpsr.model.availability import legal_actions, possible_steps
from exactpsr.model.rewards import last_match
from exactpsr.model.system import LinearSystem


class Environment(gymnasium.Env[Any, Any]):
    """What `exactpsr.environment` returns. `observe` says what the agent gets at each step:

    - "observation": the observation's position. A reset gives the position after the last one, unless the
      model has an observation before the first action.
    - "belief" or "predictive": the belief or the predictive state, which a filter keeps up to date.
    """

    def __init__(
        self, model: LinearSystem, observe: str, episode_length: int | None, render_mode: None = None
    ) -> None:
        if render_mode is not None:
            raise InputError(f"the environment draws nothing, so render_mode cannot be {render_mode!r:.60}")
        # If the model shows an observation at the start, that becomes a first step, the *free* one. It adds
        # a state, which comes after the model's own and is not shown.
        self._system = system = with_free_step(model)
        self._observe, self._episode_length, self._state_count = observe, episode_length, len(model.states)
        self._simulator, self._truth = Simulator(system, self.np_random), TrueProcess(system)
        self._is_ended = _ended_states(system)
        self._is_legal = legal_actions(system)
        # The steps of this episode so far. None before the first reset.
        self._steps: int | None = None
        # The rewards that have been looked up, by the arguments of `_reward`.
        self._paid: dict[tuple[int, ...], float] = {}
        self.action_space = spaces.Discrete(len(system.actions))
        if observe == "observation":
            self.observation_space = spaces.Discrete(len(system.observations) + 1)
        else:
            size = self._truth.state_size if observe == "predictive" else self._state_count
            self.observation_space = spaces.Box(0, 1, (size,), np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode, and return the first observation and `info`."""
        if options:
            raise InputError(f"reset takes no options, but was given {options!r:.60}")
        super().reset(seed=seed)
        self._simulator.random = self.np_random
        self._hidden, self._steps = self._simulator.reset(1), 0
        self._belief: Any = None if self._observe == "observation" else self._truth.filter.start(1)
        if self._system.has_free_step:
            # In the step that shows the first observation, every action does the same.
            return self._shown(self._move(0))
        return self._shown(len(self._system.observations))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action, and return the observation, the reward, `terminated`, `truncated` and `info`."""
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("call reset before the first step")
        action, state = read_position(self._system.alphabet, ACTION, action), int(self._hidden[0])
        shown, info = self._shown(self._move(action))
        self._steps += 1
        reward = self._reward(action, state, info["state"], info["observation"])
        truncated = self._episode_length is not None and self._steps >= self._episode_length
        return shown, reward, bool(self._is_ended[info["state"]]), truncated, info

    def _move(self, action: int) -> int:
        """Draw the next hidden state, update the belief, and return the observation."""
        seen, self._hidden = self._simulator.run(self._hidden, np.array([[action]]))
        observation = int(seen[0, 0])
        if self._belief is not None:
            letters = np.array([self._system.alphabet.letter(action, observation)])
            self._belief = self._truth.filter.advance(self._belief, letters)
        return observation

    def _shown(self, observation: int) -> tuple[Any, dict[str, Any]]:
        """What the agent gets after this observation, and `info`."""
        info: dict[str, Any] = {"observation": observation, "state": int(self._hidden[0])}
        if self._system.unavailable is not None:
            info["action_mask"] = self._is_legal[info["state"]].astype(np.int8)
        if self._observe == "observation":
            return np.int64(observation), info
        if self._observe == "predictive":
            return np.clip(self._truth.predictive_states(self._belief)[0], 0, 1), info
        return np.clip(dense(self._belief)[0, : self._state_count], 0, 1), info

    def _reward(self, *step: int) -> float:
        """The reward for an action, a state, a new state and an observation."""
        if step not in self._paid and (rewards := self._system.rewards) is not None:
            # Rewards are rules with wildcards. The last that matches the step counts, and -1 means none.
            (rule,) = last_match(rewards.patterns, np.array([step]))
            self._paid[step] = 0.0 if rule < 0 else float(rewards.values[rewards.codes[rule]])
        return self._paid.get(step, 0.0)


def _ended_states(system: LinearSystem) -> NDArray[np.bool_]:
    """For each state, whether the episode has terminated there.

    A model that is built from an episodic task goes on after an episode's end, in states where every step
    gives the added observation `end` and pays nothing. A saved model has no mark on those states, so they
    are found by that behaviour.
    """
    # If the task has an observation `end` of its own, the added one has underscores after it.
    names = [name for name in system.observations if name.rstrip("_") == Added.END.value]
    is_ended = np.full(len(system.states), bool(names))
    if not names:
        return is_ended
    end = system.observations.index(max(names, key=len))
    # Every step that can happen under any action, as its state, its observation and its new state.
    steps = [possible_steps(dynamics, np.arange(len(is_ended))) for dynamics in system.dynamics]
    states, observations, targets = map(np.concatenate, zip(*steps, strict=True))
    is_ended[states[observations != end]] = False
    for rewards in system.expected_rewards if system.rewards is not None else ():
        is_ended[list(rewards)] = False
    # Rule out the states that can step to one that is ruled out, until there are none.
    while (leaves := is_ended[states] & ~is_ended[targets]).any():
        is_ended[states[leaves]] = False
    return is_ended
