"""Running independent pieces of work, here or in other processes."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from exactpsr.cli.console import showing_progress
from exactpsr.errors import LimitError

Result = TypeVar("Result")


def in_order(work: Sequence[Callable[[], Result]], labels: Sequence[str], jobs: int) -> Iterator[Result]:
    """Each result as soon as those before it are done."""
    if jobs == 1 or len(work) == 1:
        yield from _waiting(work, labels)
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # The processes already fill the cores, and BLAS reads this as each of them starts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    pool = ProcessPoolExecutor(
        min(jobs, len(work)),
        multiprocessing.get_context("spawn"),
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    try:
        yield from _waiting([pool.submit(piece).result for piece in work], labels)
    except BaseException as error:
        for process in multiprocessing.active_children():
            process.terminate()
        if isinstance(error, BrokenExecutor):
            raise LimitError(
                "a worker process was killed, probably for lack of memory: try fewer --jobs"
            ) from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _waiting(work: Sequence[Callable[[], Result]], labels: Sequence[str]) -> Iterator[Result]:
    for piece, label in zip(work, labels, strict=True):
        with showing_progress(label):
            result = piece()
        yield result
