"""`verify`: is a candidate the same process, is an equation true, are these tests a core set?"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from exactpsr.api.load import load, open_model
from exactpsr.api.system import System
from exactpsr.api.verdicts import Verdict, public_verdict
from exactpsr.certificate.judgement import Judgement
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, read_bytes
from exactpsr.model.blocks import in_test_basis
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.system import LinearSystem
from exactpsr.projection.claims import verify_core, verify_equation
from exactpsr.projection.scope import Scope
from exactpsr.verification.equivalence import verify_exact

if TYPE_CHECKING:
    from exactpsr.model.floats import FloatSystem


def verify(
    model: System | PathLike,
    candidate: Any = None,
    *,
    equation: Any = None,
    core: Any = None,
    horizon: int = 100,
    tolerance: Any = "1e-6",
    rewards: bool = False,
    by_position: bool = False,
    any_start: bool = False,
    memory: Any = None,
    at: str | None = None,
) -> Verdict:
    """Judge one of a `candidate` model, an `equation`, or a list of `core` tests.

    An exact candidate is compared exactly, on all sequences. A floating-point one is verified if its
    distance up to `horizon` is proved to be within `tolerance`. `any_start`, `memory` and `at` say which
    histories an equation or a core set is about.

    >>> verify("tiger", equation="Pr(listen tiger-left) + Pr(listen tiger-right) = 1").verdict
    'verified'
    """
    if sum(claim is not None for claim in (candidate, equation, core)) != 1:
        raise InputError("give exactly one of a candidate model, an equation (--equation) or tests (--core)")
    if candidate is not None and (any_start or memory is not None or at is not None):
        raise InputError(
            "--any-start, --memory and --at go with an equation or a core set, not with a candidate"
        )
    if candidate is None and (rewards or by_position):
        raise InputError("--rewards and --by-position go with a candidate model")
    system = open_model(model, any_start)
    sides: list[LinearSystem] = [system]
    if candidate is None:
        scope = Scope(system, any_start, memory, at)
        verdict: Judgement = (
            verify_equation(scope, equation)
            if core is None
            else verify_core(scope, system.alphabet.words(core))
        )
    else:
        other = open_candidate(candidate)
        if isinstance(other, LinearSystem):
            verdict = verify_exact(system, other, rewards=rewards, by_position=by_position)
            sides.append(other)
        elif rewards:
            raise InputError(
                "comparing rewards needs two POMDPs, but the candidate is a floating-point model"
            )
        else:
            from exactpsr.verification.distance import verify_float

            verdict = verify_float(
                system, other, horizon=horizon, tolerance=tolerance, by_position=by_position
            )
        if not rewards:
            verdict = replace(verdict, notes=(*verdict.notes, "observations are compared, not rewards"))
    scaled = [
        f"rows of {side.name} were scaled to sum to 1: the verdict is about it as read"
        for side in sides
        if side.scaled
    ]
    return public_verdict(replace(verdict, notes=tuple(dict.fromkeys([*verdict.notes, *scaled]))))


def open_candidate(candidate: Any, read: Callable[[Any], LinearSystem] = load) -> LinearSystem | FloatSystem:
    if isinstance(candidate, LinearSystem):
        return candidate
    if isinstance(candidate, PredictiveModel):
        return in_test_basis(candidate)
    if not isinstance(candidate, str | os.PathLike):
        from exactpsr.builders.candidates import as_candidate

        # What a learner returns holds its model.
        return as_candidate(getattr(candidate, "model", candidate))
    content = read_bytes(candidate) if os.path.isfile(candidate) else b""  # noqa: PTH113 - never raises
    if content.startswith(b"PK"):
        from exactpsr.formats.npz import parse_npz

        return parse_npz(content, str(candidate))
    if content.lstrip().startswith(b"{"):
        from exactpsr.formats.exact_json import read_json

        return read_json(content, Path(candidate).name, as_candidate=True)
    return read(candidate)
