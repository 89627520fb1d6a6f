"""False claims of the kinds rewards, landmarks, equation and core_set."""

from forgeries import AT_HEADS, EVEN, GONE, HEADS, MEMORIES, PLAIN, TRUE, WHOLE, edited, forgery, space
from forgeries.analyses import BLIND


def claiming(certificate, kind, claim, evidence, key=None):
    return edited(certificate, {"kind": kind, key or kind: claim, f"evidence/{key or kind}": evidence})


def minor(*histories):
    return {"histories": list(histories), "tests": ["ε", "peek up"][: len(histories)]}


# The coin cannot be seen, but `reset` pays at tails.
REWARDS = claiming(
    edited(BLIND, {"model/rewards": [["0", "0"], ["0", "1"]]}),
    "rewards",
    2,
    {"space": space([0, 1]), "histories": ["[heads]", "[tails]"], "tests": ["ε", "[reset]"]},
    key="reward_rank",
)
LANDMARKS = claiming(
    edited(PLAIN, {"evidence/suffix_spaces": {"done": HEADS}}),
    "landmarks",
    {"length": 1, "suffixes": [{"suffix": "done", "predictions": AT_HEADS}]},
    {"up": minor(0, 1), "down": minor("peek down", "peek up peek down"), "done": minor("reset done")},
)
LONGER_LANDMARKS = edited(
    LANDMARKS,
    {
        "landmarks/length": 3,
        "landmarks/suffixes": [
            {"suffix": suffix, "predictions": AT_HEADS}
            for suffix in ("done", "done peek up", "done peek down")
        ],
        "evidence/suffix_spaces": dict.fromkeys(["peek up", "peek down"], WHOLE)
        | dict.fromkeys(["done", "reset done", "done peek up", "done peek down", "done reset done"], HEADS),
        "evidence/landmarks/peek up": minor(0, 1),
        "evidence/landmarks/peek down": minor("peek down", "peek up peek down"),
        "evidence/landmarks/done peek up": minor("reset done peek up"),
        "evidence/landmarks/done peek down": minor("reset done peek down"),
    },
)
EQUATION = {"memory": "done", "left": {"peek up": "4"}, "right": {"ε": "3"}, "verdict": "verified"}
HOLDS = claiming(MEMORIES, "equation", EQUATION, None)
FAILS = claiming(MEMORIES, "equation", EQUATION | {"memory": "up", "verdict": "refuted"}, "peek up")
TESTS = {"memory": "ε", "tests": ["ε", "peek up", "peek down"], "completion": [], "verdict": "refuted"}
NOT_CORE = claiming(PLAIN, "core_set", TESTS, [None, None, {"ε": "1", "peek up": "-1"}])
TRUE += [REWARDS, LANDMARKS, LONGER_LANDMARKS, HOLDS, FAILS, NOT_CORE]
ONE_REWARD_TEST = {
    "reward_rank": 1,
    "evidence/reward_rank/histories": ["ε"],
    "evidence/reward_rank/tests": ["ε"],
}


@forgery("seeds")
def a_reward_space_without_the_reward():
    return edited(REWARDS, ONE_REWARD_TEST | {"evidence/reward_rank/space": space([0], [0, 1])})


@forgery("reward-count")
def reward_rank_1_from_too_small_a_minor():
    return edited(REWARDS, ONE_REWARD_TEST)


@forgery("reward-rank")
def a_reward_rank_that_the_evidence_is_not_for():
    return REWARDS | {"reward_rank": 1}


@forgery("root-allowed")
def a_core_test_that_ends_in_a_reward():
    return edited(REWARDS, {"memories/0/core_tests": ["[reset]"]})


@forgery("landmark-length")
def true_for_a_length():
    return edited(LANDMARKS, {"landmarks/length": True})


@forgery("suffix-histories")
def a_landmark_hidden_by_the_histories_of_another():
    return edited(LANDMARKS, {"evidence/landmarks/done": minor(0, 1), "landmarks/suffixes": []})


@forgery("suffix-rank")
def a_landmark_hidden_by_giving_no_history():
    return edited(LANDMARKS, {"evidence/landmarks/done": GONE, "landmarks/suffixes": []})


