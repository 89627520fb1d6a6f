"""Several analyses side by side, as in Table 1 of James, Wolfe and Singh. Rows are their JSON records."""

from __future__ import annotations

import csv
import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from flint import fmpq

from exactpsr.builders.numbers.numerals import approximately
from exactpsr.report import latex
from exactpsr.report.latex import TEXT_WIDTH, Box
from exactpsr.report.layout import rank_list, table

Record = dict[str, Any]
_HEADINGS = {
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
_ROUNDING = ("rank_as_written", "rank_at_least", "bound", "horizon")
_FLUSH_LEFT = ("model", "memory_ranks")
_LONGEST_FRACTION, _LONGEST_CELL = 9, 24
# Widths in 8 pt type against those in 10 pt.
_SMALL_TYPE = 0.855
# A LaTeX column: its key, its heading's lines, and its cells.
_Column = tuple[str, list[Box], list[Box]]


def comparison(records: Sequence[Record], style: str) -> str:
    rows = [
        {"bound": "", "horizon": ""}
        | record
        | {
            "memory_ranks": sorted(memory["rank"] for memory in record["memories"]),
            "landmarks": sum(memory["landmark"] for memory in record["memories"]),
        }
        for record in records
    ]
    unused = () if any(row["bound"] for row in rows) else _ROUNDING
    keys = [key for key in _HEADINGS if key in rows[0] and key not in unused]
    cells = [[row[key] for key in keys] for row in rows]
    if style == "csv":
        return _csv(keys, cells)
    if style == "latex":
        return _latex(keys, cells)
    shown = [
        [rank_list(c) if isinstance(c, list) else _plain(key, c) for key, c in zip(keys, row, strict=True)]
        for row in cells
    ]
    right = [index for index, key in enumerate(keys) if key not in _FLUSH_LEFT]
    return "\n".join(table([[_HEADINGS[key] for key in keys], *shown], right=right))


def _plain(key: str, cell: Any) -> str:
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


def _latex(keys: list[str], cells: list[list[Any]]) -> str:
    """One table or, if even small type is too wide for the page, several that each repeat the names."""
    columns = [
        (key, _heading(key), [_latex_cell(key, row[index]) for row in cells])
        for index, key in enumerate(keys)
    ]

    def width(some: Sequence[_Column]) -> float:
        return sum(max(box.width for box in (*heading, *body)) for _, heading, body in some)

    if width(columns) + 12 * len(columns) <= TEXT_WIDTH:
        return rf"\noindent{_tabular(columns)}"
    parts = [columns[:1]]
    for column in columns[1:]:
        if _SMALL_TYPE * width([*parts[-1], column]) + 4 * (len(parts[-1]) + 1) > TEXT_WIDTH:
            parts.append(columns[:1])
        parts[-1].append(column)
    tables = "\n\\par\\medskip\n".join(rf"\noindent{_tabular(part)}" for part in parts if len(part) > 1)
    gap = min(6, *(int((TEXT_WIDTH - _SMALL_TYPE * width(part)) / len(part) / 2) for part in parts))
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{{gap}pt}}\n{tables}\\par}}"


def _heading(key: str) -> list[Box]:
    """Its three lines."""
    short = _HEADINGS[key].replace("parameters", "params").replace("landmarks", "land- marks")
    lines = short.replace("any-", "any- ").replace("exhaustive", "exhaus- tive").split()
    return [latex.text(line, "mbox") for line in [*[""] * (3 - len(lines)), *lines]]


def _latex_cell(key: str, cell: Any) -> Box:
    shown = rank_list(cell, "×") if isinstance(cell, list) else _plain(key, cell)
    lines = [latex.text(line, "mbox") for line in textwrap.wrap(shown, _LONGEST_CELL, break_on_hyphens=False)]
    if len(lines) < 2:
        return latex.joined(lines)
    stacked = r" \\ ".join(line.code for line in lines)
    return Box(
        rf"\begin{{array}}[t]{{@{{}}l@{{}}}} {stacked} \end{{array}}", max(line.width for line in lines)
    )


def _tabular(columns: Sequence[_Column]) -> str:
    def rows(part: Iterable[Sequence[Box]]) -> list[str]:
        return [
            " & ".join(box.code and f"${box.code}$" for box in row) + r" \\"
            for row in zip(*part, strict=True)
            if any(box.code for box in row)
        ]

    keys, headings, bodies = zip(*columns, strict=True)
    head = rf"\begin{{tabular}}{{{''.join('l' if key in _FLUSH_LEFT else 'r' for key in keys)}}}"
    return "\n".join(
        [head, r"\hline", *rows(headings), r"\hline", *rows(bodies), r"\hline", r"\end{tabular}"]
    )
