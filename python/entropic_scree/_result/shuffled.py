"""The shared volume of independent columns: a reference that this package adds to the method.

The columns are drawn from the state counts, so a loaded result needs no rows.
"""

import numpy as np

from entropic_scree import _native
from entropic_scree._arrays import FloatArray
from entropic_scree._native import FLOOR, Codes
from entropic_scree._pairwise import compute_pair_matrices
from entropic_scree._result.fit import Fit
from entropic_scree._result.volumes import allocate_volume
from entropic_scree._runtime import create_execution_context
from entropic_scree._spectrum import compute_exact_sums

# A larger table is extrapolated from a sample of this size, which takes well under a second.
_MAX_COLUMNS, _MAX_CELLS = 768, 2**23


def estimate_shuffled_signal_volume(fit: Fit, cutoff: int) -> float:
    """Estimate the shared volume, with `cutoff` signal axes, if each column were shuffled."""
    column_count, row_count = fit.column_count, fit.preparation_info.analyzed_rows
    # Chance similarity depends on the number of states, so the sample is stratified by it.
    state_counts = sorted(fit.bin_distributions, key=len)
    sample_size = min(column_count, _MAX_COLUMNS)
    indices = (np.arange(sample_size) + 0.5) * column_count // sample_size
    rng = np.random.default_rng(fit.options.random_state)
    sample_rows = min(row_count, _MAX_CELLS // sample_size)
    codes = Codes.concatenate(
        [_draw_column(state_counts[int(index)], row_count, sample_rows, rng) for index in indices]
    )
    with create_execution_context(fit.options.num_cores) as context:
        pairs = compute_pair_matrices(codes, None, ["similarity"], context.thread_count)
        # Chance information is inversely proportional to the number of rows.
        matrix = pairs.matrices["similarity"] * (sample_rows / row_count)
        np.fill_diagonal(matrix, 1)
        if sample_size == column_count:
            _native.centre_matrix(matrix, context.thread_count)
            values = np.linalg.eigvalsh(matrix)[::-1].astype(np.float64)
        else:
            values = _extrapolate_eigenvalues(matrix, column_count)
    weights = np.maximum(values[:cutoff], FLOOR)
    return allocate_volume(column_count, compute_exact_sums(values), weights).shared


def _draw_column(
    counts: FloatArray, row_count: int, sample_rows: int, rng: np.random.Generator
) -> Codes:
    """Draw `sample_rows` codes in the proportions of `counts`. The remaining rows are missing."""
    quantiles = (np.arange(sample_rows) + 0.5) * row_count / sample_rows
    states = rng.permutation(np.searchsorted(np.cumsum(counts), quantiles))
    missing_mask = states == len(counts)
    return _native.encode_columns(
        [(states, missing_mask.view(np.uint8), True)],
        n_rows=sample_rows,
        bins=2,
        fingerprints=False,
        thread_count=1,
    )[0]


def _extrapolate_eigenvalues(sample: FloatArray, column_count: int) -> FloatArray:
    """Approximate the centred spectrum of `column_count` independent columns from a sample's.

    Off its diagonal, the matrix is a mean of about rank one, a aᵀ, plus noise. The mean's
    eigenvalue grows in proportion to the column count, and the noise's with its square root.
    """
    sample_size = len(sample)
    scale = column_count / sample_size
    row_means = (sample.sum(axis=1) - 1) / (sample_size - 1)
    a = row_means / np.sqrt(max(row_means.mean(), FLOOR))
    bulk = np.sqrt(scale) * (sample - np.outer(a, a))
    np.fill_diagonal(bulk, 1 - a**2)
    # Centring makes one eigenvalue 0.
    positions = np.linspace(0, sample_size - 1, column_count - 1)
    values = np.interp(positions, np.arange(sample_size), np.linalg.eigvalsh(bulk))
    values[-1] = max(values[-1], 1 - a @ a / sample_size + column_count * a.var())
    return np.sort(np.append(values, 0.0))[::-1]
