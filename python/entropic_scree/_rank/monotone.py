"""The factors of the correlation matrix. docs/rank.md gives the rule as formulas."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._rank.correlation_matrix import CorrelationMatrix
from entropic_scree._rank.reduced_axes import (
    CANDIDATE_Z_SCORE,
    ReducedAxes,
    compute_chi_squares,
    compute_noise_edge,
    extract_axes,
)
from entropic_scree._rank.rotation import compute_promax_rotation, rotate_loadings
from entropic_scree._rank.significance import is_significant
from entropic_scree._rank.solution import MIN_OWN_COLUMNS, FactorSolution

_FIRST_AXIS_Z_SCORE, _CLEAR_Z_SCORE = 1.0, 2.0
# The terms of a count's score. The offsets keep the logarithms finite.
_GAP_WEIGHT, _GAP_OFFSET = 0.5, 0.05
_SUPPORT_WEIGHT, _SUPPORT_OFFSET = 2 / 3, 0.02
_IMBALANCE_WEIGHT, _SINGLE_FACTOR_PENALTY = 1.5, 0.5
_RANGE_MARGIN = 0.55
# A gap this wide marks a broad level of a hierarchy, or, before noise alone, a real small factor.
_WIDE_GAP, _BROAD_COVERAGE = 1.5, 0.9
# Before a narrower gap, a single factor may be several that correlate.
_WIDE_SINGLE_GAP = 4.0
_MIN_THIRD_LOADING, _MIN_SECOND_PASS_LOADING = 0.15, 0.45
# A rotation is costly, so beyond the first counts only those before the widest gaps get one.
_ALWAYS_ROTATED, _MAX_OTHERS_ROTATED = 12, 6
_EXTRA_REPORTED_AXES = 4


class _Structure(NamedTuple):
    support: float
    """The least share of a factor that its own columns carry, beyond the strongest two."""
    imbalance: float
    """Large where a small factor correlates with a large one, and so is likely a facet of it."""

    @property
    def score(self) -> float:
        support = min(self.support + _SUPPORT_OFFSET, 1)
        return _SUPPORT_WEIGHT * math.log(support) - _IMBALANCE_WEIGHT * self.imbalance


def find_monotone_factors(matrix: CorrelationMatrix, is_serial: bool, seed: int) -> FactorSolution:
    solution = _find_best_solution(matrix, is_serial, seed)
    others = np.flatnonzero(~solution.is_member)
    if len(others) < MIN_OWN_COLUMNS or not 0 < solution.factor_count < len(solution.gap_ratios):
        return solution
    # A small factor can lie below a large one's minor axes, so search the other columns again.
    second = _find_best_solution(matrix.take(others), is_serial, seed)
    strong_counts = (np.abs(second.pattern) >= _MIN_SECOND_PASS_LOADING).sum(axis=0)
    if not (is_strong := strong_counts >= MIN_OWN_COLUMNS).any():
        return solution
    is_added = second.is_member & is_strong[second.assign_columns()]
    return solution.with_factors(others[is_added], second.pattern[np.ix_(is_added, is_strong)])


def _find_best_solution(matrix: CorrelationMatrix, is_serial: bool, seed: int) -> FactorSolution:
    axes = extract_axes(matrix, seed)
    edge, scale = compute_noise_edge(
        matrix.size - axes.candidate_count, matrix.row_count - axes.candidate_count
    )
    noise_edge = max((edge + CANDIDATE_Z_SCORE * scale) * axes.mean_uniqueness, 1e-9)
    candidate_count = min(axes.candidate_count, int((axes.values > noise_edge).sum()))
    values = np.maximum(axes.values[: candidate_count + 1], 0) + edge * axes.mean_uniqueness
    gaps = values[:-1] / values[1:]

    count, count_range = 0, (0, 0)
    alternatives: tuple[int, ...] = ()
    if axes.z_scores[0] > _FIRST_AXIS_Z_SCORE:
        scores, structures = _score_counts(axes, gaps, matrix)
        ranking = sorted(structures, key=lambda count: -scores[count - 1])
        if ranking and is_significant(
            axes, ranking[0], structures[ranking[0]].support, matrix, is_serial, seed
        ):
            count = ranking[0]
            plausible = 1 + np.flatnonzero(scores >= scores[count - 1] - _RANGE_MARGIN)
            alternatives = tuple(other for other in ranking[1:] if other in plausible)
            alternatives += tuple(_find_broad_counts(axes, gaps[: plausible[0] - 1], count, matrix))
            is_doubtful = _may_hide_factor(count, gaps[count - 1], axes.z_scores[count])
            next_count = min(count + int(is_doubtful), matrix.size // MIN_OWN_COLUMNS)
            count_range = int(plausible[0]), max(int(plausible[-1]), next_count)
    return FactorSolution(
        pattern=rotate_loadings(axes.compute_loadings(count)),
        is_member=_find_members(axes, count, matrix),
        alternative_counts=alternatives,
        count_range=count_range,
        eigenvalues=axes.values[: candidate_count + _EXTRA_REPORTED_AXES].copy(),
        noise_edge=noise_edge,
        gap_ratios=gaps,
    )


def _may_hide_factor(count: int, gap: float, next_z_score: float) -> bool:
    """Whether the next axis could be a factor that is too weak to show its columns."""
    is_weak = gap < (_WIDE_SINGLE_GAP if count == 1 else _WIDE_GAP)
    return next_z_score < _CLEAR_Z_SCORE and (is_weak or next_z_score > _FIRST_AXIS_Z_SCORE)


def _find_members(axes: ReducedAxes, count: int, matrix: CorrelationMatrix) -> NDArray[np.bool_]:
    return compute_chi_squares(axes, count, matrix) > count + 4 * math.sqrt(2 * count)


def _find_broad_counts(
    axes: ReducedAxes, gaps: FloatArray, count: int, matrix: CorrelationMatrix
) -> list[int]:
    """The counts above 1 whose factors, before a wide gap, hold nearly all members of `count`."""
    min_members = _BROAD_COVERAGE * _find_members(axes, count, matrix).sum()
    counts = (2 + np.flatnonzero(gaps[1:] > _WIDE_GAP)).tolist()
    return [broad for broad in counts if _find_members(axes, broad, matrix).sum() >= min_members]


def _score_counts(
    axes: ReducedAxes, gaps: FloatArray, matrix: CorrelationMatrix
) -> tuple[FloatArray, dict[int, _Structure]]:
    """The score of each count from 1, and the structure of each valid one that was rotated."""
    counts = np.arange(1, len(gaps) + 1)
    bounds = np.log(counts) + _GAP_WEIGHT * np.log(np.log(gaps) + _GAP_OFFSET)
    bounds[:1] -= _SINGLE_FACTOR_PENALTY
    bounds[max(1, matrix.size // MIN_OWN_COLUMNS) :] = -np.inf
    widths = (counts * np.log(gaps) * np.isfinite(bounds))[_ALWAYS_ROTATED:]
    by_width = _ALWAYS_ROTATED + np.argsort(-widths, kind="stable")
    indices = np.append(counts[:_ALWAYS_ROTATED] - 1, by_width[:_MAX_OTHERS_ROTATED])
    scores, structures = np.full(len(gaps), -np.inf), {}
    for index in indices[np.argsort(-bounds[indices], kind="stable")].tolist():
        if bounds[index] <= scores.max() - _RANGE_MARGIN:
            break
        if structure := _measure_structure(axes, index + 1, matrix):
            if gaps[index] > _WIDE_GAP**2 and axes.z_scores[index + 1] < _CLEAR_Z_SCORE:
                structure = structure._replace(imbalance=0.0)
            structures[index + 1], scores[index] = structure, bounds[index] + structure.score
    if rotated := sorted(structures):
        # For the range, a count that was not rotated takes its structure from its neighbours.
        others = by_width[_MAX_OTHERS_ROTATED:]
        terms = [structures[count].score for count in rotated]
        scores[others] = bounds[others] + np.interp(others + 1, rotated, terms)
    return scores, structures


def _measure_structure(
    axes: ReducedAxes, count: int, matrix: CorrelationMatrix
) -> _Structure | None:
    """Rotate the first `count` axes. None if a factor lacks columns of its own."""
    if matrix.size <= MIN_OWN_COLUMNS:
        return _Structure(1.0, 0.0)
    # Noise columns would dilute the shares, but a weak factor needs all of its columns.
    chi_squares = compute_chi_squares(axes, count, matrix)
    threshold = min(
        count + 2 * math.sqrt(2 * count), np.sort(chi_squares)[-min(matrix.size, 8 * count)]
    )
    loadings = axes.compute_loadings(count)[chi_squares >= threshold]
    rotation, correlations = compute_promax_rotation(loadings)
    squares = np.square(loadings @ rotation)
    owners = squares.argmax(axis=1)
    sizes = np.bincount(owners, minlength=count)
    if sizes.min() < MIN_OWN_COLUMNS:
        return None
    own_squares = squares[np.arange(len(owners)), owners]
    descending = own_squares[np.lexsort((-own_squares, owners))]
    starts = np.cumsum(sizes) - sizes
    first, second, third = (descending[starts + rank] for rank in range(MIN_OWN_COLUMNS))
    if (third < _MIN_THIRD_LOADING**2 * first).any():
        return None
    supports = (np.bincount(owners, own_squares) - first - second) / squares.sum(axis=0)
    imbalances = correlations**2 * np.log(sizes / sizes[:, None])
    return _Structure(float(supports.min()), float(imbalances.max()))
