"""Guess how the candidate's states relate to the model's beliefs, and prove a bound from each guess.

A correct candidate realises the minimal process, perhaps with redundant dimensions. Those may be the model's
own redundant states, which only a match with the larger realisation can keep in check.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from scipy import sparse
from scipy.linalg import qr

from exactpsr.algebra.intervals import Intervals
from exactpsr.algebra.matrices import Matrix
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.errors import LimitError
from exactpsr.model.system import LinearSystem
from exactpsr.structure.analysis import AnalysisResult, certified_analysis
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.bounds.upper import (
    Alignment,
    FloatSubspace,
    embedding_bound,
    output_bound,
    upper_bound,
)
from exactpsr.verification.judgements import FindReduced
from exactpsr.verification.search.redundant_dimensions import redundant_basis
from exactpsr.verification.search.state_maps import follow, polish

# Up to here dense products are quick, and their bounds are tighter.
_MANY_STATES = 100
# The fits hold several dense arrays with a matrix for each step.
_MOST_ENTRIES = 2**25
_RANK_NOISE = 1e-13
_FAINT = 1e-9
# A candidate whose absolute values add up to more than this has entries that cancel.
_TAME_MASS = 1e4


@dataclass(frozen=True, eq=False)
class _Realisation:
    """`model` in the coordinates `belief @ basis.T`, for beliefs that are orthogonal to `excluded`.

    If `model` is a reduced one, `weights` takes the true model's beliefs to its own, and `placement` back.
    """

    model: IntervalModel
    basis: Floats
    excluded: Floats
    is_minimal: bool = False
    weights: Floats | None = None
    placement: Floats | None = None

    def by_state(self, columns: Floats) -> Floats:
        """Columns over the states of `model`, as columns over those of the true model."""
        return columns if self.weights is None else self.weights @ columns

    def as_beliefs(self, rows: Floats) -> Floats:
        """Vectors over the true model's states that have these coordinates."""
        return rows @ self.basis if self.placement is None else rows @ self.basis @ self.placement

    @cached_property
    def linear(self) -> IntervalModel:
        """The operators in those coordinates."""
        model, basis = self.model, self.basis
        if len(basis) == model.size:
            return model
        operators = np.zeros((model.letters, len(basis), len(basis)))
        for letter, operator in enumerate(operators):
            columns, block = model.block(letter)
            operator[:] = basis @ block @ basis.T[columns]
        start, final = (
            Intervals.exact(model.start.middle @ basis.T),
            Intervals.exact(basis @ model.final.middle),
        )
        return IntervalModel(start, operators.reshape(-1, len(basis)), None, final, model.observations)

    @cached_property
    def beliefs(self) -> FloatSubspace:
        return _annihilated_by(self.by_state(self.excluded.T).T)


