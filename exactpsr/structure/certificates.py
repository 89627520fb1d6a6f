"""The certificate of a `Decomposition`: a system's ranks, core sequences and memories.

It has *claims*, such as ranks, and *evidence* for them. A rank is bounded from below by a *minor*: histories
and tests whose matrix of joint probabilities is invertible. It is bounded from above by an exact space that
holds the vectors of all the histories in question. proofs/specification.md gives the layout.

Sequences are spelled out as text if they are few. Otherwise they go into two *trees*, of histories and of
tests, in which each is a shorter one plus a step, and is named by its index. Spaces are named by index too.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from exactpsr.algebra.closure import Span
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.paths import Path
from exactpsr.certificate import encoding
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory, Suffix, is_startup, spell_suffix
from exactpsr.model.system import LinearSystem
from exactpsr.structure.decomposition import Decomposition
from exactpsr.structure.memories import beginnings
from exactpsr.structure.naming import Namer

# Up to this many sequences are spelled out for people to read. More go into the certificate's trees.
_MOST_SPELLED = 100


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
    return CertificateWriter(found).certificate(extra)


def equivalence_certificate(model: LinearSystem, candidate: LinearSystem, outcomes: Subspace) -> Record:
    """The certificate that a candidate, which has the model's actions and observations, predicts as it does.

    `outcomes` has a coordinate for each of the model's states and then each of the candidate's. It must hold
    every test's two outcome vectors side by side, and no step may lead out of it. The checker confirms that,
    and that the two starts agree on all of it.
    """
    return encoding.header("equivalence") | {
        "action_order": list(range(len(model.actions))),
        "observation_order": list(range(len(model.observations))),
        "verdict": "verified",
        "model": encoding.model(model, rewards=model.rewards is not None),
        "candidate": encoding.model(candidate, rewards=model.rewards is not None),
        "evidence": {"side": "tests", "space": encoding.space(outcomes)},
    }


class CertificateWriter:
    """Writes the parts of one certificate, which share its trees of sequences and its list of spaces."""

    def __init__(self, found: Decomposition) -> None:
        self.found, self.spaces, self.alphabet = found, found.spaces, found.system.alphabet
        sequences = len(self.spaces.tests.tree.parents) + len(self.spaces.histories.tree.parents)
        self._test_names, self._history_names = found.namers(is_spelled=sequences <= _MOST_SPELLED)
        self._core_tests = self._tests(found.core_tests)
        self._spaces: dict[Subspace, int] = {}

    def certificate(self, extra: ExtraClaim | None = None) -> Record:
        """The model, its ranks and memories, and any further claim, with their evidence."""
        found, kind = self.found, extra.kind if extra else "analysis"
        claims, evidence = self.analysis(extra.suffixes if extra else ())
        evidence = {"prime": found.modulus.prime, "point": list(map(str, found.modulus.point))} | evidence
        if extra:
            claims[extra.key], evidence[extra.key] = extra.claim, extra.evidence
        model = encoding.model(found.system, rewards=kind in ("rewards", "reward_memories"))
        return encoding.header(kind) | {
            "any_start": found.any_start,
            **claims,
            "model": model,
            "evidence": evidence,
        }

    def analysis(self, extra_suffixes: Sequence[Suffix] = ()) -> tuple[Record, Record]:
        """The claims about the ranks and memories, and their evidence, with further suffixes' spaces."""
        found, scheme, blocks = self.found, self.found.scheme, self.found.psr.blocks
        # The checker gets a suffix's space from that of the suffix without its last step, so those
        # `beginnings` are listed too.
        members = [suffix for memory in (*(scheme.listed or ()), *blocks) for suffix in memory]
        startups = [memory[0] for memory in blocks if is_startup(memory)]
        needed = [*beginnings([*members, *extra_suffixes]), *startups, *extra_suffixes]
        bounds = {self._suffix(suffix): self.spaces.suffixes[suffix] for suffix in needed}
        # To save time, the predictions of all the landmarks are computed together.
        found.prepare_predictions(
            b.space for key, b in blocks.items() if b.space.rank == 1 and not is_startup(key)
        )
        claims = {
            "rank": found.rank,
            "any_start_rank": found.any_start_rank,
            "core_tests": self._core_tests,
            "core_histories": self._histories(found.core_histories),
            "scheme": scheme.length
            if scheme.listed is None
            else [list(map(self._suffix, m)) for m in scheme.listed],
            "memories": [self._memory(memory) for memory in blocks if not is_startup(memory)],
            "startup_memories": [self._memory(memory) for memory in blocks if is_startup(memory)],
            "psr_parameters": found.psr_parameters,
            "mpsr_parameters": found.psr.parameters,
        }
        is_higher = found.any_start_rank > found.rank
        evidence = {
            "outcome_space": encoding.space(found.outcomes),
            "any_start_minor": self.state_minor(self.spaces.test_span) if is_higher else None,
            "history_space": self._space(found.history_space),
            "suffix_spaces": {
                name: self._space(self.spaces.exact(span)) for name, span in bounds.items() if span.rank
            },
            "memory_spaces": {
                scheme.name(memory): self._space(block.space) for memory, block in blocks.items()
            },
            "spaces": list(map(encoding.space, self._spaces)),
        }
        return claims | {
            "histories": self._history_names.entries,
            "tests": self._test_names.entries,
        }, evidence

    def minor(self, histories: Sequence[Path], tests: Sequence[Word]) -> Record:
        """Histories and tests whose joint probabilities are invertible: a lower bound on a rank."""
        return {"histories": self._histories(histories), "tests": self._tests(tests)}

    def state_minor(self, tests: Span, endings: Sequence[str] = ()) -> Record:
        """A minor whose rows are hidden states, and not histories: a lower bound on an any-start rank.

        The states are the pivots of the span of `tests`. Tests that may end in an action's reward (*intents*)
        come from a search with a tree of its own. They need `endings`, the names of that tree's roots: ε and
        each action's reward.
        """
        names = self._test_names
        if endings:
            names = Namer(self.alphabet, tests.tree, endings, forward=False, is_spelled=names.is_spelled)
            names.entries = self._test_names.entries
        states = [f"[{self.found.system.states[state]}]" for state in tests.basis.pivots.tolist()]
        return {"histories": states, "tests": names(tests.nodes)}

    def predictions(self, space: Subspace) -> list[list[object]]:
        """The non-zero predictions of the core tests on a space of rank 1."""
        found = self.found.predictions_by_index(space)
        return [[self._core_tests[index], encoding.number(value)] for index, value in found.items()]

    def _memory(self, memory: Memory) -> Record:
        """One memory's claims: its rank, its core sequences and, for a landmark, its predictions."""
        block = self.found.psr.blocks[memory]
        record = {
            "memory": self.found.scheme.name(memory),
            "rank": block.space.rank,
            "core_tests": self._tests(block.tests),
            "core_histories": self._histories(self.found.histories_of(memory)),
        }
        if is_startup(memory):
            return record
        is_landmark = block.space.rank == 1
        return record | {
            "landmark": is_landmark,
            "predictions": self.predictions(block.space) if is_landmark else None,
        }

    def _tests(self, tests: Sequence[Word]) -> list[int | str]:
        """Each test's text, or its index in the certificate's tree."""
        return self._test_names(self.found.test_nodes(tests))

    def _histories(self, histories: Sequence[Path]) -> list[int | str]:
        """Each history's text, or its index in the certificate's tree."""
        return self._history_names(self.found.history_nodes(histories))

    def _space(self, space: Subspace) -> int:
        """Its index in the certificate's list of spaces."""
        return self._spaces.setdefault(space, len(self._spaces))

    def _suffix(self, suffix: Suffix) -> str:
        return spell_suffix(self.alphabet, suffix)
