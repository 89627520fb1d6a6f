"""Scores equal their closed forms, their intervals cover, and faults are counted."""

import json
import math
import pickle

import numpy as np
import pytest

import exactpsr
from exactpsr import ImpossibleHistoryError, InputError, LimitError, ModelError, System, score
from exactpsr.experiment import scoring

COIN = System.from_arrays([[[1]]], [[["1/4", "3/4"]]], [1])


def divergence(true, claimed):
    return sum(p * math.log(p / q) for p, q in zip(true, claimed, strict=True) if p)


def always(*chances):
    return lambda actions, observations: np.tile(chances, (*actions.shape, 1))


def test_a_coin_has_closed_forms():
    result = score(COIN, lambda history, action: [0.5, 0.5], steps=100, episode_length=5)
    loss = divergence([0.25, 0.75], [0.5, 0.5])
    assert result.excess_log_loss == pytest.approx(loss)
    assert result.excess_log_loss.interval == pytest.approx((loss, loss))
    assert result.mean_squared.by_step == pytest.approx([1 / 16] * 5)
    assert result.no_memory == result.last_step == (0, 0)
    assert not result.faults


def test_the_second_listen_has_a_closed_form():
    result = score("tiger", always(0.5, 0.5), policy="listen", steps=200, episode_length=2)
    assert result.excess_log_loss.by_step == pytest.approx([0, divergence([0.745, 0.255], [0.5, 0.5])])
    assert result.mean_squared.by_step == pytest.approx([0, 0.245**2])
    assert result.last_step == (0, 0)
    assert (len(result.worst.history), result.worst.action) == (1, "listen")
    assert sorted(result.worst.true.values()) == pytest.approx([0.255, 0.745])


def test_the_baselines_have_closed_forms():
    result = score("lighthouse", "lighthouse", steps=120, episode_length=12)
    # One step in six flashes, and one in four or five of those after a dark step.
    assert result.no_memory == pytest.approx((math.log(6) - 5 / 6 * math.log(5), 5 / 36))
    assert result.last_step == pytest.approx(((5 * math.log(5) - 4 * math.log(4)) / 6, 2 / 15))


@pytest.mark.parametrize("name", ["4x3", "network"])
def test_the_truth_scores_zero_in_every_form(name, tmp_path):
    system = exactpsr.load(name)
    psr = exactpsr.analyze(system).psr
    psr.save(tmp_path / "psr.npz")

    def by_name(history, action):
        return {o: system.predict([(action, o)], history) for o in system.observations}

    def batch(a, o):
        return exactpsr.track(system, a, o).probabilities

    forms = [system, psr, psr.to_system(), tmp_path / "psr.npz", exactpsr.learn_from_oracle(system), by_name]
    for candidate in [*forms, batch]:
        result = score(system, candidate, candidate is batch, steps=60, episode_length=6)
        assert max(result.excess_log_loss, result.mean_squared) < 1e-10
    assert score(tmp_path / "psr.npz", system).excess_log_loss < 1e-10
    assert score(system, system).excess_log_loss.interval == (0, 0)


def test_a_candidate_is_matched_by_name():
    T, O, start = exactpsr.load("tiger").to_arrays()
    names = {"actions": ["open-right", "open-left", "listen"], "observations": ["tiger-right", "tiger-left"]}
    turned = System.from_arrays(T[::-1], O[::-1, :, ::-1], start, **names)
    assert score("tiger", turned, steps=500).mean_squared < 1e-30
    assert score("tiger", turned, steps=500, by_position=True).mean_squared > 1e-3


def test_a_ragged_log_scores_alike_in_groups_and_from_a_file(tmp_path, monkeypatch):
    log, flat = exactpsr.simulate("cheese", 330, episode_length=40), [1 / 7] * 7
    log.save(tmp_path / "log.csv")
    whole = score("cheese", lambda history, action: flat, log=log)
    monkeypatch.setattr(scoring, "_SCORED_GROUP_ENTRIES", 700)
    parts = score("cheese", always(*flat), log=tmp_path / "log.csv")
    assert parts.excess_log_loss.by_step == pytest.approx(whole.excess_log_loss.by_step)
    assert parts.mean_squared.interval == pytest.approx(whole.mean_squared.interval)
    assert (parts.last_step, parts.worst, parts.steps) == (pytest.approx(whole.last_step), whole.worst, 330)


