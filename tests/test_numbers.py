from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy
from flint import fmpq, fmpz
from hypothesis import given
from hypothesis import strategies as st

from exactpsr import InputError, LimitError, ModelError
from exactpsr.builders.numbers.numerals import read_numeral
from exactpsr.builders.numbers.python_values import to_rational
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.source import Source
from exactpsr.formats.table import read_model


def read_rows(*rows, **options):
    """The system with a state for each of these rows of observations, and those rows as they were read."""
    width = max(len(row.split()) for row in rows)
    table = "\n".join(row + " 0" * (width - len(row.split())) for row in rows)
    text = f"states: {len(rows)} actions: 1 observations: {width}\nT: 0 uniform\nO: 0\n{table}"
    system = read_model(Source(text.encode(), "rows", RowPolicy(**options)))
    return [" ".join(map(str, row.values())) for row in system.dynamics[0].emissions.by_row], system


def read_row(text, **options):
    (row,), system = read_rows(text, **options)
    return row, system


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("0.85", "17/20"), (".5", "1/2"), ("+0.5", "1/2"), ("-0.0", "0"), ("1.", "1"), ("5e-1", "1/2")],
        *[("0.5E0", "1/2"), ("2/6", "1/3"), ("−3", "-3"), ("12e+2", "1200"), ("0e-999999999", "0")],
    ],
)
def test_a_number_means_what_is_typed(text, value):
    assert read_numeral(text).value == fmpq(value)


@pytest.mark.parametrize("text", ["", ".", "e5", "1e", "inf", "nan", "0x10", "1_000", "1/2/3", "٣", "--1"])
def test_other_text_is_no_number(text):
    assert read_numeral(text) is None


def test_numbers_may_be_longer_than_python_converts():
    assert read_numeral("0." + "0" * 5999 + "1" * 5000).value == fmpq(fmpz("1" * 5000), fmpz(10) ** 10999)


@pytest.mark.parametrize(
    "text", ["1e-999999999", "1e999999999", "1e" + "9" * 5000, "1/" + "7" * 100_001], ids=range(4)
)
def test_huge_numbers_are_refused(text):
    with pytest.raises(LimitError):
        read_numeral(text)


@pytest.mark.parametrize(
    ("row", "read"),
    [
        ("0.15000000000000002 0.85", "3/20 17/20"),
        ("0.9999 9.999999999998899e-05", "9999/10000 1/10000"),
        ("0.3333333333333333 0.6666666666666666", "1/3 2/3"),
        ("0.9999990463256836 9.5367431640625e-07", "1048575/1048576 1/1048576"),
        ("1.0000000000000002", "1"),
        ("0.333333 0.333333 0.333333", "1/3 1/3 1/3"),
        ("0.333333 0.333333 0.333334", "1/3 1/3 1/3"),
        ("0.111112 0.888888", "1/9 8/9"),
        ("0.052632 0.052632 0.894737", "1/19 1/19 17/19"),
    ],
)
def test_printed_rows_are_read_as_their_simple_numbers(row, read):
    result, system = read_row(row)
    assert result == read
    assert not system.scaled
    assert system.notes[0].startswith("1 row was read as simple fractions")


@pytest.mark.parametrize(
    "row",
    [
        "0.500001 0.499999",
        "0.123457 0.876543",
        "0.052632 0.947368",
        "0.33333 0.66667",
        "0.50000000000000000001 0.49999999999999999999",
        "0.333333333333333333 0.666666666666666667",
        "0.8414709848078965 0.1585290151921035",
    ],
)
def test_rows_that_sum_to_one_are_otherwise_left_alone(row):
    result, system = read_row(row)
    assert result == " ".join(str(Fraction(word)) for word in row.split())
    assert system.notes == ()


@pytest.mark.parametrize(
    ("row", "read"),
    [
        ("0.33 0 0.33 0.33", "1/3 1/3 1/3"),
        ("0.330000 0.330000 0.330000", "1/3 1/3 1/3"),
        ("0.17 " * 6, " ".join(["1/6"] * 6)),
        ("0.5 0.4999", "5000/9999 4999/9999"),
        ("1 1e-17", f"{10**17}/{10**17 + 1} 1/{10**17 + 1}"),
    ],
)
def test_rows_near_one_are_scaled(row, read):
    result, system = read_row(row)
    assert result == read
    assert system.scaled


@pytest.mark.parametrize(
    "row",
    [
        "0.85 0.14",
        "0.3 0.3 0.3",
        "0.49 0.49",
        "0.34 0.34 0.34",
        "0.5 0.4998",
        "0",
        "0.010000 " * 91,
        "0.01 " * 99,
        "0.1234 0.1234 0.7529",
        "0.0013 " * 77 + "0.8977",
    ],
)
def test_typing_errors_are_not_repaired(row):
    with pytest.raises(ModelError, match=r"the row .* sums to"):
        read_row(row)


def test_a_long_row_with_four_places_is_scaled():
    assert read_row("0.0303 " * 15 + "0.0227 " * 24)[1].scaled


def test_one_numeral_has_one_value():
    rows, _ = read_rows("0.333333 0.666667", "0.333333 0.400000 0.266667", "0.333333 0.123458 0.543209")
    assert rows[:2] == ["1/3 2/3", "1/3 2/5 4/15"]
    assert rows[2].startswith("1/3 ")


def test_an_exact_decimal_is_not_made_a_fraction():
    rows, _ = read_rows("0.008323425 0.991676575", "0.008323425 0.15000000000000002 0.841676575")
    assert [row.split()[0] for row in rows] == [str(Fraction("0.008323425"))] * 2


def test_many_numerals_that_fit_are_evidence_and_their_complements_are_not():
    rows = [f"{k / 397:.6f} {1 - k / 397:.6f}" for k in range(10, 190, 20)]
    assert read_rows(*rows)[0][0] == "10/397 387/397"
    assert read_rows(*rows[:2] * 5)[1].notes == ()


def test_options_change_the_policy():
    assert read_row("0.333333 0.666667", literal=True)[0] == "333333/1000000 666667/1000000"
    result, system = read_row("0.85 0.14", tolerance="0.01")
    assert result == "85/99 14/99"
    assert system.notes == ("1 row was scaled to sum to 1; no probability moved by more than 0.0086",)
    for tolerance in ("-1", "1", "wide", float("nan")):
        with pytest.raises(InputError, match="row tolerance"):
            RowPolicy(tolerance=tolerance)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8))
def test_any_simple_row_survives_printing_as_doubles(weights):
    total = sum(weights)
    result, _ = read_row(" ".join(repr(weight / total) for weight in weights))
    assert result == " ".join(str(Fraction(weight, total)) for weight in weights)


@pytest.mark.parametrize(
    "item",
    [
        *[0.3, 0.1 + 0.2, np.float32(0.3), np.float64(0.3), Fraction(3, 10), Decimal("0.30"), fmpq(3, 10)],
        *[" 3/10 ", "1 - 0.7", sympy.Rational(3, 10), sympy.Float(0.3), sympy.Float("0.3", 50)],
    ],
)
def test_python_values(item):
    assert to_rational(item, "x") == fmpq(3, 10)


@pytest.mark.parametrize("item", [None, 1j, float("inf"), "abc", "1/0", sympy.sqrt(2), sympy.nan, [1]])
def test_python_values_that_are_not_rational(item):
    with pytest.raises(InputError, match=r"^x: "):
        to_rational(item, "x")
