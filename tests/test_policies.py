"""Legal policies, the first observation, the exact optimum, and the files that solvers write."""

import gzip
import json
import random
import re
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st
from model_checks import read_text
from sympy import Rational
from test_tasks import DOORS, walk

import exactpsr
from exactpsr import System, value
from exactpsr.builders.first_step import with_free_step
from exactpsr.errors import InputError, LimitError, ModelError
from exactpsr.policies import near_optimum
from exactpsr.policies.alpha_vectors import read_alpha_vectors
from exactpsr.policies.task import Task

DISCOUNT = Fraction(3, 4)


@st.composite
def tasks(draw):
    """A table, what each state shows, and a start. States that look alike have the same actions, or none."""
    size = draw(st.integers(2, 4))
    looks = [draw(st.sampled_from("xy")) for _ in range(size)]
    available = {look: draw(st.sampled_from(["ab", "ab", "a", "b", ""])) for look in "xy"}
    available[looks[0]] = available[looks[0]] or "a"
    states, rewards = st.integers(0, size - 1), st.integers(-4, 3)
    table = {
        state: {
            action: [(Fraction(thirds, 3), draw(states), draw(rewards)) for thirds in (1, 2)]
            for action in available[look]
        }
        for state, look in enumerate(looks)
    }
    return table, looks, {0: Fraction(1, 4), size - 1: Fraction(3, 4)}


def by_brute_force(table, looks, belief, horizon, choose):
    """The value of a belief that need not sum to 1. `choose` combines those of the available actions."""
    values = []
    for action in table[next(iter(belief))] if horizon else ():
        total, updated = 0, {}
        for state, weight in belief.items():
            for chance, target, reward in table[state][action]:
                total += weight * chance * reward
                part = updated.setdefault(looks[target], {})
                part[target] = part.get(target, 0) + weight * chance
        later = (by_brute_force(table, looks, part, horizon - 1, choose) for part in updated.values())
        values.append(total + DISCOUNT * sum(later))
    return choose(values or [0])


def after_first_look(table, looks, start, horizon, choose):
    parts = ({s: p for s, p in start.items() if looks[s] == look} for look in "xy")
    return sum(by_brute_force(table, looks, part, horizon, choose) for part in parts if part)


def as_a_solver_reads(path):
    """An export without the comments from which exactpsr restores the task."""
    kept = [line for line in path.read_text().splitlines() if not re.match("# exactpsr (?!reads)", line)]
    path.with_name("plain.pomdp").write_text("\n".join(kept))
    return exactpsr.load(path.with_name("plain.pomdp"))


@settings(max_examples=30)
@given(tasks(), st.integers(0, 3), st.sampled_from([max, min]))
def test_optima_and_uniform_values_are_those_of_brute_force(tmp_path_factory, task, horizon, best):
    system = System.from_table(*task, observe_reset=True, discount=DISCOUNT)
    system, direction = replace(system, direction=None), {f"{best.__name__}imize": True}
    found = value(system, "optimal", horizon=horizon, **direction)
    assert found.value == after_first_look(*task, horizon, best)
    assert value(system, found.policy, horizon=horizon).value == found.value
    mean = after_first_look(*task, horizon, lambda values: Fraction(sum(values), len(values)))
    assert value(system, "uniform", horizon=horizon).value == mean

    path = tmp_path_factory.mktemp("export") / "task.pomdp"
    exactpsr.export(system, path, **direction)
    for_solver = value(as_a_solver_reads(path), "optimal", horizon=horizon + 1).value
    assert for_solver == (found.value if best is max else -found.value)
    assert value(path, "optimal", horizon=horizon).value == found.value


@settings(max_examples=15)
@given(tasks())
def test_the_optimum_for_ever_is_the_limit_of_horizons(task):
    system = System.from_table(task[0], start=0, discount="1/2")
    gap = value(system, "optimal").value - value(system, "optimal", horizon=25).value
    assert abs(gap) <= Rational(8, 2**25)


