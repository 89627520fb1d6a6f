"""One attempt's view of a system: its tests, its histories, and the histories with a given suffix."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from exactpsr import limits
from exactpsr.algebra.closure import Span
from exactpsr.algebra.echelon import independent_rows
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.modular import Matrix, Modulus, dense, stack, transpose
from exactpsr.algebra.operators import Extensions, Path
from exactpsr.algebra.sparse import ONE, Floats, Indices, SparseMatrix, Vector
from exactpsr.model.alphabet import Steps, Word
from exactpsr.model.memory import START, Memory, Suffix
from exactpsr.model.predictor import probability
from exactpsr.model.system import LinearSystem
from exactpsr.structure.sequence_space import ModularSystem, SequenceSpace

_WORTH_SHARING = 16


class Spaces:
    """Tests come first. Histories are then found in the quotient by what no test can tell apart.

    The histories that end in a suffix are an image of those that end in its beginning, so no memory
    needs a closure of its own.
    """

    def __init__(self, system: LinearSystem, modulus: Modulus, any_start: bool) -> None:
        self.system, self.modulus, self.any_start = system, modulus, any_start
        self.images = ModularSystem(system, modulus)
        self.tests = SequenceSpace(self.images, [system.final], forward=False)
        self.test_span = self.tests.closure()
        self.outcomes = self.tests.lift(self.test_span)
        starts = [{state: ONE} for state in range(len(system.states))] if any_start else [system.start]
        self.histories = SequenceSpace(self.images, starts, forward=True, quotient=self.outcomes)
        self.history_span = self.histories.closure()
        if not system.has_hidden_states:
            self._require_process()
        self._spans: dict[Suffix, Span] = {(): self.history_span}
        self._entries = 0
        self._recent: dict[Span, Extensions] = {}
        self._probes: dict[Suffix, Extensions] = {}
        self._twins: dict[tuple[Suffix, bytes, bytes], tuple[Span, Floats, int]] = {}
        self._lifted: dict[bytes, Subspace] = {}
        self._core: dict[bytes, list[Word]] = {}
        self._spelled: dict[Word, str] = {}

    @property
    def rank(self) -> int:
        return self.history_span.rank

    def span(self, suffix: Suffix) -> Span:
        """The histories that end in `suffix`."""
        if suffix not in self._spans:
            if suffix == (START,):
                self._spans[suffix] = self.histories.seeded()
            else:
                is_large = self.span(suffix[:-2]).rank >= _WORTH_SHARING
                self._spans[suffix] = self._shared(suffix) if is_large else self.some_of(suffix)
            self._entries += self._spans[suffix].entries
            limits.require(self._entries, limits.BASIS_ENTRIES, "or more entries in the suffixes' bases")
        return self._spans[suffix]

    def _shared(self, suffix: Suffix) -> Span:
        """Observations that the same states emit often differ only by a weight on each coordinate.

        Two random vectors show when that is so, and one elimination then serves them all.
        """
        modulus, source, letters = self.modulus, self.span(suffix[:-2]), self._last_letters(suffix)
        if suffix[:-1] not in self._probes:
            mixing = modulus.random(2 * len(letters) * source.rank).reshape(-1, source.rank)
            self._probes[suffix[:-1]] = Extensions(source.operators, modulus.multiply(mixing, source.vectors))
        formed = self._probes[suffix[:-1]].form(np.arange(2 * len(letters)), np.tile(letters, 2))
        first, second = modulus.reduce(dense(formed).reshape(2, len(letters), -1).sum(axis=1))
        support = np.flatnonzero(first)
        if not len(support):
            return self.some_of(suffix)
        inverse, most = modulus.inverse(first[support]), np.count_nonzero((first != 0) | (second != 0))
        ratios = (modulus.entrywise(second[support], inverse) % modulus.prime).astype(np.int64)
        key = (suffix[:-1], support.tobytes(), ratios.tobytes())
        if key not in self._twins:
            self._twins[key] = self.some_of(suffix, int(most)), inverse, suffix[-1]
        twin, twin_inverse, observation = self._twins[key]
        if observation == suffix[-1]:
            return twin
        factors = np.ones(len(first))
        factors[support] = modulus.entrywise(first[support], twin_inverse)
        return twin.scaled(
            factors, [(*path[:-1], path[-1] - observation + suffix[-1]) for path in twin.paths]
        )

    def some_of(self, suffix: Suffix, most: int | None = None) -> Span:
        """The first independent histories that end in `suffix`; at least `most` of them if there are."""
        source, span = self.span(suffix[:-2]), self._empty_span()
        if source.rank:
            letters = self._last_letters(suffix)
            bound = source.rank * len(letters)
            span.absorb(
                self._extensions(source), source.paths, letters, most=min(most or bound, bound, self.rank)
            )
        return span

    def memory_span(self, memory: Memory) -> Span:
        if len(memory) == 1:
            return self.span(memory[0])
        span = self._empty_span()
        for suffix in memory:
            if span.rank < self.rank and (part := self.span(suffix)).rank:
                span.add(part.vectors, part.paths)
        return span

    def possible_letters(self, suffix: Suffix) -> list[int]:
        """The letters that can follow `suffix`."""
        span = self.span(suffix)
        return self.letters_after(self._extensions(span)) if span.rank else []

    def letters_after(self, source: Extensions) -> list[int]:
        scores = source.screen(self.modulus.random(self.outcomes.rank)[:, None], source.operators.letters)
        return list(np.flatnonzero(scores.any(axis=0)).tolist())

    def exact(self, span: Span) -> Subspace:
        """Equal spans share one exact space."""
        if (key := span.echelon.key) not in self._lifted:
            self._lifted[key] = self.histories.lift(span)
        return self._lifted[key]

    @cached_property
    def any_start_tests(self) -> list[Word]:
        return list(map(self.tests.word, self.test_span.paths))

    def core_tests(self, span: Span) -> list[Word]:
        """The first tests that are independent on a span of histories."""
        if span.rank in (1, self.outcomes.rank):
            return self.any_start_tests[: span.rank]
        if (key := span.echelon.key) not in self._core:
            table = self.modulus.multiply(self._test_vectors, transpose(span.echelon.basis()))
            chosen = independent_rows(table, self.modulus, span.rank)
            self._core[key] = [self.any_start_tests[index] for index in chosen.tolist()]
        return self._core[key]

    def columns(self, tests: Sequence[Word], histories: Matrix) -> Floats:
        """For each test, its joint probability with each of these history vectors."""
        outcomes = self.tests.vectors(self.modulus.prime, list(map(self.tests.path, tests)))
        return dense(self.modulus.multiply(self._at_pivots(outcomes), transpose(histories)))

    def products(self, outcome: Vector, histories: Matrix) -> Floats:
        """The product of each of these history vectors with a combination of outcome vectors."""
        row = SparseMatrix.from_rows([self.outcomes.coordinates(outcome)], self.outcomes.rank)
        return dense(self.modulus.multiply(histories, transpose(self.modulus.image(row))))

    def spell(self, test: Word) -> str:
        """Memories share most of their core tests, so remembering them also saves memory."""
        if test not in self._spelled:
            self._spelled[test] = self.system.alphabet.spell(test)
        return self._spelled[test]

    def history(self, path: Path) -> Steps:
        return self.system.alphabet.steps(path[1:], self.system.states[path[0]] if self.any_start else None)

    def spell_history(self, path: Path) -> str:
        return str(self.history(path)) if self.any_start else self.system.alphabet.spell(path[1:])

    def _require_process(self) -> None:
        """Signed entries could give a future to a history that cannot occur. That is no process."""
        span = self.history_span
        for index in np.flatnonzero(self.products(self.system.final, span.vectors) == 0).tolist():
            probability(self.system, self.histories.exact(span.paths[index]))

    def _extensions(self, span: Span) -> Extensions:
        """They are several times the size of the span, so only the last few are kept."""
        extensions = self._recent.pop(span, None) or Extensions(span.operators, span.vectors)
        self._recent = dict(list(self._recent.items())[-3:]) | {span: extensions}
        return extensions

    def _empty_span(self) -> Span:
        return Span(self.history_span.operators, self.outcomes.rank)

    def _last_letters(self, suffix: Suffix) -> Indices:
        actions = np.arange(len(self.system.actions)) if len(suffix) == 1 else np.array(suffix[-2:-1])
        return actions * len(self.system.observations) + suffix[-1]

    def _at_pivots(self, vectors: Matrix) -> Matrix:
        return (
            vectors
            if self.outcomes.rank == self.outcomes.width
            else stack([vectors[:, self.outcomes.pivots]])
        )

    @cached_property
    def _test_vectors(self) -> Matrix:
        return self._at_pivots(self.test_span.vectors)
