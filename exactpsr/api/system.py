"""`System`: an exact model, with the ways to build, change and save one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast

from exactpsr import limits
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.api.records import fields_of
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import SequenceLike
from exactpsr.model.predictions import typed_belief, typed_prediction
from exactpsr.model.system import LinearSystem, changed_alike, require_hidden_states

if TYPE_CHECKING:
    from sympy import Expr

    from exactpsr.builders.arrays import Arrays
    from exactpsr.builders.hidden_markov import FittedHMM
    from exactpsr.builders.inputs import Options
    from exactpsr.builders.numbers.python_values import NumberLike
    from exactpsr.builders.step_functions import Observer, Outcomes, OutcomeTable, Start
    from exactpsr.builders.tables import Names, TableLike


class System(LinearSystem):
    """A controlled process with exact numbers: a POMDP, a hidden Markov model or a PSR.

    The probability of seeing `o1 … ok` when taking `a1 … ak` is `start G[a1,o1] … G[ak,ok] final`. Get a
    system from `exactpsr.load` or from a `from_` method: they check that the probabilities add up, and the
    constructor does not. `to_arrays` gives its tables, rewards and discount.

    Attributes
    ----------
    name : str
        What reports call it.
    states, actions, observations : tuple of str
        The names, in their declared order.
    parameters : tuple
        The name of each symbol, with the lowest and the highest value that it may take.
    has_hidden_states : bool
        False for a PSR, whose entries have signs and whose states are only coordinates.
    notes : tuple of str
        What was changed or assumed when the model was read.
    scaled : bool
        Whether a row was scaled to sum to 1.
    precision : Precision or None
        For a rounded model, how far its numbers can be from those that were meant. None for an exact one.
    as_typed : System or None
        The model with its numbers exactly as they were typed, before reading took 0.333333 for 1/3 or scaled
        a row. None if reading changed nothing, or if a typed row misses 1 by more than 1e-4.
    unavailable : str or None
        The observation that an action gives where it is not available.
    is_from_storm : bool
        Whether it was read from a PRISM program, a DRN file or a stormpy model.
    has_free_step : bool
        Whether the first step only shows the first observation, as with `observe_reset`.
    direction : "maximize", "minimize" or None
        What the best policy does to the rewards. PRISM and DRN models do not say.
    alphabet, start, first_seen, visible_values, dynamics, final, rewards, expected_rewards, discount
        The model in the engine's own form, which may change. `to_arrays` gives users its tables.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.load("tiger").predict("listen tiger-left", history="listen tiger-left")
    149/200
    """

    @staticmethod
    def from_arrays(
        T: TableLike,
        O: TableLike,
        start: TableLike | None = None,
        *,
        states: Names = None,
        actions: Names = None,
        observations: Names = None,
        rewards: TableLike | None = None,
        **options: Unpack[Options],
    ) -> System:
        """Build a POMDP from its tables.

        A table is nested lists, an array of NumPy, JAX or torch, or matrices of SciPy or SymPy. An entry is
        an integer, a fraction, text such as "1/3", a SymPy expression or a float. A float counts as it
        prints, so 0.85 is 17/20. Computed floats, which print with all their digits, make a *rounded* model:
        one whose numbers are only near those that were meant.

        Parameters
        ----------
        T : table
            `T[a][s][s']`, the probability of the new state.
        O : table
            `O[a][s'][o]` or `O[a][s][s'][o]`, the probability of the observation.
        start : table, optional
            `start[s]`. It is uniform by default.
        states, actions, observations : list, optional
            Names. The default is 0, 1, 2 and so on.
        rewards : table, optional
            `R[a][s]`, `R[a][s][s']` or `R[a][s][s'][o]`.
        **options
            `name` and `discount` are kept with the model. `parameters={"p": (0, "1/2")}` gives symbols
            their ranges. `row_tolerance` scales rows that miss 1 by more than rounding explains.
            `binary_floats=True` takes floats at their exact binary values, and the model as exact.

        Returns
        -------
        System

        Notes
        -----
        A float counts in its own type, so `1 / 3` is 1/3 in float32 too. A row of computed floats is scaled
        if it is within 1e-4 of 1. Other rows of floats may miss 1 by 1e-6, or by the last bits of their type,
        so a typing error such as `[0.5, 0.49999]` is refused. With `binary_floats=True`, rows within 1e-4 are
        scaled. What subtraction leaves of a zero, as in `1 - 0.9 - 0.1`, is read as 0.

        A reward counts as it prints. A computed float inside a SymPy expression is refused. A symbol that
        `parameters` does not list runs from 0 to 1.

        Examples
        --------
        >>> coin = System.from_arrays([[[1]]], [[[0.25, 0.75]]], observations=["heads", "tails"])
        >>> coin.predict("tails")
        3/4
        """
        from exactpsr.builders.arrays import from_arrays

        return as_system(from_arrays(T, O, start, rewards, states, actions, observations, options))

    @staticmethod
    def from_function(
        step: Callable[[Any, Any], Outcomes],
        start: Start,
        actions: Iterable[object],
        *,
        observations: Names = None,
        observe_reset: Observer | None = None,
        max_states: int = limits.STATES,
        **options: Unpack[Options],
    ) -> System:
        """Build a POMDP from a step function, by exploring the states that can be reached.

        Parameters
        ----------
        step : function
            `step(state, action)` lists every outcome as `(probability, new_state, observation)`, to which a
            reward and then a flag `done` may be added, or gives a `{(new_state, observation): probability}`.
            Repeated outcomes add up. With no outcome the action is not available: the state stays, and the
            observation is `unavailable`. After a step that is `done`, every action gives the observation
            `end` and no reward.
        start : hashable or dict
            A state, or a `{state: probability}`.
        actions : list
            The values that `step` is called with.
        observations : list, optional
            Their order. By default they are sorted where they can be.
        observe_reset : function, dict or list, optional
            What a start state shows: an observation or an `{observation: probability}`. The first action
            then only resets, whichever it is, and gives that observation. That step is free: it is neither
            discounted nor counted in a horizon. By default the start is not seen.
        max_states : int
            Exploring stops with a `LimitError` after so many states.
        **options
            As for `from_arrays`.

        Returns
        -------
        System

        Notes
        -----
        The step that is `done` gives its own observation and reward. For a task that restarts, lead back to
        the start states instead. Outcomes that differ only in their reward lead to copies of the new state,
        which changes no rank.

        Names are the values as printed, with `_` for spaces. `observations` may also place `end` and
        `unavailable`. With `observe_reset`, the system starts in an extra state, `reset`.

        Examples
        --------
        >>> blinker = System.from_function(lambda lit, _: [(1, not lit, lit)], True, ["look"])
        >>> blinker.predict("look True look False")
        1
        """
        from exactpsr.builders.step_functions import from_function

        system = from_function(step, start, actions, observations, observe_reset, max_states, options)
        return as_system(system)

    @staticmethod
    def from_table(
        table: OutcomeTable,
        observe: Observer | None = None,
        start: Start | TableLike = None,
        *,
        actions: Names = None,
        observations: Names = None,
        observe_reset: Observer | bool = False,
        **options: Unpack[Options],
    ) -> System:
        """Build a POMDP from a Gymnasium-style table, under the conventions of `from_function`.

        Parameters
        ----------
        table : dict or list
            `table[state][action]` lists each outcome as `(probability, new_state, reward, done)`, of which
            the last two may be left out. An action that a state lacks is not available there.
        observe : function, dict or list, optional
            What each state shows: an observation or an `{observation: probability}`. By default the state
            itself is seen.
        start : hashable, dict or list, optional
            A state, a `{state: probability}` or a list of probabilities. It is uniform by default.
        actions : list, optional
            Names for the table's actions, or those actions themselves in another order.
        observations : list, optional
            Their order.
        observe_reset : bool, function, dict or list
            As for `from_function`. With True, the start state is shown through `observe`.
        **options
            As for `from_arrays`.

        Returns
        -------
        System

        Notes
        -----
        Every state of the table is kept, even one that cannot be reached. An outcome that is `done` leads to
        a copy of its new state, such as `5.end`, in which every action gives the extra observation `end`.

        Examples
        --------
        >>> door = {"shut": {"push": [(1, "open")]}, "open": {}}
        >>> System.from_table(door, start="shut").predict("push open push unavailable")
        1
        """
        from exactpsr.builders.step_functions import from_table

        system = from_table(table, observe, start, actions, observations, observe_reset, options)
        return as_system(system)

    @staticmethod
    def from_hmm(
        start: TableLike | FittedHMM | Literal["stationary"],
        transitions: TableLike | None = None,
        emissions: TableLike | None = None,
        *,
        states: Names = None,
        observations: Names = None,
        **options: Unpack[Options],
    ) -> System:
        """Build a hidden Markov model, whose first observation comes from the start state.

        The system has the one action `step`, so a test may be typed as observations alone. A last state,
        `start`, stands for the time before the first observation. A stationary start needs no such state.

        Parameters
        ----------
        start : table, "stationary" or CategoricalHMM
            `start[s]`, or a fitted model of hmmlearn in place of all three tables. The stationary start is
            found exactly, and refused if it is not unique.
        transitions : table
            `transitions[s][s']`.
        emissions : table
            `emissions[s][o]`, or `emissions[s][0][o]`.
        states, observations : list, optional
            Names.
        **options
            As for `from_arrays`.

        Returns
        -------
        System

        Examples
        --------
        >>> moves, seen = [[0.9, 0.1], [0.5, 0.5]], [[1, 0], [0.2, 0.8]]
        >>> System.from_hmm([1, 0], moves, seen, observations=["dry", "wet"]).predict("dry wet")
        2/25
        """
        from exactpsr.builders.hidden_markov import from_hmm

        return as_system(from_hmm(start, transitions, emissions, states, observations, options))

    @staticmethod
    def from_operators(
        initial: TableLike | Literal["stationary"],
        operators: TableLike,
        final: TableLike | None = None,
        *,
        states: Names = None,
        actions: Names = None,
        observations: Names = None,
        **options: Unpack[Options],
    ) -> System:
        """Build a system from a matrix for each step, as computational mechanics writes a process.

        If no entry is negative and `final` is all ones, the coordinates are hidden states, and floats are
        read as by `from_arrays`. Otherwise the numbers must be exact, and it is checked only that the
        probabilities sum to 1, not that none is negative.

        Parameters
        ----------
        initial : table or "stationary"
            The start vector. The stationary one is found exactly, and refused if it is not unique. With
            several actions it is that of uniformly random actions.
        operators : table
            `operators[a][o][s][s']`, or `operators[o][s][s']` for one action.
        final : table, optional
            The vector that turns a state into a probability. It is all ones by default.
        states, actions, observations : list, optional
            Names.
        **options
            As for `from_arrays`.

        Returns
        -------
        System

        Examples
        --------
        >>> even = System.from_operators("stationary", [[[0.5, 0], [0, 0]], [[0, 0.5], [1, 0]]])
        >>> even.predict("1"), even.predict("0 1 0")
        (2/3, 0)
        """
        from exactpsr.builders.hidden_markov import from_operators

        return as_system(from_operators(initial, operators, final, states, actions, observations, options))

    @cached_property
    def as_typed(self) -> System | None:
        """The model with its numbers as typed. None if they are unchanged, or a row misses 1 by over 1e-4."""
        typed = super().as_typed
        return None if typed is None else as_system(typed)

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
        return to_sympy(typed_prediction(self, test, history))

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
        require_hidden_states(self, "a belief")
        row = typed_belief(self, history)
        return {self.states[state]: to_sympy(row[state]) for state in sorted(row)}

    def to_arrays(self, floats: bool = False) -> Arrays:
        """The system's tables as dense NumPy arrays.

        Parameters
        ----------
        floats : bool
            Give the nearest floats, and not SymPy values.

        Returns
        -------
        Arrays
            It holds the arguments of `from_arrays` by name, and unpacks as `T, O, start`.

        Notes
        -----
        `O` and `rewards` have only the axes that the model needs: `O[a][s'][o]` or `O[a][s][s'][o]`, and
        `R[a][s]`, `R[a][s][s']` or `R[a][s][s'][o]`.

        Examples
        --------
        >>> import exactpsr
        >>> T, O, start = exactpsr.load("tiger").to_arrays()
        >>> O[0, 0].tolist()
        [17/20, 3/20]
        """
        from exactpsr.builders.arrays import to_arrays

        return to_arrays(self, floats)

    def substitute(self, values: Mapping[Any, NumberLike]) -> System:
        """Give some or all of the parameters their values.

        Parameters
        ----------
        values : mapping
            From a parameter's name or symbol to a number in its range.

        Returns
        -------
        System
            Any other parameters stay symbols.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.load("tiger-p").substitute({"p": 1}).predict("listen tiger-left listen tiger-right")
        0
        """
        from exactpsr.builders.parameters import substitute

        return as_system(substitute(self, values))

    def observe_rewards(self) -> System:
        """Make the reward part of the observation.

        Returns
        -------
        System
            Its observations are each `observation@reward` that can occur.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.load("tiger").observe_rewards().predict("open-left tiger-left@10")
        1/4
        """
        from exactpsr.builders.observed_rewards import observe_rewards

        return as_system(observe_rewards(self))

    def save(self, path: PathLike, *, exact: bool = False) -> tuple[str, ...]:
        """Write the system to a file.

        Parameters
        ----------
        path : path
            It ends in `.pomdp` for solvers, `.json` for an exact copy, or `.npz` for floats. A further
            `.gz` compresses the file.
        exact : bool
            Keep fractions, names and states in a `.pomdp` file, even where solvers would refuse them.

        Returns
        -------
        tuple of str
            Notes on whatever the file changes.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.load("tiger").save("tiger.json")
        ()
        """
        from exactpsr.formats.table import writer_for

        return writer_for(path)(self, path, exact)

    def _repr_html_(self) -> str:
        from exactpsr.report.notebook import system_html

        return system_html(self)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """Without this, Hypothesis prints every field of a dataclass, down to the sparse matrices."""
        printer.text(repr(self))


def as_system(model: LinearSystem) -> System:
    """The same model in the public class `System`. Its `as_typed` is converted too, when it is asked for."""
    if isinstance(model, System):
        return model
    return cast(System, changed_alike(model, lambda each: System(**fields_of(each))))