def test_policy_iteration_mends_what_floats_cannot_tell_apart():
    table = {0: {"less": [(1, 0, 1)], "more": [(1, 0, 1 + Fraction(1, 10**30))]}}
    assert value(System.from_table(table, discount="1/2"), "optimal").policy == [("more", {"0": 0})]


def seen_task(seed, direction, size=6):
    """A random task whose state is seen. Each action can lead to the next state, so all are coupled."""
    pick = random.Random(seed).randrange
    table = {
        state: {
            action: [("2/7", (state + 1) % size, pick(1, 9)), ("5/7", pick(size), pick(1, 9))]
            for action in "abc"
        }
        for state in range(size)
    }
    return replace(System.from_table(table, start=0, discount="9/10"), direction=direction)


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_an_optimum_too_large_to_solve_exactly_is_enclosed(direction, set_limits):
    truth = value(seen_task(0, direction), "optimal").value
    set_limits(COUPLED_UNKNOWNS=1)
    found = value(seen_task(0, direction), "optimal")
    assert found.value is None and found.is_optimal
    assert found.low <= truth <= found.high <= found.low + truth / 10**9


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_the_optimum_is_enclosed_however_badly_floats_choose(direction, set_limits, monkeypatch):
    systems = [seen_task(seed, direction) for seed in range(8)]
    truths = [value(system, "optimal").value for system in systems]
    set_limits(COUPLED_UNKNOWNS=1)
    monkeypatch.setattr(near_optimum, "_MOST_SWEEPS", 1)
    with pytest.raises(LimitError, match="run a solver"):
        value(systems[0], "optimal")
    monkeypatch.setattr(near_optimum, "_MOST_RELATIVE_SHORTFALL", fmpq(1000))
    missed = 0
    for system, truth in zip(systems, truths, strict=True):
        found = value(system, "optimal")
        assert found.low <= truth <= found.high
        missed += abs(float(value(system, found.policy).low - truth)) > 0.01
    assert missed


def test_known_optima(data):
    assert value("tiger", "optimal", horizon=3).value == Rational(11549, 5000)
    paint = exactpsr.load(data / "corpus/paint.95.POMDP")
    for form in (paint, exactpsr.analyze(paint, rewards=True).reward_psr):
        assert value(form, "optimal", horizon=5).value == Rational(349133607, 512000000)


@pytest.mark.parametrize("horizon", [None, 30])
def test_too_many_predictive_states_are_refused(horizon):
    with pytest.raises(LimitError, match="run a solver"):
        value("4x3", "optimal", horizon=horizon)


def test_a_policy_that_can_wait_is_refused_with_a_history():
    eager = [("go", {"0": 0, "1": 1}), ("back", {"0": 2}), ("back", 2)]
    assert value(walk(), eager, horizon=2).value == Rational(-19, 10)
    for horizon in (3, None):
        with pytest.raises(InputError, match="can take back after 'go 1 back 0', where it is not available"):
            value(walk(), eager, horizon=horizon)


def test_a_graph_starts_in_its_best_legal_node(tmp_path):
    (tmp_path / "g.pg").write_text("0 1  0 0 0 0\n1 0  1 1 1 1\n2 0  2 3 1 1\n3 1  2 X X X\n")
    assert value(walk(), tmp_path / "g.pg").node == "1"
    undirected = replace(walk(), direction=None)
    assert value(undirected, tmp_path / "g.pg", minimize=True).node in ("2", "3")
    with pytest.raises(ModelError, match="--minimize or --maximize"):
        value(undirected, tmp_path / "g.pg")
    with pytest.raises(InputError, match="back at the start"):
        value(walk(), tmp_path / "g.pg", node=0)


def test_nothing_peeks_at_which_actions_are_available(tmp_path):
    blind = walk(observe=lambda _: "dark")
    for ask in ("uniform", "optimal"):
        with pytest.raises(ModelError, match="history does not tell"):
            value(blind, ask)
    with pytest.raises(ModelError, match="no penalty"):
        blind.save(tmp_path / "blind.pomdp")
    blind.save(tmp_path / "blind.pomdp", exact=True)
    assert value(tmp_path / "blind.pomdp", [("go", 0)]).value == value(walk(), "optimal").value


