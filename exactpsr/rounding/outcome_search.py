"""The search for a few states of which all others are mixtures, as far as any test can tell.

That is so when the tests' outcome vectors span few dimensions, apart from noise. The span is grown from
the vector of ones, strongest directions first, and each direction has length 1 however rare its tests are.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactpsr.algebra.intervals import TINY
from exactpsr.algebra.matrices import dense
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.rounding.float_pomdp import FloatPOMDP
from exactpsr.rounding.mixtures import (
    ALLOWANCE,
    GAP,
    independent_rows,
    left_singular,
    mixture_weights,
    random_table,
    sparser_weights,
    sparsest_fit,
)

# What the search's own arithmetic adds to a step's probability, relative to its largest.
FLOAT_NOISE = 2.0**-50
# Directions within this factor of the strongest are added together.
_BAND = 8
# Noise grows while the span does, so a gap may at first look as small as this.
_SUSPECTED_GAP = 10
_SURELY_MEANT = 1e-2
_MOST_REFINEMENTS = 30
_FEWEST_SUMS = 4
_REFIT_WORK = 30_000_000
# Each round of lumping compares the states on this many random sums, and splits by so many of the clearest.
_SUMS = 3
_SPLITS = 4


@dataclass(frozen=True, eq=False)
class StateMixtures:
    """Each of `states` as a mixture of those at the places `representatives`, with these `weights`."""

    search: OutcomeSearch
    representatives: Indices
    weights: Floats

    @cached_property
    def images(self) -> Floats:
        """For each step and state, the joint probability of the step and of each representative after it."""
        return self.search.before(self.weights)

    @cached_property
    def operators(self) -> Floats:
        """The operators of the model whose only states are the representatives."""
        return self.images[:, self.representatives]

    @property
    def start(self) -> Floats:
        """The start vector of that model."""
        return self.search.model.start[self.search.states] @ self.weights

    @cached_property
    def noise(self) -> Floats:
        """For each step and state, the rounding of its own probability and of its representatives'."""
        own = self.search.noise
        total: Floats = own + own[:, self.representatives] @ np.abs(self.weights).T
        return total

    def misfit(self, operators: Floats) -> float:
        """The largest error of one step from one state, as a share of what rounding may explain."""
        errors = np.abs(self.weights @ operators - self.images).sum(axis=2)
        return float((errors / self.noise).max()) / ALLOWANCE

    def sparsest(self) -> StateMixtures | None:
        """With as many weights set to zero as the rounding allows. None if it does not explain the errors."""
        options = (replace(self, weights=weights) for weights in sparser_weights(self.weights))
        best = sparsest_fit([(each.weights, each.misfit(each.operators)) for each in options])
        return None if best is None else replace(self, weights=best)

    def refitted(self) -> StateMixtures:
        """With each state's weights fitted again, trusting each of its steps as far as it is precise.

        Where rounding is relative, a very rare step is known far better than the others.
        """
        trust = np.repeat(1 / self.noise.T, len(self.representatives), axis=1)[:, :, None]
        errors = np.hstack(list(self.images - self.weights @ self.operators))[:, :, None]
        basis, triangle = np.linalg.qr(trust * np.hstack(list(self.operators)).T)
        changes = np.linalg.pinv(triangle, rcond=1e-15) @ (basis.transpose(0, 2, 1) @ (trust * errors))
        return replace(self, weights=self.weights + changes[:, :, 0])


