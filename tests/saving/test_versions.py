"""Files of each format version must open in every later release, with their recorded values.

`PYTHONPATH=tests python tests/saving/test_versions.py` rewrites the fixtures of the current
version. Run it only until that version has been released.
"""

import datetime as dt
import json
import zipfile
from decimal import Decimal
from fractions import Fraction
from http import HTTPMethod, HTTPStatus
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import entropic_scree as es
from block_tables import MIXED, make_block_table
from entropic_scree._factors.parameters import MODEL_RECORDS
from entropic_scree._scree_result import RESULT_LAYOUT
from entropic_scree._serialization.archive import FORMAT_VERSION

CURRENT_DIRECTORY = Path(__file__).parent / f"version_{FORMAT_VERSION}"
FIXTURE_PATHS = sorted(Path(__file__).parent.glob("version_*/*.scree"))
MODEL_PATHS = sorted(Path(__file__).parent.glob("version_*/*.model"))
DAY = pd.Timestamp("2020-01-01")
UNUSUAL_LABELS = [
    *(HTTPMethod.GET, HTTPStatus.OK, b"b", np.int8(4), np.inf, 1j, Decimal("1.10"), Fraction(1, 3)),
    *(UUID(int=1), ("a", pd.NA, pd.NaT), frozenset([2]), pd.Interval(0, 1), DAY.to_period("D")),
    *(DAY.tz_localize("Europe/Berlin"), dt.datetime(2021, 1, 2, 3), dt.date(2022, 1, 2)),
    *(dt.time(1), pd.Timedelta("1h"), dt.timedelta(2)),
]


def analyze_unusual_types():
    """Every kind of label and column, with missing values, and codes too large for a byte."""
    rows = pd.MultiIndex.from_product([range(2), pd.RangeIndex(150)])
    table = make_block_table([10, 9], rows=300, loadings=(0.9, 0.95))[0].set_axis(rows)
    quintiles = table.apply(pd.qcut, q=5, labels=False)
    makers = [
        *(lambda x, t=t: x.astype(t) for t in ("Int16", "int8[pyarrow]", pd.SparseDtype(float, 0))),
        lambda x: x.map("abcde".__getitem__).astype("string"),
        lambda x: pd.cut(x, 3),
        lambda x: (DAY + pd.to_timedelta(x, "D")).dt.tz_localize("America/New_York"),
        lambda x: (DAY + pd.to_timedelta(x, "D")).dt.to_period("D"),
    ]
    columns = [make(quintiles.iloc[:, index]) for index, make in enumerate(makers)]
    columns += [quintiles.iloc[:, index].shift() for index in range(len(makers), 18)]
    table = pd.concat([*columns, table.iloc[:, 18]], axis=1).set_axis(UNUSUAL_LABELS, axis=1)
    return es.scree(
        table.assign(constant=0),
        spectrum="leading",
        num_bins=280,
        numeric_missing="pairwise",
        return_processed_data=True,
    )


def analyze_survey(spectrum):
    table, _ = make_block_table([4, 4], kinds=MIXED, noise=1, rows=200, loadings=(0.85, 0.95))
    table = table.rename(columns={"b1_0": "größe", "b2_0": 7})
    table.loc[::10, ["größe", "b2_3"]] = None
    return es.scree(
        table.assign(copy=table[7], site=np.resize(["north", "south", " "], len(table))),
        covariates=np.arange(len(table)) % 7,
        missing_values={7: [-99]},
        spectrum=spectrum,
        numeric_missing="median_indicator",
        categorical_missing="category",
        return_processed_data=True,
    )


ANALYSES = {
    "full": lambda: analyze_survey("full"),
    "leading": lambda: analyze_survey("leading"),
    "odd_types": analyze_unusual_types,
}


def make_model_table():
    """Return columns of each kind, a non-monotone factor and a covariate, without randomness."""
    rows = np.arange(300)
    waves = np.sin(np.outer(rows, np.sqrt(np.arange(2, 18)) * 7.1))
    linear, curved = waves[:, :1] + 0.4 * waves[:, 2:7], waves[:, 1:2] + 0.1 * waves[:, 7:15]
    columns = np.hstack([linear, np.cos(curved * np.arange(1, 5).repeat(2) + np.arange(8))])
    table = pd.DataFrame(columns).add_prefix("x").assign(age=rows % 11)
    return table.assign(x0=np.where(table["x0"] > 0, "high", "low"))


def fit_model():
    table = make_model_table()
    return es.scree(table, covariates="age").fit_factors(table, 2)


