import ast
import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, eye

import exactpsr
from exactpsr import System, analyze, check, verify
from exactpsr.certificate import checker

PROOFS = Path(__file__).parent.parent / "proofs"
COINS = System.from_arrays(
    [eye(3).tolist()], [[[1 - Rational(1, n), Rational(1, n)] for n in (2, 3, 5)]], ["1/2", "1/2", 0]
)
MAKERS = {
    "length 1": lambda: analyze("shuttle"),
    "length 3": lambda: analyze("float-reset", 3),
    "merged": lambda: analyze("float-reset", "auto"),
    "two ranks": lambda: analyze(COINS),
    "any start": lambda: analyze(COINS, any_start=True),
    "symbolic": lambda: analyze("float-reset-p"),
    "rewards": lambda: analyze("paint", rewards=True),
    "landmarks": lambda: exactpsr.landmarks("float-reset", 4),
    "true equation": lambda: verify("tiger", equation="Pr(listen tiger-left) = 1 - Pr(listen tiger-right)"),
    "false equation": lambda: verify("tiger", equation="Pr(listen tiger-left) = 1/2"),
    "core": lambda: verify("tiger", core="listen tiger-left, listen tiger-right"),
    "not core": lambda: verify("tiger", core="ε, open-left tiger-left"),
    "same": lambda: verify("paint", analyze("paint").psr),
    "different": lambda: verify("tiger", exactpsr.load("tiger-p", values={"p": "0.8"})),
}
CERTIFICATES = {name: make().certificate for name, make in MAKERS.items()}


def places(value, path=()):
    yield path, value
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield from places(child, (*path, key))


def changed(certificate, path, value):
    result = copy.copy(certificate)
    result[path[0]] = changed(certificate[path[0]], path[1:], value) if path[1:] else value
    return result


def refused(certificate):
    result = check(certificate)
    assert result == check(certificate, reference=True)
    return not result


def false_versions(path, value):
    if isinstance(value, bool):
        return [not value, int(value)]
    if isinstance(value, int):
        return [value - 1, value + 1, float(value), str(value)]
    if isinstance(value, list):
        return [value[:-1], value + value[:1]] if value else [["ε"]]
    if isinstance(value, dict):
        return [value | {"extra": 1}, *([dict(list(value.items())[:-1])] if value else [])]
    if path[-1] == "verdict":
        return ["refuted" if value == "verified" else "verified", "undecided"]
    return ["7/9" if "predictions" in path else "no such name", *([] if value is None else [None])]


@pytest.mark.parametrize("name", MAKERS)
def test_a_changed_claim_is_refused(name):
    certificate = CERTIFICATES[name]
    assert check(json.loads(json.dumps(certificate)))
    # Some changes to a question leave a true claim about another question.
    still_true = {
        ("version",),
        ("any_start",),
        ("landmarks", "length"),
        ("equation", "left"),
        ("equation", "right"),
    }
    for path, value in places(
        {k: v for k, v in certificate.items() if k not in ("model", "candidate", "evidence")}
    ):
        for wrong in false_versions(path, value) if path and path[:2] not in still_true else ():
            assert refused(changed(certificate, path, wrong)), (path, wrong)
    for key in certificate:
        assert refused({other: value for other, value in certificate.items() if other != key})
    assert refused(certificate | {"reward_error": "0"})


def test_changed_questions_are_refused():
    assert refused(changed(CERTIFICATES["two ranks"], ["any_start"], True))
    assert refused(changed(CERTIFICATES["any start"], ["any_start"], False))
    assert refused(changed(CERTIFICATES["true equation"], ["equation", "right", "ε"], "2"))
    assert refused(changed(CERTIFICATES["false equation"], ["equation", "right", "ε"], "149/200"))
    for length in (3, 5):
        assert refused(changed(CERTIFICATES["landmarks"], ["landmarks", "length"], length))


def test_evidence_for_one_model_does_not_serve_another():
    """Each forgery is consistent in every count, so only the algebra can refuse it."""
    coin, tiger = (analyze(exactpsr.load("tiger-p", values={"p": p})).certificate for p in ("0.5", "0.85"))
    assert "not closed" in check(coin | {"model": tiger["model"]}).summary
    assert "independent" in check(tiger | {"model": coin["model"]}).summary
    everywhere = analyze(System.from_arrays(**dict(COINS.to_arrays()) | {"start": None})).certificate
    assert refused(CERTIFICATES["two ranks"] | {"model": everywhere["model"]})
    same = verify("tiger", "tiger").certificate
    assert "not closed" in check(same | {"candidate": coin["model"]}).summary
    elsewhere = changed(same["candidate"], ["start"], ["1", "0"])
    assert "differ on the space" in check(same | {"candidate": elsewhere}).summary
    assert refused(CERTIFICATES["different"] | {"candidate": same["model"]})


