"""The analysed table in its original units, for `return_processed_data`."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._preprocessing.batches import EncodedBatch
from entropic_scree._preprocessing.cleaning import read_clean_columns
from entropic_scree._preprocessing.filling import fill_column
from entropic_scree._preprocessing.records import ProcessedDataStatus
from entropic_scree._preprocessing.screening import ScreeningState
from entropic_scree._tables import Table


def describe_changes(
    labels: Sequence[Hashable],
    encoded: EncodedBatch,
    state: ScreeningState,
    blank_row_count: int,
    is_requested: bool,
) -> ProcessedDataStatus:
    """Summarise the changes. `labels` are those of the table's columns, then the indicators'."""
    if not is_requested:
        message = "Not requested. Pass return_processed_data=True to get the analysed table."
        return ProcessedDataStatus(False, None, False, (), (), (), message)
    column_count = len(encoded.is_categorical)
    changed = tuple(labels[column] for column in _find_changed_columns(labels, encoded, state))
    added = tuple(labels[column] for column in state.retained if column >= column_count)
    dropped = tuple(labels[column] for column in sorted(state.dropped) if column < column_count)
    is_changed = bool(changed or added or dropped or blank_row_count)
    message = "Preprocessing changed nothing, so the input is the analysed table."
    if is_changed:
        message = f"Columns changed: {len(changed)}; added: {len(added)}; dropped: {len(dropped)}."
    if blank_row_count:
        message += f" Blank rows dropped: {blank_row_count:,}."
    return ProcessedDataStatus(True, is_changed, is_changed, changed, added, dropped, message)


def build_processed_data(
    table: Table,
    encoded: EncodedBatch,
    state: ScreeningState,
    codes: Codes,
    labels: pd.Index[Any],
    options: Options,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the retained columns, whose `codes` and `labels` are given, and their indicators."""
    originals = [column for column in state.retained if column < len(table.labels)]
    changed = _find_changed_columns(table.labels.tolist(), encoded, state)
    unchanged = np.setdiff1d(originals, changed).astype(np.intp)
    frame = table.to_frame(unchanged)
    series = dict(zip(unchanged.tolist(), (values for _, values in frame.items()), strict=True))
    blocks = read_clean_columns(table, np.array(changed, np.intp), options)
    columns = (column for block in blocks for column in block.iter_columns())
    for index, column in zip(changed, columns, strict=True):
        series[index] = (fill_column(column)[0] if index in encoded.fills else column).to_series()
    for index in range(len(originals), len(codes)):
        series[state.retained[index]] = pd.Series(codes.get_column(index).astype(np.int64))
    arrays = {column: series[column].reset_index(drop=True) for column in state.retained}
    processed = pd.DataFrame(arrays).set_axis(labels, axis=1).set_axis(table.row_labels)
    indicators = processed.iloc[:, len(originals) :].copy()
    return processed, indicators if indicators.shape[1] else None


def _find_changed_columns(
    labels: Sequence[Hashable], encoded: EncodedBatch, state: ScreeningState
) -> list[int]:
    """Return the retained input columns that were cleaned or filled."""
    cleaned = {change.column for change in encoded.changes}
    return [
        column
        for column in state.retained
        if column < len(encoded.is_blank) and (column in encoded.fills or labels[column] in cleaned)
    ]
