"""The Hypothesis kit keeps its promises."""

import re
import subprocess
import sys
import traceback
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from float_cases import chain, coin, nudged, psr
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument
from model_checks import assert_same_model, payoffs, read_text, steps
from planted_faults import discounted_first_reward, dropped_wildcard_reward, planned, written

from exactpsr import FloatModel, System, analyze, load, verify
from exactpsr.testing import (
    assert_core_tests,
    assert_equivalent,
    assert_predictor,
    assert_value,
    histories,
    rewritings,
    systems,
    tests,
)
from exactpsr.testing.generating import singular_values
from exactpsr.testing.reports import model_as_file

few = settings(max_examples=15)
EVERYTHING = systems(rewards=True, awkward_names=True, old_state_observations=True)


def saved_model(error, tmp_path, role="model"):
    (tmp_path / "saved.pomdp").write_text(
        re.search(f"# The {role}.*# end of the {role}", str(error), re.S)[0]
    )
    return load(tmp_path / "saved.pomdp")


@given(systems(min_states=2, max_states=4, min_actions=2, max_actions=2, max_observations=5))
def test_sizes_and_validity(system):
    assert 2 <= len(system.states) <= 4
    assert len(system.actions) == 2
    assert 2 <= len(system.observations) <= 5
    assert verify(system, System.from_arrays(**system.to_arrays()))


@few
@given(systems(min_states=50, max_states=60, sparsity=0.9))
def test_large_sparse_systems(system):
    assert len(system.states) >= 50
    assert 0.85 < np.mean(system.to_arrays(floats=True).T == 0) < 0.95


@few
@given(systems(sparsity=0))
def test_dense_systems(system):
    assert all(table.all() for table in system.to_arrays(floats=True))


@pytest.mark.parametrize("conditioning", [None, "well", "nearly-singular"])
@pytest.mark.parametrize("landmarks", [False, True])
@few
@given(data=st.data())
def test_planted_properties(data, landmarks, conditioning):
    rank = data.draw(st.sampled_from([None, 2, 3, 6]))
    options = {"rank": rank, "landmarks": landmarks, "conditioning": conditioning}
    system = data.draw(systems(max_states=7, old_state_observations=data.draw(st.booleans()), **options))
    analysis, values = analyze(system), singular_values(system)
    assert rank in (None, analysis.rank)
    assert analysis.landmarks or not landmarks
    ratio = values[min(analysis.rank, len(values)) - 1] / values[0]
    assert {None: True, "well": ratio >= 0.99e-4, "nearly-singular": ratio <= 1e-7}[conditioning]


def test_core_tests_are_often_long():
    lengths = []

    @settings(max_examples=100)
    @given(systems())
    def measure(system):
        lengths.append(max(map(len, analyze(system, memory=0).core_tests)))

    measure()
    assert sum(length > 2 for length in lengths) >= 10


def test_a_float_failure_is_shrunk_on_short_reports_and_shown_with_a_full_one():
    @given(systems())
    def check(system):
        T, O, start = system.to_arrays(floats=True)
        assert_equivalent(system, (start, np.einsum("ats,ato->aost", T, O), np.ones(len(start))))

    with pytest.raises(AssertionError, match=r"^refuted: a0 o. .*but the candidate gives") as failure:
        settings(phases=[Phase.generate, Phase.shrink])(check)()
    assert "states: s0 s1\n" in str(failure.value)
    assert any("past the tolerance" in note for note in failure.value.__notes__)


def depends_on_the_old_state(system):
    arrays = system.to_arrays()
    return arrays.O.ndim == 4 and any(
        len({tuple(row) for row in arrays.O[action, arrays.T[action, :, new] != 0, new]}) > 1
        for action, new in np.ndindex(arrays.T.shape[:2])
    )


@pytest.mark.parametrize(
    ("option", "shows"),
    [
        ("rewards", lambda system: bool(payoffs(system)) and 0 < system.discount < 1),
        ("awkward_names", lambda system: not all(re.fullmatch("o[0-9]", o) for o in system.observations)),
        ("old_state_observations", depends_on_the_old_state),
    ],
)
def test_each_option_shows_often_and_only_on_request(option, shows):
    def count(is_wanted):
        found = []
        given(systems(**{option: is_wanted}))(lambda system: found.append(shows(system)))()
        return sum(found)

    assert count(False) == 0
    assert count(True) >= 10


