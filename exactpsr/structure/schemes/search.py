"""`--memory auto`: try fixed lengths, then split suffixes into trees and merge their leaves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from exactpsr import limits
from exactpsr.model.memory import Memory, Scheme, Suffix, longer_suffixes
from exactpsr.model.psr import count_parameters
from exactpsr.progress import announce
from exactpsr.structure.schemes.lattice import NOTHING, BudgetSpentError, Lattice
from exactpsr.structure.schemes.partition import Partition
from exactpsr.structure.spaces import Spaces

# The work of `--memory 1` grows with the observations, and so, up to a point, does each stage's budget.
_STAGE_BUDGET = 400
_STAGE_BUDGET_PER_OBSERVATION = 400
_MOST_OBSERVATIONS = 200


@dataclass(frozen=True)
class SearchReport:
    """How far the search for the scheme with the fewest parameters went.

    Attributes
    ----------
    exhaustive_length : int
        Every partition of the suffixes of up to this length was tried or ruled out.
    length : int
        The length of the longest suffixes that were looked at.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.analyze("float-reset", memory="auto").search.exhaustive
    True
    """

    exhaustive_length: int
    length: int

    @property
    def exhaustive(self) -> bool:
        """Whether every partition of the last observations, and of the last steps, was tried or ruled out."""
        return self.exhaustive_length >= 2


def smallest_scheme(spaces: Spaces, effort: int) -> tuple[Scheme, SearchReport]:
    """The scheme with the fewest parameters that the budget finds, and how far the search went."""
    search = _SchemeSearch(spaces, effort)
    report = search.run()
    return (search.best if isinstance(search.best, Scheme) else search.simplified(search.best)), report


class _SchemeSearch:
    def __init__(self, spaces: Spaces, effort: int) -> None:
        self.alphabet, self.lattice, self.rank = spaces.system.alphabet, Lattice(spaces), spaces.rank
        observations = min(len(self.alphabet.observations), _MOST_OBSERVATIONS)
        self.allowance = effort * (_STAGE_BUDGET + _STAGE_BUDGET_PER_OBSERVATION * observations)
        self.best: Scheme | Partition = Scheme(self.alphabet, 0)
        self.fewest = len(self.alphabet) * self.rank * (self.rank + 1)

    def run(self) -> SearchReport:
        """Try the lengths 1 and 2, then every merge of their suffixes, then greedy merges of longer ones."""
        # Lengths 1 and 2 are outside the budget: the result must never be larger than they are.
        limits.require(
            len(self.alphabet), limits.MEMORY_TESTS, "steps to compare as memories", "try --memory 1"
        )
        suffixes: list[Suffix] = [()]
        for length in (1, 2):
            announce(f"memories of length {length}")
            suffixes = [longer for suffix in suffixes for longer in longer_suffixes(self.alphabet, suffix)]
            self.lattice.prepare(suffixes)
            ranks: dict[Memory, int] = {(suffix,): self._rank(suffix) for suffix in suffixes}
            self._offer(Scheme(self.alphabet, length), count_parameters(Scheme(self.alphabet, length), ranks))
        leaves: list[Suffix] = [()]
        exhaustive_length = 0
        for length in (1, 2):
            announce(f"merging suffixes of length {length}")
            leaves = self._split(leaves)
            if self._try_every_merge(leaves) and exhaustive_length == length - 1:
                exhaustive_length = length
        self.lattice.budget = self.allowance
        with suppress(BudgetSpentError):
            while length < limits.MEMORY_LENGTH:
                shorter, leaves = leaves, self._split(leaves)
                if leaves == shorter:
                    break
                announce(f"merging suffixes of length {length + 1}")
                start = self._partition(leaves)
                length += 1
                self._offer_all(start.merges())
        return SearchReport(exhaustive_length, length)

    def _try_every_merge(self, leaves: list[Suffix]) -> bool:
        """Whether that was done within one stage's budget."""
        self.lattice.budget = self.allowance
        try:
            start = self._partition(leaves)
            # Merging greedily first gives the branching a tight bound, and a good answer if it is cut short.
            self._offer_all(start.merges())
            self._offer_all(start.cheaper_partitions(self.fewest))
        except BudgetSpentError:
            return False
        finally:
            self.lattice.budget = float("inf")
        return True

    def _partition(self, leaves: list[Suffix]) -> Partition:
        if len(leaves) > limits.MEMORIES:
            raise BudgetSpentError
        self.lattice.spend(len(leaves), len(leaves) * len(self.alphabet))
        scheme = Scheme(self.alphabet, ([leaf] for leaf in leaves))
        return Partition.of_scheme(self.lattice, scheme).without_dead_memories().minimal()

    def _split(self, leaves: list[Suffix]) -> list[Suffix]:
        """Look one symbol further back, wherever the state is not yet settled."""
        unsettled = (leaf for leaf in leaves if self._rank(leaf) > 1)
        if sum(len(self.alphabet.names(1 - len(leaf) % 2)) for leaf in unsettled) > self.lattice.budget:
            raise BudgetSpentError
        return [
            longer
            for leaf in leaves
            for longer in (longer_suffixes(self.alphabet, leaf) if self._rank(leaf) > 1 else [leaf])
        ]

    def _rank(self, suffix: Suffix) -> int:
        return self.lattice.ranks[self.lattice.of_suffix(suffix)]

    def _offer_all(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            self._offer(partition, partition.parameters)

    def _offer(self, candidate: Scheme | Partition, parameters: int) -> None:
        if parameters < self.fewest:
            self.best, self.fewest = candidate, parameters

    def simplified(self, partition: Partition) -> Scheme:
        """Replace each full set of siblings in one memory by their parent, where that changes no rank."""
        self.lattice.budget = float("inf")
        owner = {suffix: index for index, suffixes in enumerate(partition.suffixes) for suffix in suffixes}
        for length in range(max(map(len, owner)), 0, -1):
            # A step into a longer memory looks back at these, so they must stay split.
            needed = {suffix[cut:-2] for suffix in owner for cut in range(1, len(suffix) - 1)}
            for parent in dict.fromkeys(suffix[1:] for suffix in owner if len(suffix) == length):
                siblings = longer_suffixes(self.alphabet, parent)
                memory, *others = {owner.get(sibling) for sibling in siblings}
                if others or memory is None or parent in needed:
                    continue
                # A parent that begins with an action also takes in a history that was a start-up one.
                space = partition.spaces[memory]
                if self.lattice.sum(space, self.lattice.of_suffix(parent)) == space != NOTHING:
                    for sibling in siblings:
                        del owner[sibling]
                    owner[parent] = memory
        memories = defaultdict(list)
        for suffix, index in owner.items():
            memories[index].append(suffix)
        return Scheme(self.alphabet, memories.values())
