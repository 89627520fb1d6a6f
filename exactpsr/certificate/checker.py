"""The reference checker: `python -I -S checker.py FILE` says what a certificate proves, or refuses it.

proofs/specification.md states each rule under the name that it has here, and proofs/soundness.md proves that
the rules imply the claims. This file searches for nothing and trusts nothing in a certificate. It needs only
the standard library, and SymPy for a model with parameters.

| Part | Holds |
|---|---|
| 1 | refusals, and the shapes of JSON values |
| 2 | sparse vectors and matrices |
| 3 | `Model`: reading a model, and the arithmetic on it. The fast checker replaces that arithmetic |
| 4 | ranks and memories, which every certificate about one model claims |
| 5 | the further claims about one model, which `FURTHER_CLAIMS` lists |
| 6 | claims about two models |
| 7 | the value of a controller |
| 8 | windows, and predictive states |
| 9 | the entry points: `check`, which looks up each kind's rules in `KINDS`, and the command line |

To audit a rank or a memory, read parts 1 to 4, `check_analysis` and `check`. Those claims come down to three
methods of `Model`: `walk` gives an exact vector, `invariant` an upper bound, and `independent` a lower bound.

These terms are used throughout. Parts 4, 7 and 8 each begin with terms of their own.

- A *step* is an action a and the observation o that follows it.
- A *model* is a start row b, a matrix G[a,o] for each step, and a final column f. In a POMDP, G[a,o][s,s'] is
  the chance that a leads from the state s to s' and shows o, and f is all ones. In a PSR, entries may be
  negative. For a sequence of steps w, G[w] is the product of their matrices, and ε is the empty sequence.
- A *history* h is a sequence of past steps, with the row x(h) = b G[h]. A *test* t is a sequence of future
  steps, with the *outcome vector* u(t) = G[t] f. So x(h) u(t) is the probability of h followed by t, and
  x(h) u(t) / x(h) f is the *prediction* of t after h. A *word* is a history or a test.
- A word may have a *root*. The history `[s] go left` begins in the state s, in place of b. The test
  `go left [a]` ends in the expected reward of the action a, in place of f.
- A *suffix* is the last few names of a history, such as `left go right`. Its length counts names, not steps.
- The *rank* of some histories is that of the matrix of their products x(h) u(t) with all tests.
- k histories and k tests form a *minor* if their k × k products are an invertible matrix modulo a prime. The
  matrix is then invertible exactly too, so the rank is at least k.
- A *space* is a subspace, given by a basis. One that contains the vectors of all the histories in question
  shows that their rank is at most its dimension.
- A model may have *parameters*, which are symbols in its entries. Its claims are then *generic*: they are
  about its entries as rational functions, and may fail at special values.
"""

from __future__ import annotations

import gzip
import itertools
import json
import math
import operator
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

FORMAT, VERSION = "exactpsr-certificate", 2
# Stands before the first name of a history, so that a suffix can say that nothing came before it.
START = "(start)"

# The provisos: what a verdict may have to assume. `proviso_of` finds them in a verdict.
IF_PROBABILITIES = "if all predictions lie from 0 to 1"
IF_BOUNDED = "if all predictions lie from 0 to 1 and the expected rewards are bounded"
IF_POMDP = "wherever the parameters make the model a POMDP, and no number in the certificate has a pole"

# The limits of the format. They are part of the specification, so a change to one changes what is accepted.
# A product of two residues is below 2^40, so that the fast checker can add thousands exactly in floats.
PRIME_LIMIT = 2**20
# Each of these keeps one short numeral in a certificate from asking for unbounded time or memory.
MAX_PARAMETERS = 64
EXPONENT_LIMIT = 10**4
MAX_POINT_CHARACTERS = 20
MAX_SUFFIX_LENGTH = 64
MAX_HORIZON = 10**6
MAX_SQUARINGS, MAX_FIXED_POINT_BITS = 64, 10**4
# A distance rounds the model's entries to multiples of 1 / GRID, which is far finer than any float candidate.
GRID = 2**128

# The longest equation, and the longest number, that a verdict quotes. It stays a few lines of a terminal.
MAX_QUOTED_EQUATION, QUOTED_NUMBER_LIMIT = 400, 100

Json = Any  # a part of the certificate whose shape has not been checked yet
Number = Any  # a fraction, or a rational function of the parameters
Vector = dict[int, Number]  # the non-zero entries, by position
Matrix = dict[int, Vector]  # the non-zero rows, by position
Space = Matrix  # an echelon basis: each row is stored under its pivot, where it is 1 and the others are 0
Polynomial = dict[tuple[int, ...], Number]  # the coefficients, by the exponents of the parameters
Names = tuple[str, ...]  # a step or a suffix; a suffix begins with START if it is a whole history
Word = Any  # a history or a test, which only `Model` looks into
Terms = list[tuple[Json, Number]]  # a combination of tests: each test as it is written, and its coefficient


# ----------------------------------------------------------------- 1. Refusals, and the shapes of JSON values


class RefusedError(Exception):
    """The certificate breaks the rule named `rule`."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule


class MalformedError(RefusedError):
    """The input is not a certificate at all."""


def require(condition: object, rule: str, failure: str) -> None:
    """Refuse the certificate unless it meets a rule on what it proves."""
    if not condition:
        raise RefusedError(rule, failure)


def expect(condition: object, rule: str, wanted: str) -> None:
    """Refuse the input as malformed unless it meets a rule on how a certificate is written."""
    if not condition:
        raise MalformedError(rule, f"expected {wanted}")


def require_same(claim: Json, truth: object, rule: str, what: str) -> None:
    """Refuse the certificate unless a claim is exactly what has been computed."""
    is_same = type(claim) is type(truth) and claim == truth  # in Python, True == 1 == 1.0
    require(is_same, rule, f"{what} should be {truth!a:.80}, not {claim!a:.80}")


def fields(record: Json, keys: str) -> list[Json]:
    """An object's values, in the order of `keys`. It may have no other key, so no claim goes unchecked."""
    expect(type(record) is dict and record.keys() == set(keys.split()), "keys", f"an object with: {keys}")
    return [record[key] for key in keys.split()]


def top_level(certificate: Json, keys: str) -> list[Json]:
    """The values of a certificate at `keys`. Besides those it has exactly the three that `kind_of` reads."""
    return fields(certificate, f"format version kind {keys}")[3:]


def checked_list(items: Json, kind: type | None = None, length: int | None = None) -> Json:
    """The list itself, once its length and the type of its items are checked."""
    is_typed = type(items) is list and (kind is None or set(map(type, items)) <= {kind})
    expect(is_typed, "list-type", f"a list of {kind.__name__ if kind else 'items'}")
    expect(length in (None, len(items)), "list-length", f"a list of {length} items, not {len(items)}")
    return items


def checked_indices(items: Json, bound: int, length: int | None = None) -> Json:
    """The list itself, once its items are known to be whole numbers from 0 to `bound` − 1."""
    in_range = not checked_list(items, int, length) or (min(items) >= 0 and max(items) < bound)
    expect(in_range, "index-range", f"indices from 0 to {bound - 1}")
    return items


def name_indices(names: Json) -> dict[str, int]:
    """The index of each name in a list of states, actions or observations."""
    found = {name: index for index, name in enumerate(checked_list(names, str))}
    text = "".join(names)
    is_plain = text.isprintable() and " " not in text and found.keys().isdisjoint(("", "ε", START))
    expect(0 < len(found) == len(names) and is_plain, "names", "distinct, printable, unreserved names")
    return found


def spell(suffix: Names) -> str:
    """The text of a suffix or a sequence."""
    return " ".join(suffix) or "ε"


def steps_of(names: Names) -> list[Names]:
    """The names of a sequence, paired up as steps."""
    return list(zip(names[::2], names[1::2], strict=True))


def ends(suffix: Names) -> list[Names]:
    """The suffix and each shorter end of it, down to ε."""
    return [suffix[cut:] for cut in range(len(suffix) + 1)]


# ----------------------------------------------------------------------------- 2. Sparse vectors and matrices


def is_rational(number: Number) -> bool:
    """Whether a number is a fraction. One that was read is a rational function only if it is not constant."""
    return hasattr(number, "denominator")


def as_fraction(rational: Number) -> Fraction:
    """One of SymPy's rational numbers as Python's."""
    return Fraction(int(rational.numerator), int(rational.denominator))


def floor(fraction: Number) -> Number:
    """Round down. Unlike `math.floor`, this keeps the fast checker's numbers in their own types."""
    return fraction.numerator // fraction.denominator


def dot(left: Vector, right: Vector) -> Number:
    return sum(left[position] * right[position] for position in left.keys() & right.keys())


def norm(vector: Vector) -> Number:
    """The sum of the entries' absolute values."""
    return sum(map(abs, vector.values()))


def combine(terms: Iterable[tuple[Number, Vector]]) -> Vector:
    """The sum of factor × vector."""
    total: Vector = {}
    for factor, vector in terms:
        for position, value in vector.items():
            total[position] = factor * value + total.get(position, 0)
    return {position: value for position, value in total.items() if value}


def subtract(left: Vector, right: Vector) -> Vector:
    return combine([(1, left), (-1, right)])


def times(vector: Vector, matrix: Matrix) -> Vector:
    """The row vector `vector` times `matrix`."""
    return combine([(vector[row], matrix[row]) for row in vector.keys() & matrix.keys()])


def transposed(matrix: Matrix) -> Matrix:
    """The transpose, which has the matrix's non-zero columns as its rows."""
    columns: Matrix = defaultdict(dict)
    for row, vector in matrix.items():
        for column, value in vector.items():
            columns[column][row] = value
    return dict(columns)


def equal(left: Vector, right: Vector) -> bool:
    # `==` is quick, but misses a rational function that equals a fraction. Their difference is still zero.
    return left == right or (left.keys() == right.keys() and not any(left[i] - right[i] for i in left))


def contains(space: Space, vectors: Iterable[Vector]) -> bool:
    """Whether each vector lies in the space.

    Each basis row is 1 at its own pivot and 0 at the others. So the only combination of them that can equal a
    vector is the one whose coefficients are the vector's entries at the pivots.
    """
    return all(equal(times(vector, space), vector) for vector in vectors)


class CodedMatrix(NamedTuple):
    """A matrix as a certificate writes it: cell i holds `numbers[codes[i]]` at `(rows[i], columns[i])`."""

    numbers: list[Number]
    rows: list[int]
    columns: list[int]
    codes: list[int]

    def matrix(self, convert: Callable[[Number], Number] | None = None) -> Matrix:
        """The matrix, with `convert` applied to each number."""
        numbers = self.numbers if convert is None else list(map(convert, self.numbers))
        matrix: Matrix = defaultdict(dict)
        for row, column, code in zip(self.rows, self.columns, self.codes, strict=True):
            matrix[row][column] = numbers[code]
        return dict(matrix)

    def above(self, lower: CodedMatrix, first_row: int, new_column: Callable[[int], int]) -> CodedMatrix:
        """This matrix, and from `first_row` on the rows of `lower`, whose columns are renumbered."""
        return CodedMatrix(
            self.numbers + lower.numbers,
            self.rows + [first_row + row for row in lower.rows],
            self.columns + [new_column(column) for column in lower.columns],
            self.codes + [len(self.numbers) + code for code in lower.codes],
        )


class ActionTables(NamedTuple):
    """An action's matrices in factored form, which is much smaller than a matrix G[a,o] for each observation.

    The action takes a state s to an *arrival* j, which emits an observation and lies in the state
    `targets[j]`. So G[a,o][s,s'] is the sum of T[s,j] O[j,o] over the arrivals in s'. In most POMDPs the
    arrivals are just the states. More are needed where the observation also depends on the state that was
    left.
    """

    transitions: CodedMatrix  # T, states × arrivals
    emissions: CodedMatrix  # O, arrivals × observations
    targets: list[int]


# ----------------------------------------------------------------------------------------------- 3. The model


