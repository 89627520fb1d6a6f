"""A table with one step on each row, from a file or a data frame, as episodes.

A step is an action and the observation that follows it. A table may hold that observation on the action's own
row (`after`), or on the next row (`before`), or in both places. Some rows are no steps at all: a *reset row*
only shows the observation with which an episode began. An *autoreset* is such a row from a Gymnasium vector
environment, which spends a call of `step` on the reset and ignores its action.

`columns.after`, `columns.action` and the like are tuples of column positions, empty if the table has no such
column. `rows.after`, `rows.actions` and the like have a number for each row.
"""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.formats.logs.boundaries import arrange_rows
from exactpsr.formats.logs.columns import Columns
from exactpsr.formats.logs.labels import LogLabels
from exactpsr.formats.logs.rows import ABSENT, Flags, Rows, of_next_row, of_previous_row
from exactpsr.model.logs import Episodes

# The row above must explain the observations twice as well as their own row, and by this much more, in units
# of a chi-square statistic. With few degrees of freedom, noise reaches 20 less than once in a thousand logs.
_MIN_EXTRA_DEPENDENCE = 20


def table_episodes(unordered: Rows, columns: Columns, labels: LogLabels) -> Episodes:
    """The episodes in a table: each action with the observation that followed it.

    The rows `(x, go)`, `(y, stop)` are the steps `go x, stop y` if their observations are `after`. If those
    are `before`, they are the one step `go y`, and `x` is the episode's first observation.
    """
    # `is_first` marks the first row of each episode.
    rows, is_first, is_autoreset, notes = arrange_rows(unordered, columns)
    is_reset = _reset_rows(rows, columns, is_first) | is_autoreset
    # `after` gives the steps' observations. Of `before`, only that of each episode's first step is used.
    is_step, before, after = ~is_reset, rows.before, rows.after
    if not columns.after:
        # Each action's observation is on the next row, so an episode's last action has none.
        after = of_next_row(before)
        is_step &= of_next_row(~is_first | is_autoreset)
    else:
        # The step after a reset row began with what that row showed.
        before = np.where(of_previous_row(is_reset), of_previous_row(after), before)
    actions, observations = rows.actions[is_step], after[is_step]
    lengths = np.bincount(np.cumsum(is_first)[is_step])
    lengths = lengths[lengths > 0]
    starts = np.cumsum(lengths) - lengths

    # A lone column of observations is taken to follow the action. That is in doubt if it stands left of the
    # action, or beside a reward or `done`, as in the (s, a, r) of reinforcement learning.
    is_left_of_action = columns.after < columns.action
    if columns.order_is_assumed and (is_left_of_action or columns.reward or columns.done):
        if _follow_the_previous_action(actions, observations, starts):
            raise columns.unclear_order("it depends more on the action of the row above")
        if is_left_of_action:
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


def _reset_rows(rows: Rows, columns: Columns, is_first: Flags) -> Flags:
    """Which rows only hold what a reset showed: the episodes' first rows, if just those have no action.

    Any other row with no action is refused, with one exception. In a table with only `before`, an episode's
    last row needs none, since it only holds the observation after the last action.
    """
    has_no_action, is_last = rows.actions == ABSENT, of_next_row(is_first)
    if has_no_action.any() and not has_no_action.all():
        if columns.after and np.array_equal(has_no_action, is_first):
            return is_first
        if columns.order_is_assumed and np.array_equal(has_no_action, is_last):
            raise columns.unclear_order("each episode's last row has no action")
    is_faulty = has_no_action if columns.after else has_no_action & ~is_last
    problem = "the row has no action, or a missing value for it; if that is a name, declare it with --actions"
    # A row in the middle of an episode is the likelier slip, so it is named first.
    rows.refuse(is_faulty & ~is_first, problem)
    rows.refuse(is_faulty, problem)
    return np.zeros_like(is_first)


def _follow_the_previous_action(actions: Indices, observations: Indices, starts: Indices) -> bool:
    """Whether the observations depend far more on the action of the step before than on their own step's.

    Then they were probably recorded before their step's action. `starts` are the episodes' first steps.
    """
    later = np.delete(np.arange(len(actions)), starts)
    old, new = observations[later - 1], observations[later]
    on_previous, on_own = _dependence(actions[later - 1], old, new), _dependence(actions[later], old, new)
    return on_previous > 2 * max(on_own, 0) + _MIN_EXTRA_DEPENDENCE


def _dependence(actions: Indices, old: Indices, new: Indices) -> float:
    """How much the actions tell of the `new` observations, given the `old` ones.

    It is the G statistic of conditional independence, less twice the degrees of freedom, which covers noise.
    Both are sums over four tables of counts: (action, old, new) + (old) - (action, old) - (old, new).
    """
    size = np.int64(max(old.max(initial=0), new.max(initial=0)) + 1)
    given = actions * size + old
    statistic, freedom = 0.0, 0
    for sign, cells in [(1, given * size + new), (1, old), (-1, given), (-1, old * size + new)]:
        _, counts = np.unique(cells, return_counts=True)
        statistic += sign * 2 * float(counts @ np.log(counts))
        freedom += sign * len(counts)
    return statistic - 2 * max(freedom, 0)
