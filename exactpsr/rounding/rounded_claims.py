"""Equations and core sets of a rounded model. A claim counts only as far as it survives the rounding.

A model is *rounded* if its numbers look cut short, as 0.341097 does. That can raise its exact rank, so tests
that were meant to be dependent are independent by a hair.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from exactpsr.algebra.sparse import exact_value
from exactpsr.errors import InputError
from exactpsr.model.alphabet import Word
from exactpsr.model.memory import Memory
from exactpsr.model.psr import PredictiveModel
from exactpsr.projection.claims import (
    LARGEST_ROUNDING_ERROR,
    CoreJudgement,
    Dependency,
    EquationJudgement,
    core_summary,
    judge_core,
    verify_core,
)
from exactpsr.projection.equations import Solution, chosen_psr, rule_tests, solve_exactly
from exactpsr.projection.parsing import Terms
from exactpsr.projection.scope import Scope
from exactpsr.rounding.fitted_equations import EquationFitter, explained_errors
from exactpsr.rounding.near_equations import Tolerance, difference_of, verify_near
from exactpsr.rounding.rounding import Rounding
from exactpsr.rounding.search.clear_sequences import CORE_EAGERNESS
from exactpsr.rounding.search.copies import Copies
from exactpsr.rounding.search.sequences import far_from_dependent
from exactpsr.rounding.search.vectors import least_squares, unit_rows
from exactpsr.verification.bounds.figures import at_most


@dataclass(frozen=True, eq=False)
class RoundedClaims:
    """Solves and judges within rounding, at the histories of `scope`: all of them, or those of one memory.

    The *given* model is the one as written. The *reduced* model, if `rounding` has found one, is an exact
    model of lower rank within the rounding. The *analysed* model is the reduced one, or else the given one.
    """

    scope: Scope
    rounding: Rounding

    @property
    def analysed_scope(self) -> Scope:
        """The scope's histories in the analysed model, by default with the core tests of `analyze`."""
        reduction = self.rounding.reduction
        system = reduction.system if reduction else self.scope.system
        choose_core = self.scope.choose_core or self.rounding.with_clear_core
        return replace(self.scope, system=system, choose_core=choose_core)

    def verify_equation(self, sides: tuple[Terms, Terms], is_approximate: bool) -> EquationJudgement:
        """The verdict on whether the sides differ by no more than rounding explains, at every history.

        A larger difference refutes the claim. A smaller one verifies it, if it is also at most
        `LARGEST_ROUNDING_ERROR`; between the two it is undecided. Unless `is_approximate`, sides that differ
        in every model within the rounding (the *enclosure*) are refuted too, however near they are.
        """
        explained = exact_value(float(explained_errors(self.rounding, [difference_of(sides)])[0]))
        enclosure = None if is_approximate else self.rounding.enclosure
        accepted = min(explained, LARGEST_ROUNDING_ERROR)
        tolerance = Tolerance(accepted=accepted, refused=explained, name="rounding", enclosure=enclosure)
        return verify_near(self.scope, sides, tolerance)

    def solve(
        self,
        psr: PredictiveModel,
        memory: Memory,
        targets: Sequence[Word],
        basis: Sequence[Word],
        digits: int | None,
    ) -> list[Solution]:
        """The prediction of each test in `targets`, as a combination of those of the tests in `basis`.

        It is exact if there is no reduced model. Otherwise it is fitted in floats, and its error is bounded.
        """
        if self.rounding.reduction is None:
            return solve_exactly(psr, memory, targets, basis, digits)
        return EquationFitter(self.rounding, psr, memory).solve(targets, basis)

    def require_core(self, tests: Sequence[Word]) -> None:
        """Refuse tests that are not a core set within rounding."""
        if (verdict := self.verify_core(tests)).verdict == "refuted":
            raise InputError(f"{verdict.summary}; 'exactpsr verify --core' names the faults")

    def verify_core(self, tests: Sequence[Word]) -> CoreJudgement:
        """The verdict on whether the tests are a core set within rounding.

        A test *survives* if it is further from the span of the earlier ones than rounding could move it.
        The exact verdict in the analysed model stands, except in these cases:

        - Exactly independent tests, of which too few survive, are undecided if no more of the model's own
          core tests survive. The rounding is then too coarse to tell a good list from a bad one.
        - Otherwise, tests whose exact independence does not survive are refuted.
        - In a reduced model, the verdict's equations are fitted to the given model, with their errors.
        """
        scope, is_reduced = self.analysed_scope, self.rounding.reduction is not None
        found, psr = chosen_psr(scope, None)
        fitter = EquationFitter(self.rounding, psr, psr.find(scope.at))
        own_core = psr.blocks[fitter.memory].tests  # those that `analyze` gives
        # Survival is tried on copies of the given model with other rounding errors, at the core histories.
        histories = list(map(self.rounding.original_history, found.histories_of(fitter.memory)))
        copies = Copies(self.rounding.enclosure, histories)
        surviving, own_surviving = copies.surviving(tests), copies.surviving(own_core)
        exact = self._exact_verdict(tests)
        is_exactly_independent = exact.spanned == len(tests)  # `spanned` is the rank of the tests
        if is_exactly_independent and len(own_surviving) <= len(surviving) < len(own_core):
            summary = (
                f"{len(surviving):,} of these {len(tests):,} tests are independent beyond the rounding, and "
                f"no better list is known for the rank {len(own_core):,}; --literal judges them as written"
            )
            return replace(exact, verdict="undecided", summary=summary, proof=None, other=None)
        if len(surviving) < exact.spanned or (is_reduced and exact.verdict == "refuted"):
            return self._refutation(fitter, tests, surviving, exact)
        return self._with_rule_error(exact, fitter, tests) if is_reduced else exact

    def _exact_verdict(self, tests: Sequence[Word]) -> CoreJudgement:
        """The verdict in the analysed model, with a certificate about the given one."""
        if self.rounding.reduction is None:
            return verify_core(self.analysed_scope, tests)
        verdict = judge_core(self.analysed_scope, tests)
        assert verdict.certificate is not None
        return replace(verdict, proof=self.rounding.certificate(verdict.certificate))

    def _with_rule_error(
        self, verified: CoreJudgement, fitter: EquationFitter, tests: Sequence[Word]
    ) -> CoreJudgement:
        """The verdict on a reduced model's core set, with the error of its update rule in the given model.

        Nearly dependent tests have large coefficients, which magnify the rounding. If the error is too large
        to be called rounding, the verdict becomes undecided.
        """
        # The rule has an equation for ε, for each step, and for each step followed by a next core test.
        psr = fitter.psr.with_tests(fitter.memory, tests)
        solutions = replace(fitter, psr=psr).bounded([(), *rule_tests(psr, fitter.memory)], tests)
        bound = max(each.bound or 0.0 for each in solutions)
        error = f"the equations of its update rule err by at most {at_most(bound)} at every history"
        if bound <= float(LARGEST_ROUNDING_ERROR):
            return replace(verified, summary=f"{verified.summary} within rounding: {error}", bound=bound)
        summary = f"this list of {len(tests):,} is too near to dependent for the model's rounding: {error}"
        return replace(verified, verdict="undecided", summary=summary, bound=bound, proof=None)

    def _refutation(
        self, fitter: EquationFitter, tests: Sequence[Word], surviving: list[int], exact: CoreJudgement
    ) -> CoreJudgement:
        """The verdict on tests of which only those at the places `surviving` are independent within rounding.

        Each other test is fitted to the survivors before it, and is impossible if that leaves no terms. Only
        a list that the `exact` verdict refutes too has a certificate. The fit's error is bounded only in a
        POMDP, since the bound takes each belief as a mixture of hidden states.
        """
        steps, dependencies = self.scope.system.alphabet.steps, []
        for place in sorted(set(range(len(tests))) - set(surviving)):
            target, earlier = [tests[place]], [tests[other] for other in surviving if other < place]
            if self.scope.system.has_hidden_states:
                terms, _, bound = fitter.bounded(target, earlier)[0]
            else:
                terms, bound = fitter.fitted(target, earlier)[0], None
            named_terms = {steps(test): weight for test, weight in terms.items()}
            dependencies.append(Dependency(steps(tests[place]), named_terms, bound))
        where = f"{self.scope.place(fitter.psr.scheme.name(fitter.memory))} within rounding"
        return CoreJudgement(
            verdict="refuted",
            summary=core_summary(len(tests), len(surviving), exact.rank, where),
            rank=exact.rank,
            spanned=len(surviving),
            impossible=[each.test for each in dependencies if not each.raw_terms],
            dependent=[each for each in dependencies if each.raw_terms],
            completion=list(map(steps, _completion(fitter, [tests[place] for place in surviving]))),
            proof=exact.proof if exact.verdict == "refuted" else None,
        )


def _completion(fitter: EquationFitter, independent: Sequence[Word]) -> list[Word]:
    """The memory's own core tests that add most to some independent tests, and make them a core set."""
    own = fitter.psr.blocks[fitter.memory].tests
    given, candidates = (unit_rows(fitter.coordinates(tests)) for tests in (independent, own))
    # What each candidate adds is its part outside the span of the given tests.
    additions = candidates - least_squares(given, candidates) @ given
    return far_from_dependent(own, additions, len(own) - len(independent), CORE_EAGERNESS)
