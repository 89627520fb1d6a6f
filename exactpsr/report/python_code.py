"""Projection equations as a Python module that needs only the standard library.

Users' names enter it only as string literals.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from flint import fmpq, fmpq_mpoly, fmpz

from exactpsr.algebra.sparse import Scalar
from exactpsr.model.predictions import prediction

if TYPE_CHECKING:
    from exactpsr.projection.equations import Projections

_HEAD = '''"""Exact projection equations, written by exactpsr. A test is its names with spaces between."""

from fractions import Fraction
from functools import cache

EMPTY = "\\u03b5"
'''

_PREDICT = '''

def predict(test, predictions, memory=EMPTY, /, **parameters):
    """The prediction of a test that has an equation, from a map of tests to their predictions."""
    terms = equations(**parameters)[memory][test]
    return sum((c * (1 if other == EMPTY else predictions[other]) for other, c in terms.items()), Fraction(0))
'''

_UPDATE = '''

def update(state, action, observation, /, **parameters):
    """The step's probability, and the state after it. A state is a memory and its core predictions."""
    memory, predictions = state
    step = f"{action} {observation}"
    possible = step in NEXT_MEMORY[memory]
    chance = predict(step, predictions, memory, **parameters) if possible else 0
    if not chance:
        return Fraction(0), None
    following = NEXT_MEMORY[memory][step]
    joint = {
        test: predict(step if test == EMPTY else f"{step} {test}", predictions, memory, **parameters)
        for test in CORE_TESTS[following]
    }
    return chance, (following, {test: value / chance for test, value in joint.items()})
'''


def equations_python(projections: Projections) -> str:
    psr = projections.psr
    symbolic = bool(psr.system.parameters)
    by_memory: dict[str, list[str]] = {}
    for item in projections.items:
        terms = _mapping((str(test), _number(value)) for test, value in item.terms.items())
        states = "every hidden state" if item.in_every_state else "possible histories"
        by_memory.setdefault(item.memory, []).append(f"            {str(item.test)!a}: {terms},  # {states}")
    lines = [
        _HEAD,
        "",
        "@cache",
        "def equations(**parameters):",
        '    """By memory and test, the coefficient of each other test. Comments say where it holds."""',
        *(
            ["    parameters = {name: Fraction(value) for name, value in parameters.items()}"]
            if symbolic
            else []
        ),
        "    return {",
        *(
            line
            for name, rows in by_memory.items()
            for line in (f"        {name!a}: {{", *rows, "        },")
        ),
        "    }",
    ]
    return "\n".join(lines) + "\n" + _PREDICT + (_rule(projections) if projections.is_rule else "")


def _rule(projections: Projections) -> str:
    psr, name = projections.psr, projections.psr.scheme.name
    first, spell = psr.scheme.locate(()), psr.alphabet.spell
    start = _mapping((spell(test), _number(prediction(psr.system, test))) for test in psr.blocks[first].tests)
    core = _mapping(
        (name(memory), ascii(list(map(spell, block.tests)))) for memory, block in psr.blocks.items()
    )
    following = _mapping(
        (
            name(memory),
            _mapping(
                (spell((step,)), ascii(name(psr.scheme.following(memory)[step])))
                for step in psr.possible_letters(memory)
            ),
        )
        for memory in psr.blocks
    )
    lines = [
        f"\n\nCORE_TESTS = {core}",
        f"NEXT_MEMORY = {following}",
        "\n\ndef initial_state(**parameters):",
        "    parameters = {name: Fraction(value) for name, value in parameters.items()}",
        f"    return {name(first)!a}, {start}\n",
    ]
    return "\n".join(lines) + _UPDATE


def _mapping(pairs: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{key!a}: {code}" for key, code in pairs) + "}"


def _integer(value: fmpz) -> str:
    # Python refuses a decimal literal of over 4,300 digits, but not a hexadecimal one.
    return str(value) if value.bit_length() < 10_000 else hex(int(value))


def _number(value: Scalar) -> str:
    if isinstance(value, fmpq):
        return (
            f"Fraction({_integer(value.p)}, {_integer(value.q)})"
            if value.q != 1
            else f"Fraction({_integer(value.p)})"
        )
    above = _polynomial(value.numerator)
    return above if value.denominator.is_one() else f"{above} / {_polynomial(value.denominator)}"


def _polynomial(polynomial: fmpq_mpoly) -> str:
    names, terms = polynomial.context().names(), []
    for powers, coefficient in polynomial.terms():
        used = ((name, power) for name, power in zip(names, powers, strict=True) if power)
        factors = [f"parameters[{name!a}]" + f" ** {power}" * (power > 1) for name, power in used]
        terms.append(
            " * ".join(factors if factors and coefficient == 1 else [_number(coefficient), *factors])
        )
    # A list keeps a long sum from nesting too deeply for Python's compiler.
    return f"sum([{', '.join(terms)}])"
