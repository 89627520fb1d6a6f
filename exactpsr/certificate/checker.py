"""The certificate checker. proofs/specification.md states each rule and proves it sound.

This file imports nothing from exactpsr, searches for nothing, and trusts nothing in a certificate.
It repeats some of the engine's logic on purpose. It also runs alone: `python checker.py FILE`.
"""

from __future__ import annotations

import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_mpoly_ctx, fmpz

FORMAT, VERSION = "exactpsr-certificate", 1

Vector = dict[int, Any]  # the non-zero entries, by position
Rows = dict[int, Vector]  # the non-zero rows, by position
Symbols = tuple[int, ...]  # actions and observations in turn, ending with an observation
ONE, ZERO, START = fmpq(1), fmpq(0), -1
ZERO_SPACE = {"pivots": [], "rest": {"numbers": [], "rows": [], "columns": [], "codes": []}}


class RefusedError(Exception):
    """The evidence does not prove a claim."""


class MalformedError(RefusedError):
    """The file is not a certificate."""


def require(condition: Any, failure: str) -> None:
    if not condition:
        raise RefusedError(failure)


def expect(condition: Any, wanted: str) -> None:
    if not condition:
        raise MalformedError(f"expected {wanted}")


def same(claim: Any, truth: Any, what: str) -> None:
    """Types must agree too, because True == 1 == 1.0 in Python."""
    require(
        type(claim) is type(truth) and claim == truth, f"{what} should be {truth!a:.80}, not {claim!a:.80}"
    )


# ---------------------------------------------------------------------------------------- reading


def fields(record: Any, keys: str) -> list[Any]:
    """A record has exactly these keys, so a certificate cannot carry a claim that goes unchecked."""
    expect(type(record) is dict and record.keys() == set(keys.split()), f"an object with the keys: {keys}")
    return [record[key] for key in keys.split()]


def listing(items: Any, kind: type, length: int | None = None) -> list[Any]:
    expect(type(items) is list and set(map(type, items)) <= {kind}, f"a list of {kind.__name__}")
    expect(length in (None, len(items)), f"a list of {length} items, not {len(items)}")
    return list(items)


def indices(items: Any, bound: int, length: int | None = None) -> Any:
    array = np.array(listing(items, int, length), dtype=np.int64)
    expect(((array >= 0) & (array < bound)).all(), f"indices from 0 to {bound - 1}")
    return array


def positions(names: Any) -> dict[str, int]:
    found = {name: index for index, name in enumerate(listing(names, str))}
    plain = all(name.isprintable() and " " not in name and name not in ("", "ε", "(start)") for name in names)
    expect(
        found and len(found) == len(names) and plain, "distinct, printable, unreserved names without spaces"
    )
    return found


def rational(text: Any) -> fmpq:
    expect(type(text) is str and re.fullmatch(r"-?[0-9]+(/[1-9][0-9]*)?", text), "a fraction such as '17/20'")
    return fmpq(*map(fmpz, text.split("/")))


class Ratio:
    """A rational function of the model's parameters."""

    def __init__(self, above: Any, below: Any) -> None:
        expect(not below.is_zero(), "a denominator that is not zero")
        for part in (above, below) if len(above) > 1 and len(below) > 1 else ():
            # Cancelling can fill in every lower term, and FLINT aborts if it runs out of memory.
            degrees = [int(degree) for degree in part.degrees()]
            lower = math.comb(int(part.total_degree()) + len(degrees), len(degrees))
            expect(min(math.prod(d + 1 for d in degrees), lower) <= 2 * 10**7, "quotients of lower degree")
        shared = above.gcd(below)
        self.above, self.below = above / shared, below / shared

    def __add__(self, other: Any) -> Ratio:
        above, below = (other.above, other.below) if isinstance(other, Ratio) else (other, 1)
        return Ratio(self.above * below + self.below * above, self.below * below)

    def __mul__(self, other: Any) -> Ratio:
        above, below = (other.above, other.below) if isinstance(other, Ratio) else (other, 1)
        return Ratio(self.above * above, self.below * below)

    def __bool__(self) -> bool:
        return not self.above.is_zero()

    __radd__, __rmul__ = __add__, __mul__


class Table:
    """A sparse matrix as the file gives it: entry i is numbers[codes[i]] at (rows[i], columns[i])."""

    def __init__(self, record: Any, shape: tuple[int, int], model: Model) -> None:
        numbers, rows, columns, codes = fields(record, "numbers rows columns codes")
        expect(type(numbers) is list, "a list of numbers")
        self.shape, self.numbers = shape, [model.number(number) for number in numbers]
        self.rows = indices(rows, shape[0])
        self.columns = indices(columns, shape[1], len(rows))
        self.codes = indices(codes, len(numbers), len(rows))
        expect(all(self.numbers), "a matrix to list only non-zero numbers")
        expect((np.diff(self.rows * shape[1] + self.columns) > 0).all(), "distinct cells in order")

    def grouped(self, outer: Any, inner: Any) -> Rows:
        rows: Rows = defaultdict(dict)
        for row, column, code in zip(outer.tolist(), inner.tolist(), self.codes.tolist(), strict=True):
            rows[row][column] = self.numbers[code]
        return dict(rows)

    @cached_property
    def by_row(self) -> Rows:
        return self.grouped(self.rows, self.columns)

    @cached_property
    def by_column(self) -> Rows:
        return self.grouped(self.columns, self.rows)


# ------------------------------------------------------------------------------- exact arithmetic


def product(left: Rows, right: Rows) -> Rows:
    work = sum(len(right[inner]) for row in left.values() for inner in row if inner in right)
    if work > 1000:
        inners = list(right.keys() & set().union(*left.values()))
        columns = list(set().union(*(right[inner] for inner in inners)))
        factors = (list(left.values()), inners), ([right[inner] for inner in inners], columns)
        size = (len(left) + len(columns)) * len(inners) + len(left) * len(columns)
        if work > 3 * size and all(
            type(x) is fmpq for part, _ in factors for row in part for x in row.values()
        ):
            first, second = (
                fmpq_mat([[row.get(key, ZERO) for key in keys] for row in part]) for part, keys in factors
            )
            lines = zip(left, (first * second).tolist(), strict=True)
            return pruned({key: dict(zip(columns, line, strict=True)) for key, line in lines})
    result: Rows = {}
    for key, row in left.items():
        total = result[key] = {}
        for inner in row.keys() & right.keys():
            weight = row[inner]
            for column, value in right[inner].items():
                total[column] = total[column] + weight * value if column in total else weight * value
    return pruned(result)


