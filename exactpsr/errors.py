"""Every error that exactpsr raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class ExactPSRError(Exception):
    """The base class. Its message is complete enough to show to a user.

    Attributes
    ----------
    exit_status : int
        The status with which the command line ends.

    Examples
    --------
    >>> import exactpsr
    >>> try:
    ...     exactpsr.load("nowhere")
    ... except exactpsr.ExactPSRError as error:
    ...     print(error.exit_status)
    2
    """

    exit_status: int = 2


class InputError(ExactPSRError, ValueError):
    """An argument or a file is wrong.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.analyze("tiger", memory=-1)
    Traceback (most recent call last):
    exactpsr.errors.InputError: a memory length is 0 or more, not -1
    """


class ModelError(InputError):
    """A model is malformed, or of a kind that the question does not apply to.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.System.from_arrays([[[0.5]]], [[[1]]])
    Traceback (most recent call last):
    exactpsr.errors.ModelError: ...
    """


class SequenceError(InputError):
    """A test, history or memory cannot be read.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.predict("tiger", "listen roar")
    Traceback (most recent call last):
    exactpsr.errors.SequenceError: ...
    """


class ImpossibleHistoryError(InputError):
    """A prediction was asked for at a history of probability zero.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.predict("float-reset", "reset 1", history="float 1")
    Traceback (most recent call last):
    exactpsr.errors.ImpossibleHistoryError: the history 'float 1' has probability 0: ...
    """


class LimitError(ExactPSRError):
    """The job is larger than one of the limits in `exactpsr.limits`.

    Its message is the `problem`, and then `advice` on what to do instead.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.analyze("tiger", memory=40)
    Traceback (most recent call last):
    exactpsr.errors.LimitError: 40 symbols in a memory: the limit is 16; ask for shorter ones
    """

    exit_status = 3

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem}; {advice}" if advice else problem)
        self.problem, self.advice = problem, advice


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a place, such as a file or a line, before the message of any error met while reading a model."""
    try:
        yield
    except ExactPSRError as error:
        separator = ", " if str(error).startswith("line ") else ": "
        if isinstance(error, LimitError):
            raise LimitError(f"{place}{separator}{error.problem}", error.advice) from None
        raise ModelError(f"{place}{separator}{error}") from None
