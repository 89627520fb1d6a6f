import pytest
import sympy
from flint import fmpq
from model_checks import assert_same_model, read_text

from exactpsr import InputError, LimitError, ModelError, System, load
from exactpsr.formats.cassandra.writer import pomdp_text

p, q = sympy.symbols("p q")
TEXT = """states: 2 actions: go observations: x y
parameters: p in [0, 1], q in [0, 2]
start: p 1-p
T: go
1-pq  p*q
0 1
O: go : 0  p/(p+q) q/(p+q)
O: go : 1 : y 1
R: go : 0 : * : * -10p
"""


def test_a_file_and_sympy_give_the_same_model():
    system = System.from_arrays(
        [[[1 - p * q, p * q], [0, 1]]],
        [sympy.Matrix([[p / (p + q), q / (p + q)], [0, 1]])],
        ["p", 1 - 1.0 * p],
        actions=["go"],
        observations=["x", "y"],
        rewards=[[-10 * p, 0]],
        parameters={p: (0, 1), "q": (0, 2)},
    )
    assert_same_model(system, read_text(TEXT))
    assert_same_model(system, read_text(pomdp_text(system)))
    assert sympy.simplify(system.predict("go x") - p * (1 - p * q) * p / (p + q)) == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[
            ("1-p\n", "1 - p\n"),
            ("1-p\n", "(1 -p)\n"),
            ("p 1-p", "p, 1−p"),
            ("p*q", "p * q"),
            ("-10p", "- 10*p"),
        ],
        *[
            ("p in [0, 1],", "p"),
            ("p in [0, 1],", "p [0,1]\nparameters:"),
            ("y 1", "y (p + 1)^2/(1+2p+p**2)"),
        ],
    ],
)
def test_other_spellings(old, new):
    assert_same_model(read_text(TEXT.replace(old, new)), read_text(TEXT))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1-pq", "1-p", "line 5: the row 'T: go : 0' sums to .*not 1 for all parameter values"),
        ("1-pq", "1-r", "line 5: in '1-r', at character 3"),
        ("[0, 2]", "[2, 0]", "line 2: the range of q"),
        ("[0, 2]", "[0 2]", "line 2: a parameter is written"),
        ("q in", "p in", "line 2: the parameter p is declared twice"),
        ("q in", "α in", "line 2: 'α' cannot name a parameter"),
        ("y 1", "y 2+p-p", "line 8: .* not a probability"),
    ],
)
def test_bad_files(old, new, message):
    with pytest.raises(ModelError, match=message):
        read_text(TEXT.replace(old, new))


def test_too_many_parameters():
    with pytest.raises(LimitError, match="parameters"):
        read_text(TEXT.replace("p in", " ".join(f"r{number}" for number in range(20)) + " p in"))


def test_substituting_in_two_steps():
    system = read_text(TEXT)
    partial = system.substitute({q: 1})
    assert partial.parameters == (("p", 0, 1),)
    assert_same_model(partial.substitute({"p": 1 / 3}), load(system, values={"p": "1/3", "q": "1"}))
    assert partial.substitute({"p": 0}).start == {1: 1}
    assert partial.substitute({"p": 0.5}).expected_rewards == [{0: fmpq(-5)}]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"p": 2}, r"outside its range, \[0, 1\]"),
        ({"r": 1}, "no parameter 'r': it has p, q"),
        ({"p": "half"}, "the value of p"),
        ({"p": 0, "q": 0}, "divides by zero"),
        ({"p": 1, "q": 2}, r"at p = 1, q = 2, the probability .* lies outside \[0, 1\]"),
    ],
)
def test_bad_values(values, message):
    with pytest.raises(InputError, match=message):
        read_text(TEXT, values=values)


def test_sympy_symbols_declare_themselves_but_must_be_used_rationally():
    assert System.from_arrays([[[1]]], [[[q, 1 - q]]]).parameters == (("q", 0, 1),)
    with pytest.raises(ModelError, match="not a rational number or a rational function"):
        System.from_arrays([[[1]]], [[[sympy.sqrt(q), 1 - sympy.sqrt(q)]]])