def pruned(rows: Rows) -> Rows:
    return {
        key: kept for key, row in rows.items() if (kept := {c: value for c, value in row.items() if value})
    }


def transposed(rows: Rows) -> Rows:
    columns: Rows = defaultdict(dict)
    for key, row in rows.items():
        for column, value in row.items():
            columns[column][key] = value
    return dict(columns)


def dot(left: Vector, right: Vector) -> Any:
    return sum((left[position] * right[position] for position in left.keys() & right.keys()), ZERO)


def equal(left: Any, right: Any) -> bool:
    return not left + right * -1


class Space:
    """The span of an echelon basis. Each row is 1 at its own pivot and 0 at the others' pivots."""

    def __init__(self, record: Any, width: int, model: Model) -> None:
        pivots, rest = fields(record, "pivots rest")
        self.pivots, self.rank, self.is_whole = (
            indices(pivots, width).tolist(),
            len(pivots),
            len(pivots) == width,
        )
        table = Table(rest, (self.rank, width), model)
        distinct = set(self.pivots)
        expect(len(distinct) == self.rank and distinct.isdisjoint(table.columns.tolist()), "an echelon basis")
        self.rest = {pivot: table.by_row.get(row, {}) for row, pivot in enumerate(self.pivots)}

    @cached_property
    def rows(self) -> Rows:
        return {row: {pivot: ONE} | self.rest[pivot] for row, pivot in enumerate(self.pivots)}

    @cached_property
    def columns(self) -> Rows:
        return transposed(self.rows)

    def remainders(self, rows: Rows) -> Rows:
        """A linear map whose kernel is this space."""
        used = () if self.is_whole else set().union(*rows.values())
        return product(rows, {c: row for c in used if (row := self.rest.get(c, {c: -ONE}))})


class Operators:
    """G[a,o] = T[a] diag(O[a][:,o]) E[a], where row j of E[a] is the unit vector of arrival j's target."""

    def __init__(self, transitions: Sequence[Any], emissions: Sequence[Any], targets: Sequence[Any]) -> None:
        self.transitions, self.emissions, self.targets = transitions, emissions, targets
        self._spread: dict[tuple[int, int], tuple[Rows, Rows]] = {}

    def enter(self, rows: Rows, action: int, forward: bool) -> Rows:
        """The first factor of a step, as columns by arrival. Backward steps apply G to outcome vectors."""
        if forward:
            return transposed(product(rows, self.transitions[action].by_row))
        landing = self.arrivals[action]
        return {j: column for state, column in transposed(rows).items() for j in landing.get(state, ())}

    @cached_property
    def arrivals(self) -> list[Rows]:
        return [transposed({j: {state: ONE} for j, state in enumerate(ends)}) for ends in self.targets]

    def leave(self, arrivals: Iterable[int], action: int, forward: bool) -> Rows:
        """The last factor of a step, for some arrivals."""
        if forward:
            return {j: {self.targets[action][j]: ONE} for j in arrivals}
        return {j: self.transitions[action].by_column.get(j, {}) for j in arrivals}

    def observe(self, entered: Rows, action: int, observation: int, exits: Rows) -> Rows:
        chances = self.emissions[action].by_column.get(observation, {})
        arrivals = exits.keys() & chances.keys() & entered.keys()
        weighted = {j: {row: value * chances[j] for row, value in entered[j].items()} for j in arrivals}
        return product(transposed(weighted), exits)

    def walk(self, vector: Vector, steps: Iterable[tuple[int, int]], forward: bool) -> Vector:
        for action, observation in steps:
            entered = self.enter({0: vector}, action, forward)
            vector = self.observe(entered, action, observation, self.leave(entered, action, forward)).get(
                0, {}
            )
        return vector

    def maps_into(
        self,
        rows: Rows,
        action: int,
        observations: Iterable[int],
        target: Space,
        forward: bool,
        onto: Rows | None,
    ) -> bool:
        """Whether `rows` G[action, o] `onto` lies in `target` for each of the observations."""
        if target.is_whole:
            return True
        if (key := (id(rows), action)) not in self._spread:
            self._spread[key] = rows, self.enter(rows, action, forward)  # keeping `rows` keeps its id its own
        entered, emitted = self._spread[key][1], self.emissions[action].by_column
        shown = [o for o in observations if o in emitted]
        exits = self.leave(set().union(*(entered.keys() & emitted[o].keys() for o in shown)), action, forward)
        exits = target.remainders(exits if onto is None else product(exits, onto))
        return not exits or not any(self.observe(entered, action, o, exits) for o in shown)

    def closed(self, space: Space, rows: Rows, forward: bool, onto: Rows | None = None) -> bool:
        return all(
            self.maps_into(rows, action, range(emissions.shape[1]), space, forward, onto)
            for action, emissions in enumerate(self.emissions)
        )


