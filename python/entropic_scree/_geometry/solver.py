"""Principal directions at the speed of a Gram matrix, with the accuracy of an SVD.

The eigenvalues of a Gram matrix are accurate only down to a fraction of the largest. Those above it
are accepted; the others are recomputed from the points, projected on their own subspace.
"""

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._geometry.arrays import (
    EPSILON,
    compute_binary_scale,
    compute_row_norms,
    divide_or_zero,
)
from entropic_scree._geometry.moments import WeightedPoints
from entropic_scree._linalg import orient_vectors

# An eigenvalue above this fraction of the largest has about ten correct digits.
_MIN_ACCURATE_RATIO = 1e-6
# The rounding error of a Gram matrix and its eigensolver, relative to the largest eigenvalue.
_RELATIVE_ERROR = 16 * EPSILON
# Sums of squares between these bounds have lost nothing to underflow or overflow.
_SAFE_SQUARE_RANGE = (1e-200, 1e200)


def compute_principal_directions(data: WeightedPoints) -> tuple[FloatArray, FloatArray]:
    """Return the non-zero standard deviations, descending, and their unit directions as rows."""
    is_tall = np.count_nonzero(data.weights) > data.values.shape[1]
    sigmas, directions = _solve_tall(data) if is_tall else _solve_wide(data)
    # Far from the origin, rounding of the coordinates alone adds variance in every direction.
    is_significant = _exceeds_noise(sigmas, directions, EPSILON * np.abs(data.reference))
    order = np.argsort(-sigmas, kind="stable")
    order = order[is_significant[order]]
    if not np.array_equal(order, np.arange(len(sigmas))):
        sigmas, directions = sigmas[order], directions[order]
    orient_vectors(directions.T)
    return sigmas, directions


def _exceeds_noise(
    sigmas: FloatArray, directions: FloatArray, noise: FloatArray
) -> NDArray[np.bool_]:
    """Test each of `sigmas` against the projection of the columns' `noise` on its direction."""
    is_significant: NDArray[np.bool_] = sigmas > noise.max()
    is_significant[~is_significant] = sigmas[~is_significant] > compute_row_norms(
        directions[~is_significant] * noise
    )
    return is_significant


def _decompose_gram(gram: FloatArray) -> tuple[FloatArray, FloatArray, int]:
    """Return descending eigenvalues, eigenvectors as columns, and how many are accurate."""
    values, vectors = np.linalg.eigh(gram)
    accurate_count = int(np.count_nonzero(values > _MIN_ACCURATE_RATIO * max(values[-1], 0)))
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1]), accurate_count


def _solve_tall(data: WeightedPoints) -> tuple[FloatArray, FloatArray]:
    covariance = data.compute_covariance()
    column_scales = _compute_safe_scales(data, np.diag(covariance))
    if column_scales is not None:
        covariance = data.compute_covariance(column_scales)
    else:
        values, vectors, accurate_count = _decompose_gram(covariance)
        if accurate_count == len(values):
            return np.sqrt(values), vectors.T
    # In the correlation matrix, a column on a small scale is as accurate as any other.
    sigmas = np.sqrt(np.maximum(np.diag(covariance), 0))
    is_varying = sigmas > 0
    if not is_varying.any():
        return np.empty(0), np.empty((0, len(sigmas)))
    standardise = np.diag(divide_or_zero(np.ones_like(sigmas), sigmas))[:, is_varying]
    correlation = covariance[np.ix_(is_varying, is_varying)] / np.outer(*[sigmas[is_varying]] * 2)
    factor = _factorize_correlation(data, column_scales, standardise, correlation)
    scales = (sigmas if column_scales is None else sigmas * column_scales)[is_varying]
    singular, right = _compute_scaled_svd(factor, scales)
    directions = np.zeros((len(singular), len(sigmas)))
    directions[:, is_varying] = right
    return singular, directions


