"""The alpha vectors that solvers write: pomdp-solve's `.alpha` files, and SARSOP's `.policy` files.

Each vector has an action, and an entry for each state. The solver claims that a belief is worth its largest
product with a vector, and its policy takes that vector's action.

SARSOP keeps separate vectors for each value of a POMDPX model's fully observed variables. The states with one
such value are a *group*. In any other file all the states are one group.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.builders.numbers.numerals import is_index, read_index
from exactpsr.errors import InputError, located
from exactpsr.formats.cassandra.solver_form import with_ordinary_dynamics
from exactpsr.formats.cassandra.solver_task import solver_task
from exactpsr.formats.pomdpx.document import Element, parse
from exactpsr.model.alphabet import excerpt
from exactpsr.model.floats import rounded_vector
from exactpsr.model.system import LinearSystem, require_hidden_states, require_numbers

_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_ACTION_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*[0-9]+[ \t]*[\r\n]")


class WrittenVector(NamedTuple):
    """A vector as its file has it. `visible` numbers the values of a POMDPX model's fullyObs variables."""

    action: int
    visible: int
    entries: Floats


class VectorGroup(NamedTuple):
    """The vectors for the beliefs over `states`: a row of `entries` and an action for each."""

    states: Indices
    entries: Floats
    actions: Indices


@dataclass(frozen=True)
class AlphaVectors:
    """A solver's vectors, and the model that it solved. Every belief lies within the states of one group."""

    solved: LinearSystem
    groups: list[VectorGroup]
    # For each state, its group.
    group_of: Indices
    # What the solver claims for the start, as a value of the model that was given to `read_alpha_vectors`.
    claimed: float


def holds_alpha_vectors(content: bytes) -> bool:
    """Whether a file begins as XML, or with an action's index alone on its line."""
    return bool(_XML.match(content) or _ACTION_LINE.match(content))


def read_alpha_vectors(content: bytes, model: LinearSystem, discount: fmpq) -> AlphaVectors:
    """The vectors in a file, which a solver found for `model` or for its export at this discount."""
    require_hidden_states(model, "reading alpha vectors")
    require_numbers(model, "reading alpha vectors")
    vectors = _sarsop_vectors(parse(content)) if _XML.match(content) else _pomdp_solve_vectors(content)
    if not vectors:
        raise InputError("there are no alpha vectors")
    if (action := max(vector.action for vector in vectors)) >= len(model.actions):
        raise InputError(f"action {action} is out of range: they run from 0 to {len(model.actions) - 1}")
    solved, group_of = _solved_model(model, discount, vectors)
    groups = _grouped(vectors, group_of)
    if len(group_of) < len(solved.states):
        # The model shows an observation before the first action, but the vectors lack the state of that free
        # step. So it gets a group with one arbitrary vector. The solver's claim is then the sum of its claims
        # for each first observation's part of the start.
        starts = list(model.first_seen.values())
        group_of = np.append(group_of, len(groups))
        groups.append(VectorGroup(np.array([len(model.states)]), np.zeros((1, 1)), np.zeros(1, np.int64)))
    else:
        starts = [solved.start]
    claimed = 0.0
    for start in starts:
        group = groups[group_of[next(iter(start))]]
        claimed += float((group.entries @ rounded_vector(start, len(group_of))[group.states]).max())
    return AlphaVectors(solved, groups, group_of, -claimed if model.direction == "minimize" else claimed)


def _solved_model(
    model: LinearSystem, discount: fmpq, vectors: list[WrittenVector]
) -> tuple[LinearSystem, Indices]:
    """The model as a solver gets it, and the group of each state that the vectors cover.

    A file does not say which model was solved, so the vectors' length has to tell. They may be over:

    - the hidden variables of a POMDPX model, if they are shorter than the model or have several groups;
    - the model's own states;
    - the states of its export. That has one more if the model shows an observation before the first action,
      which takes a *free step*. It also has copies of any state whose observations depend on where it was
      entered from.
    """
    solved, length = solver_task(model, discount).system, len(vectors[0].entries)
    if any(vector.visible for vector in vectors) or length < len(model.states):
        return solved, _visible_groups(model, vectors)
    if length not in (len(model.states), len(solved.states)):
        solved = with_ordinary_dynamics(solved)
        if length != len(solved.states):
            raise _misfit(length, model)
    return solved, np.zeros(length, dtype=np.int64)


