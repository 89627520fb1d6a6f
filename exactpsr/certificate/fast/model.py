"""The reference checker's `Model`, with its arithmetic replaced.

The checker's *rules* bound a rank by asking the model two kinds of *question*:

- `invariant`, for an upper bound: do some steps take one space into another?
- `independent`, for a lower bound: is the *minor* of these histories and tests invertible modulo a prime?

Here those two methods compute nothing. They note their question, and answer yes. `Questions.false_ones` later
decides all the questions together, which is much quicker than one by one. Every other method that replaces
one of `checker.Model` gives the same result as that one.

A *word* is a history (`forward` is true) or a test. Its *root* is the state that it begins in or the action
whose reward it ends in, if it has one. A `Space` is an echelon basis, with each row stored under its pivot.
`Names` is a tuple of action and observation names.
"""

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
    Word,
)
from exactpsr.certificate.fast.functions import Ratio
from exactpsr.certificate.fast.horizons import value_enclosure
from exactpsr.certificate.fast.invariance import Edges
from exactpsr.certificate.fast.minors import MinorIndices, singular_minors
from exactpsr.certificate.fast.operators import CheckedOperators, Layout
from exactpsr.certificate.fast.powers import rounded_power_norms
from exactpsr.certificate.fast.sequences import SequenceNode, Vectors
from exactpsr.certificate.fast.sparse import Sparse, batches, stack

# Sums of exact numbers are formed in batches of this many entries, which take about 30 MB.
_SUM_BATCH_ENTRIES = 2**18

# For each minor, as its histories and its tests, the numbers of the questions about it.
MinorQuestions = dict[tuple[tuple[SequenceNode, ...], tuple[SequenceNode, ...]], list[int]]


class Invariance(NamedTuple):
    """The question whether the steps that end in `end` take `source` into `target`.

    `end` is one whole step; or an observation, for that after any action; or empty, for all steps.
    """

    number: int  # questions are numbered in the order of asking
    source: Space
    end: Names
    target: Space


class InvarianceGroup(NamedTuple):
    """Questions that can be decided together."""

    model: FastModel
    forward: bool
    # If given, each image is multiplied by this matrix before it is compared with the target. That keeps only
    # what tests can see of a history.
    seen: Matrix | None
    questions: list[Invariance]


