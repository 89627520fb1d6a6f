"""One rule for every rounded model, whether or not its rank falls: an answer must survive the rounding."""

import re
from fractions import Fraction

import meant_models
import numpy as np
import pytest
import rounded_models
from hypothesis import given, settings

import exactpsr
from exactpsr import InputError, System, analyze, check, equations, landmarks, verify
from exactpsr.testing import assert_equivalent, systems


def pair(family, spelling, folder, seed=0):
    return meant_models.meant_and_rounded(family, seed, spelling, folder)


def from_text(folder, text):
    (folder / "model.pomdp").write_text(text)
    return exactpsr.load(folder / "model.pomdp")


@pytest.mark.parametrize(
    ("family", "spelling"), list(zip(meant_models.FAMILIES, rounded_models.SPELLINGS * 2, strict=False))
)
def test_the_answers_are_those_that_were_meant(family, spelling, tmp_path):
    answers = list(meant_models.agreements(*pair(family, spelling, tmp_path)))
    assert len(answers) > 5 and [kind for kind, is_right in answers if not is_right] == []


@pytest.mark.parametrize("spelling", ["%.6f", "float64"])
def test_tests_that_differ_only_by_noise_are_no_core_set(spelling, tmp_path):
    meant, system = pair(meant_models.same_first_step, spelling, tmp_path, seed=1)
    found = analyze(system)
    assert found.bound is None and verify(meant, core=found.core_tests)
    assert exactpsr.track(system, [[0]], [[0]]).core_tests == found.core_tests
    sides = (equation.rhs.as_coefficients_dict() for equation in equations(system))
    assert max(abs(value) for side in sides for value in side.values()) < 1e3
    noisy = [[], [(0, 0)], [(1, 0)], found.core_tests[-1]]
    verdict = verify(system, core=noisy)
    assert (verdict.verdict, verdict.spanned, verdict.rank) == ("refuted", 3, 4)
    assert verdict.dependent[0].bound < 1e-5 and verify(
        system, core=[*noisy[:2], noisy[3], *verdict.completion]
    )
    with pytest.raises(InputError, match="within rounding"):
        equations(system, core=noisy)


def test_a_landmark_is_found_where_the_rank_stays(tmp_path):
    system = pair(meant_models.shared_exit, "%.6f", tmp_path)[1]
    found = analyze(system)
    assert found.rank == found.rank_as_written and [each.memory for each in found.landmarks] == ["2"]
    assert landmarks(system, 1).bound == found.bound < 1e-3 and check(
        found.certificate, system, reference=True
    )
    assert not analyze(exactpsr.load(tmp_path / "rounded.pomdp", literal=True)).landmarks


def test_where_the_rank_does_not_survive_a_strong_list_is_undecided(tmp_path):
    system = rounded_models.rounded(
        rounded_models.slow_drift(np.random.default_rng(0), 8, 2), "%.6f", tmp_path
    )
    found = analyze(system, memory=0)
    assert found.rank_at_least < found.rank == 8
    verdict = verify(system, core=found.core_tests)
    assert verdict.verdict == "undecided" and "--literal" in verdict.summary and verdict.certificate is None
    assert verify(exactpsr.load(tmp_path / "rounded.pomdp", literal=True), core=found.core_tests)
    assert verify(system, core=found.core_tests[:1]).verdict == "refuted"


CRACK = """states: 3 actions: go observations: fine worn snap start: 0
T: go
0.681690 0.318310 0.000000
0.272531 0.727468 0.000001
1.000000 0.000000 0.000000
O: go
0.842865 0.157135 0.000000
0.106103 0.893897 0.000000
0.000000 0.000000 1.000000
"""


def test_a_test_that_can_succeed_never_has_the_probability_0(tmp_path):
    system = from_text(tmp_path, CRACK)
    for equation in ("Pr(snap) = 0", "Pr(fine snap) = 0"):
        verdict = verify(system, equation=equation, at="worn")
        assert verdict.verdict == "refuted" and 0 < verdict.witness.true < 1e-6
        assert check(verdict.certificate, system, reference=True)
    assert verify(system, equation="Pr(snap) ≈ 0")


def test_the_history_that_excludes_equality_need_not_be_the_first_with_a_difference(tmp_path):
    system = from_text(tmp_path, CRACK)
    # After the empty history the sides differ by 1e-7, which rounding explains.
    chance = system.predict("fine") + Fraction(1, 10**7)
    verdict = verify(system, equation=f"Pr(fine) / 1000000 = {chance / 10**6}")
    assert verdict.verdict == "refuted" and len(verdict.witness) and "no rounding" in verdict.summary


def coin_in_square_roots():
    """A fair coin with a second coordinate. No step can reach it, but for the error of `root * root`."""
    root = 2**0.5
    leak = root * root / 4 - 0.5
    heads = np.array([[0.5, leak], [root / 3, 0.25]])
    return System.from_operators(
        [1, 0], [heads, np.array([[1, 0], [0, 0]]) - heads * [[1, -1], [1, -1]]], [1, 0]
    )


