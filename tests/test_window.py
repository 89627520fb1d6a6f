"""Windows, predictive states and losses, against known answers and brute force."""

import itertools
import json
import math
import random
import shutil
import subprocess
from collections import Counter
from fractions import Fraction

import pytest
import sympy
from reference import Pomdp, exact

import exactpsr
from exactpsr import System, limits, window
from exactpsr.structure.windows import shortest

HALF = Fraction(1, 2)
# Each model's length and predictive states, and then the same with rewards.
BUNDLED = {
    "lighthouse": [(9, 6)],
    "rrxor": [(None, 36)],
    "soccer": [(None, 79)],
    "cheese": [(None, 16), (None, 16)],
    "t-maze": [(None, 16), (None, 16)],
    "tiger": [(None, None), (None, None)],
    "4x3": [(None, None), (None, None)],
    "shuttle": [(None, None), (None, None)],
}
CORPUS = {
    "1d.POMDP": [(5, 11), (5, 11)],
    "parr95.95.POMDP": [(3, 7), (3, 8)],
    "line4-2goals.POMDP": [(0, 1), (None, None)],
    "heavenhell.pomdp": [(None, 24), (None, 26)],
}


def assert_answers(model, answers):
    for rewards, expected in zip((False, True), answers, strict=False):
        result = window(model, rewards=rewards)
        assert (result.length, result.predictive_states) == expected
        assert (result.loop is None) == (result.length is not None)
        assert len(result.loop or ()) <= 3
        assert exactpsr.check(result.certificate, model=model, reference=True)
        if result.automaton:
            assert len(result.automaton.states) == result.predictive_states
            assert exactpsr.verify(model, result.automaton, rewards=rewards)


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_models(name):
    assert_answers(name, BUNDLED[name])


@pytest.mark.parametrize("name", CORPUS)
def test_standard_models(name, data):
    assert_answers(data / "corpus" / name, CORPUS[name])


def sparse_pomdp(chance):
    """Rows with one or two entries, so that windows of every kind are common."""

    def row(size):
        picks = Counter(chance.choices(range(size), k=chance.choice([1, 1, 1, 3])))
        return [Fraction(picks[index], picks.total()) for index in range(size)]

    states, actions, observations = chance.randint(2, 4), chance.randint(1, 2), chance.randint(2, 3)
    T = [[row(states) for _ in range(states)] for _ in range(actions)]
    O = [[[row(observations) for _ in range(states)]] * states for _ in range(actions)]
    return Pomdp(T, O, row(states))


def span(rows):
    reduced, pivots = exact(rows).rref() if rows else (None, ())
    fractions = (map(Fraction, map(str, row)) for row in (reduced.to_list() if rows else ()))
    return tuple(map(tuple, fractions))[: len(pivots)]


def outcome_basis(pomdp):
    """Columns that span the tests' outcome vectors."""
    columns = [[1] * len(pomdp.start)]
    for _ in pomdp.start:
        longer = (exact(G) * exact([u]).transpose() for G in pomdp.operators.values() for u in columns)
        columns = span([*columns, *(column.transpose().to_list()[0] for column in longer)])
    return exact(columns).transpose()


def length_by_brute_force(pomdp):
    """The spans of all suffixes of each length, up to the length past which no window can be the shortest."""
    size, outcomes = len(pomdp.start), outcome_basis(pomdp)

    def after(rows, steps):
        return span([pomdp.after(row, [step]) for row in rows for step in steps])

    everything = [pomdp.start]
    for _ in range(size):
        everything = span([*everything, *after(everything, pomdp.operators)])
    by_observation = ([s for s in pomdp.operators if s[1] == o] for o in range(len(pomdp.O[0][0][0])))
    levels = [{everything}, {after(everything, steps) for steps in by_observation}]
    for length in range(size * (size - 1) + 2):
        unsettled = [rows for rows in levels[length] if rows and (exact(rows) * outcomes).rank() > 1]
        if not unsettled:
            return length
        levels.append({after(rows, [step]) for rows in unsettled for step in pomdp.operators})
    return None


def count_by_brute_force(pomdp, most):
    outcomes, known, beliefs = outcome_basis(pomdp), set(), [pomdp.start]
    for belief in beliefs:
        predictions = tuple((exact([belief]) * outcomes).to_list()[0])
        if predictions not in known and len(known) <= most:
            known.add(predictions)
            rows = (pomdp.after(belief, [step]) for step in pomdp.operators)
            beliefs += [[x / sum(row) for x in row] for row in rows if any(row)]
    return len(known) if len(known) <= most else None


