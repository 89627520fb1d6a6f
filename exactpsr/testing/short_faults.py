"""A quick look for an error that refutes a float candidate, for use while shrinking."""

from __future__ import annotations

import numpy as np

from exactpsr.model.alphabet import Word, matching_order
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem

_MOST_OPERATOR_ENTRIES = 50_000
_SEQUENCES_KEPT = 30
# Far more than the relative rounding of the products below.
_PRODUCT_ROUNDING = 1e-9


def short_fault(
    system: LinearSystem, candidate: FloatSystem, horizon: int, tolerance: float, by_position: bool
) -> str | None:
    """A line on an error that is clearly more than `tolerance`, if one is easily found."""
    alphabet, size = system.alphabet, len(system.states)
    if (
        not system.has_hidden_states
        or system.parameters
        or system.as_typed is not None
        or candidate.operators.shape[:2] != (len(system.actions), len(system.observations))
        or len(alphabet) * (size + len(candidate.final)) ** 2 > _MOST_OPERATOR_ENTRIES
    ):
        return None
    model = FloatSystem.from_system(system)
    operators = candidate.operators[np.ix_(*matching_order(alphabet, candidate.alphabet, by_position))]
    words: list[Word] = [()]
    # The third model has absolute values throughout, which bound what can cancel in the second.
    starts = model.initial, candidate.initial, np.abs(candidate.initial)
    tables, finals = (
        (model.operators, operators, np.abs(operators)),
        (model.final, candidate.final, np.abs(candidate.final)),
    )
    rows = [start[None] for start in starts]
    with np.errstate(all="ignore"):
        for _ in range(min(horizon, 2 * size)):
            words = [(*word, letter) for letter in range(len(alphabet)) for word in words]
            rows = [(each @ table).reshape(len(words), -1) for each, table in zip(rows, tables, strict=True)]
            true, claimed, magnitudes = map(np.dot, rows, finals)
            for at in np.flatnonzero(
                np.abs(true - claimed) > tolerance + _PRODUCT_ROUNDING * (1 + magnitudes)
            ):
                truth = f"{alphabet.spell(words[at])} has probability {true[at]:.10g}"
                return f"refuted: {truth}, but the candidate gives {claimed[at]:.10g}"
            likeliest = np.argsort(-true)[:_SEQUENCES_KEPT]
            words, rows = [words[at] for at in likeliest], [each[likeliest] for each in rows]
        # Rounded parameters show in no short sequence, but their total drifts from 1.
        totals, magnitudes = (
            start @ np.linalg.matrix_power(table.sum(axis=1), horizon) @ final
            for start, table, final in zip(starts[1:], tables[1:], finals[1:], strict=True)
        )
        for at in np.flatnonzero(np.abs(totals - 1) > tolerance + _PRODUCT_ROUNDING * magnitudes):
            policy = f"under {horizon} steps of {alphabet.actions[at]}"
            return f"refuted: {policy}, the candidate's probabilities sum to {totals[at]:.10g}"
    return None
