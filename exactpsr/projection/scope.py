"""What questions about equations and core sets share: the histories that they range over."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from exactpsr.algebra.modular import Modulus
from exactpsr.model.memory import Memory, Scheme
from exactpsr.model.system import LinearSystem
from exactpsr.structure.decomposition import Decomposition


@dataclass(frozen=True)
class Scope:
    """All histories, or those with the memory `at`. The scheme `memory` follows from `at` if not given."""

    system: LinearSystem
    any_start: bool = False
    memory: Any = None
    at: str | None = None
    effort: int = 1

    @property
    def scheme(self) -> Any:
        return Scheme.for_memory(self.system.alphabet, self.at) if self.memory is None else self.memory

    def search(self, modulus: Modulus) -> tuple[Decomposition, Memory]:
        decomposition = Decomposition.of(self.system, modulus, self.any_start, self.scheme, self.effort)
        return decomposition, decomposition.psr.find(self.at)

    def histories(self, memory: str) -> str:
        where = "" if self.at is None else f" with the memory {memory}"
        return f"every history{where} {'from any start' if self.any_start else 'that can occur'}"
