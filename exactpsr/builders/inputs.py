"""Numbers, names and options given from Python, on their way into a system.

Numbers come in two stages, because what one stands for depends on the whole model: on its parameters, and on
whether the others look rounded.

1. `Inputs` gathers them unread, and gives each distinct one an *id*. A builder lays out tables of ids.
2. A `Reading` holds them as exact values, and turns ids into *codes*, which are indices into those values.

A `RowPolicy` decides what each number stands for, such as 1/3 for 0.333333, and which rows to scale. It reads
a model again if a late row changes that. It also does so if the user asks for the model *as typed*: then
`policy.keeps_typed` is true, floats are taken bit for bit, and no row has to sum to 1.
"""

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

# A parameter is usually a probability.
_DEFAULT_RANGE = (0, 1)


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
    """One model's options, and its numbers as the user gave them."""

    def __init__(self, options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self._options = options
        self._ids: dict[tuple[type, object], int] = {}
        # By id: each number, and the first place where it was given.
        self._items: list[tuple[object, str]] = []

    def number_id(self, item: object, place: str) -> int:
        """The id of one number. `place` says where it was given, such as `T[0][1]`, for an error."""
        number = item if type(item) is float else plain_number(item)
        # The type matters, since 0.5 may be rounded and Fraction(1, 2) is not. An fmpq hashes slowly.
        key = (type(number), str(number) if type(number) is fmpq else number)
        try:
            found = self._ids.setdefault(key, len(self._ids))
        except TypeError:
            raise ModelError(f"{place}: {number!r:.60} is not a number") from None
        if found == len(self._items):
            self._items.append((number, place))
        return found

    def number_ids(self, numbers: NDArray[Any], place: str, were_bfloats: bool = False) -> Indices:
        """The id of each number in a flat array. With `were_bfloats`, they began as bfloat16."""
        distinct, inverse = np.unique(numbers, return_inverse=True)
        # Narrow floats must keep their type, which tells how many of their digits mean anything.
        items = distinct if distinct.dtype in (np.float32, np.float16) else distinct.tolist()
        ids = [self.number_id(BFloat(item) if were_bfloats else item, place) for item in items]
        return np.array(ids, dtype=np.int64)[inverse]

    def system(self, assemble: Callable[[Reading], LinearSystem]) -> LinearSystem:
        """The system that `assemble` makes from a reading of the numbers, with the options applied."""
        options, parameters = self._options, self._parameters()
        name, given_discount = str(options.get("name", "model")), options.get("discount")
        discount = None if given_discount is None else to_discount(given_discount)
        is_binary, tolerance = options.get("binary_floats", False), options.get("row_tolerance")
        if is_binary and tolerance is None:
            tolerance = DEFAULT_ROW_TOLERANCE  # binary values hardly ever sum to exactly 1

        def build(policy: RowPolicy) -> LinearSystem:
            reading = Reading(policy, self._items, parameters, is_binary or policy.keeps_typed)
            return replace(assemble(reading), name=name, discount=discount, parameters=parameters)

        return RowPolicy(literal=is_binary, tolerance=tolerance).read(build)

    def _parameters(self) -> tuple[Parameter, ...]:
        """The parameters that the options list, and then any other SymPy symbols among the numbers."""
        option = self._options.get("parameters")
        listed = [option] if isinstance(option, str) else option or ()
        if not isinstance(listed, Iterable):
            raise ModelError(f"parameters takes names or a range for each, not {listed!r:.60}")
        given = listed if isinstance(listed, Mapping) else dict.fromkeys(listed, _DEFAULT_RANGE)
        ranges = {str(name): ends for name, ends in given.items()}
        symbols = {str(symbol) for item, _ in self._items for symbol in getattr(item, "free_symbols", ())}
        ranges |= dict.fromkeys(sorted(symbols - ranges.keys()), _DEFAULT_RANGE)
        for name, ends in ranges.items():
            if not isinstance(ends, tuple | list) or len(ends) != 2:
                raise ModelError(f"the range of {name} is a pair such as (0, 1), not {ends!r:.60}")
        return declare((name, low, high) for name, (low, high) in ranges.items())


class Reading:
    """The gathered numbers as exact values: the one with the id `i` is `values[codes[i]]`.

    The code of zero is 0. With `binary`, a float is taken bit for bit, and otherwise as it prints.
    """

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
        """A table of ids as codes, without zeros, with which each of its `height` rows sums to exactly 1.

        The policy mends what rounding explains, and refuses the rest. `describe` names a row for the error.
        """
        codes = self.codes[ids.codes]
        # What floats leave of a zero, as in `1 - 0.9 - 0.1`, is taken as zero.
        codes[self.policy.cancellations(ids.rows, codes)] = 0
        used, first_entries = np.unique(codes, return_index=True)
        for code, entry in zip(used.tolist(), first_entries.tolist(), strict=True):
            if not self.policy.is_probability(code):
                place, value = describe(int(ids.rows[entry])), approximately(self.values[code])
                raise ModelError(f"{place} holds {value}, which is not a probability")
        rows, columns, codes = (part[codes > 0] for part in (ids.rows, ids.columns, codes))
        return Cells(rows, columns, self.policy.settle(rows, codes, height, describe, role))

    def amounts(self, ids: Indices) -> Indices:
        """The codes of numbers that need not sum to 1, such as rewards. Equal values get equal codes.

        A float loses the noise of its arithmetic: `0.1 + 0.2` is taken as 3/10.
        """
        used, inverse = np.unique(self.codes[ids], return_inverse=True)
        codes = [self.numbers.exact(denoised(self.numbers.numerals[code])) for code in used.tolist()]
        return np.array(codes, dtype=np.int64)[inverse]


def name_of(item: object) -> str:
    """A name for any value, such as `(2,left)` for a tuple."""
    if isinstance(item, tuple):
        return f"({','.join(map(name_of, item))})"
    return str(item.name if isinstance(item, Enum) else item)


def as_list(items: object, what: str) -> list[Any]:
    """The argument `what`, a collection or words in a string, as a list. Sets are sorted, so runs agree."""
    if not isinstance(items, Iterable):
        raise ModelError(f"{what} takes a list, not {items!r:.60}")
    if isinstance(items, set | frozenset):
        return sorted(items, key=name_of)
    listed = items.split() if isinstance(items, str) else list(items)
    if not listed:
        raise ModelError(f"{what} is empty")
    return listed
