"""Commands that show or save a model: problems, predict, matrix and export."""

from typing import Any

import click

import exactpsr
from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import show, show_json, show_notes, showing_progress
from exactpsr.cli.reading import ModelLoader, reads_models


@click.command()
@options.as_json
def problems(as_json: bool) -> None:
    """List the bundled models."""
    described = exactpsr.problems()
    width = max(map(len, described))
    for name, description in described.items():
        if as_json:
            show_json({"model": name, "description": description})
        else:
            click.echo(f"{name:{width}}  {description}")


@click.command(epilog=options.example('predict cheese "north N" --history "east NS west N"'))
@click.argument("model")
@click.argument("test", nargs=-1, required=True)
@click.option(
    "--history", default="", metavar="H", help="The steps since the start, typed like a test [none]."
)
@options.as_json
@reads_models
def predict(read: ModelLoader, model: str, test: tuple[str, ...], history: str, as_json: bool) -> None:
    """Print the probability of a test.

    TEST is actions and observations in turn. The result is the probability of those observations if those
    actions are taken. It is exact, unless MODEL is an .npz file of floats.
    """
    from exactpsr.api.predict import printed_prediction

    system, typed = read.unless_floats(model), " ".join(test)
    if isinstance(system, str):  # a float model is not read here, and `system` is its path
        value: object = exactpsr.predict(system, typed, history)
        show_notes(["this is a float model, so the prediction is not exact"])
    else:
        value = printed_prediction(system, typed, history)
    if as_json:
        show_json({"test": typed, "history": history or "ε", "prediction": value})
    else:
        click.echo(value)


@click.command(epilog=options.example("matrix tiger --length 2"))
@click.argument("model")
@click.option(
    "--length",
    type=click.IntRange(0),
    default=1,
    metavar="N",
    help="The most steps in a history or test [1].",
)
@click.option("--at", metavar="MEMORY", help="Only the histories that end in this memory.")
@options.full
@options.as_json
@reads_models
def matrix(read: ModelLoader, model: str, length: int, at: str | None, full: bool, as_json: bool) -> None:
    """Print the predictions of short tests after short histories.

    This is a corner of the system-dynamics matrix, which has a row for each history that can occur and a
    column for each test.
    """
    with showing_progress(model):
        system = read(model)
        corner = exactpsr.matrix(system, length, at=at)
    show_notes(system.notes)
    show(corner, as_json, full)


@click.command(epilog=options.example("export cheese -o cheese.npz"))
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE", help="Ends in .json, .npz or .pomdp.")
@click.option("--memory", default="0", metavar="K", help=f"{options.SCHEME_HELP} [0].")
@click.option("--exact", is_flag=True, help="Write a .pomdp file in fractions, which solvers do not read.")
@click.option("--rewards", is_flag=True, help="Write the PSR that also predicts rewards.")
@click.option("--minimal", is_flag=True, help="Drop unreachable states, and merge those that move alike.")
@click.option("--rank", type=click.IntRange(1), metavar="K", help="Write a float model of K dimensions.")
@click.option(
    "--tolerance",
    metavar="X",
    help="Write the smallest float model found within distance X, as verify measures it.",
)
@click.option(
    "--horizon",
    type=click.IntRange(1),
    metavar="T",
    help="Measure that distance on sequences of up to T steps [100].",
)
@options.minimize
@options.maximize
@options.effort
@options.as_json
@reads_models
def export(read: ModelLoader, model: str, output: str, as_json: bool, **choices: Any) -> None:
    """Save the model as a PSR, or as a file for solvers.

    The file's name chooses: .json is the exact PSR, .npz the PSR in floats, and .pomdp the model for
    pomdp-solve or SARSOP.
    """
    outputs.check_output(output, [model])
    with showing_progress(model):
        system = read(model)
        written = exactpsr.export(system, output, **choices)
    show_notes([*system.notes, *written.notes])
    if as_json:
        known = {key: value for key, value in vars(written).items() if value is not None}
        # A smaller model always has the key "bound", which is null if none is proved.
        show_json({"file": output} | known | ({"bound": written.bound} if written.horizon else {}))
    elif written.summary:
        click.echo(f"{output}: {written.summary}")
