"""The certificate of a decomposition, as proofs/specification.md lays it out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from exactpsr.algebra.closure import Span
from exactpsr.algebra.exact import Subspace
from exactpsr.certificate import encoding
from exactpsr.certificate.encoding import Record
from exactpsr.model.memory import Memory, Suffix, is_startup, spell_suffix
from exactpsr.structure.decomposition import Decomposition
from exactpsr.structure.memories import beginnings


@dataclass(frozen=True)
class ExtraClaim:
    """One claim beyond the ranks and memories. It and its evidence are JSON values, stored under `key`."""

    kind: str
    key: str
    claim: object
    evidence: object
    # The suffixes whose spaces the checker will look up for this claim.
    suffixes: Sequence[Suffix] = ()


def write_certificate(found: Decomposition, extra: ExtraClaim | None = None) -> Record:
    """The model, the claims about its ranks and memories, and their evidence. Nothing is checked here."""
    spaces, scheme, blocks = found.spaces, found.scheme, found.psr.blocks
    kind, extra_suffixes = (extra.kind, extra.suffixes) if extra else ("analysis", ())
    numbers: dict[Subspace, int] = {}

    def number(space: Subspace) -> int:
        return numbers.setdefault(space, len(numbers))

    def spell(suffix: Suffix) -> str:
        return spell_suffix(found.system.alphabet, suffix)

    members = [suffix for memory in (*(scheme.listed or ()), *blocks) for suffix in memory]
    startups = [memory[0] for memory in blocks if is_startup(memory)]
    needed = [*beginnings([*members, *extra_suffixes]), *startups, *extra_suffixes]
    claims = {
        "any_start": found.any_start,
        "rank": found.rank,
        "any_start_rank": found.any_start_rank,
        "core_tests": list(map(spaces.spell, found.core_tests)),
        "core_histories": list(map(spaces.spell_history, found.core_histories)),
        "scheme": scheme.length if scheme.listed is None else [list(map(spell, m)) for m in scheme.listed],
        "memories": [_memory_record(found, memory) for memory in blocks if not is_startup(memory)],
        "startup_memories": [_memory_record(found, memory) for memory in blocks if is_startup(memory)],
        "psr_parameters": found.psr_parameters,
        "mpsr_parameters": found.psr.parameters,
    }
    evidence = {
        "prime": found.modulus.prime,
        "point": list(map(str, found.modulus.point)),
        "outcome_space": encoding.space(found.outcomes),
        "any_start_minor": None if found.rank == found.any_start_rank else _any_start_minor(found),
        "history_space": number(found.history_space),
        "suffix_spaces": {
            spell(suffix): number(spaces.exact(span))
            for suffix in needed
            if (span := spaces.span(suffix)).rank
        },
        "memory_spaces": {scheme.name(memory): number(block.space) for memory, block in blocks.items()},
        "spaces": list(map(encoding.space, numbers)),
    }
    if extra:
        claims[extra.key], evidence[extra.key] = extra.claim, extra.evidence
    model = encoding.model(found.system, rewards=kind == "rewards")
    return encoding.header(kind) | claims | {"model": model, "evidence": evidence}


def encode_predictions(found: Decomposition, space: Subspace) -> Record:
    """The non-zero predictions of the core tests on a space of rank 1."""
    return {found.spaces.spell(test): encoding.number(p) for test, p in found.predictions(space).items()}


def independent_states(found: Decomposition, tests: Span) -> list[str]:
    """States at which the outcome vectors of `tests` are independent, as the beginnings of histories."""
    return [f"[{found.system.states[state]}]" for state in sorted(tests.echelon.pivots.tolist())]


def _any_start_minor(found: Decomposition) -> Record:
    tests = list(map(found.spaces.spell, found.spaces.any_start_tests))
    return {"histories": independent_states(found, found.spaces.test_span), "tests": tests}


def _memory_record(found: Decomposition, memory: Memory) -> Record:
    block = found.psr.blocks[memory]
    record = {
        "memory": found.scheme.name(memory),
        "rank": len(block.tests),
        "core_tests": list(map(found.spaces.spell, block.tests)),
        "core_histories": list(map(found.spaces.spell_history, found.histories_of(memory))),
    }
    if is_startup(memory):
        return record
    is_landmark = len(block.tests) == 1
    predictions = encode_predictions(found, block.space) if is_landmark else None
    return record | {"landmark": is_landmark, "predictions": predictions}
