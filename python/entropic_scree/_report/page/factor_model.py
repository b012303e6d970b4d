"""The report's tables that need the data: the factor model and the most redundant pairs."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from entropic_scree._factors import FactorModel
from entropic_scree._pairs import find_pairs
from entropic_scree._report.markup import escape_user_text, render_name
from entropic_scree._report.page import data_table
from entropic_scree._report.page.elements import render_badge, render_card, render_note
from entropic_scree._report.page.groups import list_drop_notes
from entropic_scree._result import Fit
from entropic_scree._tables import Table

_MIN_CROSS_LOADING = 0.3
_MIN_ADEQUATE_RELIABILITY = 0.7
_MAX_MATRIX_FACTORS, _MAX_MATRIX_CELLS = 10, 50_000
"""Past either limit, a table shows only the strongest loadings or correlations."""
_PAIR_COUNT = 10
_MIN_DUPLICATE_ASSOCIATION = 0.95
_DIRECTION_TAGS = {
    "decreasing": {"reverse-keyed": "reversed"},
    "non_monotone": {"non-monotone": ""},
    "nominal": {"nominal": ""},
}


def render_factors(model: FactorModel) -> str:
    """Return the card with each factor's reliability and its correlations with the others."""
    correlations, membership = model.factor_correlations.to_numpy(), model.membership
    factor_count = len(correlations)
    has_matrix = factor_count <= _MAX_MATRIX_FACTORS
    reversed_factors = membership.loc[membership["direction"] == "decreasing", "factor"]
    reversed_counts = reversed_factors.value_counts()
    rows = []
    for index, reliability in enumerate(model.reliability):
        tag = '<span class="tag warning">low</span> ' * int(reliability < _MIN_ADEQUATE_RELIABILITY)
        row = data_table.render_badge_cell(index + 1)
        row += data_table.render_number_cell(f"{tag}{reliability:.2f}")
        row += data_table.render_number_cell(f"{reversed_counts.get(index + 1, 0):,}")
        others = np.where(np.arange(factor_count) == index, np.nan, correlations[index])
        if has_matrix:
            row += "".join(map(data_table.render_shaded_cell, others))
        else:
            closest = int(np.nan_to_num(np.abs(others), nan=-1).argmax())
            row += data_table.render_badge_cell(closest + 1)
            row += data_table.render_shaded_cell(others[closest])
        rows.append(row)
    header = ["Factor", "Reliability", "Reverse-keyed"]
    if has_matrix:
        header += [f"r {render_badge(number)}" for number in range(1, factor_count + 1)]
    else:
        header += ["Most correlated with", "r"]
    note = render_note(
        "Reliability is the estimated squared correlation of a score with its factor; below "
        f"{_MIN_ADEQUATE_RELIABILITY} it is marked low. The factor correlations, r, are corrected "
        "for unreliability."
    )
    table = data_table.render_table(header, rows, "numeric")
    return render_card("Reliabilities and factor correlations", note + table)


def render_loadings(model: FactorModel, fit: Fit, texts: Mapping[Hashable, str]) -> str:
    """Return the searchable table with a row for every input column, by factor and strength."""
    membership = _get_membership_with_indicators(model)
    membership = membership.sort_values(["factor", "strength"], ascending=[True, False])
    names, loadings = (
        model.loadings.index[membership.index],
        model.loadings.to_numpy()[membership.index],
    )
    factor_count, drop_notes = loadings.shape[1], list_drop_notes(fit)
    has_matrix = factor_count <= _MAX_MATRIX_FACTORS and loadings.size <= _MAX_MATRIX_CELLS
    factors = membership[["factor", "second_factor"]].fillna(0).to_numpy(int)
    strengths = membership[["strength", "second_strength"]].to_numpy(float, na_value=np.nan)
    rows = []
    for name, direction, (factor, second_factor), (strength, second_strength), values in zip(
        names, membership["direction"], factors, strengths, loadings, strict=True
    ):
        tags = dict(_DIRECTION_TAGS.get(direction, {})) if factor else {}
        if factor and second_factor and second_strength >= _MIN_CROSS_LOADING:
            tags["cross-loading"] = "warning"
        if name in drop_notes or not factor:
            tags[drop_notes.get(name, "no factor")] = ""
        if name in drop_notes and not factor:
            values = np.full(factor_count, np.nan)
        row = data_table.render_column_cells(name, texts) + data_table.render_badge_cell(factor)
        if has_matrix:
            row += data_table.render_number_cell(f"{strength:.2f}" if factor else "")
            row += "".join(map(data_table.render_shaded_cell, values))
        else:
            main, second = np.append(np.nan, values)[[factor, second_factor]]
            row += data_table.render_shaded_cell(main) + data_table.render_badge_cell(second_factor)
            row += data_table.render_shaded_cell(second)
        rows.append(row + data_table.render_tag_cell(tags))
    if has_matrix:
        value_headers = ["Strength", *(f"F{number}" for number in range(1, factor_count + 1))]
    else:
        value_headers = ["Loading", "Second factor", "Second loading"]
    header = [*data_table.list_column_headers(texts), "Factor", *value_headers, "Notes"]
    note = render_note(
        "A reverse-keyed column falls as its factor rises. A cross-loading column has a second "
        f"loading of at least {_MIN_CROSS_LOADING} in magnitude. Click a header to sort."
    )
    return render_card("Loadings", note + data_table.render_interactive_table(header, rows))


def render_redundant_pairs(fit: Fit, table: Table, texts: Mapping[Hashable, str]) -> str:
    pairs = _find_strongest_pairs(fit, table)

    def render_column(name: Hashable) -> str:
        return f"<td>{render_name(name)} {escape_user_text(texts.get(name, ''))}</td>"

    rows = [
        render_column(first)
        + render_column(second)
        + data_table.render_shaded_cell(association)
        + data_table.render_tag_cell(
            {"near-duplicate": "warning"} if association >= _MIN_DUPLICATE_ASSOCIATION else {}
        )
        for first, second, association in pairs[["column_1", "column_2", "association"]].to_numpy()
    ]
    if not rows:
        return render_card("Most redundant pairs", "<p>No pair is significantly associated.</p>")
    note = render_note(
        "The association is near |r| for a linear relation, and 1 where one column determines "
        "the other." + " It is not adjusted for the covariates." * bool(fit.covariate_info)
    )
    header = ["First column", "Second column", "Association", ""]
    return render_card(
        "Most redundant pairs", note + data_table.render_table(header, rows, "pairs")
    )


def _get_membership_with_indicators(model: FactorModel) -> pd.DataFrame:
    """Return a row for each row of `model.loadings`, which ends with missingness indicators."""
    membership = model.membership.reset_index(drop=True).reindex(range(len(model.loadings)))
    first_indicator = len(model.membership)
    magnitudes = np.abs(model.loadings.to_numpy()[first_indicator:])
    membership.loc[first_indicator:, "factor"] = magnitudes.argmax(axis=1) + 1
    membership.loc[first_indicator:, "strength"] = magnitudes.max(axis=1)
    return membership


def _find_strongest_pairs(fit: Fit, table: Table) -> pd.DataFrame:
    retained = table.select(np.flatnonzero(table.labels.isin(fit.labels)))
    options = fit.options.restrict_to_columns(retained.labels)
    pairs = find_pairs(
        retained,
        top_k=_PAIR_COUNT,
        fdr=0.05,
        num_bins=fit.preparation_info.num_bins,
        binning=options.binning,
        categorical=options.categorical,
        missing_values=options.missing_values,
        num_cores=options.num_cores,
        progress=options.progress,
    )
    return pairs.head(_PAIR_COUNT)
