"""Core tests and histories whose independence survives the rounding of a model.

The first sequences that are exactly independent may be so only through noise. Here they are replaced by
*clear* ones, which are independent by more than their rounding errors. The choice only states a preference:
the exact search leaves out any that are dependent, and the checker certifies the result.

A *memory* is the set of histories that end in certain suffixes, and has a core of its own. A test is a
`Word`, a tuple of steps. A history is a `Path`: the index of its start vector, and then its steps.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.paths import Path
from exactpsr.algebra.pivoting import pivot_rows
from exactpsr.algebra.sparse import Floats
from exactpsr.model.alphabet import Word, in_order
from exactpsr.model.memory import Memory, is_startup, suffix_words
from exactpsr.rounding.search.clear_sequences import CORE_EAGERNESS, ClearSequences
from exactpsr.rounding.search.sequences import far_from_dependent
from exactpsr.rounding.search.vectors import orthonormal_columns, unit_rows
from exactpsr.structure.decomposition import Decomposition

# A memory keeps its first exact core if its rank is over this many times the rank that is proved to survive.
# Most of any core is then noise, and choosing one would take longer than the whole analysis.
_MAX_RANK_OVER_SURVIVING = 4


def with_clear_core(found: Decomposition, clear: ClearSequences) -> Decomposition:
    """A copy of `found` with clear core sequences, for the whole model and for each memory.

    `found` is the exact analysis of a rounded model, or of the lower-rank model that stands in for it. Where
    too few sequences are clear, `into_noise` makes up the number with the most independent of the rest. A
    memory keeps the core that it has if its rank is 1, which leaves no choice of tests, or if most of its
    rank is noise.
    """
    has_enough = len(clear.histories.chosen) >= found.rank
    chooser = _CoreChooser(found, clear if has_enough else clear.into_noise(found.any_start_rank))
    whole_core = chooser.tests_for(found.history_space, chooser.vectors)
    by_memory: dict[Memory, tuple[Sequence[Word], Sequence[Path]]] = {}
    for memory, block in found.psr.blocks.items():
        if not memory[0]:  # the empty suffix, which every history has
            by_memory[memory] = whole_core, chooser.histories
        elif 1 < block.space.rank <= _MAX_RANK_OVER_SURVIVING * clear.rank_at_least:
            histories, vectors = chooser.histories_with(memory, block.space.rank)
            by_memory[memory] = chooser.tests_for(block.space, vectors), histories
    return found.with_core(whole_core, chooser.histories, by_memory)


class _CoreChooser:
    """Picks each memory's core from the clear sequences of the whole model.

    `histories` are the whole model's core histories, and `vectors` has a row over the states for each.

    Vectors are compared after multiplying by `clear.visible`, an orthonormal basis of the clear tests'
    outcome vectors. That drops any difference between histories which those tests cannot see.
    """

    def __init__(self, found: Decomposition, clear: ClearSequences) -> None:
        self._found, self._clear, self._model = found, clear, clear.enclosure.model
        self.histories = in_order(clear.histories.chosen[: found.rank])
        self.vectors = self._model.walk(clear.starts, self.histories, forward=True)
        self._tests = in_order(clear.tests.chosen)
        self._outcomes = unit_rows(self._model.outcomes(self._tests) @ clear.visible)
        self._tests_by_space: dict[Subspace, list[Word]] = {}

    def tests_for(self, space: Subspace, vectors: Floats) -> list[Word]:
        """Tests that are far from dependent on a space of histories: one for each row of `vectors`.

        Those rows span the space in floats. The exact `space` only serves to reuse an earlier answer.
        """
        if space not in self._tests_by_space:
            rows = self._outcomes @ orthonormal_columns(vectors @ self._clear.visible)
            self._tests_by_space[space] = far_from_dependent(self._tests, rows, len(vectors), CORE_EAGERNESS)
        return self._tests_by_space[space]

    def histories_with(self, memory: Memory, count: int) -> tuple[list[Path], Floats]:
        """`count` short histories with the memory that are far from dependent, and their vectors.

        They are chosen from the whole model's core histories followed by each ending that the memory allows,
        since those span all the memory's histories.
        """
        if is_startup(memory):  # a history too short to end in any of the suffixes
            candidates = list(self._found.histories_of(memory))
            vectors = self._model.walk(self._clear.starts, candidates, forward=True)
        else:
            alphabet = self._found.system.alphabet
            endings = [word for suffix in memory for word in suffix_words(alphabet, suffix)]
            # Each candidate as a path from its core history's vector, which spares walking all the way again.
            paths = {core + end: (row, *end) for row, core in enumerate(self.histories) for end in endings}
            candidates = in_order(paths)
            vectors = self._model.walk(self.vectors, [paths[each] for each in candidates], forward=True)
        rows = unit_rows(vectors @ self._clear.visible)
        places = np.sort(pivot_rows(rows, count, eagerness=CORE_EAGERNESS))
        return [candidates[place] for place in places], vectors[places]
