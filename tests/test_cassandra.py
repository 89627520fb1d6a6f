import gzip
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st
from model_checks import (
    assert_read_or_refused,
    assert_same_model,
    assert_same_tables,
    damaged,
    payoffs,
    read_text,
    steps,
)

from exactpsr import InputError, LimitError, ModelError, limits, load

CLEAN = """discount: 0.9
values: reward
states: dry wet
actions: wait poke
observations: lo hi
start: 0.5 0.5
T: wait identity
T: poke
0.25 0.75
1 0
O: * : dry
1 0
O: * : wet : lo 0.5
O: * : wet : hi 0.5
R: poke : dry : * : * -5
"""
HEAD = "states: a b c\nactions: go\nobservations: x y\n"
BODY = "T: go identity\nO: go uniform\n"


def test_the_clean_file():
    system, half = read_text(CLEAN), fmpq(1, 2)
    assert (system.name, system.discount, system.notes) == ("model.pomdp", fmpq(9, 10), ())
    assert steps(system) == {
        (0, 0, 0, 0): 1,
        (0, 1, 1, 0): half,
        (0, 1, 1, 1): half,
        (1, 1, 0, 0): 1,
        (1, 0, 0, 0): fmpq(1, 4),
        (1, 0, 1, 0): fmpq(3, 8),
        (1, 0, 1, 1): fmpq(3, 8),
    }
    assert system.expected_rewards == [{}, {0: -5}]
    assert all(dynamics.is_ordinary for dynamics in system.dynamics)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[("\n", "\r\n"), ("\n", "\r"), ("\n", " "), ("\n", " # T: note\n\n"), (" ", "\t"), (" ", "\xa0")],
        *[
            (": ", ":"),
            (":", " : "),
            ("discount", "\ufeffdiscount"),
            ("discount", "My model\n====\ndiscount"),
        ],
        *[("states", "STATES"), ("T:", "t:"), ("identity", "Identity"), ("reward", "Rewards")],
        *[
            ("0.25 0.75", new)
            for new in ("0.25, 0.75,", "0.25,0.75", "[.25; +.75]", "1/4 3 / 4", "25e-2 .75")
        ],
        *[("dry wet", new) for new in ("dry, wet", "dry,wet", "dry , wet", "\ndry\nwet")],
        *[
            ("start: 0.5 0.5", f"start{new}")
            for new in (": uniform", ": dry wet", " include: 0 wet 0", ": *")
        ],
        *[("start: 0.5 0.5", ""), ("start: 0.5 0.5", "start include: *"), ("0.5 0.5", "0.5, 0.5")],
        *[("* -5", "* - 5"), ("* -5", "*-5"), ("* -5", "* : -5"), ("lo 0.5", "lo : 0.5"), ("0.9", "+ 9/10")],
        *[
            ("wait identity", "wait : identity"),
            ("T: poke", "T: poke :"),
            ("poke\n0.25 0.75\n1 0", "poke :\n1/4 3/4\n1 0"),
        ],
        *[("wait identity", "0 : * uniform T: 0 : 0 identity T: 0 : 1 0 1"), ("1 0\nO", "1 -0.0\nO")],
        *[("T: wait", "T: * : * : * 0.0\nT: wait"), ("O: * : dry", "OO: * : * : dry")],
        *[(": * : * -5", ": * -5 -5"), (": * : * -5", "\n-5 -5\n-5 -5"), ("-5\n", "-5\n\x1a")],
        ("T: poke\n0.25 0.75\n1 0", "T: poke : * reset T: poke : dry 0.25 0.75 T: poke : wet 1 0"),
    ],
)
def test_other_spellings_are_the_same_model(old, new):
    assert old in CLEAN
    assert_same_model(read_text(CLEAN.replace(old, new)), read_text(CLEAN))


@pytest.mark.parametrize(
    "names",
    [
        {"poke": "R", "wait": "T", "dry": "O", "wet": "start"},
        {"dry": "0", "wet": "1", "lo": "0", "hi": "1"},
        {"dry": "1", "wet": "2"},
        {"dry": "(0,1)", "wet": "0,0", "lo": "-", "hi": "+"},
        {"dry": "tørr", "wet": "2nd", "lo": "uniform", "hi": "0.5"},
    ],
)
def test_unusual_names(names):
    text = CLEAN
    for old, new in names.items():
        text = text.replace(f" {old}", f" {new}")
    system = read_text(text)
    assert system.states == (names["dry"], names["wet"])
    assert_same_tables(system, read_text(CLEAN))


