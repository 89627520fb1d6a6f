"""Each term of the bounds in proofs/float-bounds.md has a case in which it is most of the distance.

So a bound that loses the term falls below the true distance, which is computed in fractions. A case is one
matrix that is applied at every step. It is given to the bounds as the second of two actions, and is shared
between two observations, which leaves the distance as it is.
"""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from scipy import sparse

from exactpsr import FloatModel, LimitError, ModelError, System, load, verify
from exactpsr.algebra.intervals import Intervals, UpperBounds
from exactpsr.algebra.sparse import SparseMatrix, exact_value
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.float_process import explicit_process
from exactpsr.verification.bounds import lower
from exactpsr.verification.bounds.embedding import embedding_bound
from exactpsr.verification.bounds.figures import at_least, at_most, between, float_above, float_below, in_full
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.bounds.lower import ExactCandidate, PlanStep, lower_bound
from exactpsr.verification.bounds.upper import (
    Alignment,
    FloatSubspace,
    output_bound,
    summed_masses,
    upper_bound,
)

BITS = 300
HORIZONS = [1, 200]
# Adding this to 1 changes nothing.
LOST = 2.0**-53
exact = np.vectorize(Fraction, otypes=[object])


class Chain(NamedTuple):
    """A model whose sequences of length `t` have the probability `start @ step**t @ final` in all."""

    start: object = 1
    step: object = 1
    final: object = 1

    def arrays(self):
        start = np.atleast_1d(np.array(self.start, dtype=float))
        step = np.array(self.step, dtype=float)
        return start, step if step.ndim else step * np.eye(len(start)), np.ones(len(start)) * self.final

    def totals(self, horizon):
        start, step, final = (
            fmpq_mat([list(map(exact_value, row)) for row in np.atleast_2d(part).tolist()])
            for part in self.arrays()
        )
        for _ in range(horizon + 1):
            yield (start * final.transpose())[0, 0]
            start *= step


class Within(NamedTuple):
    """A true chain that the bounds know only to be in intervals around another."""

    true: Chain
    middle: Chain = Chain()


def process(start, step, final):
    return explicit_process(
        FloatModel.from_arrays(start, [[0 * step, 0 * step], [step / 2, step / 2]], final)
    )


def enclosed(chain):
    if isinstance(chain, Chain):
        return IntervalModel(process(*chain.arrays()))
    true, middle = chain.true.arrays(), chain.middle.arrays()
    return IntervalModel(process(*middle), process(*(abs(a - b) for a, b in zip(true, middle, strict=True))))


def errors(model, candidate, horizon):
    """The summed error at each length."""
    sides = (side.true if isinstance(side, Within) else side for side in (model, candidate))
    return [
        abs(ours - theirs) for ours, theirs in zip(*(side.totals(horizon) for side in sides), strict=True)
    ]


def assert_near_above(bound, distance, factor):
    assert distance > 0
    assert distance <= exact_value(bound) <= distance * exact_value(factor) + fmpq(1, 10**9)


def alignment(free=(0,), tied=(), ties=(), images=((1,),), lifts=((1,),), redundant=()):
    images = np.array(images, dtype=float)
    beliefs = FloatSubspace(
        np.array(free), np.array(tied, dtype=int), np.reshape(ties, (len(free), len(tied)))
    )
    return Alignment(
        beliefs, images, np.array(lifts, dtype=float), np.reshape(redundant, (-1, images.shape[1]))
    )


SECOND_EMPTY = alignment(tied=[1], ties=[0])
FIRST_IS_DOUBLE = alignment(free=[1], tied=[0], ties=[2])
SECOND_REDUNDANT = alignment(images=[[1, 0]], redundant=[0, 1])
SMALL = 2.0**-10

