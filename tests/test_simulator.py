import itertools

import numpy as np
import pytest
from scipy.stats import poisson

import exactpsr
from exactpsr import InputError, LimitError, ModelError, System
from exactpsr.experiment import simulator
from exactpsr.model.predictions import prediction


@pytest.mark.parametrize("name", ["tiger", "4x3", "float-reset"])
def test_frequencies_match_the_exact_probabilities(name):
    system = exactpsr.load(name)
    episodes = exactpsr.simulate(system, 600_000, episode_length=3).letters.reshape(-1, 3)
    letters = len(system.alphabet)
    counts = np.bincount(episodes @ [letters**2, letters, 1], minlength=letters**3)
    words = itertools.product(range(letters), repeat=3)
    chances = np.array([float(prediction(system, word)) for word in words]) / len(system.actions) ** 3
    expected = chances * len(episodes)
    assert np.minimum(poisson.cdf(counts, expected), poisson.sf(counts - 1, expected)).min() > 1e-7


def test_few_long_episodes_take_the_same_steps_as_the_vectorised_walk(monkeypatch):
    one_by_one = exactpsr.simulate("network", 3000, episode_length=1000)
    monkeypatch.setattr(simulator, "_MIN_EPISODES_SIDE_BY_SIDE", 0)
    assert (exactpsr.simulate("network", 3000, episode_length=1000).letters == one_by_one.letters).all()


def test_the_seed_fixes_the_log():
    first, again, other = (exactpsr.simulate("paint", 500, seed=seed).letters for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize(
    ("steps", "length", "lengths"), [(45, 20, [20, 20, 5]), ("1e1", 10**30, [10]), (2.0, 1, [1, 1])]
)
def test_episode_lengths(steps, length, lengths):
    log = exactpsr.simulate("tiger", steps, episode_length=length)
    assert (log.lengths.tolist(), len(log)) == (lengths, sum(lengths))


def test_a_chance_too_small_for_a_draw_does_not_leak_into_the_next_row():
    tiny = "1/10000000000000000000000"
    system = System.from_arrays([[[f"1 - {tiny}", tiny], [0, 1]]], [[[1, 0], [0, 1]]], [1, 0])
    assert not exactpsr.simulate(system, 1000).letters.any()


@pytest.mark.parametrize("steps", [0, -5, 1.5, "many", "nan", "1e999999999", None, True])
def test_bad_counts_are_refused(steps):
    with pytest.raises(InputError, match="the number of steps must be a whole number"):
        exactpsr.simulate("tiger", steps)


def test_what_cannot_be_simulated():
    with pytest.raises(LimitError, match="steps"):
        exactpsr.simulate("tiger", 10**12)
    with pytest.raises(ModelError, match="--set p="):
        exactpsr.simulate("tiger-p", 10)


def test_a_psr_under_a_policy_gives_the_exact_frequencies():
    psr = exactpsr.analyze("tiger").psr.to_system()
    log = exactpsr.simulate(psr, 40_000, episode_length=2, policy={"listen": 0.75, "open-left": 0.25})
    assert np.mean(log.actions == 0) == pytest.approx(0.75, abs=0.01)
    listened = log.observations[(log.actions == 0).all(axis=1)]
    assert np.mean(listened[:, 0] == listened[:, 1]) == pytest.approx(0.745, abs=0.015)


def test_a_policy_sees_its_own_episode():
    def policy(history):
        return "open-left" if history[-1:] == (("listen", "tiger-right"),) else "listen"

    log = exactpsr.simulate("tiger", 600, policy=policy)
    assert np.array_equal(log.actions[:, 1:], (log.actions[:, :-1] == 0) & (log.observations[:, :-1] == 1))


def test_a_policy_may_return_an_array_with_no_axes():
    assert (exactpsr.simulate("tiger", 40, policy=lambda history: np.array(2)).actions == 2).all()


@pytest.mark.parametrize("policy", ["run", 3, [0.5, 0.5], [1, 1, 1], [2, -1, 0], lambda history: None])
def test_bad_policies_are_refused(policy):
    with pytest.raises(InputError, match="the policy"):
        exactpsr.simulate("tiger", 10, policy=policy)


def test_names_missing_from_a_saved_log_are_noted(run):
    assert "never shows flash" in run("simulate", "lighthouse", "--steps", "5", "-o", "log.csv").stderr
    assert not run("simulate", "lighthouse", "--steps", "6", "-o", "log.csv").stderr
