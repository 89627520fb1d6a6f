"""Short tests and histories that are clearly independent, and not only through the noise of rounding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exactpsr.algebra.operators import Path
from exactpsr.algebra.sparse import Floats
from exactpsr.approximation.float_pomdp import FloatPOMDP

# This many candidates wait for each sequence that is wanted.
_WAITING = 8


def unit_rows(rows: Floats) -> Floats:
    """Each row scaled to length 1, so that a rare sequence counts like any other. Zero rows stay."""
    sizes = np.abs(rows).max(axis=1, keepdims=True, initial=0)
    rows = rows / np.where(sizes > 0, sizes, 1)  # the square of a very small entry would underflow
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return scaled


def first_clear_rows(rows: Floats, least: float, most: int) -> tuple[list[int], Floats]:
    """Up to `most` rows, in order, each further than `least` from the span of those before; and a basis."""
    basis, chosen = np.zeros((most, rows.shape[1])), list[int]()
    for index in np.flatnonzero(np.linalg.norm(rows, axis=1) > least).tolist():
        rest = rows[index] - (basis[: len(chosen)] @ rows[index]) @ basis[: len(chosen)]
        if (distance := np.sqrt(rest @ rest)) > least:
            basis[len(chosen)] = rest / distance
            chosen.append(index)
            if len(chosen) == most:
                break
    return chosen, basis[: len(chosen)]


@dataclass(frozen=True)
class SequenceSearch:
    """Grows histories (`forward`) or tests, and compares their vectors as `seen_as` maps them.

    A sequence is taken, shortest first, if it adds at least `eagerness` times as much as the best would.
    """

    model: FloatPOMDP
    forward: bool
    seen_as: Callable[[Floats], Floats]
    eagerness: float

    def spanning(self, seeds: Floats, count: int, noise: float) -> tuple[list[Path], list[Path]]:
        """Up to `count` paths that each add more than `noise`, and then the others that were at hand."""
        chosen: list[Path] = []
        paths: list[Path] = [(index,) for index in range(len(seeds))]
        vectors, rests = seeds, unit_rows(self.seen_as(seeds))
        basis = rests[:0]
        while len(chosen) < count and len(paths) and (best := np.linalg.norm(rests, axis=1).max()) > noise:
            taken, directions = first_clear_rows(
                rests, max(noise, self.eagerness * best), count - len(chosen)
            )
            if not taken:
                break
            chosen += [paths[index] for index in taken]
            basis = np.vstack([basis, directions])
            children = self.model.extended(unit_rows(vectors[taken]), forward=self.forward)
            steps, parents = np.nonzero(children.any(axis=2))
            children, letters = children[steps, parents], self.model.letters[steps].tolist()
            paths += [
                (*paths[taken[parent]], letter) for parent, letter in zip(parents, letters, strict=True)
            ]
            seen = unit_rows(self.seen_as(children))
            rests = np.vstack([rests, seen - (seen @ basis.T) @ basis])
            rests -= (rests @ basis.T) @ basis
            distances = np.linalg.norm(rests, axis=1)
            distances[taken] = -1
            kept = np.argsort(-distances, kind="stable")[: min(_WAITING * count, len(paths) - len(taken))]
            order = sorted(kept.tolist(), key=lambda index: self._order(paths[index]))
            paths, vectors, rests = (
                [paths[i] for i in order],
                np.vstack([vectors, children])[order],
                rests[order],
            )
        return sorted(chosen, key=self._order), paths

    def _order(self, path: Path) -> tuple[int, Path]:
        return len(path), path if self.forward else path[::-1]
