"""The terms within the rules on windows and predictive states."""

import pytest
from forgeries import edited, matrix, space
from forgeries.reading import GENERIC, RIGHT, WRONG
from forgeries.windows import NEVER, NEVER_WITH_REWARDS, NOTHING, ONE_STEP, TWO_OBSERVATIONS, window
from test_checker_terms import judged

from exactpsr.certificate import checker

REFUSED = {
    "a start that sums to 2": ("start-sum", edited(NEVER, {"model/start": ["1", "1"]})),
    "the length −1": ("length-or-loop", NOTHING | {"length": -1}),
    "the length 0 with a minor": ("length-or-loop", edited(NOTHING, {"evidence/minor": {}})),
    "a length with the evidence of a loop": ("length-or-loop", NEVER | {"length": 1}),
    "neither a length nor a loop": ("length-or-loop", NEVER | {"loop": None}),
    "a loop that begins with an observation": ("loop", NEVER | {"loop": "up peek up"}),
    "a loop whose first step is left out": (
        "allowed",
        NEVER | {"without": "down", "loop": "peek down peek up"},
    ),
    "a step to the space −1": (
        "index-range",
        edited(TWO_OBSERVATIONS, {"evidence/settling/next/0/wait dark": -1}),
    ),
    "an entry at the space −1": ("index-range", edited(ONE_STEP, {"evidence/settling/entries/down": -1})),
    "a plane that settles in half a step": (
        "list-type",
        edited(TWO_OBSERVATIONS, {"evidence/settling/steps/0": 0.5}),
    ),
    "two histories that are shorter than their ending": (
        "same-ending",
        edited(TWO_OBSERVATIONS, {"evidence/minor/histories": ["ε", "ε"]}),
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_fault_in_one_term_of_a_rule_is_refused(case):
    rule, certificate = REFUSED[case]
    assert judged(certificate).rule == rule


@pytest.mark.parametrize(
    ("certificate", "remarks"),
    [
        (NEVER, []),
        (NEVER_WITH_REWARDS, ["this is of the observations and the expected rewards together"]),
        (
            edited(NEVER, {"model": GENERIC["model"], "evidence/point": ["3/4"]}),
            ["this is for generic values of the parameters"],
        ),
        (edited(NEVER, {"model/start": ["2", "-1"]}), ["the model is no POMDP: it has negative entries"]),
    ],
)
def test_a_verdict_says_what_the_window_is_of(certificate, remarks):
    assert judged(certificate).summary.split("; ")[1:] == remarks


@pytest.mark.parametrize(("steps", "settles"), [(0, False), (1, True)])
def test_a_plane_that_no_allowed_step_follows_settles_in_one_step(steps, settles):
    only_flashes = edited(TWO_OBSERVATIONS["model"], {"dynamics/0/emissions": matrix(*[[0, 1]] * 3)})
    settling = {
        "history_space": space([0]),
        "entries": {},
        "steps": [steps],
        "spaces": [space([0, 1])],
        "next": [{}],
    }
    certificate = window(only_flashes, 0, None, None, outcome_space=space([0, 1, 2]), settling=settling)
    assert bool(judged(certificate | {"without": "flash"})) == settles


def test_predictions_are_compared_at_the_point_whatever_the_scale_of_a_row():
    model = checker.Model(GENERIC["model"])
    model.choose_modulus(101, ["0"])
    one, right, wrong = map(model.number, ("1", RIGHT, WRONG))
    checker.require_distinct_predictions(model, {0: {0: one}, 1: {1: one}}, ["peek up"])
    # Heads predicts `up` with the chance p, which is 0 at the point. The last row does so with the chance 0.
    for test, other in [("peek down", {0: 2 * one}), ("peek up", {0: wrong, 1: -right})]:
        with pytest.raises(checker.RefusedError, match="may predict alike"):
            checker.require_distinct_predictions(model, {0: {0: one}, 1: other}, [test])
