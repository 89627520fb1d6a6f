"""Actions and observations, and the tests and histories spelled with them.

Inside the package a step is one integer, a *letter*: `action * len(observations) + observation`.
A *word* is a tuple of letters, so words of one length sort in the declared order. An *intent* is a test that
may end in an action's expected reward. That ending is one more letter, numbered after the steps, and is
written as the action in square brackets.

A sequence has two spellings, and both can be typed. `spell` gives the names in turn, as JSON and
certificates hold them. `show` gives the one for people to read.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from numbers import Integral
from typing import Any, TypeAlias

from exactpsr.errors import ModelError, SequenceError
from exactpsr.model.solver_names import legal_names

Word: TypeAlias = tuple[int, ...]
# Text, or (action, observation) pairs in which integers are indices and strings are names.
SequenceLike: TypeAlias = str | Iterable[tuple[int | str, int | str] | int | str]
# A reading so far: the one before it, and the index of its last name.
_NamesRead: TypeAlias = "tuple[_NamesRead, int] | None"

EMPTY = "ε"
START_SIGN = "(start)"
ACTION, OBSERVATION = 0, 1
KINDS = ("action", "observation")
_PREFIXES = ("a", "o")
# A step of more characters than `a0o1` has is hard to read without spaces.
_LONGEST_JOINED_STEP = 4
_SUFFIX = re.compile(r"\w+(?: \w+)*")
_SPACE = re.compile(r"\s*")


class Steps(tuple[tuple[str, str], ...]):
    """A test or a history: a tuple of (action, observation) pairs by name. It prints as it is typed.

    A test that ends in an action's reward has the action alone, in square brackets, as its last item.

    Attributes
    ----------
    state : str or None
        The state in which an any-start history begins. It prints first, in square brackets.
    alphabet : Alphabet or None
        The names of the model that it came from.

    Examples
    --------
    >>> str(Steps([("listen", "tiger-left")])), str(Steps())
    ('listen tiger-left', 'ε')
    """

    state: str | None = None
    alphabet: Alphabet | None = None

    def last(self, count: int) -> Steps:
        """The last steps, as a history of the same model.

        Parameters
        ----------
        count : int
            How many steps to keep.

        Examples
        --------
        >>> Steps([("go", "wall"), ("turn", "open")]).last(1)
        <turn open>
        """
        steps = Steps(self[max(0, len(self) - count) :])
        steps.alphabet = self.alphabet
        return steps

    def __str__(self) -> str:
        names = [name for step in self for name in step]
        return " ".join(names if self.state is None else [f"[{self.state}]", *names]) or EMPTY

    def __repr__(self) -> str:
        return f"<{self}>"


def shown(item: object, joined: bool = False) -> str:
    """A test or a history as `Alphabet.show` spells it. Anything else as it prints."""
    if not isinstance(item, Steps) or item.alphabet is None or len(item) == 0:
        return str(item)
    state = [] if item.state is None else [f"[{item.state}]"]
    steps, reward = (item[:-1], item[-1]) if len(item[-1]) == 1 else (item, ())
    text = [item.alphabet.show(item.alphabet.word(steps), joined)] if steps else []
    return " ".join([*state, *text, *reward])


def clean_name(name: object) -> str:
    """Spaces separate names in tests, and control characters would act on a terminal: both become `_`.

    The two reserved words get a prime.
    """
    text = str(name).strip()
    if text in (EMPTY, START_SIGN):
        return f"{text}'"
    if text.isprintable() and " " not in text:
        return text
    return "".join(letter if letter.isprintable() else "_" for letter in "_".join(text.split()))


def clean_names(names: Iterable[object], kind: str) -> tuple[str, ...]:
    cleaned = tuple(map(str, names))
    # One look at all of them is far quicker, and they are usually clean.
    text = "".join(cleaned)
    if not text.isprintable() or any(sign in text for sign in (" ", EMPTY, START_SIGN)):
        cleaned = tuple(map(clean_name, cleaned))
    if not cleaned:
        raise ModelError(f"a model needs at least one {kind}")
    if "" in cleaned:
        raise ModelError(f"{kind} {cleaned.index('')} has an empty name")
    if len(set(cleaned)) < len(cleaned):
        raise ModelError(f"more than one {kind} is called {Counter(cleaned).most_common(1)[0][0]!r}")
    return cleaned


def numbered(count: int) -> tuple[str, ...]:
    """The names of items that were only counted."""
    return tuple(map(str, range(count)))


def excerpt(text: str, width: int = 60) -> str:
    """Users' text, quoted and cut short for a message."""
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def some(names: Sequence[object], most: int = 8) -> str:
    more = f", … ({len(names):,} in all)" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def _with_prefix(kind: int, name: str) -> str:
    """A number as `a0` or `o1`, by its kind, and any other name as it is."""
    return _PREFIXES[kind] + name if name.isdecimal() else name


