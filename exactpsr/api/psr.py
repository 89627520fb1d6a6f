"""`MemoryPSR`: an exact PSR or memory-PSR."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from exactpsr.algebra.sparse import ONE, ZERO, dot
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.api.float_model import FloatModel
from exactpsr.api.records import fields_of
from exactpsr.api.system import System, as_system
from exactpsr.errors import ImpossibleHistoryError, InputError
from exactpsr.formats.files import PathLike, plain_suffix
from exactpsr.model.alphabet import SequenceLike, Steps, Word
from exactpsr.model.blocks import in_test_basis, rounded
from exactpsr.model.memory import Memory
from exactpsr.model.psr import PredictiveModel

if TYPE_CHECKING:
    import sympy


class State(NamedTuple):
    """The state of a memory-PSR.

    Attributes
    ----------
    memory : str
        The name of the current memory.
    predictions : sympy.ImmutableMatrix
        A column with the prediction of each of that memory's core tests.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.analyze("float-reset").psr.state("reset 1")
    State(memory='1', predictions=Matrix([[1]]))
    """

    memory: str
    predictions: sympy.ImmutableMatrix


class MemoryPSR:
    """An exact predictive state representation, with core tests of its own for each memory.

    Get one from `analyze(model).psr`. Its state is a memory and the predictions of that memory's core tests.
    A *memory* is the histories that end in a certain way, and those too short for any have *start-up*
    memories. The model's parameters can run to thousands of digits, so each is computed when it is first
    asked for. "The paper" is that of James, Wolfe and Singh (2005).

    Attributes
    ----------
    system : System
        The model that it represents.
    scheme : Scheme
        How the end of a history names its memory. It prints as it is typed.

    Examples
    --------
    >>> import exactpsr
    >>> psr = exactpsr.analyze("tiger", memory=0).psr
    >>> psr.update(psr.initial_state, "listen", "tiger-left").predictions.T
    Matrix([[1, 149/200]])
    """

    def __init__(self, model: PredictiveModel) -> None:
        self.system, self.scheme = as_system(model.system), model.scheme
        self._model, self._alphabet = model, model.alphabet
        # What `_matrix` has worked out, by its arguments.
        self._matrices: dict[tuple[Memory, tuple[Word, ...]], sympy.ImmutableMatrix] = {}

    @property
    def memories(self) -> list[str]:
        """The names of the memories that can occur, start-up ones included."""
        return self._model.memories

    @property
    def parameters(self) -> int:
        """The number of parameters, as in Table 1 of the paper. Start-up memories are not counted."""
        return self._model.parameters

    @cached_property
    def initial_state(self) -> State:
        """The state before any step."""
        import sympy

        memory = self.scheme.locate(())
        outcomes = map(self._model.outcome, self._model.blocks[memory].tests)
        values = [to_sympy(dot(self.system.start, outcome)) for outcome in outcomes]
        return State(self.scheme.name(memory), sympy.ImmutableMatrix(values))

    @property
    def initial(self) -> sympy.ImmutableMatrix:
        """The predictions of the core tests before any step."""
        return self.initial_state.predictions

    def core_tests(self, memory: str | None = None) -> list[Steps]:
        """The core tests of a memory, in the order of the rows of its vectors and matrices.

        Parameters
        ----------
        memory : str, optional
            A memory's name. A plain PSR has one memory, and needs none.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger").psr.core_tests("tiger-left")
        [<ε>, <listen tiger-left>]
        """
        return list(map(self._alphabet.steps, self._model.blocks[self._model.find(memory)].tests))

    def next_memory(self, memory: str | None, action: int | str, observation: int | str) -> str:
        """The name of the memory after one more step.

        Parameters
        ----------
        memory : str or None
            As for `core_tests`.
        action, observation : str or int
            Names or positions.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("float-reset").psr.next_memory("0", "reset", "1")
        '1'
        """
        (letter,) = self._alphabet.word([(action, observation)])
        return self.scheme.name(self.scheme.following(self._model.find(memory))[letter])

    def m_ao(
        self, action: int | str, observation: int | str, memory: str | None = None
    ) -> sympy.ImmutableMatrix:
        """The column whose product with the predictions of the core tests predicts one step.

        Parameters
        ----------
        action, observation : str or int
            Names or positions.
        memory : str, optional
            As for `core_tests`.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger", memory=0).psr.m_ao("listen", "tiger-right").T
        Matrix([[1, -1]])
        """
        return self._matrix(self._model.find(memory), (self._alphabet.word([(action, observation)]),))

    def M_ao(
        self, action: int | str, observation: int | str, memory: str | None = None
    ) -> sympy.ImmutableMatrix:
        """The matrix whose column `i` predicts one step followed by core test `i` of the next memory.

        Parameters
        ----------
        action, observation : str or int
            Names or positions.
        memory : str, optional
            As for `core_tests`.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger", memory=0).psr.M_ao("listen", "tiger-left").tolist()
        [[0, -51/400], [1, 1]]
        """
        (letter,) = self._alphabet.word([(action, observation)])
        found = self._model.find(memory)
        return self._matrix(found, tuple(self._model.extended_tests(found, letter)))

    def update(self, state: State, action: int | str, observation: int | str) -> State:
        """The state after one more step: the paper's equations 2 and 3.

        Parameters
        ----------
        state : State
            The state before it.
        action, observation : str or int
            Names or positions.

        Examples
        --------
        >>> import exactpsr
        >>> psr = exactpsr.analyze("float-reset").psr
        >>> psr.update(psr.initial_state, "reset", "1").memory
        '1'
        """
        if not isinstance(state, State):
            raise InputError(f"a state comes from `initial_state`, `state` or `update`, not {state!r:.60}")
        row = state.predictions.T
        chance = self._factored((row * self.m_ao(action, observation, state.memory))[0])
        if chance == 0:
            step = self._alphabet.spell(self._alphabet.word([(action, observation)]))
            raise ImpossibleHistoryError(f"the step {step} has probability 0 in this state")
        joint = (row * self.M_ao(action, observation, state.memory)).T
        return State(
            self.next_memory(state.memory, action, observation), (joint / chance).applyfunc(self._factored)
        )

    def state(self, history: SequenceLike = ()) -> State:
        """The state after a history.

        Parameters
        ----------
        history : str or list of pairs, optional
            Actions and observations in turn.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger", memory=0).psr.state("listen tiger-right").predictions.T
        Matrix([[1, 51/200]])
        """
        state = self.initial_state
        for step in map(self._alphabet.pair, self._alphabet.word(history)):
            state = self.update(state, *step)
        return state

    def predict(self, test: SequenceLike, history: SequenceLike | State = ()) -> sympy.Expr:
        """The probability that a test succeeds: the paper's equations 1 and 4.

        Parameters
        ----------
        test : str or list of pairs
            Actions and observations in turn.
        history : str, list of pairs or State, optional
            What has happened before, or the state that it led to.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger").psr.predict("listen tiger-left", "listen tiger-left")
        149/200
        """
        state = history if isinstance(history, State) else self.state(history)
        memory, row = state.memory, state.predictions.T
        steps = list(map(self._alphabet.pair, self._alphabet.word(test)))
        for step in steps[:-1]:
            row, memory = row * self.M_ao(*step, memory), self.next_memory(memory, *step)
            if not row.cols:  # the next memory cannot occur, so it has no core tests
                return to_sympy(ZERO)
        return self._factored((row * self.m_ao(*steps[-1], memory))[0]) if steps else to_sympy(ONE)

    def to_system(self) -> System:
        """The same process as one linear system, in blocks, whose coordinates are the core tests.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger", memory=0).psr.to_system().has_hidden_states
        False
        """
        return as_system(in_test_basis(self._model))

    def to_floats(self) -> FloatModel:
        """The model in float64: in the basis of its core tests or of stable ones, if floats allow either.

        *Stable* core tests are chosen so that rounding their equations does little harm.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger", memory=0).psr.to_floats().initial
        array([1. , 0.5])
        """
        from exactpsr.compression.stable_core import suited_to_floats

        return FloatModel(**fields_of(rounded(suited_to_floats(self._model))))

    def save(self, path: PathLike) -> tuple[str, ...]:
        """Write the model to a file, and return notes on what was written.

        Parameters
        ----------
        path : path
            It ends in `.json` for exact numbers, or `.npz` for floats.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("tiger").psr.save("tiger-psr.json")
        ()
        """
        return save_psr(self._model, path)

    def to_dot(self) -> str:
        """A picture of the memories and the steps between them, as text for Graphviz.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.analyze("float-reset").psr.to_dot().startswith("digraph")
        True
        """
        from exactpsr.report.graph import memory_dot

        return memory_dot(self._model)

    def _matrix(self, memory: Memory, tests: tuple[Word, ...]) -> sympy.ImmutableMatrix:
        """A column for each test, with its weights on the memory's core tests."""
        import sympy

        if (memory, tests) not in self._matrices:
            columns, rank = self._model.weights(memory, tests), len(self._model.blocks[memory].tests)
            entries = [to_sympy(column.get(row, ZERO)) for row in range(rank) for column in columns]
            self._matrices[memory, tests] = sympy.ImmutableMatrix(rank, len(tests), entries)
        return self._matrices[memory, tests]

    def _factored(self, value: sympy.Expr) -> sympy.Expr:
        """The value in lowest terms. SymPy cancels numbers itself, but not rational functions."""
        return value.factor() if self.system.parameters else value

    def _repr_svg_(self) -> str | None:
        from exactpsr.report.graph import memory_svg

        return memory_svg(self._model)

    def __repr__(self) -> str:
        sizes = f"{len(self._model.blocks)} memories, {self.parameters:,} parameters"
        return f"<MemoryPSR {self.system.name}: {sizes}>"


def save_psr(psr: PredictiveModel, path: PathLike, exact: bool = False) -> tuple[str, ...]:
    """Write a PSR in the format that `path` ends in, and return notes on the file."""
    from exactpsr.compression.stable_core import suited_to_floats
    from exactpsr.formats.table import writer_for

    chosen = suited_to_floats(psr) if plain_suffix(path) == ".npz" else psr
    note = "the first core tests are too nearly dependent for floats, so the file's core_tests are others"
    return writer_for(path)(chosen, path, exact) + (() if chosen is psr else (note,))
