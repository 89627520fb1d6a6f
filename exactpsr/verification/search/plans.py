"""Find a policy under which many small errors add up, by point-based value iteration.

An *error* is the true model's probability of a sequence less that of a *candidate* model. Their *distance* is
the largest sum of the errors' sizes over the sequences of one length, under any policy. A *letter* is the
number of a step: action × observations + observation.

A *plan* is a policy with a few nodes for each step, which also gives each sequence a sign. Its *value* is the
signed sum of the errors, which is at most the distance. A *point* is the model's state beside the candidate's
after some history. The best value is a convex and piecewise linear function of the point, like a POMDP's
value in a belief. So the usual backup applies: from the last step to the first, make the best node for each
point.

The value that comes out is an estimate. `bounds/lower.py` proves it, in Arb's ball arithmetic where floats
are too coarse. That is slow, so its work is weighed here first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.sparse import Floats
from exactpsr.model.float_process import ExplicitProcess
from exactpsr.progress import announce
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.bounds.lower import PlanStep, lower_bound
from exactpsr.verification.search.sampling import SampledRuns
from exactpsr.verification.search.sequences import SequenceErrors

# The multiplications that one plan may cost, which is about a second.
_PLAN_WORK = 5e9
# A plan gets this many points for each step whatever they cost, so that it can react to observations.
_MIN_POINTS = 8
# Short plans are cheap to find and to prove, so these lengths come first. Each costs four times the last.
_SHORT_LENGTHS = (1, 4, 16, 64)
# Finding the largest of a point's gains costs about as much as this many more dimensions in computing them.
_COMPARISON_COST = 50
# In Arb, a product costs one unit for each machine word of precision, and this many for the call.
_ARB_CALL_COST = 4
# The products of machine words that Arb may spend on a bound that is only reported, and on one that refutes.
_REPORT_WORK, _REFUTATION_WORK = 1e8, 1e10
# Arb gets the bits that cancelling can lose and these more, which resolve a distance of 1e-16 with room.
_GUARD_BITS = 96
# A candidate that loses more bits than this is far outside the range of floats.
_MAX_BITS = 2**14


class SummedErrors(NamedTuple):
    """Under some policy, the errors of the sequences of this length sum to at least `bound`."""

    bound: float
    length: int


def summed_errors(
    model: IntervalModel, candidate: IntervalModel, search: SequenceErrors, runs: SampledRuns, enough: float
) -> SummedErrors:
    """The best proved lower bound from plans of a few lengths, on the points of `search` and `runs`.

    No more plans are tried once the bound is past `enough`.
    """
    best, lengths = SummedErrors(0.0, 0), _lengths(search)
    for length in lengths:
        announce(f"adding up errors over sequences of length {length:,}")
        width = _affordable_points(model.middle, candidate.middle, length)
        # `middle` is a model's floats without their error bounds. Each step after the first gets the best
        # points of the beam search, and half as many from sampled runs.
        levels = zip(search.points[1:length], runs.points[1:length], strict=True)
        points = [np.vstack([found[:width], sampled[: width // 2]]) for found, sampled in levels]
        plan, estimate = _best_plan(model.middle, candidate.middle, points)
        # A plan that cannot get past `enough`, and so refute the candidate, is worth proving only at the last
        # length, for the report.
        if estimate <= enough and length < lengths[-1]:
            continue
        bits, plans = _bits_needed(candidate, length), [plan]
        if _ball_work(candidate, plan, bits) > _REPORT_WORK:
            # A plan with few nodes is much quicker to prove, and may be enough.
            few_points = [level[:_MIN_POINTS] for level in points]
            plans.insert(0, _best_plan(model.middle, candidate.middle, few_points)[0])
        allowed_work = _REFUTATION_WORK if estimate > enough else _REPORT_WORK
        for plan in plans:
            is_affordable = _ball_work(candidate, plan, bits) <= allowed_work
            # Without a number of bits, the proof uses floats alone.
            bound = lower_bound(model, candidate, plan, bits if is_affordable else None)
            best = max(best, SummedErrors(bound, length))
            if best.bound > enough:
                return best
    return best


def _lengths(search: SequenceErrors) -> list[int]:
    """The lengths of the plans to try, in rising order.

    One is the length with the largest error in a single step, since a fault that shows late may fade again.
    """
    steepest, longest = max(search.step_errors, key=lambda finding: finding.size), len(search.errors)
    return sorted({min(length, longest) for length in (*_SHORT_LENGTHS, steepest.length, longest)})


def _affordable_points(model: ExplicitProcess, candidate: ExplicitProcess, length: int) -> int:
    """How many points each step can have. Each needs a backup, and a comparison with every other's node."""
    per_step = _PLAN_WORK / length
    backups = per_step / (model.operators.work + candidate.operators.work)
    comparisons = per_step / (len(model.operators.letters) * (model.size + candidate.size + _COMPARISON_COST))
    return max(_MIN_POINTS, int(min(backups, comparisons**0.5)))


