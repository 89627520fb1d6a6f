"""`track` and `Tracker` agree with exact predictions, by every route that the filters take."""

import numpy as np
import pytest
from hypothesis import given, settings

import exactpsr
from exactpsr import (
    ImpossibleHistoryError,
    LimitError,
    ModelError,
    SequenceError,
    System,
    Tracker,
    limits,
    track,
)
from exactpsr.model.filtering import DenseFilter, SparseFilter, filter_of
from exactpsr.model.floats import FloatSystem
from exactpsr.model.logs import Episodes
from exactpsr.testing import systems


def ring(size):
    """A walk round a ring, on which each observation names a pair of places."""
    return System.from_function(
        lambda state, action: {((state + move) % size, (state + move) % size // 2): "1/2" for move in (0, 1)},
        0,
        ["go"],
    )


@settings(max_examples=15)
@given(systems())
def test_probabilities_and_states_are_the_exact_ones(system):
    log = exactpsr.simulate(system, 11, episode_length=4)
    tracked, tracker = track(system, log.actions, log.observations), Tracker(system)
    assert tracked.core_tests == tracker.core_tests == exactpsr.analyze(system).core_tests
    for episode, length in enumerate(log.lengths):
        steps = list(zip(log.actions[episode], log.observations[episode], strict=True))
        tracker.reset()
        for t, (action, observation) in enumerate(steps[:length]):
            true = [float(system.predict([(action, o)], steps[:t])) for o in system.observations]
            state = [float(system.predict(test, steps[:t])) for test in tracked.core_tests]
            assert tracked.probabilities[episode, t] == pytest.approx(true) == tracker.predict(action)
            assert tracked.states[episode, t] == pytest.approx(state) == tracker.state
            assert tracked.beliefs[episode, t] == pytest.approx(tracker.belief)
            tracker.update(action, observation)
    assert not any(array[2, 3].any() for array in (tracked.probabilities, tracked.states, tracked.beliefs))


@pytest.mark.parametrize("lengths", [[3000], [3] * 1000, [1, 1200, 0, 700, *[40] * 20], [0]])
@pytest.mark.parametrize("name", ["4x3", "network", "lighthouse"])
def test_both_filters_match_a_plain_loop_even_on_steps_that_cannot_happen(name, lengths):
    system = exactpsr.load(name)
    model, expected = FloatSystem.from_system(system), []
    # Cutting one run into episodes makes some steps impossible, and a model then stays in its state.
    letters = exactpsr.simulate(system, 3000, episode_length=3000).letters[: sum(lengths)]
    for episode in np.split(letters, np.cumsum(lengths)):
        state = model.initial
        for action, observation in map(system.alphabet.pair, episode):
            moved = state @ model.operators[action]
            expected.append(moved.sum(axis=1))
            if expected[-1][observation]:
                state = moved[observation] / expected[-1][observation]
    episodes = Episodes(system.alphabet, letters, np.array(lengths))
    for follower in [DenseFilter(model)] + [SparseFilter(system)] * (max(lengths) < 2000):
        np.testing.assert_allclose(follower.predictions(episodes).ravel(), np.ravel(expected), atol=1e-12)


def test_an_export_gives_distributions_over_100_000_steps():
    log = exactpsr.simulate("4x3", 100_000, episode_length=100_000)
    export = exactpsr.analyze("4x3", memory=0).psr.to_floats()
    assert DenseFilter(export).predictions(log).min() < 0
    true, tracked = (track(model, log.actions, log.observations) for model in ("4x3", export))
    assert tracked.probabilities.min() == 0 < tracked.largest_correction < 1e-10
    assert np.abs(tracked.probabilities.sum(axis=2) - 1).max() < 1e-15
    assert np.abs(tracked.probabilities - true.probabilities).max() < 1e-10
    assert np.abs(tracked.states - true.states).max() < 1e-10


def test_a_large_model_stays_sparse(monkeypatch):
    system = ring(1000)
    assert isinstance(filter_of(system), SparseFilter)
    log = exactpsr.simulate(system, 200)
    tracked = track(system, None, log.observations)
    assert np.count_nonzero(tracked.beliefs, axis=2).max() == 2
    assert tracked.probabilities.sum(axis=2) == pytest.approx(1)
    monkeypatch.setattr(limits, "TRACKED_ENTRIES", 1000)
    with pytest.raises(LimitError, match="track fewer steps"):
        track(system, None, log.observations)


def test_lists_names_and_padding_are_the_same_episodes():
    padded = track("tiger", np.array([[0, 0], [1, -1]]), np.array([[0.0, 1.0], [1.0, -1.0]])).probabilities
    named = track("tiger", [["listen", 0], ["open-left"]], [["tiger-left", "tiger-right"], [1]])
    rows = (np.array([np.array(first), np.array([1])], dtype=object) for first in ([0, 0], [0, 1]))
    assert np.array_equal(track("tiger", *rows).probabilities, padded)
    assert np.array_equal(named.probabilities, padded)
    assert np.array_equal(track("tiger", [0, 0], [0, 1]).probabilities, padded[0])


def test_a_log_with_its_names_in_another_order_is_lined_up():
    log = exactpsr.simulate("cheese", 50)
    actions, observations = (names[::-1] for names in (log.alphabet.actions, log.alphabet.observations))
    alphabet = type(log.alphabet)(actions, observations)
    turned = Episodes(alphabet, len(alphabet) - 1 - log.letters, log.lengths)
    first, second = (track("cheese", each.actions[1:], each.observations[1:]) for each in (log, turned))
    assert np.array_equal(first.probabilities, second.probabilities)


@pytest.mark.parametrize(
    ("actions", "observations", "message"),
    [
        ([[0, 0]], [[0, 0, 0]], "has shape"),
        ([[0, 3]], [[0, 0]], r"actions\[.*1\] is 3"),
        ([0.5], [0], "is 0.5"),
        (["hark"], [0], "'hark' is not an action"),
        ([[0, -1, 0]], [[0, -1, 0]], "only after its end"),
        ([[0, 0]], [[0, -1]], "as many actions as observations"),
        (None, [0], "give the actions"),
        (0, 0, "has shape"),
    ],
)
def test_bad_arrays(actions, observations, message):
    with pytest.raises(SequenceError, match=message):
        track("tiger", actions, observations)


@pytest.mark.parametrize("model", ["lighthouse", exactpsr.analyze("lighthouse").psr.to_floats()])
def test_an_impossible_step_is_named(model):
    with pytest.raises(ImpossibleHistoryError, match=r"episode 1 .* step 2, \w+ flash,"):
        track(model, None, [[0, 0, 0], [0, 0, 1]])
    with pytest.raises(ImpossibleHistoryError, match="flash has probability 0"):
        Tracker(model).update(0, "flash")


def test_a_float_model_has_no_beliefs():
    with pytest.raises(ModelError, match="hidden states"):
        _ = track(exactpsr.analyze("tiger").psr.to_floats(), [0], [0]).beliefs


@pytest.mark.parametrize("one", [np.array(1), np.array([1]), np.array([[1.0]]), np.True_])
def test_a_tracker_and_a_policy_take_samples_in_arrays(one):
    tracker = exactpsr.Tracker("tiger")
    tracker.update(one * 0, one)
    assert tracker.belief == pytest.approx([0.15, 0.85])
    assert (exactpsr.simulate("tiger", 5, policy=lambda history: one).actions == 1).all()


@pytest.mark.parametrize("choice", [np.array([0]), np.array([1.0])])
def test_the_only_action_is_chosen_by_position_or_probability(choice):
    assert len(exactpsr.simulate("lighthouse", 5, policy=choice)) == 5
