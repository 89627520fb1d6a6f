"""`track` and `Tracker`: a model's predictions and predictive states along episodes."""

from __future__ import annotations

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from exactpsr.algebra.matrices import dense
from exactpsr.algebra.sparse import Floats
from exactpsr.api.candidates import Candidate, open_candidate
from exactpsr.api.load import is_float_file, load
from exactpsr.api.psr import MemoryPSR
from exactpsr.errors import ImpossibleHistoryError, InputError
from exactpsr.experiment.episodes import read_episodes, read_position
from exactpsr.experiment.tracking import Tracked, TrueProcess, require_beliefs, track_episodes
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import ACTION, OBSERVATION, Steps
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem

AnyModel: TypeAlias = LinearSystem | MemoryPSR | FloatSystem | PathLike


def track(model: AnyModel, actions: ArrayLike | None, observations: ArrayLike) -> Tracked:
    """The model's next-observation probabilities and predictive states before each step of some episodes.

    Parameters
    ----------
    model : System, MemoryPSR, FloatModel, path or bundled name
        The model to follow. What a learner returns will do too.
    actions, observations : array_like, episodes × steps
        Positions or names, such as `log.actions` and `log.observations`. Each episode begins at a reset.
        Short episodes may end in -1, or be shorter lists. A flat list is one episode, and the results then
        have no axis for episodes. `actions` may be None if the model has only one.

    Returns
    -------
    Tracked
        With the arrays `probabilities` and `states`, and for a POMDP `beliefs`.

    Raises
    ------
    ImpossibleHistoryError
        If the model gives some step probability 0.

    Notes
    -----
    A log's own arrays are matched to the model by name. In a model with signed entries, probabilities are cut
    off at 0 and scaled, and a step with a probability under 1e-9 counts as impossible.

    Examples
    --------
    >>> track("tiger", ["listen", "listen"], ["tiger-left", "tiger-left"]).probabilities.round(3)
    array([[0.5  , 0.5  ],
           [0.745, 0.255]])
    """
    process = open_process(model, any_float_model=True)
    return track_episodes(process, *read_episodes(process.alphabet, actions, observations))


class Tracker:
    """Follows one episode a step at a time, as `track` does for many at once.

    Actions and observations are given by name or by position. An array or a tensor that holds one will do.

    Parameters
    ----------
    model : System, MemoryPSR, FloatModel, path or bundled name
        The model to follow.

    Examples
    --------
    >>> tracker = Tracker("tiger")
    >>> tracker.update("listen", "tiger-left")
    >>> tracker.predict("listen").round(3), tracker.state.round(3)
    (array([0.745, 0.255]), array([1.   , 0.745]))
    """

    def __init__(self, model: AnyModel) -> None:
        self._process = open_process(model, any_float_model=True)
        self.reset()

    def reset(self) -> None:
        """Go back to the start of an episode.

        Examples
        --------
        >>> tracker = Tracker("tiger")
        >>> tracker.update("listen", "tiger-left")
        >>> tracker.reset()
        >>> tracker.belief
        array([0.5, 0.5])
        """
        # The filter follows many episodes at once, with a row for each. Here there is one.
        self._states: Any = self._process.filter.start(1)

    def predict(self, action: int | str) -> Floats:
        """The distribution of the observation that would follow an action now.

        Parameters
        ----------
        action : str or int
            A name or a position.

        Returns
        -------
        ndarray
            The observations' probabilities, in their declared order.

        Examples
        --------
        >>> Tracker("tiger").predict("listen")
        array([0.5, 0.5])
        """
        actions = np.array([read_position(self._process.alphabet, ACTION, action)])
        chances = self._process.filter.predict(self._states, actions)
        return np.array(self._process.distributions(chances)[0])

    def update(self, action: int | str, observation: int | str) -> None:
        """Take one step. If it cannot happen, raise `ImpossibleHistoryError` and stay in the same state.

        Parameters
        ----------
        action, observation : str or int
            Names or positions.

        Examples
        --------
        >>> tracker = Tracker("tiger")
        >>> tracker.update("listen", "tiger-left")
        >>> tracker.belief
        array([0.85, 0.15])
        """
        process, alphabet = self._process, self._process.alphabet
        taken = read_position(alphabet, ACTION, action)
        seen = read_position(alphabet, OBSERVATION, observation)
        word = (alphabet.letter(taken, seen),)
        if process.is_zero(process.filter.predict(self._states, np.array([taken]))[0, seen]):
            raise ImpossibleHistoryError(f"the step {alphabet.show(word)} has probability 0 now")
        self._states = process.filter.advance(self._states, np.array(word))

    @property
    def core_tests(self) -> list[Steps]:
        """The tests whose predictions `state` holds, as `analyze` finds them. A float model may name none."""
        return self._process.core_tests

    @property
    def state(self) -> Floats:
        """The predictive state now. A float model gives its own state vector."""
        return np.array(self._process.predictive_states(self._states)[0])

    @property
    def belief(self) -> Floats:
        """For a POMDP, the distribution over its hidden states now."""
        require_beliefs(self._process)
        return np.array(dense(self._states)[0])


def open_numeric(model: Candidate) -> LinearSystem | FloatSystem:
    """Any kind of model, in the form that floating point follows best."""
    if isinstance(model, MemoryPSR):
        # The same process, without the cancellation that a basis of core tests can bring.
        return model.system
    return open_candidate(model)


def open_process(model: AnyModel, *, any_float_model: bool = False) -> TrueProcess:
    """A model as the truth, to be sampled or followed in floats.

    It is refused if a prediction is far from any distribution, unless it is a float model and
    `any_float_model` is set: tracking a learned model is useful however bad it is.
    """
    if callable(model):
        raise InputError("the first argument is the true model, which cannot be a function")
    is_exact_file = isinstance(model, str | os.PathLike) and not is_float_file(model)
    opened = load(model) if is_exact_file else open_numeric(model)  # type: ignore[arg-type]
    return TrueProcess(opened, strict=not (any_float_model and isinstance(opened, FloatSystem)))
