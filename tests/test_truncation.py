"""Smaller float models, and the bounds that `export` gives for them."""

import json
from fractions import Fraction

import numpy as np
import pytest
from float_cases import brute_force_distance

from exactpsr import FloatModel, InputError, LimitError, System, export, load, verify


@pytest.fixture(scope="module")
def nearly_rank_3():
    """Twelve states that are mixtures of three, each moved by about 1e-9."""
    random = np.random.default_rng(0)

    def rows(*shape):
        return random.dirichlet(np.ones(shape[-1]), shape[:-1])

    def exact(table):
        whole = np.vectorize(lambda value: Fraction(round(value * 10**9)), otypes=[object])(table)
        return whole / whole.sum(axis=-1, keepdims=True)

    return System.from_arrays(exact(rows(12, 3) @ rows(2, 3, 12)), exact(rows(2, 12, 2)))


def test_a_tolerance_gives_the_small_model_that_verify_accepts(nearly_rank_3, tmp_path):
    written = export(nearly_rank_3, tmp_path / "small.npz", tolerance=1e-5)
    assert (written.rank, written.horizon) == (3, 100)
    assert 0 < written.lower_bound <= written.bound <= 1e-5
    assert verify(nearly_rank_3, tmp_path / "small.npz", tolerance=written.bound * 1.001)
    assert export(nearly_rank_3, tmp_path / "whole.npz", tolerance=1e-10).rank > 3


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_bounds_hold_the_true_distance(nearly_rank_3, rank, tmp_path):
    written = export(nearly_rank_3, tmp_path / "small.npz", rank=rank, horizon=3)
    small = FloatModel.load(tmp_path / "small.npz")
    assert len(small.initial) == written.rank == rank
    assert written.lower_bound <= brute_force_distance(nearly_rank_3, small, 3) <= written.bound
    assert small.predict("0 0", "1 1") + small.predict("0 1", "1 1") == pytest.approx(1)


def test_a_rough_model_has_no_upper_bound_but_predicts(run):
    result = run("export", "network", "-o", "small.npz", "--rank", 4)
    assert "no upper bound below 2 is proved" in result.stdout
    assert max(error.mean_squared for error in verify("network", "small.npz").one_step_errors) < 1e-4
    record = json.loads(run("export", "tiger", "-o", "small.npz", "--rank", 5, "--json").stdout)
    assert (record["rank"], record["bound"] < 1e-11, "whole rank" in record["notes"][0]) == (2, True, True)


def test_nothing_is_written_when_the_tolerance_cannot_be_met(tmp_path):
    with pytest.raises(LimitError, match="no float model is proved"):
        export(load("tiger"), tmp_path / "small.npz", tolerance=1e-30)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.json", {"rank": 1}),
        ("a.npz", {"rank": 1, "memory": 1}),
        ("a.npz", {"rank": 1, "tolerance": 0.1}),
        ("a.npz", {"rank": 0}),
        ("a.npz", {"horizon": 5}),
    ],
)
def test_options_that_would_have_no_effect(name, options, tmp_path):
    with pytest.raises(InputError, match="rank"):
        export("tiger", tmp_path / name, **options)
