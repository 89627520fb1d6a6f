"""The histories that an equation or a core set is about.

A *memory* is a class of histories that end alike, such as those whose last observation is `left`. A *scheme*
divides all histories into memories. It is given as a length of suffix, as a list of memories, or as "auto" to
have one searched for.
"""

from __future__ import annotations

from dataclasses import dataclass

from exactpsr.algebra.modular import Modulus
from exactpsr.model.memory import Memory, Scheme, SchemeLike
from exactpsr.model.system import LinearSystem
from exactpsr.structure.decomposition import CoreChoice, Decomposition


@dataclass(frozen=True)
class Scope:
    """The histories of a system that a claim is about.

    They begin at the system's start or, with `any_start`, in any state. If `at` names a memory, only those
    that have it count. The field `memory` is the scheme that `at` belongs to, as in `--memory`. By default
    that has a memory for each suffix as long as `at`.

    The last two fields steer the analysis: `effort` is for a scheme that is searched for, and `choose_core`
    replaces the first independent tests with other core tests.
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
        """The system's ranks and core tests modulo one prime, not yet certified, and the memory in scope."""
        found = Decomposition.of(self.system, modulus, self.any_start, self.scheme, self.effort)
        found = self.choose_core(found) if self.choose_core else found
        return found, found.psr.find(self.at)

    def histories(self, memory: str) -> str:
        """The histories in words, such as "every history that can occur". `memory` is the name to show."""
        where = "" if self.at is None else f" with the memory {memory}"
        return f"every history{where} {'from any start' if self.any_start else 'that can occur'}"

    def place(self, memory: str) -> str:
        """How the histories are restricted, such as " at the memory left", or "" if they are not."""
        where = "" if self.at is None else f" at the memory {memory}"
        return f"{where} from any start" if self.any_start else where
