"""`equations`: a test's prediction as a combination of the predictions of core tests."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from exactpsr.algebra.sparse import ONE, Scalar, combine
from exactpsr.analysis.analyzing import analyze, open_model
from exactpsr.analysis.claims import judge_core
from exactpsr.analysis.dossier import Dossier
from exactpsr.analysis.linear_forms import Terms
from exactpsr.analysis.questions import Scope, complete
from exactpsr.analysis.sparse_search import Dictionary
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import SequenceLike, Steps, Word, some
from exactpsr.model.memory import Memory, is_startup
from exactpsr.model.psr import MemoryPSR
from exactpsr.model.system import System
from exactpsr.progress import announce

if TYPE_CHECKING:
    from exactpsr.analysis.sympy_equations import Equations

Tests = str | Iterable[SequenceLike]


@dataclass(frozen=True)
class Projection:
    """`Pr(test) = sum of coefficient × Pr(other)`, at every history that has the memory."""

    memory: str
    test: Steps
    terms: dict[Steps, Scalar]
    # It also holds in each hidden state. None for a PSR, which has none.
    in_every_state: bool | None


@dataclass(frozen=True)
class Projections:
    items: list[Projection]
    psr: MemoryPSR
    any_start: bool
    # These are the whole update rule: each possible step, alone and before each core test of its memory.
    is_rule: bool
    notes: tuple[str, ...]


def equations(
    model: System | PathLike,
    tests: Tests | None = None,
    *,
    core: Tests | None = None,
    memory: Any = None,
    at: str | None = None,
    any_start: bool = False,
    sparse: int | None = None,
    effort: int = 1,
) -> Equations:
    """A list with an unevaluated `sympy.Eq` for each test, or with no tests for the whole update rule.

    The right sides use `core`, or else our core tests; with `sparse`, few tests of up to that length.
    With `at` they hold at one memory, and with `memory` alone there is one for each memory.

    >>> equations("tiger", "listen tiger-right")
    [Eq(Pr(listen tiger-right), 1 - Pr(listen tiger-left))]
    """
    from exactpsr.analysis.sympy_equations import Equations

    return Equations(
        project(Scope(open_model(model, any_start), any_start, memory, at, effort), tests, core, sparse)
    )


def project(scope: Scope, tests: Tests | None, core: Tests | None, sparse: int | None) -> Projections:
    alphabet = scope.system.alphabet
    wanted = None if tests is None else alphabet.words(tests)
    basis = None if core is None else alphabet.words(core)
    if sparse is not None and (not isinstance(sparse, int) or sparse < 0):
        raise InputError(f"sparse is a length, 0 or more, not {sparse!r}")
    if sparse is not None and basis is not None:
        raise InputError("--sparse chooses its own tests, so it cannot go with --core")
    dossier = analyze(scope.system, scope.scheme, any_start=scope.any_start, effort=scope.effort).dossier
    psr = dossier.psr
    if scope.at is not None or basis is not None:
        memories = [psr.find(scope.at)]
    else:
        memories = [memory for memory in psr.blocks if wanted is None or not is_startup(memory)]
    if basis is not None:
        _require_core(scope, dossier, memories[0], basis)
        blocks = {**psr.blocks, memories[0]: replace(psr.blocks[memories[0]], tests=basis)}
        psr = MemoryPSR(psr.system, psr.scheme, psr.outcomes, blocks)
    items, notes = [], []
    for memory in memories:
        name = psr.scheme.name(memory)
        announce(f"solving for the memory {name}" if psr.scheme.length else "solving")
        targets = _rule(psr, memory) if wanted is None else wanted
        if sparse is None:
            solved = _solve(psr, memory, targets, psr.blocks[memory].tests)
        else:
            solved, missed = _solve_sparsely(dossier, memory, targets, sparse)
            if missed:
                listed = some(list(map(alphabet.spell, missed)), 3)
                notes.append(f"no other tests of up to length {sparse} give {listed}, so core tests are used")
        for target, terms in zip(targets, solved, strict=True):
            named = {alphabet.steps(test): value for test, value in terms.items()}
            items.append(
                Projection(name, alphabet.steps(target), named, _in_every_state(psr, memory, target, terms))
            )
    is_rule = wanted is None and (scope.at is None or not psr.scheme.length)
    return Projections(items, psr, scope.any_start, is_rule, tuple(notes))


def _require_core(scope: Scope, dossier: Dossier, memory: Memory, tests: Sequence[Word]) -> None:
    independent, completion = complete(dossier, memory, tests)
    # Independence modulo a prime is a proof, but dependence is not.
    if (len(independent) < len(tests) or completion) and not (verdict := judge_core(scope, tests)):
        hint = (
            " (try --any-start)"
            if not scope.any_start and len(tests) == dossier.spaces.outcomes.rank > verdict.rank
            else ""
        )
        raise InputError(f"{verdict.summary}{hint}; 'exactpsr verify --core' names the faults")


def _rule(psr: MemoryPSR, memory: Memory) -> list[Word]:
    letters = psr.possible_letters(memory)
    return list(
        dict.fromkeys(test for letter in letters for test in [(letter,), *psr.extended_tests(memory, letter)])
    )


def _solve(psr: MemoryPSR, memory: Memory, targets: Sequence[Word], basis: Sequence[Word]) -> list[Terms]:
    return [
        {basis[i]: weights[i] for i in sorted(weights)} for weights in psr.weights(memory, targets, basis)
    ]


def _solve_sparsely(
    dossier: Dossier, memory: Memory, targets: Sequence[Word], length: int
) -> tuple[list[Terms], list[Word]]:
    dictionary, solved, missed = Dictionary(dossier, memory, length), [], []
    for target in targets:
        support = dictionary.support(target)
        if support is None:
            missed.append(target)
        # Solving in a whole core set that begins with the support is exact even if the search was unlucky.
        independent, completion = complete(dossier, memory, support or [])
        basis = [(support or [])[index] for index in independent] + completion
        solved += _solve(dossier.psr, memory, [target], basis)
    return solved, missed


def _in_every_state(psr: MemoryPSR, memory: Memory, target: Word, terms: Terms) -> bool | None:
    if not psr.system.has_hidden_states:
        return None
    if psr.blocks[memory].space.rank == psr.outcomes.rank:
        return True
    return not combine([(-ONE, psr.outcome(target)), *((c, psr.outcome(test)) for test, c in terms.items())])
