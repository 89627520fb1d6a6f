"""`track`: a model's next-observation probabilities and predictive states along episodes.

The model is followed by a filter (see `model.filtering`), whose state is a POMDP's belief. The *predictive
state* is worked out from that: it holds the probability of each core test, given the history.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.matrices import Matrix, dense
from exactpsr.algebra.sparse import Floats, Indices, SparseMatrix
from exactpsr.errors import ImpossibleHistoryError, ModelError
from exactpsr.model.alphabet import Steps
from exactpsr.model.filtering import SMALL_DIMENSION, AnyFilter, filter_of
from exactpsr.model.float_operators import rounded_matrix
from exactpsr.model.floats import FloatSystem
from exactpsr.model.logs import Episodes
from exactpsr.model.predictions import Walker
from exactpsr.model.system import LinearSystem, require_hidden_states
from exactpsr.rounding.analysis import analysis_within_rounding

# Where terms can cancel, a probability below this is taken for the rounding of 0. That leaves room for a
# basis of core tests that magnifies the rounding of doubles a million times.
_MAX_CANCELLED_CHANCE = 1e-9
# Predictions that are further than this from a distribution cannot serve as the truth. It is ten times the
# rounding of float32, so that a model which was saved in that type can.
_LARGEST_CORRECTION = 1e-6


class TrueProcess:
    """A model taken as the truth: its filter, with predictions that are always distributions.

    A POMDP's predictions are so already. Those of a PSR or a float model may need a correction, and if
    `strict`, one of more than `_LARGEST_CORRECTION` is an error.
    """

    def __init__(self, model: LinearSystem | FloatSystem, *, strict: bool = True) -> None:
        self.model, self.alphabet = model, model.alphabet
        self.name = model.name if isinstance(model, LinearSystem) else "the float model"
        self._strict = strict
        # The most by which any prediction so far was changed to make it a distribution.
        self.largest_correction = 0.0

    @cached_property
    def filter(self) -> AnyFilter:
        """The model's filter. It is built on demand, since sampling a POMDP's hidden states needs none."""
        return filter_of(self.model)

    def is_zero(self, chances: Floats) -> NDArray[np.bool_]:
        """Which of the filter's predictions stand for 0."""
        return np.abs(chances) <= _MAX_CANCELLED_CHANCE if self.filter.signed else chances == 0

    def distributions(self, predictions: Floats) -> Floats:
        """The filter's predictions, with negative entries cut off and each row scaled to sum to 1.

        A row that has nothing left, or is not finite, becomes uniform.
        """
        if isinstance(self.model, LinearSystem) and self.model.has_hidden_states:
            return predictions
        kept: Floats = np.maximum(predictions, 0)
        if self._strict:
            # Left in the truth, the rounding of a 0 would make a candidate's honest 0 infinitely wrong.
            kept[self.is_zero(predictions)] = 0
        sums = kept.sum(axis=1, keepdims=True)
        usable = (sums > 0) & np.isfinite(sums)
        kept = np.where(usable, kept / np.where(usable, sums, 1), 1 / kept.shape[1])
        correction = float(np.nan_to_num(np.abs(kept - predictions).max(initial=0), nan=np.inf))
        if self._strict and correction > _LARGEST_CORRECTION:
            raise ModelError(
                f"{self.name} cannot serve as the truth: in floating point, one of its predictions is "
                f"{correction:.2g} from any distribution. If it comes from a POMDP, give that"
            )
        self.largest_correction = max(self.largest_correction, correction)
        return kept

    def probabilities(
        self,
        episodes: Episodes,
        numbers: Indices | None = None,
        watch: Callable[[Indices, Any], None] | None = None,
    ) -> Floats:
        """The distribution of each step's observation, as the steps of all episodes × observations.

        A step that cannot happen is an error, which calls the episodes by their `numbers`. `watch` is called
        with each batch of steps: their positions, and the filter's states before them.
        """
        with np.errstate(all="ignore"):
            predictions = self.filter.predictions(episodes, watch)
            width = predictions.shape[1]
            # The prediction of the observation that each step in fact had. A step's *letter* is its
            # action × `width` + its observation.
            chances = predictions.take(np.arange(len(episodes)) * width + episodes.letters % width)
            impossible = self.is_zero(chances)
            if not impossible.any():
                return self.distributions(predictions)
        at = int(impossible.argmax())
        episode = int(np.searchsorted(np.cumsum(episodes.lengths), at, "right"))
        step = self.alphabet.spell((int(episodes.letters[at]),))
        raise ImpossibleHistoryError(
            f"episode {episode if numbers is None else numbers[episode]} has probability 0 in {self.name}: "
            f"step {episodes.step_numbers[at]}, {step}, cannot happen there (both count from 0)"
        )

    @cached_property
    def core_tests(self) -> list[Steps]:
        """The tests that a predictive state predicts. A float model may name none."""
        if isinstance(self.model, FloatSystem):
            return [self.alphabet.steps(self.alphabet.word(test)) for test in self.model.core_tests]
        return list(_core_tests(self.model))

    @property
    def state_size(self) -> int:
        """How many entries a predictive state has."""
        if isinstance(self.model, FloatSystem):
            # In the form that `FloatSystem.from_paper` builds, the last dimension only reports the
            # probability of a step.
            return self.filter.dimension - int(self.model.in_paper_form)
        return len(self.core_tests)

    def predictive_states(self, states: Matrix) -> Floats:
        """For the filter's states, the predictions of the core tests, or a float model's own coordinates."""
        if isinstance(self.model, FloatSystem):
            return dense(states[:, : self.state_size])
        predictions: Floats = dense(states @ self._outcomes)
        return np.clip(predictions, 0, 1, out=predictions)

    @cached_property
    def _outcomes(self) -> Matrix:
        """The probability of each core test (a column) in each state."""
        assert isinstance(self.model, LinearSystem)
        walker = Walker(self.model, [self.model.final], forward=False)
        rows = [walker.exact(walker.path(self.alphabet.word(test))) for test in self.core_tests]
        return rounded_matrix(SparseMatrix.from_rows(rows, self.filter.dimension).transposed)


