"""Classes of states that behave alike to within rounding.

A model is *lumpable* if the states of a class all have the same chance of each step into each class. One
state can then stand for its class. Unlike a span of outcome vectors, classes gather no error however long the
tests that tell them apart, so they find smaller models of slowly mixing chains.
"""

from __future__ import annotations

import random

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.rounding.search.mixtures import GAP
from exactpsr.rounding.search.state_mixtures import NoisySteps, StateMixtures
from exactpsr.rounding.search.vectors import random_table

# Each round compares the states on this many random sums of classes. One would nearly always do, but it may
# happen to give two classes nearly the same weight.
_CLASS_SUMS = 3
# It splits them by this many of the clearest comparisons. Each costs a sort, and later rounds do the rest.
_SPLITS_PER_ROUND = 4


def lumped_states(steps: NoisySteps, most: int) -> StateMixtures | None:
    """Each state's class, which its first member represents. None if there are more than `most` classes.

    `steps` has the model's step matrices, and the typical rounding error of each step's chance in each state.

    All states begin in one class, which is split until no class splits. The result is None too unless the
    members of each class then differ by no more than rounding explains: by a *misfit* of at most 1.
    """
    chooser = random.Random(0)
    classes, count = np.zeros(len(steps.states), dtype=np.int64), 0
    while classes.max() >= count:  # until no class splits
        count = int(classes.max()) + 1
        if count > most:
            return None
        classes = _split(steps, classes, random_table(chooser, count, _CLASS_SUMS))
    representatives = np.sort(np.unique(classes, return_index=True)[1])
    # States × representatives. As weights of a mixture, it makes each state just its own representative.
    is_member = classes[:, None] == classes[representatives]
    found = StateMixtures(steps, representatives, is_member.astype(np.float64))
    return found if found.misfit(found.operators) <= 1 else None


def _split(steps: NoisySteps, classes: Indices, sums: Floats) -> Indices:
    """Finer classes: two states part if their chances of a step into some class differ far beyond noise.

    To save work, the classes that are entered are not compared singly but in weighted sums, one for each
    column of `sums`, which is classes × sums. Each step and sum makes one *comparison*.
    """
    # These two are comparisons × states. A *gap* is the least difference that counts: `GAP` times the typical
    # rounding error of the step's chance. A chance is `G[step] w`, where `w` gives each state its class's
    # weight in the sum.
    gaps = np.repeat(GAP * steps.noise, _CLASS_SUMS, axis=0)
    chances = steps.before(sums[classes]).swapaxes(1, 2).reshape(gaps.shape)
    # A comparison is clear if it puts some state many gaps away from the first state of its class.
    firsts = np.unique(classes, return_index=True)[1][classes]
    clearness = (np.abs(chances - chances[:, firsts]) / (gaps + gaps[:, firsts])).max(axis=1)
    classes = classes.copy()
    for comparison in np.argsort(-clearness)[:_SPLITS_PER_ROUND]:
        # Sort the states by class and then by chance. A new class begins wherever either of them jumps.
        order = np.lexsort((chances[comparison], classes))
        sorted_gaps = gaps[comparison, order]
        is_apart = np.diff(chances[comparison, order]) > np.maximum(sorted_gaps[1:], sorted_gaps[:-1])
        classes[order] = np.cumsum(np.append(False, is_apart | (np.diff(classes[order]) > 0)))
    return classes
