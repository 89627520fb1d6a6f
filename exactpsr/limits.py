"""The sizes past which exactpsr refuses a job. docs/limits.md lists them for users."""

from exactpsr.errors import LimitError

FILE_BYTES = 256 * 2**20
STATES = 100_000
ACTIONS = 2_000
OBSERVATIONS = 100_000
STEP_KINDS = 1_000_000
TABLE_ENTRIES = 20_000_000
NUMBER_DIGITS = 100_000
PARAMETERS = 12


def require(size: int, limit: int, what: str) -> None:
    """Refuse a job whose `size`, counted in `what`, is past `limit`."""
    if size > limit:
        shown = f"{size:,}" if size < 10**18 else "too many"
        raise LimitError(f"{shown} {what}: the limit is {limit:,}")
