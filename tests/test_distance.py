"""How bounds become a verdict: each comparison with the tolerance, and the arithmetic that all assume."""

import ctypes
import math
import platform
import sys
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq
from float_cases import chain, coin

from exactpsr import FloatModel, LimitError, ModelError, analyze, load
from exactpsr.algebra.intervals import has_ieee_arithmetic
from exactpsr.certificate.judgement import error_of
from exactpsr.verification import distance
from exactpsr.verification.distance import Comparison, DistanceBounds, require_distance_sizes
from exactpsr.verification.judgements import Question
from exactpsr.verification.search.alignment import Aligner
from exactpsr.verification.search.plans import SummedErrors

FAIR = coin(Fraction(1, 2))
# For each processor, the word of the C library's `fenv_t` that has its modes, and the bits of three modes.
MODES = {
    "x86_64": (7, {"flush to zero": 0x8040, "round up": 0x4000, "round down": 0x2000}),
    "aarch64": (0, {"flush to zero": 1 << 24, "round up": 1 << 22, "round down": 1 << 23}),
}


def biased(heads=0.75, total=1.0):
    return FloatModel.from_arrays([total], [[[[heads]], [[1 - heads]]]], [1.0])


def compared(candidate, tolerance, horizon=1, system=FAIR):
    return Comparison(system, candidate, Question(horizon, fmpq(*tolerance.as_integer_ratio())))


@contextmanager
def processor_mode(name):
    library, usual = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    library.fegetenv(usual)
    word, bits = MODES[platform.machine()]
    changed = type(usual)(*usual)
    changed[word] |= bits[name]
    library.fesetenv(changed)
    try:
        yield
    finally:
        library.fesetenv(usual)


@pytest.mark.skipif(
    sys.platform != "linux" or platform.libc_ver()[0] != "glibc" or platform.machine() not in MODES,
    reason="needs glibc, to set the processor's modes",
)
@pytest.mark.parametrize("mode", MODES["x86_64"][1])
def test_nothing_is_proved_in_other_arithmetic(mode):
    comparison = compared(biased(0.5), 0.25)
    with processor_mode(mode):
        found = has_ieee_arithmetic(), comparison.is_quickly_verified(), comparison.best_bounds()
        verdict = comparison.verdict()
    assert found == (False, False, DistanceBounds(fmpq(0), math.inf))
    assert (verdict.verdict, "flushes" in verdict.summary) == ("undecided", True)
    assert comparison.is_quickly_verified()


@pytest.fixture
def proved(monkeypatch):
    """Make the searches report these bounds. The result lists the slow ones that were run."""

    def use(quick, fitted=(), summed=0.0):
        runs = []
        monkeypatch.setattr(Aligner, "quick_bounds", lambda _: iter(quick))
        monkeypatch.setattr(Aligner, "fitted_bounds", lambda _: runs.append("fit") or iter(fitted))
        monkeypatch.setattr(
            distance, "summed_errors", lambda *_: runs.append("sum") or SummedErrors(summed, 1)
        )
        return runs

    return use


@pytest.mark.parametrize(
    ("heads", "quick", "fitted", "summed", "expected", "slow_searches"),
    [
        (0.5, [3, 0.5, 4], [], 0, ("verified", 0, 0.5), []),
        (0.5, [1], [3, 0.5, 4], 0, ("verified", 0, 0.5), ["fit"]),
        (0.5, [1], [1.5], 0.5, ("undecided", 0.5, 1), ["fit", "sum"]),
        (0.75, [1], [0.5], 0.125, ("verified", 0.25, 0.5), ["sum", "fit"]),
        (0.75, [2], [], 0.625, ("refuted", 0.625, 2), ["sum"]),
        (0.75, [2.5, math.inf], [], 0, ("undecided", 0.25, None), ["sum", "fit"]),
        (1.25, [math.inf], [], 0, ("refuted", 0.75, None), []),
    ],
)
def test_the_best_bounds_decide(proved, heads, quick, fitted, summed, expected, slow_searches):
    runs = proved(list(map(float, quick)), list(map(float, fitted)), float(summed))
    verdict = compared(biased(heads), 0.5).verdict()
    assert (verdict.verdict, verdict.lower_bound, verdict.bound) == expected
    assert (verdict.witness is not None) == (verdict.verdict == "refuted")
    assert runs == slow_searches


def test_a_bound_above_two_is_kept_if_it_verifies(proved):
    proved([3.0])
    assert compared(biased(), 3).verdict().bound == 3
    assert not compared(biased(), 2.5).is_quickly_verified()


def test_guesses_stop_once_a_bound_is_both_tiny_and_within_the_tolerance(proved):
    proved([1e-3, 1e-8, 1e-10, 1e-12])
    assert [compared(biased(0.5), tolerance).verdict().bound for tolerance in (1, 1e-9)] == [1e-8, 1e-10]


def test_the_best_bounds_use_every_search_unless_the_quick_ones_verify(proved):
    runs = proved([1.0], [0.75], 0.5)
    assert (compared(biased(), 1).best_bounds(), runs) == (DistanceBounds(fmpq(1, 4), 1.0, 0), [])
    assert compared(biased(), 0.125).best_bounds() == DistanceBounds(fmpq(1, 2), 0.75, 1)


