"""The start of a .POMDP file: a probability for each state, or a list of states to be uniform over.

Probabilities are held as *codes*: indices into the file's `NumberTable`, in which zero has the code 0. A
*reference* is a word that names a state, with the position of its token in the file.
"""

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import Indices
from exactpsr.builders.assembly import Cells
from exactpsr.builders.numbers.numerals import is_index, is_number
from exactpsr.builders.numbers.table import NumberTable
from exactpsr.formats.cassandra.numbers import NumeralReader
from exactpsr.formats.cassandra.preamble import Preamble, Reference, listed_names
from exactpsr.formats.cassandra.tokens import Tokens
from exactpsr.model.rewards import ANY


class StartStatement:
    """`start:`, `start include:` or `start exclude:`. A file without one starts uniformly.

    It holds either the `codes` of its probabilities, or else the `references` to the states that it lists.
    Those are resolved later, with the rest of the file's.
    """

    def __init__(self, tokens: Tokens, preamble: Preamble, numerals: NumeralReader) -> None:
        self._preamble, self._excludes = preamble, len(tokens.statements("exclude")) > 0
        # Without a statement, the start lists `*`, which is all states.
        self.line, self.references = 1, [Reference("*", 0)]
        self.codes: Indices | None = None
        statements = tokens.statements("start", "include", "exclude")
        if not len(statements):
            return
        if len(statements) > 1:
            tokens.fail(int(tokens.heads[statements[1]]), "the start is given a second time")
        # `first` is the position of the token after the colon, and `words` are the tokens from there on.
        first, words = tokens.body(int(statements[0]))
        self.line, states = int(tokens.lines[first]), preamble.states
        # Commas between states are dropped, unless they are part of the states' names.
        names = words if all(word in states.positions for word in words) else listed_names(words)
        # `include` and `exclude` always list states. A plain `start:` may also have `uniform`, which means
        # all states unless one has that name, or else probabilities.
        is_plain_start = len(tokens.statements("start")) > 0
        if is_plain_start and len(names) == 1 and names[0].lower() == "uniform":
            names = names if names[0] in states.positions else ["*"]
        if not is_plain_start or self._are_states(names):
            self.references = [Reference(name, first) for name in names]
            return
        self.references, end = [], first + len(words)
        self.codes, _ = numerals.codes_between(first, end, are_probabilities=True)
        if len(self.codes) != len(states):
            found = f"but has {len(self.codes):,}{numerals.advice(first, end)}"
            tokens.fail(first, f"the start needs {len(states):,} probabilities, {found}")

    def row(self, listed: list[int], numbers: NumberTable) -> Cells:
        """The start as a table of one row, with the code of each non-zero probability.

        `listed` has the index of the state that each of `references` names, or `ANY` for `*`.
        """
        codes = self.codes
        if codes is None:
            is_listed = np.full(len(self._preamble.states), ANY in listed)
            is_listed[listed] = True
            is_chosen = ~is_listed if self._excludes else is_listed
            # If no state is left, the row is empty, and is refused for its sum.
            codes = np.where(is_chosen, numbers.exact(fmpq(1, int(is_chosen.sum()) or 1)), 0)
        columns = np.flatnonzero(codes)
        return Cells(np.zeros_like(columns), columns, codes[columns])

    def _are_states(self, words: list[str]) -> bool:
        """Whether the words after `start:` are states, and not probabilities.

        `0 1` could be either, and is probabilities. A lone `1` is an index, unless there is only one state.
        """
        states = self._preamble.states
        if len(words) == 1 and is_index(words[0]):
            return len(states) > 1 or words[0] != "1"
        if all(map(states.accepts, words)):
            return len(words) == 1 or not all(map(is_number, words))
        # Some word is no state. Words that all begin with a letter are still taken for states, so that the
        # error is about a misspelt name. In a file with parameters they may be probabilities, such as `p`.
        return not self._preamble.parameters and all(word[0].isalpha() for word in words)
