"""What an analysis says about a model's rounding, as rows of text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from exactpsr.rounding.analysis import RoundedAnalysis

if TYPE_CHECKING:
    from exactpsr.rounding.rounding import Rounding


def rounding_record(analysis: RoundedAnalysis) -> dict[str, float | None]:
    """The other two ranks, and the distance if the rank is within rounding."""
    ranks: dict[str, float | None] = {
        "rank_as_written": analysis.rank_as_written,
        "rank_at_least": analysis.rank_at_least,
    }
    return ranks if analysis.bound is None else ranks | {"bound": analysis.bound, "horizon": analysis.horizon}


def rank_facts(analysis: RoundedAnalysis) -> Iterator[tuple[str, str]]:
    """The rank and, for a rounded model, what is proved beside it."""
    rank, rounding = analysis.rank, analysis.rounding
    label = "generic rank" if analysis.system.parameters else "rank"
    certified = f"(certified{', from any start' if analysis.any_start else ''})"
    if rounding is None:
        yield label, f"{rank:,} {certified}"
    elif analysis.bound is not None:
        distance = f"at most {analysis.bound:g} up to horizon {analysis.horizon}"
        yield label, f"{rank:,} within rounding {certified}"
        yield "distance", f"{distance}, to a model of that rank"
        yield "rank as written", f"{analysis.rank_as_written:,} (--literal analyses that)"
        yield "rank at least", f"{analysis.rank_at_least:,}, for every model within the rounding"
    elif analysis.rank_at_least == rank:
        yield label, f"{rank:,} {certified}"
        yield "rounding", "the whole rank is proved to survive it"
    else:
        least = analysis.rank_at_least
        yield (
            label,
            f"{rank:,} as written {certified}; the least within rounding is from {least:,} to {rank:,}",
        )
        yield "rounding", _why_not_lowered(rounding, least, rank)


def _why_not_lowered(rounding: Rounding, least: int, rank: int) -> str:
    if not rounding.room:
        return "the model is too large to tell how much of the rank survives it"
    if not rounding.system.has_hidden_states:
        reason = "a model with signed entries is not searched for a lower one"
    elif not rounding.precision.is_fine:
        reason = "it is too coarse to look for a lower one"
    else:
        extent = f" up to {rounding.room:,}" if rounding.room < rank - 1 else ""
        reason = f"no rank{extent} is proved to be the least that suffices"
    return f"a rank of at least {least:,} is proved to survive it; {reason}"
