"""The numbers that follow a statement's head, as codes."""

import re
from collections.abc import Sequence

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.builders.numbers.expressions import evaluate, named
from exactpsr.builders.numbers.numerals import Numeral, read_numeral
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.builders.parameters import variables_of
from exactpsr.errors import ModelError
from exactpsr.formats.cassandra.tokens import Tokens
from exactpsr.model.alphabet import excerpt
from exactpsr.model.system import Parameter

_LIST_PUNCTUATION = re.compile(r"[,;\[\]]")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+")
_OPERATORS = tuple("+-−*×/^")


class NumeralReader:
    """Reads each distinct word once, whichever statements it occurs in."""

    def __init__(self, tokens: Tokens, policy: RowPolicy, parameters: Sequence[Parameter]) -> None:
        self._tokens, self._policy = tokens, policy
        self._atom = named(variables_of(parameters)) if parameters else None
        self._codes: dict[str, int] = {}

    def single(self, positions: Indices, probabilities: bool) -> Indices:
        """The code of the word at each position, or -1 where it takes `run` to read or refuse it."""
        known = np.full(len(self._tokens.vocabulary), -1)
        for word, position in self._tokens.distinct(positions):
            text = self._tokens.vocabulary[word]
            known[word] = self._code(text, position, probabilities, plain_only=True)
        codes: Indices = known[self._tokens.ids[positions]]
        return codes

    def run(self, first: int, last: int, probabilities: bool) -> tuple[Indices, Indices]:
        """The codes of the numbers in these tokens, and the position of each."""
        items = self._regroup(first, last)
        found = [(self._code(text, position, probabilities), position) for text, position in items]
        codes, positions = np.array(found, dtype=np.int64).reshape(-1, 2).T
        return codes, positions

    def advice(self, first: int, last: int) -> str:
        """What may be wrong with these tokens, to end a message with."""
        commas = any(map(_DECIMAL_COMMA.fullmatch, self._tokens.words(first, last)))
        return " (a comma separates numbers: write decimals with a point)" if commas else ""

    def _regroup(self, first: int, last: int) -> list[tuple[str, int]]:
        """Split at commas, and join a sign to its number and the parts of a spaced expression."""
        groups: list[tuple[list[str], int]] = []
        depth, unfinished = 0, False
        for position, word in enumerate(self._tokens.words(first, last), first):
            for part in filter(None, _LIST_PUNCTUATION.split(word)):
                infix = part == "/" or (self._atom is not None and part in _OPERATORS)
                if groups and (depth > 0 or unfinished or infix):
                    groups[-1][0].append(part)
                else:
                    groups.append(([part], position))
                depth += part.count("(") - part.count(")")
                unfinished = part.endswith(_OPERATORS)
        return [(" ".join(parts), position) for parts, position in groups]

    def _code(self, text: str, position: int, probability: bool, plain_only: bool = False) -> int:
        """The code of one number. With `plain_only`, an expression or a fault gives -1."""
        if text not in self._codes:
            with self._tokens.at(position):
                numeral = read_numeral(text if self._atom else text.replace(" ", ""))
                if numeral is None and plain_only:
                    return -1
                self._codes[text] = self._policy.numbers.add(numeral or self._expression(text))
        if probability and not self._policy.is_probability(self._codes[text]):
            if plain_only:
                return -1
            reason = f"{text:.40} is not a probability: it lies outside [0, 1]"
            self._tokens.fail(position, reason + self.advice(position, position + 1))
        return self._codes[text]

    def _expression(self, text: str) -> Numeral:
        if self._atom is None:
            raise ModelError(f"{excerpt(text)} is not a number")
        return Numeral(evaluate(text, self._atom))
