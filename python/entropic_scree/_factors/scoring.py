"""Posterior means of the factors, given a row's state codes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.coded import CodedTable
from entropic_scree._factors.grid import compute_grid_moments
from entropic_scree._native import factors as native
from entropic_scree._tables import Indices


@dataclass(frozen=True, eq=False)
class GridFactor:
    """A factor whose members give their evidence through the latent grid."""

    factor: int
    columns: Indices
    ratios: FloatArray
    points: FloatArray


@dataclass(frozen=True, eq=False)
class Scorer:
    """A linear Gaussian model of the state values, with evidence from any grid factors."""

    state_values: FloatArray
    loadings: FloatArray
    """0 for the columns that give no linear evidence."""
    uniquenesses: FloatArray
    correlations: FloatArray
    grids: tuple[GridFactor, ...]

    @cached_property
    def _weights(self) -> FloatArray:
        return self.loadings / self.uniquenesses[:, None]

    @cached_property
    def _discriminations(self) -> FloatArray:
        return np.ascontiguousarray(self.loadings / np.sqrt(self.uniquenesses[:, None]))

    @cached_property
    def _precision(self) -> FloatArray:
        return np.asarray(np.linalg.inv(self.correlations) + self._weights.T @ self.loadings)

    @cached_property
    def _covariance(self) -> FloatArray:
        """The posterior covariance of a complete row."""
        return np.asarray(np.linalg.inv(self._precision), np.float64)

    def compute_posteriors(self, table: CodedTable) -> tuple[FloatArray, FloatArray]:
        """Return the posterior means and variances, each of shape (factors, rows)."""
        means = table.multiply(self.state_values, self._weights)
        if not self.grids and table.codes.all():
            variances = np.broadcast_to(self._covariance.diagonal()[:, None], means.shape)
            return self._covariance @ means, variances
        variances = np.zeros_like(means)
        for grid in self.grids:
            # The Gaussian likelihood that turns a standard normal prior into these moments.
            members = table.take_columns(grid.columns)
            mean, variance = compute_grid_moments(members, grid.ratios, grid.points)
            is_observed = members.codes.any(axis=0)
            mean, variance = mean * is_observed, np.where(is_observed, variance, 1)
            means[grid.factor] += mean / variance
            variances[grid.factor] = 1 / variance - 1
        native.solve_gaussian_posteriors(
            table.codes,
            self._discriminations,
            self._precision,
            means,
            variances,
            table.thread_count,
        )
        return means, variances
