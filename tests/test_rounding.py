"""The rank within rounding: what was meant is found, nothing meant is lost, and nothing exact moves."""

import json
from fractions import Fraction

import numpy as np
import pytest
import rounded_models as models
from hypothesis import given, settings

import exactpsr
from exactpsr import System, analyze, check, landmarks
from exactpsr.model.floats import FloatSystem
from exactpsr.rounding.rounding import Rounding
from exactpsr.testing import systems


def by_name(family):
    return family.__name__


def made(family, spelling, folder, states=18, rank=3, seed=0):
    meant = family(np.random.default_rng(seed), states, rank)
    return meant, models.rounded(meant, spelling, folder)


@pytest.mark.parametrize("family", [*models.LOW_RANK, models.long_lock], ids=by_name)
def test_the_rank_that_was_meant_is_found(family, tmp_path):
    for seed, spelling in enumerate(models.SPELLINGS):
        meant, system = made(family, spelling, tmp_path, states=12, seed=seed)
        found = analyze(system, memory=0)
        assert found.rank_at_least == found.rank == meant.rank < found.rank_as_written, spelling
        assert 0 < found.bound < (1e-10 if spelling in ("repr", "float64") else 1e-2)
        assert found.horizon == 100


@pytest.mark.parametrize("family", models.RARELY_REACHED[:-1], ids=by_name)
def test_a_rare_part_is_kept_and_the_rank_is_lowered_only_if_it_is_proved(family, tmp_path):
    for spelling in ("%.9f", "float64"):
        meant, system = made(family, spelling, tmp_path, states=12)
        assert analyze(system, memory=0).rank == meant.rank
    # Within six places, the way into the rare part may be closed.
    found = analyze(made(family, "%.6f", tmp_path, states=12)[1], memory=0)
    assert (found.rank_at_least, found.rank, found.bound) == (3, 12, None)
    assert "the least within rounding is from 3 to 12" in str(found)


def test_two_hundred_states(tmp_path):
    found = analyze(made(models.mixture, "%.6f", tmp_path, 200, 8)[1], memory=0)
    assert found.rank == 8 and found.rank_as_written > 190


@pytest.mark.parametrize("family", models.FULL_RANK, ids=by_name)
def test_random_models_keep_their_full_rank(family, tmp_path):
    for seed, spelling in enumerate(models.SPELLINGS * 2):
        meant, system = made(family, spelling, tmp_path, states=3 + seed, rank=2, seed=seed)
        found = analyze(system, memory=0)
        assert found.rank_at_least <= found.rank == found.rank_as_written == meant.rank
        assert check(found.certificate, system)


@pytest.mark.parametrize(("spelling", "weight"), [("%.6f", 1e-3), ("%.9f", 1e-6), ("float64", 1e-10)])
def test_a_weak_dimension_above_the_rounding_is_kept(spelling, weight, tmp_path):
    rng = np.random.default_rng(0)
    strong, weak = models.mixture(rng, 20, 3), models.mixture(rng, 20, 2)
    meant = strong._replace(T=(1 - weight) * strong.T + weight * weak.T)
    assert analyze(models.rounded(meant, spelling, tmp_path), memory=0).rank in (4, 20)


def test_a_rare_alarm_stays_possible(tmp_path):
    for spelling in ("%.6f", "%g", "float64"):
        found = analyze(made(models.single_failure, spelling, tmp_path)[1])
        assert [memory.memory for memory in found.landmarks] == ["4"]
        assert found.psr.predict("0 4", "0 4") == 1


def test_memories_and_landmarks_are_those_that_were_meant(tmp_path):
    for seed, spelling in enumerate(("%.6f", "float64")):
        system = made(models.with_landmarks, spelling, tmp_path, states=9, seed=seed)[1]
        ranks = {memory.memory: memory.rank for memory in analyze(system, memory=2).memories}
        assert ranks == {f"{a} {o}": 1 if a == 2 or o == 3 else 3 for a in range(3) for o in range(4)}
        found = landmarks(system, 2)
        assert [each.memory for each in found] == ["3", "2 0", "2 1", "2 2"]
        assert found.bound == analyze(system).bound and check(found.certificate, system)
        assert list(found[0].predictions) == analyze(system).core_tests


