"""A model that Storm has built, as a system. docs/reference/prism.md states the conventions."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from exactpsr.algebra.sparse import ONE, Indices, SparseMatrix, Vector
from exactpsr.builders.assembly import Cells, all_ones, occurrences
from exactpsr.builders.availability import allow_unavailable, unused_name
from exactpsr.builders.first_step import split_start
from exactpsr.builders.numbers.expressions import Atom, evaluate, named
from exactpsr.builders.numbers.numerals import Numeral, approximately, read_numeral
from exactpsr.builders.numbers.python_values import to_rational
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.builders.numbers.table import NumberTable
from exactpsr.builders.parameters import declare, variables_of
from exactpsr.errors import ModelError
from exactpsr.formats.prism.process import build
from exactpsr.formats.prism.tables import REWARDS, ChoiceTable, StormTables, Texts, tabulate
from exactpsr.formats.source import Source
from exactpsr.model.alphabet import some
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.system import LinearSystem, require_sizes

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
    """The user's values as the texts that `build` takes: `true`, `false`, a fraction or a reward's name."""
    settings = {}
    for name, value in source.values.items():
        if name == REWARDS:
            settings[name] = str(value)
        elif str(value).lower() in ("true", "false"):
            settings[name] = str(value).lower()
        else:
            settings[name] = str(to_rational(value, f"the value of {name}"))
    return settings


def _system(
    tables: StormTables, source: Source, decimals: Mapping[str, Numeral] | None = None
) -> LinearSystem:
    return source.judged(partial(_assemble, tables, decimals or {}))


def _assemble(tables: StormTables, decimals: Mapping[str, Numeral], source: Source) -> LinearSystem:
    """The POMDP of Storm's tables, in which each step shows the observation of the state that it reaches.

    `decimals` maps a fraction's text to the decimal that the file had for it, if it had one.
    """
    source.used.update(tables.constants_set, [REWARDS] if tables.reward_names else [])
    if not tables.starts:
        raise ModelError("no state is initial")
    policy, size, state_of = source.policy, len(tables.states), tables.choices.states
    parameters = declare((name, 0, 1) for name in tables.parameters)
    coded = partial(_coded, policy.numbers, named(variables_of(parameters)), decimals)
    actions, action_of = _actions(tables)
    require_sizes(size, len(actions), len(tables.observations.distinct))

    def describe(choice: int) -> str:
        return f"the action {actions[action_of[choice]]} in the state {tables.states[state_of[choice]]}"

    entries = _settled(tables.choices, coded(tables.choices.entry_probabilities), policy, describe)
    choice_rewards = coded(tables.choice_rewards)
    if tables.is_chain:
        # Each state's choices become one.
        entries = _averaged(entries, state_of, policy.numbers)
        one_column = Cells(np.arange(len(state_of)), np.zeros_like(state_of), choice_rewards)
        choice_rewards = _averaged(one_column, state_of, policy.numbers).codes
        state_of, action_of = np.arange(size), np.zeros(size, dtype=np.int64)
    seen, names = tables.observations
    emissions = SparseMatrix.from_codes((size, len(names)), np.arange(size), seen, np.zeros(size), [ONE])
    dynamics, observations = allow_unavailable(
        [
            Dynamics.ordinary(matrix, emissions)
            for matrix in _by_action(entries, state_of, action_of, policy.numbers)
        ],
        names,
    )
    rewards = None
    if tables.reward_names:
        total = policy.numbers.combine(operator.add, coded(tables.state_rewards)[state_of], choice_rewards)
        paid = np.flatnonzero(total)
        patterns = np.column_stack([action_of[paid], state_of[paid], np.full((len(paid), 2), ANY)])
        rewards = Rewards(patterns, *policy.numbers.compact(total[paid]))
    start: Vector = dict.fromkeys(tables.starts, ONE / len(tables.starts))
    return LinearSystem(
        tuple(tables.states),
        tuple(actions),
        observations,
        start,
        dynamics,
        all_ones(size),
        name=source.name,
        rewards=rewards,
        parameters=parameters,
        notes=tuple(_notes(tables, actions, REWARDS in source.values)),
        unavailable=observations[-1] if len(observations) > len(names) else None,
        first_seen=split_start(start, (names[seen[state]] for state in start)),
        direction=None,
    )


def _coded(numbers: NumberTable, atom: Atom, decimals: Mapping[str, Numeral], texts: Texts) -> Indices:
    """The texts as codes into `numbers`. `decimals` says how the file spelled some of the fractions."""
    numerals = (
        decimals.get(text) or read_numeral(text) or Numeral(evaluate(text, atom)) for text in texts.distinct
    )
    return np.fromiter(map(numbers.add, numerals), np.int64)[texts.codes]


def _settled(
    choices: ChoiceTable, codes: Indices, policy: RowPolicy, describe: Callable[[int], str]
) -> Cells:
    """The probabilities, with a row for each choice and a column for each next state.

    `policy` makes each row sum to exactly 1, or refuses it. `describe` names a choice for the error.
    """
    rows, columns, codes = (part[codes > 0] for part in (choices.entry_choices, choices.entry_targets, codes))
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        if not policy.is_probability(code):
            choice, shown = rows[np.argmax(codes == code)], approximately(policy.numbers.values[code])
            raise ModelError(f"{describe(choice)} has the probability {shown}, outside [0, 1]")
    return Cells(rows, columns, policy.settle(rows, codes, len(choices.states), describe, "transitions"))


def _averaged(cells: Cells, state_of: Indices, numbers: NumberTable) -> Cells:
    """From a row for each choice, a row for each state: the mean of its choices' rows."""
    counts = np.bincount(state_of)
    if counts.max() == 1:
        return cells
    states, width = state_of[cells.rows], cells.columns.max() + 1
    places, place_of = np.unique(states * width + cells.columns, return_inverse=True)
    totals, earlier = np.zeros_like(places), occurrences(place_of)
    # Several choices can have a term for one place. Each round adds at most one term to each place.
    for layer in range(earlier.max() + 1):
        terms = np.flatnonzero(earlier == layer)
        totals[place_of[terms]] = numbers.combine(operator.add, totals[place_of[terms]], cells.codes[terms])
    shares = np.array([numbers.exact(ONE / count) for count in range(1, counts.max() + 1)])
    rows, columns = np.divmod(places, width)
    return Cells(rows, columns, numbers.combine(operator.mul, totals, shares[counts[rows] - 1]))


