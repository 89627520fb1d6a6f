"""Actions and observations, and the tests and histories spelled with them.

- A *symbol* is the index of one action or one observation. Its *kind* is `ACTION` or `OBSERVATION`.
- A *letter* is a step as one integer: `action * len(observations) + observation`.
- A *word* is a tuple of letters, so words of one length sort in the declared order. Inside the package, tests
  and histories are words. Users get `Steps`, which holds names.
- A test may end in an action's expected reward. That ending is one more letter, numbered after the steps, and
  is written as the action in square brackets.

A sequence has two spellings, and both can be typed. `spell` gives the names in turn, as JSON and certificates
hold them: `0 1 0 0`. `show` gives the one for people to read: `a0 o1 a0 o0`. If there is only one action,
that is `o1 o0`, and such a sequence of observations alone is called *bare*.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from exactpsr.errors import ModelError, SequenceError
from exactpsr.model.solver_names import legal_names

Word: TypeAlias = tuple[int, ...]
# Text, or (action, observation) pairs in which integers are indices and strings are names.
SequenceLike: TypeAlias = str | Iterable[tuple[int | str, int | str] | int | str]
# The symbols read so far, as a linked list: those before the last, and the last. It grows with no copy.
_SymbolsRead: TypeAlias = "tuple[_SymbolsRead, int] | None"

# The two reserved words: the sequence of no steps, and the beginning of a history in the name of a memory.
EMPTY = "ε"
START_SIGN = "(start)"
ACTION, OBSERVATION = 0, 1
KINDS = ("action", "observation")
_PREFIXES = ("a", "o")
# A step of more characters than `a0o1` has is hard to read without spaces.
_LONGEST_JOINED_STEP = 4
# One suffix in the name of a memory whose actions and observations are numbered.
_SUFFIX = re.compile(r"\w+(?: \w+)*")
_SPACE = re.compile(r"\s*")


class _Place(NamedTuple):
    """A position in some text, and the kind of name that is expected there."""

    position: int
    kind: int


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
    """The cleaned names of a model's states, actions or observations, as `kind` says. They must differ."""
    cleaned = tuple(map(clean_name, names))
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


def length_first(sequence: Word) -> tuple[int, Word]:
    """The key that sorts words or suffixes by length, and then in the declared order."""
    return len(sequence), sequence


def in_order(sequences: Iterable[Word]) -> list[Word]:
    """Words or suffixes by length, and then in the declared order."""
    return sorted(sequences, key=length_first)


