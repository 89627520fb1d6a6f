"""An analysis and a list of landmarks, as text and as JSON.

A list in the text is cut to `width` characters. For the `full` report, `width` is None and nothing is cut.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from exactpsr import limits
from exactpsr.model.alphabet import shown
from exactpsr.model.system import LinearSystem
from exactpsr.report.layout import (
    WIDTH,
    brief,
    clipped,
    condition_text,
    counted,
    exact,
    listed,
    rank_list,
    table,
)
from exactpsr.report.rounding import rank_facts, rounding_record
from exactpsr.rounding.analysis import RoundedAnalysis
from exactpsr.structure.analysis import Core, MemoryResult
from exactpsr.structure.decomposition import Predictions

if TYPE_CHECKING:
    from exactpsr.structure.landmarks import LandmarksResult

# The rows of a table, unless it is asked for all: with the facts above it, about a screen.
MOST_MEMORIES, _MOST_LANDMARKS = 12, 60
# The room on a line for a list: beside a label, and beside a memory's name and its rank.
_LIST_WIDTH, _MEMORY_LIST_WIDTH = WIDTH - 30, WIDTH - 40


def sizes(system: LinearSystem) -> str:
    """Such as "2 states, 3 actions, 2 observations, p in [0, 1]"."""
    counts = (
        counted(len(system.states), "state" if system.has_hidden_states else "dimension"),
        counted(len(system.actions), "action"),
        counted(len(system.observations), "observation"),
    )
    return ", ".join([*counts, *(f"{name} in [{low}, {high}]" for name, low, high in system.parameters)])


def analysis_record(analysis: RoundedAnalysis, *, details: bool = True) -> dict[str, Any]:
    """The JSON record. Without `details`, it leaves out all sequences and predictions."""
    # Without details, no core adds any keys.
    cores, trees = _core_records(analysis) if details else (defaultdict(dict), {})

    def memory_record(memory: MemoryResult) -> dict[str, Any]:
        return {"memory": memory.memory, "rank": memory.rank, **cores[memory.core]}

    def predictions(memory: MemoryResult) -> dict[str, str] | None:
        is_wanted = details and memory.landmark
        return _exact_predictions(analysis.system, memory.raw_predictions) if is_wanted else None

    record = {
        "model": analysis.system.name,
        "states": len(analysis.system.states),
        "rank": analysis.rank,
        **rounding_record(analysis),
        "any_start_rank": analysis.any_start_rank,
        "any_start": analysis.any_start,
        **cores[analysis.core],
        "psr_parameters": analysis.psr_parameters,
        "mpsr_parameters": analysis.mpsr_parameters,
        "scheme": str(analysis.scheme),
        "memories": [
            memory_record(memory) | {"landmark": memory.landmark, "predictions": predictions(memory)}
            for memory in analysis.memories
        ],
        "startup_memories": list(map(memory_record, analysis.startup_memories)),
        **trees,
    }
    if analysis.search:
        record |= {
            "exhaustive": analysis.search.exhaustive,
            "exhaustive_length": analysis.search.exhaustive_length,
        }
    if analysis.reward_rank is not None:
        record |= {"reward_error": exact(analysis.raw_reward_error), "reward_rank": analysis.reward_rank}
        record |= {"core_intents": analysis.core_intents} if details else {}
    elif details and analysis.rewards_need_more:
        record["rewards_need_more"] = True
    if details and analysis.indistinguishable_states is not None:
        record["indistinguishable_states"] = analysis.indistinguishable_states
    if condition := analysis.holds_where:
        record["condition"] = condition.clauses("!=")
        record["rank_drops"] = None if analysis.rank_drops is None else list(map(str, analysis.rank_drops))
    return record | {"notes": list(analysis.notes)}


def _cores(analysis: RoundedAnalysis) -> list[Core]:
    """The core of the whole system and, unless they count the rewards too, those of the memories."""
    memories = [] if analysis.with_rewards else analysis.memories + analysis.startup_memories
    return [analysis.core, *(memory.core for memory in memories)]


def _characters(analysis: RoundedAnalysis) -> list[int]:
    """About how long all the core tests, and all the core histories, would be as text."""
    (test_namer, history_namer), cores = analysis.decomposition.namers(is_spelled=True), _cores(analysis)
    tests, histories = zip(*(core.nodes for core in cores), strict=True)
    return [test_namer.characters(list(chain(*tests))), history_namer.characters(list(chain(*histories)))]


def _core_records(analysis: RoundedAnalysis) -> tuple[dict[Core, dict[str, Any]], dict[str, Any]]:
    """The JSON keys "core_tests" and "core_histories" of each core, and the trees that they refer to.

    Sequences are text. If all the tests together would be too long, each is an index into a tree, which the
    second dictionary holds under "tests". Likewise for "histories".
    """
    records: dict[Core, dict[str, Any]] = {core: {} for core in _cores(analysis)}
    trees, characters = {}, _characters(analysis)
    for side, key in enumerate(("tests", "histories")):
        is_short = characters[side] <= limits.SEQUENCE_CHARACTERS
        namer = analysis.decomposition.namers(is_spelled=is_short)[side]
        for core, record in records.items():
            record[f"core_{key}"] = namer(core.nodes[side])
        if not is_short:
            steps = [analysis.system.alphabet.spell((letter,)) for letter in namer.entries["steps"]]
            trees[key] = namer.entries | {"steps": steps}
    if analysis.with_rewards:
        # These memories' tests may end in rewards, so they are not in the trees, and are always text.
        for memory in analysis.memories + analysis.startup_memories:
            sequences = {"core_tests": memory.core_tests, "core_histories": memory.core_histories}
            records[memory.core] = {key: list(map(str, each)) for key, each in sequences.items()}
    return records, trees


def analysis_lines(analysis: RoundedAnalysis, full: bool = False) -> list[str]:
    """The text report: the model's sizes, the facts about it, and a table of its memories if it has any."""
    if full:
        what = "characters in the core tests or histories"
        limits.require(max(_characters(analysis)), limits.SEQUENCE_CHARACTERS, what)
    lines = [f"{analysis.system.name}: {sizes(analysis.system)}", *table(list(facts(analysis, full)))]
    if analysis.scheme.length:
        lines += ["", *table(memory_rows(analysis, full), right=[1])]
    return lines if full else lines + _more(len(analysis.memories) - MOST_MEMORIES)


