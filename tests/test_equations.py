import random
import re
from fractions import Fraction

import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import TABLE_1, indices, pomdps, random_history, rank
from sympy import Rational

import exactpsr
from exactpsr import InputError, System, analyze, equations, verify
from exactpsr.report.equations import Style, equation_lines, equation_records
from exactpsr.report.python_code import equations_python

REPORT = [
    "Pr(R1R3) = Pr(R1) + Pr(R12) - Pr(L10) - Pr(L9)",
    "Pr(L6L5) = Pr(L6) - Pr(R8) + Pr(L5)",
    "Pr(R10R12) = Pr(R10) - Pr(L7) + Pr(R9) - Pr(L6) + Pr(R8) - Pr(L5)",
]
FIGURE_3 = (
    "ε, R1, R2, R3, R4, R5, R6, R7, R8, R9, R10, R11, L1, L2, L3, L5, L6, L7, L9, L10, L11, R12R1, L12R1, "
    "L1R1, R4R5, L4R5, R5R6, L5R6, L8R9, R9R10, L9R10, L3L1, L4L2, L8L6, L11L9, R11R12R1, R3R4R5, R4R5R6, "
    "R8R9R10, L4L3L1, L9L8L6, R9R11R12R1, L5L4L3L1, L11L9L8L6, R3R4R5R6"
)
TWO_OF_THREE = System.from_arrays(
    [sympy.eye(3).tolist()], [[["1/2", "1/2"], ["2/3", "1/3"], ["4/5", "1/5"]]], ["1/2", "1/2", 0]
)


def typed_equations(result):
    return [line for line in equation_lines(result.projections, Style(full=True)) if not line.startswith("#")]


def module(result):
    namespace = {}
    exec(equations_python(result.projections), namespace)
    return namespace


def test_the_soccer_reports_equations():
    soccer = exactpsr.load("soccer")
    assert analyze(soccer, 0).rank == 45
    for equation in REPORT:
        assert verify(soccer, equation=equation).in_every_state
        for sign in re.finditer(r"[-+]", equation):
            wrong = equation[: sign.start()] + "+-"[sign[0] == "+"] + equation[sign.end() :]
            assert verify(soccer, equation=wrong).verdict == "refuted"
    found = equations(soccer, "R1R3, L6L5, R10R12", sparse=1)
    for item, theirs, ours in zip(found.projections.items, REPORT, found, strict=True):
        assert len(item.terms) < theirs.count("Pr")
        assert all(len(test) <= 1 for test in item.terms)
        assert verify(soccer, equation=ours)


def test_figure_3_needs_one_correction():
    verdict = verify("soccer", core=FIGURE_3)
    assert (verdict.verdict, verdict.spanned, list(map(str, verdict.impossible))) == (
        "refuted",
        44,
        ["L 1 R 1"],
    )
    for replacement in ("L1R2", str(verdict.completion[0])):
        assert verify("soccer", core=FIGURE_3.replace("L1R1,", f"{replacement},"))


def test_a_continuous_heading_has_rank_108():
    assert analyze("soccer-continuous", 0, any_start=True).rank == 108


@given(pomdps(), st.data())
def test_every_format_holds_at_every_history_and_can_be_typed_back(pomdp, data):
    test, sparse = data.draw(st.sampled_from(pomdp.words(3))), data.draw(st.sampled_from([None, 1, 2]))
    result = equations(pomdp.system, [test], sparse=sparse)
    (item,), (text,) = result.projections.items, typed_equations(result)
    latex = "".join([line for line in result.to_latex().splitlines() if line.startswith("&")][1:])
    latex = re.sub(r"\\text\{([^}]*)\}", r"\1", latex).replace(r"\varepsilon", "ε")
    for typed in (text, result[0], re.sub(r"&|\\\\|\\qquad \{\}|\\,", " ", latex)):
        verdict = verify(pomdp.system, equation=typed)
        assert verdict
        assert verdict.in_every_state == item.in_every_state
    predict, (record,) = module(result)["predict"], equation_records(result.projections, Style())
    for history in pomdp.histories(2):
        values = {str(other): pomdp.predict(indices(other), history) for other in item.terms}
        expected = pomdp.predict(test, history)
        assert predict(str(item.test), {name: Fraction(value) for name, value in values.items()}) == expected
        assert sum(Rational(c) * values[name] for name, c in record["terms"].items()) == expected
        assert result[0].rhs.subs({s: values[s.name[3:-1]] for s in result[0].rhs.free_symbols}) == expected


@given(pomdps(), st.data())
def test_a_false_equation_fails_at_a_shortest_history(pomdp, data):
    first, second = (data.draw(st.sampled_from(pomdp.words(2)[1:])) for _ in range(2))
    spelled = [" ".join(str(symbol) for step in test for symbol in step) for test in (first, second)]
    verdict = verify(pomdp.system, equation="Pr({}) = Pr({})".format(*spelled))
    failing = [h for h in pomdp.histories(2) if pomdp.predict(first, h) != pomdp.predict(second, h)]
    assert bool(verdict) == (not failing)
    if failing:
        assert indices(verdict.witness) == failing[0]
        assert (verdict.witness.true, verdict.witness.claimed) == tuple(
            pomdp.predict(t, failing[0]) for t in (first, second)
        )


