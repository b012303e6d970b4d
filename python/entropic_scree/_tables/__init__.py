"""Every supported container, behind one interface that reads columns as blocks."""

from entropic_scree._tables.arguments import find_column_names, resolve_columns
from entropic_scree._tables.column_block import (
    MAX_EXACT_INTEGER,
    ColumnBlock,
    Mask,
    make_categorical_block,
    make_time_block,
)
from entropic_scree._tables.objects import read_objects
from entropic_scree._tables.opening import (
    is_series,
    open_table,
    read_column,
    read_numbers,
    wrap_table,
)
from entropic_scree._tables.table import ALL_ROWS, BlockTable, Indices, Rows, Table

__all__ = [
    "ALL_ROWS",
    "MAX_EXACT_INTEGER",
    "BlockTable",
    "ColumnBlock",
    "Indices",
    "Mask",
    "Rows",
    "Table",
    "find_column_names",
    "is_series",
    "make_categorical_block",
    "make_time_block",
    "open_table",
    "read_column",
    "read_numbers",
    "read_objects",
    "resolve_columns",
    "wrap_table",
]
