import csv
import gzip
from fractions import Fraction
from pathlib import Path

import pytest
from model_checks import payoffs, read_text

from exactpsr import InputError, LimitError, ModelError, analyze, limits, load, value, verify

stormpy = pytest.importorskip("stormpy")

CORRIDOR = """// A walk along a corridor, in which only the last cell and the lamp are seen
pomdp
observables lit endobservables
const int N;
const double p;
const bool LAMP;
formula far = x = N;
observable "goal" = far;
observable "side" = x > 1 ? 1 : -1;
module walker
  x : [0..N];
  lit : bool init LAMP;
  [go] !far -> p : (x'=x+1) + 1-p : true;
  [flip] x = 0 -> (lit'=!lit);
endmodule
rewards "time" [go] true : 2; x = 1 : 1/2; endrewards
rewards "flips" [flip] true : 1; endrewards
"""
SET = {"N": 2, "LAMP": False, "p": "1/3"}
NEAR, GOAL = "goal=false&lit=false&side=-1", "goal=true&lit=false&side=1"
COIN = "dtmc module m x : [0..1]; [a] true -> 1/3 : (x'=0) + 2/3 : (x'=1); endmodule"
DRN = """// Two states
@type: POMDP
@parameters

@reward_models
gain
@nr_states
2
@nr_choices
3
@model
state 0 {5} [0] init
\taction go [1]
\t\t0 : 0.3333333333
\t\t1 : 0.6666666667
\taction stay [0]
\t\t0 : 1
state 1 {2} [3]
\taction go [0]
\t\t0 : 1
"""


@pytest.fixture(scope="module")
def corridor():
    return read_text(CORRIDOR, values=SET)


def test_names_and_probabilities(corridor):
    assert corridor.actions == ("flip", "go", "unlabelled")
    assert corridor.states[0] == "lit=false&x=0"
    assert (corridor.observations[0], corridor.observations[-1]) == (NEAR, "unavailable")
    assert corridor.predict(f"go {NEAR} go {GOAL}") == Fraction(1, 9)


def test_an_unavailable_action_leaves_the_state_alone(corridor):
    assert corridor.predict("flip unavailable", history=f"go {NEAR}") == Fraction(1, 3)
    assert corridor.predict(f"go {GOAL}", history=f"go {NEAR} flip unavailable") == Fraction(1, 3)


def test_the_first_rewards_are_read_unless_others_are_chosen(corridor):
    def paid(system):
        return {
            (system.actions[a], system.states[s][-1], str(r)) for (a, s, *_), r in payoffs(system).items()
        }

    assert paid(corridor) == {("go", "0", "2"), ("go", "1", "5/2")}
    assert corridor.notes == ("the rewards are 'time'; --set rewards=NAME chooses flips",)
    assert paid(read_text(CORRIDOR, values=SET | {"rewards": "flips"})) == {("flip", "0", "1")}


def test_an_unset_probability_is_a_parameter(corridor):
    system = read_text(CORRIDOR, values={"N": "2", "LAMP": "false"})
    assert str(system.predict(f"go {NEAR} go {GOAL}")) == "p**2"
    assert verify(system.substitute({"p": "1/3"}), corridor, rewards=True)


def test_a_markov_chain_has_one_action_and_shows_its_state():
    system = read_text(gzip.compress(b"\xef\xbb\xbf" + COIN.encode()))
    assert system.predict("step x=1 step x=0") == Fraction(2, 9)


def test_repeated_labels_and_several_initial_states():
    text = "mdp module m x : [0..1]; [] true -> (x'=0); [] x=0 -> (x'=1); endmodule init true endinit"
    system = read_text(text)
    assert system.predict("unlabelled.2 x=1") == system.predict("unlabelled.2 unavailable") == Fraction(1, 2)
    assert len(system.notes) == 2


def test_drn_decimals_are_read_like_any_others():
    system = read_text(DRN.replace("\n", " \r\n").replace("\t", "  "))
    assert system.predict("go 2 stay unavailable go 5") == Fraction(2, 3)
    assert set(payoffs(system).values()) == {1, 3}


def test_an_older_drn_file_needs_no_count_of_choices():
    assert read_text(DRN.replace("@nr_choices\n3\n", "")).actions == ("go", "stay")


def test_a_stormpy_model_and_its_drn_file(tmp_path):
    (tmp_path / "coin").write_text(
        COIN.replace("dtmc", "dtmc const double q;").replace("1/3", "q").replace("2/3", "1-q")
    )
    program = stormpy.parse_prism_program(tmp_path / "coin")
    model = stormpy.build_model[stormpy.RationalFunction](program)
    stormpy.io.export_to_drn(model, tmp_path / "coin.drn")
    for source in (model, tmp_path / "coin.drn"):
        assert load(source, values={"q": "1/5"}).predict("step 1") == Fraction(4, 5)
    with pytest.raises(ModelError, match="holds floats"):
        load(stormpy.build_model(stormpy.instantiate_constants(program, "q=0.2")[0]))


