"""The <CondProb> and <Func> tables of a POMDPX file, as rules."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, spans
from exactpsr.builders.numbers.numerals import read_numeral
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.pomdpx.document import Element
from exactpsr.formats.pomdpx.variables import Axis, Variable, Variables, joint_index, size_of
from exactpsr.formats.rules import Rules
from exactpsr.model.alphabet import excerpt, some
from exactpsr.model.rewards import ANY


class ConditionalTable(NamedTuple):
    """The rules have an axis for each parent, and then one for all the children together.

    Parents with a single value tell nothing and are left out. A reward has no children.
    """

    parents: list[Variable]
    children: list[Variable]
    rules: Rules
    element: Element


class FactorReader:
    """Reads the factors in each section of a file, and keeps their entries within the limit."""

    def __init__(self, variables: Variables, policy: RowPolicy) -> None:
        self._variables, self._policy = variables, policy
        self._codes: dict[tuple[str, bool], int] = {}
        self._rule_count = 0

    def distributions(self, section: Element, axis: Axis, given: Collection[Axis]) -> list[ConditionalTable]:
        """One factor for each variable on `axis`, parents before their children."""
        section.only("CondProb")
        waiting = [self._factor(element, axis, {*given, axis}) for element in section.children]
        for variable in self._variables.on[axis]:
            defining = [factor for factor in waiting for child in factor.children if child is variable]
            if len(defining) > 1:
                defining[1].element.fail(f"{excerpt(variable.name)} has a second <CondProb>")
            if not defining:
                section.fail(f"<{section.tag}> has no <CondProb> for {excerpt(variable.name)}")
        ordered: list[ConditionalTable] = []
        while waiting:
            open_children = {child for factor in waiting for child in factor.children}
            ready = [factor for factor in waiting if open_children.isdisjoint(factor.parents)]
            if not ready:
                waiting[0].element.fail("the parents of these variables form a cycle")
            ordered += ready
            waiting = [factor for factor in waiting if not open_children.isdisjoint(factor.parents)]
        return ordered

    def rewards(self, section: Element) -> list[ConditionalTable]:
        """The terms of the reward, which add up."""
        section.only("Func")
        return [self._factor(element, None, set(Axis)) for element in section.children]

    def _factor(self, element: Element, axis: Axis | None, allowed: Collection[Axis]) -> ConditionalTable:
        """A table with children on `axis`, or a reward's if that is None, and with parents on `allowed`."""
        element.only("Var", "Parent", "Parameter")
        children = [] if axis is None else self._named(element.one("Var"), {axis})
        if axis is not None and not children:
            element.fail("<Var> is empty")
        listed = element.optional("Parent")
        has_parents = listed is not None and [word.lower() for word in listed.words()] != ["null"]
        parents = self._named(listed, allowed) if listed and has_parents else []
        if len({*parents, *children}) < len(parents + children):
            element.fail("a variable is listed twice in <Var> and <Parent>")
        table = element.one("Parameter")
        if table.attribute("type", "TBL").upper() != "TBL":
            table.fail("only tables (type TBL) are read, and not decision diagrams (type DD)")
        table.only("Entry")
        entries = [self._entry(entry, parents + children, children) for entry in table.children]
        no_rules = np.zeros((0, len(parents + children) + 2), dtype=np.int64)
        rows = np.concatenate([no_rules, *entries])
        patterns, codes, lines = rows[:, :-2], rows[:, -2], rows[:, -1]
        informative = [place for place, parent in enumerate(parents) if len(parent.values) > 1]
        together = joint_index(children, patterns[:, len(parents) :].T, len(patterns))
        rules = Rules(np.column_stack([patterns[:, informative], together]), codes, lines)
        return ConditionalTable([parents[place] for place in informative], children, rules, element)

    def _named(self, element: Element, allowed: Collection[Axis]) -> list[Variable]:
        variables = [self._variables.named(word.rstrip(","), element) for word in element.words()]
        if Axis.ACTION not in allowed and Axis.STATE in allowed:
            # The start has one time slice, so either of a state variable's names will do.
            slices = (self._variables.on[axis] for axis in (Axis.NEW_STATE, Axis.STATE))
            previous = dict(zip(*slices, strict=True))
            variables = [previous.get(variable, variable) for variable in variables]
        for variable in variables:
            if variable.axis not in allowed:
                element.fail(f"{excerpt(variable.name)} is {variable.axis.value}, which cannot stand here")
        return variables

    def _entry(self, entry: Element, variables: Sequence[Variable], children: Sequence[Variable]) -> Indices:
        """The entry's rules, each a row of its pattern, its code and its line.

        The first rule fills all that the entry covers, and each further one sets a cell that differs.
        """
        entry.only("Instance", "ProbTable", "ValueTable")
        instance, table = entry.one("Instance"), entry.one("ProbTable", "ValueTable")
        tokens = instance.words()
        if len(tokens) != len(variables):
            names = some([variable.name for variable in variables], 20)
            instance.fail(f"<Instance> needs a value for each of {names}, but has {len(tokens)}")
        pattern = [_position(*pair, instance) for pair in zip(tokens, variables, strict=True)]
        # The numbers of the entry run through the values of each variable that has a dash.
        running = [place for place, token in enumerate(tokens) if token == "-"]
        shape = [len(variables[place].values) for place in running]
        fill, cells, codes = self._contents(table, shape, children)
        rows = np.empty((len(codes) + 1, len(pattern) + 2), dtype=np.int64)
        rows[:] = [*pattern, fill, table.line]
        if len(codes):
            rows[1:, -2] = codes
            rows[1:, running] = np.column_stack(np.unravel_index(cells, shape))
        if len(children) > 1:
            # The children share one axis of the rules, which cannot have a wildcard for only some of them.
            for place in range(len(variables) - len(children), len(variables)):
                rows = self._without_wildcard(rows, place, len(variables[place].values))
        self._rule_count += len(rows)
        limits.require(self._rule_count, limits.TABLE_ENTRIES, "entries in tables")
        return rows

    def _without_wildcard(self, rows: Indices, place: int, size: int) -> Indices:
        """The same rules, where each with a wildcard at `place` is repeated for all `size` values."""
        counts = np.where(rows[:, place] == ANY, size, 1)
        limits.require(self._rule_count + int(counts.sum()), limits.TABLE_ENTRIES, "entries in tables")
        owners, values = spans(np.maximum(rows[:, place], 0), counts)
        rows = rows[owners]
        rows[:, place] = values
        return rows

    def _contents(
        self, table: Element, shape: Sequence[int], children: Sequence[Variable]
    ) -> tuple[int, Sequence[int], Sequence[int]]:
        """The code that fills the entry, then the flat positions and codes of cells that differ from it."""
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
        codes = [self._code(word, table, bool(children)) for word in words]
        if not shape:
            return codes[0], (), ()
        return 0, [cell for cell, code in enumerate(codes) if code], list(filter(None, codes))

    def _code(self, word: str, table: Element, probability: bool) -> int:
        if (word, probability) not in self._codes:
            with table.at_line():
                numeral = read_numeral(word)
                code = None if numeral is None else self._policy.numbers.add(numeral)
            if code is None:
                table.fail(f"{excerpt(word)} is not a number")
            if probability and not self._policy.is_probability(code):
                table.fail(f"{word:.40} is not a probability: it lies outside [0, 1]")
            self._codes[word, probability] = code
        return self._codes[word, probability]


def _position(token: str, variable: Variable, instance: Element) -> int:
    if token in ("*", "-"):
        return ANY
    if token not in variable.positions:
        instance.fail(
            f"{excerpt(token)} is not a value of {variable.name:.40}; they are {some(variable.values)}"
        )
    return variable.positions[token]
