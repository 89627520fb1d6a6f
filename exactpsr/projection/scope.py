"""The histories that an equation or a core set is about."""

from __future__ import annotations

from dataclasses import dataclass

from exactpsr.algebra.modular import Modulus
from exactpsr.model.memory import Memory, Scheme, SchemeLike
from exactpsr.model.system import LinearSystem
from exactpsr.structure.decomposition import CoreChoice, Decomposition


@dataclass(frozen=True)
class Scope:
    """All histories of a system, or those with the memory `at`.

    The scheme `memory` follows from `at` if it is not given. `effort` is for a scheme that is searched for.
    `choose_core` replaces the first independent tests with other core tests.
    """

    system: LinearSystem
    any_start: bool = False
    memory: SchemeLike | None = None
    at: str | None = None
    effort: int = 1
    choose_core: CoreChoice | None = None

    @property
    def scheme(self) -> SchemeLike:
        """The memory scheme that `at` belongs to."""
        return Scheme.for_memory(self.system.alphabet, self.at) if self.memory is None else self.memory

    def search(self, modulus: Modulus) -> tuple[Decomposition, Memory]:
        """The system's decomposition modulo one prime, not yet certified, and the memory in scope."""
        found = Decomposition.of(self.system, modulus, self.any_start, self.scheme, self.effort)
        found = self.choose_core(found) if self.choose_core else found
        return found, found.psr.find(self.at)

    def histories(self, memory: str) -> str:
        """The histories in words, such as "every history that can occur"."""
        where = "" if self.at is None else f" with the memory {memory}"
        return f"every history{where} {'from any start' if self.any_start else 'that can occur'}"

    def place(self, memory: str) -> str:
        """What sets them apart from all that can occur, such as " at the memory left". It may be empty."""
        where = "" if self.at is None else f" at the memory {memory}"
        return f"{where} from any start" if self.any_start else where
