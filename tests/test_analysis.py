import csv
import itertools
import pickle
import random

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from reference import Pomdp, chain, exact, indices, pomdps, rank
from sympy import Rational

import exactpsr
from exactpsr import System, analyze
from exactpsr.algebra import lifting
from exactpsr.algebra.modular import primes
from exactpsr.builders.candidates import as_candidate
from exactpsr.structure import sequence_space

PAPER = {
    "tiger": (2, [2, 2], 36, 72),
    "paint": (2, [2, 2], 48, 96),
    "cheese": (11, [1, 1, 1, 1, 2, 2, 3], 3696, 792),
    "network": (7, [4, 6], 448, 480),
    "bridge": (5, [2, 2, 4, 4, 5], 1800, 4488),
    "shuttle": (7, [1, 1, 2, 2, 4], 840, 450),
    "4x3": (10, [1, 1, 1, 1, 3, 4], 2640, 748),
    "float-reset": (5, [1, 5], 120, 96),
}


def memory_ranks(analysis):
    return sorted(memory.rank for memory in analysis.memories)


@pytest.mark.parametrize("name", PAPER)
def test_table_1(name):
    found = analyze(name)
    assert (found.rank, memory_ranks(found), found.psr_parameters, found.mpsr_parameters) == PAPER[name]


