"""A controlled process with exact entries."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack

from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, Scalar, Vector, dot
from exactpsr.errors import ImpossibleHistoryError, ModelError
from exactpsr.model.alphabet import Alphabet, SequenceLike, Word, clean_names, excerpt
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import Rewards
from exactpsr.rationals.symbolic import to_sympy

if TYPE_CHECKING:
    from os import PathLike

    from exactpsr.model.arrays import Arrays


class Parameter(NamedTuple):
    """A symbol that ranges from `low` to `high`, both included."""

    name: str
    low: fmpq
    high: fmpq


class Options(TypedDict, total=False):
    """What `from_arrays`, `from_function` and `from_table` all take."""

    name: str
    discount: Any
    # Each symbol's range, as in {"p": (0, "1/2")}. A SymPy symbol that is not listed runs from 0 to 1.
    parameters: Mapping[Any, Any] | Iterable[Any]
    # Scale rows whose sum is this near 1. By default none is scaled.
    row_tolerance: Any
    # Take floats at their exact binary values, where computed floats would be refused.
    binary_floats: bool


@dataclass(frozen=True, eq=False, repr=False)
class System:
    """The probability of `a1 o1 … ak ok` is `start G[a1,o1] … G[ak,ok] final`.

    Get one from `exactpsr.load`, `System.from_arrays`, `System.from_function` or `System.from_table`:
    they check that the probabilities add up, and the constructor does not.

    >>> import exactpsr
    >>> exactpsr.load("tiger").predict("listen tiger-left", history="listen tiger-left")
    149/200
    """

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

    @staticmethod
    def from_arrays(
        T: Any,
        O: Any,
        start: Any = None,
        *,
        states: Iterable[Any] | None = None,
        actions: Iterable[Any] | None = None,
        observations: Iterable[Any] | None = None,
        rewards: Any = None,
        **options: Unpack[Options],
    ) -> System:
        """From `T[a][s][s']`, `O[a][s'][o]` or `O[a][s][s'][o]`, and `start[s]`, uniform by default.

        `rewards` is `R[a][s]`, `R[a][s][s']` or `R[a][s][s'][o]`. Entries are integers, fractions, text such
        as "1/3", SymPy expressions, or floats, which count as they print: 0.85 is 17/20.

        >>> coin = System.from_arrays([[[1]]], [[[0.25, 0.75]]], observations=["heads", "tails"])
        >>> coin.predict("0 tails")
        3/4
        """
        from exactpsr.model.arrays import from_arrays

        names = {"states": states, "actions": actions, "observations": observations}
        return from_arrays({"T": T, "O": O, "start": start, "rewards": rewards}, names, options)

    @staticmethod
    def from_function(
        step: Callable[[Any, Any], Any],
        start: Hashable | Mapping[Any, Any],
        actions: Iterable[Any],
        *,
        observations: Iterable[Any] | None = None,
        max_states: int = limits.STATES,
        **options: Unpack[Options],
    ) -> System:
        """Explore the hashable states that can be reached from `start`, a state or a `{state: probability}`.

        `step(state, action)` gives every outcome as `(probability, new_state, observation)`, to which a
        reward and then a flag `done` may be added, or as a `{(new_state, observation): probability}`.
        Repeated outcomes add up. The start emits no observation. After a step that is `done`, every action
        gives the observation `end` and no reward.

        >>> blinker = System.from_function(lambda lit, _: [(1, not lit, lit)], True, ["look"])
        >>> blinker.predict("look True look False")
        1
        """
        from exactpsr.model.step_functions import from_function

        return from_function(step, start, actions, observations, max_states, options)

    @staticmethod
    def from_table(
        table: Any,
        observe: Any = None,
        start: Any = None,
        *,
        actions: Iterable[Any] | None = None,
        observations: Iterable[Any] | None = None,
        **options: Unpack[Options],
    ) -> System:
        """From a Gymnasium-style `table[state][action]`, a list of `(probability, new_state, reward, done)`.

        `observe(new_state)` is an observation or an `{observation: probability}`; by default the state is
        seen. `start` is a state, a `{state: probability}` or a list of probabilities, and uniform by default.
        `actions` renames the table's actions. The conventions are those of `from_function`.
        """
        from exactpsr.model.step_functions import from_table

        return from_table(table, observe, start, actions, observations, options)

    def to_arrays(self, floats: bool = False) -> Arrays:
        """Dense NumPy arrays of SymPy values, or of the nearest floats, with the names and rewards."""
        from exactpsr.model.arrays import to_arrays

        return to_arrays(self, floats)

    def substitute(self, values: Mapping[Any, Any]) -> System:
        """The system with these parameters fixed, as in `{"p": "17/20"}`. Any others stay symbols."""
        from exactpsr.model.parameters import substitute

        return substitute(self, values)

    def observe_rewards(self) -> System:
        """The system whose observations are `observation@reward`."""
        from exactpsr.model.observed_rewards import observe_rewards

        return observe_rewards(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write `.pomdp` or `.json`, which are exact, or `.npz`, which is not. Add `.gz` to compress."""
        from exactpsr.formats.saving import save

        save(self, path)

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

    def _repr_html_(self) -> str:
        from exactpsr.report.notebook import system_html

        return system_html(self)


def require_sizes(states: int, actions: int, observations: int) -> None:
    """Readers call this before they allocate anything."""
    limits.require(states, limits.STATES, "states")
    limits.require(actions, limits.ACTIONS, "actions")
    limits.require(observations, limits.OBSERVATIONS, "observations")
    limits.require(actions * observations, limits.STEP_KINDS, "pairs of an action and an observation")
    limits.require(actions * states, limits.TABLE_ENTRIES, "pairs of an action and a state")
