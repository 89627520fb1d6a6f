"""The command line. Each command parses its options, calls one function and prints the result."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from exactpsr.cli.console import complain
from exactpsr.errors import ExactPSRError

_HOMES = {
    "problems": "models",
    "analyze": "analyze",
    "landmarks": "analyze",
    "check": "verify",
    "predict": "models",
    "matrix": "models",
    "equations": "equations",
    "verify": "verify",
    "export": "models",
    "simulate": "learning",
    "learn": "learning",
    "crosscheck": "learning",
}
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _HOMES:
            return None
        command: click.Command = getattr(import_module(f"exactpsr.cli.{_HOMES[cmd_name]}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Left to Click and Python, a failure would end with status 1, which here means "refuted"."""
        # Results hold ε and users' names, which a narrower encoding cannot print.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except ExactPSRError as error:
            complain(error)
            sys.exit(error.exit_status)
        except BrokenPipeError:
            # Python would report the pipe again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_PIPE_CLOSED)
        except OSError as error:
            complain(error)
            sys.exit(2)
        except MemoryError:
            complain("this machine ran out of memory")
            sys.exit(3)
        except KeyboardInterrupt:
            complain("interrupted")
            sys.exit(_INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="exactpsr")
def main() -> None:
    """Proved core tests, memories and equations for predictive state representations.

    A MODEL is a file or a bundled name. Exit status: 0 done or verified, 1 refuted, 2 bad input,
    3 undecided or over a limit.
    """
