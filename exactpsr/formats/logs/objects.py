"""Logs that are Python objects: data frames, lists of episodes, and arrays.

`Log.load` lists the forms. No library is imported to tell them apart: an array of NumPy, torch or JAX is
whatever has a `shape`, and a data frame whatever has named columns. A *label* is a single name or number.

`choices` are the user's `columns`: for some *roles*, such as "action", the heading of the column that has it.
`labels` collects the names of the actions and observations, and gives each a *number* as it is met.
`NamedIndices` is an array of indices that carries its own names, as the arrays of a `Log` do.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby, repeat
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.arguments import as_array
from exactpsr.errors import InputError, LimitError
from exactpsr.formats.logs.columns import Choices, choose_columns
from exactpsr.formats.logs.labels import Labels, LogLabels, cell_text, cells_for, is_label
from exactpsr.formats.logs.rows import RowReader
from exactpsr.formats.logs.sequences import refuse_pieces_of_lists, splitter_for
from exactpsr.formats.logs.tables import table_episodes
from exactpsr.model.alphabet import excerpt, numbered
from exactpsr.model.logs import PADDING, Episodes, NamedIndices

# What an object holds is judged from this many of its rows, so that judging costs little beside reading.
_SAMPLE_ROWS = 1_000
# A table of steps has at most this many kinds of column. So longer rows are taken for episodes.
_WIDEST_TABLE = 9
# In fewer rows, equal first cells could stand together by chance, and not because they number episodes.
_FEWEST_NUMBERED_ROWS = 20


class _Table(NamedTuple):
    """A table's headings, and under each a sequence of cells, in any library's type."""

    headings: list[str]
    cells: Sequence[Any]


def read_object(source: Any, choices: Choices, labels: LogLabels, sequences: bool) -> Episodes:
    """The episodes in any of the forms that `Log.load` lists, other than a file.

    With `sequences`, each item is an episode of observations, however much the whole looks like a table.
    """
    source = list(source) if isinstance(source, Iterator) else source
    table = _as_table(source)
    if sequences:
        if choices or table:
            raise InputError("sequences of observations are not a table, and have no columns to name")
        return _read_sequences(source, labels)
    if table:
        return _read_table(table, choices, labels)
    if choices and _width(source):
        cells = list(zip(*source, strict=True) if isinstance(source, list) else np.asarray(source).T)
        return _read_table(_Table(list(numbered(len(cells))), cells), choices, labels)
    if choices:
        raise InputError("only a table has columns to name")
    if isinstance(source, tuple) and len(source) == 2 and not any(map(is_label, source)):
        return _read_pair(source[0], source[1], labels)
    if is_label(source):
        raise InputError(
            f"a log is a path, a data frame, a list of episodes or an array, not this {type(source).__name__}"
        )
    if _looks_like_a_table(source):
        raise InputError(
            "these rows could be steps or episodes: if steps, say which column holds what, as in "
            "columns={'action': 0, 'observation': 1}; if episodes, give sequences=True"
        )
    return _read_episodes(source, labels)


def _read_sequences(source: Any, labels: LogLabels) -> Episodes:
    """Episodes of observations, each a list or a line of text."""
    items = _items(source)
    split = splitter_for([item for item in items[:_SAMPLE_ROWS] if isinstance(item, str) and item.strip()])
    episodes = [split(item) if isinstance(item, str) else _items(item) for item in items]
    if hasattr(source, "shape"):
        episodes = _without_padding(episodes)
    log = _encode(None, list(chain(*episodes)), np.array(list(map(len, episodes)), np.int64), labels)
    if any(isinstance(item, str) for item in items):
        refuse_pieces_of_lists(labels)
    return log


def _read_episodes(source: Any, labels: LogLabels) -> Episodes:
    """One episode or several, whose steps are observations or pairs of an action and an observation."""
    steps, lengths = _flatten(source)
    if not steps or is_label(steps[0]):
        return _encode(None, steps, lengths, labels)
    actions, observations = [], []
    for position, step in enumerate(steps):
        try:
            action, observation = step if type(step) in (tuple, list) else _items(step)
        except (InputError, ValueError):
            problem = f"{excerpt(str(step))} is not a pair of an action and an observation"
            raise InputError(f"{_place(position, lengths)}: {problem}") from None
        actions.append(action)
        observations.append(observation)
    return _encode(actions, observations, lengths, labels)


def _looks_like_a_table(source: Any) -> bool:
    """Whether rows of equal length might be the steps of a table, and not episodes.

    They might if they are an array of two columns, if a column of text stands beside one of numbers, or if
    the first column looks like episode numbers.
    """
    width, is_list = _width(source), isinstance(source, list)
    if isinstance(source, NamedIndices) or not 2 <= width <= _WIDEST_TABLE:
        return False
    if width == 2:
        # In a list, a tuple of two is a step and a list of two is an episode.
        return not is_list
    columns = list(zip(*map(_items, _items(source[:_SAMPLE_ROWS])), strict=True))
    is_text = [[isinstance(cell, str) for cell in column] for column in columns]
    has_text_and_numbers = any(map(all, is_text)) and not all(map(any, is_text))
    first, *others = (list(map(str, column)) for column in columns)
    # Episode numbers stand in runs of equal cells, and none comes back: 0 0 0 1 1 2. If the rows are episodes
    # in a sorted list, their first symbols look like that too, but have at most one run for each symbol. So a
    # list needs more runs than its other columns have symbols.
    runs = len(list(groupby(first)))
    too_few_runs = len(set(chain(*others))) if is_list else 1
    has_episode_numbers = len(first) > _FEWEST_NUMBERED_ROWS and runs == len(set(first)) > too_few_runs
    return has_episode_numbers or (len(first) > 1 and has_text_and_numbers)


def _width(source: Any) -> int:
    """The number of columns of an array, or of a list of equally long rows of single values. Otherwise 0."""
    if not isinstance(source, list):
        return int(source.shape[1]) if getattr(source, "ndim", 0) == 2 else 0
    widths = {len(row) if isinstance(row, list | tuple) and row and is_label(row[0]) else 0 for row in source}
    return widths.pop() if len(widths) == 1 else 0


def _items(sequence: Any) -> list[Any]:
    """The items of a sequence, with those of any library's array as Python's own numbers and lists."""
    if isinstance(sequence, set | frozenset | Mapping) or is_label(sequence):
        raise InputError(f"a sequence of steps or episodes is needed, not {excerpt(str(sequence))}")
    if not hasattr(sequence, "shape"):
        return list(sequence)
    if hasattr(sequence, "to_list"):
        return list(sequence.to_list())
    cells = sequence if isinstance(sequence, np.ma.MaskedArray) else as_array(sequence)
    limits.require(cells.size, 2 * limits.LOG_STEPS, "cells in an array", "use fewer steps")
    # hmmlearn keeps each observation in a row of its own.
    return list((cells[..., 0] if cells.ndim > 1 and cells.shape[-1] == 1 else cells).tolist())


def _flatten(source: Any) -> tuple[list[Any], Indices]:
    """The steps of one episode or of several, one after another, and the episodes' lengths."""
    if isinstance(source, NamedIndices) and source.names:
        table = np.atleast_2d(np.asarray(source))
        return cells_for(source.names)[table[table != PADDING]].tolist(), (table != PADDING).sum(1)
    items = _items(source)
    # A tuple of two is a step, where a list of two is an episode.
    are_steps = all(type(item) is tuple and len(item) == 2 and is_label(item[0]) for item in items)
    if are_steps or is_label(items[0]):
        return items, np.array([len(items)])
    episodes = list(map(_items, items))
    if hasattr(source, "shape"):
        episodes = _without_padding(episodes)
    return list(chain.from_iterable(episodes)), np.array(list(map(len, episodes)))


