"""A model that Storm has built, as a system. docs/prism.md states the conventions."""

import operator
import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from exactpsr.algebra.sparse import ONE, Indices, SparseMatrix
from exactpsr.builders.assembly import all_ones, occurrences
from exactpsr.builders.availability import allow_unavailable, unused_name
from exactpsr.builders.numbers.expressions import evaluate, named
from exactpsr.builders.numbers.numerals import Numeral, approximately, read_numeral
from exactpsr.builders.numbers.python_values import to_rational
from exactpsr.builders.parameters import declare, variables_of
from exactpsr.errors import ModelError
from exactpsr.formats.prism.process import build
from exactpsr.formats.prism.tables import REWARDS, Tables, tabulate
from exactpsr.formats.source import Source
from exactpsr.model.alphabet import some
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.system import LinearSystem, Parameter, require_sizes

_DECIMAL_PROBABILITY = re.compile(r":[ \t]*([0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)[ \t]*$", re.MULTILINE)


def read_prism(source: Source) -> LinearSystem:
    """A PRISM program. Its numbers count as typed, because the language has fractions."""
    return _system(build(source.text, _settings(source), is_drn=False), source)


def read_drn(source: Source) -> LinearSystem:
    """A DRN file. Its decimals may be printed doubles, so they are judged like those of any other file."""
    tables = build(source.text, _settings(source), is_drn=True)
    decimals = filter(None, map(read_numeral, sorted(set(_DECIMAL_PROBABILITY.findall(source.text)))))
    return _system(tables, source, {str(numeral.value): numeral for numeral in decimals})


def from_stormpy(model: object, source: Source) -> LinearSystem:
    """An exact or parametric model that stormpy has already built."""
    return _system(tabulate(model, _settings(source)), source)


def _settings(source: Source) -> dict[str, str]:
    settings = {}
    for name, value in source.values.items():
        if name == REWARDS:
            settings[name] = str(value)
        elif str(value).lower() in ("true", "false"):
            settings[name] = str(value).lower()
        else:
            settings[name] = str(to_rational(value, f"the value of {name}"))
    return settings


def _system(tables: Tables, source: Source, decimals: Mapping[str, Numeral] | None = None) -> LinearSystem:
    return source.judged(partial(_assemble, tables, decimals or {}))


def _assemble(tables: Tables, decimals: Mapping[str, Numeral], source: Source) -> LinearSystem:
    source.used.update(tables.used)
    if not tables.starts:
        raise ModelError("no state is initial")
    policy, size = source.policy, len(tables.states)
    parameters = declare((name, 0, 1) for name in tables.parameters)
    codes = np.array(list(map(policy.numbers.add, _numerals(tables.numbers, parameters, decimals))))
    state_of = np.repeat(np.arange(size), tables.choice_counts)
    actions, action_of = _actions(tables, state_of)
    require_sizes(size, len(actions), len(tables.observations))

    def describe(choice: int) -> str:
        return f"the action {actions[action_of[choice]]} in the state {tables.states[state_of[choice]]}"

    chances = codes[tables.entry_codes]
    choices = np.repeat(np.arange(len(state_of)), tables.entry_counts)[chances > 0]
    targets, chances = np.array(tables.entry_targets, dtype=np.int64)[chances > 0], chances[chances > 0]
    for code, entry in zip(*np.unique(chances, return_index=True), strict=True):
        if not policy.is_probability(code):
            shown = approximately(policy.numbers.values[code])
            raise ModelError(f"{describe(choices[entry])} has the probability {shown}, outside [0, 1]")
    chances = policy.settle(choices, chances, len(state_of), describe, "transitions")
    emissions = SparseMatrix.from_codes(
        (size, len(tables.observations)), np.arange(size), tables.observation_of_state, np.zeros(size), [ONE]
    )
    entry_actions = action_of[choices]
    order = np.argsort(entry_actions, kind="stable")
    transitions = (
        SparseMatrix.from_codes(
            (size, size),
            state_of[choices[entries]],
            targets[entries],
            chances[entries],
            policy.numbers.values,
        )
        for entries in np.split(order, np.cumsum(np.bincount(entry_actions))[:-1])
    )
    dynamics, observations = allow_unavailable(
        [Dynamics.ordinary(matrix, emissions) for matrix in transitions], tables.observations
    )
    rewards = None
    if tables.reward_names:
        by_state = codes[tables.state_rewards][state_of] if tables.state_rewards else 0 * state_of
        by_choice = codes[tables.choice_rewards] if tables.choice_rewards else 0 * state_of
        total = policy.numbers.combine(operator.add, by_state, by_choice)
        paid = np.flatnonzero(total)
        patterns = np.column_stack([action_of[paid], state_of[paid], np.full((len(paid), 2), ANY)])
        rewards = Rewards(patterns, *policy.numbers.compact(total[paid]))
    return LinearSystem(
        tuple(tables.states),
        tuple(actions),
        observations,
        dict.fromkeys(tables.starts, ONE / len(tables.starts)),
        dynamics,
        all_ones(size),
        name=source.name,
        rewards=rewards,
        parameters=parameters,
        notes=tuple(_notes(tables, actions)),
    )


def _numerals(
    texts: Sequence[str], parameters: Sequence[Parameter], decimals: Mapping[str, Numeral]
) -> list[Numeral]:
    """Storm prints fractions and rational functions. `decimals` says how the file spelled some of them."""
    atom = named(variables_of(parameters))
    return [decimals.get(text) or read_numeral(text) or Numeral(evaluate(text, atom)) for text in texts]


def _actions(tables: Tables, state_of: Indices) -> tuple[list[str], Indices]:
    """The actions, and each choice's action. A state's second choice with the label `go` is `go.2`."""
    labels = sorted(set(tables.choice_labels), key=lambda label: (not label, label))
    position_of = {label: position for position, label in enumerate(labels)}
    label_of = np.array([position_of[label] for label in tables.choice_labels])
    repeats = occurrences(state_of * len(labels) + label_of)
    kinds, action_of = np.unique(label_of * len(repeats) + repeats, return_inverse=True)
    unlabelled = unused_name("step" if tables.is_chain else "unlabelled", labels)
    pairs = (divmod(kind, len(repeats)) for kind in kinds.tolist())
    return [
        (labels[label] or unlabelled) + f".{repeat + 1}" * (repeat > 0) for label, repeat in pairs
    ], action_of


def _notes(tables: Tables, actions: Sequence[str]) -> list[str]:
    notes = []
    if len(tables.starts) > 1:
        notes.append(f"the start is taken to be uniform over the {len(tables.starts):,} initial states")
    if repeats := [name for name in actions if re.search(r"\.[0-9]+$", name)]:
        notes.append(f"where a state has several choices with one label, the later ones are {some(repeats)}")
    if len(tables.reward_names) > 1 and REWARDS not in tables.used:
        first, *others = tables.reward_names
        notes.append(f"the rewards are {first!r}; --set rewards=NAME chooses {some(others)}")
    return notes
