"""The grammar of the PRISM language: `parse` turns a text into records of its statements.

Names are not looked up here, and types are not checked. `program.py` does both, and reuses these records.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, NoReturn, TypeVar

from exactpsr.builders.numbers.numerals import read_numeral
from exactpsr.errors import ModelError
from exactpsr.formats.prism.expressions import Expression, literal
from exactpsr.formats.prism.tables import require_readable_type

_Item = TypeVar("_Item")

# A comment matches no group, and is dropped. In `0..5` the first dot is not part of the number.
_TOKEN = re.compile(
    r"""//.*
    | (?P<number> (?: [0-9]*\.[0-9]+ | [0-9]+ (?:\.(?!\.))? ) (?:[eE][-+]?[0-9]+)? )
    | (?P<name> [A-Za-z_][A-Za-z_0-9]* )
    | (?P<string> "[^"]+" )
    | (?P<sign> <=> | => | -> | <= | >= | != | \.\. | \S )""",
    re.VERBOSE,
)
_OLD_MODEL_TYPES = {"probabilistic": "dtmc", "nondeterministic": "mdp", "stochastic": "ctmc"}
_MODEL_TYPES = ("dtmc", "mdp", "pomdp", "ctmc", "ctmdp", "ma", "pta", "popta", "smg", *_OLD_MODEL_TYPES)
# From the loosest to the tightest. `?` is looser than all, and a minus sign tighter. `%` is Storm's `mod`.
_LEVELS = ("=>", "<=>", "|", "&", "= !=", "< <= > >=", "+ -", "* /", "^ %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
# The operator of an `Expression`, where it is not the symbol itself.
_SYNONYMS = {"<=>": "=", "^": "pow", "%": "mod"}
_ARGUMENT_COUNTS = {"floor": 1, "ceil": 1, "round": 1, "pow": 2, "mod": 2, "log": 2}


class Definition(NamedTuple):
    """`formula name = body;` or `const kind name = body;`. An undefined constant has no body."""

    # "formula", "int", "double" or "bool".
    kind: str
    name: str
    body: Expression | None
    line: int


class Declaration(NamedTuple):
    """`name : [low..high] init initial;`. Without an initial value, the variable starts at `default`."""

    name: str
    low: Expression
    high: Expression
    default: Expression
    initial: Expression | None
    line: int


class Branch(NamedTuple):
    """`probability : (x'=…) & (y'=…)`, one outcome of a command. `assignments` holds the new values."""

    probability: Expression
    assignments: dict[str, Expression]


class Command(NamedTuple):
    """`[action] guard -> branch + branch;`, where the action may be empty."""

    action: str
    guard: Expression
    branches: list[Branch]
    line: int


class Module(NamedTuple):
    """A module that is written out, or a copy of another: `module name = base [old=new, …] endmodule`."""

    name: str
    declarations: list[Declaration]
    commands: list[Command]
    base: str | None
    renaming: dict[str, str]
    line: int


class RewardItem(NamedTuple):
    """`[action] guard : amount;`. A state's reward has the action None."""

    action: str | None
    guard: Expression
    amount: Expression
    line: int


class NamedExpression(NamedTuple):
    """An observable, or the condition between `init` and `endinit`."""

    name: str
    body: Expression
    line: int


@dataclass
class ProgramText:
    """The statements of a program, sorted by kind. Labels do not affect the model, and are left out."""

    model_type: str | None = None
    definitions: list[Definition] = field(default_factory=list)
    global_declarations: list[Declaration] = field(default_factory=list)
    modules: list[Module] = field(default_factory=list)
    observables: list[NamedExpression] = field(default_factory=list)
    # A reward structure without a name is called by its position, from 1.
    rewards: dict[str, list[RewardItem]] = field(default_factory=dict)
    initial_states: NamedExpression | None = None


class _Token(NamedTuple):
    # The group of `_TOKEN` that matched, or "end" after the last one.
    kind: str
    text: str
    line: int
    column: int


def parse(text: str) -> ProgramText:
    """The statements of a PRISM program. A syntax error is refused with its line and column."""
    return _ProgramParser(text).program()


