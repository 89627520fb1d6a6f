"""`verify --equation` and `verify --core`: exact verdicts on claims that someone derived by hand.

An equation is two *sides*, each a sum of predictions. Each side has an *outcome vector*: its value in every
state. Each history has a *row*: its joint probability with every state. The equation holds just when the
sides' difference has a zero product with the row of every history in scope, so it is enough to try a basis of
these rows. The *scope* is the histories that a claim is about: from the model's start or from any state, and
perhaps only those with one *memory*, which is a way to end.

A test is a `Word`, with a number for each step, or `Steps`, in names. A history is a `Path`: the index of its
start, and then a number for each step. `Terms` is a sum of predictions, as a coefficient for each test.

The basis is found modulo a random prime. The verdict stands only once the checker has accepted its
certificate, and `until_accepted` tries another prime if it has not.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from flint import fmpq

from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, Vector, combine, dot, rational
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.certificate import encoding
from exactpsr.certificate.encoding import Record
from exactpsr.certificate.judgement import Judgement, Outcome, Witness
from exactpsr.errors import ImpossibleHistoryError
from exactpsr.model.alphabet import Alphabet, Steps, Word
from exactpsr.model.memory import Memory
from exactpsr.model.predictions import probability
from exactpsr.projection.parsing import Equation, Terms
from exactpsr.projection.scope import Scope
from exactpsr.structure.certificates import ExtraClaim, write_certificate
from exactpsr.structure.conditions import condition_for, memory_minor
from exactpsr.structure.decomposition import Decomposition
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.shortest import shorter_counterexample

if TYPE_CHECKING:
    import sympy

# No larger error of an equation counts as rounding, however large its coefficients are: a prediction that is
# off by more than a percentage point is wrong for any use.
LARGEST_ROUNDING_ERROR = fmpq(1, 100)


@dataclass(frozen=True, kw_only=True)
class EquationJudgement(Judgement):
    """The verdict on an equation. `exactpsr.EquationVerdict` documents its fields."""

    # It holds in each hidden state too, and not only at histories. None for a PSR, which has no such states.
    in_every_state: bool | None
    # If the sides need only be near, the largest difference between them that was found.
    lower_bound: float | None = None
    # The claim as it was understood or, if it is refuted, the part that fails. `alphabet` spells its tests.
    equations: Sequence[Equation] = ()
    alphabet: Alphabet | None = None


@dataclass(frozen=True)
class Dependency:
    """A listed test as a combination of earlier ones. With no terms, the test can never succeed.

    Attributes
    ----------
    test : Steps
        The test that depends on others.
    bound : float or None
        If it depends on them only within rounding, the proved error of the combination at every history.
    raw_terms
        `terms` as python-flint's numbers.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.verify("tiger", core="ε, open-left tiger-left").dependent[0].terms
    {<ε>: 1/2}
    """

    test: Steps
    raw_terms: dict[Steps, Scalar]
    bound: float | None = None

    @property
    def terms(self) -> dict[Steps, sympy.Expr]:
        """The coefficient of each earlier test."""
        return {test: to_sympy(value) for test, value in self.raw_terms.items()}


@dataclass(frozen=True, kw_only=True)
class CoreJudgement(Judgement):
    """The verdict on a list of core tests. `exactpsr.CoreVerdict` documents its fields."""

    rank: int
    spanned: int
    impossible: list[Steps]
    dependent: list[Dependency]
    completion: list[Steps]
    other: CoreJudgement | None = None


def verify_equation(scope: Scope, sides: tuple[Terms, Terms]) -> EquationJudgement:
    """The verdict on whether two sums of predictions are equal at every history in scope."""
    system = scope.system

    def attempt(modulus: Modulus) -> EquationJudgement:
        found, memory = scope.search(modulus)
        left, right = (outcome_of(found, side) for side in sides)
        difference = combine([(ONE, left), (-ONE, right)])
        witness, must_be_nonzero = None, []
        summary = f"the equation holds at {scope.histories(found.scheme.name(memory))}"
        if path := found.first_nonzero_history(memory, difference):
            path, is_shortest = _shortened(found, memory, difference, path)
            witness, row = sides_after(found, path, sides), found.history_vector(path)
            # With parameters, the history refutes only at values for which it can occur and the sides differ.
            must_be_nonzero = [probability(system, row), dot(row, difference)]
            summary = "the two sides differ after this history"
            summary += ", the shortest that shows it" if is_shortest else ""
        elif system.has_hidden_states:
            summary += ", though not in every hidden state" if difference else ", and in every hidden state"
        verdict: Outcome = "refuted" if witness else "verified"
        claim = equation_claim(found, memory, sides, verdict)
        return EquationJudgement(
            verdict=verdict,
            summary=summary,
            witness=witness,
            holds_where=condition_for(
                system, nonzero=must_be_nonzero, defined=(c for side in sides for c in side.values())
            ),
            in_every_state=not difference if system.has_hidden_states else None,
            proof=write_certificate(
                found, ExtraClaim("equation", "equation", claim, witness and str(witness))
            ),
        )

    return until_accepted(attempt, len(system.parameters))


def _shortened(found: Decomposition, memory: Memory, difference: Vector, path: Path) -> tuple[Path, bool]:
    """A history no longer than `path` at which `difference` is not 0, and whether it is a shortest one."""
    shorter, is_shortest = shorter_counterexample(
        found.system, found.spaces.histories.seeds, [difference], len(path) - 1, (found.scheme, memory)
    )
    return shorter or path, is_shortest


def outcome_of(found: Decomposition, terms: Terms) -> Vector:
    """The exact value of a sum of predictions in each state."""
    return combine((coefficient, found.psr.outcome(test)) for test, coefficient in terms.items())


def sides_after(found: Decomposition, history: Path, sides: tuple[Terms, Terms]) -> Witness:
    """A history that can occur, with the value of each side after it."""
    row = found.history_vector(history)
    values = (dot(row, outcome_of(found, side)) / probability(found.system, row) for side in sides)
    return Witness(found.history(history), *values)


def equation_claim(
    found: Decomposition, memory: Memory, sides: tuple[Terms, Terms], verdict: Outcome
) -> Record:
    """An equation and its verdict, as a certificate states them."""
    left, right = (encoded_terms(found.system.alphabet, side) for side in sides)
    return {"memory": found.scheme.name(memory), "verdict": verdict, "left": left, "right": right}


def encoded_terms(alphabet: Alphabet, terms: Terms) -> Record:
    """A sum of predictions, as a certificate states it."""
    return {alphabet.spell(test): encoding.number(coefficient) for test, coefficient in terms.items()}


def verify_core(scope: Scope, tests: Sequence[Word]) -> CoreJudgement:
    """The verdict on a list of core tests, with that for the other kind of start if its rank differs.

    Core tests from the model's start and from any start are easily confused, so the user is shown both.
    """
    verdict = judge_core(scope, tests)
    # From the model's start, the certificate states both ranks. If they are equal, a second search is spared.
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
    """The verdict on whether the tests are independent and as many as the rank, at the histories in scope."""
    alphabet = scope.system.alphabet

    def attempt(modulus: Modulus) -> CoreJudgement:
        found, memory = scope.search(modulus)
        name = found.scheme.name(memory)
        # `independent` has the indices of the tests that are independent of those before them. `basis` is
        # those tests, and then the others that they need to be a core set.
        independent, basis = found.complete(memory, tests)
        completion = basis[len(independent) :]
        dependent = sorted(set(range(len(tests))) - set(independent))
        solved = found.psr.weights(memory, [tests[index] for index in dependent], basis)
        # Each dependent test as a combination of the basis, by its index.
        combinations: dict[int, Terms] = {
            index: {basis[place]: weight for place, weight in sorted(weights.items())}
            for index, weights in zip(dependent, solved, strict=True)
        }
        verdict: Outcome = "refuted" if dependent or completion else "verified"
        claim = {
            "memory": name,
            "tests": list(map(alphabet.spell, tests)),
            "completion": list(map(alphabet.spell, completion)),
            "verdict": verdict,
        }
        # For the checker: each dependent test's combination, and None for an independent one.
        evidence = [
            encoded_terms(alphabet, combinations[index]) if index in combinations else None
            for index in range(len(tests))
        ]
        dependencies = [
            Dependency(alphabet.steps(tests[index]), {alphabet.steps(test): c for test, c in terms.items()})
            for index, terms in combinations.items()
        ]
        return CoreJudgement(
            verdict=verdict,
            summary=core_summary(len(tests), len(independent), len(basis), scope.place(name)),
            holds_where=condition_for(
                scope.system, minors=[memory_minor(found, memory, basis, "det Pr(core history, then test)")]
            ),
            rank=len(basis),
            spanned=len(independent),
            impossible=[each.test for each in dependencies if not each.raw_terms],
            dependent=[each for each in dependencies if each.raw_terms],
            completion=list(map(alphabet.steps, completion)),
            proof=write_certificate(found, ExtraClaim("core_set", "core_set", claim, evidence)),
        )

    return until_accepted(attempt, len(scope.system.parameters))


def core_summary(listed: int, spanned: int, rank: int, place: str) -> str:
    """In words, whether `listed` tests that span `spanned` dimensions are a core set.

    `place` is empty, or a phrase such as " at the memory left".
    """
    subject = f"this list of {listed:,} test{'' if listed == 1 else 's'}"
    if listed == spanned == rank:
        return f"{subject} is a core set{place}"
    fault = f"spans {spanned:,} of {rank:,} dimensions" if spanned < rank else "is dependent"
    return f"{subject} is not a core set{place}: it {fault}"


def largest_between_0_and_1(terms: Mapping[Word, Scalar] | Mapping[Steps, Scalar]) -> fmpq:
    """The largest size that a sum can have if each of its predictions lies between 0 and 1.

    `terms` holds the coefficient of each test, in numbers or in names. That of ε is a constant.
    """
    constant = sum((rational(value) for test, value in terms.items() if not test), ZERO)
    coefficients = [rational(value) for test, value in terms.items() if test]
    most = constant + sum(value for value in coefficients if value > 0)
    least = constant + sum(value for value in coefficients if value < 0)
    return max(abs(most), abs(least))
