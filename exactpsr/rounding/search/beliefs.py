"""The search for beliefs that are dependent within rounding: all of them, or those that share a memory."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.memory import Suffix
from exactpsr.rounding.bounds.enclosure import ModelEnclosure
from exactpsr.rounding.search.mixtures import ALLOWANCE, few_representatives, random_table, ranks_at_gaps
from exactpsr.rounding.search.outcome_search import SUSPECTED_GAP, OutcomeSearch, StateMixtures

# A memory alone is a reason to replace a model only if it keeps at most this share of its rank. One weak
# dimension among many is often meant, as in the benchmark aloha.10.
_MAX_SHARE_OF_MEMORY_RANK = 0.75


class Beliefs:
    """The beliefs that one step can lead to, in the model whose states are a few *representatives*.

    Row `i` of `rows` is the belief after the step `steps[i]` from the representative `sources[i]`. The last
    row is the start. Rounding may explain an error of up to `tolerances[i]` in row `i`.
    """

    def __init__(self, mixtures: StateMixtures, operators: Floats) -> None:
        self.mixtures, search = mixtures, mixtures.search
        self.chances = operators.sum(axis=2)
        self.steps, self.sources = np.nonzero(self.chances)
        chances = self.chances[self.steps, self.sources]
        self.rows = np.vstack([operators[self.steps, self.sources] / chances[:, None], mixtures.start])
        noise = mixtures.noise[self.steps, mixtures.representatives[self.sources]] / chances
        start = search.enclosure.precision.start
        start_noise = float(start.absolute) * len(search.states) ** 0.5 + float(start.relative)
        self.tolerances = ALLOWANCE * np.append(noise, start_noise + np.median(noise))
        # The action and the observation before each row. The start has neither, and gets -1.
        pairs = np.divmod(search.model.operators.letters[self.steps], search.model.operators.observations)
        self.actions, self.observations = (np.append(numbers, -1) for numbers in pairs)

    def lower_ranks(self, written_rank: Callable[[Suffix], int]) -> Iterator[Suffix]:
        """The suffixes of up to one step after which beliefs have a lower rank within rounding."""
        if self.rows.shape[1] < written_rank(()):
            yield ()
        for suffix, group in self._groups():
            rows = self.rows[group]
            # A gap in the sketch is far quicker to find than the exact rank, and that than representatives.
            gaps = ranks_at_gaps(_sketch(rows), SUSPECTED_GAP)
            if len(gaps) and _is_lower(gaps[0], suffix, written_rank(suffix)):
                found = few_representatives(rows, self.tolerances[group])
                if found is not None and _is_lower(len(found[0]), suffix, written_rank(suffix)):
                    yield suffix

    def _groups(self) -> Iterator[tuple[Suffix, Indices]]:
        """The rows after the empty suffix, after each observation and after each step.

        Where an action's steps have the same zeros, their beliefs differ only by a scaling of the columns,
        unless states were mixed. So one of them stands for the others. Observations are treated likewise.
        """
        if not self.mixtures.search.enclosure.any_start:
            yield (), np.arange(len(self.rows))
        patterns = set()
        for observation in np.unique(self.observations[:-1]).tolist():
            seen = np.flatnonzero(self.observations == observation)
            groups: dict[Suffix, Indices] = {(observation,): seen}
            for action in np.unique(self.actions[seen]).tolist():
                groups[action, observation] = seen[self.actions[seen] == action]
            for suffix, group in groups.items():
                if (pattern := (suffix[:-1], (self.rows[group] != 0).tobytes())) not in patterns:
                    patterns.add(pattern)
                    yield suffix, group


def _is_lower(rank: int, suffix: Suffix, written_rank: int) -> bool:
    """Whether a rank within rounding is far enough below that as written to be a reason for a reduction."""
    return rank <= _MAX_SHARE_OF_MEMORY_RANK * written_rank if suffix else rank < written_rank


def _sketch(rows: Floats) -> Floats:
    """Random sums of the rows, which span what they do. There are at most twice as many as columns."""
    count = 2 * rows.shape[1]
    if len(rows) <= count:
        return rows
    weighted = rows * random_table(random.Random(0), len(rows), 1)
    # Row `i` goes into the sum `i` modulo `count`.
    padded = np.pad(weighted, ((0, -len(rows) % count), (0, 0)))
    sums: Floats = padded.reshape(-1, count, rows.shape[1]).sum(axis=0)
    return sums


def find_beliefs(enclosure: ModelEnclosure, states: Indices, most: int) -> Beliefs | None:
    """The beliefs over as few representatives of `states` as are found, if that is at most `most`."""
    search, count = OutcomeSearch(enclosure, states), len(states)
    mixtures = search.mixtures(min(most, count - 1))
    if mixtures is None and count <= most:
        # No state is a mixture of others, but the beliefs may still have few dimensions.
        mixtures = StateMixtures(search, np.arange(count), np.eye(count))
    return _beliefs_over(mixtures, states)


def with_every_state(beliefs: Beliefs) -> Beliefs:
    """The beliefs over representatives that also stand for the states that cannot be reached.

    Their number is then the any-start rank. If that takes more representatives, `beliefs` is returned as it
    is.
    """
    search, count = beliefs.mixtures.search, len(beliefs.mixtures.representatives)
    if not count < len(search.states) < search.model.size:
        return beliefs
    everywhere = OutcomeSearch(search.enclosure, np.arange(search.model.size))
    return _beliefs_over(everywhere.mixtures(count), search.states) or beliefs


def _beliefs_over(mixtures: StateMixtures | None, states: Indices) -> Beliefs | None:
    """The beliefs over the representatives of `mixtures`, unless those lose something that can occur."""
    if mixtures is None or (operators := _with_rare_entries(mixtures, states)) is None:
        return None
    return Beliefs(mixtures, operators)


def _with_rare_entries(mixtures: StateMixtures, states: Indices) -> Floats | None:
    """The representatives' operators, with rare transitions put back so that every one can be reached.

    A transition that is smaller than the rounding may be in the rows of other states only, and all that lies
    behind it would be lost. A representative then gets the average of such transitions over those of `states`
    that it stands for. The result is None if a representative stays out of reach, or a step that one of
    `states` can take has become impossible.
    """
    operators = mixtures.operators.copy()
    is_reached = (mixtures.start != 0) | mixtures.search.enclosure.any_start
    can_occur = np.isin(mixtures.search.states, states)
    while not is_reached.all():
        is_entered = operators[:, is_reached].any(axis=(0, 1)) & ~is_reached
        if not is_entered.any():
            # Each state's share in the average of each representative, among the states reached so far.
            shares = np.abs(mixtures.weights) * can_occur[:, None]
            shares[mixtures.weights[:, ~is_reached].any(axis=1)] = 0
            shares /= np.maximum(shares.sum(axis=0), 1)
            averages = shares.T @ np.abs(mixtures.images) * ~is_reached
            is_entered = averages.any(axis=(0, 1))
            if not is_entered.any():
                return None
            operators += averages
        is_reached |= is_entered
    possible_steps = mixtures.images[:, can_occur].any(axis=(1, 2))
    return operators if operators[possible_steps].any(axis=(1, 2)).all() else None
