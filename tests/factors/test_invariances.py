"""Changes to a table that must leave its factor model unchanged."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import entropic_scree as es
from factor_tables import MIXED, make_factor_table, match_factors

seeds = st.integers(0, 2**16)
few_examples = settings(max_examples=6, deadline=None, derandomize=True)


def make_table(seed):
    options = {"size_range": (9, 9), "loading_range": (0.75, 0.9), "missing_fraction": 0.05}
    return make_factor_table(seed, 700, MIXED, factor_count=2, **options)[0]


def assert_same_model(table, changed, *, negated=(), permutation=slice(None)):
    """Fit the first 600 rows of each table, and compare the scores of all rows."""
    training, changed_training = table[:600], changed[:600].iloc[permutation]
    expected = es.scree(training).fit_factors(training, 2)
    actual = es.scree(changed_training).fit_factors(changed_training, 2)
    scores, changed_scores = expected.transform(table), actual.transform(changed)
    order = match_factors(changed_scores, scores.to_numpy())[0]
    np.testing.assert_allclose(changed_scores.iloc[:, order], scores, atol=1e-8)
    signs = np.where(table.columns.isin(negated), -1, 1)[:, None]
    np.testing.assert_allclose(actual.loadings.iloc[:, order], expected.loadings * signs, atol=1e-8)


@few_examples
@given(seeds)
def test_row_order_is_irrelevant(seed):
    table = make_table(seed)
    assert_same_model(table, table, permutation=np.random.default_rng(seed).permutation(600))


@few_examples
@given(seeds, st.permutations("wxyz"))
def test_category_labels_are_irrelevant(seed, labels):
    table = make_table(seed)
    assert_same_model(table, table.replace(dict(zip("abcd", labels, strict=True))))


@few_examples
@given(seeds, st.sampled_from([np.exp, np.arctan, np.cbrt, lambda x: 1e9 * x - 5]))
def test_increasing_transforms_are_irrelevant(seed, function):
    table = make_table(seed)
    assert_same_model(table, table.assign(**function(table[["f0_0", "f0_1", "f1_2", "f1_5"]])))


@few_examples
@given(seeds, st.sampled_from(["f0_0", "f0_1", "f0_2", "f1_3"]))
def test_negating_a_column_changes_only_its_sign(seed, column):
    table = make_table(seed)
    assert_same_model(table, table.assign(**{column: -table[column]}), negated=[column])


@pytest.mark.parametrize("distribution", ["standard_cauchy", "poisson", "standard_exponential"])
def test_bins_follow_the_midranks(distribution):
    from entropic_scree._native import factors as native

    values = getattr(np.random.default_rng(0), distribution)(size=(3001, 9)).astype(float)
    bounds = [0.11, 0.37, 0.62, 0.93]
    edges, codes = np.empty((9, 2, native.MAX_EDGES)), np.empty((9, 3001), np.uint8)
    native.fit_bins([values], bounds, edges, codes, 1)
    for column, actual in zip(values.T, codes, strict=True):
        ordered = np.sort(column)
        offsets = (ordered.searchsorted(column) + ordered.searchsorted(column, "right")) / 3001 - 1
        bins = np.sign(offsets) * np.searchsorted(bounds, np.abs(offsets))
        np.testing.assert_array_equal(actual, np.unique(bins, return_inverse=True)[1] + 1)
