"""The fast checker: the reference checker's rules, with arithmetic in FLINT, NumPy and SciPy.

Like the reference, it imports nothing from the rest of exactpsr, and so shares no code with the search. The
top of `checker.py` defines the terms that both use: step, history, test, root, space and minor.

| Module | Job |
|---|---|
| `model` | stands in for the reference's `Model`, and puts off the rules' questions to decide them together |
| `sequences` | trees of histories and tests, and their vectors |
| `operators` | takes steps, with many vectors at once |
| `invariance` | upper bounds: spaces that steps take into other spaces |
| `minors` | lower bounds: matrices that are invertible modulo a prime |
| `dense` | dense elimination modulo a prime |
| `horizons` | a controller's value up to a horizon, in floats with a proved error |
| `powers` | repeated squares of a matrix, which show that a signed sum converges |
| `sparse` | sparse matrices of exact numbers or of residues |
| `functions` | rational functions of the parameters |
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from exactpsr.certificate import checker
from exactpsr.certificate.fast.model import FastModel, Questions


def check(certificate: checker.Json) -> str:
    """Return what the certificate proves, or raise `checker.RefusedError`, as `checker.check` does.

    The rules ask one by one whether a space is invariant or a minor invertible, and there can be a hundred
    thousand such questions. So each is first answered yes and noted, and all are then decided together. If
    any answer was wrong, the rules are applied again with the first put right, and they name the fault.
    """
    with without_collection(), closing(Questions()) as questions:
        try:
            verdict = checker.check(certificate, partial(FastModel, questions=questions))
        except checker.RefusedError:
            wrongly_answered = questions.false_ones()
            if not wrongly_answered:  # the refusal rests on true answers
                raise
        else:
            wrongly_answered = questions.false_ones()
            if not wrongly_answered:
                return verdict
        checker.check(certificate, partial(FastModel, questions=Questions(denied=wrongly_answered[0])))
    raise AssertionError("a rule ignored that an answer was no")


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the cycle collector, which would scan a large certificate over and over as objects are made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
