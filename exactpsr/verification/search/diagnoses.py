"""Name the usual mistakes in a float candidate when they explain why it is not near the model.

A *layout* is the order of the axes and names in a candidate's arrays. A wrong one is found by trying
*repairs*, which rearrange the entries, until sampled runs show hardly any error. No verdict rests on it.

An `Aligner` holds the model and the candidate, each as intervals whose centres are their `middle`. Its
`spaces` has the model's exact rank and PSR, or is None if the model is too large to analyse.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import Floats, SparseMatrix, exact_value
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.errors import SequenceError
from exactpsr.model.alphabet import Alphabet, Word, some
from exactpsr.model.float_process import ExplicitProcess, explicit_process
from exactpsr.model.floats import FloatSystem
from exactpsr.projection.claims import judge_core
from exactpsr.projection.scope import Scope
from exactpsr.verification.judgements import Diagnosis
from exactpsr.verification.search.alignment import Aligner
from exactpsr.verification.search.sampling import SampledRuns
from exactpsr.verification.search.sequences import Finding, SequenceErrors

# A wrong layout shows within a few steps, so repairs are tried on runs of this length.
_TRIAL_STEPS = 6
# A repair explains the failure if it divides the mean squared error by this much, which is ten times in each
# error, and leaves at most this, which is some 0.03 in each and so allows for a learned model.
_MIN_IMPROVEMENT, _MAX_REMAINING_ERROR = 100, 1e-3
# An error in a probability that the rounding of a right candidate's entries can explain.
_MAX_ROUNDING_ERROR = 1e-12
# A basis this ill conditioned can magnify that error to the default tolerance.
_MIN_HARMFUL_CONDITION = 1e6
# Floats cannot measure a larger condition number.
_MAX_CONDITION = 1e16
# Six digits show at least two of a difference from 1 that is larger than this.
_MIN_VISIBLE_DIFFERENCE = fmpq(1, 10_000)
# Trying other layouts copies the candidate's arrays many times. One of this size takes 130 MB.
_MAX_REARRANGED_ENTRIES = 2**24
# Matching names takes time cubic in their number, and this many take about a second.
_MAX_MATCHED_NAMES = 1_000


def structural_faults(aligner: Aligner, core_tests: Sequence[str], first_error: float) -> list[Diagnosis]:
    """A wrong layout and too few dimensions or, failing those, a poor basis.

    `core_tests` are the tests that the candidate says its coordinates predict, if it does. `first_error` is
    its largest error in predicting the first step.
    """
    found = list(_layout_mistakes(aligner.model.middle, aligner.candidate.middle, aligner.system.alphabet))
    # Rounding a model's numbers can raise its rank. So dimensions are counted against the exact model of
    # lower rank that they probably came from, if there is one.
    meant = aligner.within_rounding or aligner
    if meant.spaces and meant.dimensions < meant.spaces.rank:
        counts = f"the candidate has {meant.dimensions}, and the model's rank is {meant.spaces.rank}"
        found.append(Diagnosis("too-few-dimensions", f"too few dimensions: {counts}"))
    return found or list(_poor_basis(meant, core_tests, first_error))


def _layout_mistakes(
    model: ExplicitProcess, candidate: ExplicitProcess, alphabet: Alphabet
) -> Iterator[Diagnosis]:
    """The rearrangement of the candidate's entries, if there is one, that makes its errors go away."""

    def trial_error(process: ExplicitProcess) -> float:
        return SampledRuns(model, process, _TRIAL_STEPS).mean_squared_error

    if len(alphabet) * candidate.size**2 > _MAX_REARRANGED_ENTRIES:
        return
    allowed = min(trial_error(candidate) / _MIN_IMPROVEMENT, _MAX_REMAINING_ERROR)
    if allowed <= _MAX_ROUNDING_ERROR**2:
        return  # short runs show no fault to repair
    operators = candidate.operators.as_array()
    arrays = FloatSystem(candidate.start, operators, candidate.final, alphabet.actions, alphabet.observations)
    for diagnosis, repaired in _repairs(model, arrays):
        if trial_error(explicit_process(repaired)) < allowed:
            yield diagnosis
            return


def _repairs(model: ExplicitProcess, candidate: FloatSystem) -> Iterator[tuple[Diagnosis, FloatSystem]]:
    """Each usual mistake, with the candidate as it is once that is undone."""
    operators = candidate.operators
    actions, observations, size, _ = operators.shape
    transposed = operators.mT
    if candidate.in_paper_form:
        # The last dimension only reports a step's probability, so the paper's `M_ao` is the rest.
        transposed = operators.copy()
        transposed[:, :, :-1, :-1] = operators[:, :, :-1, :-1].mT
    ends_swapped = replace(candidate, initial=candidate.final, final=candidate.initial)
    message = "the operators look transposed: the state is a row, multiplied from the left"
    yield Diagnosis("transposed", message), replace(candidate, operators=transposed)
    message = "the operators look transposed, and the initial and final vectors swapped"
    yield Diagnosis("transposed", message), replace(ends_swapped, operators=transposed)
    yield Diagnosis("swapped-ends", "the initial and final vectors look swapped"), ends_swapped

    message = "the action and observation axes look swapped: actions come first"
    by_action = operators.reshape(observations, actions, size, size).swapaxes(0, 1)
    yield Diagnosis("swapped-axes", message), replace(candidate, operators=by_action)
    message = "the axes look swapped: they must be action, observation, row, column"
    # These fit only where the sizes happen to agree, since other shapes are refused when they are read.
    for axes in ((2, 3, 0, 1), (0, 3, 1, 2), (0, 2, 1, 3)):
        if operators.transpose(axes).shape == operators.shape:
            yield Diagnosis("swapped-axes", message), replace(candidate, operators=operators.transpose(axes))
    yield from _reorderings(model, candidate)


