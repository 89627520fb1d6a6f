"""Memory schemes: how the end of a history names its memory.

A memory-PSR keeps a small PSR for each *memory*, and the last part of the history says which one applies.

- A *symbol* is one action or one observation, so a step has two. Lengths count symbols.
- A *suffix* is the last few symbols of a history. That of length 1 is the last observation.
- A *memory* is one suffix, or several that share a PSR.
- A *scheme* is a list of memories such that every long enough history ends in just one of their suffixes, and
  a memory and a step fix the next memory. The scheme `2` has a memory for each suffix of length 2.
- A history that is too short to end in any of the scheme's suffixes has a *start-up* memory of its own.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, TypeAlias

from exactpsr import limits
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError, SequenceError
from exactpsr.model.alphabet import (
    ACTION,
    OBSERVATION,
    START_SIGN,
    Alphabet,
    Word,
    excerpt,
    in_order,
    skip_spaces,
)

# Action and observation indices in turn, ending with an observation.
Suffix: TypeAlias = tuple[int, ...]
# The suffixes that share a memory. A start-up memory has one: START, then a whole history.
Memory: TypeAlias = tuple[Suffix, ...]
# A scheme as a user gives it: a length, text, or a list whose items are suffixes or groups of them.
SchemeLike: TypeAlias = "int | str | Scheme | Iterable[str | Iterable[str]]"

# The symbol for the beginning of a history. No action or observation has this index.
START = -1
# A suffix may begin with a name of either kind.
_EITHER = (ACTION, OBSERVATION)
_WHOLE_NUMBER = re.compile(r"\s*[-+]?[0-9]{1,100}\s*")
_COMMA = re.compile(r"\s*,")


def is_auto(scheme: object) -> bool:
    """Whether the user asks for a scheme to be searched for."""
    return isinstance(scheme, str) and scheme.strip().lower() == "auto"


def is_startup(memory: Memory) -> bool:
    return memory[0][:1] == (START,)


def spell_suffix(alphabet: Alphabet, suffix: Suffix) -> str:
    """The suffix by its names, as `left open`. That of a start-up memory begins with `(start)`."""
    if suffix[:1] != (START,):
        return alphabet.spell_symbols(suffix)
    return f"{START_SIGN} {alphabet.spell_symbols(suffix[1:])}" if suffix[1:] else START_SIGN


def longer_suffixes(alphabet: Alphabet, suffix: Suffix) -> list[Suffix]:
    """The suffixes that look one symbol further back."""
    kind = ACTION if len(suffix) % 2 else OBSERVATION
    return [(symbol, *suffix) for symbol in range(len(alphabet.names(kind)))]


def word_symbols(alphabet: Alphabet, word: Word) -> Suffix:
    """The actions and observations of a sequence of steps, in turn."""
    return tuple(itertools.chain.from_iterable(map(alphabet.pair, word)))


def suffix_words(alphabet: Alphabet, suffix: Suffix) -> list[Word]:
    """The shortest sequences of whole steps that end in `suffix`."""
    wholes = longer_suffixes(alphabet, suffix) if len(suffix) % 2 else [suffix]
    return list(map(alphabet.join, wholes))


def read_suffixes(alphabet: Alphabet, text: str) -> list[Suffix]:
    """The suffixes in `text`. A name may hold commas or braces, so it is first tried as one suffix."""
    with suppress(SequenceError):
        return [alphabet.read(str(text), 0, _EITHER, "")[0]]
    return [suffix for memory in _read_memories(alphabet, str(text)) for suffix in memory]


class Scheme:
    """A partition of histories by their suffixes: all those of one length, or a list of memories.

    It prints as it is typed: `2`, or `{left, right}, good, {n bad, s bad}`. `listed` holds the memories, or
    None if they are all the suffixes of one length. `length` is that of the longest suffix.
    """

    def __init__(self, alphabet: Alphabet, memories: int | Iterable[Iterable[Suffix]]) -> None:
        self.alphabet = alphabet
        self.listed: tuple[Memory, ...] | None = None
        # What `following` has worked out, by context.
        self._following: dict[Suffix, list[Memory]] = {}
        if isinstance(memories, int):
            self.length = memories
        else:
            self.listed = tuple(sorted((tuple(in_order(m)) for m in memories), key=lambda m: (len(m[0]), m)))
            self._memory_of_suffix = {suffix: memory for memory in self.listed for suffix in memory}
            self.length = max(map(len, self._memory_of_suffix), default=0)
        limits.require(self.length, limits.MEMORY_LENGTH, "symbols in a memory")
        if self.listed is not None:
            limits.require(
                len(self._memory_of_suffix), limits.MEMORIES, "suffixes in a memory scheme", "list fewer"
            )
            self._require_partition(self.listed)
            self._require_fixed_next_memories(self.listed)

    @classmethod
    def read(cls, alphabet: Alphabet, scheme: Any) -> Scheme:
        """From a length, text, or a list whose items are suffixes as text or lists of those."""
        if isinstance(scheme, Scheme):
            scheme = str(scheme)  # it may come from a model that has the same names in another order
        if isinstance(scheme, str) and _WHOLE_NUMBER.fullmatch(scheme):
            scheme = int(scheme.strip())
        if isinstance(scheme, Integral) and not isinstance(scheme, bool):
            if int(scheme) < 0:
                raise InputError(f"a memory length is 0 or more, not {scheme}")
            return cls(alphabet, int(scheme))
        if isinstance(scheme, str):
            try:
                return cls(alphabet, _read_memories(alphabet, scheme))
            except SequenceError as error:
                raise SequenceError(f"{error}. Memory is a length, 'auto' or a list of suffixes") from None
        if not isinstance(scheme, Iterable):
            raise InputError(f'memory is a length, "auto" or a list of memories, not {scheme!r}')
        groups = (item if isinstance(item, list | tuple | set | frozenset) else [item] for item in scheme)
        memories = [
            [suffix for text in group for suffix in read_suffixes(alphabet, text)] for group in groups
        ]
        return cls(alphabet, filter(None, memories))

    @classmethod
    def for_memory(cls, alphabet: Alphabet, name: str | None) -> Scheme:
        """The fixed-length scheme that has a memory with this name; with no name, the plain PSR's."""
        text = "" if name is None else str(name).strip()
        if (history := _startup_history(alphabet, text)) is not None:
            # The shortest length for which this history is too short.
            return cls(alphabet, 2 * len(history) + 1)
        suffixes = read_suffixes(alphabet, text) or [()]
        if len(suffixes) > 1:
            raise InputError(f"{excerpt(text)} has several suffixes, so give its scheme too (--memory)")
        return cls(alphabet, len(suffixes[0]))

    def locate(self, history: Suffix) -> Memory:
        """The memory of a whole history, given as symbols."""
        if self.listed is None:
            if len(history) >= self.length:
                return (history[len(history) - self.length :],)
        else:
            for length in range(min(len(history), self.length) + 1):
                if memory := self._memory_of_suffix.get(history[len(history) - length :]):
                    return memory
        return ((START, *history),)

    def of_word(self, history: Word) -> Memory:
        """The memory of a whole history, given as steps."""
        return self.locate(word_symbols(self.alphabet, history))

    def context(self, memory: Memory) -> Suffix:
        """The end of a memory that has a say in the next one: its last `length - 2` symbols.

        A step supplies the other two. Any suffix of the memory will do, since all lead to the same next
        memory.
        """
        suffix = memory[0][1:] if is_startup(memory) else memory[0]
        return suffix[max(0, len(suffix) + 2 - self.length) :]

    def following(self, memory: Memory) -> list[Memory]:
        """The next memory after each step, by the step's number, which is called its *letter*.

        The memory's `context` and the step hold all that `locate` looks at, so they stand in for the history.
        Memories with the same context share one list.
        """
        context = self.context(memory)
        if context not in self._following:
            steps = map(self.alphabet.pair, range(len(self.alphabet)))
            self._following[context] = [self.locate(context + step) for step in steps]
        return self._following[context]

    def name(self, memory: Memory) -> str:
        """The memory as it is typed: one suffix, or several in braces."""
        suffixes = ", ".join(spell_suffix(self.alphabet, suffix) for suffix in memory)
        return suffixes if len(memory) == 1 else f"{{{suffixes}}}"

    def find(self, name: str) -> Memory:
        """The memory with this name, or the one that a history ending in this suffix has."""
        text = str(name).strip()
        if (history := _startup_history(self.alphabet, text)) is not None:
            return self.of_word(history)
        suffixes = read_suffixes(self.alphabet, text)
        if len(self.alphabet.actions) == 1:
            # An only action may be left out, so it is put back before a suffix's first observation.
            suffixes = [(0, *suffix) if len(suffix) % 2 else suffix for suffix in suffixes]
        # A suffix that is too short to tell its memory is taken by `locate` for a start-up history.
        found = set(map(self.locate, suffixes))
        if len(found) != 1 or is_startup(next(iter(found))):
            raise SequenceError(
                f"{excerpt(text)} does not name one memory of the scheme {excerpt(str(self))}"
            )
        return found.pop()

    def __str__(self) -> str:
        if self.listed is None:
            return str(self.length)
        text = ", ".join(map(self.name, self.listed))
        # Without braces, a lone observation with a name such as 0 would be read back as a length.
        return f"{{{text}}}" if _WHOLE_NUMBER.fullmatch(text) else text

    def __repr__(self) -> str:
        return f"<Scheme {self}>"

    def _require_partition(self, memories: Sequence[Memory]) -> None:
        """Refuse the scheme unless every long enough history ends in exactly one of its suffixes."""

        def quoted(suffix: Suffix) -> str:
            return excerpt(spell_suffix(self.alphabet, suffix))

        listed = [suffix for memory in memories for suffix in memory]
        # Each shorter end of a listed suffix, the empty one included, with a listed suffix that ends so.
        ends = {suffix[cut:]: suffix for suffix in listed for cut in range(1, len(suffix) + 1)}
        for suffix, repeats in itertools.groupby(sorted(listed)):
            if len(list(repeats)) > 1:
                raise InputError(f"the memory scheme lists {quoted(suffix)} twice")
            if suffix in ends:
                raise InputError(
                    f"the memory scheme lists both {quoted(ends[suffix])} and its end {quoted(suffix)}"
                )
        # Read backwards, a history passes through such ends until it meets a listed suffix. So one more
        # symbol before an end must give another end, or a listed suffix.
        for end in ends if listed else [()]:
            for suffix in longer_suffixes(self.alphabet, end):
                if suffix not in ends and suffix not in self._memory_of_suffix:
                    raise InputError(
                        f"the memory scheme gives no memory to histories that end in {quoted(suffix)}"
                    )

    def _require_fixed_next_memories(self, memories: Sequence[Memory]) -> None:
        """Refuse the scheme unless each step leads from all the suffixes of a memory to one memory."""
        if self.length <= 2:  # the step alone fixes it
            return
        for memory in memories:
            by_suffix = [self.following((suffix,)) for suffix in memory]
            # `reached` holds the next memory from each of the suffixes, after one step.
            for letter, reached in enumerate(zip(*by_suffix, strict=True)):
                # A start-up memory here means that the suffix and the step are too short to tell.
                if is_startup(reached[0]) or any(other is not reached[0] for other in reached):
                    step = self.alphabet.show((letter,))
                    raise InputError(
                        f"the memory {excerpt(self.name(memory))} and the step {step!r} "
                        "do not fix the next memory: split the first or merge the next ones"
                    )


