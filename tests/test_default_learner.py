import functools
import json

import numpy as np
import pytest

import exactpsr
from exactpsr import FloatModel, InputError, LimitError, Log
from exactpsr.formats.npz import read_npz
from exactpsr.learners import search
from exactpsr.learners.fitting import Fitter
from exactpsr.learners.hidden import Batch, EventTables, Pieces, expect, sample_batches
from exactpsr.learners.proposals import first_guess, split_gently
from exactpsr.learners.pruning import merge_twins
from exactpsr.model.alphabet import Alphabet, numbered


@functools.cache
def learned(name, steps):
    return exactpsr.learn(exactpsr.simulate(name, steps))


def error(name, model):
    return exactpsr.score(name, model, steps=5000, episode_length=5000).mean_squared


@pytest.mark.parametrize(
    "shapes", [[(3, 4, 4), (1, 4, 2)], [(3, 4, 4), (3, 4, 2)], [(3, 4, 8), (1, 4, 1)]], ids=str
)
def test_the_batched_passes_match_a_plain_filter_and_its_derivatives(shapes):
    random = np.random.default_rng(0)
    lengths = np.array([1, 7, 70, 3, 7])
    log = Log(Alphabet(numbered(3), numbered(2)), random.integers(6, size=lengths.sum()), lengths)
    model = EventTables(*map(random.random, [(2, 4), *shapes])).normalized()

    def likelihood(starts, transitions, emissions):
        total = 0.0
        for episode in np.split(log.letters, np.cumsum(lengths)[:-1]):
            for first in range(0, len(episode), 16):
                row = starts[min(first, 1)]
                for action, seen in map(log.alphabet.pair, episode[first : first + 16]):
                    arrivals = (row @ transitions[action]).reshape(-1, 4)
                    row = (arrivals * emissions[action % len(emissions)].T)[seen]
                total += np.log(row.sum())
        return total

    found, counts = expect(model, [Batch(log, Pieces.cut(log, 16))])
    assert found == pytest.approx(likelihood(*model), rel=1e-5)
    # An expected count is the derivative of the log-likelihood by the logarithm of its probability.
    for position, table in enumerate(model):
        nudge = 1e-6 * random.random(table.shape)
        nudged = [*model[:position], table * np.exp(nudge), *model[position + 1 :]]
        change = likelihood(*nudged) - likelihood(*model)
        assert change == pytest.approx((counts[position] * nudge).sum(), rel=1e-3)


@pytest.mark.parametrize("dark", [["dark"], ["dark", "dim"]])
def test_a_sign_is_remembered_through_a_long_corridor(dark):
    random = np.random.default_rng(0)
    signs = random.choice(["left", "right"], 120).tolist()
    episodes = [[sign, *random.choice(dark, random.integers(70, 141)), "door", sign] for sign in signs]
    model = exactpsr.learn(episodes).model
    for sign in ("left", "right"):
        history = [("step", seen) for seen in [sign, *["dark"] * 135, "door"]]
        assert model.predict([("step", sign)], history=history) > 0.9


@pytest.mark.parametrize("states", [1, 2])
def test_a_gentle_split_keeps_only_the_twins_that_the_log_needs(states):
    log, random = exactpsr.simulate("tiger", 8000), np.random.default_rng(0)
    fitter = Fitter(sample_batches(log, len(log), len(log), random))
    start, chosen = fitter.fit(first_guess(log, states, random), 50), np.arange(states)
    larger = fitter.fit(split_gently(start.counts, chosen, random), 50)
    merged = merge_twins(fitter, larger, chosen, prices=np.full(states, 20))
    assert (larger.model.states, merged.states) == (2 * states, 2)
    assert merged.visits.sum() == pytest.approx(len(log), rel=1e-4)


def test_an_automaton_is_learned_with_few_states(monkeypatch):
    """Its 6 states would need about 30 if the next state could not depend on the symbol."""
    for name, value in [
        ("_MIN_STEPS_TO_ANNEAL", 0),
        ("_PRECISE_WORK", 200),
        ("_ANNEALING_WORK", 2000),
        ("_MINIBATCH_STEPS", 500),
    ]:
        monkeypatch.setattr(search, name, value)
    random = np.random.default_rng(0)
    chances, targets = random.dirichlet(np.ones(7), 6), random.integers(6, size=(6, 7))
    states, symbols, likelihood = np.zeros(3000, dtype=int), [], 0.0
    for _ in range(5):
        symbols.append((random.random((3000, 1)) > chances[states].cumsum(1)).sum(1))
        likelihood += np.log(chances[states, symbols[-1]]).sum()
        states = targets[states, symbols[-1]]
    log = Log.load(np.transpose(symbols))
    model = exactpsr.learn(log).model
    predicted = exactpsr.track(model, log.actions, log.observations).probabilities
    assert len(model.final) < 12
    assert np.log(np.take_along_axis(predicted, log.observations[..., None], 2)).sum() > likelihood - 100