@given(pomdps(), st.data())
def test_core_sets_are_judged_by_their_rank(pomdp, data):
    tests = data.draw(st.lists(st.sampled_from(pomdp.words(2)), min_size=1, max_size=4))
    verdict, histories = verify(pomdp.system, core=tests), pomdp.histories(2)
    assert verdict.spanned == rank(pomdp.rows(histories, tests))
    assert bool(verdict) == (verdict.spanned == len(tests) == rank(pomdp.rows(histories)))
    assert len(verdict.impossible) + len(verdict.dependent) == len(tests) - verdict.spanned
    assert rank(pomdp.rows(histories, tests + list(map(indices, verdict.completion)))) == verdict.rank
    for one in verdict.dependent:
        sides = (sum(c * pomdp.predict(indices(t), h) for t, c in one.terms.items()) for h in histories)
        assert list(sides) == [pomdp.predict(indices(one.test), h) for h in histories]


def test_where_the_ranks_differ_both_are_answered():
    verdict = verify(TWO_OF_THREE, core="ε, 0 1")
    assert (verdict.verdict, verdict.other.verdict, verdict.other.rank) == ("verified", "refuted", 3)
    assert "The rank and the any-start rank differ" in str(verdict)
    assert verify(TWO_OF_THREE, core="ε, 0 1", at="1").other.rank == 3
    result = equations(TWO_OF_THREE, "0 1 0 1")
    assert "holds only at histories that can occur" in str(result)
    assert str(verify(TWO_OF_THREE, equation=result[0], any_start=True).witness) == "[2]"


def test_a_users_core_set():
    core = "listen tiger-left, listen tiger-right"
    result = equations("tiger", "open-left tiger-left", core=core)
    assert typed_equations(result) == [
        "Pr(open-left tiger-left) = 1/2 Pr(listen tiger-left) + 1/2 Pr(listen tiger-right)"
    ]
    rule = module(equations("tiger", core=core))
    chance, (_, state) = rule["update"](rule["initial_state"](), "listen", "tiger-left")
    assert (chance, state["listen tiger-right"]) == (Fraction(1, 2), Fraction(51, 200))
    with pytest.raises(InputError, match="not a core set"):
        equations("tiger", core="ε, open-left tiger-left")


def test_equations_at_one_memory():
    (equation,) = equations("float-reset", "float 0 reset 1", at="1")
    assert equation.rhs == Rational(1, 2)
    assert verify("float-reset", equation=equation, at="1")
    assert str(verify("float-reset", equation=equation, at="0").witness) == "float 0 float 0"
    assert verify("float-reset", core="ε", at="reset 0")
    assert len(equations("cheese", "north N", memory=1)) == 7


@pytest.mark.parametrize(
    "equation",
    [
        "2Pr(listen tiger-left) − 2*(1 - P(listen tiger-right | h)) == 0",
        r"\Pr(open-left tiger-left) = \frac{1}{2} Pr(ε)",
        "Pr(open-left tiger-left)/0.5 = 1  # a remark",
        "# a heading\r\nPr(open-left tiger-left) = 1\n - 1/2 # a remark\n\n# another\n",
    ],
)
def test_ways_to_type_an_equation(equation):
    assert verify("tiger", equation=equation)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("Pr(listen tiger-left) Pr(ε) = 1", "not linear"),
        ("Pr(listen tiger-left)^2 = 1", "not linear"),
        ("1/Pr(listen tiger-left) = 1", "not linear"),
        ("Pr(listen tiger-left)", "expected an operator or '='"),
        ("Pr(listen) = 1", "expected an observation"),
        ("Pr(listen tiger-left | listen tiger-left) = 1", "use --at"),
        ("1 = 1; 2 = 3", "unexpected"),
        ("Pr(ε) ≈ 1", "--tolerance"),
        ("q_2 = 1", "names nothing"),
        ("q_1' = 1", "which step"),
        ("after listen tiger-left: q_1 = 1", "every side but one"),
        ("after listen tiger-left: q_1' = 1 - 1/q_1", "not linear"),
        ("after listen tiger-left: q_1' = 1/(q_1 - q_1)", "is zero"),
        ("after listen tiger-left q_1' = 1", "expected an action"),
        *((f"Pr(open-left tiger-left) = 1/2 # door{end} + 5", "comment ends") for end in "\n\r\u2028"),
        (sympy.Eq(sympy.Symbol("Pr(ε)_next"), sympy.Symbol("Pr(ε)")), "nor one prediction"),
        (sympy.Eq(sympy.Symbol("Pr(ε) # 2"), 1), "nor one prediction"),
        (sympy.Eq(sympy.Symbol("x"), 1), "nor one prediction"),
        (sympy.Eq(sympy.eye(1), sympy.eye(1), evaluate=False), "sum of predictions"),
        (sympy.Eq(1, 1), "evaluate=False"),
        ("__import__('os') = 1", "at character 1"),
        ("Pr(ε)/0 = 1", "division by zero"),
    ],
)
def test_bad_equations(equation, message):
    with pytest.raises(InputError, match=message):
        verify("tiger", equation=equation)


