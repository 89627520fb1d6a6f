"""The answer to "is this claim true?"."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from exactpsr.algebra.sparse import Scalar
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.model.alphabet import Steps


class Witness(Steps):
    """A sequence on which the claim fails, with both exact values. For an equation it is a history,
    `true` is the left side and `claimed` the right."""

    exact_true: Scalar
    exact_claimed: Scalar

    def __new__(cls, sequence: Steps, exact_true: Scalar, exact_claimed: Scalar) -> Self:
        witness = super().__new__(cls, sequence)
        witness.state, witness.exact_true, witness.exact_claimed = sequence.state, exact_true, exact_claimed
        return witness

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.sequence, self.exact_true, self.exact_claimed

    def __bool__(self) -> bool:
        return True  # even the empty history is a witness

    @property
    def sequence(self) -> Steps:
        steps = Steps(self)
        steps.state = self.state
        return steps

    @property
    def true(self) -> Any:
        return to_sympy(self.exact_true)

    @property
    def claimed(self) -> Any:
        return to_sympy(self.exact_claimed)


@dataclass(frozen=True, kw_only=True)
class Judgement:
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
