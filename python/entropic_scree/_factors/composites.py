"""One composite for each group: a weighted sum of its members, with nominal states scaled."""

from dataclasses import dataclass

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.coded import TINY, CodedTable, take_evenly
from entropic_scree._tables import Indices, Mask

_MAX_START_COLUMNS = 20
_MAX_START_FEATURES = 256
_SCALING_ITERATIONS = 3
"""Without nominal members one iteration suffices: the loadings do not need optimal weights."""
_MIN_WEIGHT_UNIQUENESS = 0.3
"""Bounds a member's weight, so that a pair of near-copies cannot take over its composite."""
_MAX_LOADING = 0.95


@dataclass
class Composites:
    """Each composite is its factor times `gains`, plus noise."""

    state_values: FloatArray
    """(columns, states): standardised values of the states."""
    calibrations: FloatArray
    """(columns,): the share of a column's covariance with a composite that is not overfitting."""
    weights: FloatArray
    """(columns, factors)."""
    values: FloatArray
    """(factors, rows)."""
    gains: FloatArray
    """(factors, rows): lower where members are missing."""


def fit_composites(
    table: CodedTable,
    sample: CodedTable,
    ordinal_values: FloatArray,
    groups: Indices,
    is_ordered: Mask,
    design: FloatArray,
) -> Composites:
    """Fit a one-factor model to each group by principal axis iterations.

    `groups` holds each column's factor index, or -1. `sample` has some rows of `table`, and
    `design` has orthonormal rows that are projected out of the composites.
    """
    is_member = groups[:, None] == np.arange(groups.max() + 1)
    state_values = ordinal_values * is_ordered[:, None]
    loadings, calibrations = np.zeros(len(groups)), np.ones(len(groups))
    for mask in is_member.T:
        seeds = _select_seeds(table, np.flatnonzero(mask), is_ordered)
        state_values[seeds], loadings[seeds] = _compute_first_axis(
            sample.take_columns(seeds), state_values[seeds], is_ordered[seeds]
        )
    state_values = table.standardize(state_values)
    is_observed = (table.state_counts > 0).astype(np.float64)
    is_complete = table.observed_counts[groups >= 0].min() == table.row_count
    is_scaled = ~is_ordered & (is_member.sum(axis=0)[groups] > 1) & (groups >= 0)
    iteration_count = _SCALING_ITERATIONS if is_scaled.any() else 1
    for iteration in range(iteration_count + 1):
        weights = loadings / np.maximum(1 - loadings**2, _MIN_WEIGHT_UNIQUENESS)
        values = table.multiply(state_values, weights[:, None] * is_member)
        values -= values @ design.T @ design
        information = (weights * loadings)[:, None] * is_member
        if is_complete:
            gains = np.broadcast_to(information.sum(axis=0)[:, None], values.shape)
        else:
            gains = table.multiply(is_observed, information)
        if iteration == iteration_count:
            break
        sums = table.sum_by_state(values[..., None], groups.clip(0))[..., 0]
        sums -= weights[:, None] * state_values * table.state_counts
        if is_scaled.any():
            variances = _compute_variances_without_self(values, groups, weights, state_values, sums)
            scaled, shares = scale_states(table, sums, variances)
            is_update = is_scaled & scaled.any(axis=1)
            state_values[is_update], calibrations[is_update] = scaled[is_update], shares[is_update]
            loadings = np.where(is_update, np.abs(loadings), loadings)
        totals = compute_observed_totals(table, gains)[np.arange(len(groups)), groups]
        own_terms = np.abs(weights) * loadings * np.abs(loadings) * table.observed_counts
        updated = ((state_values * sums).sum(axis=1) * calibrations + own_terms) / (totals + TINY)
        scales = (np.abs(weights * updated) @ is_member + TINY) / (information.sum(axis=0) + TINY)
        loadings = (updated / np.sqrt(scales[groups])).clip(-_MAX_LOADING, _MAX_LOADING)
        loadings *= groups >= 0
    return Composites(
        state_values, calibrations, weights[:, None] * is_member, values, np.array(gains)
    )


def compute_observed_totals(table: CodedTable, row_values: FloatArray) -> FloatArray:
    """Return (columns, vectors): each vector's sum over the rows in which a column is observed."""
    totals = np.tile(row_values.sum(axis=1), (len(table.codes), 1))
    incomplete = np.flatnonzero(table.observed_counts < table.row_count)
    is_observed = (table.state_counts[incomplete] > 0).astype(np.float64)
    totals[incomplete] = table.take_columns(incomplete).multiply_transposed(is_observed, row_values)
    return totals


