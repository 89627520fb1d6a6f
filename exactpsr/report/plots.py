"""Plots of a cross-check, as in Figure 2 of James, Wolfe and Singh (2005), and of a score."""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import cycle
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from exactpsr import limits
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, plain_suffix, writing
from exactpsr.report.layout import clipped, counted
from exactpsr.report.scores import BASELINES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from exactpsr.experiment.crosscheck import CrosscheckResult
    from exactpsr.experiment.scoring import ScoreResult

_PLOT_SUFFIXES = (".png", ".pdf", ".svg")
# The panels in a row, and the size of each, which together fill the width of a screen.
_PANELS_IN_A_ROW = 4
_PANEL_INCHES = (3.1, 2.5)
# Okabe and Ito's colours, which stay apart for colour-blind readers; the markers do so in grey.
_STYLES: dict[str, dict[str, Any]] = {
    "psr": {"label": "PSR", "color": "#D55E00", "marker": "s"},
    "mpsr": {"label": "memory-PSR", "color": "#0072B2", "marker": "o", "markerfacecolor": "white"},
    "mpsr-landmarks": {"label": "with landmark resets", "color": "#009E73", "marker": "^", "linestyle": "--"},
    "default": {"label": "default learner", "color": "black", "marker": "D"},
}
_OWN_COLOURS, _OWN_MARKERS = ("#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933"), "vPX*h<>"
# The points in a score's curve: more than a panel has pixels.
_MOST_POINTS = 1_000
_SCORES = {"excess_log_loss": "excess log loss (nats)", "mean_squared": "mean squared error"}
# Logarithmic axes cannot show 0, so smaller values are drawn at these.
_LEAST_ERROR = 1e-12
_LEAST_SINGULAR_VALUE = 1e-2


def require_plottable(path: PathLike | None, models: int = 1) -> None:
    """Refuse a plot that cannot be drawn, before the work that it would show."""
    if find_spec("matplotlib") is None:
        raise InputError("plots need Matplotlib: install the extra with pip install '.[plot]' in a clone")
    if path is not None and plain_suffix(path) not in _PLOT_SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in {', '.join(_PLOT_SUFFIXES)}")
    limits.require(models, limits.PLOTTED_MODELS, "models in one plot")


def plot_crosschecks(checks: CrosscheckResult | Sequence[CrosscheckResult], path: PathLike) -> None:
    """Draw each learner's error against the sample size, in a panel for each model.

    Where the paper's PSR learner ran, further panels show the singular values that it saw. It needs the
    `plot` extra.

    Parameters
    ----------
    checks : Crosscheck, or a list of them
        What `crosscheck` returned.
    path : path
        A `.png`, `.pdf` or `.svg` file to write.

    Notes
    -----
    Singular values under 0.01 are drawn at 0.01. A learner's rank never falls from one round to the next, so
    it can exceed the count of values above the last threshold.

    Examples
    --------
    >>> import exactpsr
    >>> check = exactpsr.crosscheck("tiger", [100, 1000], learners="psr", test_steps=100)
    >>> plot_crosschecks(check, "tiger.svg")
    """
    checks = checks if isinstance(checks, Sequence) else [checks]
    require_plottable(path, len(checks))
    from matplotlib.figure import Figure

    trials = [trial for check in checks for trial in check.trials if trial.steps and trial.error is not None]
    if not trials:
        raise InputError("there is nothing to plot: no learner from samples was run")
    seeds = len({trial.seed for trial in trials})
    spread = f"median and range of {seeds} seeds" if seeds > 1 else "one seed"
    parts = [
        (_draw_errors, f"Error of one-step predictions ({spread})", "steps sampled", "mean squared error")
    ]
    if any(trial.singular_values for trial in trials):
        title = "Singular values in the PSR learner's last round (seed 0)"
        parts.append((_draw_singular_values, title, "position", "singular value / threshold"))

    columns, rows = min(len(checks), _PANELS_IN_A_ROW), math.ceil(len(checks) / _PANELS_IN_A_ROW)
    size = max(columns, 2) * _PANEL_INCHES[0], len(parts) * (rows * _PANEL_INCHES[1] + 1)
    figure = Figure(figsize=size, layout="constrained")
    sections = figure.subfigures(len(parts), squeeze=False)[:, 0]
    for section, (draw, title, x_label, y_label) in zip(sections, parts, strict=True):
        section.suptitle(title, fontweight="bold")
        entries: dict[object, Any] = {}
        for index, check in enumerate(checks):
            axes = section.add_subplot(rows, columns, index + 1, yscale="log")
            # A file's name is not a formula.
            axes.set_title(clipped(check.model, 30), parse_math=False, fontsize="medium")
            axes.set_xlabel(x_label if index + columns >= len(checks) else "")
            axes.set_ylabel("" if index % columns else y_label)
            axes.grid(color="0.92")
            draw(axes, check)
            entries |= {line.get_label(): line for line in axes.get_legend_handles_labels()[0]}
        section.legend(
            handles=entries.values(), loc="outside lower center", ncols=3 if columns < 3 else 7, frameon=False
        )
    save_figure(figure, path)


