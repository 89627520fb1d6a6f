"""Several analyses side by side, as in Table 1 of James, Wolfe and Singh. Rows are their JSON records."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from typing import Any

from exactpsr.report.latex import math_text
from exactpsr.report.layout import rank_list, table

Record = dict[str, Any]
_HEADINGS = {
    "model": "model",
    "states": "states",
    "rank": "rank",
    "any_start_rank": "any-start rank",
    "memory_ranks": "memory ranks",
    "landmarks": "landmarks",
    "psr_parameters": "PSR parameters",
    "mpsr_parameters": "mPSR parameters",
    "reward_rank": "reward rank",
    "reward_error": "reward error",
    "exhaustive": "exhaustive",
}


def comparison(records: Sequence[Record], style: str) -> str:
    rows = [
        record
        | {
            "memory_ranks": sorted(memory["rank"] for memory in record["memories"]),
            "landmarks": sum(memory["landmark"] for memory in record["memories"]),
        }
        for record in records
    ]
    keys = [key for key in _HEADINGS if key in rows[0]]
    cells = [[row[key] for key in keys] for row in rows]
    if style == "csv":
        return _csv(keys, cells)
    headings, left = [_HEADINGS[key] for key in keys], ("model", "memory_ranks")
    if style == "latex":
        return _latex(headings, cells, "".join("l" if key in left else "r" for key in keys))
    shown = [[rank_list(cell) if isinstance(cell, list) else _plain(cell) for cell in row] for row in cells]
    return "\n".join(table([headings, *shown], right=[i for i, key in enumerate(keys) if key not in left]))


def _plain(cell: Any) -> str:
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


def _latex(headings: list[str], cells: list[list[Any]], alignment: str) -> str:
    def shown(cell: Any) -> str:
        return rank_list(cell, r"$\times$") if isinstance(cell, list) else _plain(cell)

    rows = [
        " & ".join([f"${math_text(name, 'mbox')}$", *map(shown, others)]) + r" \\" for name, *others in cells
    ]
    upper, _, lower = zip(*(heading.rpartition(" ") for heading in headings), strict=True)
    titles = [" & ".join(line) + r" \\" for line in (upper, lower)]
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", *titles, r"\hline"]
    return "\n".join([*head, *rows, r"\hline", r"\end{tabular}"])
