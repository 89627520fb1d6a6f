"""The update rule as text, JSON and LaTeX."""

import itertools
import json
import re
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import TABLE_1, pomdps
from sympy import Rational

import exactpsr
from exactpsr import InputError, System, analyze, equations, verify


def typed_back(text):
    """Each line that is no comment, with the memory that the comments above it name."""
    memory = None
    for line in text.splitlines():
        if heading := re.match(r"# At the memory (.*), the state", line):
            memory = heading[1]
        elif not line.startswith("#"):
            yield line, memory


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("tiger", {}),
        ("tiger", {"core": "listen tiger-right, listen tiger-left"}),
        ("float-reset", {"memory": 1}),
        ("float-reset-p", {}),
        ("paint", {"sparse": 1}),
    ],
)
def test_every_printed_line_verifies_when_typed_back(model, options):
    lines = list(typed_back(str(equations(model, **options))))
    assert any(line.startswith("after") for line, _ in lines)
    for line, memory in lines:
        core = options.get("core") if "q_" in line else None
        assert verify(model, equation=line, at=memory, memory=options.get("memory"), core=core), line


@settings(max_examples=15)
@given(pomdps(), st.randoms(use_true_random=False))
def test_a_printed_update_verifies_and_a_shifted_one_does_not(pomdp, chance):
    for line, _ in chance.sample(list(typed_back(str(equations(pomdp.system)))), 1):
        assert verify(pomdp.system, equation=line)
        head, _, right = line.rpartition(" = ")
        quotient = re.fullmatch(r"(.*)/([(qP].*)", right)
        shifted = f"({quotient[1]} + {quotient[2]})/{quotient[2]}" if quotient else f"{right} + 1"
        assert verify(pomdp.system, equation=f"{head} = {shifted}").verdict == "refuted"


def test_the_rule_has_no_tautologies_and_groups_what_is_equal():
    lines = [line for line, _ in typed_back(str(equations("float-reset")))]
    assert not any(line.startswith("Pr(reset 0) =") for line in lines)
    assert "after reset 0, reset 1: q_2' = q_3' = 1/2" in lines
    assert len(lines) == 13


def test_short_names_avoid_the_parameters():
    q = sympy.Symbol("q")
    system = System.from_arrays([sympy.eye(2).tolist()], [[[q, 1 - q], [1, 0]]])
    lines = [line for line, _ in typed_back(str(equations(system)))]
    assert lines[0].startswith("x_1 = ")
    assert all(verify(system, equation=line) for line in lines)


@pytest.mark.parametrize("memory", [0, 1])
def test_matrices_are_those_of_the_psr(run, memory):
    psr = analyze("shuttle", memory).psr
    records = list(
        map(
            json.loads,
            run("equations", "shuttle", "--matrices", "--memory", memory, "--json").stdout.splitlines(),
        )
    )
    listed = equations("shuttle", memory=memory, matrices=True)
    assert len(listed) == 2 * len(records) > 0
    for record, big, small in zip(records, listed[::2], listed[1::2], strict=True):
        place = (*record["step"].split(), record["memory"])
        assert sympy.Matrix(record["M_ao"]) == big.rhs == psr.M_ao(*place)
        assert sympy.Matrix(record["m_ao"]) == small.rhs == psr.m_ao(*place)


@pytest.mark.parametrize(
    ("value", "digits", "shown"),
    [
        ("2/3", 3, "≈ 0.667"),
        ("1/8", 2, "≈ 0.12"),
        ("3/8", 2, "≈ 0.38"),
        ("1/4", 5, "= 0.25"),
        ("1/300000000", 2, "≈ 3.3e-9"),
    ],
)
def test_digits_are_correctly_rounded_and_marked(value, digits, shown):
    coin = System.from_arrays([[[1]]], [[[Rational(value), 1 - Rational(value)]]])
    found = equations(coin, [[(0, 0)]], digits=digits)
    assert str(found).endswith(shown)
    assert float(found[0].rhs) == pytest.approx(float(shown[2:]), rel=1e-12)


def test_a_long_number_is_rounded_to_nearest():
    value = Rational(1111118, 10**7) + Rational(1, 10**60)
    coin = System.from_arrays([[[1]]], [[[value, 1 - value]]])
    assert str(equations(coin, [[(0, 0)]])).endswith("≈ 0.11111180")


@pytest.mark.parametrize(
    "options",
    [
        {"tests": "ε", "matrices": True},
        {"sparse": 1, "matrices": True},
        {"digits": 0},
        {"digits": 3, "model": "tiger-p"},
    ],
)
def test_options_that_could_have_no_effect_are_refused(options):
    with pytest.raises(InputError):
        equations(**{"model": "tiger"} | options)


