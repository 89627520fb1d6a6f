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
        witness.state, witness.alphabet = sequence.state, sequence.alphabet
        witness.raw_true, witness.raw_claimed = true, claimed
        return witness

    def __getnewargs__(self) -> tuple[Steps, Scalar, Scalar]:
        """What `copy` and `pickle` pass to `__new__`."""
        return self.sequence, self.raw_true, self.raw_claimed

    def __bool__(self) -> bool:
        return True  # an empty tuple is false, but the empty history is a witness like any other

    @property
    def sequence(self) -> Steps:
        """The sequence as plain `Steps`, without the two values."""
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
    """The absolute difference between a witness's two values, for a model without parameters."""
    return magnitude(witness.raw_true - witness.raw_claimed)


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """What was found about a claim. It is true in an `if` only if the claim is verified.

    These are the fields that every kind of claim has. The API turns a judgement into an `exactpsr.Verdict`.
    """

    verdict: Outcome
    # The verdict and its reason, in a sentence.
    summary: str
    # A sequence on which the claim fails, if one was found.
    witness: Witness | None = None
    # For a claim that is judged within a tolerance, a proved upper bound on its error.
    bound: float | None = None
    # What the verdict does not cover, and how reading changed the model.
    notes: tuple[str, ...] = ()
    # The certificate or, where writing it takes long, a function that writes it.
    proof: Record | Callable[[], Record | None] | None = field(default=None, repr=False, compare=False)
    # For a model with parameters, where the verdict is known to hold. `condition` gives this in SymPy.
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
