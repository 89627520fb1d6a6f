"""Find a policy under which many small errors add up, by point-based value iteration.

The distance at one length is a convex, piecewise linear function of the two models' states, like a POMDP's
value, so the usual backup applies, with a choice of sign at each branch.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from exactpsr.algebra.sparse import Floats
from exactpsr.progress import announce
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.bounds.lower import Stage, long_float_work, lower_bound
from exactpsr.verification.search.sampling import Sample
from exactpsr.verification.search.sequences import Exploration

_PLAN_WORK = 5e9
_FEWEST_POINTS = 8
# What Arb may spend on a bound that is only reported, and on one that refutes.
_CHEAP_PROOF, _DEAR_PROOF = 1e8, 1e10


def summed_errors(search: Exploration, sample: Sample, tolerance: float) -> tuple[float, int]:
    """The best proved lower bound from plans of a few lengths, and its length. It stops past `tolerance`."""
    model, candidate, best = search.model, search.candidate, (0.0, 0)
    lengths = _lengths(search)
    for length in lengths:
        announce(f"adding up errors over sequences of length {length:,}")
        share = _PLAN_WORK / length
        pairs = share / (model.letters * (model.size + candidate.size + 50))
        width = max(_FEWEST_POINTS, int(min(share / (model.work + candidate.work), pairs**0.5)))
        levels = list(zip(search.points[1:length], sample.points[1:], strict=False))
        points = [np.vstack([found[:width], sampled[: width // 2]]) for found, sampled in levels]
        stages, estimate = plan(model, candidate, [search.points[0], *points])
        if estimate <= tolerance and length < lengths[-1]:
            continue
        if long_float_work(candidate, stages) > _CHEAP_PROOF:
            # A plan with fewer nodes often does nearly as well, and costs less to prove.
            for few in (1, 2, 4, _FEWEST_POINTS):
                points = [sampled[:few] for _, sampled in levels]
                narrow, value = plan(model, candidate, [search.points[0], *points])
                if value > min(1.01 * tolerance, 0.99 * estimate):
                    stages = narrow
                    break
        most_work = _DEAR_PROOF if estimate > tolerance else _CHEAP_PROOF
        best = max(best, (lower_bound(model, candidate, stages, most_work), length))
        if best[0] > tolerance:
            break
    return best


def _lengths(search: Exploration) -> list[int]:
    """A fault that first shows late may fade again, so its own lengths are tried besides the regular ones."""
    steepest, longest = max(search.step_errors, key=lambda finding: finding.size), len(search.errors)
    onset = next(finding for finding in search.step_errors if finding.size >= steepest.size / 10)
    return sorted({min(length, longest) for length in (1, 4, 16, 64, onset.length, steepest.length, longest)})


def plan(
    model: IntervalModel, candidate: IntervalModel, points: Sequence[Floats]
) -> tuple[list[Stage], float]:
    """A plan with one stage for each array of points, and an estimate of its value.

    A point is the model's state beside the candidate's. The first array holds only the start.
    """
    observations = np.arange(model.observations)
    ours, theirs = model.final.middle, -candidate.final.middle
    stages = []
    for level in reversed(points):
        ahead = np.concatenate([model.before(ours), candidate.before(theirs)], axis=1)
        gains = level @ ahead
        best = np.abs(gains).argmax(axis=2)
        gains = np.nan_to_num(np.take_along_axis(gains, best[:, :, None], axis=2)[:, :, 0])
        actions = np.abs(gains).reshape(model.actions, model.observations, -1).sum(axis=1).argmax(axis=0)
        chosen = actions[:, None] * model.observations + observations, np.arange(len(level))[:, None]
        nodes = np.hstack([actions[:, None], best[chosen], gains[chosen] < 0])
        choices = np.array(list({node.tobytes(): node for node in nodes}.values()))
        successors, negated = np.hsplit(choices[:, 1:], 2)
        stage = Stage(choices[:, 0], successors, negated > 0)
        values = (ahead[stage.letters, :, successors] * stage.signs[:, :, None]).sum(axis=1).T
        ours, theirs = np.vsplit(values, [model.size])
        stages.append(stage)
    estimate = model.start.middle @ ours + candidate.start.middle @ theirs
    return _reachable(stages[::-1]), abs(float(estimate[0, 0]))


def _reachable(stages: Sequence[Stage]) -> list[Stage]:
    kept, nodes = [], np.zeros(1, dtype=np.int64)
    for stage in stages:
        following, renumbered = np.unique(stage.successors[nodes], return_inverse=True)
        kept.append(Stage(stage.actions[nodes], renumbered.reshape(len(nodes), -1), stage.negated[nodes]))
        nodes = following
    return kept
