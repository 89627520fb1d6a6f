"""A spectrum as text, as JSON and as a plot."""

from __future__ import annotations

from typing import Any

import numpy as np

from exactpsr.compression.spectrum import SpectrumResult, sampling_noise
from exactpsr.formats.files import PathLike
from exactpsr.report.layout import clipped, counted, indented, table
from exactpsr.report.plots import require_plottable, save_figure
from exactpsr.verification.bounds.figures import at_least, at_most

# A longer list shows its first values and its last three, unless it is asked for all.
_MOST_VALUES = 40
# The numbers of steps for which the visible directions are estimated.
_LOG_SIZES = (10**3, 10**4, 10**5, 10**6, 10**7, 10**8)


def spectrum_lines(spectrum: SpectrumResult, full: bool = False) -> list[str]:
    values = spectrum.singular_values
    rows = [
        (f"{index:,}", f"{float(at_least(low, 6)):.5e}" if low else "0", f"{float(at_most(high, 6)):.5e}")
        for index, (low, high) in enumerate(values, 1)
    ]
    if not full and len(rows) > _MOST_VALUES:
        rows[_MOST_VALUES - 4 : -3] = [("…", "", "")]
    as_written = " as written" if spectrum.is_rounded else ""
    lines = [
        f"{_subject(spectrum)}: rank {spectrum.rank:,}{as_written} (certified)",
        f"Singular values for histories and tests of up to {counted(spectrum.length, 'step')} (proved):",
        *indented(table([("", "at least", "at most"), *rows], right=(0,))),
    ]
    if spectrum.is_rounded:
        lines.append("The model's numbers are rounded: 'exactpsr analyze' looks for the rank that was meant.")
    if not spectrum.shows_whole_rank:
        lines.append("This length may not show the whole rank; the default does.")
    elif faint := sum(not low for low, _ in values):
        lines.append(
            f"Floats cannot tell {counted(faint, 'value')} from 0, but the rank proves that none is 0."
        )
    visible = [(f"{steps:,}", f"{spectrum.visible(steps):,}") for steps in _LOG_SIZES]
    return [
        *lines,
        "How many stand above the sampling noise in a log of random actions (an estimate):",
        *indented(table([("steps", "directions"), *visible], right=(0, 1))),
    ]


def spectrum_record(spectrum: SpectrumResult) -> dict[str, Any]:
    estimates = [{"steps": steps, "directions": spectrum.visible(steps)} for steps in _LOG_SIZES]
    return vars(spectrum) | {"estimated_visible": estimates}


def plot_spectrum(spectrum: SpectrumResult, path: PathLike) -> None:
    require_plottable(path, 1)
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.add_subplot(yscale="log", xlabel="position", ylabel="singular value")
    # A file's name is not a formula.
    axes.set_title(f"{clipped(_subject(spectrum), 50)}, length {spectrum.length}", parse_math=False)
    lows, highs = np.array(spectrum.singular_values).T
    positions, known = np.arange(len(lows)) + 1, lows > 0
    axes.plot(positions[known], highs[known], "o", color="#0072B2", markersize=3.5, label="proved value")
    axes.vlines(positions[known], lows[known], highs[known], color="#0072B2", linewidth=1)
    if not known.all():
        axes.plot(positions[~known], highs[~known], "v", color="0.5", markersize=3.5, label="at most this")
    for steps, style in zip(_LOG_SIZES[1::2], (":", "--", "-."), strict=True):
        label = f"noise in {steps:,} steps (estimate)"
        axes.axhline(
            sampling_noise(spectrum, steps), color="#D55E00", linestyle=style, linewidth=1, label=label
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(color="0.92")
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    save_figure(figure, path)


def _subject(spectrum: SpectrumResult) -> str:
    return spectrum.model + ("" if spectrum.memory is None else f" at the memory {spectrum.memory}")
