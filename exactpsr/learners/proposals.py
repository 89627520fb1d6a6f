"""Models for the default learner to start a fit from. The constants were tuned on its benchmarks.

To *split* a state is to add a *twin*: a copy that shares the steps into it and differs a little at random. A
*piece* is an episode, or a part of a long one, as `hidden.Pieces` cuts it.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.learners.hidden import EmissionForm, EventTables, as_transitions, start_rows
from exactpsr.model.logs import Episodes

# With two or three observations, one state for each would leave the first rounds too little to split.
_MIN_FIRST_STATES = 4
# Twins that are alike would stay so. Their entries are multiplied by noise whose logarithm has this spread.
_JITTER, _GENTLE_JITTER = 0.8, 0.3
# The probability that is spread over every row, so that twins can take paths that the model had ruled out.
_MAX_LEAK, _GENTLE_LEAK = 0.03, 0.005
# After a gentle split, a step leads from the twins to the originals, or back, about once in eight steps.
_CROSSING = 0.12


def first_guess(log: Episodes, most_states: int, random: np.random.Generator) -> EventTables:
    """A model that remembers the last observation."""
    counts = log.counts
    (actions, observations), shares = counts.shape, counts.sum(0) / counts.sum()
    commonest = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    sizes = range(min(max(len(commonest), _MIN_FIRST_STATES), most_states), 0, -1)
    # More parameters than half the steps could not pay their price.
    states = next((n for n in sizes if 2 * actions * n * (n + observations) <= counts.sum()), 1)
    # Each state mostly gives one observation, and otherwise any by its frequency.
    emissions = 0.3 * shares * np.ones((actions, states, 1))
    emissions[:, np.arange(states), np.resize(commonest, states)] += 1
    return EventTables(
        _even_starts(log, states), 0.5 + random.random((actions, states, states)), emissions
    ).normalized()


def random_model(log: Episodes, states: int, form: EmissionForm, random: np.random.Generator) -> EventTables:
    """A model drawn at random around the frequencies of the log's observations."""
    counts = log.counts
    actions, observations = counts.shape
    shares = counts.sum(0) + 1.0
    emissions = shares * random.lognormal(size=(1, states, observations))
    matrices = random.lognormal(size=(actions, observations if form == "joint" else 1, states, states))
    if form == "joint":
        matrices, emissions = matrices * shares[:, None, None], np.ones((1, states, 1))
    elif form == "pomdp":
        emissions = emissions.repeat(actions, 0)
    return EventTables(_even_starts(log, states), as_transitions(matrices), emissions).normalized()


def _even_starts(log: Episodes, states: int) -> Floats:
    """Equal weights for `EventTables.starts`: a row for each first observation, and one for cut episodes."""
    return np.ones((start_rows(log).max() + 2, states))


def _with_twins(states: int, chosen: Indices) -> tuple[Indices, Indices, NDArray[np.bool_]]:
    """For each state after a split: the old state behind it, how many share that, and whether it is new."""
    origins = np.concatenate([np.arange(states), chosen])
    return origins, np.bincount(origins)[origins], np.arange(len(origins)) >= states


def split(counts: EventTables, chosen: Indices, apart: bool, random: np.random.Generator) -> EventTables:
    """A model in which each of the `chosen` states has a twin, and every twin differs a little at random.

    With `apart`, twins lead to twins, so that the model can carry one more bit through a whole episode.
    """
    origins, copies, is_twin = _with_twins(counts.states, chosen)
    spread = _JITTER * (copies - 1)
    visits_per_piece = counts.visits / counts.starts.sum()
    # A leak makes the model forget its state, so it must happen less than once in a piece.
    leak = min(_MAX_LEAK, 0.6 / visits_per_piece.sum()) / (4 if apart else 1)
    model = EventTables(*(table + leak / table.shape[-1] for table in counts.normalized(1.0)))
    matrices = model.matrices[:, :, origins][..., origins] / copies
    if apart:
        # A step into a split state stays among the twins or among the old states, but for the leak.
        is_crossing = (is_twin[:, None] != is_twin) & (copies > 1)
        matrices *= np.where(is_crossing, leak, copies)
        # Chance differences at a state that is visited again and again would drown the bit.
        spread /= np.maximum(1, visits_per_piece)[origins]
    else:
        # Twins that tend to stay themselves differ in what follows them, which gives the fit a slope.
        matrices *= 1 + np.diag(spread * 2)
    matrices *= random.lognormal(0, np.maximum.outer(spread, spread), matrices.shape)
    # One draw for all actions: an observation usually says the same of a state, whatever led there.
    emissions = model.emissions[:, origins]
    emissions *= random.lognormal(0, spread[:, None], emissions.shape[1:])
    return EventTables(model.starts[:, origins] / copies, as_transitions(matrices), emissions).normalized()


def split_gently(counts: EventTables, chosen: Indices, random: np.random.Generator) -> EventTables:
    """A model that predicts almost as before, in which twins of the `chosen` states mostly lead to twins.

    It can carry one more bit for several steps, as is needed to tell apart two places that look alike.
    """
    origins, copies, is_twin = _with_twins(counts.states, chosen)
    model = EventTables(*(table + _GENTLE_LEAK / table.shape[-1] for table in counts.normalized(1.0)))
    shares = np.where(is_twin[:, None] == is_twin, 1 - _CROSSING, _CROSSING)
    # That holds between two states that were both split. Other steps are shared evenly among the copies.
    shares = np.where(np.minimum.outer(copies, copies) > 1, shares, 1 / copies)
    matrices, emissions = model.matrices[:, :, origins][..., origins], model.emissions[:, origins]
    matrices *= shares * random.lognormal(0, _GENTLE_JITTER, (matrices.shape[1], *shares.shape))
    emissions *= random.lognormal(0, _GENTLE_JITTER, emissions.shape[1:])
    return EventTables(model.starts[:, origins] / copies, as_transitions(matrices), emissions).normalized()


def other_sharing(counts: EventTables) -> EventTables:
    """The model with its emissions shared by all actions if they were not, and separate if they were."""
    emissions = counts.emissions
    others = (
        emissions.sum(0, keepdims=True)
        if len(emissions) > 1
        else emissions.repeat(len(counts.transitions), 0)
    )
    return counts._replace(emissions=others).normalized(0.1)
