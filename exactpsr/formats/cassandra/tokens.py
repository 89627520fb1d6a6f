"""A .POMDP file as an array of word numbers, cut into statements. Large files never meet a Python loop."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import count
from typing import NoReturn

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.builders.numbers.numerals import is_number
from exactpsr.errors import ModelError, located
from exactpsr.formats.cassandra.decimals import exact_words
from exactpsr.model.alphabet import excerpt

KEYWORDS = (
    *("T", "O", "OO", "R"),
    *("discount", "values", "states", "actions", "observations", "parameters"),
    *("start", "include", "exclude"),
)
_KEYWORD_NUMBERS = {keyword.lower(): number for number, keyword in enumerate(KEYWORDS)}
START_LIKE = re.compile(r"(start|init|initial)([_-]?(state|belief|dist[a-z]*))?(=.*)?", re.IGNORECASE)
_LINE_END, _COLON = 0, 1
_COMMENT = re.compile(r"#[^\n]*")
_STAR_BEFORE_NUMBER = re.compile(r"\*(?<![^\s:]\*)(?=[-+.0-9])")
# Splitting a piece at a time bounds the memory that short-lived strings take.
_PIECE = re.compile(r".{1,200000}\S*", re.DOTALL)


class Tokens:
    """Token `i` is `vocabulary[ids[i]]`, on line `lines[i]`.

    Line ends mean nothing in this format, so a statement's head is any word that has a colon after it and
    none before it. Statement `k` has the keyword `KEYWORDS[keywords[k]]` at `heads[k]`, then `colons[k]`
    pairs of a colon and a word, then further words up to `ends[k]`.
    """

    def __init__(self, text: str) -> None:
        words, self.ids, self.lines = _split(text)
        self.vocabulary = exact_words(words, text)
        colons = np.flatnonzero(self.ids == _COLON)
        if not len(colons):
            raise ModelError("line 1: this is not a model: a .POMDP file has lines such as 'states: 2'")
        gaps = np.diff(colons, prepend=-1)
        if (gaps == 1).any():
            self.fail(int(colons[np.argmax(gaps == 1)]), "a colon has no word before it")
        # A colon that comes one word after another continues that one's statement, and any other opens one.
        opening = np.flatnonzero(np.append(True, gaps[1:] != 2))
        self.heads = colons[opening] - 1
        self.colons = np.diff(opening, append=len(colons))
        self.ends = np.append(self.heads[1:], len(self.ids))
        self.keywords = self._keywords()
        self.notes = self._title()
        if colons[-1] == len(self.ids) - 1:
            self.fail(int(colons[-1]), "the file ends after a colon")

    @property
    def last_line(self) -> int:
        return int(self.lines[-1])

    def statements(self, *keywords: str) -> Indices:
        """The indices of the statements that have one of these keywords."""
        return np.flatnonzero(np.array([keyword in keywords for keyword in KEYWORDS])[self.keywords])

    def word(self, position: int) -> str:
        return self.vocabulary[int(self.ids[position])]

    def words(self, first: int, last: int) -> list[str]:
        return [self.vocabulary[number] for number in self.ids[first:last].tolist()]

    def body(self, statement: int) -> tuple[int, list[str]]:
        """Where the words of a statement with one colon begin, and the words."""
        first = int(self.heads[statement]) + 2
        if self.colons[statement] > 1:
            if self.lines[first] > self.lines[first - 1]:
                self.fail(first - 1, f"nothing follows '{self.word(first - 2)}:'")
            self.fail(first, f"unexpected colon after {excerpt(self.word(first))}")
        return first, self.words(first, int(self.ends[statement]))

    def distinct(self, positions: Indices) -> Iterator[tuple[int, int]]:
        """Each distinct word number at these ascending positions with its first position, in that order."""
        firsts = np.full(len(self.vocabulary), -1)
        firsts[self.ids[positions[::-1]]] = positions[::-1]
        places = np.sort(firsts[firsts >= 0])
        return zip(self.ids[places].tolist(), places.tolist(), strict=True)

    def fail(self, position: int, reason: str) -> NoReturn:
        """Raise an error at the line of this token."""
        raise ModelError(f"line {self.lines[position]}: {reason}")

    def at(self, position: int) -> AbstractContextManager[None]:
        """Give the line of this token to any error in the block."""
        return located(f"line {self.lines[position]}")

    def _keywords(self) -> Indices:
        """Each statement's place in `KEYWORDS`. In `start include`, both words are the keyword."""
        numbers = np.zeros(len(self.vocabulary), dtype=np.int64)
        for word, position in self.distinct(self.heads):
            if self.vocabulary[word].lower() not in _KEYWORD_NUMBERS:
                self._refuse_keyword(position)
            numbers[word] = _KEYWORD_NUMBERS[self.vocabulary[word].lower()]
        keywords = numbers[self.ids[self.heads]]
        for statement in np.flatnonzero(keywords >= KEYWORDS.index("include")).tolist():
            head = int(self.heads[statement])
            if head == 0 or self.word(head - 1).lower() != "start":
                self._refuse_keyword(head)
            if statement:
                self.ends[statement - 1] -= 1
        return keywords

    def _refuse_keyword(self, position: int) -> NoReturn:
        from difflib import get_close_matches

        line = self.words(int(np.searchsorted(self.lines, self.lines[position])), position + 1)
        if ":" in line:
            self.fail(position, f"unexpected colon after {excerpt(line[-1])}: is an earlier one missing?")
        known = [*KEYWORDS[:-2], "start include", "start exclude"]
        close = get_close_matches(" ".join(line).lower()[:40], known, n=1, cutoff=0.75)
        advice = f"did you mean '{close[0]}:'?" if close else "a comment begins with #"
        self.fail(position, f"unknown keyword {excerpt(' '.join(line))}; {advice}")

    def _title(self) -> tuple[str, ...]:
        """Text above the first statement is a title, unless it may be a statement that lost its colon."""
        first = int(self.heads[0]) - int(self.keywords[0] >= KEYWORDS.index("include"))
        if not first:
            return ()
        if self.lines[first - 1] == self.lines[first]:
            self._refuse_keyword(int(self.heads[0]))
        for position in np.flatnonzero(np.diff(self.lines[:first], prepend=0)).tolist():
            if self.word(position).lower() in _KEYWORD_NUMBERS:
                self.fail(position, f"{excerpt(self.word(position))} needs a colon after it")
            if START_LIKE.fullmatch(self.word(position)):
                self.refuse_hidden_start(position)
        words = self.words(0, first)
        if all(map(is_number, words)):
            self.fail(0, "these numbers have no keyword before them; a comment begins with #")
        return (
            f"the text above line {self.lines[first]}, {excerpt(' '.join(words))}, was taken for a title",
        )

    def refuse_hidden_start(self, position: int) -> NoReturn:
        """Refuse a start in another spelling: skipping it would make the start uniform in silence."""
        self.fail(position, f"{excerpt(self.word(position))} looks like the start, which is written 'start:'")


def _split(text: str) -> tuple[list[str], Indices, Indices]:
    """The distinct words of the text, then each token's number among them, and its line."""
    if "\0" in text[:4] or "\0" in (text := _COMMENT.sub("", text)):
        raise ModelError("line 1: this is not UTF-8 text; if it is a model, save it as UTF-8")
    # With the comments gone, # is free to mark the line ends. Old DOS editors end a file with Ctrl-Z.
    text = _STAR_BEFORE_NUMBER.sub("* ", text.rstrip("\x1a")).replace("\n", " # ").replace(":", " : ")
    numbers = defaultdict(count(2).__next__, {"#": _LINE_END, ":": _COLON})
    pieces = (piece[0].split() for piece in _PIECE.finditer(text + " "))
    ids = np.concatenate(
        [np.fromiter(map(numbers.__getitem__, part), np.int32, len(part)) for part in pieces]
    )
    words = ids != _LINE_END
    return list(numbers), ids[words], np.cumsum(~words, dtype=np.int32)[words] + 1
