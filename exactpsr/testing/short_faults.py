"""A quick look for an error that refutes a float candidate, for use while shrinking.

Hypothesis runs a failing test hundreds of times to shrink it, and shows only the last failure. A full verdict
for each makes that about three times as slow. So this looks in the two places where faults usually show, and
gives one line.
"""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.sparse import Floats, exact_value, nearest_float, rational
from exactpsr.model.float_process import explicit_process
from exactpsr.model.floats import FloatSystem
from exactpsr.model.matching import matched
from exactpsr.model.predictions import prediction
from exactpsr.model.system import LinearSystem
from exactpsr.verification.bounds.lower import ExactCandidate
from exactpsr.verification.search.sequences import SequenceErrors

# With more entries in both models' operators, this look is no quicker than the full verdict.
_MOST_OPERATOR_ENTRIES = 50_000
# Far more than the relative rounding of a power of a small matrix.
_PRODUCT_ROUNDING = 1e-9


@np.errstate(all="ignore")
def short_fault(
    system: LinearSystem, candidate: FloatSystem, horizon: int, tolerance: float, by_position: bool
) -> str | None:
    """A line on an error that is clearly more than `tolerance`, if one is easily found. None proves nothing.

    `candidate` is compared with the true `system` on sequences of up to `horizon` steps. With `by_position`,
    their actions and observations are matched in order, and not by name.
    """
    entries = len(system.alphabet) * (len(system.states) + len(candidate.final)) ** 2
    # `as_typed` is a second form of a model whose numbers were adjusted on reading, as 0.333333 is to 1/3.
    is_plain_pomdp = system.has_hidden_states and not system.parameters and system.as_typed is None
    if not is_plain_pomdp or entries > _MOST_OPERATOR_ENTRIES:
        return None
    candidate = matched(candidate, system.alphabet, by_position)
    return _wrong_sequence(system, candidate, horizon, tolerance) or _wrong_total(
        candidate, horizon, tolerance
    )


def _wrong_sequence(
    system: LinearSystem, candidate: FloatSystem, horizon: int, tolerance: float
) -> str | None:
    """A short sequence whose probability is off. Most faults show within twice as many steps as states."""
    ours, theirs = explicit_process(FloatSystem.from_system(system)), explicit_process(candidate)
    search = SequenceErrors(ours, theirs, min(horizon, 2 * ours.size), thorough=False, enough=tolerance)
    if not tolerance < search.errors[-1].size < np.inf:
        return None
    # The search is in floats, so the error that it found is confirmed exactly.
    word = search.word(search.errors[-1])
    true, claimed = rational(prediction(system, word)), ExactCandidate(theirs).probability(word)
    if abs(true - claimed) <= exact_value(tolerance * (1 + _PRODUCT_ROUNDING)):
        return None
    truth = f"{system.alphabet.spell(word)} has probability {nearest_float(true):.10g}"
    return f"refuted: {truth}, but the candidate gives {nearest_float(claimed):.10g}"


def _wrong_total(candidate: FloatSystem, horizon: int, tolerance: float) -> str | None:
    """An action under which the probabilities of all sequences of `horizon` steps do not sum to 1.

    Coarsely rounded parameters show in no short sequence, but make that total drift.
    """

    def totals(initial: Floats, operators: Floats, final: Floats) -> Floats:
        """For each action, the total probability of all sequences that take it at every step."""
        return np.asarray(initial @ np.linalg.matrix_power(operators.sum(axis=1), horizon) @ final)

    arrays = candidate.initial, candidate.operators, candidate.final
    # The absolute values bound what can cancel, and so the rounding.
    signed, absolute = totals(*arrays), totals(*map(np.abs, arrays))
    for action in np.flatnonzero(np.abs(signed - 1) > tolerance + _PRODUCT_ROUNDING * absolute):
        policy = f"under {horizon} steps of {candidate.actions[action]}"
        return f"refuted: {policy}, the candidate's probabilities sum to {signed[action]:.10g}"
    return None
