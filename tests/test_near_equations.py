"""Equations and core sets within a tolerance or within rounding. Errors are bounded at every history."""

import json
from fractions import Fraction

import numpy as np
import pytest
import rounded_models as models
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import pomdps

import exactpsr
from exactpsr import InputError, System, analyze, check, equations, verify
from exactpsr.certificate import checker
from exactpsr.model.floats import FloatSystem

HALF = "Pr(listen tiger-left) = 0.5"


def largest_error(system, terms, length, observation=None):
    """By brute force, over the histories of up to `length` steps, or those that end in an observation."""
    model = FloatSystem.from_system(system)
    steps = model.operators.reshape(-1, *model.operators.shape[2:])
    vector = 0 * model.final
    for test, coefficient in terms.items():
        outcome = model.final
        for letter in reversed(system.alphabet.word(test)):
            outcome = steps[letter] @ outcome
        vector += float(coefficient) * outcome
    rows, errors = model.initial[None], [] if observation is not None else [abs(model.initial @ vector)]
    for _ in range(length):
        longer = np.einsum("hs,aost->aoht", rows, model.operators)
        rows, last = (part.reshape(-1, len(vector)) for part in (longer, longer[:, observation]))
        last = last[last @ model.final > 0]
        errors += list(abs(last @ vector) / (last @ model.final))
    return max(errors, default=0)


@pytest.mark.parametrize(
    ("tolerance", "verdict"),
    [("0.36", "verified"), ("0.35", "verified"), ("0.3499", "refuted"), (0, "refuted")],
)
def test_the_tolerance_decides_exactly(tolerance, verdict):
    found = verify("tiger", equation=HALF, tolerance=tolerance)
    assert found.verdict == verdict and check(found.certificate, "tiger", reference=True)
    if found:
        assert Fraction(7, 20) <= found.bound < float(tolerance) + 1e-16
    else:
        assert abs(found.witness.true - found.witness.claimed) > Fraction(tolerance)
        assert exactpsr.load("tiger").predict("listen tiger-left", found.witness) == found.witness.true


@settings(max_examples=25)
@given(pomdps(), st.integers(0, 10), st.integers(1, 10), st.booleans())
def test_no_verdict_contradicts_brute_force(pomdp, constant, tolerance, has_memory):
    system, test = pomdp.system, [(0, 0)]
    at = analyze(system).memories[0].memory if has_memory else None
    equation = f"Pr({system.alphabet.steps(system.alphabet.word(test))}) = {constant}/10"
    found = verify(system, equation=equation, tolerance=Fraction(tolerance, 20), at=at)
    observation = at and system.observations.index(at)
    largest = largest_error(system, {tuple(test): 1, (): -constant / 10}, 4, observation)
    assert largest <= (found.bound or 0) + 1e-12
    if found.verdict == "refuted":
        assert abs(system.predict(test, found.witness) - Fraction(constant, 10)) > Fraction(tolerance, 20)
    else:
        assert largest <= tolerance / 20 + 1e-12
    assert found.verdict == "undecided" or check(found.certificate, reference=True)


def test_histories_can_be_nearer_than_states():
    mixing = System.from_arrays([[[0.5, 0.5], [0.4, 0.6]]], [[[0.6, 0.4], [0.4, 0.6]]])
    found = verify(mixing, equation="Pr(0 0) = 0.489", tolerance="0.005")
    assert found and not found.in_every_state and check(found.certificate, reference=True)


def test_an_equation_of_the_histories_alone_is_used():
    # The first two states stay equally likely for ever: the one step that tells them apart leaves them.
    T = [np.eye(3, dtype=int), [[0, 0, 1]] * 3]
    O = [[[[0.5, 0.5]] * 3] * 2 + [[[0.8, 0.2]] * 3], [[[0.9, 0.1]] * 3, [[0.1, 0.9]] * 3, [[0.5, 0.5]] * 3]]
    found = verify(
        System.from_arrays(T, O, ["1/4", "1/4", "1/2"]), equation="Pr(1 0) = 0.501", tolerance="0.002"
    )
    assert found and not found.in_every_state and check(found.certificate, reference=True)