@dataclass(frozen=True)
class Alphabet:
    """The names of a model's actions and observations, which number its steps and spell its sequences."""

    actions: tuple[str, ...]
    observations: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.actions) * len(self.observations)

    def letter(self, action: int, observation: int) -> int:
        return action * len(self.observations) + observation

    def pair(self, letter: int) -> tuple[int, int]:
        return divmod(letter, len(self.observations))

    def reward_letter(self, action: int) -> int:
        return len(self) + action

    def split_reward(self, intent: Word) -> tuple[Word, int | None]:
        """An intent's steps, and the action whose reward ends it, if any."""
        if intent and intent[-1] >= len(self):
            return intent[:-1], intent[-1] - len(self)
        return intent, None

    def names(self, kind: int) -> tuple[str, ...]:
        return self.observations if kind == OBSERVATION else self.actions

    def steps(self, word: Word, state: str | None = None) -> Steps:
        steps = Steps(map(self._named_step, word))
        steps.alphabet = self
        if state is not None:
            steps.state = state
        return steps

    def spell(self, word: Word) -> str:
        """The names of the actions and observations in turn."""
        return " ".join(map(self._spelled_step, word)) or EMPTY

    def show(self, word: Word, joined: bool = False) -> str:
        """A sequence for people to read.

        Numbered actions and observations become `a0 o1`, and an only action is left out. With `joined`, names
        run together, as in `R1R3`, if the alphabet `can_join`.
        """
        actions, observations = self._shown_names
        word, rewarded = self.split_reward(word)
        pairs = map(self.pair, word)
        if self._omits_action:
            names = [observations[o] for _, o in pairs]
        else:
            names = [name for a, o in pairs for name in (actions[a], observations[o])]
        if rewarded is not None:
            names.append(f"[{self.actions[rewarded]}]")
        return ("" if joined and self.can_join else " ").join(names) or EMPTY

    def show_memory(self, name: str) -> str:
        """A memory's name, or a list of them, for people to read: `1 0 1` becomes `o1 a0 o1`.

        An only action is left out.
        """

        def prefixed(suffix: re.Match[str]) -> str:
            names = suffix[0].split()
            return " ".join(_with_prefix((len(names) - at) % 2, name) for at, name in enumerate(names))

        actions = self._shown_names[ACTION]
        text = name if actions == self.actions else _SUFFIX.sub(prefixed, name)
        return re.sub(rf"(?<![^ {{]){re.escape(actions[0])} ", "", text) if self._omits_action else text

    @cached_property
    def can_join(self) -> bool:
        """Whether names that run together are short, and can be read in only one way."""
        actions, observations = self._shown_names
        signs, seen = set("".join(actions)), set("".join(observations))
        if not all(map(str.isalnum, signs | seen)) or EMPTY in signs | seen:
            return False
        if self._omits_action:
            return max(map(len, observations)) == 1 and not signs <= seen
        longest = max(map(len, actions)) + max(map(len, observations))
        return signs.isdisjoint(seen) and longest <= _LONGEST_JOINED_STEP

    def index(self, kind: int, item: object) -> int:
        """The position of an action or observation given by name or by index."""
        names = self.names(kind)
        if isinstance(item, Integral) and not isinstance(item, bool):
            if 0 <= int(item) < len(names):
                return int(item)
            raise SequenceError(f"{KINDS[kind]} index {item} is out of range: there are {len(names)}")
        position = self._positions[kind].get(clean_name(item))
        if position is None:
            raise SequenceError(f"{excerpt(str(item))} is not an {KINDS[kind]}; they are {some(names)}")
        return position

    def word(self, sequence: SequenceLike) -> Word:
        """One test or history."""
        if isinstance(sequence, str):
            with suppress(SequenceError):
                return self.join(self.read(sequence, 0, (ACTION,), "")[0])
            words = self.words(sequence) or [()]
            if len(words) > 1:
                raise SequenceError(f"{excerpt(sequence)} is a list, where one sequence is wanted")
            return words[0]
        if not isinstance(sequence, Iterable):
            raise SequenceError(f"a sequence is text or (action, observation) pairs, not {sequence!r}")
        return tuple(map(self._step, sequence))

    def words(self, sequences: str | Iterable[SequenceLike]) -> list[Word]:
        """A list of tests or histories; as text, separated by commas."""
        if isinstance(sequences, Steps):
            return [self.word(sequences)]
        if not isinstance(sequences, str):
            if not isinstance(sequences, Iterable):
                raise SequenceError(f"sequences come as text or in a list, not as {sequences!r}")
            return [self.word(sequence) for sequence in sequences]
        return [self.join(symbols) for symbols in self.read_list(sequences, (ACTION,))]

    def join(self, symbols: Sequence[int]) -> Word:
        """The word for alternating action and observation indices."""
        return tuple(map(self.letter, symbols[::2], symbols[1::2]))

    def read_list(self, text: str, first_kinds: Sequence[int]) -> list[tuple[int, ...]]:
        found, position = [], _skip(text, 0)
        while position < len(text):
            symbols, position = self.read(text, position, first_kinds, ",")
            found.append(symbols)
            position = _skip(text, position + 1)
        return found

    def read(
        self, text: str, start: int, first_kinds: Sequence[int], closers: str
    ) -> tuple[tuple[int, ...], int]:
        """Read alternating names that end with an observation, up to one of `closers` or the end of `text`.

        Returns their indices and the closer's position. Names may hold any sign, closers included, so
        the text is matched against the names instead of being split. Of several readings, the one in
        which spaces alone separate the names wins.
        """
        start = _skip(text, start)
        after_empty = _skip(text, start + len(EMPTY))
        if text.startswith(EMPTY, start) and text[after_empty : after_empty + 1] in closers:
            return (), after_empty
        stuck = (-1, ACTION)
        for spaced, bare in product((True, False), (False, True) if self._omits_action else (False,)):
            readings, furthest = self._readings(text, start, first_kinds, closers, spaced, bare)
            stuck = max(stuck, furthest)
            if len(readings) == 1 or (readings and spaced):
                symbols, end = readings[-1]
                # A suffix of observations alone begins with its first observation.
                return symbols[1:] if bare and OBSERVATION in first_kinds else symbols, end
            if readings:
                first, second = (self.spell_symbols(symbols) for symbols, _ in readings[:2])
                raise SequenceError(
                    f"{excerpt(text[start:])} can be read as {excerpt(first)} or as {excerpt(second)}: "
                    "put spaces between the names"
                )
        position, kind = stuck
        seen = excerpt(text[position:].split()[0]) if text[position:].strip() else "the end"
        needs_prefix = self._omits_action and self._bare_positions.keys().isdisjoint(self.observations)
        hint = "; observations alone are typed as in 'o1 o0'" if needs_prefix else ""
        raise SequenceError(
            f"in {excerpt(text)}, at character {position + 1}: expected an {KINDS[kind]} "
            f"({some(self.names(kind))}), but found {seen}{hint}"
        )

    def spell_symbols(self, symbols: Sequence[int]) -> str:
        """Alternating indices that end with an observation, by name."""
        kinds = ((len(symbols) - place) % 2 for place in range(len(symbols)))
        return " ".join(self.names(kind)[index] for kind, index in zip(kinds, symbols, strict=True)) or EMPTY

    def _readings(
        self, text: str, start: int, first_kinds: Sequence[int], closers: str, spaced: bool, bare: bool
    ) -> tuple[list[tuple[tuple[int, ...], int]], tuple[int, int]]:
        """Each reading with its end, and the furthest place reached with the kind of name expected there.

        If `spaced`, white space must follow each name. If `bare`, the text holds observations alone, and the
        only action is put before each.
        """
        # Two paths into a place are enough to show an ambiguity, which keeps the work linear.
        paths: dict[tuple[int, int], list[_NamesRead]] = {
            (start, kind): [None] for kind in ((OBSERVATION,) if bare else first_kinds)
        }
        readings = []
        while paths:
            position, kind = furthest = min(paths)
            arrived = paths.pop(furthest)
            known = self._bare_positions if bare else self._positions[kind]
            for end in (position + length for length in self._lengths[kind]):
                if end > len(text) or (index := known.get(text[position:end])) is None:
                    continue
                following = _skip(text, end)
                extended: list[_NamesRead] = [((path, 0) if bare else path, index) for path in arrived]
                if kind == OBSERVATION and text[following : following + 1] in closers:
                    readings += [(_unwind(path), following) for path in extended]
                if following > end or not spaced:
                    others = paths.setdefault((following, kind if bare else 1 - kind), [])
                    others += extended[: 2 - len(others)]
        return readings, furthest

    def _step(self, step: Sequence[int | str] | int) -> int:
        if isinstance(step, str | int) or not hasattr(step, "__len__") or len(step) != 2:
            if len(self.actions) == 1 and isinstance(step, str | Integral):
                return self.letter(0, self.index(OBSERVATION, step))
            raise SequenceError(f"a step is an (action, observation) pair, not {step!r}")
        action, observation = step
        return self.letter(self.index(ACTION, action), self.index(OBSERVATION, observation))

    @cached_property
    def _named_step(self) -> Callable[[int], Any]:
        def names(letter: int) -> tuple[str, ...]:
            if letter >= len(self):
                return (f"[{self.actions[letter - len(self)]}]",)
            action, observation = self.pair(letter)
            return self.actions[action], self.observations[observation]

        return cache(names)

    @cached_property
    def _spelled_step(self) -> Callable[[int], str]:
        return cache(lambda letter: str(self.steps((letter,))))

    def __reduce__(self) -> tuple[type[Alphabet], tuple[tuple[str, ...], ...]]:
        return Alphabet, (self.actions, self.observations)

    @cached_property
    def _shown_names(self) -> tuple[tuple[str, ...], ...]:
        names = (self.actions, self.observations)
        # Words such as `end` may stand among numbered observations: none can be taken for an `o1`.
        not_words = [name for name in self.observations if not name.isalpha()]
        if not not_words or not all(map(str.isdecimal, (*self.actions, *not_words))):
            return names
        return tuple(
            tuple(_with_prefix(kind, name) for name in names[kind]) for kind in (ACTION, OBSERVATION)
        )

    @cached_property
    def _omits_action(self) -> bool:
        return len(self.actions) == 1 and bool(self._bare_positions)

    @cached_property
    def _bare_positions(self) -> dict[str, int]:
        """The spellings of observations that may stand alone: none that could be taken for a whole step."""
        positions: dict[str, int] = {}
        for names in (self.observations, self._shown_names[OBSERVATION]):
            if not any(name.startswith(self.actions[0]) for name in names):
                positions |= {name: index for index, name in enumerate(names)}
        return positions

    @cached_property
    def _positions(self) -> list[dict[str, int]]:
        return [
            {
                name: index
                for names in (self.names(kind), self._shown_names[kind])
                for index, name in enumerate(names)
            }
            for kind in (ACTION, OBSERVATION)
        ]

    @cached_property
    def _lengths(self) -> list[list[int]]:
        return [sorted(set(map(len, positions))) for positions in self._positions]