def test_a_direction_is_needed_once_and_only_once(tmp_path):
    undirected = replace(walk(), direction=None)
    for ask in (lambda: value(undirected, "optimal"), lambda: undirected.save(tmp_path / "m.pomdp")):
        with pytest.raises(ModelError, match="--minimize or --maximize"):
            ask()
    with pytest.raises(ModelError, match="leave out --minimize"):
        value("tiger", "uniform", minimize=True)
    with pytest.raises(InputError, match="not both"):
        value(undirected, "optimal", minimize=True, maximize=True)
    with pytest.raises(InputError, match=r"go with \.pomdp"):
        exactpsr.export(undirected, tmp_path / "m.json", minimize=True)


def test_a_visible_start_is_seen_for_free(run):
    Path("doors.pomdpx").write_text(DOORS)
    assert value("doors.pomdpx", "optimal").value == 12
    assert value("doors.pomdpx", "optimal", discount=0).value == 3
    assert run("export", "doors.pomdpx", "-o", "doors.pomdp").exit_code == 0
    assert value(as_a_solver_reads(Path("doors.pomdp")), "optimal").value == 12
    assert exactpsr.verify("doors.pomdpx", "doors.pomdp", rewards=True, by_position=True)
    proof = value("doors.pomdpx", "optimal").certificate
    assert exactpsr.check(proof, "doors.pomdpx")
    assert not exactpsr.check(proof, replace(exactpsr.load("doors.pomdpx"), first_seen={}))
    record = json.loads(run("value", "doors.pomdp", "optimal", "--horizon", 1, "--json").stdout)
    assert (record["value"], record["horizon"], record["free_step"]) == ("3", 1, True)


FERRY = """pomdp
observables bank endobservables
module ferry
  bank : [0..2];
  [row] bank < 2 -> 1/2 : (bank'=2) + 1/2 : true;
  [sail] bank = 1 -> (bank'=2);
  [rest] bank = 2 -> true;
endmodule
init bank < 2 endinit
rewards [row] true : 3; [sail] true : 1; endrewards
"""


def test_a_prism_program_with_costs_and_two_initial_states(run):
    pytest.importorskip("stormpy")
    Path("ferry.prism").write_text(FERRY)
    ferry = exactpsr.load("ferry.prism")
    assert value(ferry, "optimal", discount="1/2", minimize=True).value == Rational(4 + 1, 2)
    assert value(ferry, "optimal", discount="1/2", maximize=True).value == 4
    assert value(ferry, "uniform").value == (6 + Rational(8, 3)) / 2
    assert run("export", "ferry.prism", "-o", "ferry.pomdp").exit_code == 2
    assert run("export", "ferry.prism", "-o", "ferry.pomdp", "--minimize").exit_code == 0
    least = value(ferry, "optimal", discount="0.95", minimize=True).value
    assert value(as_a_solver_reads(Path("ferry.pomdp")), "optimal").value == -least
    assert exactpsr.verify(ferry, "ferry.pomdp", rewards=True)


def test_a_rounded_visible_start_can_be_saved(tmp_path):
    (tmp_path / "doors.pomdpx").write_text(DOORS.replace("0.25 0.75", "0.271828 0.728171"))
    for name, exact in (("a.pomdp", False), ("b.pomdp", True), ("c.json", False)):
        exactpsr.load(tmp_path / "doors.pomdpx").save(tmp_path / name, exact=exact)
        assert value(tmp_path / name, "optimal").value == 12


