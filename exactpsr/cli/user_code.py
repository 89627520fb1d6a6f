"""A user's own function, named on the command line as `FILE.py:NAME`."""

import functools
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from exactpsr.errors import ExactPSRError, InputError


def function_or_text(text: str | None) -> Any:
    """The function that `FILE.py:NAME` names, found by running that file. Any other text is returned."""
    file, _, name = (text or "").rpartition(":")
    if not file.endswith(".py"):
        if text and text.endswith(".py"):
            raise InputError(f"{text}: say which function is meant, as in {text}:predict")
        return text
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{file}: there is no such file")
    # As when Python runs a script, the file can import its neighbours.
    sys.path.insert(0, str(path.parent))
    function = _reporting_failures(runpy.run_path, file)(str(path)).get(name)
    if not callable(function):
        raise InputError(f"{file} defines no function called {name!r}")
    return _reporting_failures(function, file)


def _reporting_failures(function: Callable[..., Any], file: str) -> Callable[..., Any]:
    """The user's function, and any that it returns, with a failure turned into a message with its line."""

    @functools.wraps(function, updated=())
    def guarded(*arguments: Any) -> Any:
        try:
            result = function(*arguments)
        except ExactPSRError:
            raise
        # Ctrl-C raises `signals.Stopped`, so a `KeyboardInterrupt` here is of the function's own making.
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            frames = traceback.extract_tb(error.__traceback__)[1:]  # the first is this function's
            own = [frame for frame in frames if Path(frame.filename).name == Path(file).name]
            place = f"{file}, line {own[-1].lineno}" if own else file
            raise InputError(f"{place}: {type(error).__name__}: {error}") from error
        return _reporting_failures(result, file) if callable(result) else result

    return guarded
