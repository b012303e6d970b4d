"""The steps of covariate adjustment. docs/covariates.md gives the method."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._covariates import identifiers
from entropic_scree._covariates.basis import (
    CovariateBasis,
    find_usable_rows,
    fit_covariate_basis,
    index_levels,
    read_covariates,
)
from entropic_scree._native import Codes
from entropic_scree._native import covariates as native_covariates
from entropic_scree._options import Options
from entropic_scree._preprocessing import PreprocessedTable
from entropic_scree._runtime import ExecutionContext, check_memory
from entropic_scree._tables import Indices, Mask, Table

_STAGE_NAME = "Adjusting for covariates"
# Eigenvalues of the design's Gram matrix below this share of the largest are rounding error.
_RANK_TOLERANCE = 1e-11
# An effect that remains after the first pass gets a second if it is this share of a factor.
_MIN_REMAINING_STRENGTH = 0.75


@dataclass(frozen=True)
class CovariateInfo:
    """How the covariates of an analysis were used. It holds none of their values.

    Attributes
    ----------
    numeric : tuple
        The names of the covariates whose effects were modelled as smooth functions.
    categorical : tuple
        The names of the covariates with a few levels, such as a batch.
    identifiers : tuple
        The names of the covariates with many levels, such as a subject. Only variation within
        their levels was analysed.
    adjusted_rows : int
        The number of rows that remain: all but those with a missing covariate value, and one for
        each level of an identifier.
    """

    numeric: tuple[Hashable, ...]
    categorical: tuple[Hashable, ...]
    identifiers: tuple[Hashable, ...]
    adjusted_rows: int

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The names of all covariates."""
        return (*self.numeric, *self.categorical, *self.identifiers)


def adjust_for_covariates(
    prepared: PreprocessedTable, covariates: Table, options: Options, context: ExecutionContext
) -> tuple[PreprocessedTable, CovariateInfo]:
    """Replace `prepared.codes` with adjusted codes. `covariates` has the input's rows."""
    covariates = covariates.select_rows(prepared.rows)
    check_memory(
        prepared.codes.n_rows * len(prepared.codes),
        f"Adjusting {prepared.codes.n_rows:,} rows × {len(prepared.codes):,} columns",
        "Analyse a sample of the rows, or fewer columns.",
    )

    def adjust(basis: CovariateBasis) -> tuple[Codes, Indices]:
        return adjust_codes(
            prepared.codes, prepared.is_ordered, covariates, basis, options, context
        )

    basis = fit_covariate_basis(covariates, options)
    codes, kept_rows = adjust(basis)
    if names := _find_integer_identifiers(codes, kept_rows, covariates, basis, options):
        basis = fit_covariate_basis(covariates, options, names)
        codes, kept_rows = adjust(basis)
    info = CovariateInfo(
        numeric=tuple(term.name for term in basis.terms if term.knots),
        categorical=tuple(term.name for term in basis.terms if not term.knots),
        identifiers=basis.identifiers,
        adjusted_rows=codes.n_rows,
    )
    rows = prepared.rows
    if len(kept_rows) < covariates.n_rows:
        rows = kept_rows if rows is None else rows[kept_rows]
    return replace(prepared, codes=codes, rows=rows), info


