"""Putting a table's rows in order, and finding where its episodes begin.

An episode ends wherever any column says so: the environment or the episode changes, `done` is true, or, with
no episode column, the step starts again or a row does not begin with the observation that the last one gave.

A reset to the same observation cannot be seen in that last way. These are refused as unclear:

- an episode's name that comes back before it is `done`, if there is no step column;
- beside an episode column, a `done` that stays true, or is true on first rows;
- breaks in the observations that are about as common as in shuffled rows;
- a column such as `time` whose numbers or ISO dates go back, since it may or may not give the order.

The rows that Gymnasium's vector environments spend on a reset are recognised if none pays a reward or is
`done`, and they differ from the environments' very first rows.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.errors import InputError
from exactpsr.formats.logs.columns import Columns
from exactpsr.formats.logs.rows import ABSENT, Flags, Rows
from exactpsr.model.alphabet import excerpt

_STEP_ADVICE = "if it does not order the steps, give --columns step="
# A pattern that holds on fewer rows than this could be chance, and decides nothing.
_MIN_ROWS_FOR_PATTERN = 20
# Episodes of two steps break the chain half as often as shuffled rows do. This lies between the two.
_MAX_SHARE_OF_SHUFFLED_BREAKS = 0.75


class Arrangement(NamedTuple):
    """A table's rows, one episode after another."""

    rows: Rows
    # The rows that begin an episode.
    firsts: Flags
    # Those of them on which a vector environment was reset, and ignored the action.
    autoresets: Flags
    notes: list[str]


def arrange(rows: Rows, columns: Columns) -> Arrangement:
    """The rows in order, with the boundaries of their episodes."""
    rows, notes = _sorted(rows, columns)
    if not columns.after:
        # The observation after the last action stands on one more row, which still belongs to the episode.
        early = rows.done & np.roll(rows.actions == ABSENT, -1)
        rows = replace(rows, done=(rows.done & ~early) | np.roll(early, 1))
    new_environment, new_name = _changes(_environments(rows, columns)), _changes(rows.episodes)
    after_done = np.roll(rows.done, 1) & ~new_environment
    firsts = new_name | after_done
    if columns.episode and (firsts != new_name).any():
        _check_done_beside_episode(rows, columns, new_name)
        notes.append(
            f"{columns.heading(columns.done)} ends episodes within {columns.heading(columns.episode)}"
        )
    if columns.step:
        if not columns.episode and (rows.times == rows.times[0]).sum() > new_name.sum():
            firsts |= rows.times == rows.times[0]
        _check_steps(rows, columns, firsts)
    if columns.after and columns.before and (breaks := _chain_breaks(rows, columns, firsts)).any():
        firsts |= breaks
        notes.append(
            f"an episode ends wherever {columns.heading(columns.after)} is not the next row's "
            f"{columns.heading(columns.before)}; a reset to the same observation cannot be seen"
        )
    if columns.time:
        name = columns.heading(columns.time)
        rows.refuse(
            ~firsts & (np.diff(rows.times, prepend=0) < 0),
            f"{name} goes back; to sort by it, give --columns step={name}; {_STEP_ADVICE}",
        )
    if new_environment.sum() > 1:
        notes.append(f"each {columns.heading(columns.environment)} is read as a separate environment")
    has_autoresets = _has_autoresets(rows, columns, after_done, new_environment, notes)
    if has_autoresets:
        notes.append("the row after each episode's end is a reset that ignores its action, and is no step")
    return Arrangement(rows, firsts, after_done & has_autoresets, notes)


def _changes(numbers: Indices) -> Flags:
    """The first row, and each whose number is not that of the row above."""
    changes: Flags = np.diff(numbers, prepend=-1) != 0
    return changes


