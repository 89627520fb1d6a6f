"""`verify --equation`: what a user typed, reduced to linear equations that are each proved or refuted.

A chain such as `a = b = c` is several linear equations. An *update* says that the new prediction of a test
`t` after a step `s`, which is `Pr(s t) / Pr(s)`, equals some quotient `N / D`. That is so if, for one
constant `c` that is not zero, `N = c Pr(s t)` and `D = c Pr(s)` at every history. Those are its linear
*parts*.

An update might be right although its parts are not. So it is refuted only by a history at which the two
quotients differ, and is otherwise undecided.

The `scope` is the system, with the histories at which a claim must hold. `Terms` is a sum of predictions, as
a map from each test to its coefficient, with any constant under the empty test `()`. A verdict's `witness` is
a history that refutes, and `holds_where` is a condition on the model's parameters, if it has any.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from exactpsr.algebra.conditions import all_of
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, magnitude
from exactpsr.certificate.judgement import Witness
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

# Gives the verdict on a linear equation, from its two sides.
Judge = Callable[[tuple[Terms, Terms]], EquationJudgement]


def verify_typed(
    scope: Scope,
    equation: str | sympy.Eq,
    core: Tests | None = None,
    rounded: WithinRounding | None = None,
    within_tolerance: Judge | None = None,
) -> EquationJudgement:
    """The verdict on an equation, a chain of them, or an update.

    The short names q_1, q_2, … stand for the tests in `core`, or else for those that `analyze` gives. The
    sides must be equal, unless there is a judge of how near they are: `within_tolerance` for --tolerance, or
    else `rounded` for a model whose numbers look rounded.
    """
    # The model is analysed only if the equation has a short name.
    analysed = cache(lambda: chosen_psr(scope, core, rounded)[1])

    def short_names(step: int | None) -> Sequence[Word]:
        """The tests that q_1, q_2, … stand for: at the scope's memory, or at the one after `step`."""
        psr = analysed()
        memory = psr.find(scope.at)
        block = psr.blocks.get(memory if step is None else psr.scheme.following(memory)[step])
        return [test for test in block.tests if test] if block else []

    claim = read_claim(scope.system, equation, short_names)
    uses_short_names = analysed.cache_info().currsize > 0
    if core is not None and not uses_short_names:
        raise InputError(
            "beside an equation, --core says what q_1, q_2, … stand for, but it uses none of them"
        )
    judge_nearness = within_tolerance
    if judge_nearness is None and rounded:
        judge_nearness = partial(rounded.verify_equation, is_approximate=claim.is_approximate)
    if claim.is_approximate and judge_nearness is None:
        raise InputError("≈ says that the sides are only near each other: say how near with --tolerance")
    if within_tolerance and any(each.step is not None for each in claim.equations):
        raise InputError(
            "--tolerance bounds linear equations, and an update is a quotient: "
            "verify its numerator as Pr(step test) = … and its denominator as Pr(step) = …"
        )
    judge = judge_nearness or partial(verify_equation, scope)
    verdicts: list[EquationJudgement] = []
    for each in claim.equations:
        parts = (
            [judge((each.left.terms, each.right.terms))]
            if each.step is None
            else _judge_update(scope, each, judge, is_near=judge_nearness is not None)
        )
        if parts[0].verdict == "refuted":
            return replace(parts[0], equations=[each], alphabet=scope.system.alphabet)
        verdicts += parts
    return replace(
        _together(claim.equations, verdicts), equations=claim.equations, alphabet=scope.system.alphabet
    )


def _together(equations: list[Equation], verdicts: list[EquationJudgement]) -> EquationJudgement:
    """One verdict on a claim, from those on its linear equations, of which none is refuted.

    It is the weakest: an undecided one, else that of the largest bound, else one that fails in some state.
    """
    weakest = min(
        verdicts,
        key=lambda each: (each.verdict == "verified", -(each.bound or 0), bool(each.in_every_state)),
    )
    notes = list(weakest.notes)
    if equations[0].step is not None:
        notes.append("an update is judged where its step can happen")
        if weakest.bound is not None:
            notes.append(
                "the bound is on an update's numerator and on its denominator, not on their quotient"
            )
    if len(verdicts) == 1:
        return replace(weakest, notes=tuple(notes))
    notes.append(
        f"the claim was checked as {len(verdicts)} linear equations, so it has no single certificate"
    )
    holds_where = all_of(verdict.holds_where for verdict in verdicts)
    return replace(weakest, proof=None, holds_where=holds_where, notes=tuple(notes))


class _Update(NamedTuple):
    """The claim that a new prediction, `joint / chance`, is `numerator / denominator`."""

    joint: Terms  # Pr(step, then test)
    chance: Terms  # Pr(step)
    numerator: Terms
    denominator: Terms


