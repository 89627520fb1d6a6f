"""`equations`: predictions as combinations of the predictions of core tests."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from exactpsr import limits
from exactpsr.api.load import open_model
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.compression.stable_core import read_core
from exactpsr.errors import InputError, SequenceError
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import Alphabet, Steps
from exactpsr.model.memory import SchemeLike
from exactpsr.model.system import require_numbers
from exactpsr.projection.equations import Projection, Projections, Tests, project
from exactpsr.projection.scope import Scope
from exactpsr.projection.update_rule import quotients_may_simplify
from exactpsr.report.equations import (
    Style,
    equation_lines,
    equation_records,
    fills_pages,
    is_abridged,
    with_digits,
)
from exactpsr.report.latex_equations import equations_latex
from exactpsr.report.python_code import equations_python
from exactpsr.rounding.analysis import claims_within_rounding

if TYPE_CHECKING:
    from exactpsr.api.sympy_equations import Equations


def equations(
    model: System | PathLike,
    tests: Tests | None = None,
    *,
    core: Tests | None = None,
    memory: SchemeLike | None = None,
    at: str | None = None,
    any_start: bool = False,
    sparse: int | None = None,
    matrices: bool = False,
    digits: int | None = None,
    compact: bool = False,
    effort: int = 1,
) -> Equations:
    """Write the prediction of a test as a linear combination of the predictions of the core tests.

    If the model's rank is within rounding, the coefficients are decimals, with a proved bound on the error.

    Parameters
    ----------
    model : System or path
        The model, its file, or the name of a bundled one.
    tests : str or list of tests, optional
        The tests to write equations for. Without them you get the whole update rule: each possible step,
        alone and before each core test.
    core : str or list of tests, optional
        The core tests to use, or "stable" for well-conditioned ones. By default, those of `analyze`.
    memory : int or str, optional
        A memory scheme. There is then an equation for each of its memories.
    at : str, optional
        Write equations only for the histories with this memory.
    any_start : bool
        Make the equations hold from any hidden state.
    sparse : int, optional
        Look for few terms among all tests of up to this many steps.
    matrices : bool
        Give the update rule as the matrix `M_ao` and the vector `m_ao` of each step.
    digits : int, optional
        Round the coefficients to this many significant digits.
    compact : bool
        Print tests with their names run together, as in `Pr(R1R3)`. The symbols keep their names.
    effort : int
        Multiplies the budget of `memory="auto"`.

    Returns
    -------
    Equations
        A list of unevaluated `sympy.Eq`, over symbols named `Pr(test)`.

    Notes
    -----
    The heading says whether an equation holds in every hidden state, or only at histories that can occur. A
    constant is the coefficient of `ε`. With parameters, coefficients are factored rational functions, and the
    `condition` is that their denominators are not zero.

    In a printed update rule, `q_1, q_2, …` are the predictions of the core tests other than `ε`, and a prime
    marks the new value. They take another letter if a parameter's name begins with `q`. A step that is itself
    a core test has its probability among their definitions. With `matrices`, a step has the probability
    `q m_ao`, and the row `q` becomes `q M_ao` divided by that.

    The first core tests are short but can be nearly dependent, so that rounding their coefficients destroys
    the predictions. On the hallway benchmark their condition number is about 1e17, and that of the stable
    ones is 230. Those are certified like any others, and a plain PSR's coefficients are then at most about 1.
    A rank of several hundred may pass the limit on the search for them.

    `digits` rounds to nearest, with ties to even, and an equation that it changed has `≈`. A rounded model's
    bound covers the decimals that are printed. The search of `sparse` is a heuristic, and its equation is
    exact. `compact` joins names only where they can be read in one way.

    On the command line, text solves only the first few pages and shortens long coefficients, marked by `≈` or
    `…`, unless `--full` or `-o` is given. `--format latex` gives aliases to long numbers and tests.
    `--format python` writes a module that needs only the standard library, with `equations` and `predict`,
    and for a whole rule `initial_state` and `update`.

    Examples
    --------
    >>> equations("tiger", "listen tiger-right")
    [Eq(Pr(listen tiger-right), 1 - Pr(listen tiger-left))]
    """
    from exactpsr.api.sympy_equations import Equations

    scope = Scope(open_model(model, any_start), any_start, memory, at, effort)
    style = Style(digits=digits, matrices=matrices, compact=compact)
    return Equations(*_solved(scope, tests, core, sparse, style))


def printed_equations(
    system: System,
    tests: Sequence[str],
    form: str,
    *,
    core: str | None,
    memory: str | None,
    at: str | None,
    any_start: bool,
    sparse: int | None,
    effort: int,
    full: bool,
    digits: int | None,
    matrices: bool,
    compact: bool,
) -> tuple[str, list[str]]:
    """The equations as "text", "json", "latex" or "python", and notes on them. SymPy is never loaded.

    The options are those of `equations`. Unless `full`, text stops after a few pages, and so does the
    solving.
    """
    scope = Scope(open_model(system, any_start), any_start, memory, at, effort)
    style = Style(full=full, digits=digits, matrices=matrices, compact=compact)
    is_enough = fills_pages if form == "text" and not (full or matrices) else None
    result, style = _solved(scope, _typed_tests(system.alphabet, tests), core, sparse, style, is_enough)
    notes = list(result.notes)
    if form == "json":
        lines = (json.dumps(record, ensure_ascii=False) for record in equation_records(result, style))
        return "\n".join(lines), notes
    if form == "latex":
        return equations_latex(result, style), notes
    if form == "python":
        return equations_python(result).rstrip(), notes
    if is_abridged(result, style):
        notes.append("what is marked ≈ or … is shortened; --full, --json or -o FILE gives all of it")
    return "\n".join(equation_lines(result, style)), notes


def _typed_tests(alphabet: Alphabet, arguments: Sequence[str]) -> list[Steps] | None:
    """The tests in a command's arguments, or None if there are none.

    Each argument is some tests, as in `"a o, b o" "c o"`. If they cannot be read so, the user has left out
    the quotes, as in `a o b o`, and they are read as one text.
    """
    try:
        words = [word for text in arguments for word in alphabet.words(text) or [()]]
    except SequenceError as error:
        try:
            words = alphabet.words(" ".join(arguments))
        except SequenceError:
            raise error from None
    return list(map(alphabet.steps, words)) or None


def _solved(
    scope: Scope,
    tests: Tests | None,
    core: Tests | None,
    sparse: int | None,
    style: Style,
    is_enough: Callable[[Sequence[Projection]], bool] | None = None,
) -> tuple[Projections, Style]:
    """The equations, and the style with its digits checked. A style that does not suit them is refused.

    `scope` is the system and the histories that the equations are for. Solving stops early once `is_enough`
    is true of the equations so far.
    """
    scope, core = read_core(scope, core)  # for the word "stable", the scope chooses the tests
    if style.matrices and (tests is not None or sparse is not None or scope.at is not None):
        raise InputError(
            "--matrices gives the whole update rule, so it cannot go with tests, --at or --sparse"
        )
    if style.compact and not scope.system.alphabet.can_join:
        raise InputError("--compact needs names that are short, and can be told apart when they run together")
    if style.digits is not None:
        require_numbers(scope.system, "--digits")
        digits = whole_number(style.digits, "digits")
        limits.require(digits, limits.NUMBER_DIGITS, "digits")
        style = replace(style, digits=digits)
    solve = partial(
        project,
        scope,
        tests,
        core,
        sparse,
        is_enough,
        claims_within_rounding(scope),
        needs_zeros=style.matrices,
    )
    result = solve(digits=style.digits)
    # Unless it is given as matrices, an update rule writes each new prediction as a quotient of two sums.
    has_quotients = result.is_rule and not style.matrices
    if has_quotients and result.digits and quotients_may_simplify(result, result.digits):
        # Solving to a few digits is quick, but only exact coefficients show whether a quotient cancels.
        result = solve(digits=None)
    if style.digits:
        result = replace(result, items=[with_digits(item, style.digits) for item in result.items])
    return result, style
