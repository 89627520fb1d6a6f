"""The start and the numbers of the T, O, OO and R statements of a .POMDP file, as rules."""

from __future__ import annotations

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, spans
from exactpsr.builders.assembly import Cells
from exactpsr.builders.numbers.numerals import is_index, is_number
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.cassandra.numbers import NumeralReader
from exactpsr.formats.cassandra.preamble import Items, Preamble, listed_names
from exactpsr.formats.cassandra.statements import NEW_STATE_AXIS, SHORTHANDS, Statements
from exactpsr.formats.cassandra.tokens import Tokens
from exactpsr.formats.rules import Rules
from exactpsr.model.alphabet import excerpt
from exactpsr.model.rewards import ANY


class StatementTables:
    """Statements of plain numbers are read all at once. Only words, commas and expressions need a loop."""

    def __init__(self, tokens: Tokens, preamble: Preamble, policy: RowPolicy) -> None:
        self._tokens, self._preamble, self._table = tokens, preamble, policy.numbers
        self._numbers = NumeralReader(tokens, policy, preamble.parameters)
        self._shorthand_entries = 0
        self.start_line, codes, names = self._start_statement()
        self._statements = Statements(tokens, preamble, names)
        self.start = self._start(codes, self._statements.listed)

    def rules(self, *keywords: str) -> Rules:
        """The rules of these statements in the file's order, on all four axes."""
        tokens, firsts, probabilities = self._tokens, self._statements.firsts, "R" not in keywords
        statements = tokens.statements(*keywords)
        # Each word after the references, with the statement that owns it.
        owners, positions = spans(firsts[statements], tokens.ends[statements] - firsts[statements])
        owners, codes = statements[owners], self._numbers.plain_codes(positions, probabilities)
        irregular = np.bincount(owners[codes < 0], minlength=len(firsts)) > 0
        plain = ~irregular[owners]
        numbers = [(owners[plain], codes[plain], positions[plain])]
        shorthands: dict[int, Rules] = {}
        for statement in np.flatnonzero(irregular).tolist():
            first, last = int(firsts[statement]), int(tokens.ends[statement])
            word = tokens.word(first).lower().rstrip(",;") if last == first + 1 else ""
            if probabilities and word in SHORTHANDS and self._statements.free[statement].any():
                shorthands[statement] = self._shorthand(word, statement)
            else:
                codes, positions = self._numbers.codes_between(first, last, probabilities)
                numbers.append((np.full(len(codes), statement), codes, positions))
        spelled = statements[~np.isin(statements, list(shorthands))]
        sources, rules = self._spelled_out(spelled, *map(np.concatenate, zip(*numbers, strict=True)))
        others = (np.full(len(part.codes), statement) for statement, part in shorthands.items())
        order = np.argsort(np.concatenate([sources, *others]), kind="stable")
        return Rules.join([rules, *shorthands.values()], order)

    def _spelled_out(
        self, statements: Indices, owners: Indices, codes: Indices, positions: Indices
    ) -> tuple[Indices, Rules]:
        """The statement that each rule comes from, and the rules of these statements.

        The other arguments hold each number's statement, code and token, grouped by the statement.
        A row or a matrix is first cleared by one rule, so that its zeros need none.
        """
        tokens, free, sizes = self._tokens, self._statements.free, self._statements.sizes
        blocks = statements[free[statements].any(axis=1)]
        counts = np.bincount(owners, minlength=len(free))
        self._require_counts(statements, blocks, counts)
        # Each number's place among those of its statement.
        begins = np.flatnonzero(np.diff(owners, prepend=-1))
        _, offsets = spans(np.zeros_like(begins), counts[owners[begins]])
        kept = (codes > 0) | ~np.isin(owners, blocks)
        owners, offsets = owners[kept], offsets[kept]
        sources = np.concatenate([blocks, owners])
        patterns = self._statements.patterns[sources]
        cells = patterns[len(blocks) :]
        # That place is an index on the free axes, of which the last changes fastest.
        for axis in np.flatnonzero(free[blocks].any(axis=0))[::-1]:
            running = np.flatnonzero(free[owners, axis])
            offsets[running], cells[running, axis] = np.divmod(offsets[running], sizes[axis])
        lines = tokens.lines[np.concatenate([tokens.heads[blocks], positions[kept]])]
        return sources, Rules(patterns, np.concatenate([np.zeros_like(blocks), codes[kept]]), lines)

    def _require_counts(self, statements: Indices, blocks: Indices, counts: Indices) -> None:
        """Refuse the first statement that has not one number for each of its cells. `blocks` have several."""
        tokens, free, sizes = self._tokens, self._statements.free, self._statements.sizes
        wanted = np.ones(len(free), dtype=np.int64)
        wanted[blocks] = np.where(free[blocks], sizes, 1).prod(axis=1)
        for statement in statements[(counts != wanted)[statements]][:1].tolist():
            shape = " x ".join(map(str, sizes[free[statement]]))
            advice = self._numbers.advice(self._statements.firsts[statement], tokens.ends[statement])
            reason = f"needs {f'{shape} numbers' if shape else 'one number'}, but has {counts[statement]:,}"
            tokens.fail(
                tokens.heads[statement], f"{excerpt(self._statements.text(statement))} {reason}{advice}"
            )

    def _shorthand(self, word: str, statement: int) -> Rules:
        """A rule that fills the block, then one for each cell that differs from that."""
        pattern, first = self._statements.patterns[statement], self._statements.firsts[statement]
        axis = int(np.flatnonzero(self._statements.free[statement])[-1])
        width = int(self._statements.sizes[axis])
        # `cells` holds, for some axes, the index of each cell that differs, and `codes` holds its number.
        fill, cells, codes = 0, {}, self.start.codes[:0]
        if word == "uniform":
            fill = self._table.exact(fmpq(1, width))
        elif word == "reset" and axis == NEW_STATE_AXIS:
            cells, codes = {axis: self.start.columns}, self.start.codes
        elif word == "identity" and width == len(self._preamble.states):
            diagonal = np.arange(width) if pattern[axis - 1] == ANY else pattern[axis - 1 : axis]
            cells, codes = {axis - 1: diagonal, axis: diagonal}, np.full(len(diagonal), self._table.one)
        else:
            reason = "is only for T" if word == "reset" else "needs as many observations as states"
            self._tokens.fail(first, f"{word!r} {reason}")
        self._shorthand_entries += len(codes)
        limits.require(self._shorthand_entries, limits.TABLE_ENTRIES, "entries set by identity and reset")
        patterns = np.repeat(pattern[None], len(codes) + 1, axis=0)
        for column, indices in cells.items():
            patterns[1:, column] = indices
        return Rules(patterns, np.append(fill, codes), np.full(len(patterns), self._tokens.lines[first]))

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
                codes, _ = self._numbers.codes_between(first, last, are_probabilities=True)
                if len(codes) != len(states):
                    found = f"but has {len(codes):,}{self._numbers.advice(first, last)}"
                    tokens.fail(first, f"the start needs {len(states):,} probabilities, {found}")
                return line, codes, []
        return line, None, [(name, first) for name in names]

    def _start(self, codes: Indices | None, listed: list[int]) -> Cells:
        """The start with these probabilities or, if there are none, uniform on or off the listed states."""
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
