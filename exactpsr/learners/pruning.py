"""Removing the hidden states whose work others can do.

A state's *substitutes* are the mixture of other states that predicts most like it. They take over the steps
into it when it is removed. `fitting` defines a model's price and score, and `hidden` the messages of the
forward and backward passes.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.learners.fitting import REFIT_PASSES, Fit, Fitter
from exactpsr.learners.hidden import EventTables, Messages, as_distributions, as_transitions, with_messages

# Steps sampled for each state, to judge how well others could stand in for it: five for each weight of a
# mixture, at the largest number of states.
_SAMPLED_VISITS = 600
# The work of finding those mixtures, in nanoseconds for each pair of states.
_WORK_PER_PAIR = 20_000
# The loss from removing a state is estimated before a refit, which wins about three quarters of it back.
_LOSS_PER_PRICE = 4
# States can leave together if none has more than this share of its substitutes among them.
_MAX_LOST_SUBSTITUTES = 0.1


def prune(fitter: Fitter, best: Fit, suspects: int) -> Fit:
    """Remove states while the score rises, and stop once the two that seem least needed must each stay.

    About `suspects` states may be needless. Half that many are tried at once, and fewer when that fails.
    """
    failed = 0
    while best.model.states > 1 and failed < 2:
        if not failed:
            mixtures, losses = _substitutes(fitter, best.model)
        leaving = _dispensable(mixtures, np.argsort(losses)[failed:])[: max(1, suspects // 2)]
        smaller = fitter.fit(_remove(best.counts, leaving, mixtures), REFIT_PASSES, goal=best.score)
        suspects -= len(leaving)
        if smaller.score > best.score:
            # A fit that stopped just past its goal would make the next removal look too good. Without this
            # refit, a log of the bridge model can lose one of its five states.
            if best.likelihood - smaller.likelihood > (best.price - smaller.price) / 2:
                smaller = fitter.fit(smaller.model, REFIT_PASSES // 2)
            best, failed = smaller, 0
        elif len(leaving) == 1:
            failed, suspects = failed + 1, 0
        else:
            suspects = len(leaving)
    return fitter.fit(best.model, REFIT_PASSES)


def prune_roughly(fitter: Fitter, fit: Fit) -> Fit:
    """Remove, with no refit, the states that seem not to pay their price. This takes only a few passes."""
    while fit.model.states > 1:
        mixtures, losses = _substitutes(fitter, fit.model)
        ratios = losses / (fit.state_prices + 1)
        order = np.argsort(ratios)
        leaving = _dispensable(mixtures, order[ratios[order] < _LOSS_PER_PRICE])
        if not leaving:
            break
        smaller = fitter.evaluate(_remove(fit.counts, leaving, mixtures))
        if fit.likelihood - smaller.likelihood > _LOSS_PER_PRICE * fit.state_prices[leaving].sum():
            break
        fit = smaller
        # Few states were removed, so another pass would find fewer still.
        if len(leaving) < fit.model.states / 16:
            break
    return fit


def merge_twins(fitter: Fitter, fit: Fit, chosen: Indices, prices: Floats) -> EventTables:
    """The counts of `fit`, whose last states are twins of the `chosen`, with the needless twins merged back.

    A twin is needless if forgetting at each step which of the two it was loses less than its price.
    """
    model, visits = fit.model, fit.counts.visits + 1e-9
    twins = np.arange(model.states - len(chosen), model.states)
    messages = _first_batch_messages(fitter, model)
    shares = (visits[twins] / (visits[twins] + visits[chosen])).astype(np.float32)
    # To forget is to divide a pair's belief in the usual shares, which moves this much of it to the twin.
    moved = messages.after[:, chosen] * shares - messages.after[:, twins] * (1 - shares)
    changes = moved * (messages.future[:, twins] - messages.future[:, chosen])
    is_needless = _losses(changes).sum(0) * fitter.steps / len(changes) <= prices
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

    That is `-log(1 + change)`. The change itself has the mean zero, so adding it only takes out noise.
    """
    changes = np.maximum(changes, -0.999)
    losses: Floats = changes - np.log1p(changes)
    return losses


def _substitutes(fitter: Fitter, model: EventTables) -> tuple[Floats, Floats]:
    """Each state's substitutes, as a row of weights, and the log-likelihood lost by using them instead.

    The weights are fitted by non-negative least squares, on a sample of the steps into the state. The losses
    are estimates for all the fitter's steps, before any refit.
    """
    messages = _first_batch_messages(fitter, model)
    fitter.work_done += _WORK_PER_PAIR * model.states**2
    # The chance that each step arrives in each state, before its observation is seen. Times
    # `messages.arrival`, it is the chance given that observation and the later steps too.
    predicted = messages.after * messages.future / np.maximum(messages.arrival, 1e-30)
    by_state = predicted.T.astype(np.float64, order="C")
    mixtures, losses = np.zeros((model.states, model.states)), np.zeros(model.states)
    for state, chances in enumerate(by_state):
        # Steps are picked in proportion to how much the state was expected there.
        running = np.cumsum(chances)
        share = running[-1] / _SAMPLED_VISITS
        rows = np.searchsorted(running, (np.arange(_SAMPLED_VISITS) + 0.5) * share)
        others = np.arange(model.states) != state
        arrival = messages.arrival[rows].astype(np.float64)
        # By how much each step's likelihood would change if another state took this one's arrivals.
        changes = (arrival[:, others] - arrival[:, [state]]) * chances[rows, None]
        weights = share / np.maximum(chances[rows], 1e-30)
        # Least squares stands in for the loss, which is quadratic only for small changes: so cap the large.
        design = np.minimum(changes, 3) * np.sqrt(weights)[:, None]
        design /= np.abs(design).max() + 1e-30
        # The changes should be 0, and a last row asks that the mixture sum to 1. How much that row counts
        # affects only the solution's scale, which is then set exactly.
        design = np.vstack([design, np.ones(model.states - 1)])
        wanted = np.append(np.zeros(_SAMPLED_VISITS), 1.0)
        mixture, _ = nnls(design, wanted, maxiter=100 * model.states)
        mixture = mixture / mixture.sum()
        mixtures[state, others] = mixture
        losses[state] = weights @ _losses(changes @ mixture)
    return mixtures, losses * fitter.steps / len(messages.after)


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
    # A sole substitute is a twin, and takes over the steps that leave the state too. The parts of a blend
    # should keep their own, so a high power makes their shares small.
    return _reassigned(counts, arrivals, departures=arrivals**4).normalized(0.01)


def _reassigned(counts: EventTables, arrivals: Floats, departures: Floats) -> EventTables:
    """The counts for fewer states.

    Both matrices are old states × new states. They share out the steps that arrive in each old state, and
    those that leave it, with its observations.
    """
    transitions = as_transitions(departures.T @ counts.matrices @ arrivals)
    return EventTables(counts.starts @ arrivals, transitions, departures.T @ counts.emissions)
