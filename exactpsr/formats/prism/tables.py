"""What Storm is asked to build, and the model that it builds, copied into arrays that can be pickled.

Storm is a model checker, and stormpy its Python binding. DRN is its format for a model written out in full.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.errors import ModelError

# The setting that chooses among a model's rewards. It is a keyword of PRISM, so no constant has this name.
REWARDS = "rewards"
# The advice for a program that is too large to build.
SMALLER_PROGRAM = "narrow the ranges of its variables, as by giving its constants smaller values with --set"
_READABLE_TYPES = ("DTMC", "MDP", "POMDP")


class BuildRequest(NamedTuple):
    """A PRISM program or a DRN file, with the user's options."""

    text: str
    is_drn: bool
    # From --set. Each is `true`, `false` or a fraction, or for `REWARDS` a name.
    settings: Mapping[str, str]
    # How far from 1 the sum of a command's probabilities may be.
    row_tolerance: Fraction


class Column(NamedTuple):
    """A value for each of many states, choices or entries: item `i` has `values[codes[i]]`.

    Few values differ, so work on a value is done once for all the items that have it.
    """

    codes: Indices
    values: list[Any]

    @classmethod
    def of(cls, items: Sequence[Any]) -> Column:
        """The column of these items, with its values in the order in which they first occur."""
        code_of = {value: code for code, value in enumerate(dict.fromkeys(items))}
        return cls(np.fromiter(map(code_of.__getitem__, items), np.int64), list(code_of))

    @classmethod
    def of_texts(cls, items: Iterable[object]) -> Column:
        """The column of these items' texts."""
        return cls.of(list(map(str, items)))

    def map(self, function: Callable[[Any], Any]) -> Column:
        """The column with a function applied to each value."""
        return Column(self.codes, [function(value) for value in self.values])

    def array(self, dtype: type = object) -> NDArray[Any]:
        """The value of each item."""
        values: NDArray[Any] = np.fromiter(self.values, dtype)[self.codes]
        return values


class ChoiceTable(NamedTuple):
    """A model's *choices*, each of which is a state with one of the actions that it offers.

    A choice has an *entry* for each state that it can lead to. A state's choices follow one another, and so
    do a choice's entries.
    """

    # For each choice: its state, and the name of its action, which may be empty.
    states: Indices
    labels: Column
    # For each entry: its choice, the state that it leads to, and the text of its probability.
    entry_choices: Indices
    entry_targets: Indices
    entry_probabilities: Column


class StormTables(NamedTuple):
    """A model that Storm has built. Its numbers are texts: fractions, or functions of `parameters`."""

    # A Markov chain takes each of a state's choices with the same probability.
    is_chain: bool
    states: Sequence[str]
    starts: list[int]
    choices: ChoiceTable
    # The name of each state's observation.
    observations: Column
    # The rewards that were read are those of the first name. A choice's reward adds to its state's.
    reward_names: list[str]
    state_rewards: Column
    choice_rewards: Column
    parameters: list[str]
    # The program's constants that settings gave their values, and its actions that no state has.
    constants_set: Sequence[str] = ()
    actions_never_enabled: Sequence[str] = ()


def tabulate(model: Any, settings: Mapping[str, str], reward_names: Sequence[str] = ()) -> StormTables:
    """Copy a sparse stormpy model, with its own rewards and observations.

    The rewards are those that the settings choose, or else the first. stormpy forgets their order, so a
    caller that knows it gives `reward_names`.
    """
    if not getattr(model, "is_sparse_model", False) or model.supports_uncertainty:
        raise ModelError(
            "a stormpy model must be a sparse one, as from stormpy.build_model, without intervals"
        )
    if not (model.is_exact or model.supports_parameters):
        raise ModelError("this stormpy model holds floats: use stormpy.build_model[stormpy.Rational]")
    require_readable_type(model.model_type.name)
    variables = variables_in_states(model) if model.has_state_valuations() else {}
    states = valuation_names(variables) or list(map(str, range(model.nr_states)))
    reward_names = with_chosen_first(reward_names or sorted(model.reward_models), settings)
    state_rewards, choice_rewards = [0] * model.nr_states, [0] * model.nr_choices
    if reward_names:
        rewards = model.reward_models[reward_names[0]]
        if rewards.has_transition_rewards:
            raise ModelError("rewards on transitions are not read: give them to states or to choices")
        if rewards.has_state_rewards:
            state_rewards = rewards.state_rewards
        if rewards.has_state_action_rewards:
            choice_rewards = rewards.state_action_rewards
    return StormTables(
        is_chain=not model.is_nondeterministic_model,
        states=states,
        starts=list(model.initial_states),
        choices=copy_choices(model),
        observations=_observations(model, variables) if model.is_partially_observable else Column.of(states),
        reward_names=reward_names,
        state_rewards=Column.of_texts(state_rewards),
        choice_rewards=Column.of_texts(choice_rewards),
        parameters=parameter_names(model),
    )


