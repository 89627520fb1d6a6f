"""False claims about a policy's value."""

from forgeries import HEADER, TRUE, coin, edited, forgery

# Resetting pays 1, and the controller does nothing else.
ALWAYS = HEADER | {
    "kind": "value",
    "controller": [{"actions": [[1, "1"]], "next": [{"done": [[0, "1"]]}]}],
    "node": 0,
    "discount": "1/2",
    "horizon": None,
    "value": "2",
    "model": coin() | {"rewards": [["0", "0"], ["1", "1"]]},
    "evidence": {"numerators": [["6", "6"]], "denominator": "3", "minor": None},
}
TWICE = edited(ALWAYS, {"horizon": 2, "value": "3/2", "evidence/numerators": []})
SIGNED = edited(
    ALWAYS,
    {"model/start": ["2", "-1"], "evidence/minor": {"prime": 101, "point": [], "tests": ["ε", "peek up"]}},
)
TRUE += [ALWAYS, TWICE, SIGNED]


@forgery("discount")
def a_divergent_series_summed_to_minus_one():
    return edited(ALWAYS, {"discount": "2", "value": "-1", "evidence/numerators": [["-3", "-3"]]})


@forgery("lottery")
def an_action_taken_with_probability_two():
    return edited(TWICE, {"controller/0/actions/0/1": "2", "value": "4"})


@forgery("bellman")
def values_that_are_too_high():
    return edited(ALWAYS, {"value": "3", "evidence/numerators": [["9", "9"]]})


@forgery("converges")
def a_signed_model_that_may_hide_a_divergent_direction():
    return edited(SIGNED, {"evidence/minor": None})


@forgery("observable")
def dependent_intents():
    return edited(SIGNED, {"evidence/minor/tests": ["ε", "[reset]"]})


@forgery("value")
def a_value_other_than_that_of_the_start():
    return ALWAYS | {"value": "3"}


@forgery("value")
def any_value_over_the_denominator_zero():
    return edited(ALWAYS, {"value": "7", "evidence/numerators": [["0", "0"]], "evidence/denominator": "0"})
