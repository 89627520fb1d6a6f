"""The algorithm of James, Wolfe and Singh (2005), section 4, for PSRs and memory-PSRs.

A *memory* is a class of histories, such as those that end in one observation. A PSR has just one. Take the
table with a row for each of a memory's histories, a column for each test, and the test's prediction in each
cell. The memory's *core* is as many independent rows and columns as that table's rank.

The algorithm works in *rounds*. Each asks for the table of the cores so far and their one-step extensions,
and takes a larger core from it. When no core grows, it solves for the model's parameters. The predictions
come from a *source*: an oracle (section 4.1 of the paper) or samples (section 4.2).

A *letter* is the number of a step (an action with an observation), and a `Word` is a history or a test as a
tuple of letters. The `scheme` says which memory each history has. A round that would be too large is
*thinned*: it asks about only a random share of its new histories.
"""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from flint import fmpq_mat, fmpz, nmod_mat
from numpy.typing import NDArray

from exactpsr import limits, progress
from exactpsr.algebra.sparse import ONE, ZERO, Floats
from exactpsr.builders.candidates import as_candidate
from exactpsr.learners.findings import FoundMemory
from exactpsr.model.alphabet import Word
from exactpsr.model.floats import FloatSystem
from exactpsr.model.memory import Memory, Scheme, is_startup
from exactpsr.model.system import LinearSystem

# Floats, or `fmpq` objects where the source is exact.
PredictionArray: TypeAlias = NDArray[Any]

# The most predictions in a round if there are counterexamples. They find what a round misses, so it is small.
_ROUND_WITH_COUNTEREXAMPLES = 200_000
# However thin a round is, each memory tries so many new histories, so that a small memory can still grow.
_FEWEST_NEW_HISTORIES = 24


class Request(NamedTuple):
    """The rows and columns of a table of predictions.

    The first `known` histories and tests are the core so far. Those histories can occur, but the later ones
    may be impossible.
    """

    histories: list[Word]
    tests: list[Word]
    known: int


class PredictionTable(NamedTuple):
    """The predictions of a request's tests, at those of its histories that occur."""

    histories: list[Word]
    # As histories × tests.
    predictions: PredictionArray
    # For floats: once each row is multiplied by its weight, the errors have a spectral norm of `threshold`
    # or less. So only singular values above that count towards the rank.
    weights: Floats
    threshold: float


class PredictionSource(Protocol):
    """Where the algorithm gets its predictions."""

    def tables(self, requests: list[Request], last: bool) -> list[PredictionTable]:
        """A table for each request. The `last` call is for the parameters, and may use up all samples."""


class FoundCore(NamedTuple):
    """The core histories and core tests found so far for one memory."""

    histories: list[Word]
    tests: list[Word]
    # The singular values of the last table, as multiples of its threshold; none in exact arithmetic.
    singular_values: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Discovery:
    """A learned memory-PSR. Its state has a *block* of entries for each memory, one for each core test.

    The block of the current memory holds the predictions of its core tests, and the others are zero.
    """

    scheme: Scheme
    cores: dict[Memory, FoundCore]
    initial: PredictionArray
    # The paper's M, as letters × size × size, and its m, as letters × size. A state times these gives the
    # next state, up to scale, and the step's probability.
    operators: PredictionArray
    chances: PredictionArray
    # A state times this is 1.
    final: PredictionArray
    # Each core test's prediction at its memory's first core history. At a landmark, which is a memory of
    # rank 1, the prediction is this constant after every history.
    constants: PredictionArray
    # Whether some round was too large to try every extension of the core histories.
    thinned: bool = False

    @property
    def memories(self) -> tuple[FoundMemory, ...]:
        """Each memory with its core tests. Those that only an episode's first steps have are left out."""
        return tuple(
            FoundMemory(self.scheme.name(memory), tuple(map(self.scheme.alphabet.steps, core.tests)))
            for memory, core in self.cores.items()
            if not is_startup(memory)
        )

    def to_model(self) -> FloatSystem | LinearSystem:
        """As a linear model: exact if the source was."""
        alphabet, size = self.scheme.alphabet, len(self.final)
        parts: dict[str, Any] = {
            "initial": self.initial,
            "operators": self.operators.reshape(len(alphabet.actions), -1, size, size),
            "final": self.final,
            "actions": alphabet.actions,
            "observations": alphabet.observations,
            "core_tests": [alphabet.spell(test) for core in self.cores.values() for test in core.tests],
        }
        if self.scheme.length:
            parts["memories"] = list(map(self.scheme.name, self.cores))
            parts["memory_of"] = [at for at, core in enumerate(self.cores.values()) for _ in core.tests]
        return as_candidate(parts)


