"""Models whose observations name classes of states, as large ones do."""

import json
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import exactpsr
from exactpsr import LimitError, System, analyze, limits
from exactpsr.algebra import closure, echelon, elimination, lifting, matrices, modular, operators
from exactpsr.model import psr, sparse_rule
from exactpsr.report.analyses import analysis_lines, analysis_record
from exactpsr.report.landmarks import landmarks_record
from exactpsr.structure import certificates, sequence_space, suffix_spans

AS_IF_LARGE = {
    matrices: {"_ALWAYS_DENSE": 8, "_SPARSE_SHARE": 0.4, "_BATCH_ENTRIES": 90},
    modular: {"_MANY_TERMS": 30, "_TERMS_PER_ENTRY": 1, "_LEAST_BLOCK_ENTRIES": 4},
    elimination: {"_LEAF_ROWS": 3, "_TINY_WORK": 40, "_ALWAYS_DENSE_ENTRIES": 9, "_DENSE_SHARE": 0.5},
    echelon: {
        "_INSERTED_ROWS": 20,
        "_INSERTED_ENTRIES": 60,
        "_LARGE_WIDTH": 4,
        "_WIDE_ROW": 6,
        "_MOST_WIDE_ROWS": 5,
    },
    operators: {"_TINY_ENTRIES": 0},
    closure: {"MAX_STORED_ENTRIES": 100, "_MIN_SCREENED": 4},
    lifting: {"_SMALL_ENTRIES": 20, "_FEW_COLUMNS": 0},
    sequence_space: {"_MIN_ONE_STEP_RANK": 2},
    suffix_spans: {
        "_MIN_BATCH_TO_LOAD_SCIPY": 2,
        "SMALL_SPAN_ENTRIES": 40,
        "_MIN_TWIN_RANK": 4,
    },
    certificates: {"_MOST_SPELLED": 0},
    psr: {"_ALWAYS_SOLVED_WHOLE": 0},
}


def classes(seed, count=7, actions=3):
    """Each class has its own observation and actions. Any other action stays put and shows the last one."""
    chance = random.Random(seed)
    owner = [label for label in range(count) for _ in range(chance.randint(1, 5))]
    chance.shuffle(owner)
    size = len(owner)
    steps = np.full((actions, count + 1, size, size), Fraction(0))
    for action in range(actions):
        for label in range(count):
            ends = chance.sample(range(count), 2) if chance.random() < 0.7 else []
            targets = [state for state in range(size) if owner[state] in ends]
            for state in (state for state in range(size) if owner[state] == label):
                if not targets:
                    steps[action, count, state, state] = 1
                for weight in chance.choice([[4], [1, 3], [2, 1, 1]]) if targets else ():
                    target = chance.choice(targets)
                    steps[action, owner[target], state, target] += Fraction(weight, 4)
    return System.from_operators([1] + [0] * (size - 1), steps.tolist(), [1] * size)


def results(system, seed):
    found = [analysis_record(analyze(system, memory)) for memory in (1, 2 + seed % 2)]
    tests = [history[-2:] for history in analyze(system).core_histories]
    return (
        found,
        landmarks_record(exactpsr.landmarks(system, 2)),
        exactpsr.verify(system, system).verdict,
        [exactpsr.equations(system, [test]) for test in tests[-3:]],
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_methods_for_large_models_give_the_same_results(seed, monkeypatch):
    system = classes(seed)
    expected = results(system, seed)
    for module, settings in AS_IF_LARGE.items():
        for name, value in settings.items():
            monkeypatch.setattr(module, name, value)
    assert results(system, seed) == expected


@pytest.mark.parametrize("memory", [0, 1, 2])
@pytest.mark.parametrize("seed", range(2))
def test_the_sparse_rule_exports_the_same_file(seed, memory, monkeypatch, tmp_path):
    system = classes(seed)
    exactpsr.export(system, tmp_path / "dense.json", memory)
    # The file has fewer entries than that, but the limit would refuse to solve for the zeros too.
    monkeypatch.setattr(limits, "COEFFICIENTS", analyze(system, memory).mpsr_parameters - 1)
    monkeypatch.setattr(sparse_rule, "_MAX_OUTCOME_SHARE", 1)
    exactpsr.export(system, tmp_path / "sparse.json", memory)
    assert (tmp_path / "sparse.json").read_text() == (tmp_path / "dense.json").read_text()
    assert exactpsr.verify(system, tmp_path / "sparse.json").verdict == "verified"


def test_a_coefficient_that_the_prime_divides_is_not_lost(monkeypatch):
    monkeypatch.setattr(psr, "_ALWAYS_SOLVED_WHOLE", 0)
    found = analyze("cheese", memory=0).decomposition.psr
    memory, test = found.find(None), found.alphabet.word("north NW south EW")
    (expected,) = replace(found, guess_terms=None).weights(memory, [test])
    needed, rows = found.guess_terms(memory, [test], found.blocks[memory].tests)
    assert needed == sorted(expected) and 0 < 2 * len(needed) < 11
    for guess in ((needed, rows), ([], [])):
        assert replace(found, guess_terms=lambda *_, g=guess: g).weights(memory, [test]) == [expected]


def test_sequences_too_long_to_spell_out_stay_in_a_tree(monkeypatch):
    expected = analyze("cheese")
    histories, record = expected.core_histories, analysis_record(expected)
    monkeypatch.setattr(limits, "BASIS_STEPS", 5)
    monkeypatch.setattr(limits, "SEQUENCE_CHARACTERS", limits.Limit(5, limits.SEQUENCE_CHARACTERS.advice))
    found = analyze("cheese")
    assert not isinstance(found.core_histories, list)
    assert found.core_histories == histories
    assert found.core_histories[-2:] == histories[-2:]
    short = json.loads(json.dumps(analysis_record(found)))

    def spelled(name, side):
        if isinstance(name, str):
            return [] if name == "ε" else [name]
        rest, step = spelled(short[side]["parents"][name], side), short[side]["steps"][name]
        return [*rest, step] if side == "histories" else [step, *rest]

    for side in ("tests", "histories"):
        for ours, theirs in zip([short, *short["memories"]], [record, *record["memories"]], strict=True):
            assert [" ".join(spelled(name, side)) or "ε" for name in ours[f"core_{side}"]] == theirs[
                f"core_{side}"
            ]
    with pytest.raises(LimitError, match="--json gives them as a tree"):
        analysis_lines(found, full=True)