def _by_action(
    entries: Cells, state_of: Indices, action_of: Indices, numbers: NumberTable
) -> Iterator[SparseMatrix]:
    """Each action's matrix of transitions, in which a state that lacks the action has an empty row."""
    size, actions = int(state_of[-1]) + 1, action_of[entries.rows]
    for own in np.split(np.argsort(actions, kind="stable"), np.cumsum(np.bincount(actions))[:-1]):
        rows, columns, codes = (part[own] for part in entries)
        yield SparseMatrix.from_codes((size, size), state_of[rows], columns, codes, numbers.values)


def _actions(tables: StormTables) -> tuple[list[str], Indices]:
    """The actions, and each choice's action. A state's second choice with the label `go` is `go.2`."""
    state_of, (codes, distinct) = tables.choices.states, tables.choices.labels
    if tables.is_chain:
        return ["step"], np.zeros_like(state_of)
    labels = sorted(distinct, key=lambda label: (not label, label))
    label_of = np.array([labels.index(label) for label in distinct])[codes]
    earlier = occurrences(state_of * len(labels) + label_of)
    # An action is a label with the number of earlier choices that have it in the same state, coded as one.
    kinds, action_of = np.unique(label_of * len(earlier) + earlier, return_inverse=True)
    actions = []
    for label, repeats in zip(*np.divmod(kinds, len(earlier)), strict=True):
        name = labels[label] or unused_name("unlabelled", labels)
        actions.append(f"{name}.{repeats + 1}" if repeats else name)
    return actions, action_of


def _notes(tables: StormTables, actions: Sequence[str], are_rewards_chosen: bool) -> list[str]:
    notes = []
    if len(tables.starts) > 1:
        notes.append(f"the start is taken to be uniform over the {len(tables.starts):,} initial states")
    if repeats := [name for name in actions if re.search(r"\.[0-9]+$", name)]:
        notes.append(f"where a state has several choices with one label, the later ones are {some(repeats)}")
    if tables.actions_never_enabled:
        notes.append(
            f"actions that no reachable state enables are left out: {some(tables.actions_never_enabled)}"
        )
    if len(tables.reward_names) > 1 and not are_rewards_chosen:
        first, *others = tables.reward_names
        notes.append(f"the rewards are {first!r}; --set rewards=NAME chooses {some(others)}")
    return notes