def discover(
    source: PredictionSource,
    scheme: Scheme,
    find_counterexample: Callable[[Discovery], Word | None] | None = None,
) -> Discovery:
    """The model at the first round in which no rank grows, as in the paper. It may lack some core tests.

    `find_counterexample` gives a sequence on which a model is wrong, or None, and the algorithm then goes on
    with that sequence's prefixes as further histories. Some rank must grow: if every prefix were a
    combination of core histories, the model would follow the sequence correctly, step by step.
    """
    cores: dict[Memory, FoundCore] = {}
    counterexample: Word = ()
    random, thinned = np.random.default_rng(0), False
    room = _ROUND_WITH_COUNTEREXAMPLES if find_counterexample else limits.LEARNER_TABLE
    while True:
        size_before = _core_test_count(cores)
        progress.announce(f"{size_before} core tests so far")
        requests = _next_requests(scheme, cores)
        if _prediction_count(requests) > room:
            requests, thinned = _thinned(requests, room, random), True
        _add_prefixes(requests, counterexample, scheme, cores)
        limits.require(_prediction_count(requests), limits.LEARNER_TABLE, "predictions in one round")
        tables = source.tables(list(requests.values()), last=False)
        grown = dict(zip(requests, map(_grown_core, requests.values(), tables), strict=True))
        # A memory has no core if none of its histories occurs.
        cores = {memory: grown[memory] for memory in sorted(grown) if grown[memory].tests}
        if _core_test_count(cores) == size_before:
            model = replace(_solve(source, scheme, cores), thinned=thinned)
            if find_counterexample is None or (word := find_counterexample(model)) is None:
                return model
            counterexample = word


def _core_test_count(cores: Mapping[Memory, FoundCore]) -> int:
    """How many core tests all the memories have together."""
    return sum(len(core.tests) for core in cores.values())


def _add_prefixes(
    requests: dict[Memory, Request], word: Word, scheme: Scheme, cores: Mapping[Memory, FoundCore]
) -> None:
    """Add each prefix of `word` as a history to the request of its memory."""
    for length in range(1, len(word) + 1):
        memory = scheme.of_word(word[:length])
        request = requests.setdefault(memory, Request([], _tests_to_request(scheme, cores, memory), 0))
        if word[:length] not in request.histories:
            request.histories.append(word[:length])


def _next_requests(scheme: Scheme, cores: Mapping[Memory, FoundCore]) -> dict[Memory, Request]:
    """The next round's request for each memory: its core histories and tests, and one-step extensions."""
    letters = range(len(scheme.alphabet))
    # Even the first round has every step as a row and as a column.
    limits.require(len(letters) ** 2, limits.LEARNER_TABLE, "predictions in one round")
    # The histories to extend. A step can lead to any memory, so those of all memories are taken together.
    stems = _distinct([(), *(history for core in cores.values() for history in core.histories)])
    # Each memory gets its core histories, and then the new ones that belong to it. The first of those is the
    # empty history, so that it is the row which `_thinned` keeps where there is no core yet.
    histories = {memory: list(core.histories) for memory, core in cores.items()}
    for history in [(), *((*stem, letter) for stem in stems for letter in letters)]:
        histories.setdefault(scheme.of_word(history), []).append(history)
    return {
        memory: Request(
            _distinct(rows),
            _tests_to_request(scheme, cores, memory),
            len(cores[memory].tests) if memory in cores else 0,
        )
        for memory, rows in histories.items()
    }


def _prediction_count(requests: Mapping[Memory, Request]) -> int:
    """How many predictions are asked for."""
    return sum(len(request.histories) * len(request.tests) for request in requests.values())


def _thinned(
    requests: Mapping[Memory, Request], room: int, random: np.random.Generator
) -> dict[Memory, Request]:
    """The requests with a random share of their new histories, to fit about `room` predictions in all.

    Each keeps its known histories, or its first if none is known, and all its tests.
    """
    # What every request gets comes first. The room that is left is shared in proportion to their sizes.
    assured = sum((each.known + _FEWEST_NEW_HISTORIES) * len(each.tests) for each in requests.values())
    share = max(room - assured, 0) / _prediction_count(requests)
    thinned = {}
    for memory, (histories, tests, known) in requests.items():
        kept = max(known, 1)
        # One less, since where no history is known, the one that is kept is new too.
        count = _FEWEST_NEW_HISTORIES - 1 + int(share * len(histories))
        new = random.permutation(range(kept, len(histories)))[:count]
        thinned[memory] = Request(histories[:kept] + [histories[row] for row in sorted(new)], tests, known)
    return thinned


def _tests_to_request(scheme: Scheme, cores: Mapping[Memory, FoundCore], memory: Memory) -> list[Word]:
    """The memory's core tests, each step alone, and each step with a core test of the memory it leads to."""
    tests = list(cores[memory].tests) if memory in cores else []
    tests += [(letter,) for letter in range(len(scheme.alphabet))]
    for letter, following in enumerate(scheme.following(memory)):
        if following in cores:
            tests += [(letter, *test) for test in cores[following].tests]
    return _distinct(tests)


def _distinct(words: Iterable[Word]) -> list[Word]:
    """The words in order, without repeats."""
    return list(dict.fromkeys(words))