@forgery("cover")
def a_landmark_said_not_to_occur():
    changes = {"evidence/landmarks/done": GONE, "evidence/suffix_spaces": {}, "landmarks/suffixes": []}
    return edited(LANDMARKS, changes)


@forgery("cover")
def a_suffix_that_passes_for_a_landmark():
    changes = {"evidence/landmarks/done": minor("reset done"), "evidence/suffix_spaces/done": EVEN}
    return edited(LANDMARKS, changes | {"landmarks/suffixes/0/predictions/1/1": "1/2"})


@forgery("shortest")
def a_landmark_with_a_shorter_one_in_it():
    # The bound for `reset done` is true but not tight.
    false = {"suffix": "done reset done", "predictions": AT_HEADS}
    changes = {
        "landmarks/suffixes": [*LONGER_LANDMARKS["landmarks"]["suffixes"], false],
        "evidence/suffix_spaces/reset done": WHOLE,
        "evidence/landmarks/done reset done": minor("reset done reset done"),
    }
    return edited(LONGER_LANDMARKS, changes)


@forgery("landmark-list")
def a_landmark_left_off_the_list():
    return edited(LANDMARKS, {"landmarks/suffixes": []})


@forgery("predictions")
def a_wrong_prediction_at_a_shortest_landmark():
    return edited(LANDMARKS, {"landmarks/suffixes/0/predictions/1/1": "1/2"})


@forgery("scope")
def an_equation_at_a_memory_that_does_not_exist():
    return edited(HOLDS, {"equation/memory": "ε"})


@forgery("equation-holds")
def an_equation_that_holds_at_another_memory():
    return edited(HOLDS, {"equation/memory": "up"})


@forgery("witness-occurs")
def a_true_equation_refuted_at_another_memory():
    return edited(FAILS, {"equation/memory": "done"})


@forgery("witness-occurs", "witness-refutes")
def an_equation_refuted_by_an_impossible_history():
    return edited(FAILS, {"evidence/equation": "reset up"})


@forgery("witness-refutes")
def a_true_equation_refuted_where_it_holds():
    return edited(FAILS, {"equation/memory": "done", "evidence/equation": "reset done"})


@forgery("equation-verdict")
def a_refuted_equation_marked_verified():
    return edited(FAILS, {"equation/verdict": "verified"})


@forgery("dependency-kept")
def a_test_that_depends_on_itself():
    claim = TESTS | {"tests": ["ε", "peek up"], "completion": ["peek down"]}
    return claiming(PLAIN, "core_set", claim, [None, {"peek up": "1"}])


@forgery("dependency")
def a_core_set_refuted_by_a_false_dependency():
    claim = TESTS | {"tests": ["ε", "peek up"], "completion": ["peek down"]}
    return claiming(PLAIN, "core_set", claim, [None, {"ε": "1/2"}])


@forgery("minor")
def a_core_set_of_dependent_tests():
    claim = TESTS | {"tests": ["ε", "reset done"], "verdict": "verified"}
    return claiming(PLAIN, "core_set", claim, [None, None])


@forgery("core-verdict")
def a_refuted_core_set_marked_verified():
    return edited(NOT_CORE, {"core_set/verdict": "verified"})


def with_reward_memories(second):
    """REWARDS's model, with the claims and the evidence of the analysis `second` as those with rewards."""
    shared = ("format", "version", "kind", "model", "any_start", "evidence", "prime", "point")
    claim, evidence = (
        {k: v for k, v in part.items() if k not in shared} for part in (second, second["evidence"])
    )
    return claiming(BLIND | {"model": REWARDS["model"]}, "reward_memories", claim, evidence)


INTENTS = {"core_tests": ["ε", "[reset]"], "core_histories": ["ε", "reset done"]}
REWARD_MEMORIES = with_reward_memories(PLAIN | INTENTS | {"memories": [PLAIN["memories"][0] | INTENTS]})
TRUE.append(REWARD_MEMORIES)


@forgery("seeds")
def memories_with_rewards_that_ignore_them():
    return with_reward_memories(BLIND)


@forgery("keys")
def memories_with_rewards_from_other_starts():
    return edited(REWARD_MEMORIES, {"reward_memories/any_start": True})
