"""Histories and tests stored as a tree, so that long ones share their beginnings.

The vector of a history or test is made from a *seed*, such as the start or the final vector, by applying the
matrices of some steps. A *letter* is a step's number. A model of rank n can need n sequences of up to n
steps, which have about n² letters when spelled out, but only n nodes in a tree.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar, overload

# The index of a seed vector, then the letters applied to it, in order.
Path: TypeAlias = tuple[int, ...]
Listed = TypeVar("Listed")

NO_PARENT = -1


class PathTree:
    """Node `i` is the path of `parents[i]` followed by `letters[i]`. The first nodes are the seeds."""

    def __init__(self, seeds: int) -> None:
        # A seed's node has its own index in place of a letter, since a path begins with that index.
        self.parents, self.letters, self.depths = [NO_PARENT] * seeds, list(range(seeds)), [0] * seeds

    @cached_property
    def _children(self) -> dict[tuple[int, int], int]:
        """Each node, by its parent and its last letter."""
        return {pair: node for node, pair in enumerate(zip(self.parents, self.letters, strict=True))}

    def free_index(self) -> None:
        """Drop the index that `child` uses, to save space. It is made again if it is needed."""
        vars(self).pop("_children", None)

    def child(self, parent: int, letter: int) -> int:
        """The node of a path with one more letter, which is added if it is new."""
        node = self._children.setdefault((parent, letter), len(self.parents))
        if node == len(self.parents):
            self.parents.append(parent)
            self.letters.append(letter)
            self.depths.append(self.depths[parent] + 1)
        return node

    def node(self, path: Path) -> int:
        """The node of a path. It and its beginnings are added if they are new."""
        node = path[0]
        for letter in path[1:]:
            node = self.child(node, letter)
        return node

    def path(self, node: int) -> Path:
        """A node's path, spelled out."""
        backwards = []
        while node != NO_PARENT:
            backwards.append(self.letters[node])
            node = self.parents[node]
        return tuple(reversed(backwards))

    def nodes(self, paths: Sequence[Path]) -> Sequence[int]:
        """The node of each path. Paths that were made lazily from nodes are not spelled out."""
        if isinstance(paths, LazyList) and paths.convert == self.path:
            return paths.sources
        return list(map(self.node, paths))

    def steps(self, nodes: Iterable[int]) -> int:
        """How many letters these paths have together."""
        return sum(map(self.depths.__getitem__, nodes))

    def with_ancestors(self, nodes: Iterable[int], known: Container[int] = (NO_PARENT,)) -> list[int]:
        """These nodes and all that lead to them from `known` ones, each once, parents first."""
        found = set()
        for node in nodes:
            while node not in found and node not in known:
                found.add(node)
                node = self.parents[node]
        return sorted(found)


class LazyList(Sequence[Listed], Generic[Listed]):
    """The list of `convert(source)` for each of the `sources`. An item is made only when it is read."""

    def __init__(self, convert: Callable[[Any], Listed], sources: Sequence[Any]) -> None:
        self.convert, self.sources = convert, sources

    @overload
    def __getitem__(self, index: int) -> Listed: ...
    @overload
    def __getitem__(self, index: slice) -> list[Listed]: ...
    def __getitem__(self, index: int | slice) -> Listed | list[Listed]:
        if isinstance(index, slice):
            return list(map(self.convert, self.sources[index]))
        return self.convert(self.sources[index])

    def __iter__(self) -> Iterator[Listed]:
        return map(self.convert, self.sources)

    def __len__(self) -> int:
        return len(self.sources)

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, list | LazyList) and len(other) == len(self)
        return is_alike and all(ours == theirs for ours, theirs in zip(self, other, strict=True))  # type: ignore[call-overload]

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self[:5]))}, … ({len(self):,} in all)]"
