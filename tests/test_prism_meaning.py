"""A PRISM program means what PRISM's manual says, where Storm alone would read it otherwise too."""

import pickle
import re
from collections import Counter
from fractions import Fraction
from random import Random

import pytest
from model_checks import read_text
from prism_programs import STATES, RandomProgram, spelled

from exactpsr import InputError, ModelError, analyze, load, value, verify
from exactpsr.formats.prism import process, reader, translation

stormpy = pytest.importorskip("stormpy")


@pytest.fixture(autouse=True)
def storm_in_this_process(monkeypatch, tmp_path):
    """Starting a process for each of so many small programs would take most of the time."""
    monkeypatch.setattr(reader, "build", lambda request: process.build_here(request, tmp_path / "built"))


def exact(number):
    return Fraction(str(number))


def steps_of(system, state):
    """For each action that the state has, its reward and the chance of each observation and next state."""
    steps = {}
    for action, dynamics, rewards in zip(
        system.actions, system.dynamics, system.expected_rewards, strict=True
    ):
        chances = {
            (system.observations[seen], system.states[target]): exact(chance)
            for seen, row in dynamics.successors({state: 1}).items()
            for target, chance in row.items()
        }
        if ("unavailable", system.states[state]) not in chances:
            steps[action] = (exact(rewards.get(state, 0)), chances)
    return steps


def assert_same_meaning(program, system):
    if system.parameters:
        system = system.substitute({"p": "1/2"})
    starts = [spelled(state) for state in program.starts()]
    assert sorted(system.states[state] for state in system.start) == sorted(starts)
    for index, name in enumerate(system.states):
        assert steps_of(system, index) == {
            action: (reward, {(program.observation(STATES[s]), s): chance for s, chance in chances.items()})
            for action, (reward, chances) in program.steps(STATES[name]).items()
        }
    first, predictions, total = system.actions[0], Counter(), 0
    for name in starts:
        reward, chances = program.steps(STATES[name]).get(first, (0, {}))
        for after, chance in chances.items():
            predictions[program.observation(STATES[after])] += Fraction(chance, len(starts))
            if program.kind == "dtmc":
                total += Fraction(chance, len(starts)) * (
                    reward + Fraction(program.steps(STATES[after])[first][0], 2)
                )
    for seen, chance in predictions.items():
        assert system.predict([(first, seen)]) == chance
    if program.kind == "dtmc":
        assert value(system, "uniform", horizon=2, discount="1/2").value == total


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_mean_what_the_manual_says(seed):
    program = RandomProgram(Random(seed))
    assert_same_meaning(program, read_text(str(program)))


def test_random_programs_too_large_for_tables_are_right_or_refused(monkeypatch):
    monkeypatch.setattr(translation, "MAX_TABLE_SIZE", 0)
    refusals = []
    for seed in range(40, 80):
        program = RandomProgram(Random(seed))
        try:
            system = read_text(str(program))
        except ModelError as error:
            refusals.append(str(error))
        else:
            assert_same_meaning(program, system)
    assert 0 < len(refusals) < 30
    assert all(re.search(r"line \d+: .*(whole numbers|by cases), as in", message) for message in refusals)


def program(body, head="mdp", tail=""):
    return f"{head}\nmodule m\n{body}\nendmodule\n{tail}"


