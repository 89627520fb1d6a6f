"""Each term and threshold of the number rules, with a case on either side of it."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from flint import fmpq, fmpz

from exactpsr import InputError, LimitError, ModelError, System
from exactpsr.algebra.functions import variables
from exactpsr.builders.numbers import printing, rows, simple, tolerances
from exactpsr.builders.numbers.numerals import (
    DOUBLE,
    SINGLE,
    approximately,
    is_index,
    is_number,
    read_numeral,
)
from exactpsr.builders.numbers.printing import PrintFormat, TableNumerals
from exactpsr.builders.numbers.python_values import BFloat, denoised, is_computed_float, to_numeral
from exactpsr.builders.numbers.table import NumberTable

SHARES = np.random.default_rng(0).uniform(0.1, 0.45, 20)


class Bfloat16Scalar:
    """An array without axes, of a library that has bfloat16."""

    shape, dtype = (), "bfloat16"

    def __array__(self, dtype=None, copy=None):
        return np.array(0.333984375, np.float32)


def exact(text):
    return fmpq(*Fraction(text).as_integer_ratio())


def printed(spelling, count, numbers=SHARES):
    return [read_numeral(spelling % number) for number in numbers[:count].tolist()]


def model(*emissions, **options):
    """One state, and an action for each of these rows."""
    return System.from_arrays([[[1]]] * len(emissions), [[row] for row in emissions], **options)


def held(system):
    return system.to_arrays().O[:, 0].tolist()


@pytest.mark.parametrize(
    ("item", "meant"),
    [
        *[("0.239057", "71/297"), ("0.239058", None), ("0.333334", "1/3"), ("0.333335", None)],
        *[("0.37037", "10/27"), ("0.33333", None), ("0.010102", "1/99"), ("0.009902", None)],
        *[("0.500001", None), ("0.125000", None), ("0.333", None), (BFloat(0.333984375), "1/3")],
        # A float32 may be off by 2^-23 of itself or, for a small fraction, of 1.
        *[(np.float32(1) - np.float32(0.85), "3/20"), (np.float32(1 / 3 + 2e-7), None)],
        *[(np.float32(171 / 307 * (1 + 0.9e-7)), "171/307"), (np.float32(171 / 307 * (1 + 2e-7)), None)],
        *[(1 / 99991, "1/99991"), (12347 / 100003, None), (3 / 2**30, "3/1073741824"), (3 / 2**31, None)],
        *[(0.1234567891 + 3e-17, "0.1234567891"), (0.12345678912 + 3e-17, None), (1 - 0.9999, "0.0001")],
        *[(np.float16(0.667), None), (np.float16(0.0667), "1/15"), (BFloat(0.125), None), ("1e-400", None)],
        *[(f"{499 / 997:.6f}", "499/997"), (f"{505 / 1009:.6f}", None), (4099 / 2**20, "4099/1048576")],
        *[("0.33333334", "1/3"), ("0.33333300", None), ("0.666666666666666", "2/3")],
        *[(1 - 0.9999876543, "0.0000123457"), ("0.123456789100001", "0.1234567891")],
        *[(1 / 3 + 3e-16, "1/3"), (1 / 3 + 6e-16, None), (1.234567891e-7 * (1 + 3e-16), "1.234567891e-7")],
    ],
)
def test_what_a_numeral_may_stand_for(item, meant):
    found = simple.simple_fit(to_numeral(item))
    assert (found and found.value) == (meant and exact(meant))


def test_the_chance_of_a_fit_is_the_share_of_numerals_with_one_as_simple():
    fractions = sum(math.gcd(p, q) == 1 for q in range(1, 298) for p in range(q))
    assert simple.simple_fit(read_numeral("0.239057")).chance == pytest.approx(fractions * 1e-6, rel=0.01)


@pytest.mark.parametrize(("count", "is_accepted"), [(4, False), (5, True)])
def test_a_group_of_fits_is_accepted_once_its_chance_is_under_a_millionth(count, is_accepted):
    # Each has the chance 0.039, whose fourth power is 2.4e-6.
    meant = [[Fraction(k, 359), 1 - Fraction(k, 359)] for k in (40, 77, 101, 130, 163)[:count]]
    system = model(*([f"{float(number):.6f}" for number in row] for row in meant))
    assert (held(system) == meant) == is_accepted


@pytest.mark.parametrize(
    ("item", "bits"),
    [
        *[(float(np.float32(0.3)), SINGLE), (0.1 + 0.2, DOUBLE), (1 - 2.0**-16, DOUBLE)],
        *[(4095 / 2**20, DOUBLE), (4097 / 2**20, SINGLE), (float(np.float32(2.3)), DOUBLE)],
        *[(float(np.float32(1.3)), SINGLE), (float(np.float32(-2.3)), DOUBLE)],
        *[("0.30000001192092896", SINGLE), (4097 / 2**14, DOUBLE)],
    ],
)
def test_a_double_that_was_a_float32(item, bits):
    assert simple.float_bits(to_numeral(item)) == bits


def test_which_decimals_use_their_digits():
    plain = "0.850000 0.015625 0.500009 0.499991 0.000001 0.123 0.123450 0.0625000000000000 1/7"
    rounded = "0.500010 0.499990 0.1234 0.123440001234 0.0312500000000000 0.123430 0.1256"
    assert [text for text in plain.split() if simple.looks_rounded(read_numeral(text))] == []
    assert [text for text in rounded.split() if not simple.looks_rounded(read_numeral(text))] == []


def test_what_is_left_of_a_zero():
    for residue in (2.0**-53, -(2.0**-51), 2.0**-59, np.float32(2.0**-22)):
        assert simple.is_cancellation(to_numeral(residue))
    for number in (5 * 2.0**-53, 2.0**-60, 1e-16, np.float32(5 * 2.0**-24), "1.1102230246251565e-16"):
        assert not simple.is_cancellation(to_numeral(number))
    for number in (-5 * 2.0**-53, 2.0**-53 * (1 + 2.0**-40), "1e-99"):
        assert not simple.is_cancellation(to_numeral(number))
    system = model([0.9, 0.1, 2.0**-53], [0.5, 0.25, 0.25])
    assert held(system)[0][2] == 0
    assert held(model([1, 0, 2.0**-53]))[0][2] > 0


@pytest.mark.parametrize(
    ("numerals", "rows_miss", "expected"),
    [
        *[(printed("%.5f", 8), True, (5, True)), (printed("%.5f", 7), True, None)],
        *[(printed("%.5f", 20), False, None), (printed("%.6f", 2), False, (6, True))],
        *[(printed("%.6f", 1), False, None), (printed("%.6f", 1), True, (6, True))],
        (printed("%.7f", 1), False, (7, True)),
        # A tenth of the numerals may have more places, and a half must fill the format.
        (printed("%.6f", 9) + printed("%.6g", 1, SHARES / 10), False, (6, False)),
        (printed("%.6f", 9) + printed("%.7f", 1), False, (6, True)),
        (printed("%.6f", 8) + printed("%.7f", 2), False, (6, False)),
        (printed("%.5f", 1) + printed("%.6f", 2) + printed("%.8f", 1), True, (6, False)),
        (printed("%.5f", 2) + printed("%.6f", 2) + printed("%.8f", 1), True, None),
        (printed("%.15g", 3) + printed("%.15g", 3, SHARES / 10), False, (None, False)),
        (printed("%.12g", 3) + printed("%.15g", 3, SHARES / 10.0 ** np.arange(20)), False, (None, False)),
        (printed("%.15f", 3), False, (15, True)),
        # One or two equal shares look typed.
        (printed("%.6f", 2, 1 / np.array([12, 7])), False, None),
        (printed("%.6f", 3, 1 / np.array([12, 7, 11])), False, (6, True)),
        (printed("%.6f", 2, 1 / np.array([7, math.e])), False, (6, True)),
        (printed("%.14g", 3) + printed("%.14g", 3, SHARES / 10), False, (14, False)),
        (printed("%.12g", 3) + printed("%.12g", 3, SHARES / 10) + printed("%.17g", 5), False, (12, False)),
    ],
)
def test_the_format_that_numerals_fill(numerals, rows_miss, expected):
    found = printing._format(numerals, rows_miss, 0, set())
    assert (found and found[:2]) == expected


@pytest.mark.parametrize(
    ("count", "spelling", "absolute"), [(7, "%.8f", 0), (8, "%.8f", "5e-9"), (7, "%.9f", "5e-10")]
)
def test_a_table_keeps_its_own_format_if_it_has_many_numerals_or_a_far_other_length(
    count, spelling, absolute
):
    """Otherwise it takes the model's, which here is six significant digits and has no absolute error."""
    tables = [
        TableNumerals("transitions", printed("%.6f", 20)),
        TableNumerals("emissions", printed(spelling, count, SHARES / 2 + 0.1)),
    ]
    assert printing.precision_of(tables, {}, set()).emissions.absolute == exact(absolute)


