"""The span of the histories that end in each suffix, modulo a prime."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from exactpsr import limits
from exactpsr.algebra.closure import MOST_STORED, Span, spans_by_owner
from exactpsr.algebra.matrices import dense, locate, stack
from exactpsr.algebra.operators import Extensions, Products
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.memory import START, Memory, Suffix
from exactpsr.progress import announce
from exactpsr.structure.sequence_space import SequenceSpace

_WORTH_SHARING = 16
_MANY_SPANS = 256
# Spans of up to this many entries are found together, where there are many.
SMALL_SPAN_ENTRIES = 2**13
_IMAGE_BATCH_ENTRIES = 2**21


class SuffixSpans:
    """The histories that end in a suffix are an image of those that end in its beginning.

    So no memory needs a closure of its own.
    """

    def __init__(self, histories: SequenceSpace, whole: Span) -> None:
        self.histories, self.whole, self.alphabet = histories, whole, histories.system.alphabet
        # Working together needs SciPy, which a small model should not load for a few spans.
        self.many = _MANY_SPANS if histories.operators.width <= 512 else _MANY_SPANS // 16
        self._empty = histories.builder().span()
        self._spans: dict[Suffix, Span] = {(): whole}
        self._entries = 0
        self._recent: dict[Span, Extensions] = {}
        self._probes: dict[Suffix, Extensions] = {}
        self._twins: dict[tuple[Suffix, bytes, bytes], tuple[Span, Floats, int]] = {}

    def __getitem__(self, suffix: Suffix) -> Span:
        if suffix not in self._spans:
            if suffix == (START,):
                span = self.histories.seeded().span()
            else:
                span = (
                    self._shared(suffix) if self[suffix[:-2]].rank >= _WORTH_SHARING else self.some_of(suffix)
                )
            self._store(suffix, span)
        return self._spans[suffix]

    def some_of(self, suffix: Suffix, most: int | None = None) -> Span:
        """The first independent histories that end in `suffix`; at least `most` of them if there are."""
        if suffix in self._spans:
            return self._spans[suffix]
        if not (source := self[suffix[:-2]]).rank:
            return self._empty
        extensions, builder, letters = (
            self._extensions(source),
            self.histories.builder(),
            self._last_letters(suffix),
        )
        firsts, ends = (extensions.possible.letters.searchsorted(letters + end).tolist() for end in (0, 1))
        products = extensions.possible.some(np.concatenate(list(map(np.arange, firsts, ends))))
        products = products.some(np.argsort(products.parents, kind="stable"))
        builder.absorb(extensions, source.nodes, products, min(most or self.whole.rank, self.whole.rank))
        span = builder.span()
        return (
            span
            if self._entries <= MOST_STORED
            else replace(span, make_vectors=partial(self.histories.vectors, span.nodes))
        )

    def of_memory(self, memory: Memory) -> Span:
        if len(memory) == 1:
            return self[memory[0]]
        builder = self.histories.builder()
        for suffix in memory:
            if builder.rank < self.whole.rank and (part := self[suffix]).rank:
                builder.add(part.vectors, part.nodes)
        return builder.span()

    def possible_letters(self, suffix: Suffix) -> list[int]:
        """The letters that may follow `suffix`. Where signed entries cancel, some of them cannot."""
        span = self[suffix]
        return list(dict.fromkeys(self._extensions(span).possible.letters.tolist())) if span.rank else []

    def prepare(self, suffixes: Iterable[Suffix]) -> None:
        """Find the small spans of many suffixes in a few eliminations, which is far quicker than singly."""
        missing = [suffix for suffix in suffixes if suffix not in self._spans and suffix != (START,)]
        if len(missing) >= self.many:
            self.prepare(dict.fromkeys(suffix[:-2] for suffix in missing))
            for is_observation in (True, False):
                alike = [s for s in missing if (len(s) == 1) == is_observation and s not in self._spans]
                if alike:
                    self._find_together(alike)

    def _find_together(self, suffixes: Sequence[Suffix]) -> None:
        """Either each suffix is one observation, or none is."""
        numbers: dict[Suffix, int] = {}
        kinds = len(self.alphabet.observations if len(suffixes[0]) == 1 else self.alphabet)
        keys = np.array(
            [
                numbers.setdefault(s[:-2], len(numbers)) * kinds
                + (self.alphabet.letter(*s[-2:]) if s[1:] else s[0])
                for s in suffixes
            ]
        )
        sources, by_key = [self[beginning] for beginning in numbers], np.argsort(keys)
        if len(sources) == 1:
            extensions = self._extensions(sources[0])
        else:
            extensions = Extensions(self.histories.operators, stack([source.vectors for source in sources]))
        source_of = np.repeat(np.arange(len(sources)), [source.rank for source in sources])
        products = extensions.possible
        wanted, places = locate(source_of[products.parents] * kinds + products.letters % kinds, keys[by_key])
        products, owners = products.some(wanted), by_key[places]
        sizes = np.bincount(owners, extensions.sizes(products), len(suffixes))
        small = np.flatnonzero(sizes[owners] <= SMALL_SPAN_ENTRIES)
        small = small[np.lexsort((products.parents[small], owners[small]))]
        products, owners = products.some(small), owners[small]
        nodes = [node for source in sources for node in source.nodes]
        for batch in batches(np.where(sizes <= SMALL_SPAN_ENTRIES, sizes, 0)):
            announce(f"suffix {batch.start + 1:,} of {len(suffixes):,}")
            own = slice(*owners.searchsorted([batch.start, batch.stop]))
            if own.stop > own.start:
                for owner, span in spans_by_owner(
                    self.histories.tree, extensions, nodes, products.some(own), owners[own]
                ):
                    self._store(suffixes[owner], span)
        for index in np.flatnonzero(sizes <= SMALL_SPAN_ENTRIES).tolist():
            self._spans.setdefault(suffixes[index], self._empty)

    def _shared(self, suffix: Suffix) -> Span:
        """Observations that the same states emit often differ only by a weight on each coordinate.

        Two random vectors show when that is so, and one elimination then serves them all.
        """
        modulus, source, letters = self.histories.modulus, self[suffix[:-2]], self._last_letters(suffix)
        if suffix[:-1] not in self._probes:
            mixing = modulus.random(2 * len(letters) * source.rank).reshape(-1, source.rank)
            self._probes[suffix[:-1]] = Extensions(
                self.histories.operators, modulus.multiply(mixing, self._extensions(source).vectors)
            )
        formed = self._probes[suffix[:-1]].form(Products(np.arange(2 * len(letters)), np.tile(letters, 2)))
        first, second = dense(modulus.multiply(np.eye(2).repeat(len(letters), axis=1), formed))
        support = np.flatnonzero(first)
        if not len(support):
            return self.some_of(suffix)
        inverse, most = modulus.inverse(first[support]), np.count_nonzero((first != 0) | (second != 0))
        ratios = (second[support] * inverse % modulus.prime).astype(np.int64)
        key = (suffix[:-1], support.tobytes(), ratios.tobytes())
        if key not in self._twins:
            self._twins[key] = self.some_of(suffix, int(most)), inverse, suffix[-1]
        twin, twin_inverse, observation = self._twins[key]
        if observation == suffix[-1]:
            return twin
        factors, tree, shift = np.ones(len(first)), twin.tree, suffix[-1] - observation
        factors[support] = modulus.reduce(first[support] * twin_inverse)
        return twin.scaled(
            factors, [tree.child(tree.parents[n], tree.letters[n] + shift) for n in twin.nodes]
        )

    def _store(self, suffix: Suffix, span: Span) -> None:
        self._entries += span.entries
        limits.require(self._entries, 2 * limits.VECTOR_ENTRIES, "or more entries in the suffixes' vectors")
        self._spans[suffix] = span

    def _extensions(self, span: Span) -> Extensions:
        """The products of a span's vectors. They take several times its room, so only a few are kept."""
        extensions = self._recent.pop(span, None) or Extensions(self.histories.operators, span.vectors)
        self._recent = dict(list(self._recent.items())[-3:]) | {span: extensions}
        return extensions

    def _last_letters(self, suffix: Suffix) -> Indices:
        actions = np.arange(len(self.alphabet.actions)) if len(suffix) == 1 else np.array(suffix[-2:-1])
        return actions * len(self.alphabet.observations) + suffix[-1]


def batches(sizes: Indices | Floats) -> Iterator[slice]:
    """Runs of items whose sizes add up to a few million entries."""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // _IMAGE_BATCH_ENTRIES, prepend=-1)).tolist()
    return map(slice, starts, [*starts[1:], len(sizes)])
