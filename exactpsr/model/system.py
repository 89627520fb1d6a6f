"""A controlled process with exact entries."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from flint import fmpq, fmpz

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, Scalar, SparseMatrix, Vector, dot, rational
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.errors import ImpossibleHistoryError, ModelError
from exactpsr.model.alphabet import Alphabet, SequenceLike, Word, clean_names, excerpt
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.precision import Precision
from exactpsr.model.rewards import Rewards

if TYPE_CHECKING:
    from sympy import Expr

_LONG_WORD = 32
_LONGEST_SCALE = 4_000


class Parameter(NamedTuple):
    """A symbol that ranges from `low` to `high`, both included."""

    name: str
    low: fmpq
    high: fmpq


@dataclass(frozen=True, eq=False, repr=False)
class LinearSystem:
    """The probability of `a1 o1 … ak ok` is `start G[a1,o1] … G[ak,ok] final`. Sums are not checked here."""

    states: tuple[str, ...]
    actions: tuple[str, ...]
    observations: tuple[str, ...]
    start: Vector
    dynamics: tuple[Dynamics, ...]
    final: Vector
    name: str = "model"
    rewards: Rewards | None = None
    discount: fmpq | None = None
    parameters: tuple[Parameter, ...] = ()
    # False for a PSR, whose entries have signs and whose "states" are only coordinates.
    has_hidden_states: bool = True
    # What reading changed, and whether that included scaling a row to sum to 1.
    notes: tuple[str, ...] = ()
    scaled: bool = False
    # None for an exact model.
    precision: Precision | None = None
    # Builds `as_typed`. `replace` leaves it behind, since the copy may be another process.
    _read_as_typed: Callable[[], LinearSystem] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        require_sizes(len(self.states), len(self.actions), len(self.observations))
        for kind in ("state", "action", "observation"):
            object.__setattr__(self, f"{kind}s", clean_names(getattr(self, f"{kind}s"), kind))

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.actions, self.observations)

    @cached_property
    def as_typed(self) -> LinearSystem | None:
        """The model with its numbers exactly as they were typed, so that its rows need not sum to 1.

        None if that is this model, or if one of its rows misses 1 by more than 1e-4.
        """
        return None if self._read_as_typed is None else self._read_as_typed()

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds `as_typed` itself, because what builds it may refer to a user's functions."""
        return vars(self) | {"as_typed": self.as_typed, "_read_as_typed": None}

    def predict(self, test: SequenceLike, history: SequenceLike = ()) -> Expr:
        """The exact probability that a test succeeds: that its actions give its observations.

        Parameters
        ----------
        test : str or list of pairs
            Actions and observations in turn. With one action, the observations alone will do.
        history : str or list of pairs, optional
            What has happened before. It may begin with a state in square brackets, to start there.

        Returns
        -------
        sympy.Expr
            A rational number, or a rational function of the parameters.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.load("tiger").predict("listen tiger-left", history="[tiger-left]")
        17/20
        """
        return to_sympy(self.exact_prediction(test, history))

    def belief(self, history: SequenceLike = ()) -> dict[str, Expr]:
        """The exact probability of each hidden state after a history.

        Parameters
        ----------
        history : str or list of pairs, optional
            As for `predict`.

        Returns
        -------
        dict
            From the name of each state that is possible to its probability.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.load("tiger").belief("listen tiger-left")
        {'tiger-left': 17/20, 'tiger-right': 3/20}
        """
        self.require_hidden_states("a belief")
        row = self._conditioned(*self._read_history(history))
        return {self.states[state]: to_sympy(row[state]) for state in sorted(row)}

    def exact_prediction(self, test: SequenceLike, history: SequenceLike = ()) -> Scalar:
        """`predict`, in the package's own number types."""
        word = self.alphabet.word(test)
        return dot(self.forward(self._conditioned(*self._read_history(history)), word), self.final)

    def prediction(self, test: Word, history: Word = ()) -> Scalar:
        """`exact_prediction`, for sequences that have been read."""
        return dot(self.forward(self._conditioned(self.start, history), test), self.final)

    def _read_history(self, history: SequenceLike) -> tuple[Vector, Word]:
        """The vector that a history starts from, and its steps."""
        state = getattr(history, "state", None)
        first, *rest = (history.split() if isinstance(history, str) else None) or [""]
        if first == f"[{first[1:-1]}]" and first not in self.actions and first[1:-1] in self.states:
            state, history = first[1:-1], " ".join(rest)
        if state is None:
            return self.start, self.alphabet.word(history)
        self.require_hidden_states("a history that begins in a state")
        return {self.states.index(state): ONE}, self.alphabet.word(history)

    def _conditioned(self, start: Vector, history: Word) -> Vector:
        """`start G[history]`, scaled to have probability 1."""
        if not history:
            return start
        row = self.forward(start, history)
        if chance := dot(row, self.final):
            return {state: weight / chance for state, weight in row.items()}
        length = bisect_left(
            range(len(history)),
            True,
            lo=1,
            key=lambda end: not dot(self.forward(start, history[:end]), self.final),
        )
        raise ImpossibleHistoryError(
            f"the history {excerpt(self.alphabet.show(history))} has probability 0: "
            f"step {length}, {self.alphabet.show(history[length - 1 : length])}, cannot happen there"
        )

    def forward(self, row: Vector, word: Word) -> Vector:
        """`row G[word]`."""
        if len(word) < _LONG_WORD or self.parameters:
            for action, observation in map(self.alphabet.pair, word):
                row = self.dynamics[action].forward(row, observation)
            return row
        # Whole numbers spare each sum the greatest common divisor of two long fractions.
        row, scale = _in_whole_numbers(row)
        for first in range(0, len(word), _LONG_WORD):
            denominator = ONE
            for action, observation in map(self.alphabet.pair, word[first : first + _LONG_WORD]):
                dynamics, factor = self._whole_dynamics[action]
                row, denominator = dynamics.forward(row, observation), denominator * factor
            row, common = _in_whole_numbers(row)
            scale *= common / denominator
        return {state: weight * scale for state, weight in row.items()}

    @cached_property
    def _whole_dynamics(self) -> list[tuple[Dynamics, fmpq]]:
        """Each action's dynamics with whole entries, and the factor by which its operators are too large."""
        found = []
        for dynamics in self.dynamics:
            tables = (dynamics.transitions, dynamics.emissions)
            parts = [_in_whole_numbers(dict(enumerate(table.values)), _LONGEST_SCALE) for table in tables]
            moving, emitting = (
                SparseMatrix(table.shape, table.rows, table.columns, table.codes, list(values.values()))
                for table, (values, _) in zip(tables, parts, strict=True)
            )
            found.append((Dynamics(moving, emitting, dynamics.targets), 1 / (parts[0][1] * parts[1][1])))
        return found

    def backward(self, word: Word, column: Vector) -> Vector:
        """`G[word] column`. With `final` as the column, that is the test's outcome vector."""
        for action, observation in map(self.alphabet.pair, reversed(word)):
            column = self.dynamics[action].backward(observation, column)
        return column

    def successors(self, row: Mapping[int, Scalar]) -> dict[int, Vector]:
        """`row G[letter]` for each letter where that is not zero, in the declared order."""
        return {
            self.alphabet.letter(action, observation): vector
            for action, dynamics in enumerate(self.dynamics)
            for observation, vector in dynamics.successors(row).items()
        }

    @cached_property
    def expected_rewards(self) -> list[Vector]:
        """For each action, its expected reward by state, or a PSR's by coordinate."""
        if self.rewards is None:
            advice = (
                "" if self.has_hidden_states else ": a PSR has them only if it was exported with --rewards"
            )
            raise ModelError(f"{self.name} has no rewards{advice}")
        if not self.has_hidden_states:
            return list(map(self.rewards.of_action, range(len(self.actions))))
        return [self.rewards.expected(action, dynamics) for action, dynamics in enumerate(self.dynamics)]

    def require_hidden_states(self, purpose: str) -> None:
        if not self.has_hidden_states:
            raise ModelError(f"{purpose} needs hidden states, but {self.name} is a PSR: give its POMDP")

    def require_numbers(self, purpose: str) -> None:
        if self.parameters:
            settings = " ".join(f"--set {parameter.name}=…" for parameter in self.parameters)
            raise ModelError(f"{purpose} needs numbers, but {self.name} has parameters: use {settings}")

    def __repr__(self) -> str:
        counts = {"state": self.states, "action": self.actions, "observation": self.observations}
        sizes = (f"{len(names)} {kind}{'s' * (len(names) != 1)}" for kind, names in counts.items())
        return f"<System {self.name}: {', '.join(sizes)}>"


