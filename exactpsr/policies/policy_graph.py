"""The policy graphs that pomdp-solve writes, in `.pg` files.

Each line has a node's number, its action's index, and the next node for each observation. `X` or `-` marks an
observation that cannot follow. A run with `-horizon` writes the same form, but its next nodes are those of
the epoch (the round of value iteration) before, which is in no file. Only the run's `.alpha` file, which has
each node's value in each state, tells such a graph from a converged one.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from exactpsr.builders.numbers.numerals import is_index, read_index
from exactpsr.errors import InputError, located
from exactpsr.formats.cassandra.solver_form import DEFAULT_DISCOUNT
from exactpsr.formats.files import PathLike, expanded, read_bytes
from exactpsr.model.alphabet import excerpt
from exactpsr.model.float_process import factored_process
from exactpsr.model.floats import rounded_vector
from exactpsr.model.system import LinearSystem
from exactpsr.policies.alpha_vectors import AlphaVectors, read_alpha_vectors
from exactpsr.policies.controller import Controller
from exactpsr.policies.controllers import controller_from
from exactpsr.policies.task import Task

_NO_NODE = ("X", "x", "-")
_OTHER_POLICIES = ", as a .pg file needs. A policy with names is a dict, for exactpsr.value in Python"
# How far converged vectors may be from their own backup, relative to the largest entry. Runs miss by 2e-5.
_MAX_CONVERGED_MISS = 1e-4


def read_policy_graph(content: bytes, path: PathLike, system: LinearSystem) -> Controller:
    """The controller in a file. The file names no start node, so every node is offered as one."""
    text = content.decode("utf-8-sig", errors="replace")
    numbered = enumerate(text.splitlines(), 1)
    # For each line that is not blank or a comment, its words.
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
    """What is wrong with a line, if anything. `declared` has the nodes that have a line."""
    for place, word in enumerate(words):
        is_number, is_no_node = is_index(word) and len(word) < 20, place >= 2 and word in _NO_NODE
        if not is_number and not is_no_node:
            return f"{excerpt(word)} is not the number of a node or an action{_OTHER_POLICIES}"
    if len(words) != 2 + len(system.observations):
        wanted = f"a node, an action and a next node for each of {len(system.observations):,} observations"
        return f"a line of a .pg file has {wanted}, but this has {len(words):,} numbers"
    if read_index(words[1]) >= len(system.actions):
        return f"action {words[1]:.20} is out of range: they run from 0 to {len(system.actions) - 1}"
    for word in words[2:]:
        if word not in _NO_NODE and read_index(word) not in declared:
            return (
                f"it leads to node {word:.20}, which has no line. If pomdp-solve was run with -horizon, "
                "the graph does not hold its policy: give the .alpha file, with --horizon"
            )
    return None


def has_converged_vectors(task: Task, graph: Controller, path: PathLike) -> bool:
    """Whether an .alpha file beside the graph shows that the graph is the solver's policy.

    If it shows the opposite, the graph is refused. The answer is False if there is no such file, or if the
    model is a PSR or has parameters, for which the vectors' numbers mean nothing.
    """
    graph_path = Path(expanded(path))
    stem = Path(graph_path.name.removesuffix(".gz")).stem
    beside = [graph_path.with_name(stem + ending) for ending in (".alpha", ".alpha.gz")]
    alpha_path = next(filter(Path.is_file, beside), None)
    if alpha_path is None or task.model.parameters or not task.model.has_hidden_states:
        return False
    # The solver ran either at the discount in the model's file or at the one now asked for. Both are tried.
    in_file = DEFAULT_DISCOUNT if task.model.discount is None else task.model.discount
    content = read_bytes(alpha_path)
    with located(alpha_path):
        vectors = read_alpha_vectors(content, task.model, in_file)
        _require_one_for_each_node(vectors, graph)
    if any(_is_fixed_point(vectors, graph, float(discount)) for discount in (in_file, task.discount)):
        return True
    raise InputError(
        f"{path} is not the solver's policy: {alpha_path.name} shows a run with -horizon, or one that "
        "did not converge, whose next nodes belong to an earlier epoch. Give the .alpha file instead, "
        "with --horizon if the run had one"
    )


def _require_one_for_each_node(vectors: AlphaVectors, graph: Controller) -> None:
    """pomdp-solve writes one vector for each node of the graph, in their order and with their actions."""
    actions = [action for choices in graph.choices for action in choices]
    if len(vectors.groups) > 1 or vectors.groups[0].actions.tolist() != actions:
        raise InputError("its vectors are not those of the graph's nodes: move or rename one of the files")


def _is_fixed_point(vectors: AlphaVectors, graph: Controller, discount: float) -> bool:
    """Whether each node's vector is its action's reward plus what the vectors of its next nodes are worth."""
    system, entries = vectors.solved, vectors.groups[0].entries
    operators = factored_process(system).operators
    for vector, choices in zip(entries, graph.choices, strict=True):
        for action, choice in choices.items():
            # A letter is the number of a step: of this action with one observation.
            letters = [system.alphabet.letter(action, observation) for observation in choice.following]
            next_nodes = [node for nodes in choice.following.values() for node in nodes]
            # For each observation, what its next node's vector is worth from each state, a step earlier.
            later = operators.backward_each(entries[next_nodes], np.array(letters, dtype=np.int64))
            reward = rounded_vector(system.expected_rewards[action], len(vector))
            miss = np.abs(reward + discount * later.sum(axis=0) - vector).max()
            if miss > _MAX_CONVERGED_MISS * np.abs(entries).max():
                return False
    return True
