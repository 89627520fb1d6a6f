"""False claims about two models."""

from forgeries import HEADER, TRUE, coin, edited, forgery, space

OTHER = coin(["2/3", "1/3"], ["1/3", "2/3"])
SAME = HEADER | {
    "kind": "equivalence",
    "model": coin(),
    "candidate": coin(),
    "action_order": [0, 1],
    "observation_order": [0, 1, 2],
    "verdict": "verified",
    "evidence": {"side": "tests", "space": space([0, 1], [0, 0, 1, 0], [0, 0, 0, 1])},
}
FORWARD = SAME | {"evidence": {"side": "histories", "space": space([0, 1], [0, 0, -1, 0], [0, 0, 0, -1])}}
DIFFERENT = SAME | {"candidate": OTHER, "verdict": "refuted", "evidence": {"sequence": "peek up peek up"}}
SWAPPED = SAME | {"candidate": coin(["1/4", "3/4"], ["3/4", "1/4"]), "observation_order": [1, 0, 2]}
TRUE += [SAME, FORWARD, DIFFERENT, SWAPPED]


@forgery("same-parameters")
def a_candidate_with_a_parameter_of_its_own():
    return edited(SAME, {"candidate/parameters": ["p"]})


@forgery("same-rewards")
def rewards_on_one_side():
    return edited(SAME, {"candidate/rewards": [["0", "0"], ["0", "1"]]})


@forgery("order")
def an_action_of_the_candidate_left_out():
    dynamics = [*coin()["dynamics"], OTHER["dynamics"][0]]
    return edited(SAME, {"candidate/actions": ["peek", "reset", "glance"], "candidate/dynamics": dynamics})


@forgery("verdict")
def neither_verified_nor_refuted():
    return SAME | {"verdict": "undecided"}


@forgery("side")
def a_third_side():
    return edited(SAME, {"evidence/side": "states"})


@forgery("seeds")
def the_zero_space_for_different_models():
    return edited(SAME, {"candidate": OTHER, "evidence/space": space([])})


@forgery("closure")
def different_models_with_tests_that_are_not_closed():
    return SAME | {"candidate": OTHER}


@forgery("closure")
def different_models_with_histories_that_are_not_closed():
    return FORWARD | {"candidate": OTHER}


@forgery("models-agree")
def the_same_operators_from_another_start():
    return edited(SAME, {"candidate/start": ["1", "0"]})


@forgery("models-agree")
def the_same_observations_with_another_reward():
    rewards = {"model/rewards": [["0", "0"], ["0", "1"]], "candidate/rewards": [["0", "0"], ["0", "2"]]}
    return edited(FORWARD, rewards)


@forgery("models-differ")
def a_sequence_on_which_the_models_agree():
    return edited(DIFFERENT, {"evidence/sequence": "peek up"})
