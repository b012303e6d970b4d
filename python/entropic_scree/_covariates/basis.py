"""The mapping from covariate values to a numeric design matrix, which also applies to new rows."""

import itertools
import math
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._options import Options
from entropic_scree._preprocessing import ColumnType, infer_column_type, read_clean_columns
from entropic_scree._tables import ColumnBlock, Indices, Table
from entropic_scree._validation import format_labels

# A categorical covariate with more levels is an identifier, and gets no design columns.
_MAX_LEVELS = 32
# So is one with more than `_MIN_IDENTIFIER_LEVELS` levels and fewer rows than this in each.
_MIN_ROWS_PER_LEVEL = 20
_MIN_IDENTIFIER_LEVELS = 8
# Splines and interactions stay within these limits on the design's width.
_MAX_WIDTH = 96
_MIN_ROWS_PER_DESIGN_COLUMN = 10
_MAX_KNOTS = 24
# Knots are equally spaced in normal scores up to this value, so the tails get their share.
_MAX_KNOT_SCORE = 2.5


@dataclass(frozen=True)
class CovariateTerm:
    """One covariate's columns of the design: indicators of its levels, or a B-spline basis."""

    name: Hashable
    column_type: ColumnType
    knots: tuple[float, ...]
    """Increasing, from the minimum to the maximum. Empty for a categorical covariate."""
    degree: int
    has_missing: bool

    def compute_columns(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the main-effect columns, and the columns from which interactions are formed."""
        from scipy.interpolate import BSpline

        missing_mask = np.isnan(values)
        if missing_mask.any() and not self.has_missing:
            raise ValueError(
                f"Covariate {self.name!r} has a missing value or a new level in "
                f"{missing_mask.sum():,} row(s), but had none when it was fitted. Drop these rows."
            )
        if len(self.knots) < 2:
            is_level = values[:, None] == np.arange(1, len(self.column_type.levels))
            main = linear = is_level.astype(np.float64)
        else:
            clipped = np.clip(np.nan_to_num(values), self.knots[0], self.knots[-1])
            padded_knots = np.pad(self.knots, self.degree, "edge")
            main = BSpline.design_matrix(clipped, padded_knots, self.degree).toarray()[:, 1:]
            linear = main
            if self.degree > 1:
                grid = np.linspace(-1, 1, len(self.knots))
                linear = np.interp(clipped[:, None], self.knots, grid)
        observed = 1.0 - missing_mask[:, None]
        indicator = [missing_mask] if self.has_missing else []
        return np.column_stack([main * observed, *indicator]), linear * observed


@dataclass(frozen=True)
class CovariateBasis:
    """Functions of the covariates. It holds the names of identifiers, but none of their values."""

    terms: tuple[CovariateTerm, ...]
    identifiers: tuple[Hashable, ...]
    has_interactions: bool

    @property
    def names(self) -> tuple[Hashable, ...]:
        return (*(term.name for term in self.terms), *self.identifiers)

    def compute_design(self, covariates: Table, options: Options) -> FloatArray:
        """Return a constant, main effects and pairwise interactions. The rank can be deficient."""
        mains, linears = [np.ones((covariates.n_rows, 1))], []
        for term in self.terms:
            block = _read_covariate(covariates, term.name, options, term.column_type)
            main, linear = term.compute_columns(block.to_floats()[:, 0])
            mains.append(main)
            linears.append(linear)
        pairs = itertools.combinations(linears if self.has_interactions else [], 2)
        products = [left * column[:, None] for left, right in pairs for column in right.T]
        return np.hstack(mains + products)

    def compute_level_indices(self, covariates: Table, options: Options) -> list[Indices]:
        """Return each identifier's level index for each row. Missing values form one level."""
        return [
            index_levels(_read_covariate(covariates, name, options)) for name in self.identifiers
        ]


def fit_covariate_basis(
    covariates: Table, options: Options, identifiers: Collection[Hashable] = ()
) -> CovariateBasis:
    """`identifiers` names numeric covariates whose values are only labels."""
    row_count = covariates.n_rows
    blocks = dict(read_covariates(covariates, options))
    identifier_names = tuple(
        name for name, block in blocks.items() if name in identifiers or _is_identifier(name, block)
    )
    blocks = {name: block for name, block in blocks.items() if name not in identifier_names}
    max_width = min(_MAX_WIDTH, row_count // _MIN_ROWS_PER_DESIGN_COLUMN)
    numeric_count = sum(not block.is_categorical for block in blocks.values())
    # Two thirds of the width go to splines, which leaves capacity for interactions.
    spline_width = min(2 * max_width // (3 * max(numeric_count, 1)), math.isqrt(row_count) // 2)
    terms = tuple(_fit_term(name, block, spline_width) for name, block in blocks.items())
    linear_widths = [
        1 if term.degree > 1 else max(len(term.knots or term.column_type.levels) - 1, 0)
        for term in terms
    ]
    interaction_width = sum(map(math.prod, itertools.combinations(linear_widths, 2)))
    return CovariateBasis(terms, identifier_names, interaction_width <= max_width // 2)


def read_covariates(covariates: Table, options: Options) -> Iterator[tuple[Hashable, ColumnBlock]]:
    return ((name, _read_covariate(covariates, name, options)) for name in covariates.labels)


def find_usable_rows(covariates: Table, options: Options) -> Indices:
    """Return the rows to analyse, following the missing-value policy of each covariate's type.

    The effect of an unknown value cannot be removed, so "pairwise" skips its row.
    """
    is_usable = np.ones(covariates.n_rows, bool)
    for name, block in read_covariates(covariates, options):
        option = "categorical_missing" if block.is_categorical else "numeric_missing"
        policy, missing_mask = getattr(options, option), block.compute_missing_mask()[:, 0]
        if policy == "error" and missing_mask.any():
            raise ValueError(
                f"Covariate {name!r} has {missing_mask.sum():,} missing value(s), and "
                f'{option}="error". Fill them in, or use "pairwise" to skip their rows.'
            )
        if policy == "pairwise":
            is_usable &= ~missing_mask
    if is_usable.sum() < max(covariates.n_rows // 10, 2):
        raise ValueError(
            f"Only {is_usable.sum():,} of {covariates.n_rows:,} rows have a value of every one of "
            f"the covariates {format_labels(covariates.labels)}. Fill in or drop the sparse ones."
        )
    return np.flatnonzero(is_usable)


def index_levels(block: ColumnBlock) -> Indices:
    return pd.factorize(block.to_series(), use_na_sentinel=False)[0]


def _read_covariate(
    covariates: Table, name: Hashable, options: Options, column_type: ColumnType | None = None
) -> ColumnBlock:
    labels = covariates.labels.tolist()
    if name not in labels:
        raise ValueError(f"covariates has no column {name!r}; it has {format_labels(labels)}.")
    types = None if column_type is None else [column_type]
    (block,) = read_clean_columns(covariates, np.array([labels.index(name)]), options, types)
    if block.kind == "unsupported":
        raise TypeError(f"Covariate {name!r} holds {block.description}, not numbers or categories.")
    if np.isinf(block.values).any():
        raise ValueError(f"Covariate {name!r} has infinite values. Replace them with NaN.")
    return block


def _is_identifier(name: Hashable, block: ColumnBlock) -> bool:
    if not block.is_categorical:
        return False
    level_count, row_count = index_levels(block).max() + 1, len(block.values)
    if row_count - level_count < max(row_count // 10, 2):
        raise ValueError(
            f"Covariate {name!r} has {level_count:,} levels in {row_count:,} rows, so it explains "
            "almost every value. Use an identifier that repeats, or convert the column to numbers."
        )
    return bool(level_count > _get_max_levels(row_count))


def _get_max_levels(row_count: int) -> int:
    return min(max(row_count // _MIN_ROWS_PER_LEVEL, _MIN_IDENTIFIER_LEVELS), _MAX_LEVELS)


def _fit_term(name: Hashable, block: ColumnBlock, spline_width: int) -> CovariateTerm:
    from scipy.special import ndtr

    values = block.to_floats()[:, 0]
    observed = values[~np.isnan(values)]
    if not len(observed):
        raise ValueError(f"Covariate {name!r} has no observed value. Check that its rows match.")
    term = CovariateTerm(name, infer_column_type(block), (), 1, len(observed) < len(values))
    if block.is_categorical:
        return term
    knot_count = int(np.clip(spline_width - 1, 2, _MAX_KNOTS))
    knots = np.unique(observed)
    if len(knots) <= _get_max_levels(len(values)):
        # A linear spline with a knot at each value spans every function of the values, so
        # numbers that only label a few batches are handled like a category.
        return replace(term, knots=tuple(knots.tolist()))
    scores = np.linspace(-_MAX_KNOT_SCORE, _MAX_KNOT_SCORE, knot_count)[1:-1]
    knots = np.unique(np.quantile(observed, [0, *ndtr(scores), 1], method="nearest"))
    return replace(term, knots=tuple(knots.tolist()), degree=min(max(spline_width, 1), 3))
