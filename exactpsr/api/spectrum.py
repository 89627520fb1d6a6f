"""`spectrum`: how strongly each dimension of a model shows in its predictions."""

from __future__ import annotations

from typing import Any

from exactpsr.api.load import load
from exactpsr.api.outputs import check_plot_output
from exactpsr.api.records import Printable, fields_of
from exactpsr.api.system import System
from exactpsr.compression.spectrum import SpectrumResult, proved_spectrum
from exactpsr.formats.files import PathLike
from exactpsr.model.memory import SchemeLike
from exactpsr.projection.scope import Scope
from exactpsr.report.spectra import plot_spectrum, spectrum_lines, spectrum_record


class Spectrum(Printable, SpectrumResult):
    """The singular values of a model's system-dynamics matrix, each in a proved interval.

    The matrix has a row for each history `h` and a column for each test `t` of up to `length` steps. Its
    entries are `Pr(h t) / actions ** ((len(h) + len(t)) / 2)`, so that sampling noise is even over them.

    Attributes
    ----------
    singular_values : list of (float, float)
        A proved `(low, high)` for each value, largest first. All values after these are exactly 0.
    rank : int
        The certified rank of the model as written, or of its memory.
    is_rounded : bool
        Whether the model's numbers are rounded, so that `analyze` may find a lower rank within rounding.
    length : int
        The most steps in a history or a test.
    shows_whole_rank : bool
        Whether the matrix is proved to have that rank, so that no value is 0 even if its `low` is.
    memory : str or None
        The memory whose histories are the rows, or None for all histories.
    model : str
        The model's name.

    Examples
    --------
    >>> import exactpsr
    >>> result = exactpsr.spectrum("network")
    >>> result.rank, result.visible(1_000_000)
    (7, 4)
    """

    def plot(self, path: PathLike) -> None:
        """Draw the values and the sampling noise.

        Parameters
        ----------
        path : path
            A `.png`, `.pdf` or `.svg` file.

        Examples
        --------
        >>> spectrum("tiger").plot("tiger.png")
        """
        plot_spectrum(self, path)

    def to_text(self, full: bool = False) -> str:
        return "\n".join(spectrum_lines(self, full))

    def to_record(self) -> dict[str, Any]:
        return spectrum_record(self)

    def __repr__(self) -> str:
        return f"<Spectrum of {self.model}: {len(self.singular_values)} values at length {self.length}>"


def spectrum(
    model: System | PathLike,
    length: int | None = None,
    *,
    at: str | None = None,
    memory: SchemeLike | None = None,
    plot: PathLike | None = None,
) -> Spectrum:
    """Prove an interval for each singular value of the system-dynamics matrix.

    A model is nearly of rank `k` if the values after the first `k` are small.

    Parameters
    ----------
    model : System or path
        A model without parameters, its file, or the name of a bundled one.
    length : int, optional
        The most steps in a history or a test. The default is 15, or more if the whole rank needs more.
    at : str, optional
        Count only the histories with this memory.
    memory : int, str or list, optional
        The memory scheme that `at` refers to, if the memory's name does not tell.
    plot : path, optional
        Also draw the values in this `.png`, `.pdf` or `.svg` file.

    Returns
    -------
    Spectrum

    Notes
    -----
    Value `k + 1` is the matrix's distance, in the spectral norm, from the nearest one of rank `k`. The matrix
    is weighted so that copying every action changes nothing. In a rounded model, a gap in the values shows
    where the rounding begins.

    Intervals are about 1e-13 wide for a few states, 1e-11 for a hundred and 1e-8 for a thousand. A smaller
    value has the lower end 0, but at the default length the certified rank proves that it is not 0. The work
    grows with the length, and with the cube of the number of states.

    Examples
    --------
    >>> [round(low, 4) for low, high in spectrum("tiger").singular_values]
    [2.0325, 0.1992]
    """
    check_plot_output(plot)
    result = Spectrum(**fields_of(proved_spectrum(Scope(load(model), memory=memory, at=at), length)))
    if plot is not None:
        result.plot(plot)
    return result
