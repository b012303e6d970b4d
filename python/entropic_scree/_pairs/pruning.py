"""Dropping the columns that a kept column replaces."""

from __future__ import annotations  # inspect.signature must not evaluate optional types

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._options import (
    Binning,
    CategoricalMissing,
    MissingValues,
    NumericMissing,
    Options,
)
from entropic_scree._pairs.inputs import open_encoded_tables, resolve_tables
from entropic_scree._pairs.statistics import compute_statistic_matrix, map_statistic_tiles
from entropic_scree._pairwise import COUNTING_STAGE, ComputeBackend, scale_progress
from entropic_scree._runtime import ProgressCallback
from entropic_scree._tables import Indices
from entropic_scree._validation import validate_real

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_MAX_ASSOCIATION = 0.95
# Columns that are compared with the kept ones at once. Pairs within a block are counted twice.
_BLOCK_SIZE = 1024
_KEPT = -1


def prune_columns(
    data: Any,
    *,
    max_association: float = DEFAULT_MAX_ASSOCIATION,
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
    """Find the columns that can be dropped because a kept column replaces them.

    Columns are visited in order of decreasing entropy times observed rows, and then in input
    order. Each is dropped if a column that was already kept determines it well enough. The
    association is directed, so a median split does not replace its continuous source, and a column
    with missing values does not replace a complete one. Any column replaces a constant or
    blank one.

    Parameters
    ----------
    data : table
        Any table that `scree` accepts.
    max_association : float, default 0.95
        Drop a column that a kept one determines with at least this association, above 0 and up to
        1. For a normal pair, it is near the absolute correlation.
    num_bins, bin_multiplier, categorical_missing, numeric_missing : optional
        As for `mutual_information`.
    categorical, missing_values, binning, num_cores, progress, client : optional
        As for `mutual_information`.

    Returns
    -------
    pandas.DataFrame
        One row for each input column, indexed by name, in input order.

        - ``keep``: whether to keep the column.
        - ``replaced_by``: the kept column that replaces it. Missing for a kept column.
        - ``association``: with which that column determines it. Missing for a kept column.

    Examples
    --------
    >>> import numpy as np
    >>> import entropic_scree as es
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 1000))
    >>> es.prune_columns({"is_high": x > np.median(x), "x": x, "noise": noise})
              keep replaced_by  association
    is_high  False           x          1.0
    x         True         NaN          NaN
    noise     True         NaN          NaN
    """
    options = Options.from_arguments(locals())
    max_association = validate_real(
        "max_association", max_association, "a number above 0 and at most 1", lambda x: 0 < x <= 1
    )
    tables = resolve_tables(data)
    with open_encoded_tables(tables, options, client) as (backend, encoded):
        codes, columns = encoded["data"].codes, encoded["data"].columns
        missing_counts = codes.count_missing()
        total_entropies = codes.compute_entropies() * (codes.n_rows - missing_counts)
        order = np.argsort(-total_entropies, kind="stable")
        # One value with missing values is not constant: it marks the rows where it is observed.
        is_constant = (codes.count_states() == 1) & (missing_counts == 0)
        order = order[:1] if is_constant.all() else order[~is_constant[order]]
        with backend.context.track_stage(COUNTING_STAGE) as report:
            replacements, values = _prune_greedily(
                backend, codes.take(order), max_association, report
            )

    labels, visited = tables["data"].labels, columns[order]
    replaced_by, associations = np.full(len(labels), visited[0]), np.ones(len(labels))
    replaced_by[visited], associations[visited] = visited[replacements], values
    keep = np.zeros(len(labels), bool)
    keep[visited] = replacements == _KEPT
    names = labels.to_flat_index().take(replaced_by)
    if names.dtype.kind in "iub":
        names = names.astype(object)  # integers would become floats next to a missing value
    result = {
        "keep": keep,
        "replaced_by": pd.Series(names).mask(keep),
        "association": np.where(keep, np.nan, associations),
    }
    return pd.DataFrame(result).set_axis(labels.copy())


def _prune_greedily(
    backend: ComputeBackend, codes: Codes, threshold: float, report: ProgressCallback
) -> tuple[Indices, FloatArray]:
    """Return the earlier kept column that replaces each column, or `_KEPT`, and the association."""
    column_count = len(codes)
    replacements, associations = np.full(column_count, _KEPT), np.zeros(column_count)
    arguments: dict[str, Any] = {"bias_correction": True, "min_association": threshold}

    def update_replacements(columns: Indices, candidates: Any, values: FloatArray) -> None:
        # Ties go to the earlier candidate, in whichever order tiles arrive.
        is_tie = (values == associations[columns]) & (candidates < replacements[columns])
        is_better = (values >= threshold) & ((values > associations[columns]) | is_tie)
        replacements[columns] = np.where(is_better, candidates, replacements[columns])
        associations[columns] = np.where(is_better, values, associations[columns])

    for start in range(0, column_count, _BLOCK_SIZE):
        block = np.arange(start, min(start + _BLOCK_SIZE, column_count))
        # The work grows with the square of the columns visited.
        completed, next_completed = (start / column_count) ** 2, (block[-1] / column_count) ** 2
        if start:
            kept = np.flatnonzero(replacements[:start] == _KEPT)
            for span, cells in map_statistic_tiles(
                backend,
                "directed_association",
                codes.take(kept),
                codes.take(block),
                scale_progress(report, completed, next_completed - completed),
                **arguments,
            ):
                rows, columns = span.slices
                update_replacements(block[columns], kept[rows][cells.argmax(0)], cells.max(0))
        block = block[replacements[block] == _KEPT]
        if len(block) < 2:
            continue
        remaining = codes.take(block)
        matrix = compute_statistic_matrix(
            backend,
            "directed_association",
            remaining,
            remaining,
            scale_progress(report, next_completed, 0),
            **arguments,
        )
        for index in np.flatnonzero(np.triu(matrix >= threshold, 1).any(axis=1)).tolist():
            if replacements[block[index]] == _KEPT:
                update_replacements(block[index + 1 :], block[index], matrix[index, index + 1 :])
    return replacements, associations