@dataclass(frozen=True, eq=False, repr=False)
class Tracked:
    """What a model predicts along some episodes, in float64.

    Entry `[e, t]` of each array belongs to the moment before step `t` of episode `e`. Entries past the end
    of an episode are zero. `beliefs`, and a large model's `states`, are computed when first asked for.

    Attributes
    ----------
    probabilities : ndarray, episodes × steps × observations
        The distribution of `observations[e, t]`, given `actions[e, t]` and all the steps before it.
    largest_correction : float
        The most by which a probability was changed to make it part of a distribution. It is 0 for a POMDP,
        and about 1e-16 for a good float model.

    Examples
    --------
    >>> import exactpsr
    >>> tracked = exactpsr.track("tiger", [[0, 0]], [[0, 0]])
    >>> tracked.core_tests, tracked.states[0, 1].round(3), tracked.beliefs[0, 1].round(3)
    ([<ε>, <listen tiger-left>], array([1.   , 0.745]), array([0.85, 0.15]))
    """

    probabilities: Floats
    largest_correction: float
    _process: TrueProcess
    _episodes: Episodes
    # The predictive states as steps × core tests, if they came from the same pass as the probabilities.
    _states: Floats | None

    @property
    def core_tests(self) -> list[Steps]:
        """The tests whose predictions `states` holds, those of `analyze`. A float model may name none."""
        return self._process.core_tests

    @cached_property
    def states(self) -> Floats:
        """The predictive states, episodes × steps × core tests. A float model gives its own state vectors."""
        if self._states is not None:
            return _padded(self._states, self._episodes, self.probabilities.shape[:-1])
        return self._along(self._process.predictive_states, self._process.state_size)

    @cached_property
    def beliefs(self) -> Floats:
        """For a POMDP, the distributions over its hidden states, episodes × steps × states."""
        require_beliefs(self._process)
        return self._along(dense, self._process.filter.dimension)

    def _along(self, read: Callable[[Matrix], Floats], width: int) -> Floats:
        """Follow the episodes again, and give the `width` numbers that `read` makes of each step's state."""
        shape = self.probabilities.shape[:-1]
        _require_room(shape, width)
        rows = np.empty((len(self._episodes), width))
        with np.errstate(all="ignore"):
            for positions, states in self._process.filter.follow(self._episodes):
                rows[positions] = read(states)
        return _padded(rows, self._episodes, shape)

    def __repr__(self) -> str:
        return f"<Tracked: {len(self._episodes):,} steps in {len(self._episodes.lengths):,} episodes>"


def track_episodes(process: TrueProcess, episodes: Episodes, shape: tuple[int, ...]) -> Tracked:
    """The process's predictions along the episodes, in arrays whose first axes have the user's `shape`."""
    _require_room(shape, len(process.alphabet.observations))
    size = process.filter.dimension
    # States that nobody has asked for yet may take only a quarter of the room that an array is allowed.
    if size > SMALL_DIMENSION or np.prod(shape) * size > limits.TRACKED_ENTRIES // 4:
        probabilities, states = process.probabilities(episodes), None
    else:
        # A small model's core tests cost nothing to find, so its states come from the same pass.
        states = rows = np.empty((len(episodes), process.state_size))

        def keep_states(positions: Indices, filtered: Matrix) -> None:
            rows[positions] = process.predictive_states(filtered)

        probabilities = process.probabilities(episodes, watch=keep_states)
    return Tracked(
        _padded(probabilities, episodes, shape), process.largest_correction, process, episodes, states
    )


def require_beliefs(process: TrueProcess) -> None:
    """Refuse a model whose states are only coordinates."""
    if isinstance(process.model, FloatSystem):
        raise ModelError("beliefs need hidden states, which a float model does not have: ask for its states")
    require_hidden_states(process.model, "a belief")


@lru_cache(1)
def _core_tests(system: LinearSystem) -> list[Steps]:
    """The core tests that `analyze` gives. They are kept, as a training loop tracks one model many times."""
    return list(analysis_within_rounding(system, 0).core_tests)


def _require_room(shape: tuple[int, ...], width: int) -> None:
    """Refuse an array of this shape × `width` if it is past the limit."""
    advice = "track fewer steps in each call, or use a Tracker"
    limits.require(int(np.prod(shape)) * width, limits.TRACKED_ENTRIES, "entries in a tracked array", advice)


def _padded(rows: Floats, episodes: Episodes, shape: tuple[int, ...]) -> Floats:
    """A row for each step, arranged as `shape` × the rows' width, with zeros after each episode's end."""
    if len(rows) == np.prod(shape):
        return rows.reshape(*shape, rows.shape[1])
    table = np.zeros((*shape, rows.shape[1]))
    table[(np.arange(shape[-1]) < episodes.lengths[:, None]).reshape(shape)] = rows
    return table
