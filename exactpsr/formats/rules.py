"""Tables stated by rules with wildcards, of which the last wins. .POMDP and POMDPX files work that way.

A table has several axes, such as the action, the state and the new state. A *row* is an index on each axis
but the last, and its columns run along the last. A *rule* gives one number to all the cells that match its
pattern. Only rules with a non-zero number are ever expanded, so `T: * : * : * 0` costs nothing.

Numbers are held as *codes*: indices into a table of the model's values, in which the code 0 is the number 0.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, spans
from exactpsr.builders.assembly import Cells
from exactpsr.builders.numbers.printing import Role
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.errors import ModelError
from exactpsr.model.rewards import ANY, last_match, wildcard_groups


class Rules(NamedTuple):
    """Rule `i`, from line `lines[i]`, puts the code `codes[i]` in the cells that match `patterns[i]`."""

    patterns: Indices  # [rule, axis]: an index, or ANY
    codes: Indices
    lines: Indices

    @classmethod
    def of_block(
        cls, pattern: ArrayLike, fill: int, cells: Mapping[int, ArrayLike], codes: ArrayLike, line: int
    ) -> Rules:
        """A rule that puts the code `fill` in all that matches `pattern`, and then one for each exception.

        The exceptions have the `codes`. `cells` maps an axis to their indices on it, which replace those of
        `pattern`. So the pattern (0, 3, ANY) with the cells `{2: [1, 4]}` gives a rule for that whole row,
        and then rules for (0, 3, 1) and (0, 3, 4).
        """
        codes = np.append(fill, codes).astype(np.int64)
        patterns = np.tile(np.asarray(pattern, dtype=np.int64), (len(codes), 1))
        for axis, indices in cells.items():
            patterns[1:, axis] = indices
        return cls(patterns, codes, np.full(len(codes), line))

    @classmethod
    def joined(cls, parts: Sequence[Rules], axes: int) -> Rules:
        """The rules of one part after another. There may be no parts."""
        none = np.zeros(0, dtype=np.int64)
        return cls(*map(np.concatenate, zip(cls(none.reshape(0, axes), none, none), *parts, strict=True)))

    def select(self, rules: Indices) -> Rules:
        """These rules, in this order. They may repeat."""
        return Rules(self.patterns[rules], self.codes[rules], self.lines[rules])

    def codes_at(self, cells: Indices) -> Indices:
        """The code in each of these cells."""
        # The -1 of a cell that no rule matches picks the appended 0.
        return np.append(self.codes, 0)[last_match(self.patterns, cells)]

    def distributions(
        self,
        keys: Indices,
        width: int,
        policy: RowPolicy,
        describe: Callable[[int], str],
        where: str,
        role: Role,
    ) -> Cells:
        """Some rows of a table of probabilities, each made to sum to 1 by the policy or else refused.

        `keys[row]` holds a row's index on each axis but the last, which has `width` columns. `describe` names
        a row for an error, and `where` begins the error for a row that no rule sets. `role` tells the policy
        which table this is, such as "transitions".
        """

        def last_rules() -> Indices:
            """The last rule that touches each row, or -1. Only errors need it."""
            return last_match(self.patterns[:, :-1], keys)

        rows, columns, codes = self._nonzero_cells(keys, width)
        # A row with no entries is missing if no rule touches it. A row set to zeros is left to the policy.
        if not np.bincount(rows, minlength=len(keys)).all():
            missing = np.flatnonzero(last_rules() < 0)
            if len(missing):
                others = f" ({len(missing):,} in all)" if len(missing) > 1 else ""
                raise ModelError(f"{where}{describe(int(missing[0]))} is missing{others}")
        settled = policy.settle(
            rows, codes, len(keys), lambda row: f"line {self.lines[last_rules()[row]]}: {describe(row)}", role
        )
        return Cells(rows, columns, settled)

    def _nonzero_cells(self, keys: Indices, width: int) -> Cells:
        """The cells of these rows that a non-zero rule sets and no later rule overrides."""
        rows, rules = self._touching_pairs(keys, width)
        # A rule sets one column of its row, or with a wildcard all of them.
        named = self.patterns[rules, -1]
        pairs, columns = spans(np.where(named == ANY, 0, named), np.where(named == ANY, width, 1))
        rows, rules = rows[pairs], rules[pairs]
        # There is now an item for each rule and cell that it sets. Keep those whose rule is the cell's last.
        winners = np.flatnonzero(last_match(self.patterns, np.column_stack([keys[rows], columns])) == rules)
        winners = winners[np.argsort(rows[winners] * width + columns[winners], kind="stable")]
        return Cells(rows[winners], columns[winners], self.codes[rules[winners]])

    def _touching_pairs(self, keys: Indices, width: int) -> tuple[Indices, Indices]:
        """Each pair of a row and a non-zero rule that touches it, as an array of rows and one of rules.

        Rules with their wildcards on the same axes are a *group*. Within a group, each rule and each row gets
        one number for its indices on the other axes, so a rule touches the rows that have its number.
        """
        nonzero = np.flatnonzero(self.codes)
        rows, rules, entries = [nonzero[:0]], [nonzero[:0]], 0
        for members, of_rule, of_row in wildcard_groups(self.patterns[nonzero, :-1], keys):
            group, order = nonzero[members], np.argsort(of_row, kind="stable")
            # Each rule of the group touches the rows `order[first:end]`.
            first, end = (np.searchsorted(of_row[order], of_rule, side) for side in ("left", "right"))
            entries += int((end - first) @ np.where(self.patterns[group, -1] == ANY, width, 1))
            limits.require(entries, limits.TABLE_ENTRIES, "non-zero entries in a table")
            member_of, places = spans(first, end - first)
            rows.append(order[places])
            rules.append(group[member_of])
        return np.concatenate(rows), np.concatenate(rules)
