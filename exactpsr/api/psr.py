"""`MemoryPSR`: an exact PSR or memory-PSR."""

from exactpsr.api._promotion import promote
from exactpsr.api.float_model import FloatModel
from exactpsr.api.system import System
from exactpsr.formats.files import PathLike, plain_suffix
from exactpsr.model.blocks import in_test_basis, rounded
from exactpsr.model.psr import PredictiveModel


class MemoryPSR(PredictiveModel):
    """An exact predictive state representation, with core tests of its own for each memory.

    Its state is a memory and the predictions of that memory's core tests. Where a method takes a `memory`,
    that is a memory's name; a plain PSR has one memory and needs none. Parameters can run to thousands of
    digits, so each is computed when it is first asked for.

    Attributes
    ----------
    system : System
        The model that it represents.
    scheme : Scheme
        How the end of a history names its memory.

    Examples
    --------
    >>> import exactpsr
    >>> psr = exactpsr.analyze("tiger", memory=0).psr
    >>> psr.update(psr.initial_state, "listen", "tiger-left").predictions.T
    Matrix([[1, 149/200]])
    """

    def to_system(self) -> System:
        """The same process as one linear system, in blocks, whose coordinates are the core tests."""
        return promote(in_test_basis(self), System)

    def to_floats(self) -> FloatModel:
        """Rounded to float64: in the basis of its core tests or of stable ones, if floats allow either."""
        from exactpsr.approximation.stable_core import suited_to_floats

        return promote(rounded(suited_to_floats(self)), FloatModel)

    def save(self, path: PathLike) -> tuple[str, ...]:
        """Write an exact `.json` or a float `.npz` file. Returns notes on what was written."""
        return save_psr(self, path)

    def to_dot(self) -> str:
        """A picture of the memories for Graphviz."""
        from exactpsr.report.graph import memory_dot

        return memory_dot(self)

    def _repr_svg_(self) -> str | None:
        from exactpsr.report.graph import memory_svg

        return memory_svg(self)


def save_psr(psr: PredictiveModel, path: PathLike, exact: bool = False) -> tuple[str, ...]:
    """Write the file that `path` names, and return notes on it."""
    from exactpsr.approximation.stable_core import suited_to_floats
    from exactpsr.formats.table import writer_for

    chosen = suited_to_floats(psr) if plain_suffix(path) == ".npz" else psr
    note = "the first core tests are too nearly dependent for floats, so the file's core_tests are others"
    return writer_for(path)(chosen, path, exact) + (() if chosen is psr else (note,))