def _without_padding(episodes: list[list[Any]]) -> list[list[Any]]:
    """The rows of an array without the trailing -1s that fill up short episodes.

    If another value follows a -1 in any row, then -1 is a name and not padding, and nothing is removed.
    """
    ends = [row.index(PADDING) if PADDING in row else len(row) for row in episodes]
    if all(row.count(PADDING) == len(row) - end for row, end in zip(episodes, ends, strict=True)):
        return [row[:end] for row, end in zip(episodes, ends, strict=True)]
    return episodes


def _read_pair(left: Any, right: Any, labels: LogLabels) -> Episodes:
    """The episodes in a tuple of two parts, read as the first of these that fits their shapes:

    - `(actions, observations)`, with as many of each in every episode;
    - `(actions, observations)`, where each episode's observations begin with one more, from its reset;
    - hmmlearn's `(X, lengths)`: all the observations in one sequence, and the length of each episode.
    """
    (left_items, left_lengths), (right_items, right_lengths) = _flatten(left), _flatten(right)
    # A column beside a flat array is hmmlearn's form, even if they are equally long.
    is_column = tuple(getattr(left, "shape", ()))[1:] == (1,) and getattr(right, "ndim", 1) == 1
    if not is_column and np.array_equal(left_lengths, right_lengths):
        return _encode(left_items, right_items, left_lengths, labels)
    if not is_column and np.array_equal(left_lengths + 1, right_lengths) and left_lengths.all():
        # This is the form of the library Minari. Each episode's first observation is split off.
        starts = set((np.cumsum(right_lengths) - right_lengths).tolist())
        at_reset = [labels.observations.number_at_reset(cell_text(right_items[at])) for at in sorted(starts)]
        later = [seen for at, seen in enumerate(right_items) if at not in starts]
        return _encode(left_items, later, left_lengths, labels, np.array(at_reset))

    observations, lengths = left_items, right_items
    # `X` is flat or has a row for each observation, and `lengths` is flat.
    are_flat = (len(left_lengths) == 1 or (left_lengths == 1).all()) and len(right_lengths) == 1
    if not are_flat or not all(isinstance(length, Integral) and int(length) >= 0 for length in lengths):
        raise InputError("a tuple is (actions, observations), of one shape, or hmmlearn's (X, lengths)")
    if sum(lengths) != len(observations):
        raise InputError(
            f"there are {len(observations):,} steps, but the tuple's second part is neither as many "
            f"observations nor lengths that add up to that: it has {len(lengths):,} numbers, whose sum is "
            f"{sum(lengths):,}"
        )
    return _encode(None, observations, np.array(lengths, np.int64), labels)


