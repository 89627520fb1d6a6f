"""`equations`: a test's prediction as a combination of the predictions of core tests.

Such an equation is called a *projection*, and the test on its left its *target*. It holds at every history
that has some memory. Without targets, the user gets the *whole rule* that updates the core predictions: an
equation for each possible step, alone and before each core test of the memory that it leads to.

A `Word` is a test as a tuple of *letters*, each of which is the number of a step. `Steps` is a test in names.

A *memory* is a set of histories that end alike, with core tests of its own. A plain PSR has only one. A
`Scope` is a system with the histories that are asked about: `scope.at` names one memory, or is None for all.
A *rounded* model is one whose numbers look cut short, so that its equations may hold only nearly.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from exactpsr import limits
from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.sparse import ONE, Scalar, combine
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError
from exactpsr.model.alphabet import SequenceLike, Steps, Word, some
from exactpsr.model.blocks import fits_in_floats
from exactpsr.model.leading_digits import has_long_weights, weights_to_digits
from exactpsr.model.memory import Memory, is_startup
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.sparse_rule import SparseRule
from exactpsr.progress import announce
from exactpsr.projection.claims import EquationJudgement, judge_core
from exactpsr.projection.parsing import Terms
from exactpsr.projection.scope import Scope
from exactpsr.projection.sparse_search import ShortTests
from exactpsr.structure.analysis import certified_analysis
from exactpsr.structure.conditions import condition_for
from exactpsr.structure.decomposition import Decomposition

# Tests as a user gives them: text with commas, or a list.
Tests = str | Iterable[SequenceLike]

# Equations are solved in batches that double from this size, so that a page of them costs only a page.
_FIRST_BATCH = 16
_OMITS_ZEROS = "the rule is large, so the tests whose prediction is always 0 at a memory are left out"


@dataclass(frozen=True)
class Projection:
    """`Pr(test) = sum of coefficient × Pr(other)`, at every history that has the memory."""

    memory: str
    test: Steps
    terms: dict[Steps, Scalar]
    # It also holds in each hidden state. None for a PSR, which has none, and where it was not decided.
    in_every_state: bool | None
    # For a rounded model: the coefficients are decimals, and the sides are proved to be this near.
    bound: float | None = None


@dataclass(frozen=True)
class Projections:
    """The equations that were asked for, in order, and the memory-PSR whose core tests they use."""

    items: list[Projection]
    psr: PredictiveModel
    any_start: bool
    # Whether these are the whole rule, of all memories.
    is_rule: bool
    notes: tuple[str, ...]
    # False if solving stopped because there was enough to show.
    is_complete: bool = True
    # If this is set, a very long coefficient may have a *stand-in*: a short one that is the same when both
    # are rounded to so many digits.
    digits: int | None = None
    # The rule has no equations for the tests that cannot succeed at their memory.
    omits_zeros: bool = False

    @cached_property
    def condition(self) -> Condition | None:
        """For a model with parameters, the condition on their values under which the equations hold."""
        coefficients = (value for item in self.items for value in item.terms.values())
        return condition_for(self.psr.system, defined=coefficients)


class Solution(NamedTuple):
    """The right side of one equation, where it holds and how nearly. `Projection` describes the fields."""

    terms: Terms
    in_every_state: bool | None
    bound: float | None = None


class WithinRounding(Protocol):
    """How equations are solved and judged for a rounded model."""

    @property
    def analysed_scope(self) -> Scope:
        """The same histories in the model that `analyze` answers about, which has the core tests."""

    def require_core(self, tests: Sequence[Word]) -> None:
        """Refuse tests that are not a core set within rounding."""

    def solve(
        self,
        psr: PredictiveModel,
        memory: Memory,
        targets: Sequence[Word],
        basis: Sequence[Word],
        digits: int | None,
    ) -> list[Solution]:
        """Each target as a combination of `basis`, or of the core tests if `basis` cannot give it."""

    def verify_equation(self, sides: tuple[Terms, Terms], is_approximate: bool) -> EquationJudgement:
        """The verdict on whether the sides are equal within rounding, or near if the claim has ≈."""


def chosen_psr(
    scope: Scope, core: Tests | None, rounded: WithinRounding | None = None
) -> tuple[Decomposition, PredictiveModel]:
    """The certified analysis of the system, and its memory-PSR.

    If the user gives `core` tests, they are checked, and replace those of the memory in scope.
    """
    basis = None if core is None else scope.system.alphabet.words(core)
    if rounded and basis is not None:
        rounded.require_core(basis)
    scope = rounded.analysed_scope if rounded else scope
    decomposition = certified_analysis(
        scope.system,
        scope.scheme,
        any_start=scope.any_start,
        effort=scope.effort,
        choose_core=scope.choose_core,
    ).decomposition
    psr = decomposition.psr
    if basis is None:
        return decomposition, psr
    memory = psr.find(scope.at)
    _require_core(scope, decomposition, memory, basis)
    return decomposition, psr.with_tests(memory, basis)


def project(
    scope: Scope,
    tests: Tests | None,
    core: Tests | None,
    sparse: int | None,
    is_enough: Callable[[Sequence[Projection]], bool] | None = None,
    rounded: WithinRounding | None = None,
    digits: int | None = None,
    needs_zeros: bool = False,
) -> Projections:
    """An equation for each of `tests` at each memory in scope, or without them the whole rule.

    - `core` gives the tests for the right sides. With `sparse` instead, each equation has few terms, among
      the tests of up to that many steps.
    - Solving stops early once `is_enough` says so of the equations so far.
    - `rounded` solves for a rounded model.
    - With `digits`, a very long coefficient may get a *stand-in*, which is right only to that many digits
      and far quicker to find.
    - Unless the caller `needs_zeros`, the rule of a large model leaves out the tests that cannot succeed.
    """
    wanted = None if tests is None else scope.system.alphabet.words(tests)
    sparse = None if sparse is None else whole_number(sparse, "sparse", least=0)
    if sparse is not None and core is not None:
        raise InputError("--sparse chooses its own tests, so it cannot go with --core")
    decomposition, psr = chosen_psr(scope, core, rounded)
    if scope.at is not None:
        memories = [psr.find(scope.at)]
    else:
        # Start-up memories, those of the first few steps, belong to the rule, but would only clutter the
        # equations of single tests.
        memories = [memory for memory in psr.blocks if wanted is None or not is_startup(memory)]
    # The equations of one memory are a whole rule only in a plain PSR, which has no other memory.
    is_rule = wanted is None and (scope.at is None or not psr.scheme.length)
    solver = _Solver(decomposition, psr, sparse, rounded, digits)
    items: list[Projection] = []
    is_complete = True
    with limits.advising(
        lambda: _smaller_questions(psr, wanted) if sparse is None else "give a smaller --sparse"
    ):
        is_whole_and_exact = wanted is None and sparse is None and not (is_enough or rounded)
        if is_whole_and_exact and (rule := _nonzero_solver(psr, needs_zeros)):
            items = [item for memory in memories for item in _nonzero_equations(psr, rule, memory)]
            return Projections(items, psr, scope.any_start, is_rule, (_OMITS_ZEROS,), omits_zeros=True)
        for memory, targets in _batches(psr, memories, wanted, may_stop=is_enough is not None):
            if is_enough and is_enough(items):
                is_complete = False
                break
            items += solver.equations(memory, targets)
    # Coefficients that were fitted within rounding are decimals, and stand for nothing longer.
    is_fitted = any(item.bound is not None for item in items)
    has_stand_ins = digits and not is_fitted and any(has_long_weights(psr, memory) for memory in memories)
    return Projections(
        items, psr, scope.any_start, is_rule, solver.notes(), is_complete, digits if has_stand_ins else None
    )


@dataclass
class _Solver:
    """Finds the equations of some targets. `project` describes the first five fields."""

    decomposition: Decomposition
    psr: PredictiveModel
    sparse: int | None
    rounded: WithinRounding | None
    digits: int | None
    # The targets that no tests of up to `sparse` steps can give.
    unsupported: list[Word] = field(default_factory=list)

    def equations(self, memory: Memory, targets: list[Word]) -> Iterator[Projection]:
        name, steps = _announced(self.psr, memory), self.psr.alphabet.steps
        for target, solution in zip(targets, self._solutions(memory, targets), strict=True):
            terms = {steps(test): value for test, value in solution.terms.items()}
            yield Projection(name, steps(target), terms, solution.in_every_state, solution.bound)

    def notes(self) -> tuple[str, ...]:
        """A note that names the `unsupported` targets, if there are any."""
        listed = some([self.psr.alphabet.spell(test) for test in dict.fromkeys(self.unsupported)], most=3)
        note = f"no other tests of up to length {self.sparse} give {listed}, so core tests are used"
        return (note,) if listed else ()

    def _solutions(self, memory: Memory, targets: list[Word]) -> Iterator[Solution]:
        """Each target in the core tests or, with `sparse`, in its *support*: a few short tests."""
        solve = self.rounded.solve if self.rounded else solve_exactly
        if self.sparse is None:
            yield from solve(self.psr, memory, targets, self.psr.blocks[memory].tests, self.digits)
            return
        short_tests = ShortTests(self.decomposition, memory, self.sparse)
        for target in targets:
            support = short_tests.support(target)
            if support is None:
                self.unsupported.append(target)
                support = []
            # The support is only a guess. Completed to a core set, it gives an exact equation even if it is
            # wrong, and if it is right, the added tests get the weight 0.
            _, basis = self.decomposition.complete(memory, support)
            yield from solve(self.psr, memory, [target], basis, self.digits)


def _announced(psr: PredictiveModel, memory: Memory) -> str:
    """Report that work on a memory begins, and return its name."""
    name = psr.scheme.name(memory)
    announce(f"solving for the memory {name}" if psr.scheme.length else "solving")
    return name


def _smaller_questions(psr: PredictiveModel, wanted: Sequence[Word] | None) -> str:
    """What to ask where these equations, or the whole rule, are past a limit."""
    if wanted is not None:
        return "ask for fewer tests" if len(wanted) > 1 else ""
    return "ask for single tests" + (", or export to .npz" if fits_in_floats(psr) else "")


def _nonzero_solver(psr: PredictiveModel, needs_zeros: bool) -> SparseRule | None:
    """A solver that skips the zeros of a rule too large to solve in full. None if it is to be solved in full.

    A caller that `needs_zeros` never gets one: its rule is solved in full, or refused if that is too large.
    """
    # `SparseRule` finds a step's probability as the column of ε, which must be each memory's first core test.
    rule = None if any(block.tests[0] for block in psr.blocks.values()) else SparseRule.if_needed(psr)
    if rule is None or not needs_zeros:
        return rule
    # The rule is large and its zeros are needed. Count its entries, only to refuse it if they are too many.
    entries = 0
    for memory, block in psr.blocks.items():
        following = psr.scheme.following(memory)
        widths = (len(psr.blocks[following[letter]].tests) for letter in psr.possible_letters(memory))
        entries += len(block.tests) * sum(widths)
        limits.require(
            entries, limits.COEFFICIENTS, "or more entries in the matrices", "leave out --matrices"
        )
    return None


def _nonzero_equations(psr: PredictiveModel, rule: SparseRule, memory: Memory) -> Iterator[Projection]:
    """The equations of the rule at one memory, but for those whose right side is 0."""
    name, following = _announced(psr, memory), psr.scheme.following(memory)
    core = list(map(psr.alphabet.steps, psr.blocks[memory].tests))
    # At full rank the equations hold in every state. Otherwise that is left open, because to decide it would
    # take each test's probability in every state.
    in_every_state = True if psr.system.has_hidden_states and len(core) == psr.outcomes.rank else None
    # Each key is a step and the place of a core test of the next memory. Its value has the weights on `core`
    # of that step followed by that test.
    _, columns = rule.weights(memory)
    for (letter, place), weights in columns.items():
        test = psr.alphabet.steps((letter, *psr.blocks[following[letter]].tests[place]))
        yield Projection(name, test, {core[index]: value for index, value in weights.items()}, in_every_state)


def _batches(
    psr: PredictiveModel, memories: Sequence[Memory], wanted: Sequence[Word] | None, may_stop: bool
) -> Iterator[tuple[Memory, list[Word]]]:
    """The tests to solve for at each memory: all at once, or in growing batches if solving may stop early."""
    for memory in memories:
        targets, size = iter(rule_tests(psr, memory) if wanted is None else wanted), _FIRST_BATCH
        while batch := list(itertools.islice(targets, size if may_stop else None)):
            yield memory, batch
            size *= 2


def _require_core(scope: Scope, decomposition: Decomposition, memory: Memory, tests: Sequence[Word]) -> None:
    """Refuse tests that are not a core set at this memory."""
    independent, basis = decomposition.complete(memory, tests)
    # Tests that are a core set modulo a prime are truly one. Others may only have met an unlucky prime, so
    # they get an exact verdict, which is falsy if it refutes them.
    if not (len(independent) == len(tests) == len(basis) or (verdict := judge_core(scope, tests))):
        suits_any_start = not scope.any_start and len(tests) == decomposition.any_start_rank > verdict.rank
        hint = " (try --any-start)" if suits_any_start else ""
        raise InputError(f"{verdict.summary}{hint}; 'exactpsr verify --core' names the faults")


def rule_tests(psr: PredictiveModel, memory: Memory) -> Iterator[Word]:
    """Each possible step, alone and before each core test of the memory that it leads to."""
    for letter in psr.possible_letters(memory):
        yield from dict.fromkeys([(letter,), *psr.extended_tests(memory, letter)])


def solve_exactly(
    psr: PredictiveModel,
    memory: Memory,
    targets: Sequence[Word],
    basis: Sequence[Word],
    digits: int | None,
) -> list[Solution]:
    """Each target as an exact combination of `basis`. With `digits`, coefficients need only round rightly."""
    columns = weights_to_digits(psr, memory, targets, basis, digits)
    solved = ({basis[i]: weights[i] for i in sorted(weights)} for weights in columns)
    return [
        Solution(terms, _in_every_state(psr, memory, target, terms))
        for target, terms in zip(targets, solved, strict=True)
    ]


def _in_every_state(psr: PredictiveModel, memory: Memory, target: Word, terms: Terms) -> bool | None:
    """Whether `Pr(target) = terms`, which holds at the memory's histories, holds in each hidden state too."""
    if not psr.system.has_hidden_states:
        return None
    if psr.blocks[memory].space.rank == psr.outcomes.rank:
        return True  # the histories span all that tests can tell of the states
    return not combine([(-ONE, psr.outcome(target)), *((c, psr.outcome(test)) for test, c in terms.items())])
