"""How a model appears in the report of a failure: in a form from which it can be built again."""

from __future__ import annotations

from typing import Any

import numpy as np

from exactpsr.api.system import System
from exactpsr.errors import ModelError
from exactpsr.formats.cassandra.writer import pomdp_text
from exactpsr.formats.exact_json import json_text
from exactpsr.model.system import LinearSystem

# Some 200 lines. A longer model would bury the fault that is printed above it.
_MAX_CHARACTERS = 20_000


def model_as_file(system: LinearSystem, role: str = "model") -> str:
    """The text of a file that holds the system, between two marks. `role` says what the system is."""
    try:
        text, advice = pomdp_text(system), f"Save from here to the end mark as {role}.pomdp"
    except ModelError:
        # It is a PSR, or has a name such as `a:b`.
        text, advice = json_text(system), f"Save the lines between the marks as {role}.json"
    if len(text) > _MAX_CHARACTERS:
        return f"The {role} is {system!r}, too large to show: its save method writes it to a file"
    return f"# The {role}. {advice}.\n{text}# end of the {role}"


class DrawnSystem(System):
    """A system that Hypothesis prints as the call that builds it, so that a plain `assert` shows it too."""

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """Hypothesis calls this to print an example. Numbers are given as text, which keeps them exact."""
        arrays = self.to_arrays()
        given = {key: arrays[key] for key in ("T", "O", "start", "rewards", "discount")}
        numbers = {
            key: np.asarray(part).astype(str).tolist() for key, part in given.items() if part is not None
        }
        names = {key: list(arrays[key]) for key in ("states", "actions", "observations")}
        arguments = ", ".join(f"{key}={part!r}" for key, part in (numbers | names).items())
        printer.text(f"System.from_arrays({arguments})" if len(arguments) <= _MAX_CHARACTERS else repr(self))
