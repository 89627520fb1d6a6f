"""False claims about windows and predictive states."""

from forgeries import GONE, HEADER, TRUE, coin, edited, forgery, matrix, space

WHOLE, HEADS, TAILS, EVEN = space([0, 1]), space([0]), space([1]), space([0], [0, 1])


def window(model, length, loop, count, **evidence):
    parts = dict.fromkeys(["outcome_space", "settling", "minor", "predictive_states"])
    return HEADER | {
        "kind": "window",
        "model": model,
        "without": None,
        "length": length,
        "loop": loop,
        "predictive_states": count,
        "evidence": {"prime": 101, "point": []} | parts | evidence,
    }


def turning(side):
    return {"transitions": matrix([1], [1]), "emissions": matrix([0, 0, 1]), "targets": [side]}


# `peek` shows the coin. `reset` turns heads up and `flip` tails, and both say `done`.
SHOWN = coin([1, 0], [0, 1])
SHOWN |= {"actions": ["peek", "reset", "flip"], "dynamics": [*SHOWN["dynamics"], turning(1)]}
MOVES = {"peek up": 1, "peek down": 2, "reset done": 1, "flip done": 2}
ONE_STEP = window(
    SHOWN,
    2,
    None,
    3,
    outcome_space=WHOLE,
    settling={
        "history_space": WHOLE,
        "entries": {"up": 0, "down": 1, "reset done": 0, "flip done": 1},
        "steps": [0, 0],
        "spaces": [HEADS, TAILS],
        "next": [{}, {}],
    },
    minor={"histories": ["reset done", "flip done"], "tests": ["ε", "peek up"]},
    predictive_states={"spaces": [EVEN, HEADS, TAILS], "next": [MOVES] * 3, "tests": ["peek up"]},
)
# The same with a longer window than it needs. The whole space settles in one step.
GENEROUS = edited(
    ONE_STEP,
    {
        "length": 3,
        "evidence/settling": {
            "history_space": WHOLE,
            "entries": dict.fromkeys(["up", "down", "done"], 0),
            "steps": [1, 0, 0],
            "spaces": [WHOLE, HEADS, TAILS],
            "next": [MOVES, {}, {}],
        },
    },
)
# A lamp that flashes at every third step.
LAMP = {
    "states": ["0", "1", "2"],
    "actions": ["wait"],
    "observations": ["dark", "flash"],
    "parameters": [],
    "start": ["1", "0", "0"],
    "final": ["1", "1", "1"],
    "dynamics": [
        {
            "transitions": matrix([0, 1, 0], [0, 0, 1], [1, 0, 0]),
            "emissions": matrix([0, 1], [1, 0], [1, 0]),
            "targets": [0, 1, 2],
        }
    ],
    "rewards": None,
}
TWO_OBSERVATIONS = window(
    LAMP,
    3,
    None,
    None,
    outcome_space=space([0, 1, 2]),
    settling={
        "history_space": space([0, 1, 2]),
        "entries": {"dark": 0, "flash": 1},
        "steps": [1, 0, 0],
        "spaces": [space([1, 2]), space([0]), space([2])],
        "next": [{"wait dark": 2, "wait flash": 1}, {}, {}],
    },
    minor={"histories": ["wait dark", "wait dark wait dark"], "tests": ["ε", "wait flash"]},
)
NEVER = window(
    coin(),
    None,
    "peek up",
    None,
    minor={"histories": ["ε", "peek up"], "tests": ["ε", "peek up"], "states": [[0, 1]]},
)
# The coin cannot be seen, so nothing need be remembered.
NOTHING = window(
    coin(["1/2", "1/2"], ["1/2", "1/2"]),
    0,
    None,
    None,
    outcome_space=space([0], [0, 1]),
    settling={"history_space": space([0]), "entries": {}, "steps": [], "spaces": [], "next": []},
)
PAID = [["0", "0"], ["0", "1"]]
NEVER_WITH_REWARDS = edited(
    NEVER,
    {
        "model": NOTHING["model"] | {"rewards": PAID},
        "evidence/minor/histories/1": "reset done",
        "evidence/minor/tests/1": "[reset]",
    },
)
NO_ONE_FLIPS = edited(
    ONE_STEP,
    {
        "without": "done",
        "length": 1,
        "evidence/minor/histories": ["peek up", "peek down"],
        "evidence/settling/entries": {"up": 0, "down": 1},
    },
)
TRUE += [ONE_STEP, TWO_OBSERVATIONS, NEVER, NOTHING, NEVER_WITH_REWARDS, NO_ONE_FLIPS]


@forgery("without")
def leaving_out_an_observation_that_does_not_exist():
    return NEVER | {"without": "sideways"}


@forgery("length-or-loop")
def a_length_beside_a_loop():
    return ONE_STEP | {"loop": "peek up"}


@forgery("length-or-loop")
def a_length_that_is_true():
    return NO_ONE_FLIPS | {"length": True}


@forgery("allowed")
def a_loop_of_steps_that_are_left_out():
    return edited(NEVER, {"without": "up", "evidence/minor/histories/1": "peek down"})


@forgery("allowed")
def a_loop_after_a_history_that_is_left_out():
    return edited(NEVER, {"without": "down", "evidence/minor/histories/1": "peek down"})


@forgery("allowed")
def a_shorter_window_that_fails_only_on_histories_left_out():
    return edited(ONE_STEP, {"without": "done"})


