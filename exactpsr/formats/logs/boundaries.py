"""Putting a table's rows in order, and finding where its episodes begin.

Each row may have an *environment*, one of several that ran side by side, and the *name* of its episode. In a
table with both `obs` and `next_obs`, rows form a *chain*: each begins with the observation that the one above
gave. An episode ends wherever any column says so:

- the environment or the name changes;
- `done` is true;
- with no episode column, the step number starts again, or the chain breaks.

Gymnasium's vector environments spend the call of `step` after an episode's end on the reset, and ignore its
action. Such a row is an *autoreset*, and is no step.

These are refused as unclear:

- an episode's name that comes back before it is `done`, if there is no step column;
- beside an episode column, a `done` that stays true, or is true on first rows;
- breaks in the chain that are about as common as in shuffled rows;
- a column such as `time` whose numbers or ISO dates go back, since it may or may not give the order.

Each array of `Rows` has an entry for each row. `episodes` numbers its name, `times` has the number in its
step or time column, and `places` its line in the file, which sorting keeps. `before` and `after` number the
observations before and after its action. `columns.choices` holds the roles that the user settled with
`--columns`, even as having no column. No guess overrules those.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.errors import InputError
from exactpsr.formats.logs.columns import Columns
from exactpsr.formats.logs.rows import ABSENT, Flags, Rows, of_next_row, of_previous_row
from exactpsr.model.alphabet import excerpt

_STEP_ADVICE = "if it does not order the steps, give --columns step="
# A pattern that holds on fewer rows than this could be chance, and decides nothing.
_MIN_ROWS_FOR_PATTERN = 20
# Episodes of two steps break the chain half as often as shuffled rows do. This lies between the two.
_MAX_SHARE_OF_SHUFFLED_BREAKS = 0.75


class Arrangement(NamedTuple):
    """A table's rows, one episode after another."""

    rows: Rows
    # Whether each row begins an episode, and whether it does so as an autoreset.
    is_first: Flags
    is_autoreset: Flags
    notes: list[str]


def arrange_rows(rows: Rows, columns: Columns) -> Arrangement:
    """The rows in order, with the boundaries of their episodes.

    Names and `done` give the first boundaries, and the step numbers and the chain may then add more.
    `columns.after` and `columns.before` hold the observations after and before a row's action. Like any
    of the `columns`, they are empty if the table has none.
    """
    rows, notes = _sorted(rows, columns)
    if not columns.after:
        # The observation after the last action may stand on one more row, so `done` moves down to that.
        moves_down = rows.done & of_next_row(rows.actions == ABSENT)
        rows = replace(rows, done=(rows.done & ~moves_down) | of_previous_row(moves_down))
    new_environment, new_name = _changes(_environments(rows, columns)), _changes(rows.episodes)
    after_done = of_previous_row(rows.done) & ~new_environment
    is_first = new_name | after_done

    # `done` ends an episode, though the next row has the same name.
    if columns.episode and (is_first != new_name).any():
        _check_done_beside_episode(rows, columns, new_name)
        notes.append(
            f"{columns.heading(columns.done)} ends episodes within {columns.heading(columns.episode)}"
        )
    if columns.step:
        # The first row's number begins episodes if it comes more often than the names change.
        is_first_step = rows.times == rows.times[0]
        if not columns.episode and is_first_step.sum() > new_name.sum():
            is_first |= is_first_step
        _check_step_numbers(rows, columns, is_first)
    if columns.after and columns.before and (breaks := _chain_breaks(rows, columns, is_first)).any():
        is_first |= breaks
        notes.append(
            f"an episode ends wherever {columns.heading(columns.after)} is not the next row's "
            f"{columns.heading(columns.before)}; a reset to the same observation cannot be seen"
        )

    # The boundaries are known. It remains to check the times, and to find the autoresets.
    if columns.time:
        name = columns.heading(columns.time)
        rows.refuse(
            ~is_first & (np.diff(rows.times, prepend=0) < 0),
            f"{name} goes back; to sort by it, give --columns step={name}; {_STEP_ADVICE}",
        )
    if new_environment.sum() > 1:
        notes.append(f"each {columns.heading(columns.environment)} is read as a separate environment")
    has_autoresets = _has_autoresets(rows, columns, after_done, new_environment, notes)
    if has_autoresets:
        notes.append("the row after each episode's end is a reset that ignores its action, and is no step")
    return Arrangement(rows, is_first, after_done & has_autoresets, notes)


def _changes(numbers: Indices) -> Flags:
    """The first row, and each whose number is not that of the row above."""
    changes: Flags = np.diff(numbers, prepend=-1) != 0
    return changes