def _compute_variances_without_self(
    values: FloatArray,
    groups: Indices,
    weights: FloatArray,
    state_values: FloatArray,
    sums: FloatArray,
) -> FloatArray:
    """Return the variance of each column's composite after the column's own term is removed."""
    covariances = (state_values * sums).sum(axis=1) / values.shape[1]
    variances = values.var(axis=1)[groups]
    remainders = variances - weights * (weights + 2 * covariances)
    return np.asarray(np.maximum(remainders, variances / 100))


def scale_states(
    table: CodedTable, sums: FloatArray, variances: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Give each nominal state the empirical Bayes estimate of a vector's mean over its rows.

    `sums` holds the vector's sum for each state, and `variances` its variance for each column.
    Returns the standardised values, and the share of their covariance that is not overfitting.
    """
    counts, row_counts = table.state_counts, table.observed_counts + TINY
    sums = np.where(counts > 0, sums, 0)
    means = sums / (counts + TINY) - (sums.sum(axis=1) / row_counts)[:, None]
    chi_squares = (counts * means**2).sum(axis=1) / (variances + TINY)
    # The floor keeps the direction of a column that is not significant.
    effects = np.maximum(chi_squares - (counts > 0).sum(axis=1) + 1, 1) / row_counts
    shrunk = means * (1 - 1 / (1 + counts * (effects / np.maximum(1 - effects, 0.05))[:, None]))
    shares = (counts * shrunk**2).sum(axis=1) / ((counts * shrunk * means).sum(axis=1) + TINY)
    return table.standardize(shrunk), shares


def scale_other_columns(table: CodedTable, composites: Composites, columns: Indices) -> None:
    """Scale the states of nominal columns without a weight along their closest composite."""
    part = table.take_columns(columns)
    best = np.zeros(len(columns))
    for values in composites.values:
        sums = part.sum_by_state(values[None, :, None])[..., 0]
        scaled, shares = scale_states(part, sums, np.full(len(columns), values.var()))
        strengths = (scaled * sums).sum(axis=1) * shares / (values.std() + TINY)
        is_best, best = strengths > best, np.maximum(strengths, best)
        composites.state_values[columns[is_best]] = scaled[is_best]
        composites.calibrations[columns[is_best]] = shares[is_best]


def _select_seeds(table: CodedTable, members: Indices, is_ordered: Mask) -> Indices:
    """Choose the members from which a composite starts."""
    seeds = take_evenly(members, _MAX_START_COLUMNS)
    widths = np.where(is_ordered[seeds], 1, (table.state_counts[seeds] > 0).sum(axis=1))
    return seeds[: max(2, int((widths.cumsum() <= _MAX_START_FEATURES).sum()))]


def _compute_first_axis(
    table: CodedTable, normal_scores: FloatArray, is_ordered: Mask
) -> tuple[FloatArray, FloatArray]:
    """Return state values and loadings on the first principal axis of a few mixed columns."""
    bases = list(normal_scores[:, None])
    for index in np.flatnonzero(~is_ordered):
        (states,) = table.proportions[index].nonzero()
        proportions = table.proportions[index, states, None]
        bases[index] = (np.eye(table.state_count)[states] - proportions) / np.sqrt(proportions)
        bases[index][:, 0] = 0
    owners = np.repeat(np.arange(len(bases)), list(map(len, bases)))
    if not len(owners):
        return normal_scores, np.zeros(len(bases))
    features = table.take_columns(owners).decode(np.concatenate(bases))
    eigenvalues, vectors = np.linalg.eigh(features @ features.T / table.row_count)
    axis = vectors[:, -1] * np.sqrt(eigenvalues[-1].clip(0))
    state_values = np.array([axis[owners == index] @ basis for index, basis in enumerate(bases)])
    loadings = np.sqrt(np.bincount(owners, axis**2, len(bases)))
    loadings *= np.where((state_values * normal_scores).sum(axis=1) < 0, -1, 1)
    state_values = np.where(is_ordered[:, None], normal_scores, state_values)
    return state_values, loadings.clip(-_MAX_LOADING, _MAX_LOADING)
