"""The POMDP without the states that cannot be reached, and with the states that behave alike merged.

States are *lumpable* if they have the same expected rewards and, for each action, the same probability of
each observation together with each class of next states. The coarsest such classes are found by refinement
modulo a prime, where numbers are *residues*. The independent checker of certificates then proves that the
smaller model is equivalent. If it refuses, the prime was unlucky and another is tried.

An action leads from a state to an *arrival*, which emits the observation and lies in a next state. In an
*ordinary* POMDP each state has one arrival. A merged state needs several if its members emit differently.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ONE, Indices, SparseMatrix, Vector, combine
from exactpsr.builders.assembly import all_ones
from exactpsr.certificate.encoding import Record
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import Rewards
from exactpsr.model.system import LinearSystem, mapped_start, reachable_states, require_hidden_states
from exactpsr.progress import announce
from exactpsr.structure.certificates import equivalence_certificate
from exactpsr.structure.retry import until_accepted

# Where only long tests tell states apart, refinement would take many rounds. So after every so many rounds, a
# round looks one step further ahead, which costs less than sorting the states once more.
_ROUNDS_PER_FURTHER_STEP = 8


@dataclass(frozen=True)
class Lumping:
    """The smaller POMDP, whose states are named for the first of each class, and its proof of equivalence."""

    system: LinearSystem
    unreachable: int
    certificate: Record


def minimal_pomdp(system: LinearSystem, keep_emissions: bool = False) -> Lumping:
    """The POMDP without unreachable states and with lumpable ones merged, once its proof has been accepted.

    With `keep_emissions`, states that give different observations on arrival are not merged. Merging them
    would make the observation depend on the old state, which solvers' files cannot say.
    """
    require_hidden_states(system, "merging states")
    is_reached = np.bincount(reachable_states(system), minlength=len(system.states)) > 0

    def attempt(modulus: Modulus) -> Lumping:
        labels = _classes(system, is_reached, modulus, keep_emissions=False)
        merged = _merged(system, labels)
        if keep_emissions and not all(dynamics.is_ordinary for dynamics in merged.dynamics):
            labels = _classes(system, is_reached, modulus, keep_emissions=True)
            merged = _merged(system, labels)
        return Lumping(merged, int((labels < 0).sum()), _certificate(system, merged, labels))

    return until_accepted(attempt, len(system.parameters))


def _classes(
    system: LinearSystem, is_reached: NDArray[np.bool_], modulus: Modulus, keep_emissions: bool
) -> Indices:
    """Each state's class, counted in the order of first members, or -1 if it cannot be reached.

    States begin with different labels only if they differ in being reached, in a reward or, with
    `keep_emissions`, in what they emit. `_refined` then splits the classes by the states' moves.
    """
    size, prime = len(system.states), modulus.prime
    labels = is_reached.astype(np.int64)
    # `mixture` is states × next states: the sum of all the steps' operators, each with a random weight. It
    # almost surely tells the same states apart as they all do. `parts` has each action's entries of it.
    parts = []
    for dynamics in system.dynamics:
        moves, emitted = dynamics.transitions, _random_row_sums(dynamics.emissions, modulus)
        entries = _residues(moves, modulus) * emitted[moves.columns] % prime
        parts.append((entries, moves.rows, dynamics.targets[moves.columns]))
        if keep_emissions and dynamics.is_ordinary:
            labels = _split(labels, emitted)
    entries, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    mixture = csr_array((entries, (rows, columns)), shape=(size, size))
    mixture.data %= prime
    for rewards in system.expected_rewards if system.rewards else ():
        row = SparseMatrix.from_rows([rewards], size)
        labels = _split(labels, np.bincount(row.columns, _residues(row, modulus), size).astype(np.int64))
    labels = _refined(labels, mixture, modulus)
    # Number the classes of the reached states in the order of their first members.
    _, firsts, classes = np.unique(labels[is_reached], return_index=True, return_inverse=True)
    ordered = np.full(size, -1)
    ordered[is_reached] = np.argsort(np.argsort(firsts))[classes]
    return ordered


def _refined(labels: Indices, mixture: csr_array, modulus: Modulus) -> Indices:
    """Split the classes by where `mixture` takes their states, until no class splits.

    Each class gets a random *mark*, and `mixture @ marks` gives each state the weighted sum of its next
    states' marks. States that go to each class with the same weights get the same sum, and others almost
    surely do not. Applying `mixture` again compares them further ahead.
    """
    for rounds in itertools.count(1):
        count = int(labels.max()) + 1
        announce(f"{count:,} classes of states")
        values = marks = _random(count, modulus)[labels]
        for _ in range(1 + rounds // _ROUNDS_PER_FURTHER_STEP):
            values = (mixture @ values + marks) % modulus.prime
        labels = _split(labels, values)
        if labels.max() + 1 == count:
            break
    return labels


def _residues(matrix: SparseMatrix, modulus: Modulus) -> Indices:
    """The residue of each entry, from 0 to the prime."""
    return modulus.residues(matrix.values).astype(np.int64)[matrix.codes] % modulus.prime


def _random(count: int, modulus: Modulus) -> Indices:
    """Random non-zero residues, from 0 to the prime."""
    return modulus.random(count).astype(np.int64) % modulus.prime


def _random_row_sums(matrix: SparseMatrix, modulus: Modulus) -> Indices:
    """The matrix times a random column. Rows that differ almost surely get different residues."""
    terms = _residues(matrix, modulus) * _random(matrix.shape[1], modulus)[matrix.columns] % modulus.prime
    return np.bincount(matrix.rows, terms, matrix.shape[0]).astype(np.int64) % modulus.prime


def _split(labels: Indices, residues: Indices) -> Indices:
    """New labels, shared by the states that have the same label and the same residue, which is below 2^20."""
    return np.unique(labels << 20 | residues, return_inverse=True)[1]


def _merged(system: LinearSystem, labels: Indices) -> LinearSystem:
    """The POMDP on the classes, each of which acts as its first member does."""
    classes = labels.tolist()
    used, first_members = np.unique(labels, return_index=True)
    firsts = first_members[used >= 0].tolist()

    def by_first(vector: Vector) -> Vector:
        return {index: vector[state] for index, state in enumerate(firsts) if state in vector}

    def summed(vector: Vector) -> Vector:
        return combine((chance, {classes[state]: ONE}) for state, chance in vector.items())

    return replace(
        system,
        states=tuple(system.states[state] for state in firsts),
        **mapped_start(system, summed),
        dynamics=tuple(_merged_dynamics(each, classes, firsts) for each in system.dynamics),
        final=all_ones(len(firsts)),
        rewards=system.rewards and Rewards.by_state(list(map(by_first, system.expected_rewards))),
        precision=None,
    )


def _merged_dynamics(dynamics: Dynamics, classes: list[int], firsts: list[int]) -> Dynamics:
    """One action's dynamics on the classes, given each state's class and each class's first member.

    Arrivals in one class that emit alike become one. A class's first arrival has the class's own index, so an
    ordinary POMDP stays ordinary where it can. Any further arrivals come after those.
    """
    targets, emitted = dynamics.targets.tolist(), dynamics.emissions.by_row
    moves = [dynamics.transitions.by_row[state] for state in firsts]
    emissions: list[Vector] = [{} for _ in firsts]
    new_targets = list(range(len(firsts)))
    # The new arrival for each class and distribution of observations, and that of each old arrival.
    arrival_with: dict[tuple[int, str], int] = {}
    new_arrival: dict[int, int] = {}
    for arrival in sorted(set().union(*moves)):
        target = classes[targets[arrival]]
        key = target, str(emitted[arrival])
        if key not in arrival_with and not emissions[target]:  # the class's first arrival
            arrival_with[key], emissions[target] = target, emitted[arrival]
        elif key not in arrival_with:
            arrival_with[key] = len(emissions)
            emissions.append(emitted[arrival])
            new_targets.append(target)
        new_arrival[arrival] = arrival_with[key]
    # The transitions, as classes × new arrivals.
    rows: list[Vector] = [{} for _ in firsts]
    for row, old in zip(rows, moves, strict=True):
        for arrival, chance in old.items():
            new = new_arrival[arrival]
            row[new] = row[new] + chance if new in row else chance
    # A state that this action never reaches still needs a distribution of observations.
    filled = SparseMatrix.from_rows([row or {0: ONE} for row in emissions], dynamics.emissions.shape[1])
    return Dynamics(SparseMatrix.from_rows(rows, len(new_targets)), filled, np.array(new_targets))


def _certificate(system: LinearSystem, merged: LinearSystem, labels: Indices) -> Record:
    """The proof that the two models are equivalent.

    It needs a space of vectors over the states of `system` and then those of `merged`. The space must hold
    each test's probabilities in all those states, and no step may lead out of it. It has one basis vector for
    each class, which is 1 at its members and at its merged state, and one for each unreachable state.
    """
    size, count = len(system.states), len(merged.states)
    members, unreachable = np.flatnonzero(labels >= 0), np.flatnonzero(labels < 0).tolist()
    shape = (count + len(unreachable), size + count)
    # The basis vectors' pivots are the merged and the unreachable states. `rest` has the 1s at the members.
    rest = SparseMatrix.from_codes(shape, labels[members], members, 0 * members, [ONE])
    outcomes = Subspace([*range(size, size + count), *unreachable], rest)
    return equivalence_certificate(system, merged, outcomes)
