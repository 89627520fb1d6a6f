"""Names for many sequences at once, in certificates and JSON: as text, or as entries of a tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from exactpsr.algebra.paths import PathTree
from exactpsr.model.alphabet import EMPTY, Alphabet


class Namer:
    """Names the nodes of a search's tree of histories (`forward`) or of tests. `seeds` names its roots.

    A node is its parent with one more step, at the end of a history or at the front of a test. With
    `is_spelled`, its name is the sequence as text, such as "listen left listen right".

    Otherwise its name is an index into the two lists of `entries`, which grow as nodes are named.
    `entries["parents"][i]` is the parent's name, a seed or an earlier index, and `entries["steps"][i]` is the
    step's number, or *letter*. Long sequences that share most of their steps then take little room.
    """

    def __init__(
        self, alphabet: Alphabet, tree: PathTree, seeds: Sequence[str], *, forward: bool, is_spelled: bool
    ) -> None:
        self.alphabet, self.tree, self.forward, self.is_spelled = alphabet, tree, forward, is_spelled
        self.entries: dict[str, list[Any]] = {"parents": [], "steps": []}
        self._names: dict[int, int | str] = dict(enumerate(seeds))

    def __call__(self, nodes: Sequence[int]) -> list[int | str]:
        """The name of each node. Its ancestors are named first, if they have no name yet."""
        names, parents, steps = self._names, self.entries["parents"], self.entries["steps"]
        for node in self.tree.with_ancestors(nodes, names):
            parent, letter = names[self.tree.parents[node]], self.tree.letters[node]
            if not self.is_spelled:
                names[node] = len(parents)
                parents.append(parent)
                steps.append(letter)
            elif parent == EMPTY:
                names[node] = self.alphabet.spell((letter,))
            else:
                step = self.alphabet.spell((letter,))
                names[node] = f"{parent} {step}" if self.forward else f"{step} {parent}"
        return [names[node] for node in nodes]

    def characters(self, nodes: Sequence[int]) -> int:
        """About how long these sequences would be as text."""
        mean_action = sum(map(len, self.alphabet.actions)) / len(self.alphabet.actions)
        mean_observation = sum(map(len, self.alphabet.observations)) / len(self.alphabet.observations)
        # A step is two names, each followed by a space.
        return int(self.tree.steps(nodes) * (mean_action + mean_observation + 2))
