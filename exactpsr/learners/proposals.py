"""Models for the default learner to start a fit from.

The learner fits a POMDP to a log by Baum and Welch's method. `EventTables` holds a model's starts,
transitions and emissions (observation probabilities), or the expected `counts` of those events after a fit.

To *split* a state is to add a *twin*: a copy that shares the steps into it. Twins that are alike would stay
so in any fit, so each differs a little at random. A *leak* is a little probability that is spread over every
row, so that twins can take paths that the model had ruled out. There are three ways to split:

- `split` lets each twin tend to stay itself, which finds states that differ in what comes next;
- `split` with `apart` lets twins lead only to twins, which finds a bit that lasts through a whole episode;
- `split_gently` hardly changes the predictions, which finds faint differences in a good model.

A *piece* is an episode, or a part of a long one (see `hidden`). Constants with no other reason beside them
were tuned on the benchmarks of docs/reference/performance.md.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.learners.hidden import (
    LARGE_PSEUDOCOUNT,
    SMALL_PSEUDOCOUNT,
    EmissionForm,
    EventTables,
    as_distributions,
    as_transitions,
    start_rows,
)
from exactpsr.model.logs import Episodes

# In the first guess, a state gives its own observation with the weight 1, and all by frequency with this.
_OTHER_OBSERVATIONS_WEIGHT = 0.3
# The first guess has so many steps for each parameter, or more. With fewer, its gain in likelihood could
# not pay for describing it.
_MIN_STEPS_PER_PARAMETER = 2
# The entries of twins are multiplied by noise whose logarithm has this standard deviation.
_JITTER, _GENTLE_JITTER = 0.8, 0.3
# The probability of the leak in each row.
_MAX_LEAK, _GENTLE_LEAK = 0.03, 0.005
# A leak makes the model forget its state, so on average it must happen less than once in a piece.
_MAX_LEAKS_PER_PIECE = 0.6
# After a gentle split, a step leads from the twins to the originals, or back, about once in eight steps.
_CROSSING_CHANCE = 0.12


def first_guess(log: Episodes, most_states: int, random: np.random.Generator) -> EventTables:
    """A model with a state for each of the commonest observations, which it mostly gives.

    Its transitions are nearly uniform, and random enough to break ties. A fit then makes it remember the last
    observation.
    """
    counts = log.counts
    actions, observations = counts.shape
    frequencies = as_distributions(counts.sum(0))
    commonest = np.argsort(-frequencies, kind="stable")[: min(np.count_nonzero(frequencies), most_states)]
    states = max(len(commonest), 1)
    # Each action and state has a row of transitions and one of emissions, and the log must support them all.
    while states > 1 and _MIN_STEPS_PER_PARAMETER * actions * states * (states + observations) > len(log):
        states -= 1
    emissions = _OTHER_OBSERVATIONS_WEIGHT * frequencies * np.ones((actions, states, 1))
    emissions[:, np.arange(states), commonest[:states]] += 1
    transitions = 0.5 + random.random((actions, states, states))
    return EventTables(_even_starts(log, states), transitions, emissions).normalized()


def random_model(log: Episodes, states: int, form: EmissionForm, random: np.random.Generator) -> EventTables:
    """A model drawn at random around the frequencies of the log's observations.

    `form` says what an observation depends on: the new state ("shared"), the action too ("pomdp"), or the
    old state as well ("joint"). In the last, observations are part of the transitions.
    """
    counts = log.counts
    actions, observations = counts.shape
    shares = counts.sum(0) + 1.0
    emissions = shares * random.lognormal(size=(1, states, observations))
    # As [action, observation or 1, state, new state], like `EventTables.matrices`.
    matrices = random.lognormal(size=(actions, observations if form == "joint" else 1, states, states))
    if form == "joint":
        matrices, emissions = matrices * shares[:, None, None], np.ones((1, states, 1))
    elif form == "pomdp":
        emissions = emissions.repeat(actions, 0)
    return EventTables(_even_starts(log, states), as_transitions(matrices), emissions).normalized()


def _even_starts(log: Episodes, states: int) -> Floats:
    """Equal weights on the first state, as `EventTables.starts` holds them.

    There is a row for each observation that a reset shows, and one for pieces that begin inside an episode.
    """
    return np.ones((start_rows(log).max() + 2, states))


class _Twins(NamedTuple):
    """For each state after a split. The old states come first, and then the twins."""

    # The old state that it is, or is a twin of.
    origins: Indices
    # How many states have that origin: 2 if it was split, and otherwise 1.
    copies: Indices
    is_twin: NDArray[np.bool_]

    @classmethod
    def of(cls, states: int, chosen: Indices) -> _Twins:
        """After the `chosen` ones of so many states are split."""
        origins = np.concatenate([np.arange(states), chosen])
        return cls(origins, np.bincount(origins)[origins], np.arange(len(origins)) >= states)


def _copied(counts: EventTables, twins: _Twins, leak: float) -> tuple[Floats, Floats, Floats]:
    """The starts, matrices and emissions of `counts` with a leak, and with each twin a copy of its origin.

    The copies of a state share its chance to be the first. The caller shares out the steps into them.
    """
    model = EventTables(*(table + leak / table.shape[-1] for table in counts.normalized(LARGE_PSEUDOCOUNT)))
    matrices = model.matrices[:, :, twins.origins][..., twins.origins]
    return model.starts[:, twins.origins] / twins.copies, matrices, model.emissions[:, twins.origins]


def split(counts: EventTables, chosen: Indices, apart: bool, random: np.random.Generator) -> EventTables:
    """The model of these `counts`, with a twin for each of the `chosen` states.

    With `apart`, twins lead to twins and old states to old ones. The model is then two nearly separate
    copies of itself, and which copy it is in is one more *bit* that it can carry through a whole episode.
    """
    origins, copies, is_twin = twins = _Twins.of(counts.states, chosen)
    visits_per_piece = counts.visits / counts.starts.sum()
    leak = min(_MAX_LEAK, _MAX_LEAKS_PER_PIECE / visits_per_piece.sum())
    starts, matrices, emissions = _copied(counts, twins, leak)
    # A step into a split state goes half to it and half to its twin.
    matrices /= copies
    # For each state, the size of the noise on its entries. It is 0 for one that was not split.
    jitter = _JITTER * (copies - 1)
    if apart:
        # A step *crosses* if it leads from an old state to a twin, or from a twin to a split old state. It
        # keeps only the leak, and the step that does not cross gets both halves.
        is_crossing = (is_twin[:, None] != is_twin) & (copies > 1)
        matrices *= np.where(is_crossing, leak, copies)
        # The two copies' differences add up over a piece, and would drown the bit. So a state that a piece
        # visits ten times gets a tenth of the noise.
        jitter /= np.maximum(1, visits_per_piece)[origins]
    else:
        # Twins that tend to stay themselves differ in what follows them, which gives the fit a slope. That
        # tendency is made two standard deviations of the noise, so that it stands out.
        matrices *= 1 + np.diag(2 * jitter)
    matrices *= random.lognormal(0, np.maximum.outer(jitter, jitter), matrices.shape)
    # One draw for all actions: an observation usually says the same of a state, whatever led there.
    emissions *= random.lognormal(0, jitter[:, None], emissions.shape[1:])
    return EventTables(starts, as_transitions(matrices), emissions).normalized()


def split_gently(counts: EventTables, chosen: Indices, random: np.random.Generator) -> EventTables:
    """A model that predicts almost as before, in which twins of the `chosen` states mostly lead to twins.

    It can carry one more bit for several steps, as is needed to tell apart two places that look alike.
    """
    _, copies, is_twin = twins = _Twins.of(counts.states, chosen)
    starts, matrices, emissions = _copied(counts, twins, _GENTLE_LEAK)
    # As state × new state: the share of the old transition that goes to this copy of the new state.
    shares = np.where(is_twin[:, None] == is_twin, 1 - _CROSSING_CHANCE, _CROSSING_CHANCE)
    # That holds between two states that were both split. Other steps are shared evenly among the copies.
    shares = np.where(np.minimum.outer(copies, copies) > 1, shares, 1 / copies)
    matrices *= shares * random.lognormal(0, _GENTLE_JITTER, matrices.shape[1:])
    emissions *= random.lognormal(0, _GENTLE_JITTER, emissions.shape[1:])
    return EventTables(starts, as_transitions(matrices), emissions).normalized()


def other_sharing(counts: EventTables) -> EventTables:
    """The model with its emissions shared by all actions if they were not, and separate if they were."""
    if len(counts.emissions) > 1:
        emissions = counts.emissions.sum(0, keepdims=True)
    else:
        emissions = counts.emissions.repeat(len(counts.transitions), 0)
    return counts._replace(emissions=emissions).normalized(SMALL_PSEUDOCOUNT)
