"""The policy graphs that pomdp-solve writes, in `.pg` files.

Each line has a node's number, its action's index, and the next node for each observation. `X` or `-` marks an
observation that cannot follow.
"""

from __future__ import annotations

from dataclasses import replace

from exactpsr.builders.numbers.numerals import is_index, read_index
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, read_bytes
from exactpsr.model.alphabet import excerpt
from exactpsr.model.system import LinearSystem
from exactpsr.policies.controller import Controller
from exactpsr.policies.controllers import controller_from

_NO_NODE = ("X", "x", "-")


def read_policy_graph(path: PathLike, system: LinearSystem) -> Controller:
    """The controller in a file. Such a file names no start node."""
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    numbered = enumerate(text.splitlines(), 1)
    rows = {
        line: words for line, row in numbered if (words := row.partition("#")[0].replace(",", " ").split())
    }
    declared = {read_index(words[0]) for words in rows.values() if is_index(words[0])}
    nodes: dict[int, tuple[int, list[int | None]]] = {}
    for line, words in rows.items():
        if fault := _fault(words, system, declared):
            raise InputError(f"{path}, line {line}: {fault}")
        node, action = map(read_index, words[:2])
        if node in nodes:
            raise InputError(f"{path}, line {line}: node {node} is given a second time")
        nodes[node] = action, [None if word in _NO_NODE else read_index(word) for word in words[2:]]
    if not nodes:
        raise InputError(f"{path}: the policy graph has no nodes")
    return replace(controller_from(system, nodes), starts=range(len(nodes)))


def _fault(words: list[str], system: LinearSystem, declared: set[int]) -> str | None:
    for place, word in enumerate(words):
        if not (is_index(word) and len(word) < 20) and (place < 2 or word not in _NO_NODE):
            advice = "; give the .pg file, not the .alpha file" * ("." in word)
            return f"{excerpt(word)} is not the number of a node or an action{advice}"
    if len(words) != 2 + len(system.observations):
        wanted = f"a node, an action and a next node for each of {len(system.observations):,} observations"
        return f"a line of a .pg file has {wanted}, but this has {len(words):,} numbers"
    if read_index(words[1]) >= len(system.actions):
        return f"action {words[1]:.20} is out of range: they run from 0 to {len(system.actions) - 1}"
    unknown = [word for word in words[2:] if word not in _NO_NODE and read_index(word) not in declared]
    return f"it leads to node {unknown[0]:.20}, which has no line" if unknown else None
