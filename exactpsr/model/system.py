"""A controlled process with exact entries."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, Scalar, Vector, dot
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.errors import ImpossibleHistoryError, ModelError
from exactpsr.model.alphabet import Alphabet, SequenceLike, Word, clean_names, excerpt
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.precision import Precision
from exactpsr.model.rewards import Rewards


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

    def predict(self, test: SequenceLike, history: SequenceLike = ()) -> Any:
        """The exact probability that `test` succeeds after `history`, as a SymPy object."""
        return to_sympy(self.exact_prediction(test, history))

    def exact_prediction(self, test: SequenceLike, history: SequenceLike = ()) -> Scalar:
        """An any-start history begins with its state in square brackets."""
        system, state = self, getattr(history, "state", None)
        first, *rest = (history.split() if isinstance(history, str) else None) or [""]
        if first == f"[{first[1:-1]}]" and first not in self.actions and first[1:-1] in self.states:
            state, history = first[1:-1], " ".join(rest)
        if state is not None:
            self.require_hidden_states("a history that begins in a state")
            system = replace(self, start={self.states.index(state): ONE})
        return system.prediction(self.alphabet.word(test), self.alphabet.word(history))

    def prediction(self, test: Word, history: Word = ()) -> Scalar:
        return dot(self.forward(self.belief(history), test), self.final)

    def belief(self, history: Word) -> Vector:
        """The start vector after `history`, scaled to have probability 1."""
        row = self.start
        for length, letter in enumerate(history, 1):
            row = self.forward(row, (letter,))
            chance = dot(row, self.final)
            if not chance:
                raise ImpossibleHistoryError(
                    f"the history {excerpt(self.alphabet.spell(history))} has probability 0: "
                    f"step {length}, {self.alphabet.spell((letter,))}, cannot happen there"
                )
            row = {state: weight / chance for state, weight in row.items()}
        return row

    def forward(self, row: Vector, word: Word) -> Vector:
        """`row G[word]`."""
        for action, observation in map(self.alphabet.pair, word):
            row = self.dynamics[action].forward(row, observation)
        return row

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
        """For each action, its expected reward by state."""
        self.require_hidden_states("comparing rewards")
        if self.rewards is None:
            raise ModelError(f"{self.name} has no rewards")
        return [self.rewards.expected(action, dynamics) for action, dynamics in enumerate(self.dynamics)]

    def require_hidden_states(self, purpose: str) -> None:
        if not self.has_hidden_states:
            raise ModelError(f"{purpose} needs hidden states, but {self.name} is a PSR: give its POMDP")

    def require_numbers(self, purpose: str) -> None:
        if self.parameters:
            settings = " ".join(f"--set {parameter.name}=…" for parameter in self.parameters)
            raise ModelError(f"{purpose} needs numbers, but {self.name} has parameters: use {settings}")

    def __repr__(self) -> str:
        sizes = (
            f"{len(self.states)} states, {len(self.actions)} actions, {len(self.observations)} observations"
        )
        return f"<System {self.name}: {sizes}>"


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