@pytest.mark.parametrize("tries_short_loops", [True, False])
def test_random_models_against_brute_force(tries_short_loops, monkeypatch):
    monkeypatch.setattr(limits, "PREDICTIVE_STATES", 30)
    if not tries_short_loops:
        monkeypatch.setattr(shortest, "short_loop", lambda spaces: None)
    chance, lengths = random.Random(tries_short_loops), set()
    for _ in range(60):
        pomdp = sparse_pomdp(chance)
        result = window(pomdp.system)
        assert result.length == length_by_brute_force(pomdp)
        assert result.predictive_states == count_by_brute_force(pomdp, 30)
        assert exactpsr.check(result.certificate, reference=True)
        lengths.add(result.length)
    assert lengths >= {None, 0, 1, 2, 3}


def lamp(period):
    return System.from_function(lambda at, _: [(1, (at + 1) % period, at == 0)], 0, ["wait"])


def test_markov_orders_past_the_limit_on_memories():
    assert (window(lamp(10)).steps, window(lamp(60)).steps) == (9, 59)


def test_processes_on_which_floats_go_wrong():
    non_unifilar = System.from_operators("stationary", [[[HALF, HALF], [0, HALF]], [[0, 0], [HALF, 0]]])
    assert window(non_unifilar).length is None

    def golden_mean_beside_a_hidden_bit(state, _):
        symbols = [0] if state[0] else [0, 1]
        flips = [(Fraction(1, 3), 1 - state[1]), (Fraction(2, 3), state[1])]
        return [(chance / len(symbols), (symbol, bit), symbol) for symbol in symbols for chance, bit in flips]

    assert window(System.from_function(golden_mean_beside_a_hidden_bit, (0, 0), ["step"])).steps == 1
    faint = System.from_hmm([0.5, 0.5], [[0.501, 0.499], [0.499, 0.501]], [[0.6, 0.4], [0.4, 0.6]])
    assert window(faint).length is None
    chance = random.Random(0)

    def rows(count, size):
        weights = [[chance.randint(1, 99) for _ in range(size)] for _ in range(count)]
        return [[Fraction(weight, sum(row)) for weight in row] for row in weights]

    dense = window(System.from_hmm(rows(1, 50)[0], rows(50, 50), rows(50, 2)))
    assert (dense.length, dense.predictive_states) == (None, None)


CORRIDOR = {
    "left": {"right": [(HALF, "middle"), (HALF, "left")]},
    "middle": {"left": [(1, "left")], "right": [(1, "end")]},
    "end": {"left": [(1, "middle")]},
}


@pytest.mark.parametrize("start", ["left", {"left": HALF, "middle": HALF}])
def test_a_fully_observed_task_needs_one_observation_though_actions_are_unavailable(start):
    result = window(System.from_table(CORRIDOR, start=start))
    assert (result.length, result.losses[1]) == (1, 0)
    assert "available actions" in str(result)
    # After `left`, two cells are possible. After `right`, three are.
    assert 0.3 < result.losses[0] < math.log(3)


def test_unavailable_actions_count_where_they_are_the_only_news():
    result = window(System.from_table(CORRIDOR, lambda state: "nothing", start="left"))
    assert result.length is None
    assert not result.to_record()["only_legal_histories"]


def naming_the_card_before_last():
    def step(cards, named):
        return [(HALF, (cards[1], card), card, int(named == cards[0])) for card in "AB"]

    return System.from_function(step, ("A", "A"), ["A", "B"])


def test_rewards_can_need_a_window_that_observations_do_not():
    task = naming_the_card_before_last()
    assert (window(task).length, window(task).predictive_states) == (0, 1)
    paid = window(task, rewards=True)
    assert (paid.length, paid.steps, paid.predictive_states) == (3, 2, 4)


def test_the_report_says_that_its_losses_leave_out_rewards():
    assert "observations only" in str(window("t-maze", rewards=True))
    assert "observations only" not in str(window("t-maze"))


def test_the_report_names_the_markov_order_of_a_model_with_one_action():
    assert "Markov order 5" in " ".join(str(window("lighthouse")).split())
    assert "Markov order infinite" in " ".join(str(window("rrxor")).split())
    assert "Markov order" not in str(window("tiger"))


def test_with_parameters_the_answer_is_generic():
    result, p = window("tiger-p"), sympy.Symbol("p")
    assert (result.length, result.losses) == (None, None)
    for value in (0, sympy.S.Half, 1):
        assert not result.condition.subs(next(iter(result.condition.free_symbols), p), value)
    assert window(exactpsr.load("tiger-p", values={"p": "1/2"})).length == 0


def test_the_condition_covers_the_predictive_states():
    p = sympy.Symbol("p")
    sticky = System.from_operators([1, 0], [[[p, 0], [HALF, 0]], [[0, 1 - p], [0, HALF]]])
    result = window(sticky)
    assert (result.length, result.predictive_states) == (1, 2)
    assert [bool(result.condition.subs(p, value)) for value in (sympy.S.Half, 1, 0.25)] == [
        False,
        False,
        True,
    ]
    assert exactpsr.check(result.certificate, reference=True)