@pytest.mark.parametrize("share", range(4))
def test_real_files_have_their_listed_ranks(data, share):
    with (data / "answers.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["rank"] != "refused"]
    for row in rows[share::4]:
        found = analyze(data / row["file"], memory=int(row["memory_ranks"] != "-"))
        assert (found.rank, found.any_start_rank) == (int(row["rank"]), int(row["any_start_rank"])), row[
            "file"
        ]
        assert row["memory_ranks"] in ("-", ",".join(map(str, memory_ranks(found)))), row["file"]


@given(pomdps(4))
def test_ranks_and_core_tests_are_those_of_the_dynamics_matrix(pomdp):
    found = analyze(pomdp.system, memory=0)
    histories = pomdp.histories(len(pomdp.start) - 1)
    matrix = exact(pomdp.rows(histories))
    assert found.any_start_rank == rank(pomdp.all_outcomes)
    assert list(map(indices, found.core_tests)) == [pomdp.tests[i] for i in matrix.rref()[1]]
    assert list(map(indices, found.core_histories)) == [histories[i] for i in matrix.transpose().rref()[1]]
    assert analyze(pomdp.system, memory=0, any_start=True).rank == found.any_start_rank


@given(pomdps(), st.integers(1, 3))
def test_memories_have_the_ranks_of_their_rows(pomdp, length):
    found, ranks = analyze(pomdp.system, memory=length), pomdp.suffix_ranks(length)
    assert {memory.memory: memory.rank for memory in found.memories} == ranks
    for memory in found.memories:
        minor = pomdp.rows(list(map(indices, memory.core_histories)), list(map(indices, memory.core_tests)))
        assert rank(minor) == memory.rank
    following = (
        (size, " ".join([*name.split(), str(a), str(o)][-length:]))
        for name, size in ranks.items()
        for a, o in pomdp.operators
    )
    assert found.mpsr_parameters == sum(size * (ranks.get(name, 0) + 1) for size, name in following)


@given(pomdps(), st.integers(1, 2))
def test_lemmas_1_to_3(pomdp, length):
    found = analyze(pomdp.system, memory=length)
    assert all(set(memory.core_tests) <= set(found.core_tests) for memory in found.memories)
    assert found.mpsr_parameters <= len(found.memories) * found.psr_parameters
    for memory in found.memories:
        suffix = list(map(int, memory.memory.split()))
        histories = [h for h in pomdp.histories(3) if list(itertools.chain(*h))[-length:] == suffix]
        rows = {tuple(pomdp.predict(indices(test), h) for test in found.core_tests) for h in histories}
        assert memory.landmark == (len(rows) == 1) == (len(memory.core_tests) == 1)
        if memory.landmark:
            assert rows == {tuple(memory.predictions.values())}


def relabelled(pomdp, origins, shares):
    """State `i` behaves as `origins[i]`, and gets the share `shares[i]` of what reaches that."""
    pairs = list(zip(origins, shares, strict=True))
    T = [[[table[s][t] * share for t, share in pairs] for s in origins] for table in pomdp.T]
    O = [[[table[s][t] for t in origins] for s in origins] for table in pomdp.O]
    return Pomdp(T, O, [pomdp.start[t] * share for t, share in pairs])


@given(pomdps(), st.randoms(use_true_random=False))
def test_rank_survives_splitting_permuting_and_unreachable_states(pomdp, chance):
    size, before = len(pomdp.start), analyze(pomdp.system)
    split = relabelled(pomdp, [*range(size), 0], [Rational(1, 3), *[1] * (size - 1), Rational(2, 3)])
    padded = relabelled(pomdp, [*range(size), 0], [*[1] * size, 0])
    padded.O[0][size] = [[Rational(1, 7), Rational(6, 7)]] * (size + 1)
    for other in (split, relabelled(pomdp, chance.sample(range(size), size), [1] * size), padded):
        after = analyze(other.system)
        assert (after.core_tests, memory_ranks(after)) == (before.core_tests, memory_ranks(before))
        assert exactpsr.verify(pomdp.system, other.system)


def coins(*biases, start=None):
    size = len(biases)
    return System.from_arrays([sympy.eye(size).tolist()], [[[1 - bias, bias] for bias in biases]], start)


def test_states_that_differ_by_1e_40():
    half = Rational(1, 2)
    assert analyze(coins(half, half + Rational(1, 10**40))).rank == 2
    assert analyze(coins(half, half)).rank == 1


@pytest.mark.parametrize("count", [1, 5, 300])
def test_entries_built_from_the_engines_own_primes(count):
    product, half = sympy.prod(itertools.islice(primes(), count)), Rational(1, 2)
    for gap in (Rational(1, product), Rational(product, 10 ** (7 * count))):
        found = analyze(coins(half, half + gap))
        assert (found.rank, memory_ranks(found)) == (2, [2, 2])
        assert found.certificate["evidence"]["prime"] != next(primes())
        assert exactpsr.verify(coins(half), coins(half + gap)).witness.claimed == half - gap


def with_mixtures(size, mixtures, digits):
    """A random model with extra states that each act as a long-digit mixture of the first two."""
    chance, total = random.Random(size), size + mixtures

    def row(width, filled):
        weights = dict.fromkeys(range(width), 0) | {i: chance.randint(1, 9) for i in filled}
        return [Rational(weight, sum(weights.values())) for weight in weights.values()]

    T = [[row(total, {(s + a + 1) % size, chance.randrange(total)}) for s in range(size)] for a in range(2)]
    for _ in range(mixtures):
        share = Rational(chance.randrange(10**digits), 10**digits + 1)
        for table in T:
            table.append([share * x + (1 - share) * y for x, y in zip(*table[:2], strict=True)])
    return System.from_arrays(T, [[row(3, range(3)) for _ in range(total)]] * 2)


@pytest.mark.parametrize(("size", "digits"), [(4, 300), (4, 5000), (110, 8), (110, 120)])
def test_echelon_bases_with_long_entries(size, digits):
    found = analyze(with_mixtures(size, 2, digits), memory=0)
    assert found.rank == size
    assert max(map(len, found.certificate["evidence"]["outcome_space"]["rest"]["numbers"])) > digits


def test_a_large_basis_with_short_entries_is_lifted_by_remainders(monkeypatch):
    monkeypatch.delattr(lifting.Subspace, "spanned_by")
    monkeypatch.setattr(sequence_space, "_MAX_ONE_STEP_WIDTH", 0)
    assert analyze(with_mixtures(110, 2, 8), memory=0).rank == 110


def test_a_space_that_one_step_spans_is_lifted_without_walking_the_tests():
    found = analyze(with_mixtures(20, 2, 8), memory=0)
    assert found.rank == 20
    assert len(found.decomposition.spaces.tests._vectors) == 1


def test_a_difference_that_first_shows_after_200_steps():
    assert analyze(chain(201), memory=0).rank == 201
    assert analyze(chain(201, 0), memory=0).rank == 1
    assert len(exactpsr.verify(chain(201), chain(201, Rational(1, 3))).witness) == 201


def test_observations_that_share_an_elimination_keep_their_own_histories():
    system = with_mixtures(30, 0, 1)
    for length in (1, 2, 3):
        for memory in analyze(system, memory=length).memories:
            assert all(str(history).endswith(memory.memory) for history in memory.core_histories)


@pytest.mark.parametrize("name", ["cheese", "float-reset-p", "soccer"])
def test_results_can_go_to_another_process(name):
    found, landmarks = pickle.loads(pickle.dumps((analyze(name, "auto"), exactpsr.landmarks(name))))
    assert str(found) == str(analyze(name, "auto"))
    assert landmarks[0].predictions == exactpsr.landmarks(name)[0].predictions


def test_reserved_words_as_names():
    system = System.from_arrays(
        **dict(exactpsr.load("float-reset").to_arrays()) | {"observations": ["ε", "(start)"]}
    )
    assert [memory.memory for memory in analyze(system).memories] == ["ε'", "(start)'"]
    assert exactpsr.verify(system, core="ε", at="(start)'")
    assert system.predict([("float", "ε")]) == system.predict("float ε'") == 1


def test_a_signed_model_that_is_no_process_is_refused():
    operators = [[[[1, 0, 0], [0, 1, 0], [0, 0, 0]], [[0, 1, -1], [0, 0, 0], [0, 0, 1]]]]
    signed = as_candidate(
        {"initial": [Rational(1), 0, 0], "operators": np.array(operators, object), "final": [1, 1, 1]}
    )
    with pytest.raises(exactpsr.ModelError, match="not a process"):
        analyze(signed)


def test_the_two_ranks_can_differ():
    system = coins(Rational(1, 2), Rational(1, 3), Rational(1, 5), start=[Rational(1, 2), Rational(1, 2), 0])
    found, free = analyze(system), analyze(system, any_start=True)
    assert (found.rank, found.any_start_rank, free.rank) == (2, 3, 3)
    assert [str(history) for history in free.core_histories] == ["[0]", "[1]", "[2]"]
    assert system.predict("0 1", str(free.core_histories[2])) == Rational(1, 5)


def test_start_up_memories_are_listed_apart():
    found = analyze("tiger", memory=3)
    assert [memory.memory for memory in found.startup_memories[:2]] == [
        "(start)",
        "(start) listen tiger-left",
    ]
    assert (len(found.memories), len(found.startup_memories)) == (12, 7)


@pytest.mark.parametrize(
    ("file", "error"),
    {
        "4x3.95.POMDP": "1",
        "heavenhell.pomdp": "1",
        "iff.POMDP": "685/14",
        "line4-2goals.POMDP": "3/5",
        "loadunload.pomdp": "1/2",
        "paint.95.POMDP": "4/3",
        "parr95.95.POMDP": "1",
        "stand-tiger.95.POMDP": "65",
    }.items(),
)
def test_baisero_and_amatos_reward_errors(data, file, error):
    found = analyze(data / "corpus" / file, memory=0, rewards=True)
    assert found.reward_error == Rational(error)
    assert found.reward_rank > found.any_start_rank


@given(pomdps(4), st.data())
def test_reward_error_is_that_of_the_pseudoinverse(pomdp, data):
    size = len(pomdp.start)
    rewards = [data.draw(st.lists(st.integers(-3, 3), min_size=size, max_size=size)) for _ in pomdp.T]
    found = analyze(System.from_arrays(pomdp.T, pomdp.O, pomdp.start, rewards=rewards), 0, rewards=True)
    U, R = (
        sympy.Matrix.hstack(*sympy.Matrix(pomdp.all_outcomes).columnspace()),
        sympy.Matrix(rewards).T,
    )
    assert found.reward_error == max(map(abs, R - U * (U.T * U).inv() * U.T * R))
    assert (found.reward_error == 0) == (found.reward_rank == found.any_start_rank)


@given(pomdps())
def test_matrix_and_predict_agree_with_the_definition(pomdp):
    corner, histories = exactpsr.matrix(pomdp.system, 2), pomdp.histories(2)
    assert list(map(indices, corner.histories)) == histories
    assert corner.entries.tolist() == [[pomdp.predict(t, h) for t in pomdp.words(2)] for h in histories]
    assert exactpsr.predict(pomdp.system, corner.tests[-1], histories[-1]) == corner[-1, -1]
    last = histories[-1][-1][1]
    rows = exactpsr.matrix(pomdp.system, 2, at=str(last)).histories
    assert list(map(indices, rows)) == [h for h in histories[1:] if h[-1][1] == last]


def test_an_impossible_history_is_a_clear_error():
    with pytest.raises(exactpsr.ImpossibleHistoryError, match="step 2, float 1, cannot happen"):
        exactpsr.predict("float-reset", "reset 1", "float 0 float 1")