class Model:
    def __init__(self, record: Any) -> None:
        parts = fields(record, "states actions observations parameters start final dynamics rewards")
        self.states, self.actions, self.observations = map(positions, parts[:3])
        self.names, self.size = parts[1:3], len(self.states)
        expect(len(self.actions) * len(self.observations) <= 10**6, "at most 1,000,000 kinds of step")
        self.parameters = listing(parts[3], str)
        expect(len(set(self.parameters)) == len(self.parameters) <= 64, "at most 64 distinct parameters")
        self.start, self.final = self.vector(parts[4]), self.vector(parts[5])
        transitions, emissions, targets = [], [], []
        for dynamics in listing(parts[6], dict, len(self.actions)):
            moves, shown, ends = fields(dynamics, "transitions emissions targets")
            targets.append(indices(ends, self.size).tolist())
            transitions.append(Table(moves, (self.size, len(ends)), self))
            emissions.append(Table(shown, (len(ends), len(self.observations)), self))
        self.operators = Operators(transitions, emissions, targets)
        self.rewards = (
            [] if parts[7] is None else list(map(self.vector, listing(parts[7], list, len(targets))))
        )
        self.outcomes: dict[str, Vector] = {}

    def require_probabilities(self) -> None:
        require(equal(dot(self.start, self.final), ONE), "the empty test's probability is not 1")
        for name, action in self.actions.items():
            require(self.conserves(action), f"the probabilities after the action {name} do not sum to 1")

    def conserves(self, action: int) -> bool:
        emissions, targets = self.operators.emissions[action], self.operators.targets[action]
        totals = row_sums(emissions, [emissions.numbers[code] for code in emissions.codes.tolist()])
        weights = [
            total * self.final.get(target, ZERO) for total, target in zip(totals, targets, strict=True)
        ]
        moves = self.operators.transitions[action]
        entries = zip(moves.codes.tolist(), moves.columns.tolist(), strict=True)
        totals = row_sums(moves, [moves.numbers[code] * weights[arrival] for code, arrival in entries])
        return all(equal(total, self.final.get(state, ZERO)) for state, total in enumerate(totals))

    def number(self, record: Any) -> Any:
        if type(record) is not dict or not self.parameters:
            return rational(record)
        return Ratio(*map(self.polynomial, fields(record, "numerator denominator")))

    def polynomial(self, record: Any) -> Any:
        terms = {}
        for coefficient, *powers in listing(record, list):
            terms[tuple(indices(powers, 10**4, len(self.parameters)).tolist())] = rational(coefficient)
        expect(len(terms) == len(record), "distinct monomials")
        return fmpq_mpoly_ctx.get(("x", len(self.parameters))).from_dict(terms)

    def vector(self, record: Any) -> Vector:
        expect(type(record) is list and len(record) == self.size, "one number for each state")
        return {
            state: value for state, text in enumerate(record) if text != "0" and (value := self.number(text))
        }

    def symbols(self, names: Sequence[str]) -> Symbols:
        kinds = (self.observations, self.actions) if len(names) % 2 else (self.actions, self.observations)
        try:
            return tuple([kinds[place % 2][name] for place, name in enumerate(names)])
        except KeyError as error:
            raise RefusedError(f"the name {error.args[0]!a:.80} is not declared in that place") from None

    def sequence(self, text: Any, forward: bool, roots: dict[str, int] | None) -> tuple[int, Symbols]:
        """A history or a test. With `roots`, it may begin (or end) with one of them in square brackets."""
        expect(type(text) is str, "a sequence as text")
        names, root = [] if text == "ε" else text.split(" "), START
        if len(names) % 2:
            mark = names.pop(0 if forward else -1)
            root = (roots or {}).get(mark[1:-1], START)
            require(root != START and mark == f"[{mark[1:-1]}]", f"{text!a:.80} is not a sequence here")
        return root, self.symbols(names)

    def spell(self, symbols: Symbols) -> str:
        names = (
            "(start)" if s == START else self.names[(len(symbols) - i) % 2][s] for i, s in enumerate(symbols)
        )
        return " ".join(names) or "ε"

    def outcome(self, test: Any) -> Vector:
        """A test's exact outcome vector. Core tests often end alike, so they are remembered."""
        if test not in self.outcomes:
            steps = steps_of(self.sequence(test, False, None)[1])
            rest = test.split(" ", 2)[-1]
            known = len(steps) > 1 and rest in self.outcomes
            vector, steps = (self.outcomes[rest], steps[:1]) if known else (self.final, steps)
            self.outcomes[test] = self.operators.walk(vector, reversed(steps), False)
        return self.outcomes[test]

    def combination(self, terms: Sequence[tuple[Any, Any]]) -> Vector:
        """The sum of coefficient × outcome vector over (test, coefficient) pairs."""
        weights = {index: coefficient for index, (_, coefficient) in enumerate(terms)}
        return product({0: weights}, {i: self.outcome(test) for i, (test, _) in enumerate(terms)}).get(0, {})


def row_sums(table: Table, entries: list[Any]) -> list[Any]:
    bounds = np.searchsorted(table.rows, np.arange(table.shape[0] + 1)).tolist()
    return [sum(entries[bounds[row] : bounds[row + 1]], ZERO) for row in range(table.shape[0])]


def steps_of(symbols: Symbols) -> list[tuple[int, int]]:
    return list(zip(symbols[::2], symbols[1::2], strict=True))


# ----------------------------------------------------------------------------- modular arithmetic


