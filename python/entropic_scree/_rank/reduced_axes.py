"""The principal axes of the correlation matrix, each tested on what the earlier ones leave."""

import math
from dataclasses import dataclass

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._linalg import orient_vectors
from entropic_scree._rank.correlation_matrix import CorrelationMatrix
from entropic_scree._rank.eigenpairs import MAX_FACTORS, LeadingEigenpairs

# In Tracy-Widom standard deviations from the noise edge. The score of a count does the rest.
CANDIDATE_Z_SCORE = -2.0
_MIN_UNIQUENESS = 0.1
_MAX_COMPLETE_BASIS, _SPARE_AXES = 96, 12
# Beyond this many, clear axes are added together.
_SINGLE_STEPS = 6
_REFITS, _IMPUTING_REFITS = 2, 12


@dataclass(frozen=True, eq=False)
class ReducedAxes:
    """The principal axes of the correlation matrix less its uniquenesses."""

    values: FloatArray
    vectors: FloatArray
    candidate_count: int
    z_scores: FloatArray
    """Of each axis, tested on what the earlier ones leave."""
    scaled_values: FloatArray
    """The eigenvalues after scaling by the uniquenesses, in which noise has unit variance."""
    mean_uniqueness: float
    first_value: float
    """The largest eigenvalue of the correlation matrix, less 1."""

    def compute_loadings(self, count: int) -> FloatArray:
        return np.asarray(self.vectors[:, :count] * np.sqrt(np.maximum(self.values[:count], 0)))


def compute_noise_edge(column_count: float, row_count: float) -> tuple[float, float]:
    """The Marchenko-Pastur edge of a correlation matrix less I, and its Tracy-Widom scale."""
    column_count, row_count = max(column_count, 1), max(row_count - 1, 1)
    root = 1 + math.sqrt(column_count / row_count)
    scale = root * (row_count**-0.5 + column_count**-0.5) ** (1 / 3) / math.sqrt(row_count)
    return root**2 - 1, scale


def compute_z_score(value: float, removed_count: int, column_count: int, row_count: float) -> float:
    edge, deviation = compute_noise_edge(column_count - removed_count, row_count - removed_count)
    return (value - edge) / deviation


def extract_axes(matrix: CorrelationMatrix, seed: int) -> ReducedAxes:
    """Add axes while the next one is a candidate, and refit the uniquenesses after each step.

    The refits are Rayleigh-Ritz approximations within the matrix's own leading eigenvectors.
    """
    size, row_count = matrix.size, matrix.row_count
    spare_count = size if size <= _MAX_COMPLETE_BASIS else _SPARE_AXES
    edge = 1 + compute_noise_edge(size, row_count)[0]
    diagonal, basis = LeadingEigenpairs(matrix, seed).compute_above(
        edge, spare_count, MAX_FACTORS + _SPARE_AXES
    )
    max_count = max(1, min(size // 2, int(row_count) // 2, len(diagonal) - 1, MAX_FACTORS))
    uniquenesses, count = np.ones(size), 0
    reduced = np.diag(diagonal - 1)
    scaled_values, pattern_basis = diagonal - 1, np.eye(len(diagonal))
    z_scores = [compute_z_score(scaled_values[0], 0, size, row_count)]
    while z_scores[-1] > CANDIDATE_Z_SCORE and count < max_count:
        count += 1
        # Imputation needs small steps, or the extra axes would fit the missing entries' zeros.
        batch_end = (
            count + count // 4
            if matrix.unknown is not None
            else max_count * (count > _SINGLE_STEPS)
        )
        while (
            count < min(batch_end, max_count)
            and (z := compute_z_score(scaled_values[count], count, size, row_count)) > 0
        ):
            z_scores.append(z)
            count += 1
        for _ in range(_REFITS if matrix.unknown is None else _IMPUTING_REFITS):
            coordinates = pattern_basis[:, :count] * np.sqrt(np.maximum(scaled_values[:count], 0))
            loadings = basis @ coordinates
            uniquenesses = np.maximum(
                1 - np.einsum("ij,ij->i", loadings, loadings), _MIN_UNIQUENESS
            )
            metric = basis.T @ (basis * uniquenesses[:, None])
            reduced = np.diag(diagonal) - metric
            if matrix.unknown is not None:
                reduced += basis.T @ ((loadings @ loadings.T * matrix.unknown) @ basis)
            root = np.linalg.cholesky(metric)
            inverse = np.linalg.inv(root)
            scaled_values, vectors = np.linalg.eigh(inverse @ reduced @ inverse.T)
            scaled_values, pattern_basis = scaled_values[::-1], root @ vectors[:, ::-1]
        z_scores.append(compute_z_score(scaled_values[count], count, size, row_count))
    values, vectors = np.linalg.eigh(reduced)
    leading = orient_vectors(basis @ vectors[:, ::-1][:, :count])
    return ReducedAxes(
        values[::-1],
        leading,
        count,
        np.array(z_scores),
        scaled_values,
        float(uniquenesses.mean()),
        diagonal[0] - 1,
    )


def compute_chi_squares(axes: ReducedAxes, count: int, matrix: CorrelationMatrix) -> FloatArray:
    """Each column's squared loadings, in units of their variance in an unrelated column."""
    ratio = matrix.size / matrix.row_count
    # The population spike s of a sample eigenvalue s + ratio + ratio / s, and the share of its
    # eigenvector that is noise (Paul 2007).
    excess = np.maximum(axes.scaled_values[:count] - ratio, 2.2 * math.sqrt(ratio))
    spikes = (excess + np.sqrt(excess**2 - 4 * ratio)) / 2
    noise_shares = ratio * (1 + spikes) / (spikes * (spikes + ratio))
    variances = (
        noise_shares
        * axes.scaled_values[:count]
        / np.maximum(axes.values[:count], 1e-9)
        / matrix.size
    )
    return np.asarray(axes.vectors[:, :count] ** 2 @ (1 / np.maximum(variances, 1e-18)))
