"""HTML tables for notebooks."""

from collections.abc import Iterable, Sequence
from html import escape

from exactpsr.model.system import LinearSystem
from exactpsr.report.analyses import MOST_MEMORIES, facts, memory_rows
from exactpsr.report.graph import memory_svg
from exactpsr.report.layout import WIDTH, brief, listed, model_heading
from exactpsr.report.matrices import extent, matrix_cells
from exactpsr.rounding.analysis import RoundedAnalysis
from exactpsr.structure.dynamics_matrix import MatrixResult

# With their headings, so many histories and tests make a table of 30 × 30, which fits a notebook's cell.
_MOST_LABELS = 29
# For a higher rank, finding the steps between the memories would hold up the display of the analysis.
_LARGEST_DRAWN_RANK = 100


def html_table(caption: str, rows: Iterable[Sequence[str]], headed: bool = False) -> str:
    """A table whose first column, and with `headed` its first row, are headings."""

    def line(row: Sequence[str], is_heading: bool) -> str:
        tags = ["th"] + ["th" if is_heading else "td"] * (len(row) - 1)
        cells = (
            f'<{tag} style="text-align:left">{escape(cell)}</{tag}>'
            for tag, cell in zip(tags, row, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line(row, headed and index == 0) for index, row in enumerate(rows))
    # The classes keep MathJax from reading a $ in a name as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>{body}</table>'


def system_html(system: LinearSystem) -> str:
    """A model's names, its start, and the notes from reading it."""
    start = (f"{system.states[state]}: {brief(value)}" for state, value in sorted(system.start.items()))
    names = {"states": system.states, "actions": system.actions, "observations": system.observations}
    rows = [(label, listed(each, len(each), WIDTH)) for label, each in names.items()]
    rows += [("start", listed(start, len(system.start), WIDTH)), *(("note", note) for note in system.notes)]
    return html_table(model_heading(system), rows)


def analysis_html(analysis: RoundedAnalysis) -> str:
    """The tables of the text report and, if there are memories, a picture of them."""
    summary = html_table(model_heading(analysis.system), facts(analysis, full=False))
    if not analysis.scheme.length:
        return summary
    caption = f"the first {MOST_MEMORIES} memories" if len(analysis.memories) > MOST_MEMORIES else "memories"
    picture = memory_svg(analysis.decomposition.psr) if analysis.rank <= _LARGEST_DRAWN_RANK else None
    return summary + html_table(caption, memory_rows(analysis, full=False), headed=True) + (picture or "")


def matrix_html(corner: MatrixResult) -> str:
    """The first rows and columns of a corner of the system-dynamics matrix."""
    cells = matrix_cells(corner, _MOST_LABELS, _MOST_LABELS)
    return html_table(extent(corner, cells), cells, headed=True)