def test_between_the_bounds_it_is_undecided():
    psr = analyze("tiger", memory=0).psr.to_system()
    assert verify(psr, equation=HALF, tolerance="0.5")
    assert verify(psr, equation=HALF, tolerance="0.3").verdict == "refuted"
    found = verify(psr, equation=HALF, tolerance="0.4")
    assert (found.verdict, found.bound, found.certificate) == ("undecided", 0.5, None)
    assert 0.34 < found.lower_bound <= 0.35


def test_a_psr_is_verified_only_with_the_proviso_of_the_checker():
    found = verify(analyze("tiger", memory=0).psr.to_system(), equation=HALF, tolerance="0.5")
    proviso = checker.proviso_of(checker.check(found.certificate))
    assert proviso and str(found).splitlines()[0].endswith(proviso)
    assert " if " not in verify("tiger", equation=HALF, tolerance="0.5").summary


def test_a_history_that_breaks_the_proviso_is_found():
    # After an `x`, the next one has the "probability" 5/4.
    operators = [[[0, "1/2"], [0, "5/4"]], [["1/2", 0], [0, "-1/4"]]]
    signed = System.from_operators([1, 0], operators, observations="x y")
    found = verify(signed, equation="Pr(x) = 1/2", tolerance="0.5")
    assert (found.verdict, found.witness.true) == ("refuted", Fraction(5, 4))
    # The bound of 0.6 that probabilities would give is false, though the difference is within the tolerance.
    found = verify(signed, equation="Pr(x) = 0.6", tolerance="0.7")
    assert (found.verdict, found.bound) == ("undecided", None) and "is no probability after" in found.summary


def test_a_history_behind_a_lock_is_found(tmp_path):
    system = models.rounded(models.long_lock(np.random.default_rng(0), 6, 2), "%.6f", tmp_path)
    silent = float(system.predict("0 0"))
    found = verify(system, equation=f"Pr(0 0) = {silent:.6f}", tolerance="0.001")
    assert found.verdict == "refuted" and len(found.witness) >= 19


def test_memories_and_starts():
    assert verify(
        "tiger", equation="Pr(listen tiger-left) ≈ 0.51", tolerance="0.01", at="open-left tiger-left"
    )
    assert verify("tiger", equation="Pr(listen tiger-left) = 0.51", tolerance="0.01", at="(start)")
    found = verify("tiger", equation=HALF, tolerance="0.3", any_start=True)
    assert found.verdict == "refuted" and found.witness.state and not len(found.witness)


def test_what_a_tolerance_cannot_go_with():
    with pytest.raises(InputError, match="--tolerance goes with"):
        verify("tiger", core="ε", tolerance="0.1")
    with pytest.raises(InputError, match="an update is a quotient"):
        verify("tiger", equation="after open-left tiger-left: q_1' = 0.5", tolerance="0.1")
    with pytest.raises(exactpsr.ModelError, match="needs numbers"):
        verify("tiger-p", equation=HALF, tolerance="0.1")
    with pytest.raises(InputError, match="at most 1e100"):
        verify("tiger", equation="1e400 Pr(listen tiger-left) = 1", tolerance="0.1")


@pytest.mark.parametrize(
    ("family", "spelling", "memory"),
    [
        (models.mixture, "%.6f", None),
        (models.rare_failure, "%g", None),
        (models.with_landmarks, "float32", 1),
        (models.emits_first, "float64", None),
    ],
)
def test_equations_have_their_bounds_on_the_original(family, spelling, memory, tmp_path):
    system = models.rounded(family(np.random.default_rng(0), 12, 3), spelling, tmp_path)
    records = equations(system, memory=memory).projections.items
    assert {test for record in records for test in record.terms} and len(records) > 6
    for record in records:
        if not record.memory.startswith("(start)"):
            terms = {test: -value for test, value in record.terms.items()}
            terms[record.test] = terms.get(record.test, 0) + 1
            last = system.observations.index(record.memory) if memory else None
            assert largest_error(system, terms, 3, last) <= record.bound + 1e-15 < 1e-4


def test_printed_equations_verify_when_typed_back(run, tmp_path):
    system = models.rounded(models.lumpable_hmm(np.random.default_rng(0), 9, 3), "%.6f", tmp_path)
    lines = [line for line in run("equations", "rounded.pomdp").stdout.splitlines() if line[0] != "#"]
    assert len(lines) > 4
    for line in lines:
        assert verify(system, equation=line), line


