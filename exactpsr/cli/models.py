"""Commands that show or save a model: problems, predict, matrix and export."""

from typing import Any

import click

import exactpsr
from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import (
    ModelLoader,
    json_option,
    reads_models,
    show,
    show_json,
    show_notes,
    showing_progress,
)


@click.command()
@json_option
def problems(as_json: bool) -> None:
    """List the bundled models."""
    described = exactpsr.problems()
    width = max(map(len, described))
    for name, description in described.items():
        if as_json:
            show_json({"model": name, "description": description})
        else:
            click.echo(f"{name:{width}}  {description}")


@click.command()
@click.argument("model")
@click.argument("test", nargs=-1, required=True)
@click.option("--history", default="", metavar="H", help="What has happened since the start.")
@json_option
@reads_models
def predict(read: ModelLoader, model: str, test: tuple[str, ...], history: str, as_json: bool) -> None:
    """Print the probability that TEST succeeds. It is exact, unless MODEL is a float model's .npz file."""
    from exactpsr.api.predict import is_float_file, printed_prediction

    if is_float_file(model):
        options.refuse_given(options.READING, f"says how to read an exact model, but {model} holds floats")
        value: object = exactpsr.predict(model, " ".join(test), history)
        show_notes(["this is a float model, so the prediction is not exact"])
    else:
        system = read(model)
        show_notes(system.notes)
        value = printed_prediction(system, " ".join(test), history)
    if as_json:
        show_json({"test": " ".join(test), "history": history or "ε", "prediction": value})
    else:
        click.echo(value)


@click.command()
@click.argument("model")
@click.option(
    "--length", type=click.IntRange(0), default=1, metavar="N", help="Steps in a history or test [1]."
)
@click.option("--at", metavar="MEMORY", help="Only the histories that end in this memory.")
@options.full
@json_option
@reads_models
def matrix(read: ModelLoader, model: str, length: int, at: str | None, full: bool, as_json: bool) -> None:
    """Print a corner of the system-dynamics matrix."""
    with showing_progress(model):
        system = read(model)
        corner = exactpsr.matrix(system, length, at=at)
    show_notes(system.notes)
    show(corner, as_json, full)


@click.command()
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE", help="Ends in .json, .npz or .pomdp.")
@click.option("--memory", default="0", metavar="K", help=f"{options.SCHEME_HELP} [0].")
@click.option("--exact", is_flag=True, help="Write a .pomdp file in fractions, which solvers do not read.")
@click.option("--rewards", is_flag=True, help="Write the PSR that also predicts rewards.")
@click.option("--minimal", is_flag=True, help="Drop unreachable states, and merge lumpable ones.")
@click.option("--rank", type=click.IntRange(1), metavar="K", help="Write a float model of K dimensions.")
@click.option("--tolerance", metavar="X", help="Write the smallest float model found within distance X.")
@click.option("--horizon", type=click.IntRange(1), metavar="T", help="The horizon of that distance [100].")
@options.minimize
@options.maximize
@options.effort
@json_option
@reads_models
def export(read: ModelLoader, model: str, output: str, as_json: bool, **choices: Any) -> None:
    """Save the exact PSR (.json), the PSR in floats (.npz), or the model for solvers (.pomdp)."""
    outputs.check_output(output, [model])
    with showing_progress(model):
        system = read(model)
        written = exactpsr.export(system, output, **choices)
    show_notes([*system.notes, *written.notes])
    if as_json:
        known = {key: value for key, value in vars(written).items() if value is not None}
        show_json({"file": output} | known | ({"bound": written.bound} if written.horizon else {}))
    elif written.summary:
        click.echo(f"{output}: {written.summary}")