@pytest.mark.parametrize(("other", "is_rounded"), [("0.333333", True), ("0.35", False)])
def test_a_rounded_fraction_shows_that_a_lone_long_numeral_was_printed(other, is_rounded):
    rest = "0.666667" if is_rounded else "0.65"
    system = model(["0.354784", "0.645216"], [other, rest], [1 - 0.85, 0.85])
    assert (system.precision is not None) == is_rounded


@pytest.mark.parametrize(
    ("spelling", "form", "absolute", "relative"),
    [
        ("%r", (None, False, DOUBLE), 0, fmpq(1, 2**50)),
        ("%.15g", (None, False, DOUBLE), 0, fmpq(1, 2**47)),
        ("%.8g", (None, False, SINGLE), 0, fmpq(1, 2**22)),
        ("%.6f", (6, True, DOUBLE), exact("5e-7"), fmpq(1, 2**50)),
        ("%.6g", (6, False, DOUBLE), 0, exact("5e-6") + fmpq(1, 2**50)),
    ],
)
def test_each_term_of_a_tables_uncertainty(spelling, form, absolute, relative):
    table = TableNumerals("emissions", printed(spelling, 20))
    assert printing._uncertainty(table, PrintFormat(*form), set()) == (absolute, relative, False)
    table.absolute_change, table.relative_change = fmpq(1, 10), fmpq(1, 2)
    widened = (absolute + (1 + relative) / 10, (1 + relative) * 3 / 2 - 1, False)
    assert printing._uncertainty(table, PrintFormat(*form), set()) == widened