@pytest.mark.parametrize(
    "condition",
    [
        "mod(x - 5, 2) = 0 & mod(-x, 2) = 1",
        "x = 1 => x = 2 => x = 0",
        "!(true | false => false) & !(x = 3 | false <=> false)",
        "-x^2 = 9 & 2^-x = 1/8 & 2*x^2 = 18",
        "!x = 1 & (x > 1) = !false",
        "x * 0.1 <= 0.3 & floor((97 + x) * 0.29) = 29",
        "x/2 = 1.5 & 22/7 > 3 & x/2*2 = x",
        "round(-x/2) = -1 & round(x/2) = 2 & ceil(-x/2) = -1 & func(floor, -x/2) = -2",
        "min(x) = 3 & func(max, 1, x, 2.5) = 3",
        "pow(x*x, 0.5) = 3 & pow(x, 0.5) * pow(x, 0.5) = 3 & pow(x, 0.5) < 1.7321",
        "log(x + 1, 8) = 2/3 & floor(log(997 + x, 10)) = 3 & ceil(log(x, 2)) = 2",
        "1/(x - 3) > 1000 & !((x - 3)/(x - 3) <= 1) & 1/(1/(x - 3)) = 0",
        "x = 3 | mod(1, x - 3) = 0",
        "(x = 0 ? 1 : x = 3 ? 2 : 3) = 2",
        "x * 3002399751580331 - 9007199254740992 = 1",
        "x % 2 = 1 & .5e1 = x + 2.",
    ],
)
def test_a_condition_holds_wherever_it_stands(condition):
    text = program(
        "x : [0..4] init 3; held : bool; [a] !held & F -> F ? 1 : 0 : (held'=F) + (F ? 0 : 1) : true;",
        f'pomdp observable "seen" = held & F; formula F = {condition};',
        f"const bool C = {re.sub(r'(?<!ma)x', '3', condition)}; rewards [a] C & F : 1; endrewards",
    )
    system = read_text(text)
    assert system.predict("a seen=true") == system.expected_rewards[0][0] == 1


def test_a_state_reward_counts_at_a_deadlock_but_no_command_is_taken_there():
    text = program("s : [0..1]; [] s=0 -> (s'=1);", "dtmc", "rewards s=1 : 6; [] true : 100; endrewards")
    assert value(read_text(text), "uniform", discount="1/2").value == 106


def test_an_observable_may_be_a_fraction_and_share_a_name_with_a_variable():
    system = read_text(program("n : [0..3]; [a] true -> (n'=mod(n+1, 4));", 'pomdp observable "n" = n/4;'))
    assert system.observations == ("n=0", "n=1/4", "n=1/2", "n=3/4")
    assert analyze(system).rank == 4


def test_a_probability_may_use_every_function():
    chance = "log(k, 2)/4 * pow(k, 0.5)/2 * mod(-k, 3)/2 * floor(k/3) * min(1, k) * p"
    text = program(
        f"k : [1..8] init 4; [] k=4 -> {chance} : (k'=8) + 1 - {chance} : (k'=1);", "dtmc const double p;"
    )
    assert str(read_text(text).predict("step k=8")) == "p/2"
    assert read_text(text, values={"p": 1}).predict("step k=8") == Fraction(1, 2)


def test_a_negative_power_beside_a_parameter():
    chance = "p * pow(2, -k) * pow(1 + p, 1 - k)"
    text = program(
        f"k : [0..2] init 2; [] k=2 -> {chance} : (k'=0) + 1 - {chance} : true;", "dtmc const double p;"
    )
    assert read_text(text).substitute({"p": "1/2"}).predict("step k=0") == Fraction(1, 12)


def test_a_parameter_may_stand_in_a_reward_alone():
    text = program(
        "x : [0..1]; [a] true -> (x'=1);", "const double c;", "rewards x=1 : pow(c, x+1)/2; endrewards"
    )
    assert value(
        read_text(text).substitute({"c": "1/3"}), "uniform", horizon=2, discount=1
    ).value == Fraction(1, 18)


@pytest.mark.parametrize(
    ("head", "tail", "seen"),
    [
        ("", "", "floor=1&ma=false"),
        ("", "nondeterministic", "floor=1&ma=false"),
        ('label "top" = floor=1;', "pomdp observables floor endobservables", "floor=1"),
        ("rate r = 1/2; prob q = r;", 'observable "q" = q;', "q=1/2"),
        ("pomdp const unused;", "module idle endmodule", "0"),
    ],
)
def test_statements_may_come_in_any_order_and_use_the_words_of_storm(head, tail, seen):
    text = program("floor : int; ma : bool; [player] floor < 2 -> (floor'=floor+1);", head, tail)
    assert read_text(text).predict([("player", seen)]) == 1


