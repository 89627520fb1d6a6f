"""Wrong candidates get a proved lower bound, and the usual mistakes a name."""

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from float_cases import chain, coin, mixed, nudged, paper_form, psr

from exactpsr import FloatModel, InputError, LimitError, ModelError, System, analyze, load, verify


def kinds(verdict):
    return [diagnosis.kind for diagnosis in verdict.diagnoses]


def test_swapped_listening_vectors():
    system = load("tiger")
    form = paper_form(psr(system))
    listen = system.actions.index("listen")
    form["m_ao"][listen] = form["m_ao"][listen, ::-1].copy()
    verdict = verify(system, form)
    assert verdict.verdict == "refuted"
    assert len(verdict.witness) == 2
    assert verdict.witness.true == system.predict(verdict.witness)
    assert float(verdict.witness.claimed) == pytest.approx(0.5 - float(verdict.witness.true))


@pytest.mark.parametrize("name", ["tiger", "float-reset"])
def test_every_entry_matters(name):
    system = load(name)
    model = psr(system)
    for place in list(np.ndindex(model.operators.shape))[:: 1 if name == "tiger" else 7]:
        verdict = verify(system, nudged(model, place, 1e-3), horizon=12)
        assert verdict.verdict == "refuted", place
        assert abs(verdict.witness.true - verdict.witness.claimed) > 1e-6


@pytest.mark.parametrize("actions", [1, 3])
@pytest.mark.parametrize("disguise", [lambda model: model, mixed])
def test_fault_at_step_41(actions, disguise):
    system = chain(41, ["1/2", "1/2"], actions=actions)
    candidate = disguise(FloatModel.from_system(chain(41, ["3/5", "2/5"], actions=actions)))
    verdict = verify(system, candidate)
    assert verdict.verdict == "refuted"
    assert len(verdict.witness) == 41
    assert verify(system, candidate, horizon=40).verdict == "verified"


def test_a_lock_that_only_the_candidate_has():
    system = System.from_arrays([[[1]]] * 2, [[[1, 0]]] * 2)
    verdict = verify(system, mixed(FloatModel.from_system(chain(41, [0, 1], actions=2))))
    assert (verdict.verdict, len(verdict.witness)) == ("refuted", 41)


@pytest.mark.parametrize("disguise", [lambda model: model, mixed])
def test_late_fault_spread_over_many_sequences(disguise):
    quarters = ["1/4"] * 4
    system = chain(41, quarters, noise=quarters, actions=2)
    wrong = chain(41, ["3/10", "1/5", "1/4", "1/4"], noise=quarters, actions=2)
    verdict = verify(system, disguise(FloatModel.from_system(wrong)))
    assert verdict.verdict == "refuted"
    assert verdict.lower_bound == pytest.approx(0.1, rel=1e-3)
    assert abs(verdict.witness.true - verdict.witness.claimed) < 1e-6


