"""Which cells each T, O, OO and R statement of a .POMDP file sets.

T sets transitions, O observations, OO observations that depend on the old state too, and R rewards.

Every table is given the same four axes: the action, the state, the new state and the observation. For each of
its first few axes, a statement has a *field* that holds a *reference*: a name, an index or `*`. The rest of
its axes are *open*, and its numbers run through them. So `T: go : a 0.5 0.5` has two fields, and the new
state is open. An axis that its table lacks gets a wildcard, as the state does in an O.

A *token* is a word or a colon, and is known by its position in the file. `tokens.heads` has the position of
each statement's keyword, and `tokens.colons` each statement's number of colons.
"""

import math
from collections.abc import Sequence

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.builders.numbers.numerals import is_index, is_number
from exactpsr.formats.cassandra.preamble import Preamble, Reference
from exactpsr.formats.cassandra.tokens import Tokens
from exactpsr.model.rewards import ANY

ACTION_AXIS, STATE_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS = range(4)
SHORTHANDS = ("uniform", "identity", "reset")
# The axis of each field, in the order in which a statement has them.
_AXES = {
    "T": (ACTION_AXIS, STATE_AXIS, NEW_STATE_AXIS),
    "O": (ACTION_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS),
    "OO": (ACTION_AXIS, STATE_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS),
    "R": (ACTION_AXIS, STATE_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS),
}
_NO_FIELD = -1


