"""Log files: a table with one step on each row, or one sequence on each line.

A file does not say which it is, where its header stands, or what separates its cells. All that is decided
from its first lines, the `top`, and the rest is streamed. docs/reference/logs.md lists what is accepted.

`choices` are the user's `--columns`: for some *roles*, such as "action", the heading of the column that has
it. `labels` collects the names of the actions and observations as they are met.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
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
# How many lines are searched for the header. That is far more than a title or a block of comments takes.
_TOP_LINES = 100
# A log is not written under a name that promises another format.
_OTHER_FORMATS = (".tsv", ".json", ".jsonl", ".npy", ".npz", ".parquet", ".xlsx", ".pomdp")
# Keeps the text that is held in memory to about a megabyte.
_ROWS_PER_WRITE = 2**16


class _Header(NamedTuple):
    """How a file's table begins."""

    # The steps begin after this line, which counts from 1.
    line: int
    separator: str
    headings: list[str]
    notes: tuple[str, ...] = ()


class _Merit(NamedTuple):
    """How much a line, cut at some separator, looks like the header. Earlier fields count for more."""

    # A *role* is what a heading says that its column holds. The main ones are an observation, the action
    # and the episode. Others, such as the reward, count only beside a main one.
    main_roles: int
    all_roles: int
    # Whether it has several cells, and the next line as many.
    fits_next_line: bool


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
    """The episodes in a file's lines: sequences if the user or the first line says so, else a table."""
    top = list(islice(lines, _TOP_LINES))
    if not any(line.strip() for line in top):
        raise InputError("the file is empty")
    if sequences and choices:
        raise InputError("a file with one sequence on each line has no columns to name")
    filled = [line for line in top if not is_blank(line)] or [""]
    # In the format of the PAutomaC competition, the first line has two *sizes*: the numbers of sequences and
    # of symbols. With `sequences` such a line may be just a short sequence, so it counts as sizes only if
    # each later line begins with its own length, as that format requires.
    has_sizes = not choices and bool(SIZES.fullmatch(filled[0]))
    if has_sizes and sequences:
        has_sizes = have_lengths(filled, is_whole_file=len(top) < _TOP_LINES)
    if sequences or has_sizes:
        return read_sequences(chain(top, lines), filled, labels, has_sizes)

    header = _numbered_header(top, filled[0], choices) or _find_header(top, choices)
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


def _numbered_header(top: list[str], first_line: str, choices: Choices) -> _Header | None:
    """The headings 0, 1, …, if the user has chosen all columns by position, and otherwise None.

    `first_line` is the first that is not blank. Such a file needs no header, so that line is read as a step,
    unless its cells are themselves 0, 1, ….
    """
    separator = next((sign for sign in _SEPARATORS if sign in first_line.strip()), ",")
    cells = _cells(first_line, separator)
    chosen = {part.strip() for choice in choices.values() if choice for part in choice.split("+")}
    positions = list(numbered(len(cells)))
    if not chosen or not chosen <= set(positions):
        return None
    number = top.index(first_line) + 1
    note = f"line {number}, {excerpt(first_line.strip())}, is taken for"
    # pandas gives such a header to columns that have no names.
    if cells in (positions, ["", *positions[:-1]]):
        return _Header(number, separator, cells, (f"{note} a header",))
    return _Header(number - 1, separator, positions, (f"{note} a step",))


def _cells(line: str, separator: str) -> list[str]:
    """The cells of one line. A line that is too long for `csv` is cut short, and `_rows` refuses it later."""
    text = line[: csv.field_size_limit()].strip("\r\n ")
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])


def _find_header(top: list[str], choices: Choices) -> _Header:
    """The line and the separator with the most merit. Of equals, it is the earliest line."""
    candidates: list[tuple[_Merit, _Header]] = []
    for separator in _SEPARATORS:
        rows = [(number, _cells(line, separator)) for number, line in enumerate(top, 1) if line.strip()]
        for (number, cells), (_, below) in zip(rows, [*rows[1:], rows[-1]], strict=True):
            if merit := _merit(cells, below, separator, choices):
                candidates.append((merit, _Header(number, separator, cells)))
    _, header = max(candidates, key=lambda candidate: (candidate[0], -candidate[1].line))
    return header


def _merit(cells: list[str], cells_below: list[str], separator: str, choices: Choices) -> _Merit | None:
    """The merit of a line as the header. None for prose, such as "A log of each action and observation"."""
    # Matching headings is slow on wide rows. So repeats are dropped, and a row with no letter is skipped
    # unless the user has chosen columns, whose headings may be numbers.
    words = list(dict.fromkeys(cells))
    roles = find_roles(words, choices) if choices or any(map(str.isalpha, "".join(words))) else {}
    all_have_roles = sum(map(len, roles.values())) == len(words)
    is_as_wide = len(cells) == len(cells_below)
    # Any prose splits at spaces. So a line that is cut at spaces can be a header only if all its words are
    # known headings, or if it is no comment and has as many cells as the next line.
    if separator == " " and not all_have_roles and (not is_as_wide or cells[0] == "#"):
        return None
    main_roles = has_observations(roles) + ("action" in roles) + ("episode" in roles)
    return _Merit(main_roles, len(roles) if main_roles else 0, is_as_wide and len(cells) > 1)


def _rows(lines: Iterator[str], header_line: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row of cells, with the number of the line on which it ends. `lines` follow the header's."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    lines_read = 0
    try:
        for row in reader:
            lines_read = reader.line_num
            yield header_line + lines_read, row
    except csv.Error as error:
        place = f"line {header_line + lines_read + 1}"
        # A cell that grows too long over several lines comes from an open quote.
        if "field limit" in str(error) and reader.line_num == lines_read + 1:
            raise LimitError(
                f"{place}: a cell is longer than the limit of {csv.field_size_limit():,} characters",
                "shorten it",
            ) from None
        raise InputError(f"{place}: a quote is misplaced, or never closed ({error})") from None
