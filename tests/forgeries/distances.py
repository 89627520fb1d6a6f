"""False claims about a candidate's distance."""

from forgeries import HEADER, TRUE, coin, edited, forgery, matrix

# `peek up` has the same probability in both, and `peek up peek up` has 5/16 against 5/18.
OTHER = coin(["2/3", "1/3"], ["1/3", "2/3"])
FAR = HEADER | {
    "kind": "distance",
    "verdict": "refuted",
    "horizon": 2,
    "tolerance": "1/100",
    "model": coin(),
    "candidate": OTHER,
    "evidence": {"sequence": "peek up peek up"},
}
NEAR = FAR | {
    "verdict": "verified",
    "tolerance": "3/5",
    "evidence": {"embedding": matrix([1, 0], [0, 1]), "placement": matrix([1, 0], [0, 1])},
}
TRUE += [FAR, NEAR]


@forgery("distance")
def a_far_candidate_called_near():
    return NEAR | {"tolerance": "1/100"}


@forgery("distance-verdict")
def a_distance_left_undecided():
    return FAR | {"verdict": "undecided"}


@forgery("same-steps")
def the_same_coin_with_its_observations_in_another_order():
    turned = edited(coin(["1/4", "3/4"], ["3/4", "1/4"]), {"observations": ["down", "up", "done"]})
    return FAR | {"candidate": turned, "evidence": {"sequence": "reset done peek up"}}


@forgery("rewards-given")
def a_candidate_with_rewards_that_the_distance_does_not_cover():
    return edited(NEAR, {"candidate/rewards": [["0", "0"], ["0", "-1000"]]})


@forgery("rewards-given")
def a_model_with_rewards_that_the_distance_does_not_cover():
    return edited(NEAR, {"model/rewards": [["0", "0"], ["0", "1"]]})


@forgery("within-horizon")
def an_error_beyond_the_horizon():
    return FAR | {"horizon": 1}


@forgery("past-tolerance")
def an_error_that_equals_the_tolerance():
    return FAR | {"tolerance": "5/144"}