def test_a_memory_cannot_be_left_out_or_given_anothers_histories():
    certificate = copy.deepcopy(analyze("tiger").certificate)
    swapped = changed(
        certificate, ["memories", 0, "core_histories"], certificate["memories"][1]["core_histories"]
    )
    assert "another's history" in check(swapped).summary
    del certificate["evidence"]["memory_spaces"][certificate["memories"].pop()["memory"]]
    assert "misses histories that end in tiger-right" in check(certificate | {"mpsr_parameters": 24}).summary


def test_a_memory_cannot_pass_for_a_landmark():
    certificate = copy.deepcopy(analyze("tiger").certificate)
    memory, evidence = certificate["memories"][0], certificate["evidence"]
    evidence["memory_spaces"]["tiger-left"] = len(evidence["spaces"])
    rest = {"numbers": ["3/17"], "rows": [0], "columns": [1], "codes": [0]}
    evidence["spaces"].append({"pivots": [0], "rest": rest})
    predictions = {"ε": "1", "listen tiger-left": "149/200"}
    memory |= {"rank": 1, "landmark": True, "core_tests": ["ε"], "predictions": predictions}
    memory["core_histories"] = ["listen tiger-left"]
    assert "misses histories that end in tiger-left" in check(certificate | {"mpsr_parameters": 45}).summary


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["evidence", "prime"], 1048575, "not prime"),
        (["evidence", "prime"], 5, "divides a denominator"),
        (["evidence", "prime"], 2**31 - 1, "a prime between"),
        (["model", "start"], ["1/2", "1/3"], "not 1"),
        (["model", "dynamics", 0, "transitions", "numbers", 0], "1/2", "do not sum to 1"),
        (["model", "dynamics", 1, "transitions", "columns"], [0, 0, 0, 1], "distinct cells"),
        (["model", "start", 0], "0.5", "a fraction"),
        (["version"], 3, "a version from 1"),
        (["model", "observations", 0], "ε", "unreserved names"),
        (["scheme"], [["listen tiger-left " * 40 + "listen tiger-left"]], "from 0 to 64"),
    ],
)
def test_the_checker_trusts_nothing(path, value, message):
    assert message in check(changed(analyze("tiger").certificate, path, value)).summary


def test_numbers_that_would_exhaust_the_machine_are_refused():
    certificate = CERTIFICATES["symbolic"]
    assert "20 characters" in check(changed(certificate, ["evidence", "point"], ["9" * 1000])).summary
    steep = {"numerator": [["1", 9999, 9999], ["-1", 0, 0]], "denominator": [["1", 1, 1], ["-1", 0, 0]]}
    model = changed(certificate["model"] | {"parameters": ["p", "q"]}, ["start", 0], steep)
    assert "lower degree" in check(certificate | {"model": model}).summary


def test_a_long_equation_is_never_quoted_in_part():
    steps = " ".join(["open-left tiger-left"] * 30)
    verdict = verify("tiger", equation=f"Pr({steps}) = 2^-30")
    assert check(verdict.certificate).summary.endswith("the file's equation of 2 terms is true")


junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "ε", "1/0", "0", "[0]", "0 0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.sampled_from(sorted(MAKERS)), st.integers(0, 10**6), junk)
def test_damage_is_refused_or_proves_the_same(name, place, value):
    certificate = CERTIFICATES[name]
    paths = [path for path, _ in places(certificate) if path]
    path = paths[place % len(paths)]
    result = check(changed(certificate, path, value))
    assert result.summary.isprintable()
    if result and path[0] == "evidence":
        assert result == check(certificate)


@pytest.mark.parametrize(
    "content", [b"", b"[" * 10**5, b"\xff", b'{"rank": 1, "rank": 2}', b"[]", b"9" * 9999]
)
def test_malformed_files(content, run, tmp_path):
    (tmp_path / "proof").write_bytes(content)
    result = run("check", "proof")
    assert (result.exit_code, "refused as malformed" in result.stderr) == (2, True)


def test_the_checker_stands_alone(tmp_path):
    source = Path(checker.__file__).read_text(encoding="utf-8")
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not any("exactpsr" in ast.unparse(node) or getattr(node, "level", 0) for node in imports)
    (tmp_path / "alone.py").write_text(source, encoding="utf-8")
    command = [sys.executable, tmp_path / "alone.py", PROOFS / "cheese.json"]
    assert subprocess.run(command, capture_output=True, check=True).stdout.startswith(b"accepted: rank 11")


@pytest.mark.parametrize("name", exactpsr.problems())
def test_each_bundled_model_has_a_certificate(name):
    assert check(PROOFS / f"{name}.json", model=name)


def test_a_certificate_is_about_one_model_however_it_is_factored(tmp_path):
    certificate = analyze("float-reset").certificate
    assert check(certificate, System.from_arrays(**exactpsr.load("float-reset").to_arrays()))
    assert (
        "its model is not" in check(certificate, exactpsr.load("float-reset-p", values={"p": "0.4"})).summary
    )
    assert not check(certificate, "tiger")
