"""Log files: a table with one step on each row, or one sequence on each line.

docs/logs.md lists what is accepted.
"""

from __future__ import annotations

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from exactpsr import limits
from exactpsr.errors import InputError, LimitError
from exactpsr.formats.files import PathLike, plain_suffix, reading, writing
from exactpsr.formats.logs.columns import Choices, choose_columns, find_roles, has_observations
from exactpsr.formats.logs.labels import LogLabels, cells_for
from exactpsr.formats.logs.tables import Table
from exactpsr.model.alphabet import excerpt, numbered
from exactpsr.model.logs import Episodes

_SEPARATORS = ",;\t| "
_TITLE_LINES = 100
_OTHER_FORMATS = (".tsv", ".json", ".jsonl", ".npy", ".npz", ".parquet", ".xlsx", ".pomdp")
_ROWS_PER_WRITE = 2**16
# As in PAutomaC and SPiCe: how many sequences follow, and how many symbols there are.
_COUNTS = re.compile(r"\s*([0-9]{1,12})[ \t]+([0-9]{1,12})\s*")


def write_log(log: Episodes, path: PathLike) -> None:
    """Write the log as CSV, with one step on each row."""
    if plain_suffix(path) in _OTHER_FORMATS:
        raise InputError(f"{path}: a log is written as CSV, so end its name in .csv or .csv.gz")
    actions, observations = map(cells_for, (log.alphabet.actions, log.alphabet.observations))
    episodes = np.repeat(np.arange(len(log.lengths)), log.lengths)
    with writing(path) as file:
        file.write(b"episode,action,observation\n")
        for first in range(0, len(log), _ROWS_PER_WRITE):
            rows, text = slice(first, first + _ROWS_PER_WRITE), io.StringIO()
            taken, seen = np.divmod(log.letters[rows], len(observations))
            columns = episodes[rows].tolist(), actions[taken].tolist(), observations[seen].tolist()
            csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
            file.write(text.getvalue().encode())


def read_log(
    path: PathLike,
    actions: Sequence[str] | None = None,
    observations: Sequence[str] | None = None,
    choices: Choices | None = None,
    sequences: bool = False,
) -> Episodes:
    """The episodes in a file.

    `actions` and `observations` declare the names and their order; otherwise the log's own are sorted.
    With `sequences`, each line is an episode and nothing else.
    """
    labels = LogLabels(actions, observations)
    # A log can be far larger than a model file, so it is streamed.
    with reading(path) as file, io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
        try:
            lines = iter(partial(text.readline, limits.FILE_BYTES + 1), "")
            return _read_lines(lines, labels, choices or {}, sequences)
        except UnicodeDecodeError:
            advice = 'in a spreadsheet, save it as "CSV UTF-8"'
            raise InputError(f"{path}: this is not UTF-8 text; {advice}") from None
        except (InputError, LimitError) as error:
            raise type(error)(f"{path}: {error}") from None


def _read_lines(lines: Iterator[str], labels: LogLabels, choices: Choices, sequences: bool) -> Episodes:
    top = list(islice(lines, _TITLE_LINES))
    first = next((line for line in top if not _is_blank(line)), "")
    if not any(line.strip() for line in top):
        raise InputError("the file is empty")
    if sequences and choices:
        raise InputError("a file with one sequence on each line has no columns to name")
    counted = not choices and bool(_COUNTS.fullmatch(first)) and (not sequences or _have_lengths(top))
    if sequences or counted:
        return _read_sequences(chain(top, lines), labels, counted)
    number, separator, headings, notes = _by_position(top, first, choices) or (
        *_find_header(top, choices),
        [],
    )
    try:
        columns = choose_columns(headings, choices)
    except InputError as error:
        advice = (
            "; if there is no header, give positions from 0 in place of names; "
            "if each line is a sequence of observations, give --sequences"
        )
        raise InputError(
            f"line {number or 1}: {error}{advice * (not find_roles(headings, choices))}"
        ) from None
    rows = _rows(chain(top[number:], lines), number, separator)
    return Table(replace(columns, notes=(*notes, *columns.notes)), labels, separator, "line").read(rows)


def _have_lengths(top: list[str]) -> bool:
    """Whether a first line of two numbers is followed by as many lines as it says, each with its length."""
    (promised, _), *others = (line.split() for line in top if not _is_blank(line))
    is_complete = len(others) == int(promised) > 1 or len(top) == _TITLE_LINES
    return is_complete and all(words[0] == str(len(words) - 1) for words in others)


