"""Each step that decides which number of a .POMDP file lands in which cell, on a case where it matters."""

from dataclasses import replace

import numpy as np
import pytest
from flint import fmpq
from model_checks import payoffs, read_text

from exactpsr import LimitError, ModelError, load, verify
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.cassandra.decimals import DecimalSpelling, exact_words
from exactpsr.formats.cassandra.solver_form import solver_form, with_ordinary_dynamics
from exactpsr.formats.rules import Rules
from exactpsr.model.rewards import ANY

HEAD = "states: a b c\nactions: go\nobservations: x y\n"
BODY = "T: go identity\nO: go uniform\n"
MDP = "states: a b\nactions: go\nT: go uniform\n"


def rows(matrix):
    return [" ".join(str(row.get(column, 0)) for column in range(matrix.shape[1])) for row in matrix.by_row]


@pytest.mark.parametrize(
    ("statement", "row"),
    [
        ("T: go : b : 0.5 0 0.5", "1/2 0 1/2"),
        ("T: go : b : [0.5, 0, 0.5]", "1/2 0 1/2"),
        ("T: go : b : UNIFORM", "1/3 1/3 1/3"),
        ("T: go : b :\n1 0 0", "1 0 0"),
        ("T: go : b :\n0\n0 1", "0 0 1"),
        ("T: go :\n1 0 0 0 0 1 0 1 0", "0 0 1"),
        ("T: go :\n1 0 0 1", "0 0 1"),
        ("T: go :\nb 0 0 1", "0 0 1"),
        ("T: go : b :\nb 0 T: go : b : c 1", "0 0 1"),
        ("T: go : b 1 / 4 + 3/4 0", "1/4 3/4 0"),
        ("T: go : * 0 0 1 T: go : b identity", "0 1 0"),
    ],
)
def test_a_row_of_transitions(statement, row):
    assert rows(read_text(HEAD + BODY + statement).dynamics[0].transitions)[1] == row


def test_identity_for_one_state_leaves_the_others():
    system = read_text(f"{HEAD}{BODY}T: go : * 1 0 0 T: go : c identity")
    assert rows(system.dynamics[0].transitions) == ["1 0 0", "1 0 0", "0 0 1"]


@pytest.mark.parametrize(
    ("statement", "row"),
    [
        ("O: go : b : 0.25 0.75", "1/4 3/4"),
        # That is the first cell, which gets 0. A row of two numbers would fit too.
        ("O: go : b 0 1 O: go : b :\n0 0", "0 1"),
        ("O: go :\n1 0 0 1 1 0", "0 1"),
    ],
)
def test_a_row_of_two_emissions(statement, row):
    assert rows(read_text(HEAD + BODY + statement).dynamics[0].emissions)[1] == row


def test_a_matrix_of_one_row_after_a_colon():
    system = read_text("states: 1 actions: 1 observations: 2 T: 0 identity O: 0 :\n0 1")
    assert rows(system.dynamics[0].emissions) == ["0 1"]


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_a_name_that_is_a_number_is_a_name_on_the_line_of_its_colon(gap):
    with pytest.raises(ModelError, match="needs one number, but has 2"):
        read_text(f"states: 0.5 b c actions: go T: go identity T: go : b{gap}: 0.5 0 0.5")


def test_only_a_reward_of_an_mdp_may_have_a_fourth_field():
    with pytest.raises(ModelError, match="'x' is not a number"):
        read_text(f"{MDP}T: go : a : b : x 0.5")


def test_a_name_that_looks_like_a_row_is_a_name():
    head = "states: uniform 0.5 c\nactions: go\nobservations: x y\n"
    system = read_text(f"{head}{BODY}start: uniform\nO: go : 0.5 1 0 O: go : uniform 0 1")
    assert rows(system.dynamics[0].emissions) == ["0 1", "1 0", "1/2 1/2"]
    assert system.start == {0: 1}


@pytest.mark.parametrize(
    "statement",
    ["a : b 7", "a : b : 7", "a : b : * 7", "a : b : * : 7", "a : b :\n* 7", "a 0 7", "a : 0.0 7"],
)
def test_a_reward_of_an_mdp(statement):
    assert payoffs(read_text(f"{MDP}R: go : {statement}")) == {(0, 0, 1, 1): 7}


