"""Greedy forward selection of the columns that carry information about a target."""

from __future__ import annotations  # inspect.signature must not evaluate optional types

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._options import (
    Binning,
    CategoricalMissing,
    MissingValues,
    NumericMissing,
    Options,
)
from entropic_scree._pairs.inputs import (
    encode_states,
    join_columns,
    open_encoded_tables,
    resolve_tables,
)
from entropic_scree._pairs.statistics import compute_statistic_matrix
from entropic_scree._pairwise import ComputeBackend, scale_progress
from entropic_scree._runtime import ProgressCallback
from entropic_scree._tables import Table
from entropic_scree._validation import validate_bool, validate_choice, validate_integer

if TYPE_CHECKING:
    from distributed import Client

Criterion = Literal["mim", "mrmr", "jmi", "cmim"]

# Most of a pass goes into packing the table, so it also counts the likely next choices.
_MAX_PREFETCHED_COLUMNS = 8
# CMIM first tries this many of the most relevant columns for each one that it must choose.
_CANDIDATES_PER_FEATURE = 4
# With more parts than this, a joint column is faster on the kernel's path for many states.
_MAX_JOINT_PARTS = 16
# Scores within this many nats are tied, and the earlier column is chosen.
_TIE_TOLERANCE = 1e-13


def select_features(
    data: Any,
    target: Any,
    n_features: int,
    *,
    criterion: Criterion = "jmi",
    bias_correction: bool = True,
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
    """Choose the columns that carry the most information about a target, one at a time.

    Parameters
    ----------
    data : table
        Any table that `scree` accepts.
    target : label, list of labels, table, series or array
        Y. Named columns are left out of `data`, and the rows of pandas objects are matched by
        label. Several columns stand for their joint state. Rows where it is missing are dropped.
        Unless `num_bins` is set, a numeric target with at most √N distinct values is not binned.
    n_features : int
        The number of columns to choose, from 1 to the number of columns in `data`.
    criterion : {"jmi", "mim", "mrmr", "cmim"}, default "jmi"
        The first choice has the highest I(X; Y). With W ranging over the chosen columns, each
        later one has the highest score:

        - "mim": I(X; Y), which ignores redundancy.
        - "mrmr": I(X; Y) less the mean of I(X; W).
        - "jmi": the sum of I(X, W; Y).
        - "cmim": the minimum of I(X; Y) and every I(X; Y | W).
    bias_correction : bool, default True
        Whether to subtract from each term its expected value for an independent X. Otherwise
        columns with many states are favoured.
    num_bins, bin_multiplier, categorical_missing, numeric_missing : optional
        As for `mutual_information`.
    categorical, missing_values, binning, num_cores, progress, client : optional
        As for `mutual_information`.

    Returns
    -------
    pandas.DataFrame
        One row for each chosen column, indexed by name, in the order chosen. ``score`` is the
        criterion's value in nats when it was chosen. A column's terms are scaled by the share of
        the rows on which it is observed. A blank column is never chosen.

    References
    ----------
    G. Brown, A. Pocock, M.-J. Zhao and M. Luján (2012). Conditional likelihood maximisation: a
    unifying framework for information theoretic feature selection. JMLR 13, 27-66.

    Examples
    --------
    >>> import numpy as np
    >>> import entropic_scree as es
    >>> a, b, noise = np.random.default_rng(0).standard_normal((3, 2000))
    >>> table = {"a": a, "copy_of_a": a, "b": b, "noise": noise, "y": 2 * a + b > 0}
    >>> es.select_features(table, "y", 2).index.tolist()
    ['a', 'b']
    """
    options = Options.from_arguments(locals())
    n_features = validate_integer("n_features", n_features, minimum=1)
    validate_choice("criterion", criterion, get_args(Criterion))
    bias_correction = validate_bool("bias_correction", bias_correction)
    if target is None:
        raise TypeError("target must be a column name or a value for each row, not None.")
    tables = resolve_tables(data, target=target)
    if n_features > (column_count := len(tables["data"].labels)):
        raise ValueError(f"n_features is {n_features:,}, but data has {column_count:,} column(s).")
    options = _declare_class_labels(tables["target"], options)

    with open_encoded_tables(tables, options, client) as (backend, encoded):
        codes, classes = encoded["data"].codes, join_columns(encoded["target"].codes)
        if (class_count := int(classes.count_states()[0])) < 2:
            raise ValueError(
                f"target has {class_count} distinct observed value(s). Pass one with at least 2."
            )
        if classes.count_missing()[0]:
            rows = np.flatnonzero(classes.get_column(0) < class_count)
            codes, classes = (
                columns.take_rows(rows, backend.context.thread_count)
                for columns in (codes, classes)
            )
        with backend.context.track_stage("Selecting features") as report:
            selection = _ForwardSelection(backend, codes, classes, bias_correction, report)
            scores = selection.run(criterion, min(n_features, len(codes)))
    return pd.DataFrame({"score": list(scores.values())}, encoded["data"].labels[list(scores)])


def _declare_class_labels(target: Table, options: Options) -> Options:
    """Declare a numeric target with few distinct values categorical, so that no classes merge."""
    if options.num_bins is not None or len(target.labels) > 1:
        return options
    (block,) = target.read(np.arange(1))
    if block.is_categorical:
        return options
    value_count = pd.Series(block.to_floats()[:, 0]).nunique()
    if not options.compute_bin_count(target.n_rows) < value_count <= math.isqrt(target.n_rows):
        return options
    return replace(options, categorical=[*(options.categorical or ()), target.labels[0]])


class _ForwardSelection:
    """The information terms of every column X, for a target Y without missing values."""

    def __init__(
        self,
        backend: ComputeBackend,
        codes: Codes,
        target: Codes,
        bias_correction: bool,
        report: ProgressCallback,
    ) -> None:
        self._backend = backend
        self._codes = codes
        self._target = target
        self._bias_correction = bias_correction
        self._report = report
        self._completed = 0.0

    def run(self, criterion: Criterion, feature_count: int) -> dict[int, float]:
        """Return the score of each chosen column by its index, in the order chosen."""
        codes, relevance = self._codes, self._compute_information(self._target)[0]
        candidate_count = _CANDIDATES_PER_FEATURE * feature_count
        if criterion == "cmim" and 4 * candidate_count <= len(codes):
            # A CMIM score is at most the relevance, so the most relevant columns often suffice.
            ranked = np.argsort(-relevance, kind="stable")
            candidates = np.sort(ranked[:candidate_count])
            self._codes = codes.take(candidates)
            chosen = self._choose_columns(criterion, feature_count, relevance[candidates])
            if min(chosen.values()) > relevance[ranked[candidate_count]] + _TIE_TOLERANCE:
                return {int(candidates[index]): score for index, score in chosen.items()}
            self._codes = codes
        return self._choose_columns(criterion, feature_count, relevance)

    def _choose_columns(
        self, criterion: Criterion, feature_count: int, relevance: FloatArray
    ) -> dict[int, float]:
        scores, term_sum = relevance.copy(), np.zeros(len(relevance))
        chosen: dict[int, float] = {}
        terms: dict[int, FloatArray] = {}
        while True:
            scores[list(chosen)] = -np.inf
            best = int(np.argmax(scores >= scores.max() - _TIE_TOLERANCE))
            chosen[best] = float(scores[best])
            if not (remaining_count := feature_count - len(chosen)):
                return chosen
            if criterion == "mim":
                continue
            self._completed = len(chosen) / feature_count
            self._report(self._completed)
            if best not in terms:
                ranked = np.argsort(-scores, kind="stable")[:remaining_count].tolist()
                likely = [index for index in ranked if index != best and index not in terms]
                batch = [best, *likely[: _MAX_PREFETCHED_COLUMNS - 1]]
                terms.update(zip(batch, self._compute_terms(criterion, batch), strict=True))
            term = terms.pop(best)
            if criterion == "cmim":
                scores = np.minimum(scores, term)
            elif criterion == "mrmr":
                term_sum += term
                scores = relevance - term_sum / len(chosen)
            else:
                term_sum += term + relevance[best]  # I(X, W; Y) = I(X; Y | W) + I(W; Y)
                scores = term_sum.copy()

    def _compute_terms(self, criterion: Criterion, indices: list[int]) -> FloatArray:
        """Return a row for each column W: I(X; W) for "mrmr", and otherwise I(X; Y | W)."""
        if criterion == "mrmr":
            return self._compute_information(self._codes.take(indices))
        # I(X; Y | W) = I(X; W, Y) − I(X; W), which also holds within each part of W's states.
        parts = [self._split_states(index) for index in indices]
        states = np.concatenate(parts)
        class_count, classes = self._target.count_states()[0], self._target.get_column(0)
        joint_states = states * class_count + classes  # negative where `states` is
        columns = encode_states(
            np.concatenate([joint_states, states]).T, self._backend.context.thread_count
        )
        joint, marginal = np.split(self._compute_information(columns), 2)
        starts = np.cumsum([0, *map(len, parts[:-1])])
        return np.add.reduceat(joint - marginal, starts)

    def _split_states(self, index: int) -> NDArray[np.int64]:
        """Return a column's states in rows that each keep some states, and are -1 for the others.

        A part's joint states with the target are few enough for the kernel's fast path. A missing
        value is one more state.
        """
        states = self._codes.get_column(index).astype(np.int64)
        max_joint_count = min(255, math.isqrt(8 * len(states)) - 1)
        part_size = max_joint_count // int(self._target.count_states()[0])
        if not 0 < part_size <= states.max() < _MAX_JOINT_PARTS * part_size:
            return states[None]
        part_indices = states // part_size
        return np.where(part_indices == np.arange(part_indices.max() + 1)[:, None], states, -1)

    def _compute_information(self, columns: Codes) -> FloatArray:
        """Return a row for each of `columns`: information times the share of common rows."""
        totals = compute_statistic_matrix(
            self._backend,
            "total_information",
            self._codes,
            columns,
            scale_progress(self._report, self._completed, 0),
            bias_correction=self._bias_correction,
        )
        return totals.T / self._codes.n_rows
