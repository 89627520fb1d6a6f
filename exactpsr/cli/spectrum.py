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


@click.command()
@click.argument("model")
@click.option(
    "--length",
    type=click.IntRange(0),
    metavar="L",
    help="Steps in a history or test [15, or the rank's need].",
)
@options.at
@options.scheme_of_at
@click.option("--plot", metavar="FILE", help="Also draw the values (.png, .pdf or .svg).")
@options.full
@json_option
@reads_models
def spectrum(read: ModelLoader, model: str, full: bool, as_json: bool, **settings: Any) -> None:
    """Print proved intervals for the singular values."""
    with showing_progress(model):
        system = read(model)
        result = exactpsr.spectrum(system, **settings)
    show_notes(system.notes)
    show(result, as_json, full)
