"""Simulated tables with the features of real data that mislead a factor count."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from rank_families import Case, draw_integer, make_factor_table, record_likert

BINARY_THRESHOLDS = [-0.85, -0.6, -0.3, 0, 0.3, 0.6, 0.85]


def generate_factorial_design(seed):
    """The 1,152 conditions modelled on Golino et al. 2020 (doi:10.1037/met0000255)."""
    levels = {
        "factors": [1, 2, 3, 4],
        "items": [3, 4, 8, 12],
        "loading": [0.4, 0.55, 0.7],
        "correlation": [0, 0.3, 0.5, 0.7],
        "rows": [500, 1000, 5000],
        "binary": [False, True],
    }
    rng = np.random.default_rng(seed)
    for count, size, loading, correlation, row_count, is_binary in itertools.product(
        *levels.values()
    ):
        owners = np.arange(count * size) // size
        factor_correlations = np.where(np.eye(count), 1, correlation)
        common = np.ones((1, 1))
        while common.diagonal().max() > 0.9:
            pattern = rng.normal(0, 0.05, (len(owners), count))
            pattern[np.arange(len(owners)), owners] = loading + rng.uniform(-0.1, 0.1, len(owners))
            common = pattern @ factor_correlations @ pattern.T
        values = draw_rows(common + np.diag(1 - common.diagonal()), row_count, rng)
        if is_binary:
            values = values > rng.choice(BINARY_THRESHOLDS, len(owners))
        yield Case(pd.DataFrame(values.astype(float)), count)


def draw_rows(covariance, row_count, rng):
    return rng.multivariate_normal(
        np.zeros(len(covariance)), covariance, row_count, method="cholesky"
    )


def make_misspecified_table(rng, minor_share=(0, 0), pair_share=(0, 0)):
    """Major factors, 50 minor ones (Tucker, Koopman and Linn 1969) and correlated residuals."""
    count, size = draw_integer(rng, (1, 6)), draw_integer(rng, (4, 12))
    column_count = count * size
    pattern = np.eye(count).repeat(size, axis=0) * rng.uniform(0.45, 0.8, (column_count, 1))
    pattern += rng.normal(0, 0.07, pattern.shape)
    common = pattern @ np.where(np.eye(count), 1, rng.choice([0, 0.3, 0.5])) @ pattern.T
    unique = np.maximum(1 - common.diagonal(), 0.15)
    minor = rng.normal(size=(column_count, 50)) * rng.uniform(0.8, 0.95) ** np.arange(50)
    minor *= np.sqrt(rng.uniform(*minor_share) * unique / np.square(minor).sum(axis=1))[:, None]
    residual = np.diag(unique - np.square(minor).sum(axis=1))
    pair_count = int(column_count * rng.uniform(*pair_share) / 2)
    for i, j in rng.permutation(column_count)[: 2 * pair_count].reshape(-1, 2):
        residual[i, j] = residual[j, i] = rng.uniform(0.2, 0.5) * np.sqrt(
            residual[i, i] * residual[j, j]
        )
    values = draw_rows(common + minor @ minor.T + residual, rng.choice([300, 1000, 5000]), rng)
    return Case(pd.DataFrame(record_likert(values, rng)), count)


def make_cell_counts(rng, depth_spread, form):
    """Poisson counts of gene programs among noise genes, in cells of uneven depth."""
    count, cell_count = draw_integer(rng, (3, 10)), draw_integer(rng, (800, 2000))
    activities = np.hstack(
        [rng.normal(size=(cell_count, count)).repeat(30, axis=1), np.zeros((cell_count, 300))]
    )
    depths = rng.lognormal(0, depth_spread, (cell_count, 1))
    counts = rng.poisson(
        depths * np.exp(0.6 * activities + rng.normal(-0.7, 1, activities.shape[1]))
    )
    if form == "log-normalised":
        return Case(pd.DataFrame(np.log1p(counts / depths)), count)
    return Case(pd.DataFrame(counts), count, {"covariates": depths[:, 0]})


# Each process gives independent columns of about unit variance, with dependent rows.


def draw_autoregressive(rng, shape, coefficients=(0.3, 0.99), is_mixed=False):
    memories = np.broadcast_to(rng.uniform(*coefficients, shape[1] if is_mixed else 1), shape[1])
    shocks = rng.normal(size=(shape[1], shape[0] + 500))
    series = [
        lfilter([np.sqrt(1 - a * a)], [1, -a], row)[500:]
        for a, row in zip(memories, shocks, strict=True)
    ]
    return np.column_stack(series)


def draw_random_walks(rng, shape):
    walks = rng.normal(size=shape).cumsum(axis=0)
    return walks / walks.std(axis=0)


def draw_repeated_measures(rng, shape):
    subjects, share = np.arange(shape[0]) // draw_integer(rng, (3, 20)), rng.uniform(0.2, 0.8)
    effects = rng.normal(size=(subjects[-1] + 1, shape[1]))[subjects]
    return np.sqrt(share) * effects + np.sqrt(1 - share) * rng.normal(size=shape)


def draw_repeated_rows(rng, shape):
    values = rng.normal(size=shape)
    copies = rng.choice(shape[0], int(rng.uniform(0.02, 0.3) * shape[0]), replace=False)
    values[copies] = values[rng.integers(shape[0], size=len(copies))]
    return values


def draw_resampled_rows(rng, shape):
    return rng.normal(size=shape)[rng.integers(shape[0], size=shape[0])]


def make_dependent_table(rng, process, has_factors, is_binary=False):
    count = draw_integer(rng, (1, 5)) * has_factors
    size = draw_integer(rng, (6, 12))
    column_count = count * size or draw_integer(rng, (10, 100))
    values = process(rng, (draw_integer(rng, (500, 3000)), count + column_count))
    table = values[:, count:] + (values[:, :count].repeat(size, axis=1) if count else 0)
    return Case(pd.DataFrame((table > 0).astype(int) if is_binary else table), count)


def make_sorted_table(rng, key):
    case = make_factor_table(rng, count=(1, 6))
    keys = {"column": case.table.iloc[:, 0], "sum": case.table.sum(axis=1)}[key]
    return Case(case.table.iloc[np.argsort(keys)], case.n_factors)


def make_incomplete_table(rng, design):
    count, size = draw_integer(rng, (2, 5)), draw_integer(rng, (8, 12))
    row_count = draw_integer(rng, (1000, 3000))
    values = rng.normal(size=(row_count, count)).repeat(size, axis=1) * rng.uniform(0.8, 1.3)
    values += rng.normal(size=values.shape)
    table = pd.DataFrame(
        record_likert(values / values.std(), rng) if rng.random() < 0.5 else values
    )
    items, rows = np.arange(count * size) % size, np.arange(row_count)[:, None]
    if design == "nearly empty columns":
        extra = pd.DataFrame(rng.integers(3, size=(row_count, 3))).add_prefix("extra")
        return Case(
            table.join(extra.mask(rng.random(extra.shape) > rng.uniform(0.005, 0.03))), count
        )
    is_missing = {
        "at random": rng.random(table.shape) < rng.uniform(0.3, 0.65),
        "three forms": items % 4 == rng.integers(3, size=(row_count, 1)),
        "anchored forms": (items >= 2) & (items % 2 == (2 * rows < row_count)),
    }[design]
    return Case(table.mask(is_missing), count)


PROCESSES = {
    "AR(1), 0.3 to 0.99": {"process": draw_autoregressive},
    "AR(1), 0.99": {"process": partial(draw_autoregressive, coefficients=(0.99, 0.99))},
    "binary AR(1), 0.8 to 0.99": {
        "process": partial(draw_autoregressive, coefficients=(0.8, 0.99)),
        "is_binary": True,
    },
    "mixed memory": {
        "process": partial(draw_autoregressive, coefficients=(0, 0.99), is_mixed=True)
    },
    "random walks": {"process": draw_random_walks},
    "repeated measures": {"process": draw_repeated_measures},
    "repeated rows": {"process": draw_repeated_rows},
    "resampled rows": {"process": draw_resampled_rows},
}
DEPENDENT_NOISE = {
    name: partial(make_dependent_table, has_factors=False, **options)
    for name, options in PROCESSES.items()
}
DEPENDENT_FACTORS = {
    name: partial(make_dependent_table, has_factors=True, **options)
    for name, options in PROCESSES.items()
} | {f"sorted by a {key}": partial(make_sorted_table, key=key) for key in ("column", "sum")}
INCOMPLETE = {
    design: partial(make_incomplete_table, design=design)
    for design in ("at random", "three forms", "anchored forms", "nearly empty columns")
}
MISSPECIFIED = {
    "minor factors": partial(make_misspecified_table, minor_share=(0.05, 0.2)),
    "correlated residuals": partial(make_misspecified_table, pair_share=(0.1, 0.4)),
    "both": partial(make_misspecified_table, minor_share=(0.05, 0.2), pair_share=(0.1, 0.4)),
}
CELLS = {
    "log-normalised": partial(make_cell_counts, depth_spread=0.25, form="log-normalised"),
    "depth as a covariate": partial(make_cell_counts, depth_spread=0.6, form="counts"),
}
