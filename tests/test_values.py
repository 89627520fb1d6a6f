"""Values that are intervals, totals at the discount 1, and the convergence of a signed model's sum."""

import json
import random
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest
import sympy
from flint import fmpq
from forgeries.values import HORIZON_BOUNDS
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational

from exactpsr import LimitError, ModelError, System, analyze, check, load, value
from exactpsr.algebra.linear_systems import TooLongError
from exactpsr.certificate import checker
from exactpsr.certificate.fast.horizons import value_enclosure
from exactpsr.certificate.fast.model import FastModel, Questions
from exactpsr.policies import float_solver, values


def markov_chain(rows, rewards, start=0):
    """One action and one observation. Each row maps the next states to their chances."""
    size = len(rows)
    T = [[[row.get(state, 0) for state in range(size)] for row in rows]]
    return System.from_arrays(T, [[[1]] * size], [int(s == start) for s in range(size)], rewards=[rewards])


def random_task(chance, has_goal):
    """A POMDP and a controller. With a goal, every action can end in a last state that pays nothing."""
    size, actions, observations, nodes = (chance.randint(least, 4) for least in (2, 1, 1, 1))

    def distribution(count, last=0):
        weights = [chance.choice([0, 0, 1, 2, 7]) for _ in range(count)]
        weights[chance.randrange(count)] += 1
        weights[-1] += last
        return [Fraction(weight, sum(weights)) for weight in weights]

    T = [[distribution(size, has_goal) for _ in range(size)] for _ in range(actions)]
    O = [[distribution(observations) for _ in range(size)] for _ in range(actions)]
    R = [[chance.choice([0, 1, -1, 50]) for _ in range(size)] for _ in range(actions)]
    for action in range(actions) if has_goal else ():
        T[action][-1], R[action][-1] = [0] * (size - 1) + [1], 0
    controller = [
        (dict(enumerate(distribution(actions))), [chance.randrange(nodes) for _ in range(observations)])
        for _ in range(nodes)
    ]
    return (T, O, distribution(size), R), controller


def by_matrices(tables, controller, discount, horizon):
    """The value from SymPy's matrices over all pairs. A total is the limit of the discounted values."""
    T, O, start, R = tables
    size = len(start)
    P, r = sympy.zeros(len(controller) * size), sympy.zeros(len(controller) * size, 1)
    for node, (actions, following) in enumerate(controller):
        for a, s in np.ndindex(len(T), size):
            r[node * size + s] += actions[a] * R[a][s]
            for t, o in np.ndindex(size, len(following)):
                is_goal = discount == 1 and t == size - 1
                P[node * size + s, following[o] * size + t] += (
                    actions[a] * T[a][s][t] * O[a][t][o] * (not is_goal)
                )
    if horizon is None:
        V = (sympy.eye(P.rows) - discount * P).LUsolve(r)
    else:
        V = sum(((discount * P) ** t * r for t in range(horizon)), 0 * r)
    return sum(chance * V[s] for s, chance in enumerate(start))


def as_interval(*arguments, **options):
    """The value as it is found for a large controller."""
    with patch.object(values, "quick_sum", side_effect=TooLongError):
        return value(*arguments, **options)


def assert_encloses(found, truth):
    assert found.low <= truth <= found.high
    assert found.high - found.low <= (abs(truth) or Rational(1, 10**300)) / 10**9
    assert found.value == (truth if found.low == found.high else None)
    assert check(json.loads(json.dumps(found.certificate)), reference=True)


@settings(max_examples=60)
@given(
    st.integers(), st.sampled_from(["0", "9/10", "999999/1000000", "1"]), st.sampled_from([None, None, 1, 6])
)
def test_exact_values_and_intervals_agree_with_plain_matrices(seed, discount, horizon):
    (T, O, start, R), controller = task = random_task(random.Random(seed), has_goal=discount == "1")
    system, truth = (
        System.from_arrays(T, O, start, rewards=R),
        by_matrices(*task, Rational(discount), horizon),
    )
    exact = value(system, controller, discount=discount, horizon=horizon)
    assert exact.low == exact.value == exact.high == truth and check(exact.certificate, reference=True)
    assert_encloses(as_interval(system, controller, discount=discount, horizon=horizon), truth)


