"""The commands simulate, learn and crosscheck."""

from __future__ import annotations

import functools
import sys
from typing import Any

import click

import exactpsr
from exactpsr.cli import options
from exactpsr.cli.console import Reader, json_option, reads_models, show_json, show_notes, showing_progress
from exactpsr.cli.jobs import in_order
from exactpsr.errors import InputError, LimitError

_seed = click.option("--seed", default="0", metavar="N", help="Seed the random numbers [0].")
_NAMES_HELP = "in order, with any that the log never shows; or their count, if they are numbered from 0."


@click.command()
@click.argument("model")
@click.option("--steps", required=True, metavar="N", help="How many steps in all, such as 1e6.")
@click.option("--episode-length", default="20", metavar="N", help="Reset after this many steps [20].")
@_seed
@click.option("-o", "--output", required=True, metavar="LOG.csv", help="Gzipped if it ends in .gz.")
@reads_models
def simulate(read: Reader, model: str, output: str, **settings: Any) -> None:
    """Write a log of episodes with uniformly random actions."""
    from exactpsr.model.alphabet import some

    options.protect(output, [model])
    with showing_progress("simulating"):
        system = read(model)
        log = exactpsr.simulate(system, **settings)
        log.save(output)
    show_notes(system.notes)
    if unseen := log.unseen:
        show_notes([f"the log never shows {some(unseen)}: to keep those names, learn with --names-from"])


@click.command()
@click.argument("log", metavar="LOG.csv")
@click.option("-o", "--output", metavar="FILE.npz", help="Save the model.")
@click.option("--actions", metavar="A,B,…", help=f"The actions {_NAMES_HELP}")
@click.option("--observations", metavar="A,B,…", help=f"The observations {_NAMES_HELP}")
@click.option("--names-from", metavar="MODEL", help="Take the actions and observations from a model.")
@click.option("--effort", default="1", metavar="N", help="Multiply the work that the search may do [1].")
@_seed
@json_option
def learn(log: str, output: str | None, as_json: bool, **settings: Any) -> None:
    """Learn a floating-point model from a log, and estimate ranks and landmarks.

    The log has the columns episode, action and observation, and each episode begins at a reset. Each action
    must depend only on earlier actions and observations of its episode.
    """
    from exactpsr.formats.files import plain_suffix
    from exactpsr.report.learning import learned_lines, learned_record

    options.protect(output, [log, settings["names_from"]])
    if output is not None and plain_suffix(output) != ".npz":
        raise InputError(f"{output}: a learned model is saved as .npz, so its name must end in that")
    with showing_progress("learning"):
        learned = exactpsr.learn(log, **settings)
    if output is not None:
        learned.save(output)
    show_notes(learned.notes)
    if as_json:
        show_json(learned_record(learned))
    else:
        click.echo("\n".join(learned_lines(learned)))


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("--steps", multiple=True, metavar="N,N,…", help="The sample sizes [1e4,1e5,1e6].")
@click.option(
    "--learners",
    multiple=True,
    metavar="A,B,…",
    help="Some of oracle-psr, oracle-mpsr, psr, mpsr, mpsr-landmarks and default [all].",
)
@click.option("--seeds", metavar="N", help="How many seeds to run [1, or 3 with --plot].")
@click.option("--exact", is_flag=True, help="Run the oracle algorithm in fractions, not floats.")
@click.option(
    "--test-steps", default="100000", metavar="N", help="Measure the error over this many [100000]."
)
@click.option("--plot", metavar="FILE", help="Draw errors and singular values, as .png, .pdf or .svg.")
@options.jobs
@json_option
@reads_models
def crosscheck(
    read: Reader,
    models: tuple[str, ...],
    seeds: str | None,
    plot: str | None,
    jobs: int,
    as_json: bool,
    **settings: Any,
) -> None:
    """Run the learners on known models, and judge them with the exact engine."""
    from exactpsr.report.learning import crosscheck_lines, crosscheck_records
    from exactpsr.report.plots import plot_crosschecks, require_plottable

    options.protect(plot, models)
    if plot is not None:
        require_plottable(plot, len(models))
    for name in ("steps", "learners"):
        if given := settings.pop(name):
            settings[name] = ",".join(given)
    settings["seeds"] = (3 if plot else 1) if seeds is None else seeds
    # A bad name at the end of the list should not wait for the models before it.
    for model in models:
        show_notes(read(model).notes)
    checks: list[Any] = []
    for check in in_order([functools.partial(_crosscheck, read, m, settings) for m in models], models, jobs):
        if as_json:
            for record in crosscheck_records(check):
                show_json(record)
        else:
            click.echo("\n" * bool(checks) + "\n".join(crosscheck_lines(check)))
        checks.append(check)
    if plot is not None:
        plot_crosschecks(checks, plot)
    if any(trial.refusal for check in checks for trial in check.trials):
        sys.exit(LimitError.exit_status)


def _crosscheck(read: Reader, model: str, settings: dict[str, Any]) -> Any:
    return exactpsr.crosscheck(read(model), **settings)
