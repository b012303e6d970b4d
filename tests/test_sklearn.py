import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import entropic_scree as es
from block_tables import MIXED, make_block_table
from entropic_scree.sklearn import InformationSelector, ScreeSelector

NUMBERS, BLOCKS = make_block_table([6, 5, 4], noise=4, rows=600)
ignore_warnings = pytest.mark.filterwarnings("ignore:No factor stands", "ignore:n_features is")


@ignore_warnings
@estimator_checks.parametrize_with_checks(
    [ScreeSelector(), ScreeSelector(1), InformationSelector(2)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@ignore_warnings
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
@pytest.mark.parametrize("selector", [ScreeSelector(), InformationSelector(2)])
def test_feature_name_and_output_checks(check, selector):
    check(type(selector).__name__, selector)


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.from_pandas, pa.table, np.asarray, scipy.sparse.csr_array]
)
def test_per_group_keeps_the_representatives(container):
    selector = ScreeSelector(per_group=2)
    kept = selector.fit_transform(container(NUMBERS))

    expected = NUMBERS.columns.isin(es.scree(NUMBERS).representatives(2))
    assert selector.get_support().tolist() == expected.tolist()
    assert sorted(BLOCKS[expected]) == [1, 1, 2, 2, 3, 3]
    assert selector.result_.n_factors == 3
    dense = kept.toarray() if scipy.sparse.issparse(kept) else kept
    assert isinstance(dense, np.ndarray)
    np.testing.assert_array_equal(dense, NUMBERS.loc[:, expected])


def test_text_and_missing_values_pass_through_unchanged():
    table, blocks = make_block_table([8, 8], kinds=MIXED, rows=600)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.03)
    table = table.astype({"b1_3": "category", "b1_2": "Int64"}).set_axis(table.index[::-1])
    selector = ScreeSelector(8)

    pd.testing.assert_frame_equal(
        selector.set_output(transform="pandas").fit_transform(table), table[blocks.index]
    )


def test_dropped_columns_do_not_change_the_type_of_the_output():
    table = NUMBERS.assign(site="a", day=pd.Timestamp("2020-01-01"))
    assert ScreeSelector(1).fit_transform(table).dtype == np.float64
    assert ScreeSelector().fit_transform(NUMBERS.astype("Float64")).dtype == np.float64


def test_an_indicator_is_represented_by_its_parent():
    table, _ = make_block_table([6], noise=5)
    rng = np.random.default_rng(0)
    propensity = rng.standard_normal(len(table))
    for index in range(5):
        table.loc[propensity + 0.4 * rng.standard_normal(len(table)) > 1.5, f"b0_{index}"] = None
    selector = ScreeSelector(n_groups=2, numeric_missing="median_indicator").fit(table)

    assert selector.result_.representatives(n=2).str.endswith("__missing").any()
    assert sorted(name[:2] for name in selector.get_feature_names_out()) == ["b0", "b1"]


def test_ungrouped_columns_can_be_kept():
    kept = ScreeSelector(1, keep_ungrouped=True).fit(NUMBERS).get_feature_names_out()
    assert sorted(BLOCKS[kept]) == [0, 0, 0, 0, 1, 2, 3]


def test_without_a_factor_every_analysed_column_is_kept():
    noise, _ = make_block_table([], noise=8)
    with pytest.warns(UserWarning, match="No factor stands above the noise"):
        selector = ScreeSelector(1).fit(noise.assign(constant=1))
    assert selector.get_feature_names_out().tolist() == noise.columns.tolist()


def test_default_drops_only_what_a_kept_column_replaces():
    table = NUMBERS.assign(copy=NUMBERS["b0_0"], near_copy=NUMBERS["b1_0"] + NUMBERS["b0_1"] / 5)
    selector = ScreeSelector().fit(table)
    assert selector.get_feature_names_out().tolist() == NUMBERS.columns.tolist()
    assert selector.result_.n_factors >= 3
    assert ScreeSelector(max_association=1).fit(table).get_feature_names_out()[-1] == "near_copy"


def test_one_of_two_copies_is_kept_although_there_is_no_scree():
    selector = ScreeSelector().fit(NUMBERS.to_numpy()[:, [0, 0]])
    assert selector.get_support().tolist() == [True, False]
    assert selector.result_ is None


@pytest.mark.parametrize("selector", [ScreeSelector(1), InformationSelector(3)])
def test_stored_arrow_index_does_not_shift_the_selection(selector):
    shuffled = NUMBERS.sample(frac=1, random_state=0)
    table = pa.table(shuffled).select([NUMBERS.shape[1], *range(NUMBERS.shape[1])])
    y = shuffled["b1_0"] > 0
    expected = selector.set_output(transform="pandas").fit_transform(shuffled, y)
    pd.testing.assert_frame_equal(
        selector.fit_transform(table, y).reset_index(drop=True), expected.reset_index(drop=True)
    )


@pytest.mark.parametrize("container", [pl.from_pandas, pa.table, lambda table: dict(table.items())])
@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_frame_output_keeps_column_types(container, output):
    table = NUMBERS.iloc[:, :3].assign(answer=np.where(NUMBERS["b0_0"] > 0, "yes", "no"))
    actual = ScreeSelector().set_output(transform=output).fit_transform(container(table))
    pd.testing.assert_frame_equal(actual if output == "pandas" else actual.to_pandas(), table)


def test_information_selector_matches_rows_by_position():
    y = NUMBERS["b0_2"] + NUMBERS["b2_1"] > 0
    selector = InformationSelector(2).fit(NUMBERS, y.set_axis(y.index[::-1]))
    assert set(selector.get_feature_names_out()) == {"b0_2", "b2_1"}
    assert selector.selection_.equals(es.select_features(NUMBERS, y, 2))


def test_grid_search():
    target = NUMBERS.loc[:, BLOCKS > 0].sum(axis=1)
    pipeline = make_pipeline(ScreeSelector(), LinearRegression())
    search = GridSearchCV(pipeline, {"screeselector__per_group": [1, 3]}, cv=3).fit(NUMBERS, target)

    assert search.best_params_ == {"screeselector__per_group": 3}
    assert search.best_score_ > 0.85


def test_the_published_rule_needs_n_groups():
    with pytest.raises(ValueError, match="n_groups"):
        ScreeSelector(1, rank_rule="published").fit(NUMBERS)
    kept = ScreeSelector(n_groups=3, rank_rule="published").fit(NUMBERS).get_feature_names_out()
    assert sorted(BLOCKS[kept]) == [1, 2, 3]


def test_the_import_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import entropic_scree.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "entropic-scree[sklearn]" in run.stderr