def awkward(digits):
    tiny = Rational(1, 10**digits + 7)
    names = {"actions": ["a_\\$%&#{}~^--'\"<β|"], "observations": ["x" * 90, "\\end{align*}"]}
    return System.from_arrays([sympy.eye(2).tolist()], [[[tiny, 1 - tiny], ["1/3", "2/3"]]], **names)


def test_huge_coefficients_are_shortened_unless_asked_for(run):
    awkward(5000).save("huge.json")
    short, whole = run("equations", "huge.json"), run("equations", "huge.json", "--full")
    assert len(short.stdout) < 3000 < 10_000 < len(whole.stdout)
    assert "--full" in short.stderr
    result = equations("huge.json")
    assert len(repr(result)) < 3000
    assert all(
        verify("huge.json", equation=equation)
        for equation in [*(line for line, _ in typed_back(whole.stdout)), *result]
    )
    rule = {}
    exec(run("equations", "huge.json", "--format", "python").stdout, rule)
    step = awkward(1).actions[0], awkward(1).observations[0]
    assert rule["update"](rule["initial_state"](), *step)[0] == Fraction(awkward(5000).predict([step]))


def test_names_stay_text_in_latex():
    latex = equations(awkward(3)).to_latex()
    assert latex.isascii()
    assert latex.count(r"\begin{align*}") == latex.count(r"\end{align*}")
    assert not re.search(r"(?<!\\)[$%#^~]", latex)


def test_latex_leaves_nothing_to_comments():
    latex = equations("cheese", "north NW", memory=1).to_latex()
    assert "%" not in latex
    assert len(re.findall(r"memory \S+: ", latex)) == 7


def test_different_parameters_look_different_in_latex():
    names = sympy.symbols("alarm local p1 p_1 alpha")
    system = System.from_arrays([[[1]]], [[[*(name / 5 for name in names), 1 - sum(names) / 5]]])
    latex = equations(system).to_latex()
    assert all(
        code in latex for code in (r"\mathit{alarm}", r"\mathit{local}", r"\mathit{p1}", "p_{1}", r"\alpha")
    )


def test_the_rule_of_4x3_takes_few_blocks():
    assert equations("4x3").to_latex().count(r"\begin{align*}") <= 24


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_fits_the_page(run, tmp_path):
    awkward(500).save("a_%&$.json")
    for name, letter in (("wide", "W"), ("narrow", "u")):
        tables = exactpsr.load("network").to_arrays()
        names = {"actions": [letter * n for n in (1, 3, 7, 12)], "observations": ["mm", "@" * 5]}
        System.from_arrays(*tables, **names).save(f"{name}.json")
    commands = [
        "equations wide.json",
        "equations narrow.json --memory 1 --digits 25",
        *(f"equations {model}" for model in ("a_%&$.json", "float-reset-p", "network", "4x3")),
        "equations cheese --memory 1",
        "equations network --matrices",
        "equations paint --matrices --digits 3",
        "analyze a_%&$.json cheese",
        f"analyze {' '.join(TABLE_1)} --rewards",
    ]
    short_rule = run("equations", "float-reset", "--format", "latex").stdout
    parts = [
        rf"\setbox0\vbox{{{short_rule}}}\ifdim 3\ht0>\textheight \errmessage{{too tall}}\fi",
        *(run(*command.split(), "--format", "latex").stdout for command in commands),
        f"${sympy.latex(equations(exactpsr.load('tiger'))[1])}$",
    ]
    document = [r"\documentclass{article}\usepackage{amsmath}\begin{document}", *parts, r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(document), encoding="utf-8")
    result = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper.tex"], capture_output=True, check=False
    )
    assert result.returncode == 0, result.stdout[-2000:]
    assert b"Overfull" not in result.stdout


def test_numbered_names_are_shown_with_letters_and_can_be_typed_back():
    system = System.from_arrays(*exactpsr.load("tiger").to_arrays())
    found = equations(system, memory=1)
    assert "q_1 = Pr(a0 o0)" in str(found)
    assert r"\Pr(\text{a0 o0})" in found.to_latex()
    assert str(found[0].lhs) == "Pr(0 0)"
    line, memory = list(typed_back(str(found)))[1]
    assert (memory, bool(verify(system, equation=line, at=memory))) == ("o0", True)


