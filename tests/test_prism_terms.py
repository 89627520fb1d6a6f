"""Each step that copies a model from Storm, or evaluates an expression in its states."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from model_checks import payoffs, steps

from exactpsr import LimitError, ModelError, load
from exactpsr.formats.prism.evaluation import distinct_combinations
from exactpsr.formats.prism.tables import (
    Column,
    _choice_labels,
    copy_choices,
    observations_by_value,
    tabulate,
    valuation_names,
)

stormpy = pytest.importorskip("stormpy")

PROGRAM = """pomdp observables y endobservables
module m
  x : [0..2] init 2; y : [0..1] init 1;
  [go] x > 0 -> 1/3 : (x'=x-1) + 2/3 : (x'=0) & (y'=0);
  [go] x = 0 -> true;
  [wait] true -> true;
endmodule
rewards "states" x = 1 : 5; endrewards
rewards "choices" [wait] x = 2 : 7; endrewards
"""


@pytest.fixture
def built(tmp_path):
    """Storm's own model of a program, with names or without."""

    def build(text=PROGRAM, has_names=True):
        (tmp_path / "program").write_text(text)
        options = stormpy.BuilderOptions()
        options.set_build_all_reward_models()
        options.set_build_choice_labels(has_names)
        options.set_build_state_valuations(has_names)
        options.set_build_observation_valuations(has_names)
        program = stormpy.parse_prism_program(tmp_path / "program")
        return stormpy.build_model[stormpy.Rational](program, options=options)

    return build


def test_a_stormpy_model_keeps_its_names_and_numbers(built):
    system = load(built())
    assert system.states == ("x=2&y=1", "x=1&y=1", "x=0&y=0", "x=0&y=1")
    assert (system.actions, system.observations) == (("go", "wait"), ("y=0", "y=1"))
    moves = {step[1:]: str(chance) for step, chance in steps(system).items() if step[0] == 0}
    assert moves == {
        (0, 1, 1): "1/3",
        (0, 2, 0): "2/3",
        (1, 3, 1): "1/3",
        (1, 2, 0): "2/3",
        (2, 2, 0): "1",
        (3, 3, 1): "1",
    }


def test_the_rewards_of_a_stormpy_model_come_in_alphabetical_order(built):
    assert payoffs(load(built())) == {(1, 0, 0, 1): 7}
    assert load(built(), values={"rewards": "states"}).expected_rewards == [{1: 5}, {1: 5}]
    with pytest.raises(ModelError, match="no rewards called 'other'; they are choices, states"):
        load(built(), values={"rewards": "other"})
    without = built(PROGRAM.partition("rewards")[0])
    assert load(without).rewards is None
    assert tabulate(without, {"rewards": "other"}).reward_names == []


def test_a_stormpy_model_without_names_has_numbers(built):
    system = load(built(has_names=False))
    assert (system.states, system.actions) == (("0", "1", "2", "3"), ("unlabelled", "unlabelled.2"))
    assert system.observations == ("0", "1")


def test_observables_that_do_not_tell_the_observations_apart_give_no_names(built):
    system = load(built(PROGRAM.replace("module m", 'observable "far" = x = 2; module m')))
    assert sorted(system.observations) == ["0", "1", "2"]


def test_a_stormpy_chain_shows_its_state(built):
    system = load(built("dtmc module m x : [0..1]; [] true -> 1/4 : (x'=0) + 3/4 : (x'=1); endmodule"))
    assert system.predict("step x=1") == Fraction(3, 4)


def test_several_labels_of_one_choice_are_joined(built):
    labeling = built().choice_labeling
    for label in "zbm":
        labeling.add_label(label)
        labeling.add_label_to_choice(label, 0)
    model = SimpleNamespace(nr_choices=8, has_choice_labeling=lambda: True, choice_labeling=labeling)
    assert _choice_labels(model)[:3] == ["b+go+m+z", "wait", "go"]


@pytest.mark.parametrize(("limit", "message"), [("STATES", "4 states"), ("TABLE_ENTRIES", "10 transitions")])
def test_a_model_is_counted_before_it_is_copied(built, limit, message, set_limits):
    set_limits(**{limit: 3})
    with pytest.raises(LimitError, match=message):
        copy_choices(built())


def test_other_kinds_of_stormpy_model_are_refused(built):
    with_intervals = SimpleNamespace(is_sparse_model=True, supports_uncertainty=True)
    for model in (stormpy.BuilderOptions(), with_intervals):
        with pytest.raises(ModelError, match="must be a sparse one"):
            tabulate(model, {})
    with pytest.raises(ModelError, match="type is CTMC"):
        load(built("ctmc module m x : [0..1]; <> true -> 3 : (x'=1); endmodule"))


def test_rewards_on_transitions_are_refused(built):
    model = built()
    parts = {name: getattr(model, name) for name in ("model_type", "nr_states", "nr_choices")}
    with_transition_rewards = SimpleNamespace(
        **parts,
        is_sparse_model=True,
        supports_uncertainty=False,
        is_exact=True,
        has_state_valuations=lambda: False,
        reward_models={"r": SimpleNamespace(has_transition_rewards=True)},
    )
    with pytest.raises(ModelError, match="rewards on transitions are not read"):
        tabulate(with_transition_rewards, {})


def test_observations_are_sorted_by_their_observables_in_alphabetical_order():
    observables = {"b": np.array([0, 1, 2, 0]), "a": np.array([1, 0, 0, 1])}
    found = observations_by_value(np.array([4, 5, 6, 4]), observables)
    assert (found.codes.tolist(), found.values) == ([2, 0, 1, 2], ["a=0&b=1", "a=0&b=2", "a=1&b=0"])


def test_a_name_has_its_variables_in_alphabetical_order():
    assert valuation_names({"y": np.array([True]), "x": np.array([2])}) == ["x=2&y=true"]


def test_rewards_and_parameters_are_sorted_unless_their_order_is_given(built, tmp_path):
    model = built(PROGRAM + "".join(f'rewards "{name}" true : 1; endrewards ' for name in "bda"))
    assert tabulate(model, {}).reward_names == ["a", "b", "choices", "d", "states"]
    assert tabulate(model, {}, ["d", "a"]).reward_names == ["d", "a"]
    constants = "".join(f"const double {name};" for name in "qzpsr")
    text = f"dtmc {constants} module m x : bool; [] true -> C : (x'=true) + 1-C : (x'=false); endmodule"
    (tmp_path / "program").write_text(text.replace("C", "q*z*p*s*r"))
    program = stormpy.parse_prism_program(tmp_path / "program")
    assert tabulate(stormpy.build_model[stormpy.RationalFunction](program), {}).parameters == list("pqrsz")
    with pytest.raises(ModelError, match="holds floats"):
        tabulate(stormpy.build_model(stormpy.instantiate_constants(program, "p=1,q=1,r=1,s=1,z=1")[0]), {})


def test_no_two_combinations_get_one_number():
    columns = [Column.of([0, 0, 1, 1, 0]), Column.of([0, 1, 0, 1, 1])]
    combination_of, first_states = distinct_combinations(columns)
    assert (combination_of.tolist(), first_states.tolist()) == ([0, 1, 2, 3, 1], [0, 1, 2, 3])
