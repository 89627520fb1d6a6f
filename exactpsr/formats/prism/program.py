"""A PRISM program with its names resolved: constants are set, and formulas and renamed modules expanded."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from exactpsr.algebra.functions import variables
from exactpsr.errors import ModelError
from exactpsr.formats.prism.expressions import (
    Expression,
    ProgramVariable,
    literal,
    missing_constants,
    operation,
    parameter,
    variable,
)
from exactpsr.formats.prism.syntax import (
    Branch,
    Command,
    Declaration,
    Definition,
    Module,
    NamedExpression,
    ProgramText,
    RewardItem,
)
from exactpsr.formats.prism.tables import with_chosen_first


class Program(NamedTuple):
    """A program whose expressions hold only literals, variables and parameters."""

    model_type: str
    variables: dict[str, ProgramVariable]
    # The initial value of each variable, or else a condition on the initial states.
    start: dict[str, int] | NamedExpression
    # The commands of each module.
    modules: list[list[Command]]
    observables: list[NamedExpression]
    # The names of the reward structures, with the chosen one first, and that one's items.
    reward_names: list[str]
    reward_items: list[RewardItem]
    # The constants that settings gave their values.
    constants_set: list[str]

    @property
    def commands(self) -> list[Command]:
        return [command for module in self.modules for command in module]


def resolve(text: ProgramText, settings: Mapping[str, str]) -> Program:
    """The program that these statements make.

    `settings` come from --set. They give undefined constants their values, and may choose the rewards.
    """
    _require_distinct(text.modules)
    _require_distinct(text.observables)
    model_type = text.model_type or ("POMDP" if text.observables else "MDP")
    if text.observables and model_type != "POMDP":
        raise ModelError(f"line {text.observables[0].line}: only a model of type pomdp has observables")
    if not text.modules:
        raise ModelError("the program has no module")
    names = _Names(text.definitions, settings)
    outside = _Scope(names, {})
    modules = [(_Scope(names, module.renaming), _with_body(module, text.modules)) for module in text.modules]

    # All variables are declared before any command is resolved, since a command may read those of any module.
    declared = [(outside, declaration) for declaration in text.global_declarations]
    for scope, module in modules:
        declared += [(scope, each._replace(name=scope.rename(each.name))) for each in module.declarations]
    _require_distinct([*text.definitions, *(declaration for _, declaration in declared)])
    initial_values = {}
    for scope, declaration in declared:
        names.variables[declaration.name], initial_values[declaration.name] = scope.declare(declaration)
        if text.initial_states and declaration.initial:
            raise ModelError(f"line {declaration.line}: with init … endinit, no variable has its own init")

    commands = [scope.commands(module, text.global_declarations) for scope, module in modules]
    _require_one_writer(commands)
    reward_names = with_chosen_first(list(text.rewards), settings)
    reward_items = text.rewards[reward_names[0]] if reward_names else []
    return Program(
        model_type=model_type,
        variables=names.variables,
        start=outside.initial_states(text.initial_states) if text.initial_states else initial_values,
        modules=commands,
        observables=list(map(outside.observable, text.observables)),
        reward_names=reward_names,
        reward_items=list(map(outside.reward_item, reward_items)),
        constants_set=list(names.given),
    )


def _require_distinct(items: Iterable[Module | NamedExpression | Definition | Declaration]) -> None:
    """Refuse the first item whose name an earlier one has."""
    seen = set()
    for item in items:
        if item.name in seen:
            raise ModelError(f"line {item.line}: the name {item.name:.60} is declared twice")
        seen.add(item.name)


def _require_one_writer(modules: Iterable[list[Command]]) -> None:
    """Modules that synchronise on an action must not both set one global variable in it."""
    # The first module that sets each variable in each action.
    writers: dict[tuple[str, str], int] = {}
    for module, commands in enumerate(modules):
        for action, _, branches, line in commands:
            for name in (name for branch in branches for name in branch.assignments):
                if action and writers.setdefault((action, name), module) != module:
                    raise ModelError(f"line {line}: in the action {action}, another module sets {name} too")


def _with_body(module: Module, modules: Iterable[Module]) -> Module:
    """The module, with the declarations and commands of its base if it is a copy."""
    if module.base is None:
        return module
    for base in modules:
        if base.name == module.base and base.base is None:
            for declaration in base.declarations:
                if declaration.name not in module.renaming:
                    raise ModelError(f"line {module.line}: the variable {declaration.name} must be renamed")
            return module._replace(declarations=base.declarations, commands=base.commands)
    raise ModelError(f"line {module.line}: no module {module.base:.60} is written out, to be copied")


class _Names:
    """The constants, formulas and variables of a program. Variables are added as they are declared."""

    def __init__(self, definitions: Iterable[Definition], settings: Mapping[str, str]) -> None:
        self.definitions = {definition.name: definition for definition in definitions}
        self.variables: dict[str, ProgramVariable] = {}
        # A constant without a body is given a value by a setting, or else is a parameter, or else is missing.
        undefined = [each for each in self.definitions.values() if each.body is None]
        self.given = {
            each.name: _given(each, settings[each.name]) for each in undefined if each.name in settings
        }
        doubles = [each.name for each in undefined if each.name not in settings and each.kind == "double"]
        self.parameters = dict(zip(doubles, map(parameter, variables(doubles)), strict=True))
        self.missing = [
            each.name for each in undefined if each.name not in settings and each.kind != "double"
        ]

    def is_formula(self, name: str) -> bool:
        return name in self.definitions and self.definitions[name].kind == "formula"

    def undefined_constant(self, name: str) -> Expression:
        """What a constant without a body stands for. Using one that is missing asks for all that are."""
        if name in self.missing:
            raise missing_constants(self.missing)
        return self.given.get(name) or self.parameters[name]


def _given(constant: Definition, setting: str) -> Expression:
    """The value that a setting, which is `true`, `false` or a fraction, gives an undefined constant."""
    value = setting == "true" if setting in ("true", "false") else Fraction(setting)
    return _as_constant(constant, literal(value))


def _as_constant(constant: Definition, value: Expression) -> Expression:
    """The value, checked to be of the constant's type."""
    if value.variables:
        raise ModelError(
            f"line {constant.line}: {constant.name} is constant, so it cannot depend on a variable"
        )
    if value.parameters and constant.kind != "double":
        raise missing_constants(sorted(value.parameters))
    is_whole = isinstance(value.value, int) and not value.is_boolean
    fits, wanted = {
        "bool": (isinstance(value.value, bool), "true or false"),
        "int": (is_whole, "a whole number"),
        "double": (not value.is_boolean, "a number"),
    }[constant.kind]
    if not fits:
        shown = str(value.value).lower()
        # `const N = 7/2;` was most likely meant to round down.
        advice = "; / divides exactly, and floor(…) rounds down" if constant.body and "/" in shown else ""
        raise ModelError(f"line {constant.line}: {constant.name} must be {wanted}, not {shown:.100}{advice}")
    return value


