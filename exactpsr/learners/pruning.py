"""Removing the hidden states whose work others can do.

A state's *substitutes* are the mixture of other states that predicts most like it. They take over its
visits when it is removed.

A `Fit` is a model with its log-likelihood and its expected `counts` of starts, transitions and emissions. Its
*price* is the cost in nats of writing the model down, and its *score* is the log-likelihood less the price. A
*pass* is one E step over the log, which is cut into *batches*.

The *messages* are what Baum and Welch's forward and backward passes give, each as steps × states:

- `after` is the belief after the step;
- `future` is the likelihood of the later steps from each new state, relative to what the model predicted;
- `arrival` is that relative likelihood for the step's own observation together with the later steps.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.learners.fitting import REFIT_PASSES, SHORT_REFIT_PASSES, Fit, Fitter
from exactpsr.learners.hidden import (
    TINY_PSEUDOCOUNT,
    EventTables,
    Messages,
    as_distributions,
    as_transitions,
    with_messages,
)

# Steps sampled for each state, to judge how well others could stand in for it: five for each weight of a
# mixture, at the largest number of states.
_SAMPLED_VISITS = 600
# The work of finding those mixtures, in nanoseconds for each pair of states.
_WORK_PER_PAIR = 20_000
# The loss from removing a state is estimated before a refit, which wins about three quarters of it back.
_LOSS_PER_PRICE = 4
# States can leave together if none has more than this share of its substitutes among them.
_MAX_LOST_SUBSTITUTES = 0.1
# A step keeps at least this share of its likelihood in an estimate, so that no one step decides it.
_MIN_SHARE_OF_LIKELIHOOD = 0.001
# Least squares stands in for the loss only where changes are small, so larger gains count as this. Without
# the cap, rough pruning of a model of hallway ended 200 to 600 nats lower.
_MAX_CHANGE = 3
# A sole substitute is a twin of the removed state, and should take over the steps that leave it too. Several
# substitutes should each keep their own behaviour. Raising the shares to this power does both: 1 stays 1, and
# small shares vanish. With the power 1, hallway at 60 states is not pruned.
_DEPARTURE_POWER = 4
# Keeps a divisor from 0, and is still a normal number in single precision.
_TINY = 1e-30
# SciPy's own limit, of three iterations for each weight, is an error to pass. This is meant never to be met.
_NNLS_ITERATIONS_PER_STATE = 100


def prune(fitter: Fitter, best: Fit, suspects: int) -> Fit:
    """Remove states while the score rises after a refit, and stop once the least needed one must stay.

    `suspects` is a guess at how many are needless. Half that many are tried at once, least needed first. So
    with 8 suspects it tries to remove 4 states, and if that lowers the score then 2, and then 1.
    """
    while best.model.states > 1:
        mixtures, losses = _substitutes(fitter, best.model)
        leaving = _dispensable(mixtures, np.argsort(losses))[: max(1, suspects // 2)]
        smaller = fitter.fit(_remove(best.counts, leaving, mixtures), REFIT_PASSES, goal=best.score)
        if smaller.score > best.score:
            # A fit stops as soon as it passes its goal. If it is still behind in likelihood by over half the
            # price saved, it is continued here, or the next removal would be credited with what it has yet to
            # gain. Without that, a log of the bridge model can lose one of its five states.
            if best.likelihood - smaller.likelihood > (best.price - smaller.price) / 2:
                smaller = fitter.fit(smaller.model, SHORT_REFIT_PASSES)
            best, suspects = smaller, suspects - len(leaving)
        elif len(leaving) > 1:
            suspects = len(leaving)
        else:
            break
    return fitter.fit(best.model, REFIT_PASSES)


def prune_roughly(fitter: Fitter, fit: Fit) -> Fit:
    """Remove, with no refit, the states that seem not to pay their price. This takes only a few passes."""
    while fit.model.states > 1:
        mixtures, losses = _substitutes(fitter, fit.model)
        # A state with one possible step costs nothing, so a nat is added to each price.
        loss_per_price = losses / (fit.state_prices + 1)
        order = np.argsort(loss_per_price)
        leaving = _dispensable(mixtures, order[loss_per_price[order] < _LOSS_PER_PRICE])
        if not leaving:
            break
        smaller = fitter.evaluate(_remove(fit.counts, leaving, mixtures))
        # The losses were estimated for each state alone, and may be far larger together.
        if fit.likelihood - smaller.likelihood > _LOSS_PER_PRICE * fit.state_prices[leaving].sum():
            break
        fit = smaller
    return fit


def merge_twins(fitter: Fitter, fit: Fit, chosen: Indices, prices: Floats) -> EventTables:
    """The counts of `fit`, whose last states are twins of the `chosen`, with the needless twins merged back.

    A *twin* is a state that was split off from an original. It is needless if forgetting at each step which
    of the two it was loses less log-likelihood than its entry of `prices`.
    """
    model, visits = fit.model, fit.counts.visits + _TINY
    twins = np.arange(model.states - len(chosen), model.states)
    messages = _first_batch_messages(fitter, model)
    # Each twin's usual share of the visits to its pair.
    shares = (visits[twins] / (visits[twins] + visits[chosen])).astype(np.float32)
    # To forget is to divide a pair's belief in the usual shares, which moves this much of it to the twin.
    moved = messages.after[:, chosen] * shares - messages.after[:, twins] * (1 - shares)
    # As steps × twins: the relative change that this makes to the step's likelihood.
    changes = moved * (messages.future[:, twins] - messages.future[:, chosen])
    # The loss on the first batch is scaled up to all the fitter's steps.
    is_needless = _losses(changes).sum(0) * fitter.steps / len(changes) <= prices
    # As old states × new states: a needless twin becomes its original, and any other state stays itself.
    merging = np.eye(model.states)
    merging[twins[is_needless]] = merging[chosen[is_needless]]
    merging = np.delete(merging, twins[is_needless], axis=1)
    return _reassigned(fit.counts, arrivals=merging, departures=merging)


def _first_batch_messages(fitter: Fitter, model: EventTables) -> Messages:
    """The messages of the forward and backward passes over the first batch."""
    batch = fitter.batches[0]
    fitter.work_done += 2 * batch.work(model.states, model.is_joint)
    ((_, messages),) = with_messages([batch], model.states)
    batch.forward(model, messages)
    batch.backward(model, messages)
    return messages


def _losses(changes: NDArray[Any]) -> Floats:
    """The log-likelihood that is lost when each step's likelihood is multiplied by `1 + change`.

    That is `-log(1 + change)`. The change itself is added, to take out sampling noise: `1 + change` is a
    ratio of two models' likelihoods, so its mean is 1 on data from the unchanged model.
    """
    changes = np.maximum(changes, _MIN_SHARE_OF_LIKELIHOOD - 1)
    losses: Floats = changes - np.log1p(changes)
    return losses


def _substitutes(fitter: Fitter, model: EventTables) -> tuple[Floats, Floats]:
    """Each state's substitutes, as a row of weights, and the log-likelihood lost by using them instead.

    The weights are states × substitutes. To find a state's row, it samples steps that may arrive in the
    state, asks how each one's likelihood would change if it arrived in another state instead, and takes the
    mixture of others that changes them least. The losses are estimates for all the fitter's steps, before
    any refit.
    """
    messages = _first_batch_messages(fitter, model)
    fitter.work_done += _WORK_PER_PAIR * model.states**2
    # As steps × states: the chance that the step arrives in the state, before its observation is seen. Times
    # `messages.arrival`, it is the chance given that observation and the later steps too.
    predicted = messages.after * messages.future / np.maximum(messages.arrival, _TINY)
    mixtures, losses = np.zeros((model.states, model.states)), np.zeros(model.states)
    for state, chances in enumerate(predicted.T.astype(np.float64, order="C")):
        steps, weights = _weighted_sample(chances)
        others = np.arange(model.states) != state
        arrival = messages.arrival[steps].astype(np.float64)
        # As steps × others: the relative change to the step's likelihood if the other state took over.
        changes = (arrival[:, others] - arrival[:, [state]]) * chances[steps, None]
        mixtures[state, others] = mixture = _least_changing_mixture(changes, weights)
        losses[state] = weights @ _losses(changes @ mixture)
    return mixtures, losses * fitter.steps / len(messages.after)


def _weighted_sample(chances: Floats) -> tuple[Indices, Floats]:
    """Some steps, picked evenly in proportion to their `chances`, and how many steps each stands for."""
    running = np.cumsum(chances)
    stride = running[-1] / _SAMPLED_VISITS
    steps = np.searchsorted(running, (np.arange(_SAMPLED_VISITS) + 0.5) * stride)
    return steps, stride / np.maximum(chances[steps], _TINY)


def _least_changing_mixture(changes: Floats, weights: Floats) -> Floats:
    """The distribution over the columns of `changes` whose mixture has the least weighted sum of squares.

    For small changes, that sum is twice the loss. The method is non-negative least squares.
    """
    design = np.minimum(changes, _MAX_CHANGE) * np.sqrt(weights)[:, None]
    design /= np.abs(design).max() + _TINY
    # The changes should be 0, and a last row asks that the mixture sum to 1. How much that row counts affects
    # only the solution's scale, which is then set exactly.
    design = np.vstack([design, np.ones(changes.shape[1])])
    wanted = np.append(np.zeros(len(changes)), 1.0)
    mixture, _ = nnls(design, wanted, maxiter=_NNLS_ITERATIONS_PER_STATE * changes.shape[1])
    return as_distributions(mixture)


def _dispensable(mixtures: Floats, candidates: Indices) -> list[int]:
    """Those of the `candidates`, taken in order, that can go together: each keeps most of its substitutes."""
    leaving: list[int] = []
    for state in candidates.tolist():
        together = [*leaving, state]
        if mixtures[np.ix_(together, together)].sum(1).max() < _MAX_LOST_SUBSTITUTES:
            leaving = together
    return leaving


def _remove(counts: EventTables, leaving: list[int], mixtures: Floats) -> EventTables:
    """The model in which their substitutes take over the visits to the `leaving` states."""
    arrivals = np.eye(counts.states)
    arrivals[leaving] = mixtures[leaving]
    arrivals = as_distributions(np.delete(arrivals, leaving, axis=1))
    return _reassigned(counts, arrivals, departures=arrivals**_DEPARTURE_POWER).normalized(TINY_PSEUDOCOUNT)


def _reassigned(counts: EventTables, arrivals: Floats, departures: Floats) -> EventTables:
    """The counts for fewer states.

    Both matrices are old states × new states. They share out the steps that arrive in each old state, and
    those that leave it, with its observations.
    """
    transitions = as_transitions(departures.T @ counts.matrices @ arrivals)
    return EventTables(counts.starts @ arrivals, transitions, departures.T @ counts.emissions)
