"""A refusal of input that names a way on is right: doing as it says works. test_limits.py has the limits."""

from fractions import Fraction

import numpy as np
import pytest
import sympy
from following import Case, follow, prepare
from test_limits import WALK, coin
from test_values import markov_chain

import exactpsr
from exactpsr import FloatModel, Log, System, analyze, value, verify

HALVES = ([1.0], [[[[0.5]], [[0.5]]]], [1.0])
STILL, SHOWN = [[1, 0], [0, 1]], [[1, 0], [0, 1]]
FILES = {
    "coin.pomdp": coin("1/2"),
    "named.pomdp": coin("1/2").replace("observations: 2", "observations: heads tails"),
    "sides.pomdp": coin("1/2").replace("observations: 2", "observations: left right"),
    "ab.csv": "observation\na\nb\nb\n",
    "abc.csv": "observation\na\nb\nc\n",
    "missing.csv": "observation\na\nNA\n",
    "alike.csv": "observation\ngo\nGo\n",
    "twice.csv": "obs,observation\na,b\nb,a\n",
    "finished.csv": "observation,done\na,well\nb,badly\n",
    "bits.txt": "0\n1\n1\n",
    "uncounted.txt": "2 3\n1 2 2\n2 1 1\n",
    "tiger.csv": "action,observation\nlisten,tiger-left\n",
    "guess.py": "def predict(history, action):\n    return [0.5, 0.5]\n",
    "walk.prism": WALK,
}
PSR = ("export tiger -o psr.json",)


def peeking(**options):
    """A door is open or shut. Only an open one can be entered, and only `observe_reset` shows which it is."""

    def step(door, action):
        return [] if (door, action) == ("shut", "enter") else [(1, door, "dark", 1)]

    return System.from_function(step, {"open": "1/2", "shut": "1/2"}, ["wait", "enter"], **options)


def seen_door(discount):
    return peeking(observe_reset=str, discount=discount)


def endless():
    return markov_chain([{0: 1}], [1])


def ending_psr():
    """The PSR of a task that ends, which is paid -3 for four steps on average."""
    return analyze(markov_chain([{0: "3/4", 1: "1/4"}, {1: 1}], [-3, 0]), 0, rewards=True).reward_psr


def guess(log):
    return lambda history, action: [0.5, 0.5]


def crosscheck(learners):
    return exactpsr.crosscheck("tiger", 9, learners=learners, test_steps=9)


def float_coin():
    return FloatModel.from_arrays(*HALVES)


def drawn(p, **options):
    return System.from_arrays([[[1]]], [[[p, 1 - p]]], **options)