@pytest.mark.parametrize(
    ("old", "new", "values", "message"),
    [
        ("", "", {"N": None, "LAMP": None}, "--set N=…,LAMP=…"),
        ("", "", {"N": "5/2"}, "N must be a whole number, not 5/2"),
        ("", "", {"M": 1}, "no parameter 'M'"),
        ("", "", {"rewards": "money"}, "they are time, flips"),
        ("x = 0 ->", "p > 0.5 ->", {"p": None}, "--set p=…"),
        ("x = 0 ->", "y = 0 ->", {}, "model.pomdp, line 14: y is no constant"),
        ("1-p", "0.6", {}, "line 13: the probabilities sum to 0.93+ in the state lit=false&x=0"),
        ("x+1", "x+3", {}, "line 13: the new value of x is 3 in the state lit=false&x=0"),
        ("1-p", "1-p/x", {}, "divides by zero"),
        ("pomdp", "pomdb", {}, "line 2, column 1: expected the model's type"),
        ("pomdp", "smg", {}, "type is SMG"),
        ("pomdp", "ctmc", {}, "type is CTMC"),
    ],
)
def test_faults(old, new, values, message, capfd):
    values = {name: value for name, value in (SET | values).items() if value is not None}
    with pytest.raises(ModelError, match=message):
        read_text(CORRIDOR.replace(old, new), values=values)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DRN.partition("state 1")[0], "@nr_states is 2, but 1 lines"),
        (DRN.partition("\taction go [0]")[0], "@nr_choices is 3, but 2 lines"),
        (DRN.replace(" init", ""), "no state has the label init"),
        (DRN.replace("1 : 0.6", "7 : 0.6"), "line 15 target state 7"),
        ("/* a coin */\n" + COIN, "line 1, column 1"),
    ],
)
def test_damaged_files(text, message):
    with pytest.raises(ModelError, match=message):
        read_text(text)


def test_exploration_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "STATES", 100)
    with pytest.raises(LimitError, match="more than 100 states"):
        read_text(CORRIDOR, values=SET | {"N": 10**15})


def test_without_stormpy_the_extra_is_named(monkeypatch):
    monkeypatch.setattr("exactpsr.formats.prism.process.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"\.\[prism\]"):
        read_text(COIN)


def test_verify_sets_each_name_on_the_side_that_has_it(run):
    Path("open.prism").write_text(CORRIDOR)
    Path("fixed.prism").write_text(CORRIDOR.replace("double p;", "double p = 1/3;"))
    statuses = [
        run("verify", "fixed.prism", "open.prism", "--set", f"N=2,LAMP=true,{setting}").exit_code
        for setting in ("p=1/3", "p=1/2", "q=1")
    ]
    assert statuses == [0, 1, 2]


def test_published_benchmarks(data):
    with (data / "prism" / "answers.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if int(row["states"]) < 5_000]
    assert rows
    for row in rows:
        values = dict(setting.split("=") for setting in row["constants"].split(",") if setting != "-")
        system = load(data / "prism" / row["file"], values=values)
        ranks = [analyze(system, memory=0, any_start=any_start).rank for any_start in (False, True)]
        assert [len(system.states), *ranks] == [int(row[key]) for key in ("states", "rank", "any_start_rank")]


def test_a_drn_file_that_is_cut_inside_a_transition_is_refused_with_the_line(tmp_path):
    (path := tmp_path / "cut.drn").write_text(
        "@type: DTMC\n@nr_states\n1\n@model\nstate 0 init\n\taction 0\n\t\t0 : "
    )
    with pytest.raises(ModelError, match="line 7: a transition has no probability"):
        load(path)


def test_a_policy_graph_meets_the_observations_in_the_order_of_their_values(tmp_path):
    # The states first show x=2, then x=1 and x=0. An export lists them sorted, and so does a graph.
    program = """pomdp observables x endobservables
    module m x : [0..2] init 2; [down] true -> (x'=max(x-1, 0)); [stay] true -> true; endmodule
    rewards x = 1 : 1; endrewards"""
    (tmp_path / "m.prism").write_text(program)
    (tmp_path / "m.pg").write_text("0 0  0 1 0\n1 1  1 1 0\n2 0  0 2 1\n3 1  3 3 0\n")
    assert load(tmp_path / "m.prism").observations == ("x=0", "x=1", "x=2")
    # Node 3 stays, sees x=2 and moves to node 0. That goes down, and stays for ever on seeing x=1.
    assert value(tmp_path / "m.prism", tmp_path / "m.pg", node=3, horizon=5).value == 3
    (tmp_path / "m.drn").write_text(DRN)
    assert load(tmp_path / "m.drn").observations[:2] == ("2", "5")
