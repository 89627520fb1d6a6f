"""`equations`: a test's prediction as a combination of the predictions of core tests."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from exactpsr.algebra.sparse import ONE, Scalar, combine
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError
from exactpsr.model.alphabet import SequenceLike, Steps, Word, some
from exactpsr.model.memory import Memory, is_startup
from exactpsr.model.psr import PredictiveModel
from exactpsr.progress import announce
from exactpsr.projection.claims import judge_core
from exactpsr.projection.parsing import Terms
from exactpsr.projection.scope import Scope
from exactpsr.projection.sparse_search import Dictionary
from exactpsr.structure.analysis import certified_analysis
from exactpsr.structure.decomposition import Decomposition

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
    psr: PredictiveModel
    any_start: bool
    # These are the whole update rule: each possible step, alone and before each core test of its memory.
    is_rule: bool
    notes: tuple[str, ...]


def project(scope: Scope, tests: Tests | None, core: Tests | None, sparse: int | None) -> Projections:
    alphabet = scope.system.alphabet
    wanted = None if tests is None else alphabet.words(tests)
    basis = None if core is None else alphabet.words(core)
    sparse = None if sparse is None else whole_number(sparse, "sparse", least=0)
    if sparse is not None and basis is not None:
        raise InputError("--sparse chooses its own tests, so it cannot go with --core")
    decomposition = certified_analysis(
        scope.system, scope.scheme, any_start=scope.any_start, effort=scope.effort
    ).decomposition
    psr = decomposition.psr
    if scope.at is not None or basis is not None:
        memories = [psr.find(scope.at)]
    else:
        memories = [memory for memory in psr.blocks if wanted is None or not is_startup(memory)]
    if basis is not None:
        _require_core(scope, decomposition, memories[0], basis)
        blocks = {**psr.blocks, memories[0]: replace(psr.blocks[memories[0]], tests=basis)}
        psr = PredictiveModel(psr.system, psr.scheme, psr.outcomes, blocks)
    items, notes = [], []
    for memory in memories:
        name = psr.scheme.name(memory)
        announce(f"solving for the memory {name}" if psr.scheme.length else "solving")
        targets = _rule(psr, memory) if wanted is None else wanted
        if sparse is None:
            solved = _solve(psr, memory, targets, psr.blocks[memory].tests)
        else:
            solved, missed = _solve_sparsely(decomposition, memory, targets, sparse)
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


def _require_core(scope: Scope, decomposition: Decomposition, memory: Memory, tests: Sequence[Word]) -> None:
    independent, completion = decomposition.complete(memory, tests)
    # Independence modulo a prime is a proof, but dependence is not.
    if (len(independent) < len(tests) or completion) and not (verdict := judge_core(scope, tests)):
        hint = (
            " (try --any-start)"
            if not scope.any_start and len(tests) == decomposition.any_start_rank > verdict.rank
            else ""
        )
        raise InputError(f"{verdict.summary}{hint}; 'exactpsr verify --core' names the faults")


def _rule(psr: PredictiveModel, memory: Memory) -> list[Word]:
    letters = psr.possible_letters(memory)
    return list(
        dict.fromkeys(test for letter in letters for test in [(letter,), *psr.extended_tests(memory, letter)])
    )


def _solve(
    psr: PredictiveModel, memory: Memory, targets: Sequence[Word], basis: Sequence[Word]
) -> list[Terms]:
    return [
        {basis[i]: weights[i] for i in sorted(weights)} for weights in psr.weights(memory, targets, basis)
    ]


def _solve_sparsely(
    decomposition: Decomposition, memory: Memory, targets: Sequence[Word], length: int
) -> tuple[list[Terms], list[Word]]:
    dictionary, solved, missed = Dictionary(decomposition, memory, length), [], []
    for target in targets:
        support = dictionary.support(target)
        if support is None:
            missed.append(target)
        # Solving in a whole core set that begins with the support is exact even if the search was unlucky.
        independent, completion = decomposition.complete(memory, support or [])
        basis = [(support or [])[index] for index in independent] + completion
        solved += _solve(decomposition.psr, memory, [target], basis)
    return solved, missed


def _in_every_state(psr: PredictiveModel, memory: Memory, target: Word, terms: Terms) -> bool | None:
    if not psr.system.has_hidden_states:
        return None
    if psr.blocks[memory].space.rank == psr.outcomes.rank:
        return True
    return not combine([(-ONE, psr.outcome(target)), *((c, psr.outcome(test)) for test, c in terms.items())])
