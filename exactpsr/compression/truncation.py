"""Smaller float models, made by keeping a model's leading directions, and bounds on their distance.

A *direction* is a combination of the tests' outcome vectors. The leading ones come from a singular value
decomposition of the tests' predictions, in some states or beliefs. Nothing here has to be right:
`verification` proves the bounds of whatever model it is given.

The *distance* of two models is their summed difference over all sequences of one length, at the worst policy
and length up to the horizon. A model's numbers may look rounded. Then it has a rank *as written*, which takes
them literally, and perhaps a *reduced model*: an exact one of lower rank, from which they probably came.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.intervals import has_ieee_arithmetic
from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.algebra.sparse import Floats, exact_value, nearest_float
from exactpsr.compression.factors import Factor
from exactpsr.compression.spectrum import default_length
from exactpsr.compression.steps import WeightedStep, grown
from exactpsr.errors import LimitError
from exactpsr.model.blocks import rounded
from exactpsr.model.float_arrays import require_float_sizes
from exactpsr.model.float_process import explicit_process
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem, reachable_states, require_hidden_states, require_numbers
from exactpsr.progress import announce
from exactpsr.rounding.analysis import analysed_model
from exactpsr.rounding.bounds.reduction import BOUND_HORIZON
from exactpsr.structure.analysis import uncertified_search
from exactpsr.verification.bounds.figures import LARGEST_DISTANCE, between, float_below
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.bounds.upper import Alignment, FloatSubspace, upper_bound
from exactpsr.verification.distance import Comparison, require_distance_sizes
from exactpsr.verification.judgements import Question
from exactpsr.verification.search.plans import summed_errors
from exactpsr.verification.search.sampling import SampledRuns
from exactpsr.verification.search.sequences import SequenceErrors

# How much the states count beside sampled beliefs. Beliefs predict best, and states keep the model stable.
# Both are tried: on the standard benchmarks, either can give half the squared error of the other, or less.
_STATE_WEIGHTS = (1e-5, 1e-2)
# A bound this small is only the rounding of floats, so no search can improve on it.
_MAX_ROUNDING_BOUND = fmpq(1, 10**10)
# Ranks are tried for a tolerance while actions × observations × states × rank² is below this: seconds each.
_MAX_TRIAL_WORK = 3e9
# After so many trials the stride between ranks doubles, so small ranks are all tried and large ones reached.
_TRIALS_PER_STRIDE = 4
# Finding the directions may take this share of a spectrum's limit, since measuring the model comes on top.
_SHARE_OF_SPECTRUM_WORK = 0.25
# `verify` may find a better embedding than a model's own, but seldom improves the bound by a larger factor.
_MAX_GAIN_FROM_SEARCH = 2


class Truncation(NamedTuple):
    """A float model whose distance up to `horizon` is proved to be between `lower_bound` and `bound`."""

    model: FloatSystem
    horizon: int
    lower_bound: float
    bound: float | None
    # No direction was dropped.
    is_whole: bool


def truncated_to_rank(system: LinearSystem, rank: int, horizon: int) -> Truncation:
    """A model of at most `rank` dimensions, with its bounds. It is the first of these that applies:

    - the whole PSR, if it fits;
    - the reduced model, if it fits and its bound is as good as that of the next item;
    - the truncation that counts all states alike, if it has an upper bound;
    - whichever truncation predicts best on sampled runs.
    """
    truncator = _Truncator(system, horizon)
    if rank >= truncator.written.rank:
        return truncator.measured(rounded(truncator.written.psr))
    smaller = truncator.truncated(truncator.for_states, rank)
    bound = truncator.quick_bound(smaller)
    if reduced := truncator.reduced(rank, bound):
        return truncator.measured(reduced)
    if bound <= LARGEST_DISTANCE:
        return truncator.measured(smaller.model)
    # A bound above the largest possible distance says nothing, so the choice is left to sampled runs.
    others = [truncator.truncated(directions, rank) for directions in truncator.for_beliefs()]
    return truncator.best_predictor([smaller, *others])


def truncated_to_tolerance(system: LinearSystem, tolerance: fmpq, horizon: int) -> Truncation:
    """The smallest model found that `verify` proves to be within the tolerance."""
    truncator = _Truncator(system, horizon)
    for model in truncator.promising(nearest_float(tolerance)):
        truncation = truncator.measured(model)
        if truncation.bound is not None and exact_value(truncation.bound) <= tolerance:
            return truncation
    raise LimitError(
        f"no float model is proved to be within {nearest_float(tolerance):g}: with every dimension kept, the "
        f"distance up to horizon {horizon} is {between(truncation.lower_bound, truncation.bound)}",
        "give a larger --tolerance, or export the exact PSR as .json",
    )


class _Directions(NamedTuple):
    """Directions in the order of their importance to the predictions at some beliefs or single states."""

    # Those beliefs or states, as rows over the states.
    rows: Floats
    # States × directions, orthonormal. The first is along the final vector, so that the probabilities of
    # every truncation add up to 1.
    columns: Floats
    # The singular value of each direction. That of the first is infinite.
    strengths: Floats


class _SmallerModel(NamedTuple):
    """A float model, and the map from hidden states to its dimensions that it was made by."""

    model: FloatSystem
    # The model's state vector for each hidden state, as hidden states × dimensions.
    embedding: Floats


class _Truncator:
    """Proposes smaller models of one system, and measures them."""

    def __init__(self, system: LinearSystem, horizon: int) -> None:
        require_hidden_states(system, "bounding a smaller model's distance")
        require_numbers(system, "a floating-point model")
        limits.require(len(system.states), limits.FLOAT_DIMENSIONS, "states to make a smaller model of")
        require_distance_sizes(system, 1, horizon)
        # `model` is the system in intervals of floats, and `model.middle` has their centres.
        self.system, self.horizon, self.model = system, horizon, IntervalModel.of_system(system)
        self.analysed = analysed_model(system, any_start=False)
        # The exact ranks and core tests of the model as written. They only guide, so they are not certified.
        rounding = self.analysed.rounding
        self.written = rounding.searched if rounding else uncertified_search(system, any_start=False)

    # Proposing

    @cached_property
    def for_states(self) -> _Directions:
        """The directions when every state that can be reached counts alike, as it does in the bound."""
        return self._directions(np.eye(self.model.size)[reachable_states(self.system)])

    def for_beliefs(self) -> Iterator[_Directions]:
        """The directions when beliefs count as often as random actions reach them.

        The single states are added with a small weight, and there is one result for each of `_STATE_WEIGHTS`.
        """
        process = self.model.middle
        # `SampledRuns` follows a model and a candidate. Only the model's half of each row is wanted.
        beliefs = np.vstack(SampledRuns(process, process, self.horizon).points)[:, : process.size]
        beliefs /= beliefs.sum(axis=1, keepdims=True) * math.sqrt(len(beliefs))
        rows = np.linalg.qr(beliefs, mode="r")  # few rows that give the same least-squares fits
        return (
            self._directions(np.vstack([rows, weight * self.for_states.rows])) for weight in _STATE_WEIGHTS
        )

    def truncated(self, directions: _Directions, rank: int) -> _SmallerModel:
        """The model that keeps the first `rank` directions, fitted to their rows by least squares."""
        process, names = self.model.middle, (self.system.actions, self.system.observations)
        require_float_sizes(len(self.system.alphabet), rank)
        embedding = directions.columns[:, :rank]
        # Dimensions × states: the mixture of hidden states that each dimension stands for.
        fit = np.asarray(
            np.linalg.lstsq(directions.rows @ embedding, directions.rows, rcond=None)[0], np.float64
        )
        operators = process.operators.projected(fit, embedding).reshape(*map(len, names), len(fit), len(fit))
        return _SmallerModel(
            FloatSystem(process.start @ embedding, operators, fit @ process.final, *names), embedding
        )

    def reduced(self, rank: int, bound: float) -> FloatSystem | None:
        """The reduced model's PSR in floats, if there is one with at most this rank and this bound.

        Its own bound is for `BOUND_HORIZON` steps, and is scaled to the horizon for the comparison.
        """
        rounding, reduction = self.analysed.rounding, self.analysed.reduction
        if rounding is None or reduction is None or reduction.bound * self.horizon > bound * BOUND_HORIZON:
            return None
        found = uncertified_search(reduction.system, any_start=False)
        return rounded(rounding.with_clear_core(found).psr) if found.rank <= rank else None

    def promising(self, tolerance: float) -> Iterator[FloatSystem]:
        """Models that look near enough, the smallest first, and then the whole PSR.

        The reduced model, if there is one, takes its turn among the truncations by its size.
        """
        worth_measuring = _MAX_GAIN_FROM_SEARCH * tolerance
        reduced = self.reduced(self.written.rank, worth_measuring)
        for rank in self._ranks_to_try(tolerance):
            announce(f"trying {rank:,} dimensions")
            if reduced and rank >= len(reduced.initial):
                yield reduced
                reduced = None
            smaller = self.truncated(self.for_states, rank)
            if self.quick_bound(smaller) <= worth_measuring:
                yield smaller.model
        if reduced:
            yield reduced
        yield rounded(self.written.psr)

    def _ranks_to_try(self, tolerance: float) -> Iterator[int]:
        """Rising ranks, from the number of directions that are stronger than the tolerance.

        They end below the whole rank, or where a trial costs too much.
        """
        size = self.model.size
        # A strength is a root of a sum of squares over the states, so dividing it by √states gives about its
        # size in a single state.
        rank = int(np.count_nonzero(self.for_states.strengths / math.sqrt(size) > tolerance))
        affordable, tried = math.sqrt(_MAX_TRIAL_WORK / (len(self.system.alphabet) * size)), 0
        while rank < min(self.written.rank, affordable):
            yield rank
            rank, tried = rank + 2 ** (tried // _TRIALS_PER_STRIDE), tried + 1

    @cached_property
    def _outcomes(self) -> Floats:
        """States × a few columns, with the singular values and left vectors of all tests' outcome vectors.

        As in the command `spectrum`, each step of a test divides its vector by √actions. The tests are as
        long as that command's, or shorter where that would take too long, down to 2 steps.
        """
        decomposition, step = self.written, WeightedStep(self.system)
        limits.require(2 * step.work, limits.SPECTRUM_WORK, "multiplications for the leading directions")
        affordable = max(2, int(_SHARE_OF_SPECTRUM_WORK * limits.SPECTRUM_WORK / step.work))
        length = min(default_length(decomposition, decomposition.psr.find(None)), affordable)
        # Nothing is proved here, so the factor's bounds on its errors are not needed.
        final, no_growth = Factor(self.model.middle.final[None]), np.zeros(length + 1)
        return grown(final, [step] * length, [], no_growth, forward=False).rows.T

    def _directions(self, rows: Floats) -> _Directions:
        """The final vector, and then the directions that best explain the rest of the rows' predictions."""
        final = self.model.middle.final[:, None]
        # For each row: its products with the tests' columns, and its total probability.
        table, chances = rows @ self._outcomes, rows @ final
        # Take out what the final vector explains, since it is always kept.
        table -= chances @ (chances.T @ table) / (chances.T @ chances)
        _, strengths, right_vectors = np.linalg.svd(table, full_matrices=False)
        columns, _ = np.linalg.qr(np.hstack([final, self._outcomes @ right_vectors.T]))
        return _Directions(rows, columns, np.append(np.inf, strengths))

    # Measuring

    @np.errstate(all="ignore")
    def quick_bound(self, smaller: _SmallerModel) -> float:
        """The upper bound from the map that the model was made by, which is much quicker than `measured`."""
        size, rank = smaller.embedding.shape
        # `Alignment` needs `lifts`: as many beliefs as dimensions, which the embedding takes to independent
        # vectors. Single states will do.
        lifts = np.eye(size)[pivot_rows(smaller.embedding, rank)]
        alignment = Alignment(FloatSubspace.whole(size), smaller.embedding, lifts, np.zeros((0, rank)))
        return upper_bound(
            self.model, IntervalModel(explicit_process(smaller.model)), alignment, self.horizon
        )

    def measured(self, model: FloatSystem) -> Truncation:
        """The model with the best bounds that `verify` can prove."""
        question = Question(self.horizon, _MAX_ROUNDING_BOUND, find_reduced=lambda: self.analysed.reduction)
        comparison = Comparison(self.system, model, question)
        comparison.aligner.spaces = self.written  # so that it need not find the ranks again
        bounds = comparison.best_bounds()
        return self._truncation(model, float_below(bounds.lower), bounds.upper)

    @np.errstate(all="ignore")
    def best_predictor(self, models: list[_SmallerModel]) -> Truncation:
        """The model that best predicts the next observation on sampled runs, with quick bounds.

        The models are too far from the system to be worth the slow searches of `measured`.
        """
        process = self.model.middle
        sampled = [
            (SampledRuns(process, explicit_process(each.model), self.horizon), each) for each in models
        ]
        runs, best = min(sampled, key=lambda pair: pair[0].mean_squared_error)
        if not has_ieee_arithmetic():
            return self._truncation(best.model, 0.0, math.inf)
        candidate = IntervalModel(explicit_process(best.model))
        search = SequenceErrors(process, candidate.middle, self.horizon, thorough=False)
        summed = summed_errors(self.model, candidate, search, runs, LARGEST_DISTANCE)
        return self._truncation(best.model, summed.bound, self.quick_bound(best))

    def _truncation(self, model: FloatSystem, lower: float, upper: float) -> Truncation:
        """The model with its bounds. An upper bound above the largest distance says nothing, and is None."""
        bound = upper if upper <= LARGEST_DISTANCE else None
        is_whole = len(model.initial) >= self.written.rank
        return Truncation(model, self.horizon, lower, bound, is_whole)