class Minors:
    """Proves that matrices of joint probabilities are invertible, by working modulo a prime below 2^20.

    Residues are whole floats of size at most 2^19 + 2. No sum has more than 2^14 products of two of them
    before it is reduced, so every value stays a whole number below 2^53 and no operation rounds.
    """

    def __init__(self, model: Model, prime: Any, point: Any) -> None:
        expect(type(prime) is int and 2 < prime < 2**20, "a prime between 2 and 2^20")
        require(all(prime % d for d in range(2, math.isqrt(prime) + 1)), f"{prime} is not prime")
        self.model, self.prime = model, prime
        self.point = list(map(rational, listing(point, str, len(model.parameters))))
        expect(all(len(text) <= 20 for text in point), "a point of at most 20 characters in each place")
        self.factors = []
        operators = model.operators
        for moves, shown, ends in zip(
            operators.transitions, operators.emissions, operators.targets, strict=True
        ):
            landing = assemble(
                (len(ends), model.size), np.arange(len(ends)), np.array(ends, int), np.ones(len(ends))
            )
            self.factors.append((self.image(moves), self.image(shown).T, landing))
        # Each sequence met so far has a number, and its vector is kept as (support, values).
        self.numbered: dict[tuple[Any, ...], int] = {}
        self.vectors: dict[int, tuple[Any, Any]] = {}
        self.known: dict[tuple[bool, int], dict[str, int]] = defaultdict(dict)
        self.proved: set[tuple[tuple[int, ...], ...]] = set()

    def residues(self, numbers: Iterable[Any]) -> Any:
        residues = []
        for number in numbers:
            if isinstance(number, Ratio):
                require(number.below(*self.point), "the point is a pole of the model")
                number = number.above(*self.point) / number.below(*self.point)
            require(number.q % self.prime, "the prime divides a denominator")
            residues.append(int(number.p % self.prime) * pow(int(number.q % self.prime), -1, self.prime))
        return self.reduce(np.array(residues, dtype=np.float64))

    def image(self, table: Table) -> Any:
        return assemble(table.shape, table.rows, table.columns, self.residues(table.numbers)[table.codes])

    def reduce(self, array: Any) -> Any:
        multiples = array * (1 / self.prime)
        np.rint(multiples, out=multiples)
        multiples *= -self.prime
        multiples += array
        return multiples

    def times(self, left: Any, right: Any) -> Any:
        if left.shape[1] > 2**14:
            total = self.times(left[:, : 2**14], right[: 2**14]) + self.times(
                left[:, 2**14 :], right[2**14 :]
            )
        else:
            total = left @ right
        if isinstance(total, np.ndarray):
            return self.reduce(total)
        total.data = self.reduce(total.data)
        total.eliminate_zeros()
        return total

    def require_invertible(
        self, histories: Any, tests: Any, what: str, states: bool = False, rewards: bool = False
    ) -> int:
        """Returns the size. Histories may begin in a state, and tests end in a reward, only if allowed."""
        size = len(listing(histories, str))
        require(len(listing(tests, str)) == size <= self.model.size, f"{what}: the counts do not fit")
        rows = self.evaluate(histories, True, self.model.states if states else None)
        columns = self.evaluate(tests, False, self.model.actions if rewards else None)
        if size and (rows, columns) not in self.proved:
            minor = self.times(self.gather(rows), self.gather(columns).T)
            require(
                all(map(self.invertible, diagonal_blocks(minor))), f"{what} are not shown to be independent"
            )
            self.proved.add((rows, columns))
        return size

    def evaluate(self, texts: list[str], forward: bool, roots: dict[str, int] | None) -> tuple[int, ...]:
        """Number each sequence, and compute its vector from that of the sequence one step shorter."""
        known = self.known[forward, id(roots)]
        waves: dict[int, int] = {}  # how many new vectors lead up to each new one
        pending: dict[tuple[int, int], list[tuple[int, int, int]]] = defaultdict(list)
        for text in texts:
            if text not in known:
                names = text.rsplit(" ", 2) if forward else text.split(" ", 2)
                shorter = names.pop(0 if forward else -1)
                if len(names) == 2 and shorter != "ε" and shorter in known:
                    node, symbols = known[shorter], self.model.symbols(names)
                else:
                    root, symbols = self.model.sequence(text, forward, roots)
                    node = self.seed(root, forward)
                for action, observation in steps_of(symbols)[:: 1 if forward else -1]:
                    parent, fresh = node, len(self.numbered)
                    if (node := self.numbered.setdefault((parent, action, observation), fresh)) == fresh:
                        waves[node] = waves.get(parent, 0) + 1
                        pending[waves[node], action].append((node, parent, observation))
                known[text] = node
        for (_, action), batch in sorted(pending.items()):
            for start in range(0, len(batch), 256):
                self.advance(action, forward, *zip(*batch[start : start + 256], strict=True))
        return tuple(known[text] for text in texts)

    def advance(self, action: int, forward: bool, nodes: Any, parents: Any, observations: Any) -> None:
        moves, chances, landing = self.factors[action]
        first, last = (moves, landing) if forward else (landing.T, moves.T)
        arrived = dense(self.times(self.gather(parents), first))
        vectors = self.times(self.reduce(arrived * dense(chances[list(observations)])), last)
        for node, vector in zip(nodes, vectors.astype(np.float32, order="C"), strict=True):
            support = vector.nonzero()[0]
            self.vectors[node] = support.astype(np.int32), vector[support]

    def seed(self, root: int, forward: bool) -> int:
        node = self.numbered.setdefault((root, forward), len(self.numbered))
        if node not in self.vectors:
            model = self.model
            if root == START:
                vector = model.start if forward else model.final
            else:
                vector = {root: ONE} if forward else model.rewards[root]
            self.vectors[node] = np.array(list(vector), dtype=np.int32), self.residues(vector.values())
        return node

    def gather(self, nodes: Sequence[int]) -> Any:
        supports, values = zip(*map(self.vectors.__getitem__, nodes), strict=True)
        rows = np.repeat(np.arange(len(nodes)), list(map(len, supports)))
        entries = np.concatenate(values, dtype=np.float64)
        return assemble((len(nodes), self.model.size), rows, np.concatenate(supports), entries)

    def invertible(self, square: Any) -> bool:
        """Block elimination: the upper rows need pivots, and their Schur complement must be invertible."""
        while len(square):
            height = len(square) if len(square) <= 32 else min(max(len(square) // 6, 32), 512)
            if (solved := self.pivoted(square[:height])) is None:
                return False
            (upper, pivots), lower = solved, square[height:]
            others = np.delete(np.arange(len(square)), pivots)
            square = self.reduce(lower.take(others, 1) - lower.take(pivots, 1) @ upper.take(others, 1))
        return True

    def pivoted(self, rows: Any) -> tuple[Any, list[int]] | None:
        """At most 512 rows in reduced form, with their pivots, or None if they are dependent."""
        if len(rows) > 16:
            half = len(rows) // 2
            if (first := self.pivoted(rows[:half])) is None:
                return None
            if (second := self.pivoted(self.reduce(rows[half:] - rows[half:, first[1]] @ first[0]))) is None:
                return None
            upper = self.reduce(first[0] - first[0][:, second[1]] @ second[0])
            return np.concatenate([upper, second[0]]), first[1] + second[1]
        block, pivots = rows.astype(np.int64), []
        for index in range(len(block)):
            row = block[index] % self.prime
            pivots.append(pivot := int((row != 0).argmax()))
            if not row[pivot]:
                return None
            row = row * pow(int(row[pivot]), -1, self.prime) % self.prime
            block -= block[:, pivot, None] % self.prime * row
            block[index] = row
        return self.reduce(block.astype(np.float64)), pivots


def assemble(shape: tuple[int, int], rows: Any, columns: Any, entries: Any) -> Any:
    if shape[0] * shape[1] > max(2**18, 12 * len(entries)):
        from scipy.sparse import csr_array

        return csr_array((entries, (rows, columns)), shape=shape)
    matrix = np.zeros(shape[0] * shape[1])
    matrix[rows * shape[1] + columns] = entries
    return matrix.reshape(shape)


def dense(matrix: Any) -> Any:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def diagonal_blocks(square: Any) -> Iterable[Any]:
    """With its columns in any order, a matrix is block triangular over its strongly connected components."""
    if isinstance(square, np.ndarray) or square.shape[0] < 512:
        return [dense(square)]
    from scipy.sparse.csgraph import connected_components, maximum_bipartite_matching

    square = square.tocsr()
    square = square[:, np.argsort(maximum_bipartite_matching(square, perm_type="row"))]
    labels = connected_components(square, connection="strong")[1]
    blocks = np.split(np.argsort(labels), np.cumsum(np.bincount(labels))[:-1])
    return (square[block][:, block].toarray() for block in blocks)


# ----------------------------------------------------------------------------------------- claims


class Scheme:
    """Names the memory of a history: its last `length` symbols, or the listed memory that has its suffix."""

    def __init__(self, record: Any, model: Model) -> None:
        self.model, self.length = model, record
        self.owners: dict[Symbols, str] = {}
        if type(record) is not int:
            share, count = ZERO, 0
            for names in listing(record, list):
                owner = names[0] if len(listing(names, str)) == 1 else f"{{{', '.join(names)}}}"
                for name in names:
                    suffix = model.symbols([] if name == "ε" else name.split(" "))
                    expect(len(suffix) <= 64, "suffixes of at most 64 names")
                    self.owners[suffix], count = owner, count + 1
                    share += fmpq(1, math.prod(len(model.names[1 - i % 2]) for i in range(len(suffix))))
            distinct = len(self.owners) == count and len(set(self.owners.values())) == len(record)
            nested = any(s[cut + 1 :] in self.owners for s in self.owners for cut in range(len(s)))
            require(distinct and not nested and share == 1, "the scheme's suffixes are not a partition")
            self.length = max(map(len, self.owners))
        expect(0 <= self.length <= 64, "a memory length from 0 to 64")

    def memory(self, symbols: Symbols) -> str | None:
        """None if the symbols are too few to tell."""
        if not self.owners:
            return (
                self.model.spell(symbols[len(symbols) - self.length :])
                if len(symbols) >= self.length
                else None
            )
        ends = (symbols[len(symbols) - count :] for count in range(min(len(symbols), self.length) + 1))
        return next((self.owners[end] for end in ends if end in self.owners), None)


class Analysis:
    """Checks the claims that every certificate about one model has: both ranks, and the memories."""

    CLAIMS = (
        "model any_start rank any_start_rank core_tests core_histories scheme memories startup_memories "
        "psr_parameters mpsr_parameters"
    )
    EVIDENCE = "prime point outcome_space any_start_minor spaces history_space suffix_spaces memory_spaces"

    def __init__(self, claims: dict[str, Any], evidence: dict[str, Any]) -> None:
        self.claims, self.evidence = claims, evidence
        model = self.model = Model(claims["model"])
        model.require_probabilities()
        self.any_start = claims["any_start"]
        expect(type(self.any_start) is bool, "any_start to be true or false")
        self.steps = [(a, o) for a in model.actions.values() for o in model.observations.values()]
        tables = enumerate(model.operators.emissions)
        self.emitted = [(a, o) for a, table in tables for o in sorted(set(table.columns.tolist()))]
        self.minors = Minors(model, evidence["prime"], evidence["point"])
        self.outcomes = self.outcome_space(evidence["outcome_space"], [model.final])
        self.spaces = [
            Space(record, self.outcomes.rank, model) for record in listing(evidence["spaces"], dict)
        ]
        self.nothing = Space(ZERO_SPACE, self.outcomes.rank, model)
        self.placed: dict[Space, Rows] = {}
        self.bounds: dict[Symbols, Space] = {}
        self.check_ranks()
        self.scheme = Scheme(claims["scheme"], model)
        self.memories: dict[str, tuple[Space, list[str]]] = {}
        self.check_memories()

    def outcome_space(self, record: Any, seeds: list[Vector]) -> Space:
        space = Space(record, self.model.size, self.model)
        require(not space.remainders(dict(enumerate(seeds))), "the outcome space lacks a final vector")
        require(self.model.operators.closed(space, space.rows, False), "the outcome space is not closed")
        return space

    def space(self, index: Any) -> Space:
        return self.spaces[int(indices([index], len(self.spaces))[0])]

    def rows(self, space: Space) -> Rows:
        """Vectors over the states that stand for a space of the quotient."""
        if space not in self.placed:
            pivots = self.outcomes.pivots
            self.placed[space] = {i: {pivots[c]: x for c, x in row.items()} for i, row in space.rows.items()}
        return self.placed[space]

    def check_ranks(self) -> None:
        claims, operators = self.claims, self.model.operators
        space = self.bounds[()] = self.space(self.evidence["history_space"])
        self.require_holds((START,), space)
        require(
            operators.closed(space, self.rows(space), True, self.outcomes.columns),
            "the histories are not closed",
        )
        size = self.minors.require_invertible(
            claims["core_histories"], claims["core_tests"], "the core tests", self.any_start
        )
        same(size, space.rank, "the number of core tests")
        require("ε" in claims["core_tests"], "the core tests lack ε")
        same(claims["rank"], space.rank, "rank")
        if self.outcomes.rank == size:
            same(self.evidence["any_start_minor"], None, "any_start_minor")
        else:
            states, tests = fields(self.evidence["any_start_minor"], "histories tests")
            size = self.minors.require_invertible(states, tests, "the any-start tests", states=True)
        same(size, self.outcomes.rank, "the number of any-start tests")
        same(claims["any_start_rank"], size, "any_start_rank")
        same(claims["psr_parameters"], len(self.steps) * space.rank * (space.rank + 1), "psr_parameters")

    def require_holds(self, suffix: Symbols, space: Space) -> None:
        """`space` holds every history that ends in `suffix`, which may begin with START."""
        model, onto = self.model, self.outcomes.columns
        if suffix == (START,):
            starts = (
                {state: {state: ONE} for state in range(model.size)} if self.any_start else {0: model.start}
            )
            holds = not space.remainders(product(starts, onto))
        elif not suffix:
            holds = not space.remainders(self.bounds[()].rows)
        else:
            rows = self.rows(self.bound(suffix[:-2]))
            actions = suffix[-2:-1] or model.actions.values()
            holds = all(model.operators.maps_into(rows, a, suffix[-1:], space, True, onto) for a in actions)
        if not holds:
            raise RefusedError(f"the evidence misses histories that end in {model.spell(suffix)}")

    def bound(self, suffix: Symbols) -> Space:
        """The space that the evidence gives for a suffix, once checked. It is zero if none is given."""
        if suffix not in self.bounds:
            index = self.evidence["suffix_spaces"].get(self.model.spell(suffix))
            space = self.nothing if index is None else self.space(index)
            self.require_holds(suffix, space)
            self.bounds[suffix] = space
        return self.bounds[suffix]

    def extensions(self, suffix: Symbols) -> list[Symbols]:
        return [suffix + step for step in self.emitted] if self.bound(suffix).rank else []

    def ending(self, history: str, count: int) -> Symbols:
        """The last `count` symbols of a history that has been read before, or all if it has fewer."""
        if history.count(" ") > count:
            return self.model.symbols(history.rsplit(" ", count)[1:])
        return self.model.sequence(history, True, self.model.states)[1][-count:] if count else ()

    def memory_of(self, history: str) -> str:
        symbols = self.ending(history, self.scheme.length)
        return self.scheme.memory(symbols) or self.model.spell((START, *symbols))

    def check_memories(self) -> None:
        claims = self.claims
        for record in listing(claims["startup_memories"], dict):
            self.check_memory(*fields(record, "memory rank core_tests core_histories"))
        for record in listing(claims["memories"], dict):
            name, rank, *core, landmark, predictions = fields(
                record, "memory rank core_tests core_histories landmark predictions"
            )
            self.check_memory(name, rank, *core)
            same(landmark, rank == 1, f"landmark, for the memory {name},")
            if landmark:
                self.check_predictions(predictions, self.memories[name][0], f"the memory {name}")
            else:
                same(predictions, None, f"the predictions of the memory {name}")
        same(len(self.evidence["memory_spaces"]), len(self.memories), "the number of memory spaces")
        owned = {suffix: name for suffix, name in self.covered(self.suffixes()) if name in self.memories}
        early = {name for _, name in self.covered(self.short_histories((START,)))}
        require({r["memory"] for r in claims["memories"]} <= set(owned.values()), "memories lists a stranger")
        require(
            {r["memory"] for r in claims["startup_memories"]} <= early, "startup_memories lists a stranger"
        )
        same(claims["mpsr_parameters"], self.count_parameters(owned), "mpsr_parameters")

    def suffixes(self) -> Iterable[Symbols]:
        """Each suffix of the scheme whose beginning and last step can occur."""
        scheme, odd = self.scheme, [(o,) for o in self.model.observations.values()]
        suffixes: Iterable[Symbols] = scheme.owners or (odd if scheme.length % 2 else [()])
        for _ in range(0 if scheme.owners else scheme.length // 2):
            suffixes = (longer for suffix in suffixes for longer in self.extensions(suffix))
        return suffixes

    def short_histories(self, history: Symbols) -> Iterable[Symbols]:
        if self.scheme.memory(history[1:]) is None:
            yield history
            for longer in self.extensions(history) if len(history) + 1 < self.scheme.length else ():
                yield from self.short_histories(longer)

    def covered(self, suffixes: Iterable[Symbols]) -> Iterable[tuple[Symbols, str]]:
        """Each suffix with its memory, once that memory's space is shown to hold it."""
        for suffix in suffixes:
            name = self.model.spell(suffix) if START in suffix else str(self.scheme.memory(suffix))
            self.require_holds(suffix, self.memories[name][0] if name in self.memories else self.nothing)
            yield suffix, name

    def check_memory(self, name: Any, rank: Any, tests: Any, histories: Any) -> None:
        expect(type(name) is str and name not in self.memories, "each memory once")
        what = f"the memory {name!a:.80}"
        require(name in self.evidence["memory_spaces"], f"{what} has no evidence")
        space = self.space(self.evidence["memory_spaces"][name])
        size = self.minors.require_invertible(histories, tests, f"the core tests of {what}", self.any_start)
        require(
            all(self.memory_of(history) == name for history in histories), f"{what} lists another's history"
        )
        require(size == space.rank > 0, f"{what} needs one core test for each dimension")
        same(rank, size, f"the rank of {what}")
        self.memories[name] = space, histories

    def count_parameters(self, owned: dict[Symbols, str]) -> int:
        ranks = {name: space.rank for name, (space, _) in self.memories.items()}
        rows: dict[Symbols, tuple[list[str | None], int]] = {}
        row_of: dict[str, tuple[list[str | None], int]] = {}
        for suffix, name in owned.items():
            context = suffix[max(0, len(suffix) + 2 - self.scheme.length) :]
            if context not in rows:
                following = [self.scheme.memory(context + step) for step in self.steps]
                require(None not in following, "a memory and a step do not fix the next memory")
                rows[context] = following, sum(ranks.get(str(other), 0) + 1 for other in following)
            require(row_of.setdefault(name, rows[context]) == rows[context], "a memory has two futures")
        return sum(ranks[name] * width for name, (_, width) in row_of.items())

    @cached_property
    def tests_by_first_step(self) -> dict[Symbols, list[tuple[str, str]]]:
        """Each core test but the empty one, with what follows its first step."""
        groups = defaultdict(list)
        for test in self.claims["core_tests"]:
            if symbols := self.model.sequence(test, False, None)[1]:
                groups[symbols[:2]].append((test, self.model.spell(symbols[2:])))
        return dict(groups)

    def check_predictions(self, claimed: Any, space: Space, what: str) -> None:
        """`claimed` has the non-zero predictions of the core tests on a space of one dimension."""
        model, operators, rows = self.model, self.model.operators, self.rows(space)
        total = dot(rows[0], model.final)
        found = {"ε": total}
        for action, emissions in enumerate(operators.emissions):
            entered = operators.enter(rows, action, True)
            exits = operators.leave(entered, action, True)
            for observation in set().union(*(emissions.by_row.get(j, ()) for j in entered)):
                if tests := self.tests_by_first_step.get((action, observation)):
                    row = operators.observe(entered, action, observation, exits).get(0, {})
                    found |= {test: dot(row, model.outcome(rest)) for test, rest in tests}
        expect(type(claimed) is dict, "predictions as an object")
        correct = claimed.keys() == {test for test, value in found.items() if value} and all(
            equal(self.model.number(value) * total, found[test]) for test, value in claimed.items()
        )
        require(total and correct, f"the predictions of {what} are wrong")

    def vanishes(self, terms: Sequence[tuple[Any, Any]], memory: Any) -> bool:
        """Whether a combination of tests is zero at every history with this memory."""
        outcome = self.model.combination(terms)
        return not any(dot(row, outcome) for row in self.rows(self.memories[memory][0]).values())

    def scope(self, memory: Any) -> str:
        require(type(memory) is str and memory in self.memories, f"{memory!a:.80} is not a listed memory")
        return "" if memory == "ε" else f" at the memory {memory}"

    def statement(self) -> str:
        claims, memories = self.claims, self.claims["memories"]
        ranks = f"{'generic ' if self.model.parameters else ''}rank {claims['rank']}"
        ranks += " from any start" if self.any_start else f", any-start rank {claims['any_start_rank']}"
        counts = f"; memories: {len(memories)}, landmarks: {sum(record['landmark'] for record in memories)}"
        return ranks + (counts if self.scheme.length else "")


def check_rewards(analysis: Analysis, claim: Any, evidence: Any) -> str:
    record, states, tests = fields(evidence, "space histories tests")
    space = analysis.outcome_space(record, [analysis.model.final, *analysis.model.rewards])
    size = analysis.minors.require_invertible(states, tests, "the reward tests", states=True, rewards=True)
    same(size, space.rank, "the number of reward tests")
    same(claim, size, "reward_rank")
    return f"rank {size} with rewards"


def check_landmarks(analysis: Analysis, claim: Any, evidence: Any) -> str:
    """Walks the suffixes that could begin a shortest landmark, with the ranks that the evidence proves."""
    length, listed = fields(claim, "length suffixes")
    expect(
        type(length) is int and 0 <= length <= 64 and type(evidence) is dict, "a length up to 64, and minors"
    )
    model = analysis.model
    proved: dict[Symbols, int] = {(): analysis.claims["rank"]}

    def at_least(suffix: Symbols) -> int:
        if suffix not in proved:
            name = model.spell(suffix)
            histories, tests = fields(evidence.get(name, {"histories": [], "tests": []}), "histories tests")
            proved[suffix] = analysis.minors.require_invertible(
                histories, tests, f"the tests at {name}", analysis.any_start
            )
            require(
                all(analysis.ending(h, len(suffix)) == suffix for h in histories),
                f"{name} lists a stranger",
            )
        return proved[suffix]

    found: list[Symbols] = [()] if at_least(()) == 1 else []
    roots: list[Symbols] = [*((o,) for o in model.observations.values()), *analysis.emitted]
    pending = [root for root in roots if len(root) <= length and not found]
    for suffix in pending:
        is_last = len(suffix) + 2 > length
        if (is_last and at_least(suffix) >= 2) or not (at_least(suffix) or analysis.bound(suffix).rank):
            continue
        shorter = analysis.bound(suffix[1:]).rank
        if shorter <= 1 or at_least(suffix) >= shorter:
            continue
        same(at_least(suffix), analysis.bound(suffix).rank, f"the rank at {model.spell(suffix)}")
        if at_least(suffix) == 1:
            require(at_least(suffix[1:]) >= 2, f"{model.spell(suffix)} is not shown to be shortest")
            found.append(suffix)
        pending += [] if is_last else analysis.extensions(suffix)
    names = {model.spell(suffix): suffix for suffix in found}
    records = [fields(record, "suffix predictions") for record in listing(listed, dict)]
    same(sorted(name for name, _ in records), sorted(names), "the list of landmarks")
    for name, predictions in records:
        analysis.check_predictions(predictions, analysis.bound(names[name]), f"the landmark {name}")
    return f"shortest landmarks up to length {length}: {len(found)}"


def check_equation(analysis: Analysis, claim: Any, evidence: Any) -> str:
    memory, left, right, verdict = fields(claim, "memory left right verdict")
    model, scope = analysis.model, analysis.scope(memory)
    sides = [[(test, model.number(value)) for test, value in side.items()] for side in (left, right)]
    difference = sides[0] + [(test, value * -1) for test, value in sides[1]]
    if evidence is None:
        require(analysis.vanishes(difference, memory), "the equation fails at some history")
    else:
        root, symbols = model.sequence(evidence, True, model.states if analysis.any_start else None)
        row = model.operators.walk(model.start if root == START else {root: ONE}, steps_of(symbols), True)
        fails = dot(row, model.final) and dot(row, model.combination(difference))
        require(fails and analysis.memory_of(evidence) == memory, "the history does not refute the equation")
    same(verdict, "verified" if evidence is None else "refuted", "the verdict")
    terms = [[f"{value} Pr({test})" for test, value in side] for side in sides]
    text = " = ".join(" + ".join(side) or "0" for side in terms)
    if len(text) > 400 or any(isinstance(value, Ratio) for _, value in difference):
        text = f"the file's equation of {len(difference)} terms"
    return f"{text} is {'true' if evidence is None else 'false'}{scope}"


def check_core_set(analysis: Analysis, claim: Any, evidence: Any) -> str:
    memory, tests, completion, verdict = fields(claim, "memory tests completion verdict")
    scope, tests = analysis.scope(memory), listing(tests, str)
    expect(type(evidence) is list and len(evidence) == len(tests), "null or a dependency for each test")
    independent = [test for test, terms in zip(tests, evidence, strict=True) if terms is None]
    whole = independent + listing(completion, str)
    analysis.minors.require_invertible(
        analysis.memories[memory][1], whole, "the listed tests", analysis.any_start
    )
    for test, terms in zip(tests, evidence, strict=True):
        if terms is not None:
            combination = [(test, -ONE), *((other, analysis.model.number(c)) for other, c in terms.items())]
            holds = terms.keys() <= set(independent) and analysis.vanishes(combination, memory)
            require(holds, f"the dependency given for {test!a:.80} is false")
    is_core = len(independent) == len(tests) and not completion
    same(verdict, "verified" if is_core else "refuted", "the verdict")
    return f"the file's list of {len(tests)} is {'' if is_core else 'not '}a core set{scope}"


def check_equivalence(certificate: Any) -> str:
    keys = "format version kind model candidate action_order observation_order verdict evidence"
    *_, first, second, actions, observations, verdict, evidence = fields(certificate, keys)
    model, candidate = Model(first), Model(second)
    model.require_probabilities()
    same(candidate.parameters, model.parameters, "the candidate's parameters")
    same(len(candidate.rewards), len(model.rewards), "the number of reward vectors")
    for order, ours, theirs in zip((actions, observations), model.names, candidate.names, strict=True):
        require(
            sorted(listing(order, int, len(ours))) == list(range(len(theirs))), "an order is not one to one"
        )
    pairs = [
        (model.final, candidate.final),
        *((r, candidate.rewards[actions[a]]) for a, r in enumerate(model.rewards)),
    ]
    if verdict == "refuted":
        steps = steps_of(model.sequence(fields(evidence, "sequence")[0], True, None)[1])
        row = model.operators.walk(model.start, steps, True)
        other = candidate.operators.walk(
            candidate.start, [(actions[a], observations[o]) for a, o in steps], True
        )
        require(
            not all(equal(dot(row, u), dot(other, v)) for u, v in pairs), "the models agree on the sequence"
        )
    else:
        same(verdict, "verified", "the verdict")
        side, record = fields(evidence, "side space")
        expect(side in ("histories", "tests"), "the side to be histories or tests")
        offset, forward = model.size, side == "histories"
        starts = {0: model.start | {state + offset: x * -1 for state, x in candidate.start.items()}}
        finals = {i: u | {state + offset: x for state, x in v.items()} for i, (u, v) in enumerate(pairs)}
        seeds, probes = (starts, finals) if forward else (finals, starts)
        space = Space(record, offset + candidate.size, model)
        both = side_by_side(model, candidate, actions, observations)
        require(
            not space.remainders(seeds) and both.closed(space, space.rows, forward), "the space is not closed"
        )
        require(not product(probes, space.columns), "the models differ on the space")
    orders = zip((actions, observations), model.names, candidate.names, strict=True)
    by_name = all(ours == [theirs[index] for index in order] for order, ours, theirs in orders)
    return (
        f"the two models {'differ' if verdict == 'refuted' else 'are the same'} in their observations"
        f"{' and expected rewards, taken together' if model.rewards else ''}"
        f"{'' if by_name else ', with actions and observations matched in the listed orders'}"
    )


def side_by_side(model: Model, candidate: Model, actions: list[int], observations: list[int]) -> Operators:
    """The block-diagonal operators of two models."""

    def joined(upper: Table, lower: Table, columns: Any, width: int) -> Table:
        table = Table.__new__(Table)
        table.shape, table.numbers = (upper.shape[0] + lower.shape[0], width), upper.numbers + lower.numbers
        table.rows = np.concatenate([upper.rows, lower.rows + upper.shape[0]])
        table.columns = np.concatenate([upper.columns, columns])
        table.codes = np.concatenate([upper.codes, lower.codes + len(upper.numbers)])
        return table

    ours, theirs, renamed = model.operators, candidate.operators, np.argsort(observations)
    transitions, emissions, targets = [], [], []
    for a, b in enumerate(actions):
        targets.append(ours.targets[a] + [state + model.size for state in theirs.targets[b]])
        moves, shown = theirs.transitions[b], theirs.emissions[b]
        transitions.append(
            joined(ours.transitions[a], moves, moves.columns + len(ours.targets[a]), len(targets[a]))
        )
        emissions.append(joined(ours.emissions[a], shown, renamed[shown.columns], len(observations)))
    return Operators(transitions, emissions, targets)


FURTHER_CLAIMS = {
    "rewards": ("reward_rank", check_rewards),
    "landmarks": ("landmarks", check_landmarks),
    "equation": ("equation", check_equation),
    "core_set": ("core_set", check_core_set),
}


def check(certificate: Any) -> str:
    """Return a sentence that says what the certificate proves, or raise RefusedError."""
    expect(
        type(certificate) is dict and certificate.get("format") == FORMAT, f"an object with format {FORMAT}"
    )
    version = certificate.get("version")
    expect(type(version) is int and version == VERSION, f"version {VERSION}, not {version!a:.20}")
    try:
        kind = certificate.get("kind")
        if kind == "equivalence":
            return check_equivalence(certificate)
        expect(kind in ("analysis", *FURTHER_CLAIMS), f"a known kind, not {kind!a:.20}")
        key, check_further = FURTHER_CLAIMS.get(kind, ("", None))
        evidence = fields(certificate, f"format version kind {Analysis.CLAIMS} {key} evidence")[-1]
        fields(evidence, f"{Analysis.EVIDENCE} {key}")
        expect(type(evidence["suffix_spaces"]) is type(evidence["memory_spaces"]) is dict, "spaces by name")
        analysis = Analysis(certificate, evidence)
        require(bool(analysis.model.rewards) == (kind == "rewards"), "only the kind rewards has rewards")
        further = [check_further(analysis, certificate[key], evidence[key])] if check_further else []
        return "; ".join([analysis.statement(), *further])
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        # Refusing is always sound, so a shape that no rule above names needs no rule of its own.
        raise MalformedError(f"a part has the wrong shape ({error!a:.100})") from error


def parse(content: bytes) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        expect(len(record := dict(pairs)) == len(pairs), "each key of an object once")
        return record

    try:
        return json.loads(content.decode("utf-8-sig"), object_pairs_hook=without_repeats)
    except (RecursionError, ValueError) as error:
        raise MalformedError(f"not JSON ({error})") from error


if __name__ == "__main__":
    try:
        print("accepted:", check(parse(Path(sys.argv[1]).read_bytes())))
    except RefusedError as refusal:
        sys.exit(f"refused: {refusal}")
