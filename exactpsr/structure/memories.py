"""Which memories of a scheme can occur."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from exactpsr import limits
from exactpsr.algebra.closure import Span
from exactpsr.algebra.echelon import basis_rows
from exactpsr.algebra.matrices import assemble, stack
from exactpsr.algebra.operators import Extensions
from exactpsr.model.memory import START, Memory, Scheme, Suffix, is_startup
from exactpsr.progress import announce
from exactpsr.structure.spaces import Spaces
from exactpsr.structure.suffix_spans import batches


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
    # Only so much of a memory's end has a say in the next memory.
    contexts = {memory[0][max(0, len(memory[0]) + 2 - scheme.length) :] for memory in memories}
    limits.require(
        len(contexts) * len(scheme.alphabet), limits.TABLE_ENTRIES, "entries in the table of next memories"
    )
    startups = [memory for memory in [scheme.locate(())] if is_startup(memory)]
    for memory in startups:  # the list grows on the way
        if len(memory[0]) + 1 < scheme.length:
            following = scheme.following(memory)
            startups += filter(
                is_startup, (following[letter] for letter in spaces.suffixes.possible_letters(memory[0]))
            )
            limits.require(len(startups), limits.MEMORIES, "start-up memories")
    return memories + startups


def _possible_suffixes(spaces: Spaces, length: int) -> list[Suffix]:
    """Follows one random history vector for each suffix, so that too large a job is refused at once."""
    if length < 2:
        observations = range(len(spaces.system.observations))
        return [(observation,) for observation in observations] if length else [()]
    modulus, alphabet = spaces.modulus, spaces.system.alphabet
    suffixes = _possible_suffixes(spaces, length % 2)
    spaces.suffixes.prepare(suffixes)
    spans = [spaces.suffixes[suffix] for suffix in suffixes]
    owners = np.repeat(np.arange(len(spans)), [span.rank for span in spans])
    mixing = assemble((len(spans), len(owners)), owners, np.arange(len(owners)), modulus.random(len(owners)))
    vectors = modulus.multiply(mixing, basis_rows([span.basis for span in spans]))
    for _ in range(length // 2):
        source = Extensions(spaces.histories.operators, vectors)
        limits.require(len(source.possible.parents), limits.MEMORIES, f"or more memories of length {length}")
        products = source.possible.by_parent()
        suffixes = [
            suffixes[parent] + alphabet.pair(letter) for parent, letter in np.transpose(products).tolist()
        ]
        sizes = source.sizes(products)
        limits.require(int(sizes.sum()), limits.BASIS_ENTRIES, "entries may be needed in the memories' bases")
        vectors = stack([source.form(products.some(batch)) for batch in batches(sizes)])
    # A suffix's rank is at most the number of coordinates at which its random vector is not zero.
    supports = (vectors != 0).sum(axis=1)
    ranks = np.minimum(supports, spaces.rank)
    limits.require(int(ranks.sum()), limits.MEMORY_TESTS, "core tests may be needed by the memories")
    # A memory that spans many classes of states is no denser than all the histories together.
    entries = np.minimum(ranks * supports, 4 * spaces.history_span.entries)
    limits.require(int(entries.sum()), limits.BASIS_ENTRIES, "entries may be needed in the memories' bases")
    return suffixes


def beginnings(suffixes: Iterable[Suffix]) -> list[Suffix]:
    """The suffixes whose spaces lead to these: each one less its last steps."""
    found = {suffix[:end] for suffix in suffixes for end in range(len(suffix) - 2, 0, -2)}
    return sorted(found, key=lambda suffix: (suffix[0] == START, len(suffix), suffix))
