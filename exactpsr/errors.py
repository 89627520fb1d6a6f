"""Every error that exactpsr raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class ExactPSRError(Exception):
    """The base class. Its message is complete enough to show to a user."""

    exit_status = 2


class InputError(ExactPSRError, ValueError):
    """An argument or a file is wrong."""


class ModelError(InputError):
    """A model is malformed, or of a kind that the question does not apply to."""


class SequenceError(InputError):
    """A test, history or memory cannot be read."""


class ImpossibleHistoryError(InputError):
    """A prediction was asked for at a history of probability zero."""


class LimitError(ExactPSRError):
    """The job is larger than one of the limits in `exactpsr.limits`."""

    exit_status = 3


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a place, such as a file or a line, before the message of any error met while reading a model."""
    try:
        yield
    except ExactPSRError as error:
        separator = ", " if str(error).startswith("line ") else ": "
        kind = LimitError if isinstance(error, LimitError) else ModelError
        raise kind(f"{place}{separator}{error}") from None
