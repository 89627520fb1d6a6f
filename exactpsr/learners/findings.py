"""What a learner says about the system's structure."""

from dataclasses import dataclass

from exactpsr.model.alphabet import Steps


@dataclass(frozen=True)
class FoundMemory:
    """A memory and the tests that a learner takes to be its core tests. Nothing here is proved.

    Attributes
    ----------
    memory : str
        The observations in which the memory's histories end.
    core_tests : tuple of Steps
        The tests whose predictions seem to determine all others there.

    Examples
    --------
    >>> import exactpsr
    >>> found = exactpsr.learn(["a", "b"] * 500).memories[0]
    >>> found.memory, found.rank, found.landmark
    ('a', 1, True)
    """

    memory: str
    core_tests: tuple[Steps, ...]

    @property
    def rank(self) -> int:
        """The number of core tests."""
        return len(self.core_tests)

    @property
    def landmark(self) -> bool:
        """Whether the rank is 1, so that the memory alone determines every prediction."""
        return self.rank == 1