def test_an_equation_that_was_meant_holds_within_rounding(run, tmp_path):
    meant = models.with_landmarks(np.random.default_rng(0), 12, 3)
    system, chance = models.rounded(meant, "%.6f", tmp_path), meant.T[2, 0] @ meant.O[2, :, 0]
    result = run("verify", "rounded.pomdp", "--equation", f"Pr(2 0) = {chance:.9f}", "--json")
    record = json.loads(result.stdout)
    assert result.exit_code == 0 and "within rounding" in record["summary"] and 0 < record["bound"] < 1e-5
    assert run("verify", "rounded.pomdp", "--equation", f"Pr(2 0) = {chance:.9f}", "--literal").exit_code == 1
    assert verify(system, equation=f"Pr(2 0) = {chance + 0.001:.9f}").verdict == "refuted"
    # Terms that cancel do not buy a larger error.
    padded = f"Pr(2 0) + 1e9 Pr(0 0) + 1e9 Pr(0 1) + 1e9 Pr(0 2) + 1e9 Pr(0 3) = 1e9 + {chance + 0.1:.9f}"
    assert not verify(system, equation=padded)


def test_an_equation_that_fails_only_after_a_rare_history_is_refuted(tmp_path):
    system = models.rounded(models.rare_failure(np.random.default_rng(0), 12, 3), "%.6f", tmp_path)
    found = verify(system, equation="Pr(0 4) = 0")
    assert found.verdict == "refuted" and found.witness.true == 1


def test_core_sets_agree_with_the_analysis(tmp_path):
    system = models.rounded(models.with_landmarks(np.random.default_rng(0), 12, 3), "%.6f", tmp_path)
    own = verify(system, core=analyze(system).core_tests)
    assert (
        own and "within rounding" in own.summary and 0 < own.bound < 1e-4 and check(own.certificate, system)
    )
    assert verify(system, core="ε, 1 0, 1 1") and verify(system, core="ε", at="3")
    # The last action resets, so its tests are constants up to rounding.
    noisy = verify(system, core="ε, 0 0, 2 0")
    assert (noisy.verdict, noisy.rank, noisy.spanned) == ("refuted", 3, 2)
    assert str(noisy.dependent[0].test) == "2 0" and noisy.dependent[0].bound < 1e-5
    assert verify(system, core=["", "0 0", *noisy.completion])
    with pytest.raises(InputError, match="not a core set within rounding"):
        equations(system, core="ε, 0 0, 2 0")


def test_sparse_equations_have_bounds_too(tmp_path):
    system = models.rounded(models.with_landmarks(np.random.default_rng(0), 12, 3), "%.6f", tmp_path)
    assert all(
        record.bound < 1e-4 for record in equations(system, "0 0 1 1, 2 0", sparse=1).projections.items
    )


def rounded(family, spelling, folder, seed=0):
    return models.rounded(family(np.random.default_rng(seed), 10, 3), spelling, folder)


@pytest.mark.parametrize(("family", "seed"), [(models.lumpable, 5), (models.single_failure, 12)])
def test_the_rule_of_a_model_in_doubles_verifies_when_typed_back(family, seed, tmp_path):
    system = rounded(family, "float64", tmp_path, seed)
    updates = [line for line in str(equations(system)).splitlines() if line.startswith("after")]
    assert all(verify(system, equation=line) for line in (*updates[:3], updates[-1]))


@pytest.mark.parametrize("family", [models.rare_failure, models.single_failure])
def test_a_rare_alarm_among_the_core_tests_keeps_its_coefficient(family, tmp_path):
    # In the failed state the alarm is certain, and every other test is impossible.
    system = rounded(family, "%g", tmp_path)
    others = analyze(system, memory=0).core_tests[:-1]
    verdict = verify(system, core=[*others, "0 4"])
    assert verdict and verdict.bound < 1e-3


def test_a_tolerance_is_shown_with_all_its_digits():
    assert "does not hold within 0.3499999:" in verify("tiger", equation=HALF, tolerance=0.3499999).summary
    assert "does not hold within 1/3:" in verify("tiger", equation=HALF, tolerance="1/3").summary
    floats = analyze("tiger", memory=0).psr.to_floats()
    assert verify("tiger", floats, tolerance="0.12345678").summary.endswith("the tolerance 0.12345678")
    with pytest.raises(InputError, match="not True"):
        verify("tiger", equation=HALF, tolerance=True)
