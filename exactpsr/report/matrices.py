"""A corner of the system-dynamics matrix as rows of text, and as JSON."""

from collections.abc import Callable
from typing import Any

from exactpsr.model.alphabet import Steps, shown
from exactpsr.report.layout import exact
from exactpsr.structure.dynamics_matrix import MatrixResult


def matrix_rows(corner: MatrixResult, spell: Callable[[Steps], str] = shown) -> list[list[str]]:
    body = (
        [spell(history), *map(exact, row)]
        for history, row in zip(corner.histories, corner.raw_entries, strict=True)
    )
    return [["history \\ test", *map(spell, corner.tests)], *body]


def matrix_record(corner: MatrixResult) -> dict[str, Any]:
    (_, *tests), *body = matrix_rows(corner, str)
    return {"histories": [row[0] for row in body], "tests": tests, "matrix": [row[1:] for row in body]}
