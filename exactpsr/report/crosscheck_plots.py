"""The plot of some cross-checks, as in Figure 2 of James, Wolfe and Singh (2005).

A *cross-check* runs learners on samples from one model, and a *trial* is one learner with one sample size and
seed. The plot has a section for the errors and perhaps one for singular values, and each has a panel for
each model.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import cycle
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from exactpsr import limits
from exactpsr.errors import InputError
from exactpsr.experiment.crosscheck import CrosscheckResult
from exactpsr.formats.files import PathLike
from exactpsr.report.drawing import BLUE, RED, add_panel, as_label, new_figure, save_figure
from exactpsr.report.layout import NAME_WIDTH, clipped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import SubFigure

# The panels in a row, and the inches of each, which together fill the width of a screen.
_PANELS_IN_A_ROW, _PANEL_WIDTH, _PANEL_HEIGHT = 4, 3.1, 2.5
# The colours are Okabe and Ito's. The markers tell the learners apart in grey.
_STYLES: dict[str, dict[str, Any]] = {
    "psr": {"label": "PSR", "color": RED, "marker": "s"},
    "mpsr": {"label": "memory-PSR", "color": BLUE, "marker": "o", "markerfacecolor": "white"},
    "mpsr-landmarks": {"label": "with landmark resets", "color": "#009E73", "marker": "^", "linestyle": "--"},
    "default": {"label": "default learner", "color": "black", "marker": "D"},
}
# A user's own learners take these in turn.
_OWN_COLOURS, _OWN_MARKERS = ("#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933"), "vPX*h<>"
# Logarithmic axes cannot show 0, so smaller values are drawn at these.
_LEAST_ERROR, _LEAST_SINGULAR_VALUE = 1e-12, 1e-2
# The singular values that are shown past the rank, which are enough to see where the noise lies.
_VALUES_PAST_THE_RANK = 4


class _Section(NamedTuple):
    """One part of the plot: what draws each model's panel, and the texts around the panels."""

    draw: Callable[[Axes, CrosscheckResult], None]
    title: str
    x_label: str
    y_label: str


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
    limits.require(len(checks), limits.PLOTTED_MODELS, "models in one plot")
    trials = [trial for check in checks for trial in check.trials if trial.steps and trial.error is not None]
    if not trials:
        raise InputError("there is nothing to plot: no learner from samples was run")
    seeds = len({trial.seed for trial in trials})
    spread = f"median and range of {seeds} seeds" if seeds > 1 else "one seed"
    title = f"Error of one-step predictions ({spread})"
    sections = [_Section(_draw_errors, title, "steps sampled", "mean squared error")]
    if any(trial.singular_values for trial in trials):
        title = "Singular values in the PSR learner's last round (seed 0)"
        sections.append(_Section(_draw_singular_values, title, "position", "singular value / threshold"))

    rows, columns = math.ceil(len(checks) / _PANELS_IN_A_ROW), min(len(checks), _PANELS_IN_A_ROW)
    # A section's title and legend need the width of two panels, and an inch of height.
    figure = new_figure(path, (max(columns, 2) * _PANEL_WIDTH, len(sections) * (rows * _PANEL_HEIGHT + 1)))
    for area, section in zip(figure.subfigures(len(sections), squeeze=False).flat, sections, strict=True):
        _draw_section(area, section, checks, rows, columns)
    save_figure(figure, path)


def _draw_section(
    area: SubFigure, section: _Section, checks: Sequence[CrosscheckResult], rows: int, columns: int
) -> None:
    """A grid with a panel for each model, over one legend. Only the outer panels have their axes labelled."""
    area.suptitle(section.title, fontweight="bold")
    lines_by_label: dict[object, Any] = {}
    for index, check in enumerate(checks):
        x_label = section.x_label if index + columns >= len(checks) else ""
        y_label = section.y_label if index % columns == 0 else ""
        axes = add_panel(area, rows, columns, index + 1, yscale="log", xlabel=x_label, ylabel=y_label)
        axes.set_title(as_label(clipped(check.model, NAME_WIDTH)), fontsize="medium")
        section.draw(axes, check)
        lines_by_label |= {line.get_label(): line for line in axes.get_legend_handles_labels()[0]}
    legend_columns = 3 if columns < 3 else 7
    area.legend(
        handles=lines_by_label.values(), loc="outside lower center", ncols=legend_columns, frameon=False
    )


def _draw_errors(axes: Axes, check: CrosscheckResult) -> None:
    """Each learner's median error against the sample size, in a band from its least to its largest."""
    sizes = [trial.steps for trial in check.trials if trial.steps]
    axes.set(xscale="log", xlim=(min(sizes) / 1.4, max(sizes) * 1.4))
    own = dict.fromkeys(trial.learner for trial in check.trials if trial.own)
    styles = _STYLES | {
        name: {"label": as_label(clipped(name, NAME_WIDTH)), "color": colour, "marker": marker}
        for name, colour, marker in zip(own, cycle(_OWN_COLOURS), cycle(_OWN_MARKERS))
    }
    for learner, style in styles.items():
        errors: dict[int, list[float]] = {}  # by sample size, one for each seed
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

    trials = [trial for trial in check.trials if trial.steps and trial.seed == 0 and trial.singular_values]
    shown = max([check.rank, *(trial.rank or 0 for trial in trials)]) + _VALUES_PAST_THE_RANK
    # A larger sample is darker.
    for trial, shade in zip(trials, np.linspace(0.85, 0, len(trials)), strict=True):
        values = np.maximum(trial.singular_values[:shown], _LEAST_SINGULAR_VALUE)
        style: dict[str, Any] = {"color": colormaps["viridis"](shade), "markersize": 3, "linewidth": 1}
        axes.plot(np.arange(len(values)) + 1, values, "o-", label=f"{trial.steps:,} steps", **style)
    axes.axhline(1, color=RED, linestyle="--", linewidth=1.2, label="threshold")
    axes.axvspan(0.5, check.rank + 0.5, color="0.5", alpha=0.15, linewidth=0, label="up to the exact rank")
    axes.set_xlim(0.5, shown + 0.5)
    axes.locator_params("x", integer=True)
