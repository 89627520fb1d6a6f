"""Each term of the bounds in proofs/spectrum.md has a case in which it is most of the error.

Nothing is assumed of LAPACK, so a QR or an SVD that is made to be wrong must only widen the intervals.
"""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from exactpsr import FloatModel, InputError, LimitError, System, analyze, load, spectrum
from exactpsr.compression.factors import Factor, norm, stretch_of
from exactpsr.compression.singular_values import product_intervals
from exactpsr.compression.steps import Stage, WeightedStep, grown

# Adding this to 1 changes nothing.
LOST = 2.0**-53


def scalar(value, error=0.0, stretch=1.0):
    return Factor(np.array([[float(value)]]), error, stretch)


def as_sparse(matrices):
    return list(map(sparse.csr_array, matrices))


def extremes(factor):
    """The least and the largest norm of a matrix that the factor may stand for."""
    size = np.linalg.norm(factor.rows)
    return size / factor.stretch - factor.error, size * factor.stretch + factor.error


def assert_covers(factor, least, largest):
    low, high = extremes(factor)
    assert low <= least <= largest <= high < 1.5 * largest


@pytest.mark.parametrize("first", [scalar(3), scalar(3, error=0.5), scalar(3, stretch=1.25), scalar(0, 1)])
@pytest.mark.parametrize("second", [scalar(5), scalar(5, 0.5), scalar(5, 0.5, 1.25), scalar(0, 1)])
def test_the_intervals_allow_for_the_errors_and_stretches_of_both_factors(first, second):
    for pair in ((first, second), (second, first)):
        ((low, high),) = product_intervals(*pair)
        least, largest = np.maximum([extremes(each) for each in pair], 0).prod(axis=0)
        assert 0 <= low <= least <= largest <= high < 1.001 * largest + 1e-50


@pytest.mark.parametrize(
    "scales",
    [(1, 0.9, 1), (1, 1.1, 1), (1.1, 1 / 1.1, 1), (0.9, 1 / 0.9, 1), (1, 1 / 1.1, 1.1), (1, 1 / 0.9, 0.9)],
)
@pytest.mark.parametrize("stretch", [1, 2])
def test_the_intervals_allow_for_a_wrong_svd(scales, stretch, monkeypatch):
    svd = np.linalg.svd
    monkeypatch.setattr(np.linalg, "svd", lambda *a, **k: map(np.multiply, svd(*a, **k), scales))
    ((low, high),) = product_intervals(scalar(3, stretch=stretch), scalar(5))
    assert low <= 15 / stretch <= 15 * stretch <= high < 21 * stretch


def test_the_intervals_allow_for_a_product_that_cancels():
    for row in ([1, LOST, -1], [LOST, 1, -1], [1, -1, LOST]):
        ((low, high),) = product_intervals(Factor(np.array([row])), Factor(np.ones((1, 3))))
        assert low <= LOST <= high < 1e-14


def test_norms_and_stretches_are_bounds():
    lossy = np.array([1] + [2.0**-27] * 4_000)
    assert sum(Fraction(entry) ** 2 for entry in lossy) <= Fraction(norm(lossy)) ** 2 < 1 + 1e-11
    assert sum(Fraction(entry) ** 2 for entry in lossy) <= Fraction(stretch_of(lossy[:, None])) ** 2
    assert norm(np.array([1e-200])) >= 1e-200
    assert 1 / 0.75 <= stretch_of(np.diag([1, 0.75])) < 1.5
    assert stretch_of(np.diag([1, 0.5])) == np.inf


def test_a_rounded_vector_is_within_its_error():
    factor = Factor.of_vector(load("float-reset").final | {0: load("tiger").start[0] / 3 * 1000}, 5)
    assert 0 < abs(Fraction(factor.rows[0, 0]) - Fraction(500, 3)) <= factor.error < 1e-12


def test_stacked_errors_add_in_squares_and_the_largest_stretch_counts():
    both = Factor.stack([scalar(1, 3, 1.5), scalar(2, 4, 1.25)])
    assert (both.rows.tolist(), both.error, both.stretch) == ([[1], [2]], pytest.approx(5), 1.5)


@pytest.mark.parametrize("factor", [scalar(3), scalar(3, 0.5), scalar(3, 0, 2)])
@pytest.mark.parametrize(("basis", "row"), [(1, 2.7), (1.1, 3 / 1.1), (0.9, 3 / 0.9)])
def test_any_new_basis_is_valid(factor, basis, row):
    assert_covers(factor.in_basis(np.array([[basis]]), np.array([[row]])), *extremes(factor))