CASES = [
    # Models
    Case("analyze walk.prism", "--set N=", "analyze walk.prism --set N=2"),
    Case("spectrum tiger-p", "--set p=", "spectrum tiger-p --set p=9/10"),
    Case("analyze psr.json --any-start", "give its POMDP", "analyze tiger --any-start", PSR),
    Case("analyze proof.json", "exactpsr check", "check proof.json", ("analyze tiger --proof proof.json",)),
    Case(
        lambda: System.from_hmm("stationary", STILL, SHOWN),
        "Give one of them",
        lambda: System.from_hmm([1, 0], STILL, SHOWN),
    ),
    Case(
        lambda: System.from_hmm([1], [[[0.5]], [[0.5]]], [[1]]),
        "System.from_operators",
        lambda: System.from_operators([1], [[[0.5]], [[0.5]]]),
    ),
    Case(
        lambda: drawn(sympy.Symbol("p") * 0.7071067811865476),
        "binary_floats=True",
        lambda: drawn(sympy.Symbol("p") * 0.7071067811865476, binary_floats=True),
    ),
    Case(
        lambda: exactpsr.load(exactpsr.load("tiger"), literal=True),
        "with the file",
        lambda: exactpsr.load("tiger", literal=True),
    ),
    # Outputs
    Case("export coin.pomdp -o coin.pomdp", "another name", "export coin.pomdp -o copy.pomdp"),
    Case("analyze tiger --proof psr.json", "another name", "analyze tiger --proof proof.json", PSR),
    Case("export tiger -o x.npz --exact", "as .json", "export tiger -o x.json --exact"),
    Case("export tiger -o x.npz --exact", "or .pomdp", "export tiger -o x.pomdp --exact"),
    Case(
        "spectrum tiger --length 0 --at tiger-left",
        "a longer --length",
        "spectrum tiger --length 1 --at tiger-left",
    ),
    # Files for solvers
    Case(lambda: peeking().save("x.pomdp"), "--exact", lambda: peeking().save("x.pomdp", exact=True)),
    Case(lambda: peeking().save("x.pomdp"), "observe_reset", lambda: seen_door("1/2").save("x.pomdp")),
    Case(lambda: seen_door(0).save("x.pomdp"), "--exact", lambda: seen_door(0).save("x.pomdp", exact=True)),
    Case(
        "export walk.prism --set N=2 -o x.pomdp",
        "--minimize",
        "export walk.prism --set N=2 -o x.pomdp --minimize",
    ),
    # Claims
    Case(
        "verify named.pomdp sides.pomdp",
        "--by-position",
        "verify named.pomdp sides.pomdp --by-position",
    ),
    Case(
        "verify tiger --equation 'Pr(ε) ≈ 0.99'",
        "--tolerance",
        "verify tiger --equation 'Pr(ε) ≈ 0.99' --tolerance 0.1",
    ),
    Case("verify cheese --equation 'Pr(ε | N) = 1'", "--at", "verify cheese --equation 'Pr(ε) = 1' --at N"),
    Case(
        lambda: verify("tiger", guess(None)),
        "exactpsr.score",
        lambda: exactpsr.score("tiger", guess(None), steps=9),
    ),
    Case(
        lambda: verify(drawn(0.5), ([[[1]]], [[[0.5, 0.5]]], [1])),
        "System.from_arrays",
        lambda: verify(drawn(0.5), System.from_arrays([[[1]]], [[[0.5, 0.5]]], [1])),
    ),
    # Values
    Case(
        "value psr.json uniform",
        "--rewards",
        "value paid.json uniform",
        (*PSR, "export tiger -o paid.json --rewards"),
    ),
    Case("value tiger optimal --discount 1", "--horizon", "value tiger optimal --discount 1 --horizon 2"),
    Case(
        lambda: value(endless(), "optimal"), "--discount", lambda: value(endless(), "optimal", discount="1/2")
    ),
    Case(lambda: value(endless(), "uniform"), "--horizon", lambda: value(endless(), "uniform", horizon=5)),
    Case(
        lambda: value(endless(), "uniform"),
        "--discount below 1",
        lambda: value(endless(), "uniform", discount=Fraction(1, 2)),
    ),
    # Logs
    Case("learn ab.csv --test abc.csv", "--observations", "learn ab.csv --test abc.csv --observations a,b,c"),
    Case("learn missing.csv", "--observations", "learn missing.csv --observations a,NA"),
    Case("learn alike.csv", "--observations", "learn alike.csv --observations go,Go"),
    Case("learn twice.csv", "--columns", "learn twice.csv --columns observation=obs"),
    Case("learn finished.csv", "--columns done=", "learn finished.csv --columns done="),
    Case("learn bits.txt --sequences", "--columns observation=0", "learn bits.txt --columns observation=0"),
    Case("learn uncounted.txt", "--sequences", "learn uncounted.txt --sequences"),
    Case(
        lambda: Log.load(np.array([[0, 1], [1, 0]])),
        "sequences=True",
        lambda: Log.load(np.array([[0, 1], [1, 0]]), sequences=True),
    ),
    Case(
        lambda: Log.load(np.array([[0, 1], [1, 0]])),
        "columns={",
        lambda: Log.load(np.array([[0, 1], [1, 0]]), columns={"action": 0, "observation": 1}),
    ),
    # Scores, tracking and cross-checks
    Case(
        "score tiger tiger --log tiger.csv --steps 9",
        "leave out the steps",
        "score tiger tiger --log tiger.csv",
    ),
    Case("score tiger guess.py --steps 9", "guess.py:predict", "score tiger guess.py:predict --steps 9"),
    Case(
        "score tiger guess.py:predict --by-position",
        "--indices",
        "score tiger guess.py:predict --steps 9 --indices",
    ),
    Case("score tiger tiger --indices", "--by-position", "score tiger tiger --steps 9 --by-position"),
    Case(
        lambda: exactpsr.Tracker(float_coin()).belief,
        "ask for its states",
        lambda: exactpsr.Tracker(float_coin()).state,
    ),
    Case(
        lambda: crosscheck([lambda log: guess(log), lambda log: log and guess(log)]),
        "name them in a dict",
        lambda: crosscheck({"one": guess, "other": guess}),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=[case.advice for case in CASES])
def test_the_advice_on_bad_input_works(run, case):
    prepare(run, case, FILES)
    follow(run, case, FILES, status=2)


@pytest.mark.parametrize(
    ("advice", "options"),
    [("--horizon", {"discount": 1, "horizon": 5}), ("a lower --discount", {"discount": "1/2"})],
)
def test_the_advice_on_a_sum_that_cannot_be_shown_to_converge_works(run, advice, options):
    case = Case(
        lambda: value(ending_psr(), "uniform", discount=1),
        advice,
        lambda: value(ending_psr(), "uniform", **options),
    )
    follow(run, case, FILES, status=3)