def test_a_log_may_have_numbers_for_names_and_no_actions(tmp_path):
    (tmp_path / "log.csv").write_text("run,light\n" + "1,0\n" * 5 + "1,1\n")
    result = score(
        "lighthouse", always(0.5, 0.5), log=tmp_path / "log.csv", columns="episode=run,observation=light"
    )
    assert (result.steps, result.excess_log_loss) == (6, pytest.approx(math.log(2)))


def test_intervals_cover_at_their_stated_rate():
    system, candidate = exactpsr.load("tiger"), always(0.5, 0.5)

    def expected(history):
        """The sum of the losses up to step 3, averaged over what follows the history."""
        total = 0
        for action in system.actions if len(history) < 3 else ():
            true = [float(system.predict([(action, o)], history)) for o in (0, 1)]
            later = sum(true[o] * expected([*history, (action, o)]) for o in (0, 1))
            total += (divergence(true, [0.5, 0.5]) + later) / 3
        return total

    overall, second = expected([]) / 3, divergence([0.745, 0.255], [0.5, 0.5]) / 9
    options = {"steps": 600, "episode_length": 3, "confidence": 0.8}
    losses = [score(system, candidate, seed=seed, **options).excess_log_loss for seed in range(400)]
    # Three standard errors of a rate of 0.8 over 400 seeds are 0.06.
    assert 0.74 < np.mean([low <= overall <= high for low, high in (x.interval for x in losses)]) < 0.86
    assert (
        0.74
        < np.mean([low <= second <= high for low, high in (x.by_step_interval[1] for x in losses)])
        < 0.86
    )


@pytest.mark.parametrize(
    ("chances", "counts", "loss", "error"),
    [
        ((0.5, 1.5), (0, 0, 10, 0), 0, 5 / 16),
        ((0, 1), (0, 10, 0, 0), math.inf, 1 / 16),
        ((-0.25, 1.25), (10, 10, 0, 0), math.inf, 1 / 4),
        ((math.nan, 1), (0, 10, 0, 10), math.inf, math.inf),
        ((1e200, 3e200), (0, 0, 10, 0), 0, math.inf),
    ],
)
def test_faults_are_counted_and_shown(chances, counts, loss, error):
    result = score(COIN, always(*chances), steps=10, episode_length=2)
    faults = result.faults
    assert (faults.negative, faults.zero, faults.unnormalised, faults.not_finite) == counts
    assert (result.excess_log_loss, result.mean_squared) == pytest.approx((loss, error))
    assert (
        str(result).count("10 predictions")
        == result._repr_html_().count("10 predictions")
        == sum(counts) / 10
    )
    assert "with faults" in repr(pickle.loads(pickle.dumps(result)))


def test_one_episode_has_an_interval_and_a_caution():
    result = score("tiger", always(0.5, 0.5), steps=5000, episode_length=5000)
    low, high = result.excess_log_loss.interval
    assert 0 < low < result.excess_log_loss < high < 2 * low
    assert result.mean_squared.by_step_interval[7].tolist() == [0, math.inf]
    assert "one episode" in result.notes[0]


def test_an_answer_with_labels_is_read_by_them():
    class Series(list):
        def items(self):
            return zip(["1", "0"], self, strict=True)

    assert score(COIN, lambda history, action: Series([0.75, 0.25]), steps=5).mean_squared == 0


def test_functions_get_names_or_positions():
    seen = []

    def predict(history, action):
        seen.append((history, action))
        return {"dark": 0.5, 1: 0.5}

    score("lighthouse", predict, steps=2, indices=True, policy=lambda history: seen.append(history) or 0)
    assert seen == [(), ((0, 0),), ((), 0), (((0, 0),), 0)]
    score("lighthouse", predict, steps=2)
    (action,) = exactpsr.load("lighthouse").actions
    assert seen[-1] == (((action, "dark"),), action)


