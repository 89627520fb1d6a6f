"""An analysis as text and as JSON.

A list in the text is cut to `width` characters. For the `full` report, `width` is None and nothing is cut.

A `Fact` is a label and its text, which make one line. A *memory* is a set of histories that end alike, and a
*landmark* is one of rank 1. *Start-up* memories hold the histories that are too short for any other. A rank
*as written* takes a model's numbers literally, even if they look rounded.

A `Core` is the core tests and core histories of the whole system, or of one memory. It holds them as nodes of
two trees, the *sides* `_TESTS` and `_HISTORIES`, in which a node is its parent with one more step. A *namer*
spells a side's nodes as text, or else numbers them, and lists each one's parent and step in its `entries`.
"""

from collections.abc import Iterator
from typing import Any

from exactpsr import limits
from exactpsr.model.alphabet import shown
from exactpsr.model.system import LinearSystem
from exactpsr.report.layout import (
    WIDTH,
    Fact,
    brief,
    clipped,
    condition_facts,
    condition_record,
    counted,
    exact,
    listed,
    model_heading,
    rank_list,
    table,
)
from exactpsr.report.rounding import rank_facts
from exactpsr.rounding.analysis import RoundedAnalysis
from exactpsr.structure.analysis import Core, MemoryResult
from exactpsr.structure.decomposition import Predictions

# The rows in the table of memories. With the facts above it, they make about a screen.
MOST_MEMORIES = 12
# The room on a line for a list: beside a label, and beside a memory's name and its rank.
LIST_WIDTH, _MEMORY_LIST_WIDTH = WIDTH - 30, WIDTH - 40
# The room for the end of a list that is cut, such as ", … (12,345 more)".
_COUNT_WIDTH = 20
# The places of the two sides in `Core.nodes` and in `Decomposition.namers`.
_TESTS, _HISTORIES = 0, 1


def analysis_lines(analysis: RoundedAnalysis, full: bool = False) -> list[str]:
    """The text report: the model's sizes, the facts about it, and a table of its memories if it has any."""
    if full:
        characters = max(_spelled_length(analysis, side) for side in (_TESTS, _HISTORIES))
        limits.require(characters, limits.SEQUENCE_CHARACTERS, "characters in the core tests or histories")
    lines = [model_heading(analysis.system), *table(list(facts(analysis, full)))]
    if analysis.scheme.length:
        lines += ["", *table(memory_rows(analysis, full), right=[1])]
    return lines if full else lines + more_rows(len(analysis.memories) - MOST_MEMORIES)


def more_rows(hidden: int) -> list[str]:
    """A line that counts the rows which a table leaves out, if there are any."""
    return [f"… {hidden:,} more; --full or --json lists them all"] if hidden > 0 else []


def facts(analysis: RoundedAnalysis, full: bool) -> Iterator[Fact]:
    """What the report says above the table of memories."""
    width = None if full else LIST_WIDTH
    yield from rank_facts(analysis)
    yield from condition_facts(analysis.holds_where, full)
    if analysis.rank_drops is not None:
        drops = [f"to {drop.rank} at {drop}" for drop in analysis.rank_drops]
        # A value may be the root of a long polynomial, so these get three lines.
        yield "rank drops", listed(drops, len(drops), None if full else 3 * LIST_WIDTH) or "nowhere in range"
    as_written = " as written" if analysis.any_start_rank_is_as_written else ""
    yield "any-start rank", f"{analysis.any_start_rank:,}{as_written}"
    yield "core tests", listed(analysis.core.tests, analysis.rank, width)
    yield "core histories", listed(analysis.core.histories, analysis.rank, width)
    yield from _reward_facts(analysis, width)
    if (groups := analysis.indistinguishable_states) is not None:
        group_width = None if full else LIST_WIDTH - _COUNT_WIDTH
        texts = ("{" + listed(group, len(group), group_width) + "}" for group in groups)
        yield "states alike", listed(texts, len(groups), width) or "none: some test tells any two apart"
    if search := analysis.search:
        reach = f"up to suffix length {search.exhaustive_length}"
        extent = f"exhaustive {reach}" if search.exhaustive else f"not exhaustive (only {reach})"
        yield "memory search", f"{extent}; suffixes up to length {search.length} tried"
    if analysis.scheme.length:
        yield from _memory_facts(analysis, width)
    else:
        remark = " (the plain PSR is the smallest found)" if search else ""
        yield "parameters", f"{analysis.psr_parameters:,}{remark}"


