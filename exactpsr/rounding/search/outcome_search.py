"""The search for a few *representative* states of which all others are mixtures, as far as tests can tell.

That is so when the tests' outcome vectors span few dimensions, apart from noise. The span is grown from the
vector of ones by putting one more step in front, which maps a vector `u` to its *images* `G[step] u`. The
singular vectors of the images' parts outside the span are the new *directions*, and their singular values are
their *strengths*. The strongest join first, each with length 1 however rare its tests are. A *gap* is a sharp
fall in strength, after which only noise is left.

*Lumping* is the special case in which each state acts as a single representative.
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
from exactpsr.rounding.bounds.enclosure import ModelEnclosure
from exactpsr.rounding.search.mixtures import (
    ALLOWANCE,
    GAP,
    as_mixtures,
    left_singular,
    random_table,
    sparsest_fit,
)
from exactpsr.rounding.search.noise import step_noise

# What the search's own arithmetic adds to a step's probability, relative to its largest: four last bits.
_ARITHMETIC_NOISE = 2.0**-50
# Directions within this factor of the strongest are added together, which saves rounds.
_MAX_STRENGTH_RATIO = 8
# Noise grows while the span does, so a gap may at first look as small as this.
SUSPECTED_GAP = 10
# No rounding to six places, however it has grown, makes a direction this strong.
_MAX_NOISE_STRENGTH = 1e-2
# Refining a span ends when a round gains less than a tenth, which takes a few rounds. This is for safety.
_MAX_REFINEMENTS = 30
# At least this many random sums stand for an action's steps, so that no direction is missed by chance.
_MIN_STEP_SUMS = 4
# The multiplications that fitting each state's weights singly may take: about a tenth of a second.
_MAX_REFIT_WORK = 30_000_000
# Each round of lumping compares the states on this many random sums of classes, and splits them by this
# many of the clearest comparisons. More only cost time.
_CLASS_SUMS = 3
_SPLITS_PER_ROUND = 4


@dataclass(frozen=True, eq=False)
class StateMixtures:
    """Each of the search's states as a mixture of those at the places `representatives`, with `weights`."""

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
        """The largest error of one step from one state, as a share of what rounding may explain.

        It compares stepping in the model with stepping by `operators`, which are over the representatives.
        """
        errors = np.abs(self.weights @ operators - self.images).sum(axis=2)
        return float((errors / self.noise).max()) / ALLOWANCE

    def sparsest(self) -> StateMixtures | None:
        """With as many weights set to zero as the rounding allows. None if it does not explain the errors."""

        def misfit_of(weights: Floats) -> float:
            other = replace(self, weights=weights)
            return other.misfit(other.operators)

        best = sparsest_fit(self.weights, misfit_of)
        return None if best is None else replace(self, weights=best)

    def refitted(self) -> StateMixtures:
        """With each state's weights fitted again, trusting each of its steps as far as it is precise.

        Where rounding is relative, a very rare step is known far better than the others.
        """
        # Each state has its own least-squares problem, with an equation for each step and representative.
        trust = np.repeat(1 / self.noise.T, len(self.representatives), axis=1)[:, :, None]
        errors = np.hstack(list(self.images - self.weights @ self.operators))[:, :, None]
        basis, triangle = np.linalg.qr(trust * np.hstack(list(self.operators)).T)
        changes = np.linalg.pinv(triangle, rcond=1e-15) @ (basis.swapaxes(1, 2) @ (trust * errors))
        return replace(self, weights=self.weights + changes[:, :, 0])


