"""A few seeded tables from each family of the benchmark."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import entropic_scree as es
from block_tables import make_block_table

sys.path.append(str(Path(__file__).parents[2] / "benches"))
import rank_designs as designs
import rank_families as families

QUESTIONNAIRES = Path(__file__).parents[3] / "shared" / "data" / "questionnaires"
GROUPS = {
    "no factor": designs.DEPENDENT_NOISE,
    "factors": designs.DEPENDENT_FACTORS,
    "missing": designs.INCOMPLETE,
    "misspecified": designs.MISSPECIFIED,
    "cells": designs.CELLS,
    "style": {"strong": families.HARD["strong response style"]},
    "skewed": {"binaries": families.FACTORS["lopsided binaries"]},
}
FAMILIES = {
    f"{group}: {name}": make for group, members in GROUPS.items() for name, make in members.items()
}


@pytest.mark.parametrize("name", FAMILIES)
def test_family_is_counted(name):
    cases = [FAMILIES[name](np.random.default_rng(seed)) for seed in range(3)]
    results = [(es.scree(case.table, **case.options), case.n_factors) for case in cases]
    assert sum(result.n_factors == expected for result, expected in results) >= 2
    for result, expected in results:
        assert result.factor_count_range[0] <= expected <= result.factor_count_range[1]


def test_factorial_design_is_counted_and_covered():
    cases = list(itertools.islice(designs.generate_factorial_design(0), 0, None, 11))
    results = [es.scree(case.table) for case in cases]
    expected = np.array([case.n_factors for case in cases])
    lowest, highest = np.transpose([result.factor_count_range for result in results])
    assert np.mean([result.n_factors for result in results] == expected) >= 0.88
    assert np.mean((lowest <= expected) & (expected <= highest)) >= 0.92
    assert np.mean(lowest == highest) >= 0.6


@pytest.mark.parametrize("sizes", [[], [10], [5, 5, 5]])
@pytest.mark.parametrize("extra", ["near-copy", "one-hot", "shuffled one-hot"])
def test_derived_columns_are_no_factor(sizes, extra):
    table, _ = make_block_table(sizes, noise=12)
    rng = np.random.default_rng(0)
    if extra == "near-copy":
        table["copy"] = (2.2 * table.iloc[:, 0]).round(1)
    else:
        table = pd.get_dummies(table.assign(region=rng.choice(list("NSEW"), len(table))))
    if extra == "shuffled one-hot":
        table = table.sample(frac=1, axis=1, random_state=0)
    assert es.scree(table).n_factors == len(sizes)


def test_one_hot_items_give_the_items_factors():
    table, blocks = make_block_table([6] * 3, kinds=["likert"])
    groups = es.scree(pd.get_dummies(table.astype(str))).groups()
    items = groups.index.str.rsplit("_", n=1).str[0]
    assert adjusted_rand_score(blocks[items], groups.fillna(0)) == 1


def test_one_extreme_row_is_no_factor():
    values = np.random.default_rng(0).lognormal(size=(100, 400))
    values[0] = 0
    assert es.scree(values).n_factors == 0


def test_rows_sorted_by_every_column_keep_their_factor():
    table, _ = make_block_table([5], kinds=["binary"], loadings=(0.4, 0.5))
    result = es.scree(table.sort_values(list(table)))
    assert (result.n_factors, result.calibration.effective_rows) == (1, len(table))


def test_rows_sorted_by_class_keep_their_factors():
    rng = np.random.default_rng(0)
    classes = np.sort(rng.integers(9, size=1000))
    table = 2.0 * (classes[:, None] == np.arange(120) // 20) + rng.normal(size=(1000, 120))
    assert es.scree(table).n_factors == 6


def test_sets_with_no_common_rows_raise():
    table, _ = make_block_table([6, 6])
    is_missing = (np.arange(len(table))[:, None] < 500) == (np.arange(12) < 6)
    with pytest.raises(ValueError, match="never observed together"):
        es.scree(table.mask(is_missing))


def test_range_holds_the_counts_of_perturbed_gapless_tables():
    rng = np.random.default_rng(0)
    loadings = rng.laplace(size=(60, 300)) ** 3 / np.arange(1, 61)[:, None] ** 0.7
    table = rng.normal(size=(150, 60)) @ loadings + rng.normal(size=(150, 300))
    result = es.scree(table)
    lowest, highest = result.factor_count_range
    assert lowest < highest
    assert "no clear count" in repr(result)
    for perturbed in table[1:], -table:
        assert lowest <= es.scree(perturbed).n_factors <= highest


@pytest.mark.skipif(not QUESTIONNAIRES.exists(), reason="needs the questionnaires")
def test_questionnaires_give_their_documented_counts():
    entries = json.loads((QUESTIONNAIRES / "index.json").read_text())
    exact_count = 0
    for name, entry in entries.items():
        count = es.scree(pd.read_csv(QUESTIONNAIRES / f"{name}.csv.gz")).n_factors
        documented = entry["acceptable_counts"]
        assert min(documented) / 2 <= count <= 2 * max(documented), name
        exact_count += count in documented
    assert exact_count >= 21