def test_memoryless_policies(tmp_path):
    hasty = {"tiger-left": "open-right", "tiger-right": {"open-left": "1/2", "listen": "1/2"}}
    assert value("tiger", hasty, first_action="listen", horizon=2, discount=1).value == Rational(-49, 8)
    (tmp_path / "doors.pomdpx").write_text(DOORS)
    later = {f"{door}/{lamp}": door[0] for door in ("red", "blue") for lamp in ("on", "off")}
    assert value(tmp_path / "doors.pomdpx", later | {"red": "r", "blue": "b"}).value == 12
    assert value(tmp_path / "doors.pomdpx", later, first_action="b").value == Rational(45, 4)
    for model, policy, options, message in [
        ("tiger", hasty, {}, "needs a first_action"),
        ("tiger", "uniform", {"first_action": 0}, "first_action goes with"),
        ("tiger", hasty | {0: "listen"}, {"first_action": 0}, "two entries for tiger-left"),
        ("tiger", {"tiger-left": "listen"}, {"first_action": 0}, "'tiger-right' after the action 'listen'"),
        (tmp_path / "doors.pomdpx", later | {"red": 0, "blue": 1}, {"first_action": 0}, "leave out"),
    ]:
        with pytest.raises(InputError, match=message):
            value(model, policy, **options)


def test_a_memoryless_policy_may_use_the_tables_own_values():
    table = {(0, "a"): {-1: [(1, (0, "a"), 2)], 1: [(1, (0, "a"), 5)], 2: [(1, (0, "a"), 7)]}}
    system = System.from_table(table, observe_reset=True)
    assert value(system, {(0, "a"): -1}, horizon=1).value == 2
    assert value(system, {(0, "a"): np.int64(2)}, horizon=1).value == 7
    with pytest.raises(InputError, match="could be a name or a position: write '1' or '2'"):
        value(System.from_table(table, actions=[1, 2, -1]), {0: 1}, first_action=-1, horizon=2)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_a_softmax_is_a_distribution(kind):
    weights = np.exp(np.array([0.3, -1.1, 2.5], dtype=kind))
    chances = weights / weights.sum()
    found = value("tiger", [(dict(enumerate(chances)), 0)], horizon=1)
    assert float(found.value) == pytest.approx(
        chances @ [-1, -45, -45], rel=max(1e-6, 4 * float(np.finfo(kind).eps))
    )


def test_an_environment_shows_the_legal_actions():
    env = exactpsr.environment(walk())
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 0]


def sarsop_file(vectors, length):
    head = f'<?xml version="1.0"?>\n<Policy><AlphaVector vectorLength="{length}">\n'
    return head + "\n".join(vectors) + "</AlphaVector></Policy>"


def vector(action, entries, visible=0):
    return f'<Vector action="{action}" obsValue="{visible}">{entries}</Vector>'


# Listen once, then open the other door: the vectors of the three nodes, and the graph.
ONCE = np.array([[0, 0], [-100, 10], [10, -100]]) - np.array([[1], [0.95], [0.95]]) * 2870 / 39
ONCE_ALPHA = "".join(f"{action}\n{left} {right} \n\n" for action, (left, right) in enumerate(ONCE))
ONCE_GRAPH = "0 0  2 1\n1 1  0 0\n2 2  0 0\n"