def test_signed_floats_are_rounded_too():
    found = analyze(coin_in_square_roots())
    assert (found.rank_at_least, found.rank) == (1, 2) and "from 1 to 2" in str(found)
    assert verify(coin_in_square_roots(), core=found.core_tests).verdict == "undecided"
    assert verify(coin_in_square_roots(), equation="Pr(0) = 1/2").verdict != "refuted"
    assert verify(coin_in_square_roots(), equation="Pr(0) = 0.500001").verdict == "refuted"
    heads = np.array([[0.5, 0.1 / np.pi], [0.1 * 2**0.5, 0.25]])
    tails = np.array([[0.5, 0], [-0.1 * 2**0.5, 0]])
    for start in ([1, 0], "stationary"):
        signed = System.from_operators(start, [heads, tails], [1, 0])
        assert signed.precision and analyze(signed).rank_at_least == 2
    assert System.from_operators([1, 0], [heads.round(2), tails.round(2)], [1, 0]).precision is None


@pytest.mark.parametrize("family", [meant_models.idle_weather, meant_models.shared_exit])
def test_a_default_export_passes_the_default_verify(family, tmp_path):
    system = pair(family, "%.6f", tmp_path)[1]
    for name in ("model.json", "model.npz"):
        exactpsr.export(system, tmp_path / name)
        verdict = verify(system, tmp_path / name)
        assert verdict and verdict.bound < 1e-3
    assert "within rounding" in verify(system, tmp_path / "model.json").summary
    assert not verify(system, tmp_path / "model.json", tolerance=0)
    other = analyze(pair(family, "%.6f", tmp_path, seed=7)[1], memory=0).psr
    assert not verify(system, other) and not verify(system, other.to_floats(), horizon=5)


def test_models_that_differ_in_a_last_bit_get_a_hint():
    def coin(chance):
        return System.from_arrays([[[1]]], [[[chance, 1 - chance]]])

    one, next_double = coin(1 / np.pi), coin(np.nextafter(1 / np.pi, 1))
    verdict = verify(one, next_double)
    assert verdict.verdict == "refuted" and any("--tolerance" in note for note in verdict.notes)
    assert verify(one, next_double, tolerance="1e-12")
    assert not any("--tolerance" in note for note in verify(one, coin(1 / np.e)).notes)


@settings(max_examples=8)
@given(systems(conditioning="nearly-singular"))
def test_the_kit_accepts_a_model_that_went_through_doubles(system):
    floats = (np.array(table, dtype=float) for table in system.to_arrays())
    assert_equivalent(system, System.from_arrays(*floats), by_position=True)


def test_the_kit_still_refutes_a_wrong_model_in_doubles():
    def coin(chance, reward=1):
        return System.from_arrays([[[1]]], [[[chance, 1 - chance]]], rewards=[[reward]])

    meant = coin(Fraction(1 / np.pi) + Fraction(1, 10**30))
    assert_equivalent(meant, coin(1 / np.pi), rewards=True)
    for wrong in (coin(1 / np.pi + 1e-5), coin(1 / np.pi, reward=2), coin(Fraction(1 / np.pi))):
        with pytest.raises(AssertionError):
            assert_equivalent(meant, wrong, rewards=True)


def test_the_output_needs_two_terms(run, tmp_path):
    pair(meant_models.idle_weather, "%.6f", tmp_path)
    commands = (
        "analyze rounded.pomdp",
        "export rounded.pomdp -o small.npz",
        "verify rounded.pomdp small.npz --tolerance 1e-9",
        "verify rounded.pomdp --core ε",
    )
    text = "".join(result.stdout + result.stderr for result in (run(*each.split()) for each in commands))
    assert set(re.findall("as read|as typed|as written|within rounding", text)) == {
        "as written",
        "within rounding",
    }


def test_the_faults_that_were_reported(data):
    def fault(name):
        return exactpsr.load(data / "faults" / f"{name}.pomdp")

    assert verify(fault("noncore-meant"), core=analyze(fault("noncore")).core_tests)
    assert verify(fault("noncore"), core="ε, a0 o1, a1 o1").verdict == "refuted"
    assert "within rounding" in verify(fault("noncore"), equation="Pr(a0 o1) = Pr(a1 o1)").summary
    assert verify(fault("noncore"), equation="Pr(a0 o1) = Pr(a1 o1)")
    assert [each.memory for each in analyze(fault("missed-landmark")).landmarks] == ["o1"]
    assert analyze(fault("silent-crack")).rank == 6
    assert verify(fault("silent-crack"), equation="Pr(o0 o3) = 0", at="o5").verdict == "refuted"
    assert analyze(fault("paint-noisy")).rank == 2
    signed = verify(data / "faults" / "signed.json", equation="Pr(x) = 1/2", tolerance="0.5")
    assert (signed.verdict, signed.witness.true) == ("refuted", Fraction(3, 2))
    assert analyze(data / "corpus" / "aloha.10.POMDP").bound is None
    for name in ("mini-hall2.POMDP", "tag_avoid.pomdp.gz"):
        assert exactpsr.load(data / "corpus" / name).precision is None