# Cases of one state and one dimension, which serve both upper bounds.
SINGLE = {
    "start": (Chain(), Chain(start=1 + SMALL)),
    "start, with a large final vector": (Chain(final=8), Chain(start=1 + SMALL, final=8)),
    "step": (Chain(), Chain(step=1 + SMALL)),
    "step, with a large start": (Chain(start=8), Chain(start=8, step=1 + SMALL)),
    "final vector": (Chain(), Chain(final=1 + SMALL)),
    "final vector, with a large start": (Chain(start=8), Chain(start=8, final=1 + SMALL)),
    "start too small": (Chain(), Chain(start=1 - SMALL)),
    "step too small": (Chain(start=-1), Chain(-1, 1 - SMALL)),
    "final vector too small": (Chain(), Chain(final=1 - SMALL)),
    "start times final vector": (Chain(0, 1, 0), Chain()),
    "growth of the model": (Chain(step=1.01), Chain(1 + SMALL, 1.01)),
    "growth of a model with signs": (Chain(-1, -1.01, -1), Chain(-1 - SMALL, -1.01, -1)),
    "growth of the candidate": (Chain(start=0), Chain(step=1.01)),
    "an error that fades": (Chain(step=0.5), Chain(1 + SMALL, 0.5)),
    "radius of the model's start": (Within(Chain(start=1 + SMALL)), Chain()),
    "radius of the model's step": (Within(Chain(step=1 + SMALL)), Chain()),
    "radius of the model's final vector": (Within(Chain(final=1 + SMALL)), Chain()),
    "radius of the candidate's start": (Chain(), Within(Chain(start=1 + SMALL))),
    "radius of the candidate's step": (Chain(), Within(Chain(step=1 + SMALL))),
    "radius of the candidate's final vector": (Chain(), Within(Chain(final=1 + SMALL))),
    "a step that was rounded to zero": (Chain(step=0), Within(Chain(step=SMALL), Chain(step=0))),
}

ALIGNED = {name: (*pair, alignment()) for name, pair in SINGLE.items()} | {
    "leak": (Chain([1, 0], [[1, SMALL], [0, 1]]), Chain(), SECOND_EMPTY),
    "leak at the start": (Chain([1, SMALL]), Chain(), SECOND_EMPTY),
    "leak that grows": (Chain([1, SMALL], [[1, 0], [0, 1.01]]), Chain(), SECOND_EMPTY),
    "leak that returns": (Chain([0, SMALL], [[1, 0], [1, 1]], [1, 0]), Chain(start=0), SECOND_EMPTY),
    "drift in a tied state": (Chain([2, 1], 1, [1, 0]), Chain(1 + SMALL, 1, 2), FIRST_IS_DOUBLE),
    "leak from a tie": (Chain([2, 1], np.diag([1 + SMALL, 1]), [1, 0]), Chain(1, 1, 2), FIRST_IS_DOUBLE),
    "large lift to a tied state": (
        Chain([2, 1], 1, [1, 0]),
        Chain(1 + SMALL, 1, 2),
        replace(FIRST_IS_DOUBLE, lifts=np.array([[8.0]])),
    ),
    "lift": (Chain(), Chain(2 + SMALL, 1, 0.5), alignment(images=[[2]], lifts=[[-4]])),
    "redundant start": (Chain(), Chain([1, SMALL]), SECOND_REDUNDANT),
    "redundant growth": (Chain(), Chain([1, SMALL], [[1, 0], [0, 1.01]]), SECOND_REDUNDANT),
    "into the redundant": (Chain(), Chain([1, 0], [[1, SMALL], [0, 1]]), SECOND_REDUNDANT),
    "out of the redundant": (Chain(), Chain([1, 1], [[1, 0], [SMALL, 1]], [1, 0]), SECOND_REDUNDANT),
    "drift into the redundant": (Chain(0, 1, 0), Chain([1, 0], [[1, 1], [0, 1]], [0, 1]), SECOND_REDUNDANT),
}


@pytest.mark.parametrize("horizon", HORIZONS)
@pytest.mark.parametrize("name", ALIGNED)
def test_the_bound_from_an_alignment_is_sharp(name, horizon):
    model, candidate, guess = ALIGNED[name]
    bound = upper_bound(enclosed(model), enclosed(candidate), guess, horizon)
    # The radius of the model's step counts in the misfit and again in the growth.
    factor = 2.0 if name in ("radius of the model's step", "step too small") else 1.001
    assert_near_above(bound, max(errors(model, candidate, horizon)), factor)


@pytest.mark.parametrize("horizon", HORIZONS)
@pytest.mark.parametrize("name", ["start", "step"])
def test_the_bound_from_an_alignment_allows_for_a_poor_inverse(name, horizon, monkeypatch):
    inverse, (model, candidate) = np.linalg.inv, SINGLE[name]
    monkeypatch.setattr(np.linalg, "inv", lambda matrix: 0.51 * inverse(matrix))
    bound = upper_bound(enclosed(model), enclosed(candidate), alignment(), horizon)
    assert_near_above(bound, max(errors(model, candidate, horizon)), 1.02)


