"""The interface of `FactorModel` and `ScreeFactors`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import entropic_scree as es
from entropic_scree.sklearn import ScreeFactors
from factor_tables import MIXED, make_factor_table


@pytest.fixture(scope="module")
def table():
    table, _ = make_factor_table(0, 600, MIXED, factor_count=2)
    table.insert(1, "constant", 1)
    table["duplicate"] = -table["f0_0"]
    table["noise"] = np.random.default_rng(5).normal(size=600)
    return table.set_axis([f"person_{index}" for index in range(600)])


@pytest.fixture(scope="module")
def model(table):
    return es.scree(table).fit_factors(table)


def test_membership_covers_every_input_column(table, model):
    membership, groups = model.membership, es.scree(table).groups()
    assert membership.index.equals(table.columns)
    assert membership["factor"][groups.index].equals(groups)
    assert membership["factor"][["constant", "noise"]].isna().all()
    assert membership.loc["duplicate", "factor"] == membership.loc["f0_0", "factor"]
    directions = membership["direction"][["f0_0", "duplicate", "f0_4"]]
    assert directions.tolist() == ["increasing", "decreasing", "nominal"]


def test_scores_are_standardised_and_equal_transform(table, model):
    assert model.scores.index.equals(table.index)
    np.testing.assert_allclose(model.scores.mean(), 0, atol=1e-12)
    np.testing.assert_allclose(model.scores.std(ddof=0), 1)
    pd.testing.assert_frame_equal(model.transform(table.iloc[:, ::-1]), model.scores)
    for row in (table.iloc[[3]], table.iloc[3], table.iloc[3].to_dict()):
        np.testing.assert_allclose(model.transform(row), model.scores.iloc[[3]])


def test_single_rows_equal_the_general_path(table, model):
    rows = table[:4].assign(f0_4=["a", "new", None, " B "], f1_0=[np.nan, 1e9, 0.123, -np.inf])
    singles = pd.concat(model.transform(rows[index : index + 1]) for index in range(4))
    pd.testing.assert_frame_equal(singles, model.transform(rows))


def test_chunks_of_rows_give_the_same_scores(table, model, monkeypatch):
    monkeypatch.setattr("entropic_scree._factors.transformer._choose_chunk_rows", lambda _: 250)
    pd.testing.assert_frame_equal(model.transform(table), model.scores)


def test_unseen_categories_and_extreme_values(table, model):
    rows = table[:5]
    expected = model.transform(rows.assign(f0_4=None, f0_0=table["f0_0"].max()))
    pd.testing.assert_frame_equal(model.transform(rows.assign(f0_4="new", f0_0=1e9)), expected)
    np.testing.assert_allclose(model.transform(rows.where(rows.isna())), 0, atol=1e-9)


def test_invalid_new_rows_name_the_column(table, model):
    with pytest.raises(ValueError, match="f1_2"):
        model.transform(table.drop(columns="f1_2"))
    with pytest.raises(ValueError, match="f1_0"):
        model.transform(table.assign(f1_0="high"))


def test_other_table_is_rejected(table):
    result = es.scree(table)
    with pytest.raises(ValueError, match="f1_0"):
        result.fit_factors(table.assign(f1_0=table["f1_0"].to_numpy()[::-1]))
    with pytest.raises(ValueError, match="f1_0"):
        result.fit_factors(table.drop(columns="f1_0"))


def test_no_factor_needs_a_count():
    noise = np.random.default_rng(0).normal(size=(300, 8))
    with pytest.raises(ValueError, match="no factor"):
        es.scree(noise).fit_factors(noise)
    assert np.isfinite(es.scree(noise).fit_factors(noise, 2).scores).all(axis=None)
    with pytest.warns(UserWarning, match="No factor"):
        assert ScreeFactors().fit_transform(noise).shape == (300, 1)


def test_indicators_can_define_a_factor():
    table, factors = make_factor_table(0, factor_count=2, size_range=(6, 6))
    is_missing = factors[:, :1] + np.random.default_rng(1).normal(0, 0.5, (1500, 6)) > 0.8
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(1500, 6))).add_prefix("noise_")
    table = table.filter(like="f1").join(noise.mask(is_missing))
    model = es.scree(table, numeric_missing="median_indicator").fit_factors(table, 2)
    assert model.membership.index.equals(table.columns)
    assert np.abs(np.corrcoef(factors[:, 0], model.transform(table).T)[0, 1:]).max() > 0.7


def test_saved_model_holds_no_rows(table, model, tmp_path):
    model.save(tmp_path / "model.scree")
    loaded = es.load(tmp_path / "model.scree")
    pd.testing.assert_frame_equal(loaded.transform(table), model.scores)
    pd.testing.assert_frame_equal(loaded.membership, model.membership)
    assert not hasattr(loaded, "scores")
    content = pickle.dumps(loaded)
    assert b"person_" not in content
    continuous = table[["f0_0", "f0_5", "f1_0", "f1_5", "noise"]].to_numpy()
    assert not any(all(value.tobytes() in content for value in row) for row in continuous)


def test_plots_show_labels_and_states(model):
    ax = model.plot_loadings(labels={"f0_0": "Costs $5 to $9"}, ax=Figure().subplots())
    assert "Costs $5 to $9" in [label.get_text() for label in ax.get_yticklabels()]
    for column, expected in [("f0_0", ["Median", "Quartiles"]), ("f0_4", list("dcba"))]:
        legend = model.plot_response(column, ax=Figure().subplots()).get_legend()
        assert [text.get_text() for text in legend.get_texts()] == expected
    with pytest.raises(ValueError, match="absent"):
        model.plot_response("absent")


@pytest.mark.filterwarnings("ignore:No factor")
def test_transformer_passes_estimator_checks():
    check_estimator(ScreeFactors(), on_skip=None)


def test_transformer_works_in_a_grid_search(table, model):
    pipeline = make_pipeline(ScreeFactors(), Ridge()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"screefactors__n_factors": [1, 2]}, cv=2)
    search.fit(table, model.scores.sum(axis=1))
    assert search.best_params_ == {"screefactors__n_factors": 2}
    pd.testing.assert_frame_equal(search.best_estimator_[0].transform(table), model.scores)