def _reward_facts(analysis: RoundedAnalysis, width: int | None) -> Iterator[Fact]:
    """Whether the core tests fix the expected rewards, and the core intents if there are any.

    An *intent* is a test that may end in an action's reward.
    """
    if analysis.reward_rank is not None:
        error = brief(analysis.raw_reward_error, full=width is None)
        linear = (
            "linear in the core tests" if error == "0" else "not linear in the core tests, over all states"
        )
        yield "rewards", f"{linear}; error {error}, rank with rewards {analysis.reward_rank:,}"
    elif analysis.rewards_need_more:
        yield "rewards", "need more than this rank: the core tests do not fix them. --rewards counts them too"
    if analysis.intents:
        intents = analysis.intents.core
        yield "core intents", listed(map(analysis.system.alphabet.show, intents), len(intents), width)


def _memory_facts(analysis: RoundedAnalysis, width: int | None) -> Iterator[Fact]:
    """The memories' ranks, the landmarks and start-up memories, and how many parameters each model has."""
    scheme, show = analysis.scheme, analysis.system.alphabet.show_memory
    length = f" of {length_text(analysis.system, scheme.length)}" if scheme.listed is None else ""
    ranks = rank_list([memory.rank for memory in analysis.memories])
    remark = ""
    if analysis.with_rewards:
        remark = ", counting the rewards"
    elif analysis.reward_rank is not None and analysis.raw_reward_error:
        # The rewards were asked for and would matter, but memories within rounding cannot count them.
        remark = ", of the observations alone; with --literal they count the rewards"
    yield "memories", f"{len(analysis.memories):,}{length}, with ranks {ranks}{remark}"
    landmarks = analysis.landmarks
    yield "landmarks", listed((show(memory.memory) for memory in landmarks), len(landmarks), width) or "none"
    if startup := analysis.startup_memories:
        texts = (f"{show(memory.memory)}: rank {memory.rank}" for memory in startup)
        yield "start-up memories", listed(texts, len(startup), width)
    yield "parameters", f"PSR {analysis.psr_parameters:,}, memory-PSR {analysis.mpsr_parameters:,}"


def length_text(system: LinearSystem, length: int) -> str:
    """A memory's length in words, such as "length 2".

    It counts actions and observations. That is misleading with only one action, so "(1 observation)" follows.
    """
    is_misleading = len(system.actions) == 1 and length > 1
    return f"length {length}" + (f" ({counted((length + 1) // 2, 'observation')})" if is_misleading else "")


def memory_rows(analysis: RoundedAnalysis, full: bool) -> list[tuple[str, ...]]:
    """The table of memories, with its heading as the first row."""
    rows: list[tuple[str, ...]] = [("memory", "rank", "core tests, or a landmark's non-zero predictions")]
    width = None if full else _MEMORY_LIST_WIDTH
    for memory in analysis.memories if full else analysis.memories[:MOST_MEMORIES]:
        if memory.landmark:
            details = predictions_text(analysis.system, memory.raw_predictions, width)
        else:
            details = listed(memory.core.tests, memory.rank, width)
        name = analysis.system.alphabet.show_memory(memory.memory)
        rows.append((clipped(name, width), f"{memory.rank:,}", details))
        if full:
            rows.append(("", "", f"core histories: {', '.join(map(shown, memory.core.histories))}"))
    return rows


def predictions_text(system: LinearSystem, predictions: Predictions, width: int | None) -> str:
    """A landmark's predictions as text. That of the empty test, always 1, is shown only if it is alone."""
    items = (
        f"Pr({system.alphabet.show(test)}) = {brief(value, full=width is None)}"
        for test, value in predictions
        if test
    )
    return listed(items, len(predictions) - 1, width) or "Pr(ε) = 1"


def predictions_record(system: LinearSystem, predictions: Predictions) -> dict[str, str]:
    """A landmark's predictions as JSON, from each test to its exact value."""
    return {system.alphabet.spell(test): exact(value) for test, value in predictions}