def _judge_update(scope: Scope, equation: Equation, judge: Judge, is_near: bool) -> list[EquationJudgement]:
    """The verdicts on an update's parts if they prove it, or else one verdict that refutes or is undecided.

    `is_near` says that `judge` accepts sides that are only near each other, as for a rounded model. A verdict
    is truthy if it is "verified".
    """
    system, left, right = scope.system, equation.left, equation.right
    assert left.divisor is not None
    update = _Update(left.terms, left.divisor, right.terms, right.divisor or {(): ONE})
    # Refuting `Pr(step) = 0` gives a history at which the step can happen.
    before_step = verify_equation(scope, (update.chance, {})).witness
    if before_step is None:
        (step,) = update.chance
        raise InputError(f"the step {system.alphabet.steps(step)} cannot happen there, so it has no update")
    # If the constant `c` exists, it is `D / Pr(step)` at that history. The witness's `raw_true` is Pr(step).
    measured = _value(system, update.denominator, before_step) / before_step.raw_true
    factor, parts = _linear_parts(update, measured, judge, is_near)
    if factor and all(parts):
        # With parameters, `c` may be zero at some values. A single part does not use it.
        is_nonzero = condition_for(system, nonzero=[factor] if len(parts) > 1 else [])
        return [replace(part, holds_where=all_of([is_nonzero, part.holds_where])) for part in parts]

    # The parts do not prove it. Compare the quotients at each history that refutes a part, and at
    # `before_step`. That one is left out within rounding, where they differ a little at every history.
    is_rounded = any(part.bound is not None for part in parts)
    suspects = [part.witness for part in parts if part.witness and part.verdict == "refuted"]
    for history in suspects if is_rounded else [*suspects, before_step]:
        if (refutation := _refutation(system, update, history, is_rounded)) is not None:
            return [refutation]
    summary = (
        "the quotient is not the step's own, up to a constant, but no history was found where it is wrong"
    )
    return [EquationJudgement(verdict="undecided", summary=summary, in_every_state=None)]


def _linear_parts(
    update: _Update, measured: Scalar, judge: Judge, is_near: bool
) -> tuple[Scalar, list[EquationJudgement]]:
    """The constant `c`, and verdicts on the linear equations that the update comes to with it.

    `measured` is `denominator / chance` at one history, which is `c` if there is such a constant.
    """
    joint, chance, numerator, denominator = update
    if numerator.keys() | denominator.keys() <= {()}:  # the new prediction is claimed to be a constant
        return measured, [judge((joint, _scaled(chance, numerator.get((), ZERO) / denominator[()])))]
    if denominator == chance:  # `c` is 1, so only the numerators are left to compare
        return measured, [judge((joint, numerator))]

    def parts(factor: Scalar) -> list[EquationJudgement]:
        return [judge((_scaled(chance, factor), denominator)), judge((_scaled(joint, factor), numerator))]

    # If the sides need only be near, `measured` is a little off even where `c` is 1. So 1 is tried first.
    if is_near and measured != 1 and all(unscaled := parts(ONE)):
        return ONE, unscaled
    return measured, parts(measured)


def _refutation(
    system: LinearSystem, update: _Update, history: Steps, is_rounded: bool
) -> EquationJudgement | None:
    """The verdict that the update is wrong after this history, if its sides are defined and differ.

    In a rounded model, they must differ by more than any rounding excuses.
    """
    joint, chance, numerator, denominator = (_value(system, terms, history) for terms in update)
    if not (chance and denominator):
        return None
    true, claimed = joint / chance, numerator / denominator
    if true == claimed or (is_rounded and magnitude(true - claimed) <= LARGEST_ROUNDING_ERROR):
        return None
    history_chance = typed_prediction(system, history, system.alphabet.steps((), history.state))
    return EquationJudgement(
        verdict="refuted",
        summary="the new prediction differs from the claimed one after this history",
        witness=Witness(history, true, claimed),
        in_every_state=False if system.has_hidden_states else None,
        holds_where=condition_for(
            system,
            nonzero=[history_chance, chance, denominator, true - claimed],
            defined=[*update.numerator.values(), *update.denominator.values()],
        ),
    )


def _scaled(terms: Terms, factor: Scalar) -> Terms:
    return {test: coefficient * factor for test, coefficient in terms.items() if factor}


def _value(system: LinearSystem, terms: Terms, history: Steps) -> Scalar:
    """A sum of predictions, after a history."""
    steps = system.alphabet.steps
    return sum((c * typed_prediction(system, steps(test), history) for test, c in terms.items()), ZERO)
