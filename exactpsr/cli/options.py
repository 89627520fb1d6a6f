"""Options that several commands share."""

import os
from collections.abc import Iterable

import click
from click.core import ParameterSource

from exactpsr.errors import InputError

SCHEME_HELP = "A memory length, 'auto', or a scheme such as '{left, right}, up'"
READING = ("settings", "observe_rewards", "literal", "row_tolerance")

any_start = click.option("--any-start", is_flag=True, help="Let histories begin in any hidden state.")
at = click.option("--at", metavar="MEMORY", help="Only the histories with this memory.")
effort = click.option(
    "--effort", type=click.IntRange(1), default=1, help="Multiply the budget of --memory auto."
)
full = click.option("--full", is_flag=True, help="Print everything, however long.")
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1), default=1, help="Spread the models over this many processes."
)
proof = click.option("--proof", metavar="FILE", help="Save the certificate (gzipped if FILE ends in .gz).")


def refuse_given(names: Iterable[str], reason: str) -> None:
    """Refuse any of these options that the user typed. `reason` says why it would have no effect."""
    context = click.get_current_context()
    typed = {name for name in names if context.get_parameter_source(name) is ParameterSource.COMMANDLINE}
    for option in context.command.params:
        if option.name in typed:
            raise InputError(f"{option.opts[-1]} {reason}")


def protect(output: str | None, inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, an output file that is one of the inputs or has no folder."""
    from exactpsr.formats.files import expanded

    if output is None:
        return
    if output == "-":
        raise InputError("the output needs the name of a file: - does not stand for standard output")
    output = expanded(output)
    # Unlike pathlib's, these tests answer False for any path that the system rejects.
    if not os.path.isdir(os.path.dirname(output) or "."):  # noqa: PTH112, PTH120
        raise InputError(f"{output}: its folder does not exist")
    for source in map(expanded, filter(None, inputs)):
        if os.path.isfile(source) and os.path.isfile(output) and os.path.samefile(source, output):  # noqa: PTH113, PTH121
            raise InputError(f"{output} is also the input, and writing would destroy it: choose another name")