def test_core_sequences_are_not_independent_through_noise(tmp_path):
    # The first action resets, so its tests are constants and its histories alike, up to rounding.
    meant = models.with_landmarks(np.random.default_rng(0), 18, 3)
    system = models.rounded(meant._replace(T=meant.T[::-1], O=meant.O[::-1]), "%.6f", tmp_path)
    found = analyze(system, memory=2)
    for owner in (found, *found.memories):
        table = [[float(system.predict(t, h)) for t in owner.core_tests] for h in owner.core_histories]
        assert np.linalg.cond(table) < 1e4


def true_distance(first, second, horizon):
    """By brute force: the best action after every history, for each length."""
    one, other = FloatSystem.from_system(first), second.to_floats()

    def total(x, y, steps):
        if not steps:
            return abs(x @ one.final - y @ other.final)
        pairs = zip(one.operators, other.operators, strict=True)
        return max(sum(total(x @ G, y @ M, steps - 1) for G, M in zip(*pair, strict=True)) for pair in pairs)

    return max(total(one.initial, other.initial, steps) for steps in range(horizon + 1))


@pytest.mark.parametrize("family", [models.mixture, models.lumpable, models.lumpable_hmm], ids=by_name)
def test_the_checkers_accept_no_bound_under_the_true_distance(family, tmp_path):
    for seed in range(2):
        system = made(family, "%.6f", tmp_path, states=6, rank=2, seed=seed)[1]
        found = analyze(system, memory=0)
        assert check(found.certificate, system, reference=True)
        for horizon in (1, 4):
            distance = true_distance(system, found.psr, horizon)
            assert 0 < distance < found.bound
            lower = found.certificate | {"horizon": horizon, "bound": str(Fraction(0.999 * distance))}
            assert check(lower).rule == check(lower, reference=True).rule == "distance"


@pytest.mark.parametrize("spelling", ["%.3f", "%.4f", "%.6f", "%.4g", "float32", "float64"])
def test_the_lower_bound_never_exceeds_the_rank_before_rounding(spelling, tmp_path):
    for seed, family in enumerate((models.mixture, models.sparse_mixture, models.lumpable_hmm) * 2):
        meant = family(np.random.default_rng(seed), 9, 2 + seed % 3)
        system = models.rounded(meant, spelling, tmp_path, row_tolerance="0.01")
        if system.precision is not None:
            # The rank as written is higher, so only the radii stop the bound at the rank that was meant.
            assert 1 < Rounding(system, system.precision, False).rank_at_least <= meant.rank


def test_coarse_rounding_stays_as_written(tmp_path):
    meant = models.mixture(np.random.default_rng(0), 12, 3)
    found = analyze(models.rounded(meant, "%.4f", tmp_path, row_tolerance="0.01"))
    assert (found.rank, found.rank_as_written, found.bound) == (12, 12, None)
    assert found.rank_at_least <= 3


@pytest.mark.parametrize(
    ("T", "O"),
    [
        ([[1, 0], [0, 1]], [[0.5, 0.5], [0.500001, 0.499999]]),
        ([[0.999999, 0.000001], [0, 1]], [[0.5, 0.5], [0.25, 0.75]]),
    ],
)
def test_typed_near_ties_and_rare_events_are_exact(T, O):
    found = analyze(System.from_arrays([T], [O]))
    assert (found.rank, found.rank_as_written, found.rank_at_least, found.bound) == (2, 2, 2, None)


@settings(max_examples=10)
@given(systems(conditioning="nearly-singular"))
def test_nearly_singular_systems_are_exact(system):
    found = analyze(system, memory=0)
    assert found.rank == found.rank_as_written == found.rank_at_least and found.bound is None


def test_binary_floats_are_taken_as_they_are():
    meant = models.mixture(np.random.default_rng(0), 8, 2)
    assert analyze(System.from_arrays(*meant[:3], binary_floats=True)).rank == 8


def test_any_start(tmp_path):
    # No history enters the second part.
    rng = np.random.default_rng(0)
    system = models.rounded(
        models.joined(models.mixture(rng, 9, 2), models.mixture(rng, 9, 3), 0), "%g", tmp_path
    )
    found, from_any = analyze(system), analyze(system, any_start=True)
    assert (found.rank, found.any_start_rank) == (2, 18) and "18 as written" in str(found)
    assert (from_any.rank, from_any.any_start_rank, from_any.rank_as_written) == (5, 5, 18)
    assert all(history.state in system.states for history in from_any.core_histories)
    assert check(from_any.certificate, system, reference=True)


