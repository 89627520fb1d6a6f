"""Tables stated by rules with wildcards, of which the last wins. .POMDP and POMDPX files work that way.

Only rules with a non-zero value are ever expanded, so `T: * : * : * 0` costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from exactpsr import limits
from exactpsr.algebra.sparse import Indices, spans
from exactpsr.builders.assembly import Cells
from exactpsr.builders.numbers.printing import Role
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.errors import ModelError
from exactpsr.model.rewards import ANY, last_match, wildcard_groups


@dataclass(frozen=True, eq=False)
class Rules:
    """Rule `i`, from line `lines[i]`, gives the number `codes[i]` to the cells that match `patterns[i]`.

    A pattern holds an index or `ANY` for each axis. The last axis runs along a row.
    """

    patterns: Indices
    codes: Indices
    lines: Indices

    @classmethod
    def join(cls, parts: Sequence[Rules], order: Indices) -> Rules:
        """The rules of all the parts, rearranged into this order."""
        return cls(
            np.concatenate([part.patterns for part in parts])[order],
            np.concatenate([part.codes for part in parts])[order],
            np.concatenate([part.lines for part in parts])[order],
        )

    def codes_at(self, cells: Indices) -> Indices:
        """The code in each of these cells."""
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
        """The rows with these indices on the leading axes, each judged by the policy.

        `describe` names a row for an error, and `where` begins the error for a row that no rule sets.
        """

        def last_rules() -> Indices:
            return last_match(self.patterns[:, :-1], keys)

        rows, columns, codes = self._nonzero_cells(keys, width)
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
        rows, rules = self._rules_by_row(keys, width)
        columns = self.patterns[rules, -1]
        whole = columns == ANY
        if whole.any():
            owners, columns = spans(np.maximum(columns, 0), np.where(whole, width, 1))
            rows, rules = rows[owners], rules[owners]
        standing = np.flatnonzero(last_match(self.patterns, np.column_stack([keys[rows], columns])) == rules)
        standing = standing[np.argsort(rows[standing] * width + columns[standing], kind="stable")]
        return Cells(rows[standing], columns[standing], self.codes[rules[standing]])

    def _rules_by_row(self, keys: Indices, width: int) -> tuple[Indices, Indices]:
        """Each pair of a row and a non-zero rule that touches it."""
        active = np.flatnonzero(self.codes)
        pairs = [(active[:0], active[:0])]
        entries = 0
        for chosen, rule_keys, row_keys in wildcard_groups(self.patterns[active, :-1], keys):
            order = np.argsort(row_keys, kind="stable")
            first, last = (np.searchsorted(row_keys[order], rule_keys, side) for side in ("left", "right"))
            entries += int((last - first) @ np.where(self.patterns[active[chosen], -1] == ANY, width, 1))
            limits.require(entries, limits.TABLE_ENTRIES, "non-zero entries in a table")
            owners, places = spans(first, last - first)
            pairs.append((order[places], active[chosen][owners]))
        rows, rules = zip(*pairs, strict=True)
        return np.concatenate(rows), np.concatenate(rules)
