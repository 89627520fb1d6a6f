"""The claims that every certificate about one model makes, with their evidence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from exactpsr.algebra.closure import Span
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import Scalar
from exactpsr.arguments import whole_number
from exactpsr.certificate import encoding
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory, Scheme, Suffix, is_auto, is_startup, spell_suffix
from exactpsr.model.predictor import Predictor
from exactpsr.model.psr import Block, PredictiveModel
from exactpsr.model.system import LinearSystem
from exactpsr.progress import announce
from exactpsr.structure.memories import beginnings, possible_memories
from exactpsr.structure.spaces import Spaces

if TYPE_CHECKING:
    from exactpsr.structure.schemes.search import SearchReport


class Decomposition:
    """Both ranks and the memories of one scheme, as one attempt found them. Nothing is checked yet."""

    def __init__(self, spaces: Spaces, scheme: Scheme, search: SearchReport | None = None) -> None:
        self.spaces, self.scheme, self.search, self.system = spaces, scheme, search, spaces.system
        self.core_tests = spaces.core_tests(spaces.history_span)
        self.spans: dict[Memory, Span] = {}
        blocks = {}
        candidates = possible_memories(spaces, scheme)
        for done, memory in enumerate(candidates):
            announce(f"memory {done + 1:,} of {len(candidates):,}")
            if (span := spaces.memory_span(memory)).rank:
                self.spans[memory] = span
                blocks[memory] = Block(spaces.core_tests(span), spaces.exact(span))
        self.psr = PredictiveModel(self.system, scheme, spaces.outcomes, blocks)
        self._numbers: dict[Subspace, int] = {}
        self._predictions: dict[Subspace, dict[Word, Scalar]] = {}

    @classmethod
    def of(
        cls, system: LinearSystem, modulus: Modulus, any_start: bool, memory: Any, effort: int = 1
    ) -> Decomposition:
        """`memory` is as a user gives it: a length, a scheme or "auto"."""
        if not is_auto(memory):
            scheme = Scheme.read(system.alphabet, memory)
            return cls(Spaces(system, modulus, any_start), scheme)
        from exactpsr.structure.schemes.search import smallest_scheme

        effort = whole_number(effort, "effort")
        spaces = Spaces(system, modulus, any_start)
        return cls(spaces, *smallest_scheme(spaces, effort))

    def predictions(self, space: Subspace) -> dict[Word, Scalar]:
        """The non-zero predictions of the core tests on a space of rank 1."""
        if space not in self._predictions:
            self._predictions[space] = self._predictor(self.spaces.outcomes.placed(space.basis.by_row[0]))
        return self._predictions[space]

    def encode_predictions(self, space: Subspace) -> Record:
        return {self.spaces.spell(test): encoding.number(p) for test, p in self.predictions(space).items()}

    def certificate(
        self,
        kind: str = "analysis",
        further: tuple[str, Any, Any] | None = None,
        suffixes: Iterable[Suffix] = (),
    ) -> Record:
        """`further` is one more claim: its key, value and evidence. It may need the spaces of `suffixes`."""
        spaces, scheme, blocks = self.spaces, self.scheme, self.psr.blocks
        records = {memory: self._memory_record(memory) for memory in blocks}
        members = [suffix for memory in (*(scheme.listed or ()), *blocks) for suffix in memory]
        startups = [memory[0] for memory in blocks if is_startup(memory)]
        needed = [
            s for s in (*beginnings([*members, *suffixes]), *startups, *suffixes) if spaces.span(s).rank
        ]
        claims = {
            "any_start": spaces.any_start,
            "rank": spaces.rank,
            "any_start_rank": spaces.outcomes.rank,
            "core_tests": list(map(spaces.spell, self.core_tests)),
            "core_histories": list(map(spaces.spell_history, spaces.history_span.paths)),
            "scheme": scheme.length if scheme.listed is None else list(map(self._spell_all, scheme.listed)),
            "memories": [record for memory, record in records.items() if not is_startup(memory)],
            "startup_memories": [record for memory, record in records.items() if is_startup(memory)],
            "psr_parameters": len(self.system.alphabet) * spaces.rank * (spaces.rank + 1),
            "mpsr_parameters": self.psr.parameters,
        }
        evidence = {
            "prime": spaces.modulus.prime,
            "point": list(map(str, spaces.modulus.point)),
            "outcome_space": encoding.space(spaces.outcomes),
            "any_start_minor": None if spaces.rank == spaces.outcomes.rank else self._any_start_minor(),
            "history_space": self._number(spaces.exact(spaces.history_span)),
            "suffix_spaces": {
                name: self._number(spaces.exact(spaces.span(suffix)))
                for suffix, name in zip(needed, self._spell_all(needed), strict=True)
            },
            "memory_spaces": {
                scheme.name(memory): self._number(block.space) for memory, block in blocks.items()
            },
            "spaces": list(map(encoding.space, self._numbers)),
        }
        if further:
            claims[further[0]], evidence[further[0]] = further[1:]
        model = encoding.model(self.system, rewards=kind == "rewards")
        return encoding.header(kind) | claims | {"model": model, "evidence": evidence}

    def independent_states(self, tests: Span) -> list[str]:
        """States at which the outcome vectors of `tests` are independent, as the beginnings of histories."""
        return [f"[{self.system.states[state]}]" for state in sorted(tests.echelon.pivots.tolist())]

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.psr.walker, self.core_tests)

    def _any_start_minor(self) -> Record:
        tests = list(map(self.spaces.spell, self.spaces.any_start_tests))
        return {"histories": self.independent_states(self.spaces.test_span), "tests": tests}

    def _memory_record(self, memory: Memory) -> Record:
        block, span = self.psr.blocks[memory], self.spans[memory]
        record = {
            "memory": self.scheme.name(memory),
            "rank": span.rank,
            "core_tests": list(map(self.spaces.spell, block.tests)),
            "core_histories": list(map(self.spaces.spell_history, span.paths)),
        }
        if is_startup(memory):
            return record
        predictions = self.encode_predictions(block.space) if span.rank == 1 else None
        return record | {"landmark": span.rank == 1, "predictions": predictions}

    def _number(self, space: Subspace) -> int:
        return self._numbers.setdefault(space, len(self._numbers))

    def _spell_all(self, suffixes: Sequence[Suffix]) -> list[str]:
        return [spell_suffix(self.system.alphabet, suffix) for suffix in suffixes]
