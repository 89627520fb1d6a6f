"""Several analyses side by side, as in Table 1 of James, Wolfe and Singh (2005): in text, CSV or LaTeX."""

import csv
import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq

from exactpsr.builders.numbers.numerals import approximately
from exactpsr.report import latex
from exactpsr.report.layout import exact, rank_list, table
from exactpsr.rounding.analysis import RoundedAnalysis

# One model's cells, by the names that the columns have in CSV. They are plain values, so that a worker
# process can return them.
TableRow: TypeAlias = dict[str, Any]

# The titles in text and LaTeX. Any other is the column's name, with spaces for its underscores.
_TITLES = {
    "bound": "distance bound",
    "horizon": "to horizon",
    "any_start_rank": "any-start rank",
    "psr_parameters": "PSR parameters",
    "mpsr_parameters": "mPSR parameters",
}
# Long words of a title are cut or hyphenated in LaTeX, where each word gets a line, to keep columns narrow.
_NARROW_WORDS = {
    "parameters": "params",
    "landmarks": "land- marks",
    "any-start": "any- start",
    "exhaustive": "exhaus- tive",
}
# The most words that a title then has.
_TITLE_LINES = 3
# These columns are shown only if some model's rank is within rounding.
_ROUNDING_COLUMNS = ("rank_as_written", "rank_at_least", "bound", "horizon")
_FLUSH_LEFT = ("model", "memory_ranks")
# A reward error of more characters would widen its column, and is shown as a decimal of so many digits.
_LONGEST_FRACTION, _ERROR_DIGITS = 9, 4
# In LaTeX, a cell of more characters takes several lines. It is about a third of the page.
_LONGEST_CELL = 24
# In characters: the margins of a LaTeX column in normal and in small type, and a line in small type.
_MARGINS, _SMALL_MARGINS, _SMALL_LINE_WIDTH = 3, 1, 80


class _LatexColumn(NamedTuple):
    """The code of a column's cells, and about how many characters wide it prints."""

    is_flush_left: bool
    # Always `_TITLE_LINES` lines. A short title begins with empty ones, so that all end on the same row.
    title: list[str]
    cells: list[str]
    width: int


def table_row(analysis: RoundedAnalysis) -> TableRow:
    """What the table shows of one analysis, in the order of the columns."""
    row = {
        "model": analysis.system.name,
        "states": len(analysis.system.states),
        "rank": analysis.rank,
        "rank_as_written": analysis.rank_as_written,
        "rank_at_least": analysis.rank_at_least,
        "bound": "" if analysis.bound is None else analysis.bound,
        "horizon": "" if analysis.bound is None else analysis.horizon,
        "any_start_rank": analysis.any_start_rank,
        "memory_ranks": sorted(memory.rank for memory in analysis.memories),
        "landmarks": len(analysis.landmarks),
        "psr_parameters": analysis.psr_parameters,
        "mpsr_parameters": analysis.mpsr_parameters,
    }
    if analysis.reward_rank is not None:
        row |= {"reward_rank": analysis.reward_rank, "reward_error": exact(analysis.raw_reward_error)}
    return row | ({"exhaustive": analysis.search.exhaustive} if analysis.search else {})


def comparison(rows: Sequence[TableRow], form: str) -> str:
    """The table as "text", "csv" or "latex". The rows come from analyses with the same options."""
    is_any_rounded = any(row["bound"] for row in rows)
    columns = [name for name in rows[0] if is_any_rounded or name not in _ROUNDING_COLUMNS]
    if form == "csv":
        return _csv(columns, rows)
    if form == "latex":
        return _latex([_latex_column(name, rows) for name in columns])
    cells = [[_cell_text(name, row[name], times=" × ") for name in columns] for row in rows]
    right = [place for place, name in enumerate(columns) if name not in _FLUSH_LEFT]
    return "\n".join(table([list(map(_title, columns)), *cells], right=right))


def _title(column: str) -> str:
    return _TITLES.get(column, column.replace("_", " "))


def _cell_text(column: str, cell: Any, times: str) -> str:
    """A cell for people to read. `times` is the sign in a long list of ranks."""
    if column == "memory_ranks":
        return rank_list(cell, times)
    if column == "reward_error" and len(cell) > _LONGEST_FRACTION:
        return f"≈{approximately(fmpq(cell), _ERROR_DIGITS)}"
    if column == "exhaustive":
        return "yes" if cell else "no"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def _csv(columns: list[str], rows: Sequence[TableRow]) -> str:
    """The table for programs, in which nothing is shortened."""
    output = io.StringIO()
    writer = csv.DictWriter(output, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in rows:
        # Without an apostrophe, a spreadsheet would run a name that looks like a formula.
        guard = "'" if row["model"].lstrip().startswith(("=", "+", "-", "@")) else ""
        ranks = ",".join(map(str, row["memory_ranks"]))
        writer.writerow(row | {"model": guard + row["model"], "memory_ranks": ranks})
    return output.getvalue().removesuffix("\n")


def _latex(columns: list[_LatexColumn]) -> str:
    """One table if it fits the page. Otherwise tables in small type, which each repeat the models' names."""
    if sum(column.width + _MARGINS for column in columns) <= latex.LINE_WIDTH:
        return _tabular(columns)
    names, first, *others = columns
    tables = [[names, first]]
    for column in others:
        if sum(each.width + _SMALL_MARGINS for each in [*tables[-1], column]) > _SMALL_LINE_WIDTH:
            tables.append([names])
        tables[-1].append(column)
    code = "\n\\par\\medskip\n".join(map(_tabular, tables))
    return r"{\footnotesize\setlength{\tabcolsep}{2pt}" + "\n" + code + r"\par}"


def _latex_column(name: str, rows: Sequence[TableRow]) -> _LatexColumn:
    """One column, kept narrow: its title has a word on each line, and its long cells are wrapped."""
    words = [part for word in _title(name).split() for part in _NARROW_WORDS.get(word, word).split()]
    title = [""] * (_TITLE_LINES - len(words)) + list(map(latex.text, words))
    texts = (_cell_text(name, row[name], times="×") for row in rows)
    # The lines of each cell.
    cells = [
        list(map(latex.text, textwrap.wrap(text, _LONGEST_CELL, break_on_hyphens=False))) for text in texts
    ]
    width = max(latex.width(line) for lines in [title, *cells] for line in lines)
    return _LatexColumn(name in _FLUSH_LEFT, title, list(map(_stacked, cells)), width)


def _stacked(lines: list[str]) -> str:
    """The code of one cell that has these lines."""
    if len(lines) < 2:
        return "".join(lines)
    return r"\begin{array}[t]{@{}l@{}} " + r" \\ ".join(lines) + r" \end{array}"


def _tabular(columns: Sequence[_LatexColumn]) -> str:
    """A `tabular` environment with these columns, whose cells are in math mode."""

    def rows(by_column: Iterable[Sequence[str]]) -> list[str]:
        filled = (row for row in zip(*by_column, strict=True) if any(row))
        return [" & ".join(f"${code}$" if code else "" for code in row) + r" \\" for row in filled]

    alignment = "".join("l" if column.is_flush_left else "r" for column in columns)
    lines = [
        rf"\noindent\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        *rows(column.title for column in columns),
        r"\hline",
        *rows(column.cells for column in columns),
        r"\hline",
        r"\end{tabular}",
    ]
    # \text needs amsmath. \mbox needs no package, and will do since a table is never shown in a notebook.
    return "\n".join(lines).replace(r"\text{", r"\mbox{")
