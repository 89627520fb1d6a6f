"""The span of the histories that end in each suffix, modulo a prime.

A suffix is a tuple of actions and observations in turn, which ends in an observation. If it begins with
`START`, it is a whole history. A *letter* is a step's number: action × observations + observation.

A suffix's *beginning*, `suffix[:-2]`, is the suffix without its last step. That of one observation is empty.
The histories that end in a suffix are those that end in its beginning, followed by one more step. So they are
spanned by *products* of the beginning's vectors with that step's operator, or, for a single observation, with
the operators of all the steps that end in it. A product is named by its *parent*, which is the vector's
index, and by its letter. `Extensions` lists the *possible* products, those that may be non-zero, and forms
any of them on request. A span's *nodes* say which history each of its vectors belongs to.

Two shortcuts spare most of the eliminations:

- Many small spans are found *together*, as the blocks of one elimination. On the PRISM program drone that
  makes `--memory 2` three times as fast.
- Two suffixes are *twins* if they differ only in their last observation, and their vectors only by a weight
  on each coordinate. That is common where the same states emit both. One span is then scaled from the other,
  which on the mit benchmark makes `--memory 2` twice as fast.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from exactpsr import limits
from exactpsr.algebra.closure import MAX_STORED_ENTRIES, Span, spans_by_owner
from exactpsr.algebra.extensions import Extensions, Products
from exactpsr.algebra.matrices import batches, dense, locate, stack
from exactpsr.algebra.sparse import Floats, Indices, spans
from exactpsr.model.memory import START, Memory, Suffix
from exactpsr.progress import announce
from exactpsr.structure.sequence_space import SequenceSpace

# From this rank on, an elimination costs more than the random vectors that may show a twin.
_MIN_TWIN_RANK = 16
# Spans of up to this many entries take less time than the calls that find them, so they are found together.
SMALL_SPAN_ENTRIES = 2**13
# Finding spans together needs SciPy, which is slow to import. A model with more coordinates than this has
# imported it already.
_SCIPY_WIDTH = 512
# How many spans repay the set-up of finding them together, and how many repay that import too.
_MIN_BATCH, _MIN_BATCH_TO_LOAD_SCIPY = 16, 256
# How many of the last spans keep their products, which take several times a span's room. Suffixes come with
# few beginnings at a time.
_RECENT_SPANS = 4


class _Twin(NamedTuple):
    """A span to scale its twins from, with the inverses of its first random vector's non-zero entries."""

    observation: int
    span: Span
    inverses: Floats


