"""For each term of the bounds in `rounding/bounds/`, a case in which it decides, against exact numbers."""

from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

from exactpsr import Precision, System, Uncertainty
from exactpsr.model.float_process import factored_process
from exactpsr.model.memory import START
from exactpsr.rounding.bounds.enclosure import ModelEnclosure, Range
from exactpsr.rounding.bounds.float_errors import smallest_chance, step_error
from exactpsr.rounding.bounds.history_bounds import Histories
from exactpsr.rounding.bounds.lower_bound import is_contraction, proved_rank
from exactpsr.rounding.bounds.reduction import Reduction, distance_bound, exact_weights

HALF, EPSILON = Fraction(1, 2), Fraction(1, 2**52)
# Its nearest float is 1, so every step errs in the same direction.
NEARLY_1 = 1 - EPSILON / 5
EVERY_HISTORY = ((),)


def hmm(T, O, start):
    return System.from_arrays([T], [O], start)


def coin(heads):
    return hmm([[1]], [[heads, 1 - heads]], [1])


def two_coins(first, second, start=(HALF, HALF)):
    return hmm([[1, 0], [0, 1]], [[first, 1 - first], [second, 1 - second]], start)


def exact(number):
    return fmpq(*Fraction(number).as_integer_ratio())


def bounds(system, terms, goal, memory=EVERY_HISTORY, any_start=False):
    histories = Histories(system, factored_process(system), memory, any_start)
    return histories.bounds([{test: exact(value) for test, value in terms.items()}], np.array([goal]))


def test_the_error_of_a_step_follows_its_longest_sum():
    assert step_error(coin(HALF)) == 5 * EPSILON
    fan_out = hmm([[Fraction(1, 3)] * 3, [0, 1, 0], [0, 0, 1]], [[1]] * 3, [1, 0, 0])
    fan_in = hmm([[1, 0, 0]] * 3, [[1]] * 3, [1, 0, 0])
    many_arrivals = System.from_operators([1], [[[Fraction(1, 3)]]] * 3)
    assert step_error(fan_out) == step_error(fan_in) == step_error(many_arrivals) == 7 * EPSILON


def test_the_smallest_chance_is_a_product_of_all_three_tables():
    system = hmm([[0.25, 0.75], [0, 1]], [[0.125, 0.875], [1, 0]], [0.0625, 0.9375])
    assert smallest_chance(system) == 2.0**-9
    assert smallest_chance(System.from_arrays([[[1]]] * 2, [[[0.25, 0.75]], [[0.5, 0.5]]])) == 0.25


def two_tracks(length):
    """Two tracks look alike for `length` steps. Then one shows 1 and the other 2, each with chance 1/2."""
    size = 2 * (length + 2)
    T = [np.eye(size, dtype=int)[state + 2 if state < size - 2 else size - 1] for state in range(size)]
    return hmm(T, [[1, 0, 0]] * (size - 2) + [[0, 1, 0], [0, 0, 1]], [HALF, HALF] + [0] * (size - 2))


@pytest.mark.parametrize("length", [0, 1, 40])
def test_a_split_ending_counts_as_a_history_of_its_own(length):
    # Only the history of exactly `length` steps gives the test a chance, and only its states give more.
    found = bounds(two_tracks(length), {(1,): 1}, goal=0.6)
    assert 0.5 <= found.upper[0] < 0.5 + 1e-12 and 1 <= found.in_every_state[0] < 1 + 1e-12
    assert found.whole == [(0,) * steps for steps in range(length + 1)]


def test_splitting_stops_where_it_cannot_help():
    system = two_tracks(3)
    met, hopeless = (bounds(system, {(1,): -1}, goal) for goal in (1, 0.4))
    assert (met.whole, met.endings) == ([], [()]) and 1 <= met.upper[0] < 1 + 1e-12
    assert hopeless.endings[0] == (0, 0, 0) and hopeless.upper[0] >= 1
    assert bounds(system, {(1,): 1}, 0.6, any_start=True).upper[0] >= 1


