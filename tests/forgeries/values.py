"""False claims about a policy's value."""

from forgeries import GONE, HEADER, TRUE, coin, edited, forgery, matrix
from forgeries.reading import RIGHT, WRONG, quotient

# Resetting pays 1, and the controller does nothing else.
ALWAYS = HEADER | {
    "kind": "value",
    "controller": [{"actions": [[1, "1"]], "next": [{"done": [[0, "1"]]}]}],
    "node": 0,
    "discount": "1/2",
    "horizon": None,
    "value": "2",
    "model": coin() | {"rewards": [["0", "0"], ["1", "1"]]},
    "evidence": {
        "nodes": [0, 0],
        "states": [0, 1],
        "numerators": ["6", "6"],
        "denominator": "3",
        "convergence": None,
    },
}
FIRST_LAYOUT = ALWAYS | {"evidence": {"numerators": [["6", "6"]], "denominator": "3", "minor": None}}
TWICE = edited(ALWAYS, {"horizon": 2, "value": "3/2", "evidence/numerators": []})
MINOR = {"prime": 101, "point": [], "tests": ["ε", "peek up"]}
SIGNED = edited(ALWAYS, {"model/start": ["2", "-1"], "evidence/convergence": {"squarings": 1, "bits": 8}})
SIGNED_IF_BOUNDED = edited(SIGNED, {"evidence/convergence": MINOR})


def wandering(moves, rewards, value, numerators, discount="1", convergence=None, parameters=()):
    """A chain with one action and one observation, which starts in the second of its two states."""
    model = {
        "states": ["goal", "away"],
        "actions": ["go"],
        "observations": ["o"],
        "parameters": list(parameters),
        "start": ["0", "1"],
        "final": ["1", "1"],
        "dynamics": [{"transitions": matrix(*moves), "emissions": matrix([1], [1]), "targets": [0, 1]}],
        "rewards": [rewards],
    }
    return ALWAYS | {
        "controller": [{"actions": [[0, "1"]], "next": [{"o": [[0, "1"]]}]}],
        "discount": discount,
        "value": value,
        "model": model,
        "evidence": ALWAYS["evidence"]
        | {"numerators": numerators, "denominator": "1", "convergence": convergence},
    }


def bounds(certificate, low, high, numerators, weights, denominator="100"):
    changes = {"kind": "value_bounds", "value": GONE, "low": low, "high": high, "evidence/convergence": GONE}
    evidence = {"numerators": numerators, "denominator": denominator, "weights": weights}
    return edited(certificate, changes | {f"evidence/{key}": part for key, part in evidence.items()})


# Each step away from the goal costs 1, and reaches it with the chance 1/3, or with the chance p.
TO_GOAL = [[1, 0], ["1/3", "2/3"]]
TOTAL = wandering(TO_GOAL, ["0", "-1"], "-3", ["0", "-3"], convergence={"weights": ["0", "3"]})
STEPS, COST = quotient([["1", 0]], [["1", 1]]), quotient([["-1", 0]], [["1", 1]])
GENERIC_TOTAL = wandering(
    [[1, 0], [RIGHT, WRONG]], ["0", "-1"], COST, ["0", COST], "1", {"weights": ["0", STEPS]}, ["p"]
)
TOTAL_BOUNDS = bounds(TOTAL, "-3", "-147/50", ["0", "-297"], ["0", "3"])
# The three rounded backups give −10, −17 and −22 tenths, and the value is −19/9.
HORIZON_BOUNDS = bounds(TOTAL | {"horizon": 3}, "-11/5", "-19/10", [], [], "10")
# The weight of the second state doubles with every step.
DOUBLING = [[1, 0], [-1, 2]]
GROWING = wandering(DOUBLING, ["0", "1"], "-2", ["0", "-2"], "3/4")
TRUE += [ALWAYS, FIRST_LAYOUT, TWICE, SIGNED, SIGNED_IF_BOUNDED]
TRUE += [TOTAL, GENERIC_TOTAL, TOTAL_BOUNDS, HORIZON_BOUNDS]


@forgery("discount", "converges")
def a_divergent_series_summed_to_minus_one():
    return edited(ALWAYS, {"discount": "2", "value": "-1", "evidence/numerators": ["-3", "-3"]})


@forgery("discount")
def a_negative_discount_whose_series_diverges():
    return edited(ALWAYS, {"discount": "-2", "value": "1/3", "evidence/numerators": ["1", "1"]})


@forgery("discount")
def a_negative_horizon():
    return TWICE | {"horizon": -1, "value": "0"}


@forgery("rewards-given", "shape")
def a_value_without_rewards():
    return edited(TWICE, {"model/rewards": None, "horizon": 0, "value": "0"})


@forgery("lottery")
def an_action_taken_with_probability_two():
    return edited(TWICE, {"controller/0/actions/0/1": "2", "value": "4"})


@forgery("lottery")
def an_action_taken_with_a_negative_probability():
    node = {"actions": [[1, "2"], [0, "-1"]], "next": [{}, {}]}
    return TWICE | {"controller": [node], "value": "2"}


