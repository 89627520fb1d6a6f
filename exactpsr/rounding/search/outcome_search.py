"""The search for a few *representative* states of which all others are mixtures, as far as tests can tell.

That is so when the tests' outcome vectors span few dimensions, apart from noise. A span is *suspected* where
the singular values of the clear tests' vectors fall to the size of their errors. It is confirmed if it is
closed: putting one more step in front of a vector `u` gives its *images* `G[step] u`, and those must stay in
the span, but for noise.

A *clear* test is one that is independent of the others by more than rounding explains. `steps` holds the
operators `G[step]` of the rounded model, with the typical error that rounding gives each step.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exactpsr.algebra.pivoting import orthogonal_part
from exactpsr.algebra.sparse import Floats
from exactpsr.rounding.search.lumping import lumped_states
from exactpsr.rounding.search.mixtures import GAP, SUSPECTED_GAP, as_mixtures
from exactpsr.rounding.search.state_mixtures import NoisySteps, StateMixtures
from exactpsr.rounding.search.vectors import left_singular

# Among vectors that each have the error 1, a singular value above this is no noise: even a hundred errors
# that all point the same way come to no more.
_MAX_NOISE_VALUE = 10
# A suspected span is refined this often. On the benchmark, more rounds leave the mean distance as it is.
_REFINEMENTS = 2
# The multiplications that fitting each state's weights singly may take: about a tenth of a second.
_MAX_REFIT_WORK = 30_000_000


def fewest_representatives(steps: NoisySteps, outcomes: Floats, most: int) -> StateMixtures | None:
    """At most `most` representatives that leave only rounding unexplained, or None if none are found.

    `outcomes` has a row for each clear test: its outcome vector, scaled so that its error is 1.
    """
    # First try one representative for each class of states that behave alike.
    lumped = lumped_states(steps, most)
    if lumped:  # mixtures are then of use only if they need fewer
        most = len(lumped.representatives) - 1
    return spanning_mixtures(steps, outcomes, np.ones((len(steps.states), 1)), most) or lumped


def spanning_mixtures(steps: NoisySteps, outcomes: Floats, finals: Floats, most: int) -> StateMixtures | None:
    """At most `most` representatives that suffice for all tests that end in a column of `finals`, or None.

    `finals` is states × columns. A test *ends in* a column `f` if its outcome vector is `G[s1] … G[sk] f`.
    Ordinary tests end in all ones, and other columns serve for rewards. `outcomes` has a row for each clear
    such test: its outcome vector, scaled so that its error is 1.
    """
    fixed = np.linalg.qr(finals)[0]
    for suspected in _suspected_spans(outcomes, fixed.shape[1], most):
        basis = _closed_span(steps, suspected, fixed)
        if basis is not None and (found := _fitted(steps, basis)):
            return found
    return None


def _suspected_spans(outcomes: Floats, least: int, most: int) -> Iterator[Floats]:
    """Orthonormal bases, of `least` to `most` columns, of spans that may hold the rows apart from noise.

    The rows are those of `outcomes`. The first span is that of their singular vectors above the noise, if the
    singular values then fall sharply. The second is that of all the rows.
    """
    directions, values = left_singular(outcomes.T)
    strong = np.count_nonzero(values > _MAX_NOISE_VALUE)
    if least <= strong < min(most + 1, len(values)) and values[strong - 1] > SUSPECTED_GAP * values[strong]:
        yield directions[:, :strong]
    if least <= len(values) <= most:
        yield directions


def _closed_span(steps: NoisySteps, basis: Floats, fixed: Floats) -> Floats | None:
    """An orthonormal basis near `basis` that spans its own images apart from noise, or None if there is none.

    The span keeps its dimension and the orthonormal columns `fixed`. Its other directions are replaced by
    the strongest of its images, which hold less noise than long tests do. It counts as closed if there is a
    gap between the weakest direction that is kept and the strongest that is dropped.
    """
    count = basis.shape[1] - fixed.shape[1]
    for _ in range(_REFINEMENTS):
        images = np.hstack(list(steps.before(basis)))  # states × (steps × dimensions)
        directions, strengths = left_singular(orthogonal_part(images.T, fixed.T).T)
        basis = np.linalg.qr(np.hstack([fixed, directions[:, :count]]))[0]
    # The 1 stands for `fixed` if no direction is kept, and the 0 serves if none is dropped.
    weakest_kept, strongest_dropped = np.concatenate([[1], strengths, [0]])[count : count + 2]
    return basis if weakest_kept >= GAP * strongest_dropped else None


def _fitted(steps: NoisySteps, basis: Floats) -> StateMixtures | None:
    """The states as mixtures of representatives, or None if that errs by more than rounding explains.

    `basis` is states × dimensions, and there is a representative for each dimension. A state's weights are
    those that give its row of `basis` from the representatives' rows.
    """
    count = basis.shape[1]
    fitted = StateMixtures(steps, *as_mixtures(basis, count))
    if found := fitted.sparsest():
        return found
    is_affordable = fitted.images.size * count**2 <= _MAX_REFIT_WORK
    # A refit changes the representatives' operators too, so a second one follows it.
    return fitted.refitted().refitted().sparsest() if is_affordable else None