def test_endings_that_are_left_when_the_work_is_spent_still_count(monkeypatch):
    monkeypatch.setattr("exactpsr.rounding.bounds.history_bounds._MAX_SPLITS", 2)
    found = bounds(two_tracks(5), {(1,): 1}, goal=0.6)
    assert len(found.whole) == 2 and found.upper[0] >= 1


def test_only_the_states_and_histories_in_scope_count():
    system, tails = two_coins(Fraction(1, 4), 1, start=(1, 0)), {(1,): 1, (): Fraction(-3, 4)}
    assert bounds(system, tails, 0).upper[0] < 1e-13 < 0.75 <= bounds(system, tails, 0).in_every_state[0]
    assert bounds(system, tails, 0, any_start=True).upper[0] >= 0.75
    # The second coin never shows tails.
    assert bounds(system, tails, 0, memory=((1,),), any_start=True).upper[0] < 1e-13
    # A start-up memory is one history: here heads, after which the first coin has the chance 1/5.
    first = bounds(two_coins(Fraction(1, 4), 1), {(1,): 1}, 0, memory=((START, 0, 0),))
    assert 0.15 <= first.upper[0] < 0.15 + 1e-13 and (first.endings, first.whole) == ([], [(0,)])


@pytest.mark.parametrize("length", [1, 1000])
def test_floats_err_with_the_length_of_a_test(length):
    found = bounds(coin(NEARLY_1), {(): 1000, (0,) * length: -1000}, goal=1)
    assert min(found.upper[0], found.in_every_state[0]) >= 1000 * (1 - NEARLY_1**length)


@pytest.mark.parametrize("length", [1, 500])
def test_floats_err_with_the_length_of_an_ending(length):
    # The first action tells nothing, as far as floats can see. The second shows the state.
    O = [[[1, 0], [NEARLY_1, 1 - NEARLY_1]], [[1, 0], [0, 1]]]
    system = System.from_arrays([[[1, 0], [0, 1]]] * 2, O, [HALF, HALF])
    found = bounds(system, {(2,): 1000, (3,): -1000}, goal=1, memory=((START, *(0, 0) * length),))
    assert found.upper[0] >= 1000 * (1 - NEARLY_1**length) / (1 + NEARLY_1**length)


@pytest.mark.parametrize(("tests", "test_length", "ending"), [(1, 0, 0), (64, 6, 0), (2, 50, 0), (2, 1, 50)])
def test_the_allowance_for_floats_is_that_of_the_proof(tests, test_length, ending):
    system = two_coins(1, 1)
    words = [tuple(map(int, f"{number:050b}"))[50 - test_length :] for number in range(tests)]
    found = bounds(system, dict.fromkeys(words, 8), goal=9, memory=((START, *(0, 0) * ending),))
    of_sum = 2 * test_length * 5 * EPSILON + (tests + 2 * 2 + 4) * EPSILON
    allowance = 8 * (of_sum + 4 * ending * 5 * EPSILON)
    assert found.slack[0] == pytest.approx(2 * allowance, rel=1e-9, abs=0)
    assert 8 + allowance <= found.upper[0] <= 8 + 2 * allowance
    assert 8 + 8 * of_sum <= found.in_every_state[0] <= 8 + 16 * of_sum


def test_the_allowance_is_that_of_the_proof_for_the_largest_state_and_the_longest_sum():
    system = two_coins(1, 0)
    histories = Histories(system, factored_process(system), EVERY_HISTORY, any_start=False)
    found = histories.bounds([{(0,): fmpq(1)}, {(0,): fmpq(1), (1,): fmpq(1, 2)}], np.ones(2))
    assert found.slack == pytest.approx([2 * (2 * 5 + 2 + 2 * 2 + 4) * EPSILON] * 2, rel=1e-9, abs=0)


def test_endings_count_that_only_some_states_can_take():
    assert bounds(two_coins(1, 0), {(1,): 1}, 2, memory=((1,),)).upper[0] >= 1


