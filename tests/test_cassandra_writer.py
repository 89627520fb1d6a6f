import re
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_checks import assert_same_model, read_text

from exactpsr import InputError, ModelError, System, load, problems, verify
from exactpsr.formats.cassandra.writer import pomdp_text


@pytest.mark.parametrize("name", problems())
def test_bundled_models_read_back(name, tmp_path):
    load(name).save(tmp_path / "copy.POMDP.gz", exact=True)
    copy = load(tmp_path / "copy.POMDP.gz")
    assert_same_model(copy, load(name))
    assert copy.notes == ()


@pytest.mark.parametrize("width", [2, 20])
@given(seed=st.integers(0, 1000))
def test_observations_that_depend_on_the_old_state_read_back(width, seed):
    random = np.random.default_rng(seed)

    def rows(*shape):
        picks = np.eye(shape[-1], dtype=int)[random.integers(shape[-1], size=(2, *shape[:-1]))]
        return picks[0] * Fraction(1, 3) + picks[1] * Fraction(2, 3)

    system = System.from_arrays(
        rows(1, 3, 3), rows(1, 3, 3, width), rows(3), rewards=random.integers(2, size=(1, 3))
    )
    assert_same_model(read_text(pomdp_text(system)), system)


awkward = st.sampled_from(["0", "1", "2", "01", "T", "start", "uniform", "0.5", "a,b", "-", "é", "*a", "[x]"])


@given(st.lists(awkward, min_size=7, max_size=7, unique=True))
def test_awkward_names_read_back(names):
    system = replace(load("float-reset"), states=names[:5], actions=names[5:], observations=names[:2])
    assert_same_model(read_text(pomdp_text(system)), system)


@pytest.mark.parametrize("name", ["a:b", "a#b", "*", "*1", "a,", "7", "a,b"])
def test_names_that_the_format_cannot_hold_are_refused(name):
    with pytest.raises(ModelError, match="cannot hold the action name"):
        pomdp_text(System.from_arrays([[[1]]], [[[1]]], actions=[name]))


def test_numbers_are_written_as_fractions_of_any_length():
    tiny = Fraction(1, 10**5000)
    system = System.from_arrays([[[1]]], [[[tiny, 1 - tiny]]], discount=0.95)
    assert "." not in pomdp_text(system)
    assert_same_model(read_text(pomdp_text(system)), system)


def test_an_unknown_extension_writes_nothing(tmp_path):
    with pytest.raises(InputError, match=r"\.pomdp, \.json or \.npz"):
        load("tiger").save(tmp_path / "tiger.txt")
    assert not list(tmp_path.iterdir())


NUMBER, NAME = r"-?[0-9]+(\.[0-9]+)?", r"[A-Za-z][A-Za-z0-9_-]*"
KEYWORDS = "discount values states actions observations T O R OO uniform identity reward cost start reset"


def exported(system, folder):
    """The notes, and the system read back from a file that is checked to keep to the solvers' grammar."""
    notes = system.save(folder / "export.pomdp")
    text = re.sub("#.*", "", (folder / "export.pomdp").read_text(encoding="ascii"))
    assert all(re.fullmatch(rf"{NUMBER}|{NAME}|\*", word) for word in text.replace(":", " ").split())
    heads = re.findall(r"^([\w ]+):", text.replace(" include", ""), re.MULTILINE)
    assert heads[:6] == ["discount", "values", "states", "actions", "observations", "start"]
    assert set(heads[6:]) == {"T", "O", "R"}
    copy = load(folder / "export.pomdp")
    assert {*copy.states, *copy.actions, *copy.observations}.isdisjoint(KEYWORDS.split())
    assert copy.notes == ()
    return notes, copy


@given(
    seed=st.integers(0, 1000),
    names=st.lists(
        awkward | st.sampled_from(["R", "reset", "a:b", "R_", "s0", "x=-1"]),
        min_size=5,
        max_size=5,
        unique=True,
    ),
    width=st.sampled_from([2, 20]),
    scale=st.sampled_from([1, 10**6, 10**30]),
)
def test_an_export_for_solvers_reads_back_as_the_same_process(tmp_path_factory, seed, names, width, scale):
    random = np.random.default_rng(seed)

    def rows(*shape):
        picks = np.eye(shape[-1], dtype=int)[random.integers(shape[-1], size=(2, *shape[:-1]))]
        chance = Fraction(int(random.integers(1, 7)), int(random.integers(7, 11)) * scale)
        return picks[0] * chance + picks[1] * (1 - chance)

    emissions = rows(2, 3, 3, width) if seed % 2 else rows(2, 3, width)
    rewards = random.integers(-2, 3, size=(2, 3, 3)) * Fraction(scale, 3)
    system = System.from_arrays(
        rows(2, 3, 3), emissions, rows(3), rewards=rewards, states=names[:3], actions=names[3:]
    )
    _, copy = exported(system, tmp_path_factory.mktemp("export"))
    assert verify(system, copy, rewards=True, by_position=True)


def test_an_export_says_what_it_changed(tmp_path):
    assert exported(load("tiger"), tmp_path)[0] == ()
    seen = [[[[1, 0], [1, 0]], [["1/3", "2/3"], [1, 0]]]]
    system = System.from_arrays([[["1/2", "1/2"], [1, 0]]], seen, actions=["reset"])
    notes, copy = exported(system, tmp_path)
    assert (len(copy.states), copy.actions, str(copy.discount)) == (3, ("reset_",), "19/20")
    facts = ["split into 3", "reset as reset_", "says 0.95", "at most 3.4e-18"]
    assert all(fact in note for fact, note in zip(facts, notes, strict=True))


def test_decimals_that_look_like_other_numbers_read_back(tmp_path):
    chances = [Fraction("0.333333"), Fraction(1, 3), Fraction("0.33333333333333333")]
    system = System.from_arrays(
        [[[1]]] * 3, [[[p, 1 - p]] for p in chances], discount="1/3", rewards=[[1]] * 3
    )
    assert_same_model(exported(system, tmp_path)[1], system)


def test_a_comment_cannot_change_a_number(tmp_path):
    System.from_arrays([[[1]]], [[["1/3", "2/3"]]]).save(tmp_path / "a.pomdp")
    with pytest.raises(ModelError, match="line 2: the decimal is no rounding"):
        read_text((tmp_path / "a.pomdp").read_text().replace("1 over 3", "1 over 4"))


def test_exact_on_the_command_line(run):
    assert run("export", "tiger", "-o", "a.pomdp", "--exact").exit_code == 0
    assert Path("a.pomdp").read_text() == pomdp_text(load("tiger"))
    assert "parameters" in run("export", "tiger-p", "-o", "b.pomdp").stderr
    assert "cannot be exact" in run("export", "tiger", "-o", "c.npz", "--exact").stderr


def test_fractions_are_restored_whatever_an_editor_does_to_spaces(tmp_path):
    coin = System.from_arrays([[[1]]], [[["1/3", "2/3"]]], discount=1)
    assert "lower the discount for SARSOP" in coin.save(tmp_path / "coin.pomdp")[0]
    text = (tmp_path / "coin.pomdp").read_text()
    assert read_text(text.replace(" over ", "\u00a0over\t")).predict("0 0") == Fraction(1, 3)


def test_a_star_beside_a_number_is_refused_with_a_way_on(tmp_path):
    system = System.from_arrays([[[1]]], [[[1, 0]]], observations=["1", "*"])
    with pytest.raises(ModelError, match=r"cannot hold the observation name '\*'.* save as \.json"):
        system.save(tmp_path / "model.pomdp", exact=True)
