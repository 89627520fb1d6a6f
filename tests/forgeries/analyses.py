"""False ranks and memories."""

from forgeries import (
    AT_HEADS,
    EVEN,
    GONE,
    HEADS,
    MEMORIES,
    PLAIN,
    TRUE,
    WHOLE,
    coin,
    edited,
    forgery,
    memory,
    space,
)

# These claim that a coin has rank 1. That is true if it starts at heads, or if peeking tells nothing.
RANK_1 = {
    "rank": 1,
    "core_tests": ["ε"],
    "core_histories": ["ε"],
    "memories": [memory("ε", "ε", predictions=[["ε", "1"]])],
    "psr_parameters": 12,
    "mpsr_parameters": 12,
}
KNOWN = edited(
    PLAIN | RANK_1,
    {
        "model/start": ["1", "0"],
        "evidence/history_space": HEADS,
        "evidence/memory_spaces/ε": HEADS,
        "evidence/any_start_minor": {"histories": ["[heads]", "[tails]"], "tests": ["ε", "peek up"]},
    },
)
BLIND = edited(
    PLAIN | RANK_1,
    {
        "model": coin(["1/2", "1/2"], ["1/2", "1/2"]),
        "any_start_rank": 1,
        "evidence/outcome_space": space([0], [0, 1]),
        "evidence/spaces": [space([0])],
    },
)
# The last step as the memory.
LONGER = edited(
    MEMORIES,
    {
        "scheme": 2,
        "memories/0/memory": "peek up",
        "memories/1/memory": "peek down",
        "memories/2/memory": "reset done",
        "mpsr_parameters": 55,
        "evidence/memory_spaces": {
            "peek up": WHOLE,
            "peek down": WHOLE,
            "reset done": HEADS,
            "(start)": EVEN,
        },
    },
)
# One memory for both hints.
MERGED = edited(
    MEMORIES,
    {
        "scheme": [["up", "down"], ["done"]],
        "memories/1": GONE,
        "memories/0/memory": "{up, down}",
        "mpsr_parameters": 48,
        "evidence/memory_spaces": {"{up, down}": WHOLE, "done": HEADS, "(start)": EVEN},
    },
)
TRUE += [KNOWN, BLIND, LONGER, MERGED]


@forgery("any-start-type")
def no_for_false():
    return PLAIN | {"any_start": "no"}


@forgery("rewards-given")
def rewards_that_no_claim_is_about():
    return edited(PLAIN, {"model/rewards": [["0", "0"], ["0", "1"]]})


@forgery("seeds")
def an_outcome_space_without_the_final_vector():
    never_tails = {"model/dynamics/1": coin()["dynamics"][0], "model/start": ["1", "0"]}
    return edited(BLIND, {"model": coin(), "evidence/outcome_space": space([0])} | never_tails)


@forgery("closure")
def rank_1_from_an_outcome_space_that_is_not_closed():
    return BLIND | {"model": coin()}


@forgery("cover")
def rank_1_from_a_history_space_without_the_start():
    return KNOWN | {"model": coin()}


@forgery("cover")
def rank_1_from_any_start():
    return KNOWN | {"any_start": True}


@forgery("history-closure")
def rank_1_from_a_history_space_that_is_not_closed():
    return edited(KNOWN, {"model": coin(), "evidence/history_space": EVEN, "evidence/memory_spaces/ε": EVEN})


@forgery("minor")
def rank_2_for_a_coin_that_cannot_be_seen():
    return PLAIN | {"model": BLIND["model"]}


@forgery("minor")
def a_core_test_listed_twice():
    return PLAIN | {"core_tests": ["ε", "ε"]}


@forgery("minor-square")
def a_core_test_too_many():
    return PLAIN | {"core_tests": ["ε", "peek up", "peek down"]}


@forgery("core-count")
def rank_1_from_too_small_a_minor():
    claims = {key: RANK_1[key] for key in ("rank", "core_tests", "core_histories", "psr_parameters")}
    return edited(PLAIN | claims, {"evidence/any_start_minor": KNOWN["evidence"]["any_start_minor"]})


@forgery("empty-test")
def core_tests_without_the_empty_one():
    return PLAIN | {"core_tests": ["peek up", "peek down"]}


@forgery("rank")
def a_rank_that_the_evidence_is_not_for():
    return PLAIN | {"rank": 1}


@forgery("psr-parameters")
def too_few_psr_parameters():
    return PLAIN | {"psr_parameters": 35}


@forgery("any-start-count")
def any_start_rank_1_without_its_minor():
    return edited(KNOWN, {"any_start_rank": 1, "evidence/any_start_minor": None})


@forgery("any-start-rank")
def an_any_start_rank_that_the_evidence_is_not_for():
    return KNOWN | {"any_start_rank": 1}


@forgery("memory-length", "cover")
def a_memory_longer_than_the_limit():
    return edited(PLAIN, {"scheme": 65, "memories": [], "evidence/memory_spaces": {}})


@forgery("scheme-disjoint")
def an_empty_group():
    return MERGED | {"scheme": [*MERGED["scheme"], []]}


@forgery("scheme-disjoint", "memory-histories")
def a_suffix_that_ends_another():
    scheme = [["up"], ["down"], ["peek up", "reset up"]]
    changes = {"memories/2": GONE, "evidence/memory_spaces/done": GONE, "mpsr_parameters": 0}
    return edited(MEMORIES | {"scheme": scheme}, changes)


@forgery("scheme-complete", "next-memory")
def a_scheme_that_forgets_an_observation():
    changes = {"scheme/1": GONE, "memories/1": GONE, "evidence/memory_spaces/done": GONE}
    return edited(MERGED, changes)


