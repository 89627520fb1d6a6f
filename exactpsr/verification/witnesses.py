"""Evaluate exactly the sequences that a float search suspects. Only an exact error may refute.

The *candidate* is the model that is being compared with the true `system`. A *witness* is a sequence with its
probability in each, and its *error* is the size of their difference. `search.errors` has the worst sequence
that floats found at each length from 1 on, and `search.word` spells one out as a `Word`, in step numbers.
"""

from __future__ import annotations

from functools import cached_property

from flint import fmpq

from exactpsr.algebra.sparse import nearest_float, rational
from exactpsr.certificate.judgement import Witness, error_of
from exactpsr.model.alphabet import Word
from exactpsr.model.float_process import ExplicitProcess
from exactpsr.model.predictions import prediction
from exactpsr.model.system import LinearSystem
from exactpsr.verification.bounds.lower import ExactCandidate
from exactpsr.verification.search.sequences import SequenceErrors

# A longer sequence counts as worse only if its error is larger by this factor, and so not just by rounding.
_MIN_WORSE_RATIO = 1 + 1e-6
# Exact values grow by some 16 digits a step, so a sequence longer than this is evaluated only if it refutes.
_MAX_WORST_LENGTH = 1_000
# Floats can overstate an error, so this many sequences that seem to refute are evaluated exactly.
_SUSPECTS_TRIED = 3


class Witnesses:
    """Sequences from `search`, each with its exact probability in `system` and in the candidate."""

    def __init__(
        self,
        system: LinearSystem,
        candidate: LinearSystem | ExplicitProcess,
        search: SequenceErrors,
        tolerance: fmpq,
    ) -> None:
        self.system, self.search, self.tolerance = system, search, tolerance
        self._candidate = candidate if isinstance(candidate, LinearSystem) else ExactCandidate(candidate)

    @cached_property
    def shortest(self) -> Witness | None:
        """The shortest sequence found whose own error is past the tolerance. It may be the empty one."""
        large = [finding for finding in self.search.errors if finding.size > nearest_float(self.tolerance)]
        suspects = map(self._evaluated, [(), *map(self.search.word, large[:_SUSPECTS_TRIED])])
        return next((each for each in suspects if error_of(each) > self.tolerance), None)

    @cached_property
    def worst(self) -> Witness:
        """The sequence with the largest error found."""
        largest = self.search.errors[0]
        for finding in self.search.errors[:_MAX_WORST_LENGTH]:
            if finding.size > _MIN_WORSE_RATIO * largest.size:
                largest = finding
        short = self.shortest or self._evaluated(())
        return max(short, self._evaluated(self.search.word(largest)), key=error_of)

    def claimed(self, word: Word) -> fmpq:
        """The candidate's exact probability of a sequence."""
        if isinstance(self._candidate, LinearSystem):
            return rational(prediction(self._candidate, word))
        return self._candidate.probability(word)

    def _evaluated(self, word: Word) -> Witness:
        return Witness(self.system.alphabet.steps(word), prediction(self.system, word), self.claimed(word))
