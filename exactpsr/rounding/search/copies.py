"""Which tests are independent by more than the rounding of a model's numbers can explain.

The same elimination runs on the model and on copies of it with other rounding errors. A test's *residual* is
its distance from the span of the tests before it. A real one is about the same in every copy, and
*survives*. One that rounding made varies from copy to copy by about its own size.
"""

from __future__ import annotations

import random
from collections.abc import Sequence

import numpy as np

from exactpsr.algebra.intervals import EPSILON
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Floats
from exactpsr.model.alphabet import Word
from exactpsr.model.precision import Uncertainty
from exactpsr.rounding.bounds.enclosure import ModelEnclosure
from exactpsr.rounding.search.vectors import orthonormal_columns, random_table

# A residual survives if it is this many times its spread over this many copies. Noise alone then passes about
# once in 50,000 tests, by Student's distribution.
_MIN_RESIDUAL_IN_SPREADS = 6
_COPIES = 16
# Even an entry written in full is moved by this share, some 50 last bits: the arithmetic that made it
# has rounded more than once.
_MIN_RELATIVE_MOVE = 1e-14


class Copies:
    """A rounded model, and copies whose non-zero entries are moved at random within their precision."""

    def __init__(self, enclosure: ModelEnclosure, histories: Sequence[Path]) -> None:
        """Tests will be compared on the span of those of `histories` whose independence survives."""
        chooser = random.Random(0)

        def moved(values: Floats, uncertainty: Uncertainty) -> Floats:
            sizes = np.abs(values)
            radii = np.maximum(uncertainty.bounds(sizes), _MIN_RELATIVE_MOVE * sizes) * (sizes > 0)
            moves: Floats = radii * random_table(chooser, 1, values.size).reshape(values.shape)
            return values + moves

        copies = (enclosure.with_entries(moved, enclosure.precision) for _ in range(_COPIES))
        self._models = [enclosure.model, *copies]
        vectors = np.array([enclosure.history_vectors(model, histories) for model in self._models])
        # `vectors` is models × histories × states.
        # For each model, orthonormal columns that span the beliefs after the surviving histories.
        self._beliefs = [orthonormal_columns(rows) for rows in vectors[:, _surviving_rows(vectors)]]

    def surviving(self, tests: Sequence[Word]) -> list[int]:
        """The places of the tests that are no combination of earlier ones, to within the noise."""
        pairs = zip(self._models, self._beliefs, strict=True)
        return _surviving_rows(np.array([model.outcomes(tests) @ beliefs for model, beliefs in pairs]))


def _surviving_rows(tables: Floats) -> list[int]:
    """The places of the rows whose residuals survive, by Gram-Schmidt on all the tables in step.

    `tables` is models × rows × columns. The first is the model's own, and the others are its copies'.
    """
    largest = np.abs(tables[0]).max(axis=1, initial=0)
    residuals = tables / np.where(largest > 0, largest, 1)[:, None]
    _, height, width = tables.shape
    kept: list[int] = []
    for place in range(height):
        lengths = np.linalg.norm(residuals[:, place], axis=1)
        # The last term is the noise of this elimination itself, on rows whose largest entry is 1.
        spread = np.sqrt(np.mean((lengths[1:] - lengths[0]) ** 2)) + 4 * EPSILON
        if lengths[0] > _MIN_RESIDUAL_IN_SPREADS * spread and len(kept) < width:
            kept.append(place)
            # In each table, take this row's direction out of the later rows.
            directions = (residuals[:, place] / lengths[:, None])[:, None]
            later = residuals[:, place + 1 :]
            later -= (later @ directions.swapaxes(1, 2)) * directions
    return kept
