from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_checks import assert_same_model, read_text

from exactpsr import InputError, ModelError, System, load, problems
from exactpsr.formats.cassandra.writer import pomdp_text


@pytest.mark.parametrize("name", problems())
def test_bundled_models_read_back(name, tmp_path):
    load(name).save(tmp_path / "copy.POMDP.gz")
    copy = load(tmp_path / "copy.POMDP.gz")
    assert_same_model(copy, load(name))
    assert copy.notes == ()


@pytest.mark.parametrize("width", [2, 20])
@given(seed=st.integers(0, 1000))
def test_observations_that_depend_on_the_old_state_read_back(width, seed):
    random = np.random.default_rng(seed)

    def rows(*shape):
        picks = np.eye(shape[-1], dtype=int)[random.integers(shape[-1], size=(2, *shape[:-1]))]
        return picks[0] * Fraction(1, 3) + picks[1] * Fraction(2, 3)

    system = System.from_arrays(
        rows(1, 3, 3), rows(1, 3, 3, width), rows(3), rewards=random.integers(2, size=(1, 3))
    )
    assert_same_model(read_text(pomdp_text(system)), system)


awkward = st.sampled_from(["0", "1", "2", "01", "T", "start", "uniform", "0.5", "a,b", "-", "é", "*a", "[x]"])


@given(st.lists(awkward, min_size=7, max_size=7, unique=True))
def test_awkward_names_read_back(names):
    system = replace(load("float-reset"), states=names[:5], actions=names[5:], observations=names[:2])
    assert_same_model(read_text(pomdp_text(system)), system)


@pytest.mark.parametrize("name", ["a:b", "a#b", "*", "*1", "a,", "7", "a,b"])
def test_names_that_the_format_cannot_hold_are_refused(name):
    with pytest.raises(ModelError, match="cannot hold the action name"):
        pomdp_text(System.from_arrays([[[1]]], [[[1]]], actions=[name]))


def test_numbers_are_written_as_fractions_of_any_length():
    tiny = Fraction(1, 10**5000)
    system = System.from_arrays([[[1]]], [[[tiny, 1 - tiny]]], discount=0.95)
    assert "." not in pomdp_text(system)
    assert_same_model(read_text(pomdp_text(system)), system)


def test_an_unknown_extension_writes_nothing(tmp_path):
    with pytest.raises(InputError, match=r"\.pomdp, \.json or \.npz"):
        load("tiger").save(tmp_path / "tiger.txt")
    assert not list(tmp_path.iterdir())
