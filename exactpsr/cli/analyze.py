"""The commands analyze and landmarks."""

from __future__ import annotations

import os
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from exactpsr.cli import options
from exactpsr.cli.console import (
    Reader,
    complain,
    json_option,
    reads_models,
    show_json,
    show_notes,
    showing_progress,
)
from exactpsr.cli.jobs import in_order
from exactpsr.errors import ExactPSRError, InputError


@dataclass(frozen=True)
class _Job:
    read: Reader
    model: str
    proof: str | None
    settings: dict[str, Any]
    style: str
    full: bool

    def __call__(self) -> tuple[dict[str, Any], str] | ExactPSRError:
        """The JSON record and the text. An error is returned, so that it does not stop other models."""
        from exactpsr.api import analyze as analyzing
        from exactpsr.api.check import save_certificate
        from exactpsr.report.analyses import analysis_lines, analysis_record

        try:
            analysis = analyzing.analyze(self.read(self.model), **self.settings)
            if self.proof is not None:
                save_certificate(analysis.certificate, self.proof)
            text = "\n".join(analysis_lines(analysis, self.full)) if self.style == "single" else ""
            record = analysis_record(analysis, details=self.style == "json")
            return record, analysis.psr.to_dot() if self.style == "dot" else text
        except ExactPSRError as error:
            return error if Path(self.model).name in str(error) else type(error)(f"{self.model}: {error}")


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("--memory", default="1", metavar="K", help=f"{options.SCHEME_HELP} [1].")
@options.effort
@options.any_start
@click.option("--rewards", is_flag=True, help="Say whether the PSR can represent the expected reward.")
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
@json_option
@reads_models
def analyze(
    read: Reader,
    models: tuple[str, ...],
    proof: str | None,
    style: str,
    jobs: int,
    full: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find and certify ranks, core tests, memories and landmarks."""
    from exactpsr.report.comparison import comparison

    if as_json and style != "text":
        raise InputError("give --json or --format, not both")
    unshown = {"latex": ["full"], "dot": ["full"] if proof else ["full", "rewards"]}
    options.refuse_given(unshown.get(style, ()), f"has no effect with --format {style}")
    style = "json" if as_json else "single" if style == "text" and (len(models) == 1 or full) else style
    proofs = _proof_paths(proof, models)
    work = [
        _Job(read, model, path, settings, style, full) for model, path in zip(models, proofs, strict=True)
    ]
    records, status, names = [], 0, Counter(Path(model).name for model in models)
    for model, outcome in zip(models, in_order(work, models, jobs), strict=True):
        if isinstance(outcome, ExactPSRError):
            complain(outcome)
            status = max(status, outcome.exit_status)
            continue
        record, text = outcome
        show_notes(f"{model}: {note}" if len(models) > 1 else note for note in record["notes"])
        if as_json:
            show_json(record | {"model": model})
        elif text:
            click.echo(text)
        else:
            records.append(record | {"model": model} if names[Path(model).name] > 1 else record)
    if records:
        click.echo(comparison(records, style))
    sys.exit(status)


def _proof_paths(proof: str | None, models: tuple[str, ...]) -> list[str | None]:
    from exactpsr.formats.files import expanded

    if proof is None:
        return [None] * len(models)
    paths = [proof]
    if os.path.isdir(expanded(proof)):  # noqa: PTH112 - never raises
        paths = [str(Path(proof, f"{Path(model).name}.json")) for model in models]
    if len(set(paths)) < len(models):
        raise InputError(
            "with several models, --proof takes an existing folder, and their file names must differ"
        )
    for path in paths:
        options.protect(path, models)
    return list(paths)


@click.command()
@click.argument("model")
@click.option(
    "--length",
    type=click.IntRange(0),
    metavar="K",
    help="The longest suffix, in actions and observations [3].",
)
@options.any_start
@options.proof
@options.full
@json_option
@reads_models
def landmarks(
    read: Reader,
    model: str,
    length: int | None,
    any_start: bool,
    proof: str | None,
    full: bool,
    as_json: bool,
) -> None:
    """List the shortest suffixes that are landmarks."""
    from exactpsr.api import landmarks as finding
    from exactpsr.api.check import save_certificate
    from exactpsr.report.analyses import landmark_lines, landmarks_record

    options.protect(proof, [model])
    with showing_progress(model):
        found = finding.landmarks(
            read(model), finding.DEFAULT_LENGTH if length is None else length, any_start=any_start
        )
        if proof is not None:
            save_certificate(found.certificate, proof)
    show_notes(found.system.notes)
    if as_json:
        show_json(landmarks_record(found))
    else:
        click.echo("\n".join(landmark_lines(found, full)))
