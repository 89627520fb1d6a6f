"""The terms within the rules on memories, and on the landmarks and equations that are claimed of them."""

import itertools

import pytest
from forgeries import AT_HEADS, GONE, HEADS, MEMORIES, PLAIN, WHOLE, coin, edited, matrix, memory
from forgeries.analyses import KNOWN, MERGED, looking_back
from forgeries.further_claims import HOLDS, LANDMARKS, REWARD_MEMORIES, TESTS, claiming, minor
from forgeries.reading import GENERIC, RIGHT
from forgeries.rounding import AFTER_DONE, BY_COEFFICIENTS, FAR, HALF, IN_STATES, NEAR
from test_checker_terms import NO_LANDMARKS, equation, judged, near

from exactpsr import System, analyze, landmarks
from exactpsr.certificate import checker
from exactpsr.certificate.checker import START

BEFORE_RESET = ["up reset done", "down reset done", "done reset done"]
# Its suffixes have one, two and three names.
UNEVEN = looking_back([], BEFORE_RESET) | {"mpsr_parameters": 45}
SIGNED_START = {"model/start": ["2", "-1"]}
# `reset up` looks possible, but its two arrivals cancel.
CANCELLING_RESET = {
    "transitions": matrix([1, 1, -1], [1, 1, -1]),
    "emissions": matrix([0, 0, 1], [1], [1]),
    "targets": [0, 0, 0],
}


def near_at_either_hint(split):
    """That Pr(peek up) is within 1/10 of 1/2 after `up` and after `down`, which is false."""
    claim = HALF | {"memory": "{up, down}", "tolerance": "1/10"}
    return claiming(MERGED, "near_equation", claim, IN_STATES | {"split": split})


EITHER_SIDE = ["[heads]", "[tails]"]
# Every step shows the side and turns heads up. So `peek up` is certain, except at a start from tails.
AFTER_HEADS = edited(
    near(NEAR, {"peek up": "1", "ε": "-1"}, "0"),
    {
        "model/dynamics/0": {
            "transitions": matrix([1, 0], [0, 1]),
            "emissions": matrix([1, 0], [0, 1]),
            "targets": [0, 0],
        },
        "model/start": ["1", "0"],
        "any_start": True,
        "core_histories": EITHER_SIDE,
        "memories/0/core_histories": EITHER_SIDE,
        "evidence/near_equation/split": ["ε"],
    },
)

ACCEPTED = {
    "a split ending that is no history of the memory, from any start": edited(
        AFTER_DONE,
        {
            "any_start": True,
            "startup_memories": [memory(START, *EITHER_SIDE)],
            "evidence/memory_spaces/(start)": WHOLE,
        },
    ),
    "suffixes of several lengths": UNEVEN,
    "an equation that fails only in a state that cannot be reached": near(
        claiming(KNOWN, "near_equation", HALF, IN_STATES), {"peek up": "1", "ε": "-3/4"}, "0"
    ),
    "no space for the end of a suffix that cannot occur": edited(
        LANDMARKS,
        {
            "model/dynamics/1": CANCELLING_RESET,
            "landmarks/length": 2,
            "evidence/suffix_spaces/reset done": HEADS,
            "evidence/landmarks/peek up": minor(0, 1),
            "evidence/landmarks/peek down": minor("peek down", "peek up peek down"),
        },
    ),
}
REFUSED = {
    "a split ending's own history, from another start": ("near-states", AFTER_HEADS),
    "a tolerance for a model with parameters": (
        "near-tolerance",
        edited(FAR, {"model/parameters": ["p"], "evidence/point": ["1"]}),
    ),
    "evidence for no claim": ("keys", edited(PLAIN, {"evidence/equation": None})),
    "evidence that no rule reads": ("keys", edited(REWARD_MEMORIES, {"evidence/reward_memories/prime": 101})),
    "landmarks of length −1": ("landmark-length", edited(NO_LANDMARKS, {"landmarks/length": -1})),
    "a landmark hidden by one history of another": (
        "suffix-histories",
        edited(LANDMARKS, {"evidence/landmarks/done": minor("reset done", "ε"), "landmarks/suffixes": []}),
    ),
    "too few tests for a core set": (
        "core-verdict",
        claiming(
            PLAIN,
            "core_set",
            TESTS | {"tests": ["ε"], "completion": ["peek up"], "verdict": "verified"},
            [None],
        ),
    ),
    "a witness that is within the tolerance, and has a negative probability": (
        "near-witness",
        edited(FAR, SIGNED_START | {"near_equation/tolerance": "2", "evidence/near_equation": "peek down"}),
    ),
    "an average of states with a negative weight": ("pomdp", edited(NEAR, SIGNED_START)),
    "an ending of one suffix of a group": ("near-states", near_at_either_hint(["ε"])),
    "a history of one suffix of a group": (
        "near-history",
        near_at_either_hint(["ε", "peek up", "peek down"]),
    ),
}
LAST_SENTENCES = [
    (BY_COEFFICIENTS, "the file's equation is within 1/2 at every history"),
    (PLAIN, "rank 2, any-start rank 2"),
    (PLAIN | {"any_start": True}, "rank 2 from any start"),
    (HOLDS, "4 Pr(peek up) = 3 Pr(ε) is true at the memory done"),
    (equation(PLAIN, "ε", {"reset up": "1"}, {}), "1 Pr(reset up) = 0 is true"),
    (equation(GENERIC, "ε", {"ε": RIGHT}, {"ε": RIGHT}), "the file's equation of 2 terms is true"),
]