@pytest.mark.parametrize("horizon", HORIZONS)
@pytest.mark.parametrize("name", SINGLE)
def test_the_bound_from_both_models_side_by_side_is_sharp(name, horizon):
    model, candidate = SINGLE[name]
    same_states = FloatSubspace(np.array([0]), np.array([1]), np.ones((1, 1)))
    bound = output_bound(enclosed(model).minus(enclosed(candidate)), same_states, horizon)
    assert_near_above(bound, max(errors(model, candidate, horizon)), 2.0 if "step" in name else 1.001)


def test_an_alignment_that_is_singular_or_overflows_proves_nothing():
    assert upper_bound(enclosed(Chain()), enclosed(Chain()), alignment(images=[[0]]), 1) == np.inf
    with np.errstate(all="ignore"):
        assert upper_bound(enclosed(Chain()), enclosed(Chain(step=1e200)), alignment(), 3) == np.inf
        assert embedding_bound(enclosed(Chain()), enclosed(Chain(0, 1e308, 1e308)), np.eye(1), 3) == np.inf


def paper(start=1, step=1, chance=1, empty=1):
    """A candidate in the paper's form."""
    return Chain([start, empty], [[step, chance], [0, 0]], [0, 1])


HEAVY = [[1], [8]]
EMBEDDED = {name: (*pair, [[1]]) for name, pair in SINGLE.items()} | {
    "step of the second state": (Chain([0, 1]), Chain([0, 1], np.diag([1, 1 + SMALL])), np.eye(2)),
    "step into two states": (Chain([1, 0]), Chain([1, 0], np.eye(2) + SMALL / 2), np.eye(2)),
    "start in two states": (Chain([0.5, 0.5]), Chain([0.5 + SMALL] * 2), np.eye(2)),
    "final vector of the second state": (Chain([0, 1]), Chain([0, 1], 1, [1, 1 + SMALL]), np.eye(2)),
    "heavy row, radius of the start": (
        Within(Chain([0, 1 + SMALL], 1, [1, 8]), Chain([0, 1], 1, [1, 8])),
        Chain(start=8),
        HEAVY,
    ),
    "heavy row, radius of the final vector": (
        Chain([0, 1], 1, [1, 8]),
        Within(Chain(8, 1, 1 + SMALL), Chain(start=8)),
        HEAVY,
    ),
    "paper's form, empty sequence": (Chain(), paper(empty=1 + SMALL), [[1]]),
    "paper's form, chance of a step": (Chain(), paper(chance=1 + SMALL), [[1]]),
    "paper's form, chance with a large start": (Chain(8), paper(8, chance=1 + SMALL, empty=8), [[1]]),
    "paper's form, small final vector": (Chain(final=0), paper(chance=0, empty=SMALL), [[1]]),
    "paper's form, small final vector and a step": (Chain(final=0), paper(chance=SMALL, empty=0), [[1]]),
    "paper's form, large final vector": (Chain(final=8), paper(chance=8, empty=8 + SMALL), [[1]]),
    "paper's form, drift and a step": (Chain(0, 1, 0), paper(8, chance=SMALL, empty=0), [[1]]),
}


@pytest.mark.parametrize("horizon", HORIZONS)
@pytest.mark.parametrize("name", EMBEDDED)
def test_the_bound_from_an_embedding_holds(name, horizon):
    model, candidate, embedding = EMBEDDED[name]
    bound = embedding_bound(enclosed(model), enclosed(candidate), np.array(embedding, dtype=float), horizon)
    distance = max(errors(model, candidate, horizon))
    assert 0 < distance <= exact_value(bound)
    if name in SINGLE and "rounded to zero" not in name:
        assert_near_above(bound, distance, 1.6)


def test_the_paper_form_adds_the_term_of_the_proof():
    # δ₀ = 1 + 8, Δ = 1/2, β = 2, φ = 8, γ = 3/2, δ₁ = 0 and d = 10.
    model, candidate = enclosed(Chain(2, 1, 8)), enclosed(paper(3, chance=8.5, empty=8))
    assert embedding_bound(model, candidate, np.eye(1), 1) == pytest.approx(1.5 * (10 * 8 + (9 + 12 / 2) * 8))


