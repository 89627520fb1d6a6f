"""The two sides of the system-dynamics matrix, histories and tests, as vectors that grow a step at a time.

A history's vector is its joint probability with each state, and a test's *outcome vector* is its probability
from each state. Both begin at a *seed*: the start, or the final vector. The search works with their residues
modulo a prime, and `lift` then recovers a span's basis in exact fractions.

Sequences are numbered as the *nodes* of a tree, in which the seeds come first. A *letter* is a step's number.
An *operator* is a step's matrix. An *intent* is a test that may end in an action's expected reward.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.closure import Span, SpanBuilder
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.extensions import Extensions, path_vectors
from exactpsr.algebra.lifting import lift, lift_units
from exactpsr.algebra.matrices import Matrix, assemble
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.operators import Group, Operators
from exactpsr.algebra.sparse import ONE, Indices, SparseMatrix, Vector
from exactpsr.model.alphabet import Word
from exactpsr.model.predictions import Walker, final_vectors
from exactpsr.model.system import LinearSystem

# `lift` tries `_one_step_span` on a span of at least this rank. Below it, the span's own numbers are short
# enough. That search takes a seed for each coordinate, so the vectors may be only so wide.
_MIN_ONE_STEP_RANK, _MAX_ONE_STEP_WIDTH = 16, 1_000


class ModularSystem:
    """A system's operators modulo the search's prime, and modulo others when lifting needs them."""

    def __init__(self, system: LinearSystem, modulus: Modulus) -> None:
        self.system, self.modulus = system, modulus

    @cached_property
    def operators(self) -> Operators:
        """The operators modulo the search's prime."""
        return self.modulo(self.modulus)

    def modulo(self, modulus: Modulus) -> Operators:
        """The operators modulo any prime. A step's is `transitions @ diag(emissions) @ landing`.

        A transition leads to an *arrival*: a new state together with the chances of what is seen there.
        `landing` takes each arrival to its state. An ordinary POMDP needs none, since its arrivals are its
        states.
        """
        groups, size = [], len(self.system.states)
        for dynamics in self.system.dynamics:
            arrivals, landing = len(dynamics.targets), None
            if not dynamics.is_ordinary:
                landing = assemble((arrivals, size), np.arange(arrivals), dynamics.targets, np.ones(arrivals))
            diagonals = modulus.image(dynamics.emissions.transposed)
            groups.append(Group(modulus.image(dynamics.transitions), diagonals, landing))
        return Operators(groups, size, modulus).fused_if_tiny()