@pytest.mark.parametrize("case", ACCEPTED)
def test_a_true_claim_at_the_edge_of_a_rule_is_accepted(case):
    assert judged(ACCEPTED[case])


@pytest.mark.parametrize("case", REFUSED)
def test_a_fault_in_one_term_of_a_rule_is_refused(case):
    rule, certificate = REFUSED[case]
    assert judged(certificate).rule == rule


@pytest.mark.parametrize(("certificate", "sentence"), LAST_SENTENCES)
def test_a_verdict_says_what_is_proved_and_no_more(certificate, sentence):
    assert judged(certificate).summary.split("; ")[-1] == sentence


@pytest.mark.parametrize(
    "record", [0, 1, [["up", "down"], ["peek done"], *([each] for each in BEFORE_RESET)]]
)
def test_the_parameters_are_those_of_every_memory_and_step(record):
    model = checker.Model(coin())
    scheme = checker.CheckedScheme(record, model)
    names = scheme.groups or (model.observations if record else ["ε"])
    ranks = {name: rank for rank, name in enumerate(names, start=2)}
    steps = list(itertools.product(model.actions, model.observations))
    assert scheme.parameter_count(ranks) == sum(
        rank * (ranks[scheme.memory(scheme.suffixes(name)[0] + step)] + 1)
        for name, rank in ranks.items()
        for step in steps
    )


@pytest.mark.parametrize(
    ("certificate", "histories"),
    [(PLAIN, []), (MEMORIES, [(START,)]), (UNEVEN, [(START,), (START, "reset", "done")])],
)
def test_only_histories_without_a_memory_are_start_up_memories(certificate, histories):
    analysis = checker.CheckedAnalysis(certificate, certificate["evidence"], checker.Model(coin()))
    assert analysis.short_histories() == histories


def test_the_longest_start_up_memories_need_no_space_to_be_extended_from():
    certificate = analyze("float-reset", 4).certificate
    spaces = certificate["evidence"]["suffix_spaces"]
    assert judged(
        edited(certificate, {f"evidence/suffix_spaces/{s}": GONE for s in spaces if f"{START} " in s})
    )


def test_a_landmark_may_begin_with_a_suffix_that_is_none():
    # A lamp flashes at every third step. So one dark step leaves two states possible, and two leave one.
    lamp = System.from_arrays([[[0, 1, 0], [0, 0, 1], [1, 0, 0]]], [[[0, 1], [1, 0], [1, 0]]], [1, 0, 0])
    found = landmarks(lamp, 3)
    assert judged(found.certificate) and "0 0 0" in [landmark.memory for landmark in found.found]


@pytest.mark.parametrize(
    ("space", "predictions"),
    [({0: {0: 1, 1: -1}}, [["peek up", "1/2"]]), ({0: {0: 1, 1: -1}}, [["peek up", "-1/2"]]), ({}, [])],
)
def test_a_landmark_has_a_probability(space, predictions):
    analysis = checker.CheckedAnalysis(PLAIN, PLAIN["evidence"], checker.Model(coin()))
    analysis.check_predictions([checker.ClaimedLandmark("heads", {0: {0: 1}}, AT_HEADS)])
    with pytest.raises(checker.RefusedError, match="predictions"):
        analysis.check_predictions([checker.ClaimedLandmark("no probability", space, predictions)])
