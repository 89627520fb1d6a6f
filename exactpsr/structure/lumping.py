"""The POMDP without the states that cannot be reached, and with the states that behave alike merged.

States are *lumpable* if they have the same expected rewards and, for each action, the same probability of
each observation together with each class of next states. The coarsest such classes are found by refinement
modulo a prime, and the checker then proves that the smaller model is equivalent.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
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


@dataclass(frozen=True)
class Lumping:
    """The smaller POMDP, whose states are named for the first of each class, and its proof of equivalence."""

    system: LinearSystem
    unreachable: int
    certificate: Record


def minimal_pomdp(system: LinearSystem, keep_emissions: bool = False) -> Lumping:
    """With `keep_emissions`, states that give different observations on arrival are not merged.

    Merging them would make the observation depend on the old state, which solvers' files cannot say.
    """
    require_hidden_states(system, "merging states")
    is_reached = np.bincount(reachable_states(system), minlength=len(system.states))

    def attempt(modulus: Modulus) -> Lumping:
        merged = _merged(system, labels := _classes(system, is_reached, modulus, False))
        if keep_emissions and not all(dynamics.is_ordinary for dynamics in merged.dynamics):
            merged = _merged(system, labels := _classes(system, is_reached, modulus, True))
        return Lumping(merged, int((labels < 0).sum()), _certificate(system, merged, labels))

    return until_accepted(attempt, len(system.parameters))


def _classes(system: LinearSystem, is_reached: Indices, modulus: Modulus, keep_emissions: bool) -> Indices:
    """Each state's class, counted in the order of first members, or -1 if it cannot be reached."""
    size, prime = len(system.states), modulus.prime

    def residues(matrix: SparseMatrix) -> Indices:
        return modulus.residues(matrix.values).astype(np.int64)[matrix.codes] % modulus.prime

    def random(count: int) -> Indices:
        return modulus.random(count).astype(np.int64) % prime

    # One random mixture of all the operators tells the same states apart as they all do.
    labels, parts = is_reached, []
    for dynamics in system.dynamics:
        moves, emissions = dynamics.transitions, dynamics.emissions
        mixed = residues(emissions) * random(emissions.shape[1])[emissions.columns] % prime
        emitted = np.bincount(emissions.rows, mixed, emissions.shape[0]).astype(np.int64) % prime
        parts.append(
            (residues(moves) * emitted[moves.columns] % prime, moves.rows, dynamics.targets[moves.columns])
        )
        if keep_emissions and dynamics.is_ordinary:
            labels = _split(labels, emitted)
    entries, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    mixture = csr_array((entries, (rows, columns)), shape=(size, size))
    mixture.data %= prime
    for rewards in system.expected_rewards if system.rewards else ():
        row = SparseMatrix.from_rows([rewards], size)
        labels = _split(labels, np.bincount(row.columns, residues(row), size).astype(np.int64))
    count = rounds = 0
    while count < (count := int(labels.max()) + 1):
        announce(f"{count:,} classes of states")
        # Where only long tests tell states apart, a round looks several steps ahead.
        values = marks = random(count)[labels]
        for _ in range(1 + (rounds := rounds + 1) // 8):
            values = (mixture @ values + marks) % prime
        labels = _split(labels, values)
    _, firsts, classes = np.unique(labels[is_reached > 0], return_index=True, return_inverse=True)
    ordered = np.full(size, -1)
    ordered[is_reached > 0] = np.argsort(np.argsort(firsts))[classes]
    return ordered


def _split(labels: Indices, residues: Indices) -> Indices:
    """Classes that differ in their label or in their residue."""
    return np.unique(labels << 20 | residues, return_inverse=True)[1]


def _merged(system: LinearSystem, labels: Indices) -> LinearSystem:
    """The POMDP on the classes, each of which acts as its first member does."""
    classes = labels.tolist()
    firsts = np.unique(labels, return_index=True)[1][int(labels.min() < 0) :].tolist()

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
    """Arrivals in one class with the same observations become one. The first of each class has its index."""
    targets, emitted = dynamics.targets.tolist(), dynamics.emissions.by_row
    moves = [dynamics.transitions.by_row[state] for state in firsts]
    emissions: list[Vector] = [{} for _ in firsts]
    ends, known, places = list(range(len(firsts))), {}, {}
    for arrival in sorted(set().union(*moves)):
        target = classes[targets[arrival]]
        if (key := (target, str(emitted[arrival]))) not in known:
            if emissions[target]:
                emissions.append({})
                ends.append(target)
            known[key] = len(ends) - 1 if emissions[target] else target
            emissions[known[key]] = emitted[arrival]
        places[arrival] = known[key]
    rows: list[Vector] = [{} for _ in firsts]
    for row, old in zip(rows, moves, strict=True):
        for arrival, chance in old.items():
            row[places[arrival]] = row[places[arrival]] + chance if places[arrival] in row else chance
    # A state that this action never reaches still needs a distribution of observations.
    filled = SparseMatrix.from_rows([row or {0: ONE} for row in emissions], dynamics.emissions.shape[1])
    return Dynamics(SparseMatrix.from_rows(rows, len(ends)), filled, np.array(ends))


def _certificate(system: LinearSystem, merged: LinearSystem, labels: Indices) -> Record:
    """Every outcome vector of the two models side by side is constant on each class and its merged state."""
    size, count = len(system.states), len(merged.states)
    members, unreachable = np.flatnonzero(labels >= 0), np.flatnonzero(labels < 0).tolist()
    shape = (count + len(unreachable), size + count)
    rest = SparseMatrix.from_codes(shape, labels[members], members, 0 * members, [ONE])
    outcomes = Subspace([*range(size, size + count), *unreachable], rest)
    return equivalence_certificate(system, merged, outcomes)
