"""`Log`: recorded episodes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import TypeAlias

from numpy.typing import ArrayLike

from exactpsr import limits
from exactpsr.api.records import fields_of
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError
from exactpsr.experiment.arguments import read_list
from exactpsr.formats.files import PathLike
from exactpsr.formats.logs.columns import read_choices
from exactpsr.formats.logs.files import read_log, write_log
from exactpsr.formats.logs.labels import LogLabels
from exactpsr.formats.logs.objects import read_object
from exactpsr.model.alphabet import Alphabet, clean_names, numbered
from exactpsr.model.logs import Episodes, with_end_symbol

DeclaredNames: TypeAlias = Iterable[object] | int
LogLike: TypeAlias = Episodes | PathLike | Iterable[object] | ArrayLike


class Log(Episodes):
    """A log: episodes of actions and observations, each from a reset. Its `len` is the number of steps.

    `simulate` makes one from a model, and `Log.load` from a file or from your own data.

    Attributes
    ----------
    alphabet : Alphabet
        The names, in its `actions` and `observations`.
    actions, observations : numpy.ndarray
        Positions among those names, as episodes × steps. Short episodes end in -1.
    letters : numpy.ndarray
        All steps in a row, each as `action * len(alphabet.observations) + observation`.
    lengths : numpy.ndarray
        The number of steps in each episode.
    starts : numpy.ndarray
        Where each episode begins in `letters`.
    first_observations : numpy.ndarray of str, or None
        What each episode showed before its first action, if the log has that and it varies.
    notes : tuple of str
        What had to be assumed to read the log.

    Examples
    --------
    >>> log = Log.load([[("go", "wall"), ("turn", "open")], [("go", "open")]])
    >>> log.alphabet.observations, log.observations.tolist()
    (('open', 'wall'), [[1, 0], [0, -1]])
    """

    @classmethod
    def load(
        cls,
        source: LogLike,
        *,
        columns: str | Mapping[str, object] | None = None,
        actions: DeclaredNames | None = None,
        observations: DeclaredNames | None = None,
        sequences: bool = False,
        end_symbol: str | None = None,
    ) -> Log:
        """Read a log in any form. Each step's observation is the one that follows its action.

        Parameters
        ----------
        source : path, data frame, list, array, tuple or Log
            A table with one step on each row, as a file, a data frame or a mapping of columns; a file with
            one sequence on each line; a list of episodes, each a list of observations or of
            `(action, observation)` pairs; an array of observations, episodes × steps; the tuple
            `(actions, observations)`; or hmmlearn's `(X, lengths)`.
        columns : str or mapping, optional
            The headings of a table's columns, as in `"episode=A,action=B,observation=C"`. The other roles are
            `step`, `done`, `environment`, `autoreset`, `next_observation` and `previous_observation`.
            `episode=A+B`, or a list in a mapping, gives a role several columns, and no heading gives it none.
            Where there are no headings, give positions from 0.
        actions, observations : list of str, or int, optional
            The names in order, with any that the log never shows, or their count if they are numbered from 0.
            By default the log's own are sorted.
        sequences : bool
            Whether each line of the file, or item of the list, is only a sequence of observations.
        end_symbol : str, optional
            A name for one more observation, which is added at the end of every episode.

        Returns
        -------
        Log

        Notes
        -----
        Outside tables, integers that are not among the declared names are positions in them. These Python
        objects are read:

        - As a table: a data frame, a mapping of columns, a record array, a list of mappings or named tuples,
          or rows with `columns={"episode": 0, "action": 1, "observation": 2}`.
        - As episodes of steps: `[[("go", "wall"), ("turn", "open")], …]`, or an array of episodes × steps ×
          2.
        - As episodes of observations: `[["a", "b"], …]`, or an array of episodes × steps, in which a short
          episode ends in -1. With `sequences=True`, also `["a b a", "b"]`.
        - As one episode: `[("go", "wall"), …]` or `["a", "b", …]`.
        - `(actions, observations)`: one episode or several, in two lists or arrays of one shape. As in
          Minari, each episode's observations may begin with that of its reset.

        An array of two columns could as well be a table, and so could rows that begin with what look like
        episode numbers, or mix text and numbers. These need `columns` or `sequences=True`.
        docs/reference/logs.md describes tables and files.

        Examples
        --------
        >>> Log.load({"choice": ["L", "R"], "won": [1, 0]}, columns="action=choice,observation=won")
        <Log: 2 steps in 1 episodes>
        >>> Log.load([["a", "b"], []], end_symbol="end").lengths.tolist()
        [3, 1]
        """
        labels = LogLabels(_declared_names(actions, "action"), _declared_names(observations, "observation"))
        return cls(**fields_of(_read(source, labels, columns, sequences, end_symbol)))

    def save(self, path: PathLike) -> None:
        """Write the log as CSV, with the columns episode, action and observation.

        Parameters
        ----------
        path : str or path
            Where to write. A name that ends in `.gz` is compressed.

        Examples
        --------
        >>> Log.load(["a", "b"]).save("two-steps.csv")
        >>> Log.load("two-steps.csv").alphabet.observations
        ('a', 'b')
        """
        write_log(self, path)


def log_of_model(
    alphabet: Alphabet,
    source: LogLike,
    columns: str | Mapping[str, object] | None = None,
    sequences: bool = False,
    end_symbol: str | None = None,
) -> Episodes:
    """Read a log that came from a model with this `alphabet`. The options are those of `Log.load`.

    A log may have only so many different names, which catches a column of measured numbers that was taken
    for the observations. A model may truly have more, so the limit is raised by the count of its own.
    """
    most_names = limits.LOG_NAMES + len(alphabet.actions) + len(alphabet.observations)
    return _read(source, LogLabels(most_names=most_names), columns, sequences, end_symbol)


def _read(
    source: LogLike,
    labels: LogLabels,
    columns: str | Mapping[str, object] | None,
    sequences: bool,
    end_symbol: str | None,
) -> Episodes:
    """The episodes in any kind of source. Empty ones are left out, unless they get an `end_symbol`."""
    choices = read_choices(columns)
    if isinstance(source, str | os.PathLike):
        log = read_log(source, choices, labels, sequences)
    elif not isinstance(source, Episodes):
        log = read_object(source, choices, labels, sequences)
    elif choices or sequences or labels.actions.declared or labels.observations.declared:
        raise InputError("a Log already has its actions and observations, and has no columns to name")
    else:
        log = source
    if end_symbol is not None:
        log = with_end_symbol(log, end_symbol)
    elif empty := int((log.lengths == 0).sum()):
        note = f"{empty:,} empty episodes are left out; to learn where episodes end, give --end-symbol"
        log = replace(log, lengths=log.lengths[log.lengths > 0], notes=(*log.notes, note))
    if not len(log):
        raise InputError("the log has no steps")
    return log


def _declared_names(names: DeclaredNames | None, kind: str) -> tuple[str, ...] | None:
    """The names in a list or in text with commas, or as many numbers as a count says."""
    if names is None:
        return None
    if isinstance(names, Integral) or (isinstance(names, str) and names.strip().isdecimal()):
        count = whole_number(names, f"the number of {kind}s")
        limits.require(count, limits.OBSERVATIONS, f"{kind}s", "declare fewer")
        return numbered(count)
    return clean_names(read_list(names), kind)
