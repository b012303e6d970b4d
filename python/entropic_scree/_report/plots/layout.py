"""A two-dimensional layout of the columns in which no two groups overlap.

A projection cannot separate many groups: k equally distant groups span k - 1 dimensions. So each
group gets a disc, the discs are arranged by stress majorization with related groups near each
other, and a group's members lie in its disc by the principal components of their similarities.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist, squareform

from entropic_scree._arrays import FloatArray
from entropic_scree._linalg import orient_vectors
from entropic_scree._plotting.style import sample_evenly
from entropic_scree._result import Fit
from entropic_scree._tables import Indices

_MAX_LANDMARKS_PER_GROUP = 48
_MAX_LANDMARKS_BETWEEN_GROUPS = 600
_MIN_RADIUS, _DISC_GAP = 0.5, 1.3
"""In units of the largest disc's radius."""
_MIN_AFFINITY_SCALE = 0.25
"""A fraction of the within-group similarity, so that chance differences are not magnified."""
_ITERATION_COUNT = 100


@dataclass(frozen=True)
class GroupLayout:
    points: FloatArray
    """A row for each column."""
    centers: FloatArray
    radii: FloatArray


def compute_group_layout(fit: Fit, groups: Sequence[Indices]) -> GroupLayout:
    """Lay out at least two `groups`, which partition the columns."""
    sizes = np.array([len(members) for members in groups])
    radii = np.maximum(np.sqrt(sizes / sizes.max()), _MIN_RADIUS)
    centers = _arrange_discs(_compute_group_affinities(fit, groups), radii)
    points = np.empty((sizes.sum(), 2))
    for members, center, radius in zip(groups, centers, radii, strict=True):
        points[members] = center + radius * _embed_in_unit_disc(fit, members)
    return GroupLayout(points, centers, radii)


def _compute_group_affinities(fit: Fit, groups: Sequence[Indices]) -> FloatArray:
    """Return the mean similarity between each two groups, rescaled to [0, 1]."""
    max_count = max(_MAX_LANDMARKS_BETWEEN_GROUPS // len(groups), 1)
    samples = [members[sample_evenly(len(members), max_count)] for members in groups]
    landmarks, counts = np.concatenate(samples), np.array([len(sample) for sample in samples])
    averaging = np.repeat(np.eye(len(groups)) / counts, counts, axis=0)
    similarities = np.sqrt(fit.compute_similarities(landmarks, landmarks))
    np.fill_diagonal(similarities, 0)
    means = averaging.T @ similarities @ averaging
    between = squareform(means, checks=False)
    scale = max(np.ptp(between), _MIN_AFFINITY_SCALE * (means.diagonal().max() - between.min()))
    return np.asarray(squareform((between - between.min()) / (scale or 1)))


def _arrange_discs(affinities: FloatArray, radii: FloatArray) -> FloatArray:
    """Return centers that are at least `_DISC_GAP` plus both radii apart."""
    count = len(radii)
    min_distances = np.add.outer(radii, radii) + _DISC_GAP
    np.fill_diagonal(min_distances, 0)
    targets = min_distances * (1 + (1 - affinities) * max(np.sqrt(count) / 4, 1))
    angles = 2 * np.pi * np.arange(count) / count
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    # The circle separates groups that the principal components put on one point.
    centers = _compute_principal_components(targets) + 0.1 * circle
    for _ in range(_ITERATION_COUNT):
        centers = _compute_displacements(centers, targets) / count
    for _ in range(_ITERATION_COUNT):
        overlaps = np.maximum(min_distances - squareform(pdist(centers)), 0)
        centers += _compute_displacements(centers, overlaps) / 2
    centers *= (squareform(min_distances) / pdist(centers)).max()
    return _compute_principal_components(centers)


def _compute_displacements(points: FloatArray, lengths: FloatArray) -> FloatArray:
    """Return for each i the sum over j of a vector of `lengths[i, j]` from point j toward i."""
    weights = lengths / np.maximum(squareform(pdist(points)), 1e-9)
    return np.asarray(weights.sum(axis=1, keepdims=True) * points - weights @ points)


def _embed_in_unit_disc(fit: Fit, members: Indices) -> FloatArray:
    if len(members) <= 2:
        return np.outer(np.arange(len(members)) - (len(members) - 1) / 2, [1.0, 0.0])
    sample = sample_evenly(len(members), _MAX_LANDMARKS_PER_GROUP)
    profiles = np.sqrt(fit.compute_similarities(members, members[sample]))
    # A self-similarity of 1 would make each landmark an outlier.
    diagonal = sample, np.arange(len(sample))
    profiles[diagonal] = 0
    profiles[diagonal] = profiles[sample].max(axis=1)
    points = _compute_principal_components(profiles)
    points /= np.sqrt(np.maximum(points.std(axis=0), 1e-12))
    # Distances from the center are replaced by their ranks, so that the points fill the disc.
    ranks = np.hypot(*points.T).argsort(kind="stable").argsort()
    radii, angles = np.sqrt((ranks + 0.5) / len(members)), np.arctan2(*points.T)
    return np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])


def _compute_principal_components(rows: FloatArray) -> FloatArray:
    """Return the coordinates of `rows` on their first two principal axes."""
    centered = rows - rows.mean(axis=0)
    axes = np.linalg.eigh(centered.T @ centered).eigenvectors[:, :-3:-1]
    return np.asarray(centered @ orient_vectors(axes.copy()))
