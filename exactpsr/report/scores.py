"""A score as text, HTML, JSON and a plot.

A score has two measures, the excess log loss and the mean squared error. Each is an `Estimate`: a mean over
all steps with its interval, and the same by the step's place in its episode.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from exactpsr.experiment.estimates import Estimate
from exactpsr.experiment.scoring import ScoreResult
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import shown
from exactpsr.report.drawing import BLUE, add_panel, as_label, new_figure, save_figure
from exactpsr.report.layout import NAME_WIDTH, WIDTH, Fact, clipped, counted, listed, table
from exactpsr.report.notebook import html_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The attributes of a score that hold its measures and its baselines, with their labels.
_MEASURES = {"excess_log_loss": "excess log loss (nats)", "mean_squared": "mean squared error"}
_BASELINES = {"no_memory": "best with no memory", "last_step": "best with the last step"}
# So many steps of the worst history fit on a line.
_SHOWN_STEPS = 8
# The room on a line for a distribution, beside its label.
_DISTRIBUTION_WIDTH = WIDTH - 20
# The points in a plotted curve, which are more than its panel has pixels.
_MOST_POINTS = 1_000


def score_lines(score: ScoreResult) -> list[str]:
    """A table of the scores, and under it the worst history and any faults."""
    return [_heading(score), "", *table(_rows(score), right=[1, 3]), "", *table(list(_findings(score)))]


def score_html(score: ScoreResult) -> str:
    """The tables of `score_lines` for a notebook, with the notes."""
    findings = [*_findings(score), *(("note", note) for note in score.notes)]
    return html_table(_heading(score), _rows(score), headed=True) + html_table("", findings)


def score_record(score: ScoreResult) -> dict[str, Any]:
    """The JSON record. An estimate's parts have keys of their own, such as "mean_squared_interval"."""
    record: dict[str, Any] = {
        key: getattr(score, key) for key in ("model", "steps", "episodes", "confidence")
    }
    for name in (*_MEASURES, "true_log_loss"):
        estimate: Estimate = getattr(score, name)
        record[name] = float(estimate)
        record |= {f"{name}_{part}": value for part, value in vars(estimate).items()}
    record |= {
        "finite_log_loss": score.finite_log_loss,
        **{name: getattr(score, name)._asdict() for name in _BASELINES},
        "worst": score.worst._asdict() | {"history": str(score.worst.history)},
        "faults": asdict(score.faults),
        "notes": score.notes,
    }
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
    """The table: both measures with their intervals, over all steps, at some, and for the baselines."""

    def cells(mean: float, low: float, high: float) -> list[str]:
        return [f"{mean:.3g}", f"{low:.3g} to {high:.3g}" if math.isfinite(high) else ""]

    loss, error, interval = score.excess_log_loss, score.mean_squared, _interval_label(score)
    rows = [
        ["", _MEASURES["excess_log_loss"], interval, _MEASURES["mean_squared"], interval],
        ["candidate", *cells(loss, *loss.interval), *cells(error, *error.interval)],
    ]
    # The steps shown are 1, 2, 10, 100 and so on, and the last.
    last = len(error.by_step)
    powers_of_ten = (10**power for power in range(len(str(last))))
    for step in sorted({min(2, last), *powers_of_ten, last}):
        at_step = [cells(each.by_step[step - 1], *each.by_step_interval[step - 1]) for each in (loss, error)]
        rows.append([f"  at step {step:,}", *at_step[0], *at_step[1]])
    for name, label in _BASELINES.items():
        baseline = getattr(score, name)
        rows.append([label, f"{baseline.excess_log_loss:.3g}", "", f"{baseline.mean_squared:.3g}", ""])
    return rows


def _interval_label(score: ScoreResult) -> str:
    return f"{100 * score.confidence:g}% interval"


def _findings(score: ScoreResult) -> Iterator[Fact]:
    """The rows under the table: the true log loss, the worst history, and each kind of fault that was met."""
    worst, faults = score.worst, score.faults
    yield "true log loss", f"{score.true_log_loss:.4g} nats for each step; the excess comes on top of that"
    recent, length = shown(worst.history.last(_SHOWN_STEPS)), len(worst.history)
    yield "worst history", f"… {recent} ({length:,} steps in all)" if length > _SHOWN_STEPS else recent
    yield "  action", f"{worst.action}, with an excess of {worst.excess_log_loss:.3g} nats"
    # The observations with the largest errors come first, since not all may fit.
    names = sorted(worst.true, key=lambda name: -abs(worst.true[name] - worst.predicted[name]))
    for label, chances in (("  true", worst.true), ("  predicted", worst.predicted)):
        texts = (f"{clipped(name, NAME_WIDTH)}: {chances[name]:.3g}" for name in names)
        yield label, listed(texts, len(names), _DISTRIBUTION_WIDTH)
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


def plot_score(score: ScoreResult, path: PathLike | None) -> Figure:
    """A panel for each measure against the step, written to `path` if there is one."""
    figure = new_figure(path, (8.06, 3.5))
    name = as_label(clipped(score.model, NAME_WIDTH))
    figure.suptitle(f"{name}: estimated from {counted(score.episodes, 'episode')}", fontweight="bold")
    for place, (measure, label) in enumerate(_MEASURES.items(), 1):
        estimate: Estimate = getattr(score, measure)
        axes, length = add_panel(figure, 1, 2, place), len(estimate.by_step)
        # Each point is the mean over a run of steps, and `firsts` has where the runs begin. Only long
        # episodes have runs of several steps, and those have no interval to draw.
        firsts = np.arange(0, length, math.ceil(length / _MOST_POINTS))
        means = np.add.reduceat(estimate.by_step, firsts) / np.diff(firsts, append=length)
        axes.plot(firsts + 1, means, ".-", color=BLUE, markersize=3, linewidth=1.3, label="candidate")
        if len(firsts) == length and score.episodes > 1:
            low, high = estimate.by_step_interval.T
            axes.fill_between(
                firsts + 1, low, high, color=BLUE, alpha=0.2, linewidth=0, label=_interval_label(score)
            )
        for (baseline, text), line in zip(_BASELINES.items(), ("--", ":"), strict=True):
            axes.axhline(getattr(getattr(score, baseline), measure), color="0.3", linestyle=line, label=text)
        if infinite := int(np.isinf(estimate.by_step).sum()):
            axes.set_title(f"infinite at {counted(infinite, 'step')}, not drawn", fontsize="medium")
        axes.set(xlabel="step", ylabel=label, xlim=(0, length + 1), ylim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    if path is not None:
        save_figure(figure, path)
    return figure