def _more(hidden: int) -> list[str]:
    """A line that counts the rows which a table leaves out, if there are any."""
    return [f"… {hidden:,} more; --full or --json lists them all"] if hidden > 0 else []


def facts(analysis: RoundedAnalysis, full: bool) -> Iterator[tuple[str, str]]:
    """The rows of the report, each a label and its text."""
    width = None if full else _LIST_WIDTH
    yield from rank_facts(analysis)
    yield from _generic_facts(analysis, width)
    as_written = " as written" if analysis.any_start_rank_is_as_written else ""
    yield "any-start rank", f"{analysis.any_start_rank:,}{as_written}"
    yield "core tests", listed(analysis.core.tests, analysis.rank, width)
    yield "core histories", listed(analysis.core.histories, analysis.rank, width)
    yield from _reward_facts(analysis, width)
    if (groups := analysis.indistinguishable_states) is not None:
        # Each group leaves room for the count of the groups that do not fit.
        texts = (f"{{{listed(group, len(group), width and width - 20)}}}" for group in groups)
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


def _generic_facts(analysis: RoundedAnalysis, width: int | None) -> Iterator[tuple[str, str]]:
    """For a model with parameters, where the results hold and where the rank is lower."""
    if condition := analysis.holds_where:
        yield "holds where", condition_text(condition, full=width is None)
    if analysis.rank_drops is not None:
        drops = [f"to {drop.rank} at {drop}" for drop in analysis.rank_drops]
        # These may run to three lines.
        yield "rank drops", listed(drops, len(drops), width and 3 * width) or "nowhere in range"


def _reward_facts(analysis: RoundedAnalysis, width: int | None) -> Iterator[tuple[str, str]]:
    """Whether the core tests fix the expected rewards, and the core intents if there are any."""
    if analysis.reward_rank is not None:
        error = brief(analysis.raw_reward_error, full=width is None)
        linear = (
            "linear in the core tests" if error == "0" else "not linear in the core tests, over all states"
        )
        yield "rewards", f"{linear}; error {error}, rank with rewards {analysis.reward_rank:,}"
    elif analysis.rewards_need_more:
        yield "rewards", "need more than this rank: the core tests do not fix them. --rewards counts them too"
    if intents := analysis.intents:
        yield (
            "core intents",
            listed(map(analysis.system.alphabet.show, intents.core), len(intents.core), width),
        )


