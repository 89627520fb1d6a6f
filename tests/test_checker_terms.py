"""The terms, limits and words within the checker's rules, which one forgery for each rule leaves open."""

import json
import math
import random
from fractions import Fraction

import numpy as np
import pytest
from forgeries import MEMORIES, PLAIN, TRUE, coin, edited, matrix, memory, space
from forgeries.distances import NEAR as NEAR_CANDIDATE
from forgeries.equivalences import DIFFERENT, SAME, SWAPPED
from forgeries.further_claims import LANDMARKS, claiming
from forgeries.reading import GENERIC
from forgeries.rounding import AFTER_DONE, BY_COEFFICIENTS, NEAR, ONE_STATE, ROUNDING
from forgeries.values import ALWAYS, SIGNED, SIGNED_IF_BOUNDED, TOTAL_BOUNDS, TWICE, wandering
from forgeries.windows import GENEROUS, NEVER, NOTHING, ONE_STEP, turning

from exactpsr import System, analyze, check, landmarks
from exactpsr.certificate import checker


def judged(certificate):
    """What both checkers say of a certificate that has been through a file."""
    certificate = json.loads(json.dumps(certificate))
    result = check(certificate)
    assert result == check(certificate, reference=True)
    return result


def renamed(certificate, **names):
    text = json.dumps(certificate, ensure_ascii=False)
    for old, new in names.items():
        text = text.replace(old, new)
    return json.loads(text)


def equation(base, memory, left, right, witness=None):
    verdict = "refuted" if witness else "verified"
    return claiming(
        base, "equation", {"memory": memory, "left": left, "right": right, "verdict": verdict}, witness
    )


def near(base, terms, tolerance):
    claim = {"left": terms, "right": {}, "tolerance": tolerance}
    changes = {f"near_equation/{key}": part for key, part in claim.items()}
    return edited(base, changes | {"evidence/near_equation/remainder": terms})


# A coin with a third state, `edge`, that falls on heads and that nothing leads to. `flip` turns tails up.
EDGE = coin() | {
    "states": ["heads", "tails", "edge"],
    "actions": ["peek", "reset", "flip"],
    "start": ["1/2", "1/2", "0"],
    "final": ["1", "1", "1"],
    "dynamics": [
        coin()["dynamics"][0] | {"transitions": matrix([1, 0], [0, 1], [1, 0])},
        *(turning(side) | {"transitions": matrix([1], [1], [1])} for side in (0, 1)),
    ],
}
# The coin that starts on heads never shows tails, unless it may start anywhere.
AT_HEADS = edited(
    near(NEAR, {"peek up": "1", "ε": "-3/4"}, "0"),
    {
        "model/start": ["1", "0"],
        "any_start": True,
        "core_histories": ["[heads]", "[tails]"],
        "memories/0/core_histories": ["[heads]", "[tails]"],
    },
)
WITHOUT_DOWN = edited(
    ONE_STEP,
    {
        "without": "down",
        "evidence/predictive_states/next": [{"peek up": 1, "reset done": 1, "flip done": 2}] * 3,
    },
)
PAID_STATE = claiming(
    edited(ONE_STATE, {"model/rewards": [["5"], ["5"]]}),
    "rewards",
    1,
    {"space": space([0]), "histories": ["ε"], "tests": ["ε"]},
    key="reward_rank",
)
NO_WINDOW = edited(NOTHING, {"model": ONE_STATE["model"], "evidence/outcome_space": space([0])})
NO_LANDMARKS = edited(LANDMARKS, {"landmarks": {"length": 0, "suffixes": []}})