def excerpt(text: str, width: int = 60) -> str:
    """Users' text, quoted and cut short for a message."""
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def some(names: Sequence[object], most: int = 8) -> str:
    """The first few names with commas, for a message."""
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
    # Only for a model that Storm built: the observations' indices, in the order of the first state that
    # shows each. `_as_first_shown` matches two such models by it.
    first_shown: tuple[int, ...] = field(default=(), compare=False, repr=False)

    def __len__(self) -> int:
        """The number of different steps."""
        return len(self.actions) * len(self.observations)

    def letter(self, action: int, observation: int) -> int:
        return action * len(self.observations) + observation

    def pair(self, letter: int) -> tuple[int, int]:
        """The action and the observation of a step."""
        return divmod(letter, len(self.observations))

    def reward_letter(self, action: int) -> int:
        """The letter that ends a test in this action's expected reward."""
        return len(self) + action

    def split_reward(self, test: Word) -> tuple[Word, int | None]:
        """A test's steps, and the action whose reward ends it, if any."""
        if test and test[-1] >= len(self):
            return test[:-1], test[-1] - len(self)
        return test, None

    def names(self, kind: int) -> tuple[str, ...]:
        return self.observations if kind == OBSERVATION else self.actions

    def steps(self, word: Word, state: str | None = None) -> Steps:
        """A word as users get it. `state` is that in which a history begins, if it may begin in any."""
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

        As in `show`, numbers get their prefixes, and an only action is left out. A suffix ends with an
        observation, so counting back from its end tells which of its numbers are actions.
        """

        def prefixed(suffix: re.Match[str]) -> str:
            names = suffix[0].split()
            return " ".join(map(_with_prefix, _kinds(len(names)), names))

        actions = self._shown_names[ACTION]
        # Shown names differ from the declared ones only if they are numbers.
        text = name if actions == self.actions else _SUFFIX.sub(prefixed, name)
        # The pattern finds an only action as a whole name: after a space, a brace or nothing, before a space.
        return re.sub(rf"(?<![^ {{]){re.escape(actions[0])} ", "", text) if self._omits_action else text

    @cached_property
    def can_join(self) -> bool:
        """Whether names that run together, as in `R1R3`, are short and can be read in only one way."""
        actions, observations = self._shown_names
        in_actions, in_observations = set("".join(actions)), set("".join(observations))
        characters = in_actions | in_observations
        if not all(map(str.isalnum, characters)) or EMPTY in characters:
            return False
        if self._omits_action:
            # Each observation is one character, and no run of them spells the action.
            return max(map(len, observations)) == 1 and not in_actions <= in_observations
        longest = max(map(len, actions)) + max(map(len, observations))
        return in_actions.isdisjoint(in_observations) and longest <= _LONGEST_JOINED_STEP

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
        """One test or history, as a user gives it."""
        if isinstance(sequence, str):
            # A name may hold a comma, so the text is first tried as a whole.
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
        """The word whose symbols these are: an action, an observation, an action, and so on."""
        return tuple(map(self.letter, symbols[::2], symbols[1::2]))

    def read_list(self, text: str, first_kinds: Sequence[int]) -> list[tuple[int, ...]]:
        """The symbols of each sequence in a list with commas. See `read`."""
        found, position = [], skip_spaces(text, 0)
        while position < len(text):
            symbols, position = self.read(text, position, first_kinds, ",")
            found.append(symbols)
            position = skip_spaces(text, position + 1)
        return found

    def read(
        self, text: str, start: int, first_kinds: Sequence[int], closers: str
    ) -> tuple[tuple[int, ...], int]:
        """Read one sequence from `start`, up to one of the characters in `closers` or the end of `text`.

        It begins with a name of one of `first_kinds`, and ends with an observation. Returns its symbols, and
        the position at which it stopped.

        Names may hold any sign, closers included, and may run together. So the text is matched against the
        names instead of being split. Spellings are tried in turn: with spaces between all the names, and then
        without; and for each, with the actions and then bare. Only names that run together can be ambiguous.
        """
        start = skip_spaces(text, start)
        if text.startswith(EMPTY, start) and _is_closed(text, end := skip_spaces(text, start + 1), closers):
            return (), end
        furthest = _Place(-1, ACTION)
        for spaced, bare in product((True, False), (False, True) if self._omits_action else (False,)):
            readings, reached = self._readings(text, start, first_kinds, closers, spaced, bare)
            furthest = max(furthest, reached)
            if len(readings) > 1 and not spaced:
                first, second = (self.spell_symbols(symbols) for symbols, _ in readings[:2])
                raise SequenceError(
                    f"{excerpt(text[start:])} can be read as {excerpt(first)} or as {excerpt(second)}: "
                    "put spaces between the names"
                )
            if readings:
                # With spaces, readings differ only in whether a closer is part of a name. The longest wins.
                symbols, end = readings[-1]
                # Where it may, a bare sequence begins with its first observation, and not the implied action.
                return symbols[1:] if bare and OBSERVATION in first_kinds else symbols, end
        position, kind = furthest
        found = excerpt(text[position:].split()[0]) if text[position:].strip() else "the end"
        needs_prefix = self._omits_action and self._bare_positions.keys().isdisjoint(self.observations)
        hint = "; observations alone are typed as in 'o1 o0'" if needs_prefix else ""
        raise SequenceError(
            f"in {excerpt(text)}, at character {position + 1}: expected an {KINDS[kind]} "
            f"({some(self.names(kind))}), but found {found}{hint}"
        )

    def spell_symbols(self, symbols: Sequence[int]) -> str:
        """The names of some symbols that end with an observation."""
        pairs = zip(_kinds(len(symbols)), symbols, strict=True)
        return " ".join(self.names(kind)[symbol] for kind, symbol in pairs) or EMPTY

    def _readings(
        self, text: str, start: int, first_kinds: Sequence[int], closers: str, spaced: bool, bare: bool
    ) -> tuple[list[tuple[tuple[int, ...], int]], _Place]:
        """The ways to read a sequence, each as its symbols and its end, and the furthest place reached.

        If `spaced`, white space must follow each name. If `bare`, the text holds observations alone, and the
        only action is put before each.

        The search takes the leftmost open place, and tries every name that can be read there. Each opens the
        place after it: if names may run together, those called `a` and `ab` open two places in `abc`.
        """
        # The places from which reading can go on, each with the ways to get there. Two ways are enough to
        # show an ambiguity, and keeping no more makes the work linear.
        ways_to: dict[_Place, list[_SymbolsRead]] = {
            _Place(start, kind): [None] for kind in ((OBSERVATION,) if bare else first_kinds)
        }
        readings = []
        while ways_to:
            position, kind = place = min(ways_to)
            ways = ways_to.pop(place)
            symbol_of = self._bare_positions if bare else self._positions[kind]
            for end in (position + length for length in self._name_lengths[kind]):
                if end > len(text) or (symbol := symbol_of.get(text[position:end])) is None:
                    continue
                following = skip_spaces(text, end)
                longer: list[_SymbolsRead] = [((way, 0) if bare else way, symbol) for way in ways]
                if kind == OBSERVATION and _is_closed(text, following, closers):
                    readings += [(_as_tuple(way), following) for way in longer]
                if following > end or not spaced:  # a space follows the name, or need not
                    next_kind = OBSERVATION if bare or kind == ACTION else ACTION
                    known = ways_to.setdefault(_Place(following, next_kind), [])
                    known += longer[: 2 - len(known)]
        return readings, place

    def _step(self, step: Sequence[int | str] | int) -> int:
        """The letter of an (action, observation) pair or, if there is only one action, of an observation."""
        if isinstance(step, str | int) or not hasattr(step, "__len__") or len(step) != 2:
            if len(self.actions) == 1 and isinstance(step, str | Integral):
                return self.letter(0, self.index(OBSERVATION, step))
            raise SequenceError(f"a step is an (action, observation) pair, not {step!r}")
        action, observation = step
        return self.letter(self.index(ACTION, action), self.index(OBSERVATION, observation))

    @cached_property
    def _named_step(self) -> Callable[[int], Any]:
        """Gives a letter's item of `Steps`. Remembering them makes long tests over ten times as quick."""

        def names(letter: int) -> tuple[str, ...]:
            if letter >= len(self):
                return (f"[{self.actions[letter - len(self)]}]",)
            action, observation = self.pair(letter)
            return self.actions[action], self.observations[observation]

        return cache(names)

    @cached_property
    def _spelled_step(self) -> Callable[[int], str]:
        """Gives a letter's names as text, and remembers them."""
        return cache(lambda letter: str(self.steps((letter,))))

    def __reduce__(self) -> tuple[type[Alphabet], tuple[object, ...]]:
        """A pickle leaves out the cached functions, which it could not hold."""
        return Alphabet, (self.actions, self.observations, self.first_shown)

    @cached_property
    def _shown_names(self) -> tuple[tuple[str, ...], ...]:
        """The names of the actions and of the observations, as `show` gives them.

        Numbers alone are hard to read, so they become `a0` and `o1`. That is done only if no new name can
        clash with a declared one: all actions are numbers, and each observation is a number or only letters.
        """
        names = (self.actions, self.observations)
        not_words = [name for name in self.observations if not name.isalpha()]
        if not not_words or not all(map(str.isdecimal, (*self.actions, *not_words))):
            return names
        return tuple(
            tuple(_with_prefix(kind, name) for name in names[kind]) for kind in (ACTION, OBSERVATION)
        )

    @cached_property
    def _omits_action(self) -> bool:
        """Whether sequences are shown bare, and may be typed so."""
        return len(self.actions) == 1 and bool(self._bare_positions)

    @cached_property
    def _bare_positions(self) -> dict[str, int]:
        """Each observation's index, by the names that a bare sequence may use for it.

        Those are the declared names and the shown ones. Either list is left out if one of its names begins
        with the action's, which would be ambiguous. With the action `0` and the observations `0` and `1`,
        `0 1` could be one step or two, so only `o0` and `o1` may be typed bare.
        """
        positions: dict[str, int] = {}
        for names in (self.observations, self._shown_names[OBSERVATION]):
            if not any(name.startswith(self.actions[0]) for name in names):
                positions |= {name: index for index, name in enumerate(names)}
        return positions

    @cached_property
    def _positions(self) -> list[dict[str, int]]:
        """For each kind, the index of each name and of each shown name."""
        return [
            {
                name: index
                for names in (self.names(kind), self._shown_names[kind])
                for index, name in enumerate(names)
            }
            for kind in (ACTION, OBSERVATION)
        ]

    @cached_property
    def _name_lengths(self) -> list[list[int]]:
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
            in_order = list(range(len(own)))
            orders.append((_as_first_shown(ours, theirs) or in_order) if kind == OBSERVATION else in_order)
        else:
            raise ModelError(
                f"the {KINDS[kind]}s differ: only the model has {some(sorted(set(own) - set(other)))}, "
                f"and only the candidate has {some(sorted(set(other) - set(own)))}. "
                "To match them in their declared order, use --by-position (by_position=True)"
            )
    return orders


