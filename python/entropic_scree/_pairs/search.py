"""The significant or strongest pairs of columns, without a matrix of all pairs."""

from __future__ import annotations  # inspect.signature must not evaluate optional types

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._native import pairs as native
from entropic_scree._options import (
    Binning,
    CategoricalMissing,
    MissingValues,
    NumericMissing,
    Options,
)
from entropic_scree._pairs.dependent_rows import RowModel, fit_row_model
from entropic_scree._pairs.inputs import join_columns, open_encoded_tables, resolve_tables
from entropic_scree._pairs.statistics import MAX_TILE_EDGE, run_native_task
from entropic_scree._pairwise import COUNTING_STAGE, ComputeBackend, TileSpan, TileTask
from entropic_scree._preprocessing import EncodedTable, encode_tables
from entropic_scree._runtime.memory import check_memory, get_available_bytes
from entropic_scree._validation import validate_optional_integer, validate_real

if TYPE_CHECKING:
    from distributed import Client

_DEFAULT_FDR = 0.05
# The columns of a record, as `_native.pairs.search_pairs` returns it.
_FIRST, _SECOND, _INFORMATION, _EXCESS, _ASSOCIATION, _ROW_COUNT, _SCORE = range(7)
# A record, its copies while it is sorted, and its row of the result.
_BYTES_PER_PAIR = 300
# The significance threshold is known only after every pair is counted. The first pass therefore
# keeps up to this many independent pairs, and a second is needed only beyond 1 / fdr times as many.
_MAX_NULL_PAIRS = 10**6
# In up to this many columns, rows share all their bins by chance, so repeats are found by value.
_MAX_UNBINNED_COLUMNS = 16
_MEMORY_REMEDY = "Pass a smaller top_k, a higher min_association or a lower fdr."


