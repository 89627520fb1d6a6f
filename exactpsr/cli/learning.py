"""The command learn."""

from __future__ import annotations

from typing import Any

import click

import exactpsr
from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import json_option, show, show_notes, showing_progress

_seed = click.option("--seed", default="0", metavar="N", help="Seed the random numbers [0].")
_NAMES_HELP = "in order, with any that the log never shows; or their count, if they are numbered from 0."


@click.command(epilog=options.example("learn log.csv -o learned.npz"))
@click.argument("log", metavar="LOG")
@click.option("-o", "--output", metavar="FILE.npz", help="Save the model.")
@click.option("--test", metavar="LOG", help="Give the model's log loss on this held-out log.")
@click.option("--columns", metavar="ROLE=NAME,…", help="Name the columns: episode=A+B,observation=C.")
@click.option("--sequences", is_flag=True, help="Each line is a sequence of observations, and nothing else.")
@click.option("--end-symbol", metavar="NAME", help="Make the end of an episode one more observation.")
@click.option("--actions", metavar="A,B,…", help=f"The actions {_NAMES_HELP}")
@click.option("--observations", metavar="A,B,…", help=f"The observations {_NAMES_HELP}")
@click.option("--names-from", metavar="MODEL", help="Take the actions and observations from a model.")
@click.option("--effort", default="1", metavar="N", help="Let the search work N times as long [1].")
@_seed
@json_option
def learn(log: str, output: str | None, as_json: bool, **settings: Any) -> None:
    """Learn a model from a log, and estimate ranks and landmarks.

    The log is a table with the columns episode, action and observation, or has one sequence on each line as
    in PAutomaC. A row's observation is the one that follows its action. Each episode begins at a reset, and
    each action must depend only on earlier actions and observations of its episode.
    """
    outputs.check_learned_output(output, [log, settings["test"], settings["names_from"]])
    with showing_progress("learning"):
        learned = exactpsr.learn(log, **settings)
    if output is not None:
        learned.save(output)
    show_notes(learned.notes)
    show(learned, as_json)