def _by_position(
    top: list[str], first: str, choices: Choices
) -> tuple[int, str, list[str], list[str]] | None:
    """If all columns are chosen by position: the lines to skip, the separator, the headings and a note."""
    separator = next((sign for sign in _SEPARATORS if sign in first.strip()), ",")
    cells, chosen = _cells(first, separator), set(filter(None, choices.values()))
    positions = list(numbered(len(cells)))
    if not chosen or not chosen <= set(positions):
        return None
    number = top.index(first) + 1
    note = f"line {number}, {excerpt(first.strip())}, is taken for "
    # pandas gives such a header to columns that have no names.
    if cells in (positions, ["", *positions[:-1]]):
        return number, separator, cells, [note + "a header"]
    return number - 1, separator, positions, [note + "a step"]


def _is_blank(line: str) -> bool:
    return not line.strip() or line.startswith("# ")


def _cells(line: str, separator: str) -> list[str]:
    text = line[: csv.field_size_limit()].strip("\r\n ")
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])


def _find_header(top: list[str], choices: Choices) -> tuple[int, str, list[str]]:
    """The line that names most of the columns: its number, separator and headings."""
    candidates = []
    for separator in _SEPARATORS:
        rows = [(number, _cells(line, separator)) for number, line in enumerate(top, 1) if line.strip()]
        for (number, cells), (_, below) in zip(rows, [*rows[1:], rows[-1]], strict=True):
            # Wide rows of numbers or of repeated symbols would take long to rule out one by one.
            words = list(dict.fromkeys(cells))
            roles = find_roles(words, choices) if choices or any(map(str.isalpha, "".join(words))) else {}
            named = has_observations(roles) + ("action" in roles) + ("episode" in roles)
            fits = len(cells) == len(below)
            # The words of a title are not headings.
            if separator != " " or sum(map(len, roles.values())) == len(words) or (fits and cells[0] != "#"):
                merit = named, named > 0 and len(roles), fits and len(cells) > 1, -number
                candidates.append((merit, (number, separator, cells)))
    return max(candidates, key=lambda candidate: candidate[0])[1]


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
                f"{place}: a cell is longer than the limit of {csv.field_size_limit():,} characters"
            ) from None
        raise InputError(f"{place}: a quote is misplaced, or never closed ({error})") from None


def _read_sequences(lines: Iterator[str], labels: LogLabels, counted: bool) -> Episodes:
    """One episode on each line. If `counted`, the file and each line begin with their sizes."""
    steps, lengths = array("i"), array("q")
    promised: list[int] = []
    for number, line in enumerate(lines, 1):
        try:
            limits.require(max(number, len(steps)), limits.LOG_STEPS, "steps or more")
            limits.require(len(line), limits.FILE_BYTES, "characters or more on a line")
            if _is_blank(line):
                continue
            symbols = line.split()
            if counted and not promised:
                promised = list(map(int, symbols))
                limits.require(promised[1], limits.LOG_NAMES, "symbols")
                continue
            if counted and symbols.pop(0) != str(len(symbols)):
                raise InputError(
                    f"{excerpt(line.strip())} should begin with its length, {len(symbols)}; "
                    "if the lines have no lengths, give --sequences"
                )
            steps.extend(map(labels.observations.__getitem__, symbols))
            lengths.append(len(symbols))
        except (InputError, LimitError) as error:
            raise type(error)(f"line {number}: {error}") from None
    if not counted and max(lengths, default=0) == 1:
        raise InputError(
            "every line holds one word: put spaces between the symbols of a sequence, or if the file is one "
            "sequence, give --columns observation=0 in place of --sequences"
        )
    if promised:
        sequences, size = promised
        if sequences != len(lengths):
            raise InputError(
                f"the first line promises {sequences:,} sequences, but there are {len(lengths):,}"
            )
        if len(labels.observations) > size:
            raise InputError(
                f"the first line promises {size:,} symbols, but there are {len(labels.observations):,}"
            )
        if not labels.observations.declared and labels.observations.keys() <= set(numbered(size)):
            labels.observations.declared = numbered(size)
    return labels.episodes(None, np.array(steps, np.int64), np.array(lengths))
