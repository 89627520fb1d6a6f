"""The types and limits with which the checkers read a certificate, each from both sides of its edge."""

import gzip
import json

import pytest
from forgeries import MEMORIES, PLAIN, coin, edited, matrix, space
from forgeries.analyses import MERGED
from forgeries.equivalences import DIFFERENT
from forgeries.further_claims import HOLDS, REWARD_MEMORIES
from forgeries.reading import GENERIC, quotient
from forgeries.values import ALWAYS, TOTAL_BOUNDS, TWICE
from forgeries.windows import ONE_STEP
from test_checker_terms import judged

from exactpsr.certificate import checker


def half_written_with(term):
    """GENERIC, with its first start written as `term` / (2 × `term`)."""
    coefficient, *exponents = term
    return edited(GENERIC, {"model/start/0": quotient([term], [[str(2 * int(coefficient)), *exponents]])})


ACCEPTED = {
    "the exponent 9,999": half_written_with(["1", 9999]),
    "a denominator with a zero term": edited(
        GENERIC, {"model/start/0": quotient([["1", 0]], [["0", 1], ["2", 0]])}
    ),
    "the prime 3": edited(PLAIN, {"model": coin(["1/2", "1/2"], ["1", 0]), "evidence/prime": 3}),
    "a discount of 4,401 digits": edited(
        TWICE, {"discount": f"1/1{'0' * 4400}", "value": f"1{'0' * 4399}1/1{'0' * 4400}"}
    ),
    "a value at the point that has 4,401 digits": edited(
        GENERIC,
        {
            "model/start": [quotient([["1", 4400]]), quotient([["1", 0], ["-1", 4400]])],
            "evidence/point": ["10"],
            "evidence/prime": 1009,
        },
    ),
    "a prediction of 4,401 digits": edited(
        ONE_STEP,
        {
            "model/start": [f"1/1{'0' * 4400}", f"{'9' * 4400}/1{'0' * 4400}"],
            "evidence/predictive_states/spaces/0": space([0], [0, "9" * 4400]),
        },
    ),
}
REFUSED = {
    "the version 0": ("version", PLAIN | {"version": 0}),
    "the version 2.0": ("version", PLAIN | {"version": 2.0}),
    "a list for an object": ("keys", PLAIN | {"model": []}),
    "an object for a list": ("list-type", PLAIN | {"startup_memories": {}}),
    "a rank of 2.0": ("rank", PLAIN | {"rank": 2.0}),
    "a landmark of 1": ("landmark", edited(MEMORIES, {"memories/2/landmark": 1})),
    "a number for a rational": ("rational", edited(PLAIN, {"model/final/0": 1})),
    "a quotient without parameters": (
        "shape",
        edited(PLAIN, {"model/final/0": quotient([["1"]], [["1"]])}),
    ),
    **{
        f"a state named {name!r}": ("names", edited(PLAIN, {"model/states/0": name}))
        for name in ("two words", "", "ε", "(start)")
    },
    "65 parameters": (
        "parameters",
        edited(PLAIN, {"model/parameters": list(map(str, range(65))), "evidence/point": ["1"] * 65}),
    ),
    "the exponent 10,000": ("index-range", half_written_with(["1", 10_000])),
    "a point of 21 characters": ("point", edited(GENERIC, {"evidence/point": ["3" * 21]})),
    "a basis row that is not zero at another's pivot": (
        "echelon",
        edited(PLAIN, {"evidence/spaces/1": space([0, 1], [0, 1], [1, 0])}),
    ),
    "an observation for the earlier of two actions": (
        "declared",
        edited(PLAIN, {"core_tests/1": "up up peek up"}),
    ),
    "true for the index of a history": ("sequence", edited(PLAIN, {"core_histories/1": True})),
    "an index where there is no tree of histories": ("sequence", edited(DIFFERENT, {"evidence/sequence": 0})),
    "an index into the first analysis's tree": (
        "sequence",
        edited(REWARD_MEMORIES, {"reward_memories/core_histories/0": 2}),
    ),
    "a reward in an equation": ("root-allowed", edited(HOLDS, {"equation/left": {"[peek]": "1"}})),
    "a prime of 101.0": ("prime-range", edited(PLAIN, {"evidence/prime": 101.0})),
    "the modulus 2^20": ("prime-range", edited(PLAIN, {"evidence/prime": 2**20})),
    "twice a prime": ("prime", edited(PLAIN, {"evidence/prime": 202})),
    "the square of a prime": ("prime", edited(PLAIN, {"evidence/prime": 121})),
    "a start with no residue": ("prime-divides", edited(PLAIN, {"model/start": ["1/101", "100/101"]})),
    "bounds for a model with parameters": ("pomdp", edited(TOTAL_BOUNDS, {"model/parameters": ["p"]})),
    "a suffix in two groups": ("scheme-disjoint", MERGED | {"scheme": [["up", "down"], ["done", "up"]]}),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_what_the_format_allows_is_read(case):
    assert judged(ACCEPTED[case])


@pytest.mark.parametrize("case", REFUSED)
def test_what_the_format_does_not_allow_is_refused(case):
    rule, certificate = REFUSED[case]
    assert judged(certificate).rule == rule


def test_the_reference_opens_a_gzipped_file(tmp_path):
    (tmp_path / "proof.json.gz").write_bytes(gzip.compress(json.dumps(PLAIN).encode()))
    assert checker.main([str(tmp_path / "proof.json.gz")]) == ("accepted: rank 2, any-start rank 2", 0)


def test_a_refusal_says_what_is_wrong():
    with pytest.raises(checker.RefusedError, match=r"^rank should be 2, not 1$"):
        checker.check(PLAIN | {"rank": 1})


def test_a_negative_emission_is_named_in_the_verdict():
    signed = edited(PLAIN, {"model/dynamics/0/emissions": matrix([2, -1], ["1/4", "3/4"])})
    assert judged(signed).summary.endswith("; the model is no POMDP: it has negative entries")


@pytest.mark.parametrize(("characters", "is_quoted"), [(99, True), (100, False)])
def test_a_value_is_quoted_only_if_it_is_short(characters, is_quoted):
    value = "2".zfill(characters)
    assert (value in judged(ALWAYS | {"value": value}).summary) == is_quoted
    low, high = "-" + "3".zfill(98), "1".zfill(characters + 1)
    assert (high in judged(TOTAL_BOUNDS | {"low": low, "high": high}).summary) == is_quoted


@pytest.mark.parametrize(("characters", "is_quoted"), [(400, True), (401, False)])
def test_an_equation_is_quoted_only_if_it_is_short(characters, is_quoted):
    equation = "4 Pr(peek up) = 3 Pr(ε)".zfill(characters)
    certificate = edited(HOLDS, {"equation/left/peek up": equation.split()[0]})
    assert (equation in judged(certificate).summary) == is_quoted
