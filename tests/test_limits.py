"""A refusal at a limit names a way on, and following it works under the same limits."""

import ast
import pickle
import re
from fractions import Fraction
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from following import Case, follow, prepare
from test_blocks import classes
from test_pomdpx import HUM
from test_pomdpx import TEXT as LAMP
from test_symbolic import tangled

import exactpsr
from exactpsr import Log, System, limits, load
from exactpsr.model import psr, sparse_rule
from exactpsr.report.equations import Style, equation_lines

TEST = "'north NW'"


def coin(heads, parameters=""):
    """A model of one state, in which `heads` is the text of a probability."""
    tails = f"1-{heads}" if parameters else 1 - Fraction(heads)
    sizes = "states: 1\nactions: 1\nobservations: 2\n"
    return f"{sizes}{parameters}T: 0 identity\nO: 0 : 0 : 0 {heads}\nO: 0 : 0 : 1 {tails}\n"


def shift_register():
    """The state is the last three bits, and the next bit is more likely to repeat the oldest."""
    lines = ["states: 8", "actions: 1", "observations: 2"]
    for state in range(8):
        lines.append(f"O: 0 : {state} : {state % 2} 1")
        lines += [
            f"T: 0 : {state} : {state % 4 * 2 + bit} {0.75 if bit == state // 4 else 0.25}" for bit in (0, 1)
        ]
    return "\n".join(lines)


def corridor(length):
    """A walk in the dark, in which only the whole history tells that the end is reached, with no way on."""
    return System.from_function(
        lambda place, action: (
            [] if (place, action) == (length, "on") else [(1, place + (action == "on"), "dark", 1)]
        ),
        0,
        ["on", "stay"],
        discount="1/2",
    )


def counter(most):
    return System.from_function(lambda count, _: [(1, min(count + 1, most), "tick")], 0, ["wait"])


def showing_both_states():
    """A uniform walk whose observation tells the old state and the new, so solvers need split states."""
    return System.from_arrays(np.full((1, 3, 3), 1 / 3), np.eye(9).reshape(1, 3, 3, 9))


def saved_coin(dtype):
    np.savez("coin.npz", initial=[1.0], operators=np.full((1, 2, 1, 1), 0.5, dtype), final=[1.0])
    return exactpsr.FloatModel.load("coin.npz")


def sarsop_policy(count):
    vectors = '<Vector action="0" obsValue="0">-20 -20</Vector>' * count
    return f'<Policy><AlphaVector vectorLength="2" numObsValue="1">{vectors}</AlphaVector></Policy>'


def long_equation(values):
    return exactpsr.equations(tangled(15).substitute(values), "0 1 1 1 0 1 1 1 0 1")


def read_counted(observations):
    """Read a log in the format of PAutomaC, which says that there are 1,001 symbols."""
    Path("counted.txt").write_text("2 1001\n3 0 1 2\n2 2 1\n")
    return Log.load("counted.txt", observations=observations)


