"""Equations arranged as a paper shows them. Text and LaTeX are both written from these sections."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple, TypeAlias

from flint import fmpq

from exactpsr.algebra.sparse import ONE, Scalar
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.model.alphabet import Steps
from exactpsr.model.memory import Memory
from exactpsr.model.predictions import prediction
from exactpsr.projection.equations import Projection, Projections
from exactpsr.projection.parsing import short_name_letter
from exactpsr.projection.update_rule import StepRule, matrices_of, quotient_of, step_rules
from exactpsr.verification.bounds.figures import at_most

Sum: TypeAlias = Mapping[Steps, Scalar]

# A divisor with more terms is written once, as the step's probability, and referred to by that name.
_LONGEST_DIVISOR = 3
# The start of a rounded model's rule is shown to the digits of a double.
_START_DIGITS = 15


class ShortName(NamedTuple):
    """q_1 or, after a step, q_1'."""

    letter: str
    number: int
    is_new: bool = False


class Statement(NamedTuple):
    """Each of `left` equals `terms`, over `divisor` if there is one."""

    left: Sequence[Steps | ShortName]
    terms: Sum
    divisor: Sum | None = None


@dataclass(frozen=True)
class Section:
    """A heading in words, and the mathematics under it."""

    heading: str
    statements: Sequence[Statement] = ()
    # The predictions that right sides call by a short name.
    names: Mapping[Steps, ShortName] = field(default_factory=dict)
    # The steps that the new predictions follow, or that the matrices belong to.
    steps: Sequence[Steps] = ()
    # The rows of M_ao, and m_ao.
    matrices: tuple[list[list[Scalar]], list[Scalar]] | None = None
    # Mathematics that completes the heading: no name of a user's, and LaTeX but for its subscripts.
    formula: str = ""
    # The statements give the start, so they do not hold at every history.
    is_start: bool = False


def sections(projections: Projections, matrices: bool = False) -> Iterator[Section]:
    """Single equations under headings that say where they hold, or the update rule of each memory."""
    if not projections.is_rule:
        for heading, items in itertools.groupby(projections.items, lambda item: _heading(projections, item)):
            yield Section(heading, [Statement([item.test], item.terms) for item in items])
        return
    psr = projections.psr
    if matrices:
        yield Section("After a step, the row of predictions is", formula="q' = q M_ao / (q m_ao)")
    for name, grouped in itertools.groupby(projections.items, lambda item: item.memory):
        yield from _memory_sections(projections, psr.find(name), list(grouped), matrices)


def _heading(projections: Projections, item: Projection) -> str:
    psr = projections.psr
    memory = f"memory {psr.alphabet.show_memory(item.memory)}: " if psr.scheme.length else ""
    return memory + _validity(projections, [item])


def _validity(projections: Projections, items: Sequence[Projection]) -> str:
    has_memory = bool(projections.psr.scheme.length)
    histories = f"histories{' with this memory' * has_memory} "
    histories += "from any start" if projections.any_start else "that can occur"
    if all(item.in_every_state for item in items):
        where = "in every hidden state"
    else:
        where = (
            f"{'only at' if all(item.in_every_state is False for item in items) else 'at all'} {histories}"
        )
    bounds = [item.bound for item in items if item.bound is not None]
    within = f"to within {at_most(max(bounds))} " if bounds else ""
    return f"holds {within}{where}"


def _memory_sections(
    projections: Projections, memory: Memory, items: list[Projection], matrices: bool
) -> Iterator[Section]:
    psr, letter = projections.psr, short_name_letter(projections.psr.system)
    core = list(map(psr.alphabet.steps, psr.blocks[memory].tests))
    names = {test: ShortName(letter, number) for number, test in enumerate(filter(None, core), 1)}
    place = f"At the memory {psr.alphabet.show_memory(items[0].memory)}, the" if psr.scheme.length else "The"
    if matrices:
        entries = [f"{letter}_{names[test].number}" if test else "1" for test in core]
        shown = entries if len(entries) < 6 else [*entries[:2], "...", entries[-1]]
        heading, formula = f"{place} row is", f"q = ({', '.join(shown)})"
    else:
        heading, formula = (
            f"{place} state is {'the predictions of the core tests' if names else 'known.'}",
            "",
        )
    yield Section(heading, [Statement([name], {test: ONE}) for test, name in names.items()], formula=formula)
    if memory == psr.scheme.locate(()) and names:
        start = (prediction(psr.system, test) for test in psr.blocks[memory].tests if test)
        if items[0].bound is not None:
            start = (
                fmpq(*Decimal(approximately(value, _START_DIGITS)).as_integer_ratio()) for value in start
            )
        values = [({Steps(): value} if value else {}, None) for value in start]
        yield Section("At the start", _grouped(list(names.values()), values), is_start=True)
    validity = _validity(projections, items)
    if any(item.bound is not None for item in items):
        validity += ", above and below each fraction bar apart"
    others = "; other steps cannot happen" if projections.is_complete else ""
    yield Section(f"The rule {validity}{others}.")
    rules = [
        rule._replace(next_memory=rule.next_memory and psr.alphabet.show_memory(rule.next_memory))
        for rule in step_rules(psr, memory, items)
    ]
    yield from _matrix_sections(rules, core) if matrices else _update_sections(rules, names, letter)


def _matrix_sections(rules: Sequence[StepRule], core: Sequence[Steps]) -> Iterator[Section]:
    for group in _alike(rules, [matrices_of(rule, core) for rule in rules]):
        steps = [rule.step for rule in group]
        yield Section(_leads_to(group[0]), steps=steps, matrices=matrices_of(group[0], core))


def _update_sections(
    rules: Sequence[StepRule], names: Mapping[Steps, ShortName], letter: str
) -> Iterator[Section]:
    def quotients(rule: StepRule) -> list[tuple[Sum, Sum | None]]:
        return [quotient_of(rule, test) for test in rule.joint if test]

    for group in _alike(rules, list(map(quotients, rules))):
        # The probability of a step that is itself a core test is that test's own definition.
        stated = [rule for rule in group if rule.chance != {rule.step: ONE}]
        chances = _grouped([rule.step for rule in stated], [(rule.chance, None) for rule in stated])
        sides = [
            (terms, {group[0].step: ONE} if divisor and len(divisor) > _LONGEST_DIVISOR else divisor)
            for terms, divisor in quotients(group[0])
        ]
        updates = _grouped([ShortName(letter, number + 1, True) for number in range(len(sides))], sides)
        yield Section(_leads_to(group[0]), chances + updates, names, [rule.step for rule in group])


def _leads_to(rule: StepRule) -> str:
    return "" if rule.next_memory is None else f"the memory is then {rule.next_memory}"


def _alike(rules: Sequence[StepRule], contents: Sequence[object]) -> list[list[StepRule]]:
    """The steps in groups that have equal contents and the same next memory."""
    groups: dict[tuple[str | None, str], list[StepRule]] = {}
    for rule, content in zip(rules, contents, strict=True):
        groups.setdefault((rule.next_memory, repr(content)), []).append(rule)
    return list(groups.values())


def _grouped(left: Sequence[Steps | ShortName], right: Sequence[tuple[Sum, Sum | None]]) -> list[Statement]:
    """One statement for each different right side, with the zeros last."""
    groups: dict[str, tuple[list[Steps | ShortName], Sum, Sum | None]] = {}
    for name, side in zip(left, right, strict=True):
        groups.setdefault(repr(side), ([], *side))[0].append(name)
    return sorted((Statement(*group) for group in groups.values()), key=lambda statement: not statement.terms)
