"""A POMDP as a Gymnasium environment. Only `environment` imports this, since it needs the extra."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from exactpsr.algebra.matrices import dense
from exactpsr.errors import InputError
from exactpsr.experiment.simulator import Simulator, read_action
from exactpsr.experiment.tracking import TrueProcess
from exactpsr.model.rewards import last_match
from exactpsr.model.system import LinearSystem


class Environment(gymnasium.Env[Any, Any]):
    """What `exactpsr.environment` returns, and describes."""

    def __init__(self, system: LinearSystem, observe: str, episode_length: int | None) -> None:
        self._system, self._observe, self._episode_length = system, observe, episode_length
        self._simulator, self._truth = Simulator(system, self.np_random), TrueProcess(system)
        self._steps: int | None = None
        self._paid: dict[tuple[int, ...], float] = {}
        self.action_space = spaces.Discrete(len(system.actions))
        if observe == "observation":
            self.observation_space = spaces.Discrete(len(system.observations) + 1)
        else:
            size = self._truth.state_size if observe == "predictive" else len(system.states)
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
        return self._shown(len(self._system.observations))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action, and return the observation, the reward, `terminated`, `truncated` and `info`."""
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("call reset before the first step")
        alphabet, state = self._system.alphabet, int(self._hidden[0])
        action = read_action(alphabet, action)
        seen, self._hidden = self._simulator.run(self._hidden, np.array([[action]]))
        observation, self._steps = int(seen[0, 0]), self._steps + 1
        if self._belief is not None:
            letters = np.array([alphabet.letter(action, observation)])
            self._belief = self._truth.filter.advance(self._belief, letters)
        shown, info = self._shown(observation)
        truncated = self._episode_length is not None and self._steps >= self._episode_length
        return shown, self._reward(action, state, info["state"], observation), False, truncated, info

    def _shown(self, observation: int) -> tuple[Any, dict[str, Any]]:
        info = {"observation": observation, "state": int(self._hidden[0])}
        if self._observe == "observation":
            return np.int64(observation), info
        read = self._truth.predictive_states if self._observe == "predictive" else dense
        return np.clip(read(self._belief)[0], 0, 1), info

    def _reward(self, *step: int) -> float:
        """The reward for an action, a state, a new state and an observation."""
        if step not in self._paid and (rewards := self._system.rewards) is not None:
            (rule,) = last_match(rewards.patterns, np.array([step]))
            self._paid[step] = 0.0 if rule < 0 else float(rewards.values[rewards.codes[rule]])
        return self._paid.get(step, 0.0)
