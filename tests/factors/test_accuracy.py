"""Scores, loadings and their diagnostics against simulated and published truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import entropic_scree as es
from factor_tables import (
    FAMILIES,
    NON_MONOTONE_CURVES,
    compute_congruences,
    compute_oblique_loadings,
    make_factor_table,
    match_factors,
    score_with_scikit_learn,
)

BFI_PATH = Path(__file__).parents[3] / "shared/conformance/real/bfi_complete.csv.gz"


def fit_model(table, n_factors=None, **options):
    return es.scree(table, **options).fit_factors(table, n_factors)


@pytest.mark.parametrize("family", FAMILIES)
def test_held_out_scores_and_diagnostics_match_the_truth(family):
    table, factors = make_factor_table(1, 3000, factor_count=3, **FAMILIES[family])
    training, held_out = table[:1500], table[1500:]
    model = fit_model(training, 3)
    scores = model.transform(held_out).to_numpy()
    indices, correlations = match_factors(scores, factors[1500:])
    peer = match_factors(score_with_scikit_learn(training, held_out, 3), factors[1500:])[1]
    assert np.abs(correlations).mean() > max(np.abs(peer).mean() - 0.005, 0.8)

    actual = np.corrcoef(scores[:, indices].T, factors[1500:].T).diagonal(3)
    assert model.reliability.to_numpy()[indices] == pytest.approx(actual**2, abs=0.05)
    estimated = model.factor_correlations.iloc[indices, indices].to_numpy()
    estimated = estimated * np.outer(np.sign(actual), np.sign(actual))
    assert estimated == pytest.approx(np.corrcoef(factors[:1500].T), abs=0.06)


def test_factor_is_recovered_without_any_monotone_column():
    curves = (*NON_MONOTONE_CURVES[1:], lambda z: np.sin(2 * z))
    table, factors = make_factor_table(0, factor_count=1, curves=curves, loading_range=(0.8, 0.95))
    model = fit_model(table, 1)
    assert abs(match_factors(model.scores, factors)[1][0]) > 0.95
    assert model.membership.loc["f0_0", "direction"] == "non_monotone"
    assert model.loadings.loc["f0_0", "Factor_1"] > 0.7


def test_extreme_response_style_is_not_a_non_monotone_factor():
    table, factors = make_factor_table(
        0, 2000, factor_count=1, size_range=(40, 40), loading_range=(0.25, 0.4)
    )
    extremity = np.random.default_rng(1).lognormal(0, 0.7, (2000, 1))
    model = fit_model(np.digitize(table * extremity, [-1.2, -0.4, 0.4, 1.2]), 1)
    assert "non_monotone" not in model.membership["direction"].tolist()
    assert match_factors(model.scores, factors)[1][0] > 0.8


def test_loadings_recover_signs_and_cross_loadings():
    table, _ = make_factor_table(0, 4000, loading_range=(0.7, 0.7), cross_loading=0.3)
    model = fit_model(table, 4)
    membership = model.membership
    members = np.array([int(name.split("_")[1]) % 4 for name in table])
    assert (membership["direction"] == np.where(members == 2, "decreasing", "increasing")).all()
    assert membership["strength"].to_numpy() == pytest.approx(0.7, abs=0.05)
    assert membership["second_strength"].to_numpy() == pytest.approx(0.3 * (members == 1), abs=0.07)


def test_near_copy_does_not_take_over_its_factor():
    table, factors = make_factor_table(0, factor_count=1, size_range=(6, 6))
    expected = match_factors(fit_model(table, 1).scores, factors)[1]
    table["near_copy"] = np.random.default_rng(0).normal(-table["f0_0"], 0.1)
    model = fit_model(table, 1)
    assert match_factors(model.scores, factors)[1] == pytest.approx(expected, abs=0.005)
    assert model.membership.loc["near_copy", "direction"] == "decreasing"


@pytest.mark.parametrize("seed", range(3))
def test_wide_table_is_scored(seed):
    table, factors = make_factor_table(seed, 80, factor_count=3, size_range=(60, 60))
    assert np.abs(match_factors(fit_model(table, 3).scores, factors)[1]).min() > 0.97


@pytest.mark.parametrize("covariate", ["age", "subject"])
def test_scores_are_free_of_covariates(covariate, tmp_path):
    table, factors = make_factor_table(0, 2000, factor_count=2, missing_fraction=0.1)
    rng = np.random.default_rng(1)
    subjects = np.arange(2000) // 10
    values = rng.normal(size=2000) if covariate == "age" else rng.normal(size=200)[subjects]
    table += np.outer(values, rng.uniform(0.5, 1, table.shape[1]))
    table[covariate] = values if covariate == "age" else [f"s{index}" for index in subjects]
    model = fit_model(table[:1000], 2, covariates=covariate)
    model.save(tmp_path / "model.scree")
    scores = es.load(tmp_path / "model.scree").transform(table[1000:])
    assert np.abs(np.corrcoef(values[1000:], scores.T)[0, 1:]).max() < 0.12
    assert np.abs(match_factors(scores, factors[1000:])[1]).min() > 0.85
    pd.testing.assert_frame_equal(model.transform(table[:1000]), model.scores)
    with pytest.raises(ValueError, match=covariate):
        model.transform(table.drop(columns=covariate))


def test_sparse_counts_are_scored_net_of_depth():
    rng = np.random.default_rng(0)
    activity, log_depth = rng.normal(size=(1000, 2)), rng.normal(0, 0.5, 1000)
    log_rates = rng.normal(-0.7, 1, 60) + 0.6 * activity.repeat(30, axis=1) + log_depth[:, None]
    counts = rng.poisson(np.exp(log_rates))
    model = es.scree(counts, covariates=log_depth).fit_factors(counts, 2, covariates=log_depth)
    correlations = match_factors(model.scores, activity)[1]
    assert correlations.min() > 0.9
    assert model.reliability.mean() == pytest.approx((correlations**2).mean(), abs=0.08)
    assert (model.membership["direction"] == "increasing").all()


@pytest.mark.skipif(not BFI_PATH.exists(), reason="needs the shared data")
def test_bfi_loadings_match_an_oblique_solution():
    table = pd.read_csv(BFI_PATH)
    model = fit_model(table, 5)
    assert compute_congruences(model.loadings, compute_oblique_loadings(table, 5)).min() > 0.95
    directions = model.membership["direction"]
    reversed_items = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]
    assert directions.index[directions != "increasing"].tolist() == reversed_items
