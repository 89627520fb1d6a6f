"""Seeded POMDPs whose rank before rounding is known, and the ways in which people round them."""

from typing import NamedTuple

import numpy as np

import exactpsr

SPELLINGS = ("%.6f", "%g", "%.9f", "repr", "float32", "float64")


class Meant(NamedTuple):
    """`T[a][s][s']`, `O[a][s'][o]` and the start, before rounding."""

    T: np.ndarray
    O: np.ndarray
    start: np.ndarray
    rank: int


def rows(rng, *shape, spread=0.5):
    return rng.dirichlet(np.full(shape[-1], spread), shape[:-1])


def softmax(logits):
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def first(states):
    return np.eye(states)[0]


def full(rng, states, rank, actions=2, observations=3):
    T, O = rows(rng, actions, states, states), rows(rng, actions, states, observations)
    return Meant(T, O, first(states), states)


def full_softmax(rng, states, rank, actions=2, observations=3):
    """The logits have a low rank, but the probabilities do not."""
    T = softmax(rng.normal(size=(states, rank)) @ rng.normal(size=(actions, rank, states)))
    return Meant(T, softmax(rng.normal(size=(actions, states, observations))), first(states), states)


def mixture(rng, states, rank, actions=2, observations=4):
    T = rows(rng, states, rank, spread=0.3) @ rows(rng, actions, rank, states, spread=0.1)
    return Meant(T, rows(rng, actions, states, observations, spread=0.3), first(states), rank)


def softmax_mixture(rng, states, rank, actions=3, observations=3):
    T = softmax(2 * rng.normal(size=(states, rank))) @ softmax(3 * rng.normal(size=(actions, rank, states)))
    return Meant(T, softmax(2 * rng.normal(size=(actions, states, observations))), rows(rng, states), rank)


def sparse_rows(rng, *shape, count=3):
    weights = rng.random(shape) * (rng.random(shape).argsort(axis=-1) < count)
    return weights / weights.sum(axis=-1, keepdims=True)


def sparse_mixture(rng, states, rank, actions=2, observations=4):
    """Most entries are zero. Pattern `i` leads to a state that mixes in pattern `i + 1`, so all occur."""
    weights, patterns = (
        sparse_rows(rng, states, rank, count=2),
        sparse_rows(rng, actions, rank, states, count=5),
    )
    weights[:rank] = (weights[:rank] + 2 * np.eye(rank)) / 3
    patterns[:, :, :rank] += np.roll(np.eye(rank), 1, axis=1)
    return Meant(weights @ patterns / 2, sparse_rows(rng, actions, states, observations), first(states), rank)


def unseen_factor(rng, states, rank, actions=2, observations=4, staying=0.0):
    unseen = states // rank
    other = staying * np.eye(unseen) + (1 - staying) * rows(rng, unseen, unseen, spread=1)
    T = np.array([np.kron(seen, other) for seen in rows(rng, actions, rank, rank, spread=0.3)])
    O = np.repeat(rows(rng, actions, rank, observations, spread=0.3), unseen, axis=1)
    return Meant(T, O, first(rank * unseen), rank)


def slow_unseen_factor(rng, states, rank):
    return unseen_factor(rng, states, rank, actions=1, observations=3, staying=0.99)


def emits_first(rng, states, rank):
    """An HMM whose state emits before it moves, with transitions of low rank."""
    T, emissions = mixture(rng, states, rank, actions=1).T, rows(rng, states, 3)
    return Meant(T, np.broadcast_to(emissions[:, None], (1, states, states, 3)), first(states), rank + 1)


def split(rng, small, states):
    """Each state becomes a class of states, and each move is shared at random among a class."""
    actions, rank, _ = small.T.shape
    classes = np.sort(np.append(np.arange(rank), rng.integers(rank, size=states - rank)))
    shares = rng.gamma(1.0, size=(actions, states, states))
    shares /= (shares @ np.eye(rank)[classes])[:, :, classes]
    return Meant(small.T[:, classes][:, :, classes] * shares, small.O[:, classes], first(states), small.rank)


def lumpable(rng, states, rank, actions=2, observations=3):
    return split(rng, full(rng, rank, rank, actions, observations), states)


def lumpable_hmm(rng, states, rank):
    """One action and two observations, so that the core tests are long."""
    T = 0.6 * np.eye(rank) + 0.4 * rows(rng, 1, rank, rank)
    return split(rng, Meant(T, rows(rng, 1, rank, 2), first(rank), rank), states)


def lumpable_ring(rng, states, rank):
    """A walk around a ring that shows only at one place, so that most entries are zero."""
    slips = rng.uniform(0.05, 0.3, size=(2, rank, 1))
    T = slips * np.eye(rank) + (1 - slips) * np.array([np.roll(np.eye(rank), way, axis=1) for way in (1, -1)])
    O = np.tile(np.eye(2)[(np.arange(rank) == 0).astype(int)], (2, 1, 1))
    return split(rng, Meant(T, O, first(rank), rank), states)