def test_the_cells_of_a_row_are_sorted_whatever_the_order_of_the_statements():
    policy = RowPolicy()
    third = policy.numbers.exact(fmpq(1, 3))
    rules = Rules.of_block([ANY, ANY], 0, {1: [2, 0, 1]}, [third] * 3, line=1)
    cells = rules.distributions(np.array([[0], [1]]), 3, policy, str, "", "transitions")
    assert (cells.rows.tolist(), cells.columns.tolist()) == ([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2)


@pytest.mark.parametrize(
    ("start", "states"), [("a 2", [0, 2]), ("1 0 0", [0]), ("2", [2]), ("a,b", [0, 1]), ("0 p 1-p", [1, 2])]
)
def test_the_start_lists_states_unless_it_may_be_probabilities(start, states):
    assert list(read_text(f"parameters: p\n{HEAD}start: {start}\n{BODY}").start) == states


def test_a_start_with_unusual_names():
    body = "actions: 1\nT: 0 identity\n"
    assert read_text(f"states: 0,1 0 1\nstart: 0,1\n{body}").start == {0: 1}
    assert read_text(f"states: 0.5 b\nstart: 0.5\n{body}").start == {0: 1}
    assert read_text(f"states: 2\nstart: 1\n{body}").start == {1: 1}
    assert str(read_text(f"parameters: p\nstates: 2\nstart: p p*(1/p-1)\n{body}").start[1]) == "-p + 1"


@pytest.mark.parametrize("row", ["1 - p p", "1- p p", "[1-p][p]", "1 - 2 * p / 2 p", "(1 - p) (2 p / 2)"])
def test_a_row_with_parameters(row):
    system = read_text(f"parameters: p\n{HEAD}{BODY}O: go : b {row}")
    assert rows(system.dynamics[0].emissions)[1] == "-p + 1 p"


def test_spaces_in_a_reward():
    assert payoffs(read_text(f"{MDP}R: go : a 1 - 5")) == {(0, 0, 0, 0): 1, (0, 0, 1, 1): -5}
    with pytest.raises(ModelError, match=r"in '\(2 3\)'"):
        read_text(f"parameters: p\n{MDP}R: go : a : a (2 3)")


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("T: go : b 1 0", "'T: go : b' needs 3 numbers, but has 2$"),
        ("T: go : b 1 0,0 1", r"but has 4 \(a comma separates"),
        ("T: go : b 2 0,5 0", r"2 is not a probability: it lies outside \[0, 1\]$"),
        ("T: go : b / 2", "'/2' is not a number"),
        ("T: go : b uniform 1", "'uniform' is not a number"),
        ("T: go : b : b uniform", "'uniform' is not a number"),
        ("R: go : b uniform", "'uniform' is not a number"),
        ("O: go identity", "'identity' needs as many observations as states"),
        ("T: go : d 1 0 0", "'d' is not a declared state"),
        ("T: go : b :\nd 1 0", "'d' is not a declared state"),
        ("T: go : b : 1 0 0", "'T: go : b : 1' needs one number, but has 2"),
        ("T: go : b\n: 1\n0 0", "'T: go : b : 1' needs one number, but has 2"),
        ("T: go : b :\n1 0 0 0", "'T: go : b : 1' needs one number, but has 3"),
        ("T: go : b :\n5 1", "state index 5 is out of range"),
        ("T: uniform", "'uniform' is not a declared action"),
        ("start: 0.5 2", "2 is not a probability"),
        ("start: 7", "state index 7 is out of range"),
        ("start include: uniform", "'uniform' is not a declared state"),
        ("start: uniform a", "'uniform' is not a declared state"),
        ("start: d 0.5 0.5", "'d' is not a number"),
    ],
)
def test_faults(statements, message):
    with pytest.raises(ModelError, match=message):
        read_text(HEAD + BODY + statements)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("T: go : a 0 0 0 T: go : b 1 0 0", r"the row 'T: go : c' is missing$"),
        ("T: go : a 1 0 0", r"the row 'T: go : b' is missing \(2 in all\)"),
        ("T: go : * : * 0", "the row 'T: go : a' sums to 0"),
    ],
)
def test_a_row_of_zeros_is_not_a_missing_row(statements, message):
    with pytest.raises(ModelError, match=message):
        read_text(HEAD + statements)


