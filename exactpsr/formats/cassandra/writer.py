"""A system as .POMDP text that reads back as the same system. Numbers are fractions, never decimals."""

import re
from collections.abc import Iterator, Sequence

from exactpsr.algebra.sparse import ONE, ZERO, Scalar, Vector
from exactpsr.builders.assembly import moves_of
from exactpsr.builders.numbers.numerals import is_index
from exactpsr.errors import InputError, ModelError
from exactpsr.formats.cassandra.preamble import Items, listed_names
from exactpsr.formats.files import PathLike, write_text
from exactpsr.model.alphabet import excerpt, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.system import LinearSystem

_WIDEST_FULL_ROW = 16
_UNWRITABLE = re.compile(r"[:#]|^\*(?:$|[-+.0-9])")


def save_cassandra(model: LinearSystem | PredictiveModel, path: PathLike, exact: bool) -> tuple[str, ...]:
    """Write a .pomdp file, and return notes on it."""
    if isinstance(model, PredictiveModel):
        raise InputError(f"{path}: a PSR is saved as .json (exact) or .npz (floats)")
    write_text(path, pomdp_text(model))
    return ()


def pomdp_text(system: LinearSystem) -> str:
    system.require_hidden_states("writing a .pomdp file")
    return "\n".join(_lines(system)) + "\n"


def _lines(system: LinearSystem) -> Iterator[str]:
    kinds = {"state": system.states, "action": system.actions, "observation": system.observations}
    if system.discount is not None:
        yield f"discount: {system.discount}"
    yield "values: reward"
    for kind, names in kinds.items():
        yield f"{kind}s: {_declaration(kind, names)}"
    for name, low, high in system.parameters:
        yield f"parameters: {name} in [{low}, {high}]"
    states, actions, observations = (_references(kind, names) for kind, names in kinds.items())
    yield _start(system.start, states)
    bodies = [_statements(dynamics, states, observations) for dynamics in system.dynamics]
    for keyword in ("T", "O", "OO"):
        tables = [body[keyword] for body in bodies]
        shared = len(tables) > 1 and tables.count(tables[0]) == len(tables)
        for action, table in zip(["*"] if shared else actions, tables, strict=False):
            if table:
                yield ""
                yield from (f"{keyword}: {action} : {rest}" for rest in table)
    if system.rewards is not None:
        yield ""
        # ANY is -1, so it picks the star.
        axes = [[*references, "*"] for references in (actions, states, states, observations)]
        amounts = list(map(_number, system.rewards.values))
        for pattern, code in zip(
            system.rewards.patterns.tolist(), system.rewards.codes.tolist(), strict=True
        ):
            fields = " : ".join(axis[index] for axis, index in zip(axes, pattern, strict=True))
            yield f"R: {fields}  {amounts[code]}"
        if not len(system.rewards.codes):
            yield "R: * : * : * : *  0"


def _declaration(kind: str, names: Sequence[str]) -> str:
    if tuple(names) == numbered(len(names)):
        return str(len(names))
    alone = len(names) == 1
    for name in names:
        changed = listed_names([name] * (1 if alone else 2))[:1] != [name]
        if changed or _UNWRITABLE.search(name) or (alone and is_index(name)):
            raise ModelError(
                f"a .pomdp file cannot hold the {kind} name {excerpt(name)}: rename it, or save as .json"
            )
    return " ".join(names)


def _references(kind: str, names: Sequence[str]) -> list[str]:
    """Each item's name or, where that is also another item's index, its own index with leading zeros."""
    items = Items(kind, names)
    references = []
    for index, name in enumerate(names):
        if items.as_index(name) not in (None, index):
            name = str(index)
            while name in items.positions:
                name = "0" + name
        references.append(name)
    return references


def _start(start: Vector, states: Sequence[str]) -> str:
    if any(chance * len(start) != 1 for chance in start.values()):
        return f"start: {_full_row(start, len(states))}"
    if len(start) == len(states) and "uniform" not in states:
        return "start: uniform"
    return f"start include: {' '.join(states[state] for state in sorted(start))}"


def _statements(
    dynamics: Dynamics, states: Sequence[str], observations: Sequence[str]
) -> dict[str, list[str]]:
    """One action's statements, each without its keyword and action."""
    exceptions = []
    if dynamics.is_ordinary:
        moves, emissions = dynamics.transitions.by_row, dynamics.emissions.by_row
    else:
        moves, emissions = [{} for _ in states], [{} for _ in states]
        for state, target, chance, seen in moves_of(dynamics):
            moves[state][target] = chance
            emissions[target] = emissions[target] or seen
            if seen != emissions[target]:
                exceptions += _row(f"{states[state]} : {states[target]}", seen, observations, clear=True)
    tables: dict[str, list[str]] = {"T": [], "O": [], "OO": exceptions}
    for head, move, seen in zip(states, moves, emissions, strict=True):
        tables["T"] += _row(head, move, states)
        # Readers want a row even for a state that no move reaches.
        tables["O"] += _row(head, seen or {0: ONE}, observations)
    return tables


def _row(head: str, row: Vector, columns: Sequence[str], clear: bool = False) -> list[str]:
    if len(columns) <= max(_WIDEST_FULL_ROW, 4 * len(row)):
        return [f"{head}  {_full_row(row, len(columns))}"]
    cells = [f"{head} : {columns[column]}  {_number(value)}" for column, value in row.items()]
    return [f"{head} : *  0", *cells] if clear else cells


def _full_row(row: Vector, width: int) -> str:
    return " ".join(_number(row.get(column, ZERO)) for column in range(width))


def _number(value: Scalar) -> str:
    return str(value).replace(" ", "")
