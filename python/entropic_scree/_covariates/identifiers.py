"""Covariates with many levels. `levels` holds the index of each row's level."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._tables import Indices, Mask

# Statistics of the whole table are estimated on a sample of its columns, within these limits.
_MAX_SAMPLE_CELLS = 2**21
_MIN_SAMPLE_COLUMNS, _MAX_SAMPLE_COLUMNS = 16, 512
_LEVEL_COMPONENT_COUNT = 2
_PERMUTATION_COUNT = 20
_MIN_Z_SCORE = 5.0


def is_constant_within(values: FloatArray | Indices, levels: Indices) -> Mask:
    row_of_level = np.empty(levels.max() + 1, np.intp)
    row_of_level[levels] = np.arange(len(levels))
    return np.asarray((values == values[row_of_level[levels]]).all(axis=0))


def drop_nested(identifiers: Sequence[Indices]) -> list[Indices]:
    """Order the identifiers from coarse to fine, without any that a finer one determines."""
    ordered = sorted(identifiers, key=np.max)
    return [
        levels
        for index, levels in enumerate(ordered)
        if not any(is_constant_within(levels, finer) for finer in ordered[index + 1 :])
    ]


def compute_level_means(values: FloatArray, levels: Indices) -> FloatArray:
    """Return, for each row, the mean of `values` over its level."""
    return pd.DataFrame(values).groupby(levels).transform("mean").to_numpy()


def compute_level_components(
    codes: Codes, levels: Indices, generator: np.random.Generator
) -> FloatArray:
    """Return the leading principal components of the columns' level means, for each row."""
    means = compute_level_means(_sample_scores(codes, generator), levels)
    loadings = np.linalg.eigh(means.T @ means)[1][:, -_LEVEL_COMPONENT_COUNT:]
    return np.asarray(means @ loadings)


def draw_level_order(levels: Indices, generator: np.random.Generator) -> tuple[Indices, Indices]:
    """Return the rows sorted by level, and each row's rank in its level.

    The order within a level is random, because the rows may be sorted by a factor.
    """
    order = np.lexsort((generator.random(len(levels)), levels))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - levels[order].searchsorted(levels[order])
    return order, ranks


def compute_helmert_contrasts(design: FloatArray, order: Indices, ranks: Indices) -> FloatArray:
    """Return each row minus the mean of the rows before it in its level, at a common variance."""
    values, ranks = design[order], ranks[order]
    preceding_sums = values.cumsum(axis=0) - values
    preceding_sums -= preceding_sums[np.arange(len(order)) - ranks]
    scales = 1 / np.sqrt(np.maximum(ranks * (ranks + 1), 1))
    contrasts = np.empty_like(design)
    contrasts[order] = (ranks[:, None] * values - preceding_sums) * scales[:, None]
    return contrasts


def has_level_effects(codes: Codes, levels: Indices, generator: np.random.Generator) -> bool:
    """Test the between-level sum of squares of the codes against permutations of the rows."""
    from scipy.sparse import csr_array

    scores = _sample_scores(codes, generator)
    weights = np.bincount(levels)[levels] ** -0.5

    def compute_statistic(rows: Indices) -> float:
        return float(np.square(csr_array((weights, (levels, rows))) @ scores).sum())

    null = [
        compute_statistic(generator.permutation(len(levels))) for _ in range(_PERMUTATION_COUNT)
    ]
    excess = compute_statistic(np.arange(len(levels))) - np.mean(null)
    # The second term is rounding error, for levels that are all distinct.
    return bool(excess > _MIN_Z_SCORE * np.std(null) + 1e-9 * np.mean(null))


def _sample_scores(codes: Codes, generator: np.random.Generator) -> FloatArray:
    """Return the standardised codes of a sample of the columns, with 0 for a missing value."""
    count = np.clip(_MAX_SAMPLE_CELLS // codes.n_rows, _MIN_SAMPLE_COLUMNS, _MAX_SAMPLE_COLUMNS)
    sample = codes.take(generator.permutation(len(codes))[:count])
    values = np.column_stack([sample.get_column(index) for index in range(len(sample))])
    scores = np.ma.array(values, float, mask=values == sample.count_states())
    return np.asarray(((scores - scores.mean(axis=0)) / scores.std(axis=0)).filled(0))
