"""A model that Storm has built, as a system. docs/reference/prism.md states the conventions.

Storm, the model checker, gives each state its own observation and its own *choices*, each of which is a label
and a distribution of next states. A system has the same actions in every state. So choices are matched by
their labels, and an action that a state lacks leaves it alone and gives the observation `unavailable`.

Arrays hold numbers as *codes*: indices into a `NumberTable`, in which the code 0 is the number 0.
"""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from exactpsr.algebra.sparse import ONE, Indices, SparseMatrix, Vector, rational
from exactpsr.builders.assembly import Cells, all_ones, occurrences, rewards_of_steps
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
from exactpsr.formats.prism.tables import REWARDS, BuildRequest, ChoiceTable, Column, StormTables, tabulate
from exactpsr.formats.source import Source
from exactpsr.model.alphabet import some
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.system import LinearSystem, require_sizes

# The decimal in a DRN file's line `target : 0.25`.
_DECIMAL_PROBABILITY = re.compile(r":[ \t]*([0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)[ \t]*$", re.MULTILINE)


def read_prism(source: Source) -> LinearSystem:
    """A PRISM program. The language has fractions, so a decimal is never taken for a rounded one."""
    return source.judged(partial(_system, _built(source, is_drn=False), {}))


def read_drn(source: Source) -> LinearSystem:
    """A DRN file, which is Storm's listing of a model's states and transitions.

    Its decimals may be printed doubles, so 0.333333 may stand for 1/3, as in any other file. That depends on
    a decimal's digits, which Storm's fractions have lost, so the decimals are also collected from the text.
    """
    tables = _built(source, is_drn=True)
    decimals = filter(None, map(read_numeral, sorted(set(_DECIMAL_PROBABILITY.findall(source.text)))))
    return source.judged(partial(_system, tables, {str(numeral.value): numeral for numeral in decimals}))


def from_stormpy(model: object, source: Source) -> LinearSystem:
    """An exact or parametric model that stormpy has already built."""
    return source.judged(partial(_system, tabulate(model, _settings(source)), {}))


def _built(source: Source, is_drn: bool) -> StormTables:
    """The tables that Storm builds from the source's text, in a process of its own."""
    return build(BuildRequest(source.text, is_drn, _settings(source), Fraction(str(source.policy.tolerance))))


def _settings(source: Source) -> dict[str, str]:
    """The values from --set as texts: `true`, `false`, a fraction, or the name of the rewards to read."""
    settings = {}
    for name, value in source.values.items():
        if name == REWARDS:
            settings[name] = str(value)
        elif str(value).lower() in ("true", "false"):
            settings[name] = str(value).lower()
        else:
            settings[name] = str(to_rational(value, f"the value of {name}"))
    return settings


def _system(tables: StormTables, decimals: Mapping[str, Numeral], source: Source) -> LinearSystem:
    """The POMDP of Storm's tables, in which each step shows the observation of the state that it reaches.

    Storm gives every number as a fraction. `decimals` maps a fraction's text to the decimal that the file had
    for it, as "1/4" to 0.25.
    """
    source.used.update(tables.constants_set, [REWARDS] if tables.reward_names else [])
    if not tables.starts:
        raise ModelError("no state is initial")
    numbers, size = source.policy.numbers, len(tables.states)
    parameters = declare((name, 0, 1) for name in tables.parameters)
    coded = partial(_coded, numbers, named(variables_of(parameters)), decimals)
    # Each choice's state and action.
    state_of, (actions, action_of) = tables.choices.states, _actions(tables)
    # For each state, the index of its observation in `shown`, which has the observations' names.
    observation_of, shown = tables.observations
    require_sizes(size, len(actions), len(shown))

    def describe(choice: int) -> str:
        return f"the action {actions[action_of[choice]]} in the state {tables.states[state_of[choice]]}"

    entries = _settled(tables.choices, coded(tables.choices.entry_probabilities), source.policy, describe)
    choice_rewards = coded(tables.choice_rewards)
    if tables.is_chain:
        # A Markov chain takes each of a state's choices with the same probability, so they become one choice.
        entries = _averaged(entries, state_of, numbers)
        one_column = Cells(np.arange(len(state_of)), np.zeros_like(state_of), choice_rewards)
        choice_rewards = _averaged(one_column, state_of, numbers).codes
        state_of, action_of = np.arange(size), np.zeros(size, dtype=np.int64)

    # States × observations, with a 1 at each state's own observation.
    emissions = SparseMatrix.from_codes(
        (size, len(shown)), np.arange(size), observation_of, [0] * size, [ONE]
    )
    transitions = _transitions(entries, state_of, action_of, numbers)
    dynamics, observations = allow_unavailable([Dynamics.ordinary(T, emissions) for T in transitions], shown)
    step_rewards = numbers.combine(operator.add, coded(tables.state_rewards)[state_of], choice_rewards)
    start: Vector = dict.fromkeys(tables.starts, ONE / len(tables.starts))
    return LinearSystem(
        tuple(tables.states),
        tuple(actions),
        observations,
        start,
        dynamics,
        all_ones(size),
        name=source.name,
        rewards=rewards_of_steps(step_rewards, (action_of, state_of), numbers)
        if tables.reward_names
        else None,
        parameters=parameters,
        notes=tuple(_notes(tables, actions, REWARDS in source.values)),
        unavailable=observations[-1] if len(observations) > len(shown) else None,
        first_seen=split_start(start, (shown[observation_of[state]] for state in start)),
        direction=None,
        is_from_storm=True,
    )


