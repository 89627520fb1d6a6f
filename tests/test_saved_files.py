"""The files in version_2/ were written by the first release with format version 2. They must always open."""

from pathlib import Path

import pytest
from sympy import Rational, Symbol

from exactpsr import FloatModel, analyze, check, load, value, verify
from exactpsr.certificate import checker

SAVED = Path(__file__).parent / "version_2"
LISTEN_ONCE = [("listen", [2, 1]), ("open-left", 0), ("open-right", 0)]
# For each certificate, words of its verdict and its proviso.
VERDICTS = {
    "analysis": ("rank 2, any-start rank 2; memories: 6, landmarks: 4", None),
    "core-set": ("is a core set", None),
    "distance": ("is at most 1/1000000", None),
    "distance-refuted": ("is more than 1/1000", None),
    "equation": ("= 1/2 Pr(ε) is false", None),
    "equivalence": ("are the same in their observations and expected rewards", None),
    "landmarks": ("shortest landmarks up to length 4: 4", None),
    "near-equation": ("within 351/1000 at every history", None),
    "near-equation-psr": ("within 1/2 at every history", checker.IF_PROBABILITIES),
    "parameters": ("generic rank 2", None),
    "rewards": ("rank 2 with rewards", None),
    "rounding": ("of a linear system with rank 2", None),
    "value": ("is -2870/39", None),
    "value-divergent": ("is -2", checker.IF_BOUNDED),
    "value-horizon": ("is -3231/400", None),
    "value-parameters": ("is that in the file", checker.IF_POMDP),
    "value-psr": ("is -2870/39", checker.IF_BOUNDED),
    "value-psr-parameters": ("is that in the file", checker.IF_BOUNDED),
}


@pytest.mark.parametrize("file", sorted(SAVED.glob("proof-*")), ids=lambda file: file.name)
def test_both_checkers_say_what_a_saved_certificate_proves(file):
    words, proviso = VERDICTS[file.stem.removeprefix("proof-")]
    result = check(file)
    assert result and result == check(file, reference=True)
    assert words in result.summary and checker.proviso_of(result.summary) == proviso


@pytest.mark.parametrize("name", ["pomdp-rewards.json", "psr-rewards.json", "psr-parameters.json"])
def test_a_saved_model_keeps_its_rewards_and_its_discount(name):
    found = value(SAVED / name, LISTEN_ONCE)
    assert found.value.subs(Symbol("p"), Rational(17, 20)) == Rational(-2870, 39)


def test_saved_floats_keep_their_rewards():
    floats = FloatModel.load(SAVED / "floats-rewards.npz")
    assert verify("tiger", floats, rewards=True) and floats.discount == 0.95


@pytest.mark.parametrize("name", ["pomdp-precision.json", "precision.pomdp"])
def test_a_saved_model_keeps_its_precision(name):
    assert (analyze(SAVED / name).rank, analyze(load(SAVED / name, literal=True)).rank) == (2, 3)


def test_a_file_for_solvers_gives_back_its_fractions():
    assert verify(load("float-reset-p", values={"p": "1/3"}), SAVED / "for-solvers.pomdp", by_position=True)