def test_every_form_of_alpha_vectors_gives_one_result(tmp_path):
    entries = [f"<Entry>1 {right}</Entry><Entry>0 {left}</Entry>" for left, right in ONCE]
    sparse = [vector(*pair).replace("Vector", "SparseVector") for pair in enumerate(entries)]
    files = {
        "a.alpha": ONCE_ALPHA.encode(),
        "b.txt": b"\xef\xbb\xbf" + ONCE_ALPHA.replace("\n", "\r\n").encode(),
        "c.policy.gz": gzip.compress(
            sarsop_file([vector(a, f"{x} {y}") for a, (x, y) in enumerate(ONCE)], 2).encode()
        ),
        "d.policy": sarsop_file(sparse, 2).encode(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        found = value("tiger", tmp_path / name)
        # After one roar the best of these vectors is still that of listening.
        assert (found.value, found.is_confirmed) == (-20, True)
        assert found.claimed == pytest.approx(-2870 / 39)


def test_a_claim_that_is_too_high_is_not_confirmed(run):
    Path("boast.alpha").write_text("0\n50 50\n")
    assert "refutes nothing" in run("value", "tiger", "boast.alpha").stdout
    record = json.loads(run("value", "tiger", "boast.alpha", "--horizon", 3, "--json").stdout)
    assert [record[key] for key in ("value", "claimed", "confirmed")] == ["11549/5000", 50, False]
    Path("costs.alpha").write_text("0\n20 20\n")
    assert "takes costs as rewards" in run("value", "tiger", "costs.alpha").stdout


def test_vectors_for_each_visible_value(tmp_path):
    (tmp_path / "doors.pomdpx").write_text(DOORS)
    vectors = [vector(0, 12), vector(1, 9), vector(0, 9, visible=1), vector(1, 12, visible=1)]
    (tmp_path / "out.policy").write_text(sarsop_file(vectors, 1))
    found = value(tmp_path / "doors.pomdpx", tmp_path / "out.policy")
    assert (found.value, found.claimed) == (12, 12)


@pytest.mark.parametrize(
    ("vectors", "length", "message"),
    [
        ([vector(0, 12)], 1, "vectors for each obsValue from 0 to 1"),
        ([vector(0, "1 2"), vector(0, "1 2", visible=1)], 2, "give the file that the solver was run on"),
    ],
)
def test_vectors_must_fit_the_visible_values(vectors, length, message):
    with pytest.raises(InputError, match=message):
        read_alpha_vectors(sarsop_file(vectors, length).encode(), read_text(DOORS), fmpq(3, 4))


def test_visible_values_do_not_cover_a_state_that_was_added():
    content = sarsop_file([vector(0, 12), vector(1, 12, visible=1)], 1).encode()
    with pytest.raises(InputError, match="has 3 states"):
        read_alpha_vectors(content, with_free_step(read_text(DOORS)), fmpq(3, 4))


def test_vectors_may_be_over_the_copies_of_states_in_an_export(tmp_path):
    """What a step shows is the state that it left, so the export has two copies of each state."""

    def step(state, _):
        return [(Fraction(1, 2), target, state, 1) for target in (0, 1)]

    model = System.from_function(step, 0, ["go"], discount="1/2")
    (tmp_path / "copies.alpha").write_text("0\n2 2 2 2\n")
    found = value(model, tmp_path / "copies.alpha")
    assert (len(model.states), found.value, found.claimed) == (2, 2, 2)


def test_the_limit_on_entries_counts_those_of_all_the_vectors(set_limits):
    tiger, content = exactpsr.load("tiger"), sarsop_file([vector(0, "1 1")] * 3, 2).encode()
    set_limits(FLOAT_ENTRIES=6)
    assert read_alpha_vectors(content, tiger, fmpq(3, 4)).claimed == 1
    set_limits(FLOAT_ENTRIES=5)
    with pytest.raises(LimitError, match="6 entries in the alpha vectors"):
        read_alpha_vectors(content, tiger, fmpq(3, 4))


def test_vectors_that_lack_the_free_step_are_not_those_of_a_graph(tmp_path):
    model = read_text(DOORS)
    (tmp_path / "run.pg").write_text("0 0" + " 0" * len(with_free_step(model).observations))
    (tmp_path / "run.alpha").write_text("0\n12 0\n")
    with pytest.raises(InputError, match="move or rename"):
        value(model, tmp_path / "run.pg")


def test_the_free_step_is_made_an_ordinary_one_only_once():
    task = Task(replace(with_free_step(read_text(DOORS)), first_seen={}), fmpq(3, 4), 2).without_free_step
    assert task.horizon == task.without_free_step.horizon == 3


def test_a_task_without_rewards_has_none_to_scale_or_negate():
    task = Task(replace(read_text(DOORS), rewards=None, direction=None), fmpq(3, 4), 2)
    assert task.without_free_step is task.as_maximized("a test") is task


def test_a_truth_value_in_a_policy_is_a_name_and_a_numpy_integer_a_position():
    model = System.from_table({0: {True: [(1, 0, 5)], False: [(1, 0, 7)]}}, {0: "seen"}, 0)
    assert model.actions == ("True", "False")
    assert value(model, {"seen": True}, first_action=True, horizon=2).value == 10
    assert value(model, {"seen": np.int64(1)}, first_action=1, horizon=2).value == 14


def test_a_whole_number_in_a_policy_is_a_name_or_a_position_but_never_both():
    names = (7, 1, -1, 0, 5)
    table = {0: {name: [(1, 0, 10 + name)] for name in names}}
    model = System.from_table(table, {0: "seen"}, 0, actions=names)
    for given_action, name in [(1, 1), (2, -1), (-1, -1), (5, 5), (7, 7)]:
        assert value(model, {"seen": "7"}, first_action=given_action, horizon=1).value == 10 + name
    with pytest.raises(InputError, match="write '0' or '7'"):
        value(model, {"seen": 0}, first_action="7", horizon=1)


def test_vectors_never_make_an_illegal_controller(tmp_path):
    (tmp_path / "wait.alpha").write_text("1\n0 0 0\n")
    found = value(walk(), tmp_path / "wait.alpha")
    assert (found.value, found.is_confirmed) == (-10, False)
    assert value(walk(), found.policy).value == -10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no alpha vectors"),
        ("0\n1 2\n1\n", "line 3: the file ends early"),
        ("0\n1 2\n1\n1 2 3\n", "line 4: this vector has 3 entries"),
        ("0\n1 nan\n", "line 2: .* finite"),
        ("0\n1 2\nleft\n1 2\n", "line 3: 'left' is not a whole number"),
        ("3\n1 2\n", "action 3 is out of range"),
        ("0\n1 2 3\n", "3 entries, but tiger has 2 states"),
        (sarsop_file([vector(0, "1 2", visible=1)], 2), "give the file that the solver was run on"),
        (sarsop_file([vector(0, "1")], 2), "line 3: this vector has 1 entries"),
        (sarsop_file([vector(0, "1 2"), vector(0, "1 2", visible=1)], 2), "give the file that the solver"),
        (sarsop_file([vector(0, "")], 0), "line 3: this vector has 0 entries"),
        (sarsop_file([vector(0, "1 2").replace("Vector", "Vectro")], 2), "but not <Vectro>"),
        (sarsop_file([vector(0, "1 2<Entry>0 5</Entry>")], 2), "but not <Entry>"),
        pytest.param("9" * 5000 + "\n1 2\n", "line 1: .* is not a whole number", id="long action"),
        (DOORS, "not SARSOP's <Policy>"),
    ],
)
def test_bad_alpha_files(tmp_path, text, message):
    (tmp_path / "bad.alpha").write_text(text)
    with pytest.raises(InputError, match=message):
        value("tiger", tmp_path / "bad.alpha")