def test_a_new_basis_allows_for_the_rounding_of_its_residual():
    basis, row = 1 + 2.0**-30, 1000 * (1 + 2.0**-29)
    error = scalar(basis * row).in_basis(np.array([[basis]]), np.array([[row]])).error
    assert 0 < abs(Fraction(basis) * Fraction(row) - Fraction(basis * row)) <= error < 1e-11


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (4, 4)])
@pytest.mark.parametrize("held", [np.array, as_sparse])
def test_a_product_magnifies_the_error_and_keeps_the_stretch(held, shape):
    stage, gain = Stage(held([np.full(shape, 3.0), np.full(shape, -3.0)])), 3 * 2**0.5
    row = np.full((1, shape[0]), shape[0] ** -0.5)
    for factor in (Factor(row, 0.5), Factor(row, 0, 2)):
        assert_covers(stage.applied(factor), *np.multiply(extremes(factor), gain * np.prod(shape) ** 0.5))


def test_a_product_allows_for_the_terms_that_it_loses():
    column = np.array([[1]] + [[LOST]] * 400 + [[-1]])
    stage = Stage([sparse.csr_array(np.sign(column))])
    image = stage.applied(Factor(np.abs(column).T, 0, 1000))
    assert image.rows[0, 0] == 0
    assert 1000 * 400 * LOST <= image.error < 1e-7
    form = np.zeros((402, 402))
    form[0] = np.abs(column[:, 0])
    assert 400 * LOST <= stage.moved_form(form)[0, 0] < 1e-9


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_margins_that_long_sums_need_scale_with_the_matrices(scale):
    size = 400
    identity, least = np.eye(size), size * LOST * scale
    row, ones = Factor(scale * identity[:1]), np.ones((size, 1))
    assert (
        size * least
        <= Factor(scale * identity).in_basis(identity, scale * identity).error
        < 1e3 * size * least
    )
    assert stretch_of(identity) >= 1 + size**2 * LOST
    for pair in ((row, Factor(identity[1:2])), (Factor(identity[1:2]), row)):
        assert least <= product_intervals(*pair)[0][1] < 10 * least
    assert least * 20 <= Stage(np.array([ones])).applied(row).error < 200 * least
    # Long columns, and then many matrices.
    for stage, form in (
        (Stage(np.array([ones])), identity[:1].T @ identity[:1]),
        (Stage(ones[:, None]), np.eye(1)),
    ):
        count = len(stage.matrices)
        margin = stage.moved_form(scale * form)[0, 0] - count * scale
        assert size * count * least <= margin < 100 * size * count * least


def test_a_stage_allows_for_the_rounding_of_its_entries():
    assert Stage(np.ones((1, 1, 1)), roundings=100).applied(scalar(1)).error >= 100 * LOST
    ((written_out,),) = WeightedStep(load("cheese"))._routes
    assert written_out.roundings >= 5 + len(load("cheese").states)
    margin = Stage(np.array([np.eye(2)])).moved_form(np.eye(2)) - np.eye(2)
    assert np.linalg.eigvalsh(margin).min() >= 6 * LOST


def test_growth_has_a_margin_for_adding_up_the_routes():
    step = WeightedStep(load("tiger"))
    exact_route = SimpleNamespace(moved_form=lambda form: 2.0**40 * form)
    step._routes = [[exact_route]] * 512
    assert step.growth(1)[1] ** 2 >= 2 * 512 * 2.0**40 * (1 + 512 * LOST)


def in_epsilons(number):
    return number / (2 * LOST)


def test_the_allowance_of_a_new_basis_is_that_of_the_proof():
    basis, rows = np.diag([1.125, 1]), np.array([[3.0, 4], [0, 12]])
    error = Factor(basis @ rows).in_basis(basis, rows).error
    assert in_epsilons(error) == pytest.approx((2 + 1) * 1.125**2 * (5 + 12))
    assert in_epsilons(stretch_of(np.eye(50)) - 1) == pytest.approx((50 + 1) * 50 + 5, abs=1)


def test_the_allowances_of_a_stage_are_those_of_its_longest_column():
    # Side by side, the largest sums are 4 in a column and 9 in a row.
    stage = Stage(np.array([[[2.0], [1], [1]], [[4], [0], [0]], [[3], [0], [0]]]))
    assert stage.gain == pytest.approx(6)
    assert in_epsilons(stage.applied(Factor(np.array([[0.0, 1, -1]]))).error) == pytest.approx(
        (3 + 3 + 1) * 2**0.5 * 6
    )
    # The moved form is exactly 0, so all of the result is the margin.
    margin = stage.moved_form(np.diag([0.0, 1, -1]))[0, 0]
    assert in_epsilons(margin) == pytest.approx(2 * (2 * 7 + 3 + 2) * 2**0.5 * 3 * 6**2)
    long_column = Stage(np.ones((1, 256, 1)), roundings=100)
    assert in_epsilons(long_column.gain / 16 - 1) == pytest.approx((257 + 4) + (101 + 4), abs=3)


