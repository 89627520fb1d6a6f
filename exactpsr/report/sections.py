"""Equations arranged as a paper shows them. Text and LaTeX are both written from these sections.

An equation gives a test's prediction in terms of the core tests' predictions. Single equations are only
grouped by where they hold. A *rule* is all the equations that update the core predictions after each step.
It has such sections for each *memory* (a class of histories that end alike, with its own core tests):

    The state is the predictions of the core tests      q_1 = Pr(listen tiger-left)
    At the start                                        q_1 = 1/2
    The rule holds in every hidden state; other steps cannot happen.
    After listen tiger-left                             q_1' = (-51/400 + q_1)/q_1

Steps that lead to the same new predictions share a section, and equal right sides share a statement.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from exactpsr.algebra.sparse import ONE, Scalar
from exactpsr.builders.numbers.numerals import rounded_to
from exactpsr.model.alphabet import Steps
from exactpsr.projection.equations import Projection, Projections
from exactpsr.projection.parsing import short_name_stem
from exactpsr.projection.update_rule import Matrices, MemoryRule, StepRule, Sum, memory_rules
from exactpsr.verification.bounds.figures import at_most

# A divisor with more terms is written once, as the step's probability, and referred to by that name.
_LONGEST_DIVISOR = 3
# The start of a rounded model's rule is shown to the digits of a double.
_START_DIGITS = 15
# A longer row of predictions is written as (1, q_1, ..., q_9).
_LONGEST_ROW = 5


class ShortName(NamedTuple):
    """The name of a core test's prediction: q_1, whose stem is q, or q_1' for its new value after a step."""

    stem: str
    number: int
    is_new: bool = False


class Statement(NamedTuple):
    """Each of `left` equals `terms`, over `divisor` if there is one.

    Both map tests to the coefficients of their predictions. A constant belongs to the empty test, `Steps()`.
    """

    left: list[Steps | ShortName]
    terms: Sum
    divisor: Sum | None = None
    # It only gives a prediction its short name, so it is exact even in a rounded model.
    is_definition: bool = False

    @property
    def coefficients(self) -> Iterator[Scalar]:
        return itertools.chain(self.terms.values(), (self.divisor or {}).values())


@dataclass(frozen=True)
class Section:
    """A heading in words, and the mathematics under it."""

    heading: str
    statements: Sequence[Statement] = ()
    # The predictions that right sides call by a short name.
    names: Mapping[Steps, ShortName] = field(default_factory=dict)
    # The steps that the new predictions follow, or that the matrices belong to.
    steps: Sequence[Steps] = ()
    matrices: Matrices | None = None
    # Mathematics that completes the heading, such as `q = (1, q_1)`. It holds no name of a user's.
    formula: str = ""
    # The statements give the start, so they do not hold at every history.
    is_start: bool = False


def sections(projections: Projections, matrices: bool = False) -> Iterator[Section]:
    """Single equations under headings that say where they hold, or the update rule of each memory."""
    if not projections.is_rule:
        for heading, items in itertools.groupby(projections.items, lambda item: _heading(projections, item)):
            yield Section(heading, [Statement([item.test], item.terms) for item in items])
        return
    if matrices:
        yield Section("After a step, the row of predictions is", formula="q' = q M_ao / (q m_ao)")
    for rule in memory_rules(projections):
        yield from _memory_sections(projections, rule, matrices)


def _heading(projections: Projections, item: Projection) -> str:
    """The heading of a single equation: its memory, if there are memories, and where it holds."""
    psr = projections.psr
    memory = f"memory {psr.alphabet.show_memory(item.memory)}: " if psr.scheme.length else ""
    return memory + _validity(projections, [item])


def _validity(projections: Projections, items: Sequence[Projection]) -> str:
    """Where all these equations hold, and how nearly, as in "holds in every hidden state"."""
    histories = "histories with this memory" if projections.psr.scheme.length else "histories"
    histories += " from any start" if projections.any_start else " that can occur"
    if all(item.in_every_state for item in items):
        where = "in every hidden state"
    elif all(item.in_every_state is False for item in items):
        where = f"only at {histories}"
    else:
        where = f"at all {histories}"
    bounds = [item.bound for item in items if item.bound is not None]
    return f"holds to within {at_most(max(bounds))} {where}" if bounds else f"holds {where}"


def _memory_sections(projections: Projections, rule: MemoryRule, matrices: bool) -> Iterator[Section]:
    """The state at one memory, its value at the start, where the rule holds, and what each step does."""
    psr, stem = projections.psr, short_name_stem(projections.psr.system)
    # The prediction of the empty test is always 1, so it needs no name.
    names = {test: ShortName(stem, number) for number, test in enumerate(filter(None, rule.core), 1)}
    is_rounded, show_memory = rule.equations[0].bound is not None, psr.alphabet.show_memory
    opening = f"At the memory {show_memory(rule.memory)}, the" if psr.scheme.length else "The"
    yield _state_section(opening, rule.core, names, matrices)
    if rule.start and names:
        values = [rounded_to(_START_DIGITS, value) if is_rounded else value for value in rule.start]
        start = dict(zip(rule.core, values, strict=True))
        statements = [
            Statement([names[test]], {Steps(): start[test]} if start[test] else {}) for test in names
        ]
        yield Section("At the start", _merged(statements), is_start=True)
    validity = _validity(projections, rule.equations)
    if is_rounded:
        validity += ", in each numerator and each denominator"
    if projections.is_complete:
        validity += "; other steps cannot happen"
    if projections.omits_zeros:
        validity += ", and new predictions that are not given are 0"
    yield Section(f"The rule {validity}.")
    # A section for each group of steps that have the same effect.
    for alike in _alike(rule.steps, _matrices_key if matrices else _quotients_key):
        first, steps = alike[0], [each.step for each in alike]
        heading = f"the memory is then {show_memory(first.next_memory)}" if first.next_memory else ""
        if matrices:
            yield Section(heading, steps=steps, matrices=first.matrices())
        else:
            yield Section(heading, _update_statements(alike, stem), names, steps)


def _state_section(
    opening: str, core: list[Steps], names: Mapping[Steps, ShortName], matrices: bool
) -> Section:
    """What each short name stands for. For `matrices`, also the row that they make, in which ε gives a 1."""
    definitions = [Statement([name], {test: ONE}, is_definition=True) for test, name in names.items()]
    if not matrices:
        state = "the predictions of the core tests" if names else "known."
        return Section(f"{opening} state is {state}", definitions)
    entries = [f"{names[test].stem}_{names[test].number}" if test else "1" for test in core]
    if len(entries) > _LONGEST_ROW:
        entries[2:-1] = ["..."]
    return Section(f"{opening} row is", definitions, formula=f"q = ({', '.join(entries)})")


def _quotients(rule: StepRule) -> dict[int, tuple[Sum, Sum | None]]:
    """The new prediction of each core test but ε, by its number: a sum, and its divisor if it has one."""
    return {rule.next_numbers[test]: rule.quotient(test) for test in rule.joint if test}


def _sum_key(terms: Sum) -> Hashable:
    """A key that is equal for equal sums. It holds text, which is quicker to hash than a short fraction."""
    return tuple(terms), tuple(map(str, terms.values()))


def _matrices_key(rule: StepRule) -> Hashable:
    """A key that is equal for steps with the same matrix and vector."""
    return repr(rule.matrices())


def _quotients_key(rule: StepRule) -> Hashable:
    """A key that is equal for steps with the same new predictions.

    All of a step's quotients have one divisor, its probability, so the key holds that only once. In a large
    sparse rule it is far longer than the numerators, and repeating it would make the grouping four times as
    slow.
    """
    quotients = _quotients(rule)
    sums = tuple((number, _sum_key(terms), divisor is None) for number, (terms, divisor) in quotients.items())
    return sums, _sum_key(rule.chance) if any(divisor for _, divisor in quotients.values()) else None


def _update_statements(alike: Sequence[StepRule], stem: str) -> list[Statement]:
    """The probability of each of some steps, and the new predictions that they share."""
    # The probability of a step that is itself a core test is that test's own definition.
    chances = [Statement([rule.step], rule.chance) for rule in alike if rule.chance != {rule.step: ONE}]
    updates = []
    for number, (terms, divisor) in _quotients(alike[0]).items():
        if divisor and len(divisor) > _LONGEST_DIVISOR:
            # It is written as Pr(step). These steps share their divisor, so the first can stand for all.
            divisor = {alike[0].step: ONE}
        updates.append(Statement([ShortName(stem, number, is_new=True)], terms, divisor))
    return _merged(chances) + _merged(updates)


def _alike(rules: Sequence[StepRule], content: Callable[[StepRule], Hashable]) -> list[list[StepRule]]:
    """The steps in groups that have the same next memory and the same `content`, which gives a key."""
    groups: dict[tuple[str | None, Hashable], list[StepRule]] = {}
    for rule in rules:
        groups.setdefault((rule.next_memory, content(rule)), []).append(rule)
    return list(groups.values())


def _merged(statements: Sequence[Statement]) -> list[Statement]:
    """One statement for each different right side, as in "q_1 = q_2 = 1/2", with the zeros last."""
    merged: dict[Hashable, Statement] = {}
    for statement in statements:
        key = _sum_key(statement.terms), _sum_key(statement.divisor or {})
        merged.setdefault(key, statement._replace(left=[])).left.extend(statement.left)
    return sorted(merged.values(), key=lambda statement: not statement.terms)
