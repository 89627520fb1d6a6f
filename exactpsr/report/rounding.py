"""What an analysis says about a model's rounding, as rows of text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator

from exactpsr.rounding.analysis import RoundedAnalysis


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
    if analysis.bound is not None:
        yield label, f"{rank:,} within rounding {certified}"
        yield (
            "distance",
            f"at most {analysis.bound:g} up to horizon {analysis.horizon}, to a model of that rank",
        )
        yield "rank as written", f"{analysis.rank_as_written:,} (--literal analyses that)"
        yield "rank at least", f"{analysis.rank_at_least:,}, for every model within the rounding"
        return
    yield label, f"{rank:,} {certified}"
    if rounding is None:
        return
    if rank > 1 and not rounding.room:
        yield "rounding", "the model is too large to tell how much of the rank survives it"
        return
    surviving = (
        "the whole rank"
        if analysis.rank_at_least == rank
        else f"a rank of at least {analysis.rank_at_least:,}"
    )
    if analysis.rank_at_least == rank:
        remark = ""
    elif not rounding.precision.is_fine:
        remark = "; it is too coarse to look for a lower one"
    elif rounding.room < rank - 1:
        remark = f"; no clear gap shows a lower one, up to {rounding.room:,}"
    else:
        remark = "; no clear gap shows a lower one"
    yield "rounding", f"{surviving} is proved to survive it{remark}"