class SequenceSpace(Walker):
    """The vectors of histories (`forward`) or of tests, grown from some seeds.

    With a `quotient`, which is the space of all outcome vectors, a history's vector is only its products with
    that space's basis. Histories that no test tells apart then have equal vectors.
    """

    def __init__(
        self,
        modular: ModularSystem,
        seeds: Sequence[Vector],
        *,
        forward: bool,
        quotient: Subspace | None = None,
    ) -> None:
        super().__init__(modular.system, seeds, forward=forward)
        self.modular, self.modulus = modular, modular.modulus
        # If the outcome vectors span everything, the quotient would change nothing.
        self.quotient = None if quotient is None or quotient.rank == quotient.width else quotient
        self._by_prime: dict[int, tuple[Operators, Matrix]] = {}

    @property
    def operators(self) -> Operators:
        """The steps as they act on this side's vectors, modulo the search's prime."""
        return self._modulo(self.modulus.prime)[0]

    @property
    def seed_vectors(self) -> Matrix:
        """The seeds as rows, modulo the search's prime."""
        return self._modulo(self.modulus.prime)[1]

    def free_operators(self) -> None:
        """Drop the operators, to save space. They are made again if they are needed."""
        self._by_prime.clear()
        vars(self.modular).pop("operators", None)

    def builder(self) -> SpanBuilder:
        """An empty span of these vectors."""
        return SpanBuilder(self.tree, self.operators.width, self.modulus, self.vectors)

    def seeded(self) -> SpanBuilder:
        """The span of the seeds, ready to grow."""
        builder = self.builder()
        builder.add(self.seed_vectors, range(len(self.seeds)))
        return builder

    def closure(self) -> Span:
        """The first independent sequences, by length and then in the declared order."""
        builder = self.seeded()
        for _ in builder.grow(self.operators, letter_first=not self.forward):
            pass
        return builder.span()

    def vectors(
        self, nodes: Sequence[int], prime: int | None = None, columns: Indices | None = None
    ) -> Matrix:
        """The vectors of some nodes, modulo the search's prime or another, at some or all of the columns."""
        operators, seeds = self._modulo(prime or self.modulus.prime)
        return path_vectors(operators, seeds, self.tree, nodes, columns)

    def lift(self, span: Span) -> Subspace:
        """The exact basis of a span. It is a guess until it is checked."""
        if guess := lift_units(span.basis):  # the common case: every entry is 0 or ±1
            return guess
        is_worth_shortening = span.rank >= _MIN_ONE_STEP_RANK and self.operators.width <= _MAX_ONE_STEP_WIDTH
        if is_worth_shortening and (short := self._one_step_span(span)):
            return lift(short, None, self._from_states.exact_vectors)
        return lift(span, self.vectors, self.exact_vectors)

    def _one_step_span(self, span: Span) -> Span | None:
        """The same space, spanned by single steps out of single states; or None if those span more.

        The exact numbers of a long sequence are long, and those of one step are short. A sequence's vector is
        a combination of the rows (for a test, the columns) of the operator that was applied last, so those
        rows span at least as much. They often span no more, as when a transition matrix has a low rank.
        """
        other, own_seeds = self._from_states, len(self.seeds)
        seeds = [node for node in span.nodes if node < own_seeds]
        last_letters = [self.tree.letters[node] for node in span.nodes if node >= own_seeds]
        builder = other.builder()
        builder.add(other.seed_vectors[np.array(seeds, dtype=int)], seeds)
        # The further seeds are the single states. Only steps in which the span's sequences end are taken.
        steps = Extensions(other.operators, other.seed_vectors[own_seeds:])
        products = steps.possible.some(np.flatnonzero(np.isin(steps.possible.letters, last_letters)))
        # One dimension more than the span has would already show that they span more.
        too_high = min(span.rank + 1, other.operators.width)
        builder.absorb(steps, range(own_seeds, len(other.seeds)), products, too_high)
        return builder.span() if builder.rank == span.rank else None

    @cached_property
    def _from_states(self) -> SequenceSpace:
        """A copy of this space whose seeds also include a unit vector for each coordinate."""
        states = range(len(self.system.states)) if self.quotient is None else self.quotient.pivots
        units: list[Vector] = [{state: ONE} for state in states]
        seeds = [*self.seeds, *units]
        return SequenceSpace(self.modular, seeds, forward=self.forward, quotient=self.quotient)

    def exact_vectors(self, nodes: Sequence[int]) -> list[Vector]:
        """The exact vectors of some nodes, in the quotient if there is one."""
        vectors = map(self.exact_at, nodes)
        return list(vectors if self.quotient is None else map(self.quotient.pairings, vectors))

    @cached_property
    def _seed_matrix(self) -> SparseMatrix:
        return SparseMatrix.from_rows(self.seeds, len(self.system.states))

    def _modulo(self, prime: int) -> tuple[Operators, Matrix]:
        """The operators and the seeds modulo any prime, as they act on this side."""
        if prime not in self._by_prime:
            is_own = prime == self.modulus.prime
            operators = self.modular.operators if is_own else self.modular.modulo(Modulus(prime))
            self._by_prime[prime] = self._oriented(operators)
        return self._by_prime[prime]

    def _oriented(self, operators: Operators) -> tuple[Operators, Matrix]:
        """The operators and seeds for this side's row vectors: transposed for tests, or in the quotient."""
        modulus = operators.modulus
        seeds = modulus.image(self._seed_matrix)
        if self.quotient is None:
            return operators if self.forward else operators.transposed(), seeds
        onto = modulus.image(self.quotient.basis.transposed)
        return operators.in_quotient(self.quotient.pivots, onto), modulus.multiply(seeds, onto)


class OutcomeSpace(NamedTuple):
    """The span of all tests' outcome vectors, or of all intents'. It is a guess until it is checked."""

    tests: SequenceSpace
    span: Span  # modulo the prime
    outcomes: Subspace  # exact

    @property
    def core(self) -> Sequence[Word]:
        """The first tests, or intents, whose outcome vectors are independent."""
        return self.tests.words(self.span.nodes)


def outcome_space(modular: ModularSystem, *, with_rewards: bool) -> OutcomeSpace:
    """Close the tests under the steps. `with_rewards`, a test may end in a reward, and is then an intent."""
    tests = SequenceSpace(modular, final_vectors(modular.system, with_rewards), forward=False)
    span = tests.closure()
    return OutcomeSpace(tests, span, tests.lift(span))