@pytest.mark.parametrize("candidate", [biased(), coin(Fraction(3, 4))], ids=["floats", "exact"])
def test_only_a_sequence_past_the_tolerance_is_a_certified_witness(candidate):
    # The errors of one head, two heads and three heads are 16, 20 and 19 sixty-fourths.
    for tolerance, length in ((15 / 64, 1), (16 / 64, 2)):
        verdict = compared(candidate, tolerance, horizon=3).verdict()
        assert (len(verdict.witness), error_of(verdict.worst)) == (length, fmpq(20, 64))
        assert f"a sequence of length {length} is off" in verdict.summary
        assert verdict.proof()["verdict"] == "refuted"
    summed = compared(candidate, 20 / 64, horizon=3).verdict()
    assert (summed.witness, summed.proof) == (summed.worst, None)
    assert "a policy's errors at length 1 sum" in summed.summary


def test_the_empty_sequence_can_refute():
    verdict = compared(biased(0.5, total=2.0), 0.75).verdict()
    assert (verdict.witness, verdict.worst, verdict.lower_bound) == ((), (), 1)


def test_only_a_verified_or_refuted_candidate_has_a_certificate_and_it_keeps_its_entries():
    candidate = biased()
    verdict = compared(candidate, 1).verdict()
    candidate.operators[0, 0] = 7
    assert (verdict.proof()["verdict"], verdict.diagnoses) == ("verified", ())
    assert compared(biased(), 0.5).verdict().proof is None


def test_the_search_after_verifying_is_cut_short_by_its_cost(monkeypatch):
    system, late = chain(3, ["1/2", "1/2"]), FloatModel.from_system(chain(3, ["3/4", "1/4"]))
    assert compared(late, 100, horizon=4, system=system).verdict().lower_bound == 0.25
    monkeypatch.setattr(distance, "_REPORTING_WORK", 1)
    assert compared(late, 100, horizon=4, system=system).verdict().lower_bound == 0


def test_what_has_no_bound_is_refused(set_limits):
    tiger, floats = load("tiger"), FloatModel.from_arrays([1.0], np.full((3, 2, 1, 1), 0.5), [1.0])
    with pytest.raises(ModelError, match="hidden states"):
        compared(floats, 1, system=analyze(tiger, memory=0).psr.to_system())
    for system, candidate in ((load("tiger-p"), floats), (tiger, load("tiger-p"))):
        with pytest.raises(ModelError, match="needs numbers"):
            compared(candidate, 1, system=system)
    set_limits(DISTANCE_WORK=10 * 6 * (2 + 1))
    compared(floats, 1, horizon=10, system=tiger)
    with pytest.raises(LimitError, match="198"):
        compared(floats, 1, horizon=11, system=tiger)
    set_limits(FLOAT_STEP_KINDS=5)
    with pytest.raises(LimitError, match="pairs of an action"):
        require_distance_sizes(tiger, 1, 1)


def test_an_exact_candidate_counts_at_its_fractions_and_not_at_their_floats():
    verdict = compared(coin(Fraction(2, 3)), 0.125).verdict()
    assert error_of(verdict.witness) == fmpq(1, 6)
    assert "2/3" in str(verdict.proof()["candidate"])


def test_an_error_equal_to_the_tolerance_is_no_witness_even_if_it_comes_first():
    verdict = compared(biased(1.0, total=1.25), 0.25).verdict()
    assert len(verdict.witness) == 1


def test_a_late_witness_is_found_and_is_the_worst_however_long(monkeypatch):
    monkeypatch.setattr("exactpsr.verification.witnesses._MAX_WORST_LENGTH", 2)
    monkeypatch.setattr(distance, "_REPORTING_WORK", 1)
    system, late = chain(5, ["1/2", "1/2"]), FloatModel.from_system(chain(5, ["3/4", "1/4"]))
    verdict = compared(late, 0.125, horizon=6, system=system).verdict()
    assert (len(verdict.witness), verdict.worst) == (5, verdict.witness)


def test_only_a_candidate_that_is_not_verified_is_diagnosed():
    labelled = replace(biased(1.25), core_tests=("0 0 0 0",))
    verified = compared(biased(0.5, total=1.25), 0.5, horizon=3).verdict()
    assert (verified.diagnoses, verified.summary.startswith("under every policy")) == ((), True)
    # A fault counts once it would use up the tolerance if it came at every step.
    assert [each.kind for each in compared(labelled, 0.5, horizon=3).verdict().diagnoses] == ["negative"]
    assert compared(labelled, 0.5).verdict().diagnoses == ()


@pytest.mark.parametrize(("memory_of", "is_named"), [(None, True), (np.zeros(2, dtype=int), False)])
def test_core_tests_are_judged_unless_they_belong_to_memories(memory_of, is_named):
    tiger = load("tiger")
    wrong = replace(FloatModel.from_system(tiger), initial=np.eye(2)[0], memory_of=memory_of)
    verdict = compared(
        replace(wrong, core_tests=("ε", "open-left tiger-left")), 0.125, system=tiger
    ).verdict()
    assert ("not-core-tests" in [each.kind for each in verdict.diagnoses]) == is_named


def test_a_verdict_without_an_embedding_or_of_too_many_entries_has_no_certificate(proved, monkeypatch):
    proved([0.125])
    assert compared(biased(0.5), 0.25).verdict().proof is None
    for entries, has_proof in ((2, True), (1, False)):
        monkeypatch.setattr(distance, "MAX_CERTIFIED_ENTRIES", entries)
        assert (compared(biased(1.0), 0.25).verdict().proof is not None) == has_proof
