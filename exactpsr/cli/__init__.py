"""The command line. Each command parses its options, calls one function of the API and prints the result.

Options that a command does not name among its parameters go to that function as they are, in `**settings`.
The API is imported only when a command runs, so that `--help` is quick, and each command loads only what it
uses.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from exactpsr.cli import analyze, equations, experiments, models, verify
from exactpsr.cli.console import complain
from exactpsr.errors import ExactPSRError, InputError, LimitError

# In the order of --help, which is that in which a newcomer needs them.
_COMMANDS = (
    models.problems,
    analyze.analyze,
    analyze.landmarks,
    analyze.window,
    analyze.spectrum,
    verify.check,
    models.predict,
    models.matrix,
    equations.equations,
    verify.verify,
    verify.value,
    models.export,
    experiments.simulate,
    experiments.learn,
    experiments.score,
    experiments.crosscheck,
)
# The status that a shell gives a program whose reader has gone, as after `| head`.
_PIPE_CLOSED = 141


class _Commands(click.Group):
    """Click's group of commands, except that it refuses repeated options and turns failures into statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # Click would sort them

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name), rest)
        return name, command, rest

    def make_context(self, *args: Any, **extra: Any) -> click.Context:
        with _failures_as_statuses():
            return super().make_context(*args, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        with _failures_as_statuses():
            return super().invoke(ctx)


def _refuse_repeats(context: click.Context, arguments: list[str]) -> None:
    """Refuse an option that takes one value, if it is given twice.

    Click would keep only the last, so of two equations one would pass unchecked.
    """
    _, _, given = context.command.make_parser(context).parse_args(list(arguments))
    for option, times in Counter(given).items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise InputError(f"{' or '.join(option.opts)} takes one value, but is given {times} times")


@contextmanager
def _failures_as_statuses() -> Iterator[None]:
    """Print any failure in this block, and exit with the status that the manual gives it.

    Left to Click, some would end with status 1, which here means "refuted".
    """
    try:
        yield
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        sys.exit(InputError.exit_status)
    except ExactPSRError as error:
        complain(error)
        sys.exit(error.exit_status)
    except BrokenPipeError:
        sys.exit(_PIPE_CLOSED)
    except OSError as error:
        complain(error)
        sys.exit(InputError.exit_status)
    except EOFError as error:  # Click would take it for the user's wish to stop
        raise RuntimeError("some input ended early") from error
    except MemoryError:
        complain("this machine ran out of memory; use a smaller model, or a machine with more")
        sys.exit(LimitError.exit_status)


@click.group(cls=_Commands, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="exactpsr")
def main() -> None:
    """Proved core tests, memories and equations for predictive state representations.

    A MODEL is a .pomdp, POMDPX, PRISM, DRN or exact JSON file, or a name that 'exactpsr problems' lists. A
    step is an action and the observation that follows it. A history is the steps so far, and a test is steps
    that might come next, typed as in "listen tiger-left". A test's prediction is the probability of its
    observations if its actions are taken.

    Each command's --help has an example, and gives defaults in square brackets. Exit status: 0 done or
    verified, 1 refuted, 2 bad input, 3 undecided or over a limit.
    """
