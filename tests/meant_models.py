"""Small POMDPs that can be built both in fractions and in floats, so that the meant answers are known.

A family takes a source of random numbers and a number type, and gives `T`, `O` and the start.
"""

import math
import random
from fractions import Fraction

import numpy as np
import rounded_models

import exactpsr


def table(rows):
    return np.array(rows, dtype=object)


def shares(draw, count):
    weights = [draw(0.1, 1) for _ in range(count)]
    return [weight / sum(weights) for weight in weights]


def stochastic(draw, height, width):
    return table([shares(draw, width) for _ in range(height)])


def at(place, size):
    return table([int(state == place) for state in range(size)])


def slippery_ring(draw, size):
    """Turning either way may fail or overshoot, and a noisy lamp marks two places."""
    size, fail, overshoot, noise = size + 3, draw(0.05, 0.2), draw(0.02, 0.1), draw(0.05, 0.2)
    T = [
        [
            fail * at(s, size)
            + (1 - fail - overshoot) * at((s + way) % size, size)
            + overshoot * at((s + 2 * way) % size, size)
            for s in range(size)
        ]
        for way in (1, -1)
    ]
    O = [[1 - noise, noise] if s in (0, 2) else [noise, 1 - noise] for s in range(size)]
    return T, [O, O], at(0, size)


def twin_machines(draw, size):
    """Two like machines wear apart, and only their total wear shows. A service renews both alike."""
    levels, wear = 2 + size % 2, draw(0.1, 0.4)
    one = table(
        [(1 - wear) * at(s, levels) + wear * at(min(s + 1, levels - 1), levels) for s in range(levels)]
    )
    renewed, sensor = table([shares(draw, levels)] * levels), stochastic(draw, 2 * levels - 1, 2)
    O = [sensor[first + second] for first in range(levels) for second in range(levels)]
    return [np.kron(one, one), np.kron(renewed, renewed)], [O, O], at(0, levels**2)


def shared_exit(draw, size):
    """Each quiet state leaves at its own rate for one mixture of loud states, so the noise is a landmark."""
    quiet, loud = size, 2
    mixture, T = table(shares(draw, loud)), []
    for _ in range(quiet):
        leaving = draw(0.05, 0.5)
        T.append([*((1 - leaving) * table(shares(draw, quiet))), *(leaving * mixture)])
    T += [[*shares(draw, quiet), *[0] * loud] for _ in range(loud)]
    O = [[*shares(draw, 2), 0] for _ in range(quiet)] + [[0, 0, 1]] * loud
    # A second action, which is never loud, tells all the states apart.
    stirred = [[*row, 0] for row in stochastic(draw, quiet + loud, 2)]
    return [T, stochastic(draw, quiet + loud, quiet + loud)], [O, stirred], at(0, quiet + loud)


def same_first_step(draw, size):
    """Both actions enter each class of look-alike states equally often, so their shortest tests agree."""
    entering, sensor = stochastic(draw, 2 * size, 2), stochastic(draw, 2, 2)
    T = [
        [[chance * part for chance in row for part in shares(draw, size)] for row in entering]
        for _ in range(2)
    ]
    O = np.repeat(sensor, size, axis=0)
    return T, [O, O], at(0, 2 * size)


def outbreak(draw, size):
    """The number of the ill changes by one, a vaccine halves the contagion, and a test finds one of them."""
    people, contagion, cure, finds = size + 2, draw(0.2, 0.5), draw(0.1, 0.4), draw(0.2, 0.6)

    def row(ill, contagion):
        up, down = contagion * (ill + 1) * (people - ill) / people**2, cure * ill / people
        return (
            up * at(ill + 1, people + 1)
            + down * at(ill - 1, people + 1)
            + (1 - up - down) * at(ill, people + 1)
        )

    T = [[row(ill, rate) for ill in range(people + 1)] for rate in (contagion, contagion / 2)]
    O = [[(1 - finds) ** ill, 1 - (1 - finds) ** ill] for ill in range(people + 1)]
    return T, [O, O], at(1, people + 1)


