"""`simulate`: a log of episodes with random actions."""

import numpy as np

from exactpsr.api._promotion import promote
from exactpsr.api.load import load
from exactpsr.api.log import Log
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.experiment.arguments import read_steps
from exactpsr.experiment.simulator import random_episodes
from exactpsr.formats.files import PathLike


def simulate(model: System | PathLike, steps: int, *, episode_length: int = 20, seed: int = 0) -> Log:
    """Run a model with uniformly random actions, and reset it after every `episode_length` steps.

    >>> simulate("tiger", 1000)
    <Log: 1,000 steps in 50 episodes>
    """
    steps, length = read_steps(steps), whole_number(episode_length, "the episode length")
    return promote(
        random_episodes(load(model), steps, length, np.random.default_rng(whole_number(seed, "the seed", 0))),
        Log,
    )