def looking_back(after_up, others):
    """A scheme that tells whether `reset done` came after `up`, which the merged memory has forgotten."""
    name = f"{{{', '.join(others)}}}"
    changes = {
        "scheme": [["up", "down", *after_up], others, ["peek done"]],
        "memories/0/memory": f"{{{', '.join(['up', 'down', *after_up])}}}",
        "memories/1": memory(name, "reset done reset done", predictions=AT_HEADS),
        "startup_memories": [memory("(start)", "ε"), memory("(start) reset done", "reset done")],
        "evidence/suffix_spaces": {"up": WHOLE, "down": WHOLE, "done": HEADS, "(start)": EVEN},
    }
    spaces = {changes["memories/0/memory"]: WHOLE, name: HEADS, "(start)": EVEN, "(start) reset done": HEADS}
    return edited(MERGED, changes | {"evidence/memory_spaces": spaces, "mpsr_parameters": 47})


@forgery("one-future")
def a_memory_whose_suffixes_lead_to_different_ones():
    return looking_back(["up reset done"], ["down reset done", "done reset done"])


@forgery("next-memory")
def a_memory_too_short_to_tell_the_next():
    # After `up`, the memory that `peek done` leads to depends on the action before `up`.
    before = ["up", "down", "done"]
    long = [f"{action} {seen} peek done" for action in ("peek", "reset") for seen in before]
    scheme = [["up", "down"], ["reset done"], long]
    changes = {
        "memories/1/memory": "reset done",
        "evidence/memory_spaces/done": GONE,
        "evidence/memory_spaces/reset done": HEADS,
        "evidence/suffix_spaces": dict.fromkeys(["(start)", *(s[: -len(" peek done")] for s in long)], WHOLE),
    }
    return edited(MERGED | {"scheme": scheme, "mpsr_parameters": 45}, changes)


@forgery("memory-once")
def a_landmark_counted_twice():
    return MEMORIES | {"memories": MEMORIES["memories"] + MEMORIES["memories"][2:]}


@forgery("memory-list")
def a_landmark_listed_as_a_start_up_memory():
    done = {key: MEMORIES["memories"][2][key] for key in MEMORIES["startup_memories"][0]}
    startups = [*MEMORIES["startup_memories"], done]
    return edited(MEMORIES, {"memories/2": GONE, "startup_memories": startups, "mpsr_parameters": 56})


@forgery("memory-histories")
def rank_2_for_a_landmark_from_the_histories_of_another():
    changes = {"memories/2": memory("done", 0, 1), "evidence/memory_spaces/done": WHOLE}
    return edited(MEMORIES, changes | {"mpsr_parameters": 108})


@forgery("memory-count")
def rank_2_for_a_landmark_from_too_large_a_space():
    claims = {"memories/2/rank": 2, "memories/2/landmark": False, "memories/2/predictions": None}
    return edited(MEMORIES, claims | {"evidence/memory_spaces/done": WHOLE, "mpsr_parameters": 108})


@forgery("memory-rank")
def a_memory_rank_that_the_evidence_is_not_for():
    return edited(MEMORIES, {"startup_memories/0/rank": 2})


@forgery("landmark")
def a_landmark_denied():
    return edited(MEMORIES, {"memories/2/landmark": False, "memories/2/predictions": None})


@forgery("no-predictions")
def predictions_for_a_memory_of_rank_2():
    return edited(MEMORIES, {"memories/0/predictions": AT_HEADS})


@forgery("unlisted-memory")
def a_memory_with_a_space_left_off_the_list():
    return edited(MEMORIES, {"memories/2": GONE, "mpsr_parameters": 56})


@forgery("cover")
def a_memory_said_not_to_occur():
    return edited(MEMORIES, {"memories/2": GONE, "evidence/memory_spaces/done": GONE, "mpsr_parameters": 56})


@forgery("cover")
def a_memory_of_two_names_said_not_to_occur():
    changes = {"memories/2": GONE, "evidence/memory_spaces/reset done": GONE, "mpsr_parameters": 40}
    return edited(LONGER, changes)


@forgery("cover")
def the_start_up_memory_left_out():
    return edited(MEMORIES, {"startup_memories": [], "evidence/memory_spaces/(start)": GONE})


@forgery("cover")
def a_memory_that_passes_for_a_landmark():
    changes = {"memories/0": memory("up", 0, predictions=AT_HEADS), "evidence/memory_spaces/up": HEADS}
    return edited(MEMORIES, changes | {"mpsr_parameters": 56})


@forgery("cover")
def a_plain_psr_that_passes_for_a_landmark():
    landmark = memory("ε", "ε", predictions=AT_HEADS)
    return edited(PLAIN, {"memories/0": landmark, "evidence/memory_spaces/ε": HEADS, "mpsr_parameters": 12})


@forgery("cover")
def long_memories_hidden_by_leaving_out_their_beginnings():
    changes = {"scheme": 3, "memories": [], "evidence/memory_spaces": {"(start)": EVEN}, "mpsr_parameters": 0}
    return edited(MEMORIES, changes)


@forgery("predictions")
def a_wrong_prediction():
    return edited(MEMORIES, {"memories/2/predictions/1/1": "1/4"})


@forgery("predictions")
def a_prediction_left_out():
    return edited(MEMORIES, {"memories/2/predictions/1": GONE})


@forgery("predictions")
def a_wrong_prediction_before_the_right_one():
    return edited(MEMORIES, {"memories/2/predictions": [[0, "1/4"], *AT_HEADS]})


@forgery("mpsr-parameters")
def too_few_mpsr_parameters():
    return MEMORIES | {"mpsr_parameters": 79}
