"""The records of preprocessing. Their field names are part of the saved format."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any, Literal

type Labels = tuple[Hashable, ...]
type ChangeAction = Literal[
    "blank_to_missing", "code_to_missing", "merged_labels", "parsed_numbers", "parsed_dates"
]


@dataclass(frozen=True)
class Redundancy:
    """The columns that made a dropped column redundant.

    Attributes
    ----------
    column : hashable
        The dropped column.
    reason : str
        The field of `Exclusions` that lists it.
    sources : tuple
        The columns that it duplicates or is a linear combination of.
    """

    column: Hashable
    reason: str
    sources: Labels


@dataclass(frozen=True)
class Exclusions:
    """The dropped columns, in input order, under the step that dropped each.

    Attributes
    ----------
    constants : tuple
        Columns with one value, to within rounding.
    identical : tuple
        Columns equal to an earlier one in every row.
    collinear : tuple
        Columns that are a constant plus a linear combination of earlier numeric columns.
    identifiers : tuple
        Row counters, and categorical columns in which most values occur once.
    discretized_duplicates : tuple
        Columns that split the rows into the same groups as an earlier one.
    low_entropy : tuple
        Columns with no entropy, or less than `low_entropy_thresh`.
    redundancies : tuple of Redundancy
        The sources of each identical, collinear or duplicate column.
    blank : tuple
        Columns in which every value is missing.
    """

    constants: Labels
    identical: Labels
    collinear: Labels
    identifiers: Labels
    discretized_duplicates: Labels
    low_entropy: Labels
    redundancies: tuple[Redundancy, ...]
    blank: Labels = ()


EXCLUSION_REASONS = tuple(
    field.name for field in fields(Exclusions) if field.name != "redundancies"
)


@dataclass(frozen=True)
class ColumnChange:
    """One way in which a column's cells were cleaned.

    Attributes
    ----------
    column : hashable
        The column.
    action : str
        ``"blank_to_missing"`` (empty or whitespace-only text), ``"code_to_missing"`` (a value in
        `missing_values`), ``"merged_labels"`` (padding or letter case), ``"parsed_numbers"`` or
        ``"parsed_dates"``.
    count : int
        The number of cells that changed.
    """

    column: Hashable
    action: ChangeAction
    count: int


@dataclass(frozen=True)
class Fill:
    """The value that replaced a column's missing values.

    Attributes
    ----------
    column : hashable
        The column.
    value : object
        Its median, or the label of its missing category.
    count : int
        The number of cells that were filled.
    """

    column: Hashable
    value: Any
    count: int


@dataclass(frozen=True)
class Indicator:
    """A 0/1 column that marks the rows in which its numeric parents were missing.

    Attributes
    ----------
    name : str
        The indicator's label.
    parents : tuple
        The columns that are missing in exactly these rows.
    surviving_parents : tuple
        The parents that were retained.
    entropy : float
        In nats.
    filter_findings : tuple of str
        The screening steps that it fails, named as in `Exclusions`.
    protected : bool
        Whether a parent was retained, which overrides `filter_findings`.
    retained : bool
        Whether it was analysed.
    """

    name: str
    parents: Labels
    surviving_parents: Labels
    entropy: float
    filter_findings: tuple[str, ...]
    protected: bool
    retained: bool


@dataclass(frozen=True)
class PreparationInfo:
    """Everything that preprocessing did to the table.

    Attributes
    ----------
    num_bins : int
        The maximum number of states of a numeric column.
    input_rows, analyzed_rows : int
        The row counts before and after blank rows were dropped.
    numeric_missing, categorical_missing : str
        The missing-value policies.
    numeric_fills, categorical_fills : tuple of Fill
        The columns whose missing values were filled.
    indicators : tuple of Indicator
        The missingness indicators that ``"median_indicator"`` created.
    exclusions : Exclusions
        The dropped columns.
    sparse_pairs : int
        The pairs whose similarity is 0 because too few rows have both values.
    changes : tuple of ColumnChange
        How cells were cleaned, in column order.
    blank_rows : tuple of (int, int)
        The positions of the dropped rows, as half-open ranges ``(start, stop)``.
    binning : str
        ``"tie_aware"`` or ``"published"``.
    """

    num_bins: int
    input_rows: int
    analyzed_rows: int
    numeric_missing: str
    categorical_missing: str
    numeric_fills: tuple[Fill, ...]
    categorical_fills: tuple[Fill, ...]
    indicators: tuple[Indicator, ...]
    exclusions: Exclusions
    sparse_pairs: int = 0
    # These defaults describe files of format version 1, which lack the fields.
    changes: tuple[ColumnChange, ...] = ()
    blank_rows: tuple[tuple[int, int], ...] = ()
    binning: str = "published"


@dataclass(frozen=True)
class ProcessedDataStatus:
    """How the analysed table differs from the input.

    Attributes
    ----------
    requested : bool
        The value of `return_processed_data`.
    changed : bool or None
        Whether preprocessing changed anything, or None if the table was not requested.
    returned : bool
        Whether `processed_data` holds the table.
    changed_columns, added_columns, dropped_columns : tuple
        The retained columns that were cleaned or filled, the indicators, and the dropped columns.
    message : str
        A summary.
    """

    requested: bool
    changed: bool | None
    returned: bool
    changed_columns: Labels
    added_columns: Labels
    dropped_columns: Labels
    message: str
