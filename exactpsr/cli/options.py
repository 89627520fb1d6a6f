"""Options that several commands share. In a help text, square brackets hold the default."""

from collections.abc import Iterable

import click
from click.core import ParameterSource

from exactpsr.errors import InputError

# The help for --memory, whose value is a *scheme*: a way to sort histories into memories by how they end.
SCHEME_HELP = (
    "What to remember beside the predictions: 0 nothing, 1 the last observation, 2 its action too, and so "
    "on; 'auto' to search; or your own memories, such as '{left, right}, up'"
)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object per line.")
any_start = click.option("--any-start", is_flag=True, help="Let histories begin in any hidden state.")
at = click.option("--at", metavar="MEMORY", help="Only the histories that end in MEMORY.")
effort = click.option(
    "--effort",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Let --memory auto search N times as long [1].",
)
full = click.option("--full", is_flag=True, help="Print everything, however long.")
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Spread the models over N processes [1].",
)
maximize = click.option("--maximize", is_flag=True, help="A PRISM or DRN model's rewards are gains.")
minimize = click.option("--minimize", is_flag=True, help="A PRISM or DRN model's rewards are costs.")
# For commands that take a scheme only to know which memory --at names.
scheme_of_at = click.option(
    "--memory", metavar="K", help="Your own memories, as for analyze, if --at names one of them."
)
by_position = click.option(
    "--by-position", is_flag=True, help="Match actions and observations in order, not by name."
)
proof = click.option("--proof", metavar="FILE", help="Save the certificate (gzipped if FILE ends in .gz).")


def example(arguments: str) -> str:
    """The last lines of a command's help. Click does not wrap a paragraph that begins with a backspace."""
    return f"\b\nExample:\nexactpsr {arguments}"


def refuse_given(names: Iterable[str], reason: str) -> None:
    """Refuse any of these options that the user typed. `reason` says why it would have no effect."""
    context = click.get_current_context()
    typed = {name for name in names if context.get_parameter_source(name) is ParameterSource.COMMANDLINE}
    for option in context.command.params:
        if option.name in typed:
            raise InputError(f"{option.opts[-1]} {reason}")