def _environments(rows: Rows, columns: Columns) -> Indices:
    """Each row's environment, numbered in order of first sight."""
    if not columns.environment:
        return np.zeros_like(rows.episodes)
    numbers: dict[tuple[str, ...], int] = {}
    width = len(columns.environment)
    of_episode = np.array([numbers.setdefault(name[:width], len(numbers)) for name in rows.episode_names])
    environments: Indices = of_episode[rows.episodes]
    return environments


def _sorted(rows: Rows, columns: Columns) -> tuple[Rows, list[str]]:
    """The rows by environment, episode and step, and a note if that changed an environment's order."""
    if columns.environment:
        rows = rows.in_order(np.argsort(_environments(rows, columns), kind="stable"))
    # Episodes are numbered in order of first sight, so within one environment their numbers should not fall.
    environments = _environments(rows, columns)
    falls = (np.diff(rows.episodes, prepend=0) < 0) & ~_changes(environments)
    if columns.step:
        name = columns.heading(columns.step)
        rows.refuse(~np.isfinite(rows.times), f"{name} is not a number; {_STEP_ADVICE}")
        order = np.lexsort((rows.times, rows.episodes, environments))
        repeats = (np.diff(rows.episodes[order]) == 0) & (np.diff(rows.times[order]) == 0)
        # Where steps start again under one name, only the order of the file tells the episodes apart.
        starts_again = repeats.any() and (columns.done or not columns.episode)
        if not starts_again and (np.diff(order) < 0).any():
            # Rows in any order should give one log, so the episodes are sorted too.
            names = [[(len(cell), cell) for cell in name] for name in rows.episode_names]
            ranks = np.argsort(sorted(range(len(names)), key=names.__getitem__))
            order = np.lexsort((rows.times, ranks[rows.episodes]))
            return rows.in_order(order), [f"the rows were sorted by episode and {name}"]
    if not falls.any():
        return rows, []
    together = rows.in_order(np.lexsort((rows.episodes, environments)))
    if len(columns.episode) == 1:
        _refuse_reused_names(rows, together, columns)
    return together, []


def _refuse_reused_names(rows: Rows, together: Rows, columns: Columns) -> None:
    """Refuse an episode that comes back before it is `done`: that may be another run with the same name."""
    resumed = np.isin(together.places, rows.places[_changes(rows.episodes)]) & ~_changes(together.episodes)
    resumed &= ~np.roll(together.done, 1)
    if resumed.any():
        episode = together.episodes[resumed][together.places[resumed].argmin()]
        name = columns.heading(columns.episode)
        together.refuse(
            resumed,
            f"episode {excerpt(rows.episode_names[episode][-1])} comes back after other episodes. If it goes "
            f"on there, add a step column or give --columns environment={name}; if another column tells the "
            f"episodes apart, give --columns episode=OTHER+{name}",
        )


def _check_done_beside_episode(rows: Rows, columns: Columns, new_name: Flags) -> None:
    """Refuse a `done` column that seems to mark something other than the last step of an episode."""
    inside = rows.done & ~np.roll(new_name, -1)
    if "done" in columns.choices or "autoreset" in columns.choices or inside.sum() < 2:
        return
    if np.roll(rows.done, -1)[inside].all():
        habit = "once it is true, it stays true"
    elif new_name[inside].all() and 2 * inside.sum() > new_name.sum() and inside.sum() >= rows.done.sum() - 1:
        habit = "it is true on their first rows"
    else:
        return
    name = columns.heading(columns.done)
    rows.refuse(
        inside,
        f"{name} does not agree with the episodes in {columns.heading(columns.episode)}: {habit}. Give "
        f"--columns done= to ignore it, or --columns done={name} to end an episode wherever it is true",
    )


