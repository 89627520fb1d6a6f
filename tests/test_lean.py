"""The Lean checker gives the Python verdict on everything in its scope, and status 3 on the rest."""

import copy
import gzip
import json
import random
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest
from forgeries import FORGERIES, MEMORIES, PLAIN, TRUE
from hypothesis import given, settings
from hypothesis import strategies as st
from test_forgeries import refusal

import exactpsr
from exactpsr.certificate import checker
from exactpsr.testing import rewritings, systems

ROOT = Path(__file__).parent.parent
LEAN = ROOT / "proofs/lean"
PROVED, REFUSED, NO_CERTIFICATE, OUT_OF_SCOPE = range(4)


def is_built():
    """Whether the checker is built from the present sources. The tests never build it, so need no Lean."""
    stamp, sources = LEAN / ".lake/built", [*LEAN.glob("[!.]*"), *LEAN.glob("[!.]*/*")]
    return stamp.exists() and all(p.stat().st_mtime <= stamp.stat().st_mtime for p in sources if p.is_file())


pytestmark = pytest.mark.skipif(not is_built(), reason="needs the checker that proofs/lean/check builds")

KINDS_WITH_EXACT_PARTS = {"rounding", "near_equation"}
# The rules of those two kinds that are about a tolerance, besides the ones whose names begin with "near-".
RULES_OUT_OF_SCOPE = {"horizon", "same-steps", "left-inverse", "pomdp", "distance"}


def check(*paths):
    return subprocess.run([LEAN / "check", *paths], capture_output=True, encoding="utf-8", timeout=600)


def status_of(verdict):
    if "out of scope" in verdict:
        return OUT_OF_SCOPE
    return ["proved", "refused", "no"].index(verdict.split()[0].rstrip(":"))


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """Gives the Lean checker's line for each of some certificates, from one run."""
    folder = tmp_path_factory.mktemp("certificates")

    def run(certificates):
        paths = [folder / f"{number}.json" for number in range(len(certificates))]
        for path, certificate in zip(paths, certificates, strict=True):
            path.write_bytes(
                certificate if isinstance(certificate, bytes) else json.dumps(certificate).encode()
            )
        result = check(*paths)
        lines = result.stdout.split("\n")[:-1]
        assert len(lines) == len(paths) and not result.stderr, result.stderr
        return [line.removeprefix(f"{path}: ") for path, line in zip(paths, lines, strict=True)]

    return run


def has_a_proviso(certificate):
    """Whether it is the value of a signed model, with a minor to show that the series converges."""
    if certificate["kind"] != "value":
        return False
    evidence = certificate["evidence"]
    has_minor = "prime" in (evidence.get("convergence") or evidence.get("minor") or {})
    return has_minor and bool(checker.Model(certificate["model"]).caveats())


def is_out_of_scope(certificate):
    """Whether nothing in a certificate is for the Lean checker to judge."""
    models = [certificate.get(key) for key in ("model", "candidate")]
    has_parameters = any(isinstance(model, dict) and model.get("parameters") for model in models)
    return has_parameters or certificate["kind"] == "distance" or has_a_proviso(certificate)


def expected_status(certificate):
    """The status that is right for a true certificate."""
    is_partly_out = is_out_of_scope(certificate) or certificate["kind"] in KINDS_WITH_EXACT_PARTS
    return OUT_OF_SCOPE if is_partly_out else PROVED


def test_true_certificates_are_proved_or_named_as_out_of_scope(verdicts):
    files = [*ROOT.glob("proofs/*.json"), *ROOT.glob("tests/version_1/proof-*.json")]
    certificates = TRUE + [json.loads(path.read_bytes()) for path in files]
    assert {certificate["kind"] for certificate in certificates} == set(checker.KINDS)
    for certificate, verdict in zip(certificates, verdicts(certificates), strict=True):
        assert status_of(verdict) == expected_status(certificate), verdict
        assert verdict.startswith("proved") != is_out_of_scope(certificate), verdict


def test_every_forgery_in_scope_is_refused(verdicts):
    certificates = [forgery.make() for forgery in FORGERIES.values()]
    passed = {}
    for (fault, forgery), certificate, verdict in zip(
        FORGERIES.items(), certificates, verdicts(certificates), strict=True
    ):
        if status_of(verdict) == OUT_OF_SCOPE:
            is_about_a_tolerance = forgery.rule in RULES_OUT_OF_SCOPE or forgery.rule.startswith("near-")
            if is_out_of_scope(certificate) or is_about_a_tolerance:
                continue
        if status_of(verdict) not in (REFUSED, NO_CERTIFICATE):
            passed[fault] = verdict
    assert not passed


def places(part, path=()):
    """The path to each value in a certificate."""
    children = part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def at(part, path):
    return at(part[path[0]], path[1:]) if path else part


def altered(certificate, chance):
    """A copy with one value changed, dropped, repeated or swapped for another. A part's size is no matter."""
    certificate = copy.deepcopy(certificate)
    everywhere = list(places(certificate))
    part = chance.choice(sorted({path[:2] for path in everywhere}, key=str))
    path = chance.choice([path for path in everywhere if path[:2] == part])
    parent, key, value = at(certificate, path[:-1]), path[-1], at(certificate, path)
    alike = [at(certificate, other) for other in everywhere if type(at(certificate, other)) is type(value)]
    change = chance.choice(["nudge", "nudge", "swap", "swap", "drop", "repeat"])
    if change == "drop":
        del parent[key]
    elif change == "repeat" and isinstance(parent, list):
        parent.insert(key, value)
    elif change == "repeat":
        parent[chance.choice([str(other[-1]) for other in everywhere])] = value
    elif change == "nudge" and isinstance(value, int):
        parent[key] = not value if isinstance(value, bool) else value + chance.choice([-1, 1])
    elif change == "nudge" and isinstance(value, list):
        chance.shuffle(value)
    elif change == "nudge" and isinstance(value, str) and value.lstrip("-").replace("/", "", 1).isdecimal():
        parent[key] = str(Fraction(value) + Fraction(chance.choice([-1, 1]), chance.choice([1, 1000])))
    else:
        parent[key] = copy.deepcopy(chance.choice(alike))
    return certificate


