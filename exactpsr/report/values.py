"""A policy's value as text and as JSON."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Any

from flint import fmpq

from exactpsr.algebra.sparse import nearest_float
from exactpsr.builders.numbers.numerals import approximately, is_index
from exactpsr.policies.evaluation import Evaluation
from exactpsr.report.layout import (
    BRIEF_DIGITS,
    Fact,
    brief,
    condition_facts,
    condition_record,
    counted,
    exact,
    table,
)

# An interval's ends are printed with these many digits, rounded outwards. They agree in at least nine.
_INTERVAL_DIGITS = 12
# A solver's claim within this share of minus the value suggests that costs were taken as rewards. It only
# chooses the wording, and is wide enough for a solver that stopped a little short.
_NEAR_THE_NEGATIVE = 0.01


def value_text(found: Evaluation, full: bool = False) -> str:
    """The exact value, or the interval that holds it."""
    if found.raw_value is not None:
        return brief(found.raw_value, full)
    if full:
        return f"between {exact(found.raw_low)} and {exact(found.raw_high)}"
    low = approximately(found.raw_low, _INTERVAL_DIGITS, ROUND_FLOOR)
    return f"between {low} and {approximately(found.raw_high, _INTERVAL_DIGITS, ROUND_CEILING)}"


def value_lines(found: Evaluation, full: bool = False) -> list[str]:
    """The text report: the value, any claim of the solver's, the policy and the discount."""
    shown = value_text(found, full)
    if isinstance(found.raw_value, fmpq) and "/" in shown:
        shown += f" ≈ {approximately(found.raw_value, BRIEF_DIGITS)}"
    steps = "" if found.horizon is None else f", over {counted(found.horizon, 'step')}"
    free = "; the step that shows the first observation is not counted" if found.has_free_step else ""
    rows = [("value", f"{shown} (certified, {found.proviso})" if found.proviso else f"{shown} (certified)")]
    if found.claimed is not None:
        rows.append(("claimed", f"{found.claimed:.{BRIEF_DIGITS}g}, {_verdict_on_claim(found)}"))
    rows += _policy_rows(found)
    rows.append(("discount", f"{brief(found.raw_discount, full)}{steps}{free}"))
    return table(rows + condition_facts(found.holds_where, full))


def _verdict_on_claim(found: Evaluation) -> str:
    """Whether the policy earns what the solver's alpha vectors claim and, if not, what that shows."""
    if found.is_confirmed:
        bound = "an upper" if found.direction == "minimize" else "a lower"
        return f"confirmed to six digits as {bound} bound on the optimum"
    if found.claimed and math.isclose(
        -found.claimed, nearest_float(found.raw_low), rel_tol=_NEAR_THE_NEGATIVE
    ):
        return (
            "not confirmed, but about the value's negative. SARSOP takes costs as rewards, so run it on an "
            "export, and give any --minimize to both commands"
        )
    if found.is_optimal:
        return "not confirmed: no policy reaches it at this horizon and discount"
    return "not confirmed: this controller falls short of it, which refutes nothing"


def _policy_rows(found: Evaluation) -> list[Fact]:
    """Which policy it is: one that was worked out, the uniform one, or a given one from some node."""
    better, best = ("lower", "lowest") if found.direction == "minimize" else ("higher", "highest")
    if found.policy is not None:  # it holds only a controller that was built here, and not the user's own
        than = " than the interval allows" if found.raw_value is None else ""
        kind = (
            f"optimal: no policy has a {better} value{than}" if found.is_optimal else "made from the vectors"
        )
        return [("policy", f"{counted(len(found.policy), 'node')}, {kind}")]
    if found.is_uniform:
        return [("policy", "uniform: each available action is equally likely")]
    measure = "estimated value" if found.raw_value is None else "value"
    rows = [
        ("start node", f"{found.node}, which has the {best} {measure}" if found.is_best_node else found.node)
    ]
    if found.is_read_as_loop:
        rows.append(
            ("policy", "the graph, followed for ever. If the solver had a -horizon, give its .alpha file")
        )
    return rows


def value_record(found: Evaluation) -> dict[str, Any]:
    """The JSON record, whose keys docs/reference/json.md lists."""
    record: dict[str, Any] = {
        "value": None if found.raw_value is None else exact(found.raw_value),
        "low": exact(found.raw_low),
        "high": exact(found.raw_high),
        "node": int(found.node) if is_index(found.node) else found.node,
        "discount": exact(found.raw_discount),
        "horizon": found.horizon,
        "notes": list(found.notes),
    }
    if found.claimed is not None:
        record |= {"claimed": found.claimed, "confirmed": found.is_confirmed}
    if found.policy is not None:
        record |= {"optimal": found.is_optimal, "nodes": len(found.policy)}
    if found.is_read_as_loop:
        record["read_as_loop"] = True
    if found.has_free_step:
        record["free_step"] = True
    if found.proviso:
        record["proviso"] = found.proviso
    return record | condition_record(found.holds_where)