def _environments(rows: Rows, columns: Columns) -> Indices:
    """Each row's environment, numbered in order of first appearance."""
    if not columns.environment:
        return np.zeros_like(rows.episodes)
    # An episode's name begins with the cells of its environment.
    numbers: dict[tuple[str, ...], int] = {}
    width = len(columns.environment)
    of_episode = np.array([numbers.setdefault(name[:width], len(numbers)) for name in rows.episode_names])
    environments: Indices = of_episode[rows.episodes]
    return environments


def _sorted(rows: Rows, columns: Columns) -> tuple[Rows, list[str]]:
    """The rows by environment, episode and step, and a note if the step column changed their order."""
    if columns.environment:
        rows = rows.in_order(np.argsort(_environments(rows, columns), kind="stable"))
    environments = _environments(rows, columns)
    if columns.step and _needs_sorting_by_step(rows, columns, environments):
        # Rows in any order should give one log, so the episodes are sorted too: `9` comes before `10`.
        names = [[(len(cell), cell) for cell in name] for name in rows.episode_names]
        ranks = np.argsort(sorted(range(len(names)), key=names.__getitem__))
        order = np.lexsort((rows.times, ranks[rows.episodes]))
        return rows.in_order(order), [f"the rows were sorted by episode and {columns.heading(columns.step)}"]
    # Episodes are numbered in order of first appearance, so a number falls where an episode comes back.
    comes_back = (np.diff(rows.episodes, prepend=0) < 0) & ~_changes(environments)
    if not comes_back.any():
        return rows, []
    together = rows.in_order(np.lexsort((rows.episodes, environments)))
    if len(columns.episode) == 1:
        _refuse_reused_names(rows, together, columns)
    return together, []


def _needs_sorting_by_step(rows: Rows, columns: Columns, environments: Indices) -> bool:
    """Whether the step column gives another order than the file's, and can be trusted to give it.

    The steps 2, 0, 1 under one name are sorted. The steps 0, 1, 0, 1 are not, if there is a `done` column or
    no episode column: they are two episodes, which only the order of the file tells apart.
    """
    rows.refuse(~np.isfinite(rows.times), f"{columns.heading(columns.step)} is not a number; {_STEP_ADVICE}")
    order = np.lexsort((rows.times, rows.episodes, environments))
    repeats = (np.diff(rows.episodes[order]) == 0) & (np.diff(rows.times[order]) == 0)
    starts_again = repeats.any() and (columns.done or not columns.episode)
    return not starts_again and bool((np.diff(order) < 0).any())


def _refuse_reused_names(rows: Rows, together: Rows, columns: Columns) -> None:
    """Refuse an episode that comes back before it is `done`: that may be another run with the same name.

    `together` has the same rows as `rows`, with those of each name brought together.
    """
    # In the order of `together`, the rows that in `rows` came first or just after another name.
    followed_another_name = np.isin(together.places, rows.places[_changes(rows.episodes)])
    resumed = followed_another_name & ~_changes(together.episodes) & ~of_previous_row(together.done)
    if resumed.any():
        # The message names the episode that comes back earliest in the file.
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
    # The rows that are `done`, though the next has the same name. One alone shows no pattern.
    early = rows.done & ~of_next_row(new_name)
    if "done" in columns.choices or "autoreset" in columns.choices or early.sum() < 2:
        return
    in_most_episodes = 2 * early.sum() > new_name.sum()
    hardly_ever_last = early.sum() >= rows.done.sum() - 1
    if of_next_row(rows.done)[early].all():
        pattern = "once it is true, it stays true"
    elif new_name[early].all() and in_most_episodes and hardly_ever_last:
        pattern = "it is true on their first rows"
    else:
        return
    name = columns.heading(columns.done)
    rows.refuse(
        early,
        f"{name} does not agree with the episodes in {columns.heading(columns.episode)}: {pattern}. Give "
        f"--columns done= to ignore it, or --columns done={name} to end an episode wherever it is true",
    )


def _check_step_numbers(rows: Rows, columns: Columns, is_first: Flags) -> None:
    """Refuse a step number that repeats or falls within an episode, or skips where most go up by one."""
    name, rises, is_later = columns.heading(columns.step), np.diff(rows.times, prepend=0), ~is_first
    counts_in_ones = 2 * (rises[is_later] == 1).sum() >= is_later.sum() and (rows.times % 1 == 0).all()
    for is_faulty, problem in [
        (rises == 0, f"an earlier row of this episode has the same {name}"),
        (rises < 0, f"{name} is out of order, and no column says which episode the row belongs to"),
        ((rises > 1) & counts_in_ones, f"the step before this one is missing, going by {name}"),
    ]:
        rows.refuse(is_faulty & is_later, f"{problem}; {_STEP_ADVICE}")


