"""Each term of the bounds in proofs/spectrum.md has a case in which it is most of the error.

Nothing is assumed of LAPACK, so a QR or an SVD that is made to be wrong must only widen the intervals.
"""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from exactpsr import FloatModel, LimitError, System, analyze, load, spectrum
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
