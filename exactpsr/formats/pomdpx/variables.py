"""The variables of a POMDPX file, and where each one sits in the flat states, actions and observations.

A flat index is a number whose digits are the variables' values, with the first variable changing slowest.
With a place of 3 values and then a lamp of 2, the state with the place 2 and the lamp 1 is 2 × 2 + 1 = 5.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import product

import numpy as np

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.builders.numbers.numerals import is_index, read_index
from exactpsr.formats.cassandra.preamble import listed_names
from exactpsr.formats.pomdpx.document import Element
from exactpsr.model.alphabet import clean_names, excerpt
from exactpsr.model.system import require_sizes


class Axis(Enum):
    """The parts of a step, in the order of a reward's pattern. The value names a variable of it in errors."""

    ACTION = "an action variable"
    STATE = "a state variable's vnamePrev"
    NEW_STATE = "a state variable's vnameCurr"
    OBSERVATION = "an observation variable"


@dataclass(frozen=True, eq=False)
class Variable:
    """One digit of the flat index on its axis. `stride` is what 1 more in its value adds to that index."""

    name: str
    axis: Axis
    values: tuple[str, ...]
    stride: int

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each value, by its name."""
        return {value: position for position, value in enumerate(self.values)}

    def value_at(self, flat: Indices) -> Indices:
        """The position of its value at each of these flat indices."""
        # The indices far outnumber the states. Dividing each took two fifths longer to read RockSample 7×8.
        digits: Indices = np.arange(flat.max() + 1) // self.stride % len(self.values)
        return digits[flat]


class Variables:
    """What the <Variable> section declares, and the names of the flat states, actions and observations.

    `on[axis]` lists the variables of an axis. A <StateVar> makes two: its old value and its new one. The new
    ones that are `visible`, or fullyObs, are part of each observation, before the *sensors* (<ObsVar>).
    """

    def __init__(self, section: Element) -> None:
        section.only("StateVar", "ObsVar", "ActionVar", "RewardVar")
        states, actions, sensors = (section.all(tag) for tag in ("StateVar", "ActionVar", "ObsVar"))
        if not states or not actions:
            section.fail("<Variable> needs at least one <StateVar> and one <ActionVar>")
        limits.require(len(section.children), limits.POMDPX_VARIABLES, "variables")
        self.by_name: dict[str, Variable] = {}
        self.on = {
            Axis.ACTION: self._declare(actions, "vname", Axis.ACTION, "a"),
            Axis.STATE: self._declare(states, "vnamePrev", Axis.STATE, "s"),
            Axis.NEW_STATE: self._declare(states, "vnameCurr", Axis.NEW_STATE, "s"),
            Axis.OBSERVATION: self._declare(sensors, "vname", Axis.OBSERVATION, "o"),
        }
        pairs = zip(self.on[Axis.NEW_STATE], states, strict=True)
        self.visible = [variable for variable, element in pairs if _is_visible(element)]
        self.notes = [
            f"line {element.line}: this variable is read as fully observed, but SARSOP would hide it, "
            'because it takes only fullyObs="true"'
            for element in states
            if _is_visible(element) and element.attributes.get("fullyObs") != "true"
        ]
        seen = self.visible + self.on[Axis.OBSERVATION]
        if not seen:
            section.fail("nothing is observed: there is no <ObsVar>, and no <StateVar> is fullyObs")
        with section.at_line():
            require_sizes(size_of(self.on[Axis.STATE]), size_of(self.on[Axis.ACTION]), size_of(seen))
        self.states, self.actions = flat_names(self.on[Axis.STATE]), flat_names(self.on[Axis.ACTION])
        self.observations = flat_names(seen)

    def named(self, name: str, element: Element) -> Variable:
        """The variable of this name, to which `element` refers."""
        return self.by_name.get(name) or element.fail(f"{excerpt(name)} is not a declared variable")

    def visible_index(self, states: Indices) -> Indices:
        """The values of the visible variables in each of these flat states, as one number."""
        return joint_index(self.visible, (each.value_at(states) for each in self.visible), len(states))

    def _declare(
        self, elements: Sequence[Element], attribute: str, axis: Axis, prefix: str
    ) -> list[Variable]:
        """The variables of one axis, each named by this `attribute` of its element.

        Values that are only counted get names with the `prefix`, as s0, s1 and so on.
        """
        declared: list[Variable] = []
        # The last variable has the stride 1, so they are declared from the last to the first.
        stride = 1
        for element in reversed(elements):
            name = element.attribute(attribute)
            if name in self.by_name:
                element.fail(f"more than one variable is called {excerpt(name)}")
            self.by_name[name] = Variable(name, axis, _values(element, prefix), stride)
            declared.insert(0, self.by_name[name])
            stride *= len(declared[0].values)
        return declared


def size_of(variables: Sequence[Variable]) -> int:
    """The number of combinations of these variables' values."""
    return math.prod(len(variable.values) for variable in variables)


def joint_index(variables: Sequence[Variable], columns: Iterable[Indices], count: int) -> Indices:
    """Each of `count` combinations of values as one number, in which the first variable changes slowest.

    `columns` holds the positions of each variable's values.
    """
    index = np.zeros(count, dtype=np.int64)
    for variable, column in zip(variables, columns, strict=True):
        index *= len(variable.values)
        index += column
    return index


def split_index(variables: Sequence[Variable], indices: Indices) -> Indices:
    """The opposite of `joint_index`: a row for each index, with a column for each variable."""
    if not variables:
        return np.zeros((len(indices), 0), dtype=np.int64)
    return np.column_stack(np.unravel_index(indices, [len(variable.values) for variable in variables]))


def _values(variable: Element, prefix: str) -> tuple[str, ...]:
    """The names of a variable's values. Those that <NumValues> counts are s0, s1 and so on."""
    element = variable.one("ValueEnum", "NumValues")
    words = element.words()
    if element.tag.lower() == "numvalues":
        if len(words) != 1 or not is_index(words[0]):
            element.fail(f"<NumValues> takes a whole number, not {excerpt(' '.join(words))}")
        with element.at_line():
            limits.require(read_index(words[0]), limits.STATES, "values of one variable")
        words = [f"{prefix}{index}" for index in range(read_index(words[0]))]
    words = listed_names(words)
    with element.at_line():
        clean_names(words, "value")
    if {"*", "-"} & set(words):
        element.fail("* and - are wildcards, so they cannot be values")
    return tuple(words)


def _is_visible(element: Element) -> bool:
    """Whether a <StateVar> is fully observed."""
    for name in element.attributes:
        # A misspelt fullyObs would silently hide the variable.
        if name.lower() not in ("vnameprev", "vnamecurr", "fullyobs"):
            element.fail(f"a StateVar has vnamePrev, vnameCurr and fullyObs, but not {excerpt(name)}")
    flag = element.attribute("fullyObs", "false").lower()
    if flag not in ("true", "1", "false", "0"):
        element.fail(f"fullyObs is true or false, not {excerpt(flag)}")
    return flag in ("true", "1")


def flat_names(variables: Sequence[Variable]) -> tuple[str, ...]:
    """A name such as `near/on` for each combination of values, in the order of `joint_index`."""
    return tuple(map("/".join, product(*(variable.values for variable in variables))))
