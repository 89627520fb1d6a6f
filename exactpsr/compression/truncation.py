"""Smaller float models, made by keeping a model's leading directions, and bounds on their distance.

Nothing here has to be right: `Comparison` proves the bounds of whatever model it is given.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Floats, exact_value, nearest_float
from exactpsr.compression.factors import Factor
from exactpsr.compression.spectrum import default_length, outcome_directions
from exactpsr.errors import LimitError
from exactpsr.model.blocks import rounded
from exactpsr.model.float_arrays import require_float_sizes
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem, reachable_states, require_hidden_states, require_numbers
from exactpsr.progress import announce
from exactpsr.rounding.analysis import reduction_of
from exactpsr.rounding.core_choice import with_clear_core
from exactpsr.rounding.reduction import HORIZON
from exactpsr.structure.analysis import AnalysisResult, certified_analysis
from exactpsr.verification.bounds.figures import LARGEST_DISTANCE, between
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.bounds.upper import Alignment, FloatSubspace, upper_bound
from exactpsr.verification.distance import Comparison
from exactpsr.verification.judgements import Question
from exactpsr.verification.search.alignment import leading_rows
from exactpsr.verification.search.sampling import Sample

# How much the states count beside sampled beliefs. Beliefs predict best, and states keep the model stable.
_STATE_WEIGHTS = (1e-5, 1e-2)
# A bound this small is only the rounding of floats, so no search can improve on it.
_FLOAT_ROUNDING = fmpq(1, 10**10)
# Ranks are tried for a tolerance while step kinds × states × rank² is below this.
_MOST_WORK = 3e9


class Truncation(NamedTuple):
    """A float model whose distance up to `horizon` is proved to be between `lower_bound` and `bound`."""

    model: FloatSystem
    horizon: int
    lower_bound: float
    bound: float | None
    # No direction was dropped.
    is_whole: bool


def truncated_to_rank(system: LinearSystem, rank: int, horizon: int) -> Truncation:
    """A model of at most `rank` dimensions: one with a bound if possible, or else the best predictor."""
    truncator = _Truncator(system, horizon)
    if rank >= truncator.written.rank:
        return truncator.measured(_in_floats(truncator.written))
    proved = truncator.over_states.truncated(rank)
    bound = truncator.guessed_bound(proved)
    if reduced := truncator.reduced(rank, bound):
        return truncator.measured(reduced)
    if bound <= LARGEST_DISTANCE:
        return truncator.measured(proved.model)
    guesses = [proved, *(basis.truncated(rank) for basis in truncator.over_beliefs())]
    best = min((guess.model for guess in guesses), key=truncator.sampled_error)
    return truncator.measured(best, may_be_near=False)


def truncated_to_tolerance(system: LinearSystem, tolerance: fmpq, horizon: int) -> Truncation:
    """The smallest model found that `verify` proves to be within the tolerance."""
    truncator = _Truncator(system, horizon)
    for model in truncator.promising(nearest_float(tolerance)):
        truncation = truncator.measured(model)
        if truncation.bound is not None and exact_value(truncation.bound) <= tolerance:
            return truncation
    raise LimitError(
        f"no float model is proved to be within {nearest_float(tolerance):g}: with every dimension kept, the "
        f"distance up to horizon {horizon} is {between(truncation.lower_bound, truncation.bound)}"
    )


class _Guess(NamedTuple):
    """A smaller model, with the map that it was made by."""

    model: FloatSystem
    # The model's state for each hidden state.
    embedding: Floats


@dataclass(frozen=True, eq=False)
class _Basis:
    """The outcome directions in the order of their importance to some rows, which are beliefs or states."""

    truncator: _Truncator
    rows: Floats

    @cached_property
    def ordered(self) -> tuple[Floats, Floats]:
        """The directions as columns, and their strengths. The first is the final vector, so that the
        probabilities of every truncation add up to 1."""
        final, outcomes = self.truncator.model.final.middle, self.truncator.outcomes
        table, chances = self.rows @ outcomes, self.rows @ final
        table -= chances @ (chances.T @ table) / (chances.T @ chances)
        _, strengths, mixtures = np.linalg.svd(table, full_matrices=False)
        return np.linalg.qr(np.hstack([final, outcomes @ mixtures.T]))[0], np.append(np.inf, strengths)

    def truncated(self, rank: int) -> _Guess:
        """The model that keeps the first `rank` directions, fitted to the rows by least squares."""
        model, system = self.truncator.model, self.truncator.system
        require_float_sizes(model.letters, rank)
        embedding = self.ordered[0][:, :rank]
        fit = np.linalg.lstsq(self.rows @ embedding, self.rows, rcond=None)[0]
        operators = np.array(
            [fit @ block @ embedding[used] for used, block in map(model.block, range(model.letters))]
        )
        start, final = model.start.middle[0] @ embedding, fit @ model.final.middle[:, 0]
        operators = operators.reshape(model.actions, model.observations, *operators.shape[1:])
        return _Guess(FloatSystem(start, operators, final, system.actions, system.observations), embedding)


class _Truncator:
    """Proposes smaller models of one system, and measures them."""

    def __init__(self, system: LinearSystem, horizon: int) -> None:
        require_hidden_states(system, "bounding a smaller model's distance")
        require_numbers(system, "a floating-point model")
        limits.require(len(system.states), limits.FLOAT_DIMENSIONS, "states to make a smaller model of")
        self.system, self.horizon, self.model = system, horizon, IntervalModel.of_system(system)
        self.written, self.reduction = certified_analysis(system, 0), reduction_of(system)

    @cached_property
    def outcomes(self) -> Floats:
        """Columns that stand for the outcome vectors of all tests, weighted as in the spectrum."""
        decomposition = self.written.decomposition
        return outcome_directions(self.system, default_length(decomposition, decomposition.psr.find(None)))

    def reduced(self, rank: int, bound: float) -> FloatSystem | None:
        """The model that `analyze` finds within rounding, if it has at most this rank and this bound."""
        if self.reduction is None or self.reduction.bound * self.horizon > bound * HORIZON:
            return None
        return _in_floats(self._reduced_analysis) if self._reduced_analysis.rank <= rank else None

    @cached_property
    def _reduced_analysis(self) -> AnalysisResult:
        assert self.reduction is not None
        return certified_analysis(
            self.reduction.system, 0, choose_core=partial(with_clear_core, self.reduction)
        )

    @cached_property
    def over_states(self) -> _Basis:
        """Every state that can be reached counts alike, as it does in the bound."""
        return _Basis(self, np.eye(self.model.size)[reachable_states(self.system)])

    def over_beliefs(self) -> Iterator[_Basis]:
        """Beliefs count as often as random actions reach them."""
        beliefs = np.vstack(Sample(self.model, self.model, self.horizon).points)[:, : self.model.size]
        rows = (
            Factor(beliefs / beliefs.sum(axis=1, keepdims=True) / math.sqrt(len(beliefs))).compressed().rows
        )
        return (_Basis(self, np.vstack([rows, weight * self.over_states.rows])) for weight in _STATE_WEIGHTS)

    def promising(self, tolerance: float) -> Iterator[FloatSystem]:
        """Models that look near enough, the smallest first, and then the whole PSR."""
        strengths = self.over_states.ordered[1] / math.sqrt(self.model.size)
        rank, tried = int(np.count_nonzero(strengths > tolerance)), 0
        reduced = self.reduced(self.written.rank, 2 * tolerance)
        affordable = math.sqrt(_MOST_WORK / (self.model.letters * self.model.size))
        while rank < min(self.written.rank, affordable):
            announce(f"trying {rank:,} dimensions")
            if reduced and rank >= len(reduced.initial):
                yield reduced
                reduced = None
            if self.guessed_bound(guess := self.over_states.truncated(rank)) <= 2 * tolerance:
                yield guess.model
            rank, tried = rank + 2 ** (tried // 4), tried + 1
        yield from filter(None, [reduced])
        yield _in_floats(self.written)

    def guessed_bound(self, guess: _Guess) -> float:
        """The bound from the guess's own embedding, which is much quicker than `measured`."""
        size, rank = guess.embedding.shape
        lifts = np.eye(size)[leading_rows(guess.embedding, rank)]
        alignment = Alignment(FloatSubspace.whole(size), guess.embedding, lifts, np.zeros((0, rank)))
        with np.errstate(all="ignore"):
            return upper_bound(self.model, _intervals(guess.model), alignment, self.horizon)

    def sampled_error(self, model: FloatSystem) -> float:
        with np.errstate(all="ignore"):
            return sum(
                each.mean_squared for each in Sample(self.model, _intervals(model), self.horizon).errors
            )

    def measured(self, model: FloatSystem, may_be_near: bool = True) -> Truncation:
        """The model with its proved bounds."""
        question = Question(self.horizon, _FLOAT_ROUNDING, find_reduced=lambda: self.reduction)
        bounds = Comparison(self.system, model, question).best_bounds(may_be_near)
        return Truncation(model, self.horizon, *bounds, len(model.initial) >= self.written.rank)


def _in_floats(analysis: AnalysisResult) -> FloatSystem:
    return rounded(analysis.decomposition.psr)


def _intervals(model: FloatSystem) -> IntervalModel:
    return IntervalModel.of_arrays(model.initial, model.operators, model.final)
