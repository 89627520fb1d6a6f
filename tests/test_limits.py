"""A refusal names a way on, and following it works under the same limits."""

import shlex
from fractions import Fraction
from pathlib import Path

import pytest
from test_blocks import classes

import exactpsr
from exactpsr import limits
from exactpsr.model import psr, sparse_rule
from exactpsr.report.equations import Style, equation_lines

TEST = "'north NW'"
# The lowered limits, the command that they refuse, its advice, and the command that follows the advice.
CASES = [
    ({"COEFFICIENTS": 1000}, "export cheese -o x.json", "--memory 1", "export cheese -o x.json --memory 1"),
    ({"COEFFICIENTS": 10}, "export tiger -o x.json", "an .npz file", "export tiger -o x.npz"),
    ({"COEFFICIENT_DIGITS": 1}, "export tiger -o x.json", "an .npz file", "export tiger -o x.npz"),
    ({"FLOAT_ENTRIES": 10}, "export tiger -o x.npz", "a .json file", "export tiger -o x.json"),
    ({"FLOAT_DIMENSIONS": 1}, "export tiger -o x.npz", "a .json file", "export tiger -o x.json"),
    (
        {"COEFFICIENTS": 10, "FLOAT_ENTRIES": 10},
        "export tiger -o x.json",
        "--minimal",
        "export tiger -o x.json --minimal",
    ),
    ({"COEFFICIENTS": 20}, "equations cheese -o x.txt", "single tests", f"equations cheese {TEST}"),
    ({"COEFFICIENTS": 20}, "equations cheese -o x.txt", "export to .npz", "export cheese -o x.npz"),
    ({"COEFFICIENTS": 20}, f"equations cheese {TEST} 'south EW'", "fewer tests", f"equations cheese {TEST}"),
    (
        {"SPARSE_TESTS": 8},
        f"equations cheese {TEST} --sparse 1",
        "a smaller --sparse",
        f"equations cheese {TEST} --sparse 0",
    ),
    ({"STABLE_CORE_WORK": 1}, "equations tiger --core stable", "leave out --core", "equations tiger"),
    ({"MEMORIES": 10}, "analyze cheese --memory 2", "a shorter --memory", "analyze cheese --memory 1"),
    ({"MEMORY_TESTS": 10}, "analyze cheese --memory 2", "a shorter --memory", "analyze cheese --memory 1"),
    ({"VECTOR_ENTRIES": 125}, "analyze cheese --memory 4", "a shorter --memory", "analyze cheese --memory 0"),
    ({"MEMORY_TESTS": 10}, "analyze cheese --memory auto", "--memory 1", "analyze cheese --memory 1"),
    ({"LANDMARK_SUFFIXES": 10}, "landmarks cheese", "a shorter length", "landmarks cheese --length 1"),
    ({"SEQUENCE_CHARACTERS": 5}, "analyze cheese --full", "--json", "analyze cheese --json"),
    ({"MATRIX_ENTRIES": 40}, "matrix tiger --length 2", "a shorter length", "matrix tiger --length 0"),
    ({"MATRIX_ENTRIES": 100}, "matrix tiger --length 2", "a shorter length", "matrix tiger --length 1"),
    (
        {"SPECTRUM_WORK": 10**6},
        "spectrum tiger --length 9000",
        "a shorter --length",
        "spectrum tiger --length 2",
    ),
    (
        {"OPTIMUM_WORK": 1000},
        "value tiger optimal --horizon 500",
        "shorter --horizon",
        "value tiger optimal --horizon 2",
    ),
]


@pytest.mark.parametrize(("lowered", "command", "advice", "way_on"), CASES, ids=[case[1] for case in CASES])
def test_the_advice_of_a_refusal_works(run, monkeypatch, set_limits, lowered, command, advice, way_on):
    monkeypatch.setattr(psr, "_UNGUARDED_COEFFICIENTS", 0 if "COEFFICIENT_DIGITS" in lowered else 10_000)
    set_limits(**lowered)
    refused = run(*shlex.split(command))
    assert refused.exit_code == 3 and advice in refused.output, refused.output
    followed = run(*shlex.split(way_on))
    assert followed.exit_code == 0, followed.output


def test_a_shorter_horizon_passes_the_limit_on_a_distance(run, set_limits):
    run("export", "tiger", "-o", "x.npz")
    set_limits(DISTANCE_WORK=1000)
    assert "shorten the horizon" in run("verify", "tiger", "x.npz").output
    assert run("verify", "tiger", "x.npz", "--horizon", 5).exit_code == 0


def test_landmarks_are_listed_where_a_window_is_refused(run, set_limits):
    # The state is the last three bits, and the next bit is more likely to repeat the oldest.
    lines = ["states: 8", "actions: 1", "observations: 2"]
    for state in range(8):
        lines.append(f"O: 0 : {state} : {state % 2} 1")
        lines += [
            f"T: 0 : {state} : {state % 4 * 2 + bit} {0.75 if bit == state // 4 else 0.25}" for bit in (0, 1)
        ]
    Path("m.pomdp").write_text("\n".join(lines))
    set_limits(WINDOW_ROWS=1)
    assert "landmarks --length" in run("window", "m.pomdp").output
    assert "8 shortest landmarks" in run("landmarks", "m.pomdp", "--length", 5).output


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