def _memory_facts(analysis: RoundedAnalysis, width: int | None) -> Iterator[tuple[str, str]]:
    """The memories' ranks, the landmarks and start-up memories, and how many parameters each model has."""
    kind = (
        f" of {_length_text(analysis.system, analysis.scheme.length)}"
        if analysis.scheme.listed is None
        else ""
    )
    ranks = rank_list([memory.rank for memory in analysis.memories])
    counted_in = ""
    if analysis.with_rewards:
        counted_in = ", counting the rewards"
    elif analysis.reward_rank is not None and analysis.raw_reward_error:
        counted_in = ", of the observations alone; with --literal they count the rewards"
    yield "memories", f"{len(analysis.memories):,}{kind}, with ranks {ranks}{counted_in}"
    landmarks, startup = analysis.landmarks, analysis.startup_memories
    show = analysis.system.alphabet.show_memory
    yield "landmarks", listed((show(memory.memory) for memory in landmarks), len(landmarks), width) or "none"
    if startup:
        texts = (f"{show(memory.memory)}: rank {memory.rank}" for memory in startup)
        yield "start-up memories", listed(texts, len(startup), width)
    yield "parameters", f"PSR {analysis.psr_parameters:,}, memory-PSR {analysis.mpsr_parameters:,}"


def memory_rows(analysis: RoundedAnalysis, full: bool) -> list[tuple[str, ...]]:
    """The table of memories, with its heading as the first row."""
    rows: list[tuple[str, ...]] = [("memory", "rank", "core tests, or a landmark's non-zero predictions")]
    width = None if full else _MEMORY_LIST_WIDTH
    for memory in analysis.memories if full else analysis.memories[:MOST_MEMORIES]:
        if memory.landmark:
            details = _prediction_list(analysis.system, memory.raw_predictions, width)
        else:
            details = listed(memory.core.tests, memory.rank, width)
        name = analysis.system.alphabet.show_memory(memory.memory)
        rows.append((clipped(name, width), f"{memory.rank:,}", details))
        if full:
            rows.append(("", "", f"core histories: {', '.join(map(shown, memory.core.histories))}"))
    return rows


def _prediction_list(system: LinearSystem, predictions: Predictions, width: int | None) -> str:
    """A landmark's predictions as text. That of the empty test, always 1, is shown only if it is alone."""
    items = (f"Pr({system.alphabet.show(t)}) = {brief(p, width is None)}" for t, p in predictions if t)
    return listed(items, len(predictions) - 1, width) or "Pr(ε) = 1"


def _exact_predictions(system: LinearSystem, predictions: Predictions) -> dict[str, str]:
    return {system.alphabet.spell(test): exact(value) for test, value in predictions}


def landmarks_record(found: LandmarksResult) -> dict[str, Any]:
    """The JSON record of a search for landmarks."""
    records = [
        {
            "memory": one.memory,
            "length": one.length,
            "predictions": _exact_predictions(found.system, one.raw_predictions),
        }
        for one in found
    ]
    return {
        "model": found.system.name,
        "length": found.length,
        "landmarks": records,
        **({} if found.bound is None else {"bound": found.bound, "horizon": found.certificate["horizon"]}),
        "notes": list(found.system.notes),
    } | ({"condition": found.holds_where.clauses("!=")} if found.holds_where else {})


def _length_text(system: LinearSystem, length: int) -> str:
    """Such as "length 2". It counts actions too, so a model with one action also gets "(1 observation)"."""
    is_misleading = len(system.actions) == 1 and length > 1
    return f"length {length}" + (f" ({counted((length + 1) // 2, 'observation')})" if is_misleading else "")


def landmark_lines(found: LandmarksResult, full: bool = False) -> list[str]:
    """The text report of a search for landmarks: what was proved, and a table of them."""
    count = counted(len(found), "shortest landmark") if found else "no landmark"
    length = _length_text(found.system, found.length)
    generic = ", for generic parameters" if found.system.parameters else ""
    within = "" if found.bound is None else ", within rounding"
    lines = [f"{found.system.name}: {count} up to {length}{generic}{within} (certified)"]
    if found.bound is not None:
        lines.append(f"distance at most {found.bound:g} up to horizon {found.certificate['horizon']}")
    if found.holds_where:
        lines.append(f"holds where {condition_text(found.holds_where, full)}")
    first, width = (found[:], None) if full else (found[:_MOST_LANDMARKS], _LIST_WIDTH)
    show = found.system.alphabet.show_memory
    rows = [(show(one.memory), _prediction_list(found.system, one.raw_predictions, width)) for one in first]
    if rows:
        lines += table([("suffix", "non-zero predictions of the core tests"), *rows])
    return lines + _more(len(found) - len(first))