ACCEPTED = {
    "a test's steps in their order": equation(PLAIN, "ε", {"reset done peek up": "1"}, {"ε": "3/4"}),
    "a witness's steps in their order": equation(MEMORIES, "done", {"ε": "1"}, {}, "peek down reset done"),
    "a near test's steps in their order": near(NEAR, {"reset done peek up": "1", "ε": "-3/4"}, "0"),
    "a loop's histories in their order, and states that only lead into it": edited(
        NEVER, {"model": EDGE, "evidence/minor/histories": ["reset done", "reset done flip done"]}
    ),
    "the predictive states' tests in their order": edited(
        ONE_STEP, {"evidence/predictive_states/tests": ["peek up flip done"]}
    ),
    "an action with the name of the observation that is left out": renamed(WITHOUT_DOWN, reset="down"),
    "a memory that sorts after ε": renamed(AFTER_DONE, done="ω"),
    "coefficients that just reach the tolerance": near(
        BY_COEFFICIENTS, {"peek up": "1", "peek down": "-1"}, "1"
    ),
    "a constant that offsets a coefficient": near(BY_COEFFICIENTS, {"peek up": "-1", "ε": "1/2"}, "1/2"),
    "a second copy of the history space": edited(
        PLAIN, {"evidence/spaces": [space([0, 1])] * 2, "evidence/memory_spaces/ε": 1}
    ),
    "64 parameters": edited(
        PLAIN, {"model/parameters": list(map(str, range(64))), "evidence/point": ["1"] * 64}
    ),
    "a point of 20 characters": edited(GENERIC, {"evidence/point": ["3" * 20]}),
    "landmarks of length 0": NO_LANDMARKS,
    "the one landmark of a model of rank 1": claiming(
        ONE_STATE, "landmarks", {"length": 64, "suffixes": [{"suffix": "ε", "predictions": [["ε", "1"]]}]}, {}
    ),
    "the last step in a tree": edited(PLAIN, {"histories/steps/1": 5}),
    "a constant and a coefficient of opposite signs": near(
        BY_COEFFICIENTS, {"peek up": "-1/2", "ε": "1/4"}, "1/4"
    ),
    "a distance at the horizon 0": NEAR_CANDIDATE | {"horizon": 0},
    "a window within rounding": ROUNDING | {"rank": None, "reduced": NO_WINDOW},
    "10,000 bits": edited(SIGNED, {"evidence/convergence/bits": 10_000}),
}
REFUSED = {
    "a state listed twice": ("names", edited(PLAIN, {"model/states": ["heads", "heads"]})),
    "no action": ("names", edited(PLAIN, {"model/actions": [], "model/dynamics": []})),
    "an action for an observation": ("declared", edited(PLAIN, {"core_tests/1": "peek reset"})),
    "an observation for an action": ("declared", edited(PLAIN, {"core_tests/1": "up down"})),
    "a start-up memory among the others": (
        "memory-list",
        edited(MEMORIES, {"memories/0/memory": "(start) peek up"}),
    ),
    "a state past those of both models": ("index-range", edited(SAME, {"evidence/space/pivots": [0, 4]})),
    "landmarks of length 65": ("landmark-length", edited(NO_LANDMARKS, {"landmarks/length": 65})),
    "the index −1": ("index-range", edited(PLAIN, {"evidence/history_space": -1})),
    "the prime 2": ("prime-range", edited(PLAIN, {"evidence/prime": 2})),
    "a root in other brackets": ("root", edited(PLAIN, {"core_histories/0": "(heads]"})),
    "a memory length of −1": ("memory-length", PLAIN | {"scheme": -1}),
    "a memory length of 64, which is in range": ("memory-histories", PLAIN | {"scheme": 64}),
    "a memory that cannot occur": ("memory-count", PLAIN | {"memories": [memory("up"), *PLAIN["memories"]]}),
    "a candidate with parameters": ("same-steps", edited(NEAR_CANDIDATE, {"candidate/parameters": ["p"]})),
    "a positive coefficient that a negative one does not offset": (
        "near-coefficients",
        near(BY_COEFFICIENTS, {"peek up": "3/4", "peek down": "-1/2"}, "1/2"),
    ),
    "a negative coefficient that a positive one does not offset": (
        "near-coefficients",
        near(BY_COEFFICIENTS, {"peek up": "-3/4", "peek down": "1/2"}, "1/2"),
    ),
    "a loop that forgets": ("told-apart", NEVER | {"loop": "reset done"}),
    "a loop whose last step leaves its first states": (
        "loop-states",
        edited(
            NEVER | {"model": EDGE, "loop": "peek up flip done"},
            {"evidence/minor/histories": ["reset done"] * 2, "evidence/minor/states": [[0], [0, 1]]},
        ),
    ),
    "an action with no entry in next": ("shape", edited(TWICE, {"controller/0/next": []})),
    "a slightly negative weight": ("residuals", edited(TOTAL_BOUNDS, {"evidence/weights": ["-1/2", "5/2"]})),
    "a minor as the evidence for a total": (
        "converges",
        edited(SIGNED_IF_BOUNDED | {"discount": "1"}, {"model/rewards/1": ["0", "0"]}),
    ),
    "a negative number of squarings": ("squarings", edited(SIGNED, {"evidence/convergence/squarings": -1})),
    "10,001 bits": ("squarings", edited(SIGNED, {"evidence/convergence/bits": 10_001})),
    "a small negative discount": ("discount", TWICE | {"discount": "-1/2", "value": "1/2"}),
    "a horizon past a million": ("discount", TWICE | {"horizon": 10**6 + 1}),
    "a positive coefficient past the tolerance": (
        "near-coefficients",
        near(BY_COEFFICIENTS, {"peek up": "1/2"}, "1/4"),
    ),
    "a negative one": ("near-coefficients", near(BY_COEFFICIENTS, {"peek up": "-1/2"}, "1/4")),
    "a negative constant": ("near-coefficients", near(BY_COEFFICIENTS, {"ε": "-1/2"}, "1/4")),
    "a state that only another start reaches": ("near-states", AT_HEADS),
    "an ending after those that are passed over": ("near-states", near(AFTER_DONE, {"peek up": "1"}, "1/2")),
    "a loop with evidence of settling": (
        "length-or-loop",
        edited(NEVER, {"evidence/settling": ONE_STEP["evidence"]["settling"]}),
    ),
    "a wide space that settles in no steps": (
        "settles",
        edited(
            GENEROUS,
            {
                "without": "up",
                "model/dynamics/0/emissions": matrix([1], [1]),
                "model/dynamics/1/emissions": matrix([1]),
                "model/dynamics/2/emissions": matrix([1]),
                "evidence/settling/steps": [0, 0, 0],
            },
        ),
    ),
}
WORDS = [
    (ALWAYS, "the value of the file's controller from node 0 is 2, at the discount 1/2"),
    (TWICE, "the value of the file's controller from node 0 is 3/2, at the discount 1/2 and horizon 2"),
    (
        edited(TWICE, {"controller/0/next": [{}], "value": "1"}),
        "the value of the file's controller from node 0 is 1, at the discount 1/2 and horizon 2, "
        "if rewards end where it has no next node",
    ),
    (TOTAL_BOUNDS, "the value of the file's controller from node 0 is from -3 to -147/50, at the discount 1"),
    (SAME, "the two models are the same in their observations"),
    (DIFFERENT, "the two models differ in their observations"),
    (
        SWAPPED,
        "the two models are the same in their observations, "
        "with actions and observations matched in the listed orders",
    ),
    (ONE_STEP, "a shortest window that suffices of length 2; predictive states: 3"),
    (
        WITHOUT_DOWN,
        "a shortest window that suffices of length 2; predictive states: 3; "
        "histories with the observation down are left out",
    ),
    (
        ROUNDING | {"reduced": PAID_STATE},
        "rank 2 as written; the model is within 21/1000 up to horizon 10 of a linear system with rank 1, "
        "any-start rank 1; rank 1 with rewards; that distance does not cover the linear system's rewards",
    ),
]


