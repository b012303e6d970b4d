"""The null distribution of the excess matrix, measured on shuffled copies of the columns."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._pairwise import MatrixKind, compute_pair_matrices

_MIN_SHUFFLED_COLUMNS = 64
_MIN_ROWS, _ROWS_PER_COLUMN, _ROWS_PER_CELL = 10_000, 20, 4
_PROBES = 32
_ROUNDING = 1e-9
_KINDS: list[MatrixKind] = ["excess", "compact_similarity"]


@dataclass(frozen=True)
class NoiseLevel:
    edge: float
    """The largest eigenvalue that chance gives the excess matrix."""
    map_edge: float
    """The same for the bulk of the centred similarity matrix."""
    measured: Codes
    """The table, on the rows that were shuffled."""
    probes: Codes
    """A few shuffled columns, of all the types in the table."""


def measure_noise(codes: Codes, seed: int, thread_count: int) -> NoiseLevel:
    size = len(codes)
    rng = np.random.default_rng(seed)
    measured = _sample_sufficient_rows(codes, rng, thread_count)
    # Chance information falls as 1 / rows.
    shrinkage = measured.n_rows / codes.n_rows
    # The error in the skewness, scaled up to the whole table, grows as √(size / sampled³).
    sample_size = min(size, round(16 * size ** (1 / 3)))
    by_type = np.lexsort((codes.compute_entropies(), codes.count_states()))
    copies = max(1, round(_MIN_SHUFFLED_COLUMNS / sample_size))
    indices = np.repeat(by_type[_select_evenly(size, sample_size)], copies)
    sample = measured.take(indices.tolist())
    shuffles = [
        sample.shuffle_columns(rng.integers(2**63, size=len(sample)).tolist(), thread_count)
        for _ in range(2)
    ]
    first, second = (
        compute_pair_matrices(shuffle, None, _KINDS, thread_count).matrices for shuffle in shuffles
    )

    excess = np.array([first["excess"], second["excess"]], np.float64)
    margin = 1 + 0.9 * max(0.0, _estimate_skewness(excess, size)) + 2 * size ** (-2 / 3)
    # A difference of two shuffles has their scatter without the bias that they share.
    scatter = (first["compact_similarity"] - second["compact_similarity"]) / math.sqrt(2)
    return NoiseLevel(
        edge=max(
            margin * _estimate_spectral_radius(excess, size) * math.sqrt(shrinkage), _ROUNDING
        ),
        map_edge=1
        + margin * _estimate_spectral_radius(scatter[None].astype(np.float64), size) * shrinkage,
        measured=measured,
        probes=shuffles[0].take(_select_evenly(len(sample), _PROBES).tolist()),
    )


def find_columns_above_noise(
    codes: Codes, noise: NoiseLevel, values: FloatArray, vectors: FloatArray, thread_count: int
) -> NDArray[np.bool_]:
    """Whether each column lies further along these axes than shuffled columns do."""
    n_axes = len(values)
    if n_axes == 0:
        return np.zeros(len(codes), bool)
    chance_loadings = (
        compute_pair_matrices(noise.probes, noise.measured, ["excess"], thread_count).matrices[
            "excess"
        ]
        @ vectors
    )
    chance_loadings *= math.sqrt(noise.measured.n_rows / codes.n_rows)
    variances = np.mean(chance_loadings**2 / _compute_relative_variances(noise.probes), axis=0)
    # Correct each eigenvalue for in-sample bias: (λ + √(λ² − edge²)) / 2.
    corrected_values = (values + np.sqrt(np.maximum(values**2 - noise.edge**2, 0))) / 2
    squares = (vectors * corrected_values) ** 2 / _compute_relative_variances(codes)
    chi_squared = squares @ (1 / np.maximum(variances, np.finfo(np.float32).tiny))
    return np.asarray(chi_squared > n_axes + 4 * math.sqrt(2 * n_axes))


def _sample_sufficient_rows(codes: Codes, rng: np.random.Generator, thread_count: int) -> Codes:
    """Once a pair's cells are well filled, more rows change only the scale of its noise."""
    required_rows = max(_MIN_ROWS, _ROWS_PER_COLUMN * len(codes))
    if required_rows < codes.n_rows:
        counts = (np.sort(each) for each in codes.get_state_counts())
        rarest = min(int(each[(len(each) - 1) // 2]) for each in counts)
        required_rows = max(required_rows, math.ceil(_ROWS_PER_CELL * (codes.n_rows / rarest) ** 2))
    if required_rows >= codes.n_rows:
        return codes
    return codes.take_rows(
        np.sort(rng.choice(codes.n_rows, required_rows, replace=False)).tolist(), thread_count
    )


def _select_evenly(size: int, count: int) -> NDArray[np.intp]:
    """Evenly spaced indices, with the first and the last."""
    return np.linspace(0, size - 1, count).round().astype(np.intp)


def _compute_relative_variances(codes: Codes) -> FloatArray:
    """How the variance of a column's chance entries grows with its states."""
    return np.asarray(np.sqrt(np.maximum(codes.count_states() - 1.0, 1))[:, None])


def _estimate_spectral_radius(samples: FloatArray, size: int) -> float:
    """Of the whole matrix's eigenvalues, were its entries independent and its size infinite.

    With equal squared row lengths w it is 2√w. Otherwise it is the edge of Dyson's equation for
    variances wᵢwⱼ / Σw, which a few long rows can set alone.
    """
    w = np.mean(samples**2, axis=0).sum(axis=1) * (size - 1) / (samples.shape[1] - 1)
    if not w.any():
        return 0.0
    x = w.max() * (1 + np.geomspace(1e-3, 1, 64))
    return math.sqrt(np.min(x**2 * (w / (x[:, None] - w)).sum(axis=1)) / w.sum())


def _estimate_skewness(samples: FloatArray, size: int) -> float:
    """Of the whole matrix's eigenvalues, apart from the one that its mean raises."""
    centred = samples - samples.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=2, keepdims=True)
    second, third = np.mean(centred**2), np.mean(centred @ centred * centred)
    return float(third / second**1.5 * math.sqrt(size) / samples.shape[1]) if second else 0.0