def test_the_allowance_of_a_product_and_its_svd_is_that_of_the_proof():
    first_unit = Factor(np.diag([1.0, 0]))
    _, (_, zero_high) = product_intervals(first_unit, first_unit)
    # From the product, from the residual of the SVD, and from scaling its right vectors.
    assert in_epsilons(zero_high) == pytest.approx(3 + 3 + 1)
    ((low, high),) = product_intervals(Factor(np.array([[3.0, 4]])), Factor(np.eye(2)))
    assert 5 - 1e-12 < low <= 5 <= high < 5 + 1e-12


def test_the_margin_of_growth_is_that_of_the_proof():
    step, forms = WeightedStep(load("tiger")), []

    def first_state_only(form):
        forms.append(form)
        return np.diag([1.0] + [0] * 99)

    step.size, step._routes = 100, [[SimpleNamespace(moved_form=first_state_only)]]
    gain = step.growth(2)[1]
    assert in_epsilons(forms[1][1, :3]) == pytest.approx([0, 2 * (1 + 2), 0])
    # The margin on each state, and the allowances for the trace and for its root.
    assert in_epsilons(gain**2 - 1) == pytest.approx(100 * 6 + (100 + 4) + 2 * 5, abs=5)


@pytest.mark.parametrize("scales", [(1, 0.9), (1.1, 1 / 1.1)])
def test_a_product_allows_for_a_wrong_compression_of_its_rows(scales, monkeypatch):
    in_basis = Factor.in_basis
    monkeypatch.setattr(Factor, "in_basis", lambda self, *qr: in_basis(self, *map(np.multiply, qr, scales)))
    assert_covers(Stage(np.array([[[3.0]], [[4]]])).applied(scalar(1)), 5, 5)


def test_errors_too_small_to_change_a_float_sum_still_add_up():
    factor = grown(scalar(1, error=1), [], [Doubling(error=LOST / 2)] * 400, np.ones(401), forward=True)
    assert factor.error >= 1 + 200 * LOST


def test_operators_are_written_out_only_where_their_rounding_is_relative():
    coin = System.from_operators([1, 0], [[[3, "-5/2"], [0, "1/2"]], [["1/2", 0], [0, "1/2"]]])
    (signed,) = WeightedStep(coin)._routes
    assert len(signed) == 2
    # One state has an arrival for each of three observations.
    ((written_out,),) = WeightedStep(System.from_operators([1], [[["1/3"]]] * 3))._routes
    assert written_out.roundings == 5 + 3


def test_steps_that_cannot_occur_add_nothing():
    # The second action never shows the second observation.
    coin = System.from_arrays([[[1]]] * 2, [[[0.5, 0.5]], [[1, 0]]])
    ((low, high),) = spectrum(coin, 1, at="o1").singular_values
    assert low <= (1 / 8 * (1 + 3 / 4)) ** 0.5 <= high < low + 1e-12


def test_what_floats_cannot_prove_is_refused(monkeypatch, set_limits):
    huge = System.from_operators(
        [1, 0], [[[10**400, "1/2"], [0, "1/2"]], [[0, -(10**400) + Fraction(1, 2)], [0, "1/2"]]]
    )
    with pytest.raises(LimitError, match="too large for a float"):
        spectrum(huge, 1)
    with pytest.raises(InputError, match="a longer --length"):
        spectrum("tiger", 1, at="listen tiger-left listen tiger-left")
    with pytest.raises(LimitError, match="steps in the length"):
        spectrum("tiger", 10**9)
    monkeypatch.setattr("exactpsr.compression.singular_values.has_ieee_arithmetic", lambda: False)
    with pytest.raises(LimitError, match="flushes"):
        spectrum("tiger", 1)
    set_limits(FLOAT_DIMENSIONS=1)
    with pytest.raises(LimitError, match="dimensions for singular values"):
        spectrum("tiger", 1)


def test_a_spectrum_in_two_stages_is_the_true_one():
    system = analyze("float-reset", memory=0).psr.to_system()
    for (low, high), true in zip(
        spectrum(system, 6).singular_values, true_values(system, 6)[:2], strict=False
    ):
        assert low <= true * (1 + 1e-7) and true * (1 - 1e-7) <= high < low + 1e-9


