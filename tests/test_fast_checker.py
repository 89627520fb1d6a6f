"""The fast checker's arithmetic against the reference's, on systems that reach each of its methods."""

import gc
import random

import numpy as np
import pytest
from flint import fmpq, nmod_mat
from forgeries import PLAIN, coin, edited, matrix
from forgeries.reading import GENERIC, RIGHT, WRONG, quotient

from exactpsr.certificate import checker, fast
from exactpsr.certificate.fast import invariance, minors, sequences, sparse
from exactpsr.certificate.fast.model import FastModel, Questions
from exactpsr.certificate.fast.sparse import Sparse

PRIME = 1048573


def random_table(chance, shape, density):
    return chance.integers(1, PRIME, shape) * (chance.random(shape) < density)


@pytest.mark.parametrize(
    ("shape", "density"), [((3, 4, 5), 0.5), ((60, 70, 50), 1), ((2, 9000, 30), 1), ((900, 900, 900), 0.01)]
)
def test_products_of_residues(shape, density):
    chance = np.random.default_rng(0)
    left, right = random_table(chance, shape[:2], density), random_table(chance, shape[1:], density)
    left[0], right[:, 0] = PRIME - 2, PRIME - 2  # the largest sum, which must not round
    product = Sparse.of_dense(left, PRIME) @ Sparse.of_dense(right, PRIME)
    expected = sparse.as_scipy(Sparse.of_dense(left, PRIME)) @ right % PRIME
    assert (product.dense(np.int64) == expected).all() and product.values.all()


