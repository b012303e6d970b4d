"""Tables that may be misread: missing-value codes, totals rows, header rows, unparsed text.

Each batch of columns collects signs, and the decision is made for the whole table, because
most of these patterns are a coincidence in one column.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropic_scree._options import Options
from entropic_scree._preprocessing.cleaning import get_label
from entropic_scree._preprocessing.errors import ColumnError
from entropic_scree._preprocessing.text import (
    detect_unparsed_text,
    find_missing_texts,
    find_null_levels,
    is_plain_number,
    quote_text,
    to_stripped_text,
)
from entropic_scree._tables import BlockTable, ColumnBlock, Indices, Mask, Table
from entropic_scree._validation import format_labels

# 99, 98, 97, 88, 77 and their longer forms, their negatives, and -9, -8, -7.
_CODE_MAGNITUDES = [
    *(10**digits - offset for digits in range(2, 11) for offset in (1, 2, 3)),
    *(int(digit * length) for digit in "78" for length in range(2, 8)),
    *(99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99),
]
_CONVENTIONAL_CODES = np.sort([-9, -8, -7, *_CODE_MAGNITUDES, *np.negative(_CODE_MAGNITUDES)])
# A value is far outside the others if it is this many times their largest magnitude. Real
# two-digit values, such as ages and percentages, need the larger ratio.
_MIN_CODE_RATIO, _MIN_TWO_DIGIT_CODE_RATIO = 2, 3
# Bipolar rating scales rarely extend below this.
_MIN_SCALE_VALUE = -3
# Extremes within this fraction of a code measure how often an extreme equals it by chance.
_CODE_NEIGHBOURHOOD = 0.1
# These rows rule out most columns whose extreme is a code by chance.
_HEAD_ROWS = 64

# The columns of each batch that are tested for a totals row, and the share that must have one.
_MAX_TOTALS_COLUMNS, _MIN_TOTALS_FRACTION = 32, 1 / 3
# A table may start or end with this many summary rows, such as a total and a mean.
_MAX_SUMMARY_ROWS = 4
# Values of both signs often sum to one of themselves by chance, but rarely to this multiple of
# the largest.
_MIN_TOTAL_RATIO = 2
# In a shorter or sparser column, a value may equal the sum of the others by chance.
_MIN_TOTALS_TERMS = 8

_MAX_HEADER_ROWS = 3
# Above text answers, a header cell is recognised only as a level that occurs once.
_MIN_ROWS_PER_ANSWER = 10
_MIN_TEXT_ANSWER_COLUMNS = 3


class _CodeOccurrence(NamedTuple):
    column: Hashable
    code: float
    cell_count: int
    detail: str


class _TextCell(NamedTuple):
    column: Hashable
    text: str
    is_conclusive: bool
    """Whether the column's other cells are numbers."""


@dataclass
class AmbiguitySigns:
    """What one batch of columns suggests about its table."""

    text_errors: list[ColumnError] = field(default_factory=list)
    null_level_errors: list[ColumnError] = field(default_factory=list)
    """These count only if there are several."""
    text_column_count: int = 0
    text_cells: list[tuple[int, _TextCell]] = field(default_factory=list)
    """Cells that may belong to a header row, each with its row index."""
    codes: list[_CodeOccurrence] = field(default_factory=list)
    extremes: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    totals_row: tuple[int, list[Hashable]] | None = None
    """The index of a row that is the sum of the others, and columns in which it is."""


def collect_ambiguity_signs(
    table: BlockTable, is_number: Mask, ranges: NDArray[np.float64], options: Options
) -> AmbiguitySigns:
    """Inspect a cleaned batch. `ranges` holds each column's minimum and maximum."""
    signs = AmbiguitySigns()
    for index, column in table.iter_blocks("text"):
        _inspect_text(column, get_label(table.labels, index), options, signs)
    is_varying = is_number & (ranges[:, 0] < ranges[:, 1]) & np.isfinite(ranges).all(axis=1)
    (columns,) = np.nonzero(is_varying)
    signs.totals_row = _find_totals_row(table, columns, ranges)
    if isinstance(options.missing_values, dict):
        labels = table.labels[columns]
        columns = columns[[options.get_missing_codes(label) is None for label in labels]]
    elif options.missing_values is not None:
        return signs
    signs.extremes = ranges[columns].ravel()
    signs.codes = [*_find_codes(table, columns, ranges[columns])]
    return signs


