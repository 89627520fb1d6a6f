"""What a learner says about the system's structure."""

from dataclasses import dataclass

from exactpsr.model.alphabet import Steps


@dataclass(frozen=True)
class FoundMemory:
    """A memory and the tests that a learner takes to be its core tests. Nothing here is proved."""

    memory: str
    core_tests: tuple[Steps, ...]

    @property
    def rank(self) -> int:
        return len(self.core_tests)

    @property
    def landmark(self) -> bool:
        return self.rank == 1
