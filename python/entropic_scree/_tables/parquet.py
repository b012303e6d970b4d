"""A Parquet file or a directory of them, read one batch of columns at a time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pandas as pd

from entropic_scree._runtime import import_extra
from entropic_scree._tables.arrow_frames import get_stored_index_names, read_arrow_frame
from entropic_scree._tables.column_block import ColumnBlock
from entropic_scree._tables.table import ALL_ROWS, Indices, Rows, Table

# How Hive, Spark and DuckDB spell a null partition key.
_NULL_KEYS = {"__HIVE_DEFAULT_PARTITION__", "NULL"}


class _ParquetFile(NamedTuple):
    path: str
    partition_keys: dict[str, str | None]
    """The column values in the names of its directories, such as "year=2024"."""


class ParquetTable(Table):
    batch_cells = 2**24
    is_file_backed = True

    def __init__(self, files: list[_ParquetFile], fields: list[Any], n_rows: int) -> None:
        super().__init__(pd.Index([field.name for field in fields]), n_rows)
        self._files = files
        self._fields = fields

    def read(self, columns: Indices, rows: Rows = ALL_ROWS) -> list[ColumnBlock]:
        import pyarrow as pa

        blocks: list[ColumnBlock] = []
        for batch in self.split_into_batches(columns):
            table = pa.concat_tables(self._read_chunks(batch, self.n_rows))
            blocks += (block[rows] for block in read_arrow_frame(table))
        return blocks

    def _select(self, columns: Indices) -> Table:
        return ParquetTable(self._files, [self._fields[column] for column in columns], self.n_rows)

    def scan(self, columns: Indices, n_rows: int) -> Iterator[list[ColumnBlock]]:
        return map(read_arrow_frame, self._read_chunks(columns, n_rows))

    def _read_chunks(self, columns: Indices, n_rows: int) -> Iterator[Any]:
        """Read on this thread only. A dataset scanner would read ahead on its own threads."""
        import pyarrow as pa

        fields = [self._fields[column] for column in columns]
        names = [field.name for field in fields]
        for path, keys in self._files:
            with _open_file(path) as file:
                for chunk in file.iter_batches(n_rows, columns=names, use_threads=False):
                    yield pa.table([_get_column(chunk, field, keys) for field in fields], names)


def open_parquet(path: Path, argument: str) -> Table:
    if not path.exists():
        raise FileNotFoundError(
            f"{argument} is interpreted as a Parquet path, but {str(path)!r} does not exist."
        )
    pa, ds = import_extra("pyarrow", "parquet"), import_extra("pyarrow.dataset", "parquet")
    root = path.resolve()
    files, schemas, n_rows = [], [], 0
    try:
        for file_path in ds.dataset(root, format="parquet", schema=pa.schema([])).files:
            with _open_file(file_path) as file:
                schemas.append(file.schema_arrow)
                n_rows += file.metadata.num_rows
            files.append(_ParquetFile(file_path, _parse_partition_keys(Path(file_path), root)))
        fields = _unify_fields(schemas)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise ValueError(
            f"{str(path)!r} is not a Parquet file, or a directory of them with matching columns. "
            f"Read any other format into a data frame first, as with pandas.read_csv. ({error})"
        ) from error
    fields += _infer_partition_fields(files, {field.name for field in fields})
    index_names = {name for schema in schemas for name in get_stored_index_names(schema)}
    return ParquetTable(files, [field for field in fields if field.name not in index_names], n_rows)


def _open_file(path: str) -> Any:
    import pyarrow.parquet as pq

    # INT96 timestamps after 2262 overflow the default unit, nanoseconds.
    return pq.ParquetFile(
        path, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
    )


def _parse_partition_keys(path: Path, root: Path) -> dict[str, str | None]:
    parts = (name.partition("=") for name in path.relative_to(root).parts[:-1])
    return {
        unquote(key): None if value in _NULL_KEYS else unquote(value)
        for key, separator, value in parts
        if separator
    }


def _unify_fields(schemas: list[Any]) -> list[Any]:
    """Find a common type for each column, since files may differ: int64 and double, say."""
    import pyarrow as pa

    if len(schemas) < 2:
        return [field for schema in schemas for field in schema]
    types_of: dict[str, dict[Any, None]] = {}
    for schema in schemas:
        for name, data_type in zip(schema.names, schema.types, strict=True):
            types_of.setdefault(name, {})[data_type] = None

    def decode_type(data_type: Any) -> Any:
        data_type = data_type.value_type if pa.types.is_dictionary(data_type) else data_type
        return pa.large_string() if data_type in (pa.string(), pa.string_view()) else data_type

    def unify_field(name: str, types: list[Any]) -> Any:
        if len(types) == 1:
            return pa.field(name, types[0])
        variants = [pa.schema({name: decode_type(data_type)}) for data_type in types]
        field = pa.unify_schemas(variants, promote_options="permissive").field(0)
        types = [data_type for data_type in types if data_type != pa.null()]
        if all(map(pa.types.is_dictionary, types)):
            is_ordered = all(data_type.ordered for data_type in types)
            return field.with_type(pa.dictionary(pa.int32(), field.type, is_ordered))
        return field

    return [unify_field(name, list(types)) for name, types in types_of.items()]


def _infer_partition_fields(files: list[_ParquetFile], stored_names: set[str]) -> list[Any]:
    """Return a categorical field for each partition key that no file stores."""
    import pyarrow as pa

    fields = []
    for name in dict.fromkeys(name for file in files for name in file.partition_keys):
        if name not in stored_names:
            values = (file.partition_keys.get(name) or "0" for file in files)
            is_integer = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values)
            value_type = pa.int64() if is_integer else pa.string()
            fields.append(pa.field(name, pa.dictionary(pa.int32(), value_type)))
    return fields


def _get_column(chunk: Any, field: Any, partition_keys: dict[str, str | None]) -> Any:
    import pyarrow as pa

    if (index := chunk.schema.get_field_index(field.name)) >= 0:
        column = chunk.column(index)
        return column if column.type == field.type else column.cast(field.type)
    if not (key := partition_keys.get(field.name)):
        return pa.nulls(chunk.num_rows, field.type)
    value_type = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return pa.repeat(pa.scalar(pa.scalar(key).cast(value_type).as_py(), field.type), chunk.num_rows)
