"""The two learners of the memory-PSR paper, run on a known model.

The paper is that of James, Wolfe and Singh (2005), and `learners.discovery` has its algorithm. One learner
asks an oracle for the model's predictions, and the other estimates them from runs of a simulator.

A learned model's *state* has a *block* of entries for each memory. The current memory's block holds the
predictions of its core tests, and the others are 0. A *landmark* is a memory with one core test, whose
prediction there is a constant.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from exactpsr.algebra.sparse import Floats
from exactpsr.experiment.oracle import Oracle
from exactpsr.experiment.simulator import Simulator
from exactpsr.learners.discovery import Discovery, discover
from exactpsr.learners.sampling import Sampler
from exactpsr.model.alphabet import Word
from exactpsr.model.float_operators import row_products
from exactpsr.model.logs import Episodes
from exactpsr.model.memory import Memory, Scheme
from exactpsr.model.system import LinearSystem
from exactpsr.structure.analysis import AnalysisResult
from exactpsr.verification.equivalence import verify_exact

# An estimated state is kept this far above 0, since the update divides by a prediction.
_LEAST_CHANCE = 1e-6


class PaperRun(NamedTuple):
    """What the paper's algorithm found, and at what cost."""

    discovery: Discovery
    # Different predictions asked of the oracle, or steps run in the simulator.
    queries: int
    counterexamples: tuple[Word, ...] = ()

    @property
    def found(self) -> int:
        """How many core tests it has, over all memories."""
        return len(self.discovery.final)


def run_with_oracle(system: LinearSystem, scheme: Scheme, exact: bool, complete: bool) -> PaperRun:
    """Discover core tests from the model's true predictions, as in section 4.1 of the paper.

    With `exact`, these are fractions and not floats. With `complete` they are too, and the learner is given
    a counterexample each time that it stops, until its model is proved equivalent.
    """
    oracle, counterexamples = Oracle(system, exact or complete), []

    def find_counterexample(discovery: Discovery) -> Word | None:
        """A sequence to which the learned model gives the wrong probability, or None if it is exact."""
        model = discovery.to_model()
        assert isinstance(model, LinearSystem)
        witness = verify_exact(system, model, rewards=False, by_position=False).witness
        if witness is None:
            return None
        counterexamples.append(system.alphabet.word(witness))
        return counterexamples[-1]

    discovery = discover(oracle, scheme, find_counterexample if complete else None)
    return PaperRun(discovery, oracle.queries, tuple(counterexamples))


def run_with_samples(system: LinearSystem, scheme: Scheme, steps: int, seed: int) -> PaperRun:
    """Discover core tests from at most `steps` simulated steps, as in section 4.2 of the paper."""
    random = np.random.default_rng(seed)
    sampler = Sampler(system.alphabet, Simulator(system, random), steps, random)
    return PaperRun(discover(sampler, scheme), steps - sampler.steps_left)


def core_tests_needed(analysis: AnalysisResult) -> int:
    """How many core tests the exact model has over all memories, start-up ones included."""
    return sum(memory.rank for memory in analysis.memories + analysis.startup_memories)


def _state_bounds(model: Discovery, landmark_resets: bool) -> dict[Memory, tuple[Floats, Floats]]:
    """The lowest and the highest state allowed at each memory. Both are 0 outside the memory's own block.

    Inside it they are `_LEAST_CHANCE` and 1. But with `landmark_resets`, both are a landmark's constant,
    so that clipping to them resets the state.
    """
    ranks = np.array([len(core.tests) for core in model.cores.values()])
    # As memories × entries of the state, with ones in each memory's block.
    highest = np.repeat(np.eye(len(ranks)), ranks, axis=1)
    lowest = highest * _LEAST_CHANCE
    if landmark_resets:
        landmarks = np.flatnonzero(ranks == 1)
        lowest[landmarks] = highest[landmarks] = highest[landmarks] * model.constants
    return dict(zip(model.cores, zip(lowest, highest, strict=True), strict=True))


def track_core_tests(model: Discovery, episodes: Episodes, landmark_resets: bool) -> Floats:
    """Before each step of the episodes, the predicted chance of each observation, as steps × observations.

    A step has the probability `state @ m`, and takes the state to `state @ M / (state @ m)`, where `M` is
    the step's operator and `m` its row of `model.chances`. That is the paper's equation 3. Estimated
    parameters can lead outside [0, 1], so the state is then clipped to its memory's `_state_bounds`. At a
    memory that the learner never met, it is 0.
    """
    size, scheme = len(model.final), model.scheme
    bounds, unmet = _state_bounds(model, landmark_resets), (np.zeros(size), np.zeros(size))
    # Each `M` gets its `m` as a last column, so that one product gives the numerator and the divisor.
    operators = list(np.concatenate([model.operators, model.chances[:, :, None]], axis=2))
    states, following = np.empty((len(episodes), size)), cache(scheme.following)
    for time, (letter, step) in enumerate(
        zip(episodes.letters.data, episodes.step_numbers.data, strict=True)
    ):
        if step == 0:  # a new episode
            state, memory = model.initial, scheme.of_word(())
        states[time] = state
        memory = following(memory)[letter]
        low, high = bounds.get(memory, unmet)
        moved = state.dot(operators[letter])
        state = np.minimum(np.maximum(moved[:-1] / max(moved[-1], _LEAST_CHANCE), low), high)
    # As [action, core test, observation].
    chances = model.chances.reshape(len(scheme.alphabet.actions), -1, size).swapaxes(1, 2)
    actions = episodes.letters // len(scheme.alphabet.observations)
    return np.clip(row_products(states, chances, actions), 0, 1)