def require_readable_type(kind: str) -> None:
    """Refuse a type of model that is no POMDP, MDP or Markov chain in discrete time."""
    if kind not in _READABLE_TYPES:
        raise ModelError(f"the model's type is {kind:.40}, but only {', '.join(_READABLE_TYPES)} are read")


def with_chosen_first(reward_names: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    """The names of a model's rewards, beginning with the one that the settings choose, if they do."""
    chosen = settings.get(REWARDS)
    if reward_names and chosen is not None and chosen not in reward_names:
        raise ModelError(f"there are no rewards called {chosen!r:.60}; they are {', '.join(reward_names)}")
    return sorted(reward_names, key=lambda name: name != chosen)


def parameter_names(model: Any) -> list[str]:
    """The parameters that occur in a stormpy model."""
    return sorted(each.name for each in model.collect_all_parameters()) if model.supports_parameters else []


def copy_choices(model: Any) -> ChoiceTable:
    """The choices of a stormpy model, which are the rows of its transition matrix."""
    limits.require(model.nr_states, limits.STATES, "states")
    limits.require(model.nr_transitions, limits.TABLE_ENTRIES, "transitions")
    states = np.arange(model.nr_states)
    if model.is_nondeterministic_model:
        states = np.repeat(states, np.diff(model.nondeterministic_choice_indices))
    # A row prints as "(3, 1/4), (7, 3/4), ", which is twice as quick as asking for each of its entries.
    rows = list(map(str, map(model.transition_matrix.get_row, range(model.nr_choices))))
    pieces = "".join(rows).replace("), (", ", ").removeprefix("(").removesuffix("), ").split(", ")
    return ChoiceTable(
        states=states,
        labels=Column.of(_choice_labels(model)),
        entry_choices=np.repeat(np.arange(len(rows)), [row.count("), ") for row in rows]),
        entry_targets=np.array(pieces[:-1:2], dtype=np.int64),
        entry_probabilities=Column.of(pieces[1::2]),
    )


def _choice_labels(model: Any) -> list[str]:
    """The label of each choice. Several are joined, as in `a+b`."""
    labels = [""] * model.nr_choices
    if model.has_choice_labeling():
        for label in sorted(model.choice_labeling.get_labels()):
            for choice in model.choice_labeling.get_choices(label):
                labels[choice] = f"{labels[choice]}+{label}" if labels[choice] else label
    return labels


def _observations(model: Any, variables: Mapping[str, NDArray[Any]]) -> Column:
    """A POMDP's observations, named by its observable variables or, if those do not suffice, by number."""
    shown = model.observation_valuations.get_all_variables() if model.has_observation_valuations() else ()
    observables = {each.name: variables[each.name] for each in shown if each.name in variables}
    return observations_by_value(np.array(model.observations), observables)


def observations_by_value(numbers: Indices, observables: Mapping[str, NDArray[Any]]) -> Column:
    """Each state's observation, as a column whose values are the observations' names.

    States have the same observation if they have the same one of the `numbers`. `observables` has each
    observable variable's value in each state, from which the names are made.

    The observations are sorted by their values, with the observables in alphabetical order, and then by their
    numbers. That order must never change: a solver's policy graph gives only positions in it.
    """
    distinct, first_states, codes = np.unique(numbers, return_index=True, return_inverse=True)
    shown = {name: observables[name][first_states] for name in sorted(observables)}
    keys = list(zip(*(values.tolist() for values in shown.values()), distinct.tolist(), strict=True))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    names = valuation_names(shown) or list(map(str, distinct))
    return Column(np.argsort(order)[codes], [names[index] for index in order])


def variables_in_states(model: Any) -> dict[str, NDArray[Any]]:
    """For each variable of a stormpy model, its value in each state."""
    valuations = model.state_valuations
    return {
        each.name: np.array(valuations.get_values_states(each)) for each in valuations.get_all_variables()
    }


def valuation_names(variables: Mapping[str, NDArray[Any]]) -> list[str]:
    """A name such as `lit=true&x=2` for each position in the variables' arrays of values.

    There are no names if they would not all differ.
    """
    parts = []
    for name in sorted(variables):
        values = variables[name].tolist()
        spelling = {value: f"{name}={str(value).lower()}" for value in set(values)}
        parts.append(map(spelling.__getitem__, values))
    names = list(map("&".join, zip(*parts, strict=True)))
    return names if len(set(names)) == len(names) else []