def _grown_core(request: Request, table: PredictionTable) -> FoundCore:
    """The memory's core so far, with as many more of the table's histories and tests as raise its rank."""
    if not table.histories:
        return FoundCore([], [])
    singular_values: tuple[float, ...] = ()
    if table.predictions.dtype == object:
        rows, columns = _exact_pivots(table.predictions)
    else:
        weighted = table.predictions * table.weights[:, None]
        singular_values = tuple((np.linalg.svdvals(weighted) / table.threshold).tolist())
        rank = max(1, sum(value > 1 for value in singular_values))
        rows, columns = _largest_pivots(weighted, request.known, rank)
    return FoundCore([table.histories[r] for r in rows], [request.tests[c] for c in columns], singular_values)


def _largest_pivots(residual: Floats, known: int, rank: int) -> tuple[list[int], list[int]]:
    """The rows and columns of a core: a table's first `known`, and more up to `rank` in all.

    This is Gaussian elimination in place, on the table `residual`. It first eliminates the known square. From
    then on, the largest entry that is left names the next row and column. Choosing the two together keeps
    the square which `_solve` inverts far from singular.
    """
    rows, columns = list(range(known)), list(range(known))
    for found in range(rank):
        sizes = np.abs(residual[:known, :known] if found < known else residual)
        row, column = map(int, np.unravel_index(np.argmax(sizes), sizes.shape))
        if not residual[row, column]:
            break
        residual -= np.outer(residual[:, column], residual[row] / residual[row, column])
        residual[row] = 0
        if found >= known:
            rows.append(row)
            columns.append(column)
    return rows, columns


def _exact_pivots(table: PredictionArray) -> tuple[list[int], list[int]]:
    """The first independent rows and the first independent columns, found modulo a large random prime."""
    # A prime can only hide a rank, and one of this size all but never does.
    prime = next(n for n in itertools.count(2**62 + secrets.randbits(61)) if fmpz(n).is_prime())

    def pivots(matrix: nmod_mat) -> list[int]:
        """The first independent columns."""
        echelon, rank = matrix.rref()
        # Each row's pivot is to the right of the one before, so one pass over the columns finds them all.
        columns = iter(range(matrix.ncols()))
        return [next(column for column in columns if echelon[row, column]) for row in range(rank)]

    residues = nmod_mat(table.tolist(), prime)
    return pivots(residues.transpose()), pivots(residues)


def _solve(source: PredictionSource, scheme: Scheme, cores: dict[Memory, FoundCore]) -> Discovery:
    """The model with these cores.

    At a memory, every test's prediction is a fixed combination of the core tests' predictions. Its *weights*
    solve `square @ weights = column`, where `square` is the core's own table and `column` has the test's
    predictions at the core histories. The model's parameters are the weights of certain tests:

    - `final` those of the empty test, whose predictions are 1;
    - `chances` those of each step alone;
    - `operators` those of each step followed by each core test of the memory that it leads to.
    """
    edges = np.cumsum([0] + [len(core.tests) for core in cores.values()]).tolist()
    blocks = dict(zip(cores, map(slice, edges, edges[1:]), strict=True))
    letters, size = len(scheme.alphabet), edges[-1]
    limits.require(letters * size**2, limits.TABLE_ENTRIES, "entries in the learned operators")
    start = scheme.of_word(())
    requests = [
        Request(core.histories, _tests_to_request(scheme, cores, memory), len(core.tests))
        for memory, core in cores.items()
    ]
    # The extra request is for the start state: the core tests' predictions at the empty history.
    *tables, at_start = source.tables([*requests, Request([()], cores[start].tests, 1)], last=True)

    zero, one = (ZERO, ONE) if at_start.predictions.dtype == object else (0.0, 1.0)
    initial, final, constants = (np.full(size, zero) for _ in range(3))
    operators, chances = np.full((letters, size, size), zero), np.full((letters, size), zero)
    initial[blocks[start]] = at_start.predictions[0]
    for memory, request, table in zip(cores, requests, tables, strict=True):
        block, square = blocks[memory], table.predictions[:, : request.known]
        ones = np.full((request.known, 1), one)
        solved = _divide(square, np.hstack([ones, table.predictions]))
        weights = dict(zip([(), *request.tests], solved.T, strict=True))
        final[block], constants[block] = weights[()], square[0]
        for letter, following in enumerate(scheme.following(memory)):
            chances[letter, block] = weights[(letter,)]
            if following in cores:
                columns = [weights[(letter, *test)] for test in cores[following].tests]
                operators[letter, block, blocks[following]] = np.stack(columns, axis=1)
    return Discovery(scheme, cores, initial, operators, chances, final, constants)


def _divide(square: PredictionArray, right: PredictionArray) -> PredictionArray:
    """The solution `x` of `square @ x = right`."""
    if square.dtype == object:
        return np.array(fmpq_mat(square.tolist()).solve(fmpq_mat(right.tolist())).tolist(), dtype=object)
    # Further samples can leave an estimated matrix singular.
    return np.linalg.lstsq(square, right)[0]
