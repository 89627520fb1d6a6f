import pytest
from model_checks import assert_same_model
from sympy import Rational

from exactpsr import load, problems


@pytest.mark.parametrize("name", problems())
def test_each_bundled_model_is_exact_as_written_and_described(name):
    system = load(name, literal=True, row_tolerance=0)
    assert (system.name, system.notes) == (name, ())
    assert len(problems()[name].split()) > 4


def test_a_file_comes_before_a_bundled_model_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiger").write_text("states: 1 actions: 1 T: 0 1")
    (tmp_path / "cheese").mkdir()
    assert len(load("tiger").states) == 1
    assert len(load("cheese").states) == 11


@pytest.mark.parametrize(("name", "p"), [("tiger", "17/20"), ("float-reset", 0.5)])
def test_symbolic_models_generalise_the_plain_ones(name, p):
    assert_same_model(load(f"{name}-p", values={"p": p}), load(name))


def test_only_the_sign_tells_where_the_t_maze_pays():
    maze = load("t-maze", observe_rewards=True)
    walk = "east hall@0 " * 3 + "east junction@0 north end@4"
    assert maze.predict(walk) == Rational(1, 2)
    assert maze.predict(walk, history="west go-north@-1/10") == 1
    assert maze.predict(walk, history="west go-south@-1/10") == 0


def test_observing_rewards_refines_the_observations():
    tiger, seeing = load("tiger"), load(load("tiger"), observe_rewards=True)
    assert seeing.observations[:3] == ("tiger-left@-100", "tiger-left@-1", "tiger-left@10")
    assert seeing.predict("open-left tiger-left@10", history="listen tiger-left@-1") == Rational(3, 40)
    assert seeing.expected_rewards == tiger.expected_rewards
    assert seeing.dynamics[0].is_ordinary