def test_errors_compound_over_a_long_horizon():
    model, candidate = Chain(), Chain(step=1.005)
    assert 0.646 < embedding_bound(enclosed(model), enclosed(candidate), np.eye(1), 100) < 0.83


@pytest.mark.parametrize("part", ["start", "step", "final"])
def test_an_embedding_allows_for_the_terms_that_its_products_lose(part):
    size = 400
    lossy, first, same = np.array([1] + [LOST] * (size - 1)), np.eye(size)[0], np.ones((size, 1))
    if part == "start":
        model, candidate, embedding = Chain(lossy), Chain(), same
    elif part == "step":
        model, candidate, embedding = Chain(first, np.tile(lossy, (size, 1))), Chain(), same
    else:
        model = Chain(np.eye(size + 1)[-1], 0, [*lossy, 1])
        candidate, embedding = Chain(np.ones(size), 0, lossy), np.vstack([np.eye(size), np.ones(size)])
    bound = embedding_bound(enclosed(model), enclosed(candidate), embedding, 1)
    assert (size - 1) * LOST <= bound < 1e-9


@pytest.mark.parametrize(
    ("candidate", "embedding"),
    [
        (Chain(), [[0.5], [0.5]]),
        (paper(), np.eye(2)[:, :0]),
        (Chain([1, 0]), [[1, 1], [0, 1]]),
        (Chain([1, 0]), [[1, 0], [1, 0]]),
        (Chain([1, 0], [[1, 1], [0, 1]], [0, 1]), [[1], [1]]),
        (Chain([1, 0], [[1, 1], [0, 0]], [1, 1]), [[1], [1]]),
    ],
)
def test_an_embedding_that_misses_a_unit_vector_proves_nothing(candidate, embedding):
    assert embedding_bound(enclosed(Chain([1, 0])), enclosed(candidate), np.array(embedding), 2) == np.inf


def plan(horizon, signs=(1, 1)):
    """Always the second action."""
    return [PlanStep(np.array([1]), np.zeros((1, 2), dtype=int), np.array([signs]))] * horizon


@pytest.mark.parametrize("horizon", HORIZONS)
@pytest.mark.parametrize("name", SINGLE)
def test_a_plan_proves_the_error_of_its_length_less_the_radii(name, horizon):
    model, candidate = SINGLE[name]
    proved = lower_bound(enclosed(model), enclosed(candidate), plan(horizon), BITS)
    error = errors(model, candidate, horizon)[-1]
    if isinstance(model, Within) or isinstance(candidate, Within):
        assert proved == 0
    else:
        assert error * fmpq(999, 1000) <= exact_value(proved) <= error
    assert lower_bound(enclosed(model), enclosed(candidate), plan(horizon, (-1, 1)), BITS) == 0


@pytest.mark.parametrize("horizon", HORIZONS)
@pytest.mark.parametrize("part", Chain._fields)
def test_a_plan_proves_nothing_that_the_radii_can_explain(part, horizon):
    same = enclosed(Within(Chain(), Chain(**{part: 1 + SMALL})))
    assert lower_bound(same, enclosed(Chain()), plan(horizon), BITS) == 0
    assert lower_bound(enclosed(Chain()), same, plan(horizon), BITS) == 0


@pytest.mark.parametrize("horizon", HORIZONS)
def test_a_plan_needs_long_floats_where_entries_cancel(horizon):
    huge = 2.0**70
    model, candidate = Chain(), Chain([huge, 1, -huge], np.diag([1.1, 1 + SMALL, 1.1]))
    error = errors(model, candidate, horizon)[-1]
    assert lower_bound(enclosed(model), enclosed(candidate), plan(horizon)) == 0
    proved = lower_bound(enclosed(model), enclosed(candidate), plan(horizon), BITS)
    assert error * fmpq(999, 1000) <= exact_value(proved) <= error


def holds(enclosure, true):
    return bool((abs(true - exact(enclosure.middle)) <= exact(enclosure.radius)).all())


