"""The references that begin each T, O, OO and R statement of a .POMDP file."""

import math
from collections.abc import Sequence

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.builders.numbers.numerals import is_index, is_number
from exactpsr.formats.cassandra.preamble import Preamble
from exactpsr.formats.cassandra.tokens import KEYWORDS, Tokens
from exactpsr.model.rewards import ANY

ACTION_AXIS, STATE_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS = range(4)
SHORTHANDS = ("uniform", "identity", "reset")
_AXES = {
    "T": (ACTION_AXIS, STATE_AXIS, NEW_STATE_AXIS),
    "O": (ACTION_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS),
    "OO": (ACTION_AXIS, STATE_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS),
    "R": (ACTION_AXIS, STATE_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS),
}


class Statements:
    """Statement `k` sets the cells that match `patterns[k]`. Its numbers begin at the token `firsts[k]`,
    and run through the axes for which it has no reference, `free[k]`.

    The states that the start lists are resolved along with them, as `listed`.
    """

    def __init__(self, tokens: Tokens, preamble: Preamble, start_names: Sequence[tuple[str, int]]) -> None:
        self._tokens, self._is_mdp = tokens, preamble.is_mdp
        self._items = (preamble.actions, preamble.states, preamble.states, preamble.observations)
        self.sizes = np.array([len(items) for items in self._items])
        self._fields = np.zeros(len(tokens.heads), dtype=np.int64)
        self.free = np.zeros((len(tokens.heads), 4), dtype=bool)
        places = np.full(self.free.shape, -1)
        for keyword, axes in _AXES.items():
            statements = tokens.statements(keyword)
            fields = self._fields[statements] = self._count_fields(keyword, statements)
            for field, axis in enumerate(axes, 1):
                given = statements[fields >= field]
                places[given, axis] = tokens.heads[given] + 2 * field
                self.free[statements[fields < field], axis] = axis in self._axes(keyword)
        # A colon may come before the numbers.
        self.firsts = tokens.heads + 2 * self._fields + 1 + (tokens.colons > self._fields)
        self.patterns, self.listed = self._resolve(places, start_names)

    def text(self, statement: int) -> str:
        """The statement's keyword and references, for a message."""
        head = int(self._tokens.heads[statement])
        return " ".join(self._tokens.words(head, head + 2 * self._fields[statement] + 1)).replace(
            " :", ":", 1
        )

    def _axes(self, keyword: str) -> tuple[int, ...]:
        return _AXES["T" if keyword == "R" and self._is_mdp else keyword]

    def _count_fields(self, keyword: str, statements: Indices) -> Indices:
        """The number of references in each statement: its colons, less one that only comes before numbers."""
        tokens = self._tokens
        colons = tokens.colons[statements]
        lasts = tokens.heads[statements] + 2 * colons
        following = tokens.ends[statements] - lasts - 1
        full = np.full(len(statements), len(self._axes(keyword)))
        if keyword == "R" and self._is_mdp:
            # An MDP's reward may keep the observation's field.
            full += colons + (following > 0) > 4
        for place in np.flatnonzero(colons > full + 1)[:1]:
            tokens.fail(lasts[place], f"too many colons: {keyword} takes at most {full[place]} fields")
        fields: Indices = np.minimum(colons, full)
        doubtful = np.flatnonzero((colons > 1) & (colons <= full) & ((colons < full) | (following != 1)))
        lasts = lasts[doubtful]
        words = [word for word, _ in tokens.distinct(lasts) if _is_data(tokens.vocabulary[word])]
        suspect = np.isin(tokens.ids[lasts], words) | (tokens.lines[lasts] > tokens.lines[lasts - 1])
        for place, last in zip(doubtful[suspect].tolist(), lasts[suspect].tolist(), strict=True):
            fields[place] -= self._ends_in_data(int(statements[place]), last)
        return fields

    def _ends_in_data(self, statement: int, last: int) -> bool:
        """Whether the word after the last colon begins a row or matrix, as in `T: listen : identity`."""
        tokens = self._tokens
        axes = self._axes(KEYWORDS[tokens.keywords[statement]])[tokens.colons[statement] - 1 :]
        word = tokens.word(last)
        if not axes:
            return False
        if not self._items[axes[0]].accepts(word) and _is_data(word):
            return True
        sizes = self.sizes[list(axes)].tolist()
        fits = math.prod(sizes) == tokens.ends[statement] - last != math.prod(sizes[1:]) + 1
        return bool(fits and is_number(word) and tokens.lines[last] > tokens.lines[last - 1])

    def _resolve(self, places: Indices, start_names: Sequence[tuple[str, int]]) -> tuple[Indices, list[int]]:
        tokens = self._tokens
        patterns = np.full(places.shape, ANY)
        listed: list[int] = []
        for group in (
            slice(ACTION_AXIS, STATE_AXIS),
            slice(STATE_AXIS, OBSERVATION_AXIS),
            slice(OBSERVATION_AXIS, None),
        ):
            given = places[:, group] >= 0
            positions = places[:, group][given]
            words = dict(tokens.distinct(positions))
            references = [(tokens.vocabulary[word], position) for word, position in words.items()]
            extra = start_names if group.start == STATE_AXIS else ()
            indices = self._items[group.start].resolve([*extra, *references], tokens)
            listed += indices[: len(extra)]
            meanings = np.zeros(len(tokens.vocabulary), dtype=np.int64)
            meanings[list(words)] = indices[len(extra) :]
            patterns[:, group][given] = meanings[tokens.ids[positions]]
        return patterns, listed


def _is_data(word: str) -> bool:
    word = word.strip("[,;").lower()
    return word in SHORTHANDS or (is_number(word) and not is_index(word))
