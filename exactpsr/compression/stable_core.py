"""Well-conditioned core tests, chosen in floats by pivoting and then by maximum volume.

The first independent tests are short, but may be dependent to within 1e-17. With these, the update rule's
coefficients are at most about 1, so that rounding them does little harm.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from exactpsr import limits
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.sparse import Floats, SparseMatrix
from exactpsr.errors import LimitError
from exactpsr.model.alphabet import Word
from exactpsr.model.blocks import MOST_FLOAT_PARAMETERS, changes_to_tests, in_echelon_basis
from exactpsr.model.memory import Memory, Scheme
from exactpsr.model.psr import Block, PredictiveModel
from exactpsr.model.system import LinearSystem, require_numbers
from exactpsr.projection.equations import Tests
from exactpsr.projection.scope import Scope
from exactpsr.rounding.core_choice import belief_basis
from exactpsr.rounding.float_pomdp import FloatPOMDP, float_entries
from exactpsr.rounding.mixtures import independent_rows
from exactpsr.rounding.sequences import SequenceSearch, unit_rows
from exactpsr.structure.decomposition import Decomposition

# A shorter test is taken if it adds this share of what the best would.
_EAGERNESS = 0.3
_FLOAT_NOISE = 1e-13
# A test is exchanged if that multiplies the volume by more than this.
_WORTH_EXCHANGING = 1.1
_MOST_ROUNDS = 30
_WORTH_MERGING = 8


def read_core(scope: Scope, core: Tests | None) -> tuple[Scope, Tests | None]:
    """The scope and the core tests that `core` asks for. The word "stable" leaves the choice to the scope."""
    if isinstance(core, str) and core.strip().lower() == "stable":
        require_numbers(scope.system, "--core stable")
        return replace(scope, choose_core=with_stable_core), None
    return scope, core


def with_stable_core(found: Decomposition) -> Decomposition:
    """The decomposition with well-conditioned core tests, for the checker to certify.

    Where floats cannot tell enough tests apart, exactly independent ones make up the number.
    """
    by_memory = {}
    for memory, tests in stable_tests(found.psr).items():
        independent, completion = found.complete(memory, tests)
        by_memory[memory] = [tests[index] for index in independent] + completion, found.histories_of(memory)
    whole = found.core_tests if found.scheme.length else by_memory[found.psr.find(None)][0]
    return found.with_core(whole, found.core_histories, by_memory)


def suited_to_floats(psr: PredictiveModel) -> PredictiveModel:
    """The same model, with stable core tests if those suit floats and its own do not."""
    require_numbers(psr.system, "a floating-point model")
    if psr.parameters > MOST_FLOAT_PARAMETERS or changes_to_tests(psr):
        return psr
    try:
        tests = stable_tests(psr)
    except LimitError:
        return psr
    if any(len(tests[memory]) < len(block.tests) for memory, block in psr.blocks.items()):
        return psr
    blocks = {memory: Block(tests[memory], block.space) for memory, block in psr.blocks.items()}
    stable = PredictiveModel(psr.system, psr.scheme, psr.outcomes, blocks)
    # The matrices' entries are exact but for one rounding, so a low condition number shows them invertible.
    return stable if changes_to_tests(stable) else psr


def stable_tests(psr: PredictiveModel) -> dict[Memory, list[Word]]:
    """For each memory, up to as many tests as its rank that look independent in floats."""
    system, outcomes = psr.system, psr.outcomes
    if len(system.states) > _WORTH_MERGING * outcomes.rank:
        system, outcomes = _merged(psr)
    entries = float_entries(system) * outcomes.rank
    limits.require(entries, limits.FLOAT_ENTRIES, "predictions to compare for stable core tests")
    limits.require(entries * outcomes.rank, limits.STABLE_CORE_WORK, "multiplications for stable core tests")
    try:
        model = FloatPOMDP.of(system)
        bases = {memory: belief_basis(outcomes, block.space) for memory, block in psr.blocks.items()}
    except OverflowError:
        raise LimitError(f"{psr.system.name} has an entry that is too large for a float") from None
    everywhere = _span(list(bases.values()))
    search = SequenceSearch(model, False, lambda rows: rows @ everywhere, _EAGERNESS)
    paths, _ = search.spanning(model.final[None], everywhere.shape[1], _FLOAT_NOISE)
    tests = _of_most_volume(model, [path[:0:-1] for path in paths], search.seen_as)
    if not psr.scheme.length:
        return dict.fromkeys(bases, tests)
    rows = model.outcomes(tests)
    return {
        memory: [tests[i] for i in independent_rows(rows @ basis, min(basis.shape[1], len(tests)))]
        for memory, basis in bases.items()
    }


def _merged(psr: PredictiveModel) -> tuple[LinearSystem, Subspace]:
    """The system whose coordinates are the merged states, and its space of outcome vectors."""
    rank, scheme = psr.outcomes.rank, Scheme(psr.alphabet, 0)
    whole = Subspace(list(range(rank)), SparseMatrix.from_rows([{}] * rank, rank))
    blocks = {scheme.locate(()): Block([()] * rank, whole)}
    return in_echelon_basis(PredictiveModel(psr.system, scheme, psr.outcomes, blocks)), whole


def _span(bases: Sequence[Floats]) -> Floats:
    if len(bases) == 1:
        return bases[0]
    strengths, directions = np.linalg.eigh(sum(basis @ basis.T for basis in bases))
    span: Floats = directions[:, strengths > _FLOAT_NOISE * strengths[-1]]
    return span


def _of_most_volume(model: FloatPOMDP, tests: list[Word], seen_as: Callable[[Floats], Floats]) -> list[Word]:
    """Exchange tests for one-step extensions until none of those needs a large coefficient. ε stays."""
    for _ in range(_MOST_ROUNDS):
        outcomes = model.outcomes(tests)
        core, children = seen_as(outcomes), model.extended(outcomes, forward=False).reshape(-1, model.size)
        sizes = np.linalg.norm(core, axis=1)
        weights = seen_as(children) @ np.linalg.pinv(unit_rows(core), rcond=1e-15) / sizes
        largest = np.abs(weights[:, 1:]).max(axis=1, initial=0)
        pool = np.argsort(-largest, kind="stable")[: 4 * len(tests)]
        if largest[pool[0]] <= _WORTH_EXCHANGING:
            break
        steps, parents = np.divmod(pool, len(tests))
        offered = [(int(model.letters[s]), *tests[p]) for s, p in zip(steps, parents, strict=True)]
        weights = weights[pool]
        for _ in range(2 * len(tests)):
            new, old = np.unravel_index(np.abs(weights[:, 1:]).argmax(), weights[:, 1:].shape)
            pivot = weights[new].copy()
            if abs(pivot[old + 1]) <= _WORTH_EXCHANGING:
                break
            tests[old + 1], column = offered[new], weights[:, old + 1] / pivot[old + 1]
            weights -= np.outer(column, pivot)
            weights[:, old + 1] = column
    return sorted(tests, key=lambda test: (len(test), test))