def check_rows(signs: Sequence[AmbiguitySigns], table: Table, argument: str) -> None:
    """Raise ValueError if `table` has a header row or a totals row among its observations."""

    def describe_row(row: int) -> str:
        return f"The row labelled {get_label(table.row_labels, row)!r} of {argument}"

    cells_of_row: dict[int, list[_TextCell]] = defaultdict(list)
    for batch in signs:
        for row, cell in batch.text_cells:
            cells_of_row[row].append(cell)
    text_column_count = sum(batch.text_column_count for batch in signs)
    for row, cells in sorted(cells_of_row.items()):
        is_text_header = len(cells) >= max(_MIN_TEXT_ANSWER_COLUMNS, 0.8 * text_column_count)
        if is_text_header or sum(cell.is_conclusive for cell in cells) >= 2:
            raise ValueError(
                f"{describe_row(row)} looks like a header, not an observation: it has text such "
                f"as {quote_text(cells[0].text)} in columns "
                f"{format_labels(cell.column for cell in cells)}. Drop the row, for example with "
                "skiprows of pandas.read_csv, or name the columns in categorical=[...]."
            )

    for row, labels in (batch.totals_row for batch in signs if batch.totals_row):
        raise ValueError(
            f"{describe_row(row)} looks like a totals row, not an observation: it is the sum of "
            f"the other rows in columns such as {format_labels(labels[:5])}. Drop the row."
        )


def find_ambiguous_columns(signs: Sequence[AmbiguitySigns]) -> list[ColumnError]:
    """Return the errors for unparsed text and for undeclared missing-value codes."""
    errors = [error for batch in signs for error in batch.text_errors]
    null_level_errors = [error for batch in signs for error in batch.null_level_errors]
    if len(null_level_errors) >= 2:
        errors += null_level_errors
    occurrences = [occurrence for batch in signs for occurrence in batch.codes]
    if len(occurrences) < 2:
        return errors
    extremes = np.concatenate([batch.extremes for batch in signs])
    extremes = extremes[~_is_code(extremes) & (extremes == np.rint(extremes))]
    cell_counts: Counter[float] = Counter()
    for occurrence in occurrences:
        cell_counts[occurrence.code] += occurrence.cell_count
    # Among thousands of skewed count columns, a few have a maximum of exactly 99.
    significant_codes = {
        code
        for code, count in cell_counts.items()
        if count > np.count_nonzero(np.abs(extremes - code) <= _CODE_NEIGHBOURHOOD * abs(code))
        and (count > 1 or abs(code) > 100)
    }
    details = {
        entry.column: entry.detail for entry in occurrences if entry.code in significant_codes
    }
    if len(details) >= 2:
        errors += [ColumnError(label, "missing_code", detail) for label, detail in details.items()]
    return errors


def _inspect_text(
    column: ColumnBlock, label: Hashable, options: Options, signs: AmbiguitySigns
) -> None:
    assert column.levels is not None
    texts = list(map(to_stripped_text, column.levels.tolist()))
    missing_texts = find_missing_texts(texts)
    may_be_level = options.rank_rule == "published" or options.get_missing_codes(label) == ()
    if missing_texts and not may_be_level:
        error = ColumnError(label, "missing_text", format_labels(missing_texts))
        signs.text_errors.append(error)
        return
    if unparsed := detect_unparsed_text(texts, options.compute_bin_count(len(column.values))):
        signs.text_errors.append(ColumnError(label, *unparsed))
    if missing_texts:
        return
    is_undeclared = not may_be_level and options.get_missing_codes(label) is None
    if is_undeclared and (null_levels := find_null_levels(texts)):
        error = ColumnError(label, "missing_text", format_labels(null_levels))
        signs.null_level_errors.append(error)
    _find_header_cells(column, texts, label, signs)


