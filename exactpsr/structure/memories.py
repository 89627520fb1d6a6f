"""Which memories of a scheme can occur, and the span of the histories of each.

A *suffix* is the end of a history, as a tuple of *symbols*: actions and observations in turn. Lengths count
symbols. A *memory* is a tuple of suffixes, and a *scheme* divides all histories into memories. It either
lists them (`scheme.listed`), or has one for each suffix of `scheme.length`. A history that is too short for
the scheme has a *start-up* memory, whose one suffix is `START` and then that whole history.

A *letter* is a step's number. `spaces` holds the spans of the system's tests and histories, modulo a prime.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from exactpsr import limits
from exactpsr.algebra.closure import Span
from exactpsr.algebra.echelon import basis_rows
from exactpsr.algebra.extensions import Extensions
from exactpsr.algebra.matrices import Matrix, assemble
from exactpsr.model.memory import START, Memory, Scheme, Suffix, is_startup
from exactpsr.progress import announce
from exactpsr.structure.spaces import Spaces


def memory_spans(spaces: Spaces, scheme: Scheme) -> dict[Memory, Span]:
    """The span of the histories of each memory that can occur, start-up ones last."""
    candidates, spans = _possible_memories(spaces, scheme), {}
    spaces.suffixes.prepare(suffix for memory in candidates for suffix in memory)
    for done, memory in enumerate(candidates):
        announce(f"memory {done + 1:,} of {len(candidates):,}")
        if (span := spaces.suffixes.of_memory(memory)).rank:
            spans[memory] = span
    return spans


def _possible_memories(spaces: Spaces, scheme: Scheme) -> list[Memory]:
    """The memories that may occur, start-up ones last. A listed memory is included even if it cannot."""
    memories = list(scheme.listed or ((suffix,) for suffix in _possible_suffixes(spaces, scheme.length)))
    # The table of next memories has a row for each *context*: the end of a memory that has a say in the next.
    contexts = set(map(scheme.context, memories))
    limits.require(
        len(contexts) * len(scheme.alphabet), limits.TABLE_ENTRIES, "entries in the table of next memories"
    )
    return memories + _startup_memories(spaces, scheme)


def _startup_memories(spaces: Spaces, scheme: Scheme) -> list[Memory]:
    """The histories that may occur and are too short to end in a suffix of the scheme, shortest first."""
    first = scheme.locate(())
    startups = [first] if is_startup(first) else []
    for memory in startups:  # the list grows on the way
        (marked_history,) = memory
        # Would it still be too short after a step? That adds two symbols, and `START` does not count.
        if len(marked_history) + 1 < scheme.length:
            following = scheme.following(memory)
            letters = spaces.suffixes.possible_letters(marked_history)
            startups += [following[letter] for letter in letters if is_startup(following[letter])]
            limits.require(len(startups), limits.MEMORIES, "start-up memories")
    return startups


def _possible_suffixes(spaces: Spaces, length: int) -> list[Suffix]:
    """The suffixes of this length in which a history may end.

    They grow a step at a time from the empty suffix or, for an odd length, from the observations. One random
    vector stands for all the histories of a suffix: a step that can follow any of them almost surely can
    follow it. That is far quicker than finding their span, so too large a job is refused at once.
    """
    if length < 2:
        observations = range(len(spaces.system.observations))
        return [(observation,) for observation in observations] if length else [()]
    alphabet, suffixes = spaces.system.alphabet, _possible_suffixes(spaces, length % 2)
    vectors = _random_vectors(spaces, suffixes)
    for _ in range(length // 2):
        # Each product is one suffix's vector, its `parent`, times one letter's operator. Those that may be
        # non-zero give the longer suffixes, and their vectors.
        source = Extensions(spaces.histories.operators, vectors)
        limits.require(len(source.possible.parents), limits.MEMORIES, f"or more memories of length {length}")
        products = source.possible.by_parent()
        suffixes = [
            suffixes[parent] + alphabet.pair(letter) for parent, letter in np.transpose(products).tolist()
        ]
        entries = int(source.sizes(products).sum())
        limits.require(entries, limits.BASIS_ENTRIES, "entries may be needed in the memories' bases")
        vectors = source.form(products)
    _require_room(spaces, vectors)
    return suffixes


def _random_vectors(spaces: Spaces, suffixes: list[Suffix]) -> Matrix:
    """A row for each suffix: a random combination of the vectors of the histories that end in it."""
    spaces.suffixes.prepare(suffixes)
    modulus, spans = spaces.modulus, [spaces.suffixes[suffix] for suffix in suffixes]
    # The spans' bases are stacked, and `owners` gives the suffix of each of those rows.
    owners = np.repeat(np.arange(len(spans)), [span.rank for span in spans])
    mixing = assemble((len(spans), len(owners)), owners, np.arange(len(owners)), modulus.random(len(owners)))
    return modulus.multiply(mixing, basis_rows([span.basis for span in spans]))


def _require_room(spaces: Spaces, vectors: Matrix) -> None:
    """Refuse memories whose spans could pass the limits. `vectors` has a random row of each span."""
    # A suffix's rank is at most the number of coordinates at which its random vector is not zero.
    supports = (vectors != 0).sum(axis=1)
    ranks = np.minimum(supports, spaces.rank)
    limits.require(int(ranks.sum()), limits.MEMORY_TESTS, "core tests may be needed by the memories")
    # A basis has at most rank × support entries, but a sparse one has far fewer: about as many as all the
    # core histories' vectors, at most. That is an estimate and no bound, so it gets a margin of four times.
    entries = np.minimum(ranks * supports, 4 * spaces.history_span.entries)
    limits.require(int(entries.sum()), limits.BASIS_ENTRIES, "entries may be needed in the memories' bases")


def beginnings(suffixes: Iterable[Suffix]) -> list[Suffix]:
    """What is left of the suffixes without their last step, their last two, and so on, if it is not empty.

    A suffix's span is found from that of its beginning, so shorter ones come first. Start-up ones come last.
    """
    found = {suffix[:end] for suffix in suffixes for end in range(len(suffix) - 2, 0, -2)}
    return sorted(found, key=lambda suffix: (suffix[0] == START, len(suffix), suffix))
