from enum import Enum

import numpy as np
import pytest
import sympy
from model_checks import assert_same_model
from sympy import Rational

from exactpsr import LimitError, ModelError, System, load

SIDES = ("tiger-left", "tiger-right")
# A slippery walk in Gymnasium's form. State 0 is a hole, and state 2 the goal.
TABLE = {
    0: {0: [(1.0, 0, 0, True)]},
    1: {
        0: [
            (1 / 3, 0, 0.0, True),
            (1 / 3, np.int64(2), 1.0, True),
            (1 / 6, 1, 0.0, False),
            (1 / 6, 1, 0.0, False),
        ]
    },
    2: {0: [(1.0, 2, 0, True)]},
}


@pytest.mark.parametrize(("accuracy", "name"), [(0.85, "tiger"), (sympy.Symbol("p"), "tiger-p")])
def test_tiger_from_its_step_function(accuracy, name):
    def step(state, action):
        if action == "listen":
            return [(accuracy if side == state else 1 - accuracy, state, side, -1) for side in SIDES]
        reward = -100 if action[4:] == state[5:] else 10
        return [(0.25, side, heard, reward) for side in SIDES for heard in SIDES]

    actions = ["listen", "open-left", "open-right"]
    assert_same_model(
        System.from_function(step, dict.fromkeys(SIDES, 0.5), actions, discount=0.95), load(name)
    )


def test_states_and_actions_of_any_hashable_kind():
    move = Enum("Move", "FLIP")
    system = System.from_function(
        lambda state, _: {((state[1], state[0]), state[0]): 1, ("never", 9): 0}, (1, "a b"), move
    )
    assert (system.states, system.actions) == (("(1,a_b)", "(a_b,1)"), ("FLIP",))
    assert system.predict("FLIP 1 FLIP a_b") == 1
    assert system.rewards is None


def test_states_that_print_alike_are_numbered():
    system = System.from_function(
        lambda state, _: [(1, "1", state == 1)], 1, ["go"], observations=[True, False, None]
    )
    assert (system.states, system.observations) == (("0", "1"), ("True", "False", "None"))


def test_repeated_successors_add_up_and_episodes_end():
    system = System.from_table(TABLE, lambda state: "ice" if state == 1 else "edge", 1, actions=["walk"])
    assert system.observations == ("edge", "ice", "end")
    assert system.predict("walk ice") == Rational(1, 3)
    assert system.predict("walk edge walk end walk end") == Rational(2, 3)
    assert system.observe_rewards().predict("walk edge@1 walk end@0") == Rational(1, 3)


def test_a_table_with_noisy_observations_and_a_start_vector():
    system = System.from_table(TABLE, [{"end": 0.9, "x": 0.1}, "x", "x"], np.array([0.5, 0.5, 0]))
    assert system.predict("0 end 0 end_") == Rational(3, 5)
    assert System.from_table(TABLE).predict("0 2") == Rational(4, 9)


def test_a_random_reward_keeps_its_distribution():
    bandit = System.from_function(lambda *_: [(0.25, 0, "o", 8), (0.75, 0, "o", 0)], 0, ["pull"])
    assert set(bandit.expected_rewards[0].values()) == {2}
    assert bandit.observe_rewards().predict("pull o@8 pull o@0") == Rational(3, 16)


def test_an_endless_walk_meets_the_limit():
    with pytest.raises(LimitError, match="more than 50 states"):
        System.from_function(lambda state, _: [(1, state + 1, 0)], 0, ["up"], max_states=50)


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(0.5, 0, "o")], r"step\(0, 'go'\) sums to 0.5"),
        ([(0, 0, 0)], "sums to 0"),
        (None, "must list every outcome"),
        ((0, "o"), "must list every outcome"),
        ([(1, 0)], "where .* is wanted"),
        ([(1, [0], "o")], "a state must be hashable"),
        ([(1, np.zeros(2), "o")], "a state must be hashable"),
        ([(np.ones(2), 0, "o")], "not a number"),
        ([(1, 0, ["o"])], "an observation must be hashable"),
        ([(2, 0, "o"), (-1, 0, "o")], "not a probability"),
        ([(1, 0, "o", "much")], r"a reward of step\(0, 'go'\)"),
    ],
)
def test_bad_step_functions(outcomes, message):
    with pytest.raises(ModelError, match=message):
        System.from_function(lambda *_: outcomes, 0, ["go"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({0: {0: [(1, 5)]}},), r"table\[0\]\[0\] leads to 5"),
        (({},), "no action"),
        ((TABLE, None, 7), "start holds 7"),
        ((TABLE, None, [1]), "3 states, but start has 1"),
        ((TABLE, {0: "x"}), "no observation for the state 1"),
        ((TABLE, lambda _: {"x": 0.5}), r"observe\(0\) sums to 0.5"),
    ],
)
def test_bad_tables(arguments, message):
    with pytest.raises(ModelError, match=message):
        System.from_table(*arguments)


@pytest.mark.parametrize("seen", [np.int64(0), np.float64(0.5), np.bool_(True)])
def test_numpy_scalars_as_observations(seen):
    assert System.from_function(lambda state, _: [(1, state, seen, 0, True)], 0, [0]).observations == (
        str(seen),
        "end",
    )
    assert System.from_table({0: {0: [(1.0, 0, 0, False)]}}, np.array([seen])).observations == (str(seen),)


def test_an_unavailable_action_leaves_the_state_alone():
    table = {0: {"up": [(1, 1)]}, 1: {"down": [(0.5, 0), (0.5, 1)], "up": []}}

    def step(state, action):
        return [(chance, new, new) for chance, new in table[state].get(action, [])]

    for system in (System.from_table(table, start=0), System.from_function(step, 0, ["up", "down"])):
        assert system.observations == ("0", "1", "unavailable")
        assert system.predict("down unavailable up 1 up unavailable down 0") * 2 == 1


def test_an_observation_at_reset_takes_the_first_step():
    table, start, seen = [[[(1, 1)], [(1, 0)]], [[(1, 0)], [(1, 1)]]], {0: 0.25, 1: 0.75}, ["a", "b"]

    def step(state, action):
        return [(1, new, seen[new]) for _, new in table[state][action]]

    for system in (
        System.from_table(table, seen, start, observe_reset=True),
        System.from_function(step, start, [0, 1], observe_reset=seen),
    ):
        assert system.predict("0 a 0 b") * 4 == system.predict("1 a 0 b") * 4 == 1


DOOR = {"shut": {"push": [(1, "open")], "wait": [(1, "shut")]}, "open": {}}


def test_listing_a_tables_own_names_only_orders_them():
    door = System.from_table(
        DOOR, start="shut", actions=["wait", "push"], observations=["unavailable", "shut", "open"]
    )
    assert (door.actions, door.observations) == (("wait", "push"), ("unavailable", "shut", "open"))
    assert door.predict("wait shut push open push unavailable") == 1


def test_a_table_may_show_something_else_at_reset():
    assert System.from_table(DOOR, start="shut", observe_reset={"shut": "bell"}).predict("push bell") == 1


def test_arguments_of_the_wrong_kind():
    with pytest.raises(ModelError, match="step must be a function"):
        System.from_function(DOOR, "shut", ["push"])
    with pytest.raises(ModelError, match="parameters takes names"):
        System.from_table(DOOR, parameters=3)