class Aligner:
    """Yields proved upper bounds on a candidate's distance from `model`, which is `system` in floats."""

    def __init__(
        self,
        system: LinearSystem,
        model: IntervalModel,
        candidate: IntervalModel,
        horizon: int,
        find_reduced: FindReduced = lambda: None,
    ) -> None:
        self.system, self.model, self.candidate, self.horizon = system, model, candidate, horizon
        self._find_reduced = find_reduced
        # Of the maps so far that reach every dimension of the candidate, the one with the least bound.
        self.best_embedding: Matrix | None = None
        self._best_bound = np.inf

    @cached_property
    def analysis(self) -> AnalysisResult | None:
        with suppress(LimitError):
            return certified_analysis(self.system, memory=0)
        return None

    @cached_property
    def within_rounding(self) -> Aligner | None:
        """That of the reduced model, if the model has one and the candidate has not the rank as written."""
        size = self.candidate.size - self.candidate.in_paper_form
        if (self.analysis and size == self.analysis.rank) or (reduced := self._find_reduced()) is None:
            return None
        return Aligner(reduced.system, IntervalModel.of_system(reduced.system), self.candidate, self.horizon)

    def quick_bounds(self) -> Iterator[float]:
        """Bounds from direct guesses, the likeliest first."""
        if self.model.size <= _MANY_STATES:
            yield from self._in_shared_basis()
        for embedding in self._embeddings():
            yield self._noted(embedding_bound(self.model, self.candidate, embedding, self.horizon), embedding)
        for realisation in self._realisations():
            yield from self._followed(realisation)
        for realisation in self._reduced_realisations():
            yield from self._followed(realisation)
        yield self._mass_bound

    def polished_bounds(self) -> Iterator[float]:
        """Bounds from least-squares fits, which cost more."""
        # The model's own size suggests the model itself in another basis.
        likely = self.candidate.size - self.model.size in (0, 1)
        if self.model.size > _MANY_STATES:
            yield from self._in_shared_basis()
        if likely and self._fits(self.model.size):
            yield from self._attempt(self._whole, self.candidate, self._generic_map)
        for realisation in self._realisations():
            source, target = realisation.linear, self.candidate.trimmed
            yield from self._attempt(realisation, target, partial(_polished_backwards, source, target))
            yield from self._attempt(realisation, target, partial(_polished_forwards, source, target))
        if not likely and self._fits(self.model.size):
            yield from self._attempt(self._whole, self.candidate, self._generic_map)

    def condition_number(self) -> float:
        """A rough estimate for the map from beliefs to a minimal candidate's states, and 1 for any other."""
        size = self.candidate.size - self.candidate.in_paper_form
        if not (self.analysis and size == self.analysis.rank and self.least and self._fits(size)):
            return 1.0
        source, target = self.least[0].linear, self.candidate.trimmed
        with suppress(ValueError):
            maps = follow(source, target), follow(source.transposed, target.transposed)
            return float(np.linalg.norm(maps[0], 2) * np.linalg.norm(maps[1], 2))
        return 1.0

    def _followed(self, realisation: _Realisation) -> Iterator[float]:
        """Bounds from maps found by running both models in step: along tests, along histories, or both."""
        source, target = realisation.linear, self.candidate.trimmed
        attempt = partial(self._attempt, realisation, target)
        forwards = cache(lambda: follow(source, target))
        backwards = cache(lambda: follow(source.transposed, target.transposed).T)
        yield from attempt(lambda: (None, backwards()))
        if realisation.is_minimal:
            yield from attempt(lambda: (forwards(), None))
            if target.size > source.size:
                yield from attempt(lambda: (forwards(), backwards()))
                # A fault past the horizon spoils the backward map, but not what the candidate can see.
                yield from attempt(lambda: (forwards(), _seen(target) @ forwards().T))

    def _attempt(
        self,
        realisation: _Realisation,
        candidate: IntervalModel,
        guess: Callable[[], tuple[Floats | None, Floats | None]],
    ) -> Iterator[float]:
        """`guess` gives a map to the candidate's states, a map back from them, or both."""
        # SciPy raises ValueError, of which LinAlgError is one kind, when a wild candidate has overflowed.
        try:
            mapping, lifts, rest = _completed(*guess())
            unreached, unseen = redundant_basis(candidate, lifts @ mapping, rest)
        except ValueError:
            return
        beliefs = realisation.beliefs
        images = realisation.by_state(realisation.basis.T @ mapping)
        free_images = images[beliefs.free] + beliefs.ties @ images[beliefs.tied]
        lifted = realisation.as_beliefs(lifts)[:, beliefs.free]
        alignment = Alignment(beliefs, free_images, lifted, np.vstack([unreached, unseen]))
        bound = upper_bound(self.model, candidate, alignment, self.horizon)
        yield self._noted(bound, images) if candidate is self.candidate and not len(rest) else bound
        # Redundant dimensions that never fade need the candidate's own basis to show that they do not grow.
        if len(rest) and self._mass_bound < _TAME_MASS and self._fits(self.model.size + candidate.size):
            with suppress(ValueError):
                coordinates = np.linalg.inv(np.vstack([lifts @ mapping, unreached, unseen]))
                seen = coordinates[:, : candidate.size - len(unseen)].T
                outside = np.pad(
                    realisation.by_state(realisation.excluded.T).T, ((0, 0), (0, candidate.size))
                )
                states = _annihilated_by(np.vstack([outside, np.hstack([seen @ images.T, -seen])]))
                yield output_bound(self.model.minus(candidate), states, self.horizon)

    def _noted(self, bound: float, embedding: Matrix) -> float:
        if bound < self._best_bound and embedding.shape[1] == self.candidate.size:
            self._best_bound, self.best_embedding = bound, embedding
        return bound

    @cached_property
    def _mass_bound(self) -> float:
        """The two models' masses added up, which is 2 for a candidate with probabilities for entries."""
        sides = self.model, self.candidate.trimmed
        masses = (output_bound(side, FloatSubspace.whole(side.size), self.horizon) for side in sides)
        return float(np.nextafter(sum(masses), np.inf))

    def _embeddings(self) -> Iterator[Matrix]:
        """The maps to the model's own basis and to that of merged states, if the candidate has their size."""
        size = self.candidate.size - self.candidate.in_paper_form
        if size == self.model.size:
            yield sparse.eye_array(size)
        elif self.analysis and size == self.analysis.any_start_rank:
            basis = self.analysis.decomposition.outcomes.basis
            with suppress(OverflowError):
                yield sparse.csr_array((basis.rounded_entries(), (basis.rows, basis.columns)), basis.shape).T

    def _in_shared_basis(self) -> Iterator[float]:
        ours, theirs = self.model.step_vectors, self.candidate.step_vectors
        if ours.shape == theirs.shape and np.abs(ours - theirs).sum() < ours.sum() / 2:
            yield from self._attempt(self._whole, self.candidate, lambda: (np.eye(self.model.size), None))

    def _generic_map(self) -> tuple[Floats, None]:
        """Many maps fit a model with redundant states. One reached from a random start is invertible."""
        ours, theirs = self.model, self.candidate
        start = np.random.default_rng(0).normal(size=(ours.size, theirs.size))
        scale = np.linalg.norm(ours.final.middle) / np.linalg.norm(theirs.final.middle) / theirs.size**0.5
        return polish(ours, theirs, scale * start), None

    @cached_property
    def _whole(self) -> _Realisation:
        return _Realisation(self.model, np.eye(self.model.size), np.zeros((0, self.model.size)))

    def _realisations(self) -> list[_Realisation]:
        found = [each for each in self.least if self._fits(len(each.basis))]
        return sorted(found, key=lambda each: len(each.basis) != self.candidate.trimmed.size)

    @cached_property
    def least(self) -> list[_Realisation]:
        """The minimal realisation and, if it is larger, the one that serves any start."""
        if self.analysis is None or not self._fits(self.analysis.rank):
            return []
        spaces, size = self.analysis.decomposition, self.model.size
        if spaces.rank == size:
            return [replace(self._whole, is_minimal=True)]
        try:
            outcomes, triangle = np.linalg.qr(spaces.outcomes.basis.rounded().T)
            histories = np.linalg.solve(triangle.T, spaces.history_space.basis.rounded().T)
            rows = np.linalg.qr(histories, mode="complete")[0].T @ outcomes.T
        except (OverflowError, np.linalg.LinAlgError):
            return []
        minimal = _Realisation(self.model, rows[: spaces.rank], rows[spaces.rank :], is_minimal=True)
        if len(rows) == spaces.rank:
            return [minimal]
        return [minimal, self._whole if len(rows) == size else _Realisation(self.model, rows, rows[:0])]

    def _reduced_realisations(self) -> list[_Realisation]:
        """The same for a rounded model's reduced model, which has none of the noise that spoils a fit."""
        if (inner := self.within_rounding) is None or (reduced := self._find_reduced()) is None:
            return []
        weights, placement = np.zeros((2, self.model.size, len(reduced.representatives)))
        weights[reduced.states] = reduced.weights
        placement[reduced.representatives] = np.eye(len(reduced.representatives))
        return [replace(each, weights=weights, placement=placement.T) for each in inner.least]

    def _fits(self, dimensions: int) -> bool:
        widest = max(dimensions, self.candidate.size)
        entries = max(self.model.letters * dimensions, self.model.actions * self.model.size) * widest
        # A dense candidate is itself that large, so its owner has the memory.
        return entries <= max(_MOST_ENTRIES, 2 * int(self.candidate.operators.size))


