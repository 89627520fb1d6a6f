import pickle

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import exactpsr
from exactpsr import InputError, ModelError, environment


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observe", ["observation", "predictive", "belief"])
@pytest.mark.parametrize("name", ["tiger", "4x3", "lighthouse"])
def test_it_passes_check_env(name, observe):
    check_env(environment(name, observe=observe, episode_length=10))


def test_rewards_follow_the_hidden_state():
    env = environment("tiger")
    shown, info = env.reset(seed=0)
    assert shown == 2
    paid = set()
    for action in [0, 1, 2] * 20:
        state = info["state"]
        _, reward, _, _, info = env.step(action)
        paid.add((action, state, reward))
    assert paid == {(0, 0, -1), (0, 1, -1), (1, 0, -100), (1, 1, 10), (2, 0, 10), (2, 1, -100)}


def test_the_predictive_state_is_that_of_track_until_the_episode_is_cut():
    env = pickle.loads(pickle.dumps(environment("shuttle", observe="predictive", episode_length=30)))
    first, _ = env.reset(seed=1)
    actions = np.random.default_rng(0).integers(3, size=30)
    states, _, _, truncated, infos = zip(*map(env.step, actions), strict=True)
    tracked = exactpsr.track("shuttle", actions, [info["observation"] for info in infos])
    assert np.array([first, *states[:-1]]) == pytest.approx(tracked.states)
    assert truncated == (False,) * 29 + (True,)


def test_refusals(monkeypatch):
    with pytest.raises(ModelError, match="needs hidden states"):
        environment(exactpsr.analyze("tiger").psr.to_system())
    with pytest.raises(InputError, match="observe must be"):
        environment("tiger", observe="state")
    env = environment("tiger")
    env.reset()
    with pytest.raises(InputError, match="out of range"):
        env.step(np.array([3]))
    with pytest.raises(InputError, match="is not an action"):
        env.step(np.array([0, 1]))
    with pytest.raises(InputError, match="no options"):
        env.reset(options={"state": 1})
    monkeypatch.setattr("exactpsr.api.environment.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\.\[gymnasium\]"):
        environment("tiger")
