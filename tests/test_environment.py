import pickle

import gymnasium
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


def corridor(state, action):
    """Three steps lead to the goal, which looks like every other place."""
    yield 1, state + 1, "end", 1, state == 2


@pytest.mark.parametrize("saved", [False, True])
def test_an_episode_terminates_on_the_step_that_is_done(saved, tmp_path):
    system = exactpsr.System.from_function(corridor, 0, ["go"])
    system.save(tmp_path / "corridor.json")
    env = environment(tmp_path / "corridor.json" if saved else system)
    env.reset(seed=0)
    assert [env.step(0)[1:3] for _ in range(3)] == [(1, False), (1, False), (1, True)]


def test_a_task_that_is_never_done_does_not_terminate():
    env = environment(exactpsr.System.from_function(lambda state, action: [(1, 0, "end", 1)], 0, ["go"]))
    env.reset(seed=0)
    assert not env.step(0)[2]


@pytest.mark.parametrize("observe", ["observation", "predictive", "belief"])
def test_a_reset_gives_the_first_observation(observe):
    system = exactpsr.System.from_function(corridor, {0: 0.5, 2: 0.5}, ["go"], observe_reset=str)
    env = environment(system, observe=observe, episode_length=1)
    check_env(environment(system, observe=observe))
    outcomes = {(env.reset(seed=seed)[1]["observation"], *env.step(0)[1:4]) for seed in range(20)}
    far, near = map(system.observations.index, "02")
    assert outcomes == {(far, 1, False, True), (near, 1, True, True)}


def test_gymnasium_makes_copies():
    spec = environment("tiger").spec
    assert gymnasium.make(spec, render_mode=None).reset(seed=0)[0] == 2
    assert gymnasium.make_vec(spec, 3).reset(seed=0)[0].tolist() == [2, 2, 2]
    with pytest.raises(InputError, match="draws nothing"):
        spec.entry_point(render_mode="human")
