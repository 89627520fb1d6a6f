"""Verdicts on a distance have a certificate where one sequence or the simple bound decides them."""

import pickle
from dataclasses import replace
from fractions import Fraction

import pytest
from float_cases import coin, mixed, nudged, padded, psr

from exactpsr import FloatModel, check, load, verify


def assert_proved(verdict, model, relation):
    for reference in (False, True):
        result = check(verdict.certificate, model=model, reference=reference)
        assert f"up to horizon {verdict.horizon} is {relation}" in result.summary


@pytest.mark.parametrize("name", ["tiger", "paint", "float-reset"])
def test_right_candidates(name):
    system = load(name)
    for candidate in (psr(system), mixed(psr(system)), FloatModel.from_system(system)):
        assert_proved(verify(system, candidate), system, "at most 1/1000000")


def test_a_wrong_candidate_in_another_order():
    wrong = nudged(psr(load("tiger")), (0, 0, 0, 0), 1e-3)
    wrong = replace(wrong, operators=wrong.operators[::-1].copy(), actions=wrong.actions[::-1])
    verdict = verify("tiger", wrong)
    wrong.operators[:] = 0
    assert_proved(pickle.loads(pickle.dumps(verdict)), "tiger", "more than 1/1000000")


def test_an_exact_candidate_within_a_tolerance():
    near = load("tiger-p", values={"p": "0.850000001"})
    assert_proved(verify("tiger", near, tolerance=0.1), "tiger", "at most 1/10")
    assert_proved(verify("tiger", near, tolerance=1e-10), "tiger", "more than")


def test_the_command_saves_a_proof_or_says_that_there_is_none(run):
    psr(load("tiger")).save("right.npz")
    assert run("verify", "tiger", "right.npz", "--proof", "proof.json").exit_code == 0
    assert run("check", "proof.json", "--model", "tiger").exit_code == 0
    padded(psr(load("tiger")), 1, 1).save("padded.npz")
    result = run("verify", "tiger", "padded.npz", "--proof", "none.json")
    assert (result.exit_code, "there is no certificate" in result.stderr) == (0, True)
    assert run("check", "none.json").exit_code == 2


def test_errors_that_only_add_up_have_no_certificate():
    biased = FloatModel.from_system(coin(Fraction(1, 2) + Fraction(1, 10**7)))
    verdict = verify(coin(0.5), biased)
    assert (verdict.verdict, verdict.certificate) == ("refuted", None)