class OutcomeSearch:
    """Looks for a gap in the outcome vectors of a rounded model, over a set of states that is closed."""

    def __init__(self, model: FloatPOMDP, states: Indices) -> None:
        self.model, self.states, self._chooser = model, states, random.Random(0)
        precision = model.system.precision
        assert precision is not None
        largest = model.chances[:, states].max(axis=1, keepdims=True)
        noise = model.step_noise(precision)[:, states]
        self.noise: Floats = noise + FLOAT_NOISE * largest + TINY
        self.start_noise = float(precision.start.absolute) * len(states) ** 0.5 + float(
            precision.start.relative
        )
        # Rare steps count as much as common ones, unless they are much less precise.
        worst = self.noise.max(axis=1, keepdims=True)
        self.relative_noise = float(worst.sum() / largest.sum())
        self._step_sizes = np.maximum(largest, worst / self.relative_noise / 10)

    def before(self, columns: Floats) -> Floats:
        """`G[step] columns` for every step, on `states`."""
        return self.model.extended(self._placed(columns), forward=False)[:, :, self.states].transpose(0, 2, 1)

    def belief_dimensions(self, mixtures: StateMixtures) -> int:
        """A quick estimate, if anything too low, of how many dimensions the beliefs span."""
        weights, sources = self._placed(mixtures.weights).T, self.states[mixtures.representatives]
        rows = [mixtures.start[None]]
        for each, steps in zip(self.model.dynamics, self.model.steps_by_action, strict=True):
            chances, moves = self.model.chances[steps][:, sources].T, dense(each.transitions[sources])
            for _ in range(2):
                shares = random_table(self._chooser, *chances.shape) / np.where(
                    chances > TINY, chances, np.inf
                )
                rows.append((moves * (shares @ each.emissions)) @ weights[each.targets])
        beliefs = np.vstack(rows)
        values = np.linalg.svd(beliefs / (np.abs(beliefs).max(axis=0) + TINY), compute_uv=False)
        return int(np.argmax(np.append(values[:-1] > _SUSPECTED_GAP * values[1:], True))) + 1

    def _placed(self, columns: Floats) -> Floats:
        """The columns as rows over all the model's states."""
        rows = np.zeros((columns.shape[1], self.model.size))
        rows[:, self.states] = columns.T
        return rows

    def mixtures(self, most: int, seeds: Sequence[Floats] = ()) -> StateMixtures | None:
        """At most `most` representatives that leave only rounding unexplained, or None if there is no gap.

        The outcome vectors are made to hold the independent vectors `seeds` too.
        """
        fixed = np.linalg.qr(np.column_stack([np.ones(len(self.states)), *seeds]))[0]
        lumped = None if seeds else self._lumped(most)
        for grown in self._suspected_spans(fixed, len(lumped.representatives) - 1 if lumped else most):
            if (basis := self._refined(grown, fixed)) is not None and (found := self._fitted(basis)):
                return found
        return lumped

    def _lumped(self, most: int) -> StateMixtures | None:
        """One representative for each class of states, if the classes differ far more than their members."""
        classes = self._classes(most)
        if classes is None:
            return None
        representatives = np.sort(np.unique(classes, return_index=True)[1])
        found = StateMixtures(self, representatives, 1.0 * (classes[:, None] == classes[representatives]))
        return found if found.misfit(found.operators) <= 1 else None

    def _classes(self, most: int) -> Indices | None:
        """A class for each state, or None if there are more than `most`.

        Two states are parted once a step's probability of entering some classes differs by far more than the
        noise. Unlike a span, the classes gather no error however long the tests that tell them apart.
        """
        chooser, gaps = random.Random(0), np.repeat(GAP * self.noise, _SUMS, axis=0)
        classes, count = np.zeros(gaps.shape[1], dtype=np.int64), 1
        while count <= most:
            sums = self.before(random_table(chooser, count, _SUMS)[classes])
            values = sums.transpose(0, 2, 1).reshape(gaps.shape)
            firsts = np.unique(classes, return_index=True)[1][classes]
            spreads = (np.abs(values - values[:, firsts]) / (gaps + gaps[:, firsts])).max(axis=1)
            for row in np.argsort(-spreads)[:_SPLITS]:
                order = np.lexsort((values[row], classes))
                is_apart = np.diff(values[row, order]) > np.maximum(
                    gaps[row, order[1:]], gaps[row, order[:-1]]
                )
                classes[order] = np.cumsum(np.append(False, is_apart | (np.diff(classes[order]) > 0)))
            if classes.max() < count:
                return classes
            count = int(classes.max()) + 1
        return None

    def _images(self, basis: Floats) -> Floats:
        """The steps' images of the columns, side by side. Many steps are replaced by random sums of them."""
        count = max(_FEWEST_SUMS, 2 * len(self.states) // (basis.shape[1] * len(self.model.dynamics)))
        rows, images = self._placed(basis), []
        for each, steps in zip(self.model.dynamics, self.model.steps_by_action, strict=True):
            emissions = each.emissions / self._step_sizes[steps]
            if len(emissions) > count:
                emissions = (
                    random_table(self._chooser, count, len(emissions)) @ emissions * (3 / count) ** 0.5
                )
            images.append(each.backward(emissions[:, None], rows).reshape(-1, self.model.size))
        return np.concatenate(images)[:, self.states].T

    def _suspected_spans(self, basis: Floats, most: int) -> Iterator[Floats]:
        """Orthonormal bases of growing spans, whenever what the steps add to one is much weaker than it."""
        waiting, weakest = self._images(basis), 1.0
        while basis.shape[1] <= most:
            for _ in range(2):  # one projection leaves the rounding error of the strong directions
                waiting = waiting - basis @ (basis.T @ waiting)
            directions, strengths = left_singular(waiting)
            if basis.shape[1] + np.count_nonzero(strengths > _SURELY_MEANT) > most:
                return
            if strengths[0] * _SUSPECTED_GAP < weakest and strengths[0] < _SURELY_MEANT:
                yield basis
            if strengths[0] < self.relative_noise:
                return
            count = np.count_nonzero(strengths * _BAND >= strengths[0])
            weakest = min(weakest, strengths[0])
            left = slice(count, np.count_nonzero(strengths > self.relative_noise))
            waiting = np.hstack([directions[:, left] * strengths[left], self._images(directions[:, :count])])
            basis = np.hstack([basis, directions[:, :count]])

    def _refined(self, basis: Floats, fixed: Floats) -> Floats | None:
        """The span moved to the leading directions of its own images. None unless those have a gap."""
        count, previous = basis.shape[1] - fixed.shape[1], np.inf
        for _ in range(_MOST_REFINEMENTS):
            images = self._images(basis)
            directions, strengths = left_singular(images - fixed @ (fixed.T @ images))
            weakest, dropped = np.concatenate([[1], strengths, [0]])[count : count + 2]
            basis = np.linalg.qr(np.hstack([fixed, directions[:, :count]]))[0]
            if dropped >= 0.9 * previous:
                break
            previous = dropped
        return basis if weakest >= GAP * dropped else None

    def _fitted(self, basis: Floats) -> StateMixtures | None:
        """The states as mixtures that span the same space, if their errors are those of rounding."""
        representatives = independent_rows(basis, basis.shape[1])
        fitted = StateMixtures(self, representatives, mixture_weights(basis, representatives))
        if found := fitted.sparsest():
            return found
        is_affordable = fitted.images.size * len(representatives) ** 2 <= _REFIT_WORK
        return fitted.refitted().refitted().sparsest() if is_affordable else None
