"""Numbers, names and options given from Python, on their way into a system."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from enum import Enum
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from exactpsr.algebra.sparse import Indices
from exactpsr.builders.assembly import Cells
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.builders.numbers.printing import Role
from exactpsr.builders.numbers.python_values import (
    BFloat,
    NumberLike,
    denoised,
    plain_number,
    to_discount,
    to_numeral,
)
from exactpsr.builders.numbers.rows import DEFAULT_ROW_TOLERANCE, RowPolicy
from exactpsr.builders.parameters import declare, variables_of
from exactpsr.errors import InputError, ModelError
from exactpsr.model.system import LinearSystem, Parameter

if TYPE_CHECKING:
    from sympy import Symbol


class Options(TypedDict, total=False):
    """The options of every function that builds a system from Python values.

    Attributes
    ----------
    name
        The model's name in reports.
    discount
        A number from 0 to 1.
    parameters
        Each symbol's range, as in `{"p": (0, "1/2")}`. A SymPy symbol that is not listed runs from 0 to 1.
    row_tolerance
        Scale rows whose sum is this near 1, even where rounding does not explain the difference.
    binary_floats
        Take floats at their exact binary values, and the model as exact.
    """

    name: str
    discount: NumberLike | None
    parameters: Mapping[Any, tuple[NumberLike, NumberLike]] | Iterable[str | Symbol]
    row_tolerance: NumberLike | None
    binary_floats: bool


class Inputs:
    """Gathers a model's numbers first and reads them later, when all of its parameters are known.

    Each distinct number gets an id, which a `Reading` turns into a code.
    """

    def __init__(self, options: Options) -> None:
        for key in sorted(options.keys() - Options.__annotations__.keys()):
            raise TypeError(f"unexpected keyword argument {key!r}")
        self._options = options
        self._ids: dict[tuple[type, object], int] = {}
        # Each number, and the first place where it was given.
        self._items: list[tuple[object, str]] = []

    def number_id(self, item: object, place: str) -> int:
        if type(item) is not float:
            item = plain_number(item)
        try:
            found = self._ids.setdefault(
                (type(item), str(item) if type(item) is fmpq else item), len(self._ids)
            )
        except TypeError:
            raise ModelError(f"{place}: {item!r:.60} is not a number") from None
        if found == len(self._items):
            self._items.append((item, place))
        return found

    def number_ids(self, numbers: NDArray[Any], place: str, were_bfloats: bool = False) -> Indices:
        """The id of each number in a flat array of one numeric type."""
        distinct, inverse = np.unique(numbers, return_inverse=True)
        items = distinct if distinct.dtype in (np.float32, np.float16) else distinct.tolist()
        ids = [self.number_id(item, place) for item in (map(BFloat, items) if were_bfloats else items)]
        return np.array(ids, dtype=np.int64)[inverse]

    def system(self, assemble: Callable[[Reading], LinearSystem]) -> LinearSystem:
        """The system that `assemble` makes from the numbers, with the name and the other options."""
        options, parameters = self._options, self._parameters()
        binary, tolerance = options.get("binary_floats", False), options.get("row_tolerance")
        name, given = str(options.get("name", "model")), options.get("discount")
        discount = None if given is None else to_discount(given)

        def build(policy: RowPolicy) -> LinearSystem:
            reading = Reading(policy, self._items, parameters, binary or policy.keeps_typed)
            return replace(assemble(reading), name=name, discount=discount, parameters=parameters)

        # Binary values hardly ever sum to exactly 1.
        return RowPolicy(binary, DEFAULT_ROW_TOLERANCE if binary and tolerance is None else tolerance).read(
            build
        )

    def _parameters(self) -> tuple[Parameter, ...]:
        parameters = self._options.get("parameters")
        listed = [parameters] if isinstance(parameters, str) else parameters or ()
        if not isinstance(listed, Iterable):
            raise ModelError(f"parameters takes names or a range for each, not {listed!r:.60}")
        given = listed if isinstance(listed, Mapping) else dict.fromkeys(listed, (0, 1))
        ranges = {str(name): ends for name, ends in given.items()}
        symbols = {str(symbol) for item, _ in self._items for symbol in getattr(item, "free_symbols", ())}
        ranges |= dict.fromkeys(sorted(symbols - ranges.keys()), (0, 1))
        for name, ends in ranges.items():
            if not isinstance(ends, tuple | list) or len(ends) != 2:
                raise ModelError(f"the range of {name} is a pair such as (0, 1), not {ends!r:.60}")
        return declare((name, low, high) for name, (low, high) in ranges.items())


class Reading:
    """The gathered numbers under one policy. Its methods take ids, and return codes into `values`."""

    def __init__(
        self,
        policy: RowPolicy,
        items: list[tuple[object, str]],
        parameters: tuple[Parameter, ...],
        binary: bool,
    ) -> None:
        self.policy, self.numbers, self.values = policy, policy.numbers, policy.numbers.values
        variables, codes = variables_of(parameters), []
        for item, place in items:
            try:
                codes.append(self.numbers.add(to_numeral(item, variables, binary)))
            except InputError as error:
                raise ModelError(f"{place}: {error}") from None
        self.codes = np.array(codes, dtype=np.int64)

    def distributions(self, ids: Cells, height: int, describe: Callable[[int], str], role: Role) -> Cells:
        """Rows of probabilities, judged by the policy, without their zeros."""
        codes = self.codes[ids.codes]
        codes[self.policy.cancellations(ids.rows, codes)] = 0
        used, entries = np.unique(codes, return_index=True)
        for code, entry in zip(used.tolist(), entries.tolist(), strict=True):
            if not self.policy.is_probability(code):
                place, value = describe(int(ids.rows[entry])), approximately(self.values[code])
                raise ModelError(f"{place} holds {value}, which is not a probability")
        kept = codes > 0
        rows = ids.rows[kept]
        return Cells(rows, ids.columns[kept], self.policy.settle(rows, codes[kept], height, describe, role))

    def amounts(self, ids: Indices) -> Indices:
        """Numbers that belong to no row, such as rewards, as codes that are equal where they are."""
        used, inverse = np.unique(self.codes[ids], return_inverse=True)
        codes = [self.numbers.exact(denoised(self.numbers.numerals[code])) for code in used.tolist()]
        return np.array(codes, dtype=np.int64)[inverse]


def name_of(item: object) -> str:
    """A name for any value, such as `(2,left)` for a tuple."""
    if isinstance(item, tuple):
        return f"({','.join(map(name_of, item))})"
    return str(item.name if isinstance(item, Enum) else item)


def as_list(items: object, what: str) -> list[Any]:
    """The items of a collection, or the words of a string. A set is sorted, so that runs agree."""
    if not isinstance(items, Iterable):
        raise ModelError(f"{what} takes a list, not {items!r:.60}")
    if isinstance(items, set | frozenset):
        return sorted(items, key=name_of)
    listed = items.split() if isinstance(items, str) else list(items)
    if not listed:
        raise ModelError(f"{what} is empty")
    return listed
