"""The answer to "is this claim true?", and the sequence that shows when it is not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

from flint import fmpq

from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.sparse import Scalar, magnitude
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import Steps

if TYPE_CHECKING:
    from sympy import Expr
    from sympy.logic.boolalg import Boolean

Outcome: TypeAlias = Literal["verified", "refuted", "undecided"]


class Witness(Steps):
    """A sequence on which a claim fails, with the two exact values that differ.

    It is a tuple of (action, observation) pairs, so it can be passed to `predict`. For an equation it is a
    history, `true` is the left side and `claimed` is the right side.

    Attributes
    ----------
    raw_true, raw_claimed
        The same two values as python-flint's numbers.

    Examples
    --------
    >>> import exactpsr
    >>> witness = exactpsr.verify("tiger", exactpsr.load("tiger-p", values={"p": "0.86"})).witness
    >>> witness, witness.true, witness.claimed
    (<listen tiger-left listen tiger-left>, 149/400, 949/2500)
    """

    raw_true: Scalar
    raw_claimed: Scalar

    def __new__(cls, sequence: Steps, true: Scalar, claimed: Scalar) -> Self:
        witness = super().__new__(cls, sequence)
        witness.state, witness.raw_true, witness.raw_claimed = sequence.state, true, claimed
        witness.alphabet = sequence.alphabet
        return witness

    def __getnewargs__(self) -> tuple[Steps, Scalar, Scalar]:
        return self.sequence, self.raw_true, self.raw_claimed

    def __bool__(self) -> bool:
        return True  # even the empty history is a witness

    @property
    def sequence(self) -> Steps:
        """The steps alone."""
        steps = self.last(len(self))
        steps.state = self.state
        return steps

    @property
    def true(self) -> Expr:
        """The model's exact value."""
        return to_sympy(self.raw_true)

    @property
    def claimed(self) -> Expr:
        """The exact value that the candidate or the claim gives."""
        return to_sympy(self.raw_claimed)


def error_of(witness: Witness) -> fmpq:
    """The absolute difference between the two values, for a model without parameters."""
    return magnitude(witness.raw_true - witness.raw_claimed)


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """The fields that every verdict has. `exactpsr.Verdict` documents them."""

    verdict: Outcome
    summary: str
    witness: Witness | None = None
    bound: float | None = None
    notes: tuple[str, ...] = ()
    # The certificate or, where writing it takes long, a function that writes it.
    proof: Record | Callable[[], Record | None] | None = field(default=None, repr=False, compare=False)
    holds_where: Condition | None = field(default=None, repr=False)

    @cached_property
    def certificate(self) -> Record | None:
        """The proof, for `check` and `save_certificate`. Some verdicts that rest on bounds have none."""
        return self.proof() if callable(self.proof) else self.proof

    @property
    def condition(self) -> Boolean | None:
        """For a model with parameters, a condition under which the verdict holds. Otherwise None."""
        return None if self.holds_where is None else self.holds_where.to_sympy()

    def __bool__(self) -> bool:
        return self.verdict == "verified"
