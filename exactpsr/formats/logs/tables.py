"""A table with one step on each row, from a file or a data frame, as episodes."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from operator import itemgetter
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.errors import InputError, LimitError
from exactpsr.formats.logs.columns import Columns, unclear_order
from exactpsr.formats.logs.labels import MISSING, LogLabels, plain_spelling
from exactpsr.model.alphabet import excerpt
from exactpsr.model.logs import Episodes

_TRUE, _FALSE = ("true", "yes", "t", "1"), ("false", "no", "f", "0")
_NO_ACTION = -1


class Table:
    """Collects rows of text, and then puts them in order. `unit` is what messages call a row."""

    def __init__(self, columns: Columns, labels: LogLabels, separator: str, unit: str) -> None:
        self._columns, self._labels, self._separator, self._unit = columns, labels, separator, unit
        labels.actions.separator = labels.observations.separator = separator
        # For each distinct combination of cells: the action, the observations after and before it, and done.
        self._meanings: list[tuple[int, int, int, bool]] = []
        # For each row.
        self._combinations, self._places, self._steps = array("i"), array("i"), array("d")
        # For each run of rows with one episode cell: its first row, and its episode's number.
        self._run_starts, self._run_episodes = array("q"), array("q")
        self._episode_numbers: dict[str, int] = {}
        self._latest_episode = ""

    def read(self, rows: Iterator[tuple[int, Sequence[str]]]) -> Episodes:
        """The episodes in `rows`, each of which comes with its place."""
        # Empty rows and comments may be as many as the steps.
        most_rows = 2 * limits.LOG_STEPS
        self._collect(islice(rows, most_rows))
        limits.require(len(self._places), limits.LOG_STEPS, "steps or more")
        limits.require(most_rows + len(list(islice(rows, 1))), most_rows, f"{self._unit}s or more")
        if not self._places:
            raise InputError("there are no steps under the header")
        columns, notes = self._columns, list(self._columns.notes)
        meanings, combinations = np.array(self._meanings).T, np.asarray(self._combinations)
        order, firsts = self._arrange(meanings[3][combinations] > 0)
        if (np.diff(order) < 0).any():
            notes.append(f"the rows were sorted by episode and {columns.heading(columns.step)}")
        idle, at_reset = (
            meanings[0][combinations[order]] == _NO_ACTION,
            meanings[2][combinations[order[firsts]]],
        )
        if idle.any() and self._are_resets(idle, order, firsts):
            notes.append("each episode's first row has no action, and is left out")
            at_reset = meanings[1][combinations[order[idle]]]
            order, firsts = order[~idle], np.roll(idle, 1)[~idle]
        actions, after, before = meanings[:3, combinations[order]]
        if columns.episode is None:
            notes.append(f"there is no episode column; the log was read as {firsts.sum():,} episode(s)")
        if len(np.unique(at_reset)) > 1:
            notes.append(
                "the observation before each episode's first action is left out; "
                "if that action depended on it, the model will be biased"
            )
        if columns.after is None:
            # Each action's observation is on the next row, so an episode's last action has none.
            kept = ~np.roll(firsts, -1)
            actions, after, firsts = actions[kept], np.roll(before, -1)[kept], firsts[kept]
        elif columns.before is not None:
            self._refuse(
                order[~firsts & (before != np.roll(after, 1))],
                f"{columns.heading(columns.before)} is not the last step's {columns.heading(columns.after)}, "
                "so it cannot be told which observation followed that action. Are rows missing or out of "
                "order, or does an episode begin here? To read one column, give --columns observation=NAME",
            )
        elif columns.order_is_doubtful:
            if _actions_show_a_row_late(actions, after, firsts):
                raise unclear_order(columns, "it depends more on the action of the row above")
            if columns.after < (columns.action or 0):
                notes.append(f"{columns.heading(columns.after)} is taken to follow the action on its own row")
        lengths = np.diff(np.flatnonzero(firsts), append=len(firsts))
        return self._labels.episodes(None if columns.action is None else actions, after, lengths, notes)

    def _are_resets(self, idle: NDArray[np.bool_], order: Indices, firsts: Indices) -> bool:
        """Whether the `idle` rows, which have no action, are each episode's first.

        Otherwise they are refused, unless they end episodes whose last action would be left out anyway.
        """
        columns, lasts = self._columns, np.roll(firsts, -1)
        if columns.after is not None and np.array_equal(idle, firsts) and not idle.all():
            return True
        if columns.order_is_assumed and np.array_equal(idle, lasts) and not idle.all():
            raise unclear_order(columns, "each episode's last row has no action")
        stray = idle & ~lasts if columns.after is None else idle
        if (later := stray & ~firsts).any():
            stray = later
        self._refuse(
            order[stray],
            "the row has no action, or a missing value for it; if that is a name, declare it with --actions",
        )
        return False

    def _collect(self, rows: Iterable[tuple[int, Sequence[str]]]) -> None:
        columns = self._columns
        at_episode, at_step, width = columns.episode, columns.step, len(columns.headings)
        observation = columns.before if columns.after is None else columns.after
        needed = [at for at in (columns.action, observation, *columns.done) if at is not None]
        cells_of = itemgetter(*needed, *([] if columns.before is None else [columns.before]))
        add_combination, add_place, episode = self._combinations.append, self._places.append, None
        # Each distinct combination of cells is interpreted once; after that a row costs one look-up.
        known: dict[object, int] = {}
        for place, row in rows:
            try:
                combination = known.get(cells_of(row)) if len(row) == width and "#" not in row[0] else None
                if combination is None:
                    if not self._is_step(row, needed):
                        continue
                    row = [*row, *[""] * (width - len(row))]
                    combination = known.setdefault(cells_of(row), len(known))
                    if combination == len(self._meanings):
                        self._meanings.append(self._interpret(row))
                if at_episode is not None and row[at_episode] != episode:
                    episode = row[at_episode]
                    self._meet_episode(episode)
                if at_step is not None:
                    self._steps.append(self._step_number(row[at_step]))
                add_combination(combination)
                add_place(place)
            except (InputError, LimitError) as error:
                raise type(error)(f"{self._unit} {place}: {error}") from None

    def _is_step(self, row: Sequence[str], needed: list[int]) -> bool:
        """False for an empty row, a comment or the header again. A damaged row is refused."""
        headings, in_file = self._columns.headings, self._unit == "line"
        filled = [position for position, cell in enumerate(row) if cell.strip()]
        missing = [headings[at].strip() for at in needed if at not in filled]
        if in_file and (not filled or row[0].startswith("#" if missing else "# ")):
            return False
        if missing and any(at not in filled for at in needed if at != self._columns.action):
            raise InputError(f"the row {excerpt(self._separator.join(row))} has no {' or '.join(missing)}")
        if filled[-1] >= len(headings):
            raise InputError(
                f"the row has {filled[-1] + 1} cells, but the header has {len(headings)}; "
                f"put quotes around a cell that holds {self._separator!r}"
            )
        # An action can be called "action", but then its episode is not called "episode".
        telling = [at for at in (*needed, self._columns.episode) if at is not None]
        cells = ((row[at], headings[at]) for at in telling if at < len(row))
        return not in_file or any(
            heading.isdecimal() or cell.strip("\ufeff# ").lower() != heading.strip("\ufeff# ").lower()
            for cell, heading in cells
        )

    def _interpret(self, row: Sequence[str]) -> tuple[int, int, int, bool]:
        columns, labels, done = self._columns, self._labels, False
        for at in columns.done:
            truth = plain_spelling(row[at].strip().lower(), self._separator)
            if truth not in _TRUE + _FALSE:
                raise InputError(
                    f"{columns.heading(at)} must be true or false, or 1 or 0, not {excerpt(row[at])}"
                )
            done |= truth in _TRUE
        action = 0
        if columns.action is not None:
            cell = row[columns.action]
            action = _NO_ACTION if labels.actions.is_missing(cell) else labels.actions[cell]
        after, before = 0 if columns.after is None else labels.observations[row[columns.after]], -1
        # Beside `after`, `before` is only a check, and a reset may have no observation.
        with suppress(*([] if columns.after is None else [InputError])):
            before = before if columns.before is None else labels.observations[row[columns.before]]
        return action, after, before, done

    def _meet_episode(self, cell: str) -> None:
        text = cell.strip()
        if not text or MISSING.fullmatch(text):
            raise InputError(f"the episode is missing ({text or 'an empty cell'}); give it on every row")
        name = plain_spelling(text if text.isascii() else normalize("NFKC", text), self._separator)
        if name == self._latest_episode:
            return
        self._latest_episode = name
        self._run_starts.append(len(self._places))
        self._run_episodes.append(self._episode_numbers.setdefault(name, len(self._episode_numbers)))
        if not len(self._run_starts) % 2**14:
            progress.announce(f"read {len(self._places):,} steps")

    def _step_number(self, cell: str) -> float:
        try:
            return float(cell if self._separator == "," else cell.replace(",", "."))
        except ValueError:
            with suppress(ValueError):
                moment = datetime.fromisoformat(cell.strip())
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            return math.nan

    def _arrange(self, done: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """The rows in the order of their steps, and whether each of those begins an episode."""
        columns, steps, rows = self._columns, np.asarray(self._steps), np.arange(len(done))
        numbered = columns.step is not None and not (columns.step_is_guess and np.isnan(steps).any())
        name, advice = columns.heading(columns.step), "; if it does not order the steps, give --columns step="
        if numbered:
            self._refuse(rows[~np.isfinite(steps)], f"{name} is not a number{advice}")
        if columns.episode is not None:
            episodes = np.repeat(self._run_episodes, np.diff(self._run_starts, append=len(rows)))
        elif columns.done:
            episodes = np.cumsum(done) - done
        else:
            restarts = numbered and not columns.step_is_guess and np.count_nonzero(steps == steps[0]) > 1
            episodes = np.cumsum(steps == steps[0]) if restarts else np.zeros_like(rows)

        if numbered and not columns.step_is_guess:
            order = np.lexsort((steps, episodes))
            if (order != rows).any() and columns.episode is not None:
                # Rows in any order should give one log, so the episodes are sorted too.
                names = sorted(self._episode_numbers, key=lambda name: (len(name), name))
                ranks = np.argsort([self._episode_numbers[name] for name in names])
                order = np.lexsort((steps, ranks[episodes]))
        else:
            order, returns = rows, rows[np.diff(episodes, prepend=0) < 0]
            if len(returns):
                episode = excerpt(list(self._episode_numbers)[episodes[returns[0]]])
                self._refuse(
                    returns,
                    f"episode {episode} comes back after other episodes; give each episode a name of its "
                    "own, and keep its rows together or add a step column",
                )
        firsts = np.diff(episodes[order], prepend=-1) != 0
        if numbered:
            self._check_steps(steps, order, firsts, advice)
        return order, firsts

    def _check_steps(self, steps: Floats, order: Indices, firsts: Indices, advice: str) -> None:
        name, later = self._columns.heading(self._columns.step), order[~firsts]
        strides = np.diff(steps[order], prepend=0)[~firsts]
        if self._columns.step_is_guess:
            self._refuse(
                later[strides < 0], f"{name} goes back; to sort by it, give --columns step={name}{advice}"
            )
            return
        self._refuse(later[strides == 0], f"an earlier row of this episode has the same {name}{advice}")
        if self._columns.episode is None:
            unordered = f"{name} is out of order, and no column says which episode the row belongs to{advice}"
            self._refuse(order[order != np.arange(len(order))] if firsts.sum() > 1 else order[:0], unordered)
        if 2 * np.count_nonzero(strides == 1) >= len(strides) and (steps == np.round(steps)).all():
            self._refuse(later[strides > 1], f"the step before this one is missing, going by {name}{advice}")

    def _refuse(self, rows: Indices, problem: str) -> None:
        """Raise `problem` at the first of the `rows`, if there are any."""
        if len(rows):
            raise InputError(f"{self._unit} {self._places[rows.min()]}: {problem}")


def _actions_show_a_row_late(actions: Indices, observations: Indices, firsts: Indices) -> bool:
    """Whether a change of observation depends far more on the action of the row above than on its own."""
    later = np.flatnonzero(~firsts)
    size = int(observations.max()) + 1
    old, new = observations[later - 1], observations[later]

    def sum_n_log_n(keys: Indices) -> tuple[float, int]:
        counts = np.unique(keys, return_counts=True)[1]
        return float(counts @ np.log(counts)), len(counts)

    def dependence(taken: Indices) -> float:
        """The G statistic of action and new observation, given the old one, less what noise would give."""
        given = taken * size + old
        terms = np.array([sum_n_log_n(keys) for keys in (given * size + new, old, given, old * size + new)])
        statistic, freedom = np.array([1, 1, -1, -1]) @ terms
        return float(2 * statistic - 2 * max(freedom, 0))

    return dependence(actions[later - 1]) > 2 * max(dependence(actions[later]), 0) + 20