def assert_same_verdicts(verdicts, certificates):
    """Returns how many of the certificates both checkers accept."""
    accepted = 0
    for certificate, verdict in zip(certificates, verdicts(certificates), strict=True):
        fault = refusal(checker.check, certificate)
        if status_of(verdict) == OUT_OF_SCOPE:
            assert expected_status(certificate) == OUT_OF_SCOPE, (verdict, certificate)
        else:
            assert (status_of(verdict) == PROVED) == (fault is None), (verdict, fault, certificate)
            accepted += fault is None
    return accepted


def test_altered_certificates_get_the_python_verdict(verdicts):
    chance = random.Random(0)
    in_scope = [certificate for certificate in TRUE if expected_status(certificate) == PROVED]
    certificates = [altered(certificate, chance) for certificate in in_scope for _ in range(40)]
    assert 0.05 < assert_same_verdicts(verdicts, certificates) / len(certificates) < 0.5


@settings(max_examples=15)
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_certificates_of_random_models_get_the_python_verdict(verdicts, data, seed):
    chance = random.Random(seed)
    system = data.draw(systems(min_states=2, max_states=5, landmarks=chance.random() < 0.5))
    any_start, test = chance.random() < 0.3, f"{system.actions[0]} {system.observations[0]}"
    analysis = exactpsr.analyze(system, chance.randint(0, 3), any_start=any_start)
    other = data.draw(rewritings(system))
    results = [
        analysis,
        exactpsr.landmarks(system, chance.randint(0, 4), any_start=any_start),
        exactpsr.verify(system, core=analysis.core_tests, any_start=any_start),
        exactpsr.verify(system, core=["ε", test], any_start=any_start),
        exactpsr.verify(system, equation=f"Pr({test}) = 1/2", any_start=any_start),
        exactpsr.verify(system, other),
    ]
    certificates = [json.loads(json.dumps(result.certificate)) for result in results]
    assert assert_same_verdicts(verdicts, certificates) == len(certificates)
    assert_same_verdicts(verdicts, [altered(each, chance) for each in certificates for _ in range(10)])


def system_with_rewards(chance):
    """A small POMDP whose rows are sparse, so that windows can suffice and predictive states be few."""
    size = chance.randint(2, 4)

    def row(width):
        picks = chance.choices(range(width), k=chance.choice([1, 1, 2, 3]))
        return [Fraction(picks.count(column), len(picks)) for column in range(width)]

    moves, emissions = ([[row(width) for _ in range(size)] for _ in range(2)] for width in (size, 3))
    rewards = [[chance.randint(-3, 3) for _ in range(size)] for _ in range(2)]
    return exactpsr.System.from_arrays(moves, emissions, row(size), rewards=rewards)


@pytest.mark.parametrize("seed", range(8))
def test_values_and_windows_of_random_models_get_the_python_verdict(verdicts, seed):
    chance = random.Random(seed)
    system = system_with_rewards(chance)
    analysis = exactpsr.analyze(system, rewards=True)
    results = [
        analysis,
        exactpsr.window(system, rewards=chance.random() < 0.5),
        exactpsr.value(system, "uniform", discount="9/10"),
        exactpsr.value(system, "optimal", horizon=chance.randint(1, 3)),
        exactpsr.value(analysis.reward_psr or system, "uniform", discount="9/10"),
    ]
    certificates = [json.loads(json.dumps(result.certificate)) for result in results]
    assert assert_same_verdicts(verdicts, certificates) >= len(certificates) - 1
    assert_same_verdicts(verdicts, [altered(each, chance) for each in certificates for _ in range(10)])


def test_the_verdict_says_what_is_proved(verdicts):
    assert verdicts([MEMORIES]) == [
        "proved: rank 2, any-start rank 2; memories: 3, landmarks: 1; parameters: 36, or 80 with the memories"
    ]


def test_a_certificate_within_rounding_has_its_exact_parts_proved(verdicts):
    (verdict,) = verdicts([next(certificate for certificate in TRUE if certificate["kind"] == "rounding")])
    assert (
        "proved of the model as written: rank" in verdict and "proved of the reduced model: rank" in verdict
    )
    assert "out of scope: horizon, bound, evidence" in verdict


def test_exit_statuses(tmp_path):
    true, false, packed, missing = (tmp_path / name for name in ("true", "false", "true.gz", "missing"))
    true.write_text("\ufeff" + json.dumps(PLAIN), encoding="utf-8")
    false.write_text(json.dumps(PLAIN | {"rank": 1}), encoding="utf-8")
    packed.write_bytes(gzip.compress(json.dumps(PLAIN).encode()))
    generic = ROOT / "proofs/tiger-p.json"
    assert check(true, packed).returncode == PROVED
    assert check(true, false, missing, generic).returncode == REFUSED
    assert check(true, missing, generic).returncode == check().returncode == NO_CERTIFICATE
    assert check(ROOT / "README.md").returncode == NO_CERTIFICATE
    assert check(true, generic).returncode == OUT_OF_SCOPE
