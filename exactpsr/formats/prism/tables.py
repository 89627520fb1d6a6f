"""A stormpy model, copied into plain lists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from exactpsr import limits
from exactpsr.errors import ModelError

# The setting that chooses among a model's rewards. It is a keyword of PRISM, so no constant has this name.
REWARDS = "rewards"
_KINDS = ("DTMC", "MDP", "POMDP")


class Tables(NamedTuple):
    """A Storm model. A *choice* is one action in one state, and a *code* is an index into `numbers`."""

    is_chain: bool
    states: list[str]
    starts: list[int]
    observations: list[str]
    observation_of_state: list[int]
    # A state's choices follow one another, and so do a choice's entries.
    choice_counts: list[int]
    choice_labels: list[str]
    entry_counts: list[int]
    entry_targets: list[int]
    entry_codes: list[int]
    # The reward that was read comes first. Each list of its codes is empty if the model has none.
    reward_names: list[str]
    state_rewards: list[int]
    choice_rewards: list[int]
    numbers: list[str]
    parameters: list[str]
    # The settings that the model had a use for.
    used: list[str]


def tabulate(
    model: Any,
    settings: Mapping[str, str],
    reward_names: Sequence[str] = (),
    observables: Mapping[str, Any] | None = None,
) -> Tables:
    """Copy a sparse stormpy model. The first of `reward_names` is read, unless a setting names another.

    `observables` holds the expression of each named observable, where that is known.
    """
    if not getattr(model, "is_sparse_model", False) or model.supports_uncertainty:
        raise ModelError(
            "a stormpy model must be a sparse one, as from stormpy.build_model, without intervals"
        )
    if not (model.is_exact or model.supports_parameters):
        raise ModelError("this stormpy model holds floats: use stormpy.build_model[stormpy.Rational]")
    require_kind(model.model_type.name)
    limits.require(model.nr_states, limits.STATES, "states")
    limits.require(model.nr_transitions, limits.TABLE_ENTRIES, "transitions")
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    matrix, targets, entry_codes = model.transition_matrix, [], []
    for entry in matrix:
        targets.append(entry.column)
        entry_codes.append(codes[str(entry.value)])
    rewards = chosen_first(reward_names or sorted(model.reward_models), settings)
    state_rewards, choice_rewards = _rewards(model.reward_models[rewards[0]]) if rewards else ([], [])
    state_codes = [codes[str(reward)] for reward in state_rewards]
    choice_codes = [codes[str(reward)] for reward in choice_rewards]
    columns = _columns(model.state_valuations) if model.has_state_valuations() else {}
    states = _names(columns, range(model.nr_states))
    observations, seen = states, list(range(model.nr_states))
    if model.is_partially_observable:
        observations, seen = _observations(model, columns, observables or {})
    return Tables(
        is_chain=not model.is_nondeterministic_model,
        states=states,
        starts=list(model.initial_states),
        observations=observations,
        observation_of_state=seen,
        choice_counts=list(map(model.get_nr_available_actions, range(model.nr_states)))
        if model.is_nondeterministic_model
        else [1] * model.nr_states,
        choice_labels=_choice_labels(model),
        entry_counts=[len(matrix.get_row(choice)) for choice in range(matrix.nr_rows)],
        entry_targets=targets,
        entry_codes=entry_codes,
        reward_names=rewards,
        state_rewards=state_codes,
        choice_rewards=choice_codes,
        numbers=list(codes),
        parameters=sorted(symbol.name for symbol in model.collect_all_parameters())
        if model.supports_parameters
        else [],
        used=[REWARDS] if rewards and REWARDS in settings else [],
    )


def require_kind(kind: str) -> None:
    """Refuse a type of model that is no POMDP, MDP or Markov chain in discrete time."""
    if kind not in _KINDS:
        raise ModelError(f"the model's type is {kind:.40}, but only {', '.join(_KINDS)} are read")


def chosen_first(names: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    """The names of a model's rewards, beginning with the one that the settings choose, if they do."""
    chosen = settings.get(REWARDS)
    if names and chosen is not None and chosen not in names:
        raise ModelError(f"there are no rewards called {chosen!r:.60}; they are {', '.join(names)}")
    return sorted(names, key=lambda name: name != chosen)


def _rewards(rewards: Any) -> tuple[list[Any], list[Any]]:
    """The reward of each state, and of each choice."""
    if rewards.has_transition_rewards:
        raise ModelError("rewards on transitions are not read: give them to states or to choices")
    return (
        rewards.state_rewards if rewards.has_state_rewards else [],
        rewards.state_action_rewards if rewards.has_state_action_rewards else [],
    )


def _choice_labels(model: Any) -> list[str]:
    labels = [""] * model.nr_choices
    if model.is_nondeterministic_model and model.has_choice_labeling():
        for label in sorted(model.choice_labeling.get_labels()):
            for choice in model.choice_labeling.get_choices(label):
                labels[choice] = f"{labels[choice]}+{label}" if labels[choice] else label
    return labels


def _observations(
    model: Any, columns: Mapping[str, Sequence[object]], expressions: Mapping[str, Any]
) -> tuple[list[str], list[int]]:
    """The names of a POMDP's observations, in the order of their values, and each state's observation.

    `columns` holds each variable's value in each state, and `expressions` the named observables.
    """
    import stormpy

    seen = model.observations
    example_of = dict(sorted({observation: state for state, observation in enumerate(seen)}.items()))
    examples = list(example_of.values())
    shown = model.observation_valuations.get_all_variables() if model.has_observation_valuations() else ()
    values = {v.name: [columns[v.name][state] for state in examples] for v in shown if v.name in columns}
    for name, expression in expressions.items():
        manager = expression.manager
        declare = (
            manager.declare_boolean_variable
            if expression.has_boolean_type()
            else manager.declare_integer_variable
        )
        variable = declare(f"exactpsr_{name}")
        evaluator = stormpy.models.ValuationTransformer(model.state_valuations.select_entities(examples))
        evaluator.add_expression(variable, expression)
        values[name] = evaluator.build(False).get_values_states(variable)
    names = _names(values, example_of)
    keys = list(zip(*(values[name] for name in sorted(values)), example_of, strict=True))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    position_of = {keys[index][-1]: position for position, index in enumerate(order)}
    return [names[index] for index in order], [position_of[observation] for observation in seen]


def _columns(valuations: Any) -> dict[str, Sequence[object]]:
    """Each variable's value in each state, but for the flag that Storm adds for updates out of range."""
    variables = (
        variable for variable in valuations.get_all_variables() if variable.name != "_OutOfBoundsBit"
    )
    return {variable.name: valuations.get_values_states(variable) for variable in variables}


def _names(columns: Mapping[str, Sequence[object]], numbers: Iterable[int]) -> list[str]:
    """Names such as `lit=true&x=2`, or Storm's numbers if the values do not tell the items apart."""
    parts = []
    for name in sorted(columns):
        spelling = {value: f"{name}={str(value).lower()}" for value in set(columns[name])}
        parts.append(map(spelling.__getitem__, columns[name]))
    names = list(map("&".join, zip(*parts, strict=True)))
    return names if names and len(set(names)) == len(names) else list(map(str, numbers))
