"""Writers, readers, `value` and `window`, on drawn models with rewards and awkward names."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from model_checks import assert_same_model
from planted_faults import joint_tables, planned

from exactpsr import ModelError, System, check, export, load, value, verify, window
from exactpsr.testing import systems

SMALL = {"max_states": 3, "rewards": True, "awkward_names": True}
MODELS = systems(**SMALL) | systems(**SMALL, old_state_observations=True)
few = settings(max_examples=20)


def exported(system, name, **options):
    with TemporaryDirectory() as folder:
        export(system, Path(folder, name), **options)
        return load(Path(folder, name))


@given(MODELS)
def test_exact_copies_are_the_same_model(system):
    assert_same_model(system, System.from_arrays(**system.to_arrays()))
    try:
        copy = exported(system, "model.pomdp", exact=True)
    except ModelError as refusal:
        assert "save as .json" in str(refusal)
    else:
        assert_same_model(system, copy)


@few
@given(MODELS)
@pytest.mark.parametrize(("name", "options"), [("solver.pomdp", {}), ("psr.json", {"rewards": True})])
def test_other_exports_keep_the_predictions_and_the_optimum(name, options, system):
    copy = exported(system, name, **options)
    assert verify(system, copy, rewards=True).verdict == "verified"
    assert value(copy, "optimal", horizon=2).value == value(system, "optimal", horizon=2).value


@few
@given(MODELS)
def test_the_optimum_is_that_of_a_search_of_every_history(system):
    best = value(system, "optimal", horizon=3)
    assert best.value == planned(system, 3, floats=False) == value(system, best.policy, horizon=3).value


@few
@given(MODELS)
def test_the_value_of_random_actions_solves_its_equations(system):
    chances, rewards, arrays = joint_tables(system)
    moves, paid = chances.sum(axis=3).mean(axis=0), (chances * rewards).sum(axis=(2, 3)).mean(axis=0)
    expected = arrays.start @ np.linalg.solve(np.eye(len(moves)) - arrays.discount * moves, paid)
    assert float(value(system, "uniform").value) == pytest.approx(expected, abs=1e-7)


@few
@given(systems(**SMALL, old_state_observations=True, sparsity=0.75))
def test_a_window_is_certified_and_its_automaton_keeps_the_rewards(system):
    found = window(system, rewards=True)
    assert check(found.certificate, model=system, reference=True)
    assert found.automaton is None or verify(system, found.automaton, rewards=True)
