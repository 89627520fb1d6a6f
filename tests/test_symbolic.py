import random

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational

import exactpsr
from exactpsr import System, analyze, equations, landmarks, verify
from exactpsr.report.equations import Style, equation_lines
from exactpsr.report.python_code import equations_python
from exactpsr.structure import conditions

p, q, r = sympy.symbols("p q r")


def coins(*biases, start=None, **options):
    T, O = [sympy.eye(len(biases)).tolist()], [[[1 - bias, bias] for bias in biases]]
    return System.from_arrays(T, O, start, **options)


def drops(system, **options):
    return [(str(drop), drop.rank) for drop in analyze(system, 0, **options).rank_drops]


def test_tiger_drops_to_rank_1_at_one_half_only():
    found = analyze("tiger-p")
    assert (found.rank, drops("tiger-p"), found.condition) == (2, [("p = 1/2", 1)], sympy.Ne(2 * p - 1, 0))


def test_irrational_values_are_confirmed_over_their_number_field():
    assert drops(coins(p**2, Rational(1, 2))) == [("p = sqrt(2)/2", 1)]
    (drop,) = analyze(coins(p**5, 1 - p)).rank_drops
    assert sympy.minimal_polynomial(drop.value, p) == p**3 + p**2 - 1


def test_a_factor_of_the_minor_is_only_a_candidate():
    blind_at_a_root = [[1 - p**2, p**2], ["1/2", "1/2"]]
    system = System.from_arrays([sympy.eye(2).tolist()] * 2, [blind_at_a_root, [[1, 0], [0, 1]]])
    assert drops(system) == []


def test_poles_and_values_out_of_range_are_left_out():
    assert drops(coins(p, Rational(1, 2), parameters={"p": (0, "1/3")})) == []
    O = [[[(1 - p) / 2, (1 + p) / 2], ["1/2", "1/2"]], [[1 - 1 / (9 * p), 1 / (9 * p)]] * 2]
    assert drops(System.from_arrays([sympy.eye(2).tolist()], O[:1])) == [("p = 0", 1)]
    assert drops(System.from_arrays([sympy.eye(2).tolist()] * 2, O)) == []
    assert drops(coins(1 / (1 + p), Rational(1, 3), parameters={"p": (-2, 3)})) == [("p = 2", 1)]


def test_the_start_can_lower_the_rank():
    system = coins(Rational(1, 3), Rational(1, 2), start=[p, 1 - p])
    assert (drops(system), drops(system, any_start=True)) == ([("p = 0", 1), ("p = 1", 1)], [])


def test_spaces_can_depend_on_the_parameters():
    T = [[[1, 0, 0], [0, 1, 0], [p, 1 - p, 0]]]
    system = System.from_arrays(T, [[[q, 1 - q], ["1/2", "1/2"], [1, 0]]], [0, 0, 1])
    found = analyze(system)
    assert (found.rank, found.any_start_rank, found.rank_drops) == (2, 2, None)
    assert found.condition == sympy.And(*(sympy.Ne(factor, 0) for factor in (p, q, p - 1, q - 1, 2 * q - 1)))


entries = st.sampled_from([0, 1, p, 1 - p, p**2, p / (1 + p), Rational(1, 2)])


@settings(max_examples=25)
@given(st.lists(entries, min_size=6, max_size=6), st.sampled_from(["0", "1/2", "2/7", "1"]))
def test_substituting_commutes_with_analysing(cells, value):
    T = [
        [
            [1 - move if t == s else move if t == (s + 1) % 3 else 0 for t in range(3)]
            for s, move in enumerate(cells[:3])
        ]
    ]
    system = System.from_arrays(T, [[[1 - c, c] for c in cells[3:]]], [1, 0, 0], parameters={"p": (0, 1)})
    numeric = system.substitute({"p": value})
    generic, special = analyze(system, 0), analyze(numeric, 0)
    assert special.rank == {drop.value: drop.rank for drop in generic.rank_drops}.get(
        Rational(value), generic.rank
    )
    result = equations(system, "0 1 0 0 0 1")
    assert verify(system, equation=result[0])
    assert verify(system, equation=equation_lines(result.projections, Style(full=True))[-1])
    if special.core_tests == generic.core_tests:
        expected = equations(numeric, "0 1 0 0 0 1")[0].rhs
        assert result[0].rhs.subs(p, Rational(value)) == expected
        code = {}
        exec(equations_python(result.projections), code)
        predictions = {str(test): numeric.predict(test) for test in generic.core_tests}
        assert code["predict"]("0 1 0 0 0 1", predictions, p=value) == numeric.predict("0 1 0 0 0 1")


def test_coefficients_are_factored():
    (equation,) = equations("tiger-p", "listen tiger-left listen tiger-right")
    assert equation.rhs == -p * (p - 1)
    assert verify("tiger-p", equation="Pr(listen tiger-left listen tiger-right) = p(1 - p)")
    assert verify("tiger-p", equation="Pr(listen tiger-left listen tiger-right) = p").witness.true == -p * (
        p - 1
    )


