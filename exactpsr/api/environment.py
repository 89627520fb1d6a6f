"""`environment`: a POMDP as a Gymnasium environment."""

from __future__ import annotations

import functools
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike

if TYPE_CHECKING:
    import gymnasium


def environment(
    model: System | PathLike,
    *,
    observe: Literal["observation", "predictive", "belief"] = "observation",
    episode_length: int | None = None,
) -> gymnasium.Env[Any, Any]:
    """A Gymnasium environment that runs the POMDP and pays its rewards. It needs the `gymnasium` extra.

    Actions are positions in `model.actions`. A model with no rewards pays 0. An episode terminates on the
    step that is `done`, in a model built from a function or a table. `info` holds the positions of the
    `observation` and of the hidden `state` and, where actions can be unavailable, an `action_mask`.

    Parameters
    ----------
    model : System, path or bundled name
        A POMDP.
    observe : {"observation", "predictive", "belief"}
        What the agent gets: the observation's position, the predictive state as in `track`, or the belief.
        A reset gives the model's first observation or, if it has none, the extra position
        `len(model.observations)`.
    episode_length : int, optional
        Truncate each episode after this many steps.

    Returns
    -------
    gymnasium.Env

    Notes
    -----
    The reward is that of the hidden transition that was drawn. The predictive state fixes the expected reward
    only if `analyze` finds a reward error of 0. An episode terminates once every further step would give the
    observation `end` and pay nothing.

    Keep the agent to the actions whose `action_mask` is 1, as `env.action_space.sample(mask)` does: the
    others leave the state alone and pay nothing. `reset` takes a seed and no options.

    Examples
    --------
    >>> env = environment("tiger", observe="predictive")
    >>> env.reset(seed=0)[0]
    array([1. , 0.5])
    >>> state, reward, terminated, truncated, info = env.step(0)
    >>> reward
    -1.0
    """
    if find_spec("gymnasium") is None:
        raise InputError("environments need Gymnasium: install it with pip install '.[gymnasium]' in a clone")
    from gymnasium.envs.registration import EnvSpec

    from exactpsr.experiment.environment import Environment

    if observe not in ("observation", "predictive", "belief"):
        raise InputError(f"observe must be 'observation', 'predictive' or 'belief', not {observe!r:.60}")
    length = None if episode_length is None else whole_number(episode_length, "the episode length")
    system = load(model)
    env = Environment(system, observe, length)
    # With a spec, Gymnasium can make further copies, as `check_env` and `make_vec` do.
    env.spec = EnvSpec("exactpsr/POMDP", functools.partial(Environment, system, observe, length))
    return env