WALK = """dtmc const int N;
module walk x : [0..N]; [] true -> (x'=min(x+1, N)); endmodule
label "end" = x=N; rewards x<N : 1; endrewards"""
NAMES = [f"n{number}" for number in range(1001)]
P, P_AND_Q = "parameters: p in [0, 1]\n", "parameters: p in [0, 1], q in [0, 1]\n"
FILES = {
    "coin.pomdp": coin("1/2"),
    "long.pomdp": coin("1234567/7654321"),
    "p.pomdp": coin("p", P),
    "pq.pomdp": coin("p*q", P_AND_Q),
    "nested.pomdp": coin("((((p))))", P),
    "power.pomdp": coin("p^9", P),
    "terms.pomdp": coin("((1+p)/2)^9", P),
    "shift.pomdp": shift_register(),
    "lamp.pomdpx": LAMP,
    "humming.pomdpx": LAMP.replace("<ActionVar", f"{HUM}<ActionVar"),
    "walk.prism": WALK,
    "abc.csv": "observation\n" + "a\nb\nc\n" * 4,
    "ab.csv": "observation\n" + "a\nb\nb\n" * 2,
    "short.csv": "observation\na\nb\n",
    "spaced.csv": "observation\na\n" + "\n" * 9 + "b\n",
    "line.txt": "a b c " * 4,
    "one.policy": sarsop_policy(1),
    "two.policy": sarsop_policy(2),
    "one.pg": "0 0 0 0\n",
    "line.pg": "0 0 1 1\n1 0 2 2\n2 0 2 2\n",
    "three.pg": "0 0 1 2\n1 2 0 0\n2 1 0 0\n",
    "guess.py": "def predict(history, action):\n    return [0.5, 0.5]\n"
    "def batch(actions, observations):\n    import numpy\n    return numpy.full((*actions.shape, 2), 0.5)\n",
}
FLOATS = ("export tiger -o tiger.npz", "export cheese -o cheese.npz")
PAID_PSR = ("export tiger -o x.json --rewards",)
FEWER_STATES, FEWER_STEP_KINDS = "a model with fewer states", "fewer actions or observations"
ORACLE = "--learners oracle-psr --test-steps 10"

