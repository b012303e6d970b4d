"""Loadings and factor correlations from the composites, by the multiple group method."""

from dataclasses import dataclass

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.coded import TINY, CodedTable
from entropic_scree._factors.composites import Composites, compute_observed_totals
from entropic_scree._tables import Indices, Mask

MIN_UNIQUENESS = 0.02
_MIN_EIGENVALUE = 0.05
"""Of the factor correlations, which are singular if two groups measure one factor."""
_MIN_CONTRAST_VARIANCE = 0.25
"""Cross-loadings on a contrast between nearly collinear factors are damped below this."""
_MAX_ITERATIONS = 50
_TOLERANCE = 1e-4
_ROTATION_SCALE = 0.08
"""Cross-loadings well above this are outliers that do not pull a factor toward them."""
_SHRINKAGE = 4.0
"""A cross-loading counts in the scores only where its squared t statistic is above this."""


@dataclass(frozen=True)
class Structure:
    loadings: FloatArray
    """(columns, factors): pattern coefficients."""
    correlations: FloatArray


def estimate_structure(
    table: CodedTable, composites: Composites, groups: Indices, is_grid: Mask
) -> Structure:
    """Estimate the loadings on the composites' common parts, and rotate them.

    A column's covariance with its own composite includes its unique variance, which is removed
    by iterating the communalities. The factors of `is_grid` have posterior means as composites.
    """
    weights, counts = composites.weights, table.observed_counts
    moments = table.multiply_transposed(composites.state_values, composites.values)
    totals = compute_observed_totals(table, composites.gains) + TINY
    is_member = groups[:, None] == np.arange(len(is_grid))
    # A posterior mean already accounts for its members' unique variance.
    totals = np.where(is_member & is_grid, counts[:, None], totals)
    own_terms = weights * counts[:, None]
    calibrated = (moments - own_terms) * composites.calibrations[:, None]
    products = composites.values @ composites.values.T
    gain_products = composites.gains @ composites.gains.T + TINY
    shared = (weights * calibrated).sum(axis=0)
    communalities = np.full(len(counts), 0.5)
    for _ in range(_MAX_ITERATIONS):
        np.fill_diagonal(products, shared + communalities @ (weights * own_terms))
        covariances = products / gain_products
        scales = np.where(is_grid, 1, np.sqrt(covariances.diagonal().clip(1e-3)))
        correlations = _make_positive_definite(covariances / np.outer(scales, scales))
        structure = (calibrated + own_terms * communalities[:, None]) / ((totals + TINY) * scales)
        structure = structure.clip(-1, 1)
        eigenvalues, vectors = np.linalg.eigh(correlations)
        main = structure * is_member
        inverse = (vectors / eigenvalues.clip(_MIN_CONTRAST_VARIANCE)) @ vectors.T
        loadings = main + (structure - main @ correlations) @ inverse
        previous = communalities
        communalities = (loadings * structure).sum(axis=1).clip(0, 1 - MIN_UNIQUENESS)
        if np.abs(communalities - previous).max() < _TOLERANCE:
            break
    return _rotate(Structure(loadings, correlations), groups, is_grid, float(np.median(counts)))


def _make_positive_definite(correlations: FloatArray) -> FloatArray:
    correlations = correlations.clip(-1, 1)
    np.fill_diagonal(correlations, 1)
    eigenvalues, vectors = np.linalg.eigh(correlations)
    covariances = (vectors * eigenvalues.clip(_MIN_EIGENVALUE)) @ vectors.T
    scales = np.sqrt(covariances.diagonal())
    return np.asarray(covariances / np.outer(scales, scales))


def _rotate(structure: Structure, groups: Indices, is_grid: Mask, row_count: float) -> Structure:
    """Move each factor from its members' centroid to their robust centre.

    The centroid is biased by members that also load on another factor. This minimises a Cauchy
    loss of the cross-loadings by reweighted least squares.
    """
    identity = np.eye(len(is_grid))
    is_member = groups[groups >= 0, None] == np.arange(len(is_grid))
    is_free = ~is_grid[:, None] * (1 - identity)
    members, rotation = structure.loadings[groups >= 0], identity
    for _ in range(_MAX_ITERATIONS):
        rotated = members @ rotation
        main = rotated * is_member
        weights = 1 / (_ROTATION_SCALE**2 + 4 / (row_count + 1) + rotated**2)
        step = is_free * (main.T @ (weights * rotated)) / ((main**2).T @ weights + 1)
        candidate = rotation @ (identity - step)
        if np.abs(step).max() < _TOLERANCE or np.linalg.cond(candidate) > 3:
            break
        rotation = candidate
    inverse = np.linalg.inv(rotation)
    covariances = inverse @ structure.correlations @ inverse.T
    scales = np.sqrt(covariances.diagonal())
    return Structure(structure.loadings @ rotation * scales, covariances / np.outer(scales, scales))


def shrink_loadings(
    structure: Structure, groups: Indices, observed_counts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return loadings for scoring, without insignificant cross-loadings, and uniquenesses."""
    loadings, correlations = structure.loadings, structure.correlations
    covariances = loadings @ correlations
    uniquenesses = (1 - (loadings * covariances).sum(axis=1)).clip(0.1)
    errors = np.outer(
        uniquenesses / (observed_counts + TINY), np.linalg.inv(correlations).diagonal()
    )
    is_main = groups[:, None] == np.arange(len(correlations))
    shrunk = loadings * (1 - _SHRINKAGE * errors / (loadings**2 + TINY)).clip(0) * ~is_main
    shrunk += (covariances - shrunk @ correlations) * is_main
    explained = (shrunk * (2 * covariances - shrunk @ correlations)).sum(axis=1)
    return shrunk, (1 - explained).clip(MIN_UNIQUENESS)