def _find_header_cells(
    column: ColumnBlock, texts: list[str], label: Hashable, signs: AmbiguitySigns
) -> None:
    """Record the few words in a column of numbers, or a first row that holds no usual answer."""
    indices = column.get_level_indices()
    row_counts = np.bincount(indices + 1, minlength=len(texts) + 1)[1:]
    word_levels = (level for level, text in enumerate(texts) if not is_plain_number(text))
    levels = list(islice(word_levels, _MAX_HEADER_ROWS + 1))
    is_numeric = len(levels) <= _MAX_HEADER_ROWS and 2 * row_counts[levels].sum() < row_counts.sum()
    name = to_stripped_text(label)
    rows: dict[int, bool] = {}
    if is_numeric and row_counts[levels].sum() <= _MAX_HEADER_ROWS:
        rows = dict.fromkeys(np.flatnonzero(np.isin(indices, levels)).tolist(), True)
    elif name in texts and len(texts) > 2:
        # Concatenated files repeat their header. A checkbox column holds its name and little else.
        rows = {int((indices == texts.index(name)).argmax()): bool(is_numeric)}
    elif _MIN_ROWS_PER_ANSWER * len(texts) <= row_counts.sum():
        head = indices[:_MAX_HEADER_ROWS]
        rows = dict.fromkeys(np.flatnonzero((head >= 0) & (row_counts[head] == 1)).tolist(), False)
    else:
        return
    signs.text_column_count += 1
    signs.text_cells += [
        (row, _TextCell(label, texts[indices[row]], is_conclusive))
        for row, is_conclusive in rows.items()
    ]


def _is_code(values: NDArray[np.float64]) -> Mask:
    """Match the conventional codes, allowing for fractional ones that were stored as float32."""
    upper = _CONVENTIONAL_CODES.searchsorted(values - 1e-3).clip(max=len(_CONVENTIONAL_CODES) - 1)
    nearest = _CONVENTIONAL_CODES[upper]
    is_code: Mask = (values == nearest) | (values == nearest.astype(np.float32))
    return is_code


def _is_far(codes: NDArray[np.float64], others: NDArray[np.float64]) -> Mask:
    """Test whether each column's code lies far outside its `others`, which may hold NaN."""
    ratios = np.where((codes > 0) & (codes < 100), _MIN_TWO_DIGIT_CODE_RATIO, _MIN_CODE_RATIO)
    is_near = np.where(codes > 0, np.abs(others), -others) >= np.abs(codes) / ratios
    is_far: Mask = ~is_near.any(axis=0)
    return is_far


def _is_tail_value(code: float, others: NDArray[np.float64], count: int) -> bool:
    """Test whether -9, -8 or -7 may be the tail of signed integers, not a code beside a scale."""
    if not (-10 < code < 0 and others.min() < 0 and (others == np.rint(others)).all()):
        return False
    return bool(count < 2 or others.min() < _MIN_SCALE_VALUE)


