"""Search modulo one prime after another until the checker accepts.

Ranks are found modulo a prime, which is quick, but an *unlucky* prime makes a non-zero number look like zero
or divides a denominator. So each result comes with a *certificate*, a proof that an independent checker
verifies. Bad luck then costs time, and never gives a wrong answer.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Protocol, TypeVar

from exactpsr.algebra.modular import Modulus, UnluckyPrimeError, primes
from exactpsr.certificate import checker, fast
from exactpsr.certificate.encoding import Record
from exactpsr.errors import LimitError
from exactpsr.progress import announce

# More than all the primes from 2^19 to 2^20. A prime that divides a denominator is passed over at once.
_MOST_PRIMES_TRIED = 100_000
# An unlucky prime is rare even in large models, so this many refusals show a fault and not bad luck.
_MOST_REFUSALS = 12


class Certified(Protocol):
    """A search's result. With a certificate of None, it claims nothing."""

    @property
    def certificate(self) -> Record | None: ...


Result = TypeVar("Result", bound=Certified)


def until_accepted(attempt: Callable[[Modulus], Result], parameters: int) -> Result:
    """The first result whose certificate is accepted. `parameters` is how many the model has."""
    refusals: list[checker.RefusedError] = []
    supply = primes()
    for _ in range(_MOST_PRIMES_TRIED):
        try:
            result = attempt(Modulus(next(supply), parameters))
        except UnluckyPrimeError:
            continue
        try:
            announce("checking the certificate")
            if result.certificate is not None:  # an undecided verdict claims nothing
                fast.check(result.certificate)
        except checker.RefusedError as refusal:
            refusals.append(refusal)
            if len(refusals) == _MOST_REFUSALS or isinstance(refusal, checker.MalformedError):
                break
            # The next prime depends on the model, so no model can be built to defeat it.
            supply = primes(zlib.crc32(repr(result.certificate).encode()))
        else:
            return result
    cause = f"the checker refused {len(refusals)} ({refusals[-1]})" if refusals else "none suits the model"
    raise LimitError(f"no prime that was tried gave a certificate: {cause}", "please report this model")
