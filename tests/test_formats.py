import numpy as np
import pytest
from model_checks import read_text

from exactpsr import FloatModel, InputError, LimitError, Log, ModelError, check, load, value, verify
from exactpsr.model.rewards import ANY, last_match


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("# Two agents\nagents: 2\ndiscount: 1\nstates: 2\n", "a Dec-POMDP"),
        ('{"actions": [],\n"jani-version": 1, "type": "mdp"}', "a JANI model"),
        ("// A domain\ndomain crossing_traffic {\n  requirements = {};\n}", "an RDDL file"),
        ("non-fluents nf-1 { domain = d; }", "an RDDL file"),
    ],
)
def test_foreign_files_are_named(text, kind):
    with pytest.raises(ModelError, match=f"model.pomdp: this is {kind}, which exactpsr does not read"):
        read_text(text)


@pytest.mark.parametrize("title", ["pomdp of one state", "domain of a robot", "mdp\n# the module of a robot"])
def test_a_title_does_not_make_a_file_foreign(title):
    assert read_text(f"{title}\nstates: 1 actions: 1 T: 0 identity").states == ("0",)


def test_the_home_folder_is_expanded_in_every_path(run, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    for name in ("~/a.pomdp", "~/a.json", "~/a.npz"):
        load("tiger").save(name)
        assert verify("tiger", name)
    assert FloatModel.load("~/a.npz").actions[0] == "listen"
    assert run("analyze", "~/a.pomdp", "--proof", "~/proof.json").exit_code == 0
    assert check("~/proof.json")
    assert run("simulate", "tiger", "--steps", 50, "-o", "~/log.csv").exit_code == 0
    assert run("learn", "~/log.csv", "-o", "~/learned.npz").exit_code == 0
    assert "also the input" in run("export", home / "a.json", "-o", "~/a.json").stderr
    assert run("analyze", "tiger", "paint", "--proof", "~").exit_code == 0
    assert len(list(home.iterdir())) == 8


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"initial"', '"final": ["1", "0"], "initial"', '"final" has no meaning where "kind" is "pomdp"'),
        ('"initial"', '"discount": "0", "initial"', "the key 'discount' is given 2 times"),
        ('"17/20"', '"0.849"', "do not sum to 1. .* no row tolerance"),
        ("{", "// tiger\n{", "not valid JSON"),
    ],
)
def test_no_part_of_a_json_file_is_passed_over(tmp_path, old, new, message):
    load("tiger").save(tmp_path / "tiger.json")
    text = (tmp_path / "tiger.json").read_text()
    with pytest.raises(ModelError, match=message):
        read_text(text.replace(old, new, 1), row_tolerance="0.01")
    assert read_text(text.replace('"rewards"', '"reward"')).notes == ("these keys are not read: 'reward'",)


@pytest.mark.parametrize("options", [{"literal": True}, {"row_tolerance": 0.1}])
def test_a_system_is_not_read_again(options):
    with pytest.raises(InputError, match="have been read"):
        load(load("tiger"), **options)


@pytest.mark.parametrize("size", [8, 2**16])
def test_the_last_matching_rule_wins_even_where_indices_overflow_one_key(size):
    last = size - 1
    patterns = np.array([[ANY] * 5, [last] * 5, [0, 0, 0, 0, 1], [0, ANY, 0, 0, 2]])
    cells = np.array([[0, 0, 0, 0, 0], [0, 0, 0, 0, 1], [last] * 5, [0, 3, 0, 0, 2]])
    assert last_match(patterns, cells).tolist() == [0, 2, 1, 3]


def test_names_that_are_not_text_are_refused(tmp_path):
    names = np.array([2**31], dtype="<u4").view("<U1")
    np.savez(tmp_path / "a.npz", initial=[1.0], operators=np.ones((1, 1, 1, 1)), final=[1.0], actions=names)
    with pytest.raises(ModelError, match="actions holds damaged text"):
        FloatModel.load(tmp_path / "a.npz")


def test_an_empty_array_with_a_huge_axis_is_refused(tmp_path):
    names = np.zeros((10**8, 0))
    np.savez(tmp_path / "a.npz", initial=[1.0], operators=np.ones((1, 1, 1, 1)), final=[1.0], actions=names)
    with pytest.raises(LimitError, match="entries in actions"):
        FloatModel.load(tmp_path / "a.npz")


def test_absurdly_long_words_are_refused(tmp_path):
    (tmp_path / "a.pg").write_text(f"0 0 0 0\n{'9' * 5000} 0 0 0\n")
    with pytest.raises(InputError, match=r"line 2: .* is not the number of a node"):
        value("tiger", tmp_path / "a.pg")
    for option in ("columns", "actions"):
        with pytest.raises(InputError, match="cannot be read"):
            Log.load(["a"], **{option: "x" * 200_000})


def test_records_are_not_indices_of_memories():
    with pytest.raises(ModelError, match="memory_of must hold indices"):
        FloatModel.from_paper([[[[1.0]]]], [[[1.0]]], [1.0], memories=["m"], memory_of=np.zeros(1, "f8,f8"))
