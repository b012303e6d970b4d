"""The outputs of CRAN Entropic.Scree 1.0.2, on generated tables and, where present, real ones."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import entropic_scree as es

SYNTHETIC = Path(__file__).parent / "conformance"
REAL = Path(__file__).parents[2] / "shared" / "conformance" / "real"
CASES = sorted([*SYNTHETIC.glob("*.json"), *REAL.glob("*.json")])
TOLERANCE = {"rtol": 1e-7, "atol": 1e-9}


def read_case(path):
    case = json.loads(path.read_text())
    text = dict.fromkeys(case["categorical"], str)
    table = pd.read_csv(
        path.parent / case["table"], dtype=text, keep_default_na=False, na_values=[""]
    )
    return table, case


def assert_matches(actual, expected, path=""):
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_matches(getattr(actual, name), value, f"{path}.{name}")
    elif np.asarray(actual).dtype.kind == "f" and expected != []:
        np.testing.assert_allclose(actual, expected, err_msg=path, **TOLERANCE)
    else:
        assert (list(actual) if isinstance(expected, list) else actual) == expected, path


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore:Not all of the")
def test_published_rule_matches_r_package(path):
    table, case = read_case(path)
    result = es.scree(table, rank_rule="published", **case["options"])

    assert_matches(result, case["expected"])
    assert_matches(result.similarity_matrix.iloc[0], case["similarity_first_row"])
    axis = result.measurement_loadings["Axis_1"]
    assert_matches(axis * np.sign(axis @ case["axis_1"]), case["axis_1"])
    if updated := case["updated"]:
        assert_matches(result.update(updated["k_roots"], updated["k_extended"]), updated)


def test_detect_boundaries_matches_r_package():
    lines = (SYNTHETIC / "spectra.jsonl").read_text().splitlines()
    assert len(lines) == 200
    for number, case in enumerate(map(json.loads, lines)):
        actual = es.detect_boundaries(case["raw_eigenvalues"], **case["options"])
        assert_matches(actual, case["expected"], f"line {number}")
