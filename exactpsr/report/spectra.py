"""A spectrum as text, as JSON and as a plot.

The *spectrum* is the singular values of the system-dynamics matrix, each as a proved interval. A value's
direction is *visible* in a log of so many steps if the value stands above the sampling noise.
"""

from typing import Any

import numpy as np

from exactpsr.compression.spectrum import SpectrumResult, sampling_noise
from exactpsr.formats.files import PathLike
from exactpsr.report.drawing import BLUE, RED, add_panel, as_label, new_figure, save_figure
from exactpsr.report.layout import clipped, counted, indented, table
from exactpsr.verification.bounds.figures import at_least, at_most

# The rows that fit a screen or two. A longer list has a gap before its last few values.
_MOST_ROWS, _LAST_VALUES = 40, 3
# The significant digits of an interval's ends, which are rounded outwards.
_DIGITS = 6
# The characters of a model's name and memory that fit over the plot.
_TITLE_WIDTH = 50
# The numbers of steps for which the visible directions are estimated.
_LOG_SIZES = (10**3, 10**4, 10**5, 10**6, 10**7, 10**8)


def spectrum_lines(spectrum: SpectrumResult, full: bool = False) -> list[str]:
    """The text report: the rank, the singular values' intervals, and how many a log could show."""
    values = spectrum.singular_values
    rows = [
        (
            f"{index:,}",
            _scientific(at_least(low, _DIGITS)) if low else "0",
            _scientific(at_most(high, _DIGITS)),
        )
        for index, (low, high) in enumerate(values, 1)
    ]
    if not full and len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS - _LAST_VALUES - 1 : -_LAST_VALUES] = [("…", "", "")]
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
    elif faint := sum(not low for low, _ in values):  # the intervals that reach down to 0
        lines.append(
            f"Floats cannot tell {counted(faint, 'value')} from 0, but the rank proves that none is 0."
        )
    visible = [(f"{steps:,}", f"{spectrum.visible(steps):,}") for steps in _LOG_SIZES]
    return [
        *lines,
        "How many stand above the sampling noise in a log of random actions (an estimate):",
        *indented(table([("steps", "directions"), *visible], right=(0, 1))),
    ]


def _scientific(decimal: str) -> str:
    """A decimal of up to `_DIGITS` significant digits in a form that lines up, as in 2.50000e-01."""
    return f"{float(decimal):.{_DIGITS - 1}e}"


def spectrum_record(spectrum: SpectrumResult) -> dict[str, Any]:
    """The JSON record: the spectrum's own fields, and the estimates."""
    estimates = [{"steps": steps, "directions": spectrum.visible(steps)} for steps in _LOG_SIZES]
    return vars(spectrum) | {"estimated_visible": estimates}


def plot_spectrum(spectrum: SpectrumResult, path: PathLike) -> None:
    """Draw the singular values, and the level of the sampling noise in logs of three sizes."""
    figure = new_figure(path, (6.4, 4.2))
    title = f"{as_label(clipped(_subject(spectrum), _TITLE_WIDTH))}, length {spectrum.length}"
    axes = add_panel(figure, title=title, yscale="log", xlabel="position", ylabel="singular value")
    lows, highs = np.array(spectrum.singular_values).T
    # A value whose interval reaches 0 is known only by its upper end.
    positions, known = np.arange(len(lows)) + 1, lows > 0
    axes.plot(positions[known], highs[known], "o", color=BLUE, markersize=3.5, label="proved value")
    axes.vlines(positions[known], lows[known], highs[known], color=BLUE, linewidth=1)
    if not known.all():
        axes.plot(positions[~known], highs[~known], "v", color="0.5", markersize=3.5, label="at most this")
    for steps, style in zip(_LOG_SIZES[1::2], (":", "--", "-."), strict=True):
        label = f"noise in {steps:,} steps (estimate)"
        axes.axhline(sampling_noise(spectrum, steps), color=RED, linestyle=style, linewidth=1, label=label)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    save_figure(figure, path)


def _subject(spectrum: SpectrumResult) -> str:
    """What it is the spectrum of, such as "cheese at the memory N"."""
    return spectrum.model + ("" if spectrum.memory is None else f" at the memory {spectrum.memory}")