def test_underflow_never_makes_a_rare_ending_look_impossible():
    rare = two_coins(Fraction(1, 10**70), 0, start=(1, 0))
    assert 1 <= bounds(rare, {(): 1}, 2, memory=((0, 0),)).upper[0] < 2
    assert bounds(rare, {(): 1}, 2, memory=((0, 0) * 5,)).upper[0] == np.inf
    # The last step is safe alone, but the one before it is far rarer.
    uneven = hmm(
        [[1]], [[Fraction(1, 10**250), Fraction(1, 10**80), 1 - Fraction(10**170 + 1, 10**250)]], [1]
    )
    assert bounds(uneven, {(): 1}, 2, memory=((0, 0, 0, 1),)).upper[0] >= 1
    # After six steps that each have the chance 1e-70, the last state is certain.
    tiny = Fraction(1, 10**70)
    T = [[tiny * (j == i + 1) + (1 - tiny) * (j == 7) for j in range(8)] for i in range(6)]
    T += [[0] * 6 + [1, 0], [0] * 7 + [1]]
    chain = hmm(T, [[1, 0, 0]] * 6 + [[0, 0, 1], [0, 1, 0]], [1] + [0] * 7)
    found = bounds(chain, {(2,): 1}, goal=0.5)
    assert found.upper[0] >= 1 and max(map(len, found.endings)) < 3


def test_one_ending_that_is_too_rare_spoils_the_bound_of_its_whole_memory():
    rare = two_coins(Fraction(1, 10**70), 0, start=(1, 0))
    assert bounds(rare, {(): 1}, 2, memory=((0, 1), (0, 0) * 5)).upper[0] == np.inf