@pytest.mark.parametrize(
    ("statements", "entries", "what"),
    [
        ("T: 0 : * : 0 1 T: 1 : 1 uniform T: 1 : 0 : 0 1 T: 1 : 2 0 1 0", 8, "non-zero entries in a table"),
        ("T: * identity T: 0 : 1 identity T: 0 reset T: * : * : * 0 T: * : * : 0 1", 7, "set by identity"),
    ],
)
def test_entries_are_counted_before_they_are_made(statements, entries, what, set_limits):
    text = f"states: 3 actions: 2 {statements}"
    set_limits(TABLE_ENTRIES=entries - 1)
    with pytest.raises(LimitError, match=f": {entries} (entries )?{what}"):
        read_text(text)


def test_one_numeral_has_one_meaning_in_every_statement():
    system = read_text(f"{MDP}T: go : a [0.333333, 0.666666] T: go : b [0.333333, 0.666666]")
    assert rows(system.dynamics[0].transitions) == ["1/3 2/3"] * 2
    assert len(system.dynamics[0].transitions.values) == 2


def test_decimals_have_a_point_and_the_largest_error_is_kept():
    spell = DecimalSpelling()
    assert [spell(fmpq(n)) for n in (2, 10**20)] == ["2.0", f"{10**20}.0"]
    assert list(spell.comments()) == ["# exactpsr reads each decimal in this file as exact"]
    assert [spell(fmpq(1, 3)), spell(fmpq(2, 30))] == ["0." + "3" * 17, "0.0" + "6" * 16 + "7"]
    assert spell.largest_error == fmpq(1, 3 * 10**17)
    assert next(spell.comments()).endswith("exact, except as follows")


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_comment_may_move_a_decimal_by_one_part_in_ten_to_the_sixteenth(sign, direction):
    def read(units):
        decimal = f"{sign}0.{5 * 10**17 + direction * units}"
        heading = "# exactpsr reads each decimal in this file as exact"
        return exact_words([decimal], f"\n{heading}\n# exactpsr reads {decimal} as {sign}1 over 2")

    assert read(50) == [f"{sign}1/2"]
    with pytest.raises(ModelError, match="line 3: the decimal is no rounding"):
        read(51)


SPLIT = """states: a b
actions: go stay
observations: x y
T: go uniform
T: stay identity
O: * : * 1 0
OO: go : a : b 0 1
R: go : * : b : * 2
R: stay : b : * : * 3
"""


def test_a_state_is_split_if_any_action_needs_it(set_limits):
    system = read_text(SPLIT)
    split = with_ordinary_dynamics(system)
    assert split.states == ("a", "b", "b-2")
    assert split.expected_rewards == [{0: 1, 1: 1, 2: 1}, {1: 3, 2: 3}]
    assert len(split.rewards.codes) == 4
    assert with_ordinary_dynamics(split) is split
    assert with_ordinary_dynamics(replace(system, states=("b-2", "b"))).states == ("0", "1", "2")
    set_limits(TABLE_ENTRIES=8)
    with pytest.raises(LimitError, match="9 transitions once states are split"):
        with_ordinary_dynamics(system)


def test_renaming_for_solvers_keeps_the_unavailable_observation():
    system = replace(load("tiger"), observations=("1", "7"), unavailable="7", rewards=None)
    renamed = solver_form(system).system
    assert (renamed.observations, renamed.unavailable) == (("o1", "o7"), "o7")


def test_a_solver_is_not_given_rewards_if_it_cannot_tell_which_actions_are_available():
    text = """# exactpsr task: {"unavailable": "no"}
    states: a b  actions: go stay  observations: yes no
    T: * identity  O: * : * 1 0  O: go : b 0 1"""
    assert verify(read_text(text), solver_form(read_text(text)).system)
    with pytest.raises(ModelError, match="no penalty keeps a solver to available actions"):
        solver_form(read_text(text + " R: go : a : * : * 1"))
