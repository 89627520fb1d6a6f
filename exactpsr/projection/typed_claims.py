"""`verify --equation`: what a user typed, reduced to linear equations that are each proved or refuted.

The new prediction of a test `t` after a step `s` is `Pr(s t) / Pr(s)`. It equals `N / D` if, for one
constant `c` that is not zero, `N = c Pr(s t)` and `D = c Pr(s)` at every history.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from exactpsr.algebra.conditions import all_of
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, magnitude
from exactpsr.certificate.judgement import Witness, both_values
from exactpsr.errors import InputError
from exactpsr.model.alphabet import Steps, Word
from exactpsr.model.predictions import typed_prediction
from exactpsr.model.system import LinearSystem
from exactpsr.projection.claims import LARGEST_ROUNDING_ERROR, EquationJudgement, verify_equation
from exactpsr.projection.equations import Tests, WithinRounding, chosen_psr
from exactpsr.projection.parsing import Equation, Terms, read_claim
from exactpsr.projection.scope import Scope
from exactpsr.structure.conditions import condition_for

if TYPE_CHECKING:
    import sympy

Judge = Callable[[tuple[Terms, Terms]], EquationJudgement]


def verify_typed(
    scope: Scope,
    equation: str | sympy.Eq,
    core: Tests | None = None,
    rounded: WithinRounding | None = None,
    within_tolerance: Judge | None = None,
) -> EquationJudgement:
    """The verdict on an equation, a chain of them, or an update. Short names stand for `core`, or our own.

    The sides must be equal, unless `within_tolerance` or `rounded` is there to judge how near they are.
    """
    analysed = cache(lambda: chosen_psr(scope, core, rounded)[1])

    def short_names(step: int | None) -> Sequence[Word]:
        psr = analysed()
        memory = psr.find(scope.at)
        block = psr.blocks.get(memory if step is None else psr.scheme.following(memory)[step])
        return [test for test in block.tests if test] if block else []

    claim = read_claim(scope.system, equation, short_names)
    if core is not None and not analysed.cache_info().currsize:
        raise InputError(
            "beside an equation, --core says what q_1, q_2, … stand for, but it uses none of them"
        )
    near = within_tolerance or (rounded.verify_equation if rounded else None)
    if claim.is_approximate and near is None:
        raise InputError("≈ says that the sides are only near each other: say how near with --tolerance")
    if within_tolerance and any(each.step is not None for each in claim.equations):
        raise InputError(
            "--tolerance bounds linear equations, and an update is a quotient: "
            "verify its numerator as Pr(step test) = … and its denominator as Pr(step) = …"
        )
    judge = near or partial(verify_equation, scope)
    verdicts: list[EquationJudgement] = []
    for each in claim.equations:
        parts = (
            [judge((each.left.terms, each.right.terms))]
            if each.step is None
            else _update(scope, each, judge, near is not None)
        )
        if parts[0].verdict == "refuted":
            return replace(parts[0], equations=[each], alphabet=scope.system.alphabet)
        verdicts += parts
    return replace(
        _together(claim.equations, verdicts), equations=claim.equations, alphabet=scope.system.alphabet
    )


def _together(equations: list[Equation], verdicts: list[EquationJudgement]) -> EquationJudgement:
    """The weakest of some verdicts, none of which is a refutation."""
    weakest = min(
        verdicts, key=lambda verdict: (bool(verdict), -(verdict.bound or 0), bool(verdict.in_every_state))
    )
    notes = ["an update is judged where its step can happen"] * (equations[0].step is not None)
    if notes and weakest.bound is not None:
        notes.append("the bound is on an update's numerator and on its denominator, not on their quotient")
    if len(verdicts) == 1:
        return replace(weakest, notes=(*weakest.notes, *notes))
    notes.append(
        f"the claim was checked as {len(verdicts)} linear equations, so it has no single certificate"
    )
    holds_where = all_of(verdict.holds_where for verdict in verdicts)
    return replace(weakest, proof=None, holds_where=holds_where, notes=(*weakest.notes, *notes))


def _update(scope: Scope, equation: Equation, judge: Judge, is_near: bool) -> list[EquationJudgement]:
    """Verdicts on linear equations that together prove an update, or else one verdict that does not."""
    system, (joint, chance), (above, below) = scope.system, equation.left, equation.right
    assert chance is not None
    below = below or {(): ONE}
    # Refuting "the step is impossible" gives a history where it is not.
    possible = verify_equation(scope, (chance, {})).witness
    if possible is None:
        raise InputError(
            f"the step {system.alphabet.steps(next(iter(chance)))} cannot happen there, so it has no update"
        )
    factor = _value(system, below, possible) / both_values(possible)[0]
    if above.keys() | below.keys() <= {()}:
        parts = [judge((joint, _scaled(chance, above.get((), ZERO) / below[()])))]
    elif below == chance:
        parts = [judge((joint, above))]
    else:
        # Within rounding, a factor that is measured at one history has that history's error.
        factors = [ONE, factor] if is_near and factor != 1 else [factor]
        for factor in factors:
            parts = [judge((_scaled(chance, factor), below)), judge((_scaled(joint, factor), above))]
            if all(parts):
                break
    if factor and all(parts):
        scale = condition_for(system, nonzero=[factor] if len(parts) > 1 else [])
        return [replace(part, holds_where=all_of([scale, part.holds_where])) for part in parts]
    # Within rounding, the quotient differs a little at every history, so only a refuted part counts.
    is_rounded = any(part.bound is not None for part in parts)
    witnesses = [part.witness for part in parts if part.verdict == "refuted"]
    for history in filter(None, witnesses if is_rounded else [*witnesses, possible]):
        step, divisor = _value(system, chance, history), _value(system, below, history)
        if step and divisor:
            true, claimed = _value(system, joint, history) / step, _value(system, above, history) / divisor
            if magnitude(true - claimed) > LARGEST_ROUNDING_ERROR if is_rounded else true != claimed:
                reached = typed_prediction(system, history, _beginning(history))
                return [
                    EquationJudgement(
                        verdict="refuted",
                        summary="the new prediction differs from the claimed one after a history",
                        witness=Witness(history, true, claimed),
                        in_every_state=False if system.has_hidden_states else None,
                        holds_where=condition_for(
                            system,
                            nonzero=[reached, step, divisor, true - claimed],
                            defined=[*above.values(), *below.values()],
                        ),
                    )
                ]
    summary = (
        "the quotient is not the step's own, up to a constant, but no history was found where it is wrong"
    )
    return [EquationJudgement(verdict="undecided", summary=summary, in_every_state=None)]


def _scaled(terms: Terms, factor: Scalar) -> Terms:
    return {test: coefficient * factor for test, coefficient in terms.items() if factor}


def _beginning(history: Steps) -> Steps:
    """The empty history from the same start."""
    empty = Steps()
    empty.state = history.state
    return empty


def _value(system: LinearSystem, terms: Terms, history: Steps) -> Scalar:
    """A sum of predictions, after a history."""
    steps = system.alphabet.steps
    return sum((c * typed_prediction(system, steps(test), history) for test, c in terms.items()), ZERO)
