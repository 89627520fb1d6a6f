"""Log files: a table with one step on each row, or one sequence on each line.

docs/reference/logs.md lists what is accepted.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from exactpsr import limits
from exactpsr.errors import InputError, LimitError
from exactpsr.formats.files import PathLike, plain_suffix, reading, writing
from exactpsr.formats.logs.columns import Choices, choose_columns, find_roles, has_observations
from exactpsr.formats.logs.labels import LogLabels, cells_for
from exactpsr.formats.logs.rows import RowReader
from exactpsr.formats.logs.sequences import SIZES, have_lengths, is_blank, read_sequences
from exactpsr.formats.logs.tables import table_episodes
from exactpsr.model.alphabet import excerpt, numbered
from exactpsr.model.logs import Episodes

_SEPARATORS = ",;\t| "
# The header, and the form of a file of sequences, are looked for in this many lines.
_TITLE_LINES = 100
_OTHER_FORMATS = (".tsv", ".json", ".jsonl", ".npy", ".npz", ".parquet", ".xlsx", ".pomdp")
# Keeps the text that is held in memory to about a megabyte.
_ROWS_PER_WRITE = 2**16


class _Header(NamedTuple):
    # The steps begin after this line, which counts from 1.
    line: int
    separator: str
    headings: list[str]
    notes: tuple[str, ...] = ()


def write_log(log: Episodes, path: PathLike) -> None:
    """Write the log as CSV, with one step on each row. A first observation gets a row with no action."""
    if plain_suffix(path) in _OTHER_FORMATS:
        raise InputError(f"{path}: a log is written as CSV, so end its name in .csv or .csv.gz")
    taken, seen = np.divmod(log.letters, len(log.alphabet.observations))
    actions, observations = cells_for(log.alphabet.actions)[taken], cells_for(log.alphabet.observations)[seen]
    episodes = np.repeat(np.arange(len(log.lengths)), log.lengths)
    if log.first_observations is not None:
        names, shown = np.unique(log.first_observations, return_inverse=True)
        episodes = np.insert(episodes, log.starts, np.arange(len(log.lengths)))
        actions = np.insert(actions, log.starts, "")
        observations = np.insert(observations, log.starts, cells_for(names.tolist())[shown])
    with writing(path) as file:
        file.write(b"episode,action,observation\n")
        for first in range(0, len(episodes), _ROWS_PER_WRITE):
            rows, text = slice(first, first + _ROWS_PER_WRITE), io.StringIO()
            columns = (column[rows].tolist() for column in (episodes, actions, observations))
            csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
            file.write(text.getvalue().encode())


def read_log(path: PathLike, choices: Choices, labels: LogLabels, sequences: bool) -> Episodes:
    """The episodes in a file. With `sequences`, each line is an episode and nothing else."""
    # A log can be far larger than a model file, so it is streamed.
    with reading(path) as file, io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
        try:
            lines = iter(partial(text.readline, limits.FILE_BYTES + 1), "")
            return _read_lines(lines, labels, choices, sequences)
        except UnicodeDecodeError:
            advice = 'in a spreadsheet, save it as "CSV UTF-8"'
            raise InputError(f"{path}: this is not UTF-8 text; {advice}") from None
        except (InputError, LimitError) as error:
            raise type(error)(f"{path}: {error}") from None


def _read_lines(lines: Iterator[str], labels: LogLabels, choices: Choices, sequences: bool) -> Episodes:
    top = list(islice(lines, _TITLE_LINES))
    if not any(line.strip() for line in top):
        raise InputError("the file is empty")
    if sequences and choices:
        raise InputError("a file with one sequence on each line has no columns to name")
    filled = [line for line in top if not is_blank(line)] or [""]
    counted = not choices and bool(SIZES.fullmatch(filled[0]))
    if counted and sequences:
        counted = have_lengths(filled, is_whole_file=len(top) < _TITLE_LINES)
    if sequences or counted:
        return read_sequences(chain(top, lines), filled, labels, counted)
    header = _by_position(top, filled[0], choices) or _find_header(top, choices)
    try:
        columns = choose_columns(header.headings, choices)
    except InputError as error:
        advice = (
            "; if there is no header, give positions from 0 in place of names; "
            "if each line is a sequence of observations, give --sequences"
        )
        has_header = bool(find_roles(header.headings, choices))
        raise InputError(f"line {header.line or 1}: {error}{'' if has_header else advice}") from None
    columns = replace(columns, notes=(*header.notes, *columns.notes))
    cells = _rows(chain(top[header.line :], lines), header.line, header.separator)
    return table_episodes(RowReader(columns, labels, header.separator).read(cells), columns, labels)


def _by_position(top: list[str], first: str, choices: Choices) -> _Header | None:
    """A header of the numbers 0, 1, …, if the user has chosen all columns by those."""
    separator = next((sign for sign in _SEPARATORS if sign in first.strip()), ",")
    cells = _cells(first, separator)
    chosen = {part.strip() for choice in choices.values() if choice for part in choice.split("+")}
    positions = list(numbered(len(cells)))
    if not chosen or not chosen <= set(positions):
        return None
    number = top.index(first) + 1
    note = f"line {number}, {excerpt(first.strip())}, is taken for"
    # pandas gives such a header to columns that have no names.
    if cells in (positions, ["", *positions[:-1]]):
        return _Header(number, separator, cells, (f"{note} a header",))
    return _Header(number - 1, separator, positions, (f"{note} a step",))


def _cells(line: str, separator: str) -> list[str]:
    text = line[: csv.field_size_limit()].strip("\r\n ")
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])


def _find_header(top: list[str], choices: Choices) -> _Header:
    """The line and the separator that name the most columns. Of equals, the first that fits the next line."""
    candidates = []
    for separator in _SEPARATORS:
        rows = [(number, _cells(line, separator)) for number, line in enumerate(top, 1) if line.strip()]
        for (number, cells), (_, below) in zip(rows, [*rows[1:], rows[-1]], strict=True):
            # Wide rows of numbers or of repeated symbols would take long to rule out one by one.
            words = list(dict.fromkeys(cells))
            roles = find_roles(words, choices) if choices or any(map(str.isalpha, "".join(words))) else {}
            main_roles = has_observations(roles) + ("action" in roles) + ("episode" in roles)
            all_have_roles = sum(map(len, roles.values())) == len(words)
            fits_next_line = len(cells) == len(below)
            is_title = separator == " " and not all_have_roles and (not fits_next_line or cells[0] == "#")
            if not is_title:
                merit = (
                    main_roles,
                    len(roles) if main_roles else 0,
                    fits_next_line and len(cells) > 1,
                    -number,
                )
                candidates.append((merit, _Header(number, separator, cells)))
    return max(candidates, key=itemgetter(0))[1]


def _rows(lines: Iterator[str], header_line: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row of cells, with the number of its line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for row in reader:
            done = reader.line_num
            yield header_line + done, row
    except csv.Error as error:
        place = f"line {header_line + done + 1}"
        if "field limit" in str(error) and reader.line_num == done + 1:
            raise LimitError(
                f"{place}: a cell is longer than the limit of {csv.field_size_limit():,} characters",
                "shorten it",
            ) from None
        raise InputError(f"{place}: a quote is misplaced, or never closed ({error})") from None
