"""Logs as CSV, with the columns episode, action and observation. docs/learning.md lists what is accepted."""

from __future__ import annotations

import csv
import gzip
import io
import re
import zlib
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from exactpsr import limits, progress
from exactpsr.errors import InputError, LimitError
from exactpsr.formats.files import PathLike, writing
from exactpsr.formats.labels import MISSING, Labels, cells_for, plain_spelling
from exactpsr.model.alphabet import KINDS, Alphabet, excerpt
from exactpsr.model.logs import Episodes

_COLUMNS = ("episode", "action", "observation")
_HEADING = re.compile(r"[\W_]*(?:(episode)|(action)|(obs)(?:ervation)?)s?(?:[ _-]?id)?[\W_]*", re.IGNORECASE)
_SEPARATORS = ",;\t| "
_TITLE_LINES = 100
_LINE_CHARACTERS = 2**20
_ROWS_PER_WRITE = 2**16


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]
    positions: list[int]


def write_log(log: Episodes, path: PathLike) -> None:
    actions, observations = map(cells_for, (log.alphabet.actions, log.alphabet.observations))
    episodes = np.repeat(np.arange(len(log.lengths)), log.lengths)
    with writing(path) as file:
        file.write(",".join(_COLUMNS).encode() + b"\n")
        for first in range(0, len(log), _ROWS_PER_WRITE):
            rows, text = slice(first, first + _ROWS_PER_WRITE), io.StringIO()
            taken, seen = np.divmod(log.letters[rows], len(observations))
            columns = episodes[rows].tolist(), actions[taken].tolist(), observations[seen].tolist()
            csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
            file.write(text.getvalue().encode())


def read_log(
    path: PathLike, actions: Sequence[str] | None = None, observations: Sequence[str] | None = None
) -> Episodes:
    """`actions` and `observations` declare the names and their order; otherwise the log's own are sorted."""
    # A log can be far larger than a model file, so it is streamed.
    try:
        with Path(path).open("rb") as file:
            content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            with io.TextIOWrapper(content, encoding="utf-8-sig", newline="") as text:
                lines = iter(partial(text.readline, _LINE_CHARACTERS), "")
                return _read_steps(lines, _find_header(lines), (actions, observations))
    except UnicodeDecodeError:
        raise InputError(
            f'{path}: this is not UTF-8 text; in a spreadsheet, save it as "CSV UTF-8"'
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from None
    except (InputError, LimitError) as error:
        raise type(error)(f"{path}: {error}") from None


def _headings(cells: Sequence[str]) -> list[str | None]:
    matches = (_HEADING.fullmatch(cell) for cell in cells)
    return [_COLUMNS[match.lastindex - 1] if match and match.lastindex else None for match in matches]


def _find_header(lines: Iterator[str]) -> _Header:
    """The first line that names the three columns, and the separator with which it does."""
    nearest, problem = 0, f"no line near the top names the columns {', '.join(_COLUMNS)}"
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            headings = _headings(cells)
            missing = [column for column in _COLUMNS if column not in headings]
            if not missing and (separator != " " or len(line.split()) == len(_COLUMNS)):
                for column in _COLUMNS:
                    if headings.count(column) > 1:
                        raise InputError(f"line {number}: more than one column is called {column}")
                return _Header(number, separator, cells, list(map(headings.index, _COLUMNS)))
            if missing and len(_COLUMNS) - len(missing) > nearest:
                nearest = len(_COLUMNS) - len(missing)
                problem = (
                    f"line {number}: the header {excerpt(line.strip())} has no {' or '.join(missing)} column"
                )
                if missing == ["episode"]:
                    problem += "; if the system was never reset, add one with the same value in every row"
    raise InputError(problem)


def _read_steps(lines: Iterator[str], header: _Header, declared: Sequence[Sequence[str] | None]) -> Episodes:
    rows = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    at_episode, at_action, at_observation = header.positions
    labels = [Labels(kind, names, header.separator) for kind, names in zip(KINDS, declared, strict=True)]
    # Each distinct pair of cells is interpreted once; after that a row costs one look-up.
    codes: dict[tuple[str, str], int] = {}
    pairs: list[tuple[str, str]] = []
    steps, episodes, width = array("q"), _Episodes(header.separator), len(header.cells)
    current = None
    try:
        for row in rows:
            code = codes.get((row[at_action], row[at_observation])) if len(row) == width else None
            if code is None:
                limits.require(rows.line_num, 2 * limits.LOG_STEPS, "lines")
                if not _is_step(row, header):
                    continue
                code = codes.setdefault((row[at_action], row[at_observation]), len(pairs))
                if code == len(pairs):
                    pairs.append((labels[0].name(row[at_action]), labels[1].name(row[at_observation])))
            if row[at_episode] != current:
                current = row[at_episode]
                episodes.meet(current, len(steps))
            steps.append(code)
            if len(steps) > limits.LOG_STEPS:
                limits.require(len(steps), limits.LOG_STEPS, "steps or more")
    except csv.Error as error:
        raise InputError(
            f"line {header.line + rows.line_num}: a quote here or above is misplaced ({error})"
        ) from None
    except (InputError, LimitError) as error:
        raise type(error)(f"line {header.line + rows.line_num}: {error}") from None
    if not steps:
        raise InputError(f"there are no steps under the header on line {header.line}")
    alphabet = Alphabet(*(each.names() for each in labels))
    letters = np.array(alphabet.word(pairs))[np.asarray(steps)]
    notes = tuple(note for each in labels for note in each.notes())
    return Episodes(alphabet, letters, np.diff(episodes.firsts, append=len(steps)), notes)


def _is_step(row: list[str], header: _Header) -> bool:
    """False for an empty row, a comment or the header again. A damaged row is refused."""
    filled = [position for position, cell in enumerate(row) if cell.strip()]
    if not filled:
        return False
    missing = [column for column, at in zip(_COLUMNS, header.positions, strict=True) if at not in filled]
    if missing and row[0].startswith("#"):
        return False
    if missing:
        raise InputError(f"the row {excerpt(header.separator.join(row))} has no {' or '.join(missing)}")
    if filled[-1] >= len(header.cells):
        raise InputError(
            f"the row has {filled[-1] + 1} cells, but the header has {len(header.cells)}; "
            f"put quotes around a cell that holds {header.separator!r}"
        )
    return _headings([row[position] for position in header.positions]) != list(_COLUMNS)


class _Episodes:
    """Where each episode begins: wherever the episode cell changes."""

    def __init__(self, separator: str) -> None:
        self.firsts = array("q")
        self._separator = separator
        self._met: set[str] = set()
        self._latest = ""

    def meet(self, cell: str, step: int) -> None:
        text = cell.strip()
        if not text or MISSING.fullmatch(text):
            raise InputError(f"the episode is missing ({text or 'an empty cell'}); give it on every row")
        name = plain_spelling(text if text.isascii() else normalize("NFKC", text), self._separator)
        if name == self._latest:
            return
        if text in self._met:
            raise InputError(
                f"episode {excerpt(text)} comes back after other episodes; keep each episode's rows "
                "together and in order, and give each episode a name of its own"
            )
        self._met.add(text)
        self._latest = name
        self.firsts.append(step)
        if not len(self.firsts) % 2**14:
            progress.announce(f"read {step:,} steps")
