"""A verdict as text and as JSON."""

from __future__ import annotations

from typing import Any

from exactpsr.certificate.judgement import Judgement
from exactpsr.model.alphabet import shown
from exactpsr.projection.claims import CoreJudgement, Dependency, EquationJudgement
from exactpsr.report.equations import Style, equation_text, sides_text
from exactpsr.report.floating import float_lines, float_record, values_record
from exactpsr.report.layout import WIDTH, brief, condition_text, exact, indented, is_long, listed, table
from exactpsr.verification.bounds.figures import at_most
from exactpsr.verification.judgements import FloatJudgement

# How many equations a verdict shows, unless it is asked for all.
_MOST_EQUATIONS = 12


def verdict_lines(verdict: Judgement, full: bool = False) -> list[str]:
    rows: list[tuple[str, str]] = []
    if isinstance(verdict, EquationJudgement):
        rows += [("read as", text) for text in _as_understood(verdict, full)]
    if verdict.holds_where:
        rows.append(("holds where", condition_text(verdict.holds_where, full)))
    if witness := verdict.witness:
        is_equation = isinstance(verdict, EquationJudgement)
        labels = ("history", "left side", "right side") if is_equation else ("sequence", "true", "claimed")
        values = witness.raw_true, witness.raw_claimed
        rows += zip(labels, (shown(witness), *(brief(value, full) for value in values)), strict=True)
        if not full and any(map(is_long, values)):
            rows.append(("difference", brief(values[1] - values[0])))
    if isinstance(verdict, CoreJudgement):
        rows += _core_rows(verdict, full)
    lines = [f"{verdict.verdict}: {verdict.summary}", *indented(table(rows))]
    if isinstance(verdict, CoreJudgement) and verdict.other is not None:
        first, *rest = verdict_lines(verdict.other, full)
        lines += [f"The two ranks differ. In the other sense it is {first}", *rest]
    if isinstance(verdict, FloatJudgement):
        lines += float_lines(verdict)
    return lines


def _as_understood(verdict: EquationJudgement, full: bool) -> list[str]:
    """The claim's equations, with every test written out."""
    assert verdict.alphabet is not None
    first = verdict.equations if full else verdict.equations[:_MOST_EQUATIONS]
    texts = [sides_text(verdict.alphabet, [each.left, each.right], full) for each in first]
    hidden = len(verdict.equations) - len(first)
    return [*texts, f"… {hidden:,} more"] if hidden else texts


def _core_rows(verdict: CoreJudgement, full: bool) -> list[tuple[str, str]]:
    """What is wrong with a list of core tests, and how to mend it."""
    width = None if full else 4 * WIDTH
    first = verdict.dependent if full else verdict.dependent[:_MOST_EQUATIONS]
    rows = [("never succeeds", listed(verdict.impossible, len(verdict.impossible), width))]
    rows += [("dependent", _dependency_text(one, full)) for one in first]
    if len(first) < len(verdict.dependent):
        rows.append(("dependent", f"… {len(verdict.dependent) - len(first):,} more"))
    rows.append(("to complete, add", listed(verdict.completion, len(verdict.completion), width)))
    return [row for row in rows if row[1]]


def _dependency_text(dependency: Dependency, full: bool) -> str:
    if dependency.bound is None:
        return equation_text(dependency.test, dependency.raw_terms, Style(full))
    text = equation_text(dependency.test, dependency.raw_terms, Style(full, is_rounded=True))
    return f"{text}, to within {at_most(dependency.bound)}"


def verdict_record(verdict: Judgement) -> dict[str, Any]:
    record: dict[str, Any] = {"verdict": verdict.verdict, "summary": verdict.summary}
    if witness := verdict.witness:
        record |= {"witness": str(witness)} | values_record(witness)
    if isinstance(verdict, EquationJudgement):
        record["in_every_state"] = verdict.in_every_state
        record |= {} if verdict.lower_bound is None else {"lower_bound": verdict.lower_bound}
        record["read_as"] = _as_understood(verdict, full=True)
    if isinstance(verdict, EquationJudgement | CoreJudgement) and verdict.bound is not None:
        record["bound"] = verdict.bound
    if verdict.holds_where:
        record["condition"] = verdict.holds_where.clauses("!=")
    if isinstance(verdict, CoreJudgement):
        record |= {
            "rank": verdict.rank,
            "spanned": verdict.spanned,
            "impossible": list(map(str, verdict.impossible)),
            "dependent": [
                {"test": str(one.test), "terms": {str(test): exact(c) for test, c in one.raw_terms.items()}}
                | ({} if one.bound is None else {"bound": one.bound})
                for one in verdict.dependent
            ],
            "completion": list(map(str, verdict.completion)),
            "other": None if verdict.other is None else verdict_record(verdict.other),
        }
    if isinstance(verdict, FloatJudgement):
        record |= float_record(verdict)
    return record | {"notes": list(verdict.notes)}
