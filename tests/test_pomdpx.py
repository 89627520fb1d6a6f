import re
from collections import Counter
from itertools import product
from random import Random

import pytest
from flint import fmpq
from hypothesis import given, settings
from model_checks import assert_read_or_refused, assert_same_model, damaged, payoffs, read_text, steps

from exactpsr import LimitError, ModelError


def factor(variable, parents, *entries, tag="CondProb"):
    table = "ProbTable" if tag == "CondProb" else "ValueTable"
    body = "".join(
        f"<Entry><Instance>{instance}</Instance><{table}>{numbers}</{table}></Entry>"
        for instance, numbers in entries
    )
    head = f"<Var>{variable}</Var><Parent>{parents}</Parent>"
    return f'<{tag}>{head}<Parameter type="TBL">{body}</Parameter></{tag}>'


# A visible room, and a hidden lamp that a press may light once the robot is in the far room.
LAMP = factor("lamp1", "act room1 lamp0", ("* * - -", "identity"), ("press far off -", "0.25 0.75"))
ROOM = factor("room1", "act room0", ("walk - -", "0 1 1 0"), ("press - -", "identity"))
SENSOR = factor("glow", "lamp1", ("- -", "0.9 0.1 0.2 0.8"))
HUM = '<ObsVar vname="hum"><NumValues>3</NumValues></ObsVar>'
COST = factor("gain", "act", ("press", "-1"), tag="Func")
TEXT = f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<pomdpx version="1.0"><Description>A lamp</Description><Discount>0.95</Discount>
<Variable>
<StateVar vnamePrev="room0" vnameCurr="room1" fullyObs="true"><ValueEnum>near far</ValueEnum></StateVar>
<StateVar vnamePrev="lamp0" vnameCurr="lamp1"><ValueEnum>off on</ValueEnum></StateVar>
<ObsVar vname="glow"><NumValues>2</NumValues></ObsVar>
<ActionVar vname="act"><ValueEnum>walk press</ValueEnum></ActionVar><RewardVar vname="gain"/>
</Variable><InitialStateBelief>
{factor("room0", "null", ("near", "1"))}
{factor("lamp0", "null", ("-", "uniform"))}
</InitialStateBelief><StateTransitionFunction>
{LAMP}
{ROOM}
</StateTransitionFunction><ObsFunction>
{SENSOR}
</ObsFunction><RewardFunction>
{COST}
{factor("gain", "lamp0", ("-", "0 3"), tag="Func")}
</RewardFunction></pomdpx>
"""


def test_flattening_multiplies_probabilities_and_adds_rewards():
    system, expected = read_text(TEXT), {}
    for press, room, lamp, lit, glow in product((0, 1), repeat=5):
        reached = room if press else 1 - room
        lighting = [fmpq(1, 4), fmpq(3, 4)][lit] if press and reached and not lamp else int(lit == lamp)
        if lighting:
            step = (press, 2 * room + lamp, 2 * reached + lit, 2 * reached + glow)
            expected[step] = lighting * fmpq([[9, 1], [2, 8]][lit][glow], 10)
    assert steps(system) == expected
    assert system.states == ("near/off", "near/on", "far/off", "far/on")
    assert system.observations == ("near/o0", "near/o1", "far/o0", "far/o1")
    assert system.start == {0: fmpq(1, 2), 1: fmpq(1, 2)}
    assert system.expected_rewards == [{1: 3, 3: 3}, {0: -1, 1: 2, 2: -1, 3: 2}]
    assert (system.discount, system.notes) == (fmpq(19, 20), ())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<pomdpx ", "<pomdpx xmlns:='urn:x' xsi:noNamespaceSchemaLocation='pomdpx.xsd' "),
        *[("<?xml", "\n\n<?xml"), ("\n", "\r\n"), ("ProbTable", "probtable"), ('"true"', '"True"')],
        *[(' type="TBL"', ""), ("<Parent>null</Parent>", ""), ("0.9 0.1", "9e-1, <!-- x --> 1/10")],
        *[("0.9 0.1", "0.9 0.09999999999999998"), ("<Var>lamp0", "<Var>lamp1")],
        ("<Variable>", "<!-- ---- variables\n----><Variable><!--<![CDATA[-->"),
        (SENSOR, factor("glow", "lamp1", ("* *", "0.1"), ("off o0", "0.9"), ("on -", "0.2 0.8"))),
        (SENSOR, factor("glow", "lamp0 lamp1", ("* - -", "0.9 0.1 0.2 0.8"))),
        (COST, factor("gain", "act room1 glow", ("press * *", "-1"), tag="Func")),
        (
            factor("room0", "null", ("near", "1")) + "\n" + factor("lamp0", "null", ("-", "uniform")),
            factor("lamp0 room0", "null", ("* near", "0.5")),
        ),
    ],
    ids=range(15),
)
def test_other_spellings_are_the_same_model(old, new):
    assert old in TEXT
    assert_same_model(read_text(TEXT.replace(old, new)), read_text(TEXT))


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-8", "UTF-16"])
def test_declared_encodings(encoding):
    text = TEXT.replace("ISO-8859-1", encoding).replace("near", "près")
    assert read_text(text.encode(encoding)).states[0] == "près/off"


def shares(chance, count):
    weights = [chance.choice([0, 1, 2, 5]) for _ in range(count)]
    weights[chance.randrange(count)] += 1
    return [fmpq(weight, sum(weights)) for weight in weights]


@pytest.mark.parametrize("seed", range(6))
def test_joint_tables_on_variables_of_unequal_sizes(seed):
    """Every table has several children or parents, which it lists in an order of its own."""
    chance = Random(seed)
    sizes = dict(zip("xyz", chance.sample([2, 3, 4], 3), strict=True)) | {"u": 3, "v": 2, "a": 2, "b": 3}
    tables = []

    def drawn(children, parents, tag="CondProb"):
        children, parents = (
            chance.sample(names, len(names)) for names in (children.split(), parents.split())
        )
        given, own = (list(product(*(range(sizes[n[0]]) for n in names))) for names in (parents, children))
        numbers = {}
        for key in given:
            row = shares(chance, len(own)) if children else [chance.randint(-2, 2)]
            numbers |= {key + cell: number for cell, number in zip(own, row, strict=True)}
        tables.append(lambda values: numbers[tuple(values[name] for name in parents + children)])
        entry = ("- " * len(parents + children), " ".join(map(str, numbers.values())))
        return factor(" ".join(children) or "gain", " ".join(parents) or "null", entry, tag=tag)

    def declared(tag, name, attributes):
        return f"<{tag} {attributes}><NumValues>{sizes[name]}</NumValues></{tag}>"

    system = read_text(
        "<pomdpx><Variable>"
        + "".join(
            declared("StateVar", n, f'vnamePrev="{n}0" vnameCurr="{n}1" fullyObs="{n != "y"}"') for n in "xyz"
        )
        + "".join(declared("ObsVar" if n in "uv" else "ActionVar", n, f'vname="{n}"') for n in "uvab")
        + f"</Variable><InitialStateBelief>{drawn('x0 y0 z0', '')}</InitialStateBelief>"
        + f"<StateTransitionFunction>{drawn('y1', 'b z1 y0')}{drawn('x1 z1', 'a x0')}"
        + "</StateTransitionFunction>"
        + f"<ObsFunction>{drawn('u v', 'b y1 z0' if seed % 2 else 'b y1')}</ObsFunction>"
        + f"<RewardFunction>{drawn('', 'a y0', 'Func')}{drawn('', 'x1 u' if seed % 3 else 'z0', 'Func')}"
        + "</RewardFunction></pomdpx>"
    )
    start, hidden, visible, sensors, *terms = tables

    def cases(*names):
        return [dict(zip(names, row, strict=True)) for row in product(*(range(sizes[n[0]]) for n in names))]

    states, shown = cases("x0", "y0", "z0"), cases("x1", "z1")
    assert system.start == {s: start(state) for s, state in enumerate(states) if start(state)}
    assert system.visible_values.tolist() == [shown.index({"x1": s["x0"], "z1": s["z0"]}) for s in states]
    chances, rewards = {}, {}
    for (a, action), (s, old), (t, new) in product(
        *map(enumerate, (cases("a", "b"), states, cases("x1", "y1", "z1")))
    ):
        if move := hidden(action | old | new) * visible(action | old | new):
            first = 6 * shown.index({"x1": new["x1"], "z1": new["z1"]})
            for o, seen in enumerate(cases("u", "v"), first):
                if emitted := sensors(values := action | old | new | seen):
                    chances[a, s, t, o] = move * emitted
                    rewards[a, s, t, o] = sum(term(values) for term in terms)
    assert steps(system) == chances
    paid = [Counter() for _ in system.actions]
    for step, reward in rewards.items():
        paid[step[0]][step[1]] += chances[step] * reward
    assert system.expected_rewards == [{s: mean for s, mean in own.items() if mean} for own in paid]


def test_a_wildcard_for_some_children_of_a_joint_table():
    text = TEXT.replace("<NumValues>2</NumValues></ObsVar>", "<NumValues>2</NumValues></ObsVar>" + HUM)
    entries = [("* * *", "0"), ("off * o2", "0.5"), ("on o1 *", "0.25"), ("on o0 o1", "0.25")]
    system = read_text(text.replace(SENSOR, factor("glow hum", "lamp1", *entries)))
    assert {
        (lamp, seen): chance for (a, s, lamp, seen), chance in steps(system).items() if a == 1 and s < 2
    } == {
        **{(0, seen): fmpq(1, 2) for seen in (2, 5)},
        **{(1, seen): fmpq(1, 4) for seen in (1, 3, 4, 5)},
    }


def test_rewards_may_follow_the_observation():
    text = TEXT.replace(COST, factor("gain", "glow", ("o1", "10"), tag="Func")).replace("0 3", "0 0")
    system = read_text(text.replace("<Parent>lamp0</Parent>", "<Parent>lamp1</Parent>"))
    assert payoffs(system) == {step: 10 for step in steps(system) if step[3] % 2}


def test_a_spread_out_visible_start_gets_a_note():
    system = read_text(TEXT.replace("near</Instance><ProbTable>1<", "*</Instance><ProbTable>0.5<"))
    assert "sees them in a free first step" in system.notes[0]


@pytest.mark.parametrize("spelling", ['fullyObs="True"', 'fullyObs="1"', 'fullyobs="true"'])
def test_a_spelling_that_sarsop_takes_for_hidden_gets_a_note(spelling):
    (note,) = read_text(TEXT.replace('fullyObs="true"', spelling)).notes
    assert note.startswith("line 4: this variable is read as fully observed, but SARSOP")


def test_only_a_fully_observed_model_may_omit_its_start():
    text = re.sub("<InitialStateBelief>.*</InitialStateBelief>", "", TEXT, flags=re.DOTALL)
    with pytest.raises(ModelError, match="has no <InitialStateBelief>"):
        read_text(text)
    system = read_text(text.replace('vnameCurr="lamp1"', 'vnameCurr="lamp1" fullyObs="true"'))
    assert system.start == dict.fromkeys(range(4), fmpq(1, 4))
    assert "uniform" in system.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("A lamp", "Smith & Jones", 2, "XML is broken.*&amp;"),
        ("</pomdpx>", "", 20, "XML is broken"),
        ("ISO-8859-1", "nonsense", 1, "encoding"),
        ("<pomdpx ", '<!DOCTYPE pomdpx [<!ENTITY a "b">]><pomdpx ', 2, "entities are not read"),
        ("pomdpx", "html", 2, "root is <html>"),
        ('"TBL"', '"DD"', 9, "decision diagrams"),
        ("RewardFunction", "RewardFunctions", 16, "but not <RewardFunctions>"),
        ('"true"', '"yes"', 4, "fullyObs is true or false"),
        ('fullyObs="true"', 'fullyObservable="true"', 4, "but not 'fullyObservable'"),
        ('vname="glow"', 'vname="act"', 6, "more than one variable"),
        (ROOM, "", 11, "no <CondProb> for 'room1'"),
        (ROOM, ROOM + ROOM, 13, "second <CondProb>"),
        ("act room0", "act lamp1", 12, "cycle"),
        ("act room0", "act glow", 13, "'glow' is an observation variable"),
        ("act room0", "act hall", 13, "'hall' is not a declared variable"),
        ("press far", "press afar", 12, "'afar' is not a value of room1"),
        ("press far", "press", 12, "needs a value for each"),
        ("0 1 1 0", "0 1 1", 13, "needs 4 numbers"),
        ("0 1 1 0", "0 1 2 -1", 13, "2 is not a probability"),
        ("0.25 0.75", "0.25 0.7", 12, "lamp1 given act = press, room1 = far, lamp0 = off sums to 0.95"),
        ("0.25 0.75", "identity", 12, "identity needs two"),
        ("walk - -", "press - -", 13, "room1 given act = walk, room0 = near is missing"),
    ],
    ids=range(22),
)
def test_refusals_name_the_line_and_cause(old, new, line, cause):
    with pytest.raises(ModelError, match=f"model.pomdp, line {line}: .*{cause}"):
        read_text(TEXT.replace(old, new))


@pytest.mark.parametrize("count", [1_900_000, 10**30])
def test_sizes_past_the_limits(count):
    with pytest.raises(LimitError):
        read_text(TEXT.replace("<ValueEnum>off on</ValueEnum>", f"<NumValues>{count}</NumValues>"))


@settings(max_examples=150)
@given(damaged(TEXT))
def test_a_damaged_file_is_read_or_refused(text):
    assert_read_or_refused(text)
