"""Whether a factor solution could come from independent columns on clustered rows.

Such rows raise the variance of every correlation, and with it the noise edge.
"""

import math

import numpy as np

from entropic_scree._rank.correlation_matrix import CorrelationMatrix
from entropic_scree._rank.reduced_axes import ReducedAxes, compute_z_score
from entropic_scree._rank.scores import Scores

_MIN_RESIDUAL_FREEDOM = 40
_MIN_Z_SCORE, _MIN_REPLICATION_Z_SCORE = 2.0, 3.0
# Rows that are sorted by class do not replicate, but their factors are distinct and simple.
_DISTINCT_Z_SCORE, _SIMPLE_SUPPORT = 10.0, 0.35
_REPLICATED_AXES, _POWER_ITERATIONS, _PERMUTATIONS = 4, 5, 24


def is_significant(
    axes: ReducedAxes,
    count: int,
    support: float,
    matrix: CorrelationMatrix,
    is_serial: bool,
    seed: int,
) -> bool:
    residuals = matrix.compute_residual_sample(axes.compute_loadings(count))
    size = len(residuals)
    freedom = (size - count) ** 2 - size - count
    if freedom < _MIN_RESIDUAL_FREEDOM:
        return True
    # The number of independent rows that would give the residuals their scatter. Were the axes
    # noise, they would have taken more than their share of it.
    row_count = freedom / max(float(np.square(residuals).sum()), 1e-12)
    remaining_share = 1 - count / matrix.size
    if (
        row_count * remaining_share * (1 + 6 / math.sqrt(freedom)) >= matrix.row_count
        and not is_serial
    ):
        return True
    first_z_score, last_z_score = (
        compute_z_score(value, 0, matrix.size, min(rows, matrix.row_count))
        for value, rows in (
            (axes.first_value, row_count * remaining_share**4),
            (axes.values[count - 1], row_count),
        )
    )
    if last_z_score > _DISTINCT_Z_SCORE and support > _SIMPLE_SUPPORT:
        return True
    return max(first_z_score, last_z_score) > _MIN_Z_SCORE and _is_replicated(matrix.scores, seed)


def _is_replicated(scores: Scores, seed: int) -> bool:
    """Whether the middle rows' axes explain more of the outer rows than permuted axes do."""
    size, row_count = scores.shape
    quarter, margin = row_count // 4, row_count // 16
    middle = scores[:, quarter + margin : row_count - quarter - margin]
    rng = np.random.default_rng(seed)
    axes = rng.standard_normal((size, _REPLICATED_AXES), np.float32)
    diagonal = np.einsum("ij,ij->i", middle, middle)[:, None]
    for _ in range(_POWER_ITERATIONS):
        axes = middle @ (np.linalg.qr(axes).Q.T @ middle).T
    axes = np.linalg.qr(axes).Q
    weights = np.maximum(
        np.square(axes.T @ middle).sum(axis=1) - (axes**2 * diagonal).sum(axis=0), 0
    )
    signs = rng.choice(np.array([-1, 1], np.float32), (_PERMUTATIONS, size, 1))
    trials = np.hstack([axes, *(rng.permutation(axes) * sign for sign in signs)])
    gains = np.zeros(trials.shape[1])
    for outer in scores[:, :quarter], scores[:, row_count - quarter :]:
        gains += (
            np.square(trials.T @ outer).sum(axis=1)
            - np.einsum("ij,ij->i", outer, outer) @ trials**2
        )
    actual, *chance = gains.reshape(-1, _REPLICATED_AXES) @ weights
    return bool(actual > _MIN_REPLICATION_Z_SCORE * np.sqrt(np.mean(np.square(chance))))