def test_a_long_generated_expression():
    cases = " | ".join(f"(x={n} & y={n % 2})" for n in range(1500))
    text = program(f"x : [0..2000] init 1499; y : [0..1] init 1; [a] {cases} -> (y'=0);")
    # As users run it: in a process that allows deep recursion.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "build", process.build)
        assert read_text(text).predict("a x=1499&y=0") == 1


def test_over_many_values_doubles_are_refused_only_where_they_go_wrong():
    def stepping(guard, start):
        return read_text(program(f"x : [0..100000] init {start}; [a] x < 9 & {guard} -> (x'=floor(x/2));"))

    assert stepping("x * 0.1 <= 0.3", 2).predict("a x=1 a x=0") == 1
    with pytest.raises(ModelError, match=r"line 3: Storm computes the guard .* state x=3: use whole numbers"):
        stepping("x * 0.1 <= 0.3", 3)
    assert stepping("x <= 3", 3).predict("a x=1") == 1


@pytest.mark.parametrize(
    ("body", "tail", "message"),
    [
        (
            "[] true -> pow(x, 0.5)/2 : true + 1 - pow(x, 0.5)/2 : true;",
            "",
            r"3: a probability is sqrt\(2\)/2 in",
        ),
        (
            "[] true -> pow(x, 0.5)^2/4 : true + 1 - pow(x, 0.5)^2/4 : (x'=0);",
            "",
            r"3: a part of a probability is sqrt\(2\) in the state x=2, which is no fraction",
        ),
        ("[] true -> x/(1/0) : (x'=0) + 1 : true;", "", "3: a part of a probability divides by zero"),
        (
            "[a] true -> 1/4 : true + 1/4 : (x'=0);",
            "module n [a] true -> 1 : true + 1 : true; endmodule",
            "3: the probabilities sum to 0.5 in the state x=2, not 1$",
        ),
        (
            "[a] true -> x : true;",
            "module n [a] true -> 1/x : true; endmodule",
            "3: the probabilities sum to 2 in the state x=2",
        ),
        (
            "[a] true -> p : true;",
            "const double p; module n [a] true -> 1/p : true; endmodule",
            "3: the probabilities sum to p in the state x=2",
        ),
        (
            "[] true -> 0.33 : true + 0.66 : (x'=0);",
            "",
            "3: the probabilities sum to 0.99 .* --row-tolerance",
        ),
        ("[] true -> (x'=x/4);", "", "3: the new value of x is 1/2 in the state x=2"),
        ("[] mod(1, x - 2) = 0 -> true;", "", r"3: the guard is undefined in the state x=2: mod\(1, 0\)"),
        (
            "[] true -> true;",
            "rewards true : 1/(x - 2); endrewards",
            "5: the reward divides by zero in the state x=2",
        ),
        ("[] x = N -> true;", "const N = 3/2;", "5: N must be a whole number, not 3/2; / divides exactly"),
        ("[] x = 2^3^2 -> true;", "", r"3: a\^b\^c is ambiguous"),
        (
            "[a] true -> true; [b] true -> (x - 2) : true;",
            "",
            "3: the probabilities sum to 0 in the state x=2",
        ),
        ("[] true -> -0.5 : true + 1.5 : true;", "", "3: a probability is -1/2 in the state x=2"),
        ("y : [0..10^30];", "", "3: the range of y"),
        ("y : [0..10^5]; [] true -> log(y+2, 2) : true;", "", "3: over so many values, .* this log"),
        (
            "y : [0..10^5]; [] true -> p*min(y, 1) : true;",
            "const double p;",
            "3: over so many values, .* this min",
        ),
        ("[] x -> true;", "", "3: a guard must be true or false"),
        ("[] x & true -> true;", "", "3: '&' takes truth values"),
        ("[] f -> true;", "formula f = !f;", "5: f is defined in terms of itself"),
        ("[] true -> (x'=0) & (x'=1);", "", "3: a name stands twice"),
        ("[] sin(x) = 0 -> true;", "", "3: PRISM has no function sin"),
        ("", "module n y : bool; [] true -> (x'=1); endmodule", "5: x is no variable of this module"),
        ("", "module n = m [a=b] endmodule", "5: the variable x must be renamed"),
        (
            "[] f -> true;",
            "formula f = x=1; formula g = y=2; module n = m [x=y, f=g] endmodule",
            "3: the formula f cannot",
        ),
        (
            "[a] true -> (g'=1);",
            "global g : [0..1]; module n = m [x=y] endmodule",
            "3: in the action a, another",
        ),
        ("", "const x = 1;", "3: the name x is declared twice"),
        ("", "init true endinit", "3: with init … endinit"),
        ("", "observables x endobservables", "5: only a model of type pomdp"),
        ("", "system m endsystem", "5: system … endsystem is not read"),
        ("[] true -> true", "", "4, column 1: expected ':', but found 'endmodule'"),
    ],
)
def test_a_fault_is_refused_with_its_line(body, tail, message):
    with pytest.raises(ModelError, match=f"line {message}"):
        read_text(program(f"x : [0..2] init 2; {body}", tail=tail))


