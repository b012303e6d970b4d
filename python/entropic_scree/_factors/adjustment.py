"""Regression of the columns and the scores on covariates, in a form that applies to new rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._covariates import CovariateBasis
from entropic_scree._factors.coded import TINY, ByteArray
from entropic_scree._options import Options
from entropic_scree._tables import Indices, Table

# Residuals are binned on a fixed scale: their ranks would magnify the small differences among
# the rows that were tied, such as the zeros of a sparse count.
_BIN_WIDTH = 0.3
_CENTER_CODE = 16
RESIDUAL_STATE_COUNT = 2 * _CENTER_CODE
_BATCH_CELLS = 2**21
_CENTERING_SWEEPS = 10
_RIDGE = 1e-8


@dataclass(frozen=True)
class Design:
    """The covariates of some rows."""

    matrix: FloatArray
    """(terms, rows), centred within the levels of the identifiers."""
    level_indices: list[Indices]

    @classmethod
    def read(cls, basis: CovariateBasis, covariates: Table, options: Options) -> Self:
        level_indices = basis.compute_level_indices(covariates, options)
        for name, indices in zip(basis.identifiers, level_indices, strict=True):
            if len(indices) - (indices.max() + 1) < len(indices) / 10:
                raise ValueError(
                    f"Scores are centred within each level of covariate {name!r}, but its levels "
                    "hardly repeat in these rows. Pass all the rows of each level together."
                )
        matrix = np.ascontiguousarray(basis.compute_design(covariates, options).T)
        return cls(
            _center_within_levels(matrix, np.ones_like(matrix), level_indices), level_indices
        )

    def fit_coefficients(self, values: FloatArray, is_observed: FloatArray) -> FloatArray:
        """Regress each row of `values` on the terms, over its observed cells."""
        gram = self.matrix @ self.matrix.T
        gram += _RIDGE * (1 + gram.trace()) / len(gram) * np.eye(len(gram))
        moments = _center_within_levels(values, is_observed, self.level_indices) @ self.matrix.T
        coefficients = np.linalg.solve(gram, moments.T).T
        for index in np.flatnonzero(~is_observed.all(axis=1)):
            unobserved = self.matrix[:, is_observed[index] == 0]
            coefficients[index] = np.linalg.solve(gram - unobserved @ unobserved.T, moments[index])
        return np.asarray(coefficients, np.float64)

    def compute_residuals(
        self, values: FloatArray, is_observed: FloatArray, coefficients: FloatArray
    ) -> FloatArray:
        residuals = (values - coefficients @ self.matrix) * is_observed
        return _center_within_levels(residuals, is_observed, self.level_indices)

    def orthonormalize(self, rows: Indices) -> FloatArray:
        """Return orthonormal vectors that span the terms on `rows`."""
        matrix = self.matrix[:, rows]
        eigenvalues, vectors = np.linalg.eigh(matrix @ matrix.T)
        is_kept = eigenvalues > _RIDGE * (1 + eigenvalues[-1])
        return np.asarray((vectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])).T @ matrix)


@dataclass(frozen=True, eq=False)
class ColumnAdjustment:
    """Replaces the codes of ordered columns by those of their standardised residuals."""

    columns: Indices
    state_values: FloatArray
    coefficients: FloatArray
    scales: FloatArray

    def truncate(self, column_count: int) -> ColumnAdjustment:
        """Keep the adjustments of the columns below `column_count`."""
        kept = self.columns < column_count
        return ColumnAdjustment(
            self.columns[kept], self.state_values[kept], self.coefficients[kept], self.scales[kept]
        )

    def adjust(self, codes: ByteArray, design: Design) -> None:
        for part, values, is_observed in _decode_batches(codes, self.columns, self.state_values):
            residuals = design.compute_residuals(values, is_observed, self.coefficients[part])
            bins = np.rint(residuals / (_BIN_WIDTH * self.scales[part, None]))
            bins = bins.clip(1 - _CENTER_CODE, _CENTER_CODE - 1)
            codes[self.columns[part]] = (bins + _CENTER_CODE) * is_observed


def fit_column_adjustment(
    codes: ByteArray, columns: Indices, state_values: FloatArray, design: Design
) -> ColumnAdjustment:
    """`state_values` has a row for each of `columns`."""
    coefficients, scales = np.empty((len(columns), len(design.matrix))), np.empty(len(columns))
    for part, values, is_observed in _decode_batches(codes, columns, state_values):
        coefficients[part] = design.fit_coefficients(values, is_observed)
        residuals = design.compute_residuals(values, is_observed, coefficients[part])
        scales[part] = np.sqrt((residuals**2).sum(axis=1) / (is_observed.sum(axis=1) + TINY))
    # The floor makes a column constant if the covariates determine it.
    return ColumnAdjustment(columns, state_values, coefficients, scales.clip(0.01))


def _decode_batches(
    codes: ByteArray, columns: Indices, state_values: FloatArray
) -> Iterator[tuple[slice, FloatArray, FloatArray]]:
    width = max(1, _BATCH_CELLS // codes.shape[1])
    for start in range(0, len(columns), width):
        part = slice(start, start + width)
        batch = codes[columns[part]]
        yield part, np.take_along_axis(state_values[part], batch, axis=1), (batch > 0) * 1.0


def _center_within_levels(
    values: FloatArray, is_observed: FloatArray, level_indices: list[Indices]
) -> FloatArray:
    """Subtract each level's observed mean, alternating between crossed identifiers."""
    centered = values.copy() if level_indices else values
    for indices in level_indices * (_CENTERING_SWEEPS if len(level_indices) > 1 else 1):
        for row, weights in zip(centered, is_observed, strict=True):
            means = np.bincount(indices, row) / np.bincount(indices, weights).clip(1)
            row -= means[indices] * weights
    return centered