@pytest.mark.parametrize(
    ("smallest", "zero_places", "are_rounded"),
    [
        ("0.000099", {0}, True),
        ("0.000001", {0}, True),
        ("0.000100", {0}, False),
        ("0.01", {6}, True),
        ("0.01", {0}, False),
    ],
)
def test_whether_zeros_were_rounded(smallest, zero_places, are_rounded):
    table = TableNumerals("emissions", [read_numeral(smallest), *printed("%.6f", 5)])
    assert printing._uncertainty(table, PrintFormat(6, True, DOUBLE), zero_places).zeros == are_rounded


def test_a_signed_model_has_the_error_of_its_largest_entry_rounded_up_to_two_digits():
    found = printing.signed_precision([to_numeral(math.pi), to_numeral(-100)])
    assert found.transitions == found.start == (exact("7.2e-13"), 0, False)  # 6400 / 2^53 is 7.11e-13.


@pytest.mark.parametrize(
    ("values", "is_free", "scaled"),
    [("1/3 1/2", [False, True], "1/3 2/3"), ("3/5 1/5", [False, True], "3/4 1/4")],
)
def test_what_is_missing_goes_to_the_free_entries_unless_they_are_too_small(values, is_free, scaled):
    assert rows._made_up_to_one(list(map(exact, values.split())), is_free) == list(map(exact, scaled.split()))


@pytest.mark.parametrize(("miss", "digits"), [("0.000010", 6), ("0.000011", 5)])
def test_a_miss_that_six_places_do_not_explain_makes_a_model_coarse(miss, digits):
    row = ["0.354784", f"{0.645216 + float(miss):.6f}"]
    assert model(row, ["0.281734", "0.718266"], row_tolerance="1e-4").precision.digits == digits


@pytest.mark.parametrize(
    ("row", "is_taken"),
    [
        *[(["0.1234", "0.4321", "0.4446"], True), (["0.1234", "0.4321", "0.4447"], False)],
        *[(["0.1234", "0.8767"], True), (["0.123", "0.432", "0.446"], False)],
        *[(["0.0123"] * 21 + ["0.7407"], True), (["0.0123"] * 23 + ["0.7160"], False)],
        *[(["0.14"] * 7, True), (["0.15"] * 7, False), (["0.16"] * 6, True), (["0.3"] * 3, False)],
        *[(["0.3300"] * 3, True), (["0.330", "0.330", "0.331"], False), (["0.32"] * 3, False)],
        *[(["0.1424"] * 7, False), (["0.09"] * 11, False), (["0.010"] * 99, False)],
        *[(["0.0001", "0.9998"], True), ([1 / 3, 2 / 3, 9e-7], True), ([-0.5, 0.75, 0.75], False)],
        *[([0.5, 0.500001], True), ([0.354784, 0.645227], True), ([0.354784, 0.645228], False)],
        *[(np.float16([0.5, 0.501]), True), (np.float16([0.5, 0.503]), False), ([1.0002, 0], False)],
    ],
)
def test_which_misses_rounding_explains(row, is_taken):
    if is_taken:
        assert sum(held(model(row))[0]) == 1
    else:
        with pytest.raises(ModelError, match=r"sums to|is not a probability"):
            model(row)