def _best_plan(
    model: ExplicitProcess, candidate: ExplicitProcess, points: Sequence[Floats]
) -> tuple[list[PlanStep], float]:
    """A plan with a step for the start and one for each array of points, and an estimate of its value."""
    start = np.append(model.start, candidate.start)
    # A row for each node: a point times that row is the signed sum of the errors that follow.
    values, plan = np.append(model.final, -candidate.final)[None], []
    for level in reversed([start[None], *points]):
        ours, theirs = np.hsplit(values, [model.size])
        # Letters × nodes × both sizes: each node's row, taken one step back.
        ahead = np.concatenate([model.operators.backward(ours), candidate.operators.backward(theirs)], axis=2)
        step = _best_step(ahead.swapaxes(0, 1) @ level.T, model.operators.observations)
        values = (ahead[step.letters, step.successors] * step.signs[:, :, None]).sum(axis=1)
        plan.append(step)
    return _without_unreached_nodes(plan[::-1]), abs(float(values[0] @ start))


def _best_step(gains: Floats, observations: int) -> PlanStep:
    """One backup: the step of a plan that has the best node for each point, without repeats.

    `gains[node, letter, point]` is the signed sum of the errors if the letter follows the point and the plan
    goes on in that node. Each letter gets the next node and the sign that gain most, and each point the
    action whose letters gain most together.
    """
    best_gains = np.nan_to_num(np.abs(gains).max(axis=0))  # letters × points
    points = np.arange(gains.shape[2])[:, None]
    actions = best_gains.reshape(-1, observations, len(points)).sum(axis=1).argmax(axis=0)
    # Only the chosen actions' letters need a successor. These three are points × observations.
    letters = actions[:, None] * observations + np.arange(observations)
    successors = np.abs(gains[:, letters, points]).argmax(axis=0)
    signs = np.where(gains[successors, letters, points] < 0, -1, 1)
    step = PlanStep(actions, successors, signs)
    # Points that chose the same action, successors and signs share one node.
    point_of_node = {node.tobytes(): point for point, node in enumerate(np.column_stack(step))}
    return PlanStep(*(part[list(point_of_node.values())] for part in step))


def _without_unreached_nodes(plan: Sequence[PlanStep]) -> list[PlanStep]:
    """The plan with only the nodes that its first node leads to, numbered afresh at each step."""
    kept, nodes = [], np.zeros(1, dtype=np.int64)
    for step in plan:
        following, renumbered = np.unique(step.successors[nodes], return_inverse=True)
        kept.append(PlanStep(step.actions[nodes], renumbered.reshape(len(nodes), -1), step.signs[nodes]))
        nodes = following
    return kept


def _bits_needed(candidate: IntervalModel, length: int) -> int:
    """The bits of precision that Arb needs for a plan of this length.

    Large terms of both signs can cancel, which loses as many bits as their absolute values have grown by. So
    this follows that growth step by step, under the worst action.
    """
    bits = _GUARD_BITS + np.log2(1 + candidate.start.magnitude.sum())
    # The most that the absolute values can add up to from each dimension, divided by the scales so far.
    values = candidate.final.magnitude
    for _ in range(length):
        scale = 1 + values.max()
        bits += np.log2(scale)
        values = (candidate.summed_magnitudes @ (values / scale)).reshape(-1, candidate.size).max(axis=0)
    return int(np.fmin(bits + np.log2(1 + values.max()), _MAX_BITS))


def _ball_work(candidate: IntervalModel, plan: Sequence[PlanStep], bits: int) -> float:
    """About how many products of machine words the plan costs in Arb."""
    nodes = sum(len(step.actions) for step in plan)
    return nodes * candidate.operators.work / candidate.operators.actions * (_ARB_CALL_COST + bits / 64)
