"""`FloatModel`: a linear model in floating point."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from exactpsr.api.records import fields_of
from exactpsr.formats.files import PathLike
from exactpsr.model.floats import FloatSystem

if TYPE_CHECKING:
    from exactpsr.api.log import LogLike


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

    def log_loss(
        self,
        log: LogLike,
        *,
        columns: str | Mapping[str, object] | None = None,
        sequences: bool = False,
        end_symbol: str | None = None,
    ) -> float:
        """The model's log loss on a log's observations, given its actions, in nats for each step.

        As in `score`, each prediction is cut off at 0 and scaled to sum to 1. So the loss is infinite if the
        model rules out a step that the log shows.

        Parameters
        ----------
        log : Log, path or anything that `Log.load` reads
            Its actions and observations are matched to the model's by name. If only one side has names, the
            other's numbers are positions.
        columns, sequences, end_symbol : optional
            How to read the log, as for `Log.load`.

        Returns
        -------
        float

        Examples
        --------
        >>> coin = FloatModel.from_arrays([1.0], [[[[0.5]], [[0.5]]]], [1.0], ["toss"], ["H", "T"])
        >>> round(coin.log_loss(["H", "T", "T"]), 4)
        0.6931
        """
        from exactpsr.api.log import log_of_model
        from exactpsr.experiment.episodes import in_alphabet
        from exactpsr.experiment.predictors import model_predictor
        from exactpsr.experiment.scoring import mean_log_loss

        recorded = log_of_model(self.alphabet, log, columns, sequences, end_symbol)
        runs = in_alphabet(self.alphabet, recorded, renumber=False)
        return mean_log_loss(model_predictor(self.alphabet, self), runs)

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