def test_products_with_an_operator_allow_for_the_terms_that_they_lose():
    size = 400
    step = np.zeros((size, size))
    step[0] = step[:, 0] = [1] + [LOST] * (size - 1)
    model, ones = enclosed(Chain(np.ones(size), 2 * step)), Intervals.exact(np.ones((size, 1)))
    assert sparse.issparse(model.operators.stacked)
    true = 1 + (size - 1) * Fraction(LOST)
    assert holds(model.times(range(2, 3), ones)[0, 0], true)
    assert holds(model.backward_sums(ones.T[None], np.array([[2]]))[:, 0], true)


@pytest.mark.parametrize("scale", [2.0**-40, -(2.0**40)])
def test_the_rounding_margins_of_every_bound_scale_with_the_model(scale):
    def bounds(start=1, final=1):
        model, candidate = (enclosed(Chain(np.full(2, start), 0.5, final)) for _ in range(2))
        whole = alignment([0, 1], images=np.eye(2), lifts=np.eye(2))
        products = model.times(range(2, 3), model.final).radius.max() * abs(start)
        return np.array(
            [
                upper_bound(model, candidate, whole, 3),
                embedding_bound(model, candidate, np.eye(2), 3),
                products,
            ]
        )

    for scaled in (bounds(start=scale), bounds(final=scale)):
        assert scaled / abs(scale) == pytest.approx(bounds(), rel=1e-6, abs=0)


def test_the_bounds_have_the_margins_that_long_sums_need():
    size, horizon = 400, 50
    first, sums_of_size = np.eye(size)[0], 1 + size * LOST
    whole = alignment(range(size), images=np.ones((size, 1)), lifts=[first])
    model = enclosed(Chain(0 * first))
    assert upper_bound(model, enclosed(Chain()), whole, horizon) >= sums_of_size**horizon
    assert embedding_bound(model, enclosed(Chain()), np.ones((size, 1)), horizon) >= sums_of_size**horizon
    only_redundant = alignment(images=[0 * first], lifts=np.zeros((0, 1)), redundant=np.eye(size))
    bound = upper_bound(enclosed(Chain(0, 1, 0)), enclosed(Chain(first, 1 + SMALL)), only_redundant, horizon)
    assert bound >= ((1 + SMALL) * sums_of_size) ** horizon
    ones = Intervals.exact(np.ones((1, size, 1)))
    assert enclosed(Chain(step=2)).backward_sums(ones, np.full((1, size), 2)).radius >= size**2 * LOST


def test_an_embedding_allows_for_the_terms_that_its_own_rows_lose():
    size = 400
    embedding = sparse.csr_array(np.vstack([np.eye(size), np.ones(size)]))
    model = enclosed(Chain(np.eye(size + 1)[-1], 0, [1] * size + [size]))
    assert embedding_bound(model, enclosed(Chain(np.ones(size))), embedding, 0) >= size**2 * LOST


def test_an_operator_full_of_ones_is_not_overlooked():
    model = enclosed(Chain(np.ones(3), np.full((3, 3), 2)))
    assert model.used_columns(range(2, 3))[0].tolist() == [0, 1, 2]
    assert model.used_columns(range(1))[0].tolist() == []
    assert (model.longest_row, enclosed(Chain(np.ones(3))).longest_row) == (3, 1)


def test_products_with_an_operator_allow_for_both_radii():
    model = enclosed(Within(Chain(step=-6), Chain(step=-4)))
    vector = Intervals(np.array([[5.0]]), np.array([[2.0]]))
    for product in (model.times(range(2, 3), vector), model.backward_sums(vector[None], np.array([[2]]))):
        assert holds(product, -3 * 7)
        assert product.radius < 11.001


@pytest.mark.parametrize("denominator", [*range(3, 40, 4), 10**200, 10**400])
def test_rounding_a_system_encloses_it(denominator):
    small, start = Fraction(1, denominator), [Fraction(1, 3), Fraction(2, 3)]
    T, O = [[small, 1 - small], start], [[1 - small, small], [small / 7, 1 - small / 7]]
    model = IntervalModel.of_system(System.from_arrays([T[::-1], T], [O, O], start))
    assert holds(model.start, np.array(start))
    assert max(model.start.radius.max(), model.final.radius.max()) < 1e-15
    for letter in (2, 3):
        columns, block = model.used_columns(range(letter, letter + 1))
        assert columns.tolist() == [0, 1]
        assert holds(block, np.array(T) * np.array(O)[:, letter - 2])
        assert (block.radius >= 3 * LOST * block.middle).all()
        assert (block.radius < 1e-14).all()


