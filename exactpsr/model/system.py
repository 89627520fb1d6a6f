"""A controlled process with exact entries."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, Scalar, Vector, dot
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.errors import ImpossibleHistoryError, ModelError
from exactpsr.model.alphabet import Alphabet, SequenceLike, Word, clean_names, excerpt
from exactpsr.model.dynamics import Dynamics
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

    def __post_init__(self) -> None:
        require_sizes(len(self.states), len(self.actions), len(self.observations))
        for kind in ("state", "action", "observation"):
            object.__setattr__(self, f"{kind}s", clean_names(getattr(self, f"{kind}s"), kind))

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.actions, self.observations)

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


def require_sizes(states: int, actions: int, observations: int) -> None:
    """Readers call this before they allocate anything."""
    limits.require(states, limits.STATES, "states")
    limits.require(actions, limits.ACTIONS, "actions")
    limits.require(observations, limits.OBSERVATIONS, "observations")
    limits.require(actions * observations, limits.STEP_KINDS, "pairs of an action and an observation")
    limits.require(actions * states, limits.TABLE_ENTRIES, "pairs of an action and a state")