def _check_steps(rows: Rows, columns: Columns, firsts: Flags) -> None:
    name, strides = columns.heading(columns.step), np.diff(rows.times, prepend=0)
    for faulty, problem in [
        (strides == 0, f"an earlier row of this episode has the same {name}"),
        (strides < 0, f"{name} is out of order, and no column says which episode the row belongs to"),
    ]:
        rows.refuse(faulty & ~firsts, f"{problem}; {_STEP_ADVICE}")
    counts_in_ones = 2 * (strides[~firsts] == 1).sum() >= (~firsts).sum() and (rows.times % 1 == 0).all()
    if counts_in_ones:
        problem = f"the step before this one is missing, going by {name}"
        rows.refuse((strides > 1) & ~firsts, f"{problem}; {_STEP_ADVICE}")


def _chain_breaks(rows: Rows, columns: Columns, firsts: Flags) -> Flags:
    """The rows within an episode that do not begin with the observation that the row above gave.

    They are refused if an episode column contradicts them, or if they are as common as in shuffled rows.
    """
    given, begun = np.roll(rows.after, 1)[~firsts], rows.before[~firsts]
    breaks: Flags = ~firsts & (rows.before != np.roll(rows.after, 1))
    problem = f"{columns.heading(columns.before)} is not the last step's {columns.heading(columns.after)}"
    if columns.episode:
        rows.refuse(
            breaks,
            f"{problem}, so it cannot be told which observation followed that action. Are rows missing or "
            "out of order? If an episode begins here, give --columns episode=; to read one column, give "
            "--columns observation=NAME",
        )
    if len(given) >= _MIN_ROWS_FOR_PATTERN and "episode" not in columns.choices:
        shares = np.bincount(given, minlength=begun.max() + 1) / len(given)
        if breaks.sum() > _MAX_SHARE_OF_SHUFFLED_BREAKS * (1 - shares[begun]).sum():
            rows.refuse(
                breaks,
                f"{problem}, about as often as in shuffled rows. If several environments are mixed, give "
                "--columns environment=NAME; if an episode begins at each such row, give --columns episode=",
            )
    return breaks


def _has_autoresets(
    rows: Rows, columns: Columns, after_done: Flags, new_environment: Flags, notes: list[str]
) -> bool:
    """Whether the row after `done` is no step, as in a log of Gymnasium's vector environments.

    They spend that call of `step` on the reset: it ignores the action, pays 0, and ends nothing. Rows that
    all look so are resets if they differ from the environments' very first rows, which are real steps.
    """
    if "autoreset" in columns.choices or "done" in columns.choices:
        return bool(columns.choices.get("autoreset"))
    is_paid, has_chain = np.nan_to_num(rows.rewards) != 0, bool(columns.after and columns.before)
    is_real = rows.done | is_paid | (rows.actions == ABSENT)
    if has_chain:
        is_real |= rows.before != np.roll(rows.after, 1)
    if not (columns.environment or has_chain) or after_done.sum() < 2 or is_real[after_done].any():
        return False
    # Resets would give the observations with which the environments began.
    if has_chain and not np.isin(rows.before[new_environment], rows.after[after_done]).any():
        return False
    looks = np.column_stack([rows.before, rows.after, is_paid])
    suspects, sightings = np.unique(looks[after_done], axis=0, return_counts=True)
    known = set(map(tuple, suspects.tolist()))
    unlike = [tuple(look) not in known for look in looks[new_environment].tolist()]
    # The share of looks seen only once estimates how often a real step would look new (Good and Turing).
    by_chance = ((sightings == 1).sum() + 1) / sightings.sum()
    if by_chance < 1 / _MIN_ROWS_FOR_PATTERN and np.mean(unlike) >= 1 / 2:
        return True
    name = columns.heading(columns.done)
    question = (
        f"the row after {name} may be the reset of a vector environment, which ignores its action: give "
        f"--columns autoreset={name} if it is, or --columns autoreset= if it is a step"
    )
    # After a true reset, episodes would not all begin with the various observations that ended the last.
    is_suspect = has_chain and after_done.sum() >= _MIN_ROWS_FOR_PATTERN and np.ptp(rows.before[after_done])
    if columns.environment and is_suspect:
        raise InputError(question)
    notes.append(question)
    return False
