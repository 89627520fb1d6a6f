"""Long work says what it is doing here; the command line listens when it has a terminal."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def announce(activity: str) -> None:
    """Say what is being done, as in "checking the certificate", to whoever is listening."""
    if tell := listener.get():
        tell(activity)