def compute_scores(model):
    return model.transform(make_model_table().head(3)).to_numpy().tolist()


def extract_values(result):
    numbers = {
        "eigenvalues": result.raw_eigenvalues,
        "similarity": result.similarity_matrix.iloc[0],
        "totals": result.processed_data.select_dtypes("float64").sum(),
        "axis_2": result.update(2, 3).measurement_loadings["Axis_2"],
        "volumes": [result.r_eff, result.total_signal_volume, result.calibration.noise_edge],
    }
    return {
        "labels": [f"{type(x).__name__} {x}" for x in result.retained_features],
        "cells": [str(cell) for cell in result.processed_data.iloc[[0, 1, -1]].to_numpy().flat],
        "ranks": [result.n_factors, result.k_roots, result.k_extended],
        "groups": result.groups().fillna(0).tolist(),
        "identical": list(result.preparation_info.exclusions.identical),
        "numbers": {name: np.asarray(item).tolist() for name, item in numbers.items()},
    }


def list_format_names(path, key="result"):
    """Return each tag, and each of its fields as `tag.field`."""

    def iterate_names(value, tag):
        if isinstance(value, list):
            for item in value:
                yield from iterate_names(item, tag)
        elif isinstance(value, dict):
            ((name, parts),) = value.items()
            yield name
            if name == "fields":
                yield from (f"{tag}.{field}" for field in parts)
                parts = list(parts.values())
            yield from iterate_names(parts, name)

    with zipfile.ZipFile(path) as file:
        return set(iterate_names(json.loads(file.read("manifest.json"))[key], key))


@pytest.mark.parametrize("path", FIXTURE_PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_fixtures_give_their_values(path):
    actual = extract_values(es.load(path))
    expected = json.loads(path.with_suffix(".json").read_text())

    for name, numbers in actual.pop("numbers").items():
        np.testing.assert_allclose(numbers, expected["numbers"][name], atol=1e-12)
    assert actual | {"numbers": expected["numbers"]} == expected


@pytest.mark.parametrize("name", ["full", "leading"])
def test_changed_record_needs_a_new_format_version(name, tmp_path):
    ANALYSES[name]().save(tmp_path / "written")
    written, stored = (
        {item for item in list_format_names(path) if "." in item}
        for path in (tmp_path / "written", CURRENT_DIRECTORY / f"{name}.scree")
    )
    assert written == stored


def test_every_tag_is_in_a_fixture():
    used = set().union(*map(list_format_names, CURRENT_DIRECTORY.glob("*.scree")))
    assert {codec.tag for codec in RESULT_LAYOUT.list_type_codecs()} - used == set()


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: path.parent.name)
def test_model_fixtures_give_their_scores(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    np.testing.assert_allclose(compute_scores(es.load(path)), expected, atol=1e-5)


def test_changed_model_record_needs_a_new_format_version(tmp_path):
    fit_model().save(tmp_path / "written")
    written, stored = (
        list_format_names(path, "factor_model")
        for path in (tmp_path / "written", CURRENT_DIRECTORY / "factors.model")
    )
    assert written == stored
    assert set(MODEL_RECORDS) - stored == set()


def test_version_1_options_are_migrated():
    loaded = es.load(CURRENT_DIRECTORY.with_name("version_1") / "full.scree")
    assert loaded._fit.options.binning == loaded.preparation_info.binning == "published"
    assert loaded._fit.options.missing_values == ()
    assert loaded.covariate_info is None
    assert loaded.factor_count_range[0] <= loaded.n_factors <= loaded.factor_count_range[1]


@pytest.mark.parametrize("name", ANALYSES)
def test_version_1_file_can_be_saved_in_the_current_version(name, tmp_path):
    loaded = es.load(CURRENT_DIRECTORY.with_name("version_1") / f"{name}.scree")
    loaded.save(tmp_path / "resaved")
    assert extract_values(es.load(tmp_path / "resaved")) == extract_values(loaded)


if __name__ == "__main__":
    CURRENT_DIRECTORY.mkdir(exist_ok=True)
    for name, analyze in ANALYSES.items():
        analyze().save(path := CURRENT_DIRECTORY / f"{name}.scree")
        values = json.dumps(extract_values(es.load(path)), indent=1)
        path.with_suffix(".json").write_text(values + "\n")
    fit_model().save(path := CURRENT_DIRECTORY / "factors.model")
    path.with_suffix(".json").write_text(json.dumps(compute_scores(es.load(path))) + "\n")
