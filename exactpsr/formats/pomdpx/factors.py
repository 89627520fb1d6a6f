"""The <CondProb> and <Func> tables of a POMDPX file, as rules.

A table is a list of <Entry> elements, of which the last to set a cell wins. An entry's <Instance> has a word
for each parent and then each child: a value, `*` for all values alike, or `-` for one number for each value.
With two values each, `<Instance>go * -</Instance>` and the numbers `0.9 0.1` set two rows to (0.9, 0.1).

A *factor* is one such table: the distribution of its *children*, the variables in <Var>, given its *parents*.
A *rule* puts one number in all the cells that match its *pattern*, which has a value's position or `ANY` for
each variable. Numbers are held as *codes*, which are indices into the model's list of numbers; 0 is that of
zero. A variable's `Axis` is the part of a step that it describes: action, state, new state or observation.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import spans
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.errors import ModelError
from exactpsr.formats.pomdpx.document import Element
from exactpsr.formats.pomdpx.variables import Axis, Variable, Variables, joint_index, size_of
from exactpsr.formats.rules import Rules
from exactpsr.model.alphabet import excerpt, some
from exactpsr.model.rewards import ANY

# The axes on which a factor may have parents, by the axis of its children. A reward has no children.
_PARENT_AXES = {
    Axis.STATE: {Axis.STATE},
    Axis.NEW_STATE: {Axis.ACTION, Axis.STATE, Axis.NEW_STATE},
    Axis.OBSERVATION: set(Axis),
    None: set(Axis),
}


class Factor(NamedTuple):
    """A <CondProb>, or a <Func>, which is a term of the reward and has no children.

    A rule's pattern has a place for each parent, and then one for the children's values as a single number,
    their `joint_index`. Parents with a single value tell nothing and are left out.
    """

    parents: list[Variable]
    children: list[Variable]
    rules: Rules
    element: Element


class FactorReader:
    """Reads the factors in each section of a file, and keeps their entries within the limit."""

    def __init__(self, variables: Variables, policy: RowPolicy) -> None:
        self._variables, self._policy = variables, policy
        self._rule_count = 0

    def distributions(self, section: Element, axis: Axis) -> list[Factor]:
        """The factors of all the variables on `axis`, in an order that has parents before their children."""
        section.only("CondProb")
        waiting = [self._factor(element, axis) for element in section.children]
        for variable in self._variables.on[axis]:
            defining = [factor for factor in waiting if variable in factor.children]
            if len(defining) > 1:
                defining[1].element.fail(f"{excerpt(variable.name)} has a second <CondProb>")
            if not defining:
                section.fail(f"<{section.tag}> has no <CondProb> for {excerpt(variable.name)}")
        ordered: list[Factor] = []
        while waiting:
            unknown = {child for factor in waiting for child in factor.children}
            ready = [factor for factor in waiting if unknown.isdisjoint(factor.parents)]
            if not ready:
                waiting[0].element.fail("the parents of these variables form a cycle")
            ordered += ready
            waiting = [factor for factor in waiting if not unknown.isdisjoint(factor.parents)]
        return ordered

    def rewards(self, section: Element) -> list[Factor]:
        """The terms of the reward, which add up."""
        section.only("Func")
        return [self._factor(element, None) for element in section.children]

    def _factor(self, element: Element, axis: Axis | None) -> Factor:
        """A factor whose children are on `axis`, or a term of the reward if that is None."""
        element.only("Var", "Parent", "Parameter")
        children = [] if axis is None else self._listed(element.one("Var"), {axis})
        if axis is not None and not children:
            element.fail("<Var> is empty")
        listed = element.optional("Parent")
        has_parents = listed is not None and [word.lower() for word in listed.words()] != ["null"]
        parents = self._listed(listed, _PARENT_AXES[axis]) if listed and has_parents else []
        if len({*parents, *children}) < len(parents + children):
            element.fail("a variable is listed twice in <Var> and <Parent>")
        table = element.one("Parameter")
        if table.attribute("type", "TBL").upper() != "TBL":
            table.fail("only tables (type TBL) are read, and not decision diagrams (type DD)")
        table.only("Entry")
        entries = [self._entry(entry, parents, children) for entry in table.children]
        rules = Rules.joined(entries, len(parents + children))
        informative = [place for place, parent in enumerate(parents) if len(parent.values) > 1]
        # A lone child's `ANY` passes through as it is, and several children have none.
        together = joint_index(children, rules.patterns[:, len(parents) :].T, len(rules.codes))
        rules = rules._replace(patterns=np.column_stack([rules.patterns[:, informative], together]))
        return Factor([parents[place] for place in informative], children, rules, element)

    def _listed(self, element: Element, allowed: Collection[Axis]) -> list[Variable]:
        """The variables that a <Var> or <Parent> lists, which must be on the `allowed` axes."""
        variables = [self._variables.named(word.rstrip(","), element) for word in element.words()]
        if allowed == {Axis.STATE}:
            # The start has no old and new values, so either of a state variable's names will do.
            on = self._variables.on
            old = dict(zip(on[Axis.NEW_STATE], on[Axis.STATE], strict=True))
            variables = [old.get(variable, variable) for variable in variables]
        for variable in variables:
            if variable.axis not in allowed:
                element.fail(f"{excerpt(variable.name)} is {variable.axis.value}, which cannot stand here")
        return variables

    def _entry(self, entry: Element, parents: list[Variable], children: list[Variable]) -> Rules:
        """The rules of an entry, whose patterns have a place for each parent and each child."""
        entry.only("Instance", "ProbTable", "ValueTable")
        instance, table = entry.one("Instance"), entry.one("ProbTable", "ValueTable")
        variables, words = parents + children, instance.words()
        if len(words) != len(variables):
            names = some([variable.name for variable in variables], 20)
            instance.fail(f"<Instance> needs a value for each of {names}, but has {len(words)}")
        pattern = [_position(*pair, instance) for pair in zip(words, variables, strict=True)]
        # The entry's numbers run through the values of the variables that have a dash, the last fastest.
        dashes = [place for place, word in enumerate(words) if word == "-"]
        shape = [len(variables[place].values) for place in dashes]
        fill, cells, codes = self._numbers(table, shape, children)
        indices = dict(zip(dashes, np.unravel_index(cells, shape), strict=True)) if len(cells) else {}
        rules = Rules.of_block(pattern, fill, indices, codes, table.line)
        if len(children) > 1:
            # The children will share one place, which cannot have a wildcard for only some of them.
            for place, child in enumerate(children, len(parents)):
                rules = self._without_wildcard(rules, place, len(child.values))
        self._rule_count += len(rules.codes)
        limits.require(self._rule_count, limits.TABLE_ENTRIES, "entries in tables")
        return rules

    def _without_wildcard(self, rules: Rules, axis: int, size: int) -> Rules:
        """The same rules, but each whose pattern has `ANY` at `axis` is repeated for all `size` values."""
        is_wild = rules.patterns[:, axis] == ANY
        copies = np.where(is_wild, size, 1)
        limits.require(self._rule_count + int(copies.sum()), limits.TABLE_ENTRIES, "entries in tables")
        # For each new rule, the rule that it copies and its value at `axis`.
        originals, values = spans(np.where(is_wild, 0, rules.patterns[:, axis]), copies)
        rules = rules.select(originals)
        rules.patterns[:, axis] = values
        return rules

    def _numbers(
        self, table: Element, shape: Sequence[int], children: Sequence[Variable]
    ) -> tuple[int, Sequence[int], Sequence[int]]:
        """The numbers of an entry whose dashes span this shape, as codes.

        Returns the code that fills the entry, then the flat positions and codes of cells that differ from it.
        """
        words = " ".join(table.words()).replace(",", " ").replace(";", " ").split()
        shorthand = words[0].lower() if children and len(words) == 1 else ""
        if shorthand == "uniform":
            return self._policy.numbers.exact(fmpq(1, size_of(children))), (), ()
        if shorthand == "identity":
            if len(shape) != 2 or shape[0] != shape[1]:
                table.fail("identity needs two - in <Instance>, for variables of one size")
            diagonal = range(0, shape[0] ** 2, shape[0] + 1)
            return 0, diagonal, [self._policy.numbers.one] * len(diagonal)
        if len(words) != math.prod(shape):
            table.fail(
                f"<{table.tag}> needs {math.prod(shape):,} numbers for its <Instance>, not {len(words):,}"
            )
        with table.at_line():
            code_of = {word: self._code(word, is_probability=bool(children)) for word in dict.fromkeys(words)}
        if not shape:
            return code_of[words[0]], (), ()
        cells = [cell for cell, word in enumerate(words) if code_of[word]]
        return 0, cells, [code_of[words[cell]] for cell in cells]

    def _code(self, word: str, is_probability: bool) -> int:
        """The code of a number, which is the same wherever the word occurs."""
        code = self._policy.numbers.read(word)
        if is_probability and not self._policy.is_probability(code):
            raise ModelError(f"{word:.40} is not a probability: it lies outside [0, 1]")
        return code


def _position(word: str, variable: Variable, instance: Element) -> int:
    """What a word of an <Instance> puts in a pattern: the position of a value, or `ANY`."""
    if word in ("*", "-"):
        return ANY
    if word not in variable.positions:
        instance.fail(
            f"{excerpt(word)} is not a value of {variable.name:.40}; they are {some(variable.values)}"
        )
    return variable.positions[word]
