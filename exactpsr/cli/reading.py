"""The options that say how to read a model, which every command that takes one has."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

import click

import exactpsr
from exactpsr.cli.console import show_notes
from exactpsr.cli.options import refuse_given
from exactpsr.errors import InputError

# The names by which Click knows these options.
READING_OPTIONS = ("assignments", "observe_rewards", "literal", "row_tolerance")


@dataclass(frozen=True)
class ModelLoader:
    """Loads a model with the options that the user gave. Its fields are arguments of `exactpsr.load`."""

    literal: bool
    row_tolerance: str
    values: dict[str, str]
    observe_rewards: bool

    def __call__(self, source: str) -> exactpsr.System:
        return exactpsr.load(source, **asdict(self))

    def unless_floats(self, source: str) -> exactpsr.System | str:
        """The exact model, with its notes shown. For a float model, the file's name as it is."""
        from exactpsr.api.load import is_float_file

        if is_float_file(source):
            refuse_given(READING_OPTIONS, f"says how to read an exact model, but {source} holds floats")
            return source
        system = self(source)
        show_notes(system.notes)
        return system

    def pair(self, model: str, candidate: str) -> tuple[exactpsr.System, Any, list[str]]:
        """An exact model, a candidate that may be in floats, and the notes from reading the two."""
        from exactpsr.api.candidates import load_pair

        system, other = load_pair(model, candidate, **asdict(self))
        return system, other, [*system.notes, *(f"candidate: {note}" for note in getattr(other, "notes", ()))]


def reads_models(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read a model. The command gets them as a ModelLoader, `read`."""

    @click.option(
        "--set",
        "assignments",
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
        assignments: tuple[str, ...], observe_rewards: bool, literal: bool, row_tolerance: str, **others: Any
    ) -> None:
        command(read=ModelLoader(literal, row_tolerance, _values(assignments), observe_rewards), **others)

    return with_reader


def _values(assignments: Iterable[str]) -> dict[str, str]:
    """The values of every --set, each of which may list several with commas."""
    values: dict[str, str] = {}
    for assignment in (part for listed in assignments for part in listed.split(",")):
        name, sign, value = (part.strip() for part in assignment.partition("="))
        if not (name and sign and value):
            raise InputError(f"--set takes NAME=VALUE, such as p=17/20, not {assignment!r}")
        if values.setdefault(name, value) != value:
            raise InputError(f"--set gives {name!r} two values")
    return values