def test_fault_that_only_a_reacting_policy_reaches():
    def lock(last):
        # Each observation names the action that leads on.
        T, O = np.zeros((2, 62, 62), dtype=object), np.zeros((2, 62, 2), dtype=object)
        T[:, :, -1], O[:, range(62), [0, 1] * 31] = 1, 1
        for state in range(58):
            T[state % 2, state, [state // 2 * 2 + 2, state // 2 * 2 + 3, -1]] = "1/2", "1/2", 0
        T[:, 58:60, 60], T[:, 58:60, -1], O[:, 60] = 1, 0, last
        return System.from_arrays(T.tolist(), O.tolist(), [1] + [0] * 61)

    verdict = verify(lock(["1/2", "1/2"]), FloatModel.from_system(lock(["3/5", "2/5"])))
    assert verdict.verdict == "refuted"
    assert verdict.lower_bound == pytest.approx(0.2, rel=1e-3)


def test_small_bias_adds_up():
    biased = FloatModel.from_system(coin(Fraction(1, 2) + Fraction(1, 10**7)))
    assert verify(coin(0.5), biased, horizon=4).verdict == "verified"
    verdict = verify(coin(0.5), biased)
    assert verdict.verdict == "refuted"
    # The mean distance of a 100-step random walk from its start is 7.96.
    assert 1e-6 < verdict.lower_bound <= 2e-7 * 7.96 <= verdict.bound


def test_small_errors_add_up_in_a_basis_where_entries_cancel():
    system = load("network")
    hidden = FloatModel.from_system(system)
    operators = hidden.operators * np.array([1 + 3e-7, 1 - 3e-7])[:, None, None]
    verdict = verify(system, mixed(replace(hidden, operators=operators)), tolerance=2e-5)
    assert verdict.verdict == "refuted"


def test_undecided_between_the_bounds():
    biased = FloatModel.from_system(coin(Fraction(1, 2) + Fraction(1, 10**7)))
    verdict = verify(coin(0.5), biased, tolerance=3e-6)
    assert verdict.verdict == "undecided"
    assert not verdict
    assert verdict.witness is None
    assert verdict.lower_bound < 3e-6 < verdict.bound


def test_one_step_errors_show_when_a_fault_begins():
    verdict = verify(chain(5, ["1/2", "1/2"]), FloatModel.from_system(chain(5, ["3/5", "2/5"])), horizon=8)
    assert [error.step for error in verdict.one_step_errors] == list(range(1, 9))
    assert [error.largest for error in verdict.one_step_errors] == pytest.approx([0] * 4 + [0.1] + [0] * 3)
    assert verdict.one_step_errors[4].mean_squared == pytest.approx(0.01)


@pytest.mark.parametrize("name", ["cheese", "float-reset"])
def test_transposed_operators_are_named(name):
    model = psr(load(name))
    turned = model.operators.swapaxes(2, 3)
    assert "transposed" in kinds(verify(name, replace(model, operators=turned), horizon=10))
    assert "transposed" in kinds(verify(name, paper_form(model) | {"M_ao": turned}, horizon=10))
    assert "transposed" in kinds(verify(name, (model.final, turned, model.initial), horizon=10))
    assert "swapped-ends" in kinds(verify(name, (model.final, model.operators, model.initial), horizon=10))


def test_swapped_axes_are_named():
    model = psr(load("float-reset"))
    assert "swapped-axes" in kinds(
        verify("float-reset", replace(model, operators=model.operators.swapaxes(0, 1)))
    )
    model = psr(load("tiger"))
    with pytest.raises(ModelError, match="axes look swapped"):
        verify("tiger", (model.initial, model.operators.swapaxes(0, 1), model.final))


def test_permuted_observations_are_named():
    model = psr(load("cheese"))
    verdict = verify("cheese", replace(model, operators=np.roll(model.operators, 1, axis=1)), horizon=10)
    assert kinds(verdict) == ["reordered"]


def test_other_diagnoses():
    fair = np.full((3, 2, 1, 1), 0.5)
    assert kinds(verify("tiger", ([1], fair, [1]))) == ["too-few-dimensions"]
    assert kinds(verify(coin(0.5), ([1], [[[[1.25]], [[-0.25]]]], [1]))) == ["negative"]
    assert kinds(verify(coin(0.5), ([1], [[[[0.5]], [[0.25]]]], [1]))) == ["not-normalised"]
    assert kinds(verify(coin(0.5), ([2], fair[:1], [1]))) == ["not-normalised"]
    assert kinds(verify(coin(0.5), ([1], [[[[0.75]], [[0.25]]]], [1]))) == []


@pytest.mark.parametrize("factor", [0, 1e-320, 1e-200, 30, 1e200, 1.7e308])
@pytest.mark.parametrize("part", ["initial", "operators", "final"])
def test_extreme_entries(run, part, factor):
    model = FloatModel.from_system(load("tiger")).in_basis([[1, 0.25], [0, -1]])
    values = getattr(model, part)
    replace(model, **{part: values / np.abs(values).max() * factor}).save("wild.npz")
    result = run("verify", "tiger", "wild.npz", "--json", "--horizon", 20)
    record = json.loads(result.stdout)
    assert (result.exit_code, record["verdict"]) == (1, "refuted")
    assert record["bound"] is None or record["bound"] >= record["lower_bound"] > 1e-6


def test_report(run):
    nudged(psr(load("tiger")), (0, 0, 0, 0), 1e-3).save("wrong.npz")
    text = run("verify", "tiger", "wrong.npz").stdout
    for part in ("refuted", "diagnosis: probabilities do not sum to 1", "One-step errors", "31 to 100"):
        assert part in text


@pytest.mark.parametrize(
    "options",
    [{"horizon": 0}, {"horizon": 2.5}, {"tolerance": -1}, {"tolerance": "nan"}, {"tolerance": np.inf}],
)
def test_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        verify("tiger", psr(load("tiger")), **options)


def test_models_that_cannot_judge():
    model = psr(load("tiger"))
    with pytest.raises(LimitError, match="horizon"):
        verify("tiger", model, horizon=10**9)
    with pytest.raises(ModelError, match="hidden states"):
        verify(analyze("tiger", memory=0).psr.to_system(), model)
    with pytest.raises(ModelError, match="needs numbers"):
        verify("tiger-p", model)
