"""`FloatModel`: a linear model in floating point."""

from __future__ import annotations

from exactpsr.api.records import fields_of
from exactpsr.formats.files import PathLike
from exactpsr.model.floats import FloatSystem


class FloatModel(FloatSystem):
    """A linear model in floating point: learned, exported, or somebody else's.

    The probability of `a1 o1 … ak ok` is `initial @ operators[a1, o1] @ … @ operators[ak, ok] @ final`.
    `from_arrays`, `from_paper` and `load` check what they are given, and the constructor does not.

    Attributes
    ----------
    initial, final : array of shape (k,)
    operators : array of shape (actions, observations, k, k)
    actions, observations : tuple of str
        The names, in the order of the first two axes.
    memories : tuple of str
        The names of a memory-PSR's memories.
    memory_of : array of int, or None
        For each dimension, the index of its memory.
    core_tests : tuple of str
        The test that each dimension predicts, where the basis is one of core tests.
    rewards : array of shape (actions, k), or None
        `state @ rewards[a]` is the expected reward of the action `a`.
    discount : float or None

    Examples
    --------
    >>> FloatModel.from_arrays([1.0], [[[[0.25]], [[0.75]]]], [1.0], ["toss"], ["H", "T"]).predict("T T")
    0.5625
    """

    @staticmethod
    def load(path: PathLike) -> FloatModel:
        """Read a model that `save` or `numpy.savez` wrote.

        Parameters
        ----------
        path : path
            An `.npz` file with `initial`, `operators` and `final`, or with `M_ao`, `m_ao` and `initial`.

        Returns
        -------
        FloatModel

        Examples
        --------
        >>> import exactpsr
        >>> notes = exactpsr.export("tiger", "tiger.npz")
        >>> FloatModel.load("tiger.npz")
        <FloatModel: 2 dimensions, 3 actions, 2 observations>
        """
        from exactpsr.formats.npz import read_npz

        return FloatModel(**fields_of(read_npz(path)))

    def save(self, path: PathLike) -> None:
        """Write the model's arrays and names.

        Parameters
        ----------
        path : path
            The `.npz` file.

        Examples
        --------
        >>> FloatModel.from_arrays([1.0], [[[[0.25]], [[0.75]]]], [1.0]).save("coin.npz")
        """
        from exactpsr.formats.npz import write_npz

        write_npz(self, path)
