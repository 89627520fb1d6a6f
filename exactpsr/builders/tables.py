"""Arrays of any library, read into sparse tables of ids.

What a number stands for, such as 1/3 for 0.333333, depends on the whole model. So `Inputs` first gives each
distinct number an *id*, and tables hold those. Later a `Reading` turns ids into *codes*, which are indices
into its exact values: the id `i` has the value `reading.values[reading.codes[i]]`.

A *row* of a table runs along its last axis, and rows are numbered through all the other axes.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import Indices, nearest_float
from exactpsr.arguments import as_array
from exactpsr.builders.assembly import Cells
from exactpsr.builders.inputs import Inputs, Reading, as_list, name_of
from exactpsr.builders.numbers.printing import Role
from exactpsr.builders.numbers.python_values import NumberLike, is_bfloat
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import numbered

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from scipy.sparse import sparray, spmatrix

# Nested lists, arrays of NumPy, JAX or torch, SciPy sparse matrices and SymPy matrices, in any mixture.
TableLike: TypeAlias = "ArrayLike | sparray | spmatrix | Sequence[NumberLike | TableLike]"
Names: TypeAlias = Iterable[object] | None

# The most axes of any table, as in `O[a][s][s'][o]`. The limit also stops a list that holds itself.
_MAX_AXES = 4
# A table looks transposed if each column's sum is this near to 1. Only a hint depends on it, so it allows for
# coarse rounding.
_MAX_MISS_OF_COLUMNS = 1e-3


class IdTable(NamedTuple):
    """The array that the user calls `name`. Its flat `positions`, which ascend, hold `ids`; the rest is 0."""

    name: str
    shape: tuple[int, ...]
    positions: Indices
    ids: Indices

    def cells(self) -> Cells:
        """Each entry's row, column and id. The ids are in the field `codes`."""
        return Cells(*np.divmod(self.positions, self.shape[-1]), self.ids)

    def row_name(self, row: int) -> str:
        """A row as the user would index it, such as `T[0][2]`."""
        return self.name + "".join(f"[{index}]" for index in np.unravel_index(row, self.shape[:-1]))

    def require_shape(self, shapes: Sequence[tuple[int, ...]], fitting: str) -> None:
        """Refuse any other shape. `fitting` names the table from which these shapes follow."""
        if self.shape not in shapes:
            transposed = (*self.shape[:-2], *reversed(self.shape[-2:]))
            hint = ": it looks transposed" if transposed in shapes else ""
            wanted = " or ".join(map(str, dict.fromkeys(shapes)))
            raise ModelError(
                f"to fit {fitting}, {self.name} must have the shape {wanted}, not {self.shape}{hint}"
            )

    def count_observations(self, states: int) -> int:
        """The observations in a table of emissions, whose last two axes are the states and the observations.

        If the two look swapped, this is still their true number, so that `require_shape` can say so.
        """
        before, last = (0, 0, *self.shape)[-2:]
        return before if last == states and before != states else last

    def as_vector(self, size: int, fitting: str) -> IdTable:
        """A vector, row or column of this size, as a table of one row."""
        self.require_shape([(size,), (1, size), (size, 1)], fitting)
        return self._replace(shape=(size,))

    def distributions(self, reading: Reading, role: Role) -> Cells:
        """The table as codes with which each row sums to exactly 1. Rows too far from that are refused."""
        with self.noticing_transposition(reading):
            return reading.distributions(self.cells(), math.prod(self.shape[:-1]), self.row_name, role)

    @contextmanager
    def noticing_transposition(self, reading: Reading, stacked: int = 1) -> Iterator[None]:
        """Add a hint to any error in the block, if the table's columns sum to 1 where its rows should.

        Each `stacked` consecutive matrices are summed together. In `G[a][o][s][s']` that is the number of
        observations, since only the sum of an action's matrices is stochastic.
        """
        try:
            yield
        except ModelError as error:
            if len(self.shape) > 1 and self._columns_sum_to_one(reading, self.shape[-2] * stacked):
                raise ModelError(f"{error}. The columns sum to 1, so {self.name} looks transposed") from None
            raise

    def _columns_sum_to_one(self, reading: Reading, height: int) -> bool:
        """Whether every column sums to about 1 within each block of `height` rows."""
        values = [reading.values[code] for code in reading.codes[self.ids].tolist()]
        if not all(isinstance(value, fmpq) and abs(value) < 2**1000 for value in values):
            return False  # floats cannot hold them
        rows, columns, _ = self.cells()
        in_block = rows // height * self.shape[-1] + columns
        sums = np.bincount(in_block, list(map(nearest_float, values)), math.prod(self.shape) // height)
        return bool(np.allclose(sums, 1, atol=_MAX_MISS_OF_COLUMNS))


def read_table(item: object, name: str, inputs: Inputs) -> IdTable:
    """The argument `name` as a table, whose numbers are added to `inputs`."""
    if item is None or (isinstance(item, str | Mapping) and not hasattr(item, "tocoo")):
        raise ModelError(f"{name} must be an array or nested lists, not {item!r:.60}")
    table = _read(item, name, inputs, 0)
    if 0 in table.shape:
        raise ModelError(f"{name} is empty")
    return table


def names_for(given: Names, kind: str, count: int) -> tuple[str, ...]:
    """The names of `count` states, actions or observations, as `kind` says: those given, or else numbers."""
    if given is None:
        return numbered(count)
    listed = tuple(map(name_of, as_list(given, kind)))
    if len(listed) != count:
        raise ModelError(f"the model has {count} {kind}, but {len(listed)} names were given")
    return listed


def _read(item: Any, place: str, inputs: Inputs, depth: int) -> IdTable:
    """A table, or a part of one that lies in `depth` lists. `place` names it, as in `T[0]`."""
    if hasattr(item, "tocoo"):  # SciPy's sparse arrays
        sparse = item.tocoo(copy=True)
        sparse.sum_duplicates()
        positions = np.ravel_multi_index(sparse.coords, sparse.shape)
        order = np.argsort(positions)
        return IdTable(place, sparse.shape, positions[order], inputs.number_ids(sparse.data[order], place))
    if not has_axes(item):
        return IdTable(place, (), np.zeros(1, dtype=np.int64), np.array([inputs.number_id(item, place)]))
    if isinstance(item, list | tuple):
        return _read_list(item, place, inputs, depth)
    array = as_array(item)
    if array.dtype.kind not in "biuf":  # text or objects, and no booleans, integers or floats
        return _read_list(array.tolist(), place, inputs, depth)
    positions = np.flatnonzero(array)
    ids = inputs.number_ids(array.ravel()[positions], place, is_bfloat(item))
    return IdTable(place, array.shape, positions, ids)


def _read_list(items: Sequence[Any], place: str, inputs: Inputs, depth: int) -> IdTable:
    """A list of numbers, or of tables of one shape, which are stacked along a new first axis."""
    if not items or depth == _MAX_AXES:
        raise ModelError(f"{place} {'is nested too deeply' if items else 'is empty'}")
    if not has_axes(items[0]):
        ids = np.array([inputs.number_id(item, place) for item in items])
        return IdTable(place, (len(items),), np.arange(len(items)), ids)
    tables = [_read(item, f"{place}[{index}]", inputs, depth + 1) for index, item in enumerate(items)]
    shape = tables[0].shape
    for table in tables:
        if table.shape != shape:
            raise ModelError(f"{table.name} has the shape {table.shape}, but {place}[0] has {shape}")
    return IdTable(
        place,
        (len(tables), *shape),
        np.concatenate([table.positions + index * math.prod(shape) for index, table in enumerate(tables)]),
        np.concatenate([table.ids for table in tables]),
    )


def has_axes(item: object) -> bool:
    """Whether it is a list, a tuple or an array. A NumPy number has a shape too, but an empty one."""
    return isinstance(item, list | tuple) or len(getattr(item, "shape", ())) > 0