@pytest.mark.parametrize(
    ("row", "limit"), [([0.5, 0.5], fmpq(1, 10**6)), (np.float32([0.5, 0.5]), fmpq(4 + 16 + 2, 2**24))]
)
def test_how_far_simple_floats_may_miss(row, limit):
    numerals = list(map(to_numeral, row))
    assert rows.arithmetic_explains(numerals, limit)
    assert not rows.arithmetic_explains(numerals, limit * fmpq(101, 100))


def test_only_a_float_may_be_above_one():
    assert held(model([1.0001, 0], row_tolerance="1e-4")) == [[1, 0]]
    with pytest.raises(ModelError, match="not a probability"):
        model(["1.0001", 0], row_tolerance="1e-4")


@pytest.mark.parametrize(
    "row", [[Fraction(1, 7), 0.8571437182818285], ["0.1428571828182845", "0.8571437182818285"]]
)
def test_a_row_that_is_not_all_floats_is_scaled_exactly(row):
    first, second = held(model(row, row_tolerance="1e-4"))[0]
    assert first / second == Fraction(str(row[0])) / Fraction(str(row[1]))


def test_a_large_change_of_a_small_entry_is_an_absolute_one():
    table = TableNumerals("emissions")
    old, new = ([exact(text) for text in row.split()] for row in ("0.500005 0.001001", "0.5 0.001"))
    rows.RowPolicy()._record_changes(old, new, table)
    assert (table.relative_change, table.absolute_change) == (exact("1e-5"), exact("1e-6"))


def test_short_numbers_with_six_places_share_the_rounding_of_their_model():
    tables = [
        TableNumerals("transitions", printed("%.6f", 20)),
        TableNumerals("emissions", [read_numeral("0.850000")]),
        TableNumerals("start", [read_numeral("0.85")]),
    ]
    precision = printing.precision_of(tables, {}, set())
    assert (precision.emissions.absolute, precision.start.absolute) == (exact("5e-7"), 0)


def test_the_sample_of_a_long_table_is_spread_over_it():
    numerals = printed("%.6f", 20) * 10 + printed("%.8f", 20) * 40
    sample = printing._sample(TableNumerals("emissions", numerals), {})
    assert 30 <= sum(numeral.places == 6 for numeral in sample) < 100


@pytest.mark.parametrize(
    ("text", "misses", "is_sampled"),
    [
        *[("3.333333333333333148e-01", True, True), ("3.333333333333333148e-01", False, False)],
        *[("3.333333333333333149e-01", True, False), ("0.85", True, False)],
    ],
)
def test_a_double_printed_too_long_counts_only_beside_a_row_that_misses(text, misses, is_sampled):
    table = TableNumerals("emissions", [read_numeral(text)], misses=misses)
    assert bool(printing._sample(table, {})) == is_sampled


def test_eight_long_float32_numbers_are_no_chance():
    narrow = SHARES.astype(np.float32)
    assert [printing._were_float32(printed("%.10f", count, narrow)) for count in (7, 8)] == [False, True]


def test_a_model_differs_as_typed_only_where_a_narrow_float_is_not_what_it_prints():
    assert model(np.float32([0.2, 0.8])).as_typed is not None
    assert model(np.float32([0.25, 0.75])).as_typed is None
    assert model([0.2, 0.8]).as_typed is None


def test_numbers_outside_rows():
    assert denoised(to_numeral(np.float32(-1 / 3))) == fmpq(-1, 3)
    assert denoised(to_numeral(np.float32(171 / 307))) != fmpq(171, 307)
    assert denoised(to_numeral(-0.1 - 0.2)) == fmpq(-3, 10)
    p = sympy.Symbol("p")
    share = 0.314159265358 * p
    assert (
        held(model([share, 1 - sympy.Rational("0.314159265358") * p]))[0][0]
        == sympy.Rational("0.314159265358") * p
    )
    with pytest.raises(InputError, match="between 0 and 1"):
        model([1], discount=-0.5)
    assert held(model([1 / (1 + p), p / (1 + p)]))[0][0] == 1 / (1 + p)
    assert model([1], discount=0).discount == 0


