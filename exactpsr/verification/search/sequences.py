"""Look for sequences on which the two models differ, without waiting for chance to produce them.

At each length a few histories are kept: the worst so far, and those that lead to the most different states,
each by its likeliest route. That finds the far end of a long chain or of a combination lock.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.progress import announce
from exactpsr.verification.bounds.interval_model import IntervalModel

_WORK = 2e10
_NARROWEST, _WIDEST = 6, 256
_WORST_KEPT = 2
_POOL = 300
_NOISE = 1e-12


@dataclass(frozen=True, eq=False)
class Finding:
    """The worst sequence of one length by some measure: a kept history and maybe one more letter."""

    size: float
    length: int
    parent: int
    letter: int


class Exploration:
    """Each list of findings has one for each length from 1 on, until no sequence is left."""

    def __init__(
        self, model: IntervalModel, candidate: IntervalModel, horizon: int, *, thorough: bool
    ) -> None:
        self.model, self.candidate = model, candidate
        start, sizes = scaled_rows(np.hstack([model.start.middle, candidate.start.middle]))
        # For each length, both models' states side by side, scaled to 1, the most useful first.
        self.points = [start]
        self.errors: list[Finding] = []
        self.step_errors: list[Finding] = []
        self.negatives: list[Finding] = []
        # Here `letter` is the action whose observations do not add up.
        self.leaks: list[Finding] = []
        self._routes: list[tuple[Indices, Indices]] = []
        size = model.size + candidate.size
        affordable = _WORK / (horizon * (model.work + candidate.work + _POOL * size))
        widest = min(affordable, size + _WORST_KEPT, _WIDEST) if thorough else 0
        self._width = max(_NARROWEST, int(widest))
        self._directions = np.random.default_rng(0).normal(size=(size, self._width + 20))
        scales = np.log(sizes)
        while len(self.points) <= horizon and len(scales):
            announce(f"searching sequences of length {len(self.points):,}")
            scales = self._extend(scales)

    def history(self, finding: Finding) -> Word:
        letters, index = [], finding.parent
        for parents, last in reversed(self._routes[: finding.length - 1]):
            letters.append(int(last[index]))
            index = parents[index]
        return tuple(reversed(letters))

    def word(self, finding: Finding) -> Word:
        return (*self.history(finding), finding.letter)

    def _extend(self, scales: Floats) -> Floats:
        """Note the findings one step further on. Takes and returns the logarithms of the points' sizes."""
        model, candidate, count = self.model, self.candidate, len(scales)
        beliefs, states = np.hsplit(self.points[-1], [model.size])
        true, claimed = model.step_vectors @ beliefs.T, candidate.step_vectors @ states.T
        errors = np.log(np.abs(true - claimed))
        totals = claimed.reshape(model.actions, -1, count).sum(axis=1) - (states @ candidate.final.middle).T
        self._note(self.errors, errors + scales)
        self._note(self.step_errors, errors)
        self._note(self.negatives, np.log(np.maximum(-claimed, 0)) + scales)
        self._note(self.leaks, np.log(np.abs(totals)) + scales)

        children = np.concatenate([model.after(beliefs), candidate.after(states)], axis=2)
        children, sizes = scaled_rows(children.reshape(-1, children.shape[2]))
        live = np.flatnonzero(np.isfinite(sizes) & ((true.ravel() > 0) | (sizes > _NOISE)) & (sizes > 0))
        weights = np.log(sizes[live]) + scales[live % count]
        kept = self._chosen(children[live], weights, (errors + scales).ravel()[live])
        letters, parents = np.divmod(live[kept], count)
        self._routes.append((parents, letters))
        self.points.append(children[live[kept]])
        new_scales: Floats = weights[kept]
        return new_scales

    def _note(self, findings: list[Finding], logarithms: Floats) -> None:
        logarithms = np.where(np.isnan(logarithms), np.inf, logarithms)
        letter, parent = divmod(int(np.argmax(logarithms)), logarithms.shape[1])
        findings.append(Finding(float(np.exp(logarithms[letter, parent])), len(self.points), parent, letter))

    def _chosen(self, children: Floats, weights: Floats, errors: Floats) -> Indices:
        """The children to keep: those with the largest errors, and then the most varied."""
        pool = np.arange(len(children))
        if len(pool) <= self._width:
            return pool
        # Random projections tell long states apart at a fraction of the cost.
        sketches = children @ self._directions
        if len(pool) > _POOL:
            likeliest = (np.log(np.abs(children) + 1e-300) + weights[:, None]).argmax(axis=0)
            pool = np.union1d(likeliest, np.abs(sketches).argmax(axis=0))
        # Of two histories with one state the likelier wins, but a new state wins however unlikely it is.
        states = min(children, sketches, key=lambda rows: rows.shape[1])
        favoured = states[pool] / (1 + weights.max() - weights[pool, None])
        varied = qr(favoured.T, mode="r", pivoting=True, check_finite=False)[1][: self._width - _WORST_KEPT]
        worst = np.argsort(-errors, kind="stable")[:_WORST_KEPT]
        return np.concatenate([worst, pool[varied][~np.isin(pool[varied], worst)]])


def scaled_rows(rows: Floats) -> tuple[Floats, Floats]:
    """The rows scaled to a largest entry of 1, and their former sizes."""
    sizes = np.abs(rows).max(axis=1)
    return rows / np.where(sizes > 0, sizes, 1)[:, None], sizes