def _as_first_shown(ours: Alphabet, theirs: Alphabet) -> list[int] | None:
    """For each of our observations, its index in `theirs`, if one is a PRISM program and one a DRN file.

    None for any other two models. DRN is Storm's own format, and has only Storm's numbers for observations,
    which do not follow the program's order. But Storm lists the states of both in the same order, so the
    observations are matched in the order in which the states first show them.
    """
    is_one_numbered = ours.observations[0][0].isdigit() != theirs.observations[0][0].isdigit()
    if not (ours.first_shown and theirs.first_shown and is_one_numbered):
        return None
    return [other for _, other in sorted(zip(ours.first_shown, theirs.first_shown, strict=True))]


def _is_renamed(first: tuple[str, ...], second: tuple[str, ...], kind: int) -> bool:
    """Whether one list of names is the other as a file for solvers spells it."""
    initial = KINDS[kind][0]
    return first == legal_names(second, initial) or second == legal_names(first, initial)


def skip_spaces(text: str, position: int) -> int:
    """The first position from this one on that holds no white space."""
    spaces = _SPACE.match(text, position)
    return max(position, spaces.end()) if spaces else position


def _is_closed(text: str, position: int, closers: str) -> bool:
    return position >= len(text) or text[position] in closers


def _kinds(count: int) -> list[int]:
    """The kinds of so many symbols that alternate, and end with an observation."""
    return [OBSERVATION if (count - place) % 2 else ACTION for place in range(count)]


def _as_tuple(read: _SymbolsRead) -> tuple[int, ...]:
    symbols = []
    while read is not None:
        read, symbol = read
        symbols.append(symbol)
    return tuple(reversed(symbols))