def test_synchronised_commands_within_the_row_tolerance_are_scaled():
    text = program(
        "x : [0..1]; [a] true -> 0.33 : true + 0.66 : (x'=1);",
        tail="module n [a] true -> 0.5 : true + 0.51 : true; endmodule",
    )
    assert read_text(text, row_tolerance="0.01").predict("a x=1") == Fraction(2, 3)
    with pytest.raises(ModelError, match=r"line 3: the probabilities sum to 0\.99"):
        read_text(text, row_tolerance="0.0099")


IN_DOUBLES = "y * 0.1 <= 0.3"


@pytest.mark.parametrize(
    ("branches", "message"),
    [
        (f"(x'=0) & (y'=({IN_DOUBLES} ? 1 : 2))", "Storm computes the new value of y in doubles"),
        (
            "C : true + 1-C : (x'=0)".replace("C", f"({IN_DOUBLES} ? 1 : 0)"),
            "computes a condition in doubles",
        ),
        ("C : true + 1-C : (x'=0)".replace("C", "(x=2 ? pow(x, 0.5)^2/4 : 0)"), "a part of a probability"),
        ("C : true + 1-C : (x'=0)".replace("C", "(x=0 ? 0 : pow(x, 0.5)^2/4)"), "a part of a probability"),
        ("(x'=x+1)", "the new value of x is 3 in the state x=2&y=3, which is no whole number from 0 to 2"),
    ],
)
def test_each_part_of_a_command_is_checked(branches, message):
    with pytest.raises(ModelError, match=f"line 3: .*{message}"):
        read_text(program(f"x : [0..2] init 2; y : [0..100000] init 3; [] x=2 -> {branches};"))


def test_a_command_is_checked_only_where_it_is_taken():
    text = program(
        "x : [0..1]; [a] x=1 -> x : true; [a] x=0 -> (x'=1); [b] true -> x : true;",
        tail="module gate [b] x=1 -> true; [c] true -> true; endmodule",
    )
    assert read_text(text).predict("a x=1 b x=1") == 1


def test_what_no_reachable_state_needs_may_be_undefined():
    text = program(
        "x : [0..2]; [a] true -> x/2 : (x'=floor(2/x)) + 1 - x/2 : true; [b] true -> -1 : (x'=floor(2/x));",
        tail="module gate [b] x > 0 -> true; endmodule rewards x > 0 : 1/x; endrewards",
    )
    assert read_text(text).states == ("x=0",)


def test_an_action_that_is_never_enabled_is_named():
    system = read_text(program("x : [0..1]; [a] true -> true; [b] x=1 -> true;"))
    assert system.notes == ("actions that no reachable state enables are left out: b",)


def test_unnamed_rewards_are_called_by_their_position():
    text = program(
        "x : [0..1]; [a] true -> true;", tail="rewards true : 1; endrewards rewards true : 2; endrewards"
    )
    assert [read_text(text, values={"rewards": n}).expected_rewards for n in (1, 2)] == [[{0: 1}], [{0: 2}]]


