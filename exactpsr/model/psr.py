"""Exact memory-PSRs (James, Wolfe and Singh, IJCAI 2005). A PSR is a memory-PSR with one memory.

The *dynamics matrix* has a row for each history and a column for each test, and holds the probability of the
two in turn. The rows of the histories with one memory span some space, whose dimension is that memory's rank.
Its *core tests* are so many tests whose columns are independent on those rows. Any other test's prediction is
then one fixed combination of theirs, and its coefficients are called *weights*.

A *memory* is a set of histories that end alike, and a *scheme* divides all histories into memories. Those too
short to have such an end get *start-up* memories. A *letter* is a step, an action and an observation, as one
number, and a `Word` is a tuple of letters. A test's *outcome vector* has its probability in each state.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from exactpsr import limits
from exactpsr.algebra.exact import Subspace, express, express_in_span
from exactpsr.algebra.sparse import ONE, SparseMatrix, Vector
from exactpsr.errors import ImpossibleHistoryError, InputError
from exactpsr.model.alphabet import Alphabet, Word, excerpt
from exactpsr.model.memory import Memory, Scheme, is_startup
from exactpsr.model.predictions import Walker, final_vectors, successors
from exactpsr.model.system import LinearSystem

# Fewer weights than this are computed without first estimating their length, which takes a solve of its own.
_UNGUARDED_COEFFICIENTS = 10_000
# Up to this rank, solving for all the weights is as quick as guessing which are needed, even in doubles.
_ALWAYS_SOLVED_WHOLE = 12

# Given a memory, some tests and a core set, it guesses which core tests their equations use. It returns the
# indices of those, and as many rows on which their columns are independent. A wrong guess costs only time.
TermGuesser: TypeAlias = Callable[[Memory, Sequence[Word], Sequence[Word]], tuple[list[int], list[int]]]


@dataclass(frozen=True, eq=False)
class Block:
    """One memory's core tests, and the span of its histories.

    `space` is not over the states. A history has an entry for each basis vector of the span of all outcome
    vectors: the product of its row with that vector. These fix the probability of every test after it, and
    histories that no test tells apart have the same ones.
    """

    tests: Sequence[Word]
    space: Subspace


def count_parameters(scheme: Scheme, ranks: Mapping[Memory, int]) -> int:
    """The entries of all `M_ao` and `m_ao`, as the paper's Table 1 counts them, if memories have these ranks.

    `m_ao` has the weights of the step `ao`, and `M_ao` those of that step before each next core test.

    Each step from a memory has a row for each of its core tests. The row has a weight for each core test of
    the next memory, and one for the step itself. Start-up memories are not counted, and one left out has rank
    0.
    """
    # Memories that end alike share one list object of next memories, so the sum over each list is taken once,
    # and kept under the list's `id`.
    widths: dict[int, int] = {}
    total = 0
    for memory, rank in ranks.items():
        if not is_startup(memory):
            following = scheme.following(memory)
            if id(following) not in widths:
                widths[id(following)] = sum(ranks.get(other, 0) + 1 for other in following)
            total += rank * widths[id(following)]
    return total


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveModel:
    """A memory-PSR: for each memory, core tests and the weights that update their predictions.

    A weight can run to thousands of digits, so each is computed when it is first asked for.
    """

    system: LinearSystem
    scheme: Scheme
    # The span of all tests' outcome vectors. In its echelon basis, each vector has a *pivot*: a state where
    # it is 1 and the others are 0. So an outcome vector's coordinates are its entries at the pivots.
    outcomes: Subspace
    blocks: Mapping[Memory, Block]
    guess_terms: TermGuesser | None = None
    # Whether tests may end in a reward, so that the model predicts the expected rewards too.
    with_rewards: bool = False

    @property
    def alphabet(self) -> Alphabet:
        return self.system.alphabet

    @property
    def endings(self) -> list[Word]:
        """The tests of no steps: ε and, with rewards, each action's reward."""
        rewarded = range(len(self.system.actions)) if self.with_rewards else ()
        return [(), *((self.alphabet.reward_letter(action),) for action in rewarded)]

    @property
    def memories(self) -> list[str]:
        """The names of the memories that can occur, start-up ones included."""
        return list(map(self.scheme.name, self.blocks))

    @property
    def parameters(self) -> int:
        """How many weights the update rule has, as in the paper's Table 1, without start-up memories."""
        return count_parameters(self.scheme, {memory: len(b.tests) for memory, b in self.blocks.items()})

    def with_tests(self, memory: Memory, tests: Sequence[Word]) -> PredictiveModel:
        """The same model with another core set at one memory."""
        return replace(self, blocks={**self.blocks, memory: Block(tests, self.blocks[memory].space)})

    def find(self, name: str | None) -> Memory:
        """The key in `blocks` of the memory with this name. A plain PSR's only memory needs none."""
        if name is None and self.scheme.length:
            raise InputError(f"say which memory is meant (--at), such as {self.memories[0]!r}")
        memory = self.scheme.locate(()) if name is None else self._named.get(name) or self.scheme.find(name)
        if memory not in self.blocks:
            raise ImpossibleHistoryError(f"the memory {excerpt(str(name))} cannot occur")
        return memory

    def beliefs(self, memory: Memory) -> list[Vector]:
        """Vectors over the states that span the histories with this memory, as far as tests can tell.

        There is one for each basis row of the memory's `space`, with that row's entries at the pivots of
        `outcomes`. They need not be distributions.
        """
        return list(map(self.outcomes.placed, self.blocks[memory].space.basis.by_row))

    def possible_letters(self, memory: Memory) -> list[int]:
        """The steps that can follow some history with this memory."""
        possible: set[int] = set()
        for belief in self.beliefs(memory):
            for letter, image in successors(self.system, belief).items():
                # With negative entries, a vector may be non-zero though every test gives it 0.
                if letter not in possible and self.outcomes.pairings(image):
                    possible.add(letter)
        return sorted(possible)

    def extended_tests(self, memory: Memory, letter: int) -> list[Word]:
        """This step followed by each core test of the next memory."""
        following = self.blocks.get(self.scheme.following(memory)[letter])
        return [(letter, *test) for test in following.tests] if following else []

    def outcome(self, test: Word) -> Vector:
        """The test's exact probability in each state."""
        return self._walker.exact(self._walker.path(test))

    def column(self, memory: Memory, test: Word) -> Vector:
        """The test's value at each of `beliefs(memory)`: its column of the dynamics matrix, in that basis."""
        space, coordinates = self.blocks[memory].space, self.outcomes.coordinates(self.outcome(test))
        # The basis of a space of full rank is the identity, so no product is needed.
        return coordinates if space.rank == space.width else space.pairings(coordinates)

    def weights(
        self, memory: Memory, tests: Sequence[Word], core: Sequence[Word] | None = None
    ) -> list[Vector]:
        """For each test, its weight on each of the memory's core tests, or on those of another `core` set."""
        core = core or self.blocks[memory].tests
        limits.require(len(tests) * len(core), limits.COEFFICIENTS, "exact coefficients")
        targets = [self.column(memory, test) for test in tests]
        if not any(targets):
            return [{} for _ in tests]
        if self.guess_terms and len(core) > max(len(tests), _ALWAYS_SOLVED_WHOLE):
            # In a large model an equation often has few terms, and the other core tests need no columns. That
            # takes one equation of a cycle of 1,500 states from over 5 s to 1.4 s.
            needed, rows = self.guess_terms(memory, tests, core)
            if 2 * len(needed) < len(core):  # or else the guess would save too little
                basis = [self.column(memory, core[index]) for index in needed]
                if (solved := express_in_span(targets, basis, rows)) is not None:
                    return [{needed[place]: weight for place, weight in each.items()} for each in solved]
        basis = [self.column(memory, test) for test in core]
        if len(tests) * len(basis) > _UNGUARDED_COEFFICIENTS:
            # The weights of one arbitrary column show how many digits the rest will have. That column is
            # (-1, 1, 1, …), since all ones may be the column of ε, whose weights are short.
            (sample,) = express([{row: ONE if row else -ONE for row in range(len(basis))}], basis)
            digits = sum(len(str(value)) for value in sample.values()) * len(tests)
            limits.require(digits, limits.COEFFICIENT_DIGITS, "digits expected in the exact coefficients")
        return express(targets, basis)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.system, final_vectors(self.system, self.with_rewards), forward=False)

    @cached_property
    def _named(self) -> dict[str, Memory]:
        return dict(zip(self.memories, self.blocks, strict=True))


def any_start_psr(
    system: LinearSystem, outcomes: Subspace, tests: Sequence[Word], with_rewards: bool = False
) -> PredictiveModel:
    """The PSR that serves every belief, with core `tests` whose outcome vectors span `outcomes`."""
    scheme, rank = Scheme(system.alphabet, 0), outcomes.rank
    # The whole space: every coordinate is a pivot, and the basis has no other entries.
    every_belief = Subspace(list(range(rank)), SparseMatrix.from_rows([{}] * rank, rank))
    blocks = {scheme.locate(()): Block(tests, every_belief)}
    return PredictiveModel(system, scheme, outcomes, blocks, with_rewards=with_rewards)
