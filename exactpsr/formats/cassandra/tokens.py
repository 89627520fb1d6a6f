"""A .POMDP file as an array of tokens, cut into statements.

A *token* is a word or a colon. A file may have millions, of which few differ. So each distinct word gets a
number, and the work is done on arrays of those numbers, with no Python loop over the tokens.
"""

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
# `start include:` and `start exclude:` have the last two keywords, which must follow the word `start`.
_FIRST_QUALIFIER = KEYWORDS.index("include")
_KEYWORD_NUMBERS = {keyword.lower(): number for number, keyword in enumerate(KEYWORDS)}
# What other dialects call the start.
START_LIKE = re.compile(r"(start|init|initial)([_-]?(state|belief|dist[a-z]*))?(=.*)?", re.IGNORECASE)
# The numbers of two special words.
_LINE_END, _COLON = 0, 1
_COMMENT = re.compile(r"#[^\n]*")
# A wildcard that is written against its number, as in `R: * : * : * : *-5`.
_STAR_BEFORE_NUMBER = re.compile(r"\*(?<![^\s:]\*)(?=[-+.0-9])")
# A word takes some 50 bytes as a string and 4 as a number, so the text is split a piece at a time.
_PIECE = re.compile(r".{1,200000}\S*", re.DOTALL)
# How alike an unknown keyword and a known one must be for a suggestion: about three letters in four.
_MIN_LIKENESS = 0.75


