"""The factors of the excess-information matrix, and how much of it is not monotone."""

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._pairwise import compute_pair_matrices
from entropic_scree._rank.eigenpairs import LeadingEigenpairs
from entropic_scree._rank.noise import NoiseLevel, find_columns_above_noise
from entropic_scree._rank.rotation import rotate_loadings
from entropic_scree._rank.scores import Scores, build_codes
from entropic_scree._rank.solution import FactorSolution

_SPARE_AXES = 4
_MAX_MONOTONE_RATIO = 3
_MIN_SEPARATENESS = 0.975
_BLOCK_OFFSET, _LINKED_OFFSET = 2.0, 0.05
# The range holds each count with this share of the best score.
_BLOCK_RELATIVE_SCORE, _LINKED_RELATIVE_SCORE = 0.8, 0.5


def find_information_factors(
    eigenpairs: LeadingEigenpairs,
    codes: Codes,
    noise: NoiseLevel,
    max_count: int,
    thread_count: int,
) -> tuple[FactorSolution, FloatArray]:
    """The factors before the widest gap, and their unrotated axes.

    Several axes above the noise give at least two factors, which may be merged later.
    """
    values, vectors = eigenpairs.compute_above(noise.edge, _SPARE_AXES, max_count + 1)
    candidate_count = int((values[:-1] > noise.edge).sum())
    gaps, plausible = np.ones(candidate_count), [candidate_count]
    if candidate_count:
        spectrum, block_count = _compute_offset_spectrum(
            values[: candidate_count + 1], vectors[:, : candidate_count + 1], codes, noise.edge
        )
        gaps = spectrum[:-1] / spectrum[1:]
    if candidate_count > 1:
        lowest = max(block_count, 2)
        min_share = _BLOCK_RELATIVE_SCORE if block_count > 1 else _LINKED_RELATIVE_SCORE
        scores = (np.sqrt(np.arange(1, candidate_count + 1)) * np.log(gaps))[lowest - 1 :]
        ranking = np.argsort(-scores, kind="stable")
        plausible = (lowest + ranking[scores[ranking] >= min_share * scores.max()]).tolist()
    count = plausible[0]
    axes = vectors[:, :count]
    loadings = axes * np.sqrt(values[:count])
    solution = FactorSolution(
        pattern=rotate_loadings(loadings),
        is_member=find_columns_above_noise(codes, noise, values[:count], axes, thread_count),
        alternative_counts=tuple(plausible[1:]),
        count_range=(min(plausible), max(plausible)),
        eigenvalues=values,
        noise_edge=noise.edge,
        gap_ratios=gaps,
    )
    return solution, axes


def _compute_offset_spectrum(
    values: FloatArray, vectors: FloatArray, codes: Codes, edge: float
) -> tuple[FloatArray, int]:
    """The eigenvalues plus an offset that hides irrelevant gaps, and the number of blocks."""
    values, squares = np.maximum(values, 0), vectors[:, :-1] ** 2
    # An axis is a separate block if the columns that carry it lie on no stronger axis.
    inverse_means = squares.cumsum(axis=1) / ((squares * values[:-1]).cumsum(axis=1) + 1e-300)
    separateness = values[:-1] * np.average(inverse_means, axis=0, weights=squares**2)
    block_count = 1 + int(np.flatnonzero(separateness > _MIN_SEPARATENESS)[-1])
    if block_count > 1:
        return values + _BLOCK_OFFSET * values[block_count - 1], block_count
    # Columns with few states see only one side of a factor, and raise most spurious axes.
    weighted = vectors * np.sqrt(values) * codes.compute_entropies()[:, None]
    spectrum = np.maximum(np.linalg.eigvalsh(weighted.T @ weighted)[::-1], 0)
    return spectrum + _LINKED_OFFSET * max(spectrum[1], spectrum[0] * edge / values[0]), 1


def split_information(
    codes: Codes, scores: Scores, is_serial: bool, seed: int, thread_count: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """For each pair, in nats: the information in excess of chance, the part of it that the
    correlation of `scores` does not imply, and the information by chance.
    """
    rng = np.random.default_rng(seed)
    if is_serial:
        null_codes = _shift_columns(codes, rng)
    else:
        null_codes = codes.shuffle_columns(
            rng.integers(2**63, size=len(codes)).tolist(), thread_count
        )
    actual, chance = (
        compute_pair_matrices(each, None, ["information"], thread_count).matrices["information"]
        for each in (codes, null_codes)
    )
    observed_shares = 1 - codes.count_missing() / codes.n_rows
    common_counts = np.maximum(np.outer(observed_shares, observed_shares) * codes.n_rows, 1)
    correlations = scores @ scores.T / common_counts
    implied = -(np.log1p(-np.minimum(correlations**2, 0.999)) + 1 / common_counts) / 2
    excess = actual - chance
    # Skewed or clustered columns share several times the information of a normal pair.
    monotone = np.maximum(implied, np.minimum(_MAX_MONOTONE_RATIO * implied, excess))
    parts = excess, excess - monotone, chance
    for part in parts:
        np.fill_diagonal(part, 0)
    return parts


def _shift_columns(codes: Codes, rng: np.random.Generator) -> Codes:
    """Rotate each column by a random number of rows, which keeps its serial dependence."""
    shifts = rng.integers(codes.n_rows, size=len(codes))
    states = np.array(
        [np.roll(codes.get_column(index), shift) for index, shift in enumerate(shifts)]
    )
    return build_codes(states, codes.count_states())
