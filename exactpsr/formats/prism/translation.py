"""A resolved program, written as PRISM text that Storm can read in only one way.

Every expression is written in full parentheses. Storm computes probabilities in fractions, but guards and new
values in doubles, so a part that it could get wrong is written as a *table*: nested conditions that pick the
part's exact value. With `x : [0..3]`, the guard `x * 0.1 <= 0.2` becomes in effect `x < 3 ? true : false`.
Where a table would be too large Storm gets the formula, and `building` checks the result.

A program is *resolved* once all its names have been looked up. An expression `is_integral` if it passes only
through truth values and whole numbers that doubles hold exactly. Storm gets those right without a table.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from exactpsr.errors import ModelError
from exactpsr.formats.prism.evaluation import values_in_states
from exactpsr.formats.prism.expressions import (
    ARITHMETIC,
    COMPARISONS,
    CONNECTIVES,
    ExactValue,
    Expression,
    ProgramVariable,
    keeps_rational,
)
from exactpsr.formats.prism.program import Program
from exactpsr.formats.prism.syntax import Command, NamedExpression

# Put before each of the user's names, so that none is a keyword of Storm.
PREFIX = "u_"
# The most combinations of variables' values in one table. Storm parses that many in about a second.
MAX_TABLE_SIZE = 5_000


def translate(program: Program) -> str:
    """An MDP with the program's states and choices, but no rewards or observations."""
    probabilities = [branch.probability for command in program.commands for branch in command.branches]
    parameters = sorted({name for probability in probabilities for name in probability.parameters})
    lines = ["mdp", *(f"const double {PREFIX}{name};" for name in parameters)]
    # Which module may write which variable has been checked, so here all of them can be global.
    for name, variable in program.variables.items():
        kind = "bool" if variable.is_boolean else f"[{variable.low}..{variable.high}]"
        initial = f" init {_literal(program.start[name])}" if isinstance(program.start, dict) else ""
        lines.append(f"global {PREFIX}{name} : {kind}{initial};")
    for number, commands in enumerate(program.modules):
        lines += [f"module m{number}", *(_command(each, bool(parameters)) for each in commands), "endmodule"]
    if isinstance(program.start, NamedExpression):
        lines.append(f"init {_initial_condition(program.start.body, program.start.line)} endinit")
    return "\n".join(lines) + "\n"


def _command(command: Command, has_parameters: bool) -> str:
    """The text of a command, in a program whose probabilities have parameters or not."""
    branches = []
    for probability, assignments in command.branches:
        changes = (f"({PREFIX}{name}'={as_state_value(value)})" for name, value in assignments.items())
        # Storm would refuse a negative constant even in a command that is never taken. It gets a stand-in,
        # and if the command is taken, `building` refuses it.
        is_negative = isinstance(probability.value, int | Fraction) and probability.value < 0
        chance = "1" if is_negative else _in_fractions(probability, command.line, has_parameters)
        branches.append(f"{chance} : {' & '.join(changes) or 'true'}")
    action = PREFIX + command.action if command.action else ""
    return f"[{action}] {_in_doubles(command.guard)} -> {' + '.join(branches)};"


def _initial_condition(condition: Expression, line: int) -> str:
    """The text between `init` and `endinit`. Storm gives it to a solver that has no `mod`."""
    if condition.operator in CONNECTIVES:
        return _formula(condition, [_initial_condition(operand, line) for operand in condition.operands])
    if not condition.operands or (condition.is_integral and not _uses(condition, "mod")):
        return _in_doubles(condition)
    if _fits_table(condition):
        return _table(condition)
    # The formula is no way out here: `building` checks only the states that Storm reached, so it would not
    # notice an initial state that was wrongly left out.
    raise ModelError(
        f"line {line}: over so many values, init … endinit can only add, subtract and multiply: "
        "use whole numbers, as in 10*x <= 3*N for x/N <= 0.3"
    )


def _uses(expression: Expression, symbol: str) -> bool:
    """Whether an operator occurs in the expression, at any depth."""
    return expression.operator == symbol or any(_uses(operand, symbol) for operand in expression.operands)


def as_state_value(expression: Expression) -> str:
    """The text of a truth value or a whole number, such as a variable's new value.

    A number that passes through fractions is rounded to the nearest, since doubles may just miss it.
    """
    text = _in_doubles(expression)
    return text if expression.is_integral or expression.is_boolean else f"floor({text} + 0.5)"


def may_round(expression: Expression) -> bool:
    """Whether Storm's doubles can spoil the value that `as_state_value` asks for."""
    if expression.operator in (*CONNECTIVES, "?"):
        return any(map(may_round, expression.operands))
    return not (expression.is_integral or _is_table_in_doubles(expression))


def _is_table_in_doubles(expression: Expression) -> bool:
    """Whether a part of a guard or of a new value is given to Storm as a table of its exact values."""
    # Logic and arithmetic stay formulas, so that each table has few variables.
    stays = expression.is_integral or expression.operator in (*CONNECTIVES, *ARITHMETIC, "?", "literal")
    return not stays and _fits_table(expression)


def _in_doubles(expression: Expression) -> str:
    """The text of an expression that Storm will compute in doubles: a guard, a condition or a new value."""
    if _is_table_in_doubles(expression):
        return _table(expression)
    operands = [_in_doubles(operand) for operand in expression.operands]
    if expression.operator == "mod":
        number, modulus = operands
        if not expression.is_integral:
            return _modulo(number, modulus)
        # Storm's own mod is right unless its first operand is negative.
        return f"mod(mod({number}, {modulus}) + {modulus}, {modulus})"
    if expression.operator == "pow" and expression.is_integral:
        # A product of whole numbers is exact, which a power in doubles need not be.
        base, exponent = operands[0], expression.operands[1].value
        return f"({' * '.join([base] * exponent)})"
    return _formula(expression, operands)


