"""Commands that find a model's structure: analyze, landmarks, window and spectrum."""

from __future__ import annotations

import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import exactpsr
from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import complain, show, show_json, show_notes, showing_progress
from exactpsr.cli.jobs import in_order
from exactpsr.cli.reading import ModelLoader, reads_models
from exactpsr.errors import ExactPSRError, InputError


@dataclass(frozen=True)
class _Job:
    """The analysis of one model, which may run in another process."""

    read: ModelLoader
    model: str
    # The file in which to save the certificate, if any.
    proof: str | None
    # The keyword arguments of `exactpsr.analyze`.
    settings: dict[str, Any]
    # "report", "json", "dot", or "row" for a row of a table of models.
    form: str
    full: bool

    def __call__(self) -> tuple[Any, tuple[str, ...]] | ExactPSRError:
        """What to print, and the notes. An error is returned, so that it does not stop other models."""
        try:
            analysis = exactpsr.analyze(self.read(self.model), **self.settings)
            if self.proof is not None:
                exactpsr.save_certificate(analysis.certificate, self.proof)
            return self._printed(analysis), analysis.notes
        except ExactPSRError as error:
            names_the_model = Path(self.model).name in str(error)
            return error if names_the_model else type(error)(f"{self.model}: {error}")

    def _printed(self, analysis: exactpsr.Analysis) -> str | dict[str, Any]:
        """Text to print as it is, or the record or the row that the command goes on to print."""
        from exactpsr.api.analyze import table_row

        if self.form == "report":
            return analysis.to_text(self.full)
        if self.form == "dot":
            return analysis.psr.to_dot()
        return analysis.to_record() if self.form == "json" else table_row(analysis)


@click.command(epilog=options.example("analyze cheese --memory 2 --proof cheese.json"))
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("--memory", default="1", metavar="K", help=f"{options.SCHEME_HELP} [1].")
@options.effort
@options.any_start
@click.option(
    "--rewards", is_flag=True, help="Also say whether the core tests' predictions give the expected rewards."
)
@click.option("--proof", metavar="FILE", help="Save the certificate; for several models, into this folder.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "latex", "csv", "dot"], case_sensitive=False),
    default="text",
    help="latex and csv give a table of the models, and dot a picture of the memories.",
)
@options.jobs
@options.full
@options.as_json
@reads_models
def analyze(
    read: ModelLoader,
    models: tuple[str, ...],
    proof: str | None,
    style: str,
    jobs: int,
    full: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find and certify ranks, core tests, memories and landmarks.

    Core tests are a smallest set of tests whose predictions fix all others, and their number is the rank. ε
    is the empty test. A memory is a way for a history to end, and has its own rank. A landmark is a memory of
    rank 1: after it, nothing earlier matters. Several models give one table.
    """
    from exactpsr.api.analyze import analyses_table

    form = _form(style, as_json, is_report_wanted=len(models) == 1 or full)
    if style in ("latex", "dot"):
        # A picture does not show the rewards, but a certificate would hold what was found of them.
        unused = ["full", "rewards"] if style == "dot" and proof is None else ["full"]
        options.refuse_given(unused, f"has no effect with --format {style}")
    proofs = outputs.proof_paths(proof, models)
    work = [_Job(read, model, path, settings, form, full) for model, path in zip(models, proofs, strict=True)]
    rows, status, file_names = [], 0, Counter(Path(model).name for model in models)
    for model, outcome in zip(models, in_order(work, models, jobs), strict=True):
        if isinstance(outcome, ExactPSRError):
            complain(outcome)
            status = max(status, outcome.exit_status)
            continue
        printed, notes = outcome
        show_notes(f"{model}: {note}" if len(models) > 1 else note for note in notes)
        if form == "json":
            show_json(printed | {"model": model})
        elif form == "row":
            # Files of one name are told apart by their paths.
            rows.append(printed | {"model": model} if file_names[Path(model).name] > 1 else printed)
        else:
            click.echo(printed)
    if rows:
        click.echo(analyses_table(rows, style))
    sys.exit(status)


def _form(style: str, as_json: bool, is_report_wanted: bool) -> str:
    """What to print of each model, as `_Job.form` names it."""
    if as_json and style != "text":
        raise InputError("give --json or --format, not both")
    if as_json:
        return "json"
    if style == "text" and is_report_wanted:
        return "report"
    return "dot" if style == "dot" else "row"


@click.command(epilog=options.example("landmarks cheese --length 2"))
@click.argument("model")
@click.option(
    "--length",
    type=click.IntRange(0),
    default=3,
    metavar="K",
    help="The longest ending to try, counting both actions and observations [3].",
)
@options.any_start
@options.proof
@options.full
@options.as_json
@reads_models
def landmarks(
    read: ModelLoader, model: str, proof: str | None, full: bool, as_json: bool, **settings: Any
) -> None:
    """List the endings of histories that fix every prediction.

    Such an ending, or suffix, is a landmark. One is listed only if no shorter ending of it is a landmark too.
    """
    outputs.check_proof_output(proof, [model])
    with showing_progress(model):
        found = exactpsr.landmarks(read(model), **settings)
        if proof is not None:
            exactpsr.save_certificate(found.certificate, proof)
    show_notes(found.system.notes)
    show(found, as_json, full)


@click.command(epilog=options.example("window lighthouse"))
@click.argument("model")
@click.option("--rewards", is_flag=True, help="The window must fix the expected rewards too.")
@click.option("--plot", metavar="FILE", help="Also draw what short windows lose (.png, .pdf or .svg).")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "dot"], case_sensitive=False),
    default="text",
    help="dot gives a picture of the predictive states.",
)
@options.proof
@options.full
@options.as_json
@reads_models
def window(
    read: ModelLoader,
    model: str,
    rewards: bool,
    plot: str | None,
    style: str,
    proof: str | None,
    full: bool,
    as_json: bool,
) -> None:
    """Find how many of the last steps must be remembered.

    A window suffices if nothing before it changes any prediction. The shortest is certified, or that there is
    none. Its length counts both actions and observations. Its number of observations is how many frames to
    stack, or a hidden Markov model's Markov order. The loss from using a shorter window is estimated.
    """
    if style == "dot":
        options.refuse_given(["full", "as_json"], "has no effect with --format dot")
    outputs.check_proof_output(proof, [model])
    with showing_progress(model):
        result = exactpsr.window(read(model), rewards=rewards, plot=plot)
        if proof is not None:
            exactpsr.save_certificate(result.certificate, proof)
    show_notes(result.system.notes)
    if style == "dot":
        click.echo(result.to_dot())
    else:
        show(result, as_json, full)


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
@options.as_json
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