GUESS = """pomdp
observables shown, over endobservables
module m
  shown : [0..1]; hidden : [0..2]; over : bool;
  [zero] !over -> (over'=true);
  [one] !over -> (over'=true) & (hidden'=0);
  [wait] over -> true;
endmodule
init !over & shown = min(hidden, 1) endinit
rewards [zero] hidden = 0 : 3; [one] hidden = 1 : 6; endrewards
"""


def exported(text, folder):
    """The DRN file that Storm makes of a program by itself."""
    (folder / "program").write_text(text)
    parsed = stormpy.parse_prism_program(folder / "program")
    model = stormpy.build_model[stormpy.Rational](parsed, options=stormpy.BuilderOptions(build_full=True))
    stormpy.io.export_to_drn(model, folder / "exported.drn")
    return folder / "exported.drn"


def test_a_program_agrees_by_position_with_its_drn_file(tmp_path):
    text = program(
        "x : [0..11] init 5; [up] x < 11 -> 1/3 : (x'=x+1) + 2/3 : true; [down] x > 0 -> (x'=x-1);",
        'pomdp observable "low" = x = 0; observable "band" = x = 11 ? -1 : floor(x/2);',
        "rewards [up] true : x; endrewards",
    )
    assert verify(read_text(text), exported(text, tmp_path), by_position=True, rewards=True)
    both = load(tmp_path / "exported.drn"), read_text(text)
    # Worker processes get models by pickle, with the alphabets that have been computed.
    assert verify(*both, by_position=True)
    assert verify(*pickle.loads(pickle.dumps(both)), by_position=True)
    assert verify(*(model.observe_rewards() for model in both), by_position=True)
    assert not verify(
        read_text(text.replace("init 5", "init 4")), tmp_path / "exported.drn", by_position=True
    )


def test_what_policies_need_is_recorded(tmp_path):
    for system in (read_text(GUESS), load(exported(GUESS, tmp_path))):
        assert (system.direction, system.unavailable) == (None, "unavailable")
        assert sorted(exact(sum(part.values())) * 3 for part in system.first_seen.values()) == [1, 2]
        assert set(system.first_seen) <= set(system.observations)
    always = read_text(program("x : [0..1]; [a] true -> true;"))
    assert (always.unavailable, always.first_seen) == (None, {})


DRN = """@type: POMDP
@parameters

@reward_models
gain
@nr_states
11
@model
state 0 {0} [7] init
  action go [1]
    10 : 1
""" + "".join(f"state {n} {{{n}}} [0]\n  action go [0]\n    {n} : 1\n" for n in range(1, 11))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{0} [7] init", "{0} init [7]"),
        ("{0} [7] init", 'init "a [b] {1}" {0} [7]'),
        ("state 0 {0} [7] init", "state\t0{0}[7]  init"),
        ("go [1]\n    10 : 1", "go[1]\n    10:1"),
        ("gain", ""),
        ("gain\n", ""),
        ("gain", "  gain"),
        ("@reward_models\ngain\n", ""),
    ],
)
def test_a_drn_file_in_another_layout(old, new):
    system = read_text(DRN.replace(old, new))
    assert (system.predict("go 10"), system.expected_rewards) == (1, [{0: 8}])


def test_unnamed_rewards_of_a_drn_file_beside_named_ones():
    text = re.sub(r"\[(\d)\]", r"[\1, 1]", DRN).replace("gain", " cost ")
    assert read_text(text).expected_rewards == [{0: 8}]
    assert read_text(text).notes == ("the rewards are '1'; --set rewards=NAME chooses cost",)
    assert read_text(text, values={"rewards": "cost"}).expected_rewards[0][0] == 2


def test_a_policy_sees_the_initial_observation_and_must_be_told_the_direction(tmp_path):
    for system in (read_text(GUESS), load(exported(GUESS, tmp_path))):
        # Each initial state has the chance 1/3. Unseen, the best guess would be worth 2.
        assert value(system, "optimal", horizon=1, discount="1/2", maximize=True).value == 3
        assert value(system, "optimal", horizon=1, discount="1/2", minimize=True).value == 0
        assert value(system, "uniform", discount="1/2").value == Fraction(3, 2)
        with pytest.raises(InputError, match="--minimize"):
            value(system, "optimal", horizon=1, discount="1/2")
