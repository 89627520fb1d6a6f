"""A policy's value as text and as JSON."""

from __future__ import annotations

from typing import Any

from flint import fmpq

from exactpsr.builders.numbers.numerals import approximately
from exactpsr.policies.values import Valuation
from exactpsr.report.layout import BRIEF_DIGITS, brief, condition_text, counted, exact, table


def value_lines(found: Valuation, full: bool = False) -> list[str]:
    shown = brief(found.raw_value, full)
    if isinstance(found.raw_value, fmpq) and "/" in shown:
        shown += f" ≈ {approximately(found.raw_value, BRIEF_DIGITS)}"
    steps = "" if found.horizon is None else f", over {counted(found.horizon, 'step')}"
    rows = [
        ("value", f"{shown} (certified)"),
        ("start node", found.node + ", which has the highest value" * found.is_best_node),
        ("discount", f"{brief(found.raw_discount, full)}{steps}"),
    ]
    return table(
        rows + ([("holds where", condition_text(found.holds_where, full))] if found.holds_where else [])
    )


def value_record(found: Valuation) -> dict[str, Any]:
    record = {
        "value": exact(found.raw_value),
        "node": int(found.node),
        "discount": exact(found.raw_discount),
        "horizon": found.horizon,
        "notes": list(found.notes),
    }
    return record | ({"condition": found.holds_where.clauses("!=")} if found.holds_where else {})
