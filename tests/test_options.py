import numpy as np
import pytest

import entropic_scree as es
from entropic_scree._options import Options

TABLE = np.random.default_rng(0).normal(size=(40, 4))


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("low_entropy_thresh", -0.1, ValueError),
        ("low_entropy_thresh", float("nan"), ValueError),
        ("num_bins", 1, ValueError),
        ("num_bins", 2.5, ValueError),
        ("num_bins", "8", TypeError),
        ("bin_multiplier", 0, ValueError),
        ("bin_multiplier", float("inf"), ValueError),
        ("num_cores", 0, ValueError),
        ("num_cores", True, TypeError),
        ("triple_tap_window", 0, ValueError),
        ("fwer_alpha", 1, ValueError),
        ("bipolar_top_n", 1.5, ValueError),
        ("bipolar_top_n", 0, ValueError),
        ("purge_constants", "no", TypeError),
        ("numeric_missing", "category", ValueError),
        ("categorical_missing", None, TypeError),
        ("categorical", [["V1"]], TypeError),
        ("categorical", ["V9"], ValueError),
        ("rank_rule", "kaiser", ValueError),
        ("random_state", -1, ValueError),
        ("spectrum", "some", ValueError),
        ("binning", "quantile", ValueError),
        ("missing_values", [None], TypeError),
        ("missing_values", True, TypeError),
        ("missing_values", {"V1": [[-9]]}, TypeError),
        ("missing_values", {"V9": [-9]}, ValueError),
        ("client", "tcp://scheduler", TypeError),
    ],
)
def test_invalid_option_error_names_the_option(name, value, error):
    with pytest.raises(error, match=f"^{name} "):
        es.scree(TABLE, **{name: value})


def test_the_published_rule_needs_the_full_spectrum():
    with pytest.raises(ValueError, match="needs every eigenvalue"):
        es.scree(TABLE, spectrum="leading", rank_rule="published")


@pytest.mark.parametrize(("rows", "bins"), [(2, 2), (27, 3), (28, 4), (1000, 10), (5000, 18)])
def test_the_bin_target_is_the_cube_root(rows, bins):
    assert Options().compute_bin_count(rows) == bins


def test_large_and_numpy_values_are_accepted():
    huge = {"num_bins": 10**30, "num_cores": 10**6, "triple_tap_window": 10**30}
    result = es.scree(TABLE.round(), **huge, fwer_alpha=np.float32(0.5), random_state=np.int8(3))
    assert len(result.retained_features) == 4


def test_missing_values_are_normalized():
    assert Options(missing_values=np.array([-9, 99])).missing_values == (-9, 99)
    assert Options(missing_values="n/a").missing_values == ("n/a",)
    options = Options(missing_values={"a": -9, "b": iter([1.5, "?"])}, categorical=["a", "b"])
    assert options.missing_values == {"a": (-9,), "b": (1.5, "?")}
    assert options.restrict_to_columns(["a"]) == Options(
        missing_values={"a": [-9]}, categorical=["a"]
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "tie_aware"),
        ({"binning": "published"}, "published"),
        ({"rank_rule": "published"}, "published"),
        ({"rank_rule": "published", "binning": "tie_aware"}, "tie_aware"),
    ],
)
def test_default_binning_follows_rank_rule(options, expected):
    assert es.scree(TABLE, **options).preparation_info.binning == expected