def test_compact_tests_are_offered_only_where_they_are_unambiguous():
    line = str(equations("soccer", "R1R3", sparse=1, compact=True)).splitlines()[-1]
    assert line.startswith("Pr(R1R3) = Pr(R1) ")
    assert verify("soccer", equation=line)
    with pytest.raises(InputError, match="--compact"):
        equations("tiger", compact=True)


def test_a_coefficient_that_is_a_quotient_of_polynomials_has_a_sign_after_it():
    p = sympy.Symbol("p")
    system = System.from_arrays([[[1 - p / 2, p / 2], [0, 1]]], [[[1, 0], ["1/3", "2/3"]]])
    lines = [line for line, _ in typed_back(str(equations(system)))]
    assert any(re.search(r"\)/\d+ \* q_1", line) for line in lines)
    assert not any(re.search(r"[p)]/\d+ q_1", line) for line in lines)
    assert all(verify(system, equation=line) for line in lines)


@pytest.mark.parametrize("digits", [1, 2, 5])
def test_a_rounded_models_bound_covers_the_digits_that_are_printed(digits):
    random = np.random.default_rng(1)
    moves = random.dirichlet([1] * 2, 4) @ random.dirichlet([1] * 4, 2)
    system = System.from_arrays([moves], [random.dirichlet([1] * 2, 4)])
    assert analyze(system).bound is not None
    tests = [[(0, 1), (0, 1)], [(0, 1), (0, 0), (0, 1)]]
    found = equations(system, tests, digits=digits)
    text, histories = str(found), [h for n in range(4) for h in itertools.product([(0, 0), (0, 1)], repeat=n)]
    bounds, lines = re.findall(r"to within (\S+)", text), re.findall(r"^Pr.* ≈ (.*)", text, re.MULTILINE)
    for test, item, bound, line in zip(tests, found.projections.items, bounds, lines, strict=True):
        constant, sign, weight, core = re.fullmatch(r"(\S+) ([+-]) (\S+) Pr\((.*)\)", line).groups()
        error = max(
            abs(
                Rational(constant)
                + Rational(sign + weight) * system.predict(core, h)
                - system.predict(test, h)
            )
            for h in histories
        )
        assert error <= Rational(item.bound) <= Rational(bound) < 10.0 ** (1 - digits)


def test_a_rounded_rule_defines_its_short_names_exactly():
    rows = np.random.default_rng(0).dirichlet
    model = System.from_arrays([rows(np.ones(2), 5) @ rows(np.ones(5), 2)], [rows(np.ones(2), 5)])
    rule = equations(model)
    assert "q_1 = Pr(" in str(rule) and "q_1' ≈" in str(rule)
    assert r"q_{1} = \Pr(" in rule.to_latex()


def test_latex_brackets_a_sum_unless_it_is_alone_in_a_fraction(run, tmp_path):
    model = "parameters: p\nstates: 1\nactions: go\nobservations: a b\nT: go identity\nO: go\n"
    for row, expected in [("(1+p)/3 (2-p)/3", r"\frac{p + 1}{3}"), ("1-p p", "-(p - 1)")]:
        (tmp_path / "coin.pomdp").write_text(model + row)
        assert expected in run("equations", str(tmp_path / "coin.pomdp"), "go a", "--format", "latex").stdout


def test_latex_matrices_are_arrays_or_list_their_entries():
    listening = r"\left(\begin{array}{cc} 0 & -\tfrac{51}{400} \\[2pt] 1 & 1 \end{array}\right)"
    assert f"M_{{ao}} = {listening}" in equations("tiger", matrices=True).to_latex()
    # Network's numbers are too long for an array that fits the page.
    psr, wide = exactpsr.analyze("network", 0).psr, equations("network", matrices=True).to_latex()
    row, column, above, below = re.search(
        r"\(M_\{ao\}\)_\{(\d),(\d)\} = \\tfrac\{(\d+)\}\{(\d+)\}", wide
    ).groups()
    assert psr.M_ao(0, 0)[int(row) - 1, int(column) - 1] == sympy.Rational(above, below)


def test_a_wide_latex_table_is_split_and_repeats_the_names(run):
    latex = run("analyze", "paint", "4x3", "--rewards", "--memory", "auto", "--format", "latex").stdout
    rows = [re.findall(r"\\mbox\{(.*?)\}", line) for line in latex.splitlines() if "paint" in line]
    assert rows == [["paint", "4", "2", "2", "4", "0", "48", "160", "4", "4/3"], ["paint", "yes"]]
    assert latex.count(r"\begin{tabular}") == 2
