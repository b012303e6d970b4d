"""From state codes and groups to loadings and a scorer. Knows nothing of labels or containers."""

from dataclasses import dataclass, replace

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.coded import TINY, CodedTable
from entropic_scree._factors.composites import Composites, fit_composites, scale_other_columns
from entropic_scree._factors.copies import find_near_copies
from entropic_scree._factors.grid import (
    MIN_REVERSAL,
    GridFit,
    GridSearch,
    compute_grid_moments,
    fit_grid,
    measure_reversals,
    search_grid,
)
from entropic_scree._factors.scoring import GridFactor, Scorer
from entropic_scree._factors.structure import Structure, estimate_structure, shrink_loadings
from entropic_scree._runtime import map_in_threads
from entropic_scree._tables import Indices, Mask

_MAX_CONFOUNDED_SHARE = 1 / 3


@dataclass(frozen=True)
class Problem:
    """The input of the estimation."""

    table: CodedTable
    sample_rows: Indices
    """A random sample of its rows, for the starting values."""
    ordinal_values: FloatArray
    """(columns, states): the standardised values of the ordered columns' states."""
    is_ordered: Mask
    is_confounded: Mask
    """The columns whose states still reveal the covariates, as a tied value's residuals do."""
    groups: Indices
    """Each column's factor index, or -1."""
    active_count: int
    """Only this many leading columns give evidence. The others get loadings alone."""
    originals: dict[int, int]
    """For each known copy of a column, the index of that column."""
    design: FloatArray
    """Orthonormal rows that span the covariates."""


@dataclass(frozen=True)
class ModelEstimate:
    loadings: FloatArray
    closest_factors: Indices
    """Each column's group, or else the factor of its largest loading."""
    is_non_monotone: Mask
    scorer: Scorer


def estimate_model(problem: Problem) -> ModelEstimate:
    table, is_ordered, active_count = problem.table, problem.is_ordered, problem.active_count
    sample = table.take_rows(problem.sample_rows)
    is_linear = np.arange(len(is_ordered)) < active_count
    candidates = np.where(is_linear & is_ordered, problem.groups, -1)
    originals = find_near_copies(sample, problem.ordinal_values, candidates) | problem.originals
    is_linear[list(originals)] = False
    groups = np.where(is_linear, problem.groups, -1)

    composites = fit_composites(
        table, sample, problem.ordinal_values, groups, is_ordered, problem.design
    )
    grids = _fit_grids(problem, groups, composites, sample)
    is_grid = np.isin(np.arange(len(composites.values)), list(grids))
    is_linear &= ~np.isin(groups, list(grids))
    is_non_monotone, curve_strengths = np.zeros_like(is_ordered), np.zeros(len(groups))
    for factor, grid in grids.items():
        is_non_monotone[groups == factor] = grid.is_non_monotone
        curve_strengths[groups == factor] = grid.strengths
    is_unweighted = ~composites.weights.any(axis=1)
    if len(unscaled := np.flatnonzero(~is_ordered & is_unweighted)):
        scale_other_columns(table, composites, unscaled)

    structure = estimate_structure(table, composites, groups, is_grid)
    largest = np.abs(structure.loadings).argmax(axis=1)
    closest = np.where(problem.groups >= 0, problem.groups, largest)
    main_entries = np.arange(len(groups)), closest
    votes = structure.loadings[main_entries] * (is_ordered & ~is_non_monotone & (groups >= 0))
    signs = _choose_signs(votes, closest, composites.values)
    loadings = structure.loadings * signs
    # The sign of a nominal column's state values is arbitrary.
    column_signs = np.where(~is_ordered & (loadings[main_entries] < 0), -1, 1)[:, None]
    loadings *= column_signs
    structure = Structure(loadings, structure.correlations * np.outer(signs, signs))

    shrunk, uniquenesses = shrink_loadings(structure, groups, table.observed_counts)
    scorer = Scorer(
        state_values=(composites.state_values * column_signs)[:active_count],
        loadings=(shrunk * is_linear[:, None])[:active_count],
        uniquenesses=uniquenesses[:active_count],
        correlations=structure.correlations,
        grids=tuple(
            GridFactor(
                factor, np.flatnonzero(groups == factor), grid.ratios, grid.points * signs[factor]
            )
            for factor, grid in grids.items()
        ),
    )
    loadings[main_entries] = np.where(is_non_monotone, curve_strengths, loadings[main_entries])
    # A copy's own estimate would include the unique variance of its original.
    for copy, original in originals.items():
        closest[copy] = closest[original]
        is_non_monotone[copy] = is_non_monotone[original] and is_ordered[copy]
        is_signed = is_ordered[copy] and not is_non_monotone[copy]
        is_reversed = is_signed and loadings[copy] @ loadings[original] < 0
        loadings[copy] = -loadings[original] if is_reversed else loadings[original]
    return ModelEstimate(loadings, closest, is_non_monotone, scorer)


def _fit_grids(
    problem: Problem, groups: Indices, composites: Composites, sample: CodedTable
) -> dict[int, GridFit]:
    """Fit the groups with non-monotone members, and make posterior means their composites."""
    reversals = (problem.is_ordered & ~problem.is_confounded) * measure_reversals(
        sample, composites.values[:, problem.sample_rows], composites.state_values, groups
    )
    factors = [
        factor
        for factor in np.unique(groups[reversals > MIN_REVERSAL]).tolist()
        # Otherwise the grid would follow the covariates instead of the factor.
        if problem.is_confounded[groups == factor].mean() <= _MAX_CONFOUNDED_SHARE
    ]

    def search_factor(factor: int) -> GridSearch:
        members = np.flatnonzero(groups == factor)
        return search_grid(
            replace(sample.take_columns(members), thread_count=1),
            composites.values[factor, problem.sample_rows],
            composites.state_values[members],
            problem.is_ordered[members],
            reversals[members].max(),
        )

    # A search is many small steps, which threads speed up only across factors.
    searches, grids = map_in_threads(search_factor, factors, sample.thread_count), {}
    for factor, search in zip(factors, searches, strict=True):
        members = np.flatnonzero(groups == factor)
        part = problem.table.take_columns(members)
        grid = fit_grid(
            part,
            search,
            composites.values[factor],
            composites.state_values[members],
            problem.is_ordered[members],
            reversals[members].max(),
        )
        if grid is not None:
            grids[factor] = grid
            means, variances = compute_grid_moments(part, grid.ratios, grid.points)
            composites.values[factor] = means - means @ problem.design.T @ problem.design
            composites.gains[factor], composites.weights[members] = 1 - variances, 0
    return grids


def _choose_signs(loadings: FloatArray, groups: Indices, composites: FloatArray) -> FloatArray:
    """Orient each factor by its members' majority, then by their sum, then by its skewness."""
    votes = np.bincount(groups, np.sign(loadings), len(composites))
    totals = np.bincount(groups, loadings, len(composites))
    skews = (composites**2 * composites).sum(axis=1)
    criteria = np.where(votes != 0, votes, np.where(np.abs(totals) > TINY, totals, skews))
    return np.where(criteria < 0, -1.0, 1.0)
