"""A linear model in floating point: learned, exported, or somebody else's."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exactpsr.algebra.sparse import Floats, Indices, Vector, nearest_float
from exactpsr.errors import ImpossibleHistoryError, ModelError
from exactpsr.model.alphabet import EMPTY, Alphabet, SequenceLike, excerpt
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.float_arrays import (
    NamesLike,
    as_array,
    as_floats,
    as_texts,
    as_vector,
    check_shape,
    check_shapes,
    require_float_sizes,
    step_names,
)
from exactpsr.model.system import LinearSystem, require_numbers


@dataclass(frozen=True, eq=False, repr=False)
class FloatSystem:
    """The probability of `a1 o1 … ak ok` is `initial @ operators[a1, o1] @ … @ operators[ak, ok] @ final`.

    A memory-PSR is stored as blocks: dimension `i` belongs to the memory `memories[memory_of[i]]`.
    `from_arrays` and `from_paper` check what they are given, and the constructor does not.
    """

    initial: Floats
    operators: Floats
    final: Floats
    actions: tuple[str, ...]
    observations: tuple[str, ...]
    memories: tuple[str, ...] = ()
    memory_of: Indices | None = None
    # The test that each dimension predicts, where the basis is one of core tests.
    core_tests: tuple[str, ...] = ()
    # For a PSR with rewards: `state @ rewards[a]` is the expected reward of the action `a`.
    rewards: Floats | None = None
    discount: float | None = None

    @classmethod
    def from_arrays(
        cls,
        initial: ArrayLike,
        operators: ArrayLike,
        final: ArrayLike,
        actions: NamesLike | None = None,
        observations: NamesLike | None = None,
        memories: NamesLike = (),
        memory_of: ArrayLike | None = None,
        core_tests: NamesLike = (),
        rewards: ArrayLike | None = None,
        discount: float | None = None,
    ) -> Self:
        """Build a model from arrays of any library, at their exact values.

        Parameters
        ----------
        initial, operators, final : array
            Of the shapes (k), (actions, observations, k, k) and (k).
        actions, observations : list of str, optional
            Names. The default is 0, 1, 2 and so on.
        memories, memory_of, core_tests, rewards, discount : optional
            As the attributes of these names.

        Returns
        -------
        FloatModel

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.FloatModel.from_arrays([1.0], [[[[0.25]], [[0.75]]]], [1.0])
        <FloatModel: 1 dimensions, 1 actions, 2 observations>
        """
        start, end = as_vector(as_floats(initial, "initial")), as_vector(as_floats(final, "final"))
        steps = as_floats(operators, "operators")
        check_shapes(start.shape, steps.shape, "operators")
        check_shape(end.shape, start.shape, "final")
        memories, core_tests = as_texts(memories, "memories"), as_texts(core_tests, "core_tests")
        if core_tests:
            check_shape((len(core_tests),), start.shape, "core_tests")
        blocks = None
        if memory_of is not None:
            blocks = as_array(memory_of, "memory_of")
            check_shape(blocks.shape, start.shape, "memory_of")
            # The memories need not be named.
            if blocks.dtype.kind not in "iu" or blocks.min() < 0 or blocks.max() >= (len(memories) or np.inf):
                raise ModelError("memory_of must hold indices into memories")
            blocks = blocks.astype(np.int64)
        names = step_names(actions, observations, steps.shape)
        if rewards is not None:
            rewards = as_floats(rewards, "rewards")
            check_shape(rewards.shape, (len(steps), len(start)), "rewards")
        if discount is not None:
            given = as_floats(discount, "discount")
            if given.size != 1 or not 0 <= given.item() <= 1:
                raise ModelError("the discount must be one number from 0 to 1")
            discount = given.item()
        return cls(start, steps, end, *names, memories, blocks, core_tests, rewards, discount)

    @classmethod
    def from_paper(
        cls,
        M_ao: ArrayLike,
        m_ao: ArrayLike,
        initial: ArrayLike,
        actions: NamesLike | None = None,
        observations: NamesLike | None = None,
        memories: NamesLike = (),
        memory_of: ArrayLike | None = None,
        core_tests: NamesLike = (),
        rewards: ArrayLike | None = None,
        discount: float | None = None,
    ) -> Self:
        """Build a model from a PSR as papers write it.

        Parameters
        ----------
        M_ao : array of shape (actions, observations, k, k)
            A step takes the state `p` to `p @ M_ao[a, o] / (p @ m_ao[a, o])`.
        m_ao : array of shape (actions, observations, k)
            `p @ m_ao[a, o]` is the probability of the step.
        initial : array of shape (k,)
        actions, observations, memories, memory_of, core_tests, rewards, discount : optional
            As for `from_arrays`.

        Returns
        -------
        FloatModel
            It has k + 1 dimensions. The last holds the probability of a step, so that `m_ao` counts as given.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.FloatModel.from_paper([[[[0.25]], [[0.75]]]], [[[0.25], [0.75]]], [1.0]).predict("o1 o1")
        0.5625
        """
        start, operators, final = paper_to_linear(
            as_floats(M_ao, "M_ao"), as_floats(m_ao, "m_ao"), as_floats(initial, "initial")
        )
        # Whatever has an entry for each of the `k` dimensions gets one for the added dimension. That is the
        # probability of the history, which is what the empty test predicts.
        k = len(start) - 1
        if core_tests := as_texts(core_tests, "core_tests"):
            check_shape((len(core_tests),), (k,), "core_tests")
            core_tests += (EMPTY,)
        if memory_of is not None:
            memory_of = as_array(memory_of, "memory_of")
            check_shape(memory_of.shape, (k,), "memory_of")
            memory_of = np.append(memory_of, np.zeros(1, memory_of.dtype))
        if rewards is not None:
            rewards = as_floats(rewards, "rewards")
            check_shape(rewards.shape, (len(operators), k), "rewards")
            rewards = np.pad(rewards, ((0, 0), (0, 1)))
        return cls.from_arrays(
            start, operators, final, actions, observations, memories, memory_of, core_tests, rewards, discount
        )

    @classmethod
    def from_system(cls, system: LinearSystem) -> Self:
        """Round an exact system to floats, in its own basis.

        Parameters
        ----------
        system : System
            It has no parameters. A PSR with rewards keeps them.

        Returns
        -------
        FloatModel

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.FloatModel.from_system(exactpsr.load("tiger")).initial
        array([0.5, 0.5])
        """
        require_numbers(system, "a floating-point model")
        size = len(system.states)
        require_float_sizes(len(system.alphabet), size)
        operators = np.zeros((len(system.actions), len(system.observations), size, size))
        rewards = discount = None
        try:
            for table, dynamics in zip(operators, system.dynamics, strict=True):
                *cells, chances = rounded_paths(dynamics)
                np.add.at(table, tuple(cells), chances)
            start, final = rounded_vector(system.start, size), rounded_vector(system.final, size)
            if system.rewards is not None and not system.has_hidden_states:
                rewards = np.array([rounded_vector(vector, size) for vector in system.expected_rewards])
                discount = None if system.discount is None else nearest_float(system.discount)
        except OverflowError:
            raise ModelError(f"{system.name} has an entry that is too large for a float") from None
        names = system.actions, system.observations
        return cls(start, operators, final, *names, rewards=rewards, discount=discount)

    @cached_property
    def alphabet(self) -> Alphabet:
        """The names, which number the steps and spell sequences."""
        return Alphabet(self.actions, self.observations)

    @property
    def in_paper_form(self) -> bool:
        """Whether the last dimension only reports the probability of a step, as `from_paper` arranges."""
        reports = self.final[-1] == 1 and not self.final[:-1].any()
        return bool(len(self.final) > 1 and reports and not self.operators[:, :, -1].any())

    def predict(self, test: SequenceLike, history: SequenceLike = ()) -> float:
        """The probability that the model gives a test, computed in floating point.

        Parameters
        ----------
        test : str or list of pairs
            Actions and observations in turn.
        history : str or list of pairs, optional
            What has happened before.

        Returns
        -------
        float

        Examples
        --------
        >>> import exactpsr
        >>> model = exactpsr.FloatModel.from_system(exactpsr.load("tiger"))
        >>> round(model.predict("listen tiger-left", history="listen tiger-left"), 6)
        0.745
        """
        state, past = self.initial, self.alphabet.word(history)
        for length, letter in enumerate(past, 1):
            state = state @ self.operators[self.alphabet.pair(letter)]
            chance = state @ self.final
            if not chance:
                raise ImpossibleHistoryError(
                    f"the model gives probability 0 to {excerpt(self.alphabet.show(past[:length]))}"
                )
            state = state / chance
        for letter in self.alphabet.word(test):
            state = state @ self.operators[self.alphabet.pair(letter)]
        return float(state @ self.final)

    def in_basis(self, change: ArrayLike) -> Self:
        """The same process, up to rounding, in another basis.

        Parameters
        ----------
        change : array of shape (k, k)
            An invertible matrix. The new model's state is `state @ change`.

        Returns
        -------
        FloatModel

        Examples
        --------
        >>> import exactpsr
        >>> model = exactpsr.FloatModel.from_system(exactpsr.load("tiger"))
        >>> model.in_basis([[1, 1], [1, 0]]).initial
        array([1. , 0.5])
        """
        matrix = as_floats(change, "change")
        check_shape(matrix.shape, self.operators.shape[2:], "change")
        try:
            inverse = np.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            raise ModelError("a change of basis must be invertible") from None
        arrays = self.initial @ matrix, inverse @ self.operators @ matrix, inverse @ self.final
        rewards = None if self.rewards is None else self.rewards @ inverse.T
        return self.from_arrays(
            *arrays, self.actions, self.observations, rewards=rewards, discount=self.discount
        )

    def __repr__(self) -> str:
        actions, observations, size, _ = self.operators.shape
        return f"<FloatModel: {size} dimensions, {actions} actions, {observations} observations>"


def paper_to_linear(
    M_ao: NDArray[Any], m_ao: NDArray[Any], initial: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Initial vector, operators and final vector for a PSR as `from_paper` takes it, with no arithmetic.

    By the chain rule a sequence has probability `initial M_1 … M_(k-1) m_k`. One more dimension carries
    that last product, so no final vector has to be solved for, which would hide faults in the `m_ao`.
    """
    initial = as_vector(initial)
    check_shapes(initial.shape, M_ao.shape, "M_ao")
    if m_ao.ndim == 4 and 1 in m_ao.shape[2:]:  # each is given as a row or a column
        m_ao = m_ao.reshape(*m_ao.shape[:2], -1)
    check_shape(m_ao.shape, M_ao.shape[:3], "m_ao")
    size = len(initial)
    operators = np.zeros((*M_ao.shape[:2], size + 1, size + 1), dtype=np.result_type(M_ao, m_ao))
    operators[:, :, :size, :size], operators[:, :, :size, size] = M_ao, m_ao
    return np.append(initial, 1), operators, np.append(np.zeros(size, dtype=np.int64), 1)


def rounded_vector(vector: Vector, size: int) -> Floats:
    """With the nearest float for each entry."""
    floats = np.zeros(size)
    floats[list(vector)] = [nearest_float(value) for value in vector.values()]
    return floats


def rounded_paths(dynamics: Dynamics) -> tuple[Indices, Indices, Indices, Floats]:
    """The observation, state, new state and float probability of each way to take a step.

    A way is a non-zero transition and then a non-zero emission. Outside ordinary POMDPs, several ways may
    share their observation and both states (see `Dynamics`), and their probabilities then add up.
    """
    moves, emitted = dynamics.paths()
    transitions, emissions = dynamics.transitions, dynamics.emissions
    return (
        emissions.columns[emitted],
        transitions.rows[moves],
        dynamics.targets[transitions.columns[moves]],
        transitions.rounded_entries()[moves] * emissions.rounded_entries()[emitted],
    )