@pytest.mark.parametrize("cycles", [200, 1])
def test_iteration_and_the_elimination_that_follows_if_it_fails(cycles, monkeypatch):
    system, chance = load("4x3"), random.Random(0)
    nodes = [(chance.randrange(4), [chance.randrange(9) for _ in system.observations]) for _ in range(9)]
    truth = value(system, nodes).value
    monkeypatch.setattr(float_solver, "_MOST_ELIMINATION_WORK", 0)
    monkeypatch.setattr(float_solver, "_CYCLE_WORK", 1e-9)
    monkeypatch.setattr(float_solver, "_MOST_CYCLES", cycles)
    assert_encloses(as_interval(system, nodes), truth)


@pytest.mark.parametrize("horizon", [None, 40])
@pytest.mark.parametrize("scale", [1, Rational(1, 10**400), 10**400])
def test_rewards_that_nearly_cancel_at_any_scale(scale, horizon):
    rows = [{1: "1/3", 2: "2/3"}, {1: "6/7", 0: "1/7"}, {2: "6/7", 0: "1/7"}]
    system = markov_chain(rows, [0, 2 * scale, (Rational(1, 10**30) - 1) * scale])
    truth = value(system, "uniform", discount="0.9", horizon=horizon).value
    assert_encloses(as_interval(system, "uniform", discount="0.9", horizon=horizon), truth)


@pytest.mark.parametrize("horizon", [None, 40])
def test_rewards_that_cancel_exactly(horizon):
    rows = [
        {1: "1/3", 2: "2/3"},
        {1: "1000002/1000003", 0: "1/1000003"},
        {2: "1000002/1000003", 0: "1/1000003"},
    ]
    system = markov_chain(rows, [0, 2, -1])
    assert_encloses(as_interval(system, "uniform", discount="0.9", horizon=horizon), 0)


def walk_file(path, side, rewards):
    """A random walk on a grid, from one corner to the other and then to a last state, as a .pomdp file."""
    goal, lines = side * side - 1, []
    for state in range(goal):
        x, y = divmod(state, side)
        moves = [(min(x + 1, side - 1), y), (max(x - 1, 0), y), (x, min(y + 1, side - 1)), (x, max(y - 1, 0))]
        lines += [f"T: 0 : {state} : {i * side + j} {moves.count((i, j)) / 4}" for i, j in set(moves)]
    head = f"discount: 1\nvalues: reward\nstates: {goal + 2}\nactions: 1\nobservations: 1\nstart include: 0"
    ends = [f"T: 0 : {state} : {goal + 1} 1" for state in (goal, goal + 1)]
    path.write_text(
        "\n".join([head, *lines, *ends, "O: * : * : * 1", rewards, f"R: 0 : {goal + 1} : * : * 0\n"])
    )
    return path


def test_a_grid_past_the_limit_of_exact_solving(tmp_path):
    side = 56
    found = value(walk_file(tmp_path / "steps.pomdp", side, "R: * : * : * : * 1"), "uniform")
    # The commute time is the resistance between the corners times the degrees, and half of it goes each way.
    k = np.arange(side)
    modes = 2 - 2 * np.cos(np.pi * k / side)
    at_corner = np.where(k, 2 * np.cos(np.pi * k / (2 * side)) ** 2, 1) / side
    odd = np.add.outer(k, k) % 2 == 1
    resistance = (4 * np.outer(at_corner, at_corner)[odd] / np.add.outer(modes, modes)[odd]).sum()
    assert found.value is None and found.high - found.low < found.low / 10**9
    assert float(found.low) == pytest.approx(2 * side**2 * resistance + 1, rel=1e-9)
    certain = walk_file(tmp_path / "reach.pomdp", side, f"R: * : {side * side - 1} : * : * 1")
    assert value(certain, "uniform").value == 1


def test_a_goal_too_far_for_floats_is_solved_exactly():
    rows = [{0: "99/100", state + 1: "1/100"} for state in range(12)] + [{12: 1}]
    found = as_interval(markov_chain(rows, [1] * 12 + [0]), "uniform", discount=1)
    assert_encloses(found, sum(100**power for power in range(1, 13)))