@few
@given(EVERYTHING)
def test_a_right_planner_and_a_right_writer_pass(system):
    assert_value(system, planned(system, 2), 2)
    assert_equivalent(system, read_text(written(system)), rewards=True, by_position=True)


@pytest.mark.parametrize("fault", [discounted_first_reward, dropped_wildcard_reward])
def test_a_fault_with_rewards_is_shrunk_and_its_report_ends_with_the_model(fault, tmp_path):
    with pytest.raises(AssertionError) as failure:
        # Where CI is set, Hypothesis would add lines of its own on how to reproduce the failure.
        settings(phases=[Phase.generate, Phase.shrink], print_blob=False)(given(EVERYTHING)(fault))()
    smallest = saved_model(failure.value, tmp_path)
    assert (smallest.states, smallest.actions, payoffs(smallest)) == (("s0",), ("a0",), {(0, 0, 0, 0): 1})
    after = "".join(traceback.format_exception_only(failure.value)).partition("# end of the model\n")[2]
    assert len(after.splitlines()) <= 4
    assert_same_model(smallest, eval(re.search(r"System\.from_arrays\(.*\)", after)[0]))


def test_a_plain_failure_on_a_loaded_model_does_not_show_its_insides():
    @given(st.just(load("tiger")))
    def check(system):
        assert not steps(system)

    with pytest.raises(AssertionError) as failure:
        check()
    assert "system=<System tiger: 2 states" in failure.value.__notes__[0]


@given(EVERYTHING)
def test_a_model_in_a_report_can_be_loaded_whatever_its_names(system):
    assert_same_model(system, read_text("\n".join(model_as_file(system).splitlines()[1:-1])))


def test_a_claimed_value_is_held_to_the_tolerance_on_both_sides():
    for claimed in ("11549/5000", 2.3098, np.float32(2.3098), np.array(2.3098)):
        assert_value("tiger", claimed, 3, tolerance=0)
    assert_value("tiger", 2.3198, 3, 0.01)
    assert_value("tiger", "2.72", 3, 0, discount=1)
    for claimed, fault in ((2.3199, "0.0101 too high"), (2.2997, "0.0101 too low"), (np.nan, "not a finite")):
        with pytest.raises(AssertionError, match=f"to the horizon 3 is 11549/5000, but .*{fault}"):
            assert_value("tiger", claimed, 3, 0.01)


def test_a_value_without_a_horizon():
    coin = System.from_arrays([[[1]]] * 2, [[[1]]] * 2, rewards=[[1], [3]], discount="1/4")
    assert_value(coin, 4)
    with pytest.raises(AssertionError, match="the optimal value is 4, but the claim is 3"):
        assert_value(coin, 3)