def _polished_forwards(source: IntervalModel, target: IntervalModel) -> tuple[Floats, None]:
    mapping = follow(source, target)
    return polish(source, target, mapping), None


def _polished_backwards(source: IntervalModel, target: IntervalModel) -> tuple[None, Floats]:
    return None, _polished_forwards(source.transposed, target.transposed)[0].T


def _seen(model: IntervalModel) -> Floats:
    """The projection that removes from a state what no test can see."""
    return follow(model.transposed, model.transposed, _FAINT)


def _completed(forwards: Floats | None, backwards: Floats | None) -> tuple[Floats, Floats, Floats]:
    """The map to the candidate, rows that it takes to independent states, and rows that complete those."""
    given = forwards if backwards is None else backwards.T
    assert given is not None
    if not np.isfinite(given).all():
        raise np.linalg.LinAlgError("the map overflowed")
    left, sizes, right = np.linalg.svd(given)
    rank = int(np.count_nonzero(sizes > _RANK_NOISE * sizes[0]))
    mapping = left[:, :rank] / sizes[:rank] @ right[:rank] if forwards is None else forwards
    if rank == len(left):
        return mapping, np.eye(rank), right[rank:]
    # Single states weigh least in the bound, unless a map back says which beliefs are meant.
    lifts = np.eye(len(left))[leading_rows(mapping, rank)] if backwards is None else left.T[:rank]
    return mapping, lifts, right[rank:]


def leading_rows(matrix: Floats, count: int) -> Indices:
    """The indices of some rows that are far from dependent, chosen by pivoted QR."""
    return qr(matrix.T, mode="r", pivoting=True)[1][:count].astype(np.int64)


def _annihilated_by(rows: Floats) -> FloatSubspace:
    count, size = rows.shape
    order = leading_rows(rows.T, size) if count else np.arange(size)
    tied, free = order[:count], np.sort(order[count:])
    return FloatSubspace(free, tied, np.asarray(-np.linalg.solve(rows[:, tied], rows[:, free]).T, np.float64))
