"""PSRs with rewards, the values of controllers, and minimal POMDPs."""

import json
import random
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational

import exactpsr
from exactpsr import FloatModel, InputError, System, analyze, check, export, load, value, verify
from exactpsr.testing import systems

LISTEN_ONCE = "0 0  2 1\n1 1  0 0\n2 2  0 0\n"


def with_rewards(system, chance, copies=1):
    """The POMDP with random rewards, each state in `copies`, and one more state that is never reached."""
    T, O, start = system.to_arrays()
    R = np.array([[chance.randrange(-2, 3) for _ in start] for _ in T]).repeat(copies, 1)
    T, O = T.repeat(copies, 1).repeat(copies, 2) / copies, O.repeat(copies, 1)
    T = np.concatenate([T, 0 * T[:, :, :1]], 2)
    T, O, R = (np.concatenate([table, table[:, :1]], 1) for table in (T, O, R))
    return System.from_arrays(T, O, [*start.repeat(copies) / copies, 0], rewards=R, discount="9/10")


def random_controller(system, chance, nodes=3):
    def lottery(count):
        return dict(
            zip(chance.sample(range(count), min(count, 2)), ["1/3", "2/3"] if count > 1 else [1], strict=True)
        )

    return [
        (lottery(len(system.actions)), [lottery(nodes) for _ in system.observations]) for _ in range(nodes)
    ]


def by_enumeration(system, nodes, horizon):
    arrays = system.to_arrays()

    def earned(belief, node, steps):
        total = 0
        for a, chance in nodes[node][0].items() if steps else ():
            later = sum(
                Rational(p) * earned(belief @ arrays.T[a] * arrays.O[a][:, o], other, steps - 1)
                for o, following in enumerate(nodes[node][1])
                for other, p in following.items()
            )
            total += Rational(chance) * (belief @ arrays.rewards[a] + Rational(9, 10) * later)
        return total

    return earned(arrays.start, 0, horizon)


@settings(max_examples=15)
@given(systems(max_states=3, max_actions=2, max_observations=2), st.randoms(use_true_random=False))
def test_a_controller_has_one_value_on_every_form_of_a_model(tmp_path_factory, small, chance):
    system, path = (
        with_rewards(small, chance, copies=2),
        tmp_path_factory.mktemp("forms") / "small.json",
    )
    nodes = random_controller(system, chance)
    export(system, path, minimal=True)
    assert len(load(path).states) <= len(small.states)
    forms = [system, load(path), analyze(system, 0, rewards=True).reward_psr]
    assert len({value(form, nodes).value for form in forms}) == 1
    assert {value(form, nodes, horizon=2).value for form in forms} == {by_enumeration(system, nodes, 2)}
    assert abs(value(system, nodes).value - value(system, nodes, horizon=100).value) <= 20 * 0.9**100


def test_a_large_controller_is_solved_by_refinement_and_by_elimination_alike(monkeypatch):
    system = load("4x3")
    nodes = random_controller(system, random.Random(0), 8)
    with monkeypatch.context() as patch:
        patch.setattr("exactpsr.algebra.linear_systems._solve_by_blocks", None)
        refined = value(system, nodes)
    monkeypatch.setattr("exactpsr.algebra.linear_systems._refine", lambda *_: None)
    assert refined.value == value(system, nodes).value
    assert check(refined.certificate, system, reference=True)


@pytest.mark.parametrize(
    ("name", "node", "exact"), [("tiger", 4, "4063900/209789"), ("paint", 6, "6327/1921")]
)
def test_the_policies_of_pomdp_solve(data, name, node, exact):
    system = load(next(data.glob(f"corpus/{name}.95.*")))
    for form in (system, analyze(system, rewards=True).reward_psr):
        found = value(form, data / "policies" / f"{name}.95.pg")
        assert (found.value, found.node) == (Rational(exact), str(node))


def test_values_on_the_command_line(run):
    Path("listen.pg").write_text("\ufeff# a comment\r\n" + LISTEN_ONCE.replace(" ", "\t"), encoding="utf-8")
    result = run("value", "tiger", "listen.pg", "--json", "--node", 1, "--proof", "value.json")
    assert json.loads(result.stdout)["value"] == str(Fraction(-45) + Fraction(19, 20) * Fraction(-2870, 39))
    assert "from node 1" in run("check", "value.json", "--model", "tiger").stdout


def test_a_value_with_parameters_is_a_rational_function(tmp_path):
    (tmp_path / "listen.pg").write_text(LISTEN_ONCE)
    export("tiger-p", tmp_path / "psr.json", rewards=True)
    for model in ("tiger-p", tmp_path / "psr.json"):
        found = value(model, tmp_path / "listen.pg", node=0)
        assert found.value.subs(sympy.Symbol("p"), Rational(17, 20)) == Rational(-2870, 39)
        assert check(value(model, "uniform", horizon=3).certificate, reference=True)
    with pytest.raises(InputError, match="--node"):
        value("tiger-p", tmp_path / "listen.pg")


