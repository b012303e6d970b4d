"""Simulated tables with a known number of generating roots."""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._validation import validate_choice, validate_integer

if TYPE_CHECKING:
    from scipy.sparse import csc_array

__all__ = ["make_roots"]

Entanglement = Literal["orthogonal", "low", "high"]

_LKJ_SHAPES = {"orthogonal": None, "low": 15.0, "high": 0.001}
_MAX_DEGREE = 5
# The number of candidate terms grows with the fifth power of `n_roots`.
_MAX_ROOTS = 40
_NOISE_COLUMN_SHARE = 0.05
_NOISE_VARIANCE = 0.25
_FLIP_PROBABILITY = 0.0528
_BLOCK_CELLS = 1 << 22


def make_roots(
    n_rows: int = 1000,
    n_measurements: int = 200,
    n_roots: int = 6,
    entanglement: Entanglement = "orthogonal",
    random_state: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Simulate the Entropic Scree's own study: noisy polynomials of a few latent roots.

    Each measurement is a random sum of products and powers of half of the roots, plus noise.
    One in twenty is noise alone. Half are continuous and half are 0 or 1, in random order.

    Parameters
    ----------
    n_rows : int, default 1000
        The number of rows, at least 2.
    n_measurements : int, default 200
        The number of columns.
    n_roots : int, default 6
        The number of latent roots, from 1 to 40.
    entanglement : {"orthogonal", "low", "high"}, default "orthogonal"
        The roots' correlations: none, or an LKJ draw with η = 15 or η = 0.001.
    random_state : int, numpy.random.Generator or None, default 0
        The seed or generator.

    Returns
    -------
    pandas.DataFrame
        Columns of float64, named `V1`, `V2`, and so on.

    Examples
    --------
    >>> import entropic_scree as es
    >>> es.datasets.make_roots(100, 20, n_roots=3).shape
    (100, 20)
    """
    n_rows = validate_integer("n_rows", n_rows, minimum=2)
    n_measurements = validate_integer("n_measurements", n_measurements, minimum=1)
    n_roots = validate_integer("n_roots", n_roots, minimum=1)
    if n_roots > _MAX_ROOTS:
        raise ValueError(f"n_roots must be at most {_MAX_ROOTS}, not {n_roots}.")
    validate_choice("entanglement", entanglement, _LKJ_SHAPES)

    rng = np.random.default_rng(random_state)
    roots = _sample_correlation_factor(n_roots, _LKJ_SHAPES[entanglement], rng) @ rng.normal(
        size=(n_roots, n_rows)
    )
    terms, coefficients = _sample_polynomials(n_measurements, n_roots, rng)
    columns = _evaluate_polynomials(roots, terms, coefficients)
    for column, is_binary in zip(columns, rng.permutation(n_measurements) % 2, strict=True):
        column[:] = _add_measurement_error(column, bool(is_binary), rng)
    names = [f"V{number}" for number in range(1, n_measurements + 1)]
    return pd.DataFrame(columns.T, columns=names, copy=False)


def _sample_correlation_factor(
    root_count: int, shape: float | None, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Sample the Cholesky factor of an LKJ correlation matrix, by the onion method."""
    factor = np.eye(root_count)
    if shape is not None:
        for row in range(1, root_count):
            explained = rng.beta(row / 2, shape + (root_count - 1 - row) / 2)
            direction = rng.normal(size=row)
            factor[row, :row] = np.sqrt(explained) * direction / np.linalg.norm(direction)
            factor[row, row] = np.sqrt(1 - explained)
    return factor


def _sample_polynomials(
    n_measurements: int, n_roots: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], csc_array[np.float64]]:
    """Return the distinct terms in use, and each measurement's coefficients on them.

    A term is a column of five root indices to multiply, where `n_roots` denotes the constant 1.
    """
    from scipy.sparse import csc_array

    subset_size = -(-n_roots // 2)
    entries = [c for d in range(1, _MAX_DEGREE + 1) for c in combinations(range(subset_size), d)]
    entries += [(root,) * power for root in range(subset_size) for power in (2, 3, 4)]
    candidate_terms = np.array(
        [entry + (subset_size,) * (_MAX_DEGREE - len(entry)) for entry in entries]
    )
    term_count = max(1, round(len(candidate_terms) / 10))

    signal_columns = rng.permutation(n_measurements)[round(_NOISE_COLUMN_SHARE * n_measurements) :]
    key_shape = (n_roots + 1,) * _MAX_DEGREE
    keys = np.empty((len(signal_columns), term_count), np.intp)
    for row in keys:
        root_subset = np.append(np.sort(rng.choice(n_roots, subset_size, replace=False)), n_roots)
        row[:] = np.ravel_multi_index(
            root_subset[rng.choice(candidate_terms, term_count, replace=False)].T, key_shape
        )
    distinct_keys, term_indices = np.unique(keys.ravel(), return_inverse=True)
    coefficients = csc_array(
        (rng.normal(size=keys.size), (np.repeat(signal_columns, term_count), term_indices)),
        shape=(n_measurements, len(distinct_keys)),
    )
    return np.array(np.unravel_index(distinct_keys, key_shape)), coefficients


def _evaluate_polynomials(
    roots: NDArray[np.float64],
    terms: NDArray[np.intp],
    coefficients: csc_array[np.float64],
) -> NDArray[np.float64]:
    """Return one row for each measurement: its sum of terms, each scaled to unit variance."""
    from scipy.sparse import diags_array

    n_rows = roots.shape[1]
    sums = np.zeros((2, terms.shape[1]))
    for _, values in _generate_term_blocks(roots, terms):
        sums += np.einsum("tr->t", values), np.einsum("tr,tr->t", values, values)
    mean, mean_square = sums / n_rows
    deviations = np.sqrt(np.maximum(mean_square - mean**2, np.finfo(np.float32).tiny))
    weights = (coefficients @ diags_array(1 / deviations)).astype(np.float32)
    columns = np.empty((coefficients.shape[0], n_rows))
    for rows, values in _generate_term_blocks(roots, terms):
        columns[:, rows] = weights @ values
    return columns


def _generate_term_blocks(
    roots: NDArray[np.float64], terms: NDArray[np.intp]
) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """Yield the terms' values in row blocks: the study's 80,000 terms would take gigabytes."""
    factors = np.vstack([roots, np.ones(roots.shape[1])]).astype(np.float32)
    # Terms share their first three and last two factors, so each costs one multiplication.
    prefixes, prefix_indices = np.unique(terms[:3], axis=1, return_inverse=True)
    suffixes, suffix_indices = np.unique(terms[3:], axis=1, return_inverse=True)
    step = int(np.clip(_BLOCK_CELLS // terms.shape[1], 32, 1024))
    for start in range(0, roots.shape[1], step):
        rows = slice(start, start + step)
        values = factors[prefixes, rows].prod(axis=0).take(prefix_indices.ravel(), axis=0)
        values *= factors[suffixes, rows].prod(axis=0).take(suffix_indices.ravel(), axis=0)
        yield rows, values


def _add_measurement_error(
    signal: NDArray[np.float64], is_binary: bool, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Standardise `signal` and add noise; if `is_binary`, sample 0 or 1 from the result."""
    from scipy.special import ndtr, ndtri

    row_count = len(signal)
    value: NDArray[np.float64] = (signal - signal.mean()) / (signal.std() or 1.0)
    value += rng.normal(scale=np.sqrt(_NOISE_VARIANCE), size=row_count)
    if not is_binary:
        return value + rng.normal(scale=value.std() / 2, size=row_count)
    sigma = np.sqrt(1 + _NOISE_VARIANCE)
    probability = ndtr(value / sigma + np.sqrt(2) * ndtri(rng.uniform(0.1, 0.9)))
    flipped_probability = _FLIP_PROBABILITY + (1 - 2 * _FLIP_PROBABILITY) * probability
    return np.asarray(rng.random(row_count) < flipped_probability, np.float64)
