"""What `verify` returns: one class for each kind of claim."""

from __future__ import annotations

from typing import Any

from exactpsr.api.records import Printable, fields_of
from exactpsr.certificate.judgement import Judgement
from exactpsr.projection.claims import CoreJudgement, EquationJudgement
from exactpsr.report.verdicts import verdict_lines, verdict_record
from exactpsr.verification.judgements import FloatJudgement, ModelJudgement


class Verdict(Printable, Judgement):
    """The proved answer to a claim. It is truthy only if the claim is verified, and prints as a report.

    Attributes
    ----------
    verdict : {"verified", "refuted", "undecided"}
        "undecided" means that the tolerance lies between two proved bounds.
    summary : str
        One sentence that says what was shown.
    witness : Witness or None
        For a refuted model or equation, a sequence on which it fails.
    bound : float or None
        A proved upper bound on the error, where the claim is judged within a tolerance.
    notes : tuple of str
        What the verdict does not cover, and how reading changed the model.
    condition : sympy.logic.boolalg.Boolean or None
        For a model with parameters, the verdict holds wherever the model is defined and this is true.
    proof, holds_where
        `certificate` and `condition` in the engine's own form, which may change.

    Examples
    --------
    >>> import exactpsr
    >>> verdict = exactpsr.verify("tiger", "tiger")
    >>> bool(verdict), verdict.verdict
    (True, 'verified')
    """

    def to_text(self, full: bool = False) -> str:
        return "\n".join(verdict_lines(self, full))

    def to_record(self) -> dict[str, Any]:
        return verdict_record(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.verdict}: {self.summary}>"


class ModelVerdict(Verdict, ModelJudgement):
    """The verdict on whether a candidate is the same process as a model.

    The *distance* is the largest sum, over all policies and all lengths up to the horizon, of the absolute
    errors in the sequences' probabilities. It is proved to lie between `lower_bound` and `bound`.

    Attributes
    ----------
    horizon : int or None
        The longest sequences that were compared, or None for all of them.
    tolerance : float
        The distance that was allowed: 0 in an exact comparison.
    lower_bound : float
        A proved lower bound on the distance.
    worst : Witness or None
        The sequence with the largest error that was found.
    one_step_errors : tuple of StepError
        Estimates for each step up to the horizon. An exact comparison has none.
    diagnoses : tuple of Diagnosis
        Likely causes of a failure. An exact comparison has none.
    reading : {"as read", "as typed"}
        Which numbers of the model all this is about. Reading may take `0.333333` for 1/3 or scale a row, and
        a floating-point candidate need only be near one of the two readings.
    as_read : FloatVerdict or None
        Where `reading` is "as typed", the verdict against the model as read.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.verify("tiger", exactpsr.analyze("tiger").psr)
    <ModelVerdict verified: every sequence has the same probability in both models>
    """


class FloatVerdict(ModelVerdict, FloatJudgement):
    """A `ModelVerdict` that rests on bounds: for a floating-point candidate, or one within a tolerance.

    The `witness` of a refutation is the shortest sequence found whose own error is past the tolerance, or
    `worst` if only many errors together are.

    Attributes
    ----------
    runs : int
        How many runs of random actions the one-step errors come from.

    Examples
    --------
    >>> import exactpsr
    >>> verdict = exactpsr.verify("tiger", exactpsr.analyze("tiger").psr.to_floats())
    >>> verdict.verdict, verdict.horizon, verdict.bound < 1e-11
    ('verified', 100, True)
    """

    horizon: int
    as_read: FloatVerdict | None


class EquationVerdict(Verdict, EquationJudgement):
    """The verdict on a linear equation between predictions.

    Attributes
    ----------
    in_every_state : bool or None
        Whether it holds in each hidden state too, and not only at histories. None if the model is a PSR.
    lower_bound : float or None
        With a tolerance or within rounding, the largest difference of the sides that was found at a history.
        `bound` is then the proved bound on that difference at every history.
    equations, alphabet
        The claim as it was understood, in the engine's own form, which may change.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.verify("tiger", equation="Pr(open-left tiger-left) = 1/2").in_every_state
    True
    """


class CoreVerdict(Verdict, CoreJudgement):
    """The verdict on whether some tests are a core set: independent, and as many as the rank.

    Attributes
    ----------
    rank : int
        How many tests a core set has.
    spanned : int
        How many dimensions the listed tests span.
    impossible : list of Steps
        The listed tests that can never succeed.
    dependent : list of Dependency
        The listed tests that are combinations of earlier ones, each with its `test` and its `terms`.
    completion : list of Steps
        Tests that make the independent ones a core set.
    other : CoreVerdict or None
        Where the rank and the any-start rank differ, the verdict in the sense that was not asked for.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.verify("tiger", core="ε").completion
    [<listen tiger-left>]
    """

    other: CoreVerdict | None


def public_verdict(judgement: Judgement) -> Verdict:
    """The judgement as the public class of its kind."""
    fields = fields_of(judgement)
    if isinstance(judgement, CoreJudgement):
        fields["other"] = None if judgement.other is None else public_verdict(judgement.other)
        return CoreVerdict(**fields)
    if isinstance(judgement, FloatJudgement):
        fields["as_read"] = None if judgement.as_read is None else public_verdict(judgement.as_read)
        return FloatVerdict(**fields)
    return EquationVerdict(**fields) if isinstance(judgement, EquationJudgement) else ModelVerdict(**fields)
