"""The declarations of a .POMDP file, such as `states: a b`, and references to what they declare.

A *token* is a word or a colon. A *position* is a token's index in the file, which gives an error its line.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
from flint import fmpq

from exactpsr.builders.numbers.numerals import is_index, is_number, read_index
from exactpsr.builders.numbers.python_values import to_discount
from exactpsr.builders.parameters import declare
from exactpsr.errors import ModelError
from exactpsr.formats.cassandra.tokens import START_LIKE, Tokens
from exactpsr.model.alphabet import clean_names, excerpt, numbered, some
from exactpsr.model.rewards import ANY
from exactpsr.model.system import Parameter, require_sizes

# `p`, `p in [0, 1]` or `p [0, 1]`, and the separators after it.
_PARAMETER = re.compile(r"([^\s,;\[\]]++)\s*+(?:(?:in\s*)?\[([^,\]]*),([^,\]]*)\]|(?!in\b|\[))[\s,;]*")
# A line such as `values cost` or `discount 0.9` is a declaration that has lost its colon.
_DECLARATIONS = ("discount", "values", "states", "actions", "observations", "start")
# The words, other than numbers, that can follow one of those keywords as its value.
_SETTINGS = ("uniform", "include", "exclude", "reward", "cost")
_BRACKET = re.compile(r"[(\[{<]")


class Reference(NamedTuple):
    """A word that refers to a state, action or observation, and the position of its token."""

    word: str
    position: int


class Items:
    """The states, actions or observations, as `kind` says. A reference is a name, an index, or `*`."""

    def __init__(self, kind: str, names: Sequence[str]) -> None:
        self.kind = kind
        self.names = clean_names(names, kind)
        # The index of each name.
        self.positions = {name: index for index, name in enumerate(names)}
        if "*" in self.positions:
            raise ModelError(f"* means every {kind}, so it cannot be a name")

    def __len__(self) -> int:
        return len(self.names)

    def as_index(self, word: str) -> int | None:
        """The word as an index, or None if it is not one that is in range."""
        return index if is_index(word) and (index := read_index(word)) < len(self) else None

    def accepts(self, word: str) -> bool:
        """Whether the word can refer to these items."""
        return word == "*" or word in self.positions or self.as_index(word) is not None

    def resolve(self, references: Sequence[Reference], tokens: Tokens) -> list[int]:
        """The index that each reference stands for, or `ANY` for a `*`. Pass all the file's at once.

        With `states: 1 2 3`, a 1 may name the first state or be the index of the second. A 3 elsewhere in
        the file shows that its numbers are names, and a 0 that they are indices. With both or neither, the
        1 is refused.
        """
        # For each whole number among the words, the index that it would be, or None if that is out of range.
        index_of = {word: self.as_index(word) for word, _ in references if is_index(word)}
        some_are_names = None in index_of.values()
        some_are_indices = any(word not in self.positions for word in index_of)
        indices = []
        for word, position in references:
            by_name, by_index = self.positions.get(word), index_of.get(word)
            if by_name is None and by_index is None and word != "*":
                self._refuse(word, position, tokens)
            if by_name is None or by_index is None or by_name == by_index:
                # The word has only one meaning.
                indices.append(next(each for each in (by_name, by_index, ANY) if each is not None))
            elif some_are_names != some_are_indices:
                indices.append(by_name if some_are_names else by_index)
            else:
                doubt = f"{word} may be a name or the index of the {self.kind} {self.names[by_index]!r}"
                tokens.fail(position, f"{doubt}: begin the names with a letter")
        return indices

    def _refuse(self, word: str, position: int, tokens: Tokens) -> NoReturn:
        """Refuse a word that refers to none of the items."""
        if is_index(word):
            tokens.fail(
                position, f"{self.kind} index {word:.20} is out of range: they run to {len(self) - 1}"
            )
        alike = [name for name in self.names if name.lower() == word.lower()]
        advice = f"did you mean {alike[0]!r}? Case matters" if alike else f"they are {some(self.names)}"
        tokens.fail(position, f"{excerpt(word)} is not a declared {self.kind}; {advice}")


class Preamble:
    """What a file declares. Of a repeated declaration the last counts, as in pomdp-solve."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self.is_mdp = not len(tokens.statements("observations"))
        self.states: Items = self._items("state")
        self.actions = self._items("action")
        self.observations = self.states if self.is_mdp else self._items("observation")
        require_sizes(len(self.states), len(self.actions), len(self.observations))
        self.discount = self._discount()
        self.has_costs = self._has_costs()
        self.parameters = self._parameters()

    def _declaration(self, keyword: str) -> tuple[int, list[str]] | None:
        """Where the words of this declaration begin, and the words. None if the file lacks it."""
        statements = self._tokens.statements(keyword)
        return self._tokens.body(int(statements[-1])) if len(statements) else None

    def _items(self, kind: str) -> Items:
        """The states, actions or observations, from a count or a list of names."""
        declaration = self._declaration(f"{kind}s")
        if declaration is None:
            raise ModelError(f"line {self._tokens.last_line}: the file ends without a line for '{kind}s:'")
        position, words = declaration
        names = listed_names(words)
        counted = len(names) == 1 and is_index(names[0])
        self._refuse_stray_lines(kind, position, words)
        with self._tokens.at(position):
            size = read_index(names[0]) if counted else len(names)
            # A huge count is refused before any names are made for it.
            require_sizes(*(size if kind == other else 1 for other in ("state", "action", "observation")))
            return Items(kind, numbered(size) if counted else names)

    def _refuse_stray_lines(self, kind: str, first: int, words: Sequence[str]) -> None:
        """Refuse a statement that has lost its colon, and so would pass for further names of this list.

        If `discount 0.9` follows `states: a b`, there would seem to be four states. But a list may run over
        several lines, and a keyword may be a name. So the first word of each further line is judged by what
        follows it. The list's `words` begin at the token `first`.
        """
        tokens = self._tokens
        # `place` is the index in `words` of each word that begins a new line.
        for place in (np.flatnonzero(np.diff(tokens.lines[first : first + len(words)])) + 1).tolist():
            word, position = words[place], first + place
            # A count such as `states: 3` takes no further words, unless all are numbers and so are names.
            if place == 1 and is_index(words[0]) and not all(map(is_index, listed_names(words))):
                tokens.fail(position, f"{excerpt(word)} follows the number of {kind}s")
            # A keyword is a statement if a value follows it, as in `values cost` or `actions go stay`.
            following = words[place + 1] if place + 1 < len(words) else ""
            line_goes_on = (
                position + 1 < len(tokens.lines) and tokens.lines[position + 1] == tokens.lines[position]
            )
            is_setting = is_number(following) or following.lower() in _SETTINGS
            begins_list = word.lower() in ("states", "actions", "observations") and line_goes_on
            if begins_list or (word.lower() in _DECLARATIONS and is_setting):
                tokens.fail(position, f"{excerpt(word)} needs a colon after it")
            # The start of another dialect: `init_state wet`, `start = wet`, or `initial` before `start:`.
            names_state = kind != "state" and line_goes_on and following in self.states.positions
            assigns = "=" in word or following.startswith("=")
            qualifies_next = not following and line_goes_on
            if START_LIKE.fullmatch(word) and (names_state or assigns or qualifies_next or is_setting):
                tokens.refuse_hidden_start(position)

    def _discount(self) -> fmpq | None:
        declaration = self._declaration("discount")
        if declaration is None:
            return None
        position, words = declaration
        with self._tokens.at(position):
            return to_discount(" ".join(words).rstrip(",; "))

    def _has_costs(self) -> bool:
        """Whether the numbers of R are costs, to be negated."""
        position, words = self._declaration("values") or (0, ["reward"])
        meaning = " ".join(words).lower().rstrip(",; ").removesuffix("s")
        if meaning not in ("reward", "cost"):
            self._tokens.fail(position, f"values are 'reward' or 'cost', not {excerpt(' '.join(words))}")
        return meaning == "cost"

    def _parameters(self) -> tuple[Parameter, ...]:
        """The parameters of all the `parameters:` lines. One without a range runs from 0 to 1."""
        parameters: tuple[Parameter, ...] = ()
        for statement in self._tokens.statements("parameters").tolist():
            position, words = self._tokens.body(statement)
            text, place = " ".join(words), 0
            with self._tokens.at(position):
                while place < len(text):
                    match = _PARAMETER.match(text, place)
                    if match is None:
                        raise ModelError(f"a parameter is written 'p in [0, 1]', not {excerpt(text[place:])}")
                    name, low, high = match.groups()
                    parameters = declare([*parameters, (name, 0, 1) if low is None else (name, low, high)])
                    place = match.end()
        return parameters


def listed_names(words: Sequence[str]) -> list[str]:
    """The names in a list, without the commas between them.

    `a, b` and `a,b` are two names each. A comma is part of the name in `(0,1)`, and in `0,0 0,1`.
    """
    if len(words) == 1 and not _BRACKET.search(words[0]):
        words = words[0].split(",")
    return [name for word in words if (name := word.rstrip(",;"))]
