"""Files that are no certificate, and models that are no model."""

import json

from forgeries import PLAIN, TRUE, coin, edited, forgery, matrix, space

MOVES = "model/dynamics/0/transitions"


def quotient(numerator, denominator=(["1", 0],)):
    return {"numerator": list(numerator), "denominator": list(denominator)}


# The coin, with the chance p of a right hint.
RIGHT, WRONG = quotient([["1", 1]]), quotient([["1", 0], ["-1", 1]])
GENERIC = edited(
    PLAIN,
    {"model": coin([RIGHT, WRONG], [WRONG, RIGHT]), "model/parameters": ["p"], "evidence/point": ["3/4"]},
)
TRUE.append(GENERIC)


@forgery("json", "json")
def cut_short():
    return json.dumps(PLAIN).encode()[:-1]


@forgery("repeated-key")
def two_ranks_of_which_a_reader_sees_the_first():
    return b'{"rank": 1, ' + json.dumps(PLAIN).encode()[1:]


@forgery("shape", "shape")
def a_list_for_an_object():
    return edited(PLAIN, {"evidence/suffix_spaces": []})


@forgery("format")
def another_format():
    return PLAIN | {"format": "exactpsr-model"}


@forgery("version")
def a_later_version():
    return PLAIN | {"version": 3}


@forgery("kind", "shape")
def an_unknown_kind():
    return PLAIN | {"kind": "rumour"}


@forgery("keys")
def a_claim_that_no_rule_checks():
    return PLAIN | {"reward_error": "0"}


@forgery("list-type")
def true_for_an_index():
    return edited(PLAIN, {f"{MOVES}/rows/1": True})


@forgery("list-length")
def a_start_with_a_third_state():
    return edited(PLAIN, {"model/start": ["1/2", "1/2", "0"]})


@forgery("index-range")
def an_index_from_the_end():
    return edited(PLAIN, {"evidence/history_space": -3})


@forgery("names")
def a_name_that_clears_the_screen():
    return edited(PLAIN, {"model/states/0": "\x1b[2J"})


@forgery("parameters")
def one_name_for_two_parameters():
    return edited(PLAIN, {"model/parameters": ["p", "p"], "evidence/point": ["1", "2"]})


@forgery("rational")
def a_negative_denominator():
    return edited(PLAIN, {"model/start/0": "-1/-2"})


@forgery("monomials")
def a_term_that_hides_another():
    return edited(GENERIC, {"model/start/0": quotient([["9", 0], ["1/2", 0]])})


@forgery("denominator", "shape")
def division_by_zero():
    return edited(GENERIC, {"model/start/0": quotient([["1", 0]], [["0", 1]])})


@forgery("zero-cell")
def a_zero_that_makes_a_step_look_possible():
    return edited(PLAIN, {"model/dynamics/1/emissions": matrix(["0", 0, 1])})


@forgery("cell-order")
def cells_out_of_order():
    return edited(PLAIN, {f"{MOVES}/rows": [1, 0], f"{MOVES}/columns": [1, 0]})


@forgery("echelon")
def a_pivot_listed_twice():
    return edited(PLAIN, {"evidence/spaces/1": space([0, 0])})


@forgery("declared", "minor")
def an_observation_for_an_action():
    return edited(PLAIN, {"core_tests/1": "up peek"})


@forgery("sequence")
def a_parent_counted_from_the_end():
    return edited(PLAIN, {"histories/parents/1": -1})


@forgery("sequence", "shape")
def a_history_that_is_its_own_parent():
    return edited(PLAIN, {"histories/parents/1": 1})


@forgery("index-range", "shape")
def a_step_past_the_last():
    return edited(PLAIN, {"tests/steps/0": 6})


@forgery("root")
def a_start_in_no_state():
    return edited(PLAIN, {"core_histories/0": "[edge]"})


@forgery("root-allowed")
def a_core_history_that_begins_in_a_state():
    return edited(PLAIN, {"core_histories/0": "[tails]"})


@forgery("root-allowed")
def a_state_hidden_at_the_root_of_a_tree():
    return edited(PLAIN, {"histories/parents/0": "[tails]"})


@forgery("prime-range")
def a_prime_too_large_for_exact_floats():
    return edited(PLAIN, {"evidence/prime": 1048583})


@forgery("prime")
def a_modulus_with_two_factors():
    return edited(PLAIN, {"evidence/prime": 101 * 103})


@forgery("point")
def a_point_of_many_digits():
    return edited(GENERIC, {"evidence/point": ["3" * 21]})


@forgery("pole", "shape")
def a_point_at_a_pole():
    right, wrong = quotient([["1", 0]], [["1", 1]]), quotient([["1", 1], ["-1", 0]], [["1", 1]])
    emissions = matrix([right, wrong], [wrong, right])
    return edited(GENERIC, {"model/dynamics/0/emissions": emissions, "evidence/point": ["0"]})


@forgery("prime-divides", "shape")
def a_prime_that_divides_a_denominator():
    return edited(PLAIN, {"model": coin(["100/101", "1/101"])})


@forgery("start-sum")
def a_start_that_sums_to_less_than_one():
    return edited(PLAIN, {"model/start/1": "1/3"})


@forgery("step-sum")
def observations_that_sum_to_more_than_one():
    return edited(PLAIN, {"model": coin(["3/4", "1/2"])})
