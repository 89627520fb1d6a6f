"""Short tests and histories that are clearly independent, and not only through the noise of rounding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.paths import Path
from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import FactoredProcess
from exactpsr.model.system import LinearSystem
from exactpsr.rounding.search.noise import StepErrors

# A vector of length 1 that is nearer than this to a span may be outside it only through float arithmetic.
FLOAT_DISTANCE = 1e-13
# So many candidates are kept for each sequence that is wanted, since those chosen make others dependent.
_CANDIDATES_PER_SEQUENCE = 4
# If even the best adds less than this many times its error, a shorter one may add only noise. The strongest
# is then chosen, and only ties go to the shorter.
_MIN_CLEAR_ADDITION = 20
_EAGERNESS_NEAR_NOISE = 0.99


class _Candidates(NamedTuple):
    """Sequences that wait to be chosen, with their vectors and the relative errors of those."""

    paths: list[Path]
    vectors: Floats
    errors: Floats
    # What each adds to the span of those chosen, in units of its own error.
    additions: Floats

    def at(self, places: Indices) -> _Candidates:
        """Only the candidates at these places."""
        paths = [self.paths[place] for place in places]
        return _Candidates(paths, self.vectors[places], self.errors[places], self.additions[places])

    def then(self, later: _Candidates) -> _Candidates:
        """These candidates, followed by the `later` ones."""
        arrays = (np.concatenate(pair) for pair in zip(self[1:], later[1:], strict=True))
        return _Candidates(self.paths + later.paths, *arrays)


@dataclass(frozen=True)
class SequenceSearch:
    """Finds short tests or histories with clearly independent vectors, by extending them a step at a time.

    Vectors are compared after the linear map `seen_as`, such as one that keeps only the reachable states.
    What a sequence *adds* is its distance from the span of those chosen, in units of its own error, or
    without `errors` of its own length. It is chosen, shortest first, if it adds at least `min_addition`, and
    at least `eagerness` times as much as the best would.
    """

    model: FactoredProcess
    seen_as: Callable[[Floats], Floats]
    eagerness: float
    min_addition: float
    errors: StepErrors | None = None

    def tests(self, count: int) -> tuple[list[Word], list[Word]]:
        """Up to `count` independent tests, in order, and as a second list the best that were not chosen."""
        chosen, others = self._grown(self.model.final[None], count, forward=False)
        return in_order(list(map(_test_of, chosen))), list(map(_test_of, others))

    def histories(self, starts: Floats, count: int) -> tuple[list[Path], list[Path]]:
        """Up to `count` independent histories from these starts, and the best of the others at hand."""
        chosen, others = self._grown(starts, count, forward=True)
        return in_order(chosen), others

    def _grown(self, seeds: Floats, count: int, *, forward: bool) -> tuple[list[Path], list[Path]]:
        """Up to `count` chosen paths, and the candidates that were left over.

        A path is the index of a row of `seeds`, and then steps in the order in which they were applied:
        forwards for a history, and backwards for a test.
        """
        errors = np.full(len(seeds), self.errors.typical if self.errors else 1.0)
        paths: list[Path] = [(index,) for index in range(len(seeds))]
        waiting = _Candidates(paths, seeds, errors, self._in_units_of_error(seeds, errors))
        chosen: list[Path] = []
        span, most = waiting.additions[:0], _CANDIDATES_PER_SEQUENCE * count
        while waiting.paths and len(chosen) < count:
            largest = np.linalg.norm(waiting.additions, axis=1).max()
            is_near_noise = self.errors is not None and largest < _MIN_CLEAR_ADDITION
            eagerness = _EAGERNESS_NEAR_NOISE if is_near_noise else self.eagerness
            least = max(self.min_addition, eagerness * largest)
            places = pivot_rows(waiting.additions, count - len(chosen), eagerness=0, min_distance=least)
            if not len(places):
                break
            taken, waiting = waiting.at(places), waiting.at(np.delete(np.arange(len(waiting.paths)), places))
            chosen += taken.paths
            span = np.vstack([span, np.linalg.qr(_outside(span, taken.additions).T)[0].T])
            if len(chosen) < count:
                waiting = waiting.then(self._children(taken, span, most, forward=forward))
                waiting = waiting._replace(additions=_outside(span, waiting.additions))
                waiting = waiting.at(self._best(waiting.additions, most))
        return chosen, waiting.paths

    def _children(self, parents: _Candidates, span: Floats, most: int, *, forward: bool) -> _Candidates:
        """The `most` sequences that are one step longer and add most to the span, in the declared order."""
        # A history's vector has the size of its sum, and a test's that of its largest probability.
        size = np.sum if forward else np.max
        scaled = parents.vectors / size(np.abs(parents.vectors), axis=1, keepdims=True)
        operators = self.model.operators
        images = operators.forward(scaled) if forward else operators.backward(scaled)
        sizes = size(np.abs(images), axis=2)
        if forward:
            places, steps = np.nonzero(sizes.T)
        else:
            steps, places = np.nonzero(sizes)
        vectors, errors = images[steps, places], parents.errors[places]
        if self.errors:
            absolute = self.errors.absolute[steps]
            # An error of more than the whole vector says no more than that nothing is known of it.
            errors = errors + self.errors.relative + absolute / np.maximum(sizes[steps, places], absolute)
        additions = _outside(span, self._in_units_of_error(vectors, errors))
        kept = self._best(additions, most)
        letters = operators.letters[steps[kept]].tolist()
        paths = [(*parents.paths[place], letter) for place, letter in zip(places[kept], letters, strict=True)]
        return _Candidates(paths, vectors[kept], errors[kept], additions[kept])

    def _in_units_of_error(self, vectors: Floats, errors: Floats) -> Floats:
        """The vectors as they are compared, each scaled to the length at which its error is 1."""
        return unit_rows(self.seen_as(vectors)) / errors[:, None]

    def _best(self, additions: Floats, most: int) -> Indices:
        """The places of up to `most` candidates that add the most, in order. Each must add enough."""
        lengths = np.linalg.norm(additions, axis=1)
        count = min(most, np.count_nonzero(lengths > self.min_addition))
        return np.sort(np.argsort(-lengths, kind="stable")[:count])


def _test_of(path: Path) -> Word:
    """The test that a path spells. Tests grow at the front, so the path has its seed and then the reverse."""
    return path[1:][::-1]


def in_order(sequences: list[Word]) -> list[Word]:
    """By length, and then in the declared order."""
    return sorted(sequences, key=lambda sequence: (len(sequence), sequence))


def unit_rows(rows: Floats) -> Floats:
    """Each row scaled to length 1, so that a rare sequence counts like any other. Zero rows stay."""
    sizes = np.abs(rows).max(axis=1, keepdims=True, initial=0)
    rows = rows / np.where(sizes > 0, sizes, 1)  # the square of a very small entry would underflow
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return scaled


def orthonormal_columns(rows: Floats) -> Floats:
    """Orthonormal columns that span what these independent rows do."""
    return np.linalg.qr(unit_rows(rows).T)[0]


def extension_entries(system: LinearSystem) -> int:
    """How many floats it takes to extend one vector by every step."""
    return sum(
        len(np.unique(each.emissions.columns)) * max(each.transitions.shape) for each in system.dynamics
    )


def _outside(span: Floats, rows: Floats) -> Floats:
    """What is left of each row without its projection on the orthonormal rows of `span`."""
    return rows - (rows @ span.T) @ span
