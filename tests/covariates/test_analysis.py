"""`scree(covariates=...)` and the methods of its result."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import entropic_scree as es


def make_visits(factor_count, seed=0):
    """Four visits of 250 subjects: six items for each within-subject factor, and 12 for none."""
    rng = np.random.default_rng(seed)
    subjects, age = np.arange(250).repeat(4), rng.uniform(20, 80, 1000)
    factors = np.c_[rng.normal(size=(1000, factor_count)).repeat(6, axis=1), np.zeros((1000, 12))]
    subject_effects = rng.normal(size=(250, 1)) + rng.normal(size=(250, factors.shape[1]))
    values = 1.2 * factors + subject_effects[subjects] + rng.normal(size=factors.shape)
    items = pd.DataFrame(values + np.cos(age / 10)[:, None]).add_prefix("item_")
    return items, pd.DataFrame({"subject": [f"person {index}" for index in subjects], "age": age})


ITEMS, COVARIATES = make_visits(3)
TABLE = ITEMS.join(COVARIATES)


@pytest.fixture(scope="module")
def result():
    return es.scree(TABLE, covariates=["subject", "age"])


def test_within_subject_factors_are_counted(result):
    assert result.n_factors == 3
    assert list(result.retained_features) == list(ITEMS)
    assert result.covariate_info == es.CovariateInfo(("age",), (), ("subject",), 750)


def test_covariates_alone_give_no_factor():
    items, covariates = make_visits(0)
    assert es.scree(items, covariates=covariates).n_factors == 0


def test_gene_programs_are_recovered_despite_sequencing_depth():
    rng = np.random.default_rng(0)
    programs = np.r_[np.arange(1, 5).repeat(25), np.zeros(100, int)]
    activity = np.c_[np.zeros(1000), rng.normal(size=(1000, 4))][:, programs]
    depth = rng.lognormal(0, 0.6, 1000)
    counts = rng.poisson(depth[:, None] * rng.lognormal(-0.5, 0.7, 200) * np.exp(0.6 * activity))
    result = es.scree(pd.DataFrame(counts), covariates=depth)
    groups = result.groups().fillna(0)

    assert result.n_factors == 4
    assert adjusted_rand_score(programs[groups.index], groups) > 0.8


def test_place_adjusts_new_columns_like_analysed_ones(result, tmp_path):
    result.save(tmp_path / "result.scree")
    loaded = es.load(tmp_path / "result.scree")
    expected = result.measurement_map().points

    assert loaded.covariate_info == result.covariate_info
    assert_allclose(result.place(TABLE, ITEMS.add_suffix("_copy")), expected, atol=1e-9)
    covariates = COVARIATES[["age", "subject"]]
    assert_allclose(loaded.place(ITEMS, list(ITEMS), covariates=covariates), expected, atol=1e-9)


def test_place_requires_the_same_covariates(result):
    with pytest.raises(ValueError, match="covariates 'age', 'subject', which data lacks"):
        result.place(ITEMS, "item_0")
    with pytest.raises(ValueError, match="differs from what was analysed"):
        result.place(TABLE.assign(age=TABLE["age"].to_numpy()[::-1]), "item_0")
    with pytest.raises(ValueError, match="'age' is a covariate"):
        result.neighbours("age")
