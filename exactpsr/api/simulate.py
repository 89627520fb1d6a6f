"""`simulate`: a log of sampled episodes."""

import numpy as np

from exactpsr.api.log import Log
from exactpsr.api.records import fields_of
from exactpsr.api.track import AnyModel, open_process
from exactpsr.arguments import whole_number
from exactpsr.experiment.arguments import read_steps
from exactpsr.experiment.simulator import Policy, sample_episodes
from exactpsr.model.alphabet import some


def simulate(
    model: AnyModel, steps: int, *, episode_length: int = 20, seed: int = 0, policy: Policy | None = None
) -> Log:
    """Sample episodes from a model, each from a reset.

    Parameters
    ----------
    model : System, MemoryPSR, FloatModel, path or bundled name
        The model to run.
    steps : int
        How many steps in all. The last episode is cut short if they end inside it.
    episode_length : int
        How many steps between resets.
    seed : int
        Fixes the log.
    policy : function or probabilities, optional
        As for `score`. By default actions are uniformly random.

    Returns
    -------
    Log

    Examples
    --------
    >>> simulate("tiger", 1000)
    <Log: 1,000 steps in 50 episodes>
    >>> simulate("tiger", 5, episode_length=3, policy="listen").actions
    array([[ 0,  0,  0],
           [ 0,  0, -1]])
    """
    steps, length = read_steps(steps), whole_number(episode_length, "the episode length")
    random = np.random.default_rng(whole_number(seed, "the seed", 0))
    return Log(**fields_of(sample_episodes(open_process(model), steps, length, random, policy)))


def unseen_notes(log: Log) -> list[str]:
    """A note on the model's actions and observations that the log never shows, which its file would lose."""
    names = some(log.unseen)
    return [f"the log never shows {names}: to keep those names, learn with --names-from"] if names else []