@pytest.mark.parametrize("blocks", [1, 6])
def test_exact_products(blocks, monkeypatch):
    monkeypatch.setattr(sparse, "_MOST_TERMS", 3000)
    chance, model = random.Random(0), FastModel(PLAIN["model"], Questions())
    left, right = (
        {
            i: {j: fmpq(chance.choice([-1, 1]), 2) for j in range(i // 16 * 16, i // 16 * 16 + 16)}
            for i in range(16 * blocks)
        }
        for _ in range(2)
    )
    assert model.product(left, right) == checker.Model.product(model, left, right)


@pytest.mark.parametrize(("size", "density"), [(1, 1), (40, 1), (150, 1), (450, 0.004), (450, 0.02)])
def test_invertibility_agrees_with_flint(size, density):
    chance = np.random.default_rng(size)
    square = np.triu(random_table(chance, (size, size), density), -2 if density < 0.01 else -size)
    square = chance.permutation(square + np.eye(size, dtype=int)) % PRIME
    dependent, empty = square.copy(), square * (np.arange(size) > 0)
    dependent[-1] = (square[0] - square[size // 2]) % PRIME
    for table in (square, dependent, empty):
        is_invertible = nmod_mat(table.tolist(), PRIME).rank() == size
        assert minors.is_invertible(Sparse.of_dense(table, PRIME)) == is_invertible == (table is square)


@pytest.mark.parametrize("prime", [3, PRIME])
def test_sparse_elimination_keeps_the_nullity(prime):
    chance = np.random.default_rng(prime)
    for size in range(2, 40):
        table = (
            random_table(chance, (size, size), 2 / size) + np.roll(np.eye(size, dtype=int), 1, 0)
        ) % prime
        table[~table.any(axis=1), 0] = 1
        smaller = minors._schur_complement(Sparse.of_dense(table, prime))
        after = nmod_mat(smaller.height, smaller.width, smaller.dense(np.int64).ravel().tolist(), prime)
        assert smaller.height == smaller.width < size
        assert smaller.height - after.rank() == size - nmod_mat(table.tolist(), prime).rank()


def random_system(chance):
    """A signed system in which sums often cancel, with arrivals that are not its states."""
    size, density = chance.randint(2, 9), chance.choice([0.15, 0.3, 0.8])

    def row(width):
        return [chance.choice([1, 1, -1, "1/2"]) if chance.random() < density else 0 for _ in range(width)]

    def dynamics(arrivals):
        emissions = [row(3) for _ in range(arrivals - 1)] + [[1, 0, 0]]
        targets = chance.choices(range(size), k=arrivals)
        moves = matrix(*(row(arrivals) for _ in range(size)))
        return {"transitions": moves, "emissions": matrix(*emissions), "targets": targets}

    return PLAIN["model"] | {
        "states": list(map(str, range(size))),
        "start": list(map(str, row(size))),
        "final": list(map(str, row(size))),
        "dynamics": [dynamics(chance.randint(1, size + 2)) for _ in range(2)],
    }


def random_space(chance, width):
    pivots = chance.sample(range(width), chance.randint(0, width))
    rest = [[c not in pivots and chance.choice([0, 0, 0, 1, -1]) for c in range(width)] for _ in pivots]
    return {"pivots": pivots, "rest": matrix(*rest)}


def answers(model, seed):
    """The model's answers to random questions."""
    chance, found = random.Random(seed), []
    model.choose_modulus(chance.choice([3, PRIME]), [])
    outcomes = model.space(random_space(chance, model.size))
    for seen, states in ((None, None), (checker.transposed(outcomes), list(outcomes))):
        spaces = [
            model.space(random_space(chance, len(model.states if seen is None else states)), states)
            for _ in range(4)
        ]
        for _ in range(8):
            end = ("peek", chance.choice(["up", "down", "done"]))[chance.randint(0, 2) :]
            source, target = chance.choices(spaces, k=2)
            found.append(
                model.invariant(source, end, target, seen is not None or chance.random() < 0.5, seen)
            )
    steps = [f"{action} {observation}" for action in model.actions for observation in model.observations]
    for _ in range(8):
        states = chance.sample(list(model.states), chance.randint(1, min(4, model.size)))
        histories = [
            " ".join([f"[{state}]", *chance.choices(steps, k=chance.random() < 0.2)]) for state in states
        ]
        tests = [" ".join(chance.choices(steps[:4], k=chance.choice([0, 1, 1, 2]))) or "ε" for _ in states]
        found.append(model.independent(model.words(histories, True, True), model.words(tests, False)))
    return found


@pytest.mark.parametrize("in_pieces", [False, True])
def test_questions_get_the_references_answers(in_pieces, monkeypatch):
    if in_pieces:
        for module, limit in (
            (invariance, "_INVARIANCE_BATCH_ENTRIES"),
            (sequences, "_WALK_BATCH_ENTRIES"),
            (minors, "_MINOR_BATCH_ROWS"),
        ):
            monkeypatch.setattr(module, limit, 3)
        monkeypatch.setattr(invariance, "_ARRIVALS_PER_STATE", 1)
        for limit, value in (
            ("_LARGEST_FOR_FLINT", 1),
            ("_SMALLEST_TO_SPLIT", 2),
            ("_WIDE_ROW_ENTRIES", 0),
            ("_CELLS_PER_SPARSE_ENTRY", 1),
        ):
            monkeypatch.setattr(minors, limit, value)
    truths = []
    for seed in range(40):
        record = random_system(random.Random(seed))
        expected, questions = answers(checker.Model(record), seed), Questions()
        answers(FastModel(record, questions), seed)
        assert questions.false_ones() == [number for number, answer in enumerate(expected) if not answer]
        truths += expected[16:]
    assert 20 < sum(truths) < len(truths) - 20


def test_values_are_the_references():
    for seed in range(20):
        record = random_system(random.Random(seed))
        values = []
        for model in (checker.Model(record), FastModel(record, Questions())):
            space = model.space(random_space(random.Random(seed), model.size))
            tests = model.words(["ε", "peek up", "reset up peek up", "peek down reset done"], False)
            walked = {0: model.walk(model.word("peek up reset up", True), True), 1: model.total("reset")}
            matrices = model.outcome_products(space, tests), walked
            cells = {
                (m, i, j): str(x) for m, rows in enumerate(matrices) for i in rows for j, x in rows[i].items()
            }
            values.append((cells, model.steps_after(space)))
        assert values[0] == values[1]


def test_a_text_that_extends_an_earlier_one_means_what_it_would_alone():
    texts = ["ε", "peek up", "reset done", "peek up reset done", "reset done peek up"]
    readings = []
    for model in (checker.Model(PLAIN["model"]), FastModel(PLAIN["model"], Questions())):
        histories, tests = model.words(texts, True), model.words(texts, False)
        vectors = [model.walk(word, True) for word in histories] + [model.walk(word, False) for word in tests]
        endings = [model.ending(history, length) for history in histories for length in range(6)]
        readings.append(([{state: str(x) for state, x in vector.items()} for vector in vectors], endings))
        with pytest.raises(checker.RefusedError, match="not a root"):
            model.word("ε peek up", True)
    assert readings[0] == readings[1]


def test_a_quotient_has_its_value_at_the_point():
    model = FastModel(GENERIC["model"], Questions())
    model.choose_modulus(101, ["3/4"])
    assert model.at_point(model.number(quotient([["2", 0]], [["1", 0], ["1", 1]]))) == fmpq(8, 7)


def test_the_empty_test_follows_a_state_that_the_first_step_cannot():
    model = FastModel(coin(tails=[0, 1]), Questions())
    tails, tests = {1: fmpq(1)}, model.words(["ε", "peek up"], False)
    assert model.outcome_products({7: tails, 8: {}}, tests) == {7: {0: 1}}


def test_the_collector_is_left_as_it_was():
    with pytest.raises(checker.RefusedError):
        fast.check(PLAIN | {"rank": 1})
    assert gc.isenabled()
    with fast.without_collection():
        assert fast.check(PLAIN) and not gc.isenabled()


def test_a_wrong_answer_that_no_rule_acts_on_is_never_an_acceptance(monkeypatch):
    monkeypatch.setattr(checker, "require", lambda *_: None)
    with pytest.raises(AssertionError, match="ignored"):
        fast.check(PLAIN | {"core_tests": ["ε", "ε"]})


@pytest.mark.parametrize("entry", [2, 5])
def test_only_a_factor_of_ones_is_left_out_of_a_product(entry):
    moves = {
        "dynamics/0/transitions": matrix([entry, 0], [0, entry]),
        "dynamics/1/transitions": matrix([entry]),
    }
    model = FastModel(edited(PLAIN["model"], moves), Questions())
    model.choose_modulus(5, [])
    history = model.word("[heads] peek up", True)
    assert model.walk(history, True).get(0) == entry * fmpq(3, 4)
    assert model.walk(history, True, modular=True).get(0, 0) == entry * 3 * pow(4, -1, 5) % 5


def test_the_images_of_two_basis_rows_do_not_offset_each_other():
    questions = Questions()
    model = FastModel(edited(PLAIN["model"], {"dynamics/1/transitions": matrix([1], [-1])}), questions)
    model.invariant({0: {0: 1}, 1: {1: 1}}, ("reset", "done"), {}, True, None)
    assert questions.false_ones() == [0]


def test_batches_hold_each_item_once():
    work = np.array([1, 1, 9, 0, 2, 2, 2])
    assert [item for batch in sparse.batches(work, 4) for item in range(7)[batch]] == list(range(7))


def test_the_totals_of_each_action_alone(monkeypatch):
    monkeypatch.setattr("exactpsr.certificate.fast.model._SUM_BATCH_ENTRIES", 1)
    for record in map(random_system, map(random.Random, range(10))):
        totals = (model.total("reset") for model in (checker.Model(record), FastModel(record, Questions())))
        expected, found = ({state: str(value) for state, value in total.items()} for total in totals)
        assert found == expected


@pytest.mark.parametrize("length", [1, 3])
def test_rows_with_long_denominators(length):
    row, ones = [fmpq(1, 3**200 + i) for i in range(length)], dict.fromkeys(range(3000), fmpq(1))
    product = Sparse.of_vectors([dict(enumerate(row))], length) @ Sparse.of_vectors([ones] * length, 3000)
    assert product.as_matrix([0]) == {0: dict.fromkeys(ones, sum(row))}


def test_a_rational_less_a_function():
    model = FastModel(GENERIC["model"], Questions())
    assert not (1 - model.number(RIGHT)) - model.number(WRONG)