@pytest.mark.parametrize("case", ACCEPTED)
def test_a_true_claim_at_the_edge_of_a_rule_is_accepted(case):
    assert judged(ACCEPTED[case])


@pytest.mark.parametrize("case", REFUSED)
def test_a_fault_in_one_term_of_a_rule_is_refused(case):
    rule, certificate = REFUSED[case]
    assert judged(certificate).rule == rule


@pytest.mark.parametrize(("certificate", "words"), WORDS)
def test_a_verdict_says_what_is_proved_and_no_more(certificate, words):
    assert judged(certificate).summary == words


def test_actions_and_observations_may_share_their_names():
    for certificate in TRUE:
        assert judged(renamed(certificate, peek="up", reset="done"))


def test_the_walk_over_suffixes_passes_impossible_ones_and_those_of_high_rank():
    # The first observation cannot occur, the second has rank 3, and only the last is a landmark.
    O = [[0, "1/2", "1/4", "1/4"], [0, "1/3", "2/3", 0], [0, "1/5", "4/5", 0], [0, 0, 1, 0]]
    certificate = landmarks(System.from_arrays([np.eye(4)], [O], ["1/4"] * 4), 1).certificate
    certificate["evidence"]["suffix_spaces"].pop("1", None)
    assert judged(certificate).summary.endswith("up to length 1: 1")


