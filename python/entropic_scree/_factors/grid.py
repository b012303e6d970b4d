"""The latent grid: a nonparametric item response model for groups with non-monotone columns."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.coded import TINY, CodedTable, take_evenly
from entropic_scree._factors.starts import list_starts
from entropic_scree._native import factors as native
from entropic_scree._tables import Indices, Mask

_GRID_SIZE = native.GRID_SIZE
_PRIOR = [1 / _GRID_SIZE] * _GRID_SIZE
_MAX_SEARCH_COLUMNS = 48
_SEARCH_ROUNDS = ((6, 4), (24, 1))
"""The EM steps of each round of the search, and how many starts it keeps."""
_FINAL_STEPS = 6
_START_BANDWIDTH, _SEARCH_BANDWIDTH = 0.4, 0.1

# When to try the grid. Reversals are in standard deviations.
MIN_REVERSAL = 0.15
_MIN_REVERSAL_SHARE = 0.1
"""Of the larger of the rise and the fall."""
_CONFIDENCE_ERRORS = 1.5
"""The margin of each mean for up to `_CONFIDENCE_COLUMNS` columns, in standard errors."""
_CONFIDENCE_COLUMNS = 100
_CHANCE_REVERSAL = 6.0
"""Divided by the square root of the row count."""

# When to accept it, as another factor than the composite or as the same one.
_REQUIRED_GAINS = ((0.45, 1.1), (1.42, 1.2))
"""Two reversals, and the ratios of log-likelihoods that another factor needs at each."""
_MIN_VARIANCE_GAIN = 1.1
_STRONG_LOADING = 0.6
_MIN_AGREEMENT = 0.9
_CLEAR_REVERSAL = 0.4

# When a column's mean curve is non-monotone.
_MIN_NON_MONOTONE_SHARE = 0.15
_MIN_NON_MONOTONE_STRENGTH = 0.2
_CURVE_DEGREES = 12
"""The sum of squares, in residual variances, that sampling error can add to a curve."""


def _compute_points(masses: FloatArray) -> FloatArray:
    """Return the standardised normal scores of ordered points with these probabilities."""
    from scipy.special import ndtri

    points = ndtri((masses.cumsum() - masses / 2).clip(1e-6, 1 - 1e-6))
    points -= masses @ points
    return np.asarray(points / np.sqrt(masses @ points**2 + TINY))


@cache
def _get_prior_points() -> FloatArray:
    return _compute_points(np.array(_PRIOR))


@dataclass(frozen=True)
class GridFit:
    ratios: FloatArray
    """(members, states, grid): P(state | point) / P(state)."""
    points: FloatArray
    """The factor's value at each point: the normal score of the rows that the point holds."""
    strengths: FloatArray
    """(members,): the correlation ratio of each column's normal score on the factor."""
    is_non_monotone: Mask


def compute_posteriors(table: CodedTable, ratios: FloatArray) -> tuple[FloatArray, float]:
    """Return each row's posterior on the grid, and the log-likelihood against independence."""
    posteriors, log_likelihoods = np.empty((table.row_count, _GRID_SIZE)), np.empty(table.row_count)
    native.compute_grid_posteriors(
        table.codes, ratios, _PRIOR, posteriors, log_likelihoods, table.thread_count
    )
    return posteriors, float(log_likelihoods.sum())


