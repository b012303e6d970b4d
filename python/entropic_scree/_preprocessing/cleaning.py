"""Cell-level cleaning: missing-value codes, blank text, label variants and text conversion."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._options import MissingCodes, Options
from entropic_scree._preprocessing.errors import ColumnError, raise_column_errors
from entropic_scree._preprocessing.records import ChangeAction, ColumnChange
from entropic_scree._preprocessing.text import (
    is_plain_number,
    normalize_label,
    parse_texts,
    quote_text,
    to_stripped_text,
)
from entropic_scree._tables import (
    ALL_ROWS,
    ColumnBlock,
    Indices,
    Rows,
    Table,
    make_categorical_block,
)

type _ChangeCounts = dict[ChangeAction, int]


@dataclass(frozen=True)
class ColumnType:
    """How a fitted column was interpreted, so that new rows are interpreted in the same way."""

    kind: Literal["number", "datetime", "duration", "category"]
    levels: tuple[Any, ...] = ()
    """The categories, in the order of their codes."""


def infer_column_type(block: ColumnBlock) -> ColumnType:
    """Return the type of every column of a block from `read_clean_columns`."""
    if block.is_categorical:
        return ColumnType("category", () if block.levels is None else tuple(block.levels.tolist()))
    if block.time_type is None:
        return ColumnType("number")
    return ColumnType("duration" if block.time_type.kind == "m" else "datetime")


def read_clean_columns(
    table: Table, columns: Indices, options: Options, types: Sequence[ColumnType] | None = None
) -> Iterator[ColumnBlock]:
    """Read and clean columns, in order. Each categorical block has `levels`.

    With `types`, one for each column, the values of a categorical block index the fitted levels,
    an unseen level is missing, and a value that does not fit a numeric type raises ValueError.
    """
    start = 0
    for batch in table.split_into_batches(columns):
        blocks, labels = table.read(batch), table.labels[batch]
        if types is None:
            blocks = clean_blocks(blocks, labels, options, get_min_parsed_levels(table, options))[0]
            for block in blocks:
                if block.kind == "category" and block.levels is None:
                    yield from (column.to_categories() for column in block.iter_columns())
                else:
                    yield block
        else:
            yield from _cast_blocks(blocks, labels, options, types[start : start + len(batch)])
        start += len(batch)


class CleanTable(Table):
    """A view that cleans each read. Any subset of rows of a numeric column is read as numeric."""

    def __init__(self, table: Table, options: Options) -> None:
        super().__init__(table.labels, table.n_rows)
        self.batch_cells = table.batch_cells
        self._table = table
        self._options = options

    def read(self, columns: Indices, rows: Rows = ALL_ROWS) -> list[ColumnBlock]:
        return self._clean(self._table.read(columns, rows), columns)

    def scan(self, columns: Indices, n_rows: int) -> Iterator[list[ColumnBlock]]:
        return (self._clean(blocks, columns) for blocks in self._table.scan(columns, n_rows))

    def _select(self, columns: Indices) -> Table:
        return CleanTable(self._table.select(columns), self._options)

    def _clean(self, blocks: list[ColumnBlock], columns: Indices) -> list[ColumnBlock]:
        return clean_blocks(blocks, self.labels[columns], self._options, 0)[0]


def get_min_parsed_levels(table: Table, options: Options) -> int:
    """Return the fewest distinct values for which a text column is parsed.

    The R package treats text such as "1", "2", "3" as categorical, and so does the published rule.
    """
    return options.compute_bin_count(table.n_rows) + 1 if options.rank_rule == "published" else 0


def clean_blocks(
    blocks: list[ColumnBlock],
    labels: pd.Index[Any],
    options: Options,
    min_parsed_levels: int,
    *,
    clean_cells: bool = True,
) -> tuple[list[ColumnBlock], list[ColumnChange]]:
    """Apply `categorical` and, if `clean_cells`, clean the cells. The input is not modified."""
    cleaned, changes, start = [], [], 0
    for block, codes in _apply_column_options(blocks, labels, options):
        counts: Iterable[_ChangeCounts] = ()
        if clean_cells and _has_labels(block):
            block, column_counts = _clean_labels(block, codes, min_parsed_levels)
            counts = [column_counts]
        elif clean_cells and codes:
            block, code_counts = _mask_codes(block, codes)
            counts = ({"code_to_missing": count} for count in code_counts)
        for index, column_counts in enumerate(counts, start):
            changes += [
                ColumnChange(get_label(labels, index), action, count)
                for action, count in column_counts.items()
                if count
            ]
        cleaned.append(block)
        start += block.width
    return cleaned, changes


def get_label(labels: pd.Index[Any], index: int) -> Hashable:
    """Return a label as a Python object, not a NumPy scalar."""
    label: Hashable = labels[index : index + 1].tolist()[0]
    return label


def _apply_column_options(
    blocks: list[ColumnBlock], labels: pd.Index[Any], options: Options
) -> Iterator[tuple[ColumnBlock, MissingCodes]]:
    """Split blocks where the options differ, and yield each with its missing-value codes."""
    declared = set(options.categorical or ())
    if not declared and not isinstance(options.missing_values, dict):
        codes = options.get_missing_codes(None) or ()
        yield from ((block, codes) for block in blocks)
        return
    settings = ((label in declared, options.get_missing_codes(label) or ()) for label in labels)
    for block in blocks:
        start = 0
        for (is_declared, codes), run in groupby(next(settings) for _ in range(block.width)):
            part = block[:, start : (start := start + len(list(run)))]
            if is_declared and part.has_declared_order:
                part = make_categorical_block(part.get_level_indices(), part.levels, "category")
            elif is_declared and part.kind != "unsupported":
                part = replace(part, kind="category")
            yield part, codes


def _has_labels(block: ColumnBlock) -> bool:
    """Return whether a block is one column of text or categories other than booleans."""
    return block.is_categorical and block.levels is not None and block.levels.dtype != np.bool_


def _get_numeric_codes(codes: MissingCodes) -> list[Any]:
    numbers = [code for code in codes if not isinstance(code, str)]
    texts = [code.strip() for code in codes if isinstance(code, str)]
    return numbers + [float(text) for text in texts if is_plain_number(text)]


def _mask_codes(block: ColumnBlock, codes: MissingCodes) -> tuple[ColumnBlock, list[int]]:
    """Mask the numbers that are in `codes`, and count them in each column."""
    is_numeric = block.kind == "number" or block.levels is None
    if not is_numeric or block.time_type is not None or block.kind == "unsupported":
        return block, []
    values = block.values if block.levels is None else block.levels.to_numpy()[block.values]
    is_code = np.zeros_like(values, np.bool_)
    with np.errstate(over="ignore"):
        for code in _get_numeric_codes(codes):
            is_code |= values == code
    if block.mask is not None:
        is_code &= ~block.mask
    if not is_code.any():
        return block, []
    mask = is_code if block.mask is None else is_code | block.mask
    return replace(block, mask=mask), np.count_nonzero(is_code, axis=0).tolist()


def _clean_labels(
    block: ColumnBlock, codes: MissingCodes, min_parsed_levels: int
) -> tuple[ColumnBlock, _ChangeCounts]:
    """Clean one column that has levels. Only text is parsed or merged, not declared categories."""
    assert block.levels is not None
    indices, levels = block.get_level_indices(), block.levels.tolist()
    texts = list(map(to_stripped_text, levels))
    row_counts = np.bincount(indices + 1, minlength=len(levels) + 1)[1:]
    is_blank = np.array([not text for text in texts], np.bool_)
    is_code = _match_codes(texts, codes) & ~is_blank
    counts: _ChangeCounts = {
        "blank_to_missing": int(row_counts[is_blank].sum()),
        "code_to_missing": int(row_counts[is_code].sum()),
    }
    (kept,) = np.nonzero((row_counts > 0) & ~is_blank & ~is_code)
    if not len(kept):
        return ColumnBlock(np.full((len(indices), 1), np.nan)), counts
    # The last entry maps a missing value's index, -1, to itself.
    new_index = np.full(len(levels) + 1, -1)
    new_index[kept] = np.arange(len(kept))
    new_levels: Any = block.levels if len(kept) == len(levels) else block.levels[kept]

    if block.kind == "text":
        texts = [texts[index] for index in kept.tolist()]
        if len(kept) >= min_parsed_levels and (parsed := parse_texts(texts)) is not None:
            is_date = parsed.time_type is not None
            counts["parsed_dates" if is_date else "parsed_numbers"] = int(row_counts[kept].sum())
            return _take_rows(parsed, new_index[indices]), counts
        if merged := _merge_variants(texts, row_counts[kept]):
            new_index[kept], new_levels = merged
            is_changed = [levels[index] != new_levels[new_index[index]] for index in kept.tolist()]
            counts["merged_labels"] = int(row_counts[kept][is_changed].sum())

    if new_levels is not block.levels:
        block = make_categorical_block(
            new_index[indices], new_levels, block.kind, is_ordered=block.has_declared_order
        )
    return block, counts


def _match_codes(texts: list[str], codes: MissingCodes) -> NDArray[np.bool_]:
    if not codes:
        return np.zeros(len(texts), np.bool_)
    text_codes = {code.strip() for code in codes if isinstance(code, str)}
    numbers = set(_get_numeric_codes(codes))
    return np.array(
        [
            text in text_codes or (is_plain_number(text) and float(text) in numbers)
            for text in texts
        ],
        np.bool_,
    )


def _take_rows(block: ColumnBlock, rows: Indices) -> ColumnBlock:
    """Return these rows of one column, with a missing value for the index -1."""
    result, is_missing = block[rows], (rows < 0)[:, None]
    if is_missing.any():
        result.mask = is_missing if result.mask is None else is_missing | result.mask
    return result


def _merge_variants(texts: list[str], row_counts: Indices) -> tuple[list[int], list[str]] | None:
    """Return each text's new index, and the new levels: the most frequent variant of each."""
    keys = list(map(normalize_label, texts))
    key_count = len(set(keys))
    if key_count == 1:  # Letter case is all that distinguishes genotypes such as AA, Aa and aa.
        keys, key_count = texts, len(set(texts))
    if key_count == len(texts):
        return None
    level_of_key: dict[str, str] = {}
    for index in np.argsort(-row_counts, kind="stable").tolist():
        level_of_key.setdefault(keys[index], texts[index])
    index_of_key = {key: index for index, key in enumerate(level_of_key)}
    return [index_of_key[key] for key in keys], list(level_of_key.values())


