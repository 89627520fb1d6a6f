import json
from dataclasses import replace

import numpy as np
import pytest

import exactpsr
from exactpsr import limits
from exactpsr.api.crosscheck import Crosscheck
from exactpsr.experiment.crosscheck import LEARNERS, Examiner, Trial
from exactpsr.report import drawing

QUICK = ["--test-steps", "500"]


def test_the_error_measure_is_a_mean_over_steps_and_observations():
    examiner = Examiner(exactpsr.load("lighthouse"), 600)
    assert examiner.error(np.tile([1.0, 0.0], (600, 1))) == pytest.approx(1 / 6)


def test_a_proved_bound_is_never_printed_rounded_down():
    trial = Trial("oracle-psr", error=0.0, queries=8, verdict="verified", bound=3.141e-13)
    assert "verified within 3.15e-13" in str(Crosscheck("tiger", 2, {"ε": 2}, (trial,)))


def test_every_learner_is_judged_at_every_size(run):
    result = run("crosscheck", "float-reset", "--steps", "1e3,5000", "--json", *QUICK)
    records = list(map(json.loads, result.stdout.splitlines()))
    expected = [(name, n) for name in LEARNERS for n in ([None] if "oracle" in name else [1000, 5000])]
    assert [(record["learner"], record["steps"]) for record in records] == expected
    for record in records:
        assert (record["exact_rank"], record["exact_landmarks"]) == (5, ["1"])
        if record["steps"] is None:
            assert (record["truly_core"], record["verdict"]) == (True, "verified")
            assert record["error"] < 1e-20
        else:
            assert record["truly_core"] is False
            assert 0 < record["error"] < 0.2


def test_tests_that_are_truly_core_are_marked():
    check = exactpsr.crosscheck("tiger", 20_000, learners=["default"], test_steps=500)
    (trial,) = check.trials
    assert (trial.rank, trial.landmarks, trial.truly_core) == (2, [], True)
    assert str(check).splitlines()[3].split()[:8] == [
        "default",
        "20,000",
        "0",
        "2",
        "2",
        "2,2",
        "none",
        "yes",
    ]


def test_a_rounded_model_is_judged_by_its_rank_within_rounding():
    random = np.random.default_rng(0)
    left, right, emissions = (random.dirichlet(np.ones(n), m) for n, m in ((2, 6), (6, 2), (2, 6)))
    system = exactpsr.System.from_arrays([left @ right], [emissions], right[0])
    check = exactpsr.crosscheck(system, learners="oracle-psr", test_steps=10)
    assert (check.rank, check.trials[0].rank, check.trials[0].truly_core) == (2, 2, True)
    assert exactpsr.track(system, [0], [0]).states.shape == (1, 2)


def test_the_right_number_of_wrong_tests_is_not_core():
    system = exactpsr.load("tiger")
    blind = tuple(map(system.alphabet.steps, system.alphabet.words("ε, open-left tiger-left")))
    result = replace(exactpsr.learn(exactpsr.simulate(system, 20_000)), core_tests=blind)
    (trial,) = exactpsr.crosscheck(system, 10, learners=lambda log: result, test_steps=10).trials
    assert (trial.rank, trial.truly_core) == (2, False)


def test_an_early_stop_is_reported(run):
    result = run("crosscheck", "lighthouse", "tiger", "--learners", "oracle-psr", "--exact", *QUICK)
    lighthouse, tiger = result.stdout.split("\n\n")
    assert "stopped early" in lighthouse
    assert "found every core test; its model is verified" in tiger


def test_a_learner_past_a_limit_does_not_stop_the_others(run, monkeypatch):
    monkeypatch.setattr(limits, "LEARNER_TABLE", 10)
    result = run("crosscheck", "tiger", "--steps", "100", "--learners", "psr,default", *QUICK)
    assert result.exit_code == 3
    assert "psr was refused" in result.stdout
    assert "\ndefault " in result.stdout
    unnamed = run("crosscheck", "tiger", "--steps", "100", *QUICK)
    assert (unnamed.exit_code, unnamed.stdout.count("was refused")) == (0, 5)


def test_the_complete_oracle_reports_its_counterexamples(run):
    result = run("crosscheck", "lighthouse", "--learners", "oracle-psr", "--complete", *QUICK)
    assert "took 1 counterexample and found every core test; its model is verified" in result.stdout


