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
    """Which cells each statement sets, on the four axes of action, state, new state and observation.

    Statement `k` sets the cells that match `patterns[k]`. Its numbers begin at the token `firsts[k]`, and run
    through the axes for which it has no reference, `free[k]`. The states that the start lists are resolved
    along with the references, as `listed`.
    """

    def __init__(self, tokens: Tokens, preamble: Preamble, start_names: Sequence[tuple[str, int]]) -> None:
        self._tokens, self._is_mdp = tokens, preamble.is_mdp
        self._items = (preamble.actions, preamble.states, preamble.states, preamble.observations)
        self.sizes = np.array([len(items) for items in self._items])
        self._fields = np.zeros(len(tokens.heads), dtype=np.int64)
        self.free = np.zeros((len(tokens.heads), 4), dtype=bool)
        # The token of each statement's reference on each axis, or -1 where it has none.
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
        words = self._tokens.words(head, head + 2 * self._fields[statement] + 1)
        return " ".join(words).replace(" :", ":", 1)

    def _axes(self, keyword: str) -> tuple[int, ...]:
        return _AXES["T" if keyword == "R" and self._is_mdp else keyword]

    def _count_fields(self, keyword: str, statements: Indices) -> Indices:
        """The number of references in each statement: its colons, less one that only comes before numbers."""
        tokens = self._tokens
        colons = tokens.colons[statements]
        # The word after each statement's last colon, and how many words follow that one.
        lasts = tokens.heads[statements] + 2 * colons
        following = tokens.ends[statements] - lasts - 1
        most = np.full(len(statements), len(self._axes(keyword)))
        if keyword == "R" and self._is_mdp:
            # An MDP's reward may keep the observation's field. It then has five words with its number.
            most += colons + (following > 0) > 4
        for place in np.flatnonzero(colons > most + 1)[:1]:
            tokens.fail(lasts[place], f"too many colons: {keyword} takes at most {most[place]} fields")
        fields: Indices = np.minimum(colons, most)
        # Otherwise the last word may be a reference or the first number. Few statements need a closer look.
        is_single_cell = (colons == most) & (following == 1)
        doubtful = np.flatnonzero((colons > 1) & (colons <= most) & ~is_single_cell)
        lasts = lasts[doubtful]
        data = [word for word, _ in tokens.distinct(lasts) if _is_data(tokens.vocabulary[word])]
        is_suspect = np.isin(tokens.ids[lasts], data) | (tokens.lines[lasts] > tokens.lines[lasts - 1])
        for place, last in zip(doubtful[is_suspect].tolist(), lasts[is_suspect].tolist(), strict=True):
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
        # A number such as 1 could be an index. It is data if it opens a line and only then the count fits.
        sizes, count = self.sizes[list(axes)].tolist(), tokens.ends[statement] - last
        fits_as_data, fits_as_reference = count == math.prod(sizes), count == 1 + math.prod(sizes[1:])
        opens_line = tokens.lines[last] > tokens.lines[last - 1]
        return bool(fits_as_data and not fits_as_reference and is_number(word) and opens_line)

    def _resolve(self, places: Indices, start_names: Sequence[tuple[str, int]]) -> tuple[Indices, list[int]]:
        """The index that each reference stands for, and those of the start's states.

        All references to one kind of item are resolved together, since one may tell how another is meant.
        """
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
    """Whether a word looks like the start of a row, as `0.5` and `uniform` do, and not like an index."""
    word = word.strip("[,;").lower()
    return word in SHORTHANDS or (is_number(word) and not is_index(word))