def _compute_safe_scales(data: WeightedPoints, variances: FloatArray) -> FloatArray | None:
    """Return column divisors that bring the squares into range, or None if none is needed."""
    unsafe_columns = np.flatnonzero(
        ~((variances > _SAFE_SQUARE_RANGE[0]) & (variances < _SAFE_SQUARE_RANGE[1]))
    )
    if unsafe_columns.size == 0:
        return None
    offsets = data.values[:, unsafe_columns] - data.reference[unsafe_columns]
    offsets *= np.sqrt(data.frequencies)[:, None]
    if not offsets.any():
        return None
    column_scales = np.ones_like(variances)
    column_scales[unsafe_columns] = compute_binary_scale(offsets, axis=0)
    return column_scales


def _factorize_correlation(
    data: WeightedPoints,
    column_scales: FloatArray | None,
    standardise: FloatArray,
    correlation: FloatArray,
) -> FloatArray:
    """Return a matrix R of independent rows such that RᵀR is the correlation matrix."""
    values, vectors, accurate_count = _decompose_gram(correlation)
    # The variance that rounding leaks from the accurate directions into the others.
    noise_floor = (_RELATIVE_ERROR * values[0]) ** 2 / values[accurate_count - 1]
    rows = []
    while accurate_count := min(accurate_count, int(np.count_nonzero(values > noise_floor))):
        rows.append((vectors[:, :accurate_count] * np.sqrt(values[:accurate_count])).T)
        remainder = vectors[:, accurate_count:]
        if remainder.size == 0 or _MIN_ACCURATE_RATIO * values[0] <= noise_floor:
            break
        values, rotation, accurate_count = _decompose_gram(
            data.compute_covariance(column_scales, standardise @ remainder)
        )
        vectors = remainder @ rotation
    return np.vstack(rows)


def _compute_scaled_svd(factor: FloatArray, scales: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the singular values and right singular vectors of `factor * scales`."""
    if scales.min() > scales.max() * _MIN_ACCURATE_RATIO**0.5:
        return np.linalg.svd(factor * scales, full_matrices=False)[1:]
    from scipy.linalg import qr, svd

    # Pivoting and QR iteration are slower, but accurate however the columns are scaled.
    triangle, pivots = qr(factor * scales, mode="r", pivoting=True)
    vectors, singular, _ = svd(triangle.T, full_matrices=False, lapack_driver="gesvd")
    return singular, vectors[np.argsort(pivots)].T


def _solve_wide(data: WeightedPoints) -> tuple[FloatArray, FloatArray]:
    is_active = data.weights > 0
    remainder = data.compute_deviations(data.values if is_active.all() else data.values[is_active])
    remainder *= np.sqrt(data.frequencies[is_active])[:, None]
    axis_count, noise = len(remainder) - 1, None
    sigmas, directions = np.empty(0), np.empty((0, remainder.shape[1]))
    is_significant = np.empty(0, dtype=bool)
    while len(sigmas) < axis_count and remainder.any():
        scale = compute_binary_scale(remainder)
        scaled = (
            remainder
            if _SAFE_SQUARE_RANGE[0] ** 0.5 < scale < _SAFE_SQUARE_RANGE[1] ** 0.5
            else remainder / scale
        )
        values, vectors, accurate_count = _decompose_gram(scaled @ scaled.T)
        accurate_count = min(accurate_count, axis_count - len(sigmas))
        singular = np.sqrt(values[:accurate_count])
        new_directions = (vectors[:, :accurate_count] / singular).T @ scaled
        singular *= 1 if scaled is remainder else scale
        if accurate_count == axis_count:
            return singular, new_directions
        if noise is None:
            noise = _RELATIVE_ERROR * np.sqrt(len(remainder)) * compute_row_norms(remainder.T)
        sigmas, directions = np.append(sigmas, singular), np.vstack([directions, new_directions])
        is_significant = np.append(is_significant, _exceeds_noise(singular, new_directions, noise))
        remainder = vectors[:, accurate_count:].T @ remainder
        # Twice, because the first projection leaves rounding errors of the size of what it removes.
        for _ in range(2):
            remainder -= (remainder @ directions.T) @ directions
            if (np.abs(remainder).max(axis=0) * np.sqrt(len(remainder)) <= noise).all():
                return sigmas[is_significant], directions[is_significant]
    return sigmas[is_significant], directions[is_significant]
