"""The search for beliefs that are dependent within rounding: all of them, or those that share a memory.

A *memory* here is the histories that end in one *suffix*: an observation, or an action and an observation.
The rank *as written* is the exact one of the rounded numbers, and that *within rounding* ignores their noise.

The search works in the model whose only states are a few *representatives*: states of the rounded POMDP of
which all its others are mixtures. The belief after any history is a mixture of those that its last step
leaves from single representatives. So those few beliefs bound the rank, and the rank of each memory of up to
one step.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.memory import Suffix
from exactpsr.rounding.search.mixtures import ALLOWANCE, SUSPECTED_GAP, few_representatives, rank_at_gap
from exactpsr.rounding.search.state_mixtures import StateMixtures
from exactpsr.rounding.search.vectors import random_table

# A memory alone is a reason to replace a model only if it keeps at most this share of its rank. One weak
# dimension among many is often meant, as in the benchmark aloha.10.
_MAX_SHARE_OF_MEMORY_RANK = 0.75


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The beliefs that one step can lead to, in the model whose states are the representatives."""

    mixtures: StateMixtures
    # The probability of each step from each representative, as steps × representatives.
    chances: Floats
    # A belief for each non-zero entry of `chances`, in the order of those entries. The last row is the start.
    rows: Floats
    # For each row, the error that rounding may explain.
    tolerances: Floats
    # For each row, the action and the observation before it. The start has neither, and gets -1.
    actions: Indices
    observations: Indices

    @classmethod
    def of(cls, mixtures: StateMixtures, reachable: Indices) -> Beliefs | None:
        """The beliefs over the representatives.

        None if the representatives' model would rule out something that can happen in the `reachable` states.
        """
        operators = _with_rare_entries(mixtures, reachable)
        if operators is None:
            return None
        chances = operators.sum(axis=2)
        steps, sources = np.nonzero(chances)
        rows = np.vstack([operators[steps, sources] / chances[steps, sources, None], mixtures.start])
        # A belief is divided by its step's chance, and so is its error.
        noise = mixtures.noise[steps, mixtures.representatives[sources]] / chances[steps, sources]
        # The start is rounded itself, and the weights that map it have about the noise of a step.
        start = mixtures.steps.enclosure.precision.start
        start_noise = float(start.absolute) * len(mixtures.weights) ** 0.5 + float(start.relative)
        tolerances = ALLOWANCE * np.append(noise, start_noise + np.median(noise))
        original = mixtures.steps.model.operators
        # A step's letter is its action × the number of observations + its observation.
        actions, observations = np.divmod(original.letters[steps], original.observations)
        return cls(mixtures, chances, rows, tolerances, np.append(actions, -1), np.append(observations, -1))

    def lower_ranks(self, written_rank: Callable[[Suffix], int]) -> Iterator[Suffix]:
        """The suffixes of up to one step after which beliefs have a lower rank within rounding.

        `written_rank` gives the exact rank after a suffix, with the numbers as written.
        """
        if self.rows.shape[1] < written_rank(()):  # there are fewer representatives than that rank
            yield ()
        for suffix, group in self._groups():
            rows = self.rows[group]
            # Three tests, the quickest first: a sharp fall in the singular values of a few random sums of the
            # rows; the exact rank as written; and a fit of every row as a mixture of a few.
            suspected = rank_at_gap(_sketch(rows), SUSPECTED_GAP)
            if suspected and _is_lower(suspected, suffix, written_rank(suffix)):
                found = few_representatives(rows, self.tolerances[group])
                if found and _is_lower(len(found.representatives), suffix, written_rank(suffix)):
                    yield suffix

    def _groups(self) -> Iterator[tuple[Suffix, Indices]]:
        """The suffixes that are worth testing, each with the places of the rows that follow it.

        They are the empty suffix, the observations and the steps, less those that seem to repeat an earlier
        one's rank. In a POMDP, G[a,o] is T[a] with its columns scaled by the chances of o. So two steps of
        one action have the same rank if their beliefs have the same zeros, and only the first is given. Lone
        observations are thinned in the same way. That is a guess for them, and also once states are mixed,
        but a wrong one can only miss a reduction.
        """
        if not self.mixtures.steps.enclosure.any_start:  # from any start, the beliefs span everything
            yield (), np.arange(len(self.rows))
        patterns = set()
        for observation in np.unique(self.observations[:-1]).tolist():
            seen = np.flatnonzero(self.observations == observation)
            groups: dict[Suffix, Indices] = {(observation,): seen}
            for action in np.unique(self.actions[seen]).tolist():
                groups[action, observation] = seen[self.actions[seen] == action]
            for suffix, group in groups.items():
                pattern = suffix[:-1], (self.rows[group] != 0).tobytes()  # the action, if any, and the zeros
                if pattern not in patterns:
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


def _with_rare_entries(mixtures: StateMixtures, reachable: Indices) -> Floats | None:
    """The representatives' operators, with rare transitions put back so that each of them can be reached.

    The operators are steps × representatives × representatives, and are the representatives' own rows. So
    they lack any transition that only another state has. Say that one state alone can fail, with the chance
    1e-8. It still looks like a mixture of representatives that never fail, and all that lies behind the
    failure would be lost.

    So the representatives are explored from the start. Whenever that stalls, each one reached gets the mean
    of the transitions into those not reached, over the `reachable` states that it stands for. The result is
    None if a representative stays out of reach, or if a step that a reachable state can take has become
    impossible.
    """
    operators = mixtures.operators.copy()
    is_reached = (mixtures.start != 0) | mixtures.steps.enclosure.any_start  # for each representative
    can_occur = np.isin(mixtures.steps.states, reachable)  # for each state
    while not is_reached.all():
        is_entered = operators[:, is_reached].any(axis=(0, 1)) & ~is_reached
        if not is_entered.any():
            # States × representatives: each state's share in each mean. Only states that can occur count, and
            # only if they are mixtures of representatives that have been reached.
            shares = np.abs(mixtures.weights) * can_occur[:, None]
            shares[mixtures.weights[:, ~is_reached].any(axis=1)] = 0
            shares /= np.maximum(shares.sum(axis=0), 1)
            rare_entries = shares.T @ np.abs(mixtures.images) * ~is_reached  # shaped like `operators`
            is_entered = rare_entries.any(axis=(0, 1))
            if not is_entered.any():
                return None
            operators += rare_entries
        is_reached |= is_entered
    is_possible = mixtures.images[:, can_occur].any(axis=(1, 2))  # for each step
    return operators if operators[is_possible].any(axis=(1, 2)).all() else None
