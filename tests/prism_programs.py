"""Small random PRISM programs, each with the meaning that PRISM's manual gives it, found by brute force."""

import itertools
import math
import operator
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

RANGES = {"x": range(-2, 3), "y": range(4), "z": range(4), "b": (False, True)}
# From the loosest to the tightest, as in the manual.
LEVELS = ["?", "=>", "<=>", "|", "&", "!", "= !=", "< <= > >=", "+ -", "* /", "^", "minus", "atom"]
LEVEL = {symbol: level for level, symbols in enumerate(LEVELS) for symbol in symbols.split()}
MEANINGS = {
    "=>": lambda a, b: b or not a,
    "<=>": operator.eq,
    "|": operator.or_,
    "&": operator.and_,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: Fraction(a) / b,
    "^": operator.pow,
    "pow": lambda a, b: Fraction(a) ** b,
    "min": min,
    "max": max,
    "mod": operator.mod,
    "floor": math.floor,
    "ceil": math.ceil,
    "round": lambda a: math.floor(a + Fraction(1, 2)),
}


class Term(NamedTuple):
    """An expression's text, with no more parentheses than it needs, and its value `at` a state."""

    text: str
    at: object
    level: int = LEVEL["atom"]

    def inside(self, level):
        return self.text if self.level >= level else f"({self.text})"


def number(text):
    value = Fraction(text) if "." in str(text) else int(text)
    return Term(str(text), lambda _: value, LEVEL["minus" if value < 0 else "atom"])


def name(text):
    return Term(text, lambda state: state[text])


def infix(left, symbol, right):
    level = LEVEL[symbol]
    left_level, right_level = {"=>": (level + 1, level), "^": (level + 1, level + 1)}.get(
        symbol, (level, level + 1)
    )
    text = f"{left.inside(left_level)} {symbol} {right.inside(right_level)}"
    return Term(text, lambda state: MEANINGS[symbol](left.at(state), right.at(state)), level)


def call(function, *arguments):
    text = f"{function}({', '.join(argument.text for argument in arguments)})"
    return Term(text, lambda state: MEANINGS[function](*(argument.at(state) for argument in arguments)))


def either(condition, then, otherwise):
    text = f"{condition.inside(1)} ? {then.inside(1)} : {otherwise.text}"
    return Term(text, lambda state: (then if condition.at(state) else otherwise).at(state), 0)


def prefix(symbol, operand):
    level, meaning = (LEVEL["!"], operator.not_) if symbol == "!" else (LEVEL["minus"], operator.neg)
    return Term(symbol + operand.inside(level), lambda state: meaning(operand.at(state)), level)


class Terms:
    """Random expressions of each type, in three variables, the constants N and c, and the formula f."""

    def __init__(self, random):
        self.random, self.choice = random, random.choice
        self.leaves = [name("x"), name("y"), name("x"), name("y"), Term("N", lambda _: 3)]
        # The constant p is left open while the program is built, and then set to 1/2.
        self.uses_p = random.random() < 0.25
        self.formula = self.whole(2)
        self.leaves.append(Term("f", self.formula.at))

    def whole(self, depth):
        if depth <= 0:
            return self.choice([*self.leaves, number(self.random.randint(-3, 3))])
        deeper = lambda: self.whole(depth - self.choice((1, 1, 2)))  # noqa: E731
        return self.choice(
            [
                lambda: infix(deeper(), self.choice("+-*"), deeper()),
                lambda: prefix("-", deeper()),
                lambda: infix(deeper(), "^", number(2)),
                lambda: call("mod", deeper(), self.choice([number(2), number(3), self.positive()])),
                lambda: call(self.choice(("min", "max")), deeper(), deeper(), deeper()),
                lambda: call(self.choice(("floor", "ceil", "round")), self.real(depth - 1)),
                lambda: either(self.truth(depth - 1), deeper(), deeper()),
            ]
        )()

    def positive(self):
        return infix(name("y"), "+", number(self.choice((1, 2))))

    def real(self, depth):
        decimal = self.choice(
            [Term("c", lambda _: Fraction(1, 10)), *map(number, ("0.1", "0.3", "-0.2", "1.5"))]
        )
        if depth <= 0:
            return self.choice(
                [decimal, infix(self.whole(0), "*", decimal), infix(self.whole(0), "/", number(10))]
            )
        return self.choice(
            [
                lambda: infix(self.real(depth - 1), self.choice("+-*"), self.real(depth - 1)),
                lambda: infix(self.real(depth - 1), "*", number(10)),
                lambda: infix(
                    self.whole(depth - 1), "/", self.choice([number(-2), decimal, self.positive()])
                ),
                lambda: call("pow", decimal, name("x")),
                lambda: call(self.choice(("min", "max")), self.real(depth - 1), self.whole(depth - 1)),
                lambda: either(self.truth(depth - 1), self.real(depth - 1), self.whole(depth - 1)),
            ]
        )()

    def truth(self, depth):
        comparison = self.choice(("=", "!=", "<", "<=", ">", ">="))
        options = [
            lambda: name("b"),
            lambda: infix(self.whole(depth), comparison, self.whole(depth - 1)),
            lambda: infix(self.real(depth), comparison, self.real(depth - 1)),
        ]
        if depth > 0:
            connective = self.choice(("&", "|", "=>", "=>", "<=>", "=", "!="))
            options += 2 * [lambda: infix(self.truth(depth - 1), connective, self.truth(depth - 1))]
            options.append(lambda: prefix("!", self.truth(depth - 1)))
        return self.choice(options)()

    def probability(self):
        return self.choice(
            [
                lambda: number("0.3"),
                lambda: call("pow", self.choice([number(2), number("1.5")]), prefix("-", name("y"))),
                lambda: infix(call("mod", self.whole(1), number(3)), "/", number(2)),
                lambda: call("min", number(1), call("max", number(0), self.real(2))),
                lambda: infix(number(1), "/", self.positive()),
            ]
        )()

    def value_of(self, variable):
        if variable == "b":
            return self.truth(1)
        values = RANGES[variable]
        return infix(call("mod", self.whole(2), number(len(values))), "+", number(values[0]))

    def command(self, actions, variables):
        chance = (
            infix(Term("p", lambda _: Fraction(1, 2)), "*", self.probability())
            if self.uses_p
            else self.probability()
        )
        updates = [
            (each, {v: self.value_of(v) for v in variables if self.random.random() < 0.7})
            for each in (chance, infix(number(1), "-", chance))
        ]
        return self.choice(actions), self.truth(2), updates


