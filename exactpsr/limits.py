"""The sizes past which exactpsr refuses a job. docs/reference/limits.md lists them for users."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from exactpsr.errors import LimitError

FILE_BYTES = 512 * 2**20
STATES = 2_000_000
ACTIONS = 2_000
OBSERVATIONS = 2_000_000
STEP_KINDS = 100_000_000
TABLE_ENTRIES = 20_000_000
NUMBER_DIGITS = 100_000
PARAMETERS = 12
FLOAT_ENTRIES = 2**27
FLOAT_DIMENSIONS = 4_000
FLOAT_STEP_KINDS = 20_000
HORIZON = 10_000
DISTANCE_WORK = 1_000_000_000
SPECTRUM_WORK = 200_000_000_000
STABLE_CORE_WORK = 10_000_000_000
LOG_STEPS = 50_000_000
LOG_NAMES = 1_000
LEARNER_STEP_KINDS = 10_000
LEARNER_TABLE = 5_000_000
EXACT_ORACLE_TABLE = 2_000_000
LEARNED_STATES = 128
TRACKED_ENTRIES = 100_000_000
CROSSCHECK_RUNS = 10_000
PLOTTED_MODELS = 48
POMDPX_VARIABLES = 200
EXPRESSION_DEPTH = 100
EXPRESSION_DEGREE = 1_000
EXPRESSION_TERMS = 20_000
SYMBOLIC_WORK = 1_000_000_000
BASIS_ENTRIES = 200_000_000
VECTOR_ENTRIES = 700_000_000
BASIS_STEPS = 10_000_000
SEQUENCE_CHARACTERS = 100_000_000
MEMORY_LENGTH = 16
MEMORIES = 200_000
MEMORY_TESTS = 2_000_000
LANDMARK_SUFFIXES = 100_000
PREDICTIVE_STATES = 1_000
WINDOW_ROWS = 5_000_000
COEFFICIENTS = 20_000_000
COEFFICIENT_DIGITS = 200_000_000
MATRIX_ENTRIES = 1_000_000
MATRIX_LENGTH = 20
STATE_SETS = 20_000
OPTIMUM_WORK = 3_000_000
VALUE_UNKNOWNS = 4_000_000
COUPLED_UNKNOWNS = 3_000
SPARSE_TESTS = 200_000


def require(size: int, limit: int, what: str, advice: str = "") -> None:
    """Refuse a job whose `size`, counted in `what`, is past `limit`."""
    if size > limit:
        shown = f"{size:,}" if size < 10**18 else "too many"
        raise LimitError(f"{shown} {what}: the limit is {limit:,}{advice and f'; {advice}'}")


@contextmanager
def advising(advice: Callable[[], str]) -> Iterator[None]:
    """Add a way on to a refusal from below, where the job is not known. It is worked out only if needed."""
    try:
        yield
    except LimitError as error:
        if not (text := advice()):
            raise
        raise LimitError(f"{error}; {text}") from None
