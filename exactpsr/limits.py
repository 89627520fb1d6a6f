"""The sizes past which exactpsr refuses a job. docs/limits.md lists them for users."""

from exactpsr.errors import LimitError

FILE_BYTES = 256 * 2**20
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
LOG_STEPS = 50_000_000
LOG_NAMES = 1_000
LEARNER_STEP_KINDS = 10_000
LEARNER_TABLE = 5_000_000
EXACT_ORACLE_TABLE = 200_000
LEARNED_STATES = 128
TRACKED_ENTRIES = 100_000_000
CROSSCHECK_RUNS = 10_000
PLOTTED_MODELS = 48
POMDPX_VARIABLES = 200
EXPRESSION_DEPTH = 100
EXPRESSION_DEGREE = 1_000
EXPRESSION_TERMS = 20_000
SYMBOLIC_WORK = 1_000_000_000
RANK = 30_000
BASIS_ENTRIES = 200_000_000
BASIS_STEPS = 10_000_000
MEMORY_LENGTH = 16
MEMORIES = 20_000
MEMORY_TESTS = 1_000_000
LANDMARK_SUFFIXES = 100_000
COEFFICIENTS = 20_000_000
COEFFICIENT_DIGITS = 200_000_000
MATRIX_ENTRIES = 1_000_000
MATRIX_LENGTH = 20
SPARSE_TESTS = 200_000


def require(size: int, limit: int, what: str, advice: str = "") -> None:
    """Refuse a job whose `size`, counted in `what`, is past `limit`."""
    if size > limit:
        shown = f"{size:,}" if size < 10**18 else "too many"
        raise LimitError(f"{shown} {what}: the limit is {limit:,}{advice and f'; {advice}'}")