@pytest.mark.parametrize("name", ["tiger", "cheese", "shuttle", "lighthouse"])
def test_it_finds_the_exact_structure_and_predicts_well(name):
    result, exact = learned(name, 39_000), exactpsr.analyze(name)
    assert result.rank == exact.rank
    assert {m.memory: m.rank for m in result.memories} == {m.memory: m.rank for m in exact.memories}
    assert [m.memory for m in result.landmarks] == [m.memory for m in exact.landmarks]
    assert exactpsr.verify(name, core=result.core_tests)
    assert error(name, result.model) < 3e-4


def test_a_rank_that_the_log_cannot_confirm_is_noted():
    assert learned("tiger", 300).rank == 1
    assert any("too short" in note for note in learned("tiger", 300).notes)
    assert len(learned("tiger", 39_000).notes) == 1


def test_the_error_falls_with_more_steps():
    few, many = (error("tiger", learned("tiger", steps).model) for steps in (2000, 80_000))
    assert many < min(few / 5, 1e-4)


def test_predictions_stay_valid_and_recover_after_impossible_steps():
    system, model = exactpsr.load("cheese"), learned("cheese", 39_000).model
    nonsense = np.random.default_rng(0).integers(len(system.alphabet), size=500)
    run = exactpsr.simulate(system, 600, episode_length=600, seed=5).letters
    steps = np.divmod(np.concatenate([nonsense, run])[None], len(system.observations))
    (predictions,) = exactpsr.track(model, *steps).probabilities
    (truth,) = exactpsr.track(system, *(part[:, 500:] for part in steps)).probabilities
    assert (predictions > 0).all()
    assert predictions.sum(axis=1) == pytest.approx(1, abs=1e-12)
    assert np.square(predictions[500:] - truth)[-500:].mean() < 3e-4