@forgery("seeds")
def no_memory_by_ignoring_the_rewards():
    return edited(NOTHING, {"model/rewards": PAID})


@forgery("closure")
def no_memory_by_ignoring_the_tests():
    return NOTHING | {"model": coin()}


@forgery("window-start")
def no_memory_by_seeing_nothing():
    return edited(
        NOTHING,
        {"model": coin(), "evidence/outcome_space": None, "evidence/settling/history_space": space([])},
    )


@forgery("window-start")
def no_memory_because_heads_stay_heads():
    changes = {"model": coin(), "evidence/outcome_space": WHOLE, "evidence/settling/history_space": HEADS}
    return edited(NOTHING, changes)


@forgery("window-start")
def predictive_states_without_the_start():
    moves = {step: index - 1 for step, index in MOVES.items()}
    states = {"spaces": [HEADS, TAILS], "next": [moves] * 2, "tests": ["peek up"]}
    return edited(ONE_STEP, {"predictive_states": 2, "evidence/predictive_states": states})


@forgery("window-step")
def no_memory_because_the_start_is_a_line():
    changes = {"model": coin(), "evidence/outcome_space": WHOLE, "evidence/settling/history_space": EVEN}
    return edited(NOTHING, changes)


@forgery("window-step")
def an_odd_window_with_an_entry_for_each_action():
    return edited(ONE_STEP, {"length": 1})


@forgery("window-step")
def an_entry_left_out():
    return edited(ONE_STEP, {"evidence/settling/entries/flip done": GONE})


@forgery("window-step")
def a_move_left_out():
    return edited(TWO_OBSERVATIONS, {"evidence/settling/next/0/wait dark": GONE})


@forgery("window-step")
def a_predictive_state_left_out():
    states = {"spaces": [EVEN, HEADS], "next": [dict.fromkeys(MOVES, 1)] * 2, "tests": ["peek up"]}
    return edited(ONE_STEP, {"predictive_states": 2, "evidence/predictive_states": states})


@forgery("settles")
def a_plane_that_takes_no_steps():
    return edited(TWO_OBSERVATIONS, {"length": 1, "evidence/settling/steps/0": 0})


@forgery("settles")
def a_plane_that_settles_into_itself():
    return edited(TWO_OBSERVATIONS, {"evidence/settling/next/0/wait dark": 0})


@forgery("settles")
def lines_that_take_fewer_than_no_steps():
    return edited(TWO_OBSERVATIONS, {"length": 1, "evidence/settling/steps": [0, -1, -1]})


@forgery("no-memory")
def no_memory_at_rank_two():
    return edited(ONE_STEP, {"length": 0, "evidence/minor": None})


@forgery("window-length")
def a_window_one_symbol_too_short():
    return TWO_OBSERVATIONS | {"length": 2}


@forgery("same-ending")
def a_window_one_symbol_too_long():
    return GENEROUS


@forgery("same-ending")
def a_window_longer_than_its_histories():
    return edited(TWO_OBSERVATIONS, {"length": 4})


@forgery("told-apart")
def a_window_too_long_by_histories_that_predict_alike():
    return edited(GENEROUS, {"evidence/minor/histories": ["reset done", "flip done reset done"]})


@forgery("told-apart")
def a_loop_that_dies_out():
    minor = {"histories": ["ε", "wait dark"], "tests": ["ε", "wait flash"], "states": [[0, 1, 2]]}
    return window(LAMP, None, "wait dark", None, minor=minor)


@forgery("loop", later_rule="shape")
def a_loop_of_no_steps():
    return edited(NEVER, {"loop": "ε", "evidence/minor/states": []})


@forgery("loop-states")
def a_loop_that_is_repeated_too_few_times():
    minor = {"histories": ["ε", "wait dark wait dark"], "tests": ["ε", "wait flash"], "states": [[]]}
    return window(LAMP, None, "wait dark", None, minor=minor)


@forgery("loop-states")
def a_loop_that_leaves_its_states():
    minor = {"histories": ["reset done", "flip done"], "tests": ["ε", "peek up"], "states": [[0, 1], []]}
    return edited(
        NEVER,
        {
            "model": SHOWN | {"dynamics": [*coin()["dynamics"], turning(1)]},
            "loop": "peek up peek up",
            "evidence/minor": minor,
        },
    )


@forgery("state-lines")
def one_predictive_state_that_holds_them_all():
    states = {"spaces": [WHOLE], "next": [dict.fromkeys(MOVES, 0)], "tests": []}
    return edited(ONE_STEP, {"predictive_states": 1, "evidence/predictive_states": states})


@forgery("state-reached")
def a_predictive_state_that_no_history_reaches():
    states = {"spaces": [EVEN, HEADS, TAILS, space([0], [0, 2])], "next": [MOVES] * 4, "tests": ["peek up"]}
    return edited(ONE_STEP, {"predictive_states": 4, "evidence/predictive_states": states})


@forgery("states-differ")
def a_predictive_state_counted_twice():
    moves = [MOVES | {"reset done": 3}, MOVES, MOVES, MOVES]
    states = {"spaces": [EVEN, HEADS, TAILS, HEADS], "next": moves, "tests": ["peek up"]}
    return edited(ONE_STEP, {"predictive_states": 4, "evidence/predictive_states": states})


@forgery("predictive-states")
def another_number_of_predictive_states():
    return ONE_STEP | {"predictive_states": 2}


@forgery("predictive-states")
def a_number_of_predictive_states_with_no_evidence():
    return NEVER | {"predictive_states": 2}
