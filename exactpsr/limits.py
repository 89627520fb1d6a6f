"""The sizes past which exactpsr refuses a job, and the advice that each refusal gives.

docs/reference/limits.md says what each limit counts. tests/test_limits.py follows the advice of each, and
fails if a refusal anywhere in the package has none.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from exactpsr.errors import LimitError


class Limit(int):
    """A size, with what to do about a job that is past it."""

    advice: str

    def __new__(cls, size: int, advice: str) -> Limit:
        limit = super().__new__(cls, size)
        limit.advice = advice
        return limit

    def __reduce__(self) -> tuple[type[Limit], tuple[int, str]]:
        """How to pickle it, for a worker process."""
        return Limit, (int(self), self.advice)


_FEWER_STATES = "use a model with fewer states"
_FEWER_STEP_KINDS = "use a model with fewer actions or observations"
_LOWER_RANK = "use a model of lower rank"

# Models
FILE_BYTES = Limit(512 * 2**20, "use a model with fewer non-zero entries or shorter numbers")
STATES = Limit(2_000_000, _FEWER_STATES)
ACTIONS = Limit(2_000, "use a model with fewer actions")
OBSERVATIONS = Limit(2_000_000, "use a model with fewer observations")
STEP_KINDS = Limit(100_000_000, _FEWER_STEP_KINDS)
TABLE_ENTRIES = Limit(20_000_000, "use a model with fewer states, actions or non-zero entries")
NUMBER_DIGITS = Limit(100_000, "use fewer digits")
POMDPX_VARIABLES = Limit(200, "merge some of the variables into one")
PARAMETERS = Limit(12, "write numbers in place of some of them")
EXPRESSION_DEPTH = Limit(100, "write it with fewer brackets and powers")
EXPRESSION_DEGREE = Limit(1_000, "use lower powers, or write numbers in place of parameters")
EXPRESSION_TERMS = Limit(20_000, "use lower powers, or write numbers in place of parameters")

# Exact results
BASIS_ENTRIES = Limit(200_000_000, _FEWER_STATES)
VECTOR_ENTRIES = Limit(700_000_000, _FEWER_STATES)
SEQUENCE_CHARACTERS = Limit(100_000_000, "--json gives them as a tree")
MEMORY_LENGTH = Limit(16, "ask for shorter ones")
MEMORIES = Limit(200_000, _FEWER_STEP_KINDS)
MEMORY_TESTS = Limit(2_000_000, _LOWER_RANK)
LANDMARK_SUFFIXES = Limit(100_000, _FEWER_STEP_KINDS)
WINDOW_ROWS = Limit(5_000_000, "landmarks --length lists the short suffixes that settle the state")
COEFFICIENTS = Limit(20_000_000, _LOWER_RANK)
COEFFICIENT_DIGITS = Limit(200_000_000, "use a model of lower rank or with shorter numbers")
STATE_SETS = Limit(20_000, _FEWER_STATES)
VALUE_UNKNOWNS = Limit(4_000_000, "use a policy with fewer nodes, or a model with fewer states")
COUPLED_UNKNOWNS = Limit(3_000, _FEWER_STATES)
SPARSE_TESTS = Limit(200_000, _FEWER_STEP_KINDS)
MATRIX_ENTRIES = Limit(1_000_000, "try a shorter length")
MATRIX_LENGTH = Limit(20, "try a shorter length")

# Floating-point models
FLOAT_DIMENSIONS = Limit(4_000, "use a model with fewer states or dimensions")
FLOAT_ENTRIES = Limit(2**27, "use a model with fewer dimensions, actions or observations")
FLOAT_STEP_KINDS = Limit(20_000, _FEWER_STEP_KINDS)
HORIZON = Limit(10_000, "ask for fewer steps")
DISTANCE_WORK = Limit(1_000_000_000, "shorten the horizon")
SPECTRUM_WORK = Limit(200_000_000_000, _FEWER_STATES)
STABLE_CORE_WORK = Limit(10_000_000_000, _LOWER_RANK)

# Learning
LOG_STEPS = Limit(50_000_000, "use fewer steps")
LEARNER_STEP_KINDS = Limit(10_000, "merge some of the actions or observations")
LEARNER_TABLE = Limit(5_000_000, _FEWER_STEP_KINDS)
EXACT_ORACLE_TABLE = Limit(2_000_000, _LOWER_RANK)
TRACKED_ENTRIES = Limit(100_000_000, "use fewer or shorter episodes")
CROSSCHECK_RUNS = Limit(10_000, "give fewer --steps or --seeds")
PLOTTED_MODELS = Limit(48, "plot fewer models at a time")

# Limits whose advice depends on the job, and is given where they are checked
LOG_NAMES = 1_000
OPTIMUM_WORK = 3_000_000
PREDICTIVE_STATES = 1_000
SYMBOLIC_WORK = 1_000_000_000

# Limits that change the form or the reach of an answer, and refuse nothing
BASIS_STEPS = 10_000_000
LEARNED_STATES = 128

# A size past this is a power that has run away, and its digits tell nobody anything.
_LARGEST_SIZE_SHOWN = 10**18


def require(size: int, limit: int, what: str, advice: str = "") -> None:
    """Refuse a job whose `size`, counted in `what`, is past `limit`.

    Give `advice` where the limit's own does not suit the job, or where `limit` is a plain number, such as a
    multiple of a `Limit`.
    """
    if size > limit:
        shown = f"{size:,}" if size < _LARGEST_SIZE_SHOWN else "too many"
        raise LimitError(f"{shown} {what}: the limit is {limit:,}", advice or getattr(limit, "advice", ""))


@contextmanager
def advising(advice: Callable[[], str]) -> Iterator[None]:
    """Put the advice of the job at hand before that of a refusal from below, where the job is not known.

    It is a function, since finding out which advice works can be costly. It returns "" if it has none.
    """
    try:
        yield
    except LimitError as error:
        ways = filter(None, [advice(), error.advice])
        raise LimitError(error.problem, ", or ".join(ways)) from None
