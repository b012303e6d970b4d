"""The labelled mutual-information matrix."""

from __future__ import annotations  # inspect.signature must not evaluate optional types

import math
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from entropic_scree._options import (
    Binning,
    CategoricalMissing,
    MissingValues,
    NumericMissing,
    Options,
)
from entropic_scree._pairs.inputs import join_columns, open_encoded_tables, resolve_tables
from entropic_scree._pairs.statistics import TILE_WORKING_BYTES, compute_statistic_matrix
from entropic_scree._pairwise import COUNTING_STAGE, estimate_working_bytes, get_bytes_per_pair
from entropic_scree._runtime import check_memory
from entropic_scree._tables import Table
from entropic_scree._validation import validate_bool

if TYPE_CHECKING:
    from distributed import Client


def mutual_information(
    data: Any,
    normalize: bool = False,
    *,
    other: Any = None,
    given: Any = None,
    bias_correction: bool = False,
    num_bins: int | None = Options.num_bins,
    bin_multiplier: float = Options.bin_multiplier,
    categorical_missing: CategoricalMissing = Options.categorical_missing,
    numeric_missing: NumericMissing = Options.numeric_missing,
    categorical: Iterable[Hashable] | None = Options.categorical,
    missing_values: MissingValues | None = Options.missing_values,
    binning: Binning | None = Options.binning,
    num_cores: int | None = Options.num_cores,
    progress: bool | None = Options.progress,
    client: Client | None = None,
) -> pd.DataFrame:
    """Compute the mutual information of every pair of columns.

    Parameters
    ----------
    data : table
        Any table that `scree` accepts. Blank rows and columns are dropped, and no others.
    normalize : bool, default False
        Whether to divide each value by the pair's joint entropy, conditional on `given`.
    other : label, list of labels, table, series or array, optional
        Pair each column of `data` with each of these columns, and count no other pair. Named
        columns are left out of `data`. The rows of pandas objects are matched by label.
    given : label, list of labels, table, series or array, optional
        Condition on the joint state Z of these columns: I(X; Y | Z) = Σ p(z) I(X; Y | z). X and Y
        keep the states that they have on all rows. Rows where Z is missing are not counted.
    bias_correction : bool, default False
        Whether to subtract the expected value for independent columns with the same state
        frequencies, on the diagonal too. The result can be negative.
    num_bins : int, optional
        The maximum number of states of a numeric column, at least 2. By default, the cube root of
        the row count times `bin_multiplier`, rounded up.
    bin_multiplier : float, default 1.0
        A positive factor on the default `num_bins`.
    categorical_missing : {"pairwise", "category", "error"}, default "pairwise"
        For missing values in categorical columns: count each pair of columns on the rows where
        both are observed, treat them as one more category, or raise ValueError.
    numeric_missing : {"pairwise", "median_indicator", "error"}, default "pairwise"
        For missing values in numeric columns: count each pair of columns on the rows where both
        are observed, fill in the median (no indicator is added), or raise ValueError.
    categorical : label or list of labels, optional
        The columns whose numbers are category codes.
    missing_values : list or mapping, optional
        Numbers or strings that stand for a missing value: a list for all columns, or a mapping
        from column name to a list. ``[]`` declares that there are none. See `scree`.
    binning : {"tie_aware", "published"}, optional
        "tie_aware", the default, gives a heavily tied value its own state. "published" uses the R
        package's equal-frequency cuts.
    num_cores : int, optional
        The maximum number of threads. By default, every core available to the process.
    progress : bool, optional
        Whether to show progress bars. By default, long calls do in a terminal or a notebook.
    client : dask.distributed.Client, optional
        A cluster whose workers count the pairs.

    Returns
    -------
    pandas.DataFrame
        In nats, with a row for each column of `data` and a column for each of `other`. Without
        `other` it is square, with entropies on the diagonal, or ones if `normalize` is set. A pair
        with too few common rows is NaN.

    Raises
    ------
    ValueError, TypeError
        If a column or an option is invalid.
    MemoryError
        If the matrix would not fit in memory.

    See Also
    --------
    find_pairs : The significant or strongest pairs, without the matrix.

    Examples
    --------
    >>> import entropic_scree as es
    >>> table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": [0, 1, 1, 0]}
    >>> es.mutual_information(table, other="xor").round(3)
         xor
    a    0.0
    b    0.0
    >>> es.mutual_information(table, other="xor", given="b").round(3)
         xor
    a  0.693
    """
    options = Options.from_arguments(locals())
    if pd.api.types.is_list_like(normalize) or isinstance(normalize, str):
        raise TypeError(
            f"normalize must be True or False, not a {type(normalize).__name__}. For the "
            "information that the columns share with y, call mutual_information(X, other=y)."
        )
    kind: Literal["similarity", "information"] = (
        "similarity" if validate_bool("normalize", normalize) else "information"
    )
    bias_correction = validate_bool("bias_correction", bias_correction)
    tables = resolve_tables(data, other=other, given=given)
    is_plain = len(tables) == 1 and not bias_correction
    _check_matrix_memory(tables["data"], tables.get("other"), is_plain)

    with open_encoded_tables(tables, options, client) as (backend, encoded):
        left, right = encoded["data"], encoded.get("other")
        if is_plain:
            matrix = backend.compute_dense_matrices(left.codes, [kind], math.nan).matrices[kind]
        else:
            with backend.context.track_stage(COUNTING_STAGE) as report:
                matrix = compute_statistic_matrix(
                    backend,
                    kind,
                    left.codes,
                    None if right is None else right.codes,
                    report,
                    bias_correction=bias_correction,
                    strata=None if given is None else join_columns(encoded["given"].codes),
                )
    return pd.DataFrame(matrix, left.labels.copy(), (right or left).labels.copy(), copy=False)


def _check_matrix_memory(data: Table, other: Table | None, is_plain: bool) -> None:
    height, width = len(data.labels), len((other or data).labels)
    column_count = height if other is None else height + width
    matrix_bytes = get_bytes_per_pair(["information"]) * height * width
    check_memory(
        matrix_bytes
        + (0 if is_plain else min(14 * matrix_bytes, TILE_WORKING_BYTES))
        + data.n_rows * column_count
        + estimate_working_bytes(data.n_rows, column_count),
        f"The matrix of {height:,} × {width:,} columns",
        "Pass fewer columns, or use find_pairs or scree, which store no dense matrix.",
    )
