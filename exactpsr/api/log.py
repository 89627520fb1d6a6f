"""`Log`: recorded episodes."""

from exactpsr.formats.files import PathLike
from exactpsr.model.logs import Episodes


class Log(Episodes):
    """Episodes of actions and observations, each from a reset."""

    def save(self, path: PathLike) -> None:
        """Write the log as CSV. Add `.gz` to compress."""
        from exactpsr.formats.logs import write_log

        write_log(self, path)
