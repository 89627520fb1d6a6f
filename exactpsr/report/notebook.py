"""HTML tables for notebooks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from exactpsr.model.system import LinearSystem
from exactpsr.report.analyses import MOST_MEMORIES, facts, memory_rows, sizes
from exactpsr.report.graph import memory_svg
from exactpsr.report.layout import WIDTH, brief, listed
from exactpsr.report.matrices import extent, matrix_cells
from exactpsr.rounding.analysis import RoundedAnalysis
from exactpsr.structure.dynamics_matrix import MatrixResult

# The histories, and the tests, of a matrix that fit a notebook's cell.
_MOST_LABELS = 29
# Finding the possible steps of a larger model would hold up its display.
_LARGEST_DRAWN_RANK = 100


def html_table(caption: str, rows: Iterable[Sequence[str]], headed: bool = False) -> str:
    """A table whose first column, and with `headed` its first row, are headings."""

    def line(row: Sequence[str], is_heading: bool) -> str:
        tags = ["th" if is_heading or not index else "td" for index in range(len(row))]
        cells = (
            f'<{t} style="text-align:left">{escape(cell)}</{t}>' for t, cell in zip(tags, row, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line(row, headed and not index) for index, row in enumerate(rows))
    # The classes keep MathJax from reading a $ in a name as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>{body}</table>'


def system_html(system: LinearSystem) -> str:
    start = (f"{system.states[state]}: {brief(value)}" for state, value in sorted(system.start.items()))
    rows = [
        (kind, listed(names := getattr(system, kind), len(names), WIDTH))
        for kind in ("states", "actions", "observations")
    ]
    rows += [("start", listed(start, len(system.start), WIDTH)), *(("note", note) for note in system.notes)]
    return html_table(f"{system.name}: {sizes(system)}", rows)


def analysis_html(analysis: RoundedAnalysis) -> str:
    summary = html_table(f"{analysis.system.name}: {sizes(analysis.system)}", facts(analysis, False))
    if not analysis.scheme.length:
        return summary
    caption = f"the first {MOST_MEMORIES} memories" if len(analysis.memories) > MOST_MEMORIES else "memories"
    picture = memory_svg(analysis.decomposition.psr) if analysis.rank <= _LARGEST_DRAWN_RANK else None
    return summary + html_table(caption, memory_rows(analysis, False), headed=True) + (picture or "")


def matrix_html(corner: MatrixResult) -> str:
    cells = matrix_cells(corner, _MOST_LABELS, _MOST_LABELS)
    return html_table(extent(corner, cells), cells, headed=True)