def analysis_record(analysis: RoundedAnalysis) -> dict[str, Any]:
    """The JSON record, whose keys docs/reference/json.md lists."""
    sequences, trees = _sequence_records(analysis)

    def memory_record(memory: MemoryResult) -> dict[str, Any]:
        return {"memory": memory.memory, "rank": memory.rank, **sequences[memory.core]}

    def landmark_record(memory: MemoryResult) -> dict[str, Any]:
        predictions = predictions_record(analysis.system, memory.raw_predictions) if memory.landmark else None
        return {"landmark": memory.landmark, "predictions": predictions}

    record = {
        "model": analysis.system.name,
        "states": len(analysis.system.states),
        "rank": analysis.rank,
        "rank_as_written": analysis.rank_as_written,
        "rank_at_least": analysis.rank_at_least,
        **({} if analysis.bound is None else {"bound": analysis.bound, "horizon": analysis.horizon}),
        "any_start_rank": analysis.any_start_rank,
        "any_start": analysis.any_start,
        **sequences[analysis.core],
        "psr_parameters": analysis.psr_parameters,
        "mpsr_parameters": analysis.mpsr_parameters,
        "scheme": str(analysis.scheme),
        "memories": [memory_record(memory) | landmark_record(memory) for memory in analysis.memories],
        "startup_memories": list(map(memory_record, analysis.startup_memories)),
        **trees,
    }
    if search := analysis.search:
        record |= {"exhaustive": search.exhaustive, "exhaustive_length": search.exhaustive_length}
    if analysis.reward_rank is not None:
        record |= {
            "reward_error": exact(analysis.raw_reward_error),
            "reward_rank": analysis.reward_rank,
            "core_intents": analysis.core_intents,
        }
    elif analysis.rewards_need_more:
        record["rewards_need_more"] = True
    if analysis.indistinguishable_states is not None:
        record["indistinguishable_states"] = analysis.indistinguishable_states
    if analysis.holds_where:
        drops = None if analysis.rank_drops is None else list(map(str, analysis.rank_drops))
        record |= {**condition_record(analysis.holds_where), "rank_drops": drops}
    return record | {"notes": list(analysis.notes)}


def _sequence_records(analysis: RoundedAnalysis) -> tuple[dict[Core, dict[str, Any]], dict[str, Any]]:
    """The JSON keys "core_tests" and "core_histories" of each core, and the trees that they refer to.

    Sequences are text. If all the tests together would be too long, each is an index into a tree, which the
    second dictionary holds under "tests". Likewise for "histories".
    """
    records: dict[Core, dict[str, Any]] = {core: {} for core in _cores_in_trees(analysis)}
    trees = {}
    for side, key in ((_TESTS, "tests"), (_HISTORIES, "histories")):
        is_spelled = _spelled_length(analysis, side) <= limits.SEQUENCE_CHARACTERS
        namer = analysis.decomposition.namers(is_spelled=is_spelled)[side]
        for core, record in records.items():
            record[f"core_{key}"] = namer(core.nodes[side])
        if not is_spelled:
            steps = [analysis.system.alphabet.spell((letter,)) for letter in namer.entries["steps"]]
            trees[key] = namer.entries | {"steps": steps}
    if analysis.with_rewards:
        # These memories' sequences are in neither tree: see `_cores_in_trees`.
        for memory in analysis.memories + analysis.startup_memories:
            records[memory.core] = {
                "core_tests": list(map(str, memory.core_tests)),
                "core_histories": list(map(str, memory.core_histories)),
            }
    return records, trees


def _cores_in_trees(analysis: RoundedAnalysis) -> list[Core]:
    """The cores whose sequences are nodes of the analysis's two search trees.

    Memories that count the rewards come from another search, and their sequences are always given as text.
    """
    memories = [] if analysis.with_rewards else analysis.memories + analysis.startup_memories
    return [analysis.core, *(memory.core for memory in memories)]


def _spelled_length(analysis: RoundedAnalysis, side: int) -> int:
    """About how many characters all the core tests, or all the core histories, would take as text."""
    nodes = [node for core in _cores_in_trees(analysis) for node in core.nodes[side]]
    return analysis.decomposition.namers(is_spelled=True)[side].characters(nodes)
