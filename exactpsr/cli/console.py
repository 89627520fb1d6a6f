"""Printing: results go to standard output, and notes, errors and progress to standard error."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from exactpsr import progress

if TYPE_CHECKING:
    from exactpsr.api.records import Printable

# Work that ends sooner shows no progress, which would only flicker. After that it is redrawn this often.
_QUIET_SECONDS, _SECONDS_BETWEEN_UPDATES = 0.5, 0.1


def complain(error: object) -> None:
    _remark(f"error: {error}")


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        _remark(f"note: {note}")


def _remark(line: str) -> None:
    """Print to standard error. That may be closed or full, which must not change the exit status."""
    with suppress(OSError):
        click.echo(line, err=True)


def show_json(record: dict[str, Any]) -> None:
    """Print one line of JSON."""
    click.echo(json.dumps(record, ensure_ascii=False, allow_nan=False))


def show(result: Printable, as_json: bool, full: bool = False) -> None:
    """Print a result as JSON or as text. Unless `full`, long text is shortened."""
    if as_json:
        show_json(result.to_record())
    else:
        click.echo(result.to_text(full))


@contextmanager
def showing_progress(activity: str) -> Iterator[None]:
    """On a terminal, show `activity`, and what the work in this block announces, while it lasts.

    Quick work shows nothing, and never pays for importing Rich.
    """
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    activity = Path(activity).name  # a long path would leave no room for the news
    latest, done = activity, threading.Event()

    def listen(news: str) -> None:
        nonlocal latest
        latest = f"{activity}: {news}"

    def spin() -> None:
        """Keep a spinner and the latest news on the screen until the work is done. It runs in a thread."""
        if done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status(Text(activity)) as status:
            while not done.wait(_SECONDS_BETWEEN_UPDATES):
                status.update(Text(latest))

    spinner = threading.Thread(target=spin, daemon=True)
    token = progress.listener.set(listen)
    spinner.start()
    try:
        yield
    finally:
        done.set()
        spinner.join()
        progress.listener.reset(token)
