"""A model's precision as one line of text, which .json files hold as a value and .pomdp files as a comment.

The line is `exact`, or for example `6 digits; start 0 0; transitions 1/2000000 0 zeros; emissions 0 0`.
Each table has the absolute and then the relative error that its entries may have through rounding, and
`zeros` if its zeros may be rounded too. A file states this because its own fractions would look exact.
"""

import re

from flint import fmpq

from exactpsr.errors import ModelError
from exactpsr.model.precision import Precision, Uncertainty

_TABLES = ("start", "transitions", "emissions")
# A whole number or a fraction. 400 digits hold any double, and keep a damaged line cheap to read.
_SIZE = r"([0-9]{1,400}(?:/[1-9][0-9]{0,400})?)"
_LINE = re.compile(
    "([0-9]{1,3}) digits" + "".join(f"; {table} {_SIZE} {_SIZE}( zeros)?" for table in _TABLES)
)
_PRECISION_OPENING = "# exactpsr precision:"
PRECISION_COMMENT = re.compile(_PRECISION_OPENING.encode() + rb"([^\r\n]*)")


def precision_text(precision: Precision | None) -> str:
    """The line for a precision, where None means exact."""
    if precision is None:
        return "exact"
    tables = (
        f"{table} {absolute} {relative}{' zeros' * zeros}"
        for table, (absolute, relative, zeros) in zip(_TABLES, precision[:3], strict=True)
    )
    return "; ".join([f"{precision.digits} digits", *tables])


def precision_comment(precision: Precision | None) -> str:
    return f"{_PRECISION_OPENING} {precision_text(precision)}"


def read_precision(text: object) -> Precision | None:
    """The opposite of `precision_text`, for any value that a file may hold."""
    if text == "exact":
        return None
    match = _LINE.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        raise ModelError(f"the precision {text!r:.60} is not as exactpsr writes it: mend or remove it")
    # The first group is the digits, and each table has three more.
    start, transitions, emissions = (
        Uncertainty(fmpq(match[first]), fmpq(match[first + 1]), bool(match[first + 2])) for first in (2, 5, 8)
    )
    return Precision(start, transitions, emissions, int(match[1]))
