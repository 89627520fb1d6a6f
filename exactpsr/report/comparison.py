"""Several analyses side by side, as in Table 1 of James, Wolfe and Singh. Rows are their JSON records."""

from __future__ import annotations

import csv
import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from flint import fmpq

from exactpsr.builders.numbers.numerals import approximately
from exactpsr.report import latex
from exactpsr.report.layout import rank_list, table

_COLUMN_TITLES = {
    "model": "model",
    "states": "states",
    "rank": "rank",
    "rank_as_written": "rank as written",
    "rank_at_least": "rank at least",
    "bound": "distance bound",
    "horizon": "to horizon",
    "any_start_rank": "any-start rank",
    "memory_ranks": "memory ranks",
    "landmarks": "landmarks",
    "psr_parameters": "PSR parameters",
    "mpsr_parameters": "mPSR parameters",
    "reward_rank": "reward rank",
    "reward_error": "reward error",
    "exhaustive": "exhaustive",
}
# Shown only if some rank is within rounding.
_ROUNDING_KEYS = ("rank_as_written", "rank_at_least", "bound", "horizon")
_FLUSH_LEFT = ("model", "memory_ranks")
# In characters: a longer reward error is shown as a decimal, and a longer LaTeX cell takes several lines.
_LONGEST_FRACTION, _LONGEST_CELL = 9, 24
# In characters: the margins of a LaTeX column, and the width of a line in small type.
_MARGINS, _SMALL_TYPE_LINE_WIDTH = 3, 80


class _LatexColumn(NamedTuple):
    is_flush_left: bool
    # Each has three lines, of which the first may be empty.
    heading: list[str]
    cells: list[str]
    width: int


def comparison(records: Sequence[dict[str, Any]], form: str) -> str:
    """A table with a row for each record, as "text", "csv" or "latex"."""
    rows = [
        {"bound": "", "horizon": ""}
        | record
        | {
            "memory_ranks": sorted(memory["rank"] for memory in record["memories"]),
            "landmarks": sum(memory["landmark"] for memory in record["memories"]),
        }
        for record in records
    ]
    unused = () if any(row["bound"] for row in rows) else _ROUNDING_KEYS
    keys = [key for key in _COLUMN_TITLES if key in rows[0] and key not in unused]
    if form == "csv":
        return _csv(keys, [[row[key] for key in keys] for row in rows])
    if form == "latex":
        return _latex([_latex_column(key, [_plain(key, row[key], "×") for row in rows]) for key in keys])
    cells = [[_plain(key, row[key], " × ") for key in keys] for row in rows]
    right = [index for index, key in enumerate(keys) if key not in _FLUSH_LEFT]
    return "\n".join(table([[_COLUMN_TITLES[key] for key in keys], *cells], right=right))


def _plain(key: str, cell: Any, times: str) -> str:
    """A cell as text. `times` is the sign in a long list of ranks."""
    if isinstance(cell, list):
        return rank_list(cell, times)
    if key == "reward_error" and len(cell) > _LONGEST_FRACTION:
        return f"≈{approximately(fmpq(cell), 4)}"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def _csv(keys: list[str], cells: list[list[Any]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(keys)
    for name, *others in cells:
        # A spreadsheet would run a name that looks like a formula.
        text = f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
        writer.writerow(
            [text, *(",".join(map(str, cell)) if isinstance(cell, list) else cell for cell in others)]
        )
    return output.getvalue().removesuffix("\n")


def _latex(columns: list[_LatexColumn]) -> str:
    """One table or, if even small type is too wide for the page, several that each repeat the names."""
    if sum(column.width + _MARGINS for column in columns) <= latex.LINE_WIDTH:
        return _tabular(columns)
    names, *others = columns
    parts = [[names]]
    for column in others:
        # Small tables have narrow margins, of one character.
        if (
            len(parts[-1]) > 1
            and sum(each.width + 1 for each in [*parts[-1], column]) > _SMALL_TYPE_LINE_WIDTH
        ):
            parts.append([names])
        parts[-1].append(column)
    tables = "\n\\par\\medskip\n".join(map(_tabular, parts))
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{2pt}}\n{tables}\\par}}"


def _latex_column(key: str, cells: list[str]) -> _LatexColumn:
    short = _COLUMN_TITLES[key].replace("parameters", "params").replace("landmarks", "land- marks")
    words = short.replace("any-", "any- ").replace("exhaustive", "exhaus- tive").split()
    heading = [""] * (3 - len(words)) + list(map(latex.text, words))
    wrapped = [
        list(map(latex.text, textwrap.wrap(cell, _LONGEST_CELL, break_on_hyphens=False))) for cell in cells
    ]
    width = max(latex.width(line) for lines in [heading, *wrapped] for line in lines)
    return _LatexColumn(key in _FLUSH_LEFT, heading, list(map(_stacked, wrapped)), width)


def _stacked(lines: list[str]) -> str:
    if len(lines) < 2:
        return "".join(lines)
    return r"\begin{array}[t]{@{}l@{}} " + r" \\ ".join(lines) + r" \end{array}"


def _tabular(columns: Sequence[_LatexColumn]) -> str:
    def rows(part: Iterable[Sequence[str]]) -> list[str]:
        filled = filter(any, zip(*part, strict=True))
        return [" & ".join(code and f"${code}$" for code in row) + r" \\" for row in filled]

    alignment = "".join("l" if column.is_flush_left else "r" for column in columns)
    lines = [
        rf"\noindent\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        *rows(column.heading for column in columns),
        r"\hline",
        *rows(column.cells for column in columns),
        r"\hline",
        r"\end{tabular}",
    ]
    # A table is never shown in a notebook, and with this command it needs no amsmath.
    return "\n".join(lines).replace(r"\text{", r"\mbox{")