def test_gzip_and_any_bytes_in_comments():
    assert_same_model(read_text(gzip.compress(b"# caf\xe9 \xff\n" + CLEAN.encode())), read_text(CLEAN))


@pytest.mark.parametrize(
    ("line", "states"),
    [
        *[("start: 1", [1]), ("start: c", [2]), ("start: 0 1 0", [1]), ("start: c, a", [0, 2])],
        *[("start exclude: b", [0, 2]), ("start include: 1 2", [1, 2])],
    ],
)
def test_starts(line, states):
    assert read_text(f"{HEAD}{line}\n{BODY}").start == dict.fromkeys(states, fmpq(1, len(states)))


def test_reset_copies_the_start_and_costs_are_negated():
    system = read_text(f"values: cost\n{HEAD}start: 0.1 0 0.9\n{BODY}T: go : b reset\nR: go : b : c : y 3")
    assert system.dynamics[0].transitions.by_row[1] == system.start
    assert payoffs(system) == {(0, 1, 2, 1): -3}


def test_an_mdp_shows_its_state():
    system = read_text(
        "states: a b\nactions: go\nstart: 0\nT: go 0 1 1 0\nR: go 0 2 3 0\nR: go : b : a : * 7"
    )
    assert system.observations == ("a", "b")
    assert system.predict("go b go a") == 1
    assert system.expected_rewards == [{0: 2, 1: 7}]


def test_the_observation_may_depend_on_the_old_state():
    system = read_text(f"{HEAD}T: go : * : a 1\nOO: go : c : a 0 1\nO: go : a 1 0\nOO: go : b uniform")
    assert steps(system) == {
        (0, 0, 0, 0): 1,
        (0, 1, 0, 0): fmpq(1, 2),
        (0, 1, 0, 1): fmpq(1, 2),
        (0, 2, 0, 0): 1,
    }


references = st.sampled_from(["*", "0", "1"])


@given(st.lists(st.tuples(st.lists(references, min_size=1, max_size=4), st.randoms()), max_size=6))
def test_the_last_statement_to_touch_a_cell_wins(statements):
    text, table = "states: 2 actions: 2 observations: 2 T: * uniform O: * uniform\n", np.zeros((2,) * 4, int)
    for fields, random in statements:
        numbers = [random.randrange(3) for _ in range(2 ** (4 - len(fields)))]
        text += f"R: {' : '.join(fields)} {' '.join(map(str, numbers))}\n"
        block = tuple(slice(None) if field == "*" else int(field) for field in fields)
        table[block] = np.reshape(numbers, (2,) * (4 - len(fields)))
    assert payoffs(read_text(text)) == {
        cell: table[cell] for cell in product((0, 1), repeat=4) if table[cell]
    }


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("start: 0.5 0.5", "init_state: dry", 6, "unknown keyword 'init_state'"),
        ("observations", "observatons", 5, "did you mean 'observations:'"),
        ("start: 0.5 0.5", "atom 0 : lo", 6, "unknown keyword 'atom 0'"),
        ("discount:", "discount", 1, "needs a colon"),
        ("start: 0.5 0.5", "start uniform", 6, "needs a colon"),
        ("start: 0.5 0.5", "start wet", 6, "is written 'start:'"),
        ("start: 0.5 0.5", "start = wet", 6, "is written 'start:'"),
        ("start: 0.5 0.5", "Initial_State=wet", 6, "is written 'start:'"),
        ("start: 0.5 0.5", "init_state wet", 6, "is written 'start:'"),
        ("start: 0.5 0.5", "initial start: wet", 6, "is written 'start:'"),
        ("discount: 0.9", "init_state wet", 1, "is written 'start:'"),
        ("discount: 0.9", "0 1", 1, "no keyword before them"),
        ("observations:", "observations", 5, "needs a colon"),
        ("T: poke", "T: Poke", 8, "'Poke' is not a declared action; did you mean 'poke'"),
        ("wet : hi", "2 : hi", 14, "state index 2 is out of range"),
        ("wet : hi", "wet hi :", 14, "unexpected colon"),
        ("wet : hi", "wet : hi : lo : lo", 14, "too many colons"),
        ("lo hi", "lo lo", 5, "more than one observation is called 'lo'"),
        ("dry wet", "2\nstart", 4, "'start' follows the number of states"),
        ("dry wet", "0", 3, "at least one state"),
        ("0.25 0.75", "0.25", 8, "'T: poke' needs 2 x 2 numbers, but has 3"),
        ("0.25 0.75", "0.25 0.75 0", 8, "but has 5"),
        ("0.25 0.75", "0,25 0,75", 9, "write decimals with a point"),
        ("0.25 0.75", "0.25 0.7", 9, "the row 'T: poke : dry' sums to 0.95"),
        ("0.25 0.75", "-0.25 1.25", 9, "-0.25 is not a probability"),
        ("0.25 0.75", "0.25 nan", 9, "'nan' is not a number"),
        ("0.25 0.75", "0.25 1/0", 9, "denominator 0"),
        ("hi 0.5", "hi", 14, "needs one number, but has 0"),
        ("* -5", "* -5 0", 15, "needs one number, but has 2"),
        (": * : * -5", ": * -5", 15, "needs 2 numbers, but has 1"),
        ("T: wait identity", "", 15, "the row 'T: wait : dry' is missing"),
        ("T: wait identity", "T: wait identity T: wait : dry : wet 1", 7, "sums to 2"),
        ("dry\n1 0", "dry\nreset", 12, "only for T"),
        ("start: 0.5 0.5", "start: 0 0", 6, "the start sums to 0"),
        ("start: 0.5 0.5", "start: 1.0", 6, "needs 2 probabilities, but has 1"),
        ("start: 0.5 0.5", "start: damp", 6, "'damp' is not a declared state"),
        ("start: 0.5 0.5", "start exclude: dry wet", 6, "the start sums to 0"),
        ("start: 0.5 0.5", "start:", 6, "nothing follows 'start:'"),
        ("start: 0.5 0.5", "start: dry\nstart: wet", 7, "second time"),
        ("observations: lo hi", "", 11, "needs an 'observations:' line"),
        ("actions: wait poke", "", 15, "without a line for 'actions:'"),
        ("0.9", "1.1", 1, "between 0 and 1"),
        ("reward", "profit", 2, "'reward' or 'cost'"),
    ],
)
def test_refusals_name_the_file_line_and_cause(old, new, line, cause):
    with pytest.raises(ModelError, match=f"model.pomdp, line {line}: .*{cause}"):
        read_text(CLEAN.replace(old, new))


