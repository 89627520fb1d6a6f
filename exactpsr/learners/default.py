"""The default learner: a hidden-state model of the size that the log supports, as a linear model.

`search` finds the model. It starts with one state for each observation, and then repeatedly splits states in
two (`proposals`), fits the result (`fitting`) and removes the states that are not needed (`pruning`). `ranks`
then says which ranks, landmarks and core tests the log confirms. A *memory* here is the histories with a
certain ending, and a *landmark* is a memory of rank 1.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exactpsr import limits, progress
from exactpsr.learners.findings import FoundMemory
from exactpsr.learners.hidden import EventTables, as_distributions, start_rows
from exactpsr.learners.ranks import find_structure
from exactpsr.learners.search import ModelSearch
from exactpsr.model.alphabet import Steps, some
from exactpsr.model.floats import FloatSystem
from exactpsr.model.logs import Episodes

_POLICY_ASSUMPTION = (
    "each action is assumed to depend only on earlier actions and observations of its episode, "
    "never on anything that the log leaves out"
)
# Spread over each row of the final model, so that it rules nothing out and recovers from any surprise.
_PSEUDOCOUNT = 0.2
# A probability that rests on fewer tries than this is off by over 0.15.
_FEW_TRIES = 10
# Confirming a rank takes a chi-square statistic of 100, so fewer sightings miss correlations of 0.3.
_FEW_SIGHTINGS = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class LearningResult:
    """The record behind `exactpsr.Learned`, which describes its fields."""

    model: FloatSystem
    core_tests: tuple[Steps, ...]
    memories: tuple[FoundMemory, ...]
    steps: int
    episodes: int
    notes: tuple[str, ...]
    test_log_loss: float | None = None

    @property
    def rank(self) -> int:
        """The number of core tests."""
        return len(self.core_tests)

    @property
    def landmarks(self) -> tuple[FoundMemory, ...]:
        """The memories of rank 1."""
        return tuple(memory for memory in self.memories if memory.landmark)

    def __repr__(self) -> str:
        return f"<Learned: rank {self.rank}, dimension {len(self.model.final)}>"


def learn_from_log(log: Episodes, random: np.random.Generator, effort: int = 1) -> LearningResult:
    """The best model that the search finds, with the ranks that the log confirms."""
    alphabet = log.alphabet
    limits.require(len(alphabet), limits.LEARNER_STEP_KINDS, "pairs of an action and an observation")
    search = ModelSearch(log, random, effort)
    best = search.run()
    progress.announce("finding ranks")
    core_tests, memories = find_structure(best.model, best.counts, search.fitter.batches, alphabet)
    # `normalized` raises tiny entries to a floor, so the rows are scaled once more to sum to 1.
    tables = EventTables(*map(as_distributions, best.counts.normalized(_PSEUDOCOUNT)))
    # A log may show an observation before an episode's first action, and each of those has its own fitted
    # start. The saved model has only one start, so it mixes them by how often they occur.
    first_counts = np.bincount(start_rows(log))
    model = FloatSystem(
        first_counts / first_counts.sum() @ tables.starts[:-1],
        tables.operators(),
        np.ones(best.model.states),
        alphabet.actions,
        alphabet.observations,
    )

    notes = [*log.notes, _POLICY_ASSUMPTION, *_scarcity_notes(log)]
    if len(first_counts) > 1:
        notes.append(
            f"a start was fitted for each of the {len(first_counts):,} observations that come before an "
            "episode's first action, and the model starts from their mixture"
        )
    if 2 * len(core_tests) <= best.model.states:
        notes.append("the log is too short to confirm the model's size, so ranks are probably too low")
    if search.unsettled:
        notes.append("the search ran out of work before it had settled on a size: a larger --effort may help")
    return LearningResult(model, core_tests, memories, len(log), len(log.lengths), tuple(notes))


def _scarcity_notes(log: Episodes) -> Iterator[str]:
    """Notes on the actions and observations that the log shows too rarely."""
    alphabet, counts = log.alphabet, log.counts
    untried = [alphabet.actions[a] for a in np.flatnonzero(counts.sum(1) < _FEW_TRIES)]
    if untried:
        yield f"predictions are guesses after actions taken fewer than {_FEW_TRIES} times: {some(untried, 4)}"
    rare = [alphabet.observations[o] for o, seen in enumerate(counts.sum(0)) if 0 < seen < _FEW_SIGHTINGS]
    if rare:
        yield f"ranks may be too low at memories seen fewer than {_FEW_SIGHTINGS:,} times: {some(rare, 4)}"
