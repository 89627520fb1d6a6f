"""What a model records for policies: unavailable actions, the first observation and the direction."""

import json
from dataclasses import replace

import pytest
from flint import fmpq

import exactpsr
from exactpsr import System
from exactpsr.builders.first_step import with_free_step
from exactpsr.errors import ModelError
from exactpsr.model.availability import history_tells_availability, legal_actions, legal_steps

# A walk that costs 1 a step. `back` is available only in the middle, and nothing at the end.
WALK = {
    0: {"go": [("1/2", 1, -1), ("1/2", 0, -1)]},
    1: {"go": [("1/2", 2, -1), ("1/2", 1, -1)], "back": [(1, 0, -1)]},
    2: {},
}


def table(variable, parents, instance, numbers, kind="Prob"):
    entry = f"<Entry><Instance>{instance}</Instance><{kind}Table>{numbers}</{kind}Table></Entry>"
    body = f"<Var>{variable}</Var><Parent>{parents}</Parent><Parameter>{entry}</Parameter>"
    return f"<CondProb>{body}</CondProb>" if kind == "Prob" else f"<Func>{body}</Func>"


# The door is seen from the start, and naming it pays 3. A lamp flickers at random.
DOORS = f"""<pomdpx><Discount>0.75</Discount><Variable>
<StateVar vnamePrev="d0" vnameCurr="d1" fullyObs="true"><ValueEnum>red blue</ValueEnum></StateVar>
<ObsVar vname="lamp"><ValueEnum>on off</ValueEnum></ObsVar>
<ActionVar vname="say"><ValueEnum>r b</ValueEnum></ActionVar><RewardVar vname="pay"/></Variable>
<InitialStateBelief>{table("d0", "null", "-", "0.25 0.75")}</InitialStateBelief>
<StateTransitionFunction>{table("d1", "d0", "- -", "identity")}</StateTransitionFunction>
<ObsFunction>{table("lamp", "d1", "* -", "0.5 0.5")}</ObsFunction>
<RewardFunction>{table("pay", "say d0", "- -", "3 0 0 3", "Value")}</RewardFunction></pomdpx>"""


@pytest.fixture
def doors(tmp_path):
    (tmp_path / "doors.pomdpx").write_text(DOORS)
    return exactpsr.load(tmp_path / "doors.pomdpx")


def walk(**options):
    return System.from_table(WALK, **{"start": 0, "discount": "9/10", **options})


def record(system):
    return system.unavailable, system.first_seen, system.has_free_step, system.direction


def test_any_action_is_legal_only_where_none_is_available():
    assert legal_actions(walk()).tolist() == [[True, False], [True, True], [True, True]]


def test_an_observation_of_the_users_own_is_not_taken_for_ours():
    system = System.from_table(WALK, {0: "unavailable", 1: "b", 2: "c"}, 0)
    assert system.unavailable == "unavailable_"
    assert System.from_table({0: {"a": [(1, 0)]}}, {0: "unavailable"}).unavailable is None


def test_whether_the_history_tells_the_available_actions():
    assert history_tells_availability(walk())
    assert history_tells_availability(walk(start=None, observe_reset=True))
    assert history_tells_availability(exactpsr.load("tiger"))
    assert not history_tells_availability(walk(start=None))
    with pytest.raises(ModelError, match="after 'go dark', back is available in only some"):
        legal_steps(walk(observe=lambda _: "dark"))


def test_the_history_can_tell_what_the_last_step_does_not():
    clock = {t: {"tick": [(1, (t + 1) % 3)]} | ({"ring": [(1, 0)]} if t == 2 else {}) for t in range(3)}
    steps = legal_steps(System.from_table(clock, lambda _: "dark", 0))
    assert steps == [{0: {0: 1}}, {0: {0: 2}}, {0: {0: 0}, 1: {0: 0}}]


def test_a_pomdpx_start_is_split_by_the_visible_variables(doors):
    assert doors.first_seen == {"red": {0: fmpq(1, 4)}, "blue": {1: fmpq(3, 4)}}
    assert str(exactpsr.predict(with_free_step(doors), "b red r red/on")) == "1/8"


@pytest.mark.parametrize(("name", "exact"), [("m.json", False), ("m.pomdp", True), ("m.pomdp", False)])
def test_the_record_survives_saving(doors, tmp_path, name, exact):
    for system in (doors, walk(start=None, observe_reset=True), replace(walk(), direction="minimize")):
        system.save(tmp_path / name, exact=exact)
        read = exactpsr.load(tmp_path / name)
        assert record(read)[2:] == record(system)[2:]
        assert (read.unavailable, list(read.first_seen)) == (system.unavailable, list(system.first_seen))
        assert exactpsr.verify(system, read, rewards=True, by_position=True)


@pytest.mark.parametrize("option", ["rewards", "minimal"])
def test_the_first_observation_survives_a_change_of_states(doors, tmp_path, option):
    exactpsr.export(doors, tmp_path / "m.json", **{option: True})
    read = with_free_step(exactpsr.load(tmp_path / "m.json"))
    assert exactpsr.verify(with_free_step(doors), read, rewards=True)


def test_observing_rewards_keeps_the_unavailable_observation():
    assert walk().observe_rewards().unavailable == "unavailable@0"


@pytest.mark.parametrize(
    "change",
    [
        {"unavailable": "nothing"},
        {"direction": "up"},
        {"free_step": 1},
        {"free_step": True, "first_seen": {}},
        {"first_seen": {"red": [[0, "1/4"]], "blue": [[1, "1/4"]]}},
        {"first_seen": {"red": [[0, "1/4"], [1, "1"]], "blue": [[1, "-1/4"]]}},
        {"first_seen": {"red": [[2, "1"]]}},
        {"first_seen": [1]},
    ],
)
def test_a_false_record_is_refused(doors, tmp_path, change):
    doors.save(path := tmp_path / "m.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=next(iter(change))):
        exactpsr.load(path)