def _coded(numbers: NumberTable, atom: Atom, decimals: Mapping[str, Numeral], texts: Column) -> Indices:
    """The numbers with these texts, as codes into `numbers`. `atom` looks up the parameters."""
    numerals = texts.map(
        lambda text: decimals.get(text) or read_numeral(text) or Numeral(evaluate(text, atom))
    )
    return numerals.map(numbers.add).array(np.int64)


def _settled(
    choices: ChoiceTable, codes: Indices, policy: RowPolicy, describe: Callable[[int], str]
) -> Cells:
    """The probabilities, with a row for each choice and a column for each next state.

    `policy` makes each row sum to exactly 1, or refuses it. `describe` names a choice for the error.
    """
    rows, columns, codes = (part[codes > 0] for part in (choices.entry_choices, choices.entry_targets, codes))
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        value = policy.numbers.values[code]
        # Storm adds up the branches that lead to one state, so one entry may be a whole row that is near 1.
        if not policy.is_probability(code) and not 1 < rational(value) <= 1 + policy.tolerance:
            choice, shown = rows[np.argmax(codes == code)], approximately(value)
            raise ModelError(f"{describe(choice)} has the probability {shown}, outside [0, 1]")
    return Cells(rows, columns, policy.settle(rows, codes, len(choices.states), describe, "transitions"))


def _averaged(cells: Cells, state_of: Indices, numbers: NumberTable) -> Cells:
    """Turn a row for each choice into a row for each state, which is the mean of its choices' rows."""
    choice_counts = np.bincount(state_of)
    if choice_counts.max() == 1:
        return cells
    # A place is a cell of the result, as one number.
    width = cells.columns.max() + 1
    places, place_of = np.unique(state_of[cells.rows] * width + cells.columns, return_inverse=True)
    # Several choices can have a term for one place, but an array assignment writes each place only once. So
    # the first terms of all places are added in one turn, the second terms in the next, and so on.
    totals, turn_of = np.zeros_like(places), occurrences(place_of)
    for turn in range(turn_of.max() + 1):
        terms = np.flatnonzero(turn_of == turn)
        totals[place_of[terms]] = numbers.combine(operator.add, totals[place_of[terms]], cells.codes[terms])
    states, columns = np.divmod(places, width)
    shares = Column.of(choice_counts.tolist()).map(lambda count: numbers.exact(ONE / count)).array(np.int64)
    return Cells(states, columns, numbers.combine(operator.mul, totals, shares[states]))


def _transitions(
    entries: Cells, state_of: Indices, action_of: Indices, numbers: NumberTable
) -> list[SparseMatrix]:
    """Each action's matrix, from a row for each choice. A state that lacks the action has an empty row."""
    size = int(state_of[-1]) + 1
    # The matrices are stacked, one action below another.
    rows = (action_of * size + state_of)[entries.rows]
    order = np.argsort(rows, kind="stable")
    stacked = Cells(rows[order], entries.columns[order], entries.codes[order])
    return [stacked.matrix(a * size, (size, size), numbers.values) for a in range(action_of.max() + 1)]


def _actions(tables: StormTables) -> tuple[list[str], Indices]:
    """The actions, and each choice's action. A state's second choice with the label `go` is `go.2`."""
    choices = tables.choices
    if tables.is_chain:
        return ["step"], np.zeros_like(choices.states)
    # In alphabetical order, with the empty label last.
    labels = sorted(choices.labels.values, key=lambda label: (not label, label))
    label_of = choices.labels.map(labels.index).array(np.int64)
    # How many earlier choices of the same state have the same label.
    repeats_of = occurrences(choices.states * len(labels) + label_of)
    # An action is a pair of a label and such a count, as one number.
    width = repeats_of.max() + 1
    pairs, action_of = np.unique(label_of * width + repeats_of, return_inverse=True)
    actions = []
    for label, repeats in zip(*np.divmod(pairs, width), strict=True):
        name = labels[label] or unused_name("unlabelled", labels)
        actions.append(f"{name}.{repeats + 1}" if repeats else name)
    return actions, action_of


def _notes(tables: StormTables, actions: Sequence[str], are_rewards_chosen: bool) -> list[str]:
    """What the user should know of the conventions that were needed."""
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
