"""The terms within the rules on a controller's value."""

import pytest
from forgeries import edited
from forgeries.reading import RIGHT
from forgeries.values import ALWAYS, SIGNED, TOTAL, TWICE, bounds
from test_checker_terms import judged


def drawing(actions):
    """One step of a controller that draws its action so. Peeking pays 3, and resetting 1."""
    node = {"actions": actions, "next": [{}] * len(actions)}
    return edited(TWICE, {"horizon": 1, "controller": [node], "model/rewards/0": ["3", "3"]})


ACCEPTED = {
    "the discount 0": TWICE | {"discount": "0", "value": "1"},
    "two actions that share the reward": drawing([[0, "1/4"], [1, "3/4"]]) | {"value": "3/2"},
    "weights below 1": bounds(TOTAL, "-3", "-147/50", ["0", "-297/100"], ["0", "3/100"], "1"),
}
REFUSED = {
    "the action −1": ("index-range", drawing([[-1, "1"]])),
    "an action with the chance 0": ("lottery", drawing([[0, "0"], [1, "1"]])),
    "a start that sums to 2": ("start-sum", edited(TWICE, {"model/start": ["1", "1"], "value": "3"})),
    "true for a horizon": ("discount", TWICE | {"horizon": True, "value": "1"}),
    "weights that fall at one pair and rise at another": (
        "weights",
        edited(ALWAYS, {"evidence/convergence": {"weights": ["2", "0"]}}),
    ),
    "weights that fall by 1 at one pair and by a function at another": (
        "weights",
        edited(ALWAYS, {"model/parameters": ["p"], "evidence/convergence": {"weights": ["2", RIGHT]}}),
    ),
    "true for the squarings": ("squarings", edited(SIGNED, {"evidence/convergence/squarings": True})),
    "8.0 bits": ("squarings", edited(SIGNED, {"evidence/convergence/bits": 8.0})),
    "a negative number of bits": ("squarings", edited(SIGNED, {"evidence/convergence/bits": -1})),
    "squarings with parameters": ("squarings", edited(SIGNED, {"model/parameters": ["p"]})),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_a_true_claim_at_the_edge_of_a_rule_is_accepted(case):
    assert judged(ACCEPTED[case])


@pytest.mark.parametrize("case", REFUSED)
def test_a_fault_in_one_term_of_a_rule_is_refused(case):
    rule, certificate = REFUSED[case]
    assert judged(certificate).rule == rule