@pytest.mark.parametrize(
    ("item", "value", "digits", "places", "bits", "fills_float"),
    [
        (BFloat(0.333984375), "0.334", 3, 3, 8, True),
        (np.float16(1 / 3), "0.3333", 4, 4, 11, True),
        ("0.333333333333333333", "0.333333333333333333", 18, 18, 0, False),
        *[(BFloat(-0.30078125), "-0.301", 3, 3, 8, True), (BFloat(0.69921875), "0.7", 1, 1, 8, False)],
        *[(BFloat(0), "0", 0, 0, 8, False), (Bfloat16Scalar(), "0.334", 3, 3, 8, True)],
        *[(np.array(0.25), "0.25", 2, 2, 53, False), (sympy.Float(0.25), "0.25", 2, 2, 53, False)],
        (sympy.Float("0.12345678901234567891", 20), "0.12345678901234567891", 20, 20, 0, False),
        *[(fmpz(2), "2", 0, 0, 0, False), (np.True_, "1", 0, 0, 0, False)],
        ("-1/3", "-1/3", 0, 0, 0, False),
        ("0.000", "0", 0, 3, 0, False),
        ("0.000e+00", "0", 0, 0, 0, False),
    ],
)
def test_how_a_number_was_written(item, value, digits, places, bits, fills_float):
    numeral = to_numeral(item)
    assert (*numeral, numeral.fills_float) == (exact(value), digits, places, bits, fills_float)


def test_what_counts_as_a_number_and_as_an_index():
    assert [is_number("-1/3"), is_number("x"), is_index("12"), is_index("٣")] == [True, False, True, False]
    with pytest.raises(LimitError):
        read_numeral("7" * 100_001 + "/3")


def test_values_in_messages_are_short():
    assert approximately(fmpq(1, 3)) == "0." + "3" * 20
    fitting, longer = variables(["p" * 60, "q" * 61])
    assert (approximately(fitting), approximately(longer)) == ("p" * 60, "q" * 59 + "…")


def test_tables_of_different_formats_lend_the_coarsest_to_a_table_without_one():
    tables = [TableNumerals("transitions", printed(f"%.{places}f", 8)) for places in (8, 6, 10)]
    short = TableNumerals("start", [read_numeral("0.850000"), read_numeral("0.15")])
    precision = printing.precision_of([*tables, short], {}, set())
    assert (precision.digits, precision.start.absolute) == (6, exact("5e-7"))


def test_tables_pool_their_evidence_of_rounding():
    numerals = printed("%.5f", 8)
    tables = [
        TableNumerals("transitions", numerals[:4], misses=True),
        TableNumerals("emissions", numerals[4:]),
        TableNumerals("start", [read_numeral("0.4999")], misses=True),
    ]
    assert [bound.absolute for bound in printing.precision_of(tables, {}, set())[:3]] == [exact("5e-6")] * 3


def test_a_signed_model_has_the_precision_of_its_coarsest_computed_float():
    symbol = to_numeral("p", {"p": variables(["p"])[0]})
    assert printing.signed_precision([to_numeral(-0.1 - 0.2), symbol]) is None
    assert (
        printing.signed_precision([to_numeral(math.pi), to_numeral(np.float32(1 / math.pi)), symbol]).digits
        == 7
    )


@pytest.mark.parametrize(
    ("text", "is_long"),
    [
        *[("0.33333333333333331", False), ("9.765625000000000000e-04", False), (f"{3 / 2**49:.49f}", False)],
        *[(f"{3 / 2**50:.50f}", True), (f"{3 / 2**50:.49f}", True)],
        (next(t for k in range(1, 9999, 10) if (t := f"{0.3 + k / 1e15:.18f}").endswith("1000")), True),
    ],
)
def test_which_long_decimals_are_printed_doubles(text, is_long):
    assert printing._is_long_double(read_numeral(text)) == is_long


def test_an_equal_share_may_make_up_for_the_rounding_of_the_others():
    texts = ["0.250004", "0.249996", "0.250005", "0.249995"]
    assert [printing._is_equal_share(read_numeral(text)) for text in texts] == [True, True, False, False]


def test_which_numbers_have_only_small_factors():
    assert [printing._has_only_small_factors(n) for n in (2, 97**3, 101, 202)] == [True, True, False, False]


