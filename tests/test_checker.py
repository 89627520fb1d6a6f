"""`check` on the certificates that the search writes: true ones, damaged ones, and their files."""

import ast
import copy
import gzip
import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from forgeries import PLAIN, coin, edited
from forgeries.equivalences import DIFFERENT, SAME
from forgeries.reading import GENERIC
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, eye

import exactpsr
from exactpsr import System, analyze, check, verify
from exactpsr.certificate import checker, fast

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
    "symbolic": lambda: analyze("tiger-p"),
    "rewards": lambda: analyze("paint", rewards=True),
    "landmarks": lambda: exactpsr.landmarks("float-reset", 4),
    "true equation": lambda: verify("tiger", equation="Pr(listen tiger-left) = 1 - Pr(listen tiger-right)"),
    "false equation": lambda: verify("tiger", equation="Pr(listen tiger-left) = 1/2"),
    "core": lambda: verify("tiger", core="listen tiger-left, listen tiger-right"),
    "not core": lambda: verify("tiger", core="ε, open-left tiger-left"),
    "same": lambda: verify("paint", analyze("paint").psr),
    "different": lambda: verify("tiger", exactpsr.load("tiger-p", values={"p": "0.8"})),
}


@cache
def made(name):
    return MAKERS[name]().certificate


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


def agreed(certificate):
    """The verdict, which both checkers must give."""
    result = check(certificate)
    assert result == check(certificate, reference=True)
    return result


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
    certificate = made(name)
    assert agreed(json.loads(json.dumps(certificate)))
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
        is_early = all(key < 1 for key in path if isinstance(key, int))  # later items are like the first
        for wrong in false_versions(path, value) if path and is_early and path[:2] not in still_true else ():
            assert not agreed(changed(certificate, path, wrong)), (path, wrong)
    for key in certificate:
        assert not agreed({other: value for other, value in certificate.items() if other != key})


def test_changed_questions_are_refused():
    assert not agreed(changed(made("two ranks"), ["any_start"], True))
    assert not agreed(changed(made("any start"), ["any_start"], False))
    assert not agreed(changed(made("true equation"), ["equation", "right", "ε"], "2"))
    assert not agreed(changed(made("false equation"), ["equation", "right", "ε"], "149/200"))
    for length in (3, 5):
        assert not agreed(changed(made("landmarks"), ["landmarks", "length"], length))


def test_quotients_that_would_exhaust_the_machine_are_refused():
    certificate = made("symbolic")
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


@settings(max_examples=200)
@given(st.sampled_from(sorted(MAKERS)), st.integers(0, 10**6), junk)
def test_damage_is_refused_or_proves_the_same(name, place, value):
    certificate = made(name)
    paths = [path for path, _ in places(certificate) if path]
    path = paths[place % len(paths)]
    result = agreed(changed(certificate, path, value))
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


def imports(file):
    nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
    return [ast.unparse(node).split()[1] for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def test_the_checkers_import_nothing_of_the_search():
    assert set(imports(Path(checker.__file__))) - sys.stdlib_module_names == {"collections.abc", "sympy"}
    for file in Path(fast.__file__).parent.glob("*.py"):
        own = [name for name in imports(file) if name.startswith(("exactpsr", "."))]
        assert all(name.split(".")[2:3] in ([], ["checker"], ["fast"]) for name in own)
        assert all(name.startswith("exactpsr.certificate") for name in own)


def test_the_reference_runs_with_nothing_installed(tmp_path):
    (tmp_path / "alone.py").write_bytes(Path(checker.__file__).read_bytes())
    (tmp_path / "true.json.gz").write_bytes(gzip.compress((PROOFS / "cheese.json").read_bytes()))
    (tmp_path / "false.json").write_text(json.dumps(PLAIN | {"rank": 1}))
    (tmp_path / "generic.json").write_text(json.dumps(GENERIC))
    for file, status, beginning in [
        ("true.json.gz", 0, "accepted: rank 11"),
        ("false.json", 1, "refused (rank): rank should be 2"),
        ("alone.py", 2, "refused (json)"),
        ("generic.json", 2, "error: No module named 'sympy'"),
        ("missing.json", 2, "error:"),
    ]:
        result = subprocess.run(
            [sys.executable, "-I", "-S", "alone.py", file], capture_output=True, cwd=tmp_path
        )
        assert (result.returncode, result.stdout.decode()[: len(beginning)]) == (status, beginning)


@pytest.mark.parametrize("name", exactpsr.problems())
def test_each_bundled_model_has_a_certificate(name):
    assert check(PROOFS / f"{name}.json", model=name) and agreed(PROOFS / f"{name}.json")


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("version_1/proof*")), ids=lambda f: f.name)
def test_both_checkers_read_version_1(file):
    assert agreed(file)


def test_numerals_longer_than_python_converts():
    half = f"1{'0' * 5000}/2{'0' * 5000}"
    assert agreed(edited(PLAIN, {"model/start": [half, half]}))


@pytest.mark.parametrize("reference", [False, True])
def test_a_certificate_is_about_one_model_however_it_is_factored(reference):
    certificate, arrays = analyze("float-reset").certificate, dict(exactpsr.load("float-reset").to_arrays())
    assert check(certificate, System.from_arrays(**arrays), reference=reference).matched == ("model",)
    elsewhere = System.from_arrays(**arrays | {"start": [0, 1, 0, 0, 0]})
    for other in (exactpsr.load("float-reset-p", values={"p": "0.4"}), elsewhere, "tiger"):
        result = check(certificate, other, reference=reference)
        assert not result and "its model is not" in result.summary


def test_the_side_that_matched_is_named():
    other = exactpsr.load("tiger-p", values={"p": "0.8"})
    assert check(made("different"), "tiger").summary.endswith("tiger is the certificate's model")
    assert check(made("different"), other).summary.endswith("is the certificate's candidate")
    assert check(verify("tiger", "tiger").certificate, "tiger").matched == ("model", "candidate")
    assert "neither its model nor its candidate is paint" in check(made("different"), "paint").summary


def test_a_model_that_is_no_pomdp_is_said_to_be_none():
    signed = coin(["2", "-1"], ["1/4", "3/4"])
    halved = {"model/start": ["1/4", "1/4"], "model/final": ["2", "2"]}
    for certificate, remark in [
        (PLAIN | {"model": signed}, "; the model is no POMDP: it has negative entries"),
        (edited(PLAIN, {"model/start": ["2", "-1"]}), "; the model is no POMDP: it has negative entries"),
        (edited(PLAIN, halved), "; the model is no POMDP: its final vector is not all ones"),
        (DIFFERENT | {"candidate": signed}, "; the candidate is no POMDP: it has negative entries"),
    ]:
        assert agreed(certificate).summary.endswith(remark)
    assert not any("POMDP" in agreed(certificate).summary for certificate in (PLAIN, GENERIC, SAME))


def test_each_option_has_its_effect_or_is_refused(run, monkeypatch):
    exactpsr.save_certificate(made("different"), "proof.json")
    for option in (["--set", "p=0.8"], ["--literal"], ["--observe-rewards"], ["--row-tolerance", "1e-4"]):
        result = run("check", "proof.json", *option)
        assert (result.exit_code, f"{option[0]} says how to read a model" in result.stderr) == (2, True)
    monkeypatch.delattr(fast, "check")
    result = run("check", "proof.json", "--reference", "--json", "--model", "tiger-p", "--set", "p=0.8")
    assert json.loads(result.stdout)["matched"] == ["candidate"]