class Tokens:
    """The token at the *position* `i` is `vocabulary[ids[i]]`, on the line `lines[i]`.

    Line ends mean nothing in this format, so a statement's *head* is any word that has a colon after it and
    none before it. Statement `k` has the keyword `KEYWORDS[keywords[k]]` at the position `heads[k]`, then
    `colons[k]` pairs of a colon and a word, then further words up to `ends[k]`. So `T : go : a 0.5 0.5` has
    two such pairs and two further words.
    """

    def __init__(self, text: str) -> None:
        words, self.ids, self.lines = _split(text)
        self.vocabulary = exact_words(words, text)
        colons = np.flatnonzero(self.ids == _COLON)
        if not len(colons):
            raise ModelError("line 1: this is not a model: a .POMDP file has lines such as 'states: 2'")
        words_before = np.diff(colons, prepend=-1) - 1
        if not words_before.all():
            self.fail(int(colons[np.argmin(words_before)]), "a colon has no word before it")
        # A colon that comes one word after another continues that one's statement, and any other opens one.
        opening = np.flatnonzero(np.append(True, words_before[1:] != 1))
        self.heads = colons[opening] - 1
        self.colons = np.diff(opening, append=len(colons))
        self.keywords = self._keywords()
        # Where each statement begins: `start include:` does so one word before its head.
        beginnings = self.heads - (self.keywords >= _FIRST_QUALIFIER)
        self.ends = np.append(beginnings[1:], len(self.ids))
        self.notes = (self._title_note(int(beginnings[0])),) if beginnings[0] else ()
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

    def words(self, first: int, end: int) -> list[str]:
        """The tokens from the position `first` up to `end`."""
        return [self.vocabulary[number] for number in self.ids[first:end].tolist()]

    def body(self, statement: int) -> tuple[int, list[str]]:
        """For a statement such as `states: a b`, the position after its only colon, and the words there."""
        first = int(self.heads[statement]) + 2
        if self.colons[statement] > 1:
            # If the next word is on a new line, it is likely the next keyword, after an empty declaration.
            if self.lines[first] > self.lines[first - 1]:
                self.fail(first - 1, f"nothing follows '{self.word(first - 2)}:'")
            self.fail(first, f"unexpected colon after {excerpt(self.word(first))}")
        return first, self.words(first, int(self.ends[statement]))

    def distinct(self, positions: Indices) -> Iterator[tuple[int, int]]:
        """The distinct words at these ascending positions, as their numbers with their first positions.

        They come in the file's order, so that of several faults the first is reported.
        """
        firsts = np.full(len(self.vocabulary), -1)
        # Of several assignments to one item the last counts, so they are made backwards.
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
        """Each statement's place in `KEYWORDS`. A head that is no keyword is refused."""
        keyword_of_word = np.zeros(len(self.vocabulary), dtype=np.int64)
        for word, position in self.distinct(self.heads):
            if self.vocabulary[word].lower() not in _KEYWORD_NUMBERS:
                self._refuse_keyword(position)
            keyword_of_word[word] = _KEYWORD_NUMBERS[self.vocabulary[word].lower()]
        keywords = keyword_of_word[self.ids[self.heads]]
        for head in self.heads[keywords >= _FIRST_QUALIFIER].tolist():
            if head == 0 or self.word(head - 1).lower() != "start":
                self._refuse_keyword(head)
        return keywords

    def _refuse_keyword(self, position: int) -> NoReturn:
        """Refuse the words from the beginning of a line to this position, with a guess at what was meant."""
        from difflib import get_close_matches

        words = self.words(int(np.searchsorted(self.lines, self.lines[position])), position + 1)
        if ":" in words:
            self.fail(position, f"unexpected colon after {excerpt(words[-1])}: is an earlier one missing?")
        known = [*KEYWORDS[:_FIRST_QUALIFIER], "start include", "start exclude"]
        close = get_close_matches(f"{' '.join(words).lower():.40}", known, n=1, cutoff=_MIN_LIKENESS)
        advice = f"did you mean '{close[0]}:'?" if close else "a comment begins with #"
        self.fail(position, f"unknown keyword {excerpt(' '.join(words))}; {advice}")

    def _title_note(self, end: int) -> str:
        """The note that the tokens before the first statement, which begins at `end`, are a title.

        They are refused if they may be a statement that has lost its colon or its keyword.
        """
        if self.lines[end - 1] == self.lines[end]:
            self._refuse_keyword(int(self.heads[0]))
        line_beginnings = np.flatnonzero(np.diff(self.lines[:end], prepend=0))
        for position in line_beginnings.tolist():
            if self.word(position).lower() in _KEYWORD_NUMBERS:
                self.fail(position, f"{excerpt(self.word(position))} needs a colon after it")
            if START_LIKE.fullmatch(self.word(position)):
                self.refuse_hidden_start(position)
        words = self.words(0, end)
        if all(map(is_number, words)):
            self.fail(0, "these numbers have no keyword before them; a comment begins with #")
        return f"the text above line {self.lines[end]}, {excerpt(' '.join(words))}, was taken for a title"

    def refuse_hidden_start(self, position: int) -> NoReturn:
        """Refuse a start in another spelling: skipping it would make the start uniform in silence."""
        self.fail(position, f"{excerpt(self.word(position))} looks like the start, which is written 'start:'")


def _split(text: str) -> tuple[list[str], Indices, Indices]:
    """The distinct words of the text, then each token's number among them, and its line."""
    # UTF-16 has a zero byte in each character. A comment may hold any bytes, so it shows only at the start.
    uncommented = _COMMENT.sub("", text)
    if "\0" in text[:4] or "\0" in uncommented:
        raise ModelError("line 1: this is not UTF-8 text; if it is a model, save it as UTF-8")
    # Old DOS editors end a file with Ctrl-Z. With the comments gone, # is free to mark the line ends.
    spaced = (
        _STAR_BEFORE_NUMBER.sub("* ", uncommented.rstrip("\x1a")).replace("\n", " # ").replace(":", " : ")
    )
    # A word that has not been seen gets the next number.
    numbers = defaultdict(count(2).__next__, {"#": _LINE_END, ":": _COLON})
    pieces = (piece[0].split() for piece in _PIECE.finditer(spaced + " "))
    ids = np.concatenate([np.fromiter(map(numbers.__getitem__, words), np.int32) for words in pieces])
    is_token = ids != _LINE_END
    return list(numbers), ids[is_token], np.cumsum(~is_token, dtype=np.int32)[is_token] + 1
