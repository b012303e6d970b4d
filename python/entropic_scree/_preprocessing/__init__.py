"""From a table to cleaned, encoded and screened columns, with a record of each change."""

from entropic_scree._preprocessing.batches import find_identifiers
from entropic_scree._preprocessing.cleaning import (
    ColumnType,
    infer_column_type,
    read_clean_columns,
)
from entropic_scree._preprocessing.encoding import EncodedTable, Mapper, encode_tables
from entropic_scree._preprocessing.pipeline import (
    LARGE_TABLE_CELLS,
    PreprocessedTable,
    preprocess_table,
)
from entropic_scree._preprocessing.records import (
    ColumnChange,
    Exclusions,
    Fill,
    Indicator,
    PreparationInfo,
    ProcessedDataStatus,
    Redundancy,
)
from entropic_scree._preprocessing.reencoding import compare_similarities, encode_analyzed_table
from entropic_scree._preprocessing.screening import compute_partition_keys

__all__ = [
    "LARGE_TABLE_CELLS",
    "ColumnChange",
    "ColumnType",
    "EncodedTable",
    "Exclusions",
    "Fill",
    "Indicator",
    "Mapper",
    "PreparationInfo",
    "PreprocessedTable",
    "ProcessedDataStatus",
    "Redundancy",
    "compare_similarities",
    "compute_partition_keys",
    "encode_analyzed_table",
    "encode_tables",
    "find_identifiers",
    "infer_column_type",
    "preprocess_table",
    "read_clean_columns",
]