def _chain_breaks(rows: Rows, columns: Columns, is_first: Flags) -> Flags:
    """The rows within an episode that do not begin with the observation that the row above gave.

    They are refused if an episode column contradicts them, or if they are as common as in shuffled rows.
    """
    breaks: Flags = ~is_first & (rows.before != of_previous_row(rows.after))
    problem = f"{columns.heading(columns.before)} is not the last step's {columns.heading(columns.after)}"
    if columns.episode:
        rows.refuse(
            breaks,
            f"{problem}, so it cannot be told which observation followed that action. Are rows missing or "
            "out of order? If an episode begins here, give --columns episode=; to read one column, give "
            "--columns observation=NAME",
        )
    given, begun = of_previous_row(rows.after)[~is_first], rows.before[~is_first]
    if len(given) >= _MIN_ROWS_FOR_PATTERN and "episode" not in columns.choices:
        # In shuffled rows, the row above would give each observation with its overall frequency.
        frequencies = np.bincount(given, minlength=begun.max() + 1) / len(given)
        breaks_if_shuffled = (1 - frequencies[begun]).sum()
        if breaks.sum() > _MAX_SHARE_OF_SHUFFLED_BREAKS * breaks_if_shuffled:
            rows.refuse(
                breaks,
                f"{problem}, about as often as in shuffled rows. If several environments are mixed, give "
                "--columns environment=NAME; if an episode begins at each such row, give --columns episode=",
            )
    return breaks


def _has_autoresets(
    rows: Rows, columns: Columns, after_done: Flags, new_environment: Flags, notes: list[str]
) -> bool:
    """Whether the rows after `done` are autoresets. If that is unclear, it adds to `notes` or refuses."""
    # A user who names either column has settled it: there are autoresets only with `autoreset=NAME`.
    if "autoreset" in columns.choices or "done" in columns.choices:
        return bool(columns.choices.get("autoreset"))
    if not _could_be_autoresets(rows, columns, after_done, new_environment):
        return False
    if _unlike_real_first_steps(rows, after_done, new_environment):
        return True
    name = columns.heading(columns.done)
    question = (
        f"the row after {name} may be the reset of a vector environment, which ignores its action: give "
        f"--columns autoreset={name} if it is, or --columns autoreset= if it is a step"
    )
    # After a true reset, episodes would not all begin with the various observations that ended the last.
    carries_endings_over = columns.after and columns.before and np.ptp(rows.before[after_done]) > 0
    if columns.environment and carries_endings_over and after_done.sum() >= _MIN_ROWS_FOR_PATTERN:
        raise InputError(question)
    notes.append(question)
    return False


def _could_be_autoresets(rows: Rows, columns: Columns, after_done: Flags, new_environment: Flags) -> bool:
    """Whether every row after `done` looks like one: it has an action, pays 0 and ends nothing."""
    has_chain = columns.after and columns.before
    is_real = rows.done | _is_paid(rows) | (rows.actions == ABSENT)
    if not (columns.environment or has_chain) or after_done.sum() < 2 or is_real[after_done].any():
        return False
    if not has_chain:
        return True
    # An autoreset also goes on from the last observation, and gives one with which an environment began.
    keeps_chain = (rows.before == of_previous_row(rows.after))[after_done].all()
    return bool(keeps_chain and np.isin(rows.before[new_environment], rows.after[after_done]).any())


def _unlike_real_first_steps(rows: Rows, after_done: Flags, new_environment: Flags) -> bool:
    """Whether the rows after `done` clearly differ from the environments' very first rows, which are steps.

    A row's *look* is its two observations, and whether it pays. If the rows after `done` were first steps
    too, the very first rows would seldom have a look that none of them has.
    """
    looks = np.column_stack([rows.before, rows.after, _is_paid(rows)])
    looks_after_done, counts = np.unique(looks[after_done], axis=0, return_counts=True)
    known = set(map(tuple, looks_after_done.tolist()))
    is_new = [tuple(look) not in known for look in looks[new_environment].tolist()]
    # The share of looks seen only once estimates how often a real step would look new (Good and Turing).
    new_by_chance = ((counts == 1).sum() + 1) / counts.sum()
    return bool(new_by_chance < 1 / _MIN_ROWS_FOR_PATTERN and np.mean(is_new) >= 1 / 2)


def _is_paid(rows: Rows) -> Flags:
    """Whether each row has a reward other than 0."""
    is_paid: Flags = np.nan_to_num(rows.rewards) != 0
    return is_paid
