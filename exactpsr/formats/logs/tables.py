"""A table with one step on each row, from a file or a data frame, as episodes."""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.formats.logs.boundaries import arrange
from exactpsr.formats.logs.columns import Columns
from exactpsr.formats.logs.labels import LogLabels
from exactpsr.formats.logs.rows import ABSENT, Flags, Rows
from exactpsr.model.logs import Episodes

# A chi-square statistic that exceeds twice its degrees of freedom by this much is not noise.
_MIN_DEPENDENCE = 20


def table_episodes(unordered: Rows, columns: Columns, labels: LogLabels) -> Episodes:
    """The episodes in a table: each action with the observation that followed it."""
    rows, firsts, autoresets, notes = arrange(unordered, columns)
    resets = _reset_rows(rows, columns, firsts) | autoresets
    is_step, before, after = ~resets, rows.before, rows.after
    if not columns.after:
        # Each action's observation is on the next row, so an episode's last action has none.
        after = np.roll(before, -1)
        is_step &= np.roll(~firsts | autoresets, -1)
    elif not columns.before:
        before = np.roll(np.where(resets, after, ABSENT), 1)
    elif resets.any():
        before = np.where(np.roll(resets, 1), np.roll(after, 1), before)
    actions, observations = rows.actions[is_step], after[is_step]
    lengths = np.bincount(np.cumsum(firsts)[is_step])
    lengths = lengths[lengths > 0]
    starts = np.cumsum(lengths) - lengths

    stands_first = columns.after < columns.action
    if columns.order_is_assumed and (stands_first or columns.reward or columns.done):
        if _actions_show_a_row_late(actions, observations, starts):
            raise columns.unclear_order("it depends more on the action of the row above")
        if stands_first:
            notes.append(f"{columns.heading(columns.after)} is taken to follow the action on its own row")
    if not columns.episode:
        count = "one episode" if len(lengths) == 1 else f"{len(lengths):,} episodes"
        notes.append(f"there is no episode column; the log was read as {count}")
    return labels.episodes(
        actions if columns.action else None,
        observations,
        lengths,
        (*columns.notes, *notes),
        first_observations=before[is_step][starts],
    )


def _reset_rows(rows: Rows, columns: Columns, firsts: Flags) -> Flags:
    """The rows with no action that begin every episode, and hold what its reset showed.

    Any other row with no action is refused, unless it only holds the observation after the last action.
    """
    idle, lasts = rows.actions == ABSENT, np.roll(firsts, -1)
    if idle.any() and not idle.all():
        if columns.after and np.array_equal(idle, firsts):
            return firsts
        if columns.order_is_assumed and np.array_equal(idle, lasts):
            raise columns.unclear_order("each episode's last row has no action")
    stray = idle if columns.after else idle & ~lasts
    problem = "the row has no action, or a missing value for it; if that is a name, declare it with --actions"
    # A row in the middle of an episode is the likelier slip, so it is named first.
    rows.refuse(stray & ~firsts, problem)
    rows.refuse(stray, problem)
    return np.zeros_like(firsts)


def _actions_show_a_row_late(actions: Indices, observations: Indices, starts: Indices) -> bool:
    """Whether a change of observation depends far more on the action of the row above than on its own."""
    later = np.delete(np.arange(len(actions)), starts)
    size = np.int64(observations.max(initial=0) + 1)
    old, new = observations[later - 1], observations[later]

    def sum_n_log_n(keys: Indices) -> tuple[float, int]:
        """The sum of `n log n` over the counts of the distinct keys, and how many of those there are."""
        counts = np.unique(keys, return_counts=True)[1]
        return float(counts @ np.log(counts)), len(counts)

    def dependence(taken: Indices) -> float:
        """The G statistic of action and new observation, given the old one, less what noise would give."""
        given = taken * size + old
        terms = np.array([sum_n_log_n(keys) for keys in (given * size + new, old, given, old * size + new)])
        half_statistic, freedom = np.array([1, 1, -1, -1]) @ terms
        return float(2 * half_statistic - 2 * max(freedom, 0))

    return dependence(actions[later - 1]) > 2 * max(dependence(actions[later]), 0) + _MIN_DEPENDENCE