class Model:
    """A linear system (b, G, f) as a certificate gives it, with the arithmetic on it.

    Many methods take `forward`. It is true for histories, whose vectors x(h) = b G[h] grow from the start,
    and false for tests, whose vectors u(t) = G[t] f grow backwards from the final vector.
    """

    def __init__(self, record: Json) -> None:
        keys = "states actions observations parameters start final dynamics rewards"
        states, actions, observations, parameters, start, final, dynamics, rewards = fields(record, keys)
        self.states, self.actions, self.observations = map(name_indices, (states, actions, observations))
        self.size = len(states)
        self.parameters = checked_list(parameters, str)
        are_distinct_and_few = len(set(parameters)) == len(parameters) <= MAX_PARAMETERS
        expect(are_distinct_and_few, "parameters", f"at most {MAX_PARAMETERS} distinct parameters")
        self.rational = cache(self.read_rational)  # a certificate repeats a few numbers many times
        self.start, self.final = self.vector(start), self.vector(final)
        # For each action, the expected reward in each state.
        self.rewards = (
            [] if rewards is None else list(map(self.vector, checked_list(rewards, list, len(actions))))
        )
        self.dynamics = list(map(self.action_tables, checked_list(dynamics, dict, len(actions))))
        self.exact = self.operators(lambda number: number)  # `choose_modulus` adds `modular`, their residues
        self.trees: dict[bool, list[Word]] = {True: [], False: []}  # the listed sequences, by `forward`

    def read_rational(self, text: Json) -> Number:
        is_fraction = type(text) is str and re.fullmatch(r"-?[0-9]+(/[1-9][0-9]*)?", text)
        expect(is_fraction, "rational", "a fraction such as '17/20'")
        return self.fraction(text)

    def polynomial(self, terms: Json) -> Polynomial:
        """Read a list of terms, each of which is a coefficient and then an exponent for each parameter."""
        coefficients = {}
        for coefficient, *exponents in checked_list(terms, list):
            checked_indices(exponents, EXPONENT_LIMIT, len(self.parameters))
            coefficients[tuple(exponents)] = self.rational(coefficient)
        expect(len(coefficients) == len(terms), "monomials", "distinct monomials")
        return coefficients

    def number(self, record: Json) -> Number:
        """Read a fraction or, in a model with parameters, perhaps a quotient of two polynomials."""
        if type(record) is not dict or not self.parameters:
            return self.rational(record)
        numerator, denominator = map(self.polynomial, fields(record, "numerator denominator"))
        expect(any(denominator.values()), "denominator", "a denominator that is not zero")
        return self.quotient(numerator, denominator)

    def vector(self, record: Json, length: int | None = None) -> Vector:
        """Read a list of `length` numbers, by default one for each state."""
        entries = enumerate(checked_list(record, None, self.size if length is None else length))
        return {index: value for index, text in entries if text != "0" and (value := self.number(text))}

    def coded_matrix(self, record: Json, height: int, width: int) -> CodedMatrix:
        """Read a matrix of this shape. Its cells must be in order, so that none can be given twice."""
        texts, rows, columns, codes = fields(record, "numbers rows columns codes")
        numbers = list(map(self.number, checked_list(texts)))
        expect(all(numbers), "zero-cell", "only non-zero cells")
        places = zip(checked_indices(rows, height), checked_indices(columns, width, len(rows)), strict=True)
        is_ordered = all(itertools.starmap(operator.lt, itertools.pairwise(places)))
        expect(is_ordered, "cell-order", "distinct cells in order")
        return CodedMatrix(numbers, rows, columns, checked_indices(codes, len(numbers), len(rows)))

    def action_tables(self, record: Json) -> ActionTables:
        transitions, emissions, targets = fields(record, "transitions emissions targets")
        arrivals = len(checked_indices(targets, self.size))
        return ActionTables(
            self.coded_matrix(transitions, self.size, arrivals),
            self.coded_matrix(emissions, arrivals, len(self.observations)),
            targets,
        )

    def space(self, record: Json, states: list[int] | None = None) -> Space:
        """Read a space. Its basis row i is 1 at `pivots[i]`, plus row i of the matrix `rest`.

        Column j of the record stands for the state `states[j]`, or by default for the state j.
        """
        state_at = range(self.size) if states is None else states
        pivots, rest = fields(record, "pivots rest")
        checked_indices(pivots, len(state_at))
        rest = self.coded_matrix(rest, len(pivots), len(state_at))
        # No pivot is repeated, and `rest` is zero in the pivots' columns.
        expect(len(set(pivots) - set(rest.columns)) == len(pivots), "echelon", "an echelon basis")
        rows = rest._replace(columns=[state_at[column] for column in rest.columns]).matrix()
        return {state_at[pivot]: {state_at[pivot]: 1, **rows.get(i, {})} for i, pivot in enumerate(pivots)}

    def suffix(self, text: str) -> Names:
        """The names in a suffix, which are observations and actions in turn when read from the end."""
        names = () if text == "ε" else tuple(text.split(" "))
        observations, actions = set(names[::-2]), set(names[-2::-2])
        is_known = observations <= self.observations.keys() and actions <= self.actions.keys()
        require(is_known, "declared", f"a name in {text!a:.80} is not declared in that place")
        return names

    def read_tree(self, record: Json, forward: bool) -> None:
        """Read the certificate's histories or tests, which the rest of it can then name by their index.

        They are written as a tree: entry i is the word `parents[i]` with one more step, which a history gains
        at its end and a test at its front. `steps[i]` is that step's action × the number of observations +
        its observation.
        """
        parents, steps = fields(record, "parents steps")
        self.trees[forward] = []
        actions, observations = list(self.actions), list(self.observations)
        checked_indices(steps, len(actions) * len(observations), len(checked_list(parents)))
        for parent, number in zip(parents, steps, strict=True):
            step = actions[number // len(observations)], observations[number % len(observations)]
            self.trees[forward].append(self.extended(self.word(parent, forward), step))

    def word(self, item: Json, forward: bool) -> Word:
        """A history or a test, from its text or from its index in the certificate's tree."""
        if type(item) is not str:
            expect(type(item) is int and 0 <= item < len(self.trees[forward]), "sequence", "text or an index")
            return self.trees[forward][item]
        names, root = item.split(" "), None
        if item != "ε" and len(names) % 2:  # the odd name is a root: `[state]` first, or `[action]` last
            mark = names.pop(0 if forward else -1)
            root = (self.states if forward else self.actions).get(mark[1:-1])
            require(root is not None and mark == f"[{mark[1:-1]}]", "root", f"{mark!a:.80} is not a root")
        steps = steps_of(self.suffix(spell(tuple(names))))
        word = self.rooted(root, forward)
        for step in steps if forward else reversed(steps):
            word = self.extended(word, step)
        return word

    def words(self, items: Json, forward: bool, allow_roots: bool = False) -> list[Word]:
        """Read a list of histories or of tests. A root could raise a rank, so the caller must allow it."""
        words = [self.word(item, forward) for item in checked_list(items)]
        is_allowed = allow_roots or all(self.root(word) is None for word in words)
        require(is_allowed, "root-allowed", "a state or a reward stands where it may not")
        return words

    def seed(self, root: int | None, forward: bool) -> Vector:
        """The vector of a sequence with no steps: b or a state's unit vector; f or an action's reward."""
        if root is None:
            return self.start if forward else self.final
        return {root: 1} if forward else self.rewards[root]

    def choose_modulus(self, prime: Json, point: Json) -> None:
        """Set what minors compute with: a number's *residue* is its value at `point`, modulo `prime`."""
        expect(type(prime) is int and 2 < prime < PRIME_LIMIT, "prime-range", "a prime between 2 and 2^20")
        require(all(prime % d for d in range(2, math.isqrt(prime) + 1)), "prime", f"{prime} is not prime")
        is_short = all(
            len(text) <= MAX_POINT_CHARACTERS for text in checked_list(point, str, len(self.parameters))
        )
        expect(is_short, "point", f"a point of at most {MAX_POINT_CHARACTERS} characters in each place")
        self.prime, self.point = prime, list(map(self.rational, point))
        self.modular = self.operators(self.residue)

    def at_point(self, number: Number) -> Number:
        """A number's value, as a fraction, where the parameters have the values `point`."""
        value = number if is_rational(number) else self.evaluate(number)
        require(value is not None, "pole", "the point is a pole of the model")
        return value

    def residue(self, number: Number) -> int:
        value = self.at_point(number)
        require(value.denominator % self.prime, "prime-divides", "the prime divides a denominator")
        return int(value.numerator * pow(int(value.denominator), -1, self.prime) % self.prime)

    def require_probabilities(self) -> None:
        """Probabilities sum to 1: b f = 1, and for each action a, the sum over o of G[a,o] f is f."""
        require(not dot(self.start, self.final) - 1, "start-sum", "the empty test's probability is not 1")
        for action in self.actions:
            sums_to_one = equal(self.total(action), self.final)
            require(sums_to_one, "step-sum", f"the probabilities after the action {action} do not sum to 1")

    def require_rewards(self, are_checked: bool) -> None:
        """A model must have rewards exactly if the rules check them, or unchecked ones would seem proved."""
        require_same(bool(self.rewards), are_checked, "rewards-given", "whether the model has rewards")

    def why_no_pomdp(self) -> str | None:
        """Why the model is no POMDP, or None if nothing shows that.

        An entry that depends on parameters has no known sign, so such a model may be no POMDP even with None.
        """
        entries = list(self.start.values())
        for tables in self.dynamics:
            entries += tables.transitions.numbers + tables.emissions.numbers
        if any(is_rational(entry) and entry < 0 for entry in entries):
            return "it has negative entries"
        if not equal(self.final, dict.fromkeys(range(self.size), 1)):
            return "its final vector is not all ones"
        return None

    def caveats(self, subject: str = "model") -> list[str]:
        """A sentence for the verdict if the model is no POMDP, and otherwise none."""
        reason = self.why_no_pomdp()
        return [f"the {subject} is no POMDP: {reason}"] if reason else []

    def require_pomdp(self) -> None:
        is_pomdp = not self.parameters and not self.why_no_pomdp()
        require(is_pomdp, "pomdp", "the model is not a POMDP in numbers")

    def reachable(self, seeds: Iterable[int]) -> set[int]:
        """The states that non-zero transitions lead to from these."""
        following: dict[int, set[int]] = defaultdict(set)
        for transitions, _, targets in self.dynamics:
            for state, arrival in zip(transitions.rows, transitions.columns, strict=True):
                following[state].add(targets[arrival])
        found, newest = set(seeds), set(seeds)
        while newest:
            newest = set().union(*(following[state] for state in newest)) - found
            found |= newest
        return found

    def step_back(
        self, action: int, columns: Matrix, width: int, convert: Callable[[Number], Number] | None = None
    ) -> Matrix:
        """G[a,o] times `columns`, a states × `width` matrix, for the action a and every observation o.

        The products stand side by side: column i of the one for o is column o × `width` + i of the result.
        `convert` is first applied to each number of T and of O.
        """
        transitions, emissions, targets = self.dynamics[action]
        # arrivals × (observations × width)
        emitted = {
            arrival: {
                observation * width + column: chance * value
                for observation, chance in chances.items()
                for column, value in columns.get(targets[arrival], {}).items()
            }
            for arrival, chances in emissions.matrix(convert).items()
        }
        return self.product(transitions.matrix(convert), emitted)

    def beside(self, other: Model, actions: list[int], observations: list[int]) -> Model:
        """The *joint system*, which gives each sequence this model's probability less the other's.

        It has the states of both, block diagonal matrices, and the start (b, −b'). For each of this model's
        actions and observations, the lists give the index of the other's.
        """

        def joined(ours: Vector, theirs: Vector, sign: int = 1) -> Vector:
            return ours | {self.size + state: sign * value for state, value in theirs.items()}

        def joined_tables(ours: ActionTables, theirs: ActionTables) -> ActionTables:
            arrivals = len(ours.targets)
            return ActionTables(
                ours.transitions.above(theirs.transitions, self.size, lambda arrival: arrivals + arrival),
                ours.emissions.above(theirs.emissions, arrivals, lambda shown: our_observation[shown]),
                ours.targets + [self.size + state for state in theirs.targets],
            )

        our_observation = {theirs: ours for ours, theirs in enumerate(observations)}
        both = copy(self)
        both.size = self.size + other.size
        both.start, both.final = joined(self.start, other.start, -1), joined(self.final, other.final)
        both.rewards = [joined(ours, other.rewards[actions[a]]) for a, ours in enumerate(self.rewards)]
        both.dynamics = [
            joined_tables(own, other.dynamics[actions[a]]) for a, own in enumerate(self.dynamics)
        ]
        both.exact = both.operators(lambda number: number)
        return both

    # The arithmetic. The fast checker replaces the rest of this class.

    def fraction(self, text: str) -> Number:
        return Fraction(*(int(Decimal(part)) for part in text.split("/")))  # int(part) refuses long numerals

    def quotient(self, numerator: Polynomial, denominator: Polynomial) -> Number:
        """A fraction if the quotient is constant, so that its sign is seen, and else a rational function."""
        from sympy import QQ, field

        functions = field(f"x:{len(self.parameters)}", QQ)[0]
        number = functions(functions.ring(numerator)) / functions(functions.ring(denominator))
        if number.numer.is_ground and number.denom.is_ground:
            return as_fraction(number.numer.LC / number.denom.LC)  # LC is the leading coefficient
        return number

    def evaluate(self, function: Number) -> Number:
        """A rational function's value at `point`, or None at a pole."""
        denominator = function.denom(*self.point)
        return as_fraction(function.numer(*self.point) / denominator) if denominator else None

    def rooted(self, root: int | None, forward: bool) -> Word:
        """The word with no steps. A word is a tuple of its root and its steps, in the order of applying."""
        return (root,)

    def extended(self, word: Word, step: Names) -> Word:
        """The word with one more step: at the end of a history, or at the front of a test."""
        return (*word, step)

    def root(self, word: Word) -> Any:
        """The index of the state or the action that is the word's root, or None if it has none."""
        return word[0]

    def ending(self, history: Word, length: int) -> Names:
        """The last `length` names of a history. One that has fewer is given whole, after START."""
        return (START, *itertools.chain(*history[1:]))[-length:] if length else ()

    def operators(self, convert: Callable[[Number], Number]) -> Any:
        """The matrices that extend a vector by a step, with `convert` applied to each number of T and of O.

        They are looked up as `[forward][step]`. All vectors are held as rows, so that is G[a,o] for a history
        and its transpose for a test. A step that can never occur has no matrix.
        """
        forward: dict[Names, Matrix] = defaultdict(dict)
        observations = list(self.observations)
        for action, (transitions, emissions, targets) in zip(self.actions, self.dynamics, strict=True):
            emitted = emissions.matrix(convert)
            for state, arrivals in transitions.matrix(convert).items():
                for arrival, chance in arrivals.items():
                    for observation, emission in emitted.get(arrival, {}).items():
                        row = forward[action, observations[observation]].setdefault(state, {})
                        row[targets[arrival]] = chance * emission + row.get(targets[arrival], 0)
        return {True: dict(forward), False: {step: transposed(matrix) for step, matrix in forward.items()}}

    def product(self, left: Matrix, right: Matrix) -> Matrix:
        return {row: result for row, vector in left.items() if (result := times(vector, right))}

    def total(self, action: str) -> Vector:
        """The sum over the observations of G[a,o] f."""
        backward = self.exact[False]
        return combine((1, times(self.final, backward.get((action, o), {}))) for o in self.observations)

    def steps_after(self, space: Space) -> list[Names]:
        """The steps that can follow some state at which a basis row is not zero."""
        states = set().union(*space.values())
        return sorted(step for step, matrix in self.exact[True].items() if not states.isdisjoint(matrix))

    def walk(self, word: Word, forward: bool, modular: bool = False) -> Vector:
        """x(h) for a history, or u(t) for a test: exact, or congruent modulo the prime."""
        root, *steps = word
        vector = {state: self.residue(x) if modular else x for state, x in self.seed(root, forward).items()}
        for step in steps:
            vector = times(vector, (self.modular if modular else self.exact)[forward].get(step, {}))
        return vector

    def outcome_products(self, rows: Matrix, tests: list[Word]) -> Matrix:
        """The matrix whose entry (i, j) is row i of `rows` times the outcome vector of `tests[j]`."""
        outcomes = {column: self.walk(test, forward=False) for column, test in enumerate(tests) if rows}
        return self.product(rows, transposed(outcomes))

    def invariant(self, source: Space, end: Names, target: Space, forward: bool, seen: Matrix | None) -> bool:
        """Whether each step that ends in `end` takes `source` into `target`.

        `end` is one whole step; or an observation, for that after any action; or empty, for all steps.
        With the matrix `seen`, it is each image times that matrix that must lie in `target`.
        """
        actions = end[:1] if len(end) == 2 else self.actions
        observations = end[-1:] or self.observations
        for step in itertools.product(actions, observations):
            images = self.product(source, self.exact[forward].get(step, {}))
            if not contains(target, (images if seen is None else self.product(images, seen)).values()):
                return False
        return True

    def independent(self, histories: list[Word], tests: list[Word]) -> bool:
        """Whether the square matrix of the products x(h) u(t) is invertible modulo the prime.

        This is Gaussian elimination. Earlier rows cancel each new row's last entry, until it ends in a column
        in which no earlier row ends. If nothing is left of it, it depends on them.
        """

        def reduced(row: Vector) -> Vector:
            return {column: value % self.prime for column, value in row.items() if value % self.prime}

        outcomes = transposed(
            {i: self.walk(test, forward=False, modular=True) for i, test in enumerate(tests)}
        )
        ending_at: Matrix = {}  # the earlier rows, each under the column in which it ends
        for history in histories:
            row = reduced(times(self.walk(history, forward=True, modular=True), outcomes))
            while row and (last := max(row)) in ending_at:
                earlier = ending_at[last]
                row = reduced(combine([(earlier[last], row), (-row[last], earlier)]))
            if not row:
                return False
            ending_at[max(row)] = row
        return True

    def rounded_power_norms(self, matrix: Matrix, size: int, unit: int) -> Iterator[int]:
        """The largest row norm of M = ⌊unit × matrix⌋, then that of ⌊M² / unit⌋, and so on for ever.

        These are the repeated squares of a `size` × `size` matrix, in fixed point with `unit` standing for 1.
        """
        power = {i: {j: floor(x * unit) for j, x in row.items()} for i, row in matrix.items()}
        while True:
            yield max(map(norm, power.values()), default=0)
            square = self.product(power, power)
            power = {i: {j: x // unit for j, x in row.items()} for i, row in square.items()}

    def backups_lie_within(self, chain: PairChain, denominator: Number, least: Number, most: Number) -> bool:
        """Whether a controller's value up to its horizon, computed with rounding, is from `least` to `most`.

        Each backup (see part 7) is rounded down to multiples of 1 / `denominator`.
        """
        numerators: Vector = {}
        for _ in range(chain.horizon):
            numerators = {pair: floor(x) for pair, x in chain.backup(numerators, denominator).items()}
        return bool(least <= dot(chain.start, numerators) / denominator <= most)


# Reads a model's record. It is the class `Model`, or the fast checker's subclass.
Reader = Callable[[Json], Model]


def require_closed(model: Model, space: Space, seeds: list[Vector], forward: bool, what: str) -> None:
    """The space contains the seeds and every step takes it into itself, so it has all they lead to."""
    require(contains(space, seeds), "seeds", f"{what} lacks a {'start' if forward else 'final'} vector")
    require(model.invariant(space, (), space, forward, None), "closure", f"{what} is not closed")


# -------------------------------------------------------------------------------------- 4. Ranks and memories
# A *scheme* sorts histories by how they end, and each class is a *memory*. A history that is too short for
# any of those is a *start-up memory* by itself. A memory whose histories have rank 1 is a *landmark*: they
# all predict alike. The *core tests* and *core histories* of a rank are the minor that proves it.
#
# The *outcome space* contains the outcome vectors of all tests. A row is *seen as* its products with that
# space's basis rows, each put at the basis row's pivot. Rows that are seen alike predict alike, so every
# space of histories has their rows as they are seen. Otherwise states that no test tells apart would add to
# its dimension. For example, if a model has just two states and they act alike, the outcome space has the one
# basis row (1, 1), and the rows (1, 0) and (0, 1) are both seen as (1, 0). A space of histories *covers* a
# suffix if every history that ends in the suffix is seen in it.


ANALYSIS_CLAIMS = (
    "rank any_start_rank core_tests core_histories psr_parameters "
    "scheme memories startup_memories mpsr_parameters"
)
ANALYSIS_EVIDENCE = "outcome_space any_start_minor spaces history_space suffix_spaces memory_spaces"


class CheckedScheme:
    """A scheme that is known to give each history exactly one memory.

    It is written as a length, and then a history's memory is its last `length` names. Or it is *listed*, as
    groups of suffixes, and then the memory is the group that has a suffix of the history. For example,
    `[["up", "down"], ["done"]]` has the two memories `{up, down}` and `done`.
    """

    def __init__(self, record: Json, model: Model) -> None:
        self.model = model
        self.is_listed = type(record) is not int
        listed = [checked_list(group, str) for group in checked_list(record, list)] if self.is_listed else []
        self.groups = {
            group[0] if len(group) == 1 else "{" + ", ".join(group) + "}": list(map(model.suffix, group))
            for group in listed
        }
        self.memory_with = {suffix: name for name, group in self.groups.items() for suffix in group}
        self.length: int = max(map(len, self.memory_with), default=0) if self.is_listed else record
        expect(
            0 <= self.length <= MAX_SUFFIX_LENGTH,
            "memory-length",
            f"a memory length from 0 to {MAX_SUFFIX_LENGTH}",
        )
        is_distinct = all(listed) and len(self.memory_with) == sum(map(len, listed))
        is_nested = any(end in self.memory_with for suffix in self.memory_with for end in ends(suffix)[1:])
        require(is_distinct and not is_nested, "scheme-disjoint", "a history could have two memories")
        # No sequence ends in two of the suffixes, so shares that sum to 1 leave no long sequence out.
        is_complete = not self.is_listed or sum(map(self.share, self.memory_with)) == 1
        require(is_complete, "scheme-complete", "a long history could have no memory")

    def share(self, suffix: Names) -> Fraction:
        """The fraction of all long sequences that end in this suffix."""
        actions, observations = len(suffix) // 2, (len(suffix) + 1) // 2
        return Fraction(1, len(self.model.actions) ** actions * len(self.model.observations) ** observations)

    def memory(self, ending: Names) -> str | None:
        """The memory of the histories that end so, or None if the names are too few to tell."""
        if self.is_listed:
            return next((self.memory_with[end] for end in ends(ending) if end in self.memory_with), None)
        is_enough = len(ending) - (START in ending) >= self.length
        return spell(ending[len(ending) - self.length :]) if is_enough else None

    def memory_of(self, history: Word) -> str:
        """A history's memory, which is a start-up memory if the history is too short for another."""
        ending = self.model.ending(history, self.length)
        return self.memory(ending) or spell(ending)

    def suffixes(self, memory: str) -> list[Names]:
        """A memory's suffixes: those of its group, or else the one that its name spells."""
        return self.groups.get(memory) or [() if memory == "ε" else tuple(memory.split(" "))]

    def require_next_memories(self, memories: Iterable[str]) -> None:
        """In a listed scheme, each of these memories and a step fix the next memory, as a PSR needs.

        A *context* is a suffix of the scheme without its last step. Which memory follows a history and a step
        depends only on the longest context that the history ends in, so each context is tried only once. Its
        *future* is the next memory for each step, and all the suffixes of one memory must have the same
        future.
        """
        steps = list(itertools.product(self.model.actions, self.model.observations))
        contexts = {suffix[:-2] for suffix in self.memory_with} | {()}

        @cache
        def next_memories(context: Names) -> tuple[str | None, ...]:
            found = tuple(self.memory(context + step) for step in steps)
            require(None not in found, "next-memory", "a memory and a step do not fix the next memory")
            return found

        for name in memories:
            own_contexts = {max(contexts.intersection(ends(suffix)), key=len) for suffix in self.groups[name]}
            futures = set(map(next_memories, own_contexts))
            require(len(futures) == 1, "one-future", f"the memory {name} has two futures")

    def parameter_count(self, ranks: dict[str, int]) -> int:
        """The size of the memory PSR: rank × (the next memory's rank + 1), summed over memories and steps.

        The pairs of a memory and a step are too many to go through, so each next memory is counted from its
        suffixes. The suffix `π a o` can follow exactly the memories that end in π, and does so by one step. A
        lone observation follows any memory, by one step for each action, and ε follows any by every step.
        """
        actions = len(self.model.actions)
        steps = actions * len(self.model.observations)
        next_ranks_after = Counter[Names]()  # for each π, the next memories' ranks, summed over those steps
        for name, rank in ranks.items():
            for suffix in self.suffixes(name):
                steps_into_it = {0: steps, 1: actions}.get(len(suffix), 1)  # for ε, o and π a o
                next_ranks_after[suffix[:-2]] += steps_into_it * rank
        count = 0
        for name, rank in ranks.items():
            suffix = self.suffixes(name)[0]  # any will do, since all have the same next memories
            count += rank * (sum(next_ranks_after[end] for end in ends(suffix)) + steps)
        return count


class ClaimedLandmark(NamedTuple):
    """A memory or a suffix of rank 1, whose predictions of the core tests are still to be checked."""

    description: str  # for a refusal
    space: Space  # of one dimension
    predictions: Json


class CheckedAnalysis:
    """Checks, as it is made, the claims of every certificate about one model: its ranks and its memories.

    Each rank is proved from below by a minor, and from above by a space that covers its histories. With the
    claim `any_start`, histories may begin in any state. `with_rewards`, any test may end in a reward.
    """

    def __init__(self, claims: Json, evidence: Json, model: Model, with_rewards: bool = False) -> None:
        self.claims, self.evidence, self.model, self.with_rewards = claims, evidence, model, with_rewards
        self.any_start = claims["any_start"]
        expect(type(self.any_start) is bool, "any-start-type", "any_start to be true or false")
        model.require_probabilities()
        model.choose_modulus(evidence["prime"], evidence["point"])
        if claims["version"] > 1:  # version 1 writes every sequence as text, and has no trees
            model.read_tree(claims["histories"], forward=True)
            model.read_tree(claims["tests"], forward=False)
        self.read_spaces(evidence)
        self.core_tests = model.words(claims["core_tests"], forward=False, allow_roots=with_rewards)
        self.check_rank()
        self.check_any_start_rank()
        self.scheme = CheckedScheme(claims["scheme"], model)
        self.core_histories: dict[str, Json] = {}  # of each memory that has been checked
        self.check_memories()

    def read_spaces(self, evidence: Json) -> None:
        """Read the outcome space, and the spaces of histories, which the evidence names by their index."""
        self.outcome_space = self.model.space(evidence["outcome_space"])
        self.seen = transposed(self.outcome_space)  # a row times this is how the row is seen
        pivots = list(self.outcome_space)
        spaces = [self.model.space(record, pivots) for record in checked_list(evidence["spaces"])]
        by_suffix, by_memory = evidence["suffix_spaces"], evidence["memory_spaces"]
        checked_indices([evidence["history_space"], *by_suffix.values(), *by_memory.values()], len(spaces))
        self.history_space = spaces[evidence["history_space"]]
        self.suffix_spaces = {name: spaces[index] for name, index in by_suffix.items()}
        self.memory_spaces = {name: spaces[index] for name, index in by_memory.items()}
        # The spaces that are known to cover their suffixes. `check_rank` shows it for ε.
        self.covering_spaces: dict[Names, Space] = {(): self.history_space}

    def checked_minor(
        self, histories: Json, tests: Json, what: str, allow_states: bool = False, allow_rewards: bool = False
    ) -> list[Word]:
        """The histories, once they are shown to form a minor with the tests. `what` names it in a refusal.

        `allow_states` lets a history begin in a state, and `allow_rewards` lets a test end in a reward.
        """
        rows = self.model.words(histories, forward=True, allow_roots=allow_states or self.any_start)
        columns = self.model.words(tests, forward=False, allow_roots=allow_rewards or self.with_rewards)
        require(len(rows) == len(columns), "minor-square", f"{what} are not as many as their histories")
        require(self.model.independent(rows, columns), "minor", f"{what} are not shown to be independent")
        return rows

    def require_covers(self, suffix: Names, space: Space) -> None:
        """Every history that ends in `suffix` is seen in `space`, by induction on the suffix's steps."""
        if suffix == (START,):
            # The rows of `seen` are how the single states are seen.
            starts = self.seen.values() if self.any_start else [times(self.model.start, self.seen)]
            covers = contains(space, starts)
        elif suffix:
            before, last_step = suffix[:-2], suffix[-2:]
            covers = self.model.invariant(
                self.covering_space(before), last_step, space, forward=True, seen=self.seen
            )
        else:
            covers = space is self.history_space or contains(space, self.history_space.values())
        require(covers, "cover", f"the evidence misses histories that end in {spell(suffix)}")

    def covering_space(self, suffix: Names) -> Space:
        """The evidence's space for a suffix, once it is shown to cover it: the specification's `bound`.

        To give no space is to say that the suffix cannot occur, and then the zero space must cover it.
        """
        if suffix not in self.covering_spaces:
            self.covering_spaces[suffix] = self.suffix_spaces.get(spell(suffix), {})
            self.require_covers(suffix, self.covering_spaces[suffix])
        return self.covering_spaces[suffix]

    def extensions(self, suffix: Names) -> list[Names]:
        """The suffix with one more step, for all the steps that are not known to be impossible after it."""
        return [suffix + step for step in self.model.steps_after(self.covering_space(suffix))]

    def check_rank(self) -> None:
        """The history space covers all histories, and has one dimension for each core test."""
        claims, model, history_space = self.claims, self.model, self.history_space
        finals = [model.final, *model.rewards] if self.with_rewards else [model.final]
        require_closed(model, self.outcome_space, finals, forward=False, what="the outcome space")
        self.require_covers((START,), history_space)
        is_closed = model.invariant(history_space, (), history_space, forward=True, seen=self.seen)
        require(is_closed, "history-closure", "the histories are not closed")
        rank = len(self.checked_minor(claims["core_histories"], claims["core_tests"], "the core tests"))
        require_same(rank, len(history_space), "core-count", "the number of core tests")
        require(model.word("ε", forward=False) in self.core_tests, "empty-test", "the core tests lack ε")
        require_same(claims["rank"], rank, "rank", "rank")
        # For each step a PSR has a rank × rank matrix and a vector.
        parameter_count = len(model.actions) * len(model.observations) * rank * (rank + 1)
        require_same(claims["psr_parameters"], parameter_count, "psr-parameters", "psr_parameters")

    def check_any_start_rank(self) -> None:
        """Some minor has the dimension of the outcome space: one of its own, or else the core tests'."""
        size = len(self.claims["core_histories"])
        if self.evidence["any_start_minor"] is not None:
            histories, tests = fields(self.evidence["any_start_minor"], "histories tests")
            size = len(self.checked_minor(histories, tests, "the any-start tests", allow_states=True))
        require_same(size, len(self.outcome_space), "any-start-count", "the number of any-start tests")
        require_same(self.claims["any_start_rank"], size, "any-start-rank", "any_start_rank")

    def check_memories(self) -> None:
        """The listed memories have the claimed ranks and predictions, and no other memory can occur."""
        claims, scheme, landmarks = self.claims, self.scheme, []
        for record in checked_list(claims["startup_memories"]):
            self.check_memory(*fields(record, "memory rank core_tests core_histories"), is_startup=True)
        for record in checked_list(claims["memories"]):
            keys = "memory rank core_tests core_histories landmark predictions"
            name, rank, tests, histories, is_landmark, predictions = fields(record, keys)
            self.check_memory(name, rank, tests, histories, is_startup=False)
            require_same(is_landmark, rank == 1, "landmark", f"landmark, for the memory {name},")
            require(is_landmark or predictions is None, "no-predictions", f"the memory {name} is no landmark")
            if is_landmark:
                landmarks.append(ClaimedLandmark(f"the memory {name}", self.memory_spaces[name], predictions))
        is_listed = self.memory_spaces.keys() <= self.core_histories.keys()
        require(is_listed, "unlisted-memory", "a space has no memory")
        for suffix in (*self.possible_suffixes(), *self.short_histories()):
            memory = scheme.memory(suffix) or spell(suffix)
            self.require_covers(suffix, self.memory_spaces.get(memory, {}))
        self.check_predictions(landmarks)
        ranks = {record["memory"]: record["rank"] for record in claims["memories"]}
        if scheme.is_listed:
            scheme.require_next_memories(ranks)
        require_same(
            claims["mpsr_parameters"], scheme.parameter_count(ranks), "mpsr-parameters", "mpsr_parameters"
        )

    def check_memory(self, name: Json, rank: Json, tests: Json, histories: Json, *, is_startup: bool) -> None:
        """A minor of the memory's own histories is as large as its space, and that size is its rank."""
        what, dimension = f"the memory {name!a:.80}", len(self.memory_spaces.get(name, {}))
        require(name not in self.core_histories, "memory-once", f"{what} is listed twice")
        require((name.split(" ")[0] == START) == is_startup, "memory-list", f"{what} is in the wrong list")
        words = self.checked_minor(histories, tests, f"the core tests of {what}")
        is_own = all(self.scheme.memory_of(history) == name for history in words)
        require(is_own, "memory-histories", f"{what} lists another's history")
        require(len(words) == dimension > 0, "memory-count", f"{what} needs a core test for each dimension")
        require_same(rank, dimension, "memory-rank", f"the rank of {what}")
        self.core_histories[name] = histories

    def possible_suffixes(self) -> list[Names]:
        """The scheme's suffixes. Of those of a fixed length, the ones known to be impossible are left out."""
        if self.scheme.is_listed:
            return list(self.scheme.memory_with)
        steps, is_odd = divmod(self.scheme.length, 2)
        suffixes: list[Names] = [(name,) for name in self.model.observations] if is_odd else [()]
        for _ in range(steps):
            suffixes = [longer for suffix in suffixes for longer in self.extensions(suffix)]
        return suffixes

    def short_histories(self) -> list[Names]:
        """The whole histories, each after START, that may occur and end in no suffix of the scheme."""
        found: list[Names] = [] if self.scheme.memory((START,)) else [(START,)]
        for history in found:  # the list grows as it is read
            if len(history[1:]) + 2 < self.scheme.length:
                found += [longer for longer in self.extensions(history) if not self.scheme.memory(longer)]
        return found

    def check_predictions(self, landmarks: list[ClaimedLandmark]) -> None:
        """Each landmark lists exactly its non-zero predictions of the core tests.

        All its histories are seen as multiples of its one basis row x, so they predict x u(t) / x f.
        """
        model, empty_test = self.model, self.model.word("ε", forward=False)
        rows = {index: row for index, landmark in enumerate(landmarks) for row in landmark.space.values()}
        products = model.outcome_products(rows, self.core_tests)  # landmarks × core tests
        for index, (description, _, claimed) in enumerate(landmarks):
            found = {self.core_tests[column]: value for column, value in products.get(index, {}).items()}
            mass = found.get(empty_test, 0)  # x f
            pairs = claimed.items() if self.claims["version"] == 1 else checked_list(claimed, list)
            scaled = {model.word(test, forward=False): model.number(value) * mass for test, value in pairs}
            is_right = mass and equal(scaled, found) and len(pairs) == len(found)
            require(is_right, "predictions", f"the predictions of {description} are wrong")

    def statement(self) -> str:
        """The sentence of the verdict."""
        claims, memories = self.claims, self.claims["memories"]
        ranks = f"{'generic ' if self.model.parameters else ''}rank {claims['rank']}"
        ranks += " from any start" if self.any_start else f", any-start rank {claims['any_start_rank']}"
        counts = f"; memories: {len(memories)}, landmarks: {sum(record['landmark'] for record in memories)}"
        return ranks + (counts if self.scheme.length else "")


# -------------------------------------------------------------------------- 5. Further claims about one model
# Each `check_` function here takes the checked analysis, a claim and the claim's evidence, and returns a
# sentence of the verdict.


def check_rewards(analysis: CheckedAnalysis, claim: Json, evidence: Json) -> str:
    """The rank with rewards: a closed space bounds it from above, and a minor from below."""
    model = analysis.model
    record, histories, tests = fields(evidence, "space histories tests")
    space = model.space(record)
    require_closed(model, space, [model.final, *model.rewards], forward=False, what="the reward space")
    rank = len(
        analysis.checked_minor(histories, tests, "the reward tests", allow_states=True, allow_rewards=True)
    )
    require_same(rank, len(space), "reward-count", "the number of reward tests")
    require_same(claim, rank, "reward-rank", "reward_rank")
    return f"rank {rank} with rewards"


def check_reward_memories(analysis: CheckedAnalysis, claim: Json, evidence: Json) -> str:
    """A second analysis of the model, from the same starts, in which tests may end in a reward."""
    fields(claim, f"histories tests {ANALYSIS_CLAIMS}")
    fields(evidence, ANALYSIS_EVIDENCE)
    shared = {"version": VERSION, "any_start": analysis.any_start}
    modulus = {key: analysis.evidence[key] for key in ("prime", "point")}
    second = CheckedAnalysis(claim | shared, evidence | modulus, analysis.model, with_rewards=True)
    return f"with rewards, {second.statement()}"


def least_ranks(analysis: CheckedAnalysis, minors: Json) -> Counter[Names]:
    """For each suffix, the rank that a minor proves its histories to have at least. It is 0 without one."""
    model, least = analysis.model, Counter[Names]()
    for name, minor in minors.items():
        suffix = model.suffix(name)
        histories, tests = fields(minor, "histories tests")
        words = analysis.checked_minor(histories, tests, f"the tests at {name}")
        is_own = all(model.ending(history, len(suffix)) == suffix for history in words)
        require(is_own, "suffix-histories", f"a history that is listed for {name} does not end so")
        least[suffix] = len(words)
    least[()] = len(analysis.history_space)
    return least


def shortest_landmarks(analysis: CheckedAnalysis, length: int, least: Counter[Names]) -> list[Names]:
    """The suffixes of at most `length` names that have rank 1, while no shorter end of them has.

    A suffix's rank is at least `least[suffix]`, by a minor, and at most `most(suffix)`, by a covering space.
    Dropping its first name admits more histories, and so cannot lower the rank. It is therefore a shortest
    landmark exactly if it has rank 1 and that shorter end has more. Suffixes grow at their end, a step at a
    time, until neither they nor any extension can be one.
    """

    def most(suffix: Names) -> int:
        return len(analysis.covering_space(suffix))

    if least[()] == 1:
        return [()]
    found = []
    shortest = [(observation,) for observation in analysis.model.observations] + analysis.extensions(())
    pending = [suffix for suffix in shortest if len(suffix) <= length]
    for suffix in pending:  # the list grows as it is read
        shorter, can_grow = suffix[1:], len(suffix) + 2 <= length
        if not can_grow and least[suffix] >= 2:
            continue  # it is no landmark, and needs no space to show that
        if least[suffix] == 0 and most(suffix) == 0:
            continue  # it cannot occur
        if most(shorter) <= max(1, least[suffix]):
            # The shorter end has rank at most 1, or spans the same space as the suffix. Either stays so when
            # the same steps are added to both, so no extension is a shortest landmark.
            continue
        require_same(least[suffix], most(suffix), "suffix-rank", f"the rank at {spell(suffix)}")
        if least[suffix] == 1:
            require(least[shorter] >= 2, "shortest", f"{spell(suffix)} is not shown to be shortest")
            found.append(suffix)
        if can_grow:
            pending += analysis.extensions(suffix)
    return found


def check_landmarks(analysis: CheckedAnalysis, claim: Json, evidence: Json) -> str:
    """The listed suffixes are all the shortest landmarks up to a length, with the right predictions."""
    length, listed = fields(claim, "length suffixes")
    in_range = type(length) is int and 0 <= length <= MAX_SUFFIX_LENGTH
    expect(in_range, "landmark-length", f"a length from 0 to {MAX_SUFFIX_LENGTH}")
    found = shortest_landmarks(analysis, length, least_ranks(analysis, evidence))
    records = [fields(record, "suffix predictions") for record in checked_list(listed)]
    require_same(
        sorted(name for name, _ in records), sorted(map(spell, found)), "landmark-list", "the landmarks"
    )
    landmarks = [
        ClaimedLandmark(
            f"the landmark {name}", analysis.covering_space(analysis.model.suffix(name)), predictions
        )
        for name, predictions in records
    ]
    analysis.check_predictions(landmarks)
    return f"shortest landmarks up to length {length}: {len(found)}"


class ClaimScope:
    """The histories that an equation or a core set is about: those that have one listed memory."""

    def __init__(self, analysis: CheckedAnalysis, memory: Json) -> None:
        require(memory in analysis.core_histories, "scope", f"{memory!a:.80} is not a listed memory")
        self.analysis, self.memory = analysis, memory
        self.space = analysis.memory_spaces.get(memory, {})
        self.phrase = "" if memory == "ε" else f" at the memory {memory}"

    def witness(self, item: Json) -> tuple[Vector, bool]:
        """Read a history. Return its row, and whether it both has this memory and can occur."""
        model, scheme = self.analysis.model, self.analysis.scheme
        (history,) = model.words([item], forward=True, allow_roots=self.analysis.any_start)
        row = model.walk(history, forward=True)
        return row, bool(dot(row, model.final)) and scheme.memory_of(history) == self.memory


def difference(left: Json, right: Json, read_number: Callable[[Json], Number]) -> Terms:
    """left − right, where each side maps tests to coefficients."""
    terms = [(test, read_number(text)) for test, text in left.items()]
    return terms + [(test, -read_number(text)) for test, text in right.items()]


def vanishes(model: Model, terms: Terms, rows: Matrix) -> bool:
    """Whether a combination of tests is zero at each row: the row times Σ coefficient × u(test) is 0."""
    # rows × terms
    products = model.outcome_products(rows, model.words([test for test, _ in terms], forward=False))
    coefficients = {column: coefficient for column, (_, coefficient) in enumerate(terms)}
    return not times(coefficients, transposed(products))


def quoted_equation(left: Json, right: Json) -> str:
    """An equation as a verdict shows it: in full or not at all, and never with rational functions."""
    text = " = ".join(" + ".join(f"{c} Pr({t})" for t, c in side.items()) or "0" for side in (left, right))
    coefficients = [*left.values(), *right.values()]
    if len(text) > MAX_QUOTED_EQUATION or dict in map(type, coefficients):
        return f"the file's equation of {len(coefficients)} terms"
    return text


def check_equation(analysis: CheckedAnalysis, claim: Json, witness: Json) -> str:
    """An equation holds on the whole space of its memory, or else fails at the history `witness`."""
    memory, left, right, verdict = fields(claim, "memory left right verdict")
    model, scope = analysis.model, ClaimScope(analysis, memory)
    terms = difference(left, right, model.number)
    if witness is None:
        require(vanishes(model, terms, scope.space), "equation-holds", "the equation fails at some history")
    else:
        row, occurs = scope.witness(witness)
        require(occurs, "witness-occurs", "the history is impossible, or has another memory")
        require(not vanishes(model, terms, {0: row}), "witness-refutes", "the equation holds there")
    require_same(verdict, "verified" if witness is None else "refuted", "equation-verdict", "the verdict")
    return f"{quoted_equation(left, right)} is {'true' if witness is None else 'false'}{scope.phrase}"


def check_core_set(analysis: CheckedAnalysis, claim: Json, evidence: Json) -> str:
    """Whether the listed tests are a basis for a memory's predictions.

    The evidence has, for each test, None if it is *kept*, and otherwise the combination of kept tests that it
    equals. The kept tests and those of `completion` form a minor of the memory's full rank. So the list is a
    basis exactly if every test is kept and none had to be added.
    """
    memory, tests, completion, verdict = fields(claim, "memory tests completion verdict")
    model, scope = analysis.model, ClaimScope(analysis, memory)
    explained = list(zip(checked_list(tests, str), checked_list(evidence, None, len(tests)), strict=True))
    kept = [test for test, combination in explained if combination is None]
    analysis.checked_minor(analysis.core_histories[memory], kept + completion, "the listed tests")
    for test, combination in explained:
        if combination is not None:
            what = f"{test!a:.80}"
            require(combination.keys() <= set(kept), "dependency-kept", f"{what} depends on a dropped test")
            terms = difference({test: "1"}, combination, model.number)
            require(vanishes(model, terms, scope.space), "dependency", f"{what} does not depend so")
    is_core = len(kept) == len(tests) and not completion
    require_same(verdict, "verified" if is_core else "refuted", "core-verdict", "the verdict")
    return f"the file's list of {len(tests)} is {'' if is_core else 'not '}a core set{scope.phrase}"


# The two columns of `mass_and_gap`. A history's row times them gives its probability, the *mass*, and the
# *gap*, which is that times the value of a combination of predictions after it.
MASS, GAP = 0, 1


def mass_and_gap(model: Model, terms: Terms) -> Matrix:
    """A states × 2 matrix, whose columns are f and Σ coefficient × u(test)."""
    tests = model.words([test for test, _ in terms], forward=False)
    vector = combine((c, model.walk(test, forward=False)) for test, (_, c) in zip(tests, terms, strict=True))
    return transposed({MASS: model.final, GAP: vector})


def is_within(row: Vector, tolerance: Number) -> bool:
    """Whether gap / mass is at most the tolerance in size, for a row that has those two entries."""
    return bool(abs(row.get(GAP, 0)) <= tolerance * abs(row.get(MASS, 0)))


def one_step_earlier(model: Model, ending: Names, columns: Matrix) -> list[tuple[Names, Matrix]]:
    """For each step `a o`: `ending` with that step in front, and G[a,o] × `columns`. Zeros are left out."""
    observations, found = list(model.observations), []
    for action, index in model.actions.items():
        by_observation: dict[int, Matrix] = defaultdict(dict)  # each product, transposed: 2 × states
        for place, vector in transposed(model.step_back(index, columns, width=2)).items():
            observation, column = divmod(place, 2)
            by_observation[observation][column] = vector
        for observation, product in by_observation.items():
            found.append(((action, observations[observation], *ending), transposed(product)))
    return found


def require_near_by_endings(scope: ClaimScope, terms: Terms, split: set[Names], tolerance: Number) -> None:
    """A combination is within the tolerance at every history of the scope: proofs/rounding.md, section 3.

    In a POMDP, its value after any history that ends in the steps w is an average of its values after w from
    single states. So it is enough to bound those. Where that bound is too weak, the evidence lists w in
    `split`. Then the endings that are one step longer are bounded in its place, and so is the history that is
    just w.
    """
    analysis, model = scope.analysis, scope.analysis.model
    model.require_pomdp()
    states = model.reachable(range(model.size) if analysis.any_start else model.start)
    suffixes = analysis.scheme.suffixes(scope.memory)
    # Each ending w, with G[w] times the two columns. Row s of that is the mass and the gap of w from the
    # state s.
    pending: list[tuple[Names, Matrix]] = [((), mass_and_gap(model, terms))]
    for ending, columns in pending:  # the list grows as it is read
        if not any(ending in ends(suffix) or suffix in ends(ending) for suffix in suffixes):
            continue  # no history of the scope ends so
        is_history_in_scope = any(suffix in ends((START, *ending)) for suffix in suffixes)
        # An ending that is not split is bounded from each state. A split one leaves only the history that is
        # just its steps, which begins at the start or, with `any_start`, in each state too.
        if ending not in split or (is_history_in_scope and analysis.any_start):
            is_near = all(is_within(columns[state], tolerance) for state in states & columns.keys())
            require(is_near, "near-states", f"the sides can be too far apart after {spell(ending)}")
        elif is_history_in_scope:
            is_near = is_within(times(model.start, columns), tolerance)
            require(is_near, "near-history", f"the sides are too far apart after {spell(ending)}")
        if ending in split:
            pending += one_step_earlier(model, ending, columns)


def check_near_equation(analysis: CheckedAnalysis, claim: Json, evidence: Json) -> str:
    """The sides of an equation differ by at most a tolerance at every history, or by more at a given one.

    To refute it, the evidence is that history. To verify it, the evidence has a *remainder*: a combination of
    tests that equals left − right at the scope's histories, and is easier to bound. It is bounded by its
    endings or, if `split` is None, by its coefficients.
    """
    memory, left, right, verdict, tolerance_text = fields(claim, "memory left right verdict tolerance")
    model, scope = analysis.model, ClaimScope(analysis, memory)
    terms, tolerance = difference(left, right, model.rational), model.rational(tolerance_text)
    is_refuted = type(evidence) is str
    require_same(verdict, "refuted" if is_refuted else "verified", "near-verdict", "the verdict")
    has_meaning = tolerance >= 0 and not model.parameters
    require(has_meaning, "near-tolerance", "the tolerance is negative, or the model has parameters")
    if is_refuted:
        row, occurs = scope.witness(evidence)
        is_far = not is_within(times(row, mass_and_gap(model, terms)), tolerance)
        require(occurs and is_far, "near-witness", "the history is impossible, out of scope, or no witness")
        return f"the file's equation is not within {tolerance_text} at some history{scope.phrase}"
    record, split = fields(evidence, "remainder split")
    remainder = [(test, model.rational(text)) for test, text in record.items()]
    is_same = vanishes(model, terms + [(test, -coefficient) for test, coefficient in remainder], scope.space)
    require(is_same, "near-remainder", "the sides do not differ by the remainder")
    statement = f"the file's equation is within {tolerance_text} at every history{scope.phrase}"
    if split is not None:
        require_near_by_endings(scope, remainder, set(map(model.suffix, checked_list(split, str))), tolerance)
        return statement
    # The prediction of ε is 1, and any other is at least 0 and at most 1.
    highest = sum(c for test, c in remainder if test == "ε" or c > 0)
    lowest = sum(c for test, c in remainder if test == "ε" or c < 0)
    require(max(highest, -lowest) <= tolerance, "near-coefficients", "the remainder can be too large")
    return f"{statement}, {IF_PROBABILITIES}" if model.why_no_pomdp() else statement


class FurtherClaim(NamedTuple):
    """What a kind of certificate claims besides the ranks and the memories."""

    key: str  # of the claim at the top level, and of its evidence in `evidence`
    check: Callable[[CheckedAnalysis, Json, Json], str]


FURTHER_CLAIMS = {
    "rewards": FurtherClaim("reward_rank", check_rewards),
    "reward_memories": FurtherClaim("reward_memories", check_reward_memories),
    "landmarks": FurtherClaim("landmarks", check_landmarks),
    "equation": FurtherClaim("equation", check_equation),
    "core_set": FurtherClaim("core_set", check_core_set),
    "near_equation": FurtherClaim("near_equation", check_near_equation),
}


def analysis_sentences(certificate: Json, model: Model) -> list[str]:
    """What a certificate about one model proves, where `model` has been read from it."""
    further = FURTHER_CLAIMS.get(certificate["kind"])
    key = further.key if further else ""
    trees = "histories tests" if certificate["version"] > 1 else ""
    top_level(certificate, f"model {trees} any_start {ANALYSIS_CLAIMS} {key} evidence")
    evidence = certificate["evidence"]
    fields(evidence, f"prime point {ANALYSIS_EVIDENCE} {key}")
    model.require_rewards(certificate["kind"] in ("rewards", "reward_memories"))
    analysis = CheckedAnalysis(certificate, evidence, model)
    sentences = [analysis.statement()]
    if further:
        sentences.append(further.check(analysis, certificate[key], evidence[key]))
    return sentences


def check_analysis(certificate: Json, read: Reader) -> list[str]:
    """One model's ranks and memories, and any further claim that the certificate's kind names."""
    model = read(certificate.get("model"))
    return analysis_sentences(certificate, model) + model.caveats()


# --------------------------------------------------------------------------------- 6. Claims about two models


def require_agreement(both: Model, evidence: Json) -> None:
    """A joint system gives 0 to every sequence, so its two models agree.

    Either a space contains the rows of all its histories and is orthogonal to the final vectors, or it
    contains the outcome vectors of all its tests and is orthogonal to the start.
    """
    side, record = fields(evidence, "side space")
    expect(side in ("histories", "tests"), "side", "the side to be histories or tests")
    forward, space = side == "histories", both.space(record)
    starts, finals = [both.start], [both.final, *both.rewards]
    seeds, opposite = (starts, finals) if forward else (finals, starts)
    require_closed(both, space, seeds, forward, "the space")
    agree = not any(dot(row, vector) for row in space.values() for vector in opposite)
    require(agree, "models-agree", "the models differ on the space")


def after_sequence(both: Model, evidence: Json) -> Vector:
    """A joint system's vector after the history that a refutation gives."""
    (history,) = both.words(fields(evidence, "sequence"), forward=True)
    return both.walk(history, forward=True)


def check_equivalence(certificate: Json, read: Reader) -> list[str]:
    """Two models give every sequence the same probability and expected rewards, or differ on one."""
    keys = "model candidate action_order observation_order verdict evidence"
    first, second, action_order, observation_order, verdict, evidence = top_level(certificate, keys)
    model, candidate = read(first), read(second)
    model.require_probabilities()
    require_same(candidate.parameters, model.parameters, "same-parameters", "the candidate's parameters")
    require_same(
        bool(candidate.rewards), bool(model.rewards), "same-rewards", "whether the candidate has rewards"
    )
    is_matched_by_name = True
    for order, key in ((action_order, "actions"), (observation_order, "observations")):
        is_permutation = sorted(checked_list(order, int, len(first[key]))) == list(range(len(second[key])))
        require(is_permutation, "order", f"the order of the {key} is not one to one")
        is_matched_by_name &= first[key] == [second[key][index] for index in order]
    both = model.beside(candidate, action_order, observation_order)
    require(verdict in ("verified", "refuted"), "verdict", "the verdict should be verified or refuted")
    if verdict == "refuted":
        row = after_sequence(both, evidence)
        differ = any(dot(row, final) for final in (both.final, *both.rewards))
        require(differ, "models-differ", "the models agree on the sequence")
    else:
        require_agreement(both, evidence)
    statement = f"the two models {'differ' if verdict == 'refuted' else 'are the same'} in their observations"
    if model.rewards:
        statement += " and expected rewards, taken together"
    if not is_matched_by_name:
        statement += ", with actions and observations matched in the listed orders"
    return [statement, *model.caveats(), *candidate.caveats("candidate")]


def require_comparable(model: Model, other: Model, horizon: Json) -> None:
    """A distance between the two models, up to this horizon, has a meaning."""
    expect(type(horizon) is int and horizon >= 0, "horizon", "a horizon of 0 or more")
    is_alike = (other.actions, other.observations) == (model.actions, model.observations)
    is_generic = model.parameters or other.parameters
    require(is_alike and not is_generic, "same-steps", "the models differ in their steps, or have parameters")


def step_error(model: Model, small: Model, embedding: Matrix, placement: Matrix, states: set[int]) -> Number:
    """How far a step from one of `states` can lead the models apart: Δ of proofs/rounding.md, section 1.

    With the embedding W, the placement V and the small model's matrices M, it is the largest, over those
    states s and the actions a, of

        Σₒ ‖row s of (W M[a,o] − Ĝ[a,o] W) V‖  +  1 − Σₒ (Ĝ[a,o] f)[s].

    Ĝ is G with T and O rounded down to multiples of 1 / GRID, because exact products of many fractions are
    long. The last two terms are the probability that this loses. T and O of both models are multiplied by
    GRID, so that the model's are whole numbers, and every product below is GRID² times its true size.
    """
    # The products have a block of columns for each observation: the small model's states, and one for f.
    final_column, width = small.size, small.size + 1
    embedding_and_final = {state: {**embedding.get(state, {}), final_column: 1} for state in states}
    identity = {i: {i: 1} for i in range(small.size)}
    # V for each block, on a diagonal. It has no rows for the columns of f, and so drops them.
    placement_of_blocks = {
        observation * width + i: {observation * model.size + state: value for state, value in row.items()}
        for observation in model.observations.values()
        for i, row in placement.items()
    }
    largest = 0
    for action in model.actions.values():
        # Ĝ W and Ĝ f. This, `claimed` and `errors` are states × (observations × width).
        true = model.step_back(action, embedding_and_final, width, lambda x: floor(x * GRID))
        small_steps = small.step_back(action, identity, width, lambda x: x * GRID)  # M
        claimed = model.product(embedding, small_steps)  # W M
        errors = {state: subtract(claimed.get(state, {}), true.get(state, {})) for state in states}
        placed_errors = model.product(errors, placement_of_blocks)  # states × (observations × states)
        for state in states:
            mass = sum(x for column, x in true.get(state, {}).items() if column % width == final_column)
            rounded_away = GRID**2 - mass
            largest = max(largest, norm(placed_errors.get(state, {})) + rounded_away)
    return largest * model.rational(f"1/{GRID**2}")


def require_near(
    model: Model, small: Model, horizon: int, bound: Json, evidence: Json, any_start: bool
) -> None:
    """The distance from a POMDP to a small model is at most `bound`, by proofs/rounding.md, section 1.

    The *distance* is the largest total error in the probabilities of the sequences that one policy can
    produce, at any one length up to the horizon. The *embedding* W takes each state of the POMDP to a row of
    the small model, and the *placement* V takes those back, with V W = I. If the errors of the start, of the
    steps and of the final vector total σ < 1, the distance is at most σ / (1 − σ).
    """
    embedding, placement = fields(evidence, "embedding placement")
    embedding = model.coded_matrix(embedding, model.size, small.size).matrix()
    placement = model.coded_matrix(placement, small.size, model.size).matrix()
    identity = {i: {i: 1} for i in range(small.size)}
    require(model.product(placement, embedding) == identity, "left-inverse", "V W is not the identity")
    model.require_pomdp()
    first_states = range(model.size) if any_start else set(model.start).union(*placement.values())
    states = model.reachable(first_states)
    start_error = norm(times(subtract(small.start, times(model.start, embedding)), placement))
    final_error = max(abs(dot(embedding.get(state, {}), small.final) - 1) for state in states)
    total = start_error + horizon * step_error(model, small, embedding, placement, states) + final_error
    is_bound = total < 1 and total <= model.rational(bound) * (1 - total)
    require(is_bound, "distance", "the evidence does not prove so small a distance")


def check_distance(certificate: Json, read: Reader) -> list[str]:
    """A candidate is within a tolerance of the model, or else one sequence's error is past it."""
    keys = "verdict horizon tolerance model candidate evidence"
    verdict, horizon, tolerance, first, second, evidence = top_level(certificate, keys)
    model, candidate = read(first), read(second)
    model.require_probabilities()
    model.require_rewards(False)
    candidate.require_rewards(False)
    require_comparable(model, candidate, horizon)
    if verdict == "verified":
        require_near(model, candidate, horizon, tolerance, evidence, any_start=False)
    else:
        require_same(verdict, "refuted", "distance-verdict", "a verdict that is not verified")
        both = model.beside(candidate, list(model.actions.values()), list(model.observations.values()))
        error = abs(dot(after_sequence(both, evidence), both.final))
        steps = len(model.suffix(evidence["sequence"])) // 2
        require(steps <= horizon, "within-horizon", "the sequence is longer than the horizon")
        is_far = error > model.rational(tolerance)
        require(is_far, "past-tolerance", "the error on the sequence is within the tolerance")
    relation = "at most" if verdict == "verified" else "more than"
    return [f"the candidate's distance up to horizon {horizon} is {relation} {tolerance}", *model.caveats()]


def check_rounding(certificate: Json, read: Reader) -> list[str]:
    """A POMDP has one rank as it is written, and is near a *reduced* model about which more is proved.

    The certificate has two others inside it: `written`, an analysis of the POMDP that does not repeat the
    model, and `reduced`. Its own evidence is that of the distance between the two models.
    """
    keys = "model written reduced rank rank_as_written horizon bound evidence"
    record, written, reduced, rank, rank_as_written, horizon, bound, evidence = top_level(certificate, keys)
    are_right_kinds = "model" not in written and kind_of(written) == "analysis"
    are_right_kinds &= KINDS[kind_of(reduced)] in (check_analysis, check_window)
    require(are_right_kinds, "rounding-parts", "a part is not of the kind that it must be")
    model, small = read(record), read(reduced["model"])
    analysis_sentences(written | {"model": record}, model)
    sentences = window_sentences if reduced["kind"] == "window" else analysis_sentences
    about_small = "; ".join(sentences(reduced, small))
    any_start = reduced.get("any_start", False)  # a window is always from the model's own start
    require_same(any_start, written["any_start"], "same-starts", "any_start of the reduced model")
    require_same(rank, reduced.get("rank"), "reduced-rank", "rank")
    require_same(rank_as_written, written["rank"], "written-rank", "rank_as_written")
    require_comparable(model, small, horizon)
    require_near(model, small, horizon, bound, evidence, any_start)
    near = f"the model is within {bound} up to horizon {horizon} of a linear system with {about_small}"
    uncovered = ["that distance does not cover the linear system's rewards"] if small.rewards else []
    return [f"rank {rank_as_written} as written", near, *uncovered]


# ------------------------------------------------------------------------------- 7. The value of a controller
# A *controller* is a policy with finitely many *nodes*. A node draws an action, and the observation then
# draws the next node. Its *value* is the expected sum of the rewards, with that of step t discounted by γᵗ.
# If r is the expected reward and P the matrix of one step, the *backup* of a vector of values V is r + γ P V.
# The *Bellman equations* say that V is its own backup. Vectors of values are written as numerators over one
# denominator.


class NodeAction(NamedTuple):
    """One action of a controller's node."""

    action: int
    chance: Number
    next_nodes: Matrix  # for each observation that has a next node, the chance of each


def lottery(model: Model, items: Json, count: int) -> Vector:
    """Read a distribution over `count` things, which is a list of [index, chance]."""
    chances = {index: model.rational(text) for index, text in checked_list(items, list)}
    checked_indices([index for index, _ in items], count)
    is_lottery = len(chances) == len(items) and sum(chances.values()) == 1 and min(chances.values()) > 0
    require(is_lottery, "lottery", "a node's chances are no distribution")
    return chances


def node_actions(model: Model, record: Json, nodes: int) -> list[NodeAction]:
    """Read one node of a controller that has `nodes` nodes."""
    actions, following = fields(record, "actions next")
    chances, found = lottery(model, actions, len(model.actions)), []
    for (action, chance), by_name in zip(chances.items(), checked_list(following, dict), strict=True):
        next_nodes = {model.observations[name]: lottery(model, to, nodes) for name, to in by_name.items()}
        found.append(NodeAction(action, chance, next_nodes))
    return found


class PairChain:
    """A model run by a controller: a Markov chain whose states are *pairs* of a node and a model's state.

    The evidence lists the pairs, item by item in `nodes` and `states`, and may leave out those that cannot be
    reached. Vectors have an entry for each. `start` is the first distribution b, and `rewards` is r.

    Multiplied out, P would be as dense as T times the observations. So γ P is kept as the product of
    `from_pairs` and `from_stations`. A *station* is the middle of a step: a node, the action that it has
    drawn, and the arrival that the action has led to, before the observation is drawn.
    """

    def __init__(self, certificate: Json, model: Model, nodes: Json, states: Json) -> None:
        model.require_probabilities()
        model.require_rewards(True)
        self.model, self.size = model, len(checked_list(nodes))
        self.discount_text, self.horizon = certificate["discount"], certificate["horizon"]
        self.discount = model.rational(self.discount_text)
        is_horizon = self.horizon is None or (type(self.horizon) is int and 0 <= self.horizon <= MAX_HORIZON)
        require(is_horizon and 0 <= self.discount <= 1, "discount", "the discount or horizon is out of range")
        records = checked_list(certificate["controller"])
        controller = [node_actions(model, record, len(records)) for record in records]
        pairs = zip(
            checked_indices(nodes, len(records)), checked_indices(states, model.size, self.size), strict=True
        )
        self.pairs = {pair: index for index, pair in enumerate(pairs)}
        expect(len(self.pairs) == self.size, "pairs-distinct", "distinct pairs")
        (self.node,) = checked_indices([certificate["node"]], len(records))
        self.start = {self.pair(self.node, state): chance for state, chance in model.start.items()}
        self.rewards: Vector = {}
        self.from_pairs: Matrix = defaultdict(dict)  # by pair, the discounted chance of each station
        self.from_stations: Matrix = {}  # by station, the chance of each next pair
        self.may_stop = False  # whether some station can emit an observation that has no next node
        self.link_pairs(controller)

    def pair(self, node: int, state: int) -> int:
        """The index of a pair that the controller can reach."""
        index = self.pairs.get((node, state), -1)
        require(index >= 0, "pairs-closed", "the controller can reach a pair that is not listed")
        return index

    def link_pairs(self, controller: list[list[NodeAction]]) -> None:
        """Fill in the rewards and both factors. Only the stations that a listed pair enters are made."""
        model = self.model
        transitions = [tables.transitions.matrix() for tables in model.dynamics]
        emissions = [tables.emissions.matrix() for tables in model.dynamics]
        stations: dict[tuple[int, int, int], int] = {}  # the index of each (node, action, arrival)
        for (node, state), pair in self.pairs.items():
            reward = sum(own.chance * model.rewards[own.action].get(state, 0) for own in controller[node])
            if reward:
                self.rewards[pair] = reward
            for action, chance, next_nodes in controller[node]:
                discounted = chance * self.discount
                for arrival, transition in transitions[action].get(state, {}).items():
                    station = stations.setdefault((node, action, arrival), len(stations))
                    self.from_pairs[pair][station] = transition * discounted
                    if station not in self.from_stations:
                        target = model.dynamics[action].targets[arrival]
                        self.link_station(station, emissions[action].get(arrival, {}), next_nodes, target)

    def link_station(self, station: int, emitted: Vector, next_nodes: Matrix, target: int) -> None:
        """Fill in where a station leads, from the chances of its observations and its arrival's state."""
        self.may_stop |= not emitted.keys() <= next_nodes.keys()
        onward = times(emitted, next_nodes)  # the chance of each next node
        self.from_stations[station] = {self.pair(node, target): chance for node, chance in onward.items()}

    def ahead(self, vector: Vector) -> Vector:
        """γ P times a vector: from each pair, its discounted expectation one step later."""
        for factor in (self.from_stations, self.from_pairs):
            vector = {row: x for row, entries in factor.items() if (x := dot(entries, vector))}
        return vector

    def backup(self, numerators: Vector, denominator: Number) -> Vector:
        """r + γ P V for V = `numerators` / `denominator`, as numerators over the same denominator."""
        return combine([(denominator, self.rewards), (1, self.ahead(numerators))])

    def finite_value(self, scale: Number) -> Number:
        """The exact value up to the horizon: the sum of b (γ P)ᵗ r over its steps t.

        It goes forwards from b, which visits only the pairs that can occur at each step. Each step multiplies
        the weights and the total by `scale`, and the end divides that out. So any positive `scale` gives the
        same value, but one that clears the step's denominators keeps the numbers whole, and those are quicker
        to add.
        """
        weights, total, denominator = self.start, 0, 1
        for _ in range(self.horizon):
            total = (total + dot(weights, self.rewards)) * scale
            weights = times(times(combine([(scale, weights)]), self.from_pairs), self.from_stations)
            denominator *= scale
        return total * (self.model.rational("1") / denominator)

    def statement(self, value: str, provisos: list[str]) -> list[str]:
        """The sentences of the verdict, given the words for the value."""
        horizon = "" if self.horizon is None else f" and horizon {self.horizon}"
        clauses = [
            f"the value of the file's controller from node {self.node} is {value}",
            f"at the discount {self.discount_text}{horizon}",
        ]
        if self.may_stop:
            clauses.append("if rewards end where it has no next node")
        return [", ".join(clauses + provisos), *self.model.caveats()]


def checked_slack(chain: PairChain, weights: Vector, values: Vector) -> Vector:
    """The *slack* W − γ P W of the weights W: how much they are expected to fall in one step from each pair.

    It must be nowhere negative, and positive wherever a value is not zero. Weights cannot fall for ever, so
    in a POMDP the expected slack of step t tends to zero, and so does the expected value that is left after t
    steps. For example, at the discount 1, W can be the expected number of steps to a goal, whose slack is 1
    until then.
    """
    slacks = subtract(weights, chain.ahead(weights))
    if chain.model.parameters:  # a function of them has no known sign, so each slack must be exactly 0 or 1
        are_positive = not any(entry - 1 for entry in slacks.values())
    else:
        are_positive = all(entry > 0 for entry in slacks.values())
    covers_values = values.keys() <= slacks.keys()
    require(are_positive and covers_values, "weights", "the weights do not show that the sum converges")
    return slacks


def require_powers_vanish(chain: PairChain, squarings: Json, bits: Json) -> None:
    """Some power of γ P has a norm below 1, so its powers tend to zero whatever the signs of its entries.

    γ P is squared `squarings` times, in fixed point with `bits` binary places. The norm is the largest row
    norm.
    """
    model = chain.model
    are_whole = type(squarings) is int and type(bits) is int
    in_range = are_whole and 0 <= squarings <= MAX_SQUARINGS and 0 <= bits <= MAX_FIXED_POINT_BITS
    expect(in_range and not model.parameters, "squarings", "squarings and bits in range, and no parameters")
    step, unit = model.product(chain.from_pairs, chain.from_stations), 2**bits
    norms = model.rounded_power_norms(step, chain.size, unit)
    # `error` bounds the norm of the rounded matrix less `unit` times the true power. Rounding a row's entries
    # adds less than `chain.size` to it, and (M + E)² − M² has a norm of at most ‖E‖ (2 ‖M‖ + ‖E‖).
    power_norm, error = next(norms), chain.size
    for _ in range(squarings):
        if error >= unit:
            break  # it cannot fall below `unit` again, and the numbers would double in length each time
        error = error * (2 * power_norm + error) // unit + 1 + chain.size
        power_norm = next(norms)
    require(power_norm + error < unit, "powers", "the powers of the step are not shown to vanish")


def convergence_provisos(chain: PairChain, values: Vector, evidence: Json) -> list[str]:
    """Check that a solution of the Bellman equations is the sum of the rewards. Return what that assumes.

    It is the sum if the value that is left after t steps tends to zero. In a POMDP, a discount below 1 or
    weights show that. A model with negative entries needs powers that vanish, or else a discount, a minor and
    a proviso.
    """
    model, is_signed = chain.model, chain.model.why_no_pomdp() is not None
    if evidence is None:
        converges = chain.discount < 1 and not is_signed
    elif "weights" in evidence:
        (weights,) = fields(evidence, "weights")
        checked_slack(chain, model.vector(weights, chain.size), values)
        converges = not is_signed
    elif "squarings" in evidence:
        require_powers_vanish(chain, *fields(evidence, "squarings bits"))
        return []
    else:
        require_observable(model, evidence)
        converges = chain.discount < 1
    require(converges, "converges", "the sum may not converge")
    if is_signed:
        return [IF_BOUNDED]
    return [IF_POMDP] if model.parameters else []


def require_observable(model: Model, minor: Json) -> None:
    """Some tests' outcome vectors span all vectors, because they form a minor with the states.

    The values are then a combination of predictions and expected rewards, and are bounded if those are.
    """
    prime, point, tests = fields(minor, "prime point tests")
    model.choose_modulus(prime, point)
    tests = model.words(checked_list(tests, str, model.size), forward=False, allow_roots=True)
    states = [model.rooted(state, forward=True) for state in range(model.size)]
    require(model.independent(states, tests), "observable", "the tests do not tell the states apart")


def over_listed_pairs(evidence: Json, nodes: int, states: int) -> Json:
    """The evidence of a value in the layout that lists its pairs.

    Saved certificates may have the first layout, which has the key `minor` and a vector over all states for
    each node. That is the same as listing every pair.
    """
    if "minor" not in evidence:
        return evidence
    vectors, denominator, minor = fields(evidence, "numerators denominator minor")
    return {
        "nodes": [node for node in range(nodes) for _ in range(states)],
        "states": list(range(states)) * nodes,
        "numerators": [
            entry for vector in checked_list(vectors) for entry in checked_list(vector, None, states)
        ],
        "denominator": denominator,
        "convergence": minor,
    }


def positive_denominator(model: Model, text: Json) -> Number:
    denominator = model.rational(text)
    require(denominator > 0, "positive-denominator", "the denominator of the values is not positive")
    return denominator


def check_value(certificate: Json, read: Reader) -> list[str]:
    """A controller's exact value. Up to a horizon it is computed, and otherwise the evidence has it."""
    keys = "controller node discount horizon value model evidence"
    controller, _, _, horizon, claimed, record, evidence = top_level(certificate, keys)
    model = read(record)
    evidence = over_listed_pairs(evidence, len(controller), model.size)
    keys = "nodes states numerators denominator convergence"
    nodes, states, texts, denominator, convergence = fields(evidence, keys)
    chain = PairChain(certificate, model, nodes, states)
    denominator = positive_denominator(model, denominator)
    numerators = model.vector(texts, chain.size if horizon is None else 0)
    if horizon is None:
        is_solved = equal(chain.backup(numerators, denominator), numerators)
        require(is_solved, "bellman", "the values do not solve the Bellman equations")
        value = dot(chain.start, numerators) * (1 / denominator)  # the fast checker's functions lack /
        provisos = convergence_provisos(chain, numerators, convergence)
    else:
        require_same(convergence, None, "no-convergence", "with a horizon, the evidence of convergence")
        value, provisos = chain.finite_value(denominator), []
    require(not model.number(claimed) - value, "value", "the value is wrong")
    is_short = type(claimed) is str and len(claimed) < QUOTED_NUMBER_LIMIT
    return chain.statement(claimed if is_short else "that in the file", provisos)


def radius_about_values(chain: PairChain, numerators: Vector, weights: Vector, denominator: Number) -> Number:
    """How far the value with no horizon can be from b V, where V nearly solves the Bellman equations.

    The two differ by the expected sum of the *residuals*, the backup of V less V, over all steps. Each
    residual is at most the weights' slack, and the expected slacks sum to at most b W.
    """
    slacks = checked_slack(chain, weights, numerators)
    residuals = subtract(chain.backup(numerators, denominator), numerators)
    are_small = all(abs(residual) <= slacks.get(pair, 0) for pair, residual in residuals.items())
    are_positive = all(weight > 0 for weight in weights.values())
    require(
        are_small and are_positive,
        "residuals",
        "the weights do not bound the errors in the Bellman equations",
    )
    return dot(chain.start, weights) / denominator


def check_value_bounds(certificate: Json, read: Reader) -> list[str]:
    """An interval that contains a controller's value in a POMDP."""
    keys = "controller node discount horizon low high model evidence"
    _, _, _, horizon, low, high, record, evidence = top_level(certificate, keys)  # `PairChain` reads the rest
    model = read(record)
    model.require_pomdp()
    keys = "nodes states numerators denominator weights"
    nodes, states, numerators, denominator, weights = fields(evidence, keys)
    chain = PairChain(certificate, model, nodes, states)
    denominator = positive_denominator(model, denominator)
    length = chain.size if horizon is None else 0
    numerators, weights = model.vector(numerators, length), model.vector(weights, length)
    least, most = model.rational(low), model.rational(high)
    if horizon is None:
        radius = radius_about_values(chain, numerators, weights, denominator)
        middle = dot(chain.start, numerators) / denominator
        is_inside = least <= middle - radius and middle + radius <= most
    else:
        rounded_away = horizon / denominator  # each backup loses less than 1 / denominator
        is_inside = model.backups_lie_within(chain, denominator, least, most - rounded_away)
    require(is_inside, "bounds", "the evidence does not prove so narrow an interval")
    is_short = len(low + high) < 2 * QUOTED_NUMBER_LIMIT
    return chain.statement(f"from {low} to {high}" if is_short else "in the file's interval", [])


# ------------------------------------------------------------------------ 8. Windows, and predictive states
# A *window* of length L *suffices* if the last L names of a history fix all its predictions, which is to say
# that every suffix of that length has rank at most 1. A *predictive state* is one list of the predictions of
# all tests that some history has. Spaces have histories as they are seen, as in part 4. A *line* is a space
# of one dimension, so all the histories on it predict alike.


class SpaceGraph(NamedTuple):
    """Spaces of histories, and the steps that are known to take one into another."""

    spaces: list[Space]
    following: list[dict[Names, int]]  # for each space, by step, the index of the space that it leads into


class AllowedHistories:
    """The histories that a window's claims are about: those that do not have the observation `without`.

    A claim that no window suffices needs only minors, so `outcome_space` may then be None.
    """

    def __init__(self, model: Model, without: Json, outcome_space: Json) -> None:
        expect(without is None or without in model.observations, "without", "null or an observation")
        self.model, self.without = model, without
        self.observations = [name for name in model.observations if name != without]
        outcomes: Space = {}
        if outcome_space is not None:
            outcomes = model.space(outcome_space)
            require_closed(
                model, outcomes, [model.final, *model.rewards], forward=False, what="the outcome space"
            )
        self.seen, self.pivots = transposed(outcomes), list(outcomes)

    def names(self, text: Json) -> Names:
        """Read the names of a sequence, which may not have the observation that is left out."""
        names = self.model.suffix(text)
        require(self.without not in names[::-2], "allowed", f"{text!a:.80} is not an allowed history")
        return names

    def two_histories(self, texts: Json) -> list[Word]:
        """Read a list of two allowed histories."""
        for text in checked_list(texts, str, 2):
            self.names(text)
        return self.model.words(texts, forward=True)

    def require_start_in(self, space: Space) -> None:
        """The start is seen in the space. That needs an outcome space, or any start would be seen as 0."""
        is_seen = self.pivots and contains(space, [times(self.model.start, self.seen)])
        require(is_seen, "window-start", "the first space does not hold the start")

    def require_steps_into(self, source: Space, end: Names, target: Space) -> None:
        """Each step that ends in `end`, a whole step or an observation, takes `source` into `target`."""
        holds_all = self.model.invariant(source, end, target, forward=True, seen=self.seen)
        require(holds_all, "window-step", f"a space misses histories that end in {spell(end)}")

    def graph(self, spaces: Json, next_spaces: Json, least_dimension: int) -> SpaceGraph:
        """Read a graph, and check each allowed step that can follow a space of at least `least_dimension`.

        `next_spaces` gives, for each space, the index that each step leads to. A step with none must give
        zero.
        """
        model = self.model
        graph = SpaceGraph([model.space(record, self.pivots) for record in checked_list(spaces)], [])
        for space, listed in zip(graph.spaces, checked_list(next_spaces, dict, len(spaces)), strict=True):
            checked_indices(list(listed.values()), len(spaces))
            steps = model.steps_after(space) if len(space) >= least_dimension else []
            following = {step: listed.get(spell(step)) for step in steps if step[1] != self.without}
            for step, index in following.items():
                self.require_steps_into(space, step, {} if index is None else graph.spaces[index])
            graph.following.append({step: index for step, index in following.items() if index is not None})
        return graph

    def require_told_apart(self, histories: list[Word], tests: Json) -> None:
        """Two histories differ in their predictions, because they form a minor with two tests."""
        columns = self.model.words(
            checked_list(tests, str, 2), forward=False, allow_roots=bool(self.model.rewards)
        )
        require(self.model.independent(histories, columns), "told-apart", "two histories may predict alike")


def require_settling(graph: SpaceGraph, steps_needed: Json) -> None:
    """Each space *settles* in its number of steps: any so many steps take it into a line, or to zero.

    A line needs none. A larger space needs one more than any space that it leads into.
    """
    checked_list(steps_needed, int, len(graph.spaces))
    for space, needed, following in zip(graph.spaces, steps_needed, graph.following, strict=True):
        most_after = max((steps_needed[index] for index in following.values()), default=0)
        settles = needed >= 0 if len(space) <= 1 else needed > most_after
        require(settles, "settles", "a space may take more steps")


def require_window_suffices(allowed: AllowedHistories, length: int, evidence: Json) -> None:
    """Every suffix of `length` names has rank at most 1.

    Such a suffix is a *beginning* and then (`length` − 1) // 2 steps. The beginning is a step if the length
    is even, and an observation if it is odd. `entries` gives it a space of the graph that covers it, and that
    space must settle within those steps. At an even length, one entry for an observation may serve for all
    actions.
    """
    model = allowed.model
    keys = "history_space entries steps spaces next"
    record, entries, steps_needed, spaces, next_spaces = fields(evidence, keys)
    history_space = model.space(record, allowed.pivots)
    allowed.require_start_in(history_space)
    for observation in allowed.observations:
        allowed.require_steps_into(history_space, (observation,), history_space)
    graph = allowed.graph(spaces, next_spaces, least_dimension=2)
    require_settling(graph, steps_needed)
    checked_indices(list(entries.values()), len(spaces))
    if length == 0:
        require(len(history_space) <= 1, "no-memory", "the rank may be more than 1")
        return
    for observation in allowed.observations:
        beginnings: list[Names] = [(observation,)]
        if length % 2 == 0 and observation not in entries:
            beginnings = [(action, observation) for action in model.actions]
        for beginning in beginnings:
            index = entries.get(spell(beginning))  # None says that the beginning cannot occur
            allowed.require_steps_into(history_space, beginning, {} if index is None else graph.spaces[index])
            is_in_time = index is None or steps_needed[index] <= (length - 1) // 2
            require(is_in_time, "window-length", f"the window may be too short after {spell(beginning)}")


def require_no_shorter_window(allowed: AllowedHistories, length: int, evidence: Json) -> None:
    """Two histories end in the same `length` − 1 names, and differ in their predictions."""
    texts, tests = fields(evidence, "histories tests")
    histories = allowed.two_histories(texts)
    first, second = (allowed.model.ending(history, length - 1) for history in histories)
    require(first == second and START not in first, "same-ending", "the two histories do not end alike")
    allowed.require_told_apart(histories, tests)


def require_loop(allowed: AllowedHistories, loop: Json, evidence: Json) -> None:
    """No window suffices, because two histories still differ after any number of rounds of a loop.

    After enough rounds the two end alike in any window. The evidence's `states` lists, for each step of the
    loop, the states that can be occupied before it. One round is then a matrix on the N states of the first
    list. Its powers lose no more rank after the Nth, so histories that differ after N rounds are never made
    alike for good.
    """
    model, names = allowed.model, allowed.names(loop)
    expect(names and len(names) % 2 == 0, "loop", "a loop of one or more whole steps")
    steps = steps_of(names)
    texts, tests, states = fields(evidence, "histories tests states")
    spaces = [
        {state: {state: 1} for state in checked_indices(occupied, model.size)}
        for occupied in checked_list(states, list, len(steps))
    ]
    histories = allowed.two_histories(texts)
    is_closed = contains(spaces[0], [model.walk(history, forward=True) for history in histories])
    for step, space, following in zip(steps, spaces, [*spaces[1:], spaces[0]], strict=True):
        is_closed &= model.invariant(space, step, following, forward=True, seen=None)
    require(is_closed, "loop-states", "the loop can reach a state that is not listed")
    for step in steps * len(spaces[0]):
        histories = [model.extended(history, step) for history in histories]
    allowed.require_told_apart(histories, tests)


def require_all_reached(model: Model, rows: Matrix, following: list[dict[Names, int]]) -> None:
    """Each line but the first is entered from an earlier one, by a step whose chance there is not zero."""
    steps = sorted(set().union(*following))
    # lines × steps
    chances = model.outcome_products(rows, model.words(list(map(spell, steps)), forward=False))
    reached = {0}
    for index, next_line in enumerate(following):
        require(index in reached, "state-reached", f"no history is shown to reach predictive state {index}")
        reached.update(next_line[steps[column]] for column in chances.get(index, {}))


def require_distinct_predictions(model: Model, rows: Matrix, texts: Json) -> None:
    """No two rows have the same predictions of these tests. With parameters, one point can show that."""
    tests = model.words(checked_list(texts, str), forward=False, allow_roots=bool(model.rewards))
    products = model.outcome_products(rows, tests)  # rows × tests
    distinct = set()
    for index, row in rows.items():
        mass = model.at_point(dot(row, model.final))
        predictions = {test: model.at_point(value) / mass for test, value in products.get(index, {}).items()}
        distinct.add(frozenset((test, value) for test, value in predictions.items() if value))
    require(len(distinct) == len(rows), "states-differ", "two predictive states may predict alike")


def count_predictive_states(allowed: AllowedHistories, evidence: Json) -> int:
    """Every history lies on one of the listed lines, some history lies on each, and no two predict alike."""
    spaces, next_spaces, tests = fields(evidence, "spaces next tests")
    lines, following = allowed.graph(spaces, next_spaces, least_dimension=1)
    expect(set(map(len, lines)) == {1}, "state-lines", "one or more spaces, each of one dimension")
    allowed.require_start_in(lines[0])
    rows = {index: row for index, line in enumerate(lines) for row in line.values()}
    require_all_reached(allowed.model, rows, following)
    require_distinct_predictions(allowed.model, rows, tests)
    return len(lines)


def window_sentences(certificate: Json, model: Model) -> list[str]:
    """What a certificate of the kind `window` proves, where `model` has been read from it."""
    keys = "model without length loop predictive_states evidence"
    _, without, length, loop, count, evidence = top_level(certificate, keys)
    keys = "prime point outcome_space settling minor predictive_states"
    prime, point, outcome_space, settling, minor, states = fields(evidence, keys)
    model.require_probabilities()
    model.choose_modulus(prime, point)
    allowed = AllowedHistories(model, without, outcome_space)
    has_length = type(length) is int and length >= 0 and loop is None and (length > 0 or minor is None)
    has_loop = length is None and type(loop) is str and settling is None
    expect(has_length or has_loop, "length-or-loop", "a length or a loop, each with only its own evidence")
    if length is None:
        require_loop(allowed, loop, minor)
        sentences = [f"no window that suffices: the past matters after any number of {loop:.200}"]
    else:
        require_window_suffices(allowed, length, settling)
        if length:
            require_no_shorter_window(allowed, length, minor)
        sentences = [f"a shortest window that suffices of length {length}"]
    found = None if states is None else count_predictive_states(allowed, states)
    require_same(count, found, "predictive-states", "predictive_states")
    if count is not None:
        sentences.append(f"predictive states: {count}")
    if model.rewards:
        sentences.append("this is of the observations and the expected rewards together")
    if without is not None:
        sentences.append(f"histories with the observation {without} are left out")
    if model.parameters:
        sentences.append("this is for generic values of the parameters")
    return sentences


def check_window(certificate: Json, read: Reader) -> list[str]:
    model = read(certificate.get("model"))
    return window_sentences(certificate, model) + model.caveats()


# ---------------------------------------------------------------------------------------- 9. The entry points

# For each kind, the function that applies its rules and returns the sentences of the verdict.
KINDS: dict[str, Callable[[Json, Reader], list[str]]] = {
    **dict.fromkeys(("analysis", *FURTHER_CLAIMS), check_analysis),
    "distance": check_distance,
    "equivalence": check_equivalence,
    "rounding": check_rounding,
    "value": check_value,
    "value_bounds": check_value_bounds,
    "window": check_window,
}


def kind_of(certificate: Json) -> str:
    """A certificate's kind, once its format and version are known to be those that this checker reads."""
    expect(certificate.get("format") == FORMAT, "format", f"an object with format {FORMAT}")
    version, kind = certificate.get("version"), certificate.get("kind")
    expect(type(version) is int and 1 <= version <= VERSION, "version", f"a version from 1 to {VERSION}")
    expect(kind in KINDS, "kind", f"a known kind, not {kind!a:.20}")
    return str(kind)


def check(certificate: Json, read: Reader = Model) -> str:
    """Return what the certificate proves, or raise RefusedError."""
    try:
        return "; ".join(KINDS[kind_of(certificate)](certificate, read))
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        # Refusing is always sound, so a wrong shape that no rule above names needs no rule of its own.
        raise MalformedError("shape", f"a part has the wrong shape ({error!a:.100})") from error


def proviso_of(verdict: str) -> str | None:
    """What a verdict of `check` assumes, in its own words, or None if it assumes nothing."""
    return next((text for text in (IF_BOUNDED, IF_PROBABILITIES, IF_POMDP) if f", {text}" in verdict), None)


def parse(content: bytes) -> Json:
    """The JSON in a file. A repeated key is refused, since a reader might see the value that is dropped."""

    def without_repeats(pairs: list[tuple[str, Json]]) -> Json:
        record = dict(pairs)
        expect(len(record) == len(pairs), "repeated-key", "each key of an object once")
        return record

    try:
        return json.loads(content.decode("utf-8-sig"), object_pairs_hook=without_repeats)
    except (RecursionError, ValueError) as error:
        raise MalformedError("json", f"not JSON ({error})") from error


def main(arguments: list[str]) -> tuple[str, int]:
    """The verdict, and the exit status: 0 if accepted, 1 if refused, and 2 if it is no certificate."""
    try:
        (path,) = arguments
        with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
            return f"accepted: {check(parse(file.read()))}", 0
    except RefusedError as refusal:
        return f"refused ({refusal.rule}): {refusal}", 2 if isinstance(refusal, MalformedError) else 1
    except (EOFError, ImportError, OSError, ValueError, zlib.error) as error:
        return f"error: {error}\nusage: python checker.py FILE (without -S if it needs SymPy)", 2


if __name__ == "__main__":
    verdict, status = main(sys.argv[1:])
    sys.stdout.buffer.write(verdict.encode(errors="backslashreplace") + b"\n")
    sys.exit(status)