class _ProgramParser:
    """A recursive-descent parser, in which each method reads the construct that it is named for.

    A keyword or bracket that opens the construct has been read already.
    """

    def __init__(self, text: str) -> None:
        lines = text.rstrip().split("\n")
        self.tokens = [
            _Token(match.lastgroup, match[0], number, match.start() + 1)
            for number, line in enumerate(lines, 1)
            for match in _TOKEN.finditer(line)
            if match.lastgroup
        ]
        self.tokens.append(_Token("end", "", len(lines), len(lines[-1]) + 1))
        self.position = 0

    def program(self) -> ProgramText:
        program = ProgramText()
        while self.token.kind != "end":
            line = self.token.line
            if program.model_type is None and (word := self.take(*_MODEL_TYPES)):
                program.model_type = _OLD_MODEL_TYPES.get(word, word).upper()
                require_readable_type(program.model_type)
            elif self.take("const"):
                program.definitions.append(self.definition(self.take("int", "double", "bool") or "int"))
            elif word := self.take("formula", "rate", "prob"):
                # `rate` and `prob` are old words for `const double`.
                program.definitions.append(self.definition(word if word == "formula" else "double"))
            elif self.take("global"):
                program.global_declarations.append(self.declaration())
            elif self.take("module"):
                program.modules.append(self.module())
            elif self.take("observables"):
                names = self.separated(self.reference, ",")
                program.observables += [NamedExpression(name.value, name, name.line) for name in names]
                self.expect("endobservables")
            elif self.take("observable"):
                program.observables.append(NamedExpression(self.string(), self.body(), line))
            elif self.take("label"):
                self.string()
                self.body()
            elif self.take("rewards"):
                name = self.string() if self.token.kind == "string" else str(len(program.rewards) + 1)
                if name in program.rewards:
                    raise ModelError(f"line {line}: there are already rewards called {name!r:.60}")
                program.rewards[name] = self.reward_items()
            elif program.initial_states is None and self.take("init"):
                program.initial_states = NamedExpression("init", self.expression_before("endinit"), line)
            elif self.take("system"):
                raise ModelError(
                    f"line {line}: system … endsystem is not read. Without it, modules synchronise on the "
                    "actions that they share, so rename those on which they should not"
                )
            else:
                self.fail("a declaration" if program.model_type else "the model's type or a declaration")
        return program

    def definition(self, kind: str) -> Definition:
        line, name = self.token.line, self.name()
        is_undefined = kind != "formula" and self.take(";")
        return Definition(kind, name, None if is_undefined else self.body(), line)

    def body(self) -> Expression:
        """`= expression;`"""
        self.expect("=")
        return self.expression_before(";")

    def declaration(self) -> Declaration:
        line, name = self.token.line, self.name()
        self.expect(":")
        if self.take("bool"):
            low, high, default = literal(False), literal(True), literal(False)
        elif self.take("int"):
            # PRISM's integers have 32 bits.
            low, high, default = literal(-(2**31)), literal(2**31 - 1), literal(0)
        else:
            self.expect("[")
            low, high = self.expression_before(".."), self.expression_before("]")
            default = low
        initial = self.expression() if self.take("init") else None
        self.expect(";")
        return Declaration(name, low, high, default, initial, line)

    def module(self) -> Module:
        line, name = self.token.line, self.name()
        if self.take("="):
            base = self.name()
            self.expect("[")
            renaming = self.pairs(self.renamed, ",")
            self.expect("]")
            self.expect("endmodule")
            return Module(name, [], [], base, renaming, line)
        module = Module(name, [], [], None, {}, line)
        while not self.take("endmodule"):
            if self.take("["):
                module.commands.append(self.command())
            elif self.ahead(1) == ":":
                module.declarations.append(self.declaration())
            else:
                self.fail("a variable, a command or 'endmodule'")
        return module

    def renamed(self) -> tuple[str, str]:
        """`old = new`"""
        old = self.name()
        self.expect("=")
        return old, self.name()

    def command(self) -> Command:
        line = self.token.line
        command = Command(self.action(), self.expression_before("->"), self.separated(self.branch, "+"), line)
        self.expect(";")
        return command

    def action(self) -> str:
        """What follows `[`: a name or nothing, and `]`."""
        name = self.name() if self.token.kind == "name" else ""
        self.expect("]")
        return name

    def branch(self) -> Branch:
        # Without a probability, a branch begins with `(x'` or is just `true;`.
        is_certain = self.ahead(2) == "'" or (self.token.text == "true" and self.ahead(1) == ";")
        probability = literal(1) if is_certain else self.expression_before(":")
        return Branch(probability, {} if self.take("true") else self.pairs(self.assignment, "&"))

    def assignment(self) -> tuple[str, Expression]:
        self.expect("(")
        name = self.name()
        self.expect("'")
        self.expect("=")
        return name, self.expression_before(")")

    def reward_items(self) -> list[RewardItem]:
        items = []
        while not self.take("endrewards"):
            line, action = self.token.line, self.action() if self.take("[") else None
            items.append(RewardItem(action, self.expression_before(":"), self.expression_before(";"), line))
        return items

    def expression_before(self, sign: str) -> Expression:
        """An expression, and then this sign or keyword."""
        expression = self.expression()
        self.expect(sign)
        return expression

    def expression(self) -> Expression:
        line, condition = self.token.line, self.binary(0)
        if self.take("?"):
            return Expression("?", (condition, self.expression_before(":"), self.expression()), line=line)
        return condition

    def binary(self, loosest: int) -> Expression:
        """An expression whose operators have at least the precedence `loosest`, by precedence climbing."""
        left = self.operand()
        while (level := _PRECEDENCE.get(self.token.text, -1)) >= loosest:
            line, symbol = self.token.line, self.read("sign", "an operator")
            if symbol == "=>":
                # `a => b` is `!a | b`. It alone groups to the right.
                left = Expression("|", (Expression("!", (left,), line=line), self.binary(level)), line=line)
            else:
                left = Expression(_SYNONYMS.get(symbol, symbol), (left, self.binary(level + 1)), line=line)
            if symbol == self.token.text == "^":
                # PRISM's manual groups it to the left, and PRISM itself to the right.
                raise ModelError(f"line {line}: a^b^c is ambiguous: write (a^b)^c or a^(b^c)")
        return left

    def operand(self) -> Expression:
        """A constant, name, call or bracket, with any `!` or minus sign before it."""
        line = self.token.line
        if self.take("!"):
            # `!x=1` is `!(x=1)`, but `!a & b` is `(!a) & b`.
            return Expression("!", (self.binary(_PRECEDENCE["="]),), line=line)
        if self.take("-"):
            return Expression("negative", (self.operand(),), line=line)
        if self.take("("):
            return self.expression_before(")")
        if word := self.take("true", "false"):
            return literal(word == "true")
        if self.token.kind == "name":
            return self.call() if self.ahead(1) == "(" else self.reference()
        numeral = read_numeral(self.read("number", "an expression"))
        assert numeral is not None
        return literal(Fraction(int(numeral.number.p), int(numeral.number.q)))

    def call(self) -> Expression:
        """`f(a, b)` or `func(f, a, b)`. `min` and `max` become nested pairs, and `round` a `floor`."""
        line, function = self.token.line, self.name()
        self.expect("(")
        if function == "func":
            function = self.name()
            self.expect(",")
        first, *others = self.separated(self.expression, ",")
        self.expect(")")
        if function in ("min", "max"):
            for other in others:
                first = Expression(function, (first, other), line=line)
            return first
        if _ARGUMENT_COUNTS.get(function) != 1 + len(others):
            raise ModelError(
                f"line {line}: PRISM has no function {function:.60} of {1 + len(others)} arguments"
            )
        if function == "round":
            function, first = "floor", Expression("+", (first, literal(Fraction(1, 2))), line=line)
        return Expression(function, (first, *others), line=line)

    def reference(self) -> Expression:
        """The name of a variable, constant or formula, as an expression."""
        line = self.token.line
        return Expression("name", value=self.name(), line=line)

    def name(self) -> str:
        return self.read("name", "a name")

    def string(self) -> str:
        return self.read("string", "a name in double quotes").strip('"')

    def separated(self, read_item: Callable[[], _Item], separator: str) -> list[_Item]:
        """One item or more, with the separator between them."""
        items = [read_item()]
        while self.take(separator):
            items.append(read_item())
        return items

    def pairs(self, read_pair: Callable[[], tuple[str, _Item]], separator: str) -> dict[str, _Item]:
        """One pair or more of a name and what it is given, as in a renaming. No name may occur twice."""
        line, pairs = self.token.line, self.separated(read_pair, separator)
        if len(dict(pairs)) < len(pairs):
            raise ModelError(f"line {line}: a name stands twice on the left of '='")
        return dict(pairs)

    @property
    def token(self) -> _Token:
        """The next token, which has not been read."""
        return self.tokens[self.position]

    def ahead(self, distance: int) -> str:
        """The text of a later token."""
        return self.tokens[min(self.position + distance, len(self.tokens) - 1)].text

    def read(self, kind: str, description: str) -> str:
        """The next token, which must be of this kind."""
        return self.take(self.token.text) if self.token.kind == kind else self.fail(description)

    def take(self, *texts: str) -> str:
        """The next token if it is one of these. Otherwise nothing is read, and the result is empty."""
        text = self.token.text
        if text not in texts:
            return ""
        self.position += 1
        return text

    def expect(self, text: str) -> None:
        """Read the next token, which must be this one."""
        if not self.take(text):
            self.fail(repr(text))

    def fail(self, wanted: str) -> NoReturn:
        """Refuse the next token."""
        _, text, line, column = self.token
        found = f"{text!r:.60}" if text else "the end of the file"
        raise ModelError(f"line {line}, column {column}: expected {wanted}, but found {found}")
