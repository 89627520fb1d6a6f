"""A corner of the system-dynamics matrix as text and as JSON."""

from itertools import accumulate
from typing import Any

from exactpsr.model.alphabet import shown
from exactpsr.report.layout import WIDTH, brief, clipped, exact, table
from exactpsr.structure.dynamics_matrix import MatrixResult

# What fits a screen or two, unless everything is asked for.
_MOST_HISTORIES, _WIDEST_LINE = 100, 2 * WIDTH


def matrix_cells(corner: MatrixResult, histories: int, tests: int, full: bool = False) -> list[list[str]]:
    """The first rows and columns, under a row of tests and beside a column of histories."""
    width = None if full else WIDTH // 2
    heading = ["history \\ test", *(clipped(shown(test), width) for test in corner.tests[:tests])]
    body = (
        [clipped(shown(history), width), *(brief(value, full) for value in row[:tests])]
        for history, row in zip(corner.histories[:histories], corner.raw_entries, strict=False)
    )
    return [heading, *body]


def extent(corner: MatrixResult, cells: list[list[str]]) -> str:
    """How much of the matrix the cells show."""
    return (
        f"{len(cells) - 1:,} of {len(corner.histories):,} histories, "
        f"{len(cells[0]) - 1:,} of {len(corner.tests):,} tests"
    )


def matrix_lines(corner: MatrixResult, full: bool) -> list[str]:
    """The matrix as a table. Unless `full`, only the rows and columns that fit, and a line that says so."""
    histories, tests = len(corner.histories), len(corner.tests)
    if full:
        return table(matrix_cells(corner, histories, tests, full=True))
    # A line cannot hold more tests than characters.
    cells = matrix_cells(corner, _MOST_HISTORIES, tests=_WIDEST_LINE)
    column_ends = accumulate(max(map(len, column)) + len("  ") for column in zip(*cells, strict=True))
    # The histories and the first test are shown even if they do not fit.
    fitting = max(2, sum(end <= _WIDEST_LINE for end in column_ends))
    cells = [row[:fitting] for row in cells]
    if (len(cells), len(cells[0])) == (1 + histories, 1 + tests):
        return table(cells)
    return [*table(cells), f"… these are {extent(corner, cells)}; --full or --json gives them all"]


def matrix_record(corner: MatrixResult) -> dict[str, Any]:
    """The JSON record: the labels of the rows and of the columns, and the exact entries by row."""
    return {
        "histories": list(map(str, corner.histories)),
        "tests": list(map(str, corner.tests)),
        "matrix": [list(map(exact, row)) for row in corner.raw_entries],
    }
