"""A score as text, HTML and a JSON record."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from exactpsr.experiment.estimates import Estimate
from exactpsr.experiment.scoring import ScoreResult
from exactpsr.model.alphabet import shown
from exactpsr.report.layout import WIDTH, clipped, counted, listed, table
from exactpsr.report.notebook import html_table

BASELINES = {"no_memory": "best with no memory", "last_step": "best with the last step"}
# So many steps of the worst history fit on a line.
_SHOWN_STEPS = 8


def score_lines(score: ScoreResult) -> list[str]:
    """A table of the scores, and under it the worst history and any faults."""
    return [_heading(score), "", *table(_rows(score), right=[1, 3]), "", *table(list(_findings(score)))]


def score_html(score: ScoreResult) -> str:
    """The same for a notebook, with the notes."""
    findings = [*_findings(score), *(("note", note) for note in score.notes)]
    return html_table(_heading(score), _rows(score), headed=True) + html_table("", findings)


def score_record(score: ScoreResult) -> dict[str, Any]:
    """Every figure."""
    record: dict[str, Any] = {
        key: getattr(score, key) for key in ("model", "steps", "episodes", "confidence")
    }
    for name in ("excess_log_loss", "mean_squared", "true_log_loss"):
        estimate: Estimate = getattr(score, name)
        record[name] = float(estimate)
        record |= {f"{name}_{part}": value for part, value in vars(estimate).items()}
    record["finite_log_loss"] = score.finite_log_loss
    record |= {name: getattr(score, name)._asdict() for name in BASELINES}
    record["worst"] = score.worst._asdict() | {"history": str(score.worst.history)}
    record |= {"faults": asdict(score.faults), "notes": score.notes}
    return {key: for_json(value) for key, value in record.items()}


def for_json(value: object) -> object:
    """JSON has no infinity or NaN, so those become the strings "inf", "-inf" and "nan"."""
    if isinstance(value, dict):
        return {key: for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(for_json, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _heading(score: ScoreResult) -> str:
    return (
        f"{score.model}: {counted(score.steps, 'step')} in {counted(score.episodes, 'episode')}. "
        "Estimated, not proved; the true predictor scores 0."
    )


def _rows(score: ScoreResult) -> list[list[str]]:
    def cells(mean: float, low: float, high: float) -> list[str]:
        return [f"{mean:.3g}", f"{low:.3g} to {high:.3g}" if math.isfinite(high) else ""]

    estimates, interval = (score.excess_log_loss, score.mean_squared), f"{100 * score.confidence:g}% interval"
    rows = [
        ["", "excess log loss (nats)", interval, "mean squared error", interval],
        ["candidate", *(cell for each in estimates for cell in cells(each, *each.interval))],
    ]
    last = len(score.mean_squared.by_step)
    for step in sorted({1, min(2, last), *(10**power for power in range(len(str(last)))), last}):
        parts = (cells(each.by_step[step - 1], *each.by_step_interval[step - 1]) for each in estimates)
        rows.append([f"  at step {step:,}", *(cell for part in parts for cell in part)])
    for name, label in BASELINES.items():
        loss, error = getattr(score, name)
        rows.append([label, f"{loss:.3g}", "", f"{error:.3g}", ""])
    return rows


def _findings(score: ScoreResult) -> Iterator[tuple[str, str]]:
    worst, faults = score.worst, score.faults
    yield "true log loss", f"{score.true_log_loss:.4g} nats for each step; the excess comes on top of that"
    recent, length = shown(worst.history.last(_SHOWN_STEPS)), len(worst.history)
    yield "worst history", f"… {recent} ({length:,} steps in all)" if length > _SHOWN_STEPS else recent
    yield "  action", f"{worst.action}, with an excess of {worst.excess_log_loss:.3g} nats"
    names = sorted(worst.true, key=lambda name: -abs(worst.true[name] - worst.predicted[name]))
    for label, chances in (("  true", worst.true), ("  predicted", worst.predicted)):
        yield (
            label,
            listed((f"{clipped(name, 30)}: {chances[name]:.3g}" for name in names), len(names), WIDTH - 20),
        )
    if not faults:
        yield "faults", "none: no prediction was negative, wrongly zero or unnormalised"
    finite = "" if score.finite_log_loss is None else f"; the others' loss is {score.finite_log_loss:.3g}"
    for label, count, detail in (
        ("negative", faults.negative, f"down to {faults.lowest:.3g}"),
        ("zero", faults.zero, f"ruling out true probabilities up to {faults.largest_missed:.3g}{finite}"),
        ("unnormalised", faults.unnormalised, f"with sums up to {faults.largest_sum_error:.3g} from 1"),
        ("not finite", faults.not_finite, "for which both scores are infinite"),
    ):
        if count:
            yield label, f"{counted(count, 'prediction')}, {detail}"