def _reorderings(model: ExplicitProcess, candidate: FloatSystem) -> Iterator[tuple[Diagnosis, FloatSystem]]:
    """The order of the actions, and that of the observations, in which they act most like the model's."""
    from scipy.optimize import linear_sum_assignment  # slow to load, and a right candidate never needs it

    profiles = _profiles(model), _profiles(explicit_process(candidate))
    for axis, kind in enumerate(("actions", "observations")):
        names = candidate.alphabet.names(axis)
        if len(names) > _MAX_MATCHED_NAMES:
            continue
        # A row for each name.
        true, claimed = (np.moveaxis(each, axis, 0).reshape(len(names), -1) for each in profiles)
        # The squared distances, as the model's names × the candidate's, less a constant for each row.
        costs = (claimed**2).sum(axis=1) - 2 * true @ claimed.T
        if not np.isfinite(costs).all():
            continue
        _, order = linear_sum_assignment(costs)
        if moves := [f"its {names[old]} acts as {names[new]}" for new, old in enumerate(order) if new != old]:
            diagnosis = Diagnosis("reordered", f"the candidate's {kind} look out of order: {some(moves)}")
            yield diagnosis, replace(candidate, operators=candidate.operators.take(order, axis))


def _profiles(side: ExplicitProcess) -> Floats:
    """A fingerprint of each step, as actions × observations × features.

    The features are the chance of that step, and of it twice in a row, after 0, 1, 2 … random actions. No
    renaming of the other steps changes these.
    """
    state, columns = side.start, []
    for _ in range(_TRIAL_STEPS):
        following = side.operators.forward(state[None])[:, 0]
        columns += [following @ side.final, (following * side.chances).sum(axis=1)]
        state = following.sum(axis=0) / side.operators.actions
    return np.column_stack(columns).reshape(side.operators.actions, side.operators.observations, -1)


def _poor_basis(aligner: Aligner, core_tests: Sequence[str], first_error: float) -> Iterator[Diagnosis]:
    """Core tests that are no core set, or a basis that magnifies rounding enough to explain the errors."""
    tests = []
    with suppress(SequenceError):  # the candidate may have other names for its steps
        tests = aligner.system.alphabet.words(list(core_tests))
    if not tests or aligner.spaces is None:
        condition, subject = aligner.condition_number(), "its first step is right, but its basis looks"
    elif not (verdict := judge_core(Scope(aligner.system), tests)):
        yield Diagnosis("not-core-tests", f"its core_tests are wrong: {verdict.summary}")
        return
    else:
        psr = aligner.spaces.psr
        columns = [psr.column(psr.find(None), test) for test in tests]
        condition = float(np.linalg.cond(SparseMatrix.from_rows(columns, len(tests)).rounded()))
        subject = "its core tests are a core set, but they are"
    if condition >= _MIN_HARMFUL_CONDITION and first_error <= _MAX_ROUNDING_ERROR * condition:
        shown = min(condition, _MAX_CONDITION)
        message = (
            f"{subject} too ill conditioned for floats (condition number about {shown:.0e}); "
            "'exactpsr equations --core stable' gives better core tests"
        )
        yield Diagnosis("ill-conditioned", message)


def improper_probabilities(
    alphabet: Alphabet, claimed: Callable[[Word], fmpq], search: SequenceErrors, noticeable: float
) -> Iterator[Diagnosis]:
    """Ways in which the candidate is no probability distribution at all. Each is confirmed exactly.

    `claimed` gives its exact probabilities, and only faults of more than `noticeable` count. `search` has the
    suspects, found in floats: its `negatives` are sequences, and its `leaks` are histories and actions whose
    observations' probabilities do not add up to the history's.
    """
    noticeable = max(noticeable, _MAX_ROUNDING_ERROR)
    least = exact_value(noticeable)

    def first(findings: list[Finding]) -> Finding | None:
        return next((finding for finding in findings if finding.size > noticeable), None)

    if (found := first(search.negatives)) and (value := claimed(search.word(found))) < -least:
        sequence = alphabet.show(search.word(found))
        yield Diagnosis("negative", f"a negative probability: {approximately(value, 3)} for {sequence}")
    if abs(claimed(()) - 1) > least:
        message = f"probabilities do not sum to 1: the empty sequence gets {_near_one(claimed(()))}"
        yield Diagnosis("not-normalised", message)
    elif found := first(search.leaks):
        history, action = search.history(found), found.letter  # for a leak, that field holds an action
        letters = (alphabet.letter(action, observation) for observation in range(len(alphabet.observations)))
        before, after = claimed(history), sum(claimed((*history, letter)) for letter in letters)
        if before and abs(after - before) > least:
            place = f" after {alphabet.show(history)}" if history else " at the start"
            message = f"the observations of {alphabet.actions[action]} add up to {_near_one(after / before)}"
            yield Diagnosis("not-normalised", f"probabilities do not sum to 1: {message}{place}")


def _near_one(value: fmpq) -> str:
    """A number in digits that show how it differs from 1."""
    if abs(value - 1) > _MIN_VISIBLE_DIFFERENCE:
        return approximately(value, 6)
    return f"1 {'+' if value > 1 else '-'} {approximately(abs(value - 1), 3)}"
