"""`System`: an exact model, with the ways to build, change and save one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from exactpsr import limits
from exactpsr.api._promotion import promote
from exactpsr.builders.options import Options
from exactpsr.formats.files import PathLike
from exactpsr.model.system import LinearSystem

if TYPE_CHECKING:
    from exactpsr.builders.arrays import Arrays


class System(LinearSystem):
    """The probability of `a1 o1 … ak ok` is `start G[a1,o1] … G[ak,ok] final`.

    Get one from `exactpsr.load`, `System.from_arrays`, `System.from_function` or `System.from_table`:
    they check that the probabilities add up, and the constructor does not.

    >>> import exactpsr
    >>> exactpsr.load("tiger").predict("listen tiger-left", history="listen tiger-left")
    149/200
    """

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
        from exactpsr.builders.arrays import from_arrays

        names = {"states": states, "actions": actions, "observations": observations}
        return promote(
            from_arrays({"T": T, "O": O, "start": start, "rewards": rewards}, names, options), System
        )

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
        from exactpsr.builders.step_functions import from_function

        return promote(from_function(step, start, actions, observations, max_states, options), System)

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
        from exactpsr.builders.step_functions import from_table

        return promote(from_table(table, observe, start, actions, observations, options), System)

    def to_arrays(self, floats: bool = False) -> Arrays:
        """Dense NumPy arrays of SymPy values, or of the nearest floats, with the names and rewards."""
        from exactpsr.builders.arrays import to_arrays

        return to_arrays(self, floats)

    def substitute(self, values: Mapping[Any, Any]) -> System:
        """The system with these parameters fixed, as in `{"p": "17/20"}`. Any others stay symbols."""
        from exactpsr.builders.parameters import substitute

        return promote(substitute(self, values), System)

    def observe_rewards(self) -> System:
        """The system whose observations are `observation@reward`."""
        from exactpsr.builders.observed_rewards import observe_rewards

        return promote(observe_rewards(self), System)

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
        """
        from exactpsr.formats.table import writer_for

        return writer_for(path)(self, path, exact)

    def _repr_html_(self) -> str:
        from exactpsr.report.notebook import system_html

        return system_html(self)
