"""Core tests and histories for a reduced model.

The first that are exactly independent may be so only through noise. These are the first that are clearly
independent on the original model.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Floats
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory, is_startup, suffix_words
from exactpsr.rounding.mixtures import independent_rows
from exactpsr.rounding.reduction import Reduction
from exactpsr.rounding.sequences import SequenceSearch, unit_rows
from exactpsr.structure.decomposition import Decomposition

# A sequence is passed over if it adds less than this share of what another would.
EAGERNESS = 0.05
_FLOAT_NOISE = 1e-13


def with_clear_core(reduction: Reduction, found: Decomposition) -> Decomposition:
    """The reduced model's decomposition with well-conditioned core sequences, wherever there are enough."""
    model, starts = reduction.model, reduction.starts(found.any_start)
    whole = belief_basis(found.outcomes, found.history_space)
    test_search = SequenceSearch(
        model, False, lambda rows: rows[:, reduction.representatives] @ whole, EAGERNESS
    )
    tests = [path[:0:-1] for path in test_search.spanning(model.final[None], found.rank, _FLOAT_NOISE)[0]]
    outcomes = model.outcomes(tests)[:, reduction.representatives]
    embedding: Floats = reduction.weights @ np.linalg.qr(unit_rows(outcomes).T)[0]

    def as_seen(rows: Floats) -> Floats:
        return rows[:, reduction.states] @ embedding

    histories = SequenceSearch(model, True, as_seen, EAGERNESS).spanning(starts, found.rank, _FLOAT_NOISE)[0]
    if min(len(tests), len(histories)) < found.rank:
        return found
    by_memory = {}
    for memory, block in found.psr.blocks.items():
        rank, basis = len(block.tests), belief_basis(found.outcomes, block.space)
        own_tests = tests if rank == found.rank else _clearest(tests, outcomes @ basis, rank)
        candidates = [] if is_startup(memory) else _with_memory(found, histories, memory)
        rows = as_seen(model.walk(starts, candidates, forward=True))
        if np.count_nonzero(rows.any(axis=1)) < rank:
            by_memory[memory] = own_tests, list(found.histories_of(memory))
        else:
            by_memory[memory] = own_tests, _clearest(candidates, rows, rank) if memory[0] else histories
    return found.with_core(tests, histories, by_memory)


def belief_basis(outcomes: Subspace, space: Subspace) -> Floats:
    """Orthonormal columns that span a space of histories, over the reduced model's states."""
    placed = np.zeros((outcomes.width, space.rank))
    placed[outcomes.pivots] = space.basis.rounded().T
    return np.linalg.qr(placed)[0]


def _clearest(sequences: Sequence[Word], rows: Floats, count: int) -> list[Word]:
    return [sequences[index] for index in independent_rows(unit_rows(rows), count, EAGERNESS)]


def _with_memory(found: Decomposition, histories: Sequence[Path], memory: Memory) -> list[Path]:
    """Histories that span those with the memory: the core histories, followed by its suffixes."""
    endings = [word for suffix in memory for word in suffix_words(found.system.alphabet, suffix)]
    paths = (history + ending for history, ending in itertools.product(histories, endings))
    return sorted(set(paths), key=lambda path: (len(path), path))