@pytest.mark.parametrize(
    "chain",
    [
        Chain([0, 1, 1, 0], np.triu(np.full((4, 4), 0.3)), [1, 1, 0, 0]),
        Chain([1, 0, 0], np.eye(3, k=1), [0, 0, 1]),
        Chain([1e-20, 1e20], [[0.5, 1e39], [1e-41, 0.5]], [1e20, 1e-20]),
        Chain([1e-300, 1e300], [[0.5, 1e-320], [3e-320, 0.5]], [1e300, 1e-300]),
        Chain([1, 0], 1, [0, 1]),
    ],
)
def test_trimming_keeps_every_probability(chain):
    with np.errstate(all="ignore"):
        claimed = ExactCandidate(enclosed(chain).trimmed.middle)
    assert [claimed.probability((2,) * length) * 2**length for length in range(5)] == list(chain.totals(4))


def test_rounding_a_system_with_signs_encloses_it():
    third = Fraction(1, 3)
    system = replace(load("tiger"), start={0: fmpq(-1, 3)}, final={0: fmpq(-1000, 3)})
    model = IntervalModel.of_system(system)
    assert holds(model.start, np.array([-third, 0]))
    assert holds(model.final.T, np.array([-1000 * third, 0]))
    assert max(model.start.radius.max(), model.final.radius.max() / 1000) < 1e-16


def test_trimming_drops_idle_dimensions_and_evens_the_units():
    idle = enclosed(Chain([0, 1, 1, 0], np.triu(np.full((4, 4), 0.3)), [1, 1, 0, 0])).trimmed
    assert idle.size == 1
    uneven = enclosed(Chain([0, 1e-8, 1e8], [[0, 0, 0], [0, 0.5, 1e15], [0, 1e-17, 0.25]], [0, 1e8, 1e-8]))
    assert list(map(ExactCandidate(uneven.trimmed.middle).probability, [(), (2, 3)])) == list(
        map(ExactCandidate(uneven.middle).probability, [(), (2, 3)])
    )
    assert np.abs(np.log2(uneven.trimmed.middle.start)).max() < 4


def test_the_paper_form_is_known_by_its_last_dimension():
    wide = Chain([1, 0, 1], np.triu(np.ones((3, 3)), 1), [0, 0, 1])
    others = wide._replace(final=[0, 1, 1]), wide._replace(final=[0, 0, 2]), Chain(step=0)
    assert [enclosed(each).in_paper_form for each in (wide, *others)] == [True, False, False, False]


def test_a_plan_keeps_its_signs_in_long_floats():
    huge, step = 2.0**70, np.diag([1.1, 1.0, 1.1])
    candidate = FloatModel.from_arrays([huge, 1, -huge], [[0 * step, 0 * step], [step, step / 4]], [1, 1, 1])
    proved = lower_bound(
        enclosed(Chain(start=0)), IntervalModel(explicit_process(candidate)), plan(2, (1, -1)), BITS
    )
    assert 0.999 * 0.75**2 < proved <= 0.75**2


def test_the_tolerance_itself_is_within_the_tolerance():
    coin, biased = System.from_arrays([[[1]]], [[[0.5, 0.5]]]), ([1.0], [[[[0.75]], [[0.25]]]], [1.0])

    def verdict(tolerance):
        return verify(coin, biased, horizon=1, tolerance=tolerance)

    upper, least = Fraction(verdict(1).bound), Fraction(1, 10**30)
    assert [verdict(upper).verdict, verdict(upper - least).verdict] == ["verified", "undecided"]
    below = Fraction(verdict(0.5).lower_bound)
    assert [verdict(below).verdict, verdict(below - least).verdict] == ["undecided", "refuted"]
    assert 0.5 - 1e-12 < below <= 0.5 <= upper < 0.5 + 1e-12
    assert "a policy's errors at length 1 sum to 0.499 or more" in verdict(0.25).summary
    assert "a sequence of length 1 is off by 0.25" in verdict(0.2).summary


