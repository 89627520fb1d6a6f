"""The command equations."""

import json
import sys

import click

from exactpsr.cli import options
from exactpsr.cli.console import Reader, json_option, reads_models, show_notes, showing_progress
from exactpsr.errors import InputError, LimitError, SequenceError

_FLOOD = 100_000


@click.command()
@click.argument("model")
@click.argument("tests", nargs=-1, metavar="[TEST]...")
@click.option("--core", metavar="TESTS", help="Core tests, separated by commas, or 'stable' ones.")
@click.option(
    "--sparse", type=click.IntRange(0), metavar="L", help="Look for few terms among tests of up to L steps."
)
@click.option("--memory", metavar="K", help=f"{options.SCHEME_HELP} [0].")
@options.at
@options.effort
@options.any_start
@click.option(
    "--format", "form", type=click.Choice(["text", "latex", "python"], case_sensitive=False), default="text"
)
@click.option("--matrices", is_flag=True, help="Give the update rule as M_ao and m_ao.")
@click.option("--digits", type=click.IntRange(1), metavar="N", help="Round to N significant digits.")
@click.option("--compact", is_flag=True, help="Run the names in a test together, as in Pr(R1R3).")
@click.option("-o", "--output", metavar="FILE", help="Write everything to this file.")
@options.full
@json_option
@reads_models
def equations(
    read: Reader,
    model: str,
    tests: tuple[str, ...],
    core: str | None,
    sparse: int | None,
    memory: str | None,
    at: str | None,
    effort: int,
    any_start: bool,
    form: str,
    matrices: bool,
    compact: bool,
    digits: int | None,
    output: str | None,
    full: bool,
    as_json: bool,
) -> None:
    """Print projection equations; with no TEST, the whole update rule."""
    from exactpsr.api.load import open_model
    from exactpsr.compression.stable_core import read_core
    from exactpsr.formats.files import write_text
    from exactpsr.projection.equations import project
    from exactpsr.projection.scope import Scope
    from exactpsr.report.equations import (
        checked_style,
        equation_lines,
        equation_records,
        fills_pages,
        is_abridged,
    )
    from exactpsr.report.latex_equations import equations_latex
    from exactpsr.report.python_code import equations_python
    from exactpsr.rounding.analysis import claims_within_rounding

    if as_json and form != "text":
        raise InputError("give --json or --format, not both")
    if form == "python" and (matrices or digits):
        raise InputError("--format python gives exact equations, so it cannot go with --matrices or --digits")
    if compact and (as_json or form == "python"):
        raise InputError("--compact is for text and LaTeX: programs get the names as they are")
    options.protect(output, [model])
    full = full or output is not None
    with showing_progress(model):
        system = open_model(read(model), any_start)
        try:
            words = [word for text in tests for word in system.alphabet.words(text) or [()]]
        except SequenceError as error:
            # One test whose names were not quoted together.
            try:
                words = system.alphabet.words(" ".join(tests))
            except SequenceError:
                raise error from None
        wanted = list(map(system.alphabet.steps, words)) or None
        scope, tests_given = read_core(Scope(system, any_start, memory, at, effort), core)
        style = checked_style(
            scope,
            digits=digits,
            matrices=matrices,
            compact=compact,
            is_whole_rule=not tests and sparse is None,
            full=full,
        )
        shows_all = full or as_json or matrices or form != "text"
        is_enough = None if shows_all else fills_pages
        result = project(scope, wanted, tests_given, sparse, is_enough, claims_within_rounding(scope))
        notes = [*system.notes, *result.notes]
        if as_json:
            text = "\n".join(json.dumps(each, ensure_ascii=False) for each in equation_records(result, style))
        elif form == "text":
            text = "\n".join(equation_lines(result, style))
            if is_abridged(result, style):
                notes.append("what is marked ≈ or … is shortened; --full, --json or -o FILE gives all of it")
        else:
            text = equations_latex(result, style) if form == "latex" else equations_python(result).rstrip()
    show_notes(notes)
    if output is not None:
        write_text(output, text + "\n")
    elif len(text) > _FLOOD and not full and sys.stdout.isatty():
        raise LimitError(f"the output has {len(text):,} characters: use -o FILE, or --full to see it here")
    else:
        click.echo(text)