def matching_order(ours: Alphabet, theirs: Alphabet, by_position: bool = False) -> list[list[int]]:
    """For each of our actions, and each of our observations, its index in `theirs`.

    They are matched by name, or by position where a side has only numbers 0, 1, … for names, or has
    the other's names as an export for solvers spells them.
    """
    orders = []
    for kind in (ACTION, OBSERVATION):
        own, other = ours.names(kind), theirs.names(kind)
        if len(own) != len(other):
            raise ModelError(
                f"the model has {len(own)} {KINDS[kind]}s ({some(own)}), "
                f"but the candidate has {len(other)} ({some(other)})"
            )
        if not by_position and set(own) == set(other):
            orders.append([theirs.index(kind, name) for name in own])
        elif by_position or numbered(len(own)) in (own, other) or _is_renamed(own, other, kind):
            orders.append(list(range(len(own))))
        else:
            raise ModelError(
                f"the {KINDS[kind]}s differ: only the model has {some(sorted(set(own) - set(other)))}, "
                f"and only the candidate has {some(sorted(set(other) - set(own)))}. "
                "To match them in their declared order, use --by-position (by_position=True)"
            )
    return orders


def _is_renamed(first: tuple[str, ...], second: tuple[str, ...], kind: int) -> bool:
    initial = KINDS[kind][0]
    return first == legal_names(second, initial) or second == legal_names(first, initial)


def _skip(text: str, position: int) -> int:
    spaces = _SPACE.match(text, position)
    return max(position, spaces.end()) if spaces else position


def _unwind(path: _NamesRead) -> tuple[int, ...]:
    symbols = []
    while path is not None:
        path, index = path
        symbols.append(index)
    return tuple(reversed(symbols))
