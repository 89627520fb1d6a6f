"""Names for many sequences at once, in certificates and JSON: as text, or as entries of a tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from exactpsr.algebra.paths import PathTree
from exactpsr.model.alphabet import EMPTY, Alphabet


class Namer:
    """Names the nodes of a search's tree of histories (`forward`) or of tests. `seeds` names its roots.

    Unless `is_spelled`, a name is an index into `entries`: entry `i` is `parents[i]`, which is a root's name
    or an earlier index, with the letter `steps[i]` added to the end of a history or the front of a test.
    """

    def __init__(
        self, alphabet: Alphabet, tree: PathTree, seeds: Sequence[str], *, forward: bool, is_spelled: bool
    ) -> None:
        self.alphabet, self.tree, self.forward, self.is_spelled = alphabet, tree, forward, is_spelled
        self.entries: dict[str, list[Any]] = {"parents": [], "steps": []}
        self._names: dict[int, int | str] = dict(enumerate(seeds))

    def __call__(self, nodes: Sequence[int]) -> list[int | str]:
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
        actions, observations = (
            sum(map(len, names)) / len(names) for names in (self.alphabet.actions, self.alphabet.observations)
        )
        return int(self.tree.steps(nodes) * (actions + observations + 2))
