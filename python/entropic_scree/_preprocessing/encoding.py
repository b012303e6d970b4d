"""Encoding whole tables, batch by batch."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._preprocessing.ambiguity import check_rows, find_ambiguous_columns
from entropic_scree._preprocessing.batches import (
    EncodedBatch,
    Purpose,
    encode_batch,
    intersect_rows,
)
from entropic_scree._preprocessing.errors import raise_column_errors
from entropic_scree._runtime import ExecutionContext, check_memory
from entropic_scree._tables import Indices, Mask, Table
from entropic_scree._validation import format_labels

type Mapper = Callable[[Callable[[Table], EncodedBatch], Iterable[Table]], Iterable[EncodedBatch]]
"""Like `map`: applies a picklable function to picklable tables, and keeps their order."""


@dataclass(frozen=True)
class EncodedTable:
    """Encoded columns, without screening."""

    codes: Codes
    labels: pd.Index[Any]
    columns: Indices
    """Each encoded column's index in the input, or -1 for an indicator."""
    is_ordered: Mask
    """Whether each column's state codes follow a meaningful order."""
    rows: Indices | None
    """The indices of the encoded input rows, or None for all."""


def encode_tables(
    tables: Mapping[str, Table],
    options: Options,
    context: ExecutionContext,
    mapper: Mapper = map,
    *,
    drop_blank_rows: bool = True,
) -> dict[str, EncodedTable]:
    """Encode tables that have the same rows, keyed by argument name, with no screening.

    Blank columns are dropped, and so are the rows that are blank in every table.
    """
    validate_option_columns(options, *(table.labels for table in tables.values()))
    batches, rows = encode_and_validate(tables, options, context, mapper, "encode", drop_blank_rows)
    results = {}
    for argument, batch in batches.items():
        labels, codes = tables[argument].labels, batch.columns.codes
        (columns,) = np.nonzero(~batch.is_blank)
        if not len(columns):
            raise ValueError(
                f"Every value of {argument} is missing, in column(s) {format_labels(labels)}. "
                "Pass columns that have observed values."
            )
        if len(columns) < len(labels):
            labels, codes = labels[columns], codes.take(columns.tolist())
        results[argument] = EncodedTable(codes, labels, columns, batch.is_ordered[columns], rows)
    return results


def encode_and_validate(
    tables: Mapping[str, Table],
    options: Options,
    context: ExecutionContext,
    mapper: Mapper,
    purpose: Purpose,
    drop_blank_rows: bool = True,
) -> tuple[dict[str, EncodedBatch], Indices | None]:
    """Return each table's encoded columns and the rows that are not blank, or raise its errors."""

    def encode_rows(rows: Indices | None) -> dict[str, EncodedBatch]:
        return {
            argument: encode_columns(table.select_rows(rows), options, context, mapper, purpose)
            for argument, table in tables.items()
        }

    for argument, table in tables.items():
        if not len(table.labels):
            raise ValueError(
                f"No column of {argument} is left: the other arguments name all of them. "
                "Name fewer columns, or pass their values."
            )
    batches, rows = encode_rows(None), None
    n_rows = next(iter(tables.values())).n_rows
    blank_rows = intersect_rows([batch.blank_rows for batch in batches.values()])
    if drop_blank_rows and 0 < len(blank_rows) < n_rows:
        # The bin count depends on the row count, so every column is encoded again.
        rows = np.delete(np.arange(n_rows), blank_rows)
        if len(rows) < 2:
            raise ValueError(
                f"Only 1 of the {n_rows:,} rows of data is not blank. Pass a table with at least "
                "two rows that have observed values."
            )
        del batches
        batches = encode_rows(rows)
    for argument, batch in batches.items():
        check_rows(batch.signs, tables[argument].select_rows(rows), argument)
    signs = [entry for batch in batches.values() for entry in batch.signs]
    errors = [error for batch in batches.values() for error in batch.errors]
    raise_column_errors(errors + find_ambiguous_columns(signs))
    return batches, rows


def encode_columns(
    table: Table,
    options: Options,
    context: ExecutionContext,
    mapper: Mapper,
    purpose: Purpose,
    *,
    clean_cells: bool = True,
) -> EncodedBatch:
    """Encode every column. `mapper` is used only if workers can read the table themselves."""
    column_count = len(table.labels)
    check_memory(
        table.n_rows * column_count,
        f"Encoding {table.n_rows:,} rows × {column_count:,} columns",
        "Analyse a sample of the rows, or fewer columns.",
    )
    batches = table.split_into_batches(np.arange(column_count))
    subtables = map(table.select, batches) if len(batches) > 1 else [table]
    encode = partial(
        encode_batch,
        options=options,
        thread_count=context.thread_count,
        purpose=purpose,
        clean_cells=clean_cells,
    )
    parts = []
    with context.track_stage("Encoding") as report_progress:
        for part in mapper(encode, subtables) if table.is_file_backed else map(encode, subtables):
            parts.append(part)
            report_progress(len(parts) / len(batches))
    return EncodedBatch.concatenate(parts)


def validate_option_columns(options: Options, *label_groups: Iterable[Hashable]) -> None:
    """Raise ValueError if an option names a column that is in none of `label_groups`."""
    named = {
        "categorical": options.categorical or (),
        "missing_values": options.missing_values
        if isinstance(options.missing_values, dict)
        else (),
    }
    if not any(named.values()):
        return
    labels = {label: None for group in label_groups for label in group}
    for option, names in named.items():
        if unknown := [name for name in names if name not in labels]:
            raise ValueError(
                f"{option} names columns that data does not have: {format_labels(unknown)}. "
                f"Choose from {format_labels(labels)}."
            )