class _Scope:
    """Resolves the expressions in one module, or outside all of them, and checks their types.

    A module that is a copy, as in `module b = a [x=y] endmodule`, has a `renaming`. As in PRISM, formulas are
    expanded before it applies: with `formula f = x+1`, the `f` of `b` is `y+1`. `outside` is the scope with
    no renaming.
    """

    def __init__(self, names: _Names, renaming: Mapping[str, str]) -> None:
        self.names, self.renaming = names, renaming
        self.outside = _Scope(names, {}) if renaming else self
        # The names that have been looked up. None marks one whose definition is still being resolved.
        self.meanings: dict[str, Expression | None] = {}

    def rename(self, name: str) -> str:
        return self.renaming.get(name, name)

    def declare(self, declaration: Declaration) -> tuple[ProgramVariable, int]:
        """The variable and its initial value. Its bounds and that value are checked as constants are."""
        name, line = declaration.name, declaration.line
        kind = "bool" if declaration.low.is_boolean else "int"
        parts = (declaration.low, declaration.high, declaration.initial or declaration.default)
        low, high, initial = (
            _as_constant(Definition(kind, f"the {role} of {name}", part, line), self.expression(part)).value
            for role, part in zip(("least value", "greatest value", "initial value"), parts, strict=True)
        )
        if not (literal(low).is_integral and literal(high).is_integral):
            raise ModelError(f"line {line}: the range of {name} goes beyond ±2^53")
        if not low <= initial <= high:
            raise ModelError(f"line {line}: {name} starts at {initial}, outside its range [{low}..{high}]")
        return ProgramVariable(name, low, high), initial

    def commands(self, module: Module, global_declarations: Iterable[Declaration]) -> list[Command]:
        """The module's commands, resolved. They may set its own variables and the global ones."""
        writable = {self.rename(each.name) for each in module.declarations}
        writable |= {each.name for each in global_declarations}
        return [
            Command(
                self.rename(action),
                self.condition(guard, "a guard", line),
                [self.branch(branch, writable, line) for branch in branches],
                line,
            )
            for action, guard, branches, line in module.commands
        ]

    def branch(self, branch: Branch, writable: set[str], line: int) -> Branch:
        """One branch of a command, resolved. It may set only the `writable` variables."""
        assignments = {}
        for old_name, value in branch.assignments.items():
            name = self.rename(old_name)
            if name not in writable:
                raise ModelError(f"line {line}: {name:.60} is no variable of this module, nor a global one")
            resolved = self.condition if self.names.variables[name].is_boolean else self.number
            assignments[name] = _without_parameters(resolved(value, f"the value of {name}", line))
        return Branch(self.number(branch.probability, "a probability", line), assignments)

    def reward_item(self, item: RewardItem) -> RewardItem:
        return item._replace(
            guard=self.condition(item.guard, "a guard", item.line),
            amount=self.number(item.amount, "a reward", item.line),
        )

    def observable(self, item: NamedExpression) -> NamedExpression:
        return item._replace(body=_without_parameters(self.expression(item.body)))

    def initial_states(self, item: NamedExpression) -> NamedExpression:
        return item._replace(body=self.condition(item.body, item.name, item.line))

    def condition(self, written: Expression, role: str, line: int) -> Expression:
        """The resolved expression, which must be a truth value. `role` names it for the error."""
        if not (expression := self.expression(written)).is_boolean:
            raise ModelError(f"line {line}: {role} must be true or false")
        return expression

    def number(self, written: Expression, role: str, line: int) -> Expression:
        """The resolved expression, which must be a number. `role` names it for the error."""
        if (expression := self.expression(written)).is_boolean:
            raise ModelError(f"line {line}: {role} must be a number")
        return expression

    def expression(self, written: Expression) -> Expression:
        """The expression with each name replaced by its meaning, and its constant parts computed."""
        if written.operator == "literal":
            return written
        if written.operator != "name":
            operands = [self.expression(operand) for operand in written.operands]
            return operation(written.operator, operands, written.line)
        name = written.value
        if name not in self.meanings:
            self.meanings[name] = None
            self.meanings[name] = self.look_up(name, written.line)
        if (meaning := self.meanings[name]) is None:
            raise ModelError(f"line {written.line}: {name} is defined in terms of itself")
        return meaning

    def look_up(self, name: str, line: int) -> Expression:
        """What a name stands for: a variable, a constant's value, a parameter or a formula's body."""
        # The name after the renaming, to be looked up outside the module.
        outside_name = Expression("name", value=self.rename(name), line=line)
        if self.renaming and not self.names.is_formula(name):
            return self.outside.expression(outside_name)
        if name in self.names.variables:
            return variable(self.names.variables[name])
        if name not in self.names.definitions:
            raise ModelError(
                f"line {line}: {name:.60} is no constant, formula or variable that can stand here"
            )
        definition = self.names.definitions[name]
        if definition.body is None:
            return self.names.undefined_constant(name)
        meaning = self.expression(definition.body)
        # Renaming a formula has no effect, so it is accepted only if the new name means the same anyway.
        if name in self.renaming and meaning != self.outside.expression(outside_name):
            raise ModelError(f"line {line}: the formula {name} cannot be renamed: rename what it is made of")
        return meaning if definition.kind == "formula" else _as_constant(definition, meaning)


def _without_parameters(expression: Expression) -> Expression:
    """The expression, checked to have no parameter: the states and observations must not depend on one."""
    if expression.parameters:
        raise missing_constants(sorted(expression.parameters))
    return expression
