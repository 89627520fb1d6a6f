import numpy as np
import pytest
from hypothesis import given, settings

import exactpsr
from exactpsr import LimitError, System, limits
from exactpsr.experiment.crosscheck import Examiner
from exactpsr.experiment.oracle import Oracle
from exactpsr.experiment.paper import run_with_oracle, run_with_samples, track_core_tests
from exactpsr.experiment.simulator import Simulator
from exactpsr.learners import discovery
from exactpsr.learners.discovery import Request
from exactpsr.learners.sampling import Sampler
from exactpsr.model.memory import Scheme
from exactpsr.model.predictions import prediction
from exactpsr.testing import systems

TABLE_1 = ["tiger", "paint", "cheese", "network", "bridge", "shuttle", "4x3", "float-reset"]


def ranks(result):
    return {memory.memory: memory.rank for memory in result.memories}


def sampled(system, steps, memory):
    return run_with_samples(system, Scheme(system.alphabet, memory), steps, 0).discovery


@pytest.mark.parametrize("memory", [0, 1])
@pytest.mark.parametrize("name", TABLE_1)
def test_the_oracle_algorithm_recovers_table_1(name, memory):
    result = exactpsr.learn_from_oracle(name, memory)
    assert ranks(result) == ranks(exactpsr.analyze(name, memory))
    assert not result.stopped_early
    verdict = exactpsr.verify(name, result.model)
    assert verdict
    assert verdict.bound <= 1e-6


@pytest.mark.parametrize(("name", "memory"), [("network", 0), ("shuttle", 1), ("paint", 3)])
def test_in_fractions_it_gives_an_equivalent_system(name, memory):
    result = exactpsr.learn_from_oracle(name, memory, exact=True)
    assert isinstance(result.model, System)
    assert ranks(result) == ranks(exactpsr.analyze(name, memory))
    assert exactpsr.verify(name, result.model)


@pytest.mark.parametrize("exact", [False, True])
def test_it_stops_early_on_the_lighthouse(exact):
    result = exactpsr.learn_from_oracle("lighthouse", exact=exact)
    assert (result.found, result.needed, result.stopped_early) == (1, 6, True)
    assert exactpsr.verify("lighthouse", result.model).verdict == "refuted"


@pytest.mark.parametrize(("name", "memory"), [("lighthouse", 0), ("lighthouse", 1), ("lighthouse", 3)])
def test_with_counterexamples_it_goes_on_to_the_exact_model(name, memory):
    assert exactpsr.learn_from_oracle(name, memory, exact=True).stopped_early
    result = exactpsr.learn_from_oracle(name, memory, complete=True)
    assert result.counterexamples
    assert ranks(result) == ranks(exactpsr.analyze(name, memory))
    assert exactpsr.verify(name, result.model)


@settings(max_examples=15)
@given(systems(max_actions=2))
def test_the_complete_algorithm_is_exact_on_any_system(system):
    for memory in (0, 1):
        result = exactpsr.learn_from_oracle(system, memory, complete=True)
        assert result.found == result.needed
        assert exactpsr.verify(system, result.model)


def test_the_oracle_counts_each_different_query_once():
    oracle = Oracle(exactpsr.load("lighthouse"), exact=True)
    dark, flash = (0,), (1,)
    for _ in range(2):
        (table,) = oracle.tables([Request([dark, flash], [dark, flash, dark * 4 + flash], 0)], last=False)
        assert (table.histories, table.predictions.tolist()) == ([dark], [[1, 0, 1]])
        # Two to learn which histories occur, and three at the one that does.
        assert oracle.queries == 5


def test_tables_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "LEARNER_TABLE", 1000)
    with pytest.raises(LimitError, match="predictions in one round"):
        exactpsr.learn_from_oracle("cheese")


def test_a_round_past_the_limit_tries_a_sample_of_its_histories(monkeypatch):
    monkeypatch.setattr(limits, "LEARNER_TABLE", 50_000)
    result = exactpsr.learn_from_oracle("bridge")
    assert (result.thinned, result.found) == (True, 5)
    assert exactpsr.verify("bridge", result.model)


def test_counterexamples_make_up_for_rounds_that_try_nothing_new(monkeypatch):
    monkeypatch.setattr(discovery, "_ROUND_WITH_COUNTEREXAMPLES", 0)
    monkeypatch.setattr(discovery, "_FEWEST_NEW_HISTORIES", 1)
    for memory in (0, 1):
        result = exactpsr.learn_from_oracle("shuttle", memory, complete=True)
        assert result.counterexamples
        assert ranks(result) == ranks(exactpsr.analyze("shuttle", memory))


def test_the_sampler_mines_short_tests_from_long_runs_within_its_budget():
    system, random, shapes = exactpsr.load("tiger"), np.random.default_rng(0), []
    simulator = Simulator(system, random)

    def run(actions):
        shapes.append(actions.shape)
        return simulator(actions)

    histories, tests = [(), (0,), (1,)], [(0,), (0, 0), (0, 1)]
    (table,) = Sampler(system.alphabet, run, 90_002, random).tables([Request(histories, tests, 0)], last=True)
    assert shapes == [(30_000, 3)]
    truth = [
        [float(prediction(system, history + test) / prediction(system, history)) for test in tests]
        for history in histories
    ]
    assert np.abs(table.predictions - truth).max() < 0.02
    assert np.linalg.norm((table.predictions - truth) * table.weights[:, None], 2) < table.threshold


@pytest.mark.parametrize("memory", [0, 1])
def test_ranks_rise_and_errors_fall_with_samples(memory):
    system = exactpsr.load("paint")
    examiner = Examiner(system, 3000)
    few, many = (exactpsr.learn_from_runs(system, steps, memory) for steps in (300, 10**6))
    assert few.stopped_early
    assert ranks(many) == ranks(exactpsr.analyze(system, memory))
    assert few.queries <= 300 < many.queries <= 10**6
    models = [sampled(system, steps, memory) for steps in (300, 10**6)]
    errors = [examiner.error(track_core_tests(model, examiner.runs, False)) for model in models]
    assert errors[1] < min(1e-3, errors[0] / 5)


@pytest.mark.parametrize("steps", [1, 50])
@pytest.mark.parametrize("memory", [0, 1])
def test_almost_no_samples_still_give_predictions(steps, memory):
    model = sampled(exactpsr.load("cheese"), steps, memory)
    predictions = track_core_tests(model, exactpsr.simulate("cheese", 20), True)
    assert ((predictions >= 0) & (predictions <= 1)).all()


def test_a_landmark_reset_forgets_the_past():
    system = exactpsr.load("4x3")
    model = sampled(system, 10**5, 1)
    log = exactpsr.simulate(system, 2000, episode_length=2000)
    actions, observations = log.actions[0], log.observations[0]
    after_landmark = 1 + np.flatnonzero(
        (observations[:-1] == system.observations.index("both")) & (actions[1:] == 0)
    )
    spreads = [
        np.ptp(track_core_tests(model, log, resets)[after_landmark], axis=0).max() for resets in (True, False)
    ]
    assert spreads[0] < 1e-12 < spreads[1]


def test_equation_3_with_exact_parameters_gives_the_true_predictions():
    system = exactpsr.load("shuttle")
    model = run_with_oracle(system, Scheme(system.alphabet, 1), False, False).discovery
    log = exactpsr.simulate(system, 60)
    true = exactpsr.track(system, log.actions, log.observations).probabilities
    assert track_core_tests(model, log, True) == pytest.approx(true.reshape(60, -1), abs=1e-4)
