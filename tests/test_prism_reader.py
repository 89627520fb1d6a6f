"""How the choices that Storm finds become a system: its actions, start, numbers, notes and limits."""

from fractions import Fraction

import pytest
from model_checks import read_text

from exactpsr import LimitError, ModelError, load
from exactpsr.formats.prism import process, reader

stormpy = pytest.importorskip("stormpy")


@pytest.fixture(autouse=True)
def storm_in_this_process(monkeypatch, tmp_path):
    """Starting a process for each of so many small programs would take most of the time."""
    monkeypatch.setattr(reader, "build", lambda request: process.build_here(request, tmp_path / "built"))


def drn(*rows):
    """A Markov chain in DRN, from each state's probabilities of going to the states 0, 1, …"""
    lines = ["@type: DTMC", "@nr_states", str(len(rows)), "@model"]
    for state, row in enumerate(rows):
        lines += [f"state {state}{'' if state else ' init'}", "action 0"]
        lines += [f"{target} : {chance}" for target, chance in enumerate(row)]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(("setting", "state"), [(True, "b=true"), ("FALSE", "b=false")])
def test_settings_may_be_truth_values_and_numbers_in_any_spelling(setting, state):
    text = """dtmc const bool B; const double q;
    module m b : bool init B; [] true -> q : true + 1-q : (b'=!b); endmodule"""
    assert read_text(text, values={"B": setting, "q": "1 - 3/4"}).predict(f"step {state}") == Fraction(1, 4)


def test_actions_are_sorted_and_a_repeated_label_is_numbered():
    system = read_text(
        """mdp module m x : [0..3];
        [] true -> true; [b] true -> (x'=1); [a] true -> (x'=2); [a] true -> (x'=3); endmodule"""
    )
    assert system.actions == ("a", "a.2", "b", "unlabelled")
    assert system.predict("a x=2 a.2 x=3 b x=1 unlabelled x=1") == 1
    assert system.notes == ("where a state has several choices with one label, the later ones are a.2",)


def test_a_chain_averages_the_commands_of_a_state_that_has_several():
    system = read_text(
        """dtmc module m x : [0..1];
        [a] x=0 -> 1/2 : true + 1/2 : (x'=1); [b] true -> (x'=1); endmodule
        rewards [a] true : 6; endrewards"""
    )
    assert (system.predict("step x=1 step x=1"), system.expected_rewards) == (Fraction(3, 4), [{0: 3}])


def test_two_initial_states_are_equally_likely():
    system = read_text("dtmc module m x : [0..1]; [] true -> true; endmodule init true endinit")
    assert system.predict("step x=1") == Fraction(1, 2)
    assert system.notes == ("the start is taken to be uniform over the 2 initial states",)


def test_a_program_without_variables_has_one_state():
    assert read_text("mdp module m [a] true -> true; endmodule").states == ("0",)


def test_parameters_are_sorted_and_range_from_0_to_1():
    constants = "".join(f"const double {name};" for name in "qzpsrt")
    text = f"mdp {constants} module m [a] true -> true; endmodule rewards true : q*z*p*s*r*t; endrewards"
    assert [tuple(each) for each in read_text(text).parameters] == [(name, 0, 1) for name in "pqrstz"]


def test_the_choice_of_rewards_is_noted_only_if_one_is_left_to_make():
    without = "mdp module m [a] true -> true; endmodule "
    one, two = without + 'rewards "r" true : 1; endrewards ', 'rewards "s" true : 2; endrewards'
    assert read_text(one).notes == read_text(one + two, values={"rewards": "s"}).notes == ()
    assert read_text(one + two).notes == ("the rewards are 'r'; --set rewards=NAME chooses s",)
    with pytest.raises(ModelError, match="no parameter 'rewards'"):
        read_text(without, values={"rewards": "r"})


def test_the_decimals_of_a_drn_file_are_read_as_the_fractions_that_they_round():
    assert read_text(drn(["0.3333333333", "0.6666666667"], [1])).predict("step 0") == Fraction(1, 3)


def test_a_transition_with_the_probability_0_is_left_out():
    assert len(read_text(drn([0, 1], [1])).dynamics[0].transitions.rows) == 2


def test_a_probability_out_of_range_is_refused_with_its_state():
    with pytest.raises(ModelError, match=r"step in the state 1 has the probability 1.5, outside \[0, 1\]"):
        read_text(drn([0, 1], ["3/2", "-1/2"]))


def test_a_stormpy_model_needs_an_initial_state(tmp_path):
    (tmp_path / "chain.drn").write_text(drn([1]))
    model = stormpy.build_model_from_drn[stormpy.Rational](tmp_path / "chain.drn")
    model.labeling.set_states("init", ~model.labeling.get_states("init"))
    with pytest.raises(ModelError, match="no state is initial"):
        load(model)


def test_a_program_may_reach_just_as_many_states_as_the_limit(set_limits):
    set_limits(STATES=5)
    counter = "dtmc const N; module m x : [1..N]; [] true -> (x'=min(x+1, N)); endmodule"
    assert read_text(counter, values={"N": 5}).predict("step x=2 step x=3 step x=4 step x=5 step x=5") == 1
    for size in (6, 50):
        with pytest.raises(LimitError, match="more than 5 states can be reached"):
            read_text(counter, values={"N": size})


def test_too_many_actions_are_refused_before_their_matrices_are_made(set_limits, monkeypatch):
    set_limits(ACTIONS=1)
    monkeypatch.delattr(reader, "_transitions")
    with pytest.raises(LimitError, match="2 actions"):
        read_text("mdp module m [a] true -> true; [b] true -> true; endmodule")


@pytest.mark.parametrize(
    ("branches", "message"),
    [
        ("1 : true + 1 : (x'=0)", "sum to 2 in the state x=1&y=3, not 1$"),
        ("0.98 : true", "sum to 0.98 in the state x=1&y=3, not 1$"),
        ("0.9801 : true", "sum to 0.9801 .* --row-tolerance"),
        ("(x'=x-2)", "the new value of x is -1 in the state x=1&y=3, which is no whole number from 0 to 1"),
        ("(x'=0) & (y'=y/2)", "the new value of y is 3/2"),
    ],
)
def test_a_command_with_constant_probabilities_is_checked_too(branches, message):
    with pytest.raises(ModelError, match=message):
        read_text(f"mdp module m x : [0..1] init 1; y : [0..3] init 3; [] y=3 -> {branches}; endmodule")
