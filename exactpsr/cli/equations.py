"""The command equations, which can print in four forms."""

import sys
from typing import Any

import click

from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import show_notes, showing_progress
from exactpsr.cli.reading import ModelLoader, reads_models
from exactpsr.errors import InputError, LimitError

# About as much as a terminal keeps to scroll back through.
_MOST_CHARACTERS_ON_A_TERMINAL = 100_000


@click.command(epilog=options.example('equations tiger "listen tiger-left listen tiger-left"'))
@click.argument("model")
@click.argument("tests", nargs=-1, metavar="[TEST]...")
@click.option(
    "--core",
    metavar="TESTS",
    help="Your own core tests, separated by commas; or 'stable' for ones that bear rounding well.",
)
@click.option(
    "--sparse",
    type=click.IntRange(0),
    metavar="L",
    help="Look for an equation of few terms, among all tests of up to L steps.",
)
@click.option("--memory", metavar="K", help=f"{options.SCHEME_HELP} [0].")
@options.at
@options.effort
@options.any_start
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "latex", "python"], case_sensitive=False),
    default="text",
    help="latex needs amsmath, and python is a module that runs alone [text].",
)
@click.option(
    "--matrices", is_flag=True, help="Give the update rule as a matrix M_ao and a vector m_ao for each step."
)
@click.option("--digits", type=click.IntRange(1), metavar="N", help="Round to N significant digits.")
@click.option("--compact", is_flag=True, help="Run the names in a test together, as in Pr(R1R3).")
@click.option("-o", "--output", metavar="FILE", help="Write everything to this file.")
@options.full
@options.as_json
@reads_models
def equations(
    read: ModelLoader,
    model: str,
    tests: tuple[str, ...],
    form: str,
    output: str | None,
    full: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Print predictions in terms of the core tests.

    Each TEST, in quotes, gets one equation. With no TEST it prints the whole update rule: the probability of
    each step, and the core tests' new predictions after it.
    """
    from exactpsr.api.equations import printed_equations

    if as_json and form != "text":
        raise InputError("give --json or --format, not both")
    if form == "python" and (settings["matrices"] or settings["digits"]):
        raise InputError("--format python gives exact equations, so it cannot go with --matrices or --digits")
    if settings["compact"] and (as_json or form == "python"):
        raise InputError("--compact is for text and LaTeX: programs get the names as they are")
    if output is not None:
        outputs.check_output(output, [model])
    full = full or output is not None
    with showing_progress(model):
        system = read(model)
        text, notes = printed_equations(system, tests, "json" if as_json else form, full=full, **settings)
    show_notes([*system.notes, *notes])
    if output is not None:
        outputs.save_text(text, output)
    elif len(text) > _MOST_CHARACTERS_ON_A_TERMINAL and not full and sys.stdout.isatty():
        raise LimitError(f"the output has {len(text):,} characters", "use -o FILE, or --full to see it here")
    else:
        click.echo(text)
