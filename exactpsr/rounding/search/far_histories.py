"""A beam search for the history after which a sum of predictions is largest.

It looks for a history that refutes an equation. The *beam* is the set of histories that one round looks at.
An equation may be claimed only for a *memory*: the histories that end in certain steps, its *endings*. So
each history of the beam is tried with every ending after it.

A history is held as a *path*: the index of its start, which is a state if it may start in any, and then the
numbers of its steps, its *letters*.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.intervals import EPSILON
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import FactoredProcess
from exactpsr.model.memory import is_startup
from exactpsr.rounding.bounds.history_bounds import MIN_SAFE_CHANCE, Histories

# So many histories with the largest values are extended in each round. The work grows in proportion.
BEAM_WIDTH = 16
# So many are extended too for being surer of some state than any before. They lead to a model's far parts.
_MAX_EXPLORERS = 64
# The search ends after this many rounds without progress, which is more than most models take to mix.
_PATIENCE = 30
# The least gain that counts as progress: relative for the sum, and absolute for a state's probability.
_MIN_PROGRESS = 1e-3
# The entries of vectors that one round may compute, which take 160 MB, and that all may: some seconds' work.
_MAX_ROUND_ENTRIES = 20_000_000
_MAX_TOTAL_ENTRIES = 200_000_000
# In a model with negative entries, a probability below this share of its terms may be a zero that did not
# quite cancel.
_CANCELLED_SHARE = 1e3 * EPSILON


class ValuedHistory(NamedTuple):
    """A history, and its value as `ever_larger_values` defines it."""

    value: float
    path: Path


def ever_larger_values(
    histories: Histories, vectors: Floats, endings: Sequence[Word]
) -> Iterator[ValuedHistory]:
    """Each history found whose value beats all those before it. They end in one of `endings`.

    A row of `vectors` has a sum of predictions in each state, so its product with a belief is that sum after
    the history. A history's *value* is the largest of those products. Each round extends two kinds of history
    by every step: *leaders*, which have the largest values, and *explorers*, which give some state a higher
    probability than any history that was extended before.
    """
    model, rows = histories.model, np.vstack([histories.model.final, vectors])
    # `G[ending] u` for the final vector and then each of `vectors`, as vectors × states × endings.
    after_endings = np.array([histories.before(ending, rows) for ending in endings]).transpose(1, 2, 0)
    if histories.any_start:  # no mixture of states beats the best single state
        yield _best_of([(state,) for state in range(model.size)], endings, _values(after_endings))
        return
    # The beam begins as the empty history, and `beliefs` has a row for each of its histories. `surest` has
    # each state's highest probability so far.
    beam: list[Path] = [(0,)]
    beliefs, surest = model.start[None], np.zeros(model.size)
    record, idle_rounds, entries = -np.inf, 0, 0
    while beam and idle_rounds < _PATIENCE and entries < _MAX_TOTAL_ENTRIES:
        values = _values(beliefs @ after_endings)
        best = _best_of(beam, endings, values)
        explorers = np.unique(beliefs.argmax(axis=0)[beliefs.max(axis=0) > surest + _MIN_PROGRESS])
        idle_rounds = 0 if len(explorers) else idle_rounds + 1
        if best.value > record:
            yield best
            if best.value - record > _MIN_PROGRESS * abs(best.value):
                idle_rounds = 0
            record = best.value
        if is_startup(histories.memory):  # such a memory's histories are its endings alone
            return
        kept = np.union1d(explorers[:_MAX_EXPLORERS], _leaders(values))
        kept = kept[: max(1, _MAX_ROUND_ENTRIES // model.chances.size)]
        surest = np.maximum(surest, beliefs[kept].max(axis=0))
        entries += len(kept) * model.chances.size
        beam, beliefs = _one_step_longer(model, [beam[row] for row in kept], beliefs[kept])


def _values(joint: Floats) -> Floats:
    """The largest of `joint[1:] / joint[0]`, and minus infinity where the chance `joint[0]` is zero.

    `joint` is vectors × histories × endings, and the result is histories × endings.
    """
    is_possible = np.abs(joint[0]) > MIN_SAFE_CHANCE
    quotients = joint[1:] / np.where(is_possible, joint[0], 1)
    return np.where(is_possible, quotients.max(axis=0), -np.inf)


def _best_of(beam: Sequence[Path], endings: Sequence[Word], values: Floats) -> ValuedHistory:
    """The history and ending with the largest of `values`, which are histories × endings."""
    row, column = divmod(int(values.argmax()), len(endings))
    return ValuedHistory(values[row, column], beam[row] + endings[column])


def _leaders(values: Floats) -> Indices:
    """The rows with the largest values. Those that agree to 7 digits count once, as one belief."""
    distinct: Indices = np.unique(np.float32(values.max(axis=1)), return_index=True)[1]
    return distinct[-BEAM_WIDTH:]


def _one_step_longer(model: FactoredProcess, beam: list[Path], beliefs: Floats) -> tuple[list[Path], Floats]:
    """Every possible history that is one step longer than one of the beam's, and a row for its belief."""
    longer = model.operators.forward(beliefs).swapaxes(0, 1)  # histories × steps × states
    chances = longer @ model.final
    parents, steps = np.nonzero(chances > _CANCELLED_SHARE * (np.abs(longer) @ np.abs(model.final)))
    letters = model.operators.letters[steps].tolist()
    paths = [(*beam[parent], letter) for parent, letter in zip(parents.tolist(), letters, strict=True)]
    return paths, longer[parents, steps] / chances[parents, steps, None]