def with_landmarks(rng, states, rank):
    """Lumpable. The last action resets, and only the first class emits the last observation."""
    small = full(rng, rank, rank, actions=3, observations=4)
    small.T[-1], small.O[:, 1:, -1] = small.T[-1, 0], 0
    return split(rng, small._replace(O=small.O / small.O.sum(axis=2, keepdims=True)), states)


def joined(one, other, chance, shared=True):
    """`one` enters the first state of `other` with this chance, a number or one for each state."""
    (actions, n, seen), m = one.O.shape, len(other.start)
    T = np.zeros((actions, n + m, n + m))
    T[:, :n, :n], T[:, :n, n], T[:, n:, n:] = one.T * (1 - np.reshape(chance, (-1, 1))), chance, other.T
    O = np.zeros((actions, n + m, seen + (0 if shared else other.O.shape[2])))
    O[:, :n, :seen], O[:, n:, -other.O.shape[2] :] = one.O, other.O
    return Meant(T, O, np.append(one.start, np.zeros(m)), one.rank + other.rank)


def rare_failure(rng, states, rank):
    """Every state fails with probability 1e-8, and a failure raises an alarm for ever."""
    failure = Meant(np.ones((2, 1, 1)), np.ones((2, 1, 1)), first(1), 1)
    return joined(mixture(rng, states - 1, rank), failure, 1e-8, shared=False)


def quiet_failure(rng, states, rank):
    """One state alone can fail, and a failure only changes the odds of the usual observations."""
    failure = Meant(np.ones((2, 1, 1)), rows(rng, 2, 1, 4), first(1), 1)
    return joined(mixture(rng, states - 1, rank), failure, 1e-8 * first(states - 1))


def single_failure(rng, states, rank):
    """One state alone can fail, and a failure raises an alarm."""
    failure = Meant(np.ones((2, 1, 1)), np.ones((2, 1, 1)), first(1), 1)
    return joined(mixture(rng, states - 1, rank), failure, 1e-8 * first(states - 1), shared=False)


def slow_drift(rng, states, rank):
    return joined(mixture(rng, states // 2, rank), mixture(rng, states // 2, rank), 1e-6)


def long_lock(rng, states, rank, length=20):
    """A mixture behind a lock: each wrong action leads back to the first state, and the lock is silent."""
    inside = mixture(rng, states, rank)
    size = length + states
    T, O = np.zeros((2, size, size)), np.zeros((2, size, 4))
    T[:, length:, length:], O[:, length:], O[:, :length] = inside.T, inside.O, rows(rng, 4, spread=5)
    for place, key in enumerate(rng.integers(2, size=length)):
        T[key, place, place + 1], T[1 - key, place, 0] = 1, 1
    return Meant(T, O, first(size), length + rank)


LOW_RANK = (
    mixture, softmax_mixture, sparse_mixture, unseen_factor, slow_unseen_factor,
    lumpable, lumpable_hmm, lumpable_ring, with_landmarks, emits_first,
)  # fmt: skip
RARELY_REACHED = (rare_failure, quiet_failure, single_failure, slow_drift, long_lock)
FULL_RANK = (full, full_softmax)
FAMILIES = {family.__name__: family for family in (*LOW_RANK, *RARELY_REACHED, *FULL_RANK)}


def as_text(meant, spelling):
    def spell(number):
        is_too_rare = 0 < number <= 1e-8 and np.isclose(number, 1e-8, rtol=1e-12, atol=0)
        return repr(float(number)) if spelling == "repr" or is_too_rare else spelling % number

    actions, states, observations = meant.O.shape
    start = "0" if meant.start[0] == 1 else " ".join(map(spell, meant.start))
    lines = [f"states: {states}", f"actions: {actions}", f"observations: {observations}", f"start: {start}"]
    for action in range(actions):
        for key, table in ("T", meant.T), ("O", meant.O):
            lines += [f"{key}: {action}", *(" ".join(map(spell, row)) for row in table[action])]
    return "\n".join(lines) + "\n"


def as_floats(table, spelling):
    """An array of such floats, or of the text that this spelling gives."""
    if spelling.startswith("float"):
        return np.asarray(table, dtype=spelling)
    return np.vectorize(lambda number: repr(float(number)) if spelling == "repr" else spelling % number)(
        table
    )


def rounded(meant, spelling, folder, **options):
    """The system that a user gets by saving the model with this spelling, or passing it as such floats."""
    if meant.O.ndim == 4:
        tables = [as_floats(table, spelling) for table in (meant.start, meant.T[0], meant.O[0, :, 0])]
        return exactpsr.System.from_hmm(*tables, row_tolerance="1e-4")
    if spelling.startswith("float"):
        return exactpsr.System.from_arrays(*(as_floats(table, spelling) for table in meant[:3]))
    path = folder / "rounded.pomdp"
    path.write_text(as_text(meant, spelling))
    return exactpsr.load(path, **options)
