import numpy as np
import pandas as pd
import pytest

import entropic_scree as es
from entropic_scree._pairs import pruning
from null_tables import COLUMN_TYPES, make_null_table

X, Y, NOISE = np.random.default_rng(0).normal(size=(3, 1000))


def list_replacements(table, **options):
    result = es.prune_columns(table, **options)
    assert result.index.tolist() == list(table)
    assert result["keep"].equals(result["replaced_by"].isna())
    assert result["keep"].equals(result["association"].isna())
    return result["replaced_by"].dropna().to_dict()


def test_first_of_several_duplicates_is_kept():
    table = {"x": X, "y": Y, "copy": X, "curve": -np.exp(X), "noisy": X + 0.1 * NOISE}
    assert list_replacements(table) == {"copy": "x", "curve": "x", "noisy": "x"}
    assert list_replacements(table, max_association=1) == {"copy": "x", "curve": "x"}


def test_median_split_does_not_replace_its_source():
    assert list_replacements({"split": np.median(X) < X, "x": X}) == {"split": "x"}


def test_incomplete_column_does_not_replace_a_complete_one():
    levels = pd.Series(X).round(1).astype("category").mask(Y > 0)
    assert list_replacements({"levels": levels, "sign": X > 0.05}) == {}
    assert list_replacements({"part": np.where(Y > 0, X, np.nan), "x": X}) == {"part": "x"}


@pytest.mark.parametrize("level_count", [1000, 997, 700])
def test_identifier_replaces_no_independent_column(level_count):
    table = make_null_table(1000, 80, list(COLUMN_TYPES))
    table["identifier"] = [f"id{row % level_count}" for row in range(1000)]
    assert list_replacements(table) == {}


def test_constant_and_blank_columns_are_dropped():
    table = {0: np.ones(1000), 1: X, 2: np.full(1000, np.nan), 3: np.where(Y > 0, 1, np.nan)}
    assert list_replacements(table) == {0: 1, 2: 1}
    assert list_replacements({"a": [1, 1], "b": [2, 2]}) == {"b": "a"}


@pytest.mark.parametrize("block_size", [7, 1024])
def test_dropped_columns_are_near_a_kept_one_and_kept_columns_are_not(monkeypatch, block_size):
    monkeypatch.setattr(pruning, "_BLOCK_SIZE", block_size)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 60)).cumsum(axis=1))
    result = es.prune_columns(table, max_association=0.9)
    kept, dropped = result.index[result["keep"]], result[~result["keep"]]

    assert 10 < len(dropped) < 55
    assert dropped["replaced_by"].isin(kept).all()
    pairs = es.find_pairs(table, min_association=0.9).set_index(["column_1", "column_2"])
    expected = pairs.loc[list(zip(dropped["replaced_by"], dropped.index, strict=True))]
    np.testing.assert_allclose(dropped["association"], expected["association"])
    assert es.find_pairs(table[kept], min_association=0.9).empty


@pytest.mark.parametrize("value", [0, 1.5])
def test_invalid_threshold_is_named(value):
    with pytest.raises(ValueError, match="max_association"):
        es.prune_columns({"x": X}, max_association=value)