def _misfit(length: int, model: LinearSystem) -> InputError:
    return InputError(
        f"the vectors have {length:,} entries, but {model.name} has {len(model.states):,} states: "
        "give the file that the solver was run on"
    )


def _visible_groups(model: LinearSystem, vectors: list[WrittenVector]) -> Indices:
    """Each state's group, for vectors that are over a POMDPX model's hidden variables alone."""
    visible, length = model.visible_values, len(vectors[0].entries)
    if visible is None or len(visible) != len(model.states) or (np.bincount(visible) != length).any():
        raise _misfit(length, model)
    if {vector.visible for vector in vectors} != set(range(visible.max() + 1)):
        raise InputError(f"there must be vectors for each obsValue from 0 to {visible.max()}, and no others")
    return visible


def _grouped(vectors: list[WrittenVector], group_of: Indices) -> list[VectorGroup]:
    """The vectors sorted into their groups, which all have equally many states."""
    states = np.argsort(group_of, kind="stable").reshape(group_of.max() + 1, -1)
    members: list[list[WrittenVector]] = [[] for _ in states]
    for vector in vectors:
        members[vector.visible].append(vector)
    return [
        VectorGroup(
            own, np.array([each.entries for each in group]), np.array([each.action for each in group])
        )
        for own, group in zip(states, members, strict=True)
    ]


def _pomdp_solve_vectors(content: bytes) -> list[WrittenVector]:
    """For each vector, a line with its action's index and a line with its entries."""
    numbered = enumerate(content.decode("utf-8-sig", errors="replace").splitlines(), 1)
    lines = [(number, line) for number, line in numbered if line.strip()]
    if len(lines) % 2:
        raise InputError(f"line {lines[-1][0]}: the file ends early: each action needs a line of values")
    vectors: list[WrittenVector] = []
    for (first, action), (second, entries) in zip(lines[::2], lines[1::2], strict=True):
        with located(f"line {first}"):
            index = _index(action.strip(), "an action")
        with located(f"line {second}"):
            length = len(vectors[0].entries if vectors else entries.split())
            vectors.append(WrittenVector(index, 0, _entries(entries.split(), length)))
    return vectors


def _sarsop_vectors(root: Element) -> list[WrittenVector]:
    """The vectors of a `<Policy>`, whose `<AlphaVector>` lists them in full or sparsely."""
    if root.tag.lower() != "policy":
        root.fail(f"this is XML, but its root is <{root.tag:.40}> and not SARSOP's <Policy>")
    listed = root.one("AlphaVector")
    listed.only("Vector", "SparseVector")
    length = _index_in(listed, "vectorLength")
    entries, advice = length * len(listed.children), "stop the solver sooner, so that it has fewer vectors"
    limits.require(entries, limits.FLOAT_ENTRIES, "entries in the alpha vectors", advice)
    vectors = []
    for element in listed.children:
        is_sparse = element.tag.lower() == "sparsevector"
        allowed_children = ["Entry"] if is_sparse else []
        element.only(*allowed_children)
        action, visible = _index_in(element, "action"), _index_in(element, "obsValue")
        with element.at_line():
            words = _in_full(element, length) if is_sparse else element.words()
            vectors.append(WrittenVector(action, visible, _entries(words, length)))
    return vectors


def _in_full(sparse: Element, length: int) -> list[str]:
    """The words of a vector whose `Entry` elements each hold an index and a value."""
    words = ["0"] * length
    for pair in map(Element.words, sparse.children):
        if len(pair) != 2 or _index(pair[0], "a state") >= length:
            raise InputError(f"an <Entry> holds an index below {length:,} and a value")
        words[read_index(pair[0])] = pair[1]
    return words


def _index_in(element: Element, attribute: str) -> int:
    word = element.attribute(attribute)
    with element.at_line():
        return _index(word, attribute)


def _index(word: str, what: str) -> int:
    if not is_index(word) or len(word) > 18:
        raise InputError(f"{excerpt(word)} is not a whole number from 0, as {what} needs")
    return read_index(word)


def _entries(words: list[str], length: int) -> Floats:
    """A vector's numbers, of which there must be `length`, and at least one."""
    if len(words) != length or not words:
        raise InputError(f"this vector has {len(words):,} entries, where {length or 1:,} are expected")
    try:
        return np.asarray_chkfinite(words, dtype=np.float64)
    except ValueError:
        raise InputError("a vector's entries must be finite numbers") from None
