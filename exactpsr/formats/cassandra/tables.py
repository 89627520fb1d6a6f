"""The start and the T, O, OO and R statements of a .POMDP file, as rules."""

from __future__ import annotations

import math

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.formats.cassandra.numbers import Numbers
from exactpsr.formats.cassandra.preamble import Items, Preamble, listed_names
from exactpsr.formats.cassandra.tokens import KEYWORDS, TABLES, Tokens
from exactpsr.formats.rules import Rules
from exactpsr.model.alphabet import excerpt
from exactpsr.model.assembly import Cells, spans
from exactpsr.model.rewards import ANY
from exactpsr.rationals.numerals import is_index, is_number
from exactpsr.rationals.rows import RowPolicy

ACTION, STATE, NEW_STATE, OBSERVATION = range(4)
_AXES = {
    "T": (ACTION, STATE, NEW_STATE),
    "O": (ACTION, NEW_STATE, OBSERVATION),
    "OO": (ACTION, STATE, NEW_STATE, OBSERVATION),
    "R": (ACTION, STATE, NEW_STATE, OBSERVATION),
}
_SHORTHANDS = ("uniform", "identity", "reset")


class Tables:
    """Statements that set one number are read all at once, and the others one by one."""

    def __init__(self, tokens: Tokens, preamble: Preamble, policy: RowPolicy) -> None:
        self._tokens, self._preamble, self._table = tokens, preamble, policy.numbers
        self._numbers = Numbers(tokens, policy, preamble.parameters)
        self._items = (preamble.actions, preamble.states, preamble.states, preamble.observations)
        self._rule_count = 0
        self._fields = self._count_fields()
        start_line, start_codes, start_names = self._start_statement()
        self._patterns, listed = self._resolve(start_names)
        self.start_line = start_line
        self.start = self._start(start_codes, listed)

    def rules(self, *keywords: str) -> Rules:
        """The rules of these statements in the file's order, on all four axes."""
        tokens, probabilities = self._tokens, "R" not in keywords
        statements = tokens.statements(*keywords)
        firsts = tokens.heads[statements] + 2 * self._fields[statements] + 1
        lengths = tokens.ends[statements] - firsts
        # A colon may come before the numbers.
        skipped = tokens.colons[statements] > self._fields[statements]
        firsts, lengths = firsts + skipped, lengths - skipped
        owners, positions = spans(firsts, lengths)
        codes = self._numbers.single(positions, probabilities)
        simple = (lengths == 1) & (self._fields[statements] >= self._full_fields()[statements])
        simple[owners[codes < 0]] = False
        chosen = simple[owners]
        parts = [Rules(self._patterns[statements[simple]], codes[chosen], tokens.lines[positions[chosen]])]
        others = statements[~simple].tolist()
        for statement, first in zip(others, firsts[~simple].tolist(), strict=True):
            parts.append(self._block(statement, first, probabilities))
            self._rule_count += len(parts[-1].codes)
            limits.require(self._rule_count, 2 * limits.TABLE_ENTRIES, "numbers in rows and matrices")
        sources = np.repeat(statements[~simple], [len(part.codes) for part in parts[1:]] or 0)
        return Rules.join(parts, np.argsort(np.concatenate([statements[simple], sources]), kind="stable"))

    def _axes(self, keyword: str) -> tuple[int, ...]:
        return _AXES["T" if keyword == "R" and self._preamble.is_mdp else keyword]

    def _full_fields(self) -> Indices:
        """How many references each statement would need to name one cell."""
        sizes = [len(self._axes(keyword)) if keyword in TABLES else 0 for keyword in KEYWORDS]
        return np.array(sizes)[self._tokens.keywords]

    def _count_fields(self) -> Indices:
        """The number of references in each statement: its colons, less one that only comes before numbers."""
        tokens = self._tokens
        statements = tokens.statements(*TABLES)
        colons, full = tokens.colons[statements], self._full_fields()[statements]
        lasts = tokens.heads[statements] + 2 * colons
        following = tokens.ends[statements] - lasts - 1
        if self._preamble.is_mdp:
            # An MDP's reward may keep the observation's field.
            full += (tokens.keywords[statements] == KEYWORDS.index("R")) & (colons + (following > 0) > 4)
        for place in np.flatnonzero(colons > full + 1)[:1]:
            tokens.fail(lasts[place], f"too many colons: this statement takes at most {full[place]} fields")
        fields = np.zeros(len(tokens.heads), dtype=np.int64)
        fields[statements] = np.minimum(colons, full)
        for place in np.flatnonzero((colons > 1) & (colons <= full) & ((colons < full) | (following != 1))):
            fields[statements[place]] -= self._ends_in_data(int(statements[place]), int(lasts[place]))
        return fields

    def _ends_in_data(self, statement: int, last: int) -> bool:
        """Whether the word after the last colon begins a row or matrix, as in `T: listen : identity`."""
        tokens = self._tokens
        axes = self._axes(KEYWORDS[tokens.keywords[statement]])[tokens.colons[statement] - 1 :]
        word = tokens.word(last)
        if not axes:
            return False
        if not self._items[axes[0]].accepts(word):
            return word.lower() in _SHORTHANDS or (is_number(word) and not is_index(word))
        if tokens.lines[last] == tokens.lines[last - 1] or not is_number(word):
            return False
        sizes = [len(self._items[axis]) for axis in axes]
        return bool(math.prod(sizes) == tokens.ends[statement] - last != math.prod(sizes[1:]) + 1)

    def _resolve(self, start_names: list[tuple[str, int]]) -> tuple[Indices, list[int]]:
        """The pattern of each statement, and the states that the start lists."""
        tokens = self._tokens
        places = np.full((len(tokens.heads), 4), -1)
        for keyword, axes in _AXES.items():
            statements = tokens.statements(keyword)
            for field, axis in enumerate(axes, 1):
                chosen = statements[self._fields[statements] >= field]
                places[chosen, axis] = tokens.heads[chosen] + 2 * field
        patterns = np.full(places.shape, ANY)
        listed: list[int] = []
        for group in (slice(ACTION, STATE), slice(STATE, OBSERVATION), slice(OBSERVATION, None)):
            given = places[:, group] >= 0
            positions = places[:, group][given]
            words = dict(tokens.distinct(positions))
            references = [(tokens.vocabulary[word], position) for word, position in words.items()]
            extra = start_names if group.start == STATE else []
            indices = self._items[group.start].resolve(extra + references, tokens)
            listed += indices[: len(extra)]
            meanings = np.zeros(len(tokens.vocabulary), dtype=np.int64)
            meanings[list(words)] = indices[len(extra) :]
            patterns[:, group][given] = meanings[tokens.ids[positions]]
        return patterns, listed

    def _block(self, statement: int, first: int, probabilities: bool) -> Rules:
        """A row or matrix: a rule that clears it, then one for each entry that is not zero."""
        tokens = self._tokens
        keyword, last = KEYWORDS[tokens.keywords[statement]], int(tokens.ends[statement])
        axes = self._axes(keyword)[self._fields[statement] :]
        shape = [len(self._items[axis]) for axis in axes]
        shorthand = tokens.word(first).lower().rstrip(",;") if last == first + 1 else ""
        fill, head = 0, int(tokens.heads[statement])
        if probabilities and axes and shorthand in _SHORTHANDS:
            fill, cells, codes = self._shorthand(shorthand, statement, axes)
            positions = np.full(len(codes), first)
        else:
            codes, positions = self._numbers.run(first, last, probabilities)
            if len(codes) != math.prod(shape):
                wanted = f"{' x '.join(map(str, shape))} numbers" if shape else "one number"
                found = f"but has {len(codes):,}{self._numbers.advice(first, last)}"
                tokens.fail(head, f"{excerpt(self._head_text(statement))} needs {wanted}, {found}")
            nonzero = np.flatnonzero(codes)
            cells = dict(zip(axes, np.unravel_index(nonzero, shape), strict=True)) if axes else {}
            codes, positions = codes[nonzero], positions[nonzero]
        patterns = np.repeat(self._patterns[statement : statement + 1], len(codes) + 1, axis=0)
        for axis, indices in cells.items():
            patterns[1:, axis] = indices
        return Rules(patterns, np.append(fill, codes), tokens.lines[np.append(head, positions)])

    def _shorthand(
        self, word: str, statement: int, axes: tuple[int, ...]
    ) -> tuple[int, dict[int, Indices], Indices]:
        """The code that fills the block, then the indices and codes of the cells that differ from it."""
        width = len(self._items[axes[-1]])
        if word == "uniform":
            return self._table.exact(fmpq(1, width)), {}, np.zeros(0, dtype=np.int64)
        if word == "reset" and axes[-1] == NEW_STATE:
            return 0, {NEW_STATE: self.start.columns}, self.start.codes
        if word == "identity" and width == len(self._preamble.states):
            row = self._patterns[statement, axes[-1] - 1]
            diagonal = np.arange(width) if row == ANY else np.array([row])
            return 0, {axes[-1] - 1: diagonal, axes[-1]: diagonal}, np.full(len(diagonal), self._table.one)
        reason = "is only for T" if word == "reset" else "needs as many observations as states"
        return self._tokens.fail(int(self._tokens.heads[statement]), f"{word!r} {reason}")

    def _head_text(self, statement: int) -> str:
        head = int(self._tokens.heads[statement])
        return " ".join(self._tokens.words(head, head + 2 * self._fields[statement] + 1)).replace(
            " :", ":", 1
        )

    def _start_statement(self) -> tuple[int, Indices | None, list[tuple[str, int]]]:
        """The start's line, then its probabilities, or else the states that it lists."""
        tokens, states = self._tokens, self._preamble.states
        statements = tokens.statements("start", "include", "exclude")
        if not len(statements):
            return 1, None, [("*", 0)]
        if len(statements) > 1:
            tokens.fail(int(tokens.heads[statements[1]]), "the start is given a second time")
        first, words = tokens.body(int(statements[0]))
        line, last = int(tokens.lines[first]), first + len(words)
        names = words if all(word in states.positions for word in words) else listed_names(words)
        if len(tokens.statements("start")):
            if len(names) == 1 and names[0].lower() == "uniform" and names[0] not in states.positions:
                names = ["*"]
            if not _lists_states(names, states, bool(self._preamble.parameters)):
                self._numbers.single(np.arange(first, last), probabilities=True)
                codes, _ = self._numbers.run(first, last, probabilities=True)
                if len(codes) != len(states):
                    found = f"but has {len(codes):,}{self._numbers.advice(first, last)}"
                    tokens.fail(first, f"the start needs {len(states):,} probabilities, {found}")
                return line, codes, []
        return line, None, [(name, first) for name in names]

    def _start(self, codes: Indices | None, listed: list[int]) -> Cells:
        if codes is None:
            chosen = np.full(len(self._preamble.states), ANY in listed)
            chosen[listed] = True
            chosen ^= bool(len(self._tokens.statements("exclude")))
            codes = chosen * self._table.exact(fmpq(1, max(1, int(chosen.sum()))))
        columns = np.flatnonzero(codes)
        return Cells(np.zeros_like(columns), columns, codes[columns])


def _lists_states(words: list[str], states: Items, has_parameters: bool) -> bool:
    """Whether `start:` is followed by states. Where numbers could be either, they are probabilities."""
    if len(words) == 1 and is_index(words[0]):
        return len(states) > 1 or words[0] != "1"
    if all(map(states.accepts, words)):
        return len(words) == 1 or not all(map(is_number, words))
    return not has_parameters and all(word[0].isalpha() for word in words)
