"""The T, O, OO and R statements of a .POMDP file, as rules.

Every table has four axes: the action, the state, the new state and the observation. A *rule* puts one number
in all cells that match its *pattern*, which has an index or `ANY` for each axis. Later rules win. A number is
held as a *code*, its index among the model's distinct values, and the code of zero is 0.

A statement's *references* fix its first axes, and the rest are *open*: `T: go : a` leaves the new state open.
A statement with open axes sets a *block* of cells: a row or a matrix. Its numbers are *spelled out*, or else
given by a *shorthand*: `uniform`, `identity` or `reset`.
"""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, spans
from exactpsr.builders.assembly import occurrences
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.cassandra.numbers import NOT_PLAIN, NumeralReader
from exactpsr.formats.cassandra.preamble import Preamble
from exactpsr.formats.cassandra.start import StartStatement
from exactpsr.formats.cassandra.statements import NEW_STATE_AXIS, SHORTHANDS, Statements
from exactpsr.formats.cassandra.tokens import Tokens
from exactpsr.formats.rules import Rules
from exactpsr.model.alphabet import excerpt
from exactpsr.model.rewards import ANY


class _Numbers(NamedTuple):
    """For each of some numbers: its statement, its code and its token. A statement's numbers are in order."""

    statements: Indices
    codes: Indices
    positions: Indices


class StatementTables:
    """Reads the `start`, as a table of one row, and then the `rules` of each kind of statement."""

    def __init__(self, tokens: Tokens, preamble: Preamble, policy: RowPolicy) -> None:
        self._tokens, self._state_count, self._table = tokens, len(preamble.states), policy.numbers
        self._numerals = NumeralReader(tokens, policy, preamble.parameters)
        self._shorthand_entries = 0
        start = StartStatement(tokens, preamble, self._numerals)
        self._statements = Statements(tokens, preamble, start.references)
        self.start, self.start_line = start.row(self._statements.start_states, policy.numbers), start.line

    def rules(self, *keywords: str) -> Rules:
        """The rules of the statements that have these keywords, in the file's order."""
        tokens, firsts, are_probabilities = self._tokens, self._statements.firsts, "R" not in keywords
        statements = tokens.statements(*keywords)
        # The token `positions` of all words after the references, and the statement that owns each. Those
        # that are plain numbers are read at once.
        places, positions = spans(firsts[statements], tokens.ends[statements] - firsts[statements])
        owners, codes = statements[places], self._numerals.plain_codes(positions, are_probabilities)
        irregular = np.unique(owners[codes == NOT_PLAIN])
        is_plain = ~np.isin(owners, irregular)
        numbers = [_Numbers(owners[is_plain], codes[is_plain], positions[is_plain])]
        # A statement with any other word is read by itself.
        shorthands: dict[int, Rules] = {}
        for statement in irregular.tolist():
            first, end = int(firsts[statement]), int(tokens.ends[statement])
            word = tokens.word(first).lower().rstrip(",;") if end == first + 1 else ""
            if are_probabilities and word in SHORTHANDS and self._statements.is_open[statement].any():
                shorthands[statement] = self._shorthand(word, statement)
            else:
                codes, positions = self._numerals.codes_between(first, end, are_probabilities)
                numbers.append(_Numbers(np.full(len(codes), statement), codes, positions))
        all_numbers = _Numbers(*map(np.concatenate, zip(*numbers, strict=True)))
        rules, sources = self._spelled_out(statements[~np.isin(statements, list(shorthands))], all_numbers)
        # `sources` has each rule's statement. Sorting by it restores the file's order, so the last rule wins.
        sources = np.concatenate([sources, *(np.full(len(r.codes), s) for s, r in shorthands.items())])
        return Rules.joined([rules, *shorthands.values()], axes=4).select(np.argsort(sources, kind="stable"))

    def _spelled_out(self, statements: Indices, numbers: _Numbers) -> tuple[Rules, Indices]:
        """The rules of these statements, which have these numbers, and the statement of each rule.

        First comes a rule that clears each block, so that the many zeros in a matrix need none.
        """
        is_open, sizes = self._statements.is_open, self._statements.sizes
        self._require_counts(statements, numbers)
        blocks = statements[is_open[statements].any(axis=1)]
        is_needed = (numbers.codes > 0) | ~np.isin(numbers.statements, blocks)
        # Each number's statement, and its place among the numbers of that statement.
        owners, places = numbers.statements[is_needed], occurrences(numbers.statements)[is_needed]
        # The place is an index on the open axes, of which the last changes fastest.
        cells = self._statements.patterns[owners]
        for axis in reversed(range(len(sizes))):
            running = np.flatnonzero(is_open[owners, axis])
            places[running], cells[running, axis] = np.divmod(places[running], sizes[axis])
        rules = Rules(
            patterns=np.concatenate([self._statements.patterns[blocks], cells]),
            codes=np.concatenate([np.zeros_like(blocks), numbers.codes[is_needed]]),
            lines=self._tokens.lines[np.append(self._tokens.heads[blocks], numbers.positions[is_needed])],
        )
        return rules, np.concatenate([blocks, owners])

    def _require_counts(self, statements: Indices, numbers: _Numbers) -> None:
        """Refuse the first of the statements that has not one number for each of its cells."""
        tokens, is_open, sizes = self._tokens, self._statements.is_open, self._statements.sizes
        counts = np.bincount(numbers.statements, minlength=len(is_open))
        wrong = statements[counts[statements] != np.where(is_open[statements], sizes, 1).prod(axis=1)]
        if len(wrong):
            statement = wrong[0]
            shape = " x ".join(map(str, sizes[is_open[statement]]))
            head, wanted = (
                excerpt(self._statements.text(statement)),
                f"{shape} numbers" if shape else "one number",
            )
            advice = self._numerals.advice(self._statements.firsts[statement], tokens.ends[statement])
            tokens.fail(
                tokens.heads[statement], f"{head} needs {wanted}, but has {counts[statement]:,}{advice}"
            )

    def _shorthand(self, word: str, statement: int) -> Rules:
        """The rules of a block that is given by a shorthand. `reset` makes each row the start."""
        pattern, position = self._statements.patterns[statement], self._statements.firsts[statement]
        # The axis along a row is the last that is open, and a square matrix has its rows on the one before.
        axis = int(np.flatnonzero(self._statements.is_open[statement])[-1])
        width, line = int(self._statements.sizes[axis]), self._tokens.lines[position]
        if word == "uniform":
            return Rules.of_block(pattern, self._table.exact(fmpq(1, width)), {}, [], line)
        if word == "reset" and axis == NEW_STATE_AXIS:
            cells, codes = {axis: self.start.columns}, self.start.codes
        elif word == "identity" and width == self._state_count:
            diagonal = np.arange(width) if pattern[axis - 1] == ANY else pattern[[axis - 1]]
            cells, codes = {axis - 1: diagonal, axis: diagonal}, np.full(len(diagonal), self._table.one)
        else:
            reason = "is only for T" if word == "reset" else "needs as many observations as states"
            self._tokens.fail(position, f"{word!r} {reason}")
        self._shorthand_entries += len(codes)
        limits.require(self._shorthand_entries, limits.TABLE_ENTRIES, "entries set by identity and reset")
        return Rules.of_block(pattern, 0, cells, codes, line)
