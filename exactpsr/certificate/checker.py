"""The reference checker: `python -I -S checker.py FILE` says what a certificate proves, or refuses it.

proofs/specification.md states each rule under the name that it has here, and proofs/soundness.md proves that
the rules imply the claims. This file searches for nothing and trusts nothing in a certificate. It needs only
the standard library, and SymPy for a model with parameters.

Every claim comes down to three methods of `Model`: `walk` gives an exact vector, `invariant` proves an upper
bound, and `independent` a lower bound. The fast checker applies the same rules with a `Model` of its own.

To audit a rank or a memory, read down to the end of `Analysis`, and then `check_analysis` and `check`. Each
other kind of certificate is one more function, which `KINDS` or `FURTHER_CLAIMS` names.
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
from collections.abc import Callable, Iterable
from copy import copy
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any

FORMAT, VERSION, START = "exactpsr-certificate", 2, "(start)"

Json = Any  # a part of the certificate whose shape has not been checked yet
Number = Any  # a fraction, or a rational function of the parameters
Vector = dict[int, Number]  # the non-zero entries, by position
Matrix = dict[int, Vector]  # the non-zero rows, by position
Space = Matrix  # an echelon basis: each row is stored under its pivot, where it is 1 and the others are 0
Cells = tuple[list[Number], list[int], list[int], list[int]]  # a matrix's numbers, rows, columns and codes
Names = tuple[str, ...]  # a step or a suffix; a suffix begins with START if it is a whole history
Word = Any  # a history or a test, which only `Model` looks into


class RefusedError(Exception):
    """The certificate breaks the rule named `rule`."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule


class MalformedError(RefusedError):
    """The input is not a certificate at all."""


def require(condition: object, rule: str, failure: str) -> None:
    if not condition:
        raise RefusedError(rule, failure)


def expect(condition: object, rule: str, wanted: str) -> None:
    if not condition:
        raise MalformedError(rule, f"expected {wanted}")


def same(claim: Json, truth: object, rule: str, what: str) -> None:
    is_same = type(claim) is type(truth) and claim == truth  # in Python, True == 1 == 1.0
    require(is_same, rule, f"{what} should be {truth!a:.80}, not {claim!a:.80}")


def fields(record: Json, keys: str) -> list[Json]:
    """The values of an object with exactly these keys, so that no claim goes unchecked."""
    expect(type(record) is dict and record.keys() == set(keys.split()), "keys", f"an object with: {keys}")
    return [record[key] for key in keys.split()]


def listing(items: Json, kind: type | None = None, length: int | None = None) -> Json:
    """The list itself, once its length and the type of its items are checked."""
    is_typed = type(items) is list and (kind is None or set(map(type, items)) <= {kind})
    expect(is_typed, "list-type", f"a list of {kind.__name__ if kind else 'items'}")
    expect(length in (None, len(items)), "list-length", f"a list of {length} items, not {len(items)}")
    return items


def indices(items: Json, bound: int, length: int | None = None) -> Json:
    in_range = not listing(items, int, length) or (min(items) >= 0 and max(items) < bound)
    expect(in_range, "index-range", f"indices from 0 to {bound - 1}")
    return items


def positions(names: Json) -> dict[str, int]:
    found, text = {name: index for index, name in enumerate(listing(names, str))}, "".join(names)
    is_plain = text.isprintable() and " " not in text and found.keys().isdisjoint(("", "ε", START))
    expect(0 < len(found) == len(names) and is_plain, "names", "distinct, printable, unreserved names")
    return found


def spell(suffix: Names) -> str:
    return " ".join(suffix) or "ε"


def ends(suffix: Names) -> list[Names]:
    """The suffix and each shorter end of it, down to ε."""
    return [suffix[cut:] for cut in range(len(suffix) + 1)]


def dot(left: Vector, right: Vector) -> Number:
    return sum(left[position] * right[position] for position in left.keys() & right.keys())


def times(vector: Vector, matrix: Matrix) -> Vector:
    """The row vector `vector` times `matrix`."""
    total: Vector = {}
    for inner in vector.keys() & matrix.keys():
        for column, value in matrix[inner].items():
            total[column] = vector[inner] * value + total.get(column, 0)
    return {column: value for column, value in total.items() if value}


def transposed(matrix: Matrix) -> Matrix:
    columns: Matrix = defaultdict(dict)
    for row, vector in matrix.items():
        for column, value in vector.items():
            columns[column][row] = value
    return dict(columns)


def equal(left: Vector, right: Vector) -> bool:
    # A rational function can differ in type from the fraction that it equals.
    return left == right or (left.keys() == right.keys() and not any(left[i] - right[i] for i in left))


def holds(space: Space, vectors: Iterable[Vector]) -> bool:
    """Whether each vector is the combination of basis rows that its entries at the pivots prescribe."""
    return all(equal(times(vector, space), vector) for vector in vectors)


def from_cells(numbers: list[Number], rows: list[int], columns: list[int], codes: list[int]) -> Matrix:
    matrix: Matrix = defaultdict(dict)
    for row, column, code in zip(rows, columns, codes, strict=True):
        matrix[row][column] = numbers[code]
    return dict(matrix)


