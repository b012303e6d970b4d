"""Oblique rotation of leading axes toward groups of columns."""

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._runtime import limit_blas_threads

_MAX_VARIMAX_ITERATIONS, _VARIMAX_TOLERANCE = 15, 1e-3
# An iteration's cost grows with the factors, and many factors have a nearly simple start.
_ITERATIONS_TIMES_FACTORS, _MIN_VARIMAX_ITERATIONS = 1200, 4
_MAX_ROTATED_COLUMNS, _EXTREMES_PER_AXIS = 1536, 4


def rotate_loadings(loadings: FloatArray) -> FloatArray:
    return np.asarray(loadings @ compute_promax_rotation(loadings)[0])


@limit_blas_threads(1)  # NumPy's and SciPy's thread pools would compete for these small products
def compute_promax_rotation(loadings: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The matrix that turns `loadings` into a pattern, and the factors' correlations.

    Varimax starts from the columns that pivoted QR selects, so that a small group gets a factor.
    """
    from scipy.linalg import qr

    factor_count = loadings.shape[1]
    if factor_count <= 1:
        return np.eye(factor_count), np.eye(factor_count)
    # Halfway to Kaiser's normalisation, which would give noise columns full weight.
    points = loadings / np.sqrt(np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-9)
    if len(points) > (sample_size := max(_MAX_ROTATED_COLUMNS, 8 * factor_count)):
        # The extremes of each axis keep a small group in the sample.
        extremes = np.argpartition(-np.abs(points), _EXTREMES_PER_AXIS, axis=0)[:_EXTREMES_PER_AXIS]
        points = points[
            np.union1d(extremes, np.arange(0, len(points), len(points) // sample_size + 1))
        ].astype(np.float32)
    pivots = qr(points.T, mode="r", pivoting=True)[1][:factor_count]
    rotation = _orthonormalise(points[pivots].T)
    iteration_count = max(_ITERATIONS_TIMES_FACTORS // factor_count, _MIN_VARIMAX_ITERATIONS)
    for _ in range(min(iteration_count, _MAX_VARIMAX_ITERATIONS)):
        rotated = points @ rotation
        squares = rotated * rotated
        previous, rotation = (
            rotation,
            _orthonormalise(points.T @ (rotated * (squares - squares.mean(axis=0)))),
        )
        if np.abs(rotation - previous).max() < _VARIMAX_TOLERANCE:
            break
    rotated = (points @ rotation).astype(np.float64)
    oblique = np.linalg.pinv(rotated.T @ rotated, hermitian=True) @ (
        rotated.T @ (rotated * rotated * rotated)
    )
    covariance = np.linalg.pinv(oblique.T @ oblique, hermitian=True)
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 1e-24))
    return rotation @ oblique * deviations, covariance / np.outer(deviations, deviations)


def _orthonormalise(matrix: FloatArray) -> FloatArray:
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right)