def _cast_blocks(
    blocks: list[ColumnBlock], labels: pd.Index[Any], options: Options, types: Sequence[ColumnType]
) -> list[ColumnBlock]:
    """Clean blocks of new rows, and convert each column to its fitted type."""
    results, errors, start = [], [], 0
    for block, codes in _apply_column_options(blocks, labels, options):
        offset = 0
        for column_type, run in groupby(types[start : start + block.width]):
            part = block[:, offset : (offset := offset + len(list(run)))]
            if not part.is_categorical and infer_column_type(part) == column_type:
                results.append(_mask_codes(part, codes)[0] if codes else part)
                continue
            for index, column in enumerate(part.iter_columns(), start + offset - part.width):
                label = get_label(labels, index)
                if column.kind == "unsupported":
                    errors.append(ColumnError(label, "unsupported", column.description))
                elif isinstance(result := _cast_column(column, codes, column_type), str):
                    errors.append(ColumnError(label, "wrong_type", result))
                else:
                    results.append(result)
        start += block.width
    raise_column_errors(errors)
    return results


def _cast_column(
    column: ColumnBlock, codes: MissingCodes, column_type: ColumnType
) -> ColumnBlock | str:
    """Return the converted column, or a description of a value that cannot be converted."""
    kind: Literal["category", "text"] = "category" if column_type.kind == "category" else "text"
    column = _clean_labels(replace(column.to_categories(), kind=kind), codes, 0)[0]
    if column_type.kind == "category":
        return _match_levels(column, column_type.levels)
    if column.compute_missing_mask().all() or infer_column_type(column) == column_type:
        return column
    texts = [to_stripped_text(value) for value in column.to_series().dropna().unique()]
    example = next((text for text in texts if parse_texts([text]) is None), texts[0])
    return f"expected a {column_type.kind}, not {quote_text(example)}"


def _match_levels(column: ColumnBlock, fitted_levels: tuple[Any, ...]) -> ColumnBlock:
    """Index the fitted levels: by value, else by stripped text, else regardless of letter case."""

    def make_loose_key(level: Any) -> Hashable:
        text = to_stripped_text(level)
        return float(text) if is_plain_number(text) else normalize_label(text)

    indices = np.full(len(column.values), -1)
    if column.levels is not None:
        levels, matches = column.levels.tolist(), np.full(len(column.levels) + 1, -1)
        for make_key in (lambda level: level, to_stripped_text, make_loose_key):
            index_of_key: dict[Hashable, int] = {}
            for index, key in enumerate(map(make_key, fitted_levels)):
                index_of_key[key] = -1 if key in index_of_key else index
            for index in np.flatnonzero(matches[:-1] < 0).tolist():
                matches[index] = index_of_key.get(make_key(levels[index]), -1)
        indices = matches[column.get_level_indices()]
    mask = (indices < 0)[:, None]
    fitted = pd.Index(fitted_levels, tupleize_cols=False)
    return ColumnBlock(indices.clip(0)[:, None], mask if mask.any() else None, "category", fitted)