def test_printed_bounds_are_rounded_outwards():
    assert (at_least(0.12399), at_most(0.12301)) == ("0.123", "0.124")
    assert (at_least(0.1), at_most(0.1)) == ("0.1", "0.101")  # the float is above a tenth
    assert (float_below(fmpq(1, 10)), float_below(fmpq(1, 2))) == (np.nextafter(0.1, 0), 0.5)
    assert (float_above(fmpq(1, 3)), float_above(fmpq(1, 2))) == (np.nextafter(1 / 3, 1), 0.5)
    assert [at_most(bound) for bound in (2.0**-13, 2.0**-14, 2.0**20)] == ["0.000123", "6.11e-5", "1.05e+6"]
    assert [in_full(fmpq(*pair)) for pair in ((1, 4), (1234567, 10**7), (1, 3))] == [
        "0.25",
        "0.1234567",
        "1/3",
    ]
    assert between(0.5, 1) == "at least 0.5, at most 1"
    assert between(2, None) == "at least 2, and no upper bound below 2 is proved"
    assert between(2.5, None).startswith("more than 2,")
    assert float_above(fmpq(10**400)) == np.inf
    assert float_below(fmpq(10**400)) == np.finfo(float).max


@pytest.mark.parametrize(("observations", "size"), [(400, 1), (1, 100)])
def test_the_absolute_step_allows_for_long_sums(observations, size):
    ones, terms = np.ones(size), observations * size
    model = IntervalModel(
        explicit_process(FloatModel.from_arrays(ones, -np.ones((1, observations, size, size)), ones))
    )
    step = model.absolute_step(UpperBounds(ones)).values
    assert step.shape == (1, size)
    assert terms * (1 + terms * LOST) <= step.min() < terms + 1e-9


def test_the_absolute_step_keeps_the_actions_apart():
    step = enclosed(Chain([1, 1], [[1, -2], [0, 4]])).absolute_step(UpperBounds(np.array([1.0, 10])))
    assert step.values == pytest.approx(np.array([[0, 0], [21, 40]]))


@pytest.mark.parametrize(("operators", "size"), [(400, 1), (1, 100)])
def test_the_sums_of_a_plan_allow_for_any_order_of_adding(operators, size):
    model, terms = enclosed(Chain(np.ones(size), np.full((size, size), 2))), operators * size
    letters, eights = np.full((1, operators), 2), np.full((1, operators, size), 8.0)
    assert model.backward_sums(Intervals.exact(-eights), letters).radius.min() >= 8 * terms**2 * LOST
    unknown = Intervals(0 * eights, eights)
    assert model.backward_sums(unknown, letters).radius.min() >= 8 * terms * (1 + terms * LOST)


def test_rounding_a_system_allows_for_many_paths_between_two_states():
    def dynamics(targets):
        share = fmpq(-1, len(targets))
        moves = SparseMatrix.from_rows([dict.fromkeys(range(len(targets)), share)] * 2, len(targets))
        return Dynamics(moves, SparseMatrix.from_rows([{0: fmpq(1)}] * len(targets), 2), np.array(targets))

    paths, tiger = 100, load("tiger")
    system = replace(tiger, dynamics=(dynamics([0, 1]), dynamics([0] * paths + [1]), dynamics([0, 1])))
    _, block = IntervalModel.of_system(system).used_columns(range(2, 3))
    assert holds(block[0, 0], np.array([Fraction(-paths, paths + 1), Fraction(-1, paths + 1)]))
    assert block.radius[0, 0, 0] >= paths * LOST


def test_rounding_a_system_allows_for_ends_that_underflow_and_refuses_those_that_overflow():
    tiny = fmpq(1, 10**400)
    model = IntervalModel.of_system(replace(load("tiger"), start={0: tiny}, final={0: tiny}))
    assert holds(model.start[0, 0], Fraction(1, 10**400))
    assert holds(model.final[0, 0], Fraction(1, 10**400))
    with pytest.raises(ModelError, match="too large for a float"):
        IntervalModel.of_system(replace(load("tiger"), start={0: 1 / tiny}))


@pytest.mark.parametrize(("limit", "refusal"), [(11, "operator rows"), (19, "non-zero operator entries")])
def test_a_system_too_large_to_round_is_refused(limit, refusal, set_limits):
    tiger = load("tiger")  # 6 letters of 2 rows, with 20 entries
    set_limits(TABLE_ENTRIES=limit)
    with pytest.raises(LimitError, match=refusal):
        IntervalModel.of_system(tiger)