def test_an_ending_is_tested_for_underflow_in_the_order_of_its_steps():
    # Only the first step can show 1. A 2 is so rare that five of them underflow.
    tiny = Fraction(1, 10**70)
    T = [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    system = hmm(T, [[1, 0, 0], [0, 1, 0], [1 - tiny, 0, tiny]], [1, 0, 0])
    assert bounds(system, {(): 1}, 2, memory=((0, 1, *(0, 2) * 5, 0, 0),)).upper[0] == np.inf
    assert bounds(system, {(): 1}, 2, memory=((0, 1, *(0, 2) * 5, 0, 1),)).upper[0] == 0


def test_underflow_is_judged_by_an_ending_s_chances_and_not_by_its_sums():
    tiny = Fraction(1, 10**70)
    T = [[tiny * (j == i + 1) + (1 - tiny) * (j == 7) for j in range(8)] for i in range(6)]
    T += [[0] * 6 + [1, 0], [0] * 7 + [1]]
    chain = hmm(T, [[1, 0, 0]] * 6 + [[0, 0, 1], [0, 1, 0]], [1] + [0] * 7)
    found = bounds(chain, {(2,): -1}, goal=0.5)
    assert found.upper[0] >= 1 and max(map(len, found.endings)) < 3


def test_an_ending_s_steps_are_taken_in_their_order():
    # Each step shows the state that it enters, and only the last state leads on to itself.
    T = [[HALF, HALF, 0], [HALF, 0, HALF], [0, 0, 1]]
    system = hmm(T, np.eye(3, dtype=int), [1, 0, 0])
    for ending, chance in (((0, 0, 0, 1), 0.5), ((0, 1, 0, 0), 0), ((0, 1, 0, 2), 1), ((0, 0, 0, 2), 0)):
        assert chance <= bounds(system, {(2,): 1}, 2, memory=(ending,)).upper[0] < chance + 1e-12


def test_a_start_up_memory_keeps_its_first_action():
    # The first action shows nothing, and the second shows the state.
    system = System.from_arrays([[[1, 0], [0, 1]]] * 2, [[[1, 0], [1, 0]], [[1, 0], [0, 1]]], [HALF, HALF])
    assert 0.5 <= bounds(system, {(2,): 1}, 0, memory=((START, 0, 0),)).upper[0] < 0.5 + 1e-12


def test_an_ending_counts_for_every_sum_even_if_the_first_is_zero_after_it():
    system = two_tracks(1)
    histories = Histories(system, factored_process(system), EVERY_HISTORY, any_start=False)
    # The first sum has the goal that it meets only by splitting, and the second is 1 where the first is 0.
    found = histories.bounds([{(1,): fmpq(1)}, {(2,): fmpq(1)}], np.array([0.6, 2]))
    assert found.upper[0] < 0.6 and found.upper[1] >= 1


def test_a_memory_that_cannot_occur_has_the_bound_0():
    found = bounds(coin(1), {(): 1}, 0, memory=((1,),))
    assert (found.upper[0], found.endings) == (0, [])


def test_the_allowance_grows_with_all_the_terms_of_a_sum():
    found = bounds(coin(1), {(): 1, (0,): -1}, goal=1)
    assert found.upper[0] == pytest.approx(2 * (2 * 5 + 2 + 2 + 4) * EPSILON, rel=1e-9, abs=0)


def enclosure(system, any_start=False, **tables):
    parts = [tables.get(name, Uncertainty()) for name in ("start", "transitions", "emissions")]
    return ModelEnclosure(system, Precision(*parts, 6), any_start)


RADIUS = Fraction(1, 10**4)
ABSOLUTE, RELATIVE = Uncertainty(absolute=exact(RADIUS)), Uncertainty(relative=exact(RADIUS))
WITH_ZEROS = ABSOLUTE._replace(zeros=True)


@pytest.mark.parametrize("length", [1, 200])
@pytest.mark.parametrize("table", ["transitions", "emissions"])
@pytest.mark.parametrize("uncertainty", [ABSOLUTE, RELATIVE, WITH_ZEROS])
def test_a_range_is_that_of_the_extreme_models(length, table, uncertainty):
    moved = RADIUS * (1 if table == "transitions" or uncertainty is RELATIVE else Fraction(4, 3))
    low, high = (2 * (Fraction(3, 4) * (1 + sign * moved)) ** length for sign in (-1, 1))
    within = enclosure(coin(Fraction(3, 4)), **{table: uncertainty})
    for sign in (1, -1):
        found = within.range_of_sum({(0,) * length: fmpq(2 * sign)})
        least, most = sorted(sign * end[0] for end in found)
        assert low * (1 - 1e-10) < least <= low and high <= most < high * (1 + 1e-10)


@pytest.mark.parametrize("length", [1, 100])
@pytest.mark.parametrize("zeros", [False, True])
def test_a_range_allows_for_floats(length, zeros):
    # The nearest floats are above the first chance and below the second.
    for heads in (NEARLY_1, 1 - EPSILON * Fraction(3, 10)):
        within = enclosure(coin(heads), transitions=Uncertainty(zeros=zeros))
        low, high = within.range_of_sum({(0,) * length: fmpq(1)})
        margin = 30 * length * EPSILON
        assert 1 - 2 * margin < low[0] <= 1 - margin and 1 + margin <= high[0] < 1 + 3 * margin


def test_rounded_zeros_may_hide_a_way_in_either_direction():
    system = two_coins(1, 0, start=(1, 0))
    for uncertainty, hidden in ((ABSOLUTE, 0), (WITH_ZEROS, RADIUS)):
        for table in ("transitions", "emissions"):
            within = enclosure(system, **{table: uncertainty})
            assert within.range_of_sum({(1,): fmpq(1)}).high[0] == pytest.approx(hidden, rel=1e-9, abs=1e-100)
        for table, history in (("start", (0,)), ("transitions", (0, 1))):
            within = enclosure(system, **{table: uncertainty})
            radii = within.radii(
                lambda process, within=within, history=history: within.history_vectors(process, [history])
            )
            assert radii[0, 1] == pytest.approx(hidden, rel=1e-9, abs=1e-100)


def test_rounded_zeros_widen_a_range_by_the_whole_vector():
    within = enclosure(two_coins(1, 1, start=(HALF, HALF)), transitions=WITH_ZEROS)
    high = within.range_of_sum({(0, 0): fmpq(1)}).high
    joint = within.history_vectors(within.widened, [(0, 0, 0)])
    assert [*high, *2 * joint[0]] == pytest.approx([(1 + 2 * RADIUS) ** 2] * 4, rel=1e-12)


def test_rounded_zeros_count_in_a_table_that_is_held_sparse():
    size = 520
    system = hmm(np.eye(size, dtype=int), [[1, 0]] * (size - 1) + [[0, 1]], [1] + [0] * (size - 1))
    within = enclosure(system, transitions=WITH_ZEROS)
    assert not isinstance(within.model.operators.dynamics[0].transitions, np.ndarray)
    # From the first state, rounding may hide a way into each of the others.
    radii = within.radii(lambda process: process.outcomes([(0,), (1,)]))
    assert radii[:, 0] == pytest.approx([(size - 1) * RADIUS, RADIUS], rel=1e-6)
    radii = within.radii(lambda process: within.history_vectors(process, [(0, 0), (0, 1)]))
    assert (radii[0, 1], radii[1, -1]) == pytest.approx([RADIUS, RADIUS], rel=1e-6)
    high = enclosure(system, transitions=ABSOLUTE).range_of_sum({(0,): fmpq(1)}).high
    assert high[0] == pytest.approx(1 + RADIUS, rel=1e-9)


def test_the_full_sums_over_rounded_zeros_widen_a_range():
    # One action has an arrival for each of 30 observations.
    operators = [[[[1]], *[[[0]]] * 29], [[[Fraction(1, 30)]]] * 30]
    system = System.from_operators([1], operators)
    plain, with_zeros = (
        enclosure(system, transitions=Uncertainty(zeros=z)).widened.start[0] for z in (False, True)
    )
    assert with_zeros - plain == 4 * 30 * EPSILON


def test_a_range_of_a_chance_below_its_rounding_holds_zero():
    assert enclosure(coin(RADIUS / 10), emissions=ABSOLUTE).range_of_sum({(0, 0): fmpq(1)}).low[0] <= 0


def test_a_range_allows_for_each_term_of_a_sum():
    # Each of the 64 tests has the chance 1/64.
    terms = {tuple(map(int, f"{number:06b}")): fmpq(1) for number in range(64)}
    within = enclosure(coin(HALF))
    (one_low,), (one_high,) = within.range_of_sum({(0,) * 6: fmpq(64)})
    (low,), (high,) = within.range_of_sum(terms)
    assert (one_low - low, high - one_high) == pytest.approx([63 * EPSILON] * 2, rel=0.1, abs=0)


def test_a_range_survives_underflow():
    low, high = enclosure(coin(Fraction(1, 10**200))).range_of_sum({(0, 0): fmpq(10) ** 100})
    assert low[0] <= 0 and high[0] >= 1e-300
    rare = enclosure(coin(Fraction(1, 10**130)))
    low, high = rare.range_of_sum({(0,): fmpq(10) ** 100})
    assert low[0] <= 1e-30 <= high[0]
    assert rare.radii(lambda process: process.outcomes([(0, 0, 0)]))[0, 0] > 0


def test_a_sum_of_one_term_allows_for_its_coefficient_and_its_product():
    (low,), (high,) = enclosure(coin(HALF)).range_of_sum({(): fmpq(1)})
    assert (1 - low, high - 1) == (5 * EPSILON, 5 * EPSILON)


def test_a_signed_model_errs_by_the_sizes_of_its_terms():
    # The chance of the first observation is 3 - 5/2.
    signed = System.from_operators([1, 0], [[[3, "-5/2"], [0, "1/2"]], [["1/2", 0], [0, "1/2"]]])
    for table in ("start", "transitions"):  # the final vector is rounded like the start
        low, high = enclosure(signed, **{table: RELATIVE}).range_of_sum({(0,): fmpq(1)})
        assert (0.5 - low[0], high[0] - 0.5) == pytest.approx([5.5 * RADIUS] * 2)


def test_zero_is_excluded_only_if_no_belief_within_the_rounding_gives_it():
    within = enclosure(two_coins(1, 0), start=ABSOLUTE)

    def excludes(low, high, history=(0,)):
        return within.excludes_zero(history, Range(np.array(low), np.array(high)))

    for sign in (1, -1):
        assert excludes(*[[sign, -sign * (1 - 5e-4)]] * 2) and not excludes(*[[sign, -sign * (1 - 3e-4)]] * 2)
    assert excludes([1e-30, 0], [1, 1]) and not excludes([0, 0], [1, 1]) and not excludes([-1, -1], [0, 0])
    assert excludes([1, -1], [1, 1], history=(0, 0))


def test_a_sum_that_cancels_only_in_exact_numbers_holds_zero():
    terms = {(0,): fmpq(1, 10), (1,): fmpq(1, 10), (): fmpq(-1, 10)}
    for sign in (1, -1):
        low, high = enclosure(coin(HALF)).range_of_sum({(): fmpq(sign, 10)})
        assert Fraction(sign, 10) - EPSILON < low[0] < Fraction(sign, 10) < high[0]
    low, high = enclosure(coin(Fraction(1, 3))).range_of_sum(terms)
    assert -1e-14 < low[0] < 0 < high[0] < 1e-14


def rank_of(within):
    histories = [(0,), (1,)] if within.any_start else [(0,), (0, 0), (0, 1)]
    return proved_rank(within, histories, [(), (0,), (1,)])


@pytest.mark.parametrize(
    ("build", "table", "uncertainty"),
    [
        (lambda gap: two_coins(HALF - gap, HALF + gap), "emissions", ABSOLUTE),
        (lambda gap: two_coins(HALF / (1 + gap), HALF / (1 - gap / 2)), "emissions", RELATIVE),
        (lambda gap: two_coins(1, 0, start=(1 - gap, gap)), "start", ABSOLUTE),
        (lambda gap: hmm([[1 - gap, gap], [0, 1]], [[1, 0], [0, 1]], [1, 0]), "transitions", ABSOLUTE),
        (
            lambda gap: hmm([[1, 0], [1 - 2 * gap, 2 * gap]], [[1, 0], [0, 1]], [0, 1]),
            "transitions",
            WITH_ZEROS,
        ),
    ],
)
def test_a_rank_is_not_proved_if_the_rounding_of_one_table_can_lower_it(build, table, uncertainty):
    assert rank_of(enclosure(build(RADIUS), **{table: uncertainty})) == 1
    assert rank_of(enclosure(build(1000 * RADIUS), **{table: uncertainty})) == 2


def test_the_proved_rank_is_at_most_that_of_the_sequences():
    coins = enclosure(two_coins(1, 0), any_start=True, emissions=ABSOLUTE)
    assert (proved_rank(coins, [(0,)], [(), (0,)]), rank_of(coins)) == (1, 2)
    assert rank_of(enclosure(coin(Fraction(1, 3)))) == 1
    assert proved_rank(enclosure(coin(RADIUS), emissions=ABSOLUTE), [(0, 0)], [(0,)]) == 0


@pytest.mark.parametrize(("length", "rank"), [(1, 2), (20, 2), (200, 1)])
def test_the_rounding_of_every_step_of_a_long_sequence_counts(length, rank):
    within = enclosure(two_coins(1, 0), transitions=Uncertainty(relative=fmpq(1, 200)))
    assert proved_rank(within, [(0,), (0, *(0,) * length)], [(), (0,) * length]) <= rank
    assert proved_rank(within, [(0,), (0, 0)], [(), (0,)]) == 2


def test_a_contraction_is_judged_by_its_spectral_radius():
    assert is_contraction(np.array([[0.1, 50], [1e-3, 0.1]])) and is_contraction(np.array([[0.99]]))
    assert is_contraction(np.array([[0.5, 0], [0, 0]]))
    # The test allows for the rounding of its own product.
    assert not is_contraction(np.array([[1 - 2.0**-52]]))
    for radius_1 in ([[1.0]], [[0.5, 0.5], [0.5, 0.5]], [[0, 4], [0.25, 0]], [[0.1, 0], [0, 1]]):
        assert not is_contraction(np.array(radius_1))


def assert_distance_bound(original, reduced, weights, total):
    """The bound is that of the theorem for σ = `total`, apart from its three digits and floats."""
    bound = distance_bound(original, reduced, np.arange(len(weights)), np.array(weights, dtype=float))
    assert total / (1 - total) <= bound <= 1.01 * total / (1 - total) + 1e-12


@pytest.mark.parametrize("gap", [Fraction(1, 10**7), Fraction(1, 500), EPSILON / 16])
def test_the_distance_gathers_the_errors_of_all_observations_at_every_step(gap):
    assert_distance_bound(coin(HALF + gap), coin(HALF), [[1]], 100 * 2 * gap)


def test_the_distance_is_that_of_the_worst_state_and_action():
    gap = Fraction(1, 10**5)
    O = [[[HALF, HALF]] * 2, [[HALF, HALF], [HALF - gap, HALF + gap]]]
    original = System.from_arrays([[[1, 0], [0, 1]]] * 2, O, [HALF, HALF])
    reduced = System.from_arrays([[[1]]] * 2, [[[HALF, HALF]]] * 2)
    assert_distance_bound(original, reduced, [[1], [1]], 200 * gap)


def test_the_distance_gathers_the_errors_of_all_next_states():
    gap, O = Fraction(1, 10**5), [[1], [1]]
    original = hmm([[HALF + gap, HALF - gap], [0, 1]], O, [1, 0])
    assert_distance_bound(original, hmm([[HALF, HALF], [0, 1]], O, [1, 0]), np.eye(2), 200 * gap)


@pytest.mark.parametrize("gap", [Fraction(1, 1000), Fraction(1, 5)])
def test_the_distance_counts_the_start_once(gap):
    assert_distance_bound(two_coins(1, 0), two_coins(1, 0, (HALF + gap, HALF - gap)), np.eye(2), 2 * gap)


def test_a_distance_of_1_or_more_is_no_bound():
    assert distance_bound(coin(HALF + Fraction(1, 399)), coin(HALF), np.arange(1), np.ones((1, 1))) is None


def test_the_allowance_for_floats_grows_with_the_weights():
    # The third coin is 3 times the first less 2 times the second, but for the state that it leaves.
    original = hmm([[1, 0, 0], [1, 0, 0], [1, 0, 0]], [[HALF, HALF]] * 3, [1, 0, 0])
    reduced = hmm([[1, 0], [1, 0]], [[HALF, HALF]] * 2, [1, 0])
    bound = distance_bound(original, reduced, np.arange(3), np.array([[1.0, 0], [0, 1], [3, -2]]))
    assert bound == pytest.approx(101 * (7 + 2 * 2 + 2) * EPSILON * 5**2, rel=0.002, abs=0)


def test_the_reward_error_is_that_of_the_best_linear_function_of_the_weights():
    # The last state cannot be reached, and the two before it act as the first two.
    T, O = np.eye(5, dtype=int), [[1, 0], [0, 1], [1, 0], [0, 1], [0, 1]]
    original = System.from_arrays([T], [O], [Fraction(1, 4)] * 4 + [0], rewards=[[2, 7, 5, 7, 100]])
    weights = np.vstack([np.eye(2)] * 2)
    reduction = Reduction(two_coins(1, 0), 0.0, np.arange(4), np.arange(2), weights, original)
    assert reduction.reward_error() == fmpq(3, 2)


def test_exact_weights_sum_to_1_and_keep_their_zeros():
    weights = exact_weights(np.array([0.1, 0, -0.7, 1.6]))
    assert sum(weights.values()) == 1 and list(weights) == [0, 2, 3]
    assert (weights[0], weights[2]) == (exact(0.1), exact(-0.7))
