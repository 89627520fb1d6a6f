"""The command spectrum."""

from typing import Any

import click

import exactpsr
from exactpsr.cli import options
from exactpsr.cli.console import (
    ModelLoader,
    json_option,
    reads_models,
    show,
    show_notes,
    showing_progress,
)


@click.command(epilog=options.example("spectrum network"))
@click.argument("model")
@click.option(
    "--length",
    type=click.IntRange(0),
    metavar="L",
    help="The most steps in a history or test [15, or more if the whole rank needs more].",
)
@options.at
@options.scheme_of_at
@click.option("--plot", metavar="FILE", help="Also draw the values (.png, .pdf or .svg).")
@options.full
@json_option
@reads_models
def spectrum(read: ModelLoader, model: str, full: bool, as_json: bool, **settings: Any) -> None:
    """Show how strong each dimension of the model is.

    It prints proved intervals for the singular values of the matrix of histories and tests, and estimates how
    many of them stand above the sampling noise in logs of several sizes.
    """
    with showing_progress(model):
        system = read(model)
        result = exactpsr.spectrum(system, **settings)
    show_notes(system.notes)
    show(result, as_json, full)
