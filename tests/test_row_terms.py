"""Each term of the policy for rows: what is reread, scaled or refused, and what is recorded of that."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq
from test_number_terms import exact, held, model

from exactpsr import ModelError, load
from exactpsr.builders.numbers import rows, simple
from exactpsr.builders.numbers.numerals import read_numeral
from exactpsr.builders.numbers.printing import TableNumerals
from exactpsr.builders.numbers.python_values import to_numeral
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.model.precision import Precision, Uncertainty

STATED = Precision(Uncertainty(), Uncertainty(), Uncertainty(fmpq(1, 1000)), 3)
ROUNDED, MISSING = "0.354784 0.645216", "0.281734 0.718267"
COMPUTED = 1 / math.pi


def numbers(text):
    return [exact(word) for word in text.split()]


def settled(policy, row):
    """The values that the policy holds for a table of one row, given as text or as Python numbers."""
    items = row.split() if isinstance(row, str) else row
    typed = [policy.numbers.add(to_numeral(item)) for item in items]
    codes = np.array(typed)
    result = policy.settle(np.zeros_like(codes), codes, 1, str, "emissions")
    assert codes.tolist() == typed
    return [policy.numbers.values[code] for code in result]


def last_table(policy):
    return policy._tables[-1][0]


@pytest.mark.parametrize(
    ("row", "read"),
    [
        *[("0.083333 0.916667", "1/12 11/12"), ("0.076923 0.923077", None)],
        ("0.494845 0.494845 0.010309", "48/97 48/97 1/97"),
        ("0.333333 0.166667 0.1415926535897932 0.3584073464102068", None),
    ],
)
def test_which_fits_one_row_is_enough_for(row, read):
    assert settled(RowPolicy(), row) == numbers(read or row)


def evidence_of(chances, others=0):
    """Proposals of 1/1009, 2/1009, … with these chances, among further numerals that look rounded."""
    numerals = [read_numeral(f"0.{123457 + 1010 * k}") for k in range(len(chances) + others)]
    evidence = simple.NumeralEvidence(numerals)
    for code in range(len(numerals)):
        evidence.weigh([code])
    evidence._proposed = {code: simple.SimpleFit(fmpq(code + 1, 1009), p) for code, p in enumerate(chances)}
    return evidence


@pytest.mark.parametrize(("size", "others"), [(1, 0), (1, 3), (2, 3), (3, 4)])
def test_a_group_is_judged_against_all_groups_of_its_size(size, others):
    limit = (1e-6 / math.comb(size + 1 + others, size)) ** (1 / size)
    assert len(evidence_of([limit * 0.99] * size + [0.9], others).meanings()) == size
    assert evidence_of([limit * 1.01] * size + [0.9], others).meanings() == {}


@pytest.mark.parametrize(("factor", "accepted"), [(1, 2), (1.001, 2), (1.002, 1)])
def test_a_complement_joins_the_group_if_its_fit_is_as_good(factor, accepted):
    evidence = evidence_of([1e-7, 1e-7])
    evidence._proposed[0] = simple.SimpleFit(fmpq(1007, 1009), 1e-7 * factor)
    assert len(evidence.meanings()) == accepted


def test_a_fraction_does_not_take_the_meaning_of_an_equal_decimal():
    typed = [Fraction("0.333333"), Fraction("0.666667")]
    assert held(model(["0.333333", "0.666667"], typed)) == [[Fraction(1, 3), Fraction(2, 3)], typed]


def test_a_numeral_that_means_itself_is_no_change():
    assert model(["0.500000000000000"] * 2).notes == ()


@pytest.mark.parametrize(("first", "readings"), [("0.052632 0.947368", 2), ("0.333333 0.666667", 1)])
def test_a_model_is_read_again_only_if_a_meaning_came_too_late(first, readings):
    policies = []

    def build(policy):
        policies.append(policy)
        for row in (first, "0.052632 0.052632 0.894737"):
            settled(policy, row)
        return load("tiger")

    RowPolicy().read(build)
    assert len(policies) == readings


def test_a_file_that_states_its_precision_has_only_its_doubles_reread():
    policy = RowPolicy()
    policy.trust(None)
    assert settled(policy, "0.333333 0.666667") == numbers("0.333333 0.666667")
    assert settled(policy, "0.15000000000000002 0.85") == numbers("0.15 0.85")


@pytest.mark.parametrize(
    ("stated", "second", "digits"), [(None, ROUNDED, None), (None, MISSING, 6), (STATED, MISSING, 3)]
)
def test_a_stated_precision_holds_unless_it_is_exact_and_a_row_misses(stated, second, digits):
    policy = RowPolicy()
    policy.trust(stated)
    for row in ("0.412873 0.587127", ROUNDED, second):
        settled(policy, row)
    assert getattr(policy.precision(), "digits", None) == digits


def test_what_a_reader_says_of_its_model_is_kept():
    built = replace(load("tiger"), notes=("a note",), scaled=True, precision=STATED)
    read = RowPolicy().read(lambda _: built)
    assert (read.notes, read.scaled, read.precision) == (("a note",), True, STATED)
    assert RowPolicy(literal=True).read(lambda _: built).precision is None


def test_a_literal_model_is_exact_and_has_no_noise_above_one():
    policy = RowPolicy(literal=True)
    settled(policy, MISSING)
    assert policy.precision() is None
    assert not policy.is_probability(policy.numbers.add(read_numeral("1.0000000000000002")))


def test_a_model_as_typed_is_kept_up_to_a_miss_of_a_ten_thousandth():
    assert model(["0.5", "0.4999"], row_tolerance=0.1).as_typed is not None
    assert model(["0.5", "0.49989"], ["0.5", "0.49999"], row_tolerance=0.1).as_typed is None
    assert held(model([1 + 2.0**-52, 0]).as_typed) == [[1 + Fraction(1, 2**52), 0]]


def test_the_noise_of_zeros_is_removed_and_reported():
    large, small = -(2.0**-51), 2.0**-54
    system = model([0.5, 0.5, large, small], [0.25, 0.75, small, 0])
    assert system.notes == ("2 rows were freed of a zero's noise; no probability moved by more than 4.5e-16",)
    assert held(model([1, 0, 0], [1 / 3, 2 / 3, small]))[1][2] == 0
    assert held(model([COMPUTED, 0.68169, -small], row_tolerance="1e-4"))[0][2] == 0
    assert held(model([0.5, 0.4999999, small]))[0][2] > 0


def test_a_row_with_parameters_must_sum_to_one_as_read_or_as_typed():
    third = ["0.333333", "0.666667", 0]
    system = model(third, ["0.333333", "p", "2/3 - p"], ["0.333333", "p", "0.666667 - p"], parameters="p")
    assert [row[0] for row in held(system)] == [Fraction(1, 3), Fraction(1, 3), Fraction("0.333333")]
    with pytest.raises(ModelError, match=r"sums to 2\*p, which is not 1 for all"):
        model(["p", "p"], parameters="p")


def test_a_miss_is_put_down_to_the_entries_that_look_rounded():
    system = model(["0.333333", "0.666667", 0], ["0.333333", "0.416677", "0.25"], row_tolerance="1e-4")
    assert held(system)[1] == [Fraction(1, 3), Fraction(5, 12), Fraction(1, 4)]
    assert system.notes[0].endswith(
        "1 row was scaled to sum to 1; no probability moved by more than 0.000011"
    )
    assert rows._made_up_to_one(numbers("0.7 0.2"), [False, True]) == numbers("0.7 0.3")


def test_the_largest_change_of_each_kind_is_recorded():
    policy, table = RowPolicy(), TableNumerals("emissions")
    policy._record_changes(numbers("0.499995 0.500001 0.09 0.101"), numbers("0.5 0.5 0.1 0.1"), table)
    assert [table.relative_change, table.absolute_change, policy._largest_change] == numbers("1e-5 0.01 0.01")
    assert model(["0.5", "0.49"], ["0.5", "0.499"], row_tolerance=0.1).notes[0].endswith("than 0.0051")


def test_floats_are_scaled_to_24_digits_of_the_smallest():
    row, policy = [COMPUTED, 0.125, 0.5566901, math.e * 1e-9], RowPolicy()
    typed = [to_numeral(number).value for number in row]
    total, last_place = sum(typed), exact("1e-32")
    cut = [(value / total / last_place).floor() * last_place for value in typed]
    cut[2] += 1 - sum(cut)
    assert settled(policy, row) == cut
    assert last_table(policy).relative_change == abs(total - 1) + 4 * exact("1e-22")


def test_short_floats_are_scaled_exactly():
    assert settled(RowPolicy(), [0.5, 0.500001]) == [fmpq(500000, 1000001), fmpq(500001, 1000001)]


@pytest.mark.parametrize(("last", "is_coarse"), [("0.05002", False), ("0.050021", True)])
def test_a_long_row_may_miss_by_a_unit_for_each_entry_and_still_be_fine(last, is_coarse):
    policy = RowPolicy()
    settled(policy, "0.05 " * 19 + last)
    assert last_table(policy).is_coarse == is_coarse


@pytest.mark.parametrize(
    ("share", "count", "are_equal"),
    [("0.014", 68, True), ("0.011", 84, False), ("0.030", 32, False), ("0.13", 8, True)],
)
def test_equal_shares(share, count, are_equal):
    assert rows._are_equal_shares([read_numeral(share)] * count) == are_equal


@pytest.mark.parametrize(("last", "is_advised"), [("0.4801", True), ("0.48", False)])
def test_a_larger_tolerance_is_advised_only_for_a_small_miss(last, is_advised):
    with pytest.raises(ModelError) as refusal:
        model(["0.5", last])
    assert ("--row-tolerance" in str(refusal.value)) == is_advised


@pytest.mark.parametrize(("row", "miss"), [([np.float16(0.5), 0.5], "1e-3"), ([COMPUTED, 0.5], "1e-4")])
def test_the_coarsest_float_of_a_row_explains_its_miss(row, miss):
    assert rows.arithmetic_explains(list(map(to_numeral, row)), exact(miss))


@pytest.mark.parametrize(
    ("row", "room"),
    [
        (["0.1234", "1/3"], "5e-5"),
        (["0.12345678", "0.012345678"], "5.5e-9"),
        ([0.354784, "0.645216"], "1.1e-5"),
    ],
)
def test_how_far_a_printed_row_may_miss(row, room):
    numerals = list(map(to_numeral, row))
    assert rows._printing_explains(numerals, exact(room) * fmpq(99, 100))
    assert not rows._printing_explains(numerals, exact(room) * fmpq(101, 100))
