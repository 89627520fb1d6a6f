"""The command spectrum."""

import click

from exactpsr.cli import options
from exactpsr.cli.console import Reader, json_option, reads_models, show_json, show_notes, showing_progress


@click.command()
@click.argument("model")
@click.option(
    "--length",
    type=click.IntRange(0),
    metavar="L",
    help="Steps in a history or test [15, or the rank's need].",
)
@options.at
@click.option("--memory", metavar="K", help="The scheme that --at refers to, if its name does not tell.")
@click.option("--plot", metavar="FILE", help="Also draw the values (.png, .pdf or .svg).")
@options.full
@json_option
@reads_models
def spectrum(
    read: Reader,
    model: str,
    length: int | None,
    at: str | None,
    memory: str | None,
    plot: str | None,
    full: bool,
    as_json: bool,
) -> None:
    """Print proved intervals for the singular values."""
    from exactpsr.api.spectrum import spectrum
    from exactpsr.report.spectra import spectrum_lines, spectrum_record

    options.protect(plot, [model])
    with showing_progress(model):
        system = read(model)
        result = spectrum(system, length, at=at, memory=memory, plot=plot)
    show_notes(system.notes)
    if as_json:
        show_json(spectrum_record(result))
    else:
        click.echo("\n".join(spectrum_lines(result, full)))
