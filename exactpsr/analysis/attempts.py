"""Search modulo one prime after another until the checker accepts. Luck costs time, never a wrong answer."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Protocol, TypeVar

from exactpsr.algebra.modular import Modulus, UnluckyPrimeError, primes
from exactpsr.certificate import checker
from exactpsr.certificate.encoding import Record
from exactpsr.errors import LimitError
from exactpsr.progress import announce

_MOST_PRIMES = 5_000
_MOST_REFUSALS = 12


class Certified(Protocol):
    @property
    def certificate(self) -> Record | None: ...


Result = TypeVar("Result", bound=Certified)


def until_accepted(attempt: Callable[[Modulus], Result], parameters: int) -> Result:
    refusals: list[checker.RefusedError] = []
    for prime in itertools.islice(primes(), _MOST_PRIMES):
        try:
            result = attempt(Modulus(prime, parameters))
            announce("checking the certificate")
            checker.check(result.certificate)
        except UnluckyPrimeError:
            continue
        except checker.RefusedError as refusal:
            refusals.append(refusal)
            if len(refusals) == _MOST_REFUSALS:
                break
        else:
            return result
    cause = f"the checker refused {len(refusals)} ({refusals[-1]})" if refusals else "none suits the model"
    raise LimitError(f"no prime that was tried gave a certificate: {cause}")
