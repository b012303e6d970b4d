"""All that is needed to score new rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._covariates import CovariateBasis
from entropic_scree._factors.adjustment import ColumnAdjustment, Design
from entropic_scree._factors.coded import ByteArray, CodedTable
from entropic_scree._factors.encoding import ColumnEncoder
from entropic_scree._factors.scoring import Scorer
from entropic_scree._options import MissingValues, Options
from entropic_scree._runtime import create_execution_context
from entropic_scree._tables import Table, open_table, resolve_columns
from entropic_scree._validation import format_labels

_CHUNK_CELLS = 2**22
_MIN_CHUNK_ROWS = 2**14


@dataclass(frozen=True, eq=False)
class CovariateModel:
    basis: CovariateBasis
    adjustment: ColumnAdjustment
    score_coefficients: FloatArray


@dataclass(frozen=True, eq=False)
class RowTransformer:
    encoder: ColumnEncoder
    scorer: Scorer
    covariates: CovariateModel | None
    score_means: FloatArray
    score_scales: FloatArray
    missing_values: MissingValues | None
    num_cores: int | None

    @cached_property
    def _options(self) -> Options:
        return Options(missing_values=self.missing_values)

    def transform(self, new_rows: Any, covariates: Any) -> tuple[FloatArray, pd.Index[Any]]:
        """Return the scores, of shape (factors, rows), and the row labels."""
        new_rows = _convert_single_row(new_rows)
        table = open_table(new_rows, "new_rows", min_rows=1)
        columns = self.encoder.find_columns(table)
        model, design = self.covariates, None
        names = () if model is None else model.basis.names
        covariate_table = open_covariates(table, covariates, names)
        scores = np.empty((len(self.score_means), table.n_rows))
        is_plain_row = isinstance(new_rows, pd.DataFrame) and table.n_rows == 1
        if is_plain_row and model is None and not self.missing_values:
            codes = self.encoder.encode_clean_row(new_rows.to_numpy(object)[0, columns].tolist())
            if codes is not None:
                compute_posterior_means(self.scorer, codes, 1, scores)
                return self._standardize(scores), table.row_labels
        with create_execution_context(self.num_cores) as context:
            if model is not None and covariate_table is not None:
                design = Design.read(model.basis, covariate_table, self._options)
            # Centring within levels needs all rows, and a file is cheapest to read by column.
            is_whole = design is not None or table.is_file_backed
            step = table.n_rows if is_whole else _choose_chunk_rows(len(columns))
            for start in range(0, table.n_rows, step):
                rows = np.arange(start, min(start + step, table.n_rows))
                chunk = table if len(rows) == table.n_rows else table.select_rows(rows)
                codes = self.encoder.encode(chunk, columns, self._options, context.thread_count)
                if model is not None and design is not None:
                    model.adjustment.adjust(codes, design)
                output = scores[:, start : start + step]
                compute_posterior_means(self.scorer, codes, context.thread_count, output)
            if model is not None and design is not None:
                is_scored = np.ones_like(scores)
                scores = design.compute_residuals(scores, is_scored, model.score_coefficients)
        return self._standardize(scores), table.row_labels

    def _standardize(self, scores: FloatArray) -> FloatArray:
        scores -= self.score_means[:, None]
        scores /= self.score_scales[:, None]
        return scores


def compute_posterior_means(
    scorer: Scorer, codes: ByteArray, thread_count: int, output: FloatArray
) -> FloatArray:
    """Fill `output` in chunks of rows, and return each factor's sum of posterior variances."""
    step, total_variances = _choose_chunk_rows(len(codes)), np.zeros(len(output))
    for start in range(0, codes.shape[1], step):
        chunk = np.ascontiguousarray(codes[:, start : start + step])
        table = CodedTable(chunk, scorer.state_values.shape[1], thread_count)
        output[:, start : start + step], variances = scorer.compute_posteriors(table)
        total_variances += variances.sum(axis=1)
    return total_variances


def open_covariates(table: Table, covariates: Any, names: tuple[Any, ...]) -> Table | None:
    """Return the covariates `names`, from `covariates` or else from `table` itself."""
    if not names:
        if covariates is not None:
            raise ValueError("covariates must be None, because the analysis had no covariates.")
        return None
    if covariates is None:
        available = {*table.labels, *(() if table.annotations is None else table.annotations)}
        if absent := [name for name in names if name not in available]:
            raise ValueError(
                f"The analysis adjusted for {format_labels(absent)}, which the table lacks. "
                "Pass the values of all the covariates for these rows as covariates=."
            )
        covariates = pd.Index(names, tupleize_cols=False)
    return resolve_columns(table, covariates, "covariates")[1]


def _choose_chunk_rows(column_count: int) -> int:
    return max(_MIN_CHUNK_ROWS, _CHUNK_CELLS // max(column_count, 32))


def _convert_single_row(new_rows: Any) -> Any:
    """Convert a Series, a mapping of scalars or a one-dimensional array to a table of one row."""
    if isinstance(new_rows, pd.Series):
        frame = new_rows.to_frame().T
        return frame.infer_objects() if new_rows.dtype == object else frame
    if isinstance(new_rows, Mapping) and all(map(pd.api.types.is_scalar, new_rows.values())):
        return pd.DataFrame([dict(new_rows)])
    if isinstance(new_rows, np.ndarray) and new_rows.ndim == 1 and not new_rows.dtype.names:
        return new_rows[None]
    return new_rows