@pytest.mark.parametrize("floats", [False, True])
@pytest.mark.parametrize("axes", [2, 3, 4])
@pytest.mark.parametrize("sees_old_state", [False, True])
def test_arrays_give_expected_rewards_whatever_the_axes(axes, sees_old_state, floats):
    T, O = [[[0.25, 0.75], [0.5, 0.5]]], [[0.1, 0.9], [0.6, 0.4]]
    paid = np.arange(1, 2 ** (axes - 1) + 1).reshape(1, *[2] * (axes - 1)) ** 2
    system = System.from_arrays(T, [[O, O[::-1]] if sees_old_state else O], rewards=paid)
    exact = [float(system.expected_rewards[0][state]) for state in range(2)]
    assert system.to_arrays(floats).expected_rewards.astype(float).tolist() == [pytest.approx(exact)]


def test_a_missing_next_node_matters_only_if_it_is_reached():
    once = [("reset", {"1": 1}), ("float", {"0": 0})]
    system = System.from_arrays(**{**load("float-reset").to_arrays(), "rewards": [[1] * 5] * 2})
    assert value(system, once, horizon=3, discount=1).value == 3
    for form in (system, analyze(system, rewards=True).reward_psr):
        with pytest.raises(InputError, match="no next node"):
            value(form, once, horizon=4)


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("0 0 0\n", {}, "line 1: a line of a .pg file has"),
        ("0 0 0 0\n\n1 3 0 0\n", {}, "line 3: action 3 is out of range"),
        ("0 0 0 7\n", {}, "line 1: it leads to node 7"),
        ("0 0 0 0\n0 1 0 0\n", {}, "line 2: node 0 is given a second time"),
        ("0 0 0 X\n", {}, "no next node"),
        ("", {}, "no nodes"),
        (LISTEN_ONCE, {"node": 3}, "no node '3'"),
        (LISTEN_ONCE, {"discount": 1}, "no sum"),
        ([({"listen": 0.5}, 0)], {}, "node 0: the probabilities sum to 0.5"),
        ([({"listen": 2, "open-left": -1}, 0)], {}, "negative"),
        ([("listen", [0])], {}, "one for each of 2"),
        ([("listen", "elsewhere")], {}, "node 0"),
        ([("listen", {("open-left", 0): 0})], {}, "never takes"),
        ([("jump", 0)], {}, "not an action"),
        (["listen"], {}, "a pair"),
        (7, {}, "a policy is"),
    ],
)
def test_bad_policies(tmp_path, policy, options, message):
    if isinstance(policy, str):
        (tmp_path / "policy.pg").write_text(policy)
        policy = tmp_path / "policy.pg"
    with pytest.raises(InputError, match=message):
        value("tiger", policy, **options)


def test_paint_needs_four_dimensions_and_keeps_its_rewards(tmp_path):
    for name in ("paint.json", "paint.npz"):
        export("paint", tmp_path / name, rewards=True)
        assert verify("paint", tmp_path / name, rewards=True)
    exact, floats = load(tmp_path / "paint.json"), FloatModel.load(tmp_path / "paint.npz")
    assert (len(exact.states), floats.rewards.shape, floats.discount) == (4, (4, 4), 0.95)
    assert value(exact, "uniform").value == value("paint", "uniform").value
    assert verify("paint", floats.in_basis(np.eye(4) + 0.1), rewards=True)
    wrong = replace(floats, rewards=floats.rewards[::-1])
    assert verify("paint", wrong)
    assert "reward:" in str(verify("paint", wrong, rewards=True).witness)


def test_a_plain_psr_has_no_rewards():
    psr = analyze("paint", 0).psr
    with pytest.raises(InputError, match="exported with --rewards"):
        value(psr.to_system(), "uniform")
    with pytest.raises(InputError, match="the array rewards"):
        verify("paint", psr.to_floats(), rewards=True)


def test_states_that_no_test_separates_are_merged_only_if_their_rewards_agree(tmp_path):
    (group,) = analyze("4x3", any_start=True).indistinguishable_states
    assert len(group) == 2
    unpaid = System.from_arrays(**{**load("4x3").to_arrays(), "rewards": None})
    for system, name, size in (("4x3", "a.json", 11), (unpaid, "b.json", 10), (unpaid, "c.pomdp", 11)):
        export(system, tmp_path / name, minimal=True)
        assert len(load(tmp_path / name).states) == size
    assert verify("4x3", tmp_path / "b.json")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("out.npz", {"minimal": True}),
        ("out.json", {"minimal": True, "rewards": True}),
        ("out.npz", {"rank": 1, "memory": 1}),
        ("out.pomdp", {"rewards": True}),
    ],
)
def test_exports_that_mean_nothing_are_refused(tmp_path, name, options):
    with pytest.raises(InputError):
        export("tiger", tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_an_exact_candidate_with_rewards_in_arrays():
    halves = np.full((1, 2, 1, 1), Fraction(1, 2))
    coin = System.from_arrays([[[1]]], [[["1/2", "1/2"]]], rewards=[[3]])
    for reward, verdict in ((3, "verified"), (4, "refuted")):
        candidate = {"initial": [1], "operators": halves, "final": [1], "rewards": [[reward]]}
        assert exactpsr.verify(coin, candidate, rewards=True).verdict == verdict