@forgery("lottery")
def a_next_node_listed_twice():
    return edited(TWICE, {"controller/0/next/0/done": [[0, "5"], [0, "1"]]})


@forgery("pairs-distinct")
def a_pair_listed_twice():
    return edited(TWICE, {"evidence/nodes": [0, 0, 0], "evidence/states": [0, 1, 1]})


@forgery("pairs-closed")
def a_pair_left_out_with_its_rewards():
    changes = {"model/rewards/0/0": "9", "evidence/nodes": [0], "evidence/states": [1]}
    return edited(TOTAL, changes | {"evidence/numerators": ["-3"], "evidence/convergence/weights": ["3"]})


@forgery("positive-denominator", "shape")
def any_value_over_the_denominator_zero():
    return edited(ALWAYS, {"value": "7", "evidence/numerators": ["0", "0"], "evidence/denominator": "0"})


@forgery("bellman")
def values_that_are_too_high():
    return edited(ALWAYS, {"value": "3", "evidence/numerators": ["9", "9"]})


@forgery("value")
def a_value_other_than_that_of_the_start():
    return ALWAYS | {"value": "3"}


@forgery("no-convergence")
def evidence_that_a_horizon_leaves_unread():
    return edited(TWICE, {"evidence/convergence": "obvious"})


@forgery("converges")
def a_signed_model_whose_sum_diverges():
    return GROWING


@forgery("converges")
def a_negative_entry_written_as_a_quotient():
    minus_one = quotient([["-2", 1]], [["2", 1]])
    return wandering([[1, 0], [minus_one, 2]], ["0", "0"], "5", ["0", "5"], "1/2", parameters=["p"])


@forgery("converges")
def weights_for_a_signed_model():
    return edited(GROWING, {"evidence/convergence": {"weights": ["0", "-2"]}})


@forgery("converges")
def a_total_with_no_evidence_that_it_converges():
    return edited(TOTAL, {"value": "4", "evidence/numerators": ["7", "4"], "evidence/convergence": None})


@forgery("weights")
def a_total_raised_by_a_value_at_the_absorbing_state():
    return edited(TOTAL, {"value": "4", "evidence/numerators": ["7", "4"]})


@forgery("weights")
def weights_that_rise():
    return edited(TOTAL, {"evidence/convergence/weights": ["0", "-3"]})


@forgery("weights")
def weights_whose_fall_depends_on_the_parameters():
    return edited(GENERIC_TOTAL, {"evidence/convergence/weights": ["0", "1"]})


@forgery("observable")
def dependent_intents():
    return edited(SIGNED_IF_BOUNDED, {"evidence/convergence/tests": ["ε", "[reset]"]})


@forgery("squarings")
def more_squarings_than_any_discount_needs():
    return edited(SIGNED, {"evidence/convergence/squarings": 65})


@forgery("powers")
def powers_that_grow():
    return edited(GROWING, {"evidence/convergence": {"squarings": 64, "bits": 20}})


@forgery("powers")
def powers_that_vanish_only_by_rounding():
    # With no bits the entry 9/10 is rounded to 0, although the step has the eigenvalue 9/5.
    moves = [["9/5", "9/5"], ["9/5", "9/5"]]
    certificate = wandering(moves, ["4", "4"], "-5", ["-5", "-5"], "1/2", {"squarings": 1, "bits": 0})
    changes = {
        "model/final": ["-1", "1"],
        "model/dynamics/0/transitions": matrix(["9/5", "4/5"], ["4/5", "9/5"]),
    }
    return edited(certificate, changes | {"model/rewards/0": ["3/2", "3/2"]})


@forgery("pomdp")
def bounds_for_a_signed_model():
    return bounds(GROWING | {"discount": "1/4"}, "0", "4", ["0", "200"], ["0", "200"])


@forgery("weights")
def bounds_raised_by_a_value_at_the_absorbing_state():
    return bounds(TOTAL, "397/100", "403/100", ["700", "400"], ["0", "3"])


@forgery("residuals")
def an_absorbing_state_that_pays_for_ever():
    return edited(TOTAL_BOUNDS, {"model/rewards/0/0": "1/1000000"})


@forgery("residuals")
def weights_too_small_for_the_errors():
    return edited(TOTAL_BOUNDS, {"low": "-299/100", "evidence/weights": ["0", "2"]})


@forgery("residuals")
def negative_weights_that_narrow_the_interval():
    return edited(TOTAL_BOUNDS, {"low": "-297/100", "high": "-297/100", "evidence/weights": ["-3", "0"]})


@forgery("bounds")
def a_low_end_above_the_value():
    return TOTAL_BOUNDS | {"low": "-299/100"}


@forgery("bounds")
def a_high_end_that_is_not_proved():
    return TOTAL_BOUNDS | {"high": "-295/100"}


@forgery("bounds")
def a_high_end_that_forgets_the_rounding():
    return HORIZON_BOUNDS | {"high": "-2"}


@forgery("bounds")
def a_low_end_above_the_rounded_backups():
    return HORIZON_BOUNDS | {"low": "-21/10"}
