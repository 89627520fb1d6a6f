"""`verify --equation` and `verify --core`: claims that someone derived by hand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ONE, Scalar, combine, dot
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.certificate import encoding
from exactpsr.certificate.judgement import Judgement, Witness
from exactpsr.errors import ImpossibleHistoryError
from exactpsr.model.alphabet import Alphabet, Steps, Word
from exactpsr.model.predictor import probability
from exactpsr.projection.parsing import Equation, Terms
from exactpsr.projection.scope import Scope
from exactpsr.structure.certificates import ExtraClaim, write_certificate
from exactpsr.structure.conditions import condition_for, memory_minor
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.shortest import shorter_counterexample


@dataclass(frozen=True, kw_only=True)
class EquationJudgement(Judgement):
    # It holds in each hidden state, not only at the histories that can occur. None for a PSR.
    in_every_state: bool | None
    # The claim as it was understood or, if it is refuted, the part of it that fails; and its names.
    equations: Sequence[Equation] = ()
    alphabet: Alphabet | None = None


@dataclass(frozen=True)
class Dependency:
    """A listed test as a combination of earlier ones. With no terms, the test can never succeed."""

    test: Steps
    exact_terms: dict[Steps, Scalar]

    @property
    def terms(self) -> dict[Steps, Any]:
        return {test: to_sympy(value) for test, value in self.exact_terms.items()}


@dataclass(frozen=True, kw_only=True)
class CoreJudgement(Judgement):
    rank: int
    # How many dimensions the listed tests span.
    spanned: int
    impossible: list[Steps]
    dependent: list[Dependency]
    # Tests that make the independent ones a core set.
    completion: list[Steps]
    # Where the rank and the any-start rank differ, the answer in the sense that was not asked for.
    other: CoreJudgement | None = None


def verify_equation(scope: Scope, sides: tuple[Terms, Terms]) -> EquationJudgement:
    """The verdict on whether two sums of predictions are equal at every history in scope."""
    system = scope.system

    def attempt(modulus: Modulus) -> EquationJudgement:
        decomposition, memory = scope.search(modulus)
        psr, name = decomposition.psr, decomposition.scheme.name(memory)
        left, right = (combine((c, psr.outcome(test)) for test, c in side.items()) for side in sides)
        difference, witness = combine([(ONE, left), (-ONE, right)]), None
        nonzero = []
        if path := decomposition.first_nonzero_history(memory, difference):
            starts = [{s: ONE} for s in range(len(system.states))] if scope.any_start else [system.start]
            shorter, is_shortest = shorter_counterexample(
                system, starts, [difference], len(path) - 1, (decomposition.scheme, memory)
            )
            path = shorter or path
            row = decomposition.history_vector(path)
            values = (dot(row, side) / probability(system, row) for side in (left, right))
            witness = Witness(decomposition.history(path), *values)
            nonzero = [probability(system, row), dot(row, difference)]
        verdict: Any = "refuted" if witness else "verified"
        claim = {"memory": name, "verdict": verdict} | {
            key: {system.alphabet.spell(test): encoding.number(c) for test, c in side.items()}
            for key, side in zip(("left", "right"), sides, strict=True)
        }
        if witness:
            summary = f"the two sides differ at a {'shortest ' if is_shortest else ''}history"
        elif not system.has_hidden_states:
            summary = f"the equation holds at {scope.histories(name)}"
        else:
            states = "though not in every hidden state" if difference else "and in every hidden state"
            summary = f"the equation holds at {scope.histories(name)}, {states}"
        return EquationJudgement(
            verdict=verdict,
            summary=summary,
            witness=witness,
            holds_where=condition_for(
                system, nonzero=nonzero, defined=(c for side in sides for c in side.values())
            ),
            in_every_state=not difference if system.has_hidden_states else None,
            certificate=write_certificate(
                decomposition, ExtraClaim("equation", "equation", claim, witness and str(witness))
            ),
        )

    return until_accepted(attempt, len(system.parameters))


def verify_core(scope: Scope, tests: Sequence[Word]) -> CoreJudgement:
    verdict = judge_core(scope, tests)
    claims = verdict.certificate or {}
    ranks_agree = not scope.any_start and claims["rank"] == claims["any_start_rank"]
    if ranks_agree or not scope.system.has_hidden_states:
        return verdict
    try:
        other = judge_core(replace(scope, any_start=not scope.any_start), tests)
    except ImpossibleHistoryError:
        return verdict  # the memory occurs only from other starts
    return verdict if other.rank == verdict.rank else replace(verdict, other=other)


def judge_core(scope: Scope, tests: Sequence[Word]) -> CoreJudgement:
    steps, spell = scope.system.alphabet.steps, scope.system.alphabet.spell

    def attempt(modulus: Modulus) -> CoreJudgement:
        decomposition, memory = scope.search(modulus)
        name = decomposition.scheme.name(memory)
        independent, completion = decomposition.complete(memory, tests)
        basis = [tests[index] for index in independent] + completion
        others = sorted(set(range(len(tests))) - set(independent))
        solved = (
            decomposition.psr.weights(memory, [tests[index] for index in others], basis) if others else []
        )
        combinations: dict[int, Terms] = {
            index: {basis[place]: weight for place, weight in sorted(weights.items())}
            for index, weights in zip(others, solved, strict=True)
        }
        verdict: Any = "refuted" if others or completion else "verified"
        claim = {
            "memory": name,
            "tests": list(map(spell, tests)),
            "completion": list(map(spell, completion)),
            "verdict": verdict,
        }
        evidence = [
            {spell(test): encoding.number(c) for test, c in combinations[index].items()}
            if index in combinations
            else None
            for index in range(len(tests))
        ]
        where = f" at the memory {name}" if scope.at is not None else ""
        where += " from any start" if scope.any_start else ""
        fault = f"spans {len(independent):,} of {len(basis):,} dimensions" if completion else "is dependent"
        finding = f"a core set{where}" if verdict == "verified" else f"not a core set{where}: it {fault}"
        return CoreJudgement(
            verdict=verdict,
            summary=f"this list of {len(tests):,} is {finding}",
            holds_where=condition_for(
                scope.system,
                minors=[memory_minor(decomposition, memory, basis, "det Pr(core history, then test)")],
            ),
            rank=len(basis),
            spanned=len(independent),
            impossible=[steps(tests[index]) for index, terms in combinations.items() if not terms],
            dependent=[
                Dependency(steps(tests[index]), {steps(test): c for test, c in terms.items()})
                for index, terms in combinations.items()
                if terms
            ],
            completion=list(map(steps, completion)),
            certificate=write_certificate(decomposition, ExtraClaim("core_set", "core_set", claim, evidence)),
        )

    return until_accepted(attempt, len(scope.system.parameters))
