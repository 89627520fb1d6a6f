"""The numbers in a .POMDP file's statements, as *codes*: indices into the table `policy.numbers`.

The `policy` is the `RowPolicy` that will judge the rows. A *position* is an index into the file's tokens.

Nearly every number is one word, and `plain_codes` reads those for a whole file at once. `codes_between` reads
the rest, one statement at a time: lists such as `[0.5, 0.5]`, `- 5`, and expressions such as `1 - p`.
"""

import re
from collections.abc import Sequence

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.builders.numbers.expressions import named
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.builders.parameters import variables_of
from exactpsr.errors import ExactPSRError
from exactpsr.formats.cassandra.tokens import Tokens
from exactpsr.model.system import Parameter

NOT_PLAIN = -1
_LIST_PUNCTUATION = re.compile(r"[,;\[\]]")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+")
_OPERATORS = tuple("+-−*×/^")


class NumeralReader:
    """Gives each distinct text one code, whichever statements it occurs in."""

    def __init__(self, tokens: Tokens, policy: RowPolicy, parameters: Sequence[Parameter]) -> None:
        self._tokens, self._policy = tokens, policy
        # Looks up a parameter in an expression. Only a file that has parameters may hold expressions.
        self._atom = named(variables_of(parameters)) if parameters else None

    def plain_codes(self, positions: Indices, are_probabilities: bool) -> Indices:
        """The code of the word at each position, or `NOT_PLAIN` if `codes_between` must read or refuse it."""
        code_of_word = np.full(len(self._tokens.vocabulary), NOT_PLAIN)
        for word, _ in self._tokens.distinct(positions):
            try:
                code = self._policy.numbers.read(self._tokens.vocabulary[word])
            except ExactPSRError:
                continue
            if not are_probabilities or self._policy.is_probability(code):
                code_of_word[word] = code
        codes: Indices = code_of_word[self._tokens.ids[positions]]
        return codes

    def codes_between(self, first: int, end: int, are_probabilities: bool) -> tuple[Indices, Indices]:
        """The codes of the numbers in the tokens from `first` up to `end`, and the position of each."""
        codes, positions = [], []
        for text, position in self._number_texts(first, end):
            with self._tokens.at(position):
                codes.append(self._policy.numbers.read(text, self._atom))
            if are_probabilities and not self._policy.is_probability(codes[-1]):
                reason = f"{text:.40} is not a probability: it lies outside [0, 1]"
                self._tokens.fail(position, reason + self.advice(position, position + 1))
            positions.append(position)
        return np.array(codes, dtype=np.int64), np.array(positions, dtype=np.int64)

    def advice(self, first: int, end: int) -> str:
        """The end of a message about these tokens, if one of them looks like `0,5`."""
        has_commas = any(map(_DECIMAL_COMMA.fullmatch, self._tokens.words(first, end)))
        return " (a comma separates numbers: write decimals with a point)" if has_commas else ""

    def _number_texts(self, first: int, end: int) -> list[tuple[str, int]]:
        """The text of each number in these tokens, with the position at which it begins.

        Words are split at commas. A part joins the one before it inside parentheses and around an operator,
        so that `1 - p 0.5,0.5` gives `1 - p`, `0.5` and `0.5`. Without parameters, `1 - 5` is 1 and -5.
        """
        groups: list[tuple[list[str], int]] = []
        open_parentheses, follows_operator = 0, False
        for position, word in enumerate(self._tokens.words(first, end), first):
            for part in filter(None, _LIST_PUNCTUATION.split(word)):
                is_infix = part == "/" or (self._atom is not None and part in _OPERATORS)
                if groups and (open_parentheses > 0 or follows_operator or is_infix):
                    groups[-1][0].append(part)
                else:
                    groups.append(([part], position))
                open_parentheses += part.count("(") - part.count(")")
                follows_operator = part.endswith(_OPERATORS)
        separator = " " if self._atom else ""
        return [(separator.join(parts), position) for parts, position in groups]