def tangled(size):
    """Random moves, so that elimination swells. The last state acts as a mixture of the first two."""
    chance, T = random.Random(0), [sympy.zeros(size, size) for _ in range(2)]
    for table in T:
        for state in range(size - 1):
            for weight in (p * q, p * (1 - q), (1 - p) * r, (1 - p) * (1 - r)):
                table[state, chance.randrange(size)] += weight
        table[size - 1, :] = r * table[0, :] + (1 - r) * table[1, :]
    O = [[[x, 1 - x] for x in chance.choices([p, q, r], k=size)] for _ in T]
    return System.from_arrays(T, O, [1] + [0] * (size - 1))


def test_short_answers_are_found_without_swelling():
    system = tangled(15)
    found = analyze(system, 0)
    assert (found.rank, found.holds_where.clauses()) == (14, ["det Pr(core history, then core test) ≠ 0"])
    (equation,) = equations(system, "0 1")
    assert equation.rhs == 1 - equations(system, "0 0")[0].lhs


def test_an_unexpanded_condition_is_the_same_condition(monkeypatch):
    system = coins(p, q)
    monkeypatch.setattr(conditions, "_EXPANDING_WORK", -1)
    assert sympy.factor(analyze(system, 0).condition.lhs.doit()) == (p - q) ** 2 / 4


def test_a_symbolic_psr_and_its_file(tmp_path):
    system = exactpsr.load("float-reset-p")
    assert analyze(system).psr.predict("reset 1", "float 0 float 0") == system.predict(
        "reset 1", "float 0 float 0"
    )
    exactpsr.export(system, tmp_path / "psr.json", memory=1)
    assert verify(system, tmp_path / "psr.json")
    with pytest.raises(exactpsr.ModelError, match="--set p="):
        exactpsr.export(system, tmp_path / "psr.npz")


def test_the_command_line(run):
    assert '"rank_drops": ["p = 1/2"]' in run("analyze", "tiger-p", "--json").stdout
    assert '"rank": 1' in run("analyze", "tiger-p", "--set", "p=1/2", "--json").stdout
    assert run("verify", "tiger-p", "tiger", "--set", "p=17/20").exit_code == 0
    assert run("verify", "tiger", "tiger-p", "--set", "p=0.8").exit_code == 1
    assert run("verify", "tiger", "tiger-p", "--set", "r=0.8").exit_code == 2


TWO_SENSORS = System.from_arrays(
    [sympy.eye(2).tolist()] * 2, [[[p, 1 - p], [1 - p, p]], [[1, 0], [0, 1]]], observations=["x", "y"]
)


def test_the_condition_covers_the_core_tests_where_the_rank_does_not_drop():
    found = analyze(TWO_SENSORS, 0)
    assert (found.rank_drops, found.condition) == ([], sympy.Ne(2 * p - 1, 0))


@pytest.mark.parametrize("model", ["tiger-p", "float-reset-p", TWO_SENSORS])
@pytest.mark.parametrize("value", ["0", "1/3", "1/2", "1"])
def test_every_result_holds_where_its_condition_does(model, value):
    system = exactpsr.load(model)
    point, fixed = {p: sympy.Rational(value)}, system.substitute({p: value})
    generic, special = analyze(system, 2), analyze(fixed, 2)
    assert value != "1/3" or generic.condition.subs(point)
    if generic.condition.subs(point):
        assert (special.rank, special.any_start_rank) == (generic.rank, generic.any_start_rank)
        assert [(m.memory, m.rank) for m in special.memories] == [
            (m.memory, m.rank) for m in generic.memories
        ]
        assert all(verify(fixed, core=memory.core_tests, at=memory.memory) for memory in generic.memories)
    if (found := landmarks(system)).condition.subs(point):
        assert list(map(str, found)) == list(map(str, landmarks(fixed)))


def test_generic_verdicts_carry_their_conditions():
    core = verify("tiger-p", core="ε, listen tiger-left")
    assert (core.verdict, core.condition) == ("verified", sympy.Ne(2 * p - 1, 0))
    assert "holds where  2*p - 1 ≠ 0" in str(core)
    divided = verify("tiger-p", equation="Pr(open-left tiger-left)/p = 1/(2p)")
    assert (divided.verdict, divided.condition) == ("verified", sympy.Ne(p, 0))
    assert not verify("tiger-p", equation="Pr(listen tiger-left) = 1/2").condition.subs(p, Rational(1, 2))
    assert not verify("tiger-p", "tiger").condition.subs(p, Rational(17, 20))
    assert (verify("tiger-p", "tiger-p").condition, verify("tiger", "tiger").condition) == (sympy.true, None)