def _startup_history(alphabet: Alphabet, name: str) -> Word | None:
    """The whole history that a start-up memory's name holds, or None for any other name."""
    sign, _, history = name.partition(" ")
    return alphabet.word(history) if sign == START_SIGN else None


def _read_memories(alphabet: Alphabet, text: str) -> list[list[Suffix]]:
    """The suffixes of each memory in a list such as `{left, right}, good`."""
    memories, position = [], 0
    while skip_spaces(text, position) < len(text):
        suffixes, end = _read_memory(alphabet, text, skip_spaces(text, position))
        memories.append(suffixes)
        comma = _COMMA.match(text, end)
        position = comma.end() if comma else end
    return memories


def _read_memory(alphabet: Alphabet, text: str, position: int) -> tuple[list[Suffix], int]:
    """The suffixes of the memory that begins at `position`, and the position after it.

    It is one suffix, or several in braces. A name may begin with a brace too, so one suffix is tried first.
    """
    try:
        suffix, end = alphabet.read(text, position, _EITHER, ",")
        return [suffix], end
    except SequenceError:
        if text[position] != "{":
            raise
    suffixes = []
    while text[position] != "}":
        suffix, position = alphabet.read(text, position + 1, _EITHER, ",}")
        suffixes.append(suffix)
        if position == len(text):
            raise SequenceError(f"in {excerpt(text)}, a {{ is never closed")
    return suffixes, position + 1


def require_no_effort(memory: object, effort: object) -> None:
    """Refuse any `effort` but the default unless `memory` is "auto", since it only lengthens that search."""
    if whole_number(effort, "effort") != 1 and not is_auto(memory):
        raise InputError("--effort is for the search of --memory auto")
