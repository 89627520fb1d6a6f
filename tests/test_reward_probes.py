"""Probes turn rewards into observations, with the same exact probabilities in a model and a candidate."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from flint import fmpq

from exactpsr import FloatModel, LimitError, ModelError, System, load
from exactpsr.model.float_process import explicit_process
from exactpsr.model.matching import matched
from exactpsr.model.predictions import prediction
from exactpsr.verification.bounds.lower import ExactCandidate
from exactpsr.verification.reward_probes import probed_candidate, probed_model, reward_scale

T = [[[0.5, 0.5], [0.25, 0.75]], [[0, 1], [1, 0]]]
O = [[[0.5, 0.25, 0.25], [0, 0.125, 0.875]], [[1, 0, 0], [0.5, 0.5, 0]]]
R = [[3, -6], [0, 1]]


def rewarded(rewards=R):
    """A model whose entries are all floats, and itself as a candidate."""
    system = System.from_arrays(T, O, [0.25, 0.75], rewards=rewards)
    vectors = [[float(vector.get(state, 0)) for state in range(2)] for vector in system.expected_rewards]
    return system, replace(FloatModel.from_system(system), rewards=np.array(vectors))


@pytest.mark.parametrize("largest", ["1/1000", "7/8", "8/7", "1", "-6", "1023", "1024"])
def test_the_scale_is_a_little_above_every_reward(largest):
    scale = fmpq(2) ** reward_scale(rewarded([[0, largest], ["1/100000", 0]])[0])
    assert abs(fmpq(largest)) <= scale <= 4 * abs(fmpq(largest))


def test_a_probe_gives_the_expected_reward_and_ends_the_episode():
    system, _ = rewarded()
    probed = probed_model(system, 3)
    reward = sum(system.start[state] * value for state, value in system.expected_rewards[0].items())
    assert reward
    for answer, chance in [("reward+", fmpq(1, 2) + reward / 16), ("reward-", fmpq(1, 2) - reward / 16)]:
        steps = [("reward:0", answer), ("1", "reward+"), ("reward:1", "reward+")]
        assert [prediction(probed, probed.alphabet.word(steps[:end])) for end in (1, 2, 3)] == [chance] * 3
    assert (probed.rewards, len(probed.states), probed.final) == (None, 3, dict.fromkeys(range(3), 1))
    for each in probed.dynamics:
        assert (each.transitions.shape, each.emissions.shape) == (
            (3, len(each.targets)),
            (len(each.targets), 5),
        )


def test_a_right_candidate_has_the_probabilities_of_the_probed_model():
    system, candidate = rewarded()
    probed, arrays = probed_model(system, 3), probed_candidate(system, candidate, 3)
    assert (arrays.actions, arrays.observations) == (probed.actions, probed.observations)
    claimed = ExactCandidate(explicit_process(arrays))
    for word in [(), *product(range(len(probed.alphabet)), repeat=2)]:
        assert claimed.probability(word) == prediction(probed, word)


@pytest.mark.parametrize("part", ["rewards", "final"])
def test_entries_that_a_probe_would_round_are_refused(part):
    system, candidate = rewarded()
    values = getattr(candidate, part).copy()
    values.flat[0] = 5e-324
    with pytest.raises(ModelError, match="limits of floats"):
        probed_candidate(system, replace(candidate, **{part: values}), 3)


def test_what_cannot_be_probed_is_refused(set_limits):
    system, candidate = rewarded()
    with pytest.raises(ModelError, match="array rewards"):
        probed_candidate(system, replace(candidate, rewards=None), 3)
    with pytest.raises(ModelError, match="needs numbers"):
        reward_scale(load("tiger-p"))
    entries = probed_candidate(system, candidate, 3).operators.size
    set_limits(FLOAT_ENTRIES=entries - 1)
    with pytest.raises(LimitError, match=str(entries)):
        probed_candidate(system, candidate, 3)


@pytest.mark.parametrize(("actions", "observations"), [([1, 0], [0, 1, 2]), ([0, 1], [1, 2, 0])])
def test_matching_puts_steps_and_rewards_back_in_the_order_of_the_model(actions, observations):
    names = {"actions": ["a", "b"], "observations": ["x", "y", "z"]}
    system = System.from_arrays(T, O, **names)
    shuffled = System.from_arrays(
        np.array(T)[actions],
        np.array(O)[actions][:, :, observations],
        rewards=R,
        actions=np.array(names["actions"])[actions],
        observations=np.array(names["observations"])[observations],
    )
    floats = replace(FloatModel.from_system(shuffled), rewards=np.array(R, dtype=float)[actions])
    exact, floats = matched(shuffled, system.alphabet), matched(floats, system.alphabet)
    for restored in (FloatModel.from_system(exact), floats):
        assert (restored.actions, restored.observations) == (system.actions, system.observations)
        assert np.array_equal(restored.operators, FloatModel.from_system(system).operators)
    assert (exact.rewards, floats.rewards.tolist()) == (None, R)
    in_place = matched(FloatModel.from_system(shuffled), system.alphabet, by_position=True)
    assert np.array_equal(in_place.operators, FloatModel.from_system(shuffled).operators)


def test_only_float_arrays_with_reversed_counts_look_swapped():
    def blank(actions, observations):
        return System.from_arrays([[[1]]] * actions, [[np.eye(observations)[0]]] * actions)

    with pytest.raises(ModelError, match="2 actions and 3 observations, and the candidate the reverse"):
        matched(FloatModel.from_system(blank(3, 2)), blank(2, 3).alphabet)
    for other in (blank(3, 2), FloatModel.from_system(blank(3, 3))):
        with pytest.raises(ModelError, match="but the candidate has 3"):
            matched(other, blank(2, 3).alphabet)
    assert matched(FloatModel.from_system(blank(2, 2)), blank(2, 2).alphabet).operators.shape[:2] == (2, 2)