@pytest.mark.parametrize("lengths", [[30_000], [1, 3, 50, 700, 9000]])
def test_long_and_mixed_episodes(lengths):
    logs = [exactpsr.simulate("tiger", 30_000 // len(lengths), episode_length=n, seed=n) for n in lengths]
    parts = (np.concatenate([getattr(log, part) for log in logs]) for part in ("letters", "lengths"))
    result = exactpsr.learn(Log(logs[0].alphabet, *parts))
    assert result.rank == 2
    assert error("tiger", result.model) < 5e-4


def test_a_policy_that_reacts_to_observations_does_not_bias_the_model():
    system, random = exactpsr.load("tiger"), np.random.default_rng(0)
    operators = FloatModel.from_system(system).operators
    beliefs, seen, steps = np.full((3000, 2), 0.5), np.zeros(3000, dtype=int), []
    for _ in range(12):
        actions = np.where(random.random(3000) < 0.2 + 0.7 * seen, 0, random.integers(3, size=3000))
        joint = np.einsum("es,eost->eot", beliefs, operators[actions])
        seen = (random.random(3000) > joint[:, 0].sum(axis=1)).astype(int)
        beliefs = joint[range(3000), seen] / joint[range(3000), seen].sum(axis=1, keepdims=True)
        steps.append(2 * actions + seen)
    result = exactpsr.learn(Log(system.alphabet, np.transpose(steps).ravel(), np.full(3000, 12)))
    assert result.rank == 2
    assert error("tiger", result.model) < 3e-4


def test_a_policy_that_acts_on_the_first_observation_does_not_bias_the_model(tmp_path):
    """A hint shows the prize's side 9 times in 10, and the policy follows it 9 times in 10."""
    random = np.random.default_rng(0)
    prize = random.random(4000) < 0.3
    hint = prize ^ (random.random(4000) < 0.1)
    choice = hint ^ (random.random(4000) < 0.1)
    table = {
        "episode": range(4000),
        "obs": np.where(hint, "hint-left", "hint-right"),
        "action": np.where(choice, "left", "right"),
        "next_obs": np.where(choice == prize, "win", "lose"),
    }
    Log.load(table).save(tmp_path / "log.csv")
    for log in (table, tmp_path / "log.csv"):
        assert exactpsr.learn(log).model.predict("left win") == pytest.approx(0.3, abs=0.04)
    blind = exactpsr.learn(table, columns="observation=next_obs")
    assert blind.model.predict("left win") == pytest.approx(0.66, abs=0.04)


@pytest.mark.parametrize(("actions", "observations", "steps"), [(1, 1, 500), (3, 4, 1), (3, 4, 8000)])
def test_logs_without_structure_have_rank_1(actions, observations, steps):
    letters = np.random.default_rng(0).integers(actions * observations, size=steps)
    result = exactpsr.learn(
        Log(Alphabet(numbered(actions), numbered(observations)), letters, np.array([steps]))
    )
    assert result.rank == 1
    assert (result.model.operators @ result.model.final).sum(axis=1) == pytest.approx(1)


def test_from_the_command_line_to_verify(run, tmp_path):
    assert run("simulate", "float-reset", "--steps", "5e3", "-o", "log.csv").exit_code == 0
    result = run("learn", "log.csv", "-o", "model.npz")
    assert "landmarks: 1\n" in result.stdout
    assert "assumed to depend only on" in result.stderr
    verdict = run("verify", "float-reset", "model.npz")
    assert verdict.exit_code == 1
    assert "refuted" in verdict.stdout.lower()

    saved = "\ufeffMy log;;\r\n" + (tmp_path / "log.csv").read_text().replace(",", ";").replace(
        "\n", ",0\r\n"
    )
    (tmp_path / "saved.csv").write_text(saved.replace("observation,0", "Observation"), "utf-8", newline="")
    record = json.loads(run("learn", "saved.csv", "-o", "again.npz", "--json").stdout)
    assert (record["steps"], record["episodes"], record["landmarks"]) == (5000, 250, ["1"])
    assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "model.npz").read_bytes()


def test_a_learned_model_is_tested_and_asked(run, tmp_path):
    (tmp_path / "train.txt").write_text("a b\n" * 300 + "a a\n" * 100)
    (tmp_path / "test.txt").write_text("a a\na b\n")
    learn = "learn", "train.txt", "--sequences", "--test", "test.txt"
    loss = json.loads(run(*learn, "-o", "model.npz", "--json").stdout)["test_log_loss"]
    model = FloatModel.load(tmp_path / "model.npz")
    assert loss == pytest.approx(-np.log(model.predict("a a") * model.predict("a b")) / 4)
    assert loss == model.log_loss(tmp_path / "test.txt", sequences=True)
    assert f"test log loss: {loss:.5g}" in run(*learn).stdout
    chance = float(run("predict", "model.npz", "b", "--history", "a").stdout)
    assert chance == exactpsr.predict(model, "b", "a") == pytest.approx(0.75, abs=0.01)

    (tmp_path / "test.txt").write_text("a c\n")
    assert "training log lacks (c): declare all of them with --observations" in run(*learn).stderr
    assert run(*learn, "--observations", "a,b,c").exit_code == 0


def test_a_log_loss_does_not_renumber_observations():
    coin = FloatModel.from_arrays([1.0], [[[[1.0]], [[0.0]]]], [1.0], ["toss"], ["0", "2"])
    assert (coin.log_loss([0, 0]), coin.log_loss([0, 2])) == (0, np.inf)
    with pytest.raises(InputError, match="'1' is not an observation"):
        coin.log_loss([0, 1])


@pytest.mark.parametrize(
    "declaration", [["--actions", "float, reset", "--observations", "2"], ["--names-from", "float-reset"]]
)
def test_names_that_the_log_never_shows_can_be_declared(run, tmp_path, declaration):
    (tmp_path / "log.csv").write_text("episode,action,observation\n" + "0,reset,1\n" * 50)
    result = run("learn", "log.csv", "-o", "model.npz", *declaration)
    assert "taken fewer than 10 times: float" in result.stderr
    model = read_npz(tmp_path / "model.npz")
    assert model.alphabet == exactpsr.load("float-reset").alphabet
    assert 0 < model.predict("reset 0") < 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "log.csv"], "is also the input"),
        (["-o", "model.json"], "saved as .npz"),
        (["-o", "absent/model.npz"], "folder does not exist"),
        (["--seed", "-1"], "the seed must be"),
        (["--actions", "a,a"], "more than one action"),
        (["--actions", "2", "--names-from", "tiger"], "not both"),
    ],
)
def test_bad_options(run, tmp_path, arguments, message):
    (tmp_path / "log.csv").write_text("episode,action,observation\n0,0,0\n")
    result = run("learn", "log.csv", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_what_cannot_be_learned_from():
    with pytest.raises(InputError, match="a log is a path"):
        exactpsr.learn(3)
    with pytest.raises(LimitError, match="pairs of an action and an observation"):
        exactpsr.learn(Log(Alphabet(numbered(200), numbered(200)), np.array([0]), np.array([1])))