# For each job, the limits that are lowered so that it is refused. The first of them is the one that it meets.
CASES = [
    # Models
    ({"FILE_BYTES": 1000}, Case("analyze cheese", "a smaller model", "analyze tiger")),
    (
        {"FILE_BYTES": 2500},
        Case(
            "analyze tiger --memory 2 --proof x.json",
            "fewer non-zero entries",
            "analyze coin.pomdp --memory 1 --proof x.json",
        ),
    ),
    ({"STATES": 5}, Case("analyze cheese", FEWER_STATES, "analyze tiger")),
    ({"STATES": 5}, Case(lambda: counter(9), "keep less in a state", lambda: counter(3))),
    (
        {"STATES": 50},
        Case(lambda: exactpsr.soccer(turn=1), "in fewer steps", lambda: exactpsr.soccer(turn=40)),
    ),
    (
        {"STATES": 5},
        Case("analyze walk.prism --set N=9", "smaller values with --set", "analyze walk.prism --set N=2"),
    ),
    ({"ACTIONS": 3}, Case("analyze cheese", "fewer actions", "analyze tiger")),
    ({"OBSERVATIONS": 3}, Case("analyze cheese", "fewer observations", "analyze tiger")),
    ({"STEP_KINDS": 9}, Case("analyze cheese", FEWER_STEP_KINDS, "analyze tiger")),
    ({"TABLE_ENTRIES": 40}, Case("analyze cheese", "fewer states, actions", "analyze tiger")),
    ({"TABLE_ENTRIES": 20}, Case(lambda: counter(9), "fewer states", lambda: counter(3))),
    (
        {"TABLE_ENTRIES": 90},
        Case(lambda: load("cheese").to_arrays(), "as .json", lambda: load("cheese").save("x.json")),
    ),
    (
        {"TABLE_ENTRIES": 3},
        Case(
            lambda: System.from_hmm("stationary", [[0, 1], [1, 0]], [[1], [1]]),
            "give the start",
            lambda: System.from_hmm([1, 0], [[0, 1], [1, 0]], [[1], [1]]),
        ),
    ),
    ({"NUMBER_DIGITS": 5}, Case("analyze long.pomdp", "fewer digits", "analyze coin.pomdp")),
    ({"NUMBER_DIGITS": 5}, Case("equations tiger --digits 6", "fewer digits", "equations tiger --digits 5")),
    ({"POMDPX_VARIABLES": 5}, Case("analyze humming.pomdpx", "merge some", "analyze lamp.pomdpx")),
    ({"PARAMETERS": 1}, Case("analyze pq.pomdp", "write numbers in place", "analyze p.pomdp")),
    ({"EXPRESSION_DEPTH": 3}, Case("analyze nested.pomdp", "fewer brackets", "analyze p.pomdp")),
    ({"EXPRESSION_DEGREE": 3}, Case("analyze power.pomdp", "lower powers", "analyze p.pomdp")),
    ({"EXPRESSION_TERMS": 5}, Case("analyze terms.pomdp", "write numbers in place", "analyze coin.pomdp")),
    ({"EXPRESSION_TERMS": 0}, Case("analyze pq.pomdp", "lower powers", "analyze coin.pomdp")),
    (
        {"NUMBER_DIGITS": 3},
        Case(
            lambda: load("tiger-p", values={"p": "1^13"}, row_tolerance="0"),
            "lower powers",
            lambda: load("tiger-p", values={"p": "1^2"}, row_tolerance="0"),
        ),
    ),
    # Analyses
    (
        {"MEMORIES": 3},
        Case(
            "analyze cheese --memory 'NW,NS,N,NE,EW,ESW,cheese'",
            "list fewer",
            "analyze tiger --memory 'tiger-left,tiger-right'",
        ),
    ),
    ({"BASIS_ENTRIES": 30}, Case("analyze cheese --memory 0", FEWER_STATES, "analyze tiger --memory 0")),
    ({"VECTOR_ENTRIES": 30}, Case("analyze cheese --memory 0", FEWER_STATES, "analyze tiger --memory 0")),
    (
        {"VECTOR_ENTRIES": 125},
        Case("analyze cheese --memory 4", "a shorter --memory", "analyze cheese --memory 0"),
    ),
    ({"SEQUENCE_CHARACTERS": 5}, Case("analyze cheese --full", "--json", "analyze cheese --json")),
    ({"MEMORY_LENGTH": 1}, Case("analyze tiger --memory 2", "shorter ones", "analyze tiger --memory 1")),
    ({"MEMORY_LENGTH": 1}, Case("landmarks tiger", "shorter ones", "landmarks tiger --length 1")),
    ({"MEMORIES": 10}, Case("analyze cheese --memory 2", "a shorter --memory", "analyze cheese --memory 1")),
    ({"MEMORIES": 10}, Case("analyze cheese --memory 2", FEWER_STEP_KINDS, "analyze tiger --memory 2")),
    (
        {"MEMORY_TESTS": 10},
        Case("analyze cheese --memory 2", "a shorter --memory", "analyze cheese --memory 1"),
    ),
    ({"MEMORY_TESTS": 10}, Case("analyze cheese --memory auto", "--memory 1", "analyze cheese --memory 1")),
    ({"LANDMARK_SUFFIXES": 10}, Case("landmarks cheese", "a shorter length", "landmarks cheese --length 1")),
    (
        {"WINDOW_ROWS": 1},
        Case("window shift.pomdp", "landmarks --length", "landmarks shift.pomdp --length 5"),
    ),
    (
        {"PREDICTIVE_STATES": 3},
        Case("window cheese --format dot", "analyze --format dot", "analyze cheese --format dot"),
    ),
    ({"MATRIX_ENTRIES": 40}, Case("matrix tiger --length 2", "a shorter length", "matrix tiger --length 0")),
    ({"MATRIX_ENTRIES": 100}, Case("matrix tiger --length 2", "a shorter length", "matrix tiger --length 1")),
    ({"MATRIX_LENGTH": 1}, Case("matrix tiger --length 2", "a shorter length", "matrix tiger --length 1")),
    # Exports
    (
        {"COEFFICIENTS": 1000},
        Case("export cheese -o x.json", "--memory 1", "export cheese -o x.json --memory 1"),
    ),
    (
        {"FLOAT_ENTRIES": 10, "COEFFICIENTS": 1000},
        Case("export cheese -o x.npz", "; --memory 1", "export cheese -o x.json --memory 1"),
    ),
    ({"COEFFICIENTS": 1000}, Case("export cheese -o x.json", "lower rank", "export tiger -o x.json")),
    ({"COEFFICIENTS": 10}, Case("export tiger -o x.json", "an .npz file", "export tiger -o x.npz")),
    (
        {"COEFFICIENTS": 10},
        Case(
            "export tiger -o x.json --rewards --memory 1",
            "an .npz file",
            "export tiger -o x.npz --rewards --memory 1",
        ),
    ),
    ({"COEFFICIENT_DIGITS": 1}, Case("export tiger -o x.json", "an .npz file", "export tiger -o x.npz")),
    ({"FLOAT_ENTRIES": 10}, Case("export tiger -o x.npz", "a .json file", "export tiger -o x.json")),
    (
        {"FLOAT_ENTRIES": 10},
        Case(
            "export tiger -o x.npz --rewards --memory 1",
            "a .json file",
            "export tiger -o x.json --rewards --memory 1",
        ),
    ),
    (
        {"FLOAT_ENTRIES": 10},
        Case("export tiger -o x.npz --rewards", "a .json file", "export tiger -o x.json --rewards"),
    ),
    ({"FLOAT_DIMENSIONS": 1}, Case("export tiger -o x.npz", "a .json file", "export tiger -o x.json")),
    (
        {"COEFFICIENTS": 10, "FLOAT_ENTRIES": 10},
        Case("export tiger -o x.json", "--minimal", "export tiger -o x.json --minimal"),
    ),
    (
        {"FLOAT_DIMENSIONS": 5},
        Case("export cheese -o x.npz --rank 1", "fewer states", "export tiger -o x.npz --rank 1"),
    ),
    (
        {},
        Case(
            "export tiger -o x.npz --tolerance 1e-30",
            "a larger --tolerance",
            "export tiger -o x.npz --tolerance 1e-9",
        ),
    ),
    (
        {"STATE_SETS": 3},
        Case(lambda: corridor(5).save("x.pomdp"), FEWER_STATES, lambda: corridor(1).save("x.pomdp")),
    ),
    (
        {"STATES": 10},
        Case("export shuttle -o x.json --memory 2", "a shorter --memory", "export shuttle -o x.json"),
    ),
    (
        {"TABLE_ENTRIES": 20},
        Case(
            lambda: showing_both_states().save("x.pomdp"),
            "--exact",
            lambda: showing_both_states().save("x.pomdp", exact=True),
        ),
    ),
    # Equations
    (
        {"BASIS_ENTRIES": 5000},
        Case(
            f"equations cheese {TEST} --sparse 2", "a smaller --sparse", f"equations cheese {TEST} --sparse 1"
        ),
    ),
    ({"COEFFICIENTS": 20}, Case("equations cheese -o x.txt", "single tests", f"equations cheese {TEST}")),
    ({"COEFFICIENTS": 20}, Case("equations cheese -o x.txt", "export to .npz", "export cheese -o x.npz")),
    (
        {"COEFFICIENTS": 20},
        Case(f"equations cheese {TEST} 'south EW'", "fewer tests", f"equations cheese {TEST}"),
    ),
    (
        {"SPARSE_TESTS": 8},
        Case(
            f"equations cheese {TEST} --sparse 1", "a smaller --sparse", f"equations cheese {TEST} --sparse 0"
        ),
    ),
    (
        {"SYMBOLIC_WORK": 10**6},
        Case(lambda: long_equation({}), "--set", lambda: long_equation({"p": "1/2", "q": "1/3", "r": "1/5"})),
    ),
    (
        {"COUPLED_UNKNOWNS": 3},
        Case("export 4x3 -o x.json --rewards", FEWER_STATES, "export tiger -o x.json --rewards"),
    ),
    ({"STABLE_CORE_WORK": 1}, Case("equations tiger --core stable", "leave out --core", "equations tiger")),
    (
        {"FLOAT_ENTRIES": 1},
        Case(
            "verify tiger --equation 'Pr(ε) = 1' --tolerance 0.1",
            "without --tolerance",
            "verify tiger --equation 'Pr(ε) = 1'",
        ),
    ),
    # Distances and spectra
    (
        {"FLOAT_ENTRIES": 100},
        Case("verify cheese cheese.npz", "fewer dimensions", "verify tiger tiger.npz", FLOATS),
    ),
    (
        {"FLOAT_STEP_KINDS": 9},
        Case("verify cheese cheese.npz", FEWER_STEP_KINDS, "verify tiger tiger.npz", FLOATS),
    ),
    (
        {"DISTANCE_WORK": 1000},
        Case(
            "verify tiger tiger.npz", "shorten the horizon", "verify tiger tiger.npz --horizon 5", FLOATS[:1]
        ),
    ),
    (
        {"HORIZON": 5},
        Case(
            "verify tiger tiger.npz --horizon 6",
            "fewer steps",
            "verify tiger tiger.npz --horizon 5",
            FLOATS[:1],
        ),
    ),
    ({"HORIZON": 5}, Case("spectrum tiger --length 6", "fewer steps", "spectrum tiger --length 5")),
    (
        {"SPECTRUM_WORK": 10**6},
        Case("spectrum tiger --length 9000", "a shorter --length", "spectrum tiger --length 2"),
    ),
    ({"FLOAT_DIMENSIONS": 5}, Case("spectrum cheese", "fewer states", "spectrum tiger")),
    (
        {"FLOAT_ENTRIES": 2},
        Case(lambda: saved_coin(np.complex128), "as float64", lambda: saved_coin(np.float64)),
    ),
    # Values
    ({"FLOAT_ENTRIES": 3}, Case("value tiger two.policy", "fewer vectors", "value tiger one.policy")),
    (
        {"HORIZON": 5},
        Case("value tiger uniform --horizon 6", "fewer steps", "value tiger uniform --horizon 5"),
    ),
    (
        {"OPTIMUM_WORK": 1000},
        Case("value tiger optimal --horizon 500", "shorter --horizon", "value tiger optimal --horizon 2"),
    ),
    ({"OPTIMUM_WORK": 1000}, Case("value tiger optimal", "give 'value' its policy", "value tiger three.pg")),
    ({"VALUE_UNKNOWNS": 3}, Case("value tiger three.pg", "fewer nodes", "value tiger one.pg")),
    (
        {"COUPLED_UNKNOWNS": 2},
        Case("value x.json three.pg", "--horizon", "value x.json three.pg --horizon 9", PAID_PSR),
    ),
    (
        {"COUPLED_UNKNOWNS": 2},
        Case("value x.json line.pg", "--horizon", "value x.json line.pg --horizon 9", PAID_PSR),
    ),
    (
        {"COUPLED_UNKNOWNS": 2},
        Case("value x.json line.pg", "give the POMDP", "value tiger line.pg", PAID_PSR),
    ),
    # Logs, learners and scores
    (
        {"LOG_STEPS": 10},
        Case("simulate tiger --steps 11 -o x.csv", "fewer steps", "simulate tiger --steps 10 -o x.csv"),
    ),
    ({"LOG_STEPS": 10}, Case("learn abc.csv", "fewer steps", "learn ab.csv")),
    (
        {"LOG_NAMES": 1000},
        Case(lambda: Log.load(NAMES), "declare them", lambda: Log.load(NAMES, observations=NAMES)),
    ),
    (
        {"LOG_NAMES": 1000},
        Case(lambda: Log.load(NAMES), "bin them", lambda: Log.load([n[:2] for n in NAMES])),
    ),
    ({"LOG_NAMES": 1000}, Case(lambda: read_counted(None), "--observations", lambda: read_counted(1001))),
    ({"LOG_STEPS": 4}, Case("learn spaced.csv", "remove the empty", "learn short.csv")),
    (
        {"LOG_STEPS": 4},
        Case(lambda: Log.load(np.zeros((3, 3), int)), "fewer steps", lambda: Log.load(np.zeros((1, 3), int))),
    ),
    ({"FILE_BYTES": 15}, Case("learn line.txt --sequences", "a table instead", "learn abc.csv")),
    ({"OBSERVATIONS": 3}, Case("learn ab.csv --actions 4", "declare fewer", "learn ab.csv --actions 1")),
    ({"LEARNER_STEP_KINDS": 2}, Case("learn abc.csv", "merge some", "learn ab.csv")),
    (
        {"LEARNER_TABLE": 700},
        Case(f"crosscheck cheese {ORACLE}", FEWER_STEP_KINDS, f"crosscheck tiger {ORACLE}"),
    ),
    (
        {"EXACT_ORACLE_TABLE": 900},
        Case(f"crosscheck cheese {ORACLE} --exact", "lower rank", f"crosscheck tiger {ORACLE} --exact"),
    ),
    (
        {"TRACKED_ENTRIES": 30},
        Case("crosscheck tiger --learners oracle-psr", "fewer --test-steps", f"crosscheck tiger {ORACLE}"),
    ),
    (
        {"CROSSCHECK_RUNS": 1},
        Case(
            "crosscheck tiger --learners psr --steps 99 --seeds 2",
            "fewer --steps or --seeds",
            "crosscheck tiger --learners psr --steps 99 --test-steps 10",
        ),
    ),
    (
        {"PLOTTED_MODELS": 1},
        Case(
            "crosscheck tiger paint --plot x.svg",
            "fewer models",
            "crosscheck tiger --plot x.svg --learners psr --steps 99 --test-steps 10",
        ),
    ),
    (
        {"TRACKED_ENTRIES": 30},
        Case(
            "score tiger tiger --steps 50",
            "shorter episodes",
            "score tiger tiger --steps 50 --episode-length 5",
        ),
    ),
    (
        {"HORIZON": 9},
        Case(
            "score tiger guess.py:predict --steps 50",
            "shorter episodes",
            "score tiger guess.py:predict --steps 50 --episode-length 9",
        ),
    ),
    (
        {"HORIZON": 9},
        Case(
            "score tiger guess.py:predict --steps 50",
            "a batch predictor",
            "score tiger guess.py:batch --steps 50",
        ),
    ),
    (
        {"TRACKED_ENTRIES": 9},
        Case(
            lambda: exactpsr.track("tiger", [0] * 5, [0] * 5),
            "track fewer steps",
            lambda: exactpsr.track("tiger", [0] * 4, [0] * 4).states,
        ),
    ),
    (
        {"TRACKED_ENTRIES": 1},
        Case(
            lambda: exactpsr.track("tiger", [0], [0]),
            "use a Tracker",
            lambda: exactpsr.Tracker("tiger").update(0, 0),
        ),
    ),
    (
        {"TRACKED_ENTRIES": 9},
        Case(
            lambda: Log.load([["a"] * 5] * 2).actions,
            "fewer or shorter episodes",
            lambda: Log.load([["a"] * 4] * 2).actions,
        ),
    ),
]
# Past these, an answer takes another form or a search stops, and nothing is refused.
NEVER_REFUSING = {"BASIS_STEPS", "LEARNED_STATES"}


