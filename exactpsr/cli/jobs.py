"""Running independent pieces of work, here or in other processes."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from exactpsr import signals
from exactpsr.cli.console import showing_progress
from exactpsr.errors import LimitError

Result = TypeVar("Result")
# How long a worker that is told to stop may take to remove a half-written file, before it is killed.
_SECONDS_TO_CLEAN_UP = 0.5


def in_order(work: Sequence[Callable[[], Result]], labels: Sequence[str], jobs: int) -> Iterator[Result]:
    """The result of each piece of work, in order, from up to `jobs` processes. `labels` name the pieces."""
    if jobs == 1 or len(work) == 1:
        yield from _with_progress(work, labels)
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # The processes already fill the cores, and BLAS reads this as each of them starts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    pool = ProcessPoolExecutor(min(jobs, len(work)), multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield from _with_progress([pool.submit(_work_on, piece).result for piece in work], labels)
    except BaseException as error:  # the pool alone would wait for work that is under way
        workers = multiprocessing.active_children()
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join(_SECONDS_TO_CLEAN_UP)
            worker.kill()
        if isinstance(error, BrokenExecutor):
            raise LimitError("a worker process died", "if memory ran out, try fewer --jobs") from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    # Ctrl-C reaches every process of the terminal, but it is for the first one to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _work_on(piece: Callable[[], Result]) -> Result:
    """The piece's result, in a worker. If the worker is stopped, it first removes any half-written file."""
    signals.stop_cleanly()
    try:
        return piece()
    except signals.Stopped as stop:
        os._exit(stop.exit_status)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _with_progress(work: Sequence[Callable[[], Result]], labels: Sequence[str]) -> Iterator[Result]:
    """Call each piece in turn, and show its label while it runs."""
    for piece, label in zip(work, labels, strict=True):
        with showing_progress(label):
            result = piece()
        yield result