def test_a_horizon_may_be_a_million():
    assert checker.PairChain(TWICE | {"horizon": 10**6}, checker.Model(TWICE["model"]), [0, 0], [0, 1])


def test_each_start_up_memory_that_can_occur_must_be_listed():
    certificate = analyze("tiger", 3).certificate
    for record in certificate["startup_memories"]:
        spaces = certificate["evidence"]["memory_spaces"]
        others = {
            "startup_memories": [other for other in certificate["startup_memories"] if other is not record],
            "evidence/memory_spaces": {name: spaces[name] for name in spaces.keys() - {record["memory"]}},
        }
        assert judged(edited(certificate, others)).rule == "cover"
    # At the length 2 no start-up memory has a step, so nothing need bound the start's extensions.
    certificate = analyze("tiger", 2).certificate
    certificate["evidence"]["suffix_spaces"].pop("(start)", None)
    assert judged(certificate)


@pytest.mark.parametrize("discount", ["9/10", "7/10", "11/20", "4/5"])
def test_the_rule_on_powers_is_that_of_the_specification(discount):
    step, outcomes = Fraction(discount) * np.array([[1, 0], [2, -1]], object), set()
    for squarings, bits in np.ndindex(7, 22):
        unit, error = 2**bits, 2
        power = step * unit // 1
        for _ in range(squarings):
            error = error * (2 * abs(power).sum(axis=1).max() + error) // unit + 1 + 2
            power = power @ power // unit
        holds = abs(power).sum(axis=1).max() + error < unit
        evidence = {"squarings": squarings, "bits": bits}
        result = judged(wandering([[1, 0], [2, -1]], ["0", "0"], "0", ["0", "0"], discount, evidence))
        assert result.rule == (None if holds else "powers")
        outcomes.add(result.rule)
    assert len(outcomes) == 2


@pytest.mark.parametrize("seed", range(4))
def test_the_error_of_a_step_is_that_of_the_specification(seed):
    chance, grid = random.Random(seed), 2**128

    def rows(height, width):
        weights = np.array([[Fraction(chance.randint(1, 9)) for _ in range(width)] for _ in range(height)])
        return weights / weights.sum(axis=1, keepdims=True)

    def model(T, O):
        dynamics = {"transitions": matrix(*T), "emissions": matrix(*O), "targets": list(range(len(T)))}
        sized = {"states": list("abc")[: len(T)], "start": ["1"] * len(T), "final": ["1"] * len(T)}
        return checker.Model(coin() | sized | {"actions": ["go"], "dynamics": [dynamics]})

    (T, O), (small_T, small_O), W, V = (
        (rows(3, 3), rows(3, 3)),
        (rows(2, 2), rows(2, 3)),
        rows(3, 2) * 2,  # rows that summed to 1 would make W look like f
        rows(2, 3),
    )
    rounded = np.vectorize(lambda x: Fraction(math.floor(x * grid), grid))
    G = [rounded(T) * rounded(O)[:, o] for o in range(3)]
    drift = sum(abs((W @ (small_T * small_O[:, o]) - G[o] @ W) @ V).sum(axis=1) for o in range(3))
    embedding, placement = ({i: dict(enumerate(row)) for i, row in enumerate(table)} for table in (W, V))
    found = checker.step_error(model(T, O), model(small_T, small_O), embedding, placement, {0, 1, 2})
    assert found == max(drift + 1 - sum(G).sum(axis=1))


def test_equal_models_in_halves_and_quarters_are_at_the_distance_zero():
    identity = {0: {0: 1}, 1: {1: 1}}
    assert checker.step_error(checker.Model(coin()), checker.Model(coin()), identity, identity, {0, 1}) == 0


def test_the_exit_statuses(tmp_path):
    for status, certificate in enumerate([PLAIN, PLAIN | {"rank": 1}, PLAIN | {"version": 9}]):
        (tmp_path / "proof.json").write_text(json.dumps(certificate))
        assert checker.main([str(tmp_path / "proof.json")])[1] == status
    assert checker.main([str(tmp_path / "missing.json")])[1] == 2
