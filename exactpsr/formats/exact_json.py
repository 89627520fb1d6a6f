"""The exact, versioned `.json` file of a POMDP or a PSR. docs/reference/saved-files.md specifies it.

Every number is a string, such as "17/20" or "1 - p". A sparse table is a list of *cells*, each of which is
its indices and then its number: `[[0, 1, "1/2"], [1, 1, "1"]]`.

A POMDP's action leads from a state to an *arrival*, which gives an observation and lies in some new state.
Its `transitions` are states × arrivals, its `emissions` arrivals × observations, and its `targets` the new
state of each arrival. Arrivals are just the new states unless the observation depends on the old state too.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import ONE, ZERO, Indices, Scalar, SparseMatrix, Vector
from exactpsr.builders.assembly import all_ones, require_process
from exactpsr.builders.numbers.expressions import evaluate, named
from exactpsr.builders.numbers.numerals import read_numeral
from exactpsr.builders.parameters import declare, variables_of
from exactpsr.errors import InputError, ModelError
from exactpsr.formats.files import PathLike, write_text
from exactpsr.formats.precision_text import precision_text, read_precision
from exactpsr.formats.source import Source
from exactpsr.formats.task_text import TASK_KEYS, task_record, with_task
from exactpsr.model.alphabet import clean_names, excerpt, some
from exactpsr.model.blocks import in_test_basis
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.system import LinearSystem, require_sizes

FORMAT, VERSION = "exactpsr-model", 1
# The keys that a file of either kind may have, and those of only one kind.
_SHARED_KEYS = {
    *("format", "version", "kind", "actions", "observations", "initial"),
    *("parameters", "discount", "scaled", "precision", "rewards"),
    *TASK_KEYS,
}
_OWN_KEYS = {"pomdp": {"states", "dynamics"}, "psr": {"operators", "final", "memories"}}


def save_json(model: LinearSystem | PredictiveModel, path: PathLike, exact: bool) -> tuple[str, ...]:
    """Write a model. Unlike other writers it never rounds, so it ignores `exact` and returns no notes."""
    write_text(path, json_text(model))
    return ()


def json_text(model: LinearSystem | PredictiveModel) -> str:
    """The file's text. A memory-PSR becomes one system, whose coordinates are its memories' core tests."""
    system, memories = model, []
    if isinstance(system, PredictiveModel):
        memories = [
            {
                "memory": system.scheme.name(memory),
                "core_tests": list(map(system.alphabet.spell, block.tests)),
            }
            for memory, block in system.blocks.items()
        ]
        system = in_test_basis(system)
    size, rewards = len(system.states), system.rewards
    header: dict[str, object] = {
        "format": FORMAT,
        "version": VERSION,
        "kind": "pomdp" if system.has_hidden_states else "psr",
        "actions": system.actions,
        "observations": system.observations,
        "parameters": [[name, str(low), str(high)] for name, low, high in system.parameters],
        "discount": None if system.discount is None else str(system.discount),
        "scaled": system.scaled,
        "precision": precision_text(system.precision),
        "initial": [str(system.start.get(state, ZERO)) for state in range(size)],
        **task_record(system),
    }
    # The tables are large. So they are written without spaces, and `json` calls `default` on one action's
    # `Dynamics` after another, so that only one action's lists exist at a time.
    if system.has_hidden_states:
        header["states"] = system.states
        tables = {
            "dynamics": _compact(system.dynamics, default=_factors),
            "rewards": _compact(rewards and _cells(rewards.patterns.T, rewards.codes, rewards.values)),
        }
    else:
        header |= {
            "final": [str(system.final.get(state, ZERO)) for state in range(size)],
            "memories": memories,
        }
        tables = {"operators": _compact(system.dynamics, default=_operators)}
        if rewards:
            # A PSR's rewards depend only on the action and the dimension.
            tables["rewards"] = _compact(_cells(rewards.patterns.T[:2], rewards.codes, rewards.values))
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in header.items()} | tables
    return "{\n" + ",\n".join(f'"{key}": {text}' for key, text in texts.items()) + "\n}\n"


_compact = partial(json.dumps, separators=(",", ":"), check_circular=False)


def _cells(indices: Iterable[Indices], codes: Indices, values: Sequence[Scalar]) -> list[tuple[Any, ...]]:
    """A table's cells, from an array of indices for each axis. Cell `i` holds `values[codes[i]]`."""
    texts = np.array(list(map(str, values)), dtype=object)
    return list(zip(*(axis.tolist() for axis in indices), texts[codes].tolist(), strict=True))


def _factors(dynamics: Dynamics) -> dict[str, Any]:
    """One action of a POMDP: its transitions, emissions and targets."""
    T, O = dynamics.transitions, dynamics.emissions
    return {
        "transitions": _cells((T.rows, T.columns), T.codes, T.values),
        "emissions": _cells((O.rows, O.columns), O.codes, O.values),
        "targets": dynamics.targets.tolist(),
    }


