"""The answer to "is this claim true?"."""

from dataclasses import dataclass, field
from typing import Any, Literal

from exactpsr.algebra.sparse import Scalar
from exactpsr.model.alphabet import Steps
from exactpsr.rationals.symbolic import to_sympy


@dataclass(frozen=True)
class Witness:
    """A sequence on which the claim fails, with both exact values."""

    sequence: Steps
    exact_true: Scalar
    exact_claimed: Scalar

    @property
    def true(self) -> Any:
        return to_sympy(self.exact_true)

    @property
    def claimed(self) -> Any:
        return to_sympy(self.exact_claimed)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Truthy only when `verdict` is "verified"."""

    verdict: Literal["verified", "refuted", "undecided"]
    # One sentence that says what was shown.
    summary: str
    witness: Witness | None = None
    # For a floating-point candidate: the proved upper bound on the distance.
    bound: float | None = None
    notes: tuple[str, ...] = ()
    certificate: dict[str, Any] | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "verified"
