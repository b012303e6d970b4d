from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from entropic_scree._preprocessing import Fill
from preparing import FILL, encode_data, make_noise, preprocess_data


def set_missing(values, rows):
    values = np.array(values, float)
    values[rows] = np.nan
    return values


@pytest.mark.parametrize(
    ("column", "median"),
    [
        ([1, 2, 5, 9, None], 3.5),
        ([1, 2, 4, 9, None], 3),
        (np.array([0.5, 1.5, np.nan, 4, np.nan], np.float32), 1.5),
        ([1e308, 1.5e308, None, None, None], 1.25e308),
        ([2**60, 2**60 + 2, None, None, None], 2**60 + 1),
        ([2**70, 2**70 + 1, None, None, None], 2.0**70),
        ([Decimal("0.1"), Decimal("0.4"), None, None, None], 0.25),
        (
            pd.to_datetime(["2020-01-01", "2020-01-02", *[None] * 3]),
            pd.Timestamp("2020-01-01 12:00"),
        ),
    ],
)
def test_numbers_are_filled_with_their_median(column, median):
    result = preprocess_data(
        {"x": column, "y": [1, 5, 1, 4, 3]}, **FILL, return_processed_data=True
    )
    assert result.info.numeric_fills == (Fill("x", median, pd.isna(column).sum()),)
    assert result.processed_data["x"].notna().all()


@pytest.mark.parametrize("base", [0, 2**60, 2**70])
def test_median_of_large_integers_is_exact(base):
    assert encode_data({"x": [base + 2, None, base]}, **FILL, num_bins=3) == [[2, 1, 0]]


def test_generated_names_and_labels_are_unique():
    a, b = make_noise(40, 2)
    answer = ["<missing>", "<missing>_2", None, "yes"] * 10
    result = preprocess_data(
        {"a": set_missing(a, [1, 2]), "a__missing": b, "answer": answer}, **FILL
    )
    assert list(result.labels) == ["a", "a__missing", "answer", "a__missing_2"]
    assert result.info.categorical_fills == (Fill("answer", "<missing>_3", 10),)
    assert result.bin_distributions["answer"].tolist() == [10] * 4


def test_indicators_are_shared_protected_or_filtered():
    a, b, c = make_noise(400, 3)
    ones, rows = np.ones(400), np.arange(400)
    table = {
        "flag": 1 * (rows % 5 == 0),
        "orphan": set_missing(ones, rows % 7 == 0),
        "dropped parent": set_missing(ones, [3]),
        "a": set_missing(a, [3]),
        "b": set_missing(b, rows % 5 == 0),
        "rare": set_missing(ones, [9]),
        "opposite": set_missing(ones, rows % 3 > 0),
        "c": set_missing(c, rows % 3 == 0),
    }
    result = preprocess_data(table, **FILL)
    assert [
        (
            indicator.name,
            indicator.surviving_parents,
            indicator.filter_findings,
            indicator.protected,
            indicator.retained,
        )
        for indicator in result.info.indicators
    ] == [
        ("orphan__missing", (), (), False, True),
        ("dropped parent__missing", ("a",), ("low_entropy",), True, True),
        ("b__missing", ("b",), ("identical", "discretized_duplicates"), True, True),
        ("rare__missing", (), ("low_entropy",), False, False),
        ("opposite__missing", (), ("discretized_duplicates",), False, False),
        ("c__missing", ("c",), (), True, True),
    ]
    assert result.info.indicators[1].parents == ("dropped parent", "a")
    assert result.info.indicators[2].entropy == pytest.approx(0.500402423538)
    assert list(result.labels[4:]) == [e.name for e in result.info.indicators if e.retained]
    assert result.info.exclusions.low_entropy == ("rare__missing",)
    assert result.info.exclusions.redundancies[-1].sources == ("c__missing",)


def test_processed_data_is_in_original_units_and_input_is_unmodified():
    table = pd.DataFrame(
        {
            "x": [1.5, np.nan, 7.0, 2.5, 9.0, 0.0],
            "one": 1,
            "n": np.array([3, 1, 3, 1, 1, 3], np.int16),
            "word": ["a", "a", "b", None, "b", "c"],
        },
        index=list("uvwxyu"),
    )
    before = table.copy()
    result = preprocess_data(table, **FILL, return_processed_data=True)
    expected = table.drop(columns="one").fillna({"x": 2.5, "word": "<missing>"})
    expected["x__missing"] = [0, 1, 0, 0, 0, 0]
    pd.testing.assert_frame_equal(result.processed_data, expected, check_dtype=False)
    pd.testing.assert_frame_equal(result.missingness_indicators, expected[["x__missing"]])
    status = result.processed_data_status
    assert (status.requested, status.changed, status.returned) == (True, True, True)
    assert status.changed_columns == ("x", "word")
    assert (status.added_columns, status.dropped_columns) == (("x__missing",), ("one",))
    result.processed_data.iloc[:, :2] = 0
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(("requested", "changed"), [(True, False), (False, None)])
def test_an_unchanged_table_is_not_returned(requested, changed):
    result = preprocess_data(make_noise(50, 3).T, return_processed_data=requested)
    assert result.processed_data is None
    assert result.missingness_indicators is None
    assert result.processed_data_status.changed is changed
    assert not result.processed_data_status.returned
