"""The tested columns as floats on a common scale, and the rows on which relations are sought."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes, compute_centres_and_spreads
from entropic_scree._runtime import check_memory
from entropic_scree._tables import ColumnBlock, Indices, Mask, Table

_CHUNK_CELLS = 2**22
# The rounding error allowed in a stored value, relative to its magnitude: a few ulps.
_FLOAT64_ROUNDING = 4 * 2.0**-52
_FLOAT32_ROUNDING = 2 * 2.0**-23
# The error allowed in this check's own arithmetic, relative to the centred value.
_ARITHMETIC_ROUNDING = 2.0**-45
# Far enough from overflow that products and squares stay finite.
_MAX_MAGNITUDE = 1e100
# The sample has this many more rows than columns.
_EXTRA_ROWS = 48
# A column whose entropy times the sample size is below this may be constant in a random sample.
_MIN_SAMPLE_ENTROPY = 60
# Scales come from about this many rows, unless fewer than the second number differ from the median.
_SCALE_ROWS, _MIN_VARYING_ROWS = 64, 4


@dataclass(frozen=True)
class FloatColumns:
    """Some columns of a table, with their medians filled in, renumbered from 0."""

    table: Table
    indices: Indices
    fill_values: FloatArray
    thread_count: int

    def read_rows(self, rows: Indices, out: FloatArray) -> None:
        for batch in self.table.split_into_batches(np.arange(len(self.indices))):
            blocks = self.table.read(self.indices[batch], rows)
            self._convert_blocks(blocks, batch, out[:, batch[0] : batch[-1] + 1])

    def compute_spreads(self, columns: Indices) -> FloatArray:
        """Return each column's spread over all rows."""
        spreads = np.empty(len(columns))
        width = _CHUNK_CELLS // self.table.n_rows + 1
        for start in range(0, len(columns), width):
            batch = columns[start : start + width]
            values = np.empty((self.table.n_rows, len(batch)), order="F")
            self._convert_blocks(self.table.read(self.indices[batch]), batch, values)
            statistics = compute_centres_and_spreads(values, self.thread_count)
            spreads[start : start + width] = statistics[:, 1]
        return spreads

    def scan(self, columns: Indices) -> Iterator[FloatArray]:
        """Yield chunks of rows, with a leading column of ones. Each overwrites the previous one."""
        height = min(self.table.n_rows, _CHUNK_CELLS // len(columns) + 1)
        buffer = np.empty(height * (len(columns) + 1))
        for blocks in self.table.scan(self.indices[columns], height):
            n_rows = len(blocks[0].values)
            chunk = buffer[: n_rows * (len(columns) + 1)].reshape((n_rows, -1), order="F")
            chunk[:, 0] = 1
            self._convert_blocks(blocks, columns, chunk[:, 1:])
            yield chunk

    def _convert_blocks(self, blocks: list[ColumnBlock], columns: Indices, out: FloatArray) -> None:
        fill_values = self.fill_values[columns]
        has_fills = not np.isnan(fill_values).all()
        start = 0
        for block in blocks:
            part = slice(start, start := start + block.width)
            out[:, part] = block.values if block.levels is None else block.to_floats()
            if has_fills:
                np.copyto(out[:, part], fill_values[part], where=block.compute_missing_mask())


@dataclass(frozen=True)
class ColumnScales:
    """Each column's approximate centre and spread, and a bound on its rounding error."""

    exponents: NDArray[np.int32]
    """Dividing by these powers of two, which is exact, brings the spreads near 1."""
    centres: FloatArray
    spreads: FloatArray
    relative_errors: FloatArray
    absolute_errors: FloatArray
    """A standardised value z is within absolute_error + relative_error · |z| of the true one."""

    @staticmethod
    def estimate(sample: FloatArray, thread_count: int) -> ColumnScales:
        subsample = sample[:: len(sample) // _SCALE_ROWS + 1].copy(order="F")
        centres, spreads, is_float32 = _compute_statistics(subsample, thread_count)
        (rare,) = np.nonzero(np.count_nonzero(subsample != centres, axis=0) < _MIN_VARYING_ROWS)
        if len(rare):
            statistics = _compute_statistics(sample[:, rare], thread_count)
            centres[rare], spreads[rare], is_float32[rare] = statistics
        exponents = np.frexp(spreads)[1].clip(-1000, 1000)
        centres, spreads = np.ldexp(centres, -exponents), np.ldexp(spreads, -exponents)
        rounding = np.where(is_float32, _FLOAT32_ROUNDING, _FLOAT64_ROUNDING)
        return ColumnScales(
            exponents, centres, spreads, rounding + _ARITHMETIC_ROUNDING, rounding * np.abs(centres)
        )

    def rescale_spreads(self, spreads: FloatArray, columns: Indices) -> FloatArray:
        with np.errstate(over="ignore"):
            scaled = np.ldexp(spreads, -self.exponents[columns])
        return scaled.clip(1 / _MAX_MAGNITUDE, _MAX_MAGNITUDE)

    def standardize_in_place(self, values: FloatArray, columns: Indices | slice) -> None:
        with np.errstate(over="ignore", under="ignore"):
            values *= np.ldexp(1.0, -self.exponents[columns])
        values -= self.centres[columns]
        np.clip(values, -_MAX_MAGNITUDE, _MAX_MAGNITUDE, out=values)


@dataclass(frozen=True)
class RowSample:
    """Term 0 is the intercept, so column k of `FloatColumns` is term k + 1."""

    terms: FloatArray
    """Standardised rows, each scaled to at most 1 so that an outlier does not dominate."""
    scales: ColumnScales

    @property
    def row_weights(self) -> FloatArray:
        return self.terms[:, 0]

    @cached_property
    def max_magnitudes(self) -> FloatArray:
        """Each term's largest standardised magnitude."""
        values = self.terms / self.row_weights[:, None]
        return np.asarray(np.abs(values, out=values).max(axis=0))

    @staticmethod
    def read(columns: FloatColumns, rows: Indices, scales: ColumnScales | None = None) -> RowSample:
        check_sample_memory(len(rows), len(columns.indices))
        matrix = np.empty((len(rows), len(columns.indices) + 1), order="F")
        matrix[:, 0] = 1
        columns.read_rows(rows, matrix[:, 1:])
        scales = scales or ColumnScales.estimate(matrix[:, 1:], columns.thread_count)
        scales.standardize_in_place(matrix[:, 1:], slice(None))
        row_maxima = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
        matrix *= np.ldexp(1.0, -np.frexp(row_maxima)[1])[:, None]
        return RowSample(matrix, scales)


def check_sample_memory(n_rows: int, column_count: int) -> None:
    """Raise MemoryError unless a sample of this shape fits, with the copies that factorise it."""
    check_memory(
        8 * 4 * n_rows * (column_count + 1),
        f"Checking {column_count:,} numeric columns for collinearity",
        "Pass check_collinearity=False.",
    )


def choose_initial_rows(codes: Codes) -> Indices:
    """Return a few more rows than there are columns, among which every column varies."""
    # The rows affect only the running time, so they need no `random_state`.
    rng = np.random.default_rng(0)
    sample_size = len(codes) + _EXTRA_ROWS
    if sample_size >= codes.n_rows:
        return np.arange(codes.n_rows)
    row_groups = [rng.choice(codes.n_rows, sample_size, replace=False, shuffle=False)]
    is_rare = codes.compute_entropies() * sample_size < _MIN_SAMPLE_ENTROPY
    rare_codes = codes.take(np.flatnonzero(is_rare).tolist())
    for index, counts in enumerate(rare_codes.get_state_counts()):
        minority_rows = np.flatnonzero(rare_codes.get_column(index) != counts.argmax())
        row_groups.append(minority_rows[rng.integers(len(minority_rows), size=2)])
    return np.unique(np.concatenate(row_groups))


def _compute_statistics(
    values: FloatArray, thread_count: int
) -> tuple[FloatArray, FloatArray, Mask]:
    """Return the centres, the spreads, and which columns were rounded to float32 at some point."""
    # A median of two float32 values has up to two more bits. Small integers were never rounded.
    has_short_mantissa = (np.bitwise_or.reduce(values.view(np.uint64)) & np.uint64(2**27 - 1)) == 0
    is_integer = ((values == np.rint(values)) & (np.abs(values) <= 2**24)).all(axis=0)
    centres, spreads = compute_centres_and_spreads(values, thread_count).T
    return centres, spreads, has_short_mantissa & ~is_integer
