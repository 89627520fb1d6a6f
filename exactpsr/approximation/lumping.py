"""Classes of states that act alike apart from noise, found by splitting one class until each is uniform.

Unlike a span of outcome vectors, the classes gather no error however long the tests that tell them apart.
"""

from __future__ import annotations

import random
from collections.abc import Callable

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.approximation.mixtures import random_table

# Each round compares the states on this many random sums over the classes, and splits by the clearest steps.
_SUMS = 3
_SPLITS = 4


def alike_states(before: Callable[[Floats], Floats], gaps: Floats, most: int) -> Indices | None:
    """A class for each state, or None if there are more than `most`.

    `before` gives `G[step] columns` for every step. Two states are parted once a step's probability of
    entering some classes differs by more than `gaps`, which has an entry for each step and state.
    """
    chooser, gaps = random.Random(0), np.repeat(gaps, _SUMS, axis=0)
    classes, count = np.zeros(gaps.shape[1], dtype=np.int64), 1
    while count <= most:
        values = before(random_table(chooser, count, _SUMS)[classes]).transpose(0, 2, 1).reshape(gaps.shape)
        firsts = np.unique(classes, return_index=True)[1][classes]
        spreads = (np.abs(values - values[:, firsts]) / (gaps + gaps[:, firsts])).max(axis=1)
        for row in np.argsort(-spreads)[:_SPLITS]:
            order = np.lexsort((values[row], classes))
            is_apart = np.diff(values[row, order]) > np.maximum(gaps[row, order[1:]], gaps[row, order[:-1]])
            classes[order] = np.cumsum(np.append(False, is_apart | (np.diff(classes[order]) > 0)))
        if classes.max() < count:
            return classes
        count = int(classes.max()) + 1
    return None