@pytest.mark.parametrize(
    ("lowered", "case"), CASES, ids=[f"{'+'.join(each)}: {case.advice}" for each, case in CASES]
)
def test_the_advice_of_a_refusal_works(run, monkeypatch, set_limits, lowered, case):
    if "COEFFICIENT_DIGITS" in lowered:
        monkeypatch.setattr(psr, "_UNGUARDED_COEFFICIENTS", 0)
    prepare(run, case, FILES)
    set_limits(**lowered)
    follow(run, case, FILES, status=3)


def test_equations_too_long_for_a_terminal_go_to_a_file(run, monkeypatch):
    monkeypatch.setattr("exactpsr.cli.equations._MOST_CHARACTERS_ON_A_TERMINAL", 10)
    monkeypatch.setattr("exactpsr.cli.equations.sys", Mock(**{"stdout.isatty.return_value": True}))
    follow(run, Case("equations tiger", "-o FILE", "equations tiger -o x.txt"), FILES, status=3)
    follow(run, Case("equations tiger", "--full", "equations tiger --full"), FILES, status=3)


def test_every_limit_has_a_case():
    names = {name for name in vars(limits) if re.fullmatch("[A-Z][A-Z_]+", name)}
    assert {next(iter(lowered)) for lowered, _ in CASES if lowered} == names - NEVER_REFUSING


