"""Which memories of a scheme can occur."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from exactpsr import limits
from exactpsr.algebra.modular import Matrix, dense, stack
from exactpsr.algebra.operators import Extensions
from exactpsr.model.memory import START, Memory, Scheme, Suffix, is_startup
from exactpsr.structure.spaces import Spaces

_BATCH = 256


def possible_memories(spaces: Spaces, scheme: Scheme) -> list[Memory]:
    """The memories that may occur, start-up ones last. A listed memory is included even if it cannot."""
    memories = list(scheme.listed or ((suffix,) for suffix in _possible_suffixes(spaces, scheme.length)))
    startups = [memory for memory in [scheme.locate(())] if is_startup(memory)]
    for memory in startups:
        if len(memory[0]) + 1 < scheme.length:
            following = scheme.following(memory)
            startups += filter(
                is_startup, (following[letter] for letter in spaces.possible_letters(memory[0]))
            )
            limits.require(len(startups), limits.MEMORIES, "start-up memories")
    return memories + startups


def _possible_suffixes(spaces: Spaces, length: int) -> list[Suffix]:
    """Follows one random history vector for each suffix, so that too large a job is refused at once."""
    if length < 2:
        observations = range(len(spaces.system.observations))
        return [(observation,) for observation in observations] if length else [()]
    modulus, histories, alphabet = spaces.modulus, spaces.history_span, spaces.system.alphabet

    def mixture(vectors: Matrix) -> Matrix:
        return dense(modulus.multiply(modulus.random(vectors.shape[0])[None], vectors))

    if length % 2:
        suffixes = [suffix for suffix in _possible_suffixes(spaces, 1) if spaces.span(suffix).rank]
    else:
        suffixes = [()]
    vectors = stack([mixture(spaces.span(suffix).vectors) for suffix in suffixes])
    for _ in range(length // 2):
        source = Extensions(histories.operators, vectors)
        parents, letters = np.nonzero(
            source.screen(mixture(histories.vectors).T, histories.operators.letters)
        )
        limits.require(len(parents), limits.MEMORIES, f"or more memories of length {length}")
        suffixes = [
            suffixes[parent] + alphabet.pair(letter)
            for parent, letter in zip(parents.tolist(), letters.tolist(), strict=True)
        ]
        batches = (slice(start, start + _BATCH) for start in range(0, len(parents), _BATCH))
        vectors = stack([source.form(parents[batch], letters[batch]) for batch in batches])
    supports = (vectors != 0).sum(axis=1)
    ranks = np.minimum(supports, spaces.rank)
    limits.require(int(ranks.sum()), limits.MEMORY_TESTS, "core tests may be needed by the memories")
    limits.require(
        int(ranks @ supports), limits.BASIS_ENTRIES, "entries may be needed in the memories' bases"
    )
    return suffixes


def beginnings(suffixes: Iterable[Suffix]) -> list[Suffix]:
    """The suffixes whose spaces lead to these: each one less its last steps."""
    found = {suffix[:end] for suffix in suffixes for end in range(len(suffix) - 2, 0, -2)}
    return sorted(found, key=lambda suffix: (suffix[0] == START, len(suffix), suffix))
