"""A beam search for the history after which a sum of predictions is largest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from exactpsr.algebra.intervals import EPSILON
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import FactoredProcess
from exactpsr.model.memory import is_startup
from exactpsr.rounding.bounds.history_bounds import MIN_SAFE_CHANCE, Histories

# So many of the best histories are extended in each round, and so many endings are tried after each.
BEAM_WIDTH = 16
# The search ends after this many rounds without progress, which is more than most models take to mix.
_PATIENCE = 30
# The least gain that counts as progress: relative for the sum, and absolute for a state's probability.
_MIN_PROGRESS = 1e-3
# The entries of vectors that one round may compute. All rounds may compute ten times as many: some seconds.
_MAX_ROUND_WORK = 20_000_000
# In a signed model, a probability below this share of its terms may be a zero that did not quite cancel.
_CANCELLED_SHARE = 1e3 * EPSILON


def record_histories(
    histories: Histories, vectors: Floats, endings: Sequence[Word]
) -> Iterator[tuple[float, Path]]:
    """Each history that beats all those found before it, with its value. They end in one of `endings`.

    A history's value is the largest mean that its belief gives to a row of `vectors`. Each round tries every
    ending after each of a beam of histories, and then extends the most promising of those by one step.
    """
    model, rows = histories.model, np.vstack([histories.model.final, vectors])
    # `G[ending] u` for the final vector and then each of `vectors`, as [vector, state, ending].
    after_endings = np.array([histories.before(ending, rows) for ending in endings]).transpose(1, 2, 0)
    if histories.any_start:
        values = _values(after_endings)
        state, ending = divmod(int(values.argmax()), len(endings))
        yield values[state, ending], (state, *endings[ending])
        return
    paths: list[Path] = [(0,)]
    beliefs, surest = model.start[None], np.zeros(model.size)
    best, idle_rounds, work = -np.inf, 0, 0
    while paths and idle_rounds < _PATIENCE and work < 10 * _MAX_ROUND_WORK:
        values = _values(beliefs @ after_endings)
        row, ending = divmod(int(values.argmax()), len(endings))
        value = values[row, ending]
        # Beliefs that are surer of some state than any before lead on to the far parts of the model.
        is_surer_of_state = beliefs.max(axis=0) > surest + _MIN_PROGRESS
        surer = np.unique(beliefs.argmax(axis=0)[is_surer_of_state])[: 4 * BEAM_WIDTH]
        is_progress = len(surer) or (value > best and value - best > _MIN_PROGRESS * abs(value))
        idle_rounds = 0 if is_progress else idle_rounds + 1
        if value > best:
            best = value
            yield value, (*paths[row], *endings[ending])
        if is_startup(histories.memory):
            return
        # Histories with one value are likely to have one belief, so one of them is enough.
        distinct = np.unique(np.float32(values.max(axis=1)), return_index=True)[1]
        kept = np.union1d(surer, distinct[-BEAM_WIDTH:])[: max(1, _MAX_ROUND_WORK // model.chances.size)]
        surest = np.maximum(surest, beliefs[kept].max(axis=0))
        work += len(kept) * model.chances.size
        parents, letters, beliefs = _one_step_longer(model, beliefs[kept])
        paths = [(*paths[row], letter) for row, letter in zip(kept[parents], letters.tolist(), strict=True)]


def _values(joint: Floats) -> Floats:
    """The largest of `joint[1:] / joint[0]`, and minus infinity where the chance `joint[0]` is zero."""
    is_possible = np.abs(joint[0]) > MIN_SAFE_CHANCE
    quotients = joint[1:] / np.where(is_possible, joint[0], 1)
    return np.where(is_possible, quotients.max(axis=0), -np.inf)


def _one_step_longer(model: FactoredProcess, beliefs: Floats) -> tuple[Indices, Indices, Floats]:
    """For every step that can follow a belief: that belief's place, the letter, and the next belief."""
    longer = model.operators.forward(beliefs).swapaxes(0, 1)
    chances = longer @ model.final
    parents, steps = np.nonzero(chances > _CANCELLED_SHARE * (np.abs(longer) @ np.abs(model.final)))
    return parents, model.operators.letters[steps], longer[parents, steps] / chances[parents, steps, None]
