"""The reference checker's arithmetic against dense arrays of fractions, formed as the specification says."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq_mat
from forgeries import coin
from forgeries.reading import GENERIC, quotient
from test_fast_checker import random_space, random_system

from exactpsr.certificate import checker

STEPS = list(itertools.product(coin()["actions"], coin()["observations"]))


def table(record, height, width):
    dense = np.zeros((height, width), object)
    for row, column, code in zip(record["rows"], record["columns"], record["codes"], strict=True):
        dense[row, column] = Fraction(record["numbers"][code])
    return dense


def step_matrices(record):
    """G[a,o], by step."""
    size, found = len(record["states"]), {}
    for action, tables in zip(record["actions"], record["dynamics"], strict=True):
        landings = np.eye(size, dtype=object)[tables["targets"]]  # arrivals × states
        T, O = table(tables["transitions"], size, len(landings)), table(tables["emissions"], len(landings), 3)
        for observation, chances in zip(record["observations"], O.T, strict=True):
            found[action, observation] = T * chances @ landings
    return found


def basis(record, width):
    return np.eye(width, dtype=object)[record["pivots"]] + table(record["rest"], len(record["pivots"]), width)


def rank(rows):
    return fmpq_mat(*rows.shape, list(map(str, rows.flat))).rank()


def entries(vector):
    return {index: value for index, value in enumerate(vector) if value}


@pytest.mark.parametrize("seed", range(8))
def test_the_vectors_of_a_tree(seed):
    record = random_system(random.Random(seed))
    model, G = checker.Model(record), step_matrices(record)
    final, unit = np.array(list(map(Fraction, record["final"]))), np.eye(model.size, dtype=object)[1]
    model.read_tree({"parents": ["[1]"] * 6 + [0] * 6, "steps": [*range(6)] * 2}, forward=True)
    model.read_tree({"parents": ["ε"] * 6 + [0] * 6, "steps": [*range(6)] * 2}, forward=False)
    rows = [unit @ G[step] for step in STEPS] + [unit @ G[STEPS[0]] @ G[step] for step in STEPS]
    columns = [G[step] @ final for step in STEPS] + [G[step] @ G[STEPS[0]] @ final for step in STEPS]
    for forward, vectors in ((True, rows), (False, columns)):
        assert [model.walk(model.word(i, forward), forward) for i in range(12)] == list(map(entries, vectors))


def test_a_space_is_invariant_if_the_images_add_nothing_to_its_rank():
    answers = []
    for chance in map(random.Random, range(12)):
        record = random_system(chance) | {"actions": ["up", "down"]}  # observations have these names too
        model, G = checker.Model(record), step_matrices(record)
        outcomes = random_space(chance, model.size)
        pivots, V = outcomes["pivots"], basis(outcomes, model.size)
        source, target = (random_space(chance, len(pivots)) for _ in range(2))
        placed = basis(source, len(pivots)) @ np.eye(model.size, dtype=object)[pivots]
        spaces, seen = (
            [model.space(s, pivots) for s in (source, target)],
            checker.transposed(model.space(outcomes)),
        )
        for end in [(), *G, *((name,) for name in record["observations"])]:
            images = [placed @ G[step] @ V.T for step in G if end in checker.ends(step)]
            answers.append(rank(np.vstack([basis(target, len(pivots)), *images])) == len(target["pivots"]))
            assert model.invariant(spaces[0], end, spaces[1], True, seen) == answers[-1]
    assert 10 < sum(answers) < len(answers) - 10


def test_a_steps_observation_is_not_taken_for_an_action_of_that_name():
    model = checker.Model(coin() | {"actions": ["up", "down"]})
    impossible = ("down", "up")
    assert model.invariant({0: {0: 1}}, impossible, {}, True, None)


def test_a_quotient_has_its_value_at_the_point():
    model = checker.Model(GENERIC["model"])
    model.choose_modulus(101, ["3/4"])
    assert model.at_point(model.number(quotient([["2", 0]], [["1", 0], ["1", 1]]))) == Fraction(8, 7)


def test_a_residue_is_below_the_prime():
    model = checker.Model(coin())
    model.choose_modulus(101, [])
    assert model.residue(Fraction(-100, 3)) == 34