def _encode(
    actions: list[Any] | None,
    observations: list[Any],
    lengths: Indices,
    labels: LogLabels,
    at_reset: Indices | None = None,
) -> Episodes:
    """The log of these labels, one for each step. `at_reset` has the number of what each reset showed."""
    taken = None if actions is None else _numbers(actions, lengths, labels.actions)
    return labels.episodes(taken, _numbers(observations, lengths, labels.observations), lengths, (), at_reset)


def _numbers(values: list[Any], lengths: Indices, labels: Labels) -> Indices:
    """The number of each value's name. `lengths` serve to say where a faulty value stands.

    If the user has declared names, integers may be positions among them. With the names `go, stay`, the
    integer 0 means `go`. With the names `1, 0`, it means the name `0`.
    """
    names = labels.declared
    if names and all(isinstance(value, int | np.integer) for value in values):
        distinct = set(values)
        if distinct <= set(range(len(names))) and not set(map(str, distinct)) <= set(names):
            values = [names[value] for value in values]
    numbers = array("i")
    try:
        for value in values:
            numbers.append(labels[cell_text(value)])
    except (InputError, LimitError) as error:
        raise type(error)(f"{_place(len(numbers), lengths)}: {error}") from None
    return np.array(numbers, np.int64)


def _place(position: int, lengths: Indices) -> str:
    """For a message, the episode and the step at a position among all the steps."""
    episode = np.searchsorted(np.cumsum(lengths), position, "right")
    return f"episode {episode}, step {position - lengths[:episode].sum()}"


def _as_table(source: Any) -> _Table | None:
    """The table in a data frame, a mapping, a record array or a list of records. None for anything else."""
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        # In pandas the episode and the step are often the index, and headings can repeat.
        if all(name is not None and name not in source.columns for name in source.index.names):
            source = source.reset_index()
        return _Table(list(map(str, source.columns)), [column for _, column in source.items()])
    if isinstance(source, list) and all(hasattr(row, "_asdict") for row in source):
        source = [row._asdict() for row in source]
    if isinstance(source, list) and source and all(isinstance(row, Mapping) for row in source):
        source = {key: [row.get(key) for row in source] for key in dict.fromkeys(chain.from_iterable(source))}
    keys = (
        (isinstance(source, Mapping) and list(source))
        or getattr(source, "column_names", None)  # Arrow
        or getattr(source, "columns", None)  # Polars
        or getattr(getattr(source, "dtype", None), "names", None)  # NumPy
    )
    return _Table(list(map(str, keys)), [source[key] for key in keys]) if keys else None


def _read_table(table: _Table, choices: Choices, labels: LogLabels) -> Episodes:
    """The episodes in a table. Its cells are turned into text, so that it is read just as a file is."""
    columns = choose_columns(table.headings, choices)
    needed = columns.environment + columns.episode + columns.action + columns.after + columns.before
    needed += columns.step + columns.time + columns.done
    texts = {}
    for at in needed:
        values = _items(table.cells[at])
        try:
            texts[at] = list(map(cell_text, values))
        except InputError as error:
            row = next(row for row, value in enumerate(values) if not is_label(value))
            raise InputError(f"row {row}, column {columns.heading((at,))}: {error}") from None
    if len(set(map(len, texts.values()))) > 1:
        raise InputError(f"the columns {', '.join(columns.heading((at,)) for at in texts)} differ in length")
    # Rewards only help to find *autoresets*, the rows after a `done` that reset and are no step. So they may
    # be of any type and length.
    empty = repeat("")
    rewards = {at: chain(map(str, _items(table.cells[at])), empty) for at in columns.reward if columns.done}
    rows = zip(*(texts.get(at, rewards.get(at, empty)) for at in range(len(table.headings))), strict=False)
    return table_episodes(RowReader(columns, labels, None).read(enumerate(rows)), columns, labels)
