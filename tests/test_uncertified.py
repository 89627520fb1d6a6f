"""What a result trusts without a certificate: that a policy is the best, what a policy's file says, and that
there are more predictive states than the limit."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from flint import fmpq
from sympy import Rational

from exactpsr import InputError, LimitError, ModelError, System, load, value, window
from exactpsr.algebra.modular import Modulus, primes
from exactpsr.policies import near_optimum
from exactpsr.policies.controllers import controller_from
from exactpsr.policies.decision_process import decision_process
from exactpsr.policies.policy_graph import read_policy_graph
from exactpsr.structure.predictive_states import PredictiveStates, has_more_states
from exactpsr.structure.spaces import Spaces


def trap():
    """`grab` pays 1 and then loses 1 for ever. `wait` pays nothing and then 1 for ever."""
    table = {
        0: {"grab": [(1, 1, 1)], "wait": [(1, 2, 0)]},
        1: {"grab": [(1, 1, -1)]},
        2: {"wait": [(1, 2, 1)]},
    }
    return System.from_table(table, start=0, discount="9/10")


@pytest.mark.parametrize(
    ("horizon", "best", "action"),
    [(0, 0, "grab"), (1, 1, "grab"), (2, "9/10", "wait"), (3, "171/100", "wait"), (None, 9, "wait")],
)
def test_the_best_first_action_depends_on_the_horizon(horizon, best, action):
    found = value(trap(), "optimal", horizon=horizon)
    assert (found.value, found.policy[0][0]) == (Rational(best), action)
    assert len(found.policy) == (2 if horizon is None else max(horizon, 1))
    assert bool(found.policy[-1][1]) == (horizon is None)


def test_the_discount_decides_what_is_best():
    for horizon in (2, None):
        found = value(trap(), "optimal", discount="1/4", horizon=horizon)
        assert found.policy[0][0] == "grab"
    assert found.value == Rational(2, 3)


def test_costs_are_minimized():
    assert value(replace(trap(), direction=None), "optimal", minimize=True).value == -8


@pytest.fixture
def greedy_floats(monkeypatch):
    """Floats that see only the next reward, and a shortfall that is accepted however large."""
    monkeypatch.setattr(near_optimum, "_MOST_SWEEPS", 1)
    monkeypatch.setattr(near_optimum, "_MOST_RELATIVE_SHORTFALL", fmpq(1000))


def test_a_shortfall_needs_both_the_highest_and_the_lowest_advantage(greedy_floats):
    # Grabbing is worth -8 and waiting 9. The advantages run from -0.9 to 0.9, which gives 18, rounded up.
    options, _ = decision_process(trap(), None)
    chosen, shortfall = near_optimum.nearly_best(options, fmpq(9, 10))
    assert (chosen[0].action, shortfall) == (0, 20)


def test_policy_iteration_mends_a_greedy_choice(greedy_floats):
    # The prize is two steps away, and each step towards it forgoes a small reward.
    table = {state: {"stop": [(1, 3, 1)], "go": [(1, state + 1, 0)]} for state in (0, 1)}
    table |= {2: {"stop": [(1, 3, 8)]}, 3: {"stop": [(1, 3, 0)]}}
    assert value(System.from_table(table, start=0, discount="1/2"), "optimal").value == 2


def test_long_exact_values_are_waited_for_only_if_floats_are_not_near(monkeypatch):
    monkeypatch.setattr("exactpsr.policies.exact_sums._MOST_SOLUTION_BITS", 0)
    monkeypatch.setattr("exactpsr.policies.exact_sums._SHORT_VALUE_BITS", 1)
    found = value(trap(), "optimal", discount="6/7")
    assert found.low <= 6 < found.high
    monkeypatch.setattr(near_optimum, "_MOST_SWEEPS", 1)
    assert value(trap(), "optimal", discount="6/7").value == 6


def test_floats_that_are_exact_have_no_shortfall():
    assert near_optimum.nearly_best(decision_process(trap(), None)[0], fmpq(0)).shortfall == 0


def test_any_action_will_do_once_none_is_available():
    system = System.from_table({0: {"a": [(1, 1, 2)], "b": [(1, 1, 3)]}, 1: {}}, start=0, discount="1/2")
    assert value(system, "optimal").value == value(system, "optimal", horizon=3).value == 3


def test_floats_come_near_a_value_that_is_tiny_beside_the_rewards():
    table = {state: {"go": [("1/3", state + 1, 0), ("2/3", 0, 0)]} for state in range(20)}
    system = System.from_table(table | {20: {"go": [(1, 0, 1)]}}, start=0, discount="1/2")
    shortfall = near_optimum.nearly_best(decision_process(system, None)[0], fmpq(1, 2)).shortfall
    assert 0 < Rational(str(shortfall)) < value(system, "optimal").value / 10**10


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [("tiger", {"discount": 1}, "a discount below 1 or a horizon"), ("tiger-p", {"horizon": 1}, "--set")],
)
def test_an_optimum_that_is_not_defined_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        value(model, "optimal", **options)


def test_a_negative_probability_has_no_optimum():
    tiger = load("tiger")
    with pytest.raises(ModelError, match="negative probability"):
        value(replace(tiger, start={0: fmpq(2), 1: fmpq(-1)}, has_hidden_states=False), "optimal", horizon=2)


def test_the_work_of_a_long_horizon_is_limited(set_limits):
    set_limits(OPTIMUM_WORK=1_000)
    assert value(trap(), "optimal", horizon=40).is_optimal
    with pytest.raises(LimitError, match="a shorter --horizon"):
        value(trap(), "optimal", horizon=200)


def test_the_work_of_finding_the_predictive_states_is_limited(set_limits):
    # The start has 6 moves. Each costs 30, and 1 for each of the 2 entries of its belief.
    set_limits(OPTIMUM_WORK=192)
    assert value("tiger", "optimal", horizon=2).is_optimal
    set_limits(OPTIMUM_WORK=191)
    with pytest.raises(LimitError, match="a shorter --horizon"):
        value("tiger", "optimal", horizon=2)
    with pytest.raises(LimitError, match=r"infinitely many; give a --horizon"):
        value("tiger", "optimal")


def test_a_large_model_merges_its_beliefs_only_if_they_are_too_many(set_limits, monkeypatch):
    # The state is all the actions so far. Nothing shows it or depends on it, so all beliefs predict alike.
    table = {s: {a: [(1, (2 * s + a) % 64, a)] for a in (0, 1)} for s in range(64)}
    system = System.from_table(table, lambda _: "dark", start=0, discount=1)
    monkeypatch.setattr("exactpsr.policies.decision_process._MOST_STATES_MERGED_AT_ONCE", 10)
    assert (len(decision_process(system, 6)[0]), value(system, "optimal", horizon=6).value) == (32, 6)
    set_limits(OPTIMUM_WORK=200)
    assert (len(decision_process(system, 6)[0]), value(system, "optimal", horizon=6).value) == (1, 6)


def test_a_policy_graph_is_read_by_position():
    text = b"\xef\xbb\xbf# nodes may come in any order\n7 2  X 3\n\n3, 0, 7, - # listen\n10 1  10 x\n"
    graph = read_policy_graph(text, "g.pg", load("tiger"))
    assert (list(graph.nodes), list(graph.starts)) == (["7", "3", "10"], [0, 1, 2])
    assert graph.choices == [{2: (1, {1: {1: 1}})}, {0: (1, {0: {0: 1}})}, {1: (1, {0: {2: 1}})}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 X 0 0", "line 1: 'X' is not the number"),
        ("X 0 0 0", "line 1: 'X' is not the number"),
        ("0 0 left 0", "'left' is not the number"),
        ("0 0 0 0 0", "has 5 numbers"),
        ("0 0 1 0", "leads to node 1"),
        ("0 0 0 0\n0 1 0 0", "line 2: node 0 is given a second time"),
        ("# nothing", "has no nodes"),
        (f"{10**19} 0 X X", "is not the number"),
        ("0 3 0 0", "they run from 0 to 2"),
    ],
)
def test_a_fault_in_a_policy_graph_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read_policy_graph(text.encode(), "g.pg", load("tiger"))


def test_the_best_node_of_a_graph_follows_the_direction(tmp_path):
    system = System.from_table({0: {"a": [(1, 0, 1)], "b": [(1, 0, 3)]}}, start=0, discount="1/2")
    system, graph = replace(system, direction=None), tmp_path / "g.pg"
    graph.write_text("0 0 0\n1 1 1\n")
    assert (value(system, graph, minimize=True).value, value(system, graph, maximize=True).value) == (2, 6)
    assert value(system, graph, maximize=True).is_best_node
    given = value(system, graph, node=1)
    assert (given.value, given.is_best_node, given.is_confirmed) == (6, False, None)


def test_a_graph_is_compared_with_its_vectors_at_the_discount_of_the_models_file(tmp_path):
    system = System.from_table({0: {"a": [(1, 0, 1)]}}, start=0, discount="1/2")
    (tmp_path / "g.pg").write_text("0 0 0\n")
    for model, vector in ((system, 2), (replace(system, discount=None), 20)):
        (tmp_path / "g.alpha").write_text(f"0\n{vector}\n")
        assert not value(model, tmp_path / "g.pg", discount="3/4").is_read_as_loop


def test_vectors_say_nothing_about_a_model_with_parameters(tmp_path):
    (tmp_path / "g.pg").write_text("0 0 0 0\n")
    (tmp_path / "g.alpha").write_text("0\n-20 -20\n")
    assert value("tiger-p", tmp_path / "g.pg").is_read_as_loop


@pytest.mark.parametrize(
    ("nodes", "next_nodes"),
    [
        ({"ab": ("listen", "ab")}, [0, 0]),
        ({0: ("listen", (1, 0)), 1: ("listen", 1)}, [1, 0]),
        ({0: ("listen", np.array([1, 0])), 1: ("listen", 1)}, [1, 0]),
        ({0: ("listen", (1, 0)), 1: ("listen", 1), (1, 0): ("listen", 1)}, [2, 2]),
    ],
)
def test_a_sequence_is_a_list_of_next_nodes_unless_it_names_one(nodes, next_nodes):
    following = controller_from(load("tiger"), nodes).choices[0][0].following
    assert following == {seen: {node: 1} for seen, node in enumerate(next_nodes)}


def test_chances_of_one_action_add_up_and_zeros_are_dropped():
    choices = controller_from(load("tiger"), [({"listen": "1/4", 0: "1/4", 1: "1/2", 2: 0}, 0)]).choices[0]
    assert {action: choice.chance for action, choice in choices.items()} == {0: fmpq(1, 2), 1: fmpq(1, 2)}


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({}, "a policy is"),
        (["ab"], "a pair"),
        ([7], "a pair"),
        ([("listen", 0, 0)], "a pair"),
        ({0: ("listen", 0), 1: "listen"}, "a pair"),
        ([("listen", {0: 0, "tiger-left": 0})], "given twice"),
        ([("listen", {(0, 0, 0): 0})], "not an observation"),
        ([("listen", {0: [0]})], "is not a node"),
    ],
)
def test_a_fault_in_a_controller_is_named(policy, message):
    with pytest.raises(InputError, match=message):
        value("tiger", policy)


def test_a_memoryless_policy_takes_numbers_past_the_positions_as_names():
    table = {0: {"a": [(1, 2, 1)], "b": [(1, 2, 0)]}, 2: {"a": [(1, 0, 0)], "b": [(1, 0, 4)]}}
    system = System.from_table(table, start=0, discount="1/2")
    assert value(system, {0: "a", 2: "b"}, first_action="a").value == 4


@pytest.mark.parametrize(("horizon", "best"), [(0, 0), (1, 3), (5, 3)])
def test_at_the_discount_0_the_reward_after_a_free_step_counts(horizon, best):
    system = System.from_table({0: {"a": [(1, 0, 3)]}}, start=0, observe_reset=True)
    assert value(system, "uniform", discount=0, horizon=horizon).value == best


def test_an_illegal_policy_is_shown_the_shortest_history_that_it_follows(tmp_path):
    # From the start 0, `go` shows x or y, and only after y does the policy `stay`. The start 2 is further.
    table = {0: {"go": [(1, 1, 1)]}, 1: {"go": [(1, 1, 1)]}, 2: {"go": [(1, 0, 1)]}, 3: {"stay": [(1, 3, 0)]}}
    sensor = {0: "x", 1: {"x": "1/2", "y": "1/2"}, 2: "x", 3: "x"}
    system = System.from_table(table, sensor, start={0: "1/2", 2: "1/2"}, discount="1/2")
    with pytest.raises(InputError, match=r"stay after 'go y', where it is not available$"):
        value(system, [("go", {"x": 0, "y": 1}), ("stay", 1)])
    (tmp_path / "g.pg").write_text("0 0 0 1 X\n1 1 1 1 1\n")
    with pytest.raises(InputError, match="No other start node is legal"):
        value(system, tmp_path / "g.pg")


def test_the_interval_of_least_costs_is_widened_downwards(greedy_floats, set_limits):
    # Floats take the cheap step into the dear state. The policy costs 9, and the best one 1.
    table = {0: {"a": [(1, 1, 0)], "b": [(1, 2, 1)]}, 1: {"a": [(1, 1, 1)]}, 2: {"a": [(1, 2, 0)]}}
    system = replace(System.from_table(table, start=0, discount="9/10"), direction="minimize")
    set_limits(COUPLED_UNKNOWNS=0)
    found = value(system, "optimal")
    assert found.low <= 1 and 9 <= found.high < 10


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("claim", "is_confirmed"), [(2000.009, True), (2000.011, False), (1999, True)])
def test_a_claim_is_confirmed_to_six_digits_in_either_direction(sign, claim, is_confirmed, tmp_path):
    system = System.from_table({0: {"a": [(1, 0, 1000 * sign)]}}, start=0, discount="1/2")
    # With no suffix, the file is known by its content. A solver gets costs with the other sign.
    (tmp_path / "solved").write_text(f"0\n{claim}\n")
    found = value(replace(system, direction="maximize" if sign > 0 else "minimize"), tmp_path / "solved")
    assert (found.value, found.claimed, found.is_confirmed) == (2000 * sign, claim * sign, is_confirmed)


@pytest.mark.parametrize(("miss", "is_converged"), [(0.08, True), (0.12, False)])
def test_every_entry_must_have_converged_beside_the_largest(miss, is_converged, tmp_path):
    system = System.from_arrays([np.eye(2)], np.ones((1, 2, 1)), [1, 0], rewards=[[500, 1]], discount="1/2")
    (tmp_path / "g.pg").write_text("0 0 0\n")
    (tmp_path / "g.alpha").write_text(f"0\n1000 {2 + 2 * miss}\n")
    with nullcontext() if is_converged else pytest.raises(InputError, match="did not converge"):
        assert not value(system, tmp_path / "g.pg").is_read_as_loop


def sparse_policy(entries):
    vector = f'<SparseVector action="0" obsValue="0">{entries}</SparseVector>'
    return f'<Policy><AlphaVector vectorLength="2">{vector}</AlphaVector></Policy>'


def test_a_sparse_vector_is_read_by_index(tmp_path):
    (tmp_path / "solved").write_text(sparse_policy("<Entry>1 -40</Entry>"))
    assert value("tiger", tmp_path / "solved").claimed == -20


@pytest.mark.parametrize(
    ("model", "text", "options", "message"),
    [
        ("tiger", sparse_policy("<Entry>2 1</Entry>"), {}, "an index below 2"),
        ("tiger", sparse_policy("<Entry>1</Entry>"), {}, "an index below 2"),
        ("tiger", sparse_policy("<Item>1 1</Item>"), {}, "Item"),
        ("tiger", "0\n1 1\n3\n1 1\n", {}, "action 3 is out of range"),
        ("tiger", "0\n1\n", {}, "have 1 entries"),
        ("tiger", "0\n1 1\n", {"node": 0}, "cannot go with alpha vectors"),
        ("tiger", "0\n1 1\n", {"first_action": 0}, "first_action goes with"),
        ("tiger-p", "0\n1 1\n", {}, "needs numbers"),
        (replace(load("tiger"), discount=None), "0\n1 1\n", {}, "give the solver's"),
        (replace(load("tiger"), has_hidden_states=False), "0\n1 1\n", {}, "needs hidden states"),
    ],
)
def test_vectors_that_do_not_suit_are_refused(model, text, options, message, tmp_path):
    (tmp_path / "solved").write_text(text)
    with pytest.raises(InputError, match=message):
        value(model, tmp_path / "solved", **options)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("optimal", "cannot go with"),
        ({0: 0, 1: 0}, "cannot go with"),
        ("uniform", "no node '1'"),
        ("best", "nor 'u"),
    ],
)
def test_a_node_or_a_word_that_means_nothing_is_refused(policy, message):
    with pytest.raises(InputError, match=message):
        value("tiger", policy, node=1)


@pytest.mark.parametrize(("limit", "count"), [(16, 16), (15, None)])
def test_predictive_states_are_counted_up_to_the_limit_itself(limit, count, set_limits):
    # The rank is only 11, so it does not settle this.
    set_limits(PREDICTIVE_STATES=limit)
    assert window("cheese").predictive_states == count


@pytest.mark.parametrize(
    ("name", "most", "has_more"), [("cheese", 15, True), ("cheese", 16, False), ("tiger", 99, True)]
)
def test_both_ways_to_tell_that_there_are_too_many(name, most, has_more, monkeypatch):
    monkeypatch.setattr("exactpsr.structure.predictive_states._PRODUCTS_PER_BATCH", 1)
    spaces = Spaces(load(name), Modulus(next(primes())), any_start=False)
    assert has_more_states(spaces.histories, most) == has_more
    assert (PredictiveStates(spaces.system, spaces.outcomes).all_moves(most) is None) == has_more


def test_as_many_predictive_states_as_dimensions_are_counted(set_limits):
    set_limits(PREDICTIVE_STATES=3)
    assert window(trap()).predictive_states == 3