@pytest.mark.parametrize("name", ["tiger", "cheese", "rrxor"])
def test_the_first_losses_are_the_baselines_of_score(name):
    score = exactpsr.score(name, name)
    baselines = [score.no_memory.excess_log_loss, score.last_step.excess_log_loss]
    assert window(name).losses[:2] == pytest.approx(baselines, rel=0.15)


def test_losses_against_the_exact_conditional_entropies():
    """For a stationary process, the loss of k steps is H(next | last k) less the true predictor's entropy."""
    even = System.from_operators("stationary", [[[HALF, 0], [0, 0]], [[0, HALF], [1, 0]]])

    def entropy(length):
        chances = (float(even.predict(list(word))) for word in itertools.product("01", repeat=length))
        return -sum(chance * math.log(chance) for chance in chances if chance)

    losses = window(even).losses
    for steps in range(1, 5):
        gain = entropy(steps + 1) - entropy(steps) - (entropy(steps) - entropy(steps - 1))
        assert losses[steps] - losses[steps - 1] == pytest.approx(gain, abs=0.008)


def test_the_command(run):
    assert "'listen tiger-left' repeated any number of times" in run("window", "tiger").output
    record = json.loads(run("window", "lighthouse", "--json", "--proof", "proof.json").output)
    assert (record["length"], record["steps"], record["loop"], record["losses"][5]) == (9, 5, None, 0)
    assert "of length 9; predictive states: 6" in run("check", "proof.json").output
    assert run("window", "tiger", "--format", "dot").exit_code == 3
    assert run("window", "cheese", "--format", "dot", "--json").exit_code == 2
    assert run("window", "tiger-p", "--plot", "losses.png").exit_code == 2
    assert run("window", "cheese", "--plot", "losses.png").exit_code == 0


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_awkward_names_stay_text_in_the_picture():
    system = System.from_function(lambda lit, _: [(1, not lit, '"\\N&lt;' if lit else "x")], True, ["go"])
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=window(system).to_dot(), capture_output=True, text=True, check=True
    )
    assert "&quot;\\N&amp;lt;: 1" in drawn.stdout


def test_analyze_says_when_rewards_need_more_and_counts_them_in_memories(run):
    task = naming_the_card_before_last()
    plain = exactpsr.analyze(task)
    assert (plain.rank, len(plain.landmarks)) == (1, 2)
    assert "rewards            need more than this rank" in str(plain)
    for memory, ranks in ((1, [2, 2]), (3, [1] * 8), ("auto", None)):
        paid = exactpsr.analyze(task, memory, rewards=True)
        assert ranks in (None, [each.rank for each in paid.memories])
        assert exactpsr.check(paid.certificate, model=task, reference=True)
    record = exactpsr.analyze(task, rewards=True).to_record()
    assert (record["rank"], record["memories"][0]["core_tests"]) == (1, ["ε", "[A]"])
    assert "Pr([A]) = 1" in str(exactpsr.analyze(task, 3, rewards=True))


def test_rewards_need_more_only_where_histories_show_it():
    # The two sides pay differently and look alike, but no history makes one more likely.
    def unseen_side(_, action):
        return [(HALF, side, "nothing", 0) for side in (0, 1)]

    def paid(side, action):
        return [(*outcome[:3], side) for outcome in unseen_side(side, action)]

    even = System.from_function(paid, {0: HALF, 1: HALF}, ["go"])
    assert exactpsr.analyze(even, rewards=True).reward_rank == 2
    assert not exactpsr.analyze(even).rewards_need_more
    assert exactpsr.analyze(System.from_function(paid, 0, ["go"])).rewards_need_more
    assert not exactpsr.analyze("tiger").rewards_need_more


@pytest.mark.parametrize("name", ["task.json", "task.npz"])
@pytest.mark.parametrize("memory", [1, 3])
def test_an_export_with_memories_and_rewards_is_verified(name, memory, tmp_path):
    for task in (naming_the_card_before_last(), exactpsr.load("cheese")):
        exactpsr.export(task, tmp_path / name, memory, rewards=True)
        assert exactpsr.verify(task, tmp_path / name, rewards=True)


def test_a_rounded_model_follows_analyze(tmp_path):
    """Two states that act alike until their rows are rounded differently."""
    rows = "0.123457 0.351232 0.525311\n0.618034 0.152786 0.229180\n0.618033 0.152787 0.229180"
    seen = "0.271828 0.728172\n0.577216 0.422784\n0.577215 0.422785"
    rounded = f"states: 3\nactions: 1\nobservations: 2\nT: 0\n{rows}\nO: 0\n{seen}\n"
    (path := tmp_path / "rounded.pomdp").write_text(rounded)
    result = window(path)
    assert result.bound == exactpsr.analyze(path).bound is not None
    assert "within rounding" in str(result)
    assert exactpsr.check(result.certificate, model=path, reference=True)
