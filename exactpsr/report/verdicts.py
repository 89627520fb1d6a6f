"""A verdict on a model, an equation or a core set, as text and as JSON."""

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
    Fact,
    brief,
    condition_facts,
    condition_record,
    exact,
    indented,
    is_long,
    listed,
    table,
)
from exactpsr.verification.bounds.figures import at_most
from exactpsr.verification.judgements import FloatJudgement

# The equations in a verdict that is not `full`, which with the other rows make about a screen.
_MOST_EQUATIONS = 12


def verdict_lines(verdict: Judgement, full: bool = False) -> list[str]:
    """The verdict in one line, and under it the evidence that its kind has."""
    rows: list[Fact] = []
    if isinstance(verdict, EquationJudgement):
        rows += [("read as", text) for text in _as_understood(verdict, full)]
    rows += condition_facts(verdict.holds_where, full)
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


def _witness_rows(verdict: Judgement, witness: Witness, full: bool) -> list[Fact]:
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


def _core_rows(verdict: CoreJudgement, full: bool) -> list[Fact]:
    """What is wrong with a list of core tests, and how to mend it."""
    width = None if full else 4 * WIDTH
    first = verdict.dependent if full else verdict.dependent[:_MOST_EQUATIONS]
    rows = [("never succeeds", listed(verdict.impossible, len(verdict.impossible), width))]
    rows += [("dependent", _dependency_text(dependency, full)) for dependency in first]
    if len(first) < len(verdict.dependent):
        rows.append(("dependent", f"… {len(verdict.dependent) - len(first):,} more"))
    rows.append(("to complete, add", listed(verdict.completion, len(verdict.completion), width)))
    return [(label, text) for label, text in rows if text]


def _dependency_text(dependency: Dependency, full: bool) -> str:
    """A listed test as a combination of earlier ones. For a rounded model, it says how nearly."""
    style = Style(full, is_rounded=dependency.bound is not None)
    text = equation_text(dependency.test, dependency.raw_terms, style)
    return text if dependency.bound is None else f"{text}, to within {at_most(dependency.bound)}"


def _dependency_record(dependency: Dependency) -> dict[str, Any]:
    return {
        "test": str(dependency.test),
        "terms": {str(test): exact(value) for test, value in dependency.raw_terms.items()},
        **({} if dependency.bound is None else {"bound": dependency.bound}),
    }


def verdict_record(verdict: Judgement) -> dict[str, Any]:
    """The JSON record, whose keys docs/reference/json.md lists."""
    record: dict[str, Any] = {"verdict": verdict.verdict, "summary": verdict.summary}
    if witness := verdict.witness:
        record |= {"witness": str(witness)} | values_record(witness)
    if isinstance(verdict, EquationJudgement):
        record["in_every_state"] = verdict.in_every_state
        record |= {} if verdict.lower_bound is None else {"lower_bound": verdict.lower_bound}
        record["read_as"] = _as_understood(verdict, full=True)
    if isinstance(verdict, EquationJudgement | CoreJudgement) and verdict.bound is not None:
        record["bound"] = verdict.bound
    record |= condition_record(verdict.holds_where)
    if isinstance(verdict, CoreJudgement):
        record |= {
            "rank": verdict.rank,
            "spanned": verdict.spanned,
            "impossible": list(map(str, verdict.impossible)),
            "dependent": list(map(_dependency_record, verdict.dependent)),
            "completion": list(map(str, verdict.completion)),
            "other": None if verdict.other is None else verdict_record(verdict.other),
        }
    if isinstance(verdict, FloatJudgement):
        record |= float_record(verdict)
    return record | {"notes": list(verdict.notes)}
