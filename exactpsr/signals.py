"""How the command line stops when it is told to. The library alone never touches a signal."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stopped(BaseException):
    """A signal asked the process to end. On its way up, it clears half-written files and workers."""

    def __init__(self, number: int) -> None:
        super().__init__("interrupted" if number == signal.SIGINT else "terminated")
        self.exit_status = 128 + number


def stop_cleanly() -> None:
    """From now on, raise `Stopped` on each stopping signal that the process was not told to ignore."""
    for number in _STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


@contextmanager
def long_library_call() -> Iterator[None]:
    """Within this block, a stopping signal kills the process at once, and does not raise `Stopped`.

    Python runs no handler until a call into C returns, so Ctrl-C would wait for a long one. Nothing is
    cleaned up, so use this only while no file is half written.
    """
    handled = [number for number in _STOPPING if signal.getsignal(number) is _stop]
    for number in handled:
        signal.signal(number, signal.SIG_DFL)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, _stop)


def _stop(number: int, frame: FrameType | None) -> None:
    # A second signal must not cut the cleaning short.
    for each in _STOPPING:
        signal.signal(each, signal.SIG_IGN)
    raise Stopped(number)
