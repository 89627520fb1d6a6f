"""Long work says what it is doing here; the command line listens when it has a terminal."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def announce(activity: str) -> None:
    if tell := listener.get():
        tell(activity)
