"""Each step that decides which number of a POMDPX file lands in which cell, on a case where it matters."""

import numpy as np
import pytest
from model_checks import assert_same_model, payoffs, read_text, steps
from test_pomdpx import COST, HUM, ROOM, SENSOR, TEXT, factor

from exactpsr import LimitError, ModelError
from exactpsr.formats.pomdpx.document import Element
from exactpsr.formats.pomdpx.factors import Factor
from exactpsr.formats.pomdpx.flattening import _factor_rows
from exactpsr.formats.pomdpx.variables import Axis, Variable

LAMP_PAYS = factor("gain", "lamp0", ("-", "0 3"), tag="Func")
REWARDS = f"<RewardFunction>\n{COST}\n{LAMP_PAYS}\n</RewardFunction>"
GLOW = '<ObsVar vname="glow"><NumValues>2</NumValues></ObsVar>'
ACT = '<ActionVar vname="act"><ValueEnum>walk press</ValueEnum></ActionVar>'


def changed(*pairs):
    text = TEXT
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize(
    ("parents", "instance", "is_paid"),
    [
        ("lamp1", "on", lambda old, new, seen: new % 2),
        ("lamp0 lamp1", "off on", lambda old, new, seen: not old % 2 and new % 2),
        ("lamp0 glow", "off o1", lambda old, new, seen: not old % 2 and seen % 2),
    ],
)
def test_a_reward_on_each_set_of_axes(parents, instance, is_paid):
    system = read_text(changed(COST, "", LAMP_PAYS, factor("gain", parents, (instance, "5"), tag="Func")))
    assert payoffs(system) == {step: 5 for step in steps(system) if is_paid(*step[1:])} != {}


def test_a_file_without_rewards_has_none():
    assert read_text(changed(REWARDS, "")).rewards is None


