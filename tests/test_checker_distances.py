"""The terms within the rules on two models: equivalence, distance and rounding."""

from fractions import Fraction

import pytest
from forgeries import PLAIN, coin, edited, matrix
from forgeries.analyses import KNOWN
from forgeries.distances import FAR, NEAR
from forgeries.equivalences import DIFFERENT, SAME
from forgeries.further_claims import NOT_CORE
from forgeries.rounding import ROUNDING
from test_checker_terms import judged

# Heads gives no hint, and tails does. From heads, tails cannot be reached.
HEADS_ONLY = coin(heads=["1/2", "1/2"]) | {"start": ["1", "0"]}
NEAR_FROM_HEADS = ROUNDING | {
    "model": HEADS_ONLY,
    "written": {key: value for key, value in KNOWN.items() if key != "model"},
    "rank_as_written": 1,
    "bound": "0",
    "evidence": {"embedding": matrix([1], [1]), "placement": matrix([1, 0])},
}
EITHER_SIDE = ["[heads]", "[tails]"]
FROM_ANY_START = {
    "written": {key: value for key, value in PLAIN.items() if key != "model"},
    "written/any_start": True,
    "written/core_histories": EITHER_SIDE,
    "written/memories/0/core_histories": EITHER_SIDE,
    "reduced/any_start": True,
    "rank_as_written": 2,
}
PAID = {"model/rewards": [["0", "0"], ["0", "1"]], "candidate/rewards": [["0", "0"], ["0", "2"]]}
TOO_MUCH_START = {"model/start": ["1", "1"], "candidate/start": ["1", "1"]}

ACCEPTED = {
    "a rounding that is wrong only where the start never leads": NEAR_FROM_HEADS,
    "a candidate that is wrong only where the start never leads": NEAR
    | {
        "model": HEADS_ONLY,
        "candidate": ROUNDING["reduced"]["model"],
        "tolerance": "0",
        "evidence": NEAR_FROM_HEADS["evidence"],
    },
    "models that differ only in one reward": edited(
        DIFFERENT, PAID | {"candidate/dynamics": coin()["dynamics"], "evidence/sequence": "ε"}
    ),
}
REFUSED = {
    "a state that only another start reaches": ("distance", edited(NEAR_FROM_HEADS, FROM_ANY_START)),
    "a total error of 3/2, which makes 1 − σ negative": (
        "distance",
        NEAR | {"candidate": coin() | {"start": ["5/4", "-1/4"]}, "tolerance": "-3"},
    ),
    "the equivalence of two non-processes": ("start-sum", edited(SAME, TOO_MUCH_START)),
    "the distance from a non-process": ("start-sum", edited(NEAR, TOO_MUCH_START)),
    "a horizon of 2.0": ("horizon", FAR | {"horizon": 2.0}),
    "a model with parameters": ("same-steps", edited(FAR, {"model/parameters": ["p"]})),
    "a false rank as written": ("rank", edited(ROUNDING, {"written/rank": 1, "rank_as_written": 1})),
    "a further claim about the model as written": (
        "rounding-parts",
        ROUNDING | {"written": {key: value for key, value in NOT_CORE.items() if key != "model"}},
    ),
    "an analysis under the name of another kind": (
        "rounding-parts",
        edited(ROUNDING, {"reduced/kind": "value"}),
    ),
}
WRONG_START, WRONG_FINAL = {"start": ["3/5", "2/5"]}, {"final": ["1", "4/5"]}


@pytest.mark.parametrize("case", ACCEPTED)
def test_a_true_claim_at_the_edge_of_a_rule_is_accepted(case):
    assert judged(ACCEPTED[case])


@pytest.mark.parametrize("case", REFUSED)
def test_a_fault_in_one_term_of_a_rule_is_refused(case):
    rule, certificate = REFUSED[case]
    assert judged(certificate).rule == rule


@pytest.mark.parametrize(
    ("candidate", "total_error"),
    [
        (coin() | WRONG_START, Fraction(1, 5)),
        (coin() | WRONG_FINAL, Fraction(1, 5)),
        (NEAR["candidate"], 2 * Fraction(1, 6)),
        (NEAR["candidate"] | WRONG_START | WRONG_FINAL, Fraction(1, 5) + 2 * Fraction(1, 6) + Fraction(1, 5)),
    ],
    ids=["start", "final vector", "two steps", "all"],
)
def test_each_error_counts_in_full_towards_the_least_tolerance(candidate, total_error):
    least = total_error / (1 - total_error)
    assert judged(NEAR | {"candidate": candidate, "tolerance": str(least)})
    assert (
        judged(NEAR | {"candidate": candidate, "tolerance": str(least - Fraction(1, 10**50))}).rule
        == "distance"
    )


def test_a_rounding_without_rewards_says_nothing_of_them():
    assert judged(ROUNDING).summary.endswith("of a linear system with rank 1, any-start rank 1")
