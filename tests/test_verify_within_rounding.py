"""When a candidate may be as far from a rounded model as the model that was meant, and when it may not."""

from dataclasses import replace

import numpy as np
import pytest
from float_cases import chain, nudged, psr
from rounded_models import mixture, rounded

from exactpsr import analyze, check, verify
from exactpsr.verification import comparison

MEANT = mixture(np.random.default_rng(0), 6, 2)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return rounded(MEANT, "%.6f", tmp_path_factory.mktemp("fine"))


@pytest.fixture(scope="module")
def reduced(model):
    return analyze(model, memory=0)


def as_written(model):
    return replace(model, precision=None)


def is_within_rounding(verdict):
    return verdict.verdict == "verified" and verdict.summary.startswith("within rounding")


def test_the_allowance_is_the_reduced_models_distance_and_the_default_tolerance(model, reduced):
    verdict = verify(model, reduced.psr.to_floats())
    assert reduced.rank == 2 and is_within_rounding(verdict)
    assert verdict.tolerance - reduced.bound == pytest.approx(verify(model, psr(as_written(model))).tolerance)


def test_a_candidate_that_needs_no_allowance_gets_none(model):
    verdict = verify(model, psr(as_written(model)))
    assert verdict.verdict == "verified" and not is_within_rounding(verdict)
    assert not verdict.notes


def test_the_allowance_holds_only_to_the_horizon_of_its_bound(model, reduced):
    candidate = reduced.psr.to_system()
    assert is_within_rounding(verify(model, candidate, horizon=reduced.horizon - 1))
    assert is_within_rounding(verify(model, candidate, horizon=reduced.horizon))
    assert verify(model, candidate, horizon=reduced.horizon + 1).verdict == "refuted"


def test_the_reduced_model_gets_a_certificate_on_demand(model, reduced):
    assert check(verify(model, reduced.psr.to_system()).certificate)


def test_the_allowance_does_not_cover_a_fault(model, reduced):
    faulty = nudged(reduced.psr.to_floats(), (0, 0, 0, 0), 10 * reduced.bound)
    verdict = verify(model, faulty)
    assert verdict.verdict == "refuted" and not verdict.summary.startswith("within rounding")


def test_the_allowance_does_not_cover_rewards(reduced, tmp_path):
    rounded(MEANT, "%.6f", tmp_path)
    path = tmp_path / "rounded.pomdp"
    path.write_text(path.read_text() + "\nR: * : * : * : * 1\n")
    floats = reduced.psr.to_floats()
    candidate = replace(floats, rewards=np.tile(floats.final, (2, 1)))
    assert is_within_rounding(verify(path, candidate))
    assert verify(path, candidate, rewards=True).verdict != "verified"


def test_floats_get_no_allowance_past_the_largest(model, reduced, monkeypatch):
    monkeypatch.setattr(comparison, "_MAX_ROUNDING_DISTANCE", reduced.bound / 2)
    assert verify(model, reduced.psr.to_floats()).verdict == "refuted"


def test_exact_candidates_keep_their_horizon_and_their_exact_verdict():
    model, other = chain(120, (1, 0)), chain(120, (0, 1))  # they agree beyond the default horizon
    assert verify(model, other, horizon=110).verdict == "verified"
    assert verify(model, other).verdict == "refuted"
    assert verify(model, model, tolerance=0.1).summary == verify(model, model).summary
    assert verify(model, other, tolerance=0).summary == verify(model, other).summary
