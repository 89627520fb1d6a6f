"""Arrays of any library, read into tables of the ids of their numbers."""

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


class IdTable(NamedTuple):
    """The entries of the array `name` that may be non-zero, by their ascending flat positions."""

    name: str
    shape: tuple[int, ...]
    positions: Indices
    ids: Indices

    def cells(self) -> Cells:
        return Cells(*np.divmod(self.positions, self.shape[-1]), self.ids)

    def row_name(self, row: int) -> str:
        return self.name + "".join(f"[{index}]" for index in np.unravel_index(row, self.shape[:-1]))

    def require_shape(self, shapes: Sequence[tuple[int, ...]], fitting: str) -> None:
        """Refuse any other shape. `fitting` names the table from which these shapes follow."""
        if self.shape not in shapes:
            swapped = (*self.shape[:-2], *self.shape[:-3:-1]) in shapes
            wanted = " or ".join(map(str, dict.fromkeys(shapes)))
            raise ModelError(
                f"to fit {fitting}, {self.name} must have the shape {wanted}, "
                f"not {self.shape}{': it looks transposed' * swapped}"
            )

    def other_axis(self, size: int) -> int:
        """The length of the last axis, or of the one before it if the table looks transposed."""
        before, last = (0, 0, *self.shape)[-2:]
        return before if last == size != before else last

    def as_vector(self, size: int, fitting: str) -> IdTable:
        """A vector, row or column of this size, as a table of one row."""
        self.require_shape([(size,), (1, size), (size, 1)], fitting)
        return self._replace(shape=(size,))

    def distributions(self, reading: Reading, role: Role) -> Cells:
        """Its rows, judged as rows of probabilities."""
        with self.noticing_transposition(reading):
            return reading.distributions(self.cells(), math.prod(self.shape[:-1]), self.row_name, role)

    @contextmanager
    def noticing_transposition(self, reading: Reading, stacked: int = 1) -> Iterator[None]:
        """Add to an error in the block that the columns sum to 1, if they do over `stacked` matrices."""
        try:
            yield
        except ModelError as error:
            if len(self.shape) > 1 and self._columns_sum_to_one(reading, self.shape[-2] * stacked):
                raise ModelError(f"{error}. The columns sum to 1, so {self.name} looks transposed") from None
            raise

    def _columns_sum_to_one(self, reading: Reading, height: int) -> bool:
        values = [reading.values[code] for code in reading.codes[self.ids].tolist()]
        if not all(isinstance(value, fmpq) and abs(value) < 2**1000 for value in values):
            return False
        width = self.shape[-1]
        columns = self.positions // (height * width) * width + self.positions % width
        sums = np.bincount(columns, list(map(nearest_float, values)), math.prod(self.shape) // height)
        return bool(np.allclose(sums, 1, atol=1e-3))


def read_table(item: object, name: str, inputs: Inputs) -> IdTable:
    if item is None or (isinstance(item, str | Mapping) and not hasattr(item, "tocoo")):
        raise ModelError(f"{name} must be an array or nested lists, not {item!r:.60}")
    table = _read(item, name, inputs, 0)
    if 0 in table.shape:
        raise ModelError(f"{name} is empty")
    return table


def names_for(given: Names, kind: str, count: int) -> tuple[str, ...]:
    """The names that were given for an axis of this length."""
    if given is None:
        return numbered(count)
    listed = tuple(map(name_of, as_list(given, kind)))
    if len(listed) != count:
        raise ModelError(f"the model has {count} {kind}, but {len(listed)} names were given")
    return listed


def _read(item: Any, place: str, inputs: Inputs, depth: int) -> IdTable:
    """A table, or a part of one that lies in `depth` lists. `place` names it, as in `T[0]`."""
    if hasattr(item, "tocoo"):
        sparse = item.tocoo(copy=True)
        sparse.sum_duplicates()
        positions = np.ravel_multi_index(sparse.coords, sparse.shape)
        order = np.argsort(positions)
        return IdTable(place, sparse.shape, positions[order], inputs.number_ids(sparse.data[order], place))
    if not _has_parts(item):
        return IdTable(place, (), np.zeros(1, dtype=np.int64), np.array([inputs.number_id(item, place)]))
    if not isinstance(item, list | tuple):
        array = as_array(item)
        if array.dtype.kind in "biuf":
            positions = np.flatnonzero(array)
            ids = inputs.number_ids(array.ravel()[positions], place, is_bfloat(item))
            return IdTable(place, array.shape, positions, ids)
        item = array.tolist()
    if not item or depth == 4:
        raise ModelError(f"{place} {'is nested too deeply' if item else 'is empty'}")
    if not _has_parts(item[0]):
        ids = np.array([inputs.number_id(part, place) for part in item])
        return IdTable(place, (len(item),), np.arange(len(item)), ids)
    tables = [_read(part, f"{place}[{index}]", inputs, depth + 1) for index, part in enumerate(item)]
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


def _has_parts(item: object) -> bool:
    return isinstance(item, list | tuple) or len(getattr(item, "shape", ())) > 0
