"""The result of a search for landmarks, as text and as JSON.

A *landmark* is an ending of histories after which every prediction is a constant. A result has a `bound` if
it is about the exact model that a rounded one was probably meant to be, and that bounds their distance.
"""

from typing import Any

from exactpsr.report.analyses import LIST_WIDTH, length_text, more_rows, predictions_record, predictions_text
from exactpsr.report.layout import condition_record, condition_text, counted, table
from exactpsr.structure.landmarks import LandmarksResult

# The rows of the table, which make about two screens.
_MOST_LANDMARKS = 60


def landmark_lines(found: LandmarksResult, full: bool = False) -> list[str]:
    """The text report: what was proved, and a table of the landmarks with their predictions."""
    system = found.system
    count = counted(len(found), "shortest landmark") if found else "no landmark"
    generic = ", for generic parameters" if system.parameters else ""
    within = "" if found.bound is None else ", within rounding"
    lines = [f"{system.name}: {count} up to {length_text(system, found.length)}{generic}{within} (certified)"]
    if found.bound is not None:
        lines.append(f"distance at most {found.bound:g} up to horizon {found.certificate['horizon']}")
    if found.holds_where:
        lines.append(f"holds where {condition_text(found.holds_where, full)}")
    width = None if full else LIST_WIDTH
    rows = [
        (
            system.alphabet.show_memory(landmark.memory),
            predictions_text(system, landmark.raw_predictions, width),
        )
        for landmark in (found if full else found[:_MOST_LANDMARKS])
    ]
    if rows:
        lines += table([("suffix", "non-zero predictions of the core tests"), *rows])
    return lines + more_rows(len(found) - len(rows))


def landmarks_record(found: LandmarksResult) -> dict[str, Any]:
    """The JSON record, whose keys docs/reference/json.md lists."""
    return {
        "model": found.system.name,
        "length": found.length,
        "landmarks": [
            {
                "memory": landmark.memory,
                "length": landmark.length,
                "predictions": predictions_record(found.system, landmark.raw_predictions),
            }
            for landmark in found
        ],
        **({} if found.bound is None else {"bound": found.bound, "horizon": found.certificate["horizon"]}),
        "notes": list(found.system.notes),
        **condition_record(found.holds_where),
    }
