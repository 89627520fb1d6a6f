"""What all plots share. Matplotlib is an optional extra, so it is imported only once a figure is wanted."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, plain_suffix, writing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, FigureBase

_SUFFIXES = (".png", ".pdf", ".svg")
# Of a .png file. A row of four panels is then about as wide as a laptop's screen.
_DOTS_PER_INCH = 110
# Two of Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, RED = "#0072B2", "#D55E00"


def require_plottable(path: PathLike | None) -> None:
    """Refuse a plot if Matplotlib is missing, or cannot write this file. None stands for no file."""
    if find_spec("matplotlib") is None:
        raise InputError("plots need Matplotlib: install the extra with pip install '.[plot]' in a clone")
    if path is not None and plain_suffix(path) not in _SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in {', '.join(_SUFFIXES)}")


def new_figure(path: PathLike | None, inches: tuple[float, float]) -> Figure:
    """An empty figure of this width and height, which is to be saved to `path` if there is one."""
    require_plottable(path)
    from matplotlib.figure import Figure

    return Figure(figsize=inches, layout="constrained")


def add_panel(figure: FigureBase, *place: int, **settings: Any) -> Axes:
    """A new panel with a faint grid. The arguments are those of Matplotlib's `add_subplot`."""
    axes: Axes = figure.add_subplot(*place, **settings)
    axes.grid(color="0.92")
    return axes


def as_label(name: str) -> str:
    """A user's name for Matplotlib, which reads $ as mathematics and hides a label that begins with _."""
    return (" " if name.startswith("_") else "") + name.replace("$", r"\$")


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure in the format that its name ends in."""
    with writing(path) as file:
        figure.savefig(file, format=plain_suffix(path)[1:], dpi=_DOTS_PER_INCH)
