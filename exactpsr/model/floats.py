"""A linear model in floating point: learned, exported, or somebody else's."""

from __future__ import annotations

from dataclasses import dataclass

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Alphabet


@dataclass(frozen=True, eq=False)
class FloatModel:
    """The probability of `a1 o1 … ak ok` is `initial @ operators[a1, o1] @ … @ operators[ak, ok] @ final`.

    A memory-PSR is stored as blocks: dimension `i` belongs to the memory `memories[memory_of[i]]`.
    """

    initial: Floats
    operators: Floats
    final: Floats
    actions: tuple[str, ...]
    observations: tuple[str, ...]
    memories: tuple[str, ...] = ()
    memory_of: Indices | None = None
    # The test that each dimension predicts, where the basis is one of core tests.
    core_tests: tuple[str, ...] = ()

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.actions, self.observations)
