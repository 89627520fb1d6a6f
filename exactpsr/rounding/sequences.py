"""Short tests and histories that are clearly independent, and not only through the noise of rounding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.rounding.float_pomdp import FloatPOMDP

# This many candidates wait for each sequence that is wanted.
_WAITING = 4


def unit_rows(rows: Floats) -> Floats:
    """Each row scaled to length 1, so that a rare sequence counts like any other. Zero rows stay."""
    sizes = np.abs(rows).max(axis=1, keepdims=True, initial=0)
    rows = rows / np.where(sizes > 0, sizes, 1)  # the square of a very small entry would underflow
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return scaled


def first_clear_rows(rows: Floats, least: float, most: int) -> tuple[list[int], Floats]:
    """Up to `most` rows, in order, each further than `least` from the span of those before; and a basis."""
    basis, chosen = np.zeros((most, rows.shape[1])), list[int]()
    # What is left of each row's square, with room for the error of subtracting: enough to skip most rows.
    squares, index = (1 + 1e-12) * np.einsum("ij,ij->i", rows, rows), -1
    while len(chosen) < most and len(later := np.flatnonzero(squares[index + 1 :] > least**2)):
        index += 1 + int(later[0])
        rest = rows[index] - (basis[: len(chosen)] @ rows[index]) @ basis[: len(chosen)]
        if (distance := np.sqrt(rest @ rest)) > least:
            basis[len(chosen)] = direction = rest / distance
            chosen.append(index)
            squares[index:] -= (rows[index:] @ direction) ** 2
    return chosen, basis[: len(chosen)]


@dataclass(frozen=True)
class SequenceSearch:
    """Grows histories (`forward`) or tests, and compares their vectors as `seen_as` maps them.

    A sequence is taken, shortest first, if it adds at least `eagerness` times as much as the best would.
    What it adds is measured against its own error, which grows by `step_errors` if those are given.
    """

    model: FloatPOMDP
    forward: bool
    seen_as: Callable[[Floats], Floats]
    eagerness: float
    step_errors: Floats | None = None

    def spanning(self, seeds: Floats, count: int, noise: float) -> tuple[list[Path], list[Path]]:
        """Up to `count` paths that each add more than their error, and then the others that were at hand.

        `noise` is the relative error of the seeds.
        """
        chosen: list[Path] = []
        paths: list[Path] = [(index,) for index in range(len(seeds))]
        vectors, errors = seeds, np.full(len(seeds), noise)
        rests = unit_rows(self.seen_as(seeds)) / noise
        basis = rests[:0]
        while len(paths):
            least = max(1, self.eagerness * np.linalg.norm(rests, axis=1).max())
            taken, directions = first_clear_rows(rests, least, count - len(chosen))
            chosen += [paths[index] for index in taken]
            if not taken or len(chosen) == count:
                paths = [path for index, path in enumerate(paths) if index not in taken]
                break
            basis = np.vstack([basis, directions])
            parents, letters, children, child_errors = self._children(vectors[taken], errors[taken])
            seen = unit_rows(self.seen_as(children)) / child_errors[:, None]
            rests = np.vstack([rests - (rests @ directions.T) @ directions, seen - (seen @ basis.T) @ basis])
            kept = _best_rows(rests, taken, _WAITING * count)
            paths = [
                paths[row] if row < len(paths) else (*paths[taken[parents[child]]], int(letters[child]))
                for row, child in zip(kept.tolist(), (kept - len(paths)).tolist(), strict=True)
            ]
            vectors, errors = np.vstack([vectors, children])[kept], np.append(errors, child_errors)[kept]
            rests = rests[kept] - (rests[kept] @ basis.T) @ basis
        return sorted(chosen, key=lambda path: (len(path), path if self.forward else path[::-1])), paths

    def _children(self, vectors: Floats, errors: Floats) -> tuple[Indices, Indices, Floats, Floats]:
        """The parents, letters, vectors and errors of the sequences one step longer, in order."""
        size = np.sum if self.forward else np.max
        children = self.model.extended(
            vectors / size(np.abs(vectors), axis=1, keepdims=True), forward=self.forward
        )
        sizes = size(np.abs(children), axis=2)
        added = np.zeros(len(sizes)) if self.step_errors is None else self.step_errors
        is_clear = sizes > added[:, None]
        steps, parents = np.nonzero(is_clear.T)[::-1] if self.forward else np.nonzero(is_clear)
        child_errors = errors[parents] + added[steps] / sizes[steps, parents]
        return parents, self.model.letters[steps], children[steps, parents], child_errors


def _best_rows(rows: Floats, taken: list[int], most: int) -> Indices:
    """The longest rows that are not taken and are longer than 1, in their order."""
    lengths = np.linalg.norm(rows, axis=1)
    lengths[taken] = 0
    return np.sort(np.argsort(-lengths, kind="stable")[: min(most, np.count_nonzero(lengths > 1))])
