"""The barycenter of weighted points, and moments about it."""

from functools import cached_property

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._geometry.arrays import (
    compute_binary_scale,
    compute_lower_gram,
    map_row_blocks,
    subtract_row,
)

_SAMPLE_SIZE = 63


class WeightedPoints:
    """Weighted points, whose barycenter is stored as two terms: `reference` + `shift`.

    Subtracting `reference` removes a large offset without rounding error, so `shift` is small.
    """

    def __init__(self, values: FloatArray, weights: FloatArray) -> None:
        self.values = values
        self.weights = weights

    @cached_property
    def frequencies(self) -> FloatArray:
        scaled = self.weights / compute_binary_scale(self.weights)
        return np.asarray(scaled / scaled.sum())

    @cached_property
    def reference(self) -> FloatArray:
        """Each column's sample median (exact for a constant), or 0 if the offset is small."""
        low, median, high = np.sort(self._sample, axis=0)[np.arange(1, 4) * _SAMPLE_SIZE // 4]
        return np.asarray(np.where(np.abs(median) / 2 <= high - low, 0, median))

    @cached_property
    def shift(self) -> FloatArray:
        # Scaling by a power of two is exact, so integer points and weights have an exact sum.
        weights = (
            self.weights / compute_binary_scale(self.weights) / 2.0 ** len(self.values).bit_length()
        )
        reference, values = self.reference, self.values
        block_sums = map_row_blocks(
            lambda rows: weights[rows] @ subtract_row(values[rows], reference), values.shape
        )
        return np.asarray(sum(block_sums) / weights.sum())

    @property
    def barycenter(self) -> FloatArray:
        return self.reference + self.shift

    def compute_deviations(self, values: FloatArray) -> FloatArray:
        """Return the vectors from the barycenter to the rows of `values`."""
        vectors = values - self.reference
        vectors -= self.shift
        return vectors

    def compute_coordinates(self, values: FloatArray, directions: FloatArray) -> FloatArray:
        """Return the dot products of the deviations of `values` with each row of `directions`."""
        products = np.empty((len(values), len(directions)))
        reference, shift = self.reference, self.shift

        def project_block(rows: slice) -> None:
            np.matmul(
                subtract_row(subtract_row(values[rows], reference), shift),
                directions.T,
                out=products[rows],
            )

        list(map_row_blocks(project_block, values.shape))
        return products

    def compute_covariance(
        self, column_scales: FloatArray | None = None, basis: FloatArray | None = None
    ) -> FloatArray:
        """Return the covariance of `values / column_scales @ basis`."""
        reference, frequencies = (
            self.reference,
            None if self._has_uniform_weights else self.frequencies,
        )
        if basis is not None:
            # Along a direction of small variance, `reference` can be far from the barycenter.
            sample = (self._sample - reference) / (1 if column_scales is None else column_scales)
            centre = np.median(sample @ basis, axis=0)

        # The caller detects overflow on the diagonal.
        @np.errstate(over="ignore", invalid="ignore")
        def sum_block(rows: slice) -> FloatArray:
            block = subtract_row(self.values[rows], reference)
            root_weights = np.ones(len(block))
            if frequencies is not None:
                root_weights = np.sqrt(frequencies[rows])
                block = block * root_weights[:, None]
            if column_scales is not None:
                block = block / column_scales
            if basis is not None:
                block = block @ basis - np.outer(root_weights, centre)
            return np.vstack([compute_lower_gram(block), root_weights @ block])

        with np.errstate(over="ignore", invalid="ignore"):
            total = np.asarray(sum(map_row_blocks(sum_block, self.values.shape)))
            if self._has_uniform_weights:
                total /= len(self.values)
            lower = np.tril(total[:-1] - np.outer(total[-1], total[-1]))
            return np.asarray(lower + np.tril(lower, -1).T)

    @cached_property
    def _has_uniform_weights(self) -> bool:
        return bool(self.weights.min() == self.weights.max())

    @cached_property
    def _sample(self) -> FloatArray:
        """Points sampled by weight, in golden-ratio steps that avoid any period in the rows."""
        quantiles = np.arange(1, _SAMPLE_SIZE + 1) * (5**0.5 - 1) / 2 % 1
        if self._has_uniform_weights:
            return np.asarray(self.values[(quantiles * len(self.values)).astype(np.intp)])
        return self.values[np.searchsorted(np.cumsum(self.frequencies), quantiles)]