def test_a_number_that_may_be_a_name_or_an_index_is_refused():
    with pytest.raises(ModelError, match="line 2: 1 may be a name or the index of the state '2'"):
        read_text("states: 1 2 actions: go\nT: go : * : 1 1")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not a model"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "candidate"),
    ],
    ids=range(4),
)
def test_files_of_other_kinds(content, cause):
    with pytest.raises(ModelError, match=cause):
        read_text(content)


@pytest.mark.parametrize("source", ["tigger", "", ".", "a\0b", "x" * 5000, 3, None], ids=range(7))
def test_sources_that_are_no_file(source):
    with pytest.raises(InputError, match=r"bundled|not the path of a file"):
        load(source)


@pytest.mark.parametrize(
    "text",
    [
        "states: 1000000000 actions: 1",
        "states: 1 actions: " + "9" * 5000,
        "states: 100000 actions: 2000",
        "states: 1 actions: 1 T: 0 1e-999999999",
        "states: 20000 actions: 1 T: 0 uniform",
    ],
    ids=range(5),
)
def test_sizes_past_the_limits(text):
    with pytest.raises(LimitError, match="the limit is"):
        read_text(text)


def test_gzip_that_expands_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    with pytest.raises(LimitError):
        read_text(gzip.compress(b" " * 2**22))


def test_clearing_a_large_table_does_not_expand_it():
    system = read_text("states: 20000 actions: 1 T: * : * : * 0 T: * : * : 7 1")
    assert len(system.dynamics[0].transitions.rows) == 20000


def test_loading_imports_no_slow_library():
    code = "import sys, exactpsr; exactpsr.load('tiger'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "exactpsr" in modules
    assert not {"sympy", "scipy", "rich", "pyexpat"} & set(modules.split())


@settings(max_examples=200)
@given(damaged(CLEAN))
def test_a_damaged_file_is_read_or_refused(text):
    assert_read_or_refused(text)


ONE_STATE = "states: 1\nactions: 1\nobservations: 2\nT: 0 identity\n"


@pytest.mark.parametrize("start", ["0", "1"])
def test_the_start_of_one_state_is_its_index_or_its_probability(start):
    assert read_text(f"{ONE_STATE}O: 0 uniform\nstart: {start}").start == {0: 1}


def test_brackets_hold_a_spaced_product_together():
    system = read_text(f"parameters: p\n{ONE_STATE}O: 0 : 0 (1/2 p) (1 - 1/2 p)")
    assert str(system.predict("0 0")) == "p/2"


def test_one_missing_row_is_not_counted():
    with pytest.raises(ModelError, match=r"the row 'O: 0 : 0' is missing$"):
        read_text(ONE_STATE)
