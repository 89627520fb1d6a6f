"""Guess how the candidate's states relate to the model's beliefs, and prove a bound from each guess.

The *candidate* is the linear model that is being verified, and *the model* is the true one. A right candidate
is the model in other coordinates, perhaps with *redundant* dimensions, which no history reaches or no test
sees. Given a linear map between the two, `bounds/` proves a bound on their distance, which is small if the
map nearly commutes with every step. Any map gives a valid bound, so several are tried.

The maps start from a *realisation*: the true model in its own states, or in as few coordinates as its rank. A
*forward* map takes the realisation's states to the candidate's, and is found by running both along the same
histories. A *backward* map takes the candidate's states to the realisation's, and is found along tests. An
*embedding* is a map from the model's own states that reaches every dimension of the candidate.

Both models are held as intervals, and the guesses use only their centres, `middle`. The `trimmed` candidate
has the same probabilities, but is rescaled and rid of plainly unused dimensions, which tightens the bounds.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy import sparse

from exactpsr.algebra.matrices import Matrix
from exactpsr.algebra.sparse import Floats
from exactpsr.errors import LimitError
from exactpsr.model.float_operators import rounded_matrix
from exactpsr.model.float_process import reversed_process
from exactpsr.model.system import LinearSystem
from exactpsr.structure.analysis import certified_analysis
from exactpsr.structure.decomposition import Decomposition
from exactpsr.verification.bounds.embedding import embedding_bound
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.bounds.upper import Alignment, output_bound, summed_masses, upper_bound
from exactpsr.verification.judgements import FindReduced
from exactpsr.verification.search.realisations import Realisation, annihilator
from exactpsr.verification.search.redundant_dimensions import redundant_basis
from exactpsr.verification.search.state_maps import MIN_STRENGTH, fitted_map, followed_map

# A map needs several dense arrays with a matrix for each step. One of this size takes 270 MB.
_MAX_DENSE_ENTRIES = 2**25
# In a wrong basis, the chances of the next step are off by about their own sum. Half of that is clearly less.
_MAX_RELATIVE_CHANCE_ERROR = 0.5
# A model's *mass* is the sum of its sequences' probabilities if every entry is made positive, so a POMDP's is
# 1. Past this, it is too large a factor on rounding errors for a bound in the candidate's own basis.
_MAX_USEFUL_MASS = 1e4


class Aligner:
    """Yields proved upper bounds on a candidate's distance from `model`, which is `system` in floats.

    If the model's numbers are rounded, `find_reduced` may give a *reduced model*: the exact one, of lower
    rank, that was probably meant.

    A wild candidate overflows, and NumPy and SciPy then raise `ValueError`. Such a guess yields nothing.
    """

    def __init__(
        self,
        system: LinearSystem,
        model: IntervalModel,
        candidate: IntervalModel,
        horizon: int,
        find_reduced: FindReduced = lambda: None,
    ) -> None:
        self.system, self.model, self.candidate, self.horizon = system, model, candidate, horizon
        self._find_reduced = find_reduced
        # The embedding with the least bound so far, from which a certificate can be written.
        self.best_embedding: Matrix | None = None
        self._best_bound = np.inf

    def quick_bounds(self) -> Iterator[float]:
        """Bounds from direct guesses, the likeliest first."""
        if (embedding := self._sparse_embedding()) is not None and self._predicts_alike(embedding):
            bound = embedding_bound(self.model, self.candidate, embedding, self.horizon)
            self._remember(bound, embedding)
            yield bound
        if self.minimal:
            yield from self._by_following(self.minimal)
        # A reduced model has none of the noise that spoils a map from the rounded one.
        if self.within_rounding and self.within_rounding.minimal and (reduced := self._find_reduced()):
            yield from self._by_following(self.within_rounding.minimal.of_original(reduced, self.model.size))
        yield self._summed_masses

    def fitted_bounds(self) -> Iterator[float]:
        """Slower bounds, from a forward map of all the model's states that is fitted by least squares.

        This suits a candidate that is the whole model in another basis, where a map from the minimal model
        does not show that the redundant states stay small. Many maps fit such a model, and one found from a
        random start is invertible.
        """
        if not self._has_room_for(self.model.size):
            return
        ours, theirs = self.model.middle, self.candidate.middle
        with suppress(ValueError):
            # At this scale the guess takes the candidate's final vector to one of the size of the model's.
            scale = np.linalg.norm(ours.final) / np.linalg.norm(theirs.final) / theirs.size**0.5
            guess = scale * np.random.default_rng(0).normal(size=(ours.size, theirs.size))
            forward = fitted_map(ours, theirs, guess)
            yield from self._bounds(Realisation.whole(ours), self.candidate, forward, essential=forward)

    def condition_number(self) -> float:
        """A rough condition number of the map from beliefs to the candidate's states.

        It is 1 unless the candidate has exactly as many dimensions as the model's rank.
        """
        if self.minimal and self.dimensions == self.minimal.process.size:
            with suppress(ValueError):
                maps = self._forward_map(self.minimal), self._backward_map(self.minimal)
                return float(np.linalg.norm(maps[0], 2) * np.linalg.norm(maps[1], 2))
        return 1.0

    @property
    def dimensions(self) -> int:
        """How many dimensions the candidate has, without a last one that only reports a step's chance."""
        return self.candidate.size - self.candidate.in_paper_form

    @cached_property
    def spaces(self) -> Decomposition | None:
        """The model's rank and the spans of its histories and tests, unless it is too large to analyse."""
        with suppress(LimitError):
            return certified_analysis(self.system, memory=0).decomposition
        return None

    @cached_property
    def minimal(self) -> Realisation | None:
        """The model's minimal realisation, unless it is too large for dense floats."""
        if self.spaces and self._has_room_for(self.spaces.rank):
            with suppress(OverflowError, np.linalg.LinAlgError):
                return Realisation.minimal(self.model.middle, self.spaces)
        return None

    @cached_property
    def within_rounding(self) -> Aligner | None:
        """An aligner of the candidate with the reduced model that a rounded model was probably meant to be.

        None if there is no such model, or if the candidate has as many dimensions as the rounded one's rank.
        """
        if (self.spaces and self.dimensions == self.spaces.rank) or (reduced := self._find_reduced()) is None:
            return None
        return Aligner(reduced.system, IntervalModel.of_system(reduced.system), self.candidate, self.horizon)

    def _sparse_embedding(self) -> Matrix | None:
        """The embedding that the candidate's size suggests, as states × dimensions, or None.

        With a dimension for each state, it is the identity. With one for each dimension of the tests' outcome
        vectors, it is their echelon basis, in which states that no test tells apart are merged.
        """
        if self.dimensions == self.model.size:
            return sparse.eye_array(self.dimensions)
        if self.spaces and self.dimensions == self.spaces.any_start_rank:
            with suppress(OverflowError):
                return rounded_matrix(self.spaces.outcomes.basis).T
        return None

    def _predicts_alike(self, embedding: Matrix) -> bool:
        """Whether each state's image gives roughly that state's chances of the next step. It is quick."""
        ours = self.model.middle.chances.T
        theirs = embedding @ self.candidate.middle.chances.T[: self.dimensions]
        return bool(np.abs(ours - theirs).sum() < _MAX_RELATIVE_CHANCE_ERROR * ours.sum())

    def _by_following(self, realisation: Realisation) -> Iterator[float]:
        """Bounds from maps that are found by running both models in step.

        Each guess is a forward map, and a choice of which of the candidate's states are redundant:

        1. the inverse of the backward map, and the states that no test sees;
        2. the forward map, and the states that no history reaches;
        3. the forward map, and the states that no test sees, for a candidate with some of each kind.
        """
        candidate = self.candidate.trimmed
        with suppress(ValueError):
            backward = self._backward_map(realisation)
            inverse = np.asarray(np.linalg.pinv(backward, MIN_STRENGTH), np.float64)
            yield from self._bounds(realisation, candidate, inverse, essential=backward.T)
            forward = self._forward_map(realisation)
            yield from self._bounds(realisation, candidate, forward, essential=forward)
            if candidate.size > realisation.process.size:
                yield from self._bounds(realisation, candidate, forward, essential=backward.T)

    def _forward_map(self, realisation: Realisation) -> Floats:
        """The realisation's coordinates × the trimmed candidate's dimensions, found along histories."""
        return followed_map(realisation.process, self.candidate.trimmed.middle)

    def _backward_map(self, realisation: Realisation) -> Floats:
        """The trimmed candidate's dimensions × the realisation's coordinates, found along tests."""
        target = self.candidate.trimmed.middle
        return followed_map(reversed_process(realisation.process), reversed_process(target)).T

    def _bounds(
        self, realisation: Realisation, candidate: IntervalModel, forward: Floats, essential: Floats
    ) -> Iterator[float]:
        """The bounds from a forward map to `candidate`, which is `self.candidate` or its trimmed form.

        Both arrays are the realisation's coordinates × the candidate's dimensions. The candidate's states
        that are orthogonal to the rows of `essential` count as redundant. If those rows are the forward
        map's, no history reaches such a state. If they are the backward map's columns, no test sees it.
        """
        with suppress(ValueError):
            lifts, redundant = _lifts_and_redundant_states(essential)
            # Two kinds of redundant states, as rows: those that no history reaches, and that no test sees.
            unreached, unseen = redundant_basis(candidate.middle, lifts @ forward, redundant)
            # `images` is the model's states × the candidate's dimensions.
            beliefs, images = realisation.beliefs, realisation.to_coordinates @ forward
            # The beliefs lie in a subspace, where the entries at the states `free` fix those at `tied`. An
            # `Alignment` maps only the free entries, so the tied states' images are folded into theirs.
            alignment = Alignment(
                beliefs,
                images=images[beliefs.free] + beliefs.ties @ images[beliefs.tied],
                lifts=(lifts @ realisation.to_beliefs)[:, beliefs.free],
                redundant=np.vstack([unreached, unseen]),
            )
            bound = upper_bound(self.model, candidate, alignment, self.horizon)
            # A certificate is about the untrimmed candidate, and needs a map onto all its dimensions.
            if candidate is self.candidate and not len(redundant):
                self._remember(bound, images)
            yield bound

            is_like_a_pomdp = len(redundant) and self._summed_masses < _MAX_USEFUL_MASS
            if is_like_a_pomdp and self._has_room_for(self.model.size + candidate.size):
                # A state times these columns gives its coordinates in this basis.
                to_coordinates = np.linalg.inv(np.vstack([lifts @ forward, unreached, unseen]))
                to_seen = to_coordinates[:, : candidate.size - len(unseen)]
                yield self._side_by_side_bound(realisation, candidate, images, to_seen)

    def _side_by_side_bound(
        self, realisation: Realisation, candidate: IntervalModel, images: Floats, to_seen: Floats
    ) -> float:
        """A bound from running both models as one, for a candidate that is another POMDP.

        Such a candidate may have redundant dimensions that never fade, such as a hidden counter. In the basis
        of an alignment their entries get signs, and a bound from absolute values grows at every step. Here
        the candidate keeps its own basis, where its entries are probabilities.

        The joint state is a belief followed by the candidate's state. The bound is small if the joint state
        stays in the subspace `pairs`, where two things hold:

        - the belief is a combination of those that histories reach;
        - the candidate's state is `belief @ images`, but for a part that no test sees. A state times
          `to_seen` gives its coordinates without that part.
        """
        # For each of the two conditions, columns whose product with a joint state is zero if it holds.
        unreached_beliefs = np.pad(realisation.excluded, ((0, candidate.size), (0, 0)))
        disagreements = np.vstack([images @ to_seen, -to_seen])
        pairs = annihilator(np.hstack([unreached_beliefs, disagreements]))
        return output_bound(self.model.minus(candidate), pairs, self.horizon)

    def _remember(self, bound: float, embedding: Matrix) -> None:
        """Keep a map as `best_embedding` if it has the candidate's size and the least bound so far."""
        if bound < self._best_bound and embedding.shape[1] == self.candidate.size:
            self._best_bound, self.best_embedding = bound, embedding

    @cached_property
    def _summed_masses(self) -> float:
        """The two models' masses together, which is a bound that needs no map. It is 2 for two POMDPs."""
        return summed_masses(self.model, self.candidate.trimmed, self.horizon)

    def _has_room_for(self, dimensions: int) -> bool:
        """Whether a realisation of this size can be matched with the candidate in dense arrays."""
        operators = self.model.operators
        rows = max(len(operators.letters) * dimensions, operators.actions * self.model.size)
        # A dense candidate is itself that large, so its owner has the memory.
        room = max(_MAX_DENSE_ENTRIES, 2 * int(self.candidate.operators.stacked.size))
        return rows * max(dimensions, self.candidate.size) <= room


def _lifts_and_redundant_states(essential: Floats) -> tuple[Floats, Floats]:
    """Split a map, of a realisation's coordinates × the candidate's dimensions, at its numerical rank.

    The *lifts* are states of the realisation whose images are a basis for all the map's images. The redundant
    states are those of the candidate that are orthogonal to every image. Both come as orthonormal rows.
    """
    left, sizes, right = np.linalg.svd(essential)
    rank = int(np.count_nonzero(sizes > MIN_STRENGTH * sizes[0]))
    # At full rank any basis will do. The bound takes absolute values, so it is least with unit vectors.
    lifts = np.eye(rank) if rank == len(left) else left.T[:rank]
    return lifts, right[rank:]
