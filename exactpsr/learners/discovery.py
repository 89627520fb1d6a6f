"""The algorithm of James, Wolfe and Singh (2005), section 4, for PSRs and memory-PSRs.

It grows each memory's core tests and histories one step at a time, and then solves for the parameters.
Its predictions come from a source: an oracle (section 4.1) or samples (section 4.2).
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

# Counterexamples find whatever a round misses, so with them the rounds can be small.
_ROUND_WITH_COUNTEREXAMPLES = 200_000
# However thin a round is, each memory tries so many new histories, so that a small memory can still grow.
_FEWEST_NEW_HISTORIES = 24


class Request(NamedTuple):
    """A part of the system-dynamics matrix. The first `known` histories are known to occur."""

    histories: list[Word]
    tests: list[Word]
    known: int


class PredictionTable(NamedTuple):
    """The predictions of a request's tests, at those of its histories that occur."""

    histories: list[Word]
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
    """A memory-PSR in blocks, one dimension for each core test of each memory."""

    scheme: Scheme
    cores: dict[Memory, FoundCore]
    initial: PredictionArray
    # The paper's M and m for each step: they give the next predictive state, and the step's probability.
    operators: PredictionArray
    chances: PredictionArray
    final: PredictionArray
    # Each core test's prediction at its memory's first core history: at a landmark, the constant.
    constants: PredictionArray
    # Whether some round was too large to try every extension of the core histories.
    thinned: bool = False

    @property
    def memories(self) -> tuple[FoundMemory, ...]:
        """Each memory with its core tests, leaving out the start-up ones."""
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
    prefixes: list[Word] = []
    random, thinned = np.random.default_rng(0), False
    room = _ROUND_WITH_COUNTEREXAMPLES if find_counterexample else limits.LEARNER_TABLE
    while True:
        known = sum(len(core.tests) for core in cores.values())
        progress.announce(f"{known} core tests so far")
        requests = _next_requests(scheme, cores)
        if _prediction_count(requests) > room:
            requests, thinned = _thinned(requests, room, random), True
        for prefix in prefixes:
            memory = scheme.of_word(prefix)
            request = requests.setdefault(memory, Request([], _tests_to_request(scheme, cores, memory), 0))
            if prefix not in request.histories:
                request.histories.append(prefix)
        limits.require(_prediction_count(requests), limits.LEARNER_TABLE, "predictions in one round")
        tables = source.tables(list(requests.values()), last=False)
        found = zip(requests, map(_grown_core, requests.values(), tables), strict=True)
        cores = {memory: core for memory, core in sorted(found) if core.tests}
        if sum(len(core.tests) for core in cores.values()) == known:
            model = replace(_solve(source, scheme, cores), thinned=thinned)
            if find_counterexample is None or (word := find_counterexample(model)) is None:
                return model
            prefixes = [word[:length] for length in range(1, len(word) + 1)]


def _next_requests(scheme: Scheme, cores: Mapping[Memory, FoundCore]) -> dict[Memory, Request]:
    """For each memory, its core histories and tests and their one-step extensions."""
    letters = range(len(scheme.alphabet))
    # Even the first round has every step as a row and as a column.
    limits.require(len(letters) ** 2, limits.LEARNER_TABLE, "predictions in one round")
    stems = _distinct([(), *(history for core in cores.values() for history in core.histories)])
    # The empty history is known to occur, so it comes first where there is no core history yet.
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
    needed = sum(
        (request.known + _FEWEST_NEW_HISTORIES) * len(request.tests) for request in requests.values()
    )
    share, thinned = max(room - needed, 0) / _prediction_count(requests), {}
    for memory, (histories, tests, known) in requests.items():
        kept = max(known, 1)
        count = _FEWEST_NEW_HISTORIES - 1 + int(share * len(histories))
        new = random.permutation(range(kept, len(histories)))[:count]
        thinned[memory] = Request(histories[:kept] + [histories[row] for row in sorted(new)], tests, known)
    return thinned


def _tests_to_request(scheme: Scheme, cores: Mapping[Memory, FoundCore], memory: Memory) -> list[Word]:
    """The memory's core tests, the one-step tests, and each step followed by a core test of its memory."""
    tests = list(cores[memory].tests) if memory in cores else []
    tests += [(letter,) for letter in range(len(scheme.alphabet))]
    for letter, following in enumerate(scheme.following(memory)):
        if following in cores:
            tests += [(letter, *test) for test in cores[following].tests]
    return _distinct(tests)


def _distinct(words: Iterable[Word]) -> list[Word]:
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
    """The first `known` rows and columns, and more up to `rank`, by elimination with complete pivoting.

    The known ones are eliminated first. `residual` is overwritten.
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
    prime = next(n for n in itertools.count(2**62 + secrets.randbits(61)) if fmpz(n).is_prime())

    def pivots(matrix: nmod_mat) -> list[int]:
        echelon, rank = matrix.rref()
        # Each row's pivot is to the right of the one before, so one pass over the columns finds them all.
        columns = iter(range(matrix.ncols()))
        return [next(column for column in columns if echelon[row, column]) for row in range(rank)]

    residues = nmod_mat(table.tolist(), prime)
    return pivots(residues.transpose()), pivots(residues)


def _solve(source: PredictionSource, scheme: Scheme, cores: dict[Memory, FoundCore]) -> Discovery:
    """The parameters that express each extended test by the core tests, at the core histories."""
    edges = np.cumsum([0] + [len(core.tests) for core in cores.values()]).tolist()
    blocks = dict(zip(cores, map(slice, edges, edges[1:]), strict=True))
    letters, size = len(scheme.alphabet), edges[-1]
    limits.require(letters * size**2, limits.TABLE_ENTRIES, "entries in the learned operators")
    start = scheme.of_word(())
    requests = [
        Request(core.histories, _tests_to_request(scheme, cores, m), len(core.tests))
        for m, core in cores.items()
    ]
    *tables, first = source.tables([*requests, Request([()], cores[start].tests, 1)], last=True)

    zero, one = (ZERO, ONE) if first.predictions.dtype == object else (0.0, 1.0)
    initial, final, constants = (np.full(size, zero) for _ in range(3))
    operators, chances = np.full((letters, size, size), zero), np.full((letters, size), zero)
    initial[blocks[start]] = first.predictions[0]
    for memory, request, table in zip(cores, requests, tables, strict=True):
        block, square = blocks[memory], table.predictions[:, : request.known]
        certain = np.full((request.known, 1), one)
        solved = _divide(square, np.hstack([certain, table.predictions]))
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
