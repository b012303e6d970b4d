"""Input validation and frame output, shared by the estimators."""

import os
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from entropic_scree._tables import open_table


def is_frame(X: Any) -> bool:
    """Return whether `X` is an in-memory pandas, Polars or Arrow table."""
    return bool(nw.dependencies.is_into_dataframe(X))


def convert_input(X: Any) -> Any:
    """Convert a table that scikit-learn does not recognise to a pandas frame.

    These are dicts of columns, Parquet paths, Arrow streams and AnnData objects.
    """
    if isinstance(X, nw.DataFrame):
        return X.to_native()
    is_table = isinstance(X, Mapping | str | os.PathLike) or any(
        hasattr(type(X), name) for name in ("__arrow_c_stream__", "obs_names")
    )
    if not is_table or is_frame(X) or nw.dependencies.is_into_series(X):
        return X
    table = open_table(X)
    return table.to_frame(np.arange(len(table.labels)))


def validate_input(estimator: BaseEstimator, X: Any, *, reset: bool, min_columns: int = 1) -> Any:
    """Return `X` as a frame, an array or a sparse matrix, with its column types unchanged.

    With `reset`, as in `fit`, set `n_features_in_` and `feature_names_in_` on `estimator`.
    Otherwise check `X` against them.
    """
    X = convert_input(X)
    return validate_data(
        estimator,
        X,
        reset=reset,
        skip_check_array=is_frame(X),  # a single array would lose the column types
        dtype=None,
        accept_sparse=True,
        ensure_all_finite=False,
        ensure_min_samples=2 if reset else 1,
        ensure_min_features=min_columns if reset else 1,
    )


def format_output(estimator: BaseEstimator, frame: Any) -> Any:
    """Convert a frame to the container that `set_output` selected, or else to an array."""
    estimator_config = getattr(estimator, "_sklearn_output_config", {})  # set by set_output
    container = estimator_config.get("transform", get_config()["transform_output"])
    if container == "pandas":
        return nw.from_native(frame, eager_only=True).to_pandas()
    if container == "polars":
        return nw.from_native(frame, eager_only=True).to_polars()
    if not isinstance(frame, pd.DataFrame):
        return nw.from_native(frame, eager_only=True).to_numpy()
    is_numeric = all(dtype.kind in "iufb" for dtype in frame.dtypes)
    if is_numeric and not all(isinstance(dtype, np.dtype) for dtype in frame.dtypes):
        return frame.to_numpy(np.float64, na_value=np.nan)
    return frame.to_numpy()
