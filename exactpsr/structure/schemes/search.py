"""The stages of the search for the scheme with the fewest parameters.

A *scheme* divides histories into *memories* by their *suffixes*: their last few *symbols*, each an action or
an observation. Each memory has a PSR of its own, and the *parameters* are the numbers in their update rules.

The suffixes of a scheme are the *leaves* of a tree, whose root is the empty suffix. To *split* a leaf is to
look one symbol further back, and to *merge* leaves is to put them in one memory. The search tries:

1. the *plain* schemes of lengths 0, 1 and 2, with a memory for each suffix of that length, at any cost;
2. every way to merge the leaves of length 1, and then those of length 2, with a budget for each;
3. with one more budget, greedy merges after each further split. A leaf of rank 1 is never split.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from exactpsr import limits
from exactpsr.model.memory import Memory, Scheme, Suffix, longer_suffixes
from exactpsr.model.psr import count_parameters
from exactpsr.progress import announce
from exactpsr.structure.schemes.lattice import ZERO_SPACE, BudgetSpentError, Lattice
from exactpsr.structure.schemes.partition import Partition
from exactpsr.structure.spaces import Spaces

# A stage's budget, in the units of `Lattice.spend`. It grows with the observations, as the work of
# `--memory 1` does, so that the search takes a few times as long. The cap keeps it short on PRISM models.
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
    return search.best_scheme(), report


class _SchemeSearch:
    """`best` is the best candidate so far, and `fewest` is its count of parameters.

    `lattice` numbers the spaces that the suffixes' histories span, and counts the work. A block under
    `lattice.within(budget)` ends silently, wherever it has got to, once `BudgetSpentError` is raised in it.
    """

    def __init__(self, spaces: Spaces, effort: int) -> None:
        self.alphabet, self.lattice = spaces.system.alphabet, Lattice(spaces)
        observations = min(len(self.alphabet.observations), _MOST_OBSERVATIONS)
        self.stage_budget = effort * (_STAGE_BUDGET + _STAGE_BUDGET_PER_OBSERVATION * observations)
        self.best: Scheme | Partition = Scheme(self.alphabet, 0)
        self.fewest = len(self.alphabet) * spaces.rank * (spaces.rank + 1)

    def run(self) -> SearchReport:
        """Go through the three stages."""
        self._try_plain_schemes()
        leaves: list[Suffix] = [()]
        exhaustive_length = 0
        for length in (1, 2):
            announce(f"merging suffixes of length {length}")
            leaves = self._split(leaves)
            if self._try_every_merge(leaves) and exhaustive_length == length - 1:
                exhaustive_length = length
        with self.lattice.within(self.stage_budget):
            while length < limits.MEMORY_LENGTH and (longer := self._split(leaves)) != leaves:
                announce(f"merging suffixes of length {length + 1}")
                start = self._partition(longer)
                leaves, length = longer, length + 1
                self._offer_all(start.greedy_merges())
        return SearchReport(exhaustive_length, length)

    def _try_plain_schemes(self) -> None:
        """Try the plain schemes of lengths 1 and 2, with no budget: the result must never be worse."""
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

    def _try_every_merge(self, leaves: list[Suffix]) -> bool:
        """Try every way to merge these leaves into memories. Returns False if the budget ran out first."""
        with self.lattice.within(self.stage_budget):
            start = self._partition(leaves)
            # Merging greedily first gives the branching a tight bound, and a good answer if it is cut short.
            self._offer_all(start.greedy_merges())
            self._offer_all(start.cheaper_partitions(self.fewest))
            return True
        return False

    def _partition(self, leaves: list[Suffix]) -> Partition:
        """A memory for each leaf, after two kinds of merges that need no search.

        A leaf that cannot occur joins one that ends alike. Memories become one if their spaces are equal and
        stay equal after any steps, which raises no rank.
        """
        if len(leaves) > limits.MEMORIES:
            raise BudgetSpentError
        self.lattice.spend(len(leaves), entries=len(leaves) * len(self.alphabet))
        scheme = Scheme(self.alphabet, ([leaf] for leaf in leaves))
        return Partition.of_scheme(self.lattice, scheme).without_impossible_memories().minimal()

    def _split(self, leaves: list[Suffix]) -> list[Suffix]:
        """The leaves after each whose rank is above 1 has been split."""
        split: list[Suffix] = []
        for leaf in leaves:
            split += longer_suffixes(self.alphabet, leaf) if self._rank(leaf) > 1 else [leaf]
            # Each leaf will cost a unit of the budget or more, so give up before the list grows further.
            if len(split) > self.lattice.budget:
                raise BudgetSpentError
        return split

    def _rank(self, suffix: Suffix) -> int:
        return self.lattice.ranks[self.lattice.of_suffix(suffix)]

    def _offer_all(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            self._offer(partition, partition.parameters)

    def _offer(self, candidate: Scheme | Partition, parameters: int) -> None:
        if parameters < self.fewest:
            self.best, self.fewest = candidate, parameters

    def best_scheme(self) -> Scheme:
        """The best candidate, written with as few suffixes as its ranks allow.

        If all the leaves under one parent are in one memory, the parent takes their place. So the steps
        "listen left" and "open left" become the observation "left", if there are no other actions.
        """
        if isinstance(self.best, Scheme):
            return self.best
        memory_of = {
            suffix: index for index, suffixes in enumerate(self.best.suffixes) for suffix in suffixes
        }
        for length in range(max(map(len, memory_of)), 0, -1):
            # Some parents must stay split, since a memory and a step must fix the next memory. If "left
            # listen right listen left" is a leaf, the memory before its last step has to know "left listen
            # right", so neither "listen right" nor "right" will do.
            needed = {suffix[cut:-2] for suffix in memory_of for cut in range(1, len(suffix) - 1)}
            for parent in dict.fromkeys(suffix[1:] for suffix in memory_of if len(suffix) == length):
                siblings = longer_suffixes(self.alphabet, parent)
                memory, *others = {memory_of.get(sibling) for sibling in siblings}
                if others or memory is None or parent in needed:
                    continue
                # A history that is just the parent, with nothing before it, ends in none of the siblings.
                # It would now join their memory, so it must lie in that memory's space already.
                space = self.best.spaces[memory]
                holds_parent = self.lattice.sum(space, self.lattice.of_suffix(parent)) == space
                if holds_parent and space != ZERO_SPACE:
                    for sibling in siblings:
                        del memory_of[sibling]
                    memory_of[parent] = memory
        memories = defaultdict(list)
        for suffix, index in memory_of.items():
            memories[index].append(suffix)
        return Scheme(self.alphabet, memories.values())