class Statements:
    """The references of all the statements, resolved. Each array has a row for each statement of `Tokens`.

    patterns       [statement, axis]: an index, or ANY for a `*` and where there is no field
    is_open        [statement, axis]: whether the statement's numbers run through the axis
    firsts         [statement]: the token at which its numbers begin
    sizes          [axis]: how many indices it has
    start_states   the indices of the states that the start lists
    """

    def __init__(self, tokens: Tokens, preamble: Preamble, start_references: Sequence[Reference]) -> None:
        self._tokens, self._is_mdp = tokens, preamble.is_mdp
        self._items = (preamble.actions, preamble.states, preamble.states, preamble.observations)
        self.sizes = np.array([len(items) for items in self._items])
        self._field_counts = np.zeros(len(tokens.heads), dtype=np.int64)
        self.is_open = np.zeros((len(tokens.heads), len(self.sizes)), dtype=bool)
        # [statement, axis]: the token of the reference.
        positions = np.full(self.is_open.shape, _NO_FIELD)
        for keyword, axes in _AXES.items():
            statements = tokens.statements(keyword)
            counts = self._field_counts[statements] = self._count_fields(keyword, statements)
            for field, axis in enumerate(axes, 1):
                # Each field is two tokens, a colon and a word.
                given = statements[counts >= field]
                positions[given, axis] = tokens.heads[given] + 2 * field
                self.is_open[statements[counts < field], axis] = axis in self._table_axes(keyword)
        has_colon_before_numbers = tokens.colons > self._field_counts
        self.firsts = tokens.heads + 2 * self._field_counts + 1 + has_colon_before_numbers
        self.patterns = np.full(positions.shape, ANY)
        self._resolve(positions, slice(ACTION_AXIS, STATE_AXIS), [])
        self.start_states = self._resolve(positions, slice(STATE_AXIS, OBSERVATION_AXIS), start_references)
        self._resolve(positions, slice(OBSERVATION_AXIS, None), [])

    def text(self, statement: int) -> str:
        """The statement's keyword and references, as in `T: go : a`, for a message."""
        head = int(self._tokens.heads[statement])
        words = self._tokens.words(head, head + 2 * self._field_counts[statement] + 1)
        return " ".join(words).replace(" :", ":", 1)

    def _table_axes(self, keyword: str) -> tuple[int, ...]:
        """The axes that the keyword's table has in this file. An MDP's rewards have no observation."""
        return _AXES["T" if keyword == "R" and self._is_mdp else keyword]

    def _count_fields(self, keyword: str, statements: Indices) -> Indices:
        """How many fields each of these statements has.

        That is its number of colons, or one fewer: some writers put a colon before the numbers too, as in
        `T: go : a : b : 0.5` or `T: go : identity`. The first has more colons than a T has fields, which
        settles it. In the second, only the word after the last colon can tell.
        """
        tokens = self._tokens
        colons = tokens.colons[statements]
        # The token after each statement's last colon.
        lasts = tokens.heads[statements] + 2 * colons
        # The most fields that each statement can have.
        most = np.full(len(statements), len(self._table_axes(keyword)))
        if keyword == "R" and self._is_mdp:
            # An MDP's R has three fields, but may have the observation's too. It does if there is a fifth
            # colon, or more than one word after the fourth: `R: go : a : b : * 7`.
            most += (colons > 4) | ((colons == 4) & (tokens.ends[statements] > lasts + 1))
        if len(excess := np.flatnonzero(colons > most + 1)):
            tokens.fail(
                lasts[excess[0]], f"too many colons: {keyword} takes at most {most[excess[0]]} fields"
            )
        counts: Indices = np.minimum(colons, most)
        # With few enough colons, the last may open either a field or the numbers. It nearly always opens a
        # field, so a closer look is needed only if the next word is like `0.5` or `uniform`, or opens a line.
        unclear = np.flatnonzero((colons > 1) & (colons <= len(self._table_axes(keyword))))
        lasts = lasts[unclear]
        row_words = [word for word, _ in tokens.distinct(lasts) if _begins_row(tokens.vocabulary[word])]
        is_suspect = np.isin(tokens.ids[lasts], row_words) | (tokens.lines[lasts] > tokens.lines[lasts - 1])
        for place, last in zip(unclear[is_suspect].tolist(), lasts[is_suspect].tolist(), strict=True):
            counts[place] -= self._is_first_number(keyword, int(statements[place]), last)
        return counts

    def _is_first_number(self, keyword: str, statement: int, last: int) -> bool:
        """Whether the token `last`, after a statement's last colon, begins its numbers and is no reference.

        `0.5` does, unless an item has that name. A word such as `1` could be either. With three states,
        `T: go : a : 1 0.5` is one cell, but `T: go : a :` above a line `1 0 0` is a row. So such a word
        begins the numbers if it opens a line, and the count of words fits only that reading.
        """
        tokens, word = self._tokens, self._tokens.word(last)
        # The axes that are open if it does. If it is a reference, that is to the first of them.
        axes = self._table_axes(keyword)[tokens.colons[statement] - 1 :]
        if not self._items[axes[0]].accepts(word) and _begins_row(word):
            return True
        sizes, count = self.sizes[list(axes)].tolist(), tokens.ends[statement] - last
        fits_as_number, fits_as_reference = count == math.prod(sizes), count == 1 + math.prod(sizes[1:])
        opens_line = tokens.lines[last] > tokens.lines[last - 1]
        return bool(fits_as_number and not fits_as_reference and is_number(word) and opens_line)

    def _resolve(self, positions: Indices, axes: slice, others: Sequence[Reference]) -> list[int]:
        """Fill in the patterns on the axes of one kind of item, and return the indices of `others` of it.

        The kinds are actions, states and observations. `others` are references from outside the tables, such
        as the start's. All references to one kind are resolved together, since one may tell how another is
        meant: with `states: 1 2 3`, a 3 shows that a 1 is a name and not an index.
        """
        tokens = self._tokens
        has_field = positions[:, axes] != _NO_FIELD
        fields = positions[:, axes][has_field]
        # Each distinct word is resolved once, at its first position.
        firsts = dict(tokens.distinct(fields))
        references = [Reference(tokens.vocabulary[word], position) for word, position in firsts.items()]
        indices = self._items[axes.start].resolve([*others, *references], tokens)
        index_of_word = np.zeros(len(tokens.vocabulary), dtype=np.int64)
        index_of_word[list(firsts)] = indices[len(others) :]
        self.patterns[:, axes][has_field] = index_of_word[tokens.ids[fields]]
        return indices[: len(others)]


def _begins_row(word: str) -> bool:
    """Whether a word looks like the start of a row, as `0.5` and `uniform` do, and not like an index."""
    word = word.strip("[,;").lower()
    return word in SHORTHANDS or (is_number(word) and not is_index(word))