def _operators(dynamics: Dynamics) -> list[list[tuple[int, int, str]]]:
    """One action of a PSR: the cells of its matrix for each observation."""
    operators: list[list[tuple[int, int, str]]] = [[] for _ in range(dynamics.emissions.shape[1])]
    for state in range(dynamics.transitions.shape[0]):
        for observation, row in dynamics.successors({state: ONE}).items():
            operators[observation] += ((state, target, str(row[target])) for target in sorted(row))
    return operators


def read_json(source: Source) -> LinearSystem:
    """The system in a .json file."""
    try:
        record = json.loads(source.content, object_pairs_hook=_without_repeats)
    except ModelError:
        raise
    except (ValueError, RecursionError) as error:
        raise ModelError(f"not valid JSON ({error})") from None
    system = with_task(_JsonReader(record).system(source.name), record)
    # A candidate PSR need not sum to 1: that is a fault for `verify` to show, and not bad input.
    if system.has_hidden_states or not source.is_candidate:
        try:
            require_process(system)
        except ModelError as error:
            raise ModelError(f"{error}. A .json file is exact, so no row tolerance applies") from None
    # `precision` says how the numbers were rounded. A literal policy takes every number as exact.
    return replace(system, precision=None) if source.policy.is_literal else system


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. `json` itself would keep the last value of a repeated key, and drop the rest."""
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise ModelError(f"the key {excerpt(key)} is given {times} times")
    return dict(pairs)


class _JsonReader:
    """Checks each part of the parsed JSON as it reads it. `where` names that part for an error."""

    def __init__(self, record: dict[str, Any]) -> None:
        if record.get("format") != FORMAT:
            is_proof = "evidence" in record
            raise ModelError(
                "this is a certificate: use 'exactpsr check'" if is_proof else f'"format" is not "{FORMAT}"'
            )
        if record.get("version") != VERSION:
            raise ModelError(
                f"version {record.get('version')!r:.20} is unknown; this release reads the number {VERSION}"
            )
        self.record = record
        ranges = _items(record.get("parameters", []), "parameters")
        if not all(all(isinstance(part, str) for part in _items(item, "a parameter", 3)) for item in ranges):
            raise ModelError("a parameter is three strings: its name and the ends of its range")
        self.parameters = declare(ranges)
        # Looks up a parameter in an expression.
        self.atom = named(variables_of(self.parameters))
        self.numbers: dict[str, Scalar] = {}

    def system(self, name: str) -> LinearSystem:
        record = self.record
        if record.get("kind") not in ("pomdp", "psr"):
            raise ModelError('"kind" is neither "pomdp" nor "psr"')
        is_pomdp = record["kind"] == "pomdp"
        # An unknown key gets a note, but one that holds the other kind's process is a fault.
        unread = [key for key in record if key not in _SHARED_KEYS | _OWN_KEYS[record["kind"]]]
        for key in unread:
            if key in ("dynamics", "operators", "final"):
                raise ModelError(f'"{key}" has no meaning where "kind" is "{record["kind"]}"')
        actions, observations = self.names("action"), self.names("observation")
        size = len(_items(record.get("initial"), "initial"))
        states = self.names("state", size) if is_pomdp else clean_names(range(size), "dimension")
        require_sizes(size, len(actions), len(observations))
        key, read = ("dynamics", self.factors) if is_pomdp else ("operators", self.operators)
        parts = enumerate(_items(record.get(key), key, len(actions)))
        discount = None if record.get("discount") is None else self.number(record["discount"], "discount")
        if discount is not None and not (isinstance(discount, fmpq) and 0 <= discount <= 1):
            raise ModelError("the discount must be from 0 to 1")
        return LinearSystem(
            states,
            actions,
            observations,
            self.vector("initial", size),
            tuple(read(part, f"{key}[{action}]", size, len(observations)) for action, part in parts),
            all_ones(size) if is_pomdp else self.vector("final", size),
            name=name,
            rewards=self.rewards((len(actions), size, size, len(observations)), is_pomdp),
            discount=discount,
            parameters=self.parameters,
            has_hidden_states=is_pomdp,
            notes=(f"these keys are not read: {some(list(map(excerpt, unread)))}",) if unread else (),
            scaled=record.get("scaled") is True,
            precision=read_precision(record.get("precision", "exact")) if is_pomdp else None,
        )

    def names(self, kind: str, count: int | None = None) -> tuple[str, ...]:
        """The names of the states, actions or observations."""
        names = _items(self.record.get(f"{kind}s"), f"{kind}s", count)
        if not all(isinstance(name, str | int) for name in names):
            raise ModelError(f"{kind}s must be a list of names")
        return clean_names(names, kind)

    def number(self, text: Any, where: str) -> Scalar:
        """The value of a number or an expression. Each distinct text is read once."""
        if type(text) not in (str, int):
            raise ModelError(f'{where}: write numbers as strings such as "17/20", not {text!r:.40}')
        if text not in self.numbers:
            try:
                numeral = read_numeral(str(text))
                self.numbers[text] = numeral.value if numeral else evaluate(text, self.atom)
            except InputError as error:
                raise ModelError(f"{where}: {error}") from None
        return self.numbers[text]

    def vector(self, key: str, size: int) -> Vector:
        """A vector that is written in full, zeros included."""
        entries = enumerate(_items(self.record.get(key), key, size))
        return {index: value for index, text in entries if (value := self.number(text, f"{key}[{index}]"))}

    def cells(
        self, cells: Any, where: str, shape: tuple[int, ...], lowest: int = 0
    ) -> tuple[Indices, Indices, list[Scalar]]:
        """A list of cells as `[cell, axis]` indices from `lowest` up, each cell's code, and the values.

        A *code* is the index of the cell's number among the values. `lowest` is -1 where that is a wildcard.
        A table may have millions of cells, so it is checked a whole axis at a time.
        """
        limits.require(len(_items(cells, where)), limits.TABLE_ENTRIES, f"entries in {where}")
        if set(map(type, cells)) - {list} or set(map(len, cells)) - {len(shape) + 1}:
            raise ModelError(f"an entry of {where} must be a list of {len(shape) + 1} items")
        *places, numbers = ([cell[axis] for cell in cells] for axis in range(len(shape) + 1))
        for axis, size in enumerate(shape):
            if not _are_indices(places[axis], lowest, size):
                cell = next(cell for cell in cells if not _are_indices([cell[axis]], lowest, size))
                raise ModelError(f"{where}: the entry {cell!r:.60} lies outside the sizes {shape}")
        # `number` refuses other types. They are found first, since `true` would pass for 1 as a key.
        for text in {type(text): text for text in numbers}.values():
            self.number(text, where)
        code_of = {text: code for code, text in enumerate(dict.fromkeys(numbers))}
        codes = np.fromiter(map(code_of.__getitem__, numbers), np.int64, len(numbers))
        return np.array(places, dtype=np.int64).T, codes, [self.number(text, where) for text in code_of]

    def matrix(self, cells: Any, where: str, shape: tuple[int, int]) -> SparseMatrix:
        indices, codes, values = self.cells(cells, where, shape)
        rows, columns = indices.T
        if not np.diff(np.sort(rows * shape[1] + columns)).all():
            raise ModelError(f"{where} lists a cell twice")
        return SparseMatrix.from_codes(shape, rows, columns, codes, values)

    def factors(self, part: Any, where: str, size: int, observations: int) -> Dynamics:
        """One action of a POMDP: its transitions, emissions and targets."""
        if not isinstance(part, dict):
            raise ModelError(f"{where} must be an object with transitions, emissions and targets")
        targets = _items(part.get("targets"), f"{where}.targets")
        if not _are_indices(targets, 0, size):
            raise ModelError(f"{where}.targets must be indices of states")
        return Dynamics(
            self.matrix(part.get("transitions"), f"{where}.transitions", (size, len(targets))),
            self.matrix(part.get("emissions"), f"{where}.emissions", (len(targets), observations)),
            np.array(targets, dtype=np.int64),
        )

    def operators(self, part: Any, where: str, size: int, observations: int) -> Dynamics:
        """One action of a PSR: a matrix for each observation."""
        listed = enumerate(_items(part, where, observations))
        # With thousands of observations, most operators are zero.
        zero = self.matrix([], where, (size, size))
        return Dynamics.from_operators(
            [zero if cells == [] else self.matrix(cells, f"{where}[{o}]", zero.shape) for o, cells in listed]
        )

    def rewards(self, shape: tuple[int, int, int, int], is_pomdp: bool) -> Rewards | None:
        """A POMDP's rules, in which -1 is a wildcard, or a PSR's reward for each action and dimension."""
        if self.record.get("rewards") is None:
            return None
        if not is_pomdp:
            return Rewards.by_state(self.matrix(self.record["rewards"], "rewards", shape[:2]).by_row)
        return Rewards(*self.cells(self.record["rewards"], "rewards", shape, ANY))


def _are_indices(items: list[Any], lowest: int, size: int) -> bool:
    """Whether all are whole numbers from `lowest` to `size - 1`. `true` and `1.0` are not."""
    return not items or (set(map(type, items)) == {int} and lowest <= min(items) and max(items) < size)


def _items(value: Any, where: str, count: int | None = None) -> list[Any]:
    """The value, checked to be a list, of `count` items if that is given."""
    if not isinstance(value, list) or count not in (None, len(value)):
        raise ModelError(f"{where} must be a list{'' if count is None else f' of {count} items'}")
    return value
