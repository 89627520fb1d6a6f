"""Projection equations as a Python module that needs only the standard library.

A *projection equation* gives a test's prediction as a combination of the core tests' predictions, at the
histories with one *memory* (one way to end). A whole *rule* has the equations to update those at each step.

Users' names enter the module only as string literals, so no name can run as code. The functions here
return source text.
"""

import itertools
from collections.abc import Iterable

from flint import fmpq, fmpq_mpoly, fmpz

from exactpsr.algebra.sparse import Scalar
from exactpsr.model.memory import Memory
from exactpsr.model.predictions import prediction
from exactpsr.model.psr import PredictiveModel
from exactpsr.projection.equations import Projection, Projections
from exactpsr.verification.bounds.figures import at_most

# Python refuses a decimal literal of over 4,300 digits, or about 14,000 bits, but not a hexadecimal one.
_MOST_DECIMAL_BITS = 10_000

_HEAD = '''"""Exact projection equations, written by exactpsr. A test is its names with spaces between."""

from fractions import Fraction
from functools import cache

EMPTY = "\\u03b5"
'''

_PARAMETERS_AS_FRACTIONS = "    parameters = {name: Fraction(value) for name, value in parameters.items()}"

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
    longer = {test: step if test == EMPTY else f"{step} {test}" for test in CORE_TESTS[following]}
    known = equations(**parameters)[memory]  # a large rule leaves out the tests that cannot succeed
    joint = {
        test: predict(whole, predictions, memory, **parameters) if whole in known else 0
        for test, whole in longer.items()
    }
    return chance, (following, {test: value / chance for test, value in joint.items()})
'''


def equations_python(projections: Projections) -> str:
    """The module's source: `equations` and `predict`, and for a whole rule `initial_state` and `update`."""
    lines = [
        _HEAD,
        "",
        "@cache",
        "def equations(**parameters):",
        '    """By memory and test, the coefficient of each other test. Comments say where it holds."""',
    ]
    if projections.psr.system.parameters:
        lines.append(_PARAMETERS_AS_FRACTIONS)
    lines.append("    return {")
    for memory, items in itertools.groupby(projections.items, lambda item: item.memory):
        lines += [f"        {memory!a}: {{", *map(_equation_line, items), "        },"]
    lines += ["    }", _PREDICT]
    return "\n".join(lines) + (_rule(projections.psr) if projections.is_rule else "")


def _equation_line(item: Projection) -> str:
    """One entry of the table of equations, with a comment on where it holds."""
    terms = _mapping((str(test), _number(value)) for test, value in item.terms.items())
    where = "every hidden state" if item.in_every_state else "possible histories"
    within = f", to within {at_most(item.bound)}" if item.bound else ""
    return f"            {str(item.test)!a}: {terms},  # {where}{within}"


def _rule(psr: PredictiveModel) -> str:
    """The source of the tables of memories, `initial_state` and `update`."""
    name, spell = psr.scheme.name, psr.alphabet.spell

    def next_memories(memory: Memory) -> dict[str, str]:
        """The name of the next memory for each step that can occur. A `letter` is a step's number."""
        following = psr.scheme.following(memory)
        return {spell((letter,)): name(following[letter]) for letter in psr.possible_letters(memory)}

    core_tests = {name(memory): list(map(spell, block.tests)) for memory, block in psr.blocks.items()}
    next_memory = {name(memory): next_memories(memory) for memory in psr.blocks}
    first = psr.scheme.locate(())  # the memory of the empty history
    start = _mapping((spell(test), _number(prediction(psr.system, test))) for test in psr.blocks[first].tests)
    lines = [
        f"\n\nCORE_TESTS = {core_tests!a}",
        f"NEXT_MEMORY = {next_memory!a}",
        "\n\ndef initial_state(**parameters):",
        _PARAMETERS_AS_FRACTIONS,
        f"    return {name(first)!a}, {start}\n",
    ]
    return "\n".join(lines) + _UPDATE


def _mapping(pairs: Iterable[tuple[str, str]]) -> str:
    """The source of a dict, from its keys and the source of its values."""
    return "{" + ", ".join(f"{key!a}: {code}" for key, code in pairs) + "}"


def _integer(value: fmpz) -> str:
    """A literal of any length."""
    return str(value) if value.bit_length() < _MOST_DECIMAL_BITS else hex(int(value))


def _number(value: Scalar) -> str:
    """A `Fraction`, or a quotient of polynomials in the dict `parameters`."""
    if isinstance(value, fmpq):
        parts = [value.p] if value.q == 1 else [value.p, value.q]
        return f"Fraction({', '.join(map(_integer, parts))})"
    above = _polynomial(value.numerator)
    return above if value.denominator.is_one() else f"{above} / {_polynomial(value.denominator)}"


def _polynomial(polynomial: fmpq_mpoly) -> str:
    """A polynomial in the dict `parameters`."""
    names, terms = polynomial.context().names(), []
    for powers, coefficient in polynomial.terms():
        used = ((name, power) for name, power in zip(names, powers, strict=True) if power)
        factors = [f"parameters[{name!a}]" + (f" ** {power}" if power > 1 else "") for name, power in used]
        if coefficient != 1 or not factors:
            factors.insert(0, _number(coefficient))
        terms.append(" * ".join(factors))
    # A list keeps a long sum from nesting too deeply for Python's compiler.
    return f"sum([{', '.join(terms)}])"
