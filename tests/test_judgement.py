"""What every verdict has: its truth, its witness, its certificate and its condition."""

import copy
from dataclasses import replace

from flint import fmpq

from exactpsr import verify
from exactpsr.certificate.judgement import Judgement, Witness, error_of
from exactpsr.model.alphabet import Steps


def test_only_a_verified_claim_is_true():
    outcomes = ("verified", "refuted", "undecided")
    assert [bool(Judgement(verdict=outcome, summary="")) for outcome in outcomes] == [True, False, False]


def test_the_empty_history_is_a_witness_with_an_error():
    witness = copy.copy(Witness(Steps(), fmpq(1, 4), fmpq(2, 3)))
    assert witness and error_of(witness) == fmpq(5, 12)


def test_a_certificate_is_given_or_is_written_when_it_is_asked_for():
    given = Judgement(verdict="verified", summary="", proof={"kind": "equation"})
    assert given.certificate == replace(given, proof=lambda: given.proof).certificate == {"kind": "equation"}


def test_only_a_model_with_parameters_gives_a_condition():
    equation = "Pr(listen tiger-left) = 1/2"
    assert verify("tiger", equation=equation).condition is None
    assert verify("tiger-p", equation=equation).condition.free_symbols
