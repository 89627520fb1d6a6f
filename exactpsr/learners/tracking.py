"""Following a system step by step with a model, and predicting each observation before it is seen."""

from __future__ import annotations

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.learners.discovery import Discovery
from exactpsr.model.floats import FloatSystem

_LEAST_CHANCE = 1e-6


def track(model: FloatSystem, letters: Indices) -> Floats:
    """The predictions (steps × observations) of a linear model: multiply by the operator, and rescale."""
    size = len(model.final)
    chances = model.operators @ model.final
    steps = _with_chances(model.operators.reshape(-1, size, size), chances.reshape(-1, size))
    states, state = np.empty((len(letters), size)), model.initial
    for time, letter in enumerate(letters.tolist()):
        states[time] = state
        moved = state.dot(steps[letter])
        # A model that is surprised has nothing to rescale, and stays where it was.
        if moved[-1]:
            state = moved[:-1] / moved[-1]
    return _predictions(states, chances, letters)


def track_core_tests(model: Discovery, letters: Indices, landmark_resets: bool) -> Floats:
    """The same by the paper's equation 3, with every prediction held between almost 0 and 1.

    With `landmark_resets`, the state at a memory of rank 1 is that memory's constant.
    """
    size, scheme = len(model.final), model.scheme
    ranks = np.array([len(core.tests) for core in model.cores.values()])
    # One more row, of zeros, stands for the memories that the learner never met.
    highest = np.repeat(np.eye(len(ranks) + 1, len(ranks)), ranks, axis=1)
    lowest = highest * _LEAST_CHANCE
    if landmark_resets:
        landmarks = np.flatnonzero(ranks == 1)
        lowest[landmarks] = highest[landmarks] = highest[landmarks] * model.constants
    bounds = dict(zip(model.cores, zip(lowest, highest, strict=True), strict=False))
    unmet = lowest[-1], highest[-1]

    steps = _with_chances(model.operators, model.chances)
    states, state, memory = np.empty((len(letters), size)), model.initial, scheme.of_word(())
    following = {}
    for time, letter in enumerate(letters.tolist()):
        states[time] = state
        if memory not in following:
            following[memory] = scheme.following(memory)
        memory = following[memory][letter]
        low, high = bounds.get(memory, unmet)
        moved = state.dot(steps[letter])
        state = np.minimum(np.maximum(moved[:-1] / max(moved[-1], _LEAST_CHANCE), low), high)
    chances = model.chances.reshape(len(scheme.alphabet.actions), -1, size)
    return np.clip(_predictions(states, chances, letters), 0, 1)


def _with_chances(operators: Floats, chances: Floats) -> list[Floats]:
    """Each operator with its letter's chance as a last column, so that a step is one product."""
    return list(np.concatenate([operators, chances[:, :, None]], axis=2))


def _predictions(states: Floats, chances: Floats, letters: Indices) -> Floats:
    actions = letters // chances.shape[1]
    predictions = np.empty((len(letters), chances.shape[1]))
    for action, weights in enumerate(chances):
        times = np.flatnonzero(actions == action)
        predictions[times] = states[times] @ weights.T
    return predictions