def test_a_total_ignores_what_the_policy_cannot_reach():
    system = markov_chain([{0: "3/4", 1: "1/4"}, {1: 1}, {2: 1}], [-3, 0, 5])
    assert value(system, "uniform", discount=1).value == -12


@pytest.mark.parametrize(
    ("rewards", "cause"),
    [([0, 1, 0], "diverges"), ([5, -1, -1], "diverges"), ([0, 1, -1], "no sum that converges")],
)
def test_rewards_that_never_end_have_no_total(rewards, cause):
    system = markov_chain([{1: 1}, {2: 1}, {1: 1}], rewards)
    with pytest.raises(ModelError, match=cause):
        value(system, "uniform", discount=1)
    assert value(system, "uniform", discount=1, horizon=3).value == sum(rewards)


def test_a_node_that_loses_without_end_is_not_the_best(tmp_path):
    system = System.from_arrays(
        [np.eye(2), [[0, 1], [0, 1]]], np.ones((2, 2, 1)), [1, 0], rewards=[[-1, 0], [-7, 0]]
    )
    (tmp_path / "policy.pg").write_text("0 0 0\n1 1 1\n")
    found = value(system, tmp_path / "policy.pg", discount=1)
    assert (found.node, found.value) == ("1", -7)


def test_a_total_with_a_parameter_says_where_it_holds():
    p = sympy.Symbol("p")
    found = value(markov_chain([{0: 1 - p, 1: p}, {1: 1}], [p, 0]), "uniform", discount=1)
    assert (found.value, found.condition.subs(p, 0), found.proviso) == (1, False, checker.IF_POMDP)
    assert checker.IF_POMDP in check(found.certificate, reference=True).summary


def signed_model(path, operator, initial=("1", "1")):
    """Nothing is observed. The reward is the second coordinate, which `operator` moves with the third."""
    cells = [[i + 1, j + 1, str(x)] for i, row in enumerate(operator) for j, x in enumerate(row) if x]
    record = {
        "format": "exactpsr-model",
        "version": 1,
        "kind": "psr",
        "actions": ["go"],
        "observations": ["o"],
        "initial": ["1", *initial],
        "final": ["1", "0", "0"],
        "operators": [[[[0, 0, "1"], *cells]]],
        "rewards": [[0, 1, "1"]],
    }
    path.write_text(json.dumps(record))
    return path


@pytest.mark.parametrize(
    "operator", [[[3, 0], [0, 0]], [[2, 0], [0, 0]], [[-2, 0], [0, 0]], [[0, 3], [-3, 0]]]
)
def test_a_signed_sum_that_diverges_is_refused(operator, tmp_path):
    path = signed_model(tmp_path / "signed.json", operator)
    with pytest.raises(ModelError, match="diverges"):
        value(path, "uniform", discount="1/2")
    assert value(path, "uniform", discount="1/4").proviso is None


def test_a_signed_sum_is_proved_to_converge_however_slowly(tmp_path):
    # The step's norm is 500, and its powers grow for thousands of steps before they fall.
    path = signed_model(tmp_path / "signed.json", [["1999/1000", 0], [1000, "1999/1000"]], ("0", "1"))
    found = value(path, "uniform", discount="1/2")
    assert found.value == 500 * 2000**2 and ", if" not in check(found.certificate, reference=True).summary


def test_a_signed_sum_that_cannot_be_judged_is_not_called_divergent():
    psr = analyze(markov_chain([{0: "3/4", 1: "1/4"}, {1: 1}], [-3, 0]), 0, rewards=True).reward_psr
    with pytest.raises(LimitError, match="give the POMDP"):
        value(psr, "uniform", discount=1)


@pytest.mark.parametrize("horizon", [1, 3000])
def test_the_float_bounds_on_a_horizon_hold_the_exact_value(horizon):
    # No chance is a double, and nothing decays, so the errors of all steps add up.
    certificate = json.loads(json.dumps(HORIZON_BOUNDS)) | {"horizon": horizon}
    certificate["model"]["rewards"] = [["1/10", "-1/3"]]
    model = FastModel(certificate["model"], Questions())
    chain = checker.PairChain(certificate, model, [0, 0], [0, 1])
    low, high = value_enclosure(chain)
    assert low < chain.finite_value(fmpq(3)) < high < low + fmpq(horizon**2, 10**14)
