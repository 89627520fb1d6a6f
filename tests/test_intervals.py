"""Interval arithmetic. Each term of a radius has a case in which the result is wrong without it."""

from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sympy import Matrix

from exactpsr.algebra.intervals import EPSILON, Intervals, RowIntervals, UpperBounds, has_ieee_arithmetic, up

# Adding this to 1 changes nothing.
LOST = 2.0**-53
exact = np.vectorize(Fraction, otypes=[object])


def around(middle, radius=0.0):
    middle = np.atleast_2d(np.array(middle, dtype=float))
    return Intervals(middle, np.broadcast_to(radius, middle.shape))


def holds(enclosure, true):
    return bool((abs(true - exact(enclosure.middle)) <= exact(enclosure.radius)).all())


@pytest.mark.parametrize("roundings", [1, 10, 1_000, 10**6])
def test_up_makes_good_the_terms_that_a_sum_loses(roundings):
    computed = np.cumsum([1.0] + [LOST] * roundings)[-1]
    assert computed == 1
    assert 1 + roundings * Fraction(LOST) <= up(computed, roundings) < 1 + 20 * roundings * LOST


def test_up_makes_good_the_products_that_underflow():
    assert 10**9 * Fraction(1e-200) ** 2 <= up(1e-200 * 1e-200, 1) < 1e-100


@pytest.mark.parametrize("radius", [LOST, 3.0])
def test_the_magnitude_bounds_every_member(radius):
    assert 1 + Fraction(radius) <= around(-1, radius).magnitude[0, 0] < 1.001 * (1 + radius)


@pytest.mark.parametrize(
    ("first", "second"),
    [((1, 0), (LOST, 0)), ((1, 0.5), (2, 0)), ((1, 0), (2, 0.5)), ((0, 1), (0, LOST))],
    ids=["rounding", "first radius", "second radius", "rounding of the radii"],
)
def test_sums_and_differences(first, second):
    largest = sum(map(Fraction, first + second))
    assert holds(around(*first) + around(*second), largest)
    assert holds(around(*first) - around(-second[0], second[1]), largest)
    assert holds(around(-first[0], first[1]) - around(*second), -largest)
    assert (around(*first) + around(*second)).radius < 1.001 * (first[1] + second[1]) + 1e-15


@pytest.mark.parametrize(
    ("left", "right"),
    [((3, 0.5), (5, 0)), ((3, 0), (5, 0.5)), ((0, 0.5), (0, 0.5)), ((1 + 2**-30, 0), (1 + 2**-30, 0))],
    ids=["left radius", "right radius", "both radii", "last rounding"],
)
def test_a_product_holds_its_largest_member(left, right):
    product = around([left[0]] * 2, left[1]) @ around([right[0]] * 2, right[1]).T
    largest = 2 * sum(map(Fraction, left)) * sum(map(Fraction, right))
    assert holds(product, largest)
    assert product.middle + product.radius < 2.001 * largest


@pytest.mark.parametrize("order", list(permutations([1, LOST / 3, -1])))
def test_a_product_allows_for_what_its_trailing_bits_lose(order):
    # The large entry meets a zero, so all that counts is in the trailing bits, where it cancels.
    left, right = around([2.0**40, *order]), around([0, 1, 1, 1])
    assert holds(left @ right.T, Fraction(LOST / 3))
    assert holds(right @ left.T, Fraction(LOST / 3))