def test_a_parent_counts_under_each_action_whose_rules_name_it():
    """The sensor shows the lamp after a walk, the room after a press, and at first o0 after any action."""
    entries = [("* * * o0", "1"), ("walk * on -", "0 1"), ("press far * -", "0 1")]
    system = read_text(changed(SENSOR, factor("glow", "act room1 lamp1", *entries)))
    assert all(seen % 2 == (new // 2 if press else new % 2) for press, _, new, seen in steps(system))
    assert [dynamics.emissions.shape for dynamics in system.dynamics] == [(4, 4)] * 2


def test_each_action_may_look_at_another_parent():
    entries = [
        ("walk * off o0", "1"),
        ("walk * on o1", "1"),
        ("press near * o0", "1"),
        ("press far * o1", "1"),
    ]
    system = read_text(changed(SENSOR, factor("glow", "act room1 lamp1", *entries)))
    assert all(seen % 2 == (new // 2 if press else new % 2) for press, _, new, seen in steps(system))


def test_an_action_that_no_rule_names_is_not_taken_for_the_first():
    system = read_text(changed(SENSOR, factor("glow", "act", ("* -", "1 0"), ("walk -", "0 1"))))
    assert all(seen % 2 != press for press, _, _, seen in steps(system))


def test_a_row_that_cannot_occur_may_be_missing():
    lamp = factor("lamp0", "null", ("-", "uniform"))
    text = changed("<Instance>near", "<Instance>far", lamp, factor("lamp0", "room0", ("far on", "1")))
    assert read_text(text).start == {3: 1}


def test_an_observation_may_depend_on_the_old_state():
    system = read_text(changed(SENSOR, factor("glow", "lamp0", ("- -", "identity"))))
    assert all(seen % 2 == old % 2 for _, old, _, seen in steps(system))


def test_identity_on_three_values():
    sensor = factor("glow", "hum", ("- -", "identity")) + factor("hum", "null", ("-", "0.5 0.25 0.25"))
    system = read_text(changed(GLOW, GLOW.replace("2", "3") + HUM, SENSOR, sensor))
    assert [4 * system.predict(f"walk far/o{n}/o{n}") for n in range(3)] == [2, 1, 1]


def with_parents(count):
    """The model with a reward that has so many further sensors as its parents, each of one value."""
    names = [f"v{n}" for n in range(count)]
    declared = "".join(f'<ObsVar vname="{name}"><NumValues>1</NumValues></ObsVar>' for name in names)
    sensors = "".join(factor(name, "null", ("o0", "1")) for name in names)
    cost = factor("gain", " ".join(["act", *names]), ("press" + " *" * count, "-1"), tag="Func")
    return changed(GLOW, GLOW + declared, SENSOR, SENSOR + sensors, COST, cost)


def test_parents_with_one_value_tell_nothing():
    assert read_text(with_parents(70)).expected_rewards == read_text(TEXT).expected_rewards


@pytest.mark.parametrize(("size", "is_read"), [(2**9 - 1, True), (2**9, False)])
def test_the_combinations_of_parents_must_fit_a_machine_integer(size, is_read):
    sizes = [size] + 6 * [2**9]
    parents = [Variable(f"v{n}", Axis.STATE, tuple(map(str, range(s))), 1) for n, s in enumerate(sizes)]
    table, states = Factor(parents, [], None, Element("Func", 4, {})), {Axis.STATE: np.array([500])}
    if is_read:
        assert _factor_rows(table, states, 1)[0].tolist() == [[500] * 7]
    else:
        with pytest.raises(LimitError, match="line 4: these parents have too many combinations"):
            _factor_rows(table, states, 1)


def test_commas_between_values():
    assert_same_model(read_text(changed("off on", "off, on")), read_text(TEXT))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<ObsFunction>", "<ObsFunction><Prob/>", "<ObsFunction> holds .* but not <Prob>"),
        ("<RewardFunction>", "<RewardFunction><Fun/>", "but not <Fun>"),
        ("<Var>glow", "<Parents/><Var>glow", "but not <Parents>"),
        ('"TBL">', '"TBL"><Entries/>', "but not <Entries>"),
        ("<Entry>", "<Entry><Table/>", "but not <Table>"),
        ("<Variable>", "<Variable><ObVar/>", "but not <ObVar>"),
        ("<Var>glow", "<Var>", "<Var> is empty"),
        ("<Parent>lamp1", "<Parent>glow", "listed twice"),
        ("act room0", "act act", "listed twice"),
        (ROOM, f"{ROOM}\n{ROOM}", "line 14: 'room1' has a second"),
        ("0 3", "uniform", "needs 2 numbers"),
        ("uniform", "uniform 0.5", "'uniform' is not a number"),
        (ROOM, factor("room1", "act room0 lamp0", ("- - * -", "identity")), "identity needs two"),
        ("near</Instance><ProbTable>1", "near</Instance><ProbTable>0.5", "of room0 sums to 0.5"),
        (ACT, "", "needs at least one <StateVar> and one <ActionVar>"),
        ("StateVar", "RewardVar", "needs at least one <StateVar> and one <ActionVar>"),
        ("<NumValues>2", "<NumValues>2 3", "takes a whole number, not '2 3'"),
        ("<NumValues>2", "<NumValues>two", "takes a whole number, not 'two'"),
        ("off on", "off off", "line 5: more than one value is called 'off'"),
        ("off on", "off -", "wildcards, so they cannot be values"),
    ],
    ids=range(20),
)
def test_faults(old, new, message):
    with pytest.raises(ModelError, match=message):
        read_text(changed(old, new))


def test_identity_needs_variables_of_one_size():
    with pytest.raises(ModelError, match="variables of one size"):
        read_text(changed("<NumValues>2", "<NumValues>3", "0.9 0.1 0.2 0.8", "identity"))


def test_something_must_be_observed():
    with pytest.raises(ModelError, match="nothing is observed"):
        read_text(changed(GLOW, "", ' fullyObs="true"', ""))


JOINT = factor("glow hum", "null", ("* *", "uniform"))


@pytest.mark.parametrize(
    ("limit", "size", "message"),
    [
        ("TABLE_ENTRIES", 10, "11 entries in tables"),
        ("TABLE_ENTRIES", 15, "16 entries in tables"),
        ("TABLE_ENTRIES", 16, "20 entries in tables"),
        ("TABLE_ENTRIES", 20, "21 entries in tables"),
        ("TABLE_ENTRIES", 47, "48 non-zero entries in a flattened table"),
        ("POMDPX_VARIABLES", 5, "6 variables"),
        ("STATES", 2, "3 values of one variable"),
        ("OBSERVATIONS", 11, "line 3: 12 observations"),
    ],
)
def test_sizes_are_counted_before_anything_is_made(limit, size, message, set_limits):
    set_limits(**{limit: size})
    with pytest.raises(LimitError, match=message):
        read_text(changed(GLOW, GLOW + HUM, SENSOR, JOINT))
