"""What `verify` returns."""

from __future__ import annotations

from exactpsr.api._promotion import promote
from exactpsr.certificate.judgement import Judgement
from exactpsr.projection.claims import CoreJudgement, EquationJudgement


class Verdict(Judgement):
    """Truthy only when `verdict` is "verified"."""

    def __str__(self) -> str:
        from exactpsr.report.verdicts import verdict_lines

        return "\n".join(verdict_lines(self))


class EquationVerdict(EquationJudgement, Verdict):
    """The verdict on an equation."""


class CoreVerdict(CoreJudgement, Verdict):
    """The verdict on a list of core tests."""


def public_verdict(judgement: Judgement) -> Verdict:
    """The judgement as the public class of its kind."""
    if isinstance(judgement, EquationJudgement):
        return promote(judgement, EquationVerdict)
    if isinstance(judgement, CoreJudgement):
        return promote(judgement, CoreVerdict)
    return promote(judgement, Verdict)