@given(
    st.lists(
        st.sampled_from(["Pr(", "R1", "L12", ")", "=", "+", "-", "*", "/", "^", "2", "0", "(", " ", "|"]),
        max_size=12,
    )
)
def test_any_equation_is_read_or_clearly_refused(pieces):
    from exactpsr.projection.parsing import read_claim

    try:
        equations = read_claim(SOCCER, "".join(pieces), lambda step: []).equations
    except exactpsr.ExactPSRError as error:
        assert "character" in str(error) or "limit" in str(error)
    else:
        assert all(all([*left.terms.values(), *right.terms.values()]) for left, right, _ in equations)


SOCCER = exactpsr.load("soccer")


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*" #\n\r\t+-*=;,)_x", "5", " + 0", " + 5", " Pr(ε)"]), max_size=6))
def test_nothing_appended_to_a_true_equation_is_dropped(pieces):
    appended = "".join(pieces)
    try:
        verdict = verify("tiger", equation=f"Pr(open-left tiger-left) = 1/2{appended}")
    except InputError:
        return
    code = " ".join(line.partition("#")[0] for line in f"1/2{appended}".splitlines())
    sides = code.replace("Pr(ε)", "(1)").replace("==", "=").split("=")
    assert bool(verdict) == all(
        sympy.parse_expr(side, transformations="all") == Rational(1, 2) for side in sides
    )


@pytest.mark.parametrize(
    ("equation", "verdict"),
    [
        ("Pr(open-left tiger-left) = Pr(open-right tiger-left) = 1/2", "verified"),
        ("Pr(open-left tiger-left) = q_1 = 1/2", "refuted"),
        ("after listen tiger-left: q_1' = (q_1 - 51/400)/q_1", "verified"),
        ("after listen tiger-left: (400 q1 - 51)/(400 q1) = q_{1}'", "verified"),
        ("after listen tiger-left: q_1' = (q_1 - 51/400)/Pr(listen tiger-left)", "verified"),
        ("after listen tiger-left: q_1' = (q_1 - 51/400)/(2 q_1)", "refuted"),
        ("after listen tiger-left: q_1' = (q_1 - 51/400)/(1 - q_1)", "refuted"),
        ("after listen tiger-left: q_1' = (q_1 - 51/400)/(1 - 2 q_1)", "refuted"),
        ("after listen tiger-left: q_1' = 149/200", "refuted"),
        ("after open-left tiger-left: q_1' = (q_1/2)/q_1", "undecided"),
        ("after open-left tiger-left, open-right tiger-right: q_1' = 1/2", "verified"),
        ("after open-left tiger-left, listen tiger-right: q_1' = 1/2", "refuted"),
    ],
)
def test_chains_and_updates(equation, verdict):
    assert verify("tiger", equation=equation).verdict == verdict


def test_the_verdict_shows_the_claim_as_it_was_understood():
    verdict = verify("tiger", equation="1/2q1 + q1/2 = 1 - q_2", core="listen tiger-right, listen tiger-left")
    assert "read as  Pr(listen tiger-right) = 1 - Pr(listen tiger-left)" in str(verdict)
    with pytest.raises(InputError, match="uses none"):
        verify("tiger", equation="1 = 1", core="ε, listen tiger-left")


@pytest.mark.parametrize("name", TABLE_1)
def test_psrs_memory_psrs_and_the_belief_filter_agree(name):
    system = exactpsr.load(name)
    history = random_history(system, random.Random(name), 8)
    for memory in (0, 1, 3, "auto"):
        psr = analyze(system, memory).psr
        state = psr.initial_state
        for done, step in enumerate(history):
            assert psr.predict(history[done:][:3], state) == system.predict(
                history[done:][:3], history[:done]
            )
            state = psr.update(state, *step)
        assert list(state.predictions) == [
            system.predict(test, history) for test in psr.core_tests(state.memory)
        ]


@given(pomdps(), st.integers(0, 3), st.randoms(use_true_random=False))
def test_the_generated_python_tracks_the_system(pomdp, memory, chance):
    assume(len(pomdp.T) == 1 or memory < 3)
    rule, history = module(equations(pomdp.system, memory=memory)), random_history(pomdp.system, chance, 5)
    state = rule["initial_state"]()
    for done, step in enumerate(history):
        probability, state = rule["update"](state, *step)
        assert probability == pomdp.predict(indices([step]), indices(history[:done]))


def test_a_psr_refuses_an_impossible_step():
    psr = analyze("float-reset").psr
    assert psr.predict("float 1 float 0") == 0
    with pytest.raises(exactpsr.ImpossibleHistoryError):
        psr.update(psr.initial_state, "float", "1")