class RandomProgram:
    """A module `main`, a module `left` that synchronises with it on `go`, and a renamed copy of `left`."""

    def __init__(self, random):
        terms = self.terms = Terms(random)
        self.kind = random.choice(("dtmc", "mdp", "pomdp"))
        self.main = [terms.command([action], "xb") for action in ("go", "solo", "")]
        self.left = [terms.command([action], "y") for action in ("go", "hop")]
        self.start = random.choice([None, None, infix(terms.truth(1), "|", infix(name("x"), "=", number(0)))])
        self.observables = {"b": name("b"), "level": terms.real(1), "y": terms.truth(1)}
        self.rewards = [(action, terms.truth(1), terms.real(2)) for action in (None, None, "", "go", "skip")]

    def __str__(self):
        def commands(module):
            for action, guard, updates in module:
                changes = (" & ".join(f"({v}'={t.text})" for v, t in new.items()) for _, new in updates)
                body = " + ".join(
                    f"{p.text} : {new or 'true'}" for (p, _), new in zip(updates, changes, strict=True)
                )
                yield f"  [{action}] {guard.text} -> {body};"

        lines = [self.kind, "const N = 3; const double c = 1/10; const double p;", "global b : bool;"]
        lines += ["module main x : [-2..N-1];", *commands(self.main), "endmodule"]
        lines += ["module left y : [0..N];", *commands(self.left), "endmodule"]
        lines += [
            "module right = left [y=z, hop=skip] endmodule",
            f"formula f = {self.terms.formula.text};",
            "rewards",
        ]
        lines += [f"  {'' if a is None else f'[{a}]'} {g.text} : {r.text};" for a, g, r in self.rewards]
        lines.append("endrewards")
        if self.start:
            lines.append(f"init z = 0 & ({self.start.text}) endinit")
        if self.kind == "pomdp":
            lines.append("observables b endobservables")
            lines += [f'observable "{n}" = {self.observables[n].text};' for n in ("level", "y")]
        return "\n".join(lines)

    def starts(self):
        states = [dict(zip(RANGES, values, strict=True)) for values in itertools.product(*RANGES.values())]
        return [s for s in states if s["z"] == 0 and self.start.at(s)] if self.start else states[:1]

    def choices(self, state):
        """For each action that is enabled, the probability of each set of changes."""
        enabled = {}
        copy = {"y": "z", "hop": "skip"}
        for module, renaming in ((self.main, {}), (self.left, {}), (self.left, copy)):
            view = {variable: state[renaming.get(variable, variable)] for variable in state}
            for action, guard, updates in module:
                outcomes = [
                    (chance.at(view), {renaming.get(v, v): term.at(view) for v, term in new.items()})
                    for chance, new in updates
                ]
                enabled.setdefault(renaming.get(action, action), []).append(
                    outcomes if guard.at(view) else None
                )
        return {
            action: [
                (math.prod(chance for chance, _ in joint), {v: x for _, new in joint for v, x in new.items()})
                for joint in itertools.product(*parts)
            ]
            for action, parts in enabled.items()
            if all(parts)
        }

    def reward(self, state, action):
        return sum(amount.at(state) for a, guard, amount in self.rewards if a == action and guard.at(state))

    def steps(self, state):
        """For each of exactpsr's actions that the state has, its reward and the chance of each next state."""
        choices, steps = self.choices(state), {}
        share = Fraction(1, len(choices)) if self.kind == "dtmc" and choices else 1
        for action, outcomes in (choices or {"deadlock": [(1, {})]}).items():
            label = "step" if self.kind == "dtmc" else action.replace("deadlock", "") or "unlabelled"
            reward, chances = steps.get(label, (self.reward(state, None), Counter()))
            for chance, changes in outcomes:
                chances[spelled(state | changes)] += share * chance
            steps[label] = (reward + share * self.reward(state, action), +chances)
        return steps

    def observation(self, state):
        return spelled(
            {n: t.at(state) for n, t in self.observables.items()} if self.kind == "pomdp" else state
        )


def spelled(values):
    return "&".join(f"{key}={str(values[key]).lower()}" for key in sorted(values))


STATES = {
    spelled(state): state
    for state in (dict(zip(RANGES, values, strict=True)) for values in itertools.product(*RANGES.values()))
}