@pytest.mark.parametrize("seed", range(3))
def test_systems_shrink_to_the_smallest(seed):
    options = {"settings": settings(phases=[Phase.generate, Phase.shrink]), "random": Random(seed)}
    system = find(systems(), lambda system: analyze(system, memory=0).rank >= 2, **options)
    assert (len(system.states), len(system.actions), len(system.observations)) == (2, 1, 2)
    assert max(entry.q for table in system.to_arrays() for entry in table.flat) <= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_states": 0}, "min_states=0"),
        ({"min_states": 3, "max_states": 2}, "more than max_states=2"),
        ({"rank": 4, "max_states": 3}, "max_states=3 is too few"),
        ({"rank": 2, "max_observations": 1}, "max_observations=1 is too few"),
        ({"rank": 1, "conditioning": "nearly-singular"}, "rank=1"),
        ({"sparsity": 2}, "sparsity=2"),
        ({"conditioning": "bad"}, "conditioning='bad'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InvalidArgument, match=message):
        systems(**arguments)


@given(systems(), st.data())
def test_sequences(system, data):
    history = data.draw(histories(system, min_length=2, max_length=5))
    assert 2 <= len(history) <= 5
    assert system.predict(history) > 0
    assert 0 <= system.predict(data.draw(tests(system)), history) <= 1


@given(systems() | st.sampled_from([load("float-reset"), load("tiger-p")]), st.data())
def test_rewritings_are_equivalent(system, data):
    assert_equivalent(system, data.draw(rewritings(system)))


def test_a_failure_shows_loadable_models_and_a_shortest_sequence(tmp_path):
    system, wrong = chain(3, ["1/2", "1/2"]), chain(3, ["1/3", "2/3"])
    with pytest.raises(AssertionError, match=r"sequence +o0 o0 o[01]\n") as failure:
        assert_equivalent(system, wrong)
    assert_equivalent(system, saved_model(failure.value, tmp_path))
    assert_equivalent(wrong, saved_model(failure.value, tmp_path, "candidate"))


def test_float_failures():
    with pytest.raises(AssertionError, match=r"^refuted"):
        assert_equivalent("tiger", nudged(psr(load("tiger")), (0, 0, 0, 0), 1e-3))
    with pytest.raises(AssertionError, match=r"^undecided"):
        assert_equivalent(coin(0.5), FloatModel.from_system(coin(Fraction(5_000_001, 10**7))), tolerance=3e-6)


def test_core_tests(tmp_path):
    assert_core_tests("tiger", "listen tiger-left, listen tiger-right")
    with pytest.raises(AssertionError, match="to complete, add") as failure:
        assert_core_tests("tiger", ["listen tiger-left"])
    assert_equivalent("tiger", saved_model(failure.value, tmp_path))


@few
@given(systems())
def test_right_predictors_pass(system):
    model = FloatModel.from_system(system)

    def by_name(history, action):
        return {o: model.predict([(action, o)], history) for o in model.observations}

    def by_position(history, action):
        assert isinstance(action, int)
        return [system.predict([(action, o)], history) for o in range(len(system.observations))]

    assert_predictor(system, by_name, exhaustive=10)
    assert_predictor(system, by_position, indices=True, tolerance=0, exhaustive=5, horizon=2)


def test_a_wrong_predictor_fails_at_the_shortest_history():
    with pytest.raises(AssertionError, match=r"history listen tiger-left, for the action listen: .*149/200"):
        assert_predictor("tiger", lambda history, action: np.array([0.5, 0.5]))
    with pytest.raises(AssertionError, match=r"history (\d \d ){39}\d \d, for"):
        assert_predictor(chain(41, ["1/2", "1/2"], actions=2), lambda history, action: {0: 1})


def test_an_answer_with_labels_is_read_by_them():
    class Series(list):
        def items(self):
            return zip(["1", "0"], self, strict=True)

    coin = System.from_arrays([[[1]]], [[["1/4", "3/4"]]], [1])
    assert_predictor(coin, lambda history, action: Series([0.75, 0.25]))


@pytest.mark.parametrize("answer", [[np.nan, 0.5], [1], None, {"roar": 1}, [0.5j, 0.5]])
def test_senseless_predictions_fail(answer):
    with pytest.raises(AssertionError, match="the predictor returned"):
        assert_predictor("tiger", lambda history, action: answer)


def test_a_predictor_that_raises_is_shown_where():
    with pytest.raises(ZeroDivisionError, match="after the history ε, for the action listen"):
        assert_predictor("tiger", lambda history, action: 1 / len(history))


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_nothing_is_left_to_import_inside_a_test():
    result = python(
        """
import sys, exactpsr, exactpsr.testing as kit
before = set(sys.modules)
system = exactpsr.load("paint")
analysis = exactpsr.analyze(system)
kit.assert_core_tests(system, analysis.core_tests)
kit.assert_equivalent(system, analysis.psr.to_floats())
kit.assert_value(system, exactpsr.value(system, 'optimal', horizon=2).value, 2)
kit.assert_predictor(system, lambda h, a: [system.predict([(a, o)], h) for o in system.observations])
print([name for name in set(sys.modules) - before if name.startswith(("sympy", "scipy", "numpy", "flint"))])
"""
    )
    assert result.stdout == "[]\n", result.stderr


def test_the_missing_extra_is_named():
    result = python("import sys; sys.modules['hypothesis'] = None; import exactpsr.testing")
    assert "pip install '.[testing]'" in result.stderr
