"""The fast checker's floats for a value up to a horizon: each term of their error, and their limits."""

import pytest
from flint import fmpq
from forgeries import edited, matrix
from forgeries.values import HORIZON_BOUNDS

from exactpsr.certificate import checker, fast
from exactpsr.certificate.fast import horizons
from exactpsr.certificate.fast.horizons import value_enclosure
from exactpsr.certificate.fast.model import FastModel, Questions


def chain_with(changes):
    certificate = edited(HORIZON_BOUNDS, changes)
    return checker.PairChain(certificate, FastModel(certificate["model"], Questions()), [0, 0], [0, 1])


@pytest.mark.parametrize(
    "rewards",
    [["0", "-1"], ["19/8", "-1"], ["0", f"1/{2**1100}"], [str(2**300), str(-(2**300))]],
    ids=["one sign", "cancelling", "underflowing", "largest"],
)
def test_the_enclosure_has_the_value_and_the_proved_width(rewards):
    chain = chain_with({"model/rewards/0": rewards})
    low, high = value_enclosure(chain)
    assert low < chain.finite_value(fmpq(1)) < high
    # Three steps, each with rows of two entries and of one, make 18 roundings. On average 8/9 of those steps
    # are at the goal, and 19/9 away from it.
    at_goal, away = (abs(fmpq(reward)) for reward in rewards)
    error = 2 * 18 * fmpq(1, 2**53) * (at_goal * 8 + away * 19) / 9 + fmpq(1, 2**500)
    assert float((high - low) / (2 * error)) == pytest.approx(1)


def test_the_choice_of_a_next_node_counts_among_the_roundings():
    # Both nodes act alike, so the value of four steps is −65/27. The first factor and the second have rows of
    # two entries.
    nodes = [{"actions": [[0, "1"]], "next": [{"o": to}]} for to in ([[0, "1/3"], [1, "2/3"]], [[0, "1"]])]
    certificate = edited(HORIZON_BOUNDS, {"controller": nodes, "horizon": 4})
    model = FastModel(certificate["model"], Questions())
    low, high = value_enclosure(checker.PairChain(certificate, model, [0, 0, 1, 1], [1, 0, 0, 1]))
    assert low < fmpq(-65, 27) < high
    assert float((high - low) * 2**53) == pytest.approx(2 * 2 * 28 * 65 / 27)


@pytest.mark.parametrize(
    "changes",
    [
        {"model/rewards/0": ["1", str(2**300 + 1)]},
        {"model/rewards/0": ["1", str(-(2**300) - 1)]},
        {
            "model/dynamics/0/transitions": matrix(["1/2", 0], ["1/6", "1/3"]),
            "model/dynamics/0/emissions": matrix([2], [2]),
        },
        {
            "model/dynamics/0/transitions": matrix([2, 0], ["2/3", "4/3"]),
            "model/dynamics/0/emissions": matrix(["1/2"], ["1/2"]),
        },
    ],
)
def test_floats_are_not_used_where_they_could_overflow(changes):
    assert value_enclosure(chain_with(changes)) is None


def test_floats_are_not_used_for_more_roundings_than_the_proof_allows(monkeypatch):
    assert fmpq(1, 8) >= horizons._MOST_ROUNDINGS * horizons._UNIT_ROUNDOFF
    monkeypatch.setattr(horizons, "_MOST_ROUNDINGS", 17)
    assert value_enclosure(chain_with({})) is None


@pytest.mark.parametrize("changes", [{}, {"model/rewards/0/0": str(2**301)}], ids=["floats", "no floats"])
@pytest.mark.parametrize("is_wide", [False, True])
def test_the_rounded_backups_decide_at_the_edge_of_an_interval(changes, is_wide, monkeypatch):
    chain = chain_with(changes)
    value, denominator = chain.finite_value(fmpq(1)), fmpq(10)
    if is_wide:  # any true enclosure must give the same answers
        monkeypatch.setattr(
            "exactpsr.certificate.fast.model.value_enclosure", lambda _: (value - 1, value + 1)
        )
    for below in (0, fmpq(1, 20), fmpq(1, 4), 2):
        for above in (-fmpq(1, 4), 0, 2):
            question = chain, denominator, value - below, value + above
            assert chain.model.backups_lie_within(*question) == checker.Model.backups_lie_within(
                chain.model, *question
            )


def test_floats_decide_a_wide_interval_without_the_exact_backups(monkeypatch):
    monkeypatch.delattr(checker.Model, "backups_lie_within")
    assert fast.check(HORIZON_BOUNDS | {"low": "-3", "high": "-1"})
