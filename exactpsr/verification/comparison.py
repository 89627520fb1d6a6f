"""Compare a candidate with a model: exactly, or by proved bounds on their distance."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from exactpsr.errors import InputError
from exactpsr.model.system import LinearSystem
from exactpsr.verification.equivalence import verify_exact
from exactpsr.verification.judgements import ModelJudgement

if TYPE_CHECKING:
    from exactpsr.model.floats import FloatSystem


def compare(
    system: LinearSystem,
    candidate: LinearSystem | FloatSystem,
    *,
    horizon: int | None = None,
    tolerance: object = None,
    rewards: bool = False,
    by_position: bool = False,
) -> ModelJudgement:
    """The verdict on a candidate that has been read and checked. The options are those of `verify`."""
    if isinstance(candidate, LinearSystem):
        verdict = verify_exact(system, candidate, rewards=rewards, by_position=by_position)
    elif rewards:
        raise InputError("comparing rewards needs two POMDPs, but the candidate is a floating-point model")
    else:
        from exactpsr.verification.distance import verify_float

        verdict = verify_float(
            system,
            candidate,
            horizon=100 if horizon is None else horizon,
            tolerance="1e-6" if tolerance is None else tolerance,
            by_position=by_position,
        )
    if rewards:
        return verdict
    return replace(verdict, notes=(*verdict.notes, "observations are compared, not rewards"))