def _find_codes(
    table: BlockTable, columns: Indices, ranges: NDArray[np.float64]
) -> Iterator[_CodeOccurrence]:
    is_code = _is_code(ranges)
    if not is_code.any():
        return
    is_code &= ranges * [-1, 1] > 0
    for side in (0, 1):
        candidates, codes = columns[is_code[:, side]], ranges[is_code[:, side], side]
        if not len(candidates):
            continue
        blocks = table.read(candidates, slice(0, _HEAD_ROWS))
        head = np.hstack([block.to_floats() for block in blocks])
        is_possible = _is_far(codes, np.where(_is_code(head), np.nan, head))
        for index, code in zip(candidates[is_possible].tolist(), codes[is_possible], strict=True):
            values, counts = np.unique_counts(table.get_column(index).to_floats())
            is_far_code = _is_code(values) & (values * code > 0)
            others = values[~_is_code(values) & ~np.isnan(values)]
            if len(others) < 2 or _is_tail_value(code, others, counts[values == code].sum()):
                continue
            if _is_far(code, others):
                is_far_code &= (values < others.min()) | (values > others.max())
                texts = [
                    f"{value:.6g}" if value % 1 else f"{value:.0f}" for value in values[is_far_code]
                ]
                count = int(counts[is_far_code].sum())
                detail = f"{', '.join(texts)} in {count:,} row(s)"
                yield _CodeOccurrence(get_label(table.labels, index), code, count, detail)


def _find_totals_row(
    table: BlockTable, columns: Indices, ranges: NDArray[np.float64]
) -> tuple[int, list[Hashable]] | None:
    """Return a row that is the sum of the others, with the columns that show it."""
    if table.n_rows <= _MIN_TOTALS_TERMS or len(columns) < 2:
        return None
    columns = columns[:: math.ceil(len(columns) / _MAX_TOTALS_COLUMNS)]
    end_rows = np.arange(-_MAX_SUMMARY_ROWS, _MAX_SUMMARY_ROWS) % table.n_rows
    # Sorting by name moves a total to any row, so the row of the largest value is tested too.
    probe, side = divmod(int(np.abs(ranges[columns]).argmax()), 2)
    (probe_block,) = table.read(columns[probe : probe + 1])
    rows = np.union1d(end_rows, (probe_block.values == ranges[columns[probe], side]).argmax())
    values = np.hstack([block.to_floats() for block in table.read(columns, rows)])
    # In most columns a total is the only occurrence of the minimum or the maximum. That rules out
    # nearly every row without summing a column.
    is_extreme = values == ranges[columns].T[:, None]
    is_candidate = (is_extreme & (is_extreme.sum(axis=1, keepdims=True) == 1)).any(axis=0)
    is_observed = ~np.isnan(values)
    min_counts = _MIN_TOTALS_FRACTION * np.maximum(1, is_observed.sum(axis=1))
    for index in np.flatnonzero(is_candidate.sum(axis=1) >= min_counts).tolist():
        observed, row = columns[is_observed[index]], int(rows[index])
        ratios = np.array([_measure_total(table.get_column(column), row) for column in observed])
        dominant_count = np.count_nonzero(ratios >= _MIN_TOTAL_RATIO)
        is_unanimous = len(observed) >= 2 and ratios.all()
        if dominant_count >= (1 if is_unanimous else max(2, min_counts[index])):
            return row, table.labels[observed[ratios > 0]].tolist()
    return None


def _measure_total(column: ColumnBlock, row: int) -> float:
    """Return a cell's ratio to its largest term if it is a sum, and otherwise 0.

    The terms are all other rows, or those above or below it without adjacent summary rows.
    """
    values = np.nan_to_num(column.to_floats()[:, 0])
    total = values[row]
    terms = values[:row] if 2 * row > len(values) else values[:row:-1]
    if _MAX_SUMMARY_ROWS <= row < len(values) - _MAX_SUMMARY_ROWS:
        terms = np.delete(values, row)
    if np.count_nonzero(terms) < _MIN_TOTALS_TERMS or not total:
        return 0.0
    with np.errstate(all="ignore"):
        sums = terms.sum() - np.cumsum([0, *terms[:-_MAX_SUMMARY_ROWS:-1]])
        # A total may have been rounded to three digits or an integer, or summed in float32.
        tolerance = min(0.005 * abs(total), 0.5) + 1e-5 * abs(total)
        is_sum = (np.abs(sums - total) <= tolerance).any()
        # Rounding to integers may have reduced the largest term by a large fraction.
        max_term = np.abs(terms).max() + (terms == np.rint(terms)).all()
        return float(abs(total) / max_term) if is_sum else 0.0