def adjust_codes(
    codes: Codes,
    is_ordered: Mask,
    covariates: Table,
    basis: CovariateBasis,
    options: Options,
    context: ExecutionContext,
    *,
    analyzed_count: int | None = None,
) -> tuple[Codes, Indices]:
    """Return the adjusted codes, and the indices of the rows that they keep.

    Only the first `analyzed_count` columns choose the design's directions, so further columns can
    be adjusted with them and leave their result unchanged.
    """
    generator = np.random.default_rng(options.random_state)
    analyzed_columns = range(analyzed_count or len(codes))
    is_ordered = np.ascontiguousarray(is_ordered)

    def draw_seed() -> int:
        return int(generator.integers(2**63))

    def select_directions(codes: Codes, design: FloatArray, min_strength: float = 0) -> FloatArray:
        return _select_directions(codes.take(analyzed_columns), design, min_strength, context)

    def remove_effects(codes: Codes, directions: FloatArray) -> Codes:
        if not directions.size:
            return codes
        design = np.c_[np.ones(codes.n_rows), directions]
        with context.track_stage(_STAGE_NAME) as report:
            return native_covariates.remove_design_effects(
                codes, is_ordered, design, draw_seed(), context.thread_count, report
            )

    usable_rows = find_usable_rows(covariates, options)
    if len(usable_rows) < codes.n_rows:
        codes = codes.take_rows(usable_rows, context.thread_count)
    design = basis.compute_design(covariates, options)[usable_rows]
    level_indices = identifiers.drop_nested(
        [levels[usable_rows] for levels in basis.compute_level_indices(covariates, options)]
    )
    for levels in level_indices:
        # Only effects within levels make a level's rows differ; the others go with the identifier.
        design = design[:, ~identifiers.is_constant_within(design, levels)]
        design = design - identifiers.compute_level_means(design, levels)
    directions = select_directions(codes, design)
    if level_indices and directions.size:
        # The states are bounded, so the size of an effect depends on the level's mean.
        components = identifiers.compute_level_components(
            codes.take(analyzed_columns), level_indices[-1], generator
        )
        directions = select_directions(codes, np.c_[directions, components])
    codes, kept_rows = remove_effects(codes, directions), np.arange(codes.n_rows)
    if directions.size and not level_indices:
        # The transform is not linear, so it can move an effect into the other directions.
        codes = remove_effects(codes, select_directions(codes, design, _MIN_REMAINING_STRENGTH))

    for levels in level_indices:
        order, ranks = identifiers.draw_level_order(levels[kept_rows], generator)
        is_kept = ranks > 0
        if is_kept.sum() < 2:
            raise ValueError(
                f"The identifiers {basis.identifiers} leave no rows to compare. Pass only one."
            )
        with context.track_stage(_STAGE_NAME) as report:
            codes = native_covariates.rank_within_levels(
                codes, order, ~is_kept, draw_seed(), context.thread_count, report
            )
        # What the design still explains now shows in its contrasts with the earlier rows.
        contrasts = identifiers.compute_helmert_contrasts(directions, order, ranks)
        directions = select_directions(codes, np.c_[directions, contrasts][is_kept])
        codes, kept_rows = remove_effects(codes, directions), kept_rows[is_kept]
    return codes, usable_rows[kept_rows]


def _select_directions(
    codes: Codes, design: FloatArray, min_strength: float, context: ExecutionContext
) -> FloatArray:
    """Return orthonormal combinations of `design` that the columns depend on beyond chance.

    Each direction that is removed adds estimation noise to every column, so the others are left.
    The result is empty unless an effect reaches `min_strength`, where 1 is a detectable factor.
    """
    centred = design - design.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    is_spanned = variances > _RANK_TOLERANCE * variances.max(initial=0)
    design = np.asarray(centred @ (axes[:, is_spanned] / np.sqrt(variances[is_spanned])))
    row_count, width = design.shape
    if not width:
        return design
    if 2 * width > row_count:
        raise ValueError(
            f"covariates need {width:,} parameters for each column, but there are only "
            f"{row_count:,} rows. Pass fewer covariates, or merge their levels."
        )
    effects = native_covariates.compute_effect_matrix(codes, design, context.thread_count)
    eigenvalues, directions = np.linalg.eigh(effects)
    degrees_of_freedom = np.maximum(codes.count_states() - 1, 0).sum()
    wishart_edge = (np.sqrt(degrees_of_freedom) + np.sqrt(width)) ** 2
    # A factor separates from the noise once its strength exceeds √(columns / rows).
    strength = (eigenvalues[-1] - wishart_edge) / np.sqrt(row_count * len(codes))
    is_selected = (eigenvalues > wishart_edge) & (strength >= min_strength)
    return np.asarray(design @ directions[:, is_selected])


def _find_integer_identifiers(
    codes: Codes, rows: Indices, covariates: Table, basis: CovariateBasis, options: Options
) -> list[Hashable]:
    """Find the integer covariates whose values still predict the adjusted `codes`."""
    spline_names = [term.name for term in basis.terms if term.degree > 1]
    generator = np.random.default_rng(options.random_state)
    return [
        name
        for name, block in read_covariates(covariates, options)
        if name in spline_names
        and not np.nan_to_num(block.to_floats() % 1).any()
        and identifiers.has_level_effects(codes, index_levels(block)[rows], generator)
    ]