class Model:
    """A linear system as a certificate gives it, with the arithmetic on it."""

    def __init__(self, record: Json) -> None:
        keys = "states actions observations parameters start final dynamics rewards"
        states, actions, observations, parameters, start, final, dynamics, rewards = fields(record, keys)
        self.states, self.actions, self.observations = map(positions, (states, actions, observations))
        self.size, self.parameters = len(states), listing(parameters, str)
        expect(len(set(parameters)) == len(parameters) <= 64, "parameters", "at most 64 distinct parameters")
        self.rational = cache(self.read_rational)
        self.start, self.final = self.vector(start), self.vector(final)
        self.rewards = [] if rewards is None else list(map(self.vector, listing(rewards, list, len(actions))))
        self.dynamics: list[tuple[Cells, Cells, list[int]]] = []
        for part in listing(dynamics, dict, len(actions)):
            moves, emissions, targets = fields(part, "transitions emissions targets")
            moves = self.cells(moves, self.size, len(indices(targets, self.size)))
            self.dynamics.append((moves, self.cells(emissions, len(targets), len(observations)), targets))
        self.exact = self.operators(lambda number: number)
        self.trees: dict[bool, list[Word]] = {True: [], False: []}  # the histories (forward) and the tests

    def read_rational(self, text: Json) -> Number:
        is_fraction = type(text) is str and re.fullmatch(r"-?[0-9]+(/[1-9][0-9]*)?", text)
        expect(is_fraction, "rational", "a fraction such as '17/20'")
        return self.fraction(text)

    def number(self, record: Json) -> Number:
        if type(record) is not dict or not self.parameters:
            return self.rational(record)
        polynomials = []
        for terms in fields(record, "numerator denominator"):
            powers = [tuple(indices(term[1:], 10**4, len(self.parameters))) for term in listing(terms, list)]
            expect(len(set(powers)) == len(terms), "monomials", "distinct monomials")
            polynomials.append({key: self.rational(term[0]) for key, term in zip(powers, terms, strict=True)})
        expect(any(polynomials[1].values()), "denominator", "a denominator that is not zero")
        return self.quotient(*polynomials)

    def vector(self, record: Json) -> Vector:
        entries = enumerate(listing(record, None, self.size))
        return {state: value for state, text in entries if text != "0" and (value := self.number(text))}

    def cells(self, record: Json, height: int, width: int) -> Cells:
        texts, rows, columns, codes = fields(record, "numbers rows columns codes")
        expect(all(numbers := list(map(self.number, listing(texts)))), "zero-cell", "only non-zero cells")
        places = zip(indices(rows, height), indices(columns, width, len(rows)), strict=True)
        is_ordered = all(itertools.starmap(operator.lt, itertools.pairwise(places)))
        expect(is_ordered, "cell-order", "distinct cells in order")
        return numbers, rows, columns, indices(codes, len(numbers), len(rows))

    def space(self, record: Json, states: list[int] | None = None) -> Space:
        """A space whose columns stand for these states, or for all of them."""
        at, (pivots, rest) = range(self.size) if states is None else states, fields(record, "pivots rest")
        numbers, rows, columns, codes = self.cells(rest, len(indices(pivots, len(at))), len(at))
        expect(len(set(pivots) - set(columns)) == len(pivots), "echelon", "an echelon basis")
        rest = from_cells(numbers, rows, [at[column] for column in columns], codes)
        return {at[pivot]: {at[pivot]: 1, **rest.get(row, {})} for row, pivot in enumerate(pivots)}

    def suffix(self, text: str) -> Names:
        """The names in a suffix, which are observations and actions in turn when read from the end."""
        names = () if text == "ε" else tuple(text.split(" "))
        is_known = self.observations.keys() >= set(names[::-2]) and self.actions.keys() >= set(names[-2::-2])
        require(is_known, "declared", f"a name in {text!a:.80} is not declared in that place")
        return names

    def read_tree(self, record: Json, forward: bool) -> None:
        (parents, steps), width = fields(record, "parents steps"), len(self.observations)
        actions, observations = list(self.actions), list(self.observations)
        for index, step in enumerate(indices(steps, len(actions) * width, len(listing(parents)))):
            names = actions[step // width], observations[step % width]
            self.trees[forward].append(self.extended(self.word(parents[index], forward), names, forward))

    def word(self, item: Json, forward: bool) -> Word:
        """A history (`forward`) or a test, from its text or from its index in the certificate's tree."""
        if type(item) is not str:
            expect(type(item) is int and 0 <= item < len(self.trees[forward]), "sequence", "text or an index")
            return self.trees[forward][item]
        names, root = item.split(" "), None
        if item != "ε" and len(names) % 2:
            mark = names.pop(0 if forward else -1)
            root = (self.states if forward else self.actions).get(mark[1:-1])
            require(root is not None and mark == f"[{mark[1:-1]}]", "root", f"{mark!a:.80} is not a root")
        suffix, word = self.suffix(spell(tuple(names))), self.rooted(root, forward)
        for step in list(zip(suffix[::2], suffix[1::2], strict=True))[:: 1 if forward else -1]:
            word = self.extended(word, step, forward)
        return word

    def words(self, items: Json, forward: bool, allow_roots: bool = False) -> list[Word]:
        words = [self.word(item, forward) for item in listing(items)]
        is_allowed = allow_roots or all(self.root(word) is None for word in words)
        require(is_allowed, "root-allowed", "a state or a reward stands where it may not")
        return words

    def seed(self, root: int | None, forward: bool) -> Vector:
        if root is None:
            return self.start if forward else self.final
        return {root: 1} if forward else self.rewards[root]

    def choose_modulus(self, prime: Json, point: Json) -> None:
        expect(type(prime) is int and 2 < prime < 2**20, "prime-range", "a prime between 2 and 2^20")
        require(all(prime % d for d in range(2, math.isqrt(prime) + 1)), "prime", f"{prime} is not prime")
        is_short = all(len(text) <= 20 for text in listing(point, str, len(self.parameters)))
        expect(is_short, "point", "a point of at most 20 characters in each place")
        self.prime, self.point = prime, list(map(self.rational, point))
        self.modular = self.operators(self.residue)

    def residue(self, number: Number) -> int:
        require((value := self.evaluate(number)) is not None, "pole", "the point is a pole of the model")
        require(value.denominator % self.prime, "prime-divides", "the prime divides a denominator")
        return int(value.numerator * pow(int(value.denominator), -1, self.prime) % self.prime)

    def require_probabilities(self) -> None:
        require(not dot(self.start, self.final) - 1, "start-sum", "the empty test's probability is not 1")
        for action in self.actions:
            sums_to_one = equal(self.total(action), self.final)
            require(sums_to_one, "step-sum", f"the probabilities after the action {action} do not sum to 1")

    def caveats(self, subject: str = "model") -> list[str]:
        """A sentence for the verdict if the model is no POMDP, and otherwise none."""
        entries = [*self.start.values(), *(x for t, o, _ in self.dynamics for x in t[0] + o[0])]
        if any(hasattr(entry, "denominator") and entry < 0 for entry in entries):
            return [f"the {subject} is no POMDP: it has negative entries"]
        has_ones = equal(self.final, dict.fromkeys(range(self.size), 1))
        return [] if has_ones else [f"the {subject} is no POMDP: its final vector is not all ones"]

    def beside(self, other: Model, actions: list[int], observations: list[int]) -> Model:
        """The system with the states of both, block diagonal operators, and the start (b, −b')."""

        def joined(ours: Vector, theirs: Vector, sign: int = 1) -> Vector:
            return ours | {state + self.size: sign * value for state, value in theirs.items()}

        def stacked(upper: Cells, lower: Cells, height: int, place: Callable[[int], int]) -> Cells:
            rows, codes = [row + height for row in lower[1]], [code + len(upper[0]) for code in lower[3]]
            return upper[0] + lower[0], upper[1] + rows, upper[2] + [*map(place, lower[2])], upper[3] + codes

        both, renamed = copy(self), {theirs: ours for ours, theirs in enumerate(observations)}
        both.size, both.dynamics = self.size + other.size, []
        both.start, both.final = joined(self.start, other.start, -1), joined(self.final, other.final)
        both.rewards = [joined(reward, other.rewards[actions[a]]) for a, reward in enumerate(self.rewards)]
        for ours, theirs in zip(self.dynamics, (other.dynamics[a] for a in actions), strict=True):
            moves = stacked(ours[0], theirs[0], self.size, len(ours[2]).__add__)
            emissions = stacked(ours[1], theirs[1], len(ours[2]), renamed.__getitem__)
            both.dynamics.append((moves, emissions, ours[2] + [state + self.size for state in theirs[2]]))
        both.exact = both.operators(lambda number: number)
        return both

    # ------------------------------------- the arithmetic: the fast checker replaces the rest of this class

    def fraction(self, text: str) -> Number:
        return Fraction(*(int(Decimal(part)) for part in text.split("/")))  # int(part) refuses long numerals

    def quotient(self, above: dict[tuple[int, ...], Number], below: dict[tuple[int, ...], Number]) -> Number:
        from sympy import QQ, field

        functions = field(f"x:{len(self.parameters)}", QQ)[0]
        return functions(functions.ring(above)) / functions(functions.ring(below))

    def evaluate(self, number: Number) -> Number:
        """The value at `point`, or None at a pole."""
        if hasattr(number, "denominator"):
            return number
        return number.numer(*self.point) / below if (below := number.denom(*self.point)) else None

    def rooted(self, root: int | None, forward: bool) -> Word:
        return (root,)  # a word is its root, and then its steps in the order in which they are applied

    def extended(self, word: Word, step: Names, forward: bool) -> Word:
        return (*word, step)

    def root(self, word: Word) -> Any:
        return word[0]

    def ending(self, history: Word, length: int) -> Names:
        """The last `length` names of a history. One that has fewer is given whole, after START."""
        return (START, *itertools.chain(*history[1:]))[-length:] if length else ()

    def operators(self, convert: Callable[[Number], Number]) -> Any:
        """By direction and step, the matrix that acts on a row: G[a,o] forward, and else its transpose."""
        forward: dict[Names, Matrix] = defaultdict(dict)
        observations = list(self.observations)
        for action, (*tables, targets) in zip(self.actions, self.dynamics, strict=True):
            moves, emissions = (from_cells(list(map(convert, table[0])), *table[1:]) for table in tables)
            for state, arrival in ((state, arrival) for state, row in moves.items() for arrival in row):
                for observation, chance in emissions.get(arrival, {}).items():
                    row = forward[action, observations[observation]].setdefault(state, {})
                    row[targets[arrival]] = moves[state][arrival] * chance + row.get(targets[arrival], 0)
        return {True: dict(forward), False: {step: transposed(matrix) for step, matrix in forward.items()}}

    def product(self, left: Matrix, right: Matrix) -> Matrix:
        return {row: result for row, vector in left.items() if (result := times(vector, right))}

    def total(self, action: str) -> Vector:
        """The sum over the observations of G[a,o] f."""
        outcomes = [times(self.final, self.exact[False].get((action, o), {})) for o in self.observations]
        return times(dict.fromkeys(range(len(outcomes)), 1), dict(enumerate(outcomes)))

    def steps_after(self, space: Space) -> list[Names]:
        """The steps that can follow some state at which a basis row is not zero."""
        states = set().union(*space.values())
        return sorted(step for step, matrix in self.exact[True].items() if not states.isdisjoint(matrix))

    def walk(self, word: Word, forward: bool, modular: bool = False) -> Vector:
        """x(h) for a history (`forward`), or u(t) for a test: exact, or congruent modulo the prime."""
        vector = {s: self.residue(x) if modular else x for s, x in self.seed(word[0], forward).items()}
        for step in word[1:]:
            vector = times(vector, (self.modular if modular else self.exact)[forward].get(step, {}))
        return vector

    def joint(self, rows: Matrix, tests: list[Word]) -> Matrix:
        """The product of each row with the outcome vector of each test."""
        outcomes = {column: self.walk(test, False) for column, test in enumerate(tests) if rows}
        return self.product(rows, transposed(outcomes))

    def invariant(self, source: Space, end: Names, target: Space, forward: bool, seen: Matrix | None) -> bool:
        """Whether each step that ends in `end` takes `source` into `target`, after a product with `seen`."""
        for step in itertools.product(end[-2:-1] or self.actions, end[-1:] or self.observations):
            images = self.product(source, self.exact[forward][step]) if step in self.exact[forward] else {}
            if not holds(target, (images if seen is None else self.product(images, seen)).values()):
                return False
        return True

    def independent(self, histories: list[Word], tests: list[Word]) -> bool:
        """Whether the matrix of the products x(h) u(t) is invertible modulo the prime, by elimination."""
        outcomes = transposed({column: self.walk(test, False, True) for column, test in enumerate(tests)})
        prime, earlier = self.prime, Matrix()  # each earlier row, reduced and stored under its last column
        for history in histories:
            row = times(self.walk(history, True, True), outcomes)
            while (row := {c: x % prime for c, x in row.items() if x % prime}) and max(row) in earlier:
                other = earlier[last := max(row)]
                row = times({0: other[last], 1: -row[last]}, {0: row, 1: other})
            if not row:
                return False
            earlier[max(row)] = row
        return True


def require_closed(model: Model, space: Space, seeds: list[Vector], forward: bool, what: str) -> None:
    require(holds(space, seeds), "seeds", f"{what} lacks a {'start' if forward else 'final'} vector")
    require(model.invariant(space, (), space, forward, None), "closure", f"{what} is not closed")


class Scheme:
    """Gives each history a memory: its last `length` names, or the listed group that has a suffix of it."""

    def __init__(self, record: Json, model: Model) -> None:
        groups = [] if type(record) is int else [listing(group, str) for group in listing(record, list)]
        named = {group[0] if len(group) == 1 else f"{{{', '.join(group)}}}": group for group in groups}
        self.model, self.groups = model, {name: [*map(model.suffix, group)] for name, group in named.items()}
        self.owners = {suffix: name for name, group in self.groups.items() for suffix in group}
        self.length: int = record if type(record) is int else max(map(len, self.owners), default=0)
        expect(0 <= self.length <= 64, "memory-length", "a memory length from 0 to 64")
        is_distinct = all(groups) and len(self.owners) == sum(map(len, groups))
        is_nested = any(end in self.owners for suffix in self.owners for end in ends(suffix)[1:])
        require(is_distinct and not is_nested, "scheme-disjoint", "a history could have two memories")
        actions, observations = len(model.actions), len(model.observations)
        counts = (actions ** (len(s) // 2) * observations ** ((len(s) + 1) // 2) for s in self.owners)
        is_complete = type(record) is int or sum(Fraction(1, count) for count in counts) == 1
        require(is_complete, "scheme-complete", "a long history could have no memory")

    def memory(self, ending: Names) -> str | None:
        """The memory of the histories that end so, or None if the names are too few to tell."""
        if self.owners:
            return next((self.owners[end] for end in ends(ending) if end in self.owners), None)
        is_enough = len(ending) - (START in ending) >= self.length
        return spell(ending[len(ending) - self.length :]) if is_enough else None

    def memory_of(self, history: Word) -> str:
        return self.memory(ending := self.model.ending(history, self.length)) or spell(ending)

    def parameters(self, ranks: dict[str, int]) -> int:
        """The sum of rank × (the next memory's rank + 1), over the memories in `ranks` and the steps."""
        model, beginnings = self.model, {suffix[:-2] for suffix in self.owners} | {()}

        @cache
        def future(context: Names) -> frozenset[tuple[int, str | None]]:
            after = [self.memory((*context, a, o)) for a in model.actions for o in model.observations]
            require(None not in after, "next-memory", "a memory and a step do not fix the next memory")
            return frozenset(enumerate(after))

        for name in ranks if self.owners else ():
            contexts = {max(beginnings.intersection(ends(suffix)), key=len) for suffix in self.groups[name]}
            require(len(set(map(future, contexts))) == 1, "one-future", f"the memory {name} has two futures")
        steps = len(model.actions) * len(model.observations)
        groups = self.groups or {name: [model.suffix(name)] for name in ranks}
        led_to = Counter[Names]({(): steps})  # what the steps add to the sum, by what must precede them
        for suffix, rank in [(suffix, rank) for name, rank in ranks.items() for suffix in groups[name]]:
            led_to[suffix[:-2]] += rank * (steps, len(model.actions), 1)[min(len(suffix), 2)]
        return sum(rank * led_to[end] for name, rank in ranks.items() for end in ends(groups[name][0]))


class Analysis:
    """Checks the claims that every certificate about one model makes: both ranks, and the memories."""

    def __init__(self, claims: Json, evidence: Json, model: Model) -> None:
        self.claims, self.evidence, self.model, self.any_start = claims, evidence, model, claims["any_start"]
        expect(type(self.any_start) is bool, "any-start-type", "any_start to be true or false")
        model.require_probabilities()
        model.choose_modulus(evidence["prime"], evidence["point"])
        for key in ("histories", "tests") if claims["version"] > 1 else ():
            model.read_tree(claims[key], key == "histories")
        self.outcomes = model.space(evidence["outcome_space"])
        self.seen, pivots = transposed(self.outcomes), list(self.outcomes)
        spaces = [model.space(record, pivots) for record in listing(evidence["spaces"])]
        by_suffix, by_memory = evidence["suffix_spaces"], evidence["memory_spaces"]
        indices([evidence["history_space"], *by_suffix.values(), *by_memory.values()], len(spaces))
        self.suffix_spaces = {name: spaces[index] for name, index in by_suffix.items()}
        self.memory_spaces = {name: spaces[index] for name, index in by_memory.items()}
        self.bounds: dict[Names, Space] = {(): spaces[evidence["history_space"]]}
        self.core_tests = model.words(claims["core_tests"], False)
        self.check_ranks()
        self.scheme = Scheme(claims["scheme"], model)
        self.memories: dict[str, Json] = {}  # the core histories of each listed memory
        self.check_memories()

    def minor(
        self, histories: Json, tests: Json, what: str, states: bool = False, rewards: bool = False
    ) -> Any:
        """The histories, once they are shown to form a minor with the tests."""
        histories = self.model.words(histories, True, states or self.any_start)
        tests = self.model.words(tests, False, rewards)
        require(len(histories) == len(tests), "minor-square", f"{what} are not as many as their histories")
        require(self.model.independent(histories, tests), "minor", f"{what} are not shown to be independent")
        return histories

    def require_covers(self, suffix: Names, space: Space) -> None:
        """Every history that ends in `suffix` is seen in `space`."""
        if suffix == (START,):
            starts = self.seen.values() if self.any_start else [times(self.model.start, self.seen)]
            covers = holds(space, starts)
        elif suffix:
            covers = self.model.invariant(self.bound(suffix[:-2]), suffix[-2:], space, True, self.seen)
        else:
            covers = space is self.bound(()) or holds(space, self.bound(()).values())
        require(covers, "cover", f"the evidence misses histories that end in {spell(suffix)}")

    def bound(self, suffix: Names) -> Space:
        """The space that the evidence gives for a suffix, or else zero, once it is shown to cover it."""
        if suffix not in self.bounds:
            self.bounds[suffix] = self.suffix_spaces.get(spell(suffix), {})
            self.require_covers(suffix, self.bounds[suffix])
        return self.bounds[suffix]

    def extensions(self, suffix: Names) -> list[Names]:
        return [suffix + step for step in self.model.steps_after(self.bound(suffix))]

    def check_ranks(self) -> None:
        claims, model, space = self.claims, self.model, self.bound(())
        require_closed(model, self.outcomes, [model.final], False, "the outcome space")
        self.require_covers((START,), space)
        is_closed = model.invariant(space, (), space, True, self.seen)
        require(is_closed, "history-closure", "the histories are not closed")
        size = len(self.minor(claims["core_histories"], claims["core_tests"], "the core tests"))
        same(size, len(space), "core-count", "the number of core tests")
        require(model.word("ε", False) in self.core_tests, "empty-test", "the core tests lack ε")
        same(claims["rank"], size, "rank", "rank")
        parameters = len(model.actions) * len(model.observations) * size * (size + 1)
        same(claims["psr_parameters"], parameters, "psr-parameters", "psr_parameters")
        if self.evidence["any_start_minor"] is not None:
            histories, tests = fields(self.evidence["any_start_minor"], "histories tests")
            size = len(self.minor(histories, tests, "the any-start tests", states=True))
        same(size, len(self.outcomes), "any-start-count", "the number of any-start tests")
        same(claims["any_start_rank"], size, "any-start-rank", "any_start_rank")

    def check_memories(self) -> None:
        claims, scheme, landmarks = self.claims, self.scheme, []
        for record in listing(claims["startup_memories"]):
            self.check_memory(True, *fields(record, "memory rank core_tests core_histories"))
        for record in listing(claims["memories"]):
            keys = "memory rank core_tests core_histories landmark predictions"
            name, rank, tests, histories, landmark, predictions = fields(record, keys)
            self.check_memory(False, name, rank, tests, histories)
            same(landmark, rank == 1, "landmark", f"landmark, for the memory {name},")
            require(landmark or predictions is None, "no-predictions", f"the memory {name} is no landmark")
            landmarks += [(f"the memory {name}", self.memory_spaces[name], predictions)] if landmark else []
        require(self.memory_spaces.keys() <= self.memories.keys(), "unlisted-memory", "a space has no memory")
        odd: list[Names] = [(observation,) for observation in self.model.observations]
        suffixes = list(scheme.owners) or (odd if scheme.length % 2 else [()])
        for _ in range(0 if scheme.owners else scheme.length // 2):
            suffixes = [longer for suffix in suffixes for longer in self.extensions(suffix)]
        short: list[Names] = [] if scheme.memory((START,)) else [(START,)]
        for history in short:  # the list grows as it is read
            longer = self.extensions(history) if len(history) + 1 < scheme.length else []
            short += [other for other in longer if not scheme.memory(other)]
        for suffix in (*suffixes, *short):
            self.require_covers(suffix, self.memory_spaces.get(scheme.memory(suffix) or spell(suffix), {}))
        self.check_predictions(landmarks)
        parameters = scheme.parameters({record["memory"]: record["rank"] for record in claims["memories"]})
        same(claims["mpsr_parameters"], parameters, "mpsr-parameters", "mpsr_parameters")

    def check_memory(self, is_startup: bool, name: Json, rank: Json, tests: Json, histories: Json) -> None:
        what, dimension = f"the memory {name!a:.80}", len(self.memory_spaces.get(name, {}))
        require(name not in self.memories, "memory-once", f"{what} is listed twice")
        require((name.split(" ")[0] == START) == is_startup, "memory-list", f"{what} is in the wrong list")
        words = self.minor(histories, tests, f"the core tests of {what}")
        is_own = all(self.scheme.memory_of(history) == name for history in words)
        require(is_own, "memory-histories", f"{what} lists another's history")
        require(len(words) == dimension > 0, "memory-count", f"{what} needs a core test for each dimension")
        same(rank, dimension, "memory-rank", f"the rank of {what}")
        self.memories[name] = histories

    def check_predictions(self, landmarks: list[tuple[str, Space, Json]]) -> None:
        """Each item is a description, a space of one dimension, and its predictions of the core tests."""
        model, empty = self.model, self.model.word("ε", False)
        rows = {index: row for index, (_, space, _) in enumerate(landmarks) for row in space.values()}
        joint = model.joint(rows, self.core_tests)
        for index, (what, _, claimed) in enumerate(landmarks):
            found = {self.core_tests[column]: value for column, value in joint.get(index, {}).items()}
            pairs = claimed.items() if self.claims["version"] == 1 else listing(claimed, list)
            scaled = {model.word(test, False): model.number(x) * found.get(empty, 0) for test, x in pairs}
            is_right = empty in found and equal(scaled, found) and len(pairs) == len(found)
            require(is_right, "predictions", f"the predictions of {what} are wrong")

    def vanishes(self, terms: list[tuple[Json, Number]], rows: Matrix) -> bool:
        """Whether a combination, given as pairs of a test and its coefficient, is zero on each row."""
        joint = self.model.joint(rows, self.model.words([test for test, _ in terms], False))
        return not times(dict(enumerate(coefficient for _, coefficient in terms)), transposed(joint))

    def scope(self, memory: Json) -> tuple[Space, str]:
        """The space of a listed memory, and the words that name it in a verdict."""
        require(memory in self.memories, "scope", f"{memory!a:.80} is not a listed memory")
        return self.memory_spaces.get(memory, {}), "" if memory == "ε" else f" at the memory {memory}"

    def statement(self) -> str:
        claims, memories = self.claims, self.claims["memories"]
        ranks = f"{'generic ' if self.model.parameters else ''}rank {claims['rank']}"
        ranks += " from any start" if self.any_start else f", any-start rank {claims['any_start_rank']}"
        counts = f"; memories: {len(memories)}, landmarks: {sum(record['landmark'] for record in memories)}"
        return ranks + (counts if self.scheme.length else "")


def check_rewards(analysis: Analysis, claim: Json, evidence: Json) -> str:
    model, (record, states, tests) = analysis.model, fields(evidence, "space histories tests")
    space = model.space(record)
    require_closed(model, space, [model.final, *model.rewards], False, "the reward space")
    size = len(analysis.minor(states, tests, "the reward tests", states=True, rewards=True))
    same(size, len(space), "reward-count", "the number of reward tests")
    same(claim, size, "reward-rank", "reward_rank")
    return f"rank {size} with rewards"


def check_landmarks(analysis: Analysis, claim: Json, evidence: Json) -> str:
    """Visit the suffixes that could begin a shortest landmark, with bounds on their ranks from both sides."""
    model, bound, (length, listed) = analysis.model, analysis.bound, fields(claim, "length suffixes")
    expect(type(length) is int and 0 <= length <= 64, "landmark-length", "a length from 0 to 64")
    low: Counter[Names] = Counter()
    for name, minor in evidence.items():
        suffix, (histories, tests) = model.suffix(name), fields(minor, "histories tests")
        words = analysis.minor(histories, tests, f"the tests at {name}")
        is_own = all(model.ending(history, len(suffix)) == suffix for history in words)
        require(is_own, "suffix-histories", f"a history that is listed for {name} does not end so")
        low[suffix] = len(words)
    low[()] = len(bound(()))
    found: list[Names] = [()] if low[()] == 1 else []
    roots = [*((observation,) for observation in model.observations), *analysis.extensions(())]
    pending = [root for root in roots if len(root) <= length and not found]
    for suffix in pending:  # the list grows as it is read
        is_last = len(suffix) + 2 > length
        if (is_last and low[suffix] >= 2) or not (low[suffix] or bound(suffix)):
            continue
        if len(bound(suffix[1:])) <= max(1, low[suffix]):
            continue
        same(low[suffix], len(bound(suffix)), "suffix-rank", f"the rank at {spell(suffix)}")
        if low[suffix] == 1:
            require(low[suffix[1:]] >= 2, "shortest", f"{spell(suffix)} is not shown to be shortest")
            found.append(suffix)
        pending += [] if is_last else analysis.extensions(suffix)
    records = [fields(record, "suffix predictions") for record in listing(listed)]
    same(sorted(name for name, _ in records), sorted(map(spell, found)), "landmark-list", "the landmarks")
    analysis.check_predictions([(f"the landmark {s}", bound(model.suffix(s)), given) for s, given in records])
    return f"shortest landmarks up to length {length}: {len(found)}"


def check_equation(analysis: Analysis, claim: Json, evidence: Json) -> str:
    memory, left, right, verdict = fields(claim, "memory left right verdict")
    model, (space, scope) = analysis.model, analysis.scope(memory)
    terms = [(t, model.number(c) * sign) for sign, side in ((1, left), (-1, right)) for t, c in side.items()]
    if evidence is None:
        require(analysis.vanishes(terms, space), "equation-holds", "the equation fails at some history")
    else:
        (history,) = model.words([evidence], True, analysis.any_start)
        row = model.walk(history, True)
        can_occur = dot(row, model.final) and analysis.scheme.memory_of(history) == memory
        require(can_occur, "witness-occurs", "the history is impossible, or has another memory")
        require(not analysis.vanishes(terms, {0: row}), "witness-refutes", "the equation holds there")
    same(verdict, "verified" if evidence is None else "refuted", "equation-verdict", "the verdict")
    text = " = ".join(" + ".join(f"{c} Pr({t})" for t, c in side.items()) or "0" for side in (left, right))
    if len(text) > 400 or dict in map(type, (*left.values(), *right.values())):
        text = f"the file's equation of {len(terms)} terms"
    return f"{text} is {'true' if evidence is None else 'false'}{scope}"


def check_core_set(analysis: Analysis, claim: Json, evidence: Json) -> str:
    memory, tests, completion, verdict = fields(claim, "memory tests completion verdict")
    model, (space, scope) = analysis.model, analysis.scope(memory)
    pairs = list(zip(listing(tests, str), listing(evidence, None, len(tests)), strict=True))
    kept = [test for test, terms in pairs if terms is None]
    analysis.minor(analysis.memories[memory], kept + completion, "the listed tests")
    for test, terms in (pair for pair in pairs if pair[1] is not None):
        require(terms.keys() <= set(kept), "dependency-kept", f"{test!a:.80} depends on a dropped test")
        difference = [(test, -1), *((other, model.number(c)) for other, c in terms.items())]
        require(analysis.vanishes(difference, space), "dependency", f"{test!a:.80} does not depend so")
    is_core = len(kept) == len(tests) and not completion
    same(verdict, "verified" if is_core else "refuted", "core-verdict", "the verdict")
    return f"the file's list of {len(tests)} is {'' if is_core else 'not '}a core set{scope}"


def reachable(model: Model, seeds: Iterable[int]) -> set[int]:
    """The states that non-zero entries lead to from these, in a model that must be a POMDP."""
    require(not model.parameters and not model.caveats(), "pomdp", "the model is not a POMDP in numbers")
    following: dict[int, set[int]] = defaultdict(set)
    for (_, rows, arrivals, _), _, targets in model.dynamics:
        for state, arrival in zip(rows, arrivals, strict=True):
            following[state].add(targets[arrival])
    found, newest = set(seeds), set(seeds)
    while newest := set().union(*(following[state] for state in newest)) - found:
        found |= newest
    return found


def before(model: Model, action: int, columns: Matrix, width: int, convert: Callable[..., Number]) -> Matrix:
    """G[a,o] times `columns` for every o, side by side, once `convert` has been applied to T and to O."""
    *tables, targets = model.dynamics[action]
    moves, emissions = (from_cells(list(map(convert, table[0])), *table[1:]) for table in tables)
    emitted = {
        j: {o * width + i: p * x for o, p in row.items() for i, x in columns.get(targets[j], {}).items()}
        for j, row in emissions.items()
    }
    return model.product(moves, emitted)


def check_near_equation(analysis: Analysis, claim: Json, evidence: Json) -> str:
    memory, left, right, verdict, tolerance = fields(claim, "memory left right verdict tolerance")
    model, (space, scope) = analysis.model, analysis.scope(memory)
    terms = [(t, model.rational(c) * s) for s, side in ((1, left), (-1, right)) for t, c in side.items()]
    limit, is_refuted = model.rational(tolerance), type(evidence) is str
    same(verdict, "refuted" if is_refuted else "verified", "near-verdict", "the verdict")
    require(not model.parameters and limit >= 0, "near-tolerance", "the tolerance is negative, or generic")

    def beside_final(terms: list[tuple[Json, Number]]) -> Matrix:
        """Two columns: f, and the vector of the combination."""
        outcomes = {i: model.walk(t, False) for i, t in enumerate(model.words([t for t, _ in terms], False))}
        return transposed({0: model.final, 1: times(dict(enumerate(c for _, c in terms)), outcomes)})

    def is_within(row: Vector) -> bool:
        return bool(abs(row.get(1, 0)) <= limit * abs(row.get(0, 0)))

    if is_refuted:
        (history,) = model.words([evidence], True, analysis.any_start)
        row = times(model.walk(history, True), beside_final(terms))
        is_far = 0 in row and analysis.scheme.memory_of(history) == memory and not is_within(row)
        require(is_far, "near-witness", "the history is impossible, has another memory, or is no witness")
        return f"the file's equation is not within {tolerance} at some history{scope}"
    remainder, split = fields(evidence, "remainder split")
    statement = f"the file's equation is within {tolerance} at every history{scope}"
    rest = [(test, model.rational(c)) for test, c in remainder.items()]
    is_same = analysis.vanishes(terms + [(test, -c) for test, c in rest], space)
    require(is_same, "near-remainder", "the sides do not differ by the remainder")
    if split is None:
        extremes = (sum(c for test, c in rest if test == "ε" or c * sign > 0) for sign in (1, -1))
        require(max(map(abs, extremes)) <= limit, "near-coefficients", "the remainder can be too large")
        return statement + (", if all predictions lie from 0 to 1" if model.caveats() else "")
    states = reachable(model, range(model.size) if analysis.any_start else model.start)
    suffixes = analysis.scheme.groups.get(memory) or [() if memory == "ε" else tuple(memory.split(" "))]
    observations, split = list(model.observations), set(map(model.suffix, listing(split, str)))
    pending: list[tuple[Names, Matrix]] = [((), beside_final(rest))]
    for ending, rows in pending:  # the list grows as it is read
        if not any(ending in ends(suffix) or suffix in ends(ending) for suffix in suffixes):
            continue
        is_own = any(suffix in ends((START, *ending)) for suffix in suffixes)
        if ending not in split or (is_own and analysis.any_start):
            is_near = all(is_within(rows[state]) for state in states & rows.keys())
            require(is_near, "near-states", f"the sides can be too far apart after {spell(ending)}")
        elif is_own:
            is_near = is_within(times(model.start, rows))
            require(is_near, "near-history", f"the sides are too far apart after {spell(ending)}")
        for action, index in model.actions.items() if ending in split else ():
            longer: dict[int, Matrix] = defaultdict(dict)
            for column, vector in transposed(before(model, index, rows, 2, lambda x: x)).items():
                longer[column // 2][column % 2] = vector
            pending += [((action, observations[o], *ending), transposed(pair)) for o, pair in longer.items()]
    return statement


# For each kind that extends an analysis: the key of its claim and of its evidence, and its rules.
FURTHER_CLAIMS: dict[str, tuple[str, Callable[[Analysis, Json, Json], str]]] = {
    "rewards": ("reward_rank", check_rewards),
    "landmarks": ("landmarks", check_landmarks),
    "equation": ("equation", check_equation),
    "core_set": ("core_set", check_core_set),
    "near_equation": ("near_equation", check_near_equation),
}


def check_analysis(certificate: Json, read: Callable[[Json], Model]) -> list[str]:
    key, check_further = FURTHER_CLAIMS.get(certificate["kind"], ("", None))
    keys = "format version kind model any_start rank any_start_rank core_tests core_histories scheme memories"
    keys += " histories tests" if certificate["version"] > 1 else ""
    fields(certificate, f"{keys} startup_memories psr_parameters mpsr_parameters {key} evidence")
    keys = "prime point outcome_space any_start_minor spaces history_space suffix_spaces memory_spaces"
    fields(evidence := certificate["evidence"], f"{keys} {key}")
    model = read(certificate["model"])
    same(bool(model.rewards), key == "reward_rank", "rewards-given", "whether the model has rewards")
    analysis = Analysis(certificate, evidence, model)
    further = [check_further(analysis, certificate[key], evidence[key])] if check_further else []
    return [analysis.statement(), *further, *model.caveats()]


def check_equivalence(certificate: Json, read: Callable[[Json], Model]) -> list[str]:
    keys = "format version kind model candidate action_order observation_order verdict evidence"
    *_, first, second, actions, observations, verdict, evidence = fields(certificate, keys)
    model, candidate, by_name = read(first), read(second), True
    model.require_probabilities()
    same(candidate.parameters, model.parameters, "same-parameters", "the candidate's parameters")
    same(bool(candidate.rewards), bool(model.rewards), "same-rewards", "whether the candidate has rewards")
    for order, key in ((actions, "actions"), (observations, "observations")):
        is_permutation = sorted(listing(order, int, len(first[key]))) == list(range(len(second[key])))
        require(is_permutation, "order", f"the order of the {key} is not one to one")
        by_name &= first[key] == [second[key][index] for index in order]
    both = model.beside(candidate, actions, observations)
    finals = [both.final, *both.rewards]
    require(verdict in ("verified", "refuted"), "verdict", "the verdict should be verified or refuted")
    if verdict == "refuted":
        row = both.walk(both.words(fields(evidence, "sequence"), True)[0], True)
        require(any(dot(row, final) for final in finals), "models-differ", "the models agree on the sequence")
    else:
        side, record = fields(evidence, "side space")
        expect(side in ("histories", "tests"), "side", "the side to be histories or tests")
        seeds, probes = ([both.start], finals) if side == "histories" else (finals, [both.start])
        require_closed(both, space := both.space(record), seeds, side == "histories", "the space")
        agree = not any(dot(row, probe) for row in space.values() for probe in probes)
        require(agree, "models-agree", "the models differ on the space")
    statement = f"the two models {'differ' if verdict == 'refuted' else 'are the same'} in their observations"
    statement += " and expected rewards, taken together" if model.rewards else ""
    statement += "" if by_name else ", with actions and observations matched in the listed orders"
    return [statement, *model.caveats(), *candidate.caveats("candidate")]


def check_value(certificate: Json, read: Callable[[Json], Model]) -> list[str]:
    keys = "format version kind controller node discount horizon value model evidence"
    *_, nodes, start, discount, horizon, value, record, evidence = fields(certificate, keys)
    model, (numerators, scale, minor) = read(record), fields(evidence, "numerators denominator minor")
    model.require_probabilities()
    discount, scale = model.rational(discount), model.rational(scale)
    is_finite = type(horizon) is int and 0 <= horizon <= 10**6 and 0 <= discount <= 1
    require(is_finite or (horizon is None and 0 <= discount < 1), "discount", "the rewards may have no sum")
    tables = [(transposed(from_cells(*t)), from_cells(*o), targets) for t, o, targets in model.dynamics]

    def lottery(pairs: Json, count: int) -> Vector:
        chances = {indices(pair[:1], count)[0]: model.rational(pair[1]) for pair in listing(pairs, list)}
        is_lottery = [*map(len, pairs)] == [2] * len(chances) and sum(chances.values()) == 1
        require(is_lottery and min(chances.values()) > 0, "lottery", "a node's chances are no distribution")
        return chances

    choices, may_stop = [], False  # each node's actions, with the next nodes' chances at each arrival
    for node, item in enumerate(listing(nodes)):
        actions, following = fields(item, "actions next")
        for (action, chance), after in zip(lottery(actions, len(tables)).items(), following, strict=True):
            by_observation = {model.observations[o]: lottery(to, len(nodes)) for o, to in after.items()}
            may_stop |= not by_observation.keys() >= set(model.dynamics[action][1][2])
            choices.append((node, action, chance, model.product(tables[action][1], by_observation)))

    def backup(values: Matrix, unit: Number) -> Matrix:
        """Each node's rewards, in multiples of 1 / `unit`, plus the discounted `values` that follow."""
        totals, by_state = Matrix(), transposed(values)
        for node, action, chance, onward in choices:
            moves, _, targets = tables[action]
            ahead = times({j: dot(row, by_state.get(targets[j], {})) for j, row in onward.items()}, moves)
            parts = {0: totals.get(node, {}), 1: model.rewards[action], 2: ahead}
            totals[node] = times({0: 1, 1: chance * unit, 2: chance * discount}, parts)
        return totals

    listing(numerators, list, len(nodes) if horizon is None else 0)
    values, unit = dict(enumerate(map(model.vector, numerators))), scale
    if horizon is None:
        is_solved = all(equal(vector, values[node]) for node, vector in backup(values, scale).items())
        require(is_solved, "bellman", "the nodes' values do not solve the Bellman equations")
    else:
        values, unit = {}, 1
        for _ in range(horizon):  # each step is scaled, which keeps the numbers whole
            values = {node: times({0: scale}, {0: vector}) for node, vector in backup(values, unit).items()}
            unit *= scale
    is_bounded = horizon is not None or not model.caveats()
    if minor is not None:
        prime, point, tests = fields(minor, "prime point tests")
        model.choose_modulus(prime, point)
        tests = model.words(listing(tests, str, model.size), False, True)
        states = [model.rooted(state, True) for state in range(model.size)]
        require(model.independent(states, tests), "observable", "the tests do not tell the states apart")
    require(is_bounded or minor is not None, "converges", "the sum may not converge")
    total = dot(model.start, values.get(indices([start], len(nodes))[0], {}))
    require(scale and not model.number(value) * unit - total, "value", "the value is wrong")
    shown = value if type(value) is str and len(value) < 100 else "that in the file"
    statement = f"the value of the file's controller from node {start} is {shown}, at the discount {discount}"
    statement += "" if horizon is None else f" and horizon {horizon}"
    return [statement + ", if rewards end where it has no next node" * may_stop, *model.caveats()]


def check_distance(
    model: Model, small: Model, horizon: Json, bound: Json, evidence: Json, any_start: bool = False
) -> None:
    """The theorem of proofs/rounding.md, section 1. Steps are scaled by `grid` twice, for T and for O."""
    embedding, placement = fields(evidence, "embedding placement")
    size, k, grid = model.size, small.size, 2**128
    embedding = from_cells(*model.cells(embedding, size, k))
    placement = from_cells(*model.cells(placement, k, size))
    expect(type(horizon) is int and horizon >= 0, "horizon", "a horizon of 0 or more")
    is_alike = (small.actions, small.observations) == (model.actions, model.observations)
    require(is_alike and not small.parameters, "same-steps", "the models differ in their steps or parameters")
    identity = {i: {i: 1} for i in range(k)}
    require(model.product(placement, embedding) == identity, "left-inverse", "V W is not the identity")
    states = reachable(model, range(size) if any_start else set(model.start).union(*placement.values()))
    with_final = {state: {**embedding.get(state, {}), k: 1} for state in states}  # W, with f as column k
    pairs = itertools.product(range(len(model.observations)), placement.items())
    placed = {o * (k + 1) + i: {o * size + s: x for s, x in row.items()} for o, (i, row) in pairs}

    def minus(left: Vector, right: Vector) -> Vector:
        return times({0: 1, 1: -1}, {0: left, 1: right})

    step_error = 0
    for action in model.actions.values():
        true = before(model, action, with_final, k + 1, lambda x: x.numerator * grid // x.denominator)
        claimed = model.product(embedding, before(small, action, identity, k + 1, lambda x: x * grid))
        drift = model.product({s: minus(claimed.get(s, {}), true.get(s, {})) for s in states}, placed)
        for state in states:
            lost = grid**2 - sum(x for column, x in true.get(state, {}).items() if column % (k + 1) == k)
            step_error = max(step_error, lost + sum(map(abs, drift.get(state, {}).values())))
    total = sum(map(abs, times(minus(small.start, times(model.start, embedding)), placement).values()))
    total += max(abs(dot(embedding.get(state, {}), small.final) - 1) for state in states)
    total += horizon * step_error * model.rational(f"1/{grid**2}")
    is_bound = total < 1 and total <= model.rational(bound) * (1 - total)
    require(is_bound, "distance", "the evidence does not prove so small a distance")


def check_rounding(certificate: Json, read: Callable[[Json], Model]) -> list[str]:
    keys = "format version kind model written reduced rank rank_as_written horizon bound evidence"
    *_, record, written, reduced, rank, rank_as_written, horizon, bound, evidence = fields(certificate, keys)
    is_joined = "model" not in written and written["kind"] == "analysis" and "any_start" in reduced
    require(is_joined, "rounding-parts", "a part is not of the kind that it must be")
    model, small = read(record), read(reduced["model"])
    check(written | {"model": record}, lambda _: model)
    statement = check(reduced, lambda _: small).removesuffix("".join(f"; {c}" for c in small.caveats()))
    same(reduced["any_start"], written["any_start"], "same-starts", "any_start of the reduced model")
    same(rank, reduced["rank"], "reduced-rank", "rank")
    same(rank_as_written, written["rank"], "written-rank", "rank_as_written")
    check_distance(model, small, horizon, bound, evidence, written["any_start"])
    near = f"the model is within {bound} up to horizon {horizon} of a linear system with {statement}"
    return [f"rank {rank_as_written} as written", near]


def check_candidate(certificate: Json, read: Callable[[Json], Model]) -> list[str]:
    keys = "format version kind verdict horizon tolerance model candidate evidence"
    *_, verdict, horizon, tolerance, first, second, evidence = fields(certificate, keys)
    model, candidate = read(first), read(second)
    model.require_probabilities()
    if verdict == "verified":
        check_distance(model, candidate, horizon, tolerance, evidence)
    else:
        same(verdict, "refuted", "distance-verdict", "a verdict that is not verified")
        is_alike = all(first[k] == second[k] for k in ("actions", "observations", "parameters", "rewards"))
        require(is_alike and not model.parameters, "distance-steps", "the models differ in their steps")
        both = model.beside(candidate, [*model.actions.values()], [*model.observations.values()])
        row = both.walk(both.words(texts := fields(evidence, "sequence"), True)[0], True)
        is_short = type(horizon) is int and len(texts[0].split(" ")) // 2 <= horizon
        require(is_short, "within-horizon", "the sequence is longer than the horizon")
        is_far = abs(dot(row, both.final)) > model.rational(tolerance)
        require(is_far, "past-tolerance", "the error on the sequence is within the tolerance")
    relation = "at most" if verdict == "verified" else "more than"
    return [f"the candidate's distance up to horizon {horizon} is {relation} {tolerance}", *model.caveats()]


# For each kind, the function that applies its rules and returns the sentences of the verdict.
KINDS: dict[str, Callable[[Json, Callable[[Json], Model]], list[str]]] = {
    **dict.fromkeys(("analysis", *FURTHER_CLAIMS), check_analysis),
    "distance": check_candidate,
    "equivalence": check_equivalence,
    "rounding": check_rounding,
    "value": check_value,
}


def check(certificate: Json, read: Callable[[Json], Model] = Model) -> str:
    """Return what the certificate proves, or raise RefusedError. `read` makes a `Model` of a record."""
    try:
        expect(certificate.get("format") == FORMAT, "format", f"an object with format {FORMAT}")
        version, kind = certificate.get("version"), certificate.get("kind")
        expect(type(version) is int and 1 <= version <= VERSION, "version", f"a version from 1 to {VERSION}")
        expect(kind in KINDS, "kind", f"a known kind, not {kind!a:.20}")
        return "; ".join(KINDS[kind](certificate, read))
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        # Refusing is always sound, so a wrong shape that no rule above names needs no rule of its own.
        raise MalformedError("shape", f"a part has the wrong shape ({error!a:.100})") from error


def parse(content: bytes) -> Json:
    def without_repeats(pairs: list[tuple[str, Json]]) -> Json:
        expect(len(record := dict(pairs)) == len(pairs), "repeated-key", "each key of an object once")
        return record

    try:
        return json.loads(content.decode("utf-8-sig"), object_pairs_hook=without_repeats)
    except (RecursionError, ValueError) as error:
        raise MalformedError("json", f"not JSON ({error})") from error


if __name__ == "__main__":
    try:
        (path,) = sys.argv[1:]
        with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
            verdict, status = f"accepted: {check(parse(file.read()))}", 0
    except RefusedError as refusal:
        verdict, status = f"refused ({refusal.rule}): {refusal}", 1 + isinstance(refusal, MalformedError)
    except (EOFError, ImportError, OSError, ValueError, zlib.error) as error:
        verdict, status = f"error: {error}\nusage: python checker.py FILE (without -S if it needs SymPy)", 2
    sys.stdout.buffer.write(verdict.encode(errors="backslashreplace") + b"\n")
    sys.exit(status)