def urn(draw, size):
    """A ball may change urns, and three draws from the first show its colours: a sensor of low rank."""
    balls, moves = size + 3, draw(0.3, 0.9)
    T = [
        (1 - moves) * at(s, balls + 1)
        + moves * s / balls * at(s - 1, balls + 1)
        + moves * (balls - s) / balls * at(s + 1, balls + 1)
        for s in range(balls + 1)
    ]
    mistaken = draw(0.1, 0.3)
    red = [mistaken + (1 - 2 * mistaken) * s / balls for s in range(balls + 1)]
    O = [[math.comb(3, k) * p**k * (1 - p) ** (3 - k) for k in range(4)] for p in red]
    return [T], [O], at(1, balls + 1)


def bottleneck(draw, size):
    """One action passes through two hubs, and the other is unrestricted: a memory has a low rank."""
    states = size + 2
    T = [stochastic(draw, states, 2) @ stochastic(draw, 2, states), stochastic(draw, states, states)]
    O = [
        [[*row, 0] for row in stochastic(draw, states, 2)],
        [[0, *row] for row in stochastic(draw, states, 2)],
    ]
    return T, O, at(0, states)


def idle_weather(draw, size):
    """A seen chain, beside weather that follows it but changes nothing."""
    seen, weather = stochastic(draw, size, size), [stochastic(draw, 2, 2) for _ in range(size)]
    T = [np.kron(seen[s], weather[s][w]) for s in range(size) for w in range(2)]
    return [T], [np.repeat(stochastic(draw, size, 3), 2, axis=0)], at(0, 2 * size)


FAMILIES = (
    slippery_ring,
    twin_machines,
    shared_exit,
    same_first_step,
    outbreak,
    urn,
    bottleneck,
    idle_weather,
)


def built(family, seed, number):
    chooser = random.Random(seed)
    size = chooser.randint(2, 4)
    return tuple(map(table, family(lambda low, high: number(chooser.uniform(low, high)), size)))


def meant_and_rounded(family, seed, spelling, folder):
    """The exact system, and the one that a user gets by computing it in floats and saving it so."""
    floats = (part.astype(float) for part in built(family, seed, float))
    rounded = rounded_models.rounded(rounded_models.Meant(*floats, rank=0), spelling, folder)
    names = {"actions": rounded.actions, "observations": rounded.observations}
    return exactpsr.System.from_arrays(*built(family, seed, Fraction), **names), rounded


def agreements(meant, rounded):
    """For each kind of answer, whether the rounded model gives the one that was meant."""
    true, found = exactpsr.analyze(meant), exactpsr.analyze(rounded)
    yield "rank", found.rank == true.rank
    if found.rank != true.rank:
        return
    yield "core tests", bool(exactpsr.verify(meant, core=found.core_tests))
    yield "memories", str(found.memories) == str(true.memories)
    yield "landmarks", len({tuple(map(str, exactpsr.landmarks(each, 2))) for each in (meant, rounded)}) == 1
    yield "own core tests not refuted", exactpsr.verify(rounded, core=found.core_tests).verdict != "refuted"
    last_step = (len(meant.actions) - 1, 0)
    for tests in (
        true.core_tests,
        [*true.core_tests[:-1], [last_step]],
        [*true.core_tests[:-1], [last_step] * 2],
    ):
        is_verified = bool(exactpsr.verify(rounded, core=tests))
        if not exactpsr.verify(meant, core=tests):
            yield "no core set not verified", not is_verified
        elif found.rank_at_least == found.rank:
            yield "core set verified", is_verified
    (equation,) = exactpsr.equations(meant, [[last_step] * 3])
    yield "equation verified", bool(exactpsr.verify(rounded, equation=equation))