def plot_score(score: ScoreResult, path: PathLike | None) -> Figure:
    """A panel for each score against the step, written to `path` if there is one."""
    require_plottable(path)
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2.6 * _PANEL_INCHES[0], 1.4 * _PANEL_INCHES[1]), layout="constrained")
    title = f"{_as_text(clipped(score.model, 30))}: estimated from {counted(score.episodes, 'episode')}"
    figure.suptitle(title, fontweight="bold")
    for axes, (name, label) in zip(figure.subplots(1, 2), _SCORES.items(), strict=True):
        estimate = getattr(score, name)
        # Neighbouring steps of a long episode are averaged, and then have no interval.
        firsts = np.arange(0, len(estimate.by_step), math.ceil(len(estimate.by_step) / _MOST_POINTS))
        means = np.add.reduceat(estimate.by_step, firsts) / np.diff(firsts, append=len(estimate.by_step))
        axes.plot(firsts + 1, means, ".-", color="#0072B2", markersize=3, linewidth=1.3, label="candidate")
        if len(firsts) == len(estimate.by_step) and score.episodes > 1:
            band = f"{100 * score.confidence:g}% interval"
            low, high = estimate.by_step_interval.T
            axes.fill_between(firsts + 1, low, high, color="#0072B2", alpha=0.2, linewidth=0, label=band)
        for (baseline, text), line in zip(BASELINES.items(), ("--", ":"), strict=True):
            axes.axhline(getattr(getattr(score, baseline), name), color="0.3", linestyle=line, label=text)
        if infinite := int(np.isinf(estimate.by_step).sum()):
            axes.set_title(f"infinite at {counted(infinite, 'step')}, not drawn", fontsize="medium")
        axes.set(xlabel="step", ylabel=label, xlim=(0, len(estimate.by_step) + 1), ylim=(0, None))
        axes.grid(color="0.92")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    if path is not None:
        save_figure(figure, path)
    return figure


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure in the format that its name ends in."""
    with writing(path) as file:
        figure.savefig(file, format=plain_suffix(path)[1:], dpi=110)


def _as_text(name: str) -> str:
    """A user's name for Matplotlib, which reads $ as mathematics and hides a label that begins with _."""
    return (" " if name.startswith("_") else "") + name.replace("$", r"\$")


def _draw_errors(axes: Axes, check: CrosscheckResult) -> None:
    """Each learner's median error against the sample size, in a band from its least to its largest."""
    sizes = [trial.steps for trial in check.trials if trial.steps]
    axes.set(xscale="log", xlim=(min(sizes) / 1.4, max(sizes) * 1.4))
    own = dict.fromkeys(trial.learner for trial in check.trials if trial.own)
    styles = _STYLES | {
        name: {"label": _as_text(clipped(name, 30)), "color": colour, "marker": marker}
        for name, colour, marker in zip(own, cycle(_OWN_COLOURS), cycle(_OWN_MARKERS))
    }
    for learner, style in styles.items():
        errors: dict[int, list[float]] = {}
        for trial in check.trials:
            if trial.learner == learner and trial.steps and trial.error is not None:
                errors.setdefault(trial.steps, []).append(max(trial.error, _LEAST_ERROR))
        if errors:
            low, middle, high = np.array([(min(each), median(each), max(each)) for each in errors.values()]).T
            axes.plot(list(errors), middle, markersize=4, linewidth=1.3, **style)
            axes.fill_between(list(errors), low, high, color=style["color"], alpha=0.15, linewidth=0)
            axes.vlines(list(errors), low, high, color=style["color"], alpha=0.4, linewidth=1)


def _draw_singular_values(axes: Axes, check: CrosscheckResult) -> None:
    """The singular values that the PSR learner saw at each sample size, as multiples of its threshold."""
    from matplotlib import colormaps
    from matplotlib.ticker import MaxNLocator

    trials = [trial for trial in check.trials if trial.steps and trial.seed == 0 and trial.singular_values]
    shown = max([check.rank, *(trial.rank or 0 for trial in trials)]) + 4
    for trial, shade in zip(trials, np.linspace(0.85, 0, len(trials)), strict=True):
        values = np.maximum(trial.singular_values[:shown], _LEAST_SINGULAR_VALUE)
        style: dict[str, Any] = {"color": colormaps["viridis"](shade), "markersize": 3, "linewidth": 1}
        axes.plot(np.arange(len(values)) + 1, values, "o-", label=f"{trial.steps:,} steps", **style)
    axes.axhline(1, color="#D55E00", linestyle="--", linewidth=1.2, label="threshold")
    axes.axvspan(0.5, check.rank + 0.5, color="0.5", alpha=0.15, linewidth=0, label="up to the exact rank")
    axes.set_xlim(0.5, shown + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