@pytest.mark.parametrize(
    ("candidate", "options", "error", "message"),
    [
        (lambda h, a: [1], {}, InputError, "history 'ε'.* not a number for each observation"),
        (lambda h, a: None, {}, InputError, "None is not a number"),
        (lambda h, a: {"roar": 1}, {}, InputError, "'roar' is not an observation"),
        (lambda h, a: [0.5j, 1], {}, InputError, "complex"),
        (lambda h, a: 1 / len(h), {}, ZeroDivisionError, "after the history 'ε'"),
        (lambda a, o: a, {"batch": True}, InputError, r"is \(1000, 50, 2\)"),
        (
            lambda h, a: [1, 0],
            {"steps": 10**4 + 1, "episode_length": 10**4 + 1},
            LimitError,
            "batch predictor",
        ),
        (lambda h, a: [1, 0], {"by_position": True}, InputError, "goes with a model"),
        ("tiger", {"batch": True}, InputError, "goes with a function"),
        ("tiger", {"indices": True}, InputError, "goes with a function"),
        (always(0.5, 0.5), {"indices": True}, InputError, "always gets positions"),
        ("tiger", {"confidence": 95}, InputError, "between 0 and 1"),
        ("tiger", {"log": "log.csv", "seed": 0}, InputError, "already has its episodes"),
        ("cheese", {}, ModelError, "the candidate has 4"),
        ("tiger-p", {}, ModelError, "needs numbers"),
    ],
)
def test_refusals(candidate, options, error, message):
    with pytest.raises(error, match=message):
        score("tiger", candidate, **options)


def test_what_cannot_be_the_truth():
    with pytest.raises(InputError, match="first argument is the true model"):
        score(always(0.5, 0.5), COIN)
    with pytest.raises(ModelError, match="cannot serve as the truth"):
        score(exactpsr.FloatModel.from_arrays([1], [[[[0.5]], [[0.6]]]], [1]), COIN)
    with pytest.raises(ImpossibleHistoryError, match="episode 0"):
        score(System.from_arrays([[[1]]], [[[1, 0]]], [1]), COIN, log=exactpsr.simulate(COIN, 20))


def test_the_command(run, tmp_path):
    source = (
        "def sure(history, action): return [1, 0]\ndef listen(history): return 0\nfail = lambda h, a: 1 / 0\n"
    )
    (tmp_path / "mine.py").write_text(source)
    result = run("score", "tiger", "mine.py:sure", "--policy", "mine.py:listen", "--steps", 100, "--json")
    record = json.loads(result.stdout)
    assert (result.exit_code, record["excess_log_loss"], record["faults"]["zero"]) == (0, "inf", 100)
    assert record["mean_squared_by_step"][0] == 0.25
    result = run("score", "tiger-p", "tiger-p", "--set", "p=3/4", "--steps", 100, "--plot", "a.png")
    assert "Estimated, not proved" in result.stdout
    assert "verified" not in result.stdout
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    for name, message in [
        (":fail", "line 3: ZeroDivisionError"),
        (":absent", "no function"),
        ("", "which function"),
    ]:
        result = run("score", "tiger", f"mine.py{name}")
        assert result.exit_code == 2
        assert message in result.stderr


def test_the_true_log_loss_is_the_floor_of_a_log_loss():
    assert exactpsr.score("lighthouse", "lighthouse", steps=12).true_log_loss == 0
    log, truth = exactpsr.simulate("tiger", 20_000), exactpsr.FloatModel.from_system(exactpsr.load("tiger"))
    result = exactpsr.score("tiger", lambda history, action: [0.5, 0.5], log=log)
    assert result.true_log_loss + result.excess_log_loss == pytest.approx(np.log(2))
    assert result.to_record()["true_log_loss"] == pytest.approx(truth.log_loss(log), abs=0.005)


def test_a_network_is_known_by_its_forward_and_its_logits_get_a_hint():
    class Network:
        def __call__(self, *arguments):
            return self.forward(*arguments)

        def forward(self, actions, observations):
            return np.full((*actions.shape, 2), np.log(0.5))

    result = exactpsr.score("tiger", Network(), steps=5000)
    assert result.excess_log_loss == np.inf
    assert "return their softmax" in result.notes[0]


def test_a_log_may_have_as_many_observations_as_its_model(tmp_path):
    ring = exactpsr.System.from_function(lambda state, action: [(1, (state + 1) % 1100, state)], 0, ["go"])
    exactpsr.simulate(ring, 1100, episode_length=1100).save(tmp_path / "log.csv")
    assert exactpsr.score(ring, ring, log=tmp_path / "log.csv").excess_log_loss == 0
