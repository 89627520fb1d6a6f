"""A stormpy model, copied into arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import numbered

# The setting that chooses among a model's rewards. It is a keyword of PRISM, so no constant has this name.
REWARDS = "rewards"
_READABLE_TYPES = ("DTMC", "MDP", "POMDP")


class Texts(NamedTuple):
    """A text for each of many items, as `codes` into the `distinct` ones, which are in order of first use."""

    codes: Indices
    distinct: list[str]

    @classmethod
    def of(cls, items: Iterable[object]) -> Texts:
        texts = list(map(str, items))
        code_of = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        return cls(np.fromiter(map(code_of.__getitem__, texts), np.int64), list(code_of))


class ChoiceTable(NamedTuple):
    """A *choice* is one action in one state. It has an *entry* for each state that it can lead to.

    A state's choices follow one another, and so do a choice's entries.
    """

    states: Indices
    labels: Texts
    entry_choices: Indices
    entry_targets: Indices
    entry_probabilities: Texts


class StormTables(NamedTuple):
    """A model that Storm has built. Its numbers are texts: fractions, or functions of `parameters`."""

    # A Markov chain takes each of a state's choices with the same probability.
    is_chain: bool
    states: Sequence[str]
    starts: list[int]
    choices: ChoiceTable
    # That of each state.
    observations: Texts
    # The rewards that were read are those of the first name. A choice's reward adds to its state's.
    reward_names: list[str]
    state_rewards: Texts
    choice_rewards: Texts
    parameters: list[str]
    # The program's constants that settings gave their values, and its actions that no state has.
    constants_set: Sequence[str] = ()
    actions_never_enabled: Sequence[str] = ()


def tabulate(model: Any, settings: Mapping[str, str], reward_names: Sequence[str] = ()) -> StormTables:
    """Copy a sparse stormpy model. The first of `reward_names` is read, unless a setting names another."""
    if not getattr(model, "is_sparse_model", False) or model.supports_uncertainty:
        raise ModelError(
            "a stormpy model must be a sparse one, as from stormpy.build_model, without intervals"
        )
    if not (model.is_exact or model.supports_parameters):
        raise ModelError("this stormpy model holds floats: use stormpy.build_model[stormpy.Rational]")
    require_kind(model.model_type.name)
    variables = variables_in_states(model) if model.has_state_valuations() else {}
    states = valuation_names(variables) or numbered(model.nr_states)
    reward_names = chosen_first(reward_names or sorted(model.reward_models), settings)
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
        observations=_observations(model, variables) if model.is_partially_observable else Texts.of(states),
        reward_names=reward_names,
        state_rewards=Texts.of(state_rewards),
        choice_rewards=Texts.of(choice_rewards),
        parameters=parameter_names(model),
    )


def require_kind(kind: str) -> None:
    """Refuse a type of model that is no POMDP, MDP or Markov chain in discrete time."""
    if kind not in _READABLE_TYPES:
        raise ModelError(f"the model's type is {kind:.40}, but only {', '.join(_READABLE_TYPES)} are read")


def chosen_first(names: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    """The names of a model's rewards, beginning with the one that the settings choose, if they do."""
    chosen = settings.get(REWARDS)
    if names and chosen is not None and chosen not in names:
        raise ModelError(f"there are no rewards called {chosen!r:.60}; they are {', '.join(names)}")
    return sorted(names, key=lambda name: name != chosen)


def parameter_names(model: Any) -> list[str]:
    return sorted(each.name for each in model.collect_all_parameters()) if model.supports_parameters else []


def copy_choices(model: Any) -> ChoiceTable:
    limits.require(model.nr_states, limits.STATES, "states")
    limits.require(model.nr_transitions, limits.TABLE_ENTRIES, "transitions")
    states = np.arange(model.nr_states)
    if model.is_nondeterministic_model:
        states = np.repeat(states, np.diff(model.nondeterministic_choice_indices))
    # A row prints as "(target, probability), " for each entry. That is twice as quick as asking for each.
    rows = list(map(str, map(model.transition_matrix.get_row, range(model.nr_choices))))
    pieces = "".join(rows).split(", ")
    probabilities = Texts.of(pieces[1::2])
    return ChoiceTable(
        states=states,
        labels=Texts.of(_choice_labels(model)),
        entry_choices=np.repeat(np.arange(len(rows)), [row.count(", ") // 2 for row in rows]),
        entry_targets=np.fromiter((int(piece[1:]) for piece in pieces[:-1:2]), np.int64),
        entry_probabilities=Texts(probabilities.codes, [text[:-1] for text in probabilities.distinct]),
    )


def _choice_labels(model: Any) -> list[str]:
    labels = [""] * model.nr_choices
    if model.has_choice_labeling():
        for label in sorted(model.choice_labeling.get_labels()):
            for choice in model.choice_labeling.get_choices(label):
                labels[choice] = f"{labels[choice]}+{label}" if labels[choice] else label
    return labels


def _observations(model: Any, variables: Mapping[str, NDArray[Any]]) -> Texts:
    """A POMDP's observations, named by its observable variables or, if those do not suffice, by number."""
    by_number = Texts.of(model.observations)
    _, examples = np.unique(by_number.codes, return_index=True)
    shown = model.observation_valuations.get_all_variables() if model.has_observation_valuations() else ()
    seen = {each.name: variables[each.name][examples] for each in shown if each.name in variables}
    return Texts(by_number.codes, valuation_names(seen) or by_number.distinct)


def variables_in_states(model: Any) -> dict[str, NDArray[Any]]:
    """Each variable's value in each state."""
    valuations = model.state_valuations
    return {
        each.name: np.array(valuations.get_values_states(each)) for each in valuations.get_all_variables()
    }


def valuation_names(columns: Mapping[str, NDArray[Any]]) -> list[str]:
    """A name such as `lit=true&x=2` for each row of values, or no names if they would not all differ."""
    parts = []
    for name in sorted(columns):
        values = columns[name].tolist()
        spelling = {value: f"{name}={str(value).lower()}" for value in set(values)}
        parts.append(map(spelling.__getitem__, values))
    names = list(map("&".join, zip(*parts, strict=True)))
    return names if len(set(names)) == len(names) else []
