"""A table of state codes, and the native products with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import factors as native
from entropic_scree._tables import Indices

type ByteArray = NDArray[np.uint8]

_MAX_HASHED_COLUMNS = 512
INTERVAL_COUNT = 8
TINY = 1e-12
"""Added to a denominator that is 0 for a constant or unobserved column."""


@dataclass(frozen=True)
class CodedTable:
    """State codes, with 0 for a cell that carries no evidence.

    `state_values` arguments have shape (columns, state_count) and define the matrix
    Y[column, row] = state_values[column, codes[column, row]].
    """

    codes: ByteArray
    """(columns, rows), C-contiguous."""
    state_count: int
    """Above every code."""
    thread_count: int

    @property
    def row_count(self) -> int:
        return int(self.codes.shape[1])

    @cached_property
    def state_counts(self) -> FloatArray:
        """(columns, states): the rows in each state, and 0 for the missing state."""
        counts = self.sum_by_state(np.ones((1, self.row_count, 1)))[..., 0]
        counts[:, 0] = 0
        return counts

    @cached_property
    def observed_counts(self) -> FloatArray:
        return np.asarray(self.state_counts.sum(axis=1))

    @cached_property
    def proportions(self) -> FloatArray:
        return self.state_counts / (self.observed_counts[:, None] + TINY)

    def take_columns(self, columns: Indices) -> Self:
        return replace(self, codes=self.codes[columns])

    def take_rows(self, rows: Indices) -> Self:
        return replace(self, codes=self.codes.take(rows, axis=1))

    def decode(self, state_values: FloatArray) -> FloatArray:
        """Return Y."""
        return np.array(list(map(np.take, state_values, self.codes, strict=True)))

    def multiply(self, state_values: FloatArray, weights: FloatArray) -> FloatArray:
        """Return `weights.T @ Y`."""
        output = np.zeros((weights.shape[1], self.row_count))
        state_values, weights = np.ascontiguousarray(state_values), np.ascontiguousarray(weights)
        native.multiply_codes(self.codes, state_values, weights, output, self.thread_count)
        return output

    def multiply_transposed(self, state_values: FloatArray, vectors: FloatArray) -> FloatArray:
        """Return `Y @ vectors.T`."""
        output = np.zeros((len(self.codes), len(vectors)))
        state_values, vectors = np.ascontiguousarray(state_values), np.ascontiguousarray(vectors)
        native.multiply_codes_transposed(
            self.codes, state_values, vectors, output, self.thread_count
        )
        return output

    def sum_by_state(self, row_values: FloatArray, sources: Indices | None = None) -> FloatArray:
        """Sum `row_values[sources[column]]`, of shape (rows, width), over each state's rows."""
        output = np.zeros((len(self.codes), self.state_count, row_values.shape[2]))
        indices = np.zeros(len(output), np.uintp) if sources is None else sources.astype(np.uintp)
        row_values = np.ascontiguousarray(row_values)
        native.sum_by_state(self.codes, row_values, indices, output, self.thread_count)
        return output

    def count_by_interval(self, vectors: FloatArray, sources: Indices) -> FloatArray:
        """Return (columns, states, intervals): the rows in each octile of a column's vector."""
        levels = np.arange(1, INTERVAL_COUNT) / INTERVAL_COUNT
        # Rounding keeps tied values together, whatever the order in which they were summed.
        vectors = vectors.round(9)
        quantiles = np.quantile(vectors, levels, axis=1).T
        intervals = np.array(list(map(np.searchsorted, quantiles, vectors, strict=True)))
        counts = self.sum_by_state(np.eye(INTERVAL_COUNT).take(intervals, axis=0), sources)
        counts[:, 0] = 0
        return counts

    def standardize(self, state_values: FloatArray) -> FloatArray:
        """Scale each column's values to mean 0 and variance 1, with 0 for states without rows."""
        means = (self.proportions * state_values).sum(axis=1, keepdims=True)
        centered = np.where(self.state_counts > 0, state_values - means, 0)
        deviations = np.sqrt((self.proportions * centered**2).sum(axis=1, keepdims=True))
        return np.asarray(centered / np.where(deviations > 1e-9, deviations, np.inf))

    def compute_normal_scores(self) -> FloatArray:
        """Return each state's mean of a standard normal variable cut at the same proportions."""
        from scipy.special import ndtri

        cumulative = self.state_counts.cumsum(axis=1) / np.maximum(self.observed_counts, 1)[:, None]
        densities = np.exp(-(ndtri(cumulative) ** 2) / 2)
        return self.standardize(-np.diff(densities, prepend=0) / (self.proportions + TINY))

    def order_rows(self) -> Indices:
        """Return a pseudo-random order of the rows that depends only on their contents.

        The hash uses the states' counts, not their codes, so relabelling or negating a column
        leaves it unchanged. Its terms are integers, so the sum is exact.
        """
        multipliers = np.random.default_rng(0).uniform(1, 2, (len(self.codes), 1))
        terms = np.rint(np.sin(multipliers * self.state_counts) * 2**30)
        weights = np.zeros((len(terms), 1))
        weights[take_evenly(np.arange(len(terms)), _MAX_HASHED_COLUMNS)] = 1
        return self.multiply(terms, weights).ravel().argsort()


def take_evenly(indices: Indices, max_count: int) -> Indices:
    """Return at most `max_count` evenly spaced elements."""
    count = min(len(indices), max_count)
    return indices[np.arange(count) * len(indices) // max(count, 1)]