def test_the_alpha_file_tells_whether_a_graph_is_the_solvers_policy(tmp_path):
    (graph := tmp_path / "run.pg").write_text(ONCE_GRAPH)
    assert "followed for ever" in str(value("tiger", graph))
    (tmp_path / "run.alpha").write_text(ONCE_ALPHA)
    assert not value("tiger", graph, discount="1/2").is_read_as_loop
    (tmp_path / "run.alpha").write_text("0\n-1 -1\n\n1\n-100 10\n\n2\n10 -100\n")
    with pytest.raises(InputError, match=r"run\.alpha shows a run with -horizon"):
        value("tiger", graph, horizon=1)
    assert value("tiger", tmp_path / "run.alpha", horizon=1).is_confirmed
    (tmp_path / "run.alpha").write_text("0\n-1 -1\n")
    with pytest.raises(InputError, match="move or rename"):
        value("tiger", graph)


@pytest.mark.parametrize(
    "name", ["tiger.95.alpha", "tiger.policy", "4x3.policy.gz", "shuttle.policy.gz", "hallway.policy.gz"]
)
def test_real_solvers_claims_are_confirmed(data, name):
    model = min(data.glob(f"corpus/{name.partition('.')[0]}.*"))
    assert value(model, data / "policies" / name).is_confirmed


def test_the_uniform_policy_is_reported_without_a_start_node():
    report = str(value("tiger", "uniform"))
    assert "uniform" in report
    assert "start node" not in report