@pytest.mark.parametrize("direction", [math.floor, math.ceil])
def test_one_numeral_over_half_a_unit_from_a_float32_shows_that_they_were_none(direction):
    narrow = SHARES.astype(np.float32)
    units = (number * 1e10 for number in narrow.tolist())
    off = next(direction(each) for each in units if 0.55 < abs(direction(each) - each) < 0.95)
    assert not printing._were_float32([*printed("%.10f", 8, narrow), read_numeral(f"{off}e-10")])


@pytest.mark.parametrize(
    ("item", "radii", "largest"),
    [(np.float32(0.25), [2**-23, 2**-25], 99), (np.float16(0.25), [2**-12] * 2, 45)],
)
def test_where_a_narrow_float_may_have_its_fraction(item, radii, largest):
    windows = simple._narrow_float_windows(to_numeral(item))
    assert ([window.radius for window in windows], windows[0].largest_denominator) == (radii, largest)


def test_a_window_includes_its_edge():
    assert simple._convergent_within(501, 1000, simple._Window.of(fmpq(1, 1000))) == (1, 2)


def test_a_small_denominator_has_a_third_as_many_digits_as_the_places():
    items = ["0.1234", "0.123456789", np.float32(0.012345679), "1e-99"]
    assert [simple._small_denominator(to_numeral(item)) for item in items] == [99, 999, 99, 10**20 - 1]


def test_a_number_longer_than_a_double_has_no_noise():
    assert simple._double_fit(read_numeral("0.333333333333333333")) is None


@pytest.mark.parametrize(
    ("item", "meant"),
    [
        *[(np.float32(49 / 99), "49/99"), (np.float32(150 / 151), None), ("0.30000000000000004", None)],
        *[(1e14 + 0.02, "1e14"), (-0.1234567891 - 3e-17, "-0.1234567891")],
    ],
)
def test_which_numbers_on_their_own_lose_their_noise(item, meant):
    numeral = to_numeral(item)
    assert denoised(numeral) == (exact(meant) if meant else numeral.value)


def test_an_eighth_is_no_computed_float_even_if_it_fills_its_type():
    assert not is_computed_float(to_numeral(BFloat(0.125)))


def test_numbers_in_sympy_expressions():
    symbol, (p,) = sympy.Symbol("p"), variables(["p"])
    typed = sympy.Float("0.3183098861837907", 16)
    zero_powers = [sympy.Pow(0, exponent, evaluate=False) for exponent in (0, 2)]
    values = [
        to_numeral(item, {"p": p}).value for item in ((0.1 + 0.2) * symbol, typed * symbol, *zero_powers)
    ]
    assert values == [p * fmpq(3, 10), p * exact("0.3183098861837907"), 1, 0]
    with pytest.raises(InputError, match="looks like a computed float"):
        to_numeral(symbol / math.pi, {"p": p})
    with pytest.raises(InputError, match="q is not a rational number or a rational function"):
        to_numeral(sympy.Symbol("q"), {"p": p})


@pytest.mark.parametrize(
    "item", [sympy.Symbol("p"), sympy.Pow(0, -1, evaluate=False), sympy.Matrix([1]), np.complex128(1j)]
)
def test_what_is_no_number(item):
    with pytest.raises(InputError, match=r"is not a (rational )?number$"):
        to_numeral(item)


def test_tolerances_and_horizons():
    assert (100, exact("1e-6")) == (tolerances.DEFAULT_HORIZON, tolerances.DEFAULT_TOLERANCE)
    assert [tolerances.read_tolerance(item) for item in (0, 1e-6, "9e299")] == [
        0,
        exact("1e-6"),
        exact("9e299"),
    ]
    for item in (-1e-9, "1e300", True, "wide"):
        with pytest.raises(InputError, match="the tolerance is a finite number"):
            tolerances.read_tolerance(item)
    with pytest.raises(LimitError):
        tolerances.read_horizon(10**9)


def test_a_table_limits_the_places_of_all_its_numbers_together(set_limits):
    set_limits(FILE_BYTES=10)
    table = NumberTable()
    for text in ("1e-5", "1e5"):
        table.add(read_numeral(text))
    with pytest.raises(LimitError):
        table.add(read_numeral("0.1"))


def test_a_table_computes_on_codes():
    table = NumberTable()
    left = np.array(table.replacements([7, 8, 7], [fmpq(5), fmpq(7), fmpq(5)]))
    differences = table.combine(lambda a, b: a - b, left, np.array([table.one, left[0], 0]))
    assert [table.numerals[code].value for code in differences] == [4, 2, 5]
    assert table.exact(fmpq(4)) == differences[0]