def _in_whole_numbers(vector: Vector, most_bits: float = math.inf) -> tuple[Vector, fmpq]:
    """A rational vector as whole numbers with no common factor, and the scale that gives it back.

    The vector stays as it is if its common denominator has more than `most_bits`.
    """
    above, below = fmpz(0), fmpz(1)
    for value in map(rational, vector.values()):
        above, below = above.gcd(value.p), below.lcm(value.q)
        if below.bit_length() > most_bits:
            return vector, ONE
    scale = fmpq(above or 1, below)
    return vector if scale == 1 else {position: value / scale for position, value in vector.items()}, scale


def with_typed(system: LinearSystem, read_as_typed: Callable[[], LinearSystem]) -> LinearSystem:
    """`system`, which has just been built, told how to build its `as_typed`."""
    object.__setattr__(system, "_read_as_typed", read_as_typed)
    return system


def changed_alike(system: LinearSystem, change: Callable[[LinearSystem], LinearSystem]) -> LinearSystem:
    """`change(system)`, whose `as_typed` is that of `system` after the same change."""
    changed = change(system)
    if system._read_as_typed is None and system.as_typed is None:
        return changed
    return with_typed(changed, lambda: change(system.as_typed or system))


def require_sizes(states: int, actions: int, observations: int) -> None:
    """Readers call this before they allocate anything."""
    limits.require(states, limits.STATES, "states")
    limits.require(actions, limits.ACTIONS, "actions")
    limits.require(observations, limits.OBSERVATIONS, "observations")
    limits.require(actions * observations, limits.STEP_KINDS, "pairs of an action and an observation")
    limits.require(actions * states, limits.TABLE_ENTRIES, "pairs of an action and a state")
