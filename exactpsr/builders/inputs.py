"""Numbers and names given from Python, on their way into a system."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import Indices
from exactpsr.builders.assembly import Cells
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.builders.numbers.python_values import denoised, to_discount, to_numeral
from exactpsr.builders.numbers.rows import DEFAULT_TOLERANCE, RowPolicy
from exactpsr.builders.options import Options
from exactpsr.builders.parameters import declare, variables_of
from exactpsr.errors import InputError, ModelError


class Inputs:
    """Gathers a model's numbers first and reads them later, when all of its parameters are known.

    Each distinct number gets a *ticket*. After `close`, tickets become codes into `values`.
    """

    def __init__(self, options: Options) -> None:
        for key in sorted(options.keys() - Options.__annotations__.keys()):
            raise TypeError(f"unexpected keyword argument {key!r}")
        self._options = options
        self._binary, tolerance = options.get("binary_floats", False), options.get("row_tolerance")
        # Binary values hardly ever sum to exactly 1.
        self.policy = RowPolicy(
            tolerance=DEFAULT_TOLERANCE if self._binary and tolerance is None else tolerance
        )
        self.values = self.policy.numbers.values
        self._tickets: dict[Any, int] = {}
        self._items: list[tuple[Any, str]] = []

    def ticket(self, item: Any, place: str) -> int:
        key = (type(item), str(item) if isinstance(item, fmpq) else item)
        try:
            ticket = self._tickets.setdefault(key, len(self._items))
        except TypeError:
            raise ModelError(f"{place}: {item!r:.60} is not a number") from None
        if ticket == len(self._items):
            self._items.append((item, place))
        return ticket

    def close(self) -> None:
        """Read the numbers."""
        parameters = self._options.get("parameters")
        listed = [parameters] if isinstance(parameters, str) else parameters or ()
        given = listed if isinstance(listed, Mapping) else dict.fromkeys(listed, (0, 1))
        ranges = {str(name): ends for name, ends in given.items()}
        symbols = {str(symbol) for item, _ in self._items for symbol in getattr(item, "free_symbols", ())}
        ranges |= dict.fromkeys(sorted(symbols - ranges.keys()), (0, 1))
        for name, ends in ranges.items():
            if not isinstance(ends, tuple | list) or len(ends) != 2:
                raise ModelError(f"the range of {name} is a pair such as (0, 1), not {ends!r:.60}")
        self.parameters = declare((name, low, high) for name, (low, high) in ranges.items())
        variables, codes = variables_of(self.parameters), []
        for item, place in self._items:
            try:
                codes.append(self.policy.numbers.add(to_numeral(item, variables, self._binary)))
            except InputError as error:
                raise ModelError(f"{place}: {error}") from None
        self._codes = np.array(codes, dtype=np.int64)

    def distributions(self, tickets: Cells, height: int, describe: Callable[[int], str]) -> Cells:
        """Rows of probabilities, judged by the policy, without their zeros."""
        codes = self._codes[tickets.codes]
        for code, entry in zip(*np.unique(codes, return_index=True), strict=True):
            if not self.policy.is_probability(code):
                place, value = describe(int(tickets.rows[entry])), approximately(self.values[code])
                raise ModelError(f"{place} holds {value}, which is not a probability")
        kept = codes > 0
        rows = tickets.rows[kept]
        return Cells(rows, tickets.columns[kept], self.policy.settle(rows, codes[kept], height, describe))

    def rewards(self, tickets: Indices) -> Indices:
        """Codes that are equal where the rewards are."""
        numbers = self.policy.numbers
        used, inverse = np.unique(self._codes[tickets], return_inverse=True)
        codes = [numbers.exact(denoised(numbers.numerals[code])) for code in used.tolist()]
        return np.array(codes, dtype=np.int64)[inverse]

    def details(self) -> dict[str, Any]:
        """The fields of a `System` that do not depend on how its tables were given."""
        discount = self._options.get("discount")
        return {
            "name": str(self._options.get("name", "model")),
            "discount": None if discount is None else to_discount(discount),
            "parameters": self.parameters,
            "notes": self.policy.notes,
            "scaled": self.policy.scaled,
        }


def name_of(item: Any) -> str:
    """A name for any value, such as `(2,left)` for a tuple."""
    if isinstance(item, tuple):
        return f"({','.join(map(name_of, item))})"
    return str(item.name if isinstance(item, Enum) else item)
