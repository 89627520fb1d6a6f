"""The bounds hold whatever the candidate, and whatever the searches hand them."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from float_cases import brute_force_distance, mixed, padded, paper_form, psr
from hypothesis import given, settings
from hypothesis import strategies as st

from exactpsr import FloatModel, System, analyze, verify
from exactpsr.builders.candidates import LINEAR, as_float_model
from exactpsr.model.float_process import explicit_process
from exactpsr.model.predictions import prediction
from exactpsr.testing import rewritings, systems
from exactpsr.verification.bounds.embedding import embedding_bound
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.bounds.lower import PlanStep, lower_bound
from exactpsr.verification.bounds.upper import (
    Alignment,
    FloatSubspace,
    output_bound,
    upper_bound,
)
from exactpsr.verification.search.alignment import Aligner

small_systems = systems(max_states=3, max_actions=2, max_observations=2)
seeds = st.integers(0, 2**32 - 1)
exact = np.vectorize(Fraction, otypes=[object])


@st.composite
def cases(draw):
    """A system, a candidate that is right or wrong by any amount, and a horizon."""
    system, seed = draw(small_systems), draw(seeds)
    hidden = FloatModel.from_system(draw(rewritings(system, min_changes=0, max_changes=2)))
    model = draw(st.sampled_from([hidden, psr(system), psr(system, 1), padded(psr(system), 1, 1, 0.3, seed)]))
    if draw(st.booleans()):
        model = mixed(model, seed)
    part = draw(st.sampled_from(["operators", "initial", "final"]))
    values, random = getattr(model, part), np.random.default_rng(seed)
    noise = random.normal(size=values.shape) * (random.random(values.shape) < draw(st.sampled_from([1, 0.2])))
    size = draw(st.sampled_from([1e-6, 0, 1e-15, 1e-9, 1e-3, 1]))
    return system, replace(model, **{part: values + size * noise}), draw(st.integers(1, 4))


def linear(model):
    return IntervalModel(explicit_process(model))


@settings(max_examples=80)
@given(cases(), st.sampled_from([Fraction(999, 1000), Fraction(1, 2), 1, 2, 100]), st.booleans())
def test_the_true_distance_lies_between_the_bounds(case, factor, as_sparse):
    system, candidate, horizon = case
    distance = brute_force_distance(system, candidate, horizon)
    with pytest.MonkeyPatch.context() as patch:
        if as_sparse:
            patch.setattr("exactpsr.model.float_operators._MAX_ALWAYS_DENSE", 0)
            patch.setattr("exactpsr.model.float_operators._SPARSE_COST", 1)
        verdict = verify(system, candidate, horizon=horizon, tolerance=distance * factor)
    assert verdict.lower_bound <= distance <= (verdict.bound or np.inf)
    assert verdict.bound is None or verdict.bound <= max(2, distance * factor)
    assert verdict.verdict != ("verified" if distance * factor < distance else "refuted")


@settings(max_examples=25)
@given(cases())
def test_every_guess_gives_a_valid_bound(case):
    system, candidate, horizon = case
    aligner = Aligner(system, IntervalModel.of_system(system), linear(candidate), horizon)
    with np.errstate(all="ignore"):
        bounds = [*aligner.quick_bounds(), *aligner.fitted_bounds()]
    assert min(bounds) >= brute_force_distance(system, candidate, horizon)


@settings(max_examples=40)
@given(small_systems, seeds, st.booleans(), st.sampled_from([0, 1e-9, 1e-2, 1]), st.integers(1, 3))
def test_the_sparse_bound_holds_and_is_near_the_noise(system, seed, as_paper, noise, horizon):
    random, hidden = np.random.default_rng(seed), FloatModel.from_system(system)
    parts = paper_form(hidden) if as_paper else {key: vars(hidden)[key] for key in LINEAR}
    key = random.choice(sorted(parts))
    parts[key] = parts[key] + noise * random.normal(size=parts[key].shape)
    candidate, model = as_float_model(parts), IntervalModel.of_system(system)
    bound = embedding_bound(model, linear(candidate), np.eye(model.size), horizon)
    assert brute_force_distance(system, candidate, horizon) <= bound
    assert noise > 1e-9 or bound < 1e-6
    assert embedding_bound(model, linear(candidate), np.eye(model.size) / 2, horizon) == np.inf


@settings(max_examples=25)
@given(small_systems, st.sampled_from([Fraction(9, 10), 50]), st.booleans())
def test_bounds_hold_for_an_exact_candidate(system, factor, as_psr):
    arrays = system.to_arrays()
    other = System.from_arrays(**dict(arrays) | {"O": (arrays["O"] * 999 + arrays["O"][:, :, ::-1]) / 1000})
    words = [system.alphabet.steps(word) for word in product(range(len(system.alphabet)), repeat=2)]
    distance = max(
        sum(abs(system.predict(w) - other.predict(w)) for w in words if w[0][0] == w[1][0] == action)
        for action in system.actions
    )
    candidate = analyze(other, memory=0).psr if as_psr else other
    verdict = verify(system, candidate, horizon=2, tolerance=distance * factor)
    assert distance <= (np.inf if verdict.bound is None else verdict.bound)
    assert not (verdict and distance * factor < distance)


def random_subspace(random, size):
    order, count = random.permutation(size), random.integers(size + 1)
    return FloatSubspace(
        order[:count], order[count:], random.normal(size=(count, size - count)) * random.choice([0, 1])
    )


@given(cases(), seeds)
def test_senseless_guesses_give_valid_bounds(case, seed):
    system, candidate, horizon = case
    random, model, size = np.random.default_rng(seed), IntervalModel.of_system(system), len(candidate.initial)
    beliefs = random_subspace(random, model.size)
    free, lifted = len(beliefs.free), random.integers(min(len(beliefs.free), size) + 1)
    shapes = (free, size), (lifted, free), (size - lifted, size)
    alignment = Alignment(beliefs, *(random.normal(size=shape) for shape in shapes))
    distance, both = brute_force_distance(system, candidate, horizon), model.minus(linear(candidate))
    assert upper_bound(model, linear(candidate), alignment, horizon) >= distance
    assert output_bound(both, random_subspace(random, both.size), horizon) >= distance


@given(cases(), seeds, st.sampled_from([1, 1e7]))
def test_a_plan_proves_its_exact_value_and_no_more(case, seed, skew):
    system, candidate, horizon = case
    random, (actions, observations, size, _) = np.random.default_rng(seed), candidate.operators.shape
    # A skewed basis makes entries cancel, so that floats cannot evaluate the plan.
    candidate = candidate.in_basis(np.eye(size) + skew * np.eye(size, k=size - 1))
    widths = [1, *random.integers(1, 4, horizon - 1), 1]
    stages = [
        PlanStep(
            random.integers(actions, size=here),
            random.integers(ahead, size=(here, observations)),
            np.where(random.random((here, observations)) < 0.5, -1, 1),
        )
        for here, ahead in pairwise(widths)
    ]
    operators = exact(candidate.operators).reshape(-1, size, size)

    def value(word, node, state):
        if len(word) == horizon:
            true = prediction(system, word)
            return Fraction(int(true.p), int(true.q)) - state @ exact(candidate.final)
        stage = stages[len(word)]
        branches = zip(
            *(x[node].tolist() for x in (stage.letters, stage.successors, stage.signs)), strict=True
        )
        return sum(
            sign * value((*word, step), ahead, state @ operators[step]) for step, ahead, sign in branches
        )

    true = abs(value((), 0, exact(candidate.initial)))
    proved = lower_bound(IntervalModel.of_system(system), linear(candidate), stages, bits=300)
    assert 0.99 * true - 1e-12 <= proved <= true
