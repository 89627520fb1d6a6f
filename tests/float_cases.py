"""Candidates for the floating-point tests, and an exact distance that shares no code with the bounds."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from exactpsr import FloatModel, System, analyze

TABLE_1 = ["tiger", "paint", "cheese", "network", "bridge", "shuttle", "4x3", "float-reset"]


def psr(system, memory=0):
    return analyze(system, memory=memory).psr.to_floats()


def mixed(model, seed=0):
    """In a random basis whose condition number is at most 5."""
    random, size = np.random.default_rng(seed), len(model.initial)
    left, right = (np.linalg.qr(random.normal(size=(size, size)))[0] for _ in range(2))
    return model.in_basis(left * random.uniform(1, 5, size) @ right)


def nudged(model, place, amount):
    operators = model.operators.copy()
    operators[place] += amount
    return replace(model, operators=operators)


def padded(model, unreached=0, unseen=0, scale=0.05, seed=0):
    """With random dimensions that feed the real ones but are never entered, and others the reverse."""
    random, size = np.random.default_rng(seed), len(model.initial)
    total, real = unreached + size + unseen, slice(unreached, unreached + size)
    operators = random.normal(scale=scale, size=(*model.operators.shape[:2], total, total))
    operators[:, :, real, :unreached] = operators[:, :, real.stop :, : real.stop] = 0
    operators[:, :, real, real] = model.operators
    initial = np.concatenate([np.zeros(unreached), model.initial, random.normal(size=unseen)])
    final = np.concatenate([random.normal(size=unreached), model.final, np.zeros(unseen)])
    return FloatModel.from_arrays(initial, operators, final, model.actions, model.observations)


def paper_form(model):
    return {"M_ao": model.operators, "m_ao": model.operators @ model.final, "initial": model.initial}


def chain(length, last, *, noise=(1,), actions=1, advance=1):
    """Action `step % actions` leads on, with probability `advance`, and any other to a dead end.

    Every state shows `noise`, but for the one after `length` steps, which shows `last`.
    """
    size = length + 2
    T = np.zeros((actions, size, size), dtype=object)
    T[:, :, -1] = 1
    for state in range(length):
        T[state % actions, state, [state, state + 1, -1]] = 1 - advance, advance, 0
    O = [[[*noise, *[0] * (len(last) - len(noise))]] * size for _ in range(actions)]
    for table in O:
        table[length] = list(last)
    return System.from_arrays(T.tolist(), O, [1] + [0] * (size - 1))


def coin(heads):
    return System.from_arrays([[[1]]], [[[heads, 1 - heads]]], [1])


def brute_force_distance(system, candidate, horizon):
    """Every policy and every length, in fractions: the best action is chosen after each history."""
    exact = np.vectorize(lambda value: Fraction(*value.as_integer_ratio()), otypes=[object])
    T, O, start = (np.vectorize(lambda r: Fraction(r.p, r.q), otypes=[object])(x) for x in system.to_arrays())
    operators, final = exact(candidate.operators), exact(candidate.final)

    def distances(belief, state, steps):
        here = abs(belief.sum() - state @ final)
        if not steps:
            return np.array([here])
        by_action = [
            sum(distances(belief @ T[a] * O[a][:, o], state @ M, steps - 1) for o, M in enumerate(row))
            for a, row in enumerate(operators)
        ]
        return np.append(here, np.max(by_action, axis=0))

    return distances(start, exact(candidate.initial), horizon).max()