def refusals_without_advice(source):
    """The calls of `LimitError` and `limits.require` in some code that give no advice."""
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        function, count = ast.unparse(call.func), len(call.args) + len(call.keywords)
        if function == "LimitError" and count < 2:
            yield ast.unparse(call)
        if function == "limits.require" and count < 4:
            # A bare `limit` is an argument, whose type says that it is a `Limit`.
            name = ast.unparse(call.args[1])
            if name != "limit" and not isinstance(
                vars(limits).get(name.removeprefix("limits.")), limits.Limit
            ):
                yield ast.unparse(call)


def test_no_refusal_in_the_package_lacks_advice():
    silent = [
        "LimitError('x')",
        "limits.require(n, 2 * limits.STATES, 'x')",
        "limits.require(n, limits.LOG_NAMES, 'x')",
    ]
    assert list(refusals_without_advice("\n".join(silent))) == silent
    sources = (path.read_text(encoding="utf-8") for path in Path(exactpsr.__file__).parent.rglob("*.py"))
    assert [call for source in sources if "imit" in source for call in refusals_without_advice(source)] == []


def test_advice_reaches_another_process():
    with pytest.raises(exactpsr.LimitError) as refusal:
        limits.require(limits.STATES + 1, pickle.loads(pickle.dumps(limits.STATES)), "states")
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert str(copy) == "2,000,001 states: the limit is 2,000,000; use a model with fewer states"
    assert copy.advice == limits.STATES.advice


