"""Whole models: the fractions that they were printed from, their precision, and their numbers as typed."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st
from model_checks import assert_same_tables
from sympy import Rational, Symbol

from exactpsr import ModelError, System, analyze, load
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.source import Source
from exactpsr.formats.table import read_model

SPELLINGS = {
    **{form: form.__mod__ for form in ("%.4f", "%.6f", "%.9f", "%g", "%.15g", "%e")},
    "repr": repr,
    "round": lambda number: repr(round(number, 6)),
    "float32": lambda number: str(np.float32(number)),
    "widened": lambda number: repr(float(np.float32(number))),
}


def printed(T, O, spell):
    lines = [f"states: {len(T[0])} actions: {len(T)} observations: {len(O[0][0])} start: 0"]
    for action, tables in enumerate(zip(T, O, strict=True)):
        for keyword, table in zip("TO", tables, strict=True):
            lines += [f"{keyword}: {action}", *(" ".join(spell(float(p)) for p in row) for row in table)]
    return "\n".join([*lines, "R: * : 0 : * : * 1"])


def read(text, **options):
    return load(read_model(Source(text.encode(), "model", RowPolicy(**options))))


def random_tables(seed, states=12, spread=0.3):
    chance = np.random.default_rng(seed)
    return (chance.dirichlet(np.full(width, spread), (2, states)) for width in (states, 3))


def assert_within_precision(system, T, O):
    for dynamics, *meant in zip(system.dynamics, T, O, strict=True):
        tables = (dynamics.transitions, dynamics.emissions)
        for table, numbers, uncertainty in zip(tables, meant, system.precision[1:3], strict=True):
            for (row, column), number in np.ndenumerate(numbers):
                held = table.by_row[row].get(column, fmpq(0))
                assert abs(held - fmpq(*number.as_integer_ratio())) <= uncertainty.bound(held)
            assert (np.abs(table.rounded() - numbers) <= uncertainty.bounds(table.rounded()) + 1e-16).all()


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from(["%.6f", "%g", "repr", "widened"]))
def test_printed_simple_fractions_keep_their_rank(seed, spelling):
    chance = np.random.default_rng(seed)

    def rows(height, width):
        totals = chance.integers(2, 7, height).tolist()
        counts = (chance.multinomial(total, np.full(width, 1 / width)).tolist() for total in totals)
        return np.array([[Fraction(count, sum(row)) for count in row] for row in counts])

    T, O = [rows(5, 2) @ rows(2, 5)], [rows(5, 3)]
    exact, system = System.from_arrays(T, O, [1, 0, 0, 0, 0]), read(printed(T, O, SPELLINGS[spelling]))
    assert system.precision is None
    assert analyze(system, memory=0).rank == analyze(exact, memory=0).rank


def test_a_late_table_can_decide_what_an_early_numeral_means():
    nineteenth = [[1 / 19, 18 / 19]] * 2
    alone = read(printed([nineteenth], [[[1, 0], [0, 1]]], SPELLINGS["%.6f"]))
    supported = read(printed([nineteenth], [[[3 / 17, 14 / 17], [5 / 23, 18 / 23]]], SPELLINGS["%.6f"]))
    assert alone.predict([(0, 0)]) == Rational(52632, 10**6)
    assert supported.to_arrays().T[0, 0, 0] == Rational(1, 19)
    assert supported.notes[0].startswith("4 rows were read as simple fractions")


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("states", "spread"), [(4, 1), (12, 0.1)])
def test_the_meant_numbers_lie_within_the_precision(spelling, states, spread):
    T, O = random_tables(1, states, spread)
    system = read(printed(T, O, SPELLINGS[spelling]), tolerance=0.001)
    assert system.precision.is_fine == (spelling != "%.4f")
    assert system.precision.transitions.bound(fmpq(1, 2)) < fmpq(10) ** (2 - system.precision.digits)
    assert_within_precision(system, T, O)


@pytest.mark.parametrize(("kind", "digits"), [(np.float64, 15), (np.float32, 7), (np.float16, 4)])
def test_floats_of_any_width_are_welcome(kind, digits):
    T, O = random_tables(2, spread=2)
    system = System.from_arrays(T.astype(kind), O.astype(kind))
    assert system.precision.digits == digits
    assert_within_precision(system, T, O)
    assert System.from_arrays(T.astype(kind).tolist(), O, row_tolerance=0.01).precision is not None


def test_floats_in_a_step_function_or_a_table_are_welcome():
    (T, _), (O, _) = random_tables(3, states=4)
    table = [[list(zip(row, range(4), strict=True))] for row in np.float32(T)]
    from_table = System.from_table(table, [dict(enumerate(row)) for row in np.float32(O)], 0)
    from_function = System.from_function(
        lambda state, _: {(new, o): T[state, new] * O[new, o] for new in range(4) for o in range(3)}, 0, [0]
    )
    assert (from_table.precision.digits, from_function.precision.digits) == (7, 15)
    for system in (from_table, from_function):
        assert float(system.predict([(0, 1), (0, 2)])) == pytest.approx(
            T[0] * O[:, 1] @ T @ O[:, 2], rel=1e-5
        )


@pytest.mark.parametrize(
    "rows",
    [
        ["0.500001 0.499999", "0.5 0.5", "0.000001 0.999999", "0.250002 0.749998"],
        ["0.614125 0.385875", "0.108375 0.891625", "0.7225 0.2775", "0.333333 0.666667"],
        ["0.8123 0.1877", "0.4567 0.5433", "0.1234 0.8766", "0.123457 0.876543"],
        [f"0.12345678901234567{k}5 0.87654321098765432{9 - k}5" for k in range(9)],
        [f"{123457 + 1111 * k}/1000000 {876543 - 1111 * k}/1000000" for k in range(9)],
    ],
)
def test_typed_models_are_exact(rows):
    text = f"states: {len(rows)} actions: 1 observations: 2\nT: 0 uniform\nO: 0\n" + "\n".join(rows)
    assert read(text).precision is None


@pytest.mark.parametrize(
    ("rows", "is_rounded"),
    [
        (["0.727468 0.272532", "0.5 0.5"], False),
        (["0.727468 0.272533", "0.5 0.5"], True),
        (["0.727468 0.272532", "1.000000 0.000000"], True),
        (["0.727468 0.272532", "0.318311 0.681689"], True),
        (["0.72746813 0.27253187", "0.5 0.5"], True),
    ],
)
def test_one_long_number_is_exact_unless_something_else_shows_a_printer(rows, is_rounded):
    text = "states: 2 actions: 1 observations: 2\nT: 0 uniform\nO: 0\n" + "\n".join(rows)
    assert (read(text).precision is not None) == is_rounded


def test_a_row_of_rounded_shares_leaves_a_model_exact():
    for start in ("0.083337" + " 0.083333" * 11, "0.08333334 " * 11 + "0.08333332"):
        text = f"states: 12 actions: 1 observations: 2 start: {start}\nT: 0 identity\nO: 0 uniform"
        assert read(text).precision is None


@pytest.mark.parametrize("suffix", [".json", ".pomdp"])
def test_precision_is_saved_unless_it_is_turned_off(tmp_path, suffix):
    path, (T, O) = tmp_path / f"model{suffix}", random_tables(4, states=4)
    system = System.from_arrays(np.float32(T), np.float32(O))
    system.save(path)
    assert load(path).precision == system.precision
    assert load(path, literal=True).precision is None
    System.from_arrays(T, O, binary_floats=True).save(tmp_path / "exact.json")
    assert load(tmp_path / "exact.json").precision is None


THIRDS = """states: 2 actions: 1 observations: 2 parameters: p start: 0
T: 0  0.333333 0.666666  p 1-p
O: 0 identity
R: 0 : 0 : 1 : * 5"""


def test_the_typed_model_follows_every_change():
    system = read(THIRDS)
    assert system.predict("o1") == Rational(2, 3)
    assert system.as_typed.predict("o1 o0") == Rational(666666, 10**6) * Symbol("p")
    changed = pickle.loads(pickle.dumps(system.substitute({"p": 0.5}).observe_rewards()))
    assert isinstance(changed.as_typed, System)
    assert changed.as_typed.observations == changed.observations
    assert changed.as_typed.predict("0 1@5 0 0@0") == Rational(333333, 10**6)


def test_there_is_a_typed_model_only_if_it_differs_and_is_nearly_a_pomdp():
    assert load("tiger").as_typed is None
    assert read(THIRDS.replace("0.666666", "0.666"), tolerance=0.01).as_typed is None


def test_typed_floats_are_their_bits_as_they_were_given():
    O = np.float32([[[0.45, 0.55]]])
    system, bits = System.from_arrays([[[1]]], O), Rational(float(O[0, 0, 0]))
    O[:] = 0.5
    assert (system.predict("o0"), system.as_typed.predict("o0")) == (Rational(9, 20), bits)


@pytest.mark.parametrize("kind", ["float32", "bfloat16"])
def test_jax_arrays_are_read_as_they_print(kind):
    jax = pytest.importorskip("jax.numpy")
    T, O = [[[0, 0.45, 0.55], [0.3, 0.35, 0.35], [0.15, 0.4, 0.45]]], [np.eye(3)]
    array = jax.array(T, dtype=kind)
    for given_as in (array, [[list(row) for row in array[0]]]):
        assert_same_tables(System.from_arrays(given_as, O), System.from_arrays(T, O))


def test_print_options_change_nothing():
    T, O = (table.astype(np.float32) for table in random_tables(5, states=3))
    with np.printoptions(legacy="1.13"):
        legacy = System.from_arrays(T, O, np.float64([1 / 7, 2 / 7, 4 / 7]))
    assert_same_tables(legacy, System.from_arrays(T, O, ["1/7", "2/7", "4/7"]))


def test_a_transposed_table_is_named():
    T, O = random_tables(6, states=4)
    for tables in ((T.transpose(0, 2, 1), O), (T, O.transpose(0, 2, 1))):
        with pytest.raises(ModelError, match="looks transposed"):
            System.from_arrays(*tables)


def test_what_subtraction_leaves_of_a_zero_is_zero_but_a_rare_event_is_not():
    def last_chance(*row):
        return System.from_arrays([[[1]]], [[row]]).predict([(0, len(row) - 1)])

    assert last_chance(0.9, 0.1, 1 - 0.9 - 0.1) == last_chance(0.7, 0.3, 1 - 0.7 - 0.3) == 0
    assert last_chance(*np.float32([0.9, 0.1]), 1 - np.float32(0.9) - np.float32(0.1)) == 0
    assert min(last_chance(0.7, 0.3, 1e-17), last_chance(1, 2.0**-53), last_chance(0.7, 0.3, np.exp(-37))) > 0


def test_products_of_short_decimals_are_exact():
    def three_sensors(*rows):
        products = [np.einsum("i,j,k->ijk", *(rows[i:] + rows[:i])).ravel() for i in range(3)]
        return read(printed([np.eye(3)], [products], "%.6f".__mod__))

    assert three_sensors([0.7, 0.07, 0.23], [0.03, 0.9, 0.07], [0.11, 0.06, 0.83]).precision is None
    assert three_sensors([0.913, 0.07, 0.017], [0.031, 0.9, 0.069], [0.053, 0.047, 0.9]).precision
