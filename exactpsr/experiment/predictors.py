"""Models and users' functions in one form: from episodes to the prediction before each step.

A user's function is of one of two sorts:

- a *function of the history*, `predict(history, action)`, is called once for each step;
- a *batch predictor*, `predict(actions, observations)`, gets two arrays of episodes × steps, and returns
  episodes × steps × observations.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from exactpsr import limits, progress
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.arguments import as_array
from exactpsr.errors import InputError
from exactpsr.model.alphabet import KINDS, OBSERVATION, Alphabet, Steps, excerpt
from exactpsr.model.filtering import filter_of
from exactpsr.model.floats import FloatSystem
from exactpsr.model.logs import Episodes
from exactpsr.model.matching import matched
from exactpsr.model.system import LinearSystem

# Returns steps × observations, exactly as the candidate gives them.
Predictor: TypeAlias = Callable[[Episodes], Floats]
Function: TypeAlias = Callable[..., Any]
# A softmax in float32 sums to 1 within this.
SUM_TOLERANCE = 1e-5


def model_predictor(
    alphabet: Alphabet, model: LinearSystem | FloatSystem, by_position: bool = False
) -> Predictor:
    """A predictor that tracks the model's own state through each episode.

    The model's actions and observations are put in the order of `alphabet`: by name, unless `by_position`.
    """
    follower = filter_of(matched(model, alphabet, by_position))

    def predict(episodes: Episodes) -> Floats:
        with np.errstate(all="ignore"):
            return follower.predictions(episodes)

    return predict


def function_predictor(function: Function, batch: bool, indices: bool) -> Predictor:
    """A user's function as a predictor. It is taken for a batch predictor if `batch`, or by its parameters.

    With `indices`, a function of the history gets positions in place of names.
    """
    if batch or takes_batches(function):
        return lambda episodes: _batch_predictions(function, episodes)
    return lambda episodes: _step_predictions(function, episodes, indices)


def takes_batches(function: Function) -> bool:
    """Whether the names of its parameters, or of a network's `forward`, show it to be a batch predictor."""
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(getattr(inspect.unwrap(function), "forward", function)).parameters
        return list(parameters)[:2] == ["actions", "observations"]
    return False


def require_short_histories(length: int) -> None:
    """Refuse episodes too long to hand over as a new history at every step."""
    advice = "use shorter episodes, or a batch predictor"
    limits.require(length, limits.HORIZON, "steps in an episode for a function of the history", advice)


def read_distribution(alphabet: Alphabet, kind: int, answer: object) -> Floats:
    """A user's `answer` as a number for each action or each observation, as `kind` says.

    It may be a sequence, or a mapping that may omit zeros. It is not checked to be a distribution.
    """
    count = len(alphabet.names(kind))
    try:
        # A pandas Series is no Mapping, but its labels count.
        if hasattr(answer, "items"):
            numbers = np.zeros(count)
            for key, value in answer.items():
                number = _as_floats(value).item() if hasattr(value, "shape") else float(value)
                numbers[alphabet.index(kind, key)] += number
        else:
            numbers = _as_floats(list(answer) if isinstance(answer, Iterator) else answer)
    except (TypeError, ValueError) as error:
        reason = str(error)
    else:
        # A row or a column will do too.
        if numbers.size == count and count in numbers.shape:
            return numbers.ravel()
        reason = f"the model has {count}"
    raise InputError(f"{answer!r:.100} is not a number for each {KINDS[kind]} ({reason})")


def _step_predictions(function: Function, episodes: Episodes, indices: bool) -> Floats:
    """The answers of a function of the history, as steps × observations. An error says where it arose."""
    alphabet = episodes.alphabet
    require_short_histories(int(episodes.lengths.max()))
    predictions = np.empty((len(episodes), len(alphabet.observations)))
    as_history = tuple if indices else Steps
    for number, (first, length) in enumerate(zip(episodes.starts.tolist(), episodes.lengths, strict=True)):
        progress.announce(f"episode {number + 1:,} of {len(episodes.lengths):,}")
        letters = episodes.letters[first : first + length].tolist()
        steps: tuple[Any, ...] = tuple(map(alphabet.pair, letters)) if indices else alphabet.steps(letters)
        for time, (action, _) in enumerate(steps):
            try:
                answer = function(as_history(steps[:time]), action)
            except Exception as error:
                error.add_note(_place(alphabet, letters, time))
                # A failure at an episode's first step suggests that the function expects other arguments.
                if not time and not indices:
                    error.add_note("It was given names: indices=True gives positions, and batch=True arrays")
                raise
            try:
                predictions[first + time] = read_distribution(alphabet, OBSERVATION, answer)
            except InputError as error:
                raise InputError(
                    f"{_place(alphabet, letters, time)}, the predictor's answer {error}"
                ) from None
    return predictions


def _place(alphabet: Alphabet, letters: list[int], time: int) -> str:
    """For a message, what a function was asked at step `time`. `letters` number the episode's steps."""
    history, (action, _) = excerpt(alphabet.show(tuple(letters[:time])), 300), alphabet.pair(letters[time])
    return f"after the history {history}, for the action {alphabet.actions[action]}"


def _batch_predictions(function: Function, episodes: Episodes) -> Floats:
    """The answer of a batch predictor, as steps × observations, without what it says of the padding."""
    is_step = np.asarray(episodes.actions) >= 0
    # Short episodes are filled with step 0, which any embedding table can look up.
    answer = _call_with_arrays(
        function, np.maximum(episodes.actions, 0), np.maximum(episodes.observations, 0)
    )
    wanted = (*is_step.shape, len(episodes.alphabet.observations))
    try:
        predictions = _as_floats(answer)
    except (TypeError, ValueError) as error:
        raise InputError(f"the batch predictor's answer is not an array of numbers ({error})") from None
    if predictions.shape != wanted:
        raise InputError(
            f"the batch predictor returned the shape {predictions.shape}, "
            f"but episodes × steps × observations is {wanted}"
        )
    return predictions.reshape(-1, wanted[2]) if is_step.all() else predictions[is_step]


def _call_with_arrays(function: Function, *arrays: Indices) -> object:
    """Call a batch predictor. A torch module that cannot take NumPy's arrays gets them as tensors."""
    torch, network = sys.modules.get("torch"), inspect.unwrap(function)
    if torch is None or not isinstance(network, torch.nn.Module):
        return function(*arrays)
    with torch.no_grad():
        try:
            return function(*arrays)
        # The command line wraps the user's function, and turns any error of its own into an `InputError`.
        except (TypeError, AttributeError, InputError):
            device = next((weights.device for weights in network.parameters()), None)
            return function(*(torch.as_tensor(array, device=device) for array in arrays))


def _as_floats(values: object) -> Floats:
    """Any library's array, or a list, in float64. Text and complex numbers are refused, and not converted."""
    array = as_array(values)
    if array.dtype.kind in "cSU":
        raise TypeError(f"it holds {array.dtype.name}")
    return array.astype(np.float64, copy=False)