class OutcomeSearch:
    """Looks for a gap in the outcome vectors of a rounded POMDP, over `states`, which no step leaves."""

    def __init__(self, enclosure: ModelEnclosure, states: Indices) -> None:
        self.enclosure, self.model, self.states = enclosure, enclosure.model, states
        self._chooser = random.Random(0)
        largest = np.abs(self.model.chances[:, states]).max(axis=1, keepdims=True)
        # The typical error of each step's probability in each state, and that of a common step in proportion.
        self.noise: Floats = step_noise(enclosure)[:, states] + _ARITHMETIC_NOISE * largest + TINY
        worst = self.noise.max(axis=1, keepdims=True)
        self.relative_noise = float(worst.sum() / largest.sum())
        # Rare steps count as much as common ones, unless they are over ten times less precise.
        self._step_sizes = np.maximum(largest, worst / self.relative_noise / 10)

    def before(self, columns: Floats) -> Floats:
        """`G[step] columns` for every step, on `states`."""
        return self.model.operators.backward(self._placed(columns))[:, :, self.states].swapaxes(1, 2)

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

    def _placed(self, columns: Floats) -> Floats:
        """The columns as rows over all the model's states."""
        rows = np.zeros((columns.shape[1], self.model.size))
        rows[:, self.states] = columns.T
        return rows

    def _lumped(self, most: int) -> StateMixtures | None:
        """One representative for each class of states, if the classes differ far more than their members.

        Unlike a span, classes gather no error however long the tests that tell them apart.
        """
        chooser, classes, count = random.Random(0), np.zeros(len(self.states), dtype=np.int64), 0
        while classes.max() >= count:  # until no class splits
            count = int(classes.max()) + 1
            if count > most:
                return None
            classes = self._split(classes, random_table(chooser, count, _CLASS_SUMS))
        representatives = np.sort(np.unique(classes, return_index=True)[1])
        found = StateMixtures(self, representatives, 1.0 * (classes[:, None] == classes[representatives]))
        return found if found.misfit(found.operators) <= 1 else None

    def _split(self, classes: Indices, sums: Floats) -> Indices:
        """Finer classes: two states part if their chances of a step into some class differ far beyond noise.

        To save work, the classes that are entered are not compared singly but in weighted sums, one for each
        column of `sums`. Each step and sum makes one comparison, and only the clearest are used.
        """
        gaps = np.repeat(GAP * self.noise, _CLASS_SUMS, axis=0)
        chances = self.before(sums[classes]).swapaxes(1, 2).reshape(gaps.shape)
        firsts = np.unique(classes, return_index=True)[1][classes]
        spreads = (np.abs(chances - chances[:, firsts]) / (gaps + gaps[:, firsts])).max(axis=1)
        classes = classes.copy()
        # Sort the states by class and then by chance. A new class begins wherever either of them jumps.
        for row in np.argsort(-spreads)[:_SPLITS_PER_ROUND]:
            order = np.lexsort((chances[row], classes))
            is_apart = np.diff(chances[row, order]) > np.maximum(gaps[row, order[1:]], gaps[row, order[:-1]])
            classes[order] = np.cumsum(np.append(False, is_apart | (np.diff(classes[order]) > 0)))
        return classes

    def _step_images(self, basis: Floats) -> Floats:
        """The steps' images of the columns, side by side. Many steps are replaced by random sums of them."""
        operators, rows, images = self.model.operators, self._placed(basis), []
        count = max(_MIN_STEP_SUMS, 2 * len(self.states) // (basis.shape[1] * operators.actions))
        for dynamics, steps in zip(operators.dynamics, operators.letters_by_action, strict=True):
            emissions = dense(dynamics.emissions) / self._step_sizes[steps]
            if len(emissions) > count:
                # The entries of a random table have the variance 1/3, so this keeps the strengths.
                sums = random_table(self._chooser, count, len(emissions)) * (3 / count) ** 0.5
                emissions = sums @ emissions
            images.append(dynamics.backward(emissions[:, None], rows).reshape(-1, self.model.size))
        return np.concatenate(images)[:, self.states].T

    def _suspected_spans(self, basis: Floats, most: int) -> Iterator[Floats]:
        """Orthonormal bases of the spans that may hold all outcome vectors, apart from noise.

        The span of `basis` is grown to at most `most` dimensions. It is yielded whenever its strongest new
        direction is weak enough to be noise, and much weaker than those that were added before.
        """
        waiting, weakest = self._step_images(basis), 1.0
        while basis.shape[1] <= most:
            for _ in range(2):  # one projection leaves the rounding error of the strong directions
                waiting = waiting - basis @ (basis.T @ waiting)
            directions, strengths = left_singular(waiting)
            if basis.shape[1] + np.count_nonzero(strengths > _MAX_NOISE_STRENGTH) > most:
                return
            if strengths[0] * SUSPECTED_GAP < weakest and strengths[0] < _MAX_NOISE_STRENGTH:
                yield basis
            if strengths[0] < self.relative_noise:
                return
            count = np.count_nonzero(strengths * _MAX_STRENGTH_RATIO >= strengths[0])
            weakest = min(weakest, strengths[0])
            added, weaker = (
                directions[:, :count],
                slice(count, np.count_nonzero(strengths > self.relative_noise)),
            )
            waiting = np.hstack([directions[:, weaker] * strengths[weaker], self._step_images(added)])
            basis = np.hstack([basis, added])

    def _refined(self, basis: Floats, fixed: Floats) -> Floats | None:
        """The span of `basis`, replaced again and again by the strongest directions of its own images.

        It keeps its dimension and the columns `fixed`. The result is None unless there is a gap between the
        weakest direction that is kept and the strongest that is dropped.
        """
        count, previous = basis.shape[1] - fixed.shape[1], np.inf
        for _ in range(_MAX_REFINEMENTS):
            images = self._step_images(basis)
            directions, strengths = left_singular(images - fixed @ (fixed.T @ images))
            # The 1 stands for `fixed` if no direction is kept, and the 0 serves if none is dropped.
            weakest, dropped = np.concatenate([[1], strengths, [0]])[count : count + 2]
            basis = np.linalg.qr(np.hstack([fixed, directions[:, :count]]))[0]
            if dropped >= 0.9 * previous:
                break
            previous = dropped
        return basis if weakest >= GAP * dropped else None

    def _fitted(self, basis: Floats) -> StateMixtures | None:
        """The states as mixtures that span the same space, if their errors are those of rounding."""
        fitted = StateMixtures(self, *as_mixtures(basis, basis.shape[1]))
        if found := fitted.sparsest():
            return found
        is_affordable = fitted.images.size * basis.shape[1] ** 2 <= _MAX_REFIT_WORK
        return fitted.refitted().refitted().sparsest() if is_affordable else None