def test_rewards_are_judged_against_the_core_tests_within_rounding():
    meant = models.lumpable(np.random.default_rng(0), 9, 3)
    by_class, by_state = meant.O[:, :, 0].round(2), np.arange(18).reshape(2, 9)
    linear, other = (
        analyze(System.from_arrays(*meant[:3], rewards=R), rewards=True) for R in (by_class, by_state)
    )
    assert (linear.rank, linear.reward_rank, linear.reward_error) == (3, 3, 0)
    assert other.rank == 3 < other.reward_rank and other.reward_error > 0.4


def test_every_output_gives_the_same_answer(run, tmp_path):
    system = made(models.mixture, "%.6f", tmp_path)[1]
    found, file = analyze(system), "rounded.pomdp"
    record = json.loads(run("analyze", file, "--json", "--proof", "proof.json").stdout)
    expected = {"rank": 3, "rank_as_written": 18, "rank_at_least": 3, "bound": found.bound, "horizon": 100}
    assert expected.items() <= record.items() and found.system.states == system.states
    assert run("check", "proof.json", "--model", file).exit_code == 0
    for text in (run("analyze", file).stdout, found._repr_html_()):
        assert "3 within rounding" in text and f"at most {found.bound:g} up to horizon 100" in text
    table = run("analyze", file, "tiger", "--format", "csv").stdout.splitlines()
    assert table[1].startswith(f"{file},18,3,18,3,{found.bound},100,") and table[2].startswith(
        "tiger,2,2,2,2,,,"
    )
    assert json.loads(run("analyze", file, "--json", "--literal").stdout)["rank"] == 18
    assert "within rounding" in run("export", file, "-o", "small.json").stderr
    assert len(exactpsr.load("small.json").states) == 3
    run("export", file, "-o", "small.npz")
    assert len(exactpsr.FloatModel.load("small.npz").final) == 3
    assert exactpsr.verify(system, "small.npz", tolerance=0.01)


def test_the_faults_that_were_reported(data):
    for name in ("doubles", "six-places"):
        found = analyze(data / "faults" / f"low-rank-{name}.pomdp")
        assert (found.rank, found.rank_as_written, found.rank_at_least) == (3, 12, 3)


@pytest.mark.parametrize("family", [models.mixture, models.slow_drift, models.single_failure], ids=by_name)
def test_an_export_is_verified_within_the_bound_of_the_analysis(family, tmp_path):
    system, file = made(family, "%.9f", tmp_path, states=12)[1], tmp_path / "small.npz"
    found = analyze(system, memory=0)
    assert exactpsr.export(system, file).rank == found.rank
    verdict = exactpsr.verify(system, file, tolerance=found.bound)
    assert verdict and true_distance(system, found.psr, 3) <= verdict.bound


def test_a_refuted_export_is_explained_by_the_rounding(tmp_path):
    system = made(models.mixture, "%.6f", tmp_path)[1]
    psr = analyze(system, memory=0).psr
    for candidate in (psr, psr.to_floats()):
        verdict = exactpsr.verify(system, candidate, tolerance=0)
        assert verdict.verdict == "refuted" and not verdict.diagnoses
        assert sum("larger --tolerance" in note for note in verdict.notes) == 1
    exactpsr.export(system, tmp_path / "small.npz", rank=2)
    verdict = exactpsr.verify(system, tmp_path / "small.npz")
    assert "the model's rank is 3" in verdict.diagnoses[0].message
    assert not any("--tolerance" in note for note in verdict.notes)


def test_smaller_models_keep_what_is_behind_a_lock(tmp_path):
    meant, system = made(models.long_lock, "float64", tmp_path, states=10)
    for options in ({"rank": meant.rank}, {"tolerance": 1e-9}):
        result = exactpsr.export(system, tmp_path / "small.npz", **options)
        assert result.rank == meant.rank and result.bound < 1e-9


def test_commands_say_when_they_take_the_numbers_as_written(tmp_path):
    system = made(models.mixture, "%.6f", tmp_path, states=6)[1]
    assert "rank 6 as written" in str(exactpsr.spectrum(system))
    assert "as written" in exactpsr.export(system, tmp_path / "merged.json", minimal=True).notes[-1]


@pytest.mark.parametrize("spelling", ["%.18e", "%.25g", "%.20f", "%e", "%.15g"])
def test_other_ways_to_print_doubles(spelling, tmp_path):
    found = analyze(made(models.mixture, spelling, tmp_path, states=8)[1], memory=0)
    assert (found.rank_at_least, found.rank, found.rank_as_written) == (3, 3, 8)
