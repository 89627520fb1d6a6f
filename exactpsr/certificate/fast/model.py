"""The reference checker's `Model`, with its arithmetic replaced."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly_ctx, nmod

from exactpsr.certificate import checker
from exactpsr.certificate.checker import (
    START,
    Json,
    Matrix,
    Names,
    Number,
    PairChain,
    Polynomial,
    Space,
    Vector,
)
from exactpsr.certificate.fast.functions import Ratio
from exactpsr.certificate.fast.horizons import value_enclosure
from exactpsr.certificate.fast.invariance import Edges
from exactpsr.certificate.fast.minors import singular_minors
from exactpsr.certificate.fast.operators import CheckedOperators, Layout
from exactpsr.certificate.fast.powers import rounded_power_norms
from exactpsr.certificate.fast.sequences import Node, Vectors
from exactpsr.certificate.fast.sparse import Sparse, batches, stack

Minors = dict[tuple[tuple[Node, ...], tuple[Node, ...]], list[int]]  # the questions about each minor


class Invariance(NamedTuple):
    """The question whether the steps that end in `end` take `source` into `target`."""

    number: int
    source: Space
    end: Names
    target: Space


class Questions:
    """The questions that the rules have asked. Each is answered yes, unless its number is `denied`."""

    def __init__(self, denied: int | None = None) -> None:
        self.denied, self.count = denied, 0
        self.models: list[FastModel] = []
        self.edges: dict[tuple[FastModel, bool, int], tuple[Matrix | None, list[Invariance]]] = {}
        self.minors: dict[FastModel, Minors] = defaultdict(dict)

    def close(self) -> None:
        """Free the models at once. They refer to themselves, and would wait for the cycle collector."""
        for model in self.models:
            vars(model).clear()

    def answer(self) -> bool:
        self.count += 1
        return self.count - 1 != self.denied

    def false_ones(self) -> list[int]:
        """The numbers of the questions whose true answer is no, in order."""
        false = set()
        for (model, forward, _), (seen, questions) in self.edges.items():
            false.update(model.false_invariances(questions, forward, seen))
        for model, minors in self.minors.items():
            false.update(model.false_minors(minors))
        return sorted(false)


class FastModel(checker.Model):
    """A model whose numbers are FLINT's, whose sequences are trees, and whose operators are arrays."""

    exact: CheckedOperators
    modular: CheckedOperators

    def __init__(self, record: Json, questions: Questions) -> None:
        self.questions, self.prime = questions, 0
        questions.models.append(self)
        self.nodes: dict[tuple[Node | bool, int | None], Node] = {}
        self.texts: dict[bool, dict[str, Node]] = {True: {}, False: {}}
        self.following: dict[int, tuple[Space, list[Names]]] = {}
        super().__init__(record)
        self.action_names, self.observation_names = record["actions"], record["observations"]

    def fraction(self, text: str) -> Number:
        return fmpq(text)

    def quotient(self, numerator: Polynomial, denominator: Polynomial) -> Number:
        ring = fmpq_mpoly_ctx.get(("x", len(self.parameters)))
        ratio = Ratio(ring.from_dict(numerator), ring.from_dict(denominator))
        if ratio.above.is_constant() and ratio.below.is_constant():
            return ratio.above.leading_coefficient() / ratio.below.leading_coefficient()
        return ratio

    def evaluate(self, function: Ratio) -> Number:
        denominator = function.below(*self.point)
        return function.above(*self.point) / denominator if denominator else None

    def residue(self, number: Number) -> int:
        if type(number) is fmpq and number.q % self.prime:
            return int(nmod(number, self.prime))
        return super().residue(number)

    def rooted(self, root: int | None, forward: bool) -> Node:
        return self.nodes.setdefault((forward, root), Node(None, 0, root))

    def extended(self, word: Node, step: Names, forward: bool) -> Node:
        number = self.actions[step[0]] * len(self.observations) + self.observations[step[1]]
        if (node := self.nodes.get((word, number))) is None:
            node = self.nodes[word, number] = Node(word, number, word.root)
        return node

    def word(self, item: Json, forward: bool) -> Node:
        """A text is read once, and from the text one step shorter if that has been read."""
        known = self.texts[forward]
        if type(item) is not str:
            listed: Node = super().word(item, forward)
            return listed
        if item not in known:
            names = item.rsplit(" ", 2) if forward else item.split(" ", 2)
            shorter = names.pop(0 if forward else -1)
            if len(names) == 2 and shorter != "ε" and shorter in known:
                known[item] = self.extended(known[shorter], self.suffix(" ".join(names)), forward)
            else:
                known[item] = super().word(item, forward)
        return known[item]

    def root(self, word: Node) -> int | None:
        return word.root

    def names(self, step: int) -> Names:
        action, observation = divmod(step, len(self.observation_names))
        return self.action_names[action], self.observation_names[observation]

    def ending(self, history: Node, length: int) -> Names:
        names: Names = ()
        while len(names) < length and history.parent:
            names, history = self.names(history.step) + names, history.parent
        return (START, *names)[-length:] if length else ()

    def operators(self, convert: Callable[[Number], Number]) -> CheckedOperators:
        layout = self.exact.layout if self.prime else Layout(self.dynamics, self.size, len(self.observations))
        values = np.fromiter(map(convert, layout.numbers), np.int64 if self.prime else object)
        return CheckedOperators(layout, values, self.prime)

    def product(self, left: Matrix, right: Matrix) -> Matrix:
        inners = set().union(*left.values())
        width = 1 + max((max(row, default=0) for row in right.values()), default=0)
        rows = [right.get(inner, {}) for inner in range(1 + max(inners, default=0))]
        return (Sparse.of_vectors(left.values(), len(rows)) @ Sparse.of_vectors(rows, width)).as_matrix(
            list(left)
        )

    @cached_property
    def totals(self) -> Sparse:
        final, actions = Sparse.of_vectors([self.final], self.size), np.arange(len(self.actions))
        work = np.array([len(moves[1]) + len(emissions[1]) for moves, emissions, _ in self.dynamics])
        return stack([self.exact.totals(final, actions[batch]) for batch in batches(work, 2**18)])

    def total(self, action: str) -> Vector:
        return self.totals.between(self.actions[action], self.actions[action] + 1).as_matrix([0]).get(0, {})

    def steps_after(self, space: Space) -> list[Names]:
        if space and id(space) not in self.following:  # keeping the space keeps its id its own
            steps = self.exact.layout.steps_after(np.fromiter(set().union(*space.values()), np.int64))
            self.following[id(space)] = space, sorted(map(self.names, steps.tolist()))
        return self.following[id(space)][1] if space else []

    def vectors(self, words: list[Node], forward: bool, modular: bool = False) -> Vectors:
        def seed(root: int | None) -> Vector:
            vector = self.seed(root, forward)
            return {state: self.residue(value) for state, value in vector.items()} if modular else vector

        return Vectors(words, self.modular if modular else self.exact, seed, forward)

    def walk(self, word: Node, forward: bool, modular: bool = False) -> Vector:
        vectors = self.vectors([word], forward, modular)
        return vectors.take(vectors.rows([word])).as_matrix([0]).get(0, {})

    def joint(self, rows: Matrix, tests: list[Node]) -> Matrix:
        if not rows:
            return {}
        left = Sparse.of_vectors(rows.values(), self.size)
        possible = set(self.exact.layout.steps_after(np.unique(left.columns)).tolist())
        columns = [column for column, test in enumerate(tests) if not test.parent or test.step in possible]
        if not columns:
            return {}
        outcomes = self.vectors(chosen := [tests[column] for column in columns], False)
        order, by_state = outcomes.rows(chosen), left.transposed()
        parts = [outcomes.take(order[batch]) @ by_state for batch in batches(outcomes.counts[order], 2**18)]
        joint = stack(parts).transposed()
        return joint.with_columns(np.array(columns)[joint.columns], len(tests)).as_matrix(list(rows))

    def invariant(self, source: Space, end: Names, target: Space, forward: bool, seen: Matrix | None) -> bool:
        group = self.questions.edges.setdefault((self, forward, id(seen)), (seen, []))
        group[1].append(Invariance(self.questions.count, source, end, target))
        return self.questions.answer()

    def independent(self, histories: list[Node], tests: list[Node]) -> bool:
        if histories:
            self.questions.minors[self].setdefault((tuple(histories), tuple(tests)), []).append(
                self.questions.count
            )
        return self.questions.answer()

    def rounded_power_norms(self, matrix: Matrix, size: int, unit: int) -> Iterator[int]:
        return rounded_power_norms(matrix, size, unit)

    def backups_lie_within(self, chain: PairChain, denominator: Number, least: Number, most: Number) -> bool:
        """Floats decide if they can. Each backup's rounding costs the value less than 1 / `denominator`."""
        bounds = value_enclosure(chain)
        if bounds and least <= bounds[0] - chain.horizon / denominator and bounds[1] <= most:
            return True
        return super().backups_lie_within(chain, denominator, least, most)

    def false_invariances(self, questions: list[Invariance], forward: bool, seen: Matrix | None) -> list[int]:
        """The numbers of the questions to which `invariant` should have said no."""
        reached = set(range(self.size)) if seen is None else set().union(*seen.values())
        partial = {id(q.target): q.target for q in questions}
        partial = {key: target for key, target in partial.items() if not target.keys() >= reached}
        questions = [q for q in questions if q.source and id(q.target) in partial]
        if not questions:
            return []
        sources, targets = list({id(q.source): q.source for q in questions}.values()), list(partial.values())
        source_of, target_of = ({id(space): i for i, space in enumerate(side)} for side in (sources, targets))
        pairs = np.array([(q.number, source_of[id(q.source)], target_of[id(q.target)]) for q in questions])
        actions = np.array([self.actions[q.end[0]] if len(q.end) == 2 else -1 for q in questions])
        observations = np.array([self.observations[q.end[-1]] if q.end else -1 for q in questions])
        steps = self.exact.layout.steps_like(actions, observations)
        numbers, source_at, target_at = pairs.repeat(steps.counts, axis=0).T
        failing = Edges(self.exact, sources, targets, forward, seen).failing(
            source_at, steps.columns, target_at
        )
        return [int(numbers[edge]) for edge in failing]

    def false_minors(self, minors: Minors) -> list[int]:
        """The numbers of the questions to which `independent` should have said no."""
        histories = self.vectors([node for rows, _ in minors for node in rows], True, True)
        tests = self.vectors([node for _, columns in minors for node in columns], False, True)
        singular = singular_minors(histories, tests, [(histories.rows(h), tests.rows(t)) for h, t in minors])
        return [
            number for index, numbers in enumerate(minors.values()) if index in singular for number in numbers
        ]