@pytest.mark.parametrize("terms", [2, 62, 4_094])
def test_the_leading_bits_multiply_without_error(terms):
    random = np.random.default_rng(0)
    left, right = random.uniform(0.9, 1, (3, terms)), random.uniform(0.9, 1, (terms, 3))
    for signs in (1, np.repeat([1, -1], terms // 2)):
        product = around(left * signs) @ around(right)
        assert holds(product, exact(left * signs) @ exact(right))
        assert (product.radius < 3e-16 * terms).all()


any_floats = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-2, 2)


@given(*(arrays(float, (3, 3), elements=any_floats, fill=st.nothing()) for _ in range(3)))
def test_intervals_hold_the_exact_result_or_are_not_finite(first, second, third):
    with np.errstate(all="ignore"):
        enclosure = (around(first) @ around(second) - around(third)) @ around(second)
    true = (exact(first) @ exact(second) - exact(third)) @ exact(second)
    finite = np.isfinite(enclosure.middle) & np.isfinite(enclosure.radius)
    assert not finite.any() or holds(enclosure[finite], true[finite])


def test_the_inverse_allows_for_the_rounding_of_its_guess():
    hilbert = 1 / (1 + np.add.outer(np.arange(8), np.arange(8)))
    guess, slack = around(hilbert).near_inverse()
    defect = np.array((Matrix(exact(hilbert) @ exact(guess.middle)).inv() - Matrix.eye(8)).tolist())
    assert (abs(defect) <= exact(slack.values)).all()


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("spread", [0.01, 0.49])
def test_the_inverse_allows_for_every_power_of_the_defect(size, spread):
    _, slack = around(np.eye(size), spread / size).near_inverse()
    assert (np.linalg.inv(np.eye(size) - spread / size) - np.eye(size) <= slack.values).all()
    assert (slack.values < 2 * spread).all()


@pytest.mark.parametrize("radius", [0.26, 0.5, np.nan])
def test_an_inverse_whose_series_may_be_too_large_is_refused(radius):
    with pytest.raises(np.linalg.LinAlgError):
        around(np.eye(2), radius).near_inverse()


def test_a_product_has_the_margins_that_any_order_of_adding_needs():
    terms = 400
    ones = around(np.ones(terms)).T
    trailing = around([2.0**40] + [1] * (terms - 1)) @ around([0] + [1] * (terms - 1)).T
    assert trailing.radius >= (terms - 1) ** 2 * LOST
    assert (around(np.zeros(terms), 1) @ ones).radius >= terms * (1 + terms * LOST)
    assert (around(2.0**60, 0) + around(1, 0)).radius >= 1


def test_the_leading_bits_of_negative_entries_multiply_without_error():
    left = -np.random.default_rng(0).uniform(0.9, 1, (3, 62))
    product = around(left) @ around(left * np.repeat([1, -1], 31)).T
    assert holds(product, exact(left) @ exact(left * np.repeat([1, -1], 31)).T)
    assert (product.radius < 1e-15).all()


def test_up_has_room_for_four_roundings_more_than_it_is_told_of():
    assert EPSILON == 2 * LOST
    assert up(1.0, 0) >= 1 + 8 * LOST


def test_each_matrix_of_a_stack_is_split_and_multiplied_by_itself():
    terms, random = 400, np.random.default_rng(0)
    stack = Intervals.exact(random.uniform(-1, 1, (2, 1, terms)))
    split, alone = stack.split_by_rows, stack[1].split_by_rows
    assert all(np.array_equal(whole[1], part) for whole, part in zip(split, alone, strict=True))
    assert (split.size >= np.maximum(np.abs(split.high), np.abs(stack.middle))).all()
    unknown = Intervals(np.zeros((2, 1, terms)), np.ones((2, 1, terms)))
    assert ((unknown @ around(np.ones(terms)).T).radius >= terms * (1 + terms * LOST)).all()


def test_upper_bounds_round_each_operation_up():
    one, lost, long = UpperBounds(1.0), UpperBounds(LOST), 1 + 2**-30
    assert 1 + Fraction(LOST) <= (one + lost).values < 1.001
    assert 4 * Fraction(long) ** 2 <= (UpperBounds(long) * UpperBounds(4 * long)).values < 4.001
    assert 0 < (UpperBounds(1e-200) * UpperBounds(1e-200)).values < 1e-100
    table = UpperBounds(np.array([[1.0, 4], [3, 2]]))
    assert (table.max().values, table.max(axis=0).values.tolist(), table[1, 0].values) == (4, [3, 4], 3)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_long_sums_of_upper_bounds_allow_for_any_order_of_adding(form):
    terms = 400
    wide, ones = np.ones((2, terms)), UpperBounds(np.ones(terms))
    sums = [
        UpperBounds(form(wide)) @ ones,
        UpperBounds(np.ones((2, 1, terms))) @ ones,
        UpperBounds(wide).sum(axis=1),
        UpperBounds(wide.T).sum(axis=0),
        UpperBounds.of_row_norms(form(-wide)),
    ]
    for total in sums:
        assert total.values.size == 2
        assert (terms * (1 + terms * LOST) <= total.values).all()
        assert (total.values < terms + 1e-9).all()


def rows(middle, radii=0.0, form=np.array):
    entries = around(middle, radii)
    return RowIntervals.around(form(entries.middle), form(entries.radius))


def assert_row_holds(enclosure, true):
    """The first row is within its radius of the true one, and the radius is hardly wider than it must be."""
    error = abs(exact(sparse.csr_array(enclosure.middle).toarray()[0]) - exact(true)).sum()
    assert 0 < error <= enclosure.radius.values[0] < 1.001 * error + 1e-12
    assert abs(exact(true)).sum() <= enclosure.norms.values[0]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_each_term_of_a_row_radius(form):
    assert_row_holds(rows([3, -1], 0.5, form) - rows([1, 1], 0, form), [2.5, -2.5])
    assert_row_holds(rows([3, -1], 0, form) - rows([1, 1], 0.5, form), [2.5, -2.5])
    assert_row_holds(rows([1, 8], 0, form) - rows([0, -8 * LOST], 0, form), [1, 8 + 8 * Fraction(LOST)])
    # An error in a weight may fall on the largest row.
    assert_row_holds(rows([1, -2], [0, 0.5], form) @ rows([[1, 0], [-3, 5]], 0, form), [8.5, -12.5])
    assert_row_holds(rows([1, -2], 0, form) @ rows([[1, 0], [-3, 5]], 0.5, form), [8.5, -11.5])
    assert_row_holds(rows([0], 0.5, form) @ rows([0], 3, form), [1.5])
    long = 1 + 2**-30
    assert_row_holds(rows([long], 0, form) @ rows([8 * long], 0, form), [8 * Fraction(long) ** 2])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_product_of_rows_allows_for_any_order_of_adding(form):
    terms = 400
    left = rows([np.ones(terms), np.eye(terms)[0]], 0, form)
    product = left @ rows(np.resize([8, -8], (terms, 1)), 0, form)
    assert 8 * terms**2 * LOST <= product.radius.values[0] < 1e-9


@pytest.mark.parametrize("entry", [1 + 2**-40, 1e-310])
def test_the_uncertainty_of_a_factor_covers_the_rounding_of_its_trailing_bits(entry):
    split = around([entry, entry]).split_by_rows
    assert split.low.all()
    assert (exact(split.uncertainty) >= 3 * Fraction(EPSILON) * exact(split.low)).all()


@pytest.mark.parametrize("operation", ["__matmul__", "__mul__"])
def test_one_thread_that_flushes_to_zero_is_noticed(operation, monkeypatch):
    def with_last_row_flushed(left, right):
        result = getattr(np.asarray(left), operation)(right)
        result[-1] = 0
        return result

    assert has_ieee_arithmetic()
    flushing, zeros = type("Flushing", (np.ndarray,), {operation: with_last_row_flushed}), np.zeros
    monkeypatch.setattr(np, "zeros", lambda shape: zeros(shape).view(flushing))
    assert not has_ieee_arithmetic()
