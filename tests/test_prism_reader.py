"""How the choices that Storm finds become a system: its actions, start, numbers, notes and limits."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from model_checks import read_text

from exactpsr import LimitError, ModelError, load
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.prism import process, reader, translation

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


def test_the_longest_spelling_of_a_decimal_counts(monkeypatch):
    monkeypatch.setattr(reader, "_system", lambda tables, decimals, source: decimals)
    text = drn(*(["0.5" + "0" * zeros, "0.5"] for zeros in range(30)))
    source = SimpleNamespace(text=text, values={}, policy=SimpleNamespace(tolerance=0))
    source.judged = lambda make: make(source)
    assert reader.read_drn(source)["1/2"].places == 30


def test_a_zero_is_not_among_the_entries_that_are_judged():
    policy = RowPolicy()
    choices = SimpleNamespace(states=[0], entry_choices=np.array([0, 0]), entry_targets=np.array([0, 1]))
    assert reader._settled(choices, np.array([0, policy.numbers.one]), policy, str).columns.tolist() == [1]


def test_plain_numbers_do_not_need_the_parser_of_expressions(monkeypatch):
    monkeypatch.delattr(reader, "evaluate")
    assert read_text(drn(["1/3", "2/3"], [1])).predict("step 0") == Fraction(1, 3)


def test_branches_that_meet_in_one_state_may_exceed_1_by_the_row_tolerance():
    text = "dtmc module m x : [0..1]; [] true -> 0.501 : (x'=max(x-1, 0)) + 0.5 : true; endmodule"
    assert read_text(text, row_tolerance="0.001").predict("step x=0") == 1
    with pytest.raises(ModelError, match=r"the probability 1\.001, outside"):
        read_text(drn(["1001/1000"]), row_tolerance="0.0009")
    with pytest.raises(ModelError, match=r"the probability -0\.5, outside"):
        read_text(drn(["-1/2", "3/4", "3/4"], [1], [1]))


def counter(commands, others=""):
    """A program in which x may start at 0, 1, 2 or 3."""
    return f"mdp module m x : [0..3]; y : [0..9]; {commands} endmodule {others} init y=0 endinit"


def test_a_command_is_checked_only_where_it_is_taken():
    """The probability `1 - x` is negative from x=2 on, where its own guard or the other module stops it."""
    command = "x : true + 1-x : (y'=1);"
    assert read_text(counter(f"[] x<2 -> {command}")).predict("unlabelled x=0&y=1") == Fraction(1, 4)
    blocked = counter(f"[a] true -> {command}", "module n [a] x<2 -> true; [b] true -> true; endmodule")
    assert read_text(blocked).predict("a x=0&y=1") == Fraction(1, 4)


def test_another_module_cannot_block_a_command_without_an_action():
    with pytest.raises(ModelError, match="sum to 2 in the state x=0"):
        read_text(counter("[] x=0 -> 2 : true;", "module n [] x>0 -> true; endmodule"))


def test_a_guard_that_is_false_blocks_its_action_in_every_module():
    text = counter("[a] true -> (y'=1); [b] true -> true;", "module n [a] false -> true; endmodule")
    assert read_text(text).actions == ("b",)


@pytest.mark.parametrize(
    ("branches", "message"),
    [
        ("-1 : true + 2 : true", "a probability is -1 .* negative"),
        ("(x'=0) & (y'=x/2)", "the new value of y is 1/2"),
        ("root/2 : true + 1 - root/2 : true", "a probability is sqrt.* no fraction"),
        ("(y'=x*4)", "the new value of y is 12"),
        ("(x=1 ? x*root*root/2 : 1) : true", "a part of a probability .* x=1&y=0"),
        ("(x!=1 ? 1 : x*root*root/2) : true", "a part of a probability .* x=1&y=0"),
    ],
)
def test_each_part_of_a_branch_is_checked(branches, message):
    with pytest.raises(ModelError, match=message):
        read_text(counter(f"[] true -> {branches};", "formula root = pow(2, 0.5);"))


def test_a_case_of_a_probability_is_checked_only_where_it_applies():
    text = counter("[] true -> (x=0 ? 1 : floor(x/x)) : true;")
    assert read_text(text).predict("unlabelled x=0&y=0") == Fraction(1, 4)


@pytest.fixture
def no_tables(monkeypatch):
    """Storm gets every formula as it is, as it does when the variables have many values."""
    monkeypatch.setattr(translation, "MAX_TABLE_SIZE", 0)


@pytest.mark.parametrize(
    ("branches", "role"),
    [
        ("(y'=x*0.1 <= 0.3 ? 1 : 2)", "the new value of y"),
        ("(x*0.1 <= 0.3 ? 1 : 0) : true + (x*0.1 <= 0.3 ? 0 : 1) : (y'=1)", "a condition"),
    ],
)
def test_what_storm_gets_wrong_in_doubles_is_refused(branches, role, no_tables):
    with pytest.raises(ModelError, match=f"Storm computes {role} in doubles, .* x=3&y=0"):
        read_text(counter(f"[] true -> {branches};"))


def test_without_parameters_storm_computes_a_floor_or_a_minimum_in_a_probability(no_tables):
    text = counter("[] true -> min(floor(x/2), 1) : (y'=1) + 1 - min(floor(x/2), 1) : true;")
    assert read_text(text).predict("unlabelled x=3&y=1") == Fraction(1, 4)


@pytest.mark.parametrize(
    ("chance", "expected"),
    [
        ("pow(floor(x/9) + 3, 41) / 4^41", Fraction(3, 4) ** 41),
        ("pow(true ? 2 : x, 65) / 3^65", Fraction(2, 3) ** 65),
        ("pow(true ? 3 : x, -2)", Fraction(1, 9)),
        ("pow(x + 3, -x - 50)", Fraction(1, 3) ** 50),
        ("(true ? 3^21 : x) * 3^20 / 4^41", Fraction(3, 4) ** 41),
    ],
)
def test_a_power_or_a_product_in_a_probability_does_not_overflow(chance, expected):
    """Storm works out beforehand any part that it finds to be constant."""
    text = f"dtmc module m x : [0..3]; [] true -> {chance} : (x'=1) + 1 - {chance} : (x'=2); endmodule"
    assert read_text(text).predict("step x=1") == expected