class SuffixSpans:
    """`suffix_spans[suffix]` is that suffix's span. `whole` is the span of all the `histories`."""

    def __init__(self, histories: SequenceSpace, whole: Span) -> None:
        self.histories, self.whole, self.alphabet = histories, whole, histories.system.alphabet
        self.min_batch = _MIN_BATCH if histories.operators.width > _SCIPY_WIDTH else _MIN_BATCH_TO_LOAD_SCIPY
        self._empty = histories.builder().span()
        self._spans: dict[Suffix, Span] = {(): whole}
        self._entries = 0
        self._recent: dict[Span, Extensions] = {}
        # For each suffix without its last observation, the random mixtures that `_random_vectors` shares.
        self._mixtures: dict[Suffix, Extensions] = {}
        # The first twin found of each kind, by the key of `_found_or_scaled`.
        self._twins: dict[tuple[Suffix, bytes, bytes], _Twin] = {}

    def __getitem__(self, suffix: Suffix) -> Span:
        if suffix not in self._spans:
            if suffix == (START,):
                span = self.histories.seeded().span()
            elif self[suffix[:-2]].rank >= _MIN_TWIN_RANK:
                span = self._found_or_scaled(suffix)
            else:
                span = self.some_of(suffix)
            self._store(suffix, span)
        return self._spans[suffix]

    def some_of(self, suffix: Suffix, enough: int | None = None) -> Span:
        """The span of the histories that end in `suffix`, or perhaps a part of it with the rank `enough`.

        It is not stored, as it may be partial. `enough=2` tells cheaply whether the rank exceeds 1.
        """
        if suffix in self._spans:
            return self._spans[suffix]
        if not (source := self[suffix[:-2]]).rank:
            return self._empty
        extensions, letters = self._extensions(source), self._last_letters(suffix)
        # The possible products are sorted by letter, so those of each last letter are one range of places.
        # `spans` joins those ranges, and has nothing to do with spans of vectors.
        firsts = extensions.possible.letters.searchsorted(letters, side="left")
        ends = extensions.possible.letters.searchsorted(letters, side="right")
        products = extensions.possible.some(spans(firsts, ends - firsts)[1]).by_parent()
        builder = self.histories.builder()
        builder.absorb(extensions, source.nodes, products, min(enough or self.whole.rank, self.whole.rank))
        span = builder.span()
        if self._entries > MAX_STORED_ENTRIES:
            # To save room, the vectors are dropped, and computed again if they are needed.
            return replace(span, make_vectors=partial(self.histories.vectors, span.nodes))
        return span

    def first_extensions(self, suffix: Suffix, count: int) -> dict[int, Span]:
        """For each letter that can follow `suffix`, a part of the span of `suffix` followed by that letter.

        It is spanned by only the first `count` possible products with that letter, and so is quick to find.
        """
        if not (source := self[suffix]).rank:
            return {}
        extensions = self._extensions(source)
        letters = extensions.possible.letters
        place_within_letter = np.arange(len(letters)) - letters.searchsorted(letters)
        first = extensions.possible.some(np.flatnonzero(place_within_letter < count))
        return dict(self._spans_by_owner(extensions, source.nodes, first, first.letters))

    def of_memory(self, memory: Memory) -> Span:
        """The span of the histories that end in any of a memory's suffixes."""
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
        """Find the small spans of these suffixes together, if they are many. This only saves time."""
        missing = [suffix for suffix in suffixes if suffix not in self._spans and suffix != (START,)]
        if len(missing) >= self.min_batch:
            # The beginnings come first. Then single observations, whose products are matched by observation,
            # are found apart from longer suffixes, whose products are matched by letter.
            self.prepare(dict.fromkeys(suffix[:-2] for suffix in missing))
            for is_observation in (True, False):
                alike = [s for s in missing if (len(s) == 1) == is_observation and s not in self._spans]
                if alike:
                    self._find_together(alike)

    def free_extensions(self) -> None:
        """Give up the room of the products that were kept for further suffixes."""
        self._recent.clear()
        self._mixtures.clear()

    def _find_together(self, suffixes: Sequence[Suffix]) -> None:
        """Store those of the spans that are small. Either each suffix is one observation, or none is."""
        beginnings = dict.fromkeys(suffix[:-2] for suffix in suffixes)
        sources = [self[beginning] for beginning in beginnings]
        if len(sources) == 1:
            extensions = self._extensions(sources[0])
        else:
            extensions = Extensions(self.histories.operators, stack([source.vectors for source in sources]))
        # A product's *owner* is the index of the suffix that it ends in.
        products, owners = self._products_by_suffix(suffixes, list(beginnings), extensions.possible)
        # For each suffix, whether its products have few entries in all. Only those products are kept, sorted
        # by owner and then by parent.
        is_small = np.bincount(owners, extensions.sizes(products), len(suffixes)) <= SMALL_SPAN_ENTRIES
        kept = np.flatnonzero(is_small[owners])
        kept = kept[np.lexsort((products.parents[kept], owners[kept]))]
        nodes = [node for source in sources for node in source.nodes]
        for owner, span in self._spans_by_owner(extensions, nodes, products.some(kept), owners[kept]):
            self._store(suffixes[owner], span)
        # A suffix that got no span has only products that are zero, so it cannot occur.
        for index in np.flatnonzero(is_small).tolist():
            self._spans.setdefault(suffixes[index], self._empty)

    def _products_by_suffix(
        self, suffixes: Sequence[Suffix], beginnings: Sequence[Suffix], products: Products
    ) -> tuple[Products, Indices]:
        """Those products that end in one of the suffixes, each with that suffix's index.

        The products' parents number the vectors of all the `beginnings`, one span after another.
        """
        # A suffix and a product match if they have the same key: the number of the beginning × `kinds` + that
        # of the ending. An ending is an observation or a whole step, and there are `kinds` of them.
        if len(suffixes[0]) == 1:
            kinds, lasts = len(self.alphabet.observations), [suffix[0] for suffix in suffixes]
        else:
            kinds, lasts = len(self.alphabet), [self.alphabet.letter(*suffix[-2:]) for suffix in suffixes]
        number_of = {beginning: number for number, beginning in enumerate(beginnings)}
        keys = np.array([number_of[suffix[:-2]] for suffix in suffixes]) * kinds + lasts
        # For each vector, the number of its beginning. A letter modulo `kinds` is its ending.
        beginning_of = np.repeat(np.arange(len(beginnings)), [self[each].rank for each in beginnings])
        order = np.argsort(keys)
        wanted, places = locate(
            beginning_of[products.parents] * kinds + products.letters % kinds, keys[order]
        )
        return products.some(wanted), order[places]

    def _spans_by_owner(
        self, extensions: Extensions, nodes: Sequence[int], products: Products, owners: Indices
    ) -> Iterator[tuple[int, Span]]:
        """The span of each group of products, with the group's number. `owners` has those, ascending."""
        sizes = np.bincount(owners, extensions.sizes(products))
        for batch in batches(sizes):
            announce(f"suffix {batch.start + 1:,} of {len(sizes):,}")
            own = slice(*owners.searchsorted([batch.start, batch.stop]))
            if own.stop > own.start:
                yield from spans_by_owner(
                    self.histories.tree, extensions, nodes, products.some(own), owners[own]
                )

    def _found_or_scaled(self, suffix: Suffix) -> Span:
        """The span of a suffix, scaled from that of a twin if one is known.

        If one suffix has the random vectors u and v, a twin has u·w and v·w, entry by entry, for some weights
        w. The ratios v/u are then the same for both, so they serve as a key, and u·w over u gives w.
        """
        modulus, observation = self.histories.modulus, suffix[-1]
        first, second = self._random_vectors(suffix)
        support = np.flatnonzero(first)
        if not len(support):
            return self.some_of(suffix)
        inverses = modulus.inverse(first[support])
        ratios = (second[support] * inverses % modulus.prime).astype(np.int64)
        key = (suffix[:-1], support.tobytes(), ratios.tobytes())
        if key not in self._twins:
            # The span almost surely uses no coordinate that its random vectors do not, which bounds its rank.
            highest_rank = int(np.count_nonzero((first != 0) | (second != 0)))
            self._twins[key] = _Twin(observation, self.some_of(suffix, highest_rank), inverses)
            return self._twins[key].span
        twin, tree = self._twins[key], self.histories.tree
        weights = np.ones(len(first))
        weights[support] = modulus.reduce(first[support] * twin.inverses)
        # The histories are the twin's, with this observation in the last letter.
        shift = observation - twin.observation
        nodes = [tree.child(tree.parents[node], tree.letters[node] + shift) for node in twin.span.nodes]
        return twin.span.scaled(weights, nodes)

    def _random_vectors(self, suffix: Suffix) -> Floats:
        """Two random combinations of a suffix's histories, as 2 × coordinates.

        Each is the sum, over the suffix's last letters, of a random mixture of the beginning's vectors times
        that letter's operator. Suffixes that differ only in their last observation use the same mixtures, so
        they can be compared.
        """
        modulus, letters = self.histories.modulus, self._last_letters(suffix)
        if suffix[:-1] not in self._mixtures:
            source = self[suffix[:-2]]
            # (2 × last letters) × the beginning's vectors: the first combination's rows, then the second's.
            mixing = modulus.random(2 * len(letters) * source.rank).reshape(-1, source.rank)
            mixtures = modulus.multiply(mixing, self._extensions(source).vectors)
            self._mixtures[suffix[:-1]] = Extensions(self.histories.operators, mixtures)
        # Each mixture is multiplied by its own letter's operator, and each half of the rows is added up.
        stepped = self._mixtures[suffix[:-1]].form(Products(np.arange(2 * len(letters)), np.tile(letters, 2)))
        return dense(modulus.multiply(np.eye(2).repeat(len(letters), axis=1), stepped))

    def _store(self, suffix: Suffix, span: Span) -> None:
        self._entries += span.entries
        what = "or more entries in the suffixes' vectors"
        limits.require(self._entries, 2 * limits.VECTOR_ENTRIES, what, "use a model with fewer states")
        self._spans[suffix] = span

    def _extensions(self, span: Span) -> Extensions:
        """The products of a span's vectors with the operators. Those of the most recent spans are kept."""
        known = self._recent.pop(span, None)
        self._recent[span] = known or Extensions(self.histories.operators, span.vectors)
        if len(self._recent) > _RECENT_SPANS:
            del self._recent[next(iter(self._recent))]
        return self._recent[span]

    def _last_letters(self, suffix: Suffix) -> Indices:
        """The letters that a history with this suffix can end in."""
        actions = np.arange(len(self.alphabet.actions)) if len(suffix) == 1 else np.array(suffix[-2:-1])
        return actions * len(self.alphabet.observations) + suffix[-1]
