"""The `exactpsr` program as a process: its streams, its signals and its exit status.

Left to Python, a failure of any kind would end with status 1, which here means "refuted".
"""

import io
import os
import sys
import traceback
from contextlib import suppress

from exactpsr import signals

# The exit status for a fault in the program itself: EX_SOFTWARE in sysexits.h.
_CRASHED = 70


def run() -> None:
    """Run the command line, and end the process."""
    # Results hold ε and users' names, which a narrower encoding cannot print.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    signals.stop_cleanly()
    try:
        from exactpsr.cli import main

        main()
    except signals.Stopped as stop:
        with suppress(OSError):
            print(f"error: {stop}", file=sys.stderr)
        sys.exit(stop.exit_status)
    except Exception:
        with suppress(OSError):
            traceback.print_exc()
            print("error: exactpsr itself failed, and there is no verdict", file=sys.stderr)
        sys.exit(_CRASHED)
    finally:
        _discard_unwritable_output()


def _discard_unwritable_output() -> None:
    """Send a stream that cannot be written, such as a closed pipe, to the null device.

    Python flushes the streams again at exit, and a failure there would replace the status.
    """
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


if __name__ == "__main__":
    run()