def test_too_much_work_is_refused_with_the_longest_length_that_fits(set_limits):
    set_limits(SPECTRUM_WORK=2 * 7 * WeightedStep(load("tiger")).work + 1)
    with pytest.raises(LimitError, match="--length, of at most 7"):
        spectrum("tiger", 8)
    assert spectrum("tiger", 7).length == 7


def test_the_histories_of_one_memory():
    coin = System.from_arrays([[[1]]] * 2, [[[0.25, 0.75]], [[0.5, 0.5]]])
    # Each step multiplies a sum of squares by one of these.
    any_step, a0_o1, any_o1 = (10 / 16 + 1 / 2) / 2, 9 / 16 / 2, (9 / 16 + 1 / 4) / 2
    tests = 1 + any_step + any_step**2
    for at, histories in {
        "o1": (1 + any_step) * any_o1,
        "o1 a0 o1": any_o1 * a0_o1,
        "(start) a0 o1": a0_o1,
    }.items():
        assert spectrum(coin, 2, at=at).singular_values[0] == pytest.approx([(histories * tests) ** 0.5] * 2)


def test_factors_that_overflowed_are_refused():
    for pair in (
        (scalar(1e154, 0, 1e10), scalar(1e154)),
        (scalar(1, np.inf), scalar(1)),
        (scalar(1), scalar(1, np.inf)),
    ):
        with pytest.raises(LimitError, match="too large"), np.errstate(all="ignore"):
            product_intervals(*pair)


def operators_of(system):
    operators = FloatModel.from_system(system).operators
    return operators.reshape(-1, *operators.shape[2:]) / np.sqrt(len(operators))


@pytest.mark.parametrize("system", [load("paint"), analyze("network", memory=0).psr.to_system()])
def test_growth_is_the_norm_of_all_products(system):
    operators, form = operators_of(system), np.eye(len(system.states))
    growth = WeightedStep(system).growth(30)
    assert growth[0] == 1
    for gain in growth[1:]:
        form = (operators.swapaxes(1, 2) @ form @ operators).sum(axis=0)
        assert np.sqrt(form.trace()) <= gain < 1.01 * np.sqrt(form.trace())


class Doubling:
    """A step that doubles a number, and errs as far as it admits."""

    def __init__(self, error=0.0, stretch=1.0):
        self.error, self.stretch = error, stretch

    def extended(self, rows, seed, forward):
        return Factor((2 * rows - self.error) / self.stretch, self.error, self.stretch)


@pytest.mark.parametrize("length", [3, 300])
@pytest.mark.parametrize(
    "first",
    [[Doubling(), Doubling(error=0.5)], [Doubling(stretch=1.5), Doubling(error=0.5)], [Doubling()] * 2],
)
@pytest.mark.parametrize("seed", [scalar(1), scalar(0.75, error=0.25)])
def test_an_error_grows_with_the_steps_that_follow_it(seed, first, length):
    steps = first + [Doubling()] * (length - 2)
    factor = grown(seed, [], steps, 2.0 ** np.arange(length + 1), forward=True)
    assert 2.0**length <= extremes(factor)[1] < 1.001 * 2.0**length


def true_values(system, length):
    """From the Gram matrices of the histories and of the tests, to about eight digits."""
    model, operators = FloatModel.from_system(system), operators_of(system)
    histories, tests = seeds = np.outer(model.initial, model.initial), np.outer(model.final, model.final)
    for _ in range(length):
        histories = seeds[0] + (operators.swapaxes(1, 2) @ histories @ operators).sum(axis=0)
        tests = seeds[1] + (operators @ tests @ operators.swapaxes(1, 2)).sum(axis=0)
    return np.sqrt(np.sort(np.abs(np.linalg.eigvals(histories @ tests)))[::-1])


@pytest.mark.parametrize("name", ["tiger", "float-reset"])
@pytest.mark.parametrize("length", [2, 100])
@pytest.mark.parametrize("scales", [(1, 0.9999), (1.0001, 1 / 1.0001), (0.9999, 1 / 0.9999)])
def test_the_spectrum_allows_for_a_wrong_qr(name, length, scales, monkeypatch):
    in_basis = Factor.in_basis
    monkeypatch.setattr(Factor, "in_basis", lambda self, *qr: in_basis(self, *map(np.multiply, qr, scales)))
    (low, high), true = spectrum(name, length).singular_values[0], true_values(load(name), length)[0]
    assert 0.5 * true < low <= true <= high < 2 * true