def test_an_own_learner_gets_the_same_log_and_measure_as_the_default():
    def mine(log):
        assert isinstance(log, exactpsr.Log)
        assert log.actions.shape == (100, 10)
        return exactpsr.learn(log)

    check = exactpsr.crosscheck("paint", 1000, learners=["default", mine], test_steps=500, episode_length=10)
    default, own = check.trials
    assert own == replace(default, learner="mine", own=True)
    assert check.test_episode_length is None


def test_with_a_function_among_them_all_learners_are_scored_on_episodes(tmp_path):
    wrong = exactpsr.load("tiger-p", values={"p": "3/4"})
    learners = {
        "model": lambda log: wrong,
        "_$batch$": lambda log: lambda actions, observations: np.full((*actions.shape, 2), 0.5),
        "steps": lambda log: lambda history, action: [0.5, 0.5],
    }
    check = exactpsr.crosscheck("tiger", [10, 20], learners=learners, test_steps=1000)
    for trial in check.trials:
        expected = exactpsr.score("tiger", learners[trial.learner](None), steps=1000, episode_length=20)
        assert (trial.error, trial.truly_core) == (pytest.approx(expected.mean_squared), None)
    assert "on episodes of 20 steps" in str(check)
    exactpsr.plot_crosschecks(check, tmp_path / "a.svg")
    assert "<!--  _$batch$ -->" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_learner_that_predicts_nan_has_an_infinite_error(run, tmp_path):
    (tmp_path / "mine.py").write_text("def lost(log): return lambda history, action: [float('nan'), 1]")
    options = "--steps", "100", "--learners", "psr,mine.py:lost", "--plot", "a.png", "--json"
    result = run("crosscheck", "tiger", *options, *QUICK)
    assert (result.exit_code, json.loads(result.stdout.splitlines()[-1])["error"]) == (0, "inf")


def test_an_own_learner_on_the_command_line(run, tmp_path):
    (tmp_path / "mine.py").write_text("def good(log): return 'tiger'\ndef bad(log): return None\n")
    arguments = ["crosscheck", "tiger", "--steps", "10", "--json", *QUICK, "--learners"]
    record = json.loads(run(*arguments, "mine.py:good").stdout)
    assert (record["learner"], record["error"]) == ("good", 0)
    assert "'bad' must return a function or a model" in run(*arguments, "mine.py:bad").stderr


@pytest.mark.parametrize(("name", "opening"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_plots_are_written(run, tmp_path, name, opening):
    result = run(
        "crosscheck", "tiger", "--steps", "100,1000", "--learners", "psr,mpsr", "--plot", name, *QUICK
    )
    assert result.exit_code == 0
    assert (tmp_path / name).read_bytes().startswith(opening)


def test_a_model_name_is_drawn_as_text(tmp_path):
    check = exactpsr.crosscheck("tiger", 100, learners="psr", test_steps=10)
    exactpsr.plot_crosschecks(replace(check, model=r"$\nonsense$"), tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text(encoding="utf-8").count(r"$\nonsense$") == 2


def test_without_matplotlib_the_extra_is_named(run, monkeypatch):
    monkeypatch.setattr(drawing, "find_spec", lambda name: None)
    result = run("crosscheck", "tiger", "--plot", "a.png")
    assert (result.exit_code, result.stdout) == (2, "")
    assert ".[plot]" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--learners", "best"], "'best' is not a learner"),
        (["--steps", "1e4,lots"], "not 'lots'"),
        (["--seeds", "0"], "the number of seeds"),
        (["--plot", "a.txt"], "must end in .png"),
        (["absent"], "neither a file nor a bundled model"),
        (["--learners", "oracle-psr", "--plot", "a.png", *QUICK], "nothing to plot"),
        (["--learners", "oracle-psr", "--seeds", "2"], "go with a learner from samples"),
        (["--learners", "psr", "--exact"], "go with an oracle learner"),
        (["--learners", "psr", "--episode-length", "5"], "goes with a learner from logs"),
        (["--batch"], "a learner of your own"),
    ],
)
def test_bad_options(run, arguments, message):
    result = run("crosscheck", "tiger", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
