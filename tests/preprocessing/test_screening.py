import numpy as np
import pandas as pd
import pytest

from entropic_scree._preprocessing import Exclusions, Redundancy
from preparing import FILL, PAIRWISE, encode_data, make_noise, preprocess_data


def test_each_screening_step_is_recorded():
    a, b = make_noise(400, 2)
    side = np.where(b > 1, "high", "low")
    table = {
        "a": a,
        "rare": np.arange(400) == 3,
        "id": [f"person {row}" for row in range(400)],
        "b": b,
        "one": np.ones(400),
        "copy": a,
        "total": a + b,
        "cubed": b**3,
        "side": side,
        "same side": pd.Categorical(side, ["low", "unused", "high"]),
        "relabelled": np.where(b > 1, "z", "a"),
    }
    result = preprocess_data(table)
    assert list(result.labels) == ["a", "b", "side"]
    assert result.info.exclusions == Exclusions(
        constants=("one",),
        identical=("copy", "same side"),
        collinear=("total",),
        identifiers=("id",),
        discretized_duplicates=("cubed", "relabelled"),
        low_entropy=("rare",),
        redundancies=(
            Redundancy("copy", "identical", ("a",)),
            Redundancy("total", "collinear", ("a", "b")),
            Redundancy("cubed", "discretized_duplicates", ("b",)),
            Redundancy("same side", "identical", ("side",)),
            Redundancy("relabelled", "discretized_duplicates", ("side",)),
        ),
    )
    assert result.bin_distributions["side"].tolist() == [(b > 1).sum(), (b <= 1).sum()]
    assert result.bin_distributions["a"].tolist() == [50] * 8


def test_equal_values_are_identical_in_any_type():
    counts = np.arange(30) % 4
    table = {"small": counts.astype("i1"), "other": np.arange(30) % 3, "float": -(-1.0 * counts)}
    table["negative zero"] = np.where(counts, counts, -0.0)
    assert preprocess_data(table).info.exclusions.identical == ("float", "negative zero")


def test_categories_may_outnumber_the_bins():
    rng = np.random.default_rng(0)
    months = preprocess_data(
        {"month": [f"m{row % 12}" for row in range(200)], "x": rng.random(200)}
    )
    assert months.codes.count_states().tolist() == [12, 6]
    shops = pd.Categorical(rng.integers(5000, size=100_000))
    assert (
        preprocess_data({"shop": shops, "x": rng.random(100_000)}).codes.count_states()[0] == 5000
    )


@pytest.mark.parametrize(("unique", "expected"), [(50, ()), (51, ("name",))])
def test_identifier_requires_over_half_unique_values(unique, expected):
    a, b = make_noise(100, 2)
    names = [f"n{min(row, unique)}" for row in range(100)]
    assert preprocess_data({"a": a, "b": b, "name": names}).info.exclusions.identifiers == expected


def test_pairwise_screens_on_the_observed_values():
    a, b = make_noise(100, 2)
    table = {
        "a": a,
        "b": b,
        "one": np.where(a > 0, 1, np.nan),
        "incomplete": np.where(b > 1, np.nan, a),
    }
    result = preprocess_data(table, **PAIRWISE)
    assert list(result.labels) == ["a", "b", "incomplete"]
    assert result.info.exclusions.constants == ("one",)
    assert result.bin_distributions["incomplete"].sum() == (b <= 1).sum()
    assert result.info.indicators == result.info.numeric_fills == ()


def test_too_few_columns_error_lists_exclusions():
    with pytest.raises(ValueError, match=r"two columns.*constants: 'b'\..*identical: 'c'"):
        preprocess_data({"a": [1, 2, 3], "b": [0, 0, 0], "c": [1, 2, 3]})


ROWS = np.arange(200)


@pytest.mark.parametrize(
    ("name", "counter"),
    [
        ("n", ROWS),
        ("n", 5000.0 - ROWS),
        ("n", np.flatnonzero(np.arange(250) % 5)),
        ("n", np.where(ROWS % 3, ROWS + 1, np.nan)),
        ("n", ROWS.astype(str)),
        ("Unnamed: 0", ROWS * 37 % 401),
        ("", ROWS % 100),
        ("customer_id", np.where(ROWS % 3, ROWS * 7919 % 10_007, np.nan)),
    ],
)
def test_row_counter_is_an_identifier_and_displaces_no_column(name, counter):
    a, b = make_noise(200, 2)
    result = preprocess_data({name: counter, "sorted": np.sort(a), "b": b})
    assert list(result.labels) == ["sorted", "b"]
    assert result.info.exclusions.identifiers == (name,)


@pytest.mark.parametrize(
    "column",
    [ROWS * 37 % 200, ROWS**2, ROWS % 50, ROWS / 10, pd.date_range("2020", periods=200)],
    ids=["rank", "sorted", "panel year", "grid", "date"],
)
def test_other_regular_columns_are_not_identifiers(column):
    assert "x" in preprocess_data({"x": column, "y": make_noise(200, 1)[0]}).labels


@pytest.mark.parametrize("policies", [FILL, PAIRWISE])
def test_identifier_with_missing_values_is_dropped(policies):
    a, b = make_noise(200, 2)
    remarks = [f"remark {row}" if row % 4 == 0 else None for row in ROWS]
    result = preprocess_data({"a": a, "b": b, "remark": remarks}, **policies)
    assert result.info.exclusions.identifiers == ("remark",)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_column_constant_within_rounding_is_constant(dtype):
    a, b, c = parts = np.exp(make_noise(200, 3)).astype(dtype)
    table = {"a": a, "b": b, "total share": (parts / parts.sum(axis=0)).sum(axis=0)}
    table["residual"] = (a + c.astype(float) / 3) - a - c.astype(float) / 3
    table |= {"tiny": 1e-15 * c, "large": 2.0**52 + ROWS % 3}
    assert preprocess_data(table).info.exclusions.constants == ("total share", "residual")
    assert encode_data(table)[2] == [0] * 200