class Questions:
    """The questions that the rules have asked. Each is answered yes, unless its number is `denied`.

    A second pass over the rules denies a question that was found false, so that its rule refuses.
    """

    def __init__(self, denied: int | None = None) -> None:
        self.denied, self.count = denied, 0
        self.models: list[FastModel] = []
        # By model, direction and the id of the matrix `seen`.
        self.invariances: dict[tuple[FastModel, bool, int], InvarianceGroup] = {}
        self.minors: dict[FastModel, MinorQuestions] = defaultdict(lambda: defaultdict(list))

    def close(self) -> None:
        """Free the models at once. They refer to themselves, and would wait for the cycle collector."""
        for model in self.models:
            vars(model).clear()

    def answer(self) -> bool:
        """Answer the next question, whose number is `count`, and move on."""
        self.count += 1
        return self.count - 1 != self.denied

    def false_ones(self) -> list[int]:
        """The numbers of the questions whose true answer is no, in order. This uses the models up."""
        # What is no longer needed is freed at once, to leave its room to the minors' vectors.
        for model in self.models:
            model.nodes, model.texts, model.following = {}, {}, {}
        false = set()
        while self.invariances:
            _, (model, forward, seen, questions) = self.invariances.popitem()
            false.update(model.false_invariances(questions, forward, seen))
            del seen, questions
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
        # A root is found by `forward` and its index, and any other sequence by its parent and its step.
        self.nodes: dict[tuple[SequenceNode | bool, int | None], SequenceNode] = {}
        self.texts: dict[bool, dict[str, SequenceNode]] = {True: {}, False: {}}  # by `forward`, those read
        # By a space's id, the steps after it. Keeping the space too keeps that id its own.
        self.following: dict[int, tuple[Space, list[Names]]] = {}
        super().__init__(record)
        self.action_names, self.observation_names = record["actions"], record["observations"]

    def fraction(self, text: str) -> Number:
        return fmpq(text)

    def quotient(self, numerator: Polynomial, denominator: Polynomial) -> Number:
        """A fraction if the quotient is constant, and else a rational function of the parameters."""
        ring = fmpq_mpoly_ctx.get(("x", len(self.parameters)))
        ratio = Ratio(ring.from_dict(numerator), ring.from_dict(denominator))
        if ratio.above.is_constant() and ratio.below.is_constant():
            return ratio.above.leading_coefficient() / ratio.below.leading_coefficient()
        return ratio

    def evaluate(self, function: Ratio) -> Number:
        """A rational function's value at the certificate's `point`, or None at a pole."""
        denominator = function.below(*self.point)
        return function.above(*self.point) / denominator if denominator else None

    def residue(self, number: Number) -> int:
        """A number modulo the prime. The reference handles parameters, and refuses a denominator of 0."""
        if type(number) is fmpq and number.q % self.prime:
            return int(nmod(number, self.prime))
        return super().residue(number)

    def rooted(self, root: int | None, forward: bool) -> SequenceNode:
        """The word with no steps."""
        if (node := self.nodes.get((forward, root))) is None:
            node = self.nodes[forward, root] = SequenceNode(None, 0, root)
        return node

    def extended(self, word: SequenceNode, step: Names) -> SequenceNode:
        """The word with one more step: at the end of a history, or at the front of a test."""
        number = self.actions[step[0]] * len(self.observations) + self.observations[step[1]]
        if (node := self.nodes.get((word, number))) is None:
            node = self.nodes[word, number] = SequenceNode(word, number, word.root)
        return node

    def word(self, item: Json, forward: bool) -> Word:
        """A history or a test, from its text or from its index in the certificate's tree.

        A text is read only once. If the text one step shorter has been read, only the new step is.
        """
        known = self.texts[forward]
        if type(item) is not str:
            return super().word(item, forward)
        if item not in known:
            if forward:
                shorter, *step = item.rsplit(" ", 2)
            else:
                *step, shorter = item.split(" ", 2)
            # ε may only stand alone, so "ε a o" is left for the reference to refuse.
            if len(step) == 2 and shorter != "ε" and shorter in known:
                known[item] = self.extended(known[shorter], self.suffix(" ".join(step)))
            else:
                known[item] = super().word(item, forward)
        return known[item]

    def root(self, word: SequenceNode) -> int | None:
        return word.root

    def names(self, step: int) -> Names:
        """The action and the observation of the step with this number."""
        action, observation = divmod(step, len(self.observation_names))
        return self.action_names[action], self.observation_names[observation]

    def ending(self, history: SequenceNode, length: int) -> Names:
        """The last `length` names of a history. One that has fewer is given whole, after START."""
        names: Names = ()
        while len(names) < length and history.parent:
            names, history = self.names(history.step) + names, history.parent
        return (START, *names)[-length:] if length else ()

    def operators(self, convert: Callable[[Number], Number]) -> CheckedOperators:
        """The exact operators or, once a prime has been chosen, their residues in the same layout."""
        # `Model` calls this when it is read, and again from `choose_modulus`. Until then `prime` is 0.
        layout = self.exact.layout if self.prime else Layout(self.dynamics, self.size, len(self.observations))
        values = np.fromiter(map(convert, layout.numbers), np.int64 if self.prime else object)
        return CheckedOperators(layout, values, self.prime)

    def product(self, left: Matrix, right: Matrix) -> Matrix:
        # Dictionaries have no shape, so the largest index that is used gives it.
        inners = set().union(*left.values())
        width = 1 + max((max(row, default=0) for row in right.values()), default=0)
        rows = [right.get(inner, {}) for inner in range(1 + max(inners, default=0))]
        product = Sparse.of_vectors(left.values(), len(rows)) @ Sparse.of_vectors(rows, width)
        return product.as_matrix(list(left))

    @cached_property
    def totals(self) -> Sparse:
        """Actions × states: for each action, the sum over the observations of G[a,o] f."""
        final, actions = Sparse.of_vectors([self.final], self.size), np.arange(len(self.actions))
        work = np.array([len(each.transitions.rows) + len(each.emissions.rows) for each in self.dynamics])
        return stack([self.exact.totals(final, actions[part]) for part in batches(work, _SUM_BATCH_ENTRIES)])

    def total(self, action: str) -> Vector:
        """One action's row of `totals`."""
        return self.totals.between(self.actions[action], self.actions[action] + 1).as_matrix([0]).get(0, {})

    def steps_after(self, space: Space) -> list[Names]:
        """The steps that can follow some state at which a basis row is not zero."""
        if not space:
            return []
        if id(space) not in self.following:
            steps = self.exact.layout.steps_after(np.fromiter(set().union(*space.values()), np.int64))
            self.following[id(space)] = space, sorted(map(self.names, steps.tolist()))
        return self.following[id(space)][1]

    def vectors(self, words: list[SequenceNode], forward: bool, modular: bool = False) -> Vectors:
        """The vectors of these histories or tests: exact, or their residues."""

        def seed(root: int | None) -> Vector:
            vector = self.seed(root, forward)
            if not modular:
                return vector
            # The final vector has a million entries that are one object, whose residue is found once.
            numbers = {id(number): number for number in vector.values()}
            residues = {key: self.residue(number) for key, number in numbers.items()}
            return {state: residues[id(number)] for state, number in vector.items()}

        return Vectors(words, self.modular if modular else self.exact, seed, forward)

    def walk(self, word: SequenceNode, forward: bool, modular: bool = False) -> Vector:
        """A history's row b G[h], or a test's outcome vector G[t] f: exact, or its residues."""
        vectors = self.vectors([word], forward, modular)
        return vectors.take(vectors.rows_of([word])).as_matrix([0]).get(0, {})

    def outcome_products(self, rows: Matrix, tests: list[SequenceNode]) -> Matrix:
        """The matrix whose entry (i, j) is row i of `rows` times the outcome vector of `tests[j]`."""
        if not rows:
            return {}
        left = Sparse.of_vectors(rows.values(), self.size)
        # A test whose first step cannot follow any of the rows has only zeros, and need not be computed.
        possible = set(self.exact.layout.steps_after(np.unique(left.columns)).tolist())
        columns = [column for column, test in enumerate(tests) if not test.parent or test.step in possible]
        if not columns:
            return {}
        chosen = [tests[column] for column in columns]
        outcomes = self.vectors(chosen, forward=False)
        order, by_state = outcomes.rows_of(chosen), left.transposed()
        parts = batches(outcomes.counts[order], _SUM_BATCH_ENTRIES)
        # rows × chosen tests
        products = stack([outcomes.take(order[part]) @ by_state for part in parts]).transposed()
        return products.with_columns(np.array(columns)[products.columns], len(tests)).as_matrix(list(rows))

    def invariant(self, source: Space, end: Names, target: Space, forward: bool, seen: Matrix | None) -> bool:
        """Note an `Invariance` question for later, and answer as `Questions` does."""
        groups, key = self.questions.invariances, (self, forward, id(seen))
        if key not in groups:
            groups[key] = InvarianceGroup(self, forward, seen, [])
        groups[key].questions.append(Invariance(self.questions.count, source, end, target))
        return self.questions.answer()

    def independent(self, histories: list[SequenceNode], tests: list[SequenceNode]) -> bool:
        """Note the question whether this minor is invertible, and answer as `Questions` does."""
        if histories:
            self.questions.minors[self][tuple(histories), tuple(tests)].append(self.questions.count)
        return self.questions.answer()

    def rounded_power_norms(self, matrix: Matrix, size: int, unit: int) -> Iterator[int]:
        return rounded_power_norms(matrix, size, unit)

    def backups_lie_within(self, chain: PairChain, denominator: Number, least: Number, most: Number) -> bool:
        """Whether a controller's value up to its horizon, computed with rounding, is from `least` to `most`.

        A *backup* is one step of backward induction, rounded down to multiples of 1 / `denominator`. So the
        result is at most the true value, and at least that less 1 / `denominator` for each step. If bounds in
        floats put all of that range inside, they decide. Otherwise the backups are made exactly.
        """
        bounds = value_enclosure(chain)
        if bounds and least <= bounds[0] - chain.horizon / denominator and bounds[1] <= most:
            return True
        return super().backups_lie_within(chain, denominator, least, most)

    def false_invariances(self, questions: list[Invariance], forward: bool, seen: Matrix | None) -> list[int]:
        """The numbers of the questions to which `invariant` should have said no."""
        # Images and targets are zero outside `reached`. A target with a pivot at each of those states has
        # every image, and a source of no dimensions has none, so neither needs deciding.
        reached = set(range(self.size)) if seen is None else set().union(*seen.values())
        targets = {id(question.target): question.target for question in questions}
        targets = {key: target for key, target in targets.items() if not target.keys() >= reached}
        questions = [question for question in questions if question.source and id(question.target) in targets]
        if not questions:
            return []
        # Many questions share a space, so each distinct one is given an index.
        sources = {id(question.source): question.source for question in questions}
        source_of, target_of = ({key: index for index, key in enumerate(side)} for side in (sources, targets))
        # questions × (number, source, target)
        asked = np.array([(q.number, source_of[id(q.source)], target_of[id(q.target)]) for q in questions])
        # A question is one edge for each step that ends as it says. An index of −1 matches any.
        actions = np.array([self.actions[q.end[0]] if len(q.end) == 2 else -1 for q in questions])
        observations = np.array([self.observations[q.end[-1]] if q.end else -1 for q in questions])
        # questions × steps: `counts` says how many steps each question has, and `columns` lists them in turn.
        steps = self.exact.layout.steps_like(actions, observations)
        numbers, source_at, target_at = asked.repeat(steps.counts, axis=0).T
        edges = Edges(self.exact, list(sources.values()), list(targets.values()), forward, seen)
        return [int(numbers[edge]) for edge in edges.failing(source_at, steps.columns, target_at)]

    def false_minors(self, minors: MinorQuestions) -> list[int]:
        """The numbers of the questions to which `independent` should have said no."""
        # To save memory, each set of operators is freed as soon as nothing more needs it.
        del self.exact
        histories = self.vectors([node for rows, _ in minors for node in rows], forward=True, modular=True)
        tests = self.vectors([node for _, columns in minors for node in columns], forward=False, modular=True)
        del self.modular
        in_rows = [MinorIndices(histories.rows_of(rows), tests.rows_of(columns)) for rows, columns in minors]
        numbers = list(minors.values())
        return [number for index in singular_minors(histories, tests, in_rows) for number in numbers[index]]