def find_pairs(
    data: Any,
    *,
    other: Any = None,
    given: Any = None,
    top_k: int | None = None,
    min_association: float | None = None,
    fdr: float | None = None,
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
    """Find the pairs of columns that depend on each other.

    A pair is returned if it passes every filter that is set. If none is, `fdr` is 0.05.

    Parameters
    ----------
    data : table
        Any table that `scree` accepts.
    other : label, list of labels, table, series or array, optional
        Pair each column of `data` with each of these columns, and count no other pair. Named
        columns are left out of `data`. The rows of pandas objects are matched by label.
    given : label, list of labels, table, series or array, optional
        Measure and test each pair within the joint states of these columns.
    top_k : int, optional
        Keep the pairs that are among either column's `top_k` strongest.
    min_association : float, optional
        Keep the pairs with at least this `association`, from 0 to 1.
    fdr : float, optional
        Keep the pairs with at most this `q_value`, above 0 and up to 1.
    num_bins, bin_multiplier, categorical_missing, numeric_missing : optional
        As for `mutual_information`.
    categorical, missing_values, binning, num_cores, progress, client : optional
        As for `mutual_information`.

    Returns
    -------
    pandas.DataFrame
        One row for each pair, strongest `association` first. A pair with too few common rows is
        neither tested nor returned.

        - ``column_1``, ``column_2``: the names. With `other`, the second is one of its columns.
        - ``mutual_information``: in nats.
        - ``excess_information``: the same, less its expected value under independence.
        - ``association``: from 0 to 1. It is near the absolute correlation for a normal pair, and
          1 where one column determines the other.
        - ``row_count``: the rows counted. If many rows are exact repeats, each counts once.
        - ``p_value``: of independence, allowing for sparse tables and dependent rows.
        - ``q_value``: Benjamini and Hochberg's adjusted p-value over all pairs, rounded up.

    Raises
    ------
    ValueError, TypeError
        If a column or an option is invalid.
    MemoryError
        If more pairs pass the filters than fit in memory.

    Examples
    --------
    >>> import numpy as np
    >>> import entropic_scree as es
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 1000))
    >>> pairs = es.find_pairs({"x": x, "square": x**2, "noise": noise})
    >>> pairs[["column_1", "column_2", "association"]].round(1)
      column_1 column_2  association
    0        x   square          1.0
    """
    options = Options.from_arguments(locals())
    top_k = validate_optional_integer("top_k", top_k, minimum=1)
    if min_association is not None:
        min_association = validate_real(
            "min_association", min_association, "a number from 0 to 1", lambda x: 0 <= x <= 1
        )
    if fdr is not None:
        fdr = validate_real("fdr", fdr, "a number above 0 and at most 1", lambda x: 0 < x <= 1)
    elif top_k is None and min_association is None:
        fdr = _DEFAULT_FDR

    tables = resolve_tables(data, other=other, given=given)
    with open_encoded_tables(tables, options, client) as (backend, encoded):
        codes = unbinned_codes = _concatenate_codes(encoded)
        if len(codes) <= _MAX_UNBINNED_COLUMNS:
            unbinned_options = replace(options, num_bins=codes.n_rows)
            unbinned_codes = _concatenate_codes(
                encode_tables(tables, unbinned_options, backend.context, backend.map_tasks)
            )
        row_model = fit_row_model(codes, unbinned_codes, backend.context)
        search = _prepare_search(backend, encoded, row_model, top_k, min_association or 0.0)
        records, q_values = _find_records(search, fdr or 1.0)
    return _build_frame(records, q_values, encoded["data"], encoded.get("other"))


@dataclass(frozen=True)
class _PairSearch:
    """A record's column indices refer to the concatenation of `left` and `right`."""

    backend: ComputeBackend
    left: Codes
    right: Codes | None
    strata: Codes | None
    persistence: FloatArray | None
    top_k: int | None
    min_association: float

    @property
    def column_count(self) -> int:
        return len(self.left) + (0 if self.right is None else len(self.right))

    @property
    def pair_count(self) -> int:
        left_count = len(self.left)
        return math.comb(left_count, 2) if self.right is None else left_count * len(self.right)

    def run(self, min_score: float) -> tuple[FloatArray, FloatArray]:
        """Return the records with at least `min_score`, and the histogram of all scores."""
        max_record_count = get_available_bytes() // _BYTES_PER_PAIR
        error = MemoryError(
            f"More pairs pass the filters than fit in memory, which holds about "
            f"{max_record_count:,}. {_MEMORY_REMEDY}"
        )
        create_task = partial(self._create_task, min_score, max_record_count)
        max_edge = self.column_count if self.strata is None else MAX_TILE_EDGE
        parts: list[FloatArray] = []
        histogram: Any = 0.0
        with self.backend.context.track_stage(COUNTING_STAGE) as report:
            tiles = self.backend.map_tiles(create_task, self.left, self.right, max_edge, report)
            try:
                for span, (records, counts) in tiles:
                    indices = self._list_indices(span)[records[:, :_INFORMATION].astype(np.intp)]
                    parts.append(np.column_stack([indices, records[:, _INFORMATION:]]))
                    histogram += counts
                    record_count = sum(map(len, parts))
                    if self.top_k and record_count > 2 * self.top_k * self.column_count:
                        parts = [self._merge_records(parts)]
                    elif record_count > max_record_count:
                        raise MemoryError
            except MemoryError:
                raise error from None
        return self._merge_records(parts), histogram

    def _create_task(
        self, min_score: float, max_record_count: int, span: TileSpan
    ) -> TileTask[tuple[FloatArray, NDArray[np.uint64]]]:
        return partial(
            run_native_task,
            "search_pairs",
            self.strata,
            persistence=None
            if self.persistence is None
            else self.persistence[self._list_indices(span)],
            min_association=self.min_association,
            min_score=min_score,
            top_k=self.top_k,
            max_record_count=max_record_count,
        )

    def _list_indices(self, span: TileSpan) -> NDArray[np.intp]:
        """Return the index of each of a tile's columns."""
        rows, columns = (np.arange(side.start, side.stop) for side in (span.rows, span.columns))
        offset = 0 if self.right is None else len(self.left)
        return rows if span.is_diagonal else np.concatenate([rows, columns + offset])

    def _merge_records(self, parts: list[FloatArray]) -> FloatArray:
        records = np.ascontiguousarray(parts[0] if len(parts) == 1 else np.concatenate(parts))
        return native.sort_pairs(records, self.top_k, self.backend.context.thread_count)


def _concatenate_codes(encoded: dict[str, EncodedTable]) -> Codes:
    return Codes.concatenate([table.codes for table in encoded.values()])


def _prepare_search(
    backend: ComputeBackend,
    encoded: dict[str, EncodedTable],
    row_model: RowModel,
    top_k: int | None,
    min_association: float,
) -> _PairSearch:
    codes = {argument: table.codes for argument, table in encoded.items()}
    if row_model.rows is not None:
        for argument, columns in codes.items():
            codes[argument] = columns.take_rows(row_model.rows, backend.context.thread_count)
    return _PairSearch(
        backend,
        codes["data"],
        codes.get("other"),
        join_columns(codes["given"]) if "given" in codes else None,
        row_model.persistence,
        top_k and min(top_k, sum(map(len, codes.values()))),
        min_association,
    )


def _find_records(search: _PairSearch, fdr: float) -> tuple[FloatArray, FloatArray]:
    """Return the records that pass the filters, strongest first, and their q-values."""
    if not search.min_association and (search.top_k or fdr == 1):
        count = min(search.pair_count, (search.top_k or math.inf) * search.column_count)
        check_memory(_BYTES_PER_PAIR * count, f"A result of up to {count:,} pairs", _MEMORY_REMEDY)
    min_score = -math.inf
    # `top_k` ranks all pairs, including those that `fdr` then removes.
    if fdr < 1 and search.top_k is None:
        min_score = -NormalDist().inv_cdf(min(fdr, _MAX_NULL_PAIRS / max(1, search.pair_count)))
    records, histogram = search.run(min_score)

    edges = native.MIN_SCORE + np.arange(len(histogram)) / native.BINS_PER_SCORE
    bin_q_values = _compute_q_values(_compute_p_values(edges), histogram)
    required_score = edges[(bin_q_values <= fdr) & (histogram > 0)].min(initial=math.inf)
    if required_score < min_score:
        del records
        records, _ = search.run(required_score)
    q_values = bin_q_values[edges.searchsorted(records[:, _SCORE], "right") - 1]
    return records[q_values <= fdr], q_values[q_values <= fdr]


def _compute_p_values(scores: FloatArray) -> FloatArray:
    from scipy.special import ndtr

    return np.asarray(ndtr(-scores))


def _compute_q_values(p_values: FloatArray, counts: FloatArray) -> FloatArray:
    """Apply Benjamini and Hochberg's adjustment to bins, given their decreasing upper edges."""
    ranks = np.cumsum(counts[::-1])[::-1]
    adjusted = np.where(ranks > 0, p_values * ranks[0] / np.maximum(ranks, 1), 1.0)
    return np.minimum(np.minimum.accumulate(adjusted), 1.0)


def _build_frame(
    records: FloatArray, q_values: FloatArray, left: EncodedTable, right: EncodedTable | None
) -> pd.DataFrame:
    first, second = (records[:, field].astype(np.intp) for field in (_FIRST, _SECOND))
    offset = 0 if right is None else len(left.labels)
    return pd.DataFrame(
        {
            "column_1": left.labels.to_flat_index().take(first),
            "column_2": (right or left).labels.to_flat_index().take(second - offset),
            "mutual_information": records[:, _INFORMATION],
            "excess_information": records[:, _EXCESS],
            "association": records[:, _ASSOCIATION],
            "row_count": records[:, _ROW_COUNT].astype(np.int64),
            "p_value": _compute_p_values(records[:, _SCORE]),
            "q_value": q_values,
        }
    )