def compute_grid_moments(
    table: CodedTable, ratios: FloatArray, points: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each row's posterior mean and variance; the variance is at most the prior's."""
    means, squares = np.array([points, points**2]) @ compute_posteriors(table, ratios)[0].T
    return means, (squares - means**2).clip(1e-3, 1)


def measure_reversals(
    table: CodedTable, composites: FloatArray, state_values: FloatArray, groups: Indices
) -> FloatArray:
    """Return how far each member both rises and falls with its composite.

    Both regressions are tested: a composite of mostly even functions of z is itself an even
    function, and then a column that is linear in z predicts it but is not predicted by it.
    """
    values = composites / (composites.std(axis=1, keepdims=True) + TINY)
    sources, scores = groups.clip(0), state_values[:, None]
    counts = table.count_by_interval(values, sources)
    forward = _compute_reversals((scores @ counts)[:, 0], counts.sum(axis=1))
    sums = table.sum_by_state(values[..., None], sources)[..., 0]
    reverse = _compute_reversals(sums, table.state_counts)
    # With few rows, chance alone exceeds the margins in some of the many comparisons.
    allowances = (_CHANCE_REVERSAL / np.sqrt(table.observed_counts + TINY) - MIN_REVERSAL).clip(0)
    return np.where(groups >= 0, np.maximum(forward, reverse) - allowances, 0)


def _compute_reversals(sums: FloatArray, counts: FloatArray) -> FloatArray:
    """Bound from below the lesser of the rise and the fall in a standardised variable's means."""
    means = np.where(counts > 0, sums, 0) / (counts + TINY)
    multiplicity = np.log(max(len(sums) / _CONFIDENCE_COLUMNS, 1))
    margins = np.sqrt((_CONFIDENCE_ERRORS**2 + multiplicity) / (counts + TINY))
    lower, upper = means - margins, means + margins
    rises = (lower - np.minimum.accumulate(upper, axis=1)).max(axis=1)
    falls = (np.maximum.accumulate(lower, axis=1) - upper).max(axis=1)
    reversals = np.minimum(rises, falls)
    return np.asarray(
        np.where(reversals > _MIN_REVERSAL_SHARE * np.maximum(rises, falls), reversals, 0)
    )


class _GridEstimator:
    """Smoothed EM steps on one table."""

    def __init__(self, table: CodedTable, is_ordered: Mask, bandwidth: float) -> None:
        self.table = table
        points, scores = _get_prior_points(), table.compute_normal_scores()
        self._grid_kernel = _compute_kernel(points[:, None] - points, bandwidth)
        state_kernels = _compute_kernel(scores[:, :, None] - scores[:, None], 1.5 * bandwidth)
        self._state_kernels = np.where(
            is_ordered[:, None, None], state_kernels, np.eye(table.state_count)
        )
        self._smoothed_proportions = self._state_kernels @ table.proportions[..., None]

    def count_states(self, posteriors: FloatArray) -> FloatArray:
        """Return (columns, states, grid): expected counts, smoothed along the grid."""
        counts = self.table.sum_by_state(posteriors[None])
        counts[:, 0] = 0
        return np.asarray(counts @ self._grid_kernel)

    def estimate_ratios(self, posteriors: FloatArray) -> FloatArray:
        counts, proportions = self.count_states(posteriors), self.table.proportions
        expected = self._smoothed_proportions * counts.sum(axis=1, keepdims=True)
        expected += 0.2
        ratios: FloatArray = self._state_kernels @ counts
        ratios += 0.2
        ratios /= expected
        ratios /= proportions[:, None] @ ratios + TINY
        ratios.clip(1e-4, 1e4, out=ratios)
        ratios[proportions == 0] = 1
        return ratios

    def iterate(self, posteriors: FloatArray, step_count: int) -> tuple[FloatArray, float]:
        log_likelihood = 0.0
        for _ in range(step_count):
            ratios = self.estimate_ratios(posteriors)
            posteriors, log_likelihood = compute_posteriors(self.table, ratios)
        return posteriors, log_likelihood


@dataclass(frozen=True)
class GridSearch:
    """The best solution on a sample of one group's rows and columns."""

    columns: Indices
    row_count: int
    ratios: FloatArray
    likelihood: float
    is_new_factor: bool


def search_grid(
    sample: CodedTable,
    composite: FloatArray,
    state_values: FloatArray,
    is_ordered: Mask,
    reversal: float,
) -> GridSearch:
    """Run EM from many starts. `sample` and `composite` have the sampled rows only."""
    columns = take_evenly(np.arange(len(is_ordered)), _MAX_SEARCH_COLUMNS)
    search = _GridEstimator(sample.take_columns(columns), is_ordered[columns], _SEARCH_BANDWIDTH)
    linear_start = _convert_to_posteriors(composite)
    linear_posteriors, linear_likelihood = search.iterate(linear_start, 1)
    features = search.table.decode(state_values[columns])
    results = [(linear_posteriors, linear_likelihood)]
    results += [(_convert_to_posteriors(start), 0) for start in list_starts(features)]
    for step_count, keep_count in _SEARCH_ROUNDS:
        results = [search.iterate(posteriors, step_count) for posteriors, _ in results]
        results = sorted(results, key=lambda result: -result[1])[:keep_count]
    posteriors, likelihood = results[0]
    # A curve can also wind through a group that has several linear dimensions, or follow a
    # response style. It then gains little on the composite and on the linear correlations.
    rival_likelihood = np.sqrt(max(linear_likelihood, 0) * _compute_gaussian_likelihood(features))
    is_new_factor = likelihood > np.interp(reversal, *_REQUIRED_GAINS) * rival_likelihood
    ratios = search.estimate_ratios(posteriors if is_new_factor else linear_posteriors)
    return GridSearch(columns, sample.row_count, ratios, likelihood, bool(is_new_factor))


def fit_grid(
    table: CodedTable,
    search: GridSearch,
    composite: FloatArray,
    state_values: FloatArray,
    is_ordered: Mask,
    reversal: float,
) -> GridFit | None:
    """Fit one group's columns. Returns None if the linear model describes them well enough."""
    columns, likelihood = search.columns, search.likelihood
    posteriors, _ = compute_posteriors(table.take_columns(columns), search.ratios)
    estimator = _GridEstimator(table, is_ordered, 0.5 * table.row_count**-0.2)
    posteriors, _ = estimator.iterate(posteriors, _FINAL_STEPS)
    ratios = estimator.estimate_ratios(posteriors)
    posteriors, _ = compute_posteriors(table, ratios)
    points = _compute_points(posteriors.mean(axis=0))
    means = posteriors @ points
    agreement = abs(means @ composite) / (np.linalg.norm(means) * np.linalg.norm(composite) + TINY)
    strengths, is_non_monotone = _describe_curves(table, posteriors)
    is_non_monotone &= is_ordered
    if not is_non_monotone.any():
        return None
    # A response style changes the spread of many columns, and their means only slightly.
    mean_likelihood = -search.row_count * np.log(1 + TINY - strengths[columns] ** 2).sum() / 2
    if likelihood > mean_likelihood and np.median(strengths[is_non_monotone]) < _STRONG_LOADING:
        return None
    # The grid's points are also free parameters, which explain some variance by chance.
    free_rows = (table.observed_counts - _GRID_SIZE).clip(TINY)
    explained = (1 - (1 - strengths**2) * table.observed_counts / free_rows).clip(0).sum()
    unit = composite / (composite.std() + TINY)
    covariances = table.multiply_transposed(state_values, unit[None])[:, 0]
    linearly_explained = ((covariances / (table.observed_counts + TINY)) ** 2).sum()
    is_new_factor = search.is_new_factor and explained > _MIN_VARIANCE_GAIN * linearly_explained
    is_same_factor = agreement > _MIN_AGREEMENT and reversal > _CLEAR_REVERSAL
    is_confirmed = (
        _confirm_non_monotone(table.take_columns(column), ratios[column], posteriors)
        for column in np.flatnonzero(is_non_monotone)[:, None]
    )
    if (is_new_factor or is_same_factor) and any(is_confirmed):
        return GridFit(ratios, points, strengths, is_non_monotone)
    return None


def _compute_gaussian_likelihood(features: FloatArray) -> float:
    """Return the log-likelihood of the correlations of `features`, against independence."""
    unit = features / (np.linalg.norm(features, axis=1, keepdims=True) + TINY)
    eigenvalues = np.linalg.eigvalsh(unit @ unit.T + np.diag(~unit.any(axis=1)))
    return max(float(-np.log(eigenvalues.clip(0.01)).sum() * features.shape[1] / 2), 0)


def _confirm_non_monotone(column: CodedTable, ratios: FloatArray, posteriors: FloatArray) -> bool:
    """Test one column along posteriors from which its own evidence is removed."""
    others = posteriors / ratios[0, column.codes[0]]
    strengths, is_non_monotone = _describe_curves(column, others / others.sum(axis=1)[:, None])
    return bool(is_non_monotone[0] and strengths[0] > _MIN_NON_MONOTONE_STRENGTH)


def _describe_curves(table: CodedTable, posteriors: FloatArray) -> tuple[FloatArray, Mask]:
    """Return each column's correlation ratio, and whether its mean curve is non-monotone."""
    from scipy.optimize import isotonic_regression

    counts = table.sum_by_state(posteriors[None])
    masses = counts[:, 1:].sum(axis=1) + TINY
    curves = (table.compute_normal_scores()[:, None] @ counts)[:, 0] / masses
    row_counts = masses.sum(axis=1)
    variances = (masses * curves**2).sum(axis=1) / row_counts
    residuals = [
        min(
            mass @ (curve - isotonic_regression(curve, weights=mass, increasing=is_rising).x) ** 2
            for is_rising in (True, False)
        )
        for curve, mass in zip(curves, masses, strict=True)
    ]
    threshold = _MIN_NON_MONOTONE_SHARE * variances * row_counts + _CURVE_DEGREES * (1 - variances)
    return np.sqrt(variances.clip(0, 1)), np.array(residuals) > threshold


def _compute_kernel(distances: FloatArray, bandwidth: float) -> FloatArray:
    return np.exp(-((distances / bandwidth).clip(-10, 10) ** 2) / 2)


def _convert_to_posteriors(values: FloatArray) -> FloatArray:
    """Spread each row over the grid around the normal score of its value."""
    from scipy.special import ndtri

    _, indices, counts = np.unique(values.round(9), return_inverse=True, return_counts=True)
    scores = ndtri((counts.cumsum() - counts / 2) / len(values))
    kernel = _compute_kernel(scores[:, None] - _get_prior_points(), _START_BANDWIDTH)
    return np.asarray((kernel / kernel.sum(axis=1, keepdims=True))[indices])
