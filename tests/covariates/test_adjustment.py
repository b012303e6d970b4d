"""Adjusted codes: no dependence through the covariates, and as much other dependence as before."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

from entropic_scree._covariates import adjust_for_covariates
from entropic_scree._options import Options
from entropic_scree._preprocessing import preprocess_table
from entropic_scree._runtime import ExecutionContext
from entropic_scree._tables import open_table

ROW_COUNT, COLUMN_COUNT = 1200, 40


def adjust(values, covariates, thread_count=1, **options):
    """Return the codes before and after adjustment, as rows × columns, and the CovariateInfo."""
    options = Options(**{"check_collinearity": False, "low_entropy_thresh": 0, **options})
    context, covariates = ExecutionContext(thread_count), open_table(covariates)
    original = preprocess_table(
        open_table(values), options, context, other_labels=covariates.labels
    )
    adjusted, info = adjust_for_covariates(original, covariates, options, context)
    return convert_to_array(original.codes), convert_to_array(adjusted.codes), info


def make_labels(indices):
    return [f"id_{index}" for index in indices]


def convert_to_array(codes):
    array = np.column_stack([codes.get_column(index) for index in range(len(codes))])
    return np.where(array == codes.count_states(), np.nan, array)


def compute_dependence(codes):
    """The leading eigenvalues of the rank correlations and of the state indicators."""
    ranks = rankdata(codes, axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks - np.nanmean(ranks, axis=0))
    indicators = []
    for column in codes.T:
        is_state = column[:, None] == np.unique(column[~np.isnan(column)])
        counts = is_state.sum(axis=0)
        centred = (is_state - counts / counts.sum()) * ~np.isnan(column)[:, None]
        indicators.append((centred / np.sqrt(counts))[:, counts >= 10])
    matrices = ranks / np.linalg.norm(ranks, axis=0), np.hstack(indicators)
    return np.array([np.linalg.eigvalsh(matrix.T @ matrix)[-1] for matrix in matrices])


def assert_independent(codes):
    shuffled = np.random.default_rng(0).permuted(codes, axis=0)
    np.testing.assert_array_less(compute_dependence(codes), 1.1 * compute_dependence(shuffled))


def compute_mean_correlation(codes):
    return np.corrcoef(codes.T)[np.triu_indices(codes.shape[1], 1)].mean()


def make_confounded_table(family, seed=0):
    """Columns that are independent given the covariates, and the covariates."""
    rng = np.random.default_rng(seed)
    (depth, age), batch = rng.normal(size=(2, ROW_COUNT, 1)), rng.integers(5, size=ROW_COUNT)
    noise = rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    slopes = rng.uniform(0.5, 1.5, (2, COLUMN_COUNT))
    effect = depth * slopes[0] + age * slopes[1] + rng.normal(size=(5, COLUMN_COUNT))[batch]
    covariates = {"depth": np.exp(depth[:, 0]), "age": age[:, 0], "batch": make_labels(batch)}
    match family:
        case "additive":
            values = effect + noise
        case "strong":
            values = 8 * depth + noise
        case "non_monotone":
            values = 2 * np.sin(2 * depth) + age**2 + noise
        case "variance":
            values = np.exp(0.7 * depth + 0.3 * batch[:, None]) * noise
        case "interaction":
            values = depth * (batch[:, None] - 2) * slopes[0] / 2 + noise
        case "binary":
            values = (effect + noise > 0).astype(int)
        case "sparse_counts":
            values = rng.poisson(np.exp(0.6 * effect - 3))
        case "nominal":
            labels = np.array(list("cadb"))[np.digitize(effect + noise, [-1, 0, 1])]
            values = pd.DataFrame(labels)
        case "missing_cells":
            is_missing = rng.random(noise.shape) < np.where(depth > 0, 0.5, 0.1)
            values = np.where(is_missing, np.nan, effect + noise)
    return values, pd.DataFrame(covariates)


def make_repeated_measures(min_rows, max_rows, loading=0.0, seed=0):
    """Columns with a shared subject effect and a within-subject factor, and the subjects."""
    rng = np.random.default_rng(seed)
    subjects = np.arange(ROW_COUNT).repeat(rng.integers(min_rows, max_rows + 1, ROW_COUNT))
    subjects = rng.permutation(ROW_COUNT)[subjects[:ROW_COUNT]]
    effects = rng.normal(size=(ROW_COUNT, 1)) + rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    noise = rng.normal(size=(ROW_COUNT, COLUMN_COUNT)) * np.sqrt(1 - loading**2)
    return effects[subjects] + loading * rng.normal(size=(ROW_COUNT, 1)) + noise, subjects


@pytest.mark.parametrize(
    "family",
    [
        *("additive", "strong", "non_monotone", "variance", "interaction"),
        *("binary", "sparse_counts", "nominal", "missing_cells"),
    ],
)
def test_conditionally_independent_columns_become_independent(family):
    original, adjusted, _ = adjust(*make_confounded_table(family))
    assert compute_dependence(original).max() > 1.5 * compute_dependence(adjusted).max()
    assert_independent(adjusted)
    assert_array_equal(np.sort(adjusted, axis=0), np.sort(original, axis=0))
    assert_array_equal(np.isnan(adjusted), np.isnan(original))


def test_rows_with_a_missing_covariate_are_skipped():
    values, covariates = make_confounded_table("additive")
    covariates.loc[::7, "depth"] = covariates.loc[::11, "batch"] = None
    _, adjusted, info = adjust(values, covariates)
    assert_independent(adjusted)
    assert len(adjusted) == info.adjusted_rows == len(covariates.dropna())
    with pytest.raises(ValueError, match=r"'depth' has 172 missing.*numeric_missing"):
        adjust(values, covariates, numeric_missing="error")


def test_missing_covariate_values_can_form_a_level():
    values, covariates = make_confounded_table("additive")
    covariates.loc[covariates["batch"] == "id_3", "batch"] = None
    covariates.loc[covariates["age"].abs() < 0.1, "age"] = np.nan
    policies = {"numeric_missing": "median_indicator", "categorical_missing": "category"}
    _, adjusted, info = adjust(values, covariates, **policies)
    assert len(adjusted) == ROW_COUNT
    assert_independent(adjusted)
    assert (info.numeric, info.categorical) == (("depth", "age"), ("batch",))


@pytest.mark.parametrize("row_range", [(2, 2), (2, 10)])
@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("convert", [np.asarray, make_labels])
def test_subject_effects_are_removed(row_range, is_binary, convert):
    values, subjects = make_repeated_measures(*row_range)
    values = values > 1 if is_binary else values
    _, adjusted, info = adjust(values, {"subject": convert(subjects)})
    assert_independent(adjusted)
    assert info.identifiers == ("subject",)
    assert len(adjusted) == info.adjusted_rows == ROW_COUNT - len(set(subjects))


def test_within_subject_slope_is_removed():
    values, subjects = make_repeated_measures(2, 6)
    time = np.random.default_rng(1).normal(size=ROW_COUNT)
    # Age differs between subjects far more than within them, and only the latter has an effect.
    covariates = {"subject": make_labels(subjects), "age": subjects % 7 + time}
    assert_independent(adjust(values + 0.8 * time[:, None], covariates)[1])


@pytest.mark.parametrize("level_count", [8, 40])
def test_wide_binary_table_with_integer_batches_and_age(level_count):
    rng = np.random.default_rng(0)
    batch, age = np.arange(400) % level_count, rng.normal(size=400)
    batch_effects = rng.normal(size=(level_count, 1)) + rng.normal(size=(level_count, 500))
    values = batch_effects[batch] + np.outer(age, rng.uniform(0, 2, 500))
    is_positive = values + rng.normal(size=values.shape) > 0
    assert_independent(adjust(is_positive, {"batch": batch, "age": age})[1])


def test_within_subject_factor_is_kept():
    values, subjects = make_repeated_measures(2, 10, loading=0.7)
    assert compute_mean_correlation(adjust(values, {"subject": subjects})[1]) > 0.2


def test_integer_depth_is_not_an_identifier():
    rng = np.random.default_rng(0)
    depth = rng.integers(20, 200, ROW_COUNT)
    counts = rng.poisson(depth[:, None] / 100, (ROW_COUNT, COLUMN_COUNT))
    assert adjust(counts, {"depth": depth})[2].numeric == ("depth",)


def test_sparse_counts_keep_most_of_their_correlation():
    rng = np.random.default_rng(0)
    depth = rng.lognormal(0, 0.6, (ROW_COUNT, 1))
    rates = 0.15 * rng.lognormal(0, 0.8, (ROW_COUNT, 1)).repeat(COLUMN_COUNT, axis=1)
    _, adjusted, _ = adjust(rng.poisson(depth * rates), depth)
    at_equal_depth = compute_mean_correlation(rng.poisson(rates))
    assert compute_mean_correlation(adjusted) > 0.5 * at_equal_depth


def test_covariate_without_effect_changes_no_cell():
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.3, (ROW_COUNT, COLUMN_COUNT))
    original, adjusted, _ = adjust(
        counts, {"sex": rng.random(ROW_COUNT) < 0.5, "site": [1] * ROW_COUNT}
    )
    assert_array_equal(adjusted, original)


def test_result_depends_on_random_state_and_not_on_thread_count():
    values, covariates = make_confounded_table("binary")
    covariates["subject"] = make_labels(np.arange(ROW_COUNT) // 4)
    expected = adjust(values, covariates)[1]
    assert_array_equal(adjust(values, covariates, thread_count=3)[1], expected)
    assert (adjust(values, covariates, random_state=1)[1] != expected).any()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (make_labels(range(ROW_COUNT)), "1,200 levels in 1,200 rows"),
        (np.r_[np.inf, np.arange(1, ROW_COUNT)], "infinite"),
        (np.full(ROW_COUNT, np.nan), "no observed value"),
    ],
)
def test_unusable_covariate_error_names_it(column, message):
    with pytest.raises(ValueError, match=f"'visit' has.*{message}"):
        adjust(make_confounded_table("additive")[0], {"visit": column})
