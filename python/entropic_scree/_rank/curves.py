"""Merging the factors that are non-linear functions of one another.

Columns that follow z and columns that follow z² look like two factors in any matrix of pairs. The
rows tell them apart: one group's score is a curve in the other group's columns, while two
correlated factors are related only in the way that each one's own columns are.
"""

from dataclasses import replace

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._rank.scores import Scores, StateRegression, normalise
from entropic_scree._rank.solution import FactorSolution

# A response style gives signed factors some curvature, so they need the larger share.
_MIN_SIGNED_SHARE, _MIN_UNSIGNED_SHARE = 0.15, 0.05
_COMMON_WEIGHT = 2
_MAX_MIXED_SHARE = 0.09
_MAX_MARKERS, _MAX_SOURCES = 16, 3
# Unsigned scores can be any curve, which misleads the choice of sources, so more pairs are tried.
_MAX_UNSIGNED_PAIRS = 200


def merge_nonlinear_factors(
    solution: FactorSolution, codes: Codes, scores: Scores | None
) -> FactorSolution:
    """`scores` are those of `codes` if the pattern is signed, and None if it is not."""
    from scipy.sparse.csgraph import connected_components

    if solution.factor_count < 2:
        return solution
    # Columns that mix several factors predict a little of each, and give no factor a clean score.
    left, _, right = np.linalg.svd(solution.pattern[solution.is_member], full_matrices=False)
    mixed_share = 1 - np.square(left @ right).max(axis=1).sum() / solution.factor_count
    if mixed_share > _MAX_MIXED_SHARE:
        return solution
    groups = [
        _Group(codes.take(markers), None if scores is None else loadings[markers] @ scores[markers])
        for markers, loadings in zip(
            solution.select_markers(_MAX_MARKERS), solution.pattern.T, strict=True
        )
    ]
    pair_count, min_share = (
        (_MAX_UNSIGNED_PAIRS, _MIN_UNSIGNED_SHARE) if scores is None else (0, _MIN_SIGNED_SHARE)
    )
    shares = _compute_curved_shares(groups, max(_MAX_SOURCES, pair_count // len(groups)))
    # Each factor has one source, so that a factor that all predict does not merge them all.
    is_curve = (shares > min_share) & (shares == shares.max(axis=0))
    count, merged_indices = connected_components(is_curve, directed=False)
    if count == solution.factor_count:
        return solution
    parts = [solution.pattern[:, merged_indices == index] for index in range(count)]
    return replace(
        solution,
        pattern=np.column_stack([np.linalg.norm(part, axis=1) for part in parts]),
        alternative_counts=(solution.factor_count,),
        count_range=(count, count),
    )


class _Group:
    """A factor's markers, and its score for each row."""

    def __init__(self, codes: Codes, score: FloatArray | None) -> None:
        self._regression = StateRegression(codes)
        self.score = self._regression.compute_common_score() if score is None else normalise(score)
        own_curves = self._regression.fit_curves(self.score)
        self._basis = np.linalg.qr(np.vstack([np.ones(codes.n_rows), own_curves]).T).Q

    def compute_curved_share(self, score: FloatArray) -> float:
        """The share of a score's variance that the markers predict by other than their curves."""
        residual = self._project_out(score)
        prediction = self._project_out(self._regression.predict_held_out(residual).sum(axis=0))
        return max(0.0, float(normalise(prediction) @ residual)) ** 2

    def _project_out(self, score: FloatArray) -> FloatArray:
        return np.asarray(score - self._basis @ (score @ self._basis))


def _compute_curved_shares(groups: list[_Group], source_count: int) -> FloatArray:
    """[source, target], for the sources whose low-order curves correlate most with each target."""
    scores = np.array([group.score for group in groups])
    ranks = scores.argsort(axis=1).argsort(axis=1) / scores.shape[1]
    waves = [[normalise(row) for row in np.cos(np.pi * order * ranks)] for order in (2, 3, 4)]
    links = np.square(np.array(waves) @ scores.T).sum(axis=0)
    shares = np.zeros((len(groups), len(groups)))
    for target, group in enumerate(groups):
        nearest = np.argsort(-links[:, target], kind="stable")
        sources = nearest[nearest != target][:source_count]
        predicted = np.array(
            [groups[source].compute_curved_share(group.score) for source in sources]
        )
        # What every source predicts comes from the row as a whole, as with a response style.
        common = np.sort(predicted)[-_MAX_SOURCES:][0] * (len(sources) > 1)
        shares[sources, target] = predicted - _COMMON_WEIGHT * common
    return shares
