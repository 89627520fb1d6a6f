"""Well-conditioned core tests, chosen in floats by pivoting and then by maximum volume.

The first independent tests are short, but may be dependent to within 1e-17. The *volume* of a set of tests is
the size of the determinant of their outcome vectors. Where no exchange of one test raises it much, the update
rule's coefficients are at most about 1, so that rounding them does little harm.

A test is a `Word`, which is a tuple of *letters*, the numbers of its steps. In a memory-PSR, each memory has
a *block*: its core tests, and the `space` that its histories span. `scheme.length` is 0 for a plain PSR,
which has one memory.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactpsr import limits
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.sparse import Floats
from exactpsr.errors import LimitError
from exactpsr.model.alphabet import Word, in_order
from exactpsr.model.blocks import MOST_FLOAT_PARAMETERS, changes_to_tests, in_echelon_basis
from exactpsr.model.float_process import FactoredProcess, factored_process
from exactpsr.model.memory import Memory
from exactpsr.model.psr import Block, PredictiveModel, any_start_psr
from exactpsr.model.system import LinearSystem, require_numbers
from exactpsr.projection.equations import Tests
from exactpsr.projection.scope import Scope
from exactpsr.rounding.search.noise import StepErrors
from exactpsr.rounding.search.sequences import (
    FLOAT_DISTANCE,
    SequenceSearch,
    extension_entries,
    far_from_dependent,
)
from exactpsr.rounding.search.vectors import FLOAT_RESOLUTION, belief_basis, row_lengths, unit_rows
from exactpsr.structure.decomposition import Decomposition

# What a test *adds* is its distance from the span of those chosen. A shorter test is taken if it adds this
# share of what the best would. Exchanges then mend the rest.
_EAGERNESS = 0.3
# A memory's tests are picked from the whole model's, and there only near ties go to the shorter one.
_MEMORY_EAGERNESS = 0.9
# A test is exchanged if that multiplies the volume by more than this, which then bounds the coefficients.
_MIN_VOLUME_GAIN = 1.1
# A round offers so many extensions for each test: more than one, since each exchange spoils other offers.
_OFFERS_PER_TEST = 4
# Exchanges end after a few rounds. This is for safety.
_MAX_ROUNDS = 30
# With over this many states for each dimension, merging them first costs less than it saves.
_MAX_STATES_PER_DIMENSION = 8


def read_core(scope: Scope, core: Tests | None) -> tuple[Scope, Tests | None]:
    """The scope (the system and histories in question) and the core tests that `--core` asks for.

    The word "stable" names no tests. It gives a scope whose analysis will choose them by `with_stable_core`.
    """
    if isinstance(core, str) and core.strip().lower() == "stable":
        require_numbers(scope.system, "--core stable")
        return replace(scope, choose_core=with_stable_core), None
    return scope, core


def with_stable_core(found: Decomposition) -> Decomposition:
    """The ranks and core sequences that a search `found`, with its core tests replaced by stable ones.

    The result has yet to be certified. Where floats cannot tell enough tests apart, exactly independent ones
    make up the number.
    """
    with limits.advising(lambda: "leave out --core stable"):
        tests = stable_tests(found.psr)
    by_memory = {memory: (tests[memory], found.histories_of(memory)) for memory in tests}
    # A memory-PSR keeps the whole system's core tests. In a plain PSR they are those of its only memory.
    whole = found.core_tests if found.scheme.length else tests[found.psr.find(None)]
    return found.with_core(whole, found.core_histories, by_memory)


def suited_to_floats(psr: PredictiveModel) -> PredictiveModel:
    """The same model with stable core tests, if floats can hold the state in those but not in its own.

    Otherwise it is returned as it is. Floats can if `changes_to_tests` is not empty, which means that the
    tests are well conditioned and the model is not too large.
    """
    if psr.with_rewards:  # a float model cannot name tests that end in a reward, so it has none to choose
        return psr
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
    # This also shows the tests to be a core set. Their matrices of predictions are exact but for one rounding
    # of each entry, so a low condition number means that those are invertible.
    return stable if changes_to_tests(stable) else psr


def stable_tests(psr: PredictiveModel) -> dict[Memory, list[Word]]:
    """For each memory, up to as many tests as its rank that look independent in floats.

    A search finds short tests for the whole model, and exchanges raise their volume. Each memory then picks
    its own from those.
    """
    system, outcomes = psr.system, psr.outcomes
    if len(system.states) > _MAX_STATES_PER_DIMENSION * outcomes.rank:
        system, outcomes = _merged(psr)
    entries = extension_entries(system) * outcomes.rank
    limits.require(entries, limits.FLOAT_ENTRIES, "predictions to compare for stable core tests")
    limits.require(entries * outcomes.rank, limits.STABLE_CORE_WORK, "multiplications for stable core tests")
    try:
        model = factored_process(system)
        bases = {memory: belief_basis(outcomes, block.space) for memory, block in psr.blocks.items()}
    except OverflowError:
        raise LimitError(
            f"{psr.system.name} has an entry that is too large for a float", "give its POMDP"
        ) from None
    # States × dimensions: orthonormal columns that span the beliefs of all the memories.
    everywhere = _joint_span(list(bases.values()))
    # The search measures what a test adds in units of its error, which in an exact model is only that of
    # float arithmetic. So `min_addition=1` refuses a test that float noise could explain.
    errors = StepErrors(relative=0, absolute=np.zeros(len(model.operators.letters)), typical=FLOAT_DISTANCE)
    search = SequenceSearch(model, errors, lambda rows: rows @ everywhere, _EAGERNESS, min_addition=1)
    first_tests = in_order(search.tests(model.final[None], everywhere.shape[1]).chosen)
    tests = _of_most_volume(model, first_tests, everywhere)
    if not psr.scheme.length:
        return dict.fromkeys(bases, tests)
    rows = model.outcomes(tests)
    return {
        memory: far_from_dependent(tests, rows @ basis, basis.shape[1], _MEMORY_EAGERNESS)
        for memory, basis in bases.items()
    }


def _merged(psr: PredictiveModel) -> tuple[LinearSystem, Subspace]:
    """An equivalent system with fewer coordinates, and its space of outcome vectors.

    It has one coordinate for each dimension that the tests' outcome vectors span, in place of each state.
    """
    # Only the PSR's spaces are used, so its core tests are placeholders.
    whole = any_start_psr(psr.system, psr.outcomes, [()] * psr.outcomes.rank)
    return in_echelon_basis(whole), whole.blocks[whole.find(None)].space


def _joint_span(bases: Sequence[Floats]) -> Floats:
    """Orthonormal columns that span what those of all the bases do."""
    if len(bases) == 1:
        return bases[0]
    strengths, directions = np.linalg.eigh(sum(basis @ basis.T for basis in bases))
    span: Floats = directions[:, strengths > FLOAT_DISTANCE * strengths[-1]]
    return span


def _of_most_volume(model: FactoredProcess, tests: list[Word], beliefs: Floats) -> list[Word]:
    """The tests, exchanged for their one-step extensions until none of those needs a large coefficient.

    The first test is ε, and stays. Tests are compared by their products with the columns of `beliefs`.
    """
    for _ in range(_MAX_ROUNDS):
        outcomes = model.outcomes(tests)
        core = outcomes @ beliefs  # tests × columns of `beliefs`
        # Its inverse. The rows are scaled first, so that a rare test is not taken for noise.
        inverse = np.linalg.pinv(unit_rows(core), rcond=FLOAT_RESOLUTION) / row_lengths(core)
        # A row for each step and test, which writes that extension as a combination of the tests.
        coefficients = model.operators.backward(outcomes).reshape(-1, model.size) @ (beliefs @ inverse)
        largest = np.abs(coefficients[:, 1:]).max(axis=1, initial=0)
        if largest.max() <= _MIN_VOLUME_GAIN:
            break
        best = np.argsort(-largest, kind="stable")[: _OFFERS_PER_TEST * len(tests)]
        steps, parents = np.divmod(best, len(tests))
        letters = model.operators.letters[steps].tolist()
        offered = [(letter, *tests[parent]) for letter, parent in zip(letters, parents, strict=True)]
        tests = _exchanged(tests, offered, coefficients[best])
    return in_order(tests)


def _exchanged(tests: list[Word], offered: list[Word], coefficients: Floats) -> list[Word]:
    """The tests after exchanges for those offered, each of which has a row of coefficients over the tests.

    An exchange multiplies the volume by the new test's coefficient of the old one.
    """
    tests = list(tests)
    for _ in offered:  # this bound is for safety, since every exchange raises the volume
        gains = np.abs(coefficients)
        gains[:, 0] = 0  # the empty test stays
        new, old = divmod(int(gains.argmax()), len(tests))
        if gains[new, old] <= _MIN_VOLUME_GAIN:
            break
        tests[old] = offered[new]
        # One step of Gauss-Jordan elimination writes every offered test over the new set.
        over_new = coefficients[:, old] / coefficients[new, old]
        coefficients = coefficients - np.outer(over_new, coefficients[new])
        coefficients[:, old] = over_new
    return tests
