import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import indices, pomdps
from sympy import Rational

import exactpsr
from exactpsr import ModelError, System, analyze, check, export, load, verify
from exactpsr.algebra.modular import primes

NUMERIC = [name for name in exactpsr.problems() if not load(name).parameters]


@pytest.mark.parametrize("name", NUMERIC)
@pytest.mark.parametrize("suffix", [".json", ".npz", ".pomdp"])
def test_each_bundled_model_is_its_own_export(name, suffix, tmp_path):
    for memory in (0,) if suffix == ".pomdp" else (0, 1, 2):
        export(name, tmp_path / f"out{suffix}", memory)
        verdict = verify(name, tmp_path / f"out{suffix}")
        assert verdict.verdict == "verified", (memory, verdict)
        assert suffix == ".npz" or check(verdict.certificate, model=name)


@given(pomdps(), pomdps())
def test_the_witness_is_the_first_sequence_that_differs(first, second):
    second.T, second.O = (2 * second.T)[: len(first.T)], (2 * second.O)[: len(first.T)]
    verdict = verify(first.system, second.system)
    differing = next((w for w in first.words(4) if first.probability(w) != second.probability(w)), None)
    assert bool(verdict) == (differing is None)
    if differing:
        assert indices(verdict.witness) == differing
        assert (verdict.witness.true, verdict.witness.claimed) == (
            first.probability(differing),
            second.probability(differing),
        )


def test_a_difference_of_1e_30():
    nearby = load("tiger-p", values={"p": Rational(17, 20) + Rational(1, 10**30)})
    witness = verify("tiger", nearby).witness
    assert (witness.true, witness.claimed) == (load("tiger").predict(witness), nearby.predict(witness))
    assert 0 < witness.claimed - witness.true < Rational(1, 10**29)


def test_names_come_before_positions():
    arrays = load("paint").to_arrays()
    flipped = {"T": arrays["T"][::-1], "O": arrays["O"][::-1, :, ::-1], "start": arrays["start"]}
    named = System.from_arrays(
        **flipped, actions=arrays["actions"][::-1], observations=arrays["observations"][::-1]
    )
    assert verify("paint", named)
    assert not verify("paint", named, by_position=True)
    assert not verify("paint", System.from_arrays(**flipped))
    assert verify("paint", System.from_arrays(arrays["T"], arrays["O"], arrays["start"]))
    with pytest.raises(ModelError, match="only the candidate has a, b"):
        verify("paint", replace(named, observations=("a", "b")))
    with pytest.raises(ModelError, match=r"4 actions .* has 3"):
        verify("paint", "tiger")


def test_rewards_are_compared_only_when_asked():
    arrays = load("tiger").to_arrays()
    kinder = System.from_arrays(**dict(arrays) | {"rewards": [[-1, -1], [-45, -45], [10, -100]]})
    assert "not rewards" in verify("tiger", kinder).notes[0]
    verdict = verify("tiger", kinder, rewards=True)
    assert (str(verdict.witness), verdict.witness.claimed) == ("listen tiger-left", Rational(-45, 2))
    assert "open-left" in verdict.summary
    assert verify("tiger", System.from_arrays(**arrays), rewards=True)


def test_a_verdict_says_when_a_side_was_scaled():
    scaled = System.from_arrays([[[1]]], [[["0.50001", "0.5"]]], row_tolerance="1e-3")
    assert any("scaled" in note for note in verify(scaled, scaled).notes)


def test_a_psr_file_is_a_model_without_hidden_states(run):
    assert run("export", "shuttle", "-o", "psr.json.gz", "--memory", "1").exit_code == 0
    assert analyze("psr.json.gz").core_tests == analyze("shuttle").core_tests
    assert verify("psr.json.gz", "shuttle")
    run("export", "shuttle", "-o", "floats.npz")
    for command in (
        "analyze psr.json.gz --any-start",
        "analyze psr.json.gz --rewards",
        "verify psr.json.gz floats.npz",
    ):
        result = run(*command.split())
        assert (result.exit_code, "is a PSR" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["float-reset", "tiger-p", "bridge"])
def test_a_pomdp_survives_json_whole(name, tmp_path):
    system = load(name)
    system.save(tmp_path / "model.json")
    again = load(tmp_path / "model.json")
    assert (again.states, again.discount, again.parameters) == (
        system.states,
        system.discount,
        system.parameters,
    )
    assert verify(system, again, rewards=True)


@pytest.mark.parametrize(
    "file", sorted((Path(__file__).parent / "version_1").iterdir()), ids=lambda file: file.name
)
def test_files_of_format_version_1_stay_readable(file):
    assert check(file) if file.name.startswith("proof") else verify("float-reset", file)


def test_a_psr_that_does_not_sum_to_1_is_refuted_as_a_candidate_and_refused_as_a_model(tmp_path):
    path = tmp_path / "psr.json"
    export("tiger", path)
    path.write_text(path.read_text(encoding="utf-8").replace('"1/2"]', '"1/3"]', 2), encoding="utf-8")
    assert verify("tiger", path).verdict == "refuted"
    with pytest.raises(ModelError, match="do not sum to 1"):
        load(path)


@given(st.data())
def test_a_damaged_json_model_is_read_or_clearly_refused(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("json") / "model.json"
    data.draw(st.sampled_from([load("tiger"), analyze("tiger").psr])).save(path)
    record = node = json.loads(path.read_bytes())
    key = data.draw(st.sampled_from(sorted(node)))
    while isinstance(node[key], list | dict) and node[key] and data.draw(st.booleans()):
        node = node[key]
        key = data.draw(st.sampled_from(sorted(node) if isinstance(node, dict) else range(len(node))))
    node[key] = data.draw(st.sampled_from([None, -1, 10**30, 0.5, "x", "3/2", "1/0", [], [[]], {}, True]))
    path.write_text(json.dumps(record))
    try:
        system = load(path)
    except exactpsr.ExactPSRError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert analyze(system).rank <= 5


def test_floats_leave_the_test_basis_when_it_is_ill_conditioned(tmp_path):
    close = load("tiger-p", values={"p": "0.500000001"})
    assert "better basis" in export(close, tmp_path / "close.npz").notes[0]
    assert verify(close, tmp_path / "close.npz")
    assert analyze("tiger", 0).psr.to_floats().core_tests == ("ε", "listen tiger-left")


def test_a_difference_that_the_prime_divides_is_still_the_shortest():
    # At one step the coins differ by the search's prime over 10^7, and at three steps in another way.
    def coins(heads, later):
        T = [[[0, 1, 0], [0, 0, 1], [0, 0, 1]]]
        return System.from_arrays(T, [[[1, 0], [heads, 1 - heads], [later, 1 - later]]], [1, 0, 0])

    half, hidden = Rational(1, 2), Rational(1, 2) + Rational(next(primes()), 10**7)
    verdict = verify(coins(half, half), coins(hidden, Rational(1, 3)))
    assert (len(verdict.witness), "shortest" in verdict.summary) == (1, True)
    verdict = verify(coins(hidden, Rational(1, 3)), equation="Pr(0 0) = 1/2")
    assert (len(verdict.witness), "shortest" in verdict.summary) == (0, True)


def test_shortest_is_said_only_when_proved(monkeypatch):
    monkeypatch.setattr("exactpsr.structure.shortest._SHORTENING_WORK", 0)
    other = load("tiger-p", values={"p": "0.86"})
    assert verify("tiger", other).summary == "the probability differs on a sequence"
