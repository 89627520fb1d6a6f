"""False claims of the kinds rounding and near_equation."""

from forgeries import HEADER, MEMORIES, PLAIN, TRUE, coin, edited, forgery, matrix, memory, space
from forgeries.further_claims import claiming

# `peek` tells next to nothing, so the coin is near a model with one state.
FAINT = edited(PLAIN, {"model": coin(heads=("501/1000", "499/1000"), tails=("1/2", "1/2"))})
ONE_STATE = edited(
    PLAIN,
    {
        "model/states": ["either"],
        "model/start": ["1"],
        "model/final": ["1"],
        "model/dynamics": [
            {"transitions": matrix([1]), "emissions": matrix(chances), "targets": [0]}
            for chances in (["1/2", "1/2"], [0, 0, 1])
        ],
        "rank": 1,
        "any_start_rank": 1,
        "core_tests": ["ε"],
        "core_histories": ["ε"],
        "memories": [memory("ε", "ε", predictions=[["ε", "1"]])],
        "psr_parameters": 12,
        "mpsr_parameters": 12,
        "evidence/outcome_space": space([0]),
        "evidence/spaces": [space([0])],
    },
)
ROUNDING = HEADER | {
    "kind": "rounding",
    "model": FAINT["model"],
    "written": {key: value for key, value in FAINT.items() if key != "model"},
    "reduced": ONE_STATE,
    "rank": 1,
    "rank_as_written": 2,
    "horizon": 10,
    "bound": "21/1000",
    "evidence": {"embedding": matrix([1], [1]), "placement": matrix([0, 1])},
}
# Pr(peek up) lies between 1/4 and 3/4, and after `done` it is 3/4.
HALF = {
    "memory": "ε",
    "left": {"peek up": "1"},
    "right": {"ε": "1/2"},
    "tolerance": "1/4",
    "verdict": "verified",
}
IN_STATES = {"remainder": {"peek up": "1", "ε": "-1/2"}, "split": []}
NEAR = claiming(PLAIN, "near_equation", HALF, IN_STATES)
SPLIT = edited(NEAR, {"evidence/near_equation/split": ["ε", "peek up"]})
BY_COEFFICIENTS = edited(NEAR, {"near_equation/tolerance": "1/2", "evidence/near_equation/split": None})
AFTER_DONE = claiming(
    MEMORIES,
    "near_equation",
    HALF | {"memory": "done", "right": {"ε": "7/10"}, "tolerance": "1/20"},
    {"remainder": {"peek up": "1", "ε": "-7/10"}, "split": ["ε"]},
)
FAR = claiming(PLAIN, "near_equation", HALF | {"tolerance": "1/10", "verdict": "refuted"}, "peek up")
TRUE += [ROUNDING, NEAR, SPLIT, BY_COEFFICIENTS, AFTER_DONE, FAR]


@forgery("rounding-parts")
def a_written_analysis_that_names_another_model():
    return edited(ROUNDING, {"written/model": coin()})


@forgery("same-starts")
def a_rank_from_any_start_with_a_bound_from_one():
    return edited(ROUNDING, {"reduced/any_start": True})


@forgery("reduced-rank")
def a_rank_that_the_reduced_model_does_not_have():
    return ROUNDING | {"rank": 2}


@forgery("written-rank")
def a_rank_as_written_that_was_not_proved():
    return ROUNDING | {"rank_as_written": 1}


@forgery("horizon")
def a_negative_horizon_that_cancels_the_error():
    return ROUNDING | {"horizon": -10, "bound": "0"}


@forgery("same-steps")
def a_reduced_model_with_two_observations_exchanged():
    return edited(ROUNDING, {"reduced/model/observations": ["down", "up", "done"]})


@forgery("left-inverse")
def a_placement_of_zero_that_hides_every_error():
    return edited(ROUNDING, {"evidence/placement": matrix([0, 0]), "bound": "1/1000000"})


@forgery("pomdp")
def a_bound_for_a_model_with_a_negative_start():
    return edited(ROUNDING, {"model/start": ["-1/2", "3/2"]})


@forgery("distance")
def a_bound_below_what_the_steps_add_up_to():
    return ROUNDING | {"bound": "1/50"}


@forgery("distance")
def a_horizon_at_which_nothing_is_proved():
    return ROUNDING | {"horizon": 1000, "bound": "-2"}


@forgery("distance")
def an_embedding_that_leaves_out_a_state():
    return edited(ROUNDING, {"evidence/embedding": matrix([0], [1])})


@forgery("near-verdict")
def a_refutation_whose_evidence_is_a_proof():
    return edited(NEAR, {"near_equation/verdict": "refuted"})


@forgery("near-tolerance")
def a_negative_tolerance_that_any_history_exceeds():
    return edited(FAR, {"near_equation/tolerance": "-1"})


@forgery("near-witness")
def a_witness_that_is_just_within_the_tolerance():
    return edited(FAR, {"near_equation/tolerance": "1/8"})


@forgery("near-witness")
def a_witness_with_another_memory():
    return edited(AFTER_DONE, {"near_equation/verdict": "refuted", "evidence/near_equation": "peek down"})


@forgery("near-remainder")
def a_remainder_of_zero():
    return edited(NEAR, {"near_equation/tolerance": "0", "evidence/near_equation/remainder": {}})


@forgery("near-coefficients")
def coefficients_that_allow_more_than_the_tolerance():
    return edited(BY_COEFFICIENTS, {"near_equation/tolerance": "1/5"})


@forgery("near-states")
def a_tolerance_that_a_state_exceeds():
    return edited(NEAR, {"near_equation/tolerance": "1/5"})


@forgery("near-states")
def a_tolerance_that_only_the_split_histories_meet():
    return edited(SPLIT, {"near_equation/tolerance": "1/5"})


@forgery("near-history")
def an_equation_that_holds_after_every_step_but_not_at_the_start():
    # Every step shows which side is up, and turns heads up.
    peek = {"transitions": matrix([1, 0], [0, 1]), "emissions": matrix([1, 0], [0, 1]), "targets": [0, 0]}
    changes = {"model/dynamics/0": peek, "near_equation/right/ε": "1", "near_equation/tolerance": "0"}
    evidence = {"remainder": {"peek up": "1", "ε": "-1"}, "split": ["ε"]}
    return edited(NEAR, changes | {"evidence/near_equation": evidence})
