"""The rows of a table of steps, turned from text into arrays of numbers.

A row's *place* is its line in a file, or its position in a Python object. Messages name it. Actions and
observations get their numbers from `labels`, and episodes are numbered in order of first appearance.

A table may record the observation *after* a row's action (`next_obs`), the one *before* it (`obs`), or both.
A *reset* begins an episode, and what it shows is part of no step. `Columns` has a tuple of positions for each
role, such as `action`, `after` or `done`. The tuple is empty if the table has no such column.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.errors import InputError, LimitError
from exactpsr.formats.logs.columns import Columns, Positions
from exactpsr.formats.logs.labels import MISSING, Labels, LogLabels, plain_spelling
from exactpsr.model.alphabet import excerpt

Flags: TypeAlias = NDArray[np.bool_]
# The number of an action or an observation that a row does not have.
ABSENT = -1
_TRUE, _FALSE = ("true", "yes", "t", "1"), ("false", "no", "f", "0")
# Often enough for a progress line to move, and seldom enough to cost nothing.
_EPISODES_PER_ANNOUNCEMENT = 2**14


@dataclass(frozen=True, eq=False)
class Rows:
    """A table of steps as numbers. Each array has one entry for each row that holds a step or a reset."""

    # What messages call a row: "line" or "row".
    unit: str
    # The cells of the environment and episode columns, for each number in `episodes`.
    episode_names: list[tuple[str, ...]]
    places: Indices
    episodes: Indices
    # The numbers of the row's action and of the observations after and before it, or `ABSENT`.
    actions: Indices
    after: Indices
    before: Indices
    done: Flags
    # The number in the step or time column, and the reward. They are NaN where there is no number.
    times: Floats
    rewards: Floats

    def in_order(self, order: Indices) -> Rows:
        """The rows at these indices."""
        arrays: dict[str, Any] = {
            name: value[order] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    def refuse(self, faulty: Flags, problem: str) -> None:
        """Raise `problem` at the first of the `faulty` rows, if there are any."""
        if faulty.any():
            raise InputError(f"{self.unit} {self.places[faulty].min()}: {problem}")


def of_previous_row(column: NDArray[Any]) -> NDArray[Any]:
    """For each row, the entry of the row above. The first row gets that of the last."""
    return np.roll(column, 1)


def of_next_row(column: NDArray[Any]) -> NDArray[Any]:
    """For each row, the entry of the row below. The last row gets that of the first."""
    return np.roll(column, -1)


class _Meaning(NamedTuple):
    """What a row says of its step: its entries in `Rows.actions`, `after`, `before` and `done`."""

    action: int
    after: int
    before: int
    done: bool


class RowReader:
    """Reads one table. `separator` is the sign between a file's cells, and None for a Python object.

    A log has millions of rows, so the work for each is kept to a few look-ups:

    - Rows are of one *kind* if their cells for the action, the observations and `done` are the same. Only the
      first row of each kind is checked and interpreted.
    - A *run* is a stretch of rows with the same cells for the environment and the episode. Only the first row
      of each run is given an episode number.
    """

    def __init__(self, columns: Columns, labels: LogLabels, separator: str | None) -> None:
        self._columns, self._labels = columns, labels
        self._is_file, self._separator = separator is not None, separator or ","
        self._unit = "line" if self._is_file else "row"
        labels.actions.separator = labels.observations.separator = self._separator
        # An entry for each row. Unsigned arrays are the faster to append to.
        self._places, self._kinds = array("I"), array("I")
        # These too, unless the table has no such column.
        self._times, self._rewards = array("d"), array("d")
        # An entry for each run: how many rows come before it, and its episode.
        self._run_starts, self._run_episodes = array("i"), array("i")
        # An entry for each kind.
        self._meanings: list[_Meaning] = []
        self._episode_numbers: dict[tuple[str, ...], int] = {}

    def read(self, rows: Iterator[tuple[int, Sequence[str]]]) -> Rows:
        """The numbers in `rows`, each of which comes with its place."""
        # Empty rows and comments may be as many as the steps.
        most_rows = 2 * limits.LOG_STEPS
        self._collect(islice(rows, most_rows))
        count = len(self._places)
        limits.require(count, limits.LOG_STEPS, "steps or more")
        if next(rows, None) is not None:
            limits.require(most_rows + 1, most_rows, f"{self._unit}s or more", "remove the empty ones")
        if not count:
            raise InputError("there are no steps under the header")

        actions, after, before, done = np.array(self._meanings, np.int32).T[:, np.asarray(self._kinds)]
        # A table that names no episodes is one run.
        run_lengths = np.diff(self._run_starts or [0], append=count)
        no_numbers = np.broadcast_to(math.nan, count)
        return Rows(
            unit=self._unit,
            episode_names=list(self._episode_numbers) or [()],
            places=np.asarray(self._places),
            episodes=np.repeat(self._run_episodes or [0], run_lengths),
            actions=actions,
            after=after,
            before=before,
            done=done > 0,
            times=np.asarray(self._times) if self._times else no_numbers,
            rewards=np.asarray(self._rewards) if self._rewards else no_numbers,
        )

    def _collect(self, rows: Iterator[tuple[int, Sequence[str]]]) -> None:
        """Record each row that holds a step or a reset. An error is given its row's place."""
        columns, width = self._columns, len(self._columns.headings)
        step_cells = itemgetter(*columns.action, *columns.after, *columns.before, *columns.done)
        naming = columns.environment + columns.episode
        episode_cells = itemgetter(*naming) if naming else None
        time = columns.step or columns.time
        # Rewards only help to tell whether the row after `done` is a reset.
        reward = columns.reward if columns.done else ()
        kind_of_cells: dict[object, int] = {}
        episode_of_cells: dict[object, int] = {}
        run_cells, add_kind, add_place = None, self._kinds.append, self._places.append
        for place, row in rows:
            try:
                # A row of the wrong width, or one that may be a comment, is checked whatever its kind.
                kind = kind_of_cells.get(step_cells(row)) if len(row) == width and "#" not in row[0] else None
                if kind is None:
                    row = [*row, *[""] * (width - len(row))]
                    if not self._is_step(row):
                        continue
                    kind = kind_of_cells.setdefault(step_cells(row), len(kind_of_cells))
                    if kind == len(self._meanings):  # a new kind
                        self._meanings.append(self._meaning(row))
                if episode_cells and episode_cells(row) != run_cells:  # a new run
                    run_cells = episode_cells(row)
                    if (episode := episode_of_cells.get(run_cells)) is None:
                        episode = episode_of_cells[run_cells] = self._episode_number(row)
                    self._run_starts.append(len(self._places))
                    self._run_episodes.append(episode)
                if time:
                    self._times.append(self._number(row[time[0]]))
                if reward:
                    self._rewards.append(self._number(row[reward[0]]))
                add_kind(kind)
                add_place(place)
            except (InputError, LimitError) as error:
                raise type(error)(f"{self._unit} {place}: {error}") from None

    def _is_step(self, row: Sequence[str]) -> bool:
        """False for a file's empty row, comment or repeated header. A damaged row is refused."""
        columns, headings = self._columns, self._columns.headings
        filled = [position for position, cell in enumerate(row) if cell.strip()]
        observation = columns.after or columns.before
        missing = [at for at in columns.action + observation if at not in filled]
        # A name may begin with `#`, so a row that has all the cells of a step is a comment only with `# `.
        is_comment = row[0].startswith("#" if missing else "# ")
        if self._is_file and (not filled or is_comment):
            return False
        # A rule of dashes can stand under the header. In a narrow table, `-` could be a name.
        if self._is_file and not self._places and len(row) > 2 and not "".join(row).strip("-: "):
            return False
        if set(missing) & set(observation):
            names = " or ".join(headings[at].strip() for at in missing)
            raise InputError(f"the row {excerpt(self._separator.join(row))} has no {names}")
        if filled[-1] >= len(headings):
            raise InputError(
                f"the row has {filled[-1] + 1} cells, but the header has {len(headings)}; "
                f"put quotes around a cell that holds {self._separator!r}"
            )
        # A repeated header has the headings in all these cells. One alone, such as "action", may be a name.
        positions = columns.action + observation + columns.done + columns.episode + columns.environment
        return not (self._is_file and all(_repeats_heading(row[at], headings[at]) for at in positions))

    def _meaning(self, row: Sequence[str]) -> _Meaning:
        """The numbers of a row's action and of the observations after and before it, and whether it is done.

        A table without actions has the one action 0. Two cells may hold what a reset showed: `after` on a row
        with no action, and `before` if the table has `after` too. As they belong to no step, they are
        accepted even if they are missing, or not among the observations that the user declared.
        """
        columns, actions, observations = self._columns, self._labels.actions, self._labels.observations
        action, after, before = 0, ABSENT, ABSENT
        if columns.action:
            cell = _one_cell(row, columns.action, actions)
            action = ABSENT if actions.is_missing(cell) else actions[cell]
        if columns.after:
            cell = _one_cell(row, columns.after, observations)
            after = observations.number_at_reset(cell) if action == ABSENT else observations[cell]
        if columns.before:
            cell = _one_cell(row, columns.before, observations)
            before = observations.number_at_reset(cell) if columns.after else observations[cell]
        # A list, so that a bad cell is refused even after a true one.
        truths = [self._is_true(row, at) for at in columns.done]
        return _Meaning(action, after, before, any(truths))

    def _is_true(self, row: Sequence[str], at: int) -> bool:
        """Whether the `done` cell at this position is true. An empty or missing one is false."""
        text = row[at].strip()
        truth = plain_spelling(text.lower(), self._separator)
        if text and truth not in _TRUE + _FALSE and not MISSING.fullmatch(text):
            raise InputError(
                f"{self._columns.heading((at,))} must be true or false, or 1 or 0, not {excerpt(text)}; "
                "if it does not end episodes, give --columns done="
            )
        return truth in _TRUE

    def _episode_number(self, row: Sequence[str]) -> int:
        """The number of the row's episode, in order of first appearance. `1` and `1.0` share a number."""
        columns, name = self._columns, []
        for at in columns.environment + columns.episode:
            text = row[at].strip()
            if not text or MISSING.fullmatch(text):
                role = "episode" if at in columns.episode else "environment"
                raise InputError(f"the {role} is missing ({text or 'an empty cell'}); give it on every row")
            is_plain = text.isascii() and text.isdecimal()  # as most are, and respelling is slow
            name.append(text if is_plain else plain_spelling(normalize("NFKC", text), self._separator))
        if not (len(self._episode_numbers) + 1) % _EPISODES_PER_ANNOUNCEMENT:
            progress.announce(f"read {len(self._places):,} steps")
        return self._episode_numbers.setdefault(tuple(name), len(self._episode_numbers))

    def _number(self, cell: str) -> float:
        """The number in the cell, or the seconds of an ISO date, or else NaN."""
        try:
            return float(cell if self._separator == "," else cell.replace(",", "."))
        except ValueError:
            with suppress(ValueError):
                moment = datetime.fromisoformat(cell.strip())
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            return math.nan


def _one_cell(row: Sequence[str], positions: Positions, labels: Labels) -> str:
    """The cell of an action or an observation. If it has several columns, their cells make one name."""
    return row[positions[0]] if len(positions) == 1 else labels.joined([row[at] for at in positions])


def _repeats_heading(cell: str, heading: str) -> bool:
    """Whether the cell is its column's heading again, as where files were joined end to end."""
    return not heading.isdecimal() and cell.strip("\ufeff# ").lower() == heading.strip("\ufeff# ").lower()