def test_trimming_leaves_alone_a_model_with_radii_or_with_nothing_to_trim():
    for chain in (Within(Chain([1, SMALL]), Chain([1, 0])), Chain([1, -1])):
        model = enclosed(chain)
        assert model.trimmed is model


def test_the_last_dimension_of_the_paper_form_counts_at_its_own_size():
    def bound(radius):
        middle = Chain([1, 0, 1 + SMALL], [[1, 0, 1], [0, 1, 1], [0, 0, 0]], [0, 0, 1])
        candidate = enclosed(Within(middle._replace(final=[0, 0, 1 + radius]), middle))
        return embedding_bound(enclosed(Chain([1, 0])), candidate, np.eye(2), 0)

    # δ₀ = SMALL and δ₁ = radius, so the drift and the last residual each add SMALL (1 + radius).
    for radius in (0, 3):
        assert bound(radius) == pytest.approx(2 * SMALL * (1 + radius) + radius)


@pytest.mark.parametrize("part", Chain._fields)
def test_a_bound_that_is_not_a_number_proves_nothing(part):
    model, wild = enclosed(Chain()), enclosed(Chain(4, 4, 4)._replace(**{part: np.finfo(float).max}))
    with np.errstate(all="ignore"):
        assert upper_bound(model, wild, alignment(), 1) == np.inf
        assert embedding_bound(model, wild, np.eye(1), 1) == np.inf
        assert lower_bound(model, wild, plan(1)) == 0


def test_a_product_allows_for_rounding_that_is_too_small_for_floats_until_it_is_multiplied():
    large, subnormal = 1e300, 1e-310 / 3
    product = enclosed(Chain(step=2 * large)).times(range(2, 3), Intervals.exact(np.array([[subnormal]])))
    assert holds(product, Fraction(large) * Fraction(subnormal))


@pytest.mark.parametrize(("huge", "bits"), [(0, None), (2.0**70, BITS)])
def test_a_plan_takes_its_steps_in_order(huge, bits):
    # The first action moves from the first state to the second, and the second action then shows it.
    operators = np.zeros((2, 2, 4, 4))
    operators[0, 0, 0, 1], operators[1, 0, 1, 1], operators[:, 0, 2:, 2:] = 1, 0.5, 1.1 * np.eye(2)
    candidate = IntervalModel(
        explicit_process(FloatModel.from_arrays([1, 0, huge, -huge], operators, [1] * 4))
    )
    first, second = plan(1)[0]._replace(actions=np.array([0])), plan(1)[0]
    assert 0.499 < lower_bound(enclosed(Chain(start=0)), candidate, [first, second], bits) <= 0.5


def test_a_plan_is_evaluated_in_long_floats_only_if_floats_leave_its_digits_in_doubt(monkeypatch):
    calls, in_balls = [], lower._signed_sum_in_balls
    monkeypatch.setattr(lower, "_signed_sum_in_balls", lambda *given: calls.append(1) or in_balls(*given))
    error = 2.0**-30
    for cancelling, expected_calls in ((0, 0), (2.0**16, 1)):
        candidate = enclosed(Chain([cancelling, 1 + error, -cancelling]))
        assert 0.999 * error < lower_bound(enclosed(Chain()), candidate, plan(1), BITS) <= error
        assert len(calls) == expected_calls


def test_the_last_subtraction_of_a_lower_bound_rounds_down(monkeypatch):
    # 1 − 2⁻⁶⁰ rounds to 1.
    difference = Intervals(np.ones((1, 1)), np.full((1, 1), 2.0**-60))
    monkeypatch.setattr(Intervals, "__sub__", lambda *_: difference)
    assert 0.999 < lower_bound(enclosed(Chain()), enclosed(Chain()), plan(1)) < 1


def test_the_radius_from_long_floats_allows_for_the_float_that_stands_for_them():
    found = lower._signed_sum_in_balls(enclosed(Chain([1, LOST, 2.0**-200])).middle, plan(1), BITS)
    assert holds(found, 1 + Fraction(LOST) + Fraction(2.0**-200))
    assert found.radius < 4 * LOST


def test_the_bound_without_an_alignment_adds_both_masses():
    model, candidate = Chain(step=2), Chain(-3, 2)
    assert_near_above(summed_masses(enclosed(model), enclosed(candidate), 2), fmpq(4 + 12), 1.001)