@pytest.fixture
def large(monkeypatch):
    """A model, and its equations with memories as they were before it came to count as large."""
    system = classes(1)
    equations = exactpsr.equations(system, memory=1)
    monkeypatch.setattr(limits, "COEFFICIENTS", 600)
    monkeypatch.setattr(sparse_rule, "_MAX_OUTCOME_SHARE", 1)
    return system, equations


def test_a_large_rule_leaves_out_just_the_zeros(large):
    system, before = large
    after = exactpsr.equations(system, memory=1)
    whole, found = before.projections.items, after.projections
    assert "left out" in found.notes[0] and len(found.items) < len(whole)
    assert [(e.memory, e.test, e.terms) for e in found.items] == [
        (e.memory, e.test, e.terms) for e in whole if e.terms
    ]
    lines = [
        [
            line
            for line in equation_lines(each.projections, Style(full=True))
            if not line.startswith("# The rule")
        ]
        for each in (before, after)
    ]
    assert lines[1] == [line for line in lines[0] if not line.endswith("' = 0")]


def test_the_text_and_the_code_of_a_large_rule_are_right(large, run):
    system, _ = large
    system.save("m.json")
    refused = run("equations", "m.json", "--memory", 1, "--matrices")
    assert refused.exit_code == 3 and "leave out --matrices" in refused.output
    text = run("equations", "m.json", "--memory", 1, "--full").stdout
    assert "new predictions that are not given are 0" in text
    module = {}
    exec(run("equations", "m.json", "--memory", 1, "--format", "python").stdout, module)
    for history in exactpsr.analyze(system, 0).core_histories:
        state, chance = module["initial_state"](), Fraction(1)
        for step in history:
            step_chance, state = module["update"](state, *step)
            chance *= step_chance
        assert chance == exactpsr.predict(system, history)
