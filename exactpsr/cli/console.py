"""What commands share: the options for reading a model, notes, errors and progress."""

from __future__ import annotations

import functools
import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import exactpsr
from exactpsr import progress
from exactpsr.errors import InputError

if TYPE_CHECKING:
    from exactpsr.api.records import Printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object per line.")
# Work that ends sooner shows no progress.
_QUIET_SECONDS = 0.5


@dataclass(frozen=True)
class ModelLoader:
    """Loads a model with the options that the user gave."""

    literal: bool
    row_tolerance: str
    values: dict[str, str]
    observe_rewards: bool

    def __call__(self, source: str) -> exactpsr.System:
        return exactpsr.load(source, **asdict(self))


def complain(error: object) -> None:
    _remark(f"error: {error}")


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        _remark(f"note: {note}")


def _remark(line: str) -> None:
    """Standard error may be closed or full, and that must change neither the result nor the status."""
    with suppress(OSError):
        click.echo(line, err=True)


def show_json(record: dict[str, Any]) -> None:
    click.echo(json.dumps(record, ensure_ascii=False, allow_nan=False))


def show(result: Printable, as_json: bool, full: bool = False) -> None:
    if as_json:
        show_json(result.to_record())
    else:
        click.echo(result.to_text(full))


def reads_models(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read a model. The command gets them as a ModelLoader, `read`."""

    @click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="NAME=VALUE",
        help="Give one of the model's symbols a value, as in p=17/20.",
    )
    @click.option("--observe-rewards", is_flag=True, help="Make the reward part of the observation.")
    @click.option(
        "--literal",
        is_flag=True,
        help="Take every digit as meant: 0.333333 is not 1/3, and no rank is put down to rounding.",
    )
    @click.option(
        "--row-tolerance",
        default="1e-4",
        metavar="X",
        help="Scale rows of probabilities whose sum is this near 1 [1e-4].",
    )
    @functools.wraps(command)
    def with_reader(
        settings: tuple[str, ...], observe_rewards: bool, literal: bool, row_tolerance: str, **others: Any
    ) -> None:
        command(read=ModelLoader(literal, row_tolerance, _values(settings), observe_rewards), **others)

    return with_reader


def _values(settings: Iterable[str]) -> dict[str, str]:
    """The values of every --set, each of which may list several with commas."""
    values: dict[str, str] = {}
    for setting in (part for listed in settings for part in listed.split(",")):
        name, sign, value = (part.strip() for part in setting.partition("="))
        if not (name and sign and value):
            raise InputError(f"--set takes NAME=VALUE, such as p=17/20, not {setting!r}")
        if values.setdefault(name, value) != value:
            raise InputError(f"--set gives {name!r} two values")
    return values


@contextmanager
def showing_progress(activity: str) -> Iterator[None]:
    """On a terminal, show what long work announces. Quick work shows nothing and never loads Rich."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    activity = Path(activity).name  # a long path would leave no room for the news
    latest, done = activity, threading.Event()

    def listen(news: str) -> None:
        nonlocal latest
        latest = f"{activity}: {news}"

    def spin() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status(Text(activity)) as status:
            while not done.wait(0.1):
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
