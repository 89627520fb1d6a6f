"""`verify`: is a candidate the same process, is an equation true, are these tests a core set?"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from typing import TYPE_CHECKING, TypeAlias, overload

from exactpsr.api.candidates import Candidate, open_candidate
from exactpsr.api.judging import core_verdict, equation_verdict
from exactpsr.api.load import open_model
from exactpsr.api.system import System
from exactpsr.api.verdicts import (
    CoreVerdict,
    EquationVerdict,
    FloatVerdict,
    ModelVerdict,
    Verdict,
    public_verdict,
)
from exactpsr.certificate.judgement import Judgement
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import SequenceLike
from exactpsr.model.floats import FloatSystem
from exactpsr.model.memory import SchemeLike
from exactpsr.model.system import LinearSystem
from exactpsr.projection.scope import Scope
from exactpsr.rounding.analysis import reduction_of
from exactpsr.verification.comparison import compare

if TYPE_CHECKING:
    from sympy import Eq

ToleranceLike: TypeAlias = float | str | Fraction | Decimal


@overload
def verify(
    model: System | PathLike,
    candidate: FloatSystem,
    *,
    horizon: int | None = None,
    tolerance: ToleranceLike | None = None,
    by_position: bool = False,
) -> FloatVerdict: ...
@overload
def verify(
    model: System | PathLike,
    candidate: Candidate,
    *,
    horizon: int | None = None,
    tolerance: ToleranceLike | None = None,
    rewards: bool = False,
    by_position: bool = False,
) -> ModelVerdict: ...
@overload
def verify(
    model: System | PathLike,
    *,
    equation: str | Eq,
    core: str | Iterable[SequenceLike] | None = None,
    tolerance: ToleranceLike | None = None,
    any_start: bool = False,
    memory: SchemeLike | None = None,
    at: str | None = None,
) -> EquationVerdict: ...
@overload
def verify(
    model: System | PathLike,
    *,
    core: str | Iterable[SequenceLike],
    any_start: bool = False,
    memory: SchemeLike | None = None,
    at: str | None = None,
) -> CoreVerdict: ...
def verify(
    model: System | PathLike,
    candidate: Candidate | None = None,
    *,
    equation: str | Eq | None = None,
    core: str | Iterable[SequenceLike] | None = None,
    horizon: int | None = None,
    tolerance: ToleranceLike | None = None,
    rewards: bool = False,
    by_position: bool = False,
    any_start: bool = False,
    memory: SchemeLike | None = None,
    at: str | None = None,
) -> Verdict:
    """Prove or refute one claim about a model: a candidate model, an equation, or a core set.

    Parameters
    ----------
    model : System or path
        The true model, its file, or the name of a bundled one.
    candidate : model, path, or arrays in a tuple or a dict, optional
        A model that is claimed to be the same process. Its arrays are `(initial, operators, final)` or
        `(M_ao, m_ao, initial)`. An exact candidate is compared exactly, on all sequences, unless a horizon
        or a tolerance is given. A floating-point one is verified if its distance is within the tolerance.
    equation : str or sympy.Eq, optional
        A linear equation between predictions, or a line of an update rule, that is claimed to hold at every
        history.
    core : str or list of tests, optional
        Tests that are claimed to be a core set. Beside an equation, the tests that `q_1, q_2, …` stand for.
        "stable" stands for the well-conditioned tests that `equations` gives for that word.
    horizon : int, optional
        Compare a candidate on sequences of up to this many steps. With a tolerance, the default is 100.
    tolerance : number or str, optional
        The largest distance that is allowed, or the most that an equation's sides may differ at any history.
        The default is 1e-6 for floats, and 0 for an exact claim. If the model is rounded, a claim may by
        default err by as much as the rounding explains.
    rewards : bool
        Compare two POMDPs' expected rewards too.
    by_position : bool
        Match the candidate's actions and observations in order, not by name.
    any_start : bool
        For an equation or a core set, let histories begin in any hidden state.
    memory : int, str or groups of observations, optional
        The memory scheme that `at` refers to, if the memory's name does not tell.
    at : str, optional
        For an equation or a core set, count only the histories with this memory.

    Returns
    -------
    ModelVerdict, FloatVerdict, EquationVerdict or CoreVerdict
        It is truthy only if the claim is verified.

    Notes
    -----
    The *distance* is the largest sum of a candidate's absolute errors in probability, over the sequences of
    one length under one policy. The model *as typed* has its numbers as they were given. The model *as read*
    has, for example, 1/3 for `0.333333`, and rows that are scaled to sum to 1.

    **A candidate.** Its arrays may also be a dict with the keys of an `.npz` file, and its operators a dict
    keyed by `(action, observation)`. Arrays of `Fraction` or of SymPy rationals are compared exactly. No
    upper bound above 2 is given, unless the tolerance is higher still. Against the model as typed,
    `(M_ao, m_ao, initial)` is taken to give the empty sequence the sum of the typed start. An exact candidate
    is judged only against the model as read.

    With `rewards`, an exact witness shows an expected reward times its history's probability. For floats,
    such errors count in the distance, in units of a power of two just above the largest reward, and the
    action `reward:A` in a witness asks for the reward of `A`. A different discount is noted, and is no part
    of the verdict.

    A float refutation has a certificate if one sequence is itself off by more than the tolerance, against the
    model as read. A verification has one if the candidate has no redundant dimension, the model's rows sum to
    1, and the simpler bound of proofs/rounding.md is within the tolerance too. There is none for
    `(M_ao, m_ao, initial)`, or past 1,000,000 entries. Nor is there if step kinds × states × dimensions³ is
    over 300,000,000, unless the basis is the model's own or that of merged states. A note says when there is
    none.

    **An equation.** It is proved for all histories, or refuted by a shortest one. An update `q' = N/D` is
    proved if `N` and `D` are the step's own numerator and denominator, up to one constant. If they are not,
    and no history shows it wrong, it is undecided. A claim that comes to several linear equations has each
    one checked, but no single certificate.

    With a tolerance, a refuting history need not be the shortest, and an undecided claim has no certificate.
    A PSR has no hidden states, so its bound assumes that predictions lie from 0 to 1, and the verdict says
    so. A rounded model's refutation has a certificate that the sides differ as written.

    **A core set.** Where the rank and the any-start rank differ, the verdict covers both, but its truth and
    its certificate are for the sense that was asked. Within rounding, the certificate does not hold the
    `bound`, and a list that is dependent only within rounding has none.

    With parameters, the `condition` says that these are not zero: an equation's denominators, the determinant
    of the core histories against the listed tests, or a witness's probability and the difference that it
    shows.

    Examples
    --------
    >>> verify("tiger", equation="Pr(listen tiger-left) + Pr(listen tiger-right) = 1").verdict
    'verified'
    >>> verify("tiger", core="ε, open-left tiger-left").verdict
    'refuted'
    """
    if (candidate is None) == (equation is None and core is None):
        raise InputError("give exactly one of a candidate model, an equation (--equation) or tests (--core)")
    if candidate is not None and (any_start or memory is not None or at is not None):
        raise InputError(
            "--any-start, --memory and --at go with an equation or a core set, not with a candidate"
        )
    if candidate is None and (rewards or by_position or horizon is not None):
        raise InputError("--rewards, --by-position and --horizon go with a candidate model")
    if candidate is None and equation is None and tolerance is not None:
        raise InputError("--tolerance goes with a candidate model or an equation")
    system = open_model(model, any_start)
    other = None if candidate is None else open_candidate(candidate)
    verdict: Judgement
    if other is not None:
        verdict = compare(
            system,
            other,
            horizon=horizon,
            tolerance=tolerance,
            rewards=rewards,
            by_position=by_position,
            # The search for a model within rounding is slow, so it runs only if the comparison needs it.
            find_reduced=cache(partial(reduction_of, system)),
        )
    elif equation is None and core is not None:
        verdict = core_verdict(Scope(system, any_start, memory, at), core)
    else:
        verdict = equation_verdict(Scope(system, any_start, memory, at), equation, core, tolerance)
    notes = dict.fromkeys([*verdict.notes, *_scaling_notes(system, other)])  # each once
    return public_verdict(replace(verdict, notes=tuple(notes)))


def _scaling_notes(system: System, candidate: LinearSystem | FloatSystem | None) -> list[str]:
    """A note for each of the two models whose rows were scaled when it was read."""
    if isinstance(candidate, FloatSystem) and system.as_typed:
        return []  # such a verdict says itself which reading of the model it is about
    return [
        f"rows of {side.name} were scaled to sum to 1: the verdict is about the scaled rows"
        for side in (system, candidate)
        if isinstance(side, LinearSystem) and side.scaled
    ]