def is_table_in_probability(expression: Expression) -> bool:
    """Whether a part of a probability is given to Storm as a table of its exact values."""
    is_formula = not expression.operands or keeps_rational(expression.operator, expression.operands)
    return not is_formula and _fits_table(expression)


def _in_fractions(expression: Expression, line: int, has_parameters: bool) -> str:
    """The text of an expression that Storm will compute in fractions: a probability, or a part of one."""
    symbol, operands = expression.operator, expression.operands
    if is_table_in_probability(expression):
        return _table(expression)
    if symbol == "?":
        cases = [_in_fractions(case, line, has_parameters) for case in operands[1:]]
        return _formula(expression, [_in_doubles(operands[0]), *cases])
    # Storm has no exact roots or logarithms, and beside parameters only the arithmetic of a field.
    if operands and not keeps_rational(symbol, operands) and (has_parameters or symbol in ("pow", "log")):
        raise ModelError(
            f"line {line}: over so many values, Storm cannot compute this {symbol} exactly: "
            "give the probability by cases, as in x=1 ? 0.5 : 0.25"
        )
    texts = [_in_fractions(operand, line, has_parameters) for operand in operands]
    if symbol in ("pow", "*"):
        # If Storm finds both operands to be constant integers, as in `pow(true ? 3 : x, 41)`, it works in 64
        # bits and overflows in silence. So one is made a fraction: the last, which keeps a long product flat.
        texts[-1] = f"(1.0 * {texts[-1]})"
    return _modulo(*texts) if symbol == "mod" else _formula(expression, texts)


def _modulo(number: str, modulus: str) -> str:
    """The text of a remainder that is never negative, for operands that Storm does not take for integers."""
    return f"({number} - {modulus} * floor({number} / {modulus}))"


def _formula(expression: Expression, operands: Sequence[str]) -> str:
    """The expression's own operator, applied to the texts of its operands."""
    symbol = expression.operator
    if symbol == "literal":
        return _literal(expression.value, expression.is_boolean)
    if symbol == "variable":
        return f"{PREFIX}{expression.value.name}"
    if symbol == "parameter":
        return f"{PREFIX}{expression.value}"
    if symbol in ("!", "negative"):
        return f"({'!' if symbol == '!' else '-'}{operands[0]})"
    if symbol.isalpha():
        return f"{symbol}({', '.join(operands)})"
    # A long chain of one operator keeps only its outer parentheses, or it would overflow Storm's stack.
    if symbol == "?":
        condition, then, otherwise = operands
        is_chain = expression.operands[2].operator == symbol
        return f"({condition} ? {then} : {otherwise[1:-1] if is_chain else otherwise})"
    left, right = operands
    if symbol in COMPARISONS and expression.operands[0].is_boolean:
        # Storm loses the parentheses around an equation of truth values, so `a = b` becomes `a ? b : !b`.
        condition = left if symbol == "=" else f"(!{left})"
        return f"({condition} ? {right} : (!{right}))"
    is_chain = expression.operands[0].operator == symbol and symbol not in COMPARISONS
    return f"({left[1:-1] if is_chain else left} {symbol} {right})"


def _literal(value: ExactValue, is_boolean: bool = False) -> str:
    """A truth value or a fraction. Any other value gets a stand-in, which `building` notices if used."""
    if is_boolean or isinstance(value, bool):
        return "true" if value is True else "false"
    if not isinstance(value, int | Fraction):
        value = Fraction(float(value)) if getattr(value, "is_real", False) else 1
    if isinstance(value, int) and value.bit_length() < 63:
        return str(value) if value >= 0 else f"({value})"
    # Storm's integers have 64 bits, but with a decimal point a number may have any length.
    return f"({value.numerator}.0 / {value.denominator}.0)"


def _fits_table(expression: Expression) -> bool:
    """Whether the expression's variables have few enough combinations of values."""
    return math.prod(high - low + 1 for _, low, high in expression.variables) <= MAX_TABLE_SIZE


def _table(expression: Expression) -> str:
    """The expression's exact value for all values of its variables, as nested conditions."""
    variables = sorted(expression.variables)
    grid = np.meshgrid(*(_range_of(variable) for variable in variables), indexing="ij")
    columns = {variable.name: axis.ravel() for variable, axis in zip(variables, grid, strict=True)}
    codes, values = values_in_states(expression, columns, np.arange(grid[0].size))
    texts = [_literal(value, expression.is_boolean) for value in values]

    def halved(block: np.ndarray, ranges: Sequence[ProgramVariable]) -> str:
        """The text that picks a block's entry by halving the range of one variable after another.

        The block has an axis for each of `ranges`, and its entries are positions in `texts`.
        """
        if block.min() == block.max():
            return texts[int(block.min())]
        (name, low, high), *others = ranges
        if (block == block[0]).all():
            # The first variable makes no difference here.
            return halved(block[0], others)
        middle = low + len(block) // 2
        condition = f"(!{PREFIX}{name})" if isinstance(low, bool) else f"{PREFIX}{name} < {_literal(middle)}"
        below = halved(block[: middle - low], [ProgramVariable(name, low, middle - 1), *others])
        above = halved(block[middle - low :], [ProgramVariable(name, middle, high), *others])
        return f"({condition} ? {below} : {above})"

    return halved(codes.reshape(grid[0].shape), variables)


def _range_of(variable: ProgramVariable) -> np.ndarray:
    """All the values of a variable, as whole numbers or as truth values."""
    return np.arange(variable.low, variable.high + 1).astype(type(variable.low))
