"""A verdict as text and as JSON."""

from __future__ import annotations

from functools import partial
from typing import Any

from exactpsr.algebra.sparse import Scalar
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.certificate.judgement import Judgement, Witness
from exactpsr.model.alphabet import shown
from exactpsr.projection.claims import CoreJudgement, Dependency, EquationJudgement
from exactpsr.report.equations import Style, equation_text, sides_text
from exactpsr.report.floating import float_lines, float_record, values_record
from exactpsr.report.layout import (
    BRIEF_DIGITS,
    WIDTH,
    brief,
    condition_text,
    exact,
    indented,
    is_long,
    listed,
    table,
)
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
        rows += _witness_rows(verdict, witness, full)
    if isinstance(verdict, CoreJudgement):
        rows += _core_rows(verdict, full)
    lines = [f"{verdict.verdict}: {verdict.summary}", *indented(table(rows))]
    if isinstance(verdict, CoreJudgement) and verdict.other is not None:
        first, *rest = verdict_lines(verdict.other, full)
        lines += [f"The rank and the any-start rank differ. For the other one, it is {first}", *rest]
    if isinstance(verdict, FloatJudgement):
        lines += float_lines(verdict)
    return lines


def _witness_rows(verdict: Judgement, witness: Witness, full: bool) -> list[tuple[str, str]]:
    """The sequence that refutes a claim, and the two values that differ there."""
    is_equation = isinstance(verdict, EquationJudgement)
    labels = ("history", "left side", "right side") if is_equation else ("sequence", "true", "claimed")
    true, claimed = witness.raw_true, witness.raw_claimed
    # As a fraction, the float 0.1 is 3602879701896397/36028797018963968.
    in_decimals = isinstance(verdict, FloatJudgement) and not full
    text = _decimal if in_decimals else partial(brief, full=full)
    rows = list(zip(labels, (shown(witness), text(true), text(claimed)), strict=True))
    if in_decimals or (not full and (is_long(true) or is_long(claimed))):
        rows.append(("difference", text(claimed - true)))
    return rows


def _decimal(value: Scalar) -> str:
    """A number as a short decimal, with ≈ unless that is exact."""
    sign = "≈" if Style(digits=BRIEF_DIGITS).is_approximate([value]) else ""
    return sign + approximately(value, BRIEF_DIGITS)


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
