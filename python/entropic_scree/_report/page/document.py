"""The chapters of the report, in order, and the document around them."""

import base64
import hashlib
from collections.abc import Hashable, Mapping
from functools import partial
from html import escape
from importlib import resources
from typing import Any, get_args

from entropic_scree._names import ColumnLabels, validate_labels
from entropic_scree._native import VERSION
from entropic_scree._preprocessing import encode_analyzed_table
from entropic_scree._report import plots, printout, published
from entropic_scree._report.content import MAX_LISTING_ROWS, format_count
from entropic_scree._report.groups import RankedGroups, rank_group_members
from entropic_scree._report.markup import render_section
from entropic_scree._report.page import factor_model
from entropic_scree._report.page.elements import (
    render_chapter,
    render_collapsed,
    render_figure,
    render_grid,
)
from entropic_scree._report.page.groups import list_drop_notes, render_column_table, render_groups
from entropic_scree._report.plots.bars import MAX_GRAVITY_BARS
from entropic_scree._report.plots.dendrogram import compute_dendrogram_height
from entropic_scree._report.plots.heat_map import HeatMapOrder, get_heat_map_size
from entropic_scree._report.preprocessing import describe_changes, describe_preprocessing_details
from entropic_scree._report.protocol import ReportableResult
from entropic_scree._report.summary import describe_diagnostics
from entropic_scree._result import Fit
from entropic_scree._runtime import create_execution_context
from entropic_scree._tables import open_table

_MAX_POLE_PLOTS, _POLE_BAR_COUNT = 6, 6
_MAX_DENDROGRAM_LEAVES = 2000
"""The linkage takes memory in proportion to the square of the column count."""


def render_document(
    result: ReportableResult, data: Any, labels: ColumnLabels | None, covariates: Any
) -> str:
    fit = result._fit
    texts = validate_labels(labels, [*fit.labels, *list_drop_notes(fit)])
    groups = rank_group_members(fit)
    # A dropped column may be the only one with a text, which a plot would reject.
    plot_texts = {name: texts[name] for name in fit.labels if name in texts}
    chapters = [
        _render_overview(result, groups, texts),
        _render_columns(result, groups, data, covariates, texts),
        _render_structure(result, plot_texts),
        _render_published_method(result, plot_texts),
    ]
    if result.n_factors is None:
        headline = format_count(result.k_roots, "axis", "axes")
        certainty = "The published rule selects axes, and does not count factors."
    else:
        headline, certainty = (
            printout.format_factor_count(result),
            printout.format_certainty(result),
        )
    style, script = map(_read_asset, ("report.css", "report.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}; script-src 'sha256-{script_hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Entropic Scree: {escape(headline)}</title><style>{style}</style></head>
<body><header><p>Entropic Scree of {printout.format_table_shape(result)}</p>
<h1>{escape(headline)}</h1><p class="certainty">{escape(certainty)}</p></header>
<main>{"".join(chapters)}</main>
<footer>Made with entropic-scree {VERSION}. The Entropic Scree is T. J. Lee-St. John's method
(doi:10.5281/zenodo.22028086); the factor count, the groups and the factor model are this
library's additions.</footer>
<script>{script}</script></body></html>
"""


def _render_overview(
    result: ReportableResult, groups: RankedGroups, texts: Mapping[Hashable, str]
) -> str:
    fit, chapters = result._fit, []
    if groups.members:
        grouped_count = len(fit.labels) - len(groups.ungrouped)
        share = f"{grouped_count:,} of the" if len(groups.ungrouped) else "All"
        introduction = (
            "A factor is something that several columns measure together, and its group is those "
            f"columns. {share} {len(fit.labels):,} columns belong to a group."
        )
        card = render_grid(render_groups(fit, groups, texts))
        chapters.append(render_chapter("Which columns go together", introduction, card))
    changes = render_section(describe_changes(fit))
    details = map(render_section, describe_preprocessing_details(fit.preparation_info))
    chapters.append(
        render_chapter(
            "What was done to the table",
            "These steps ran before the analysis. They do not modify the source table.",
            render_grid(changes),
            render_collapsed("Settings, and the record for each column", render_grid(*details)),
        )
    )
    if fit.calibration:
        introduction = (
            "Each point is a component of the dependence between the columns. Those in the red "
            "band are no stronger than chance. The count stops at the orange line: the larger the "
            "drop across it, the clearer the count. Light blue points are weaker structure."
        )
        figure = render_figure(partial(plots.plot_calibration, result), (8.5, 3.9))
        chapters.append(render_chapter("How clear the count is", introduction, render_grid(figure)))
    return "".join(chapters)


def _render_columns(
    result: ReportableResult,
    groups: RankedGroups,
    data: Any,
    covariates: Any,
    texts: Mapping[Hashable, str],
) -> str:
    """Return the factor model if there are data and factors, or else the table of columns."""
    fit, cards = result._fit, []
    # A stream can be read only once, so the model and the pairs share one open table.
    table = None if data is None else open_table(data)
    if table is not None and result.n_factors:
        model = result.fit_factors(table, covariates=covariates)
        title = "How well each column measures its factor"
        introduction = (
            "A loading is the strength and direction of a column's relation to a factor, given "
            "the other factors. Factors are numbered as the groups are."
        )
        cards += [
            factor_model.render_loadings(model, fit, texts),
            factor_model.render_factors(model),
        ]
    else:
        if table is not None:
            with create_execution_context(fit.options.num_cores) as context:
                encode_analyzed_table(table, fit, context)  # Raises for another table.
        title, introduction = "Find a column", "Every column of the table is listed here."
        if result.n_factors:
            introduction += " to_html(path, data) adds loadings, reliabilities and redundant pairs."
        cards.append(render_column_table(fit, groups, texts))
    if table is not None:
        cards.append(factor_model.render_redundant_pairs(fit, table, texts))
    return render_chapter(title, introduction, *map(render_grid, cards))


def _render_structure(result: ReportableResult, texts: Mapping[Hashable, str]) -> str:
    introduction = "Columns that share information are near each other, or meet in a dark cell."
    if result.n_factors == 0:
        introduction += " Here nothing stands above the noise, so any pattern may be chance."
    size = get_heat_map_size(has_texts=bool(texts))
    column_map = render_figure(partial(plots.plot_map, result, None, None, texts), (10.5, 6.5))
    heat_maps = [
        render_figure(partial(plots.plot_similarity, result, None, order, None, texts), size)
        for order in get_args(HeatMapOrder)
    ]
    return render_chapter(
        "How the columns relate",
        introduction,
        render_grid(column_map),
        render_grid(heat_maps[0]),
        render_collapsed("The heat map in input order", render_grid(heat_maps[1])),
        _render_dendrogram(result._fit, texts),
    )


def _render_dendrogram(fit: Fit, texts: Mapping[Hashable, str]) -> str:
    if len(fit.labels) > _MAX_DENDROGRAM_LEAVES:
        return ""
    size = (9.0, compute_dendrogram_height(len(fit.labels)))
    figure = render_figure(partial(plots.plot_dendrogram, fit, None, texts), size)
    return render_collapsed("The dendrogram", render_grid(figure))


def _render_published_method(result: ReportableResult, texts: Mapping[Hashable, str]) -> str:
    fit = result._fit
    volume_size = (6.2, 3.6 + 0.12 * min(result.k_roots, MAX_GRAVITY_BARS))
    blocks = [
        render_grid(
            render_section(published.describe_ranks(result)),
            render_section(published.describe_volumes(result, with_shuffled=True)),
        ),
        render_grid(
            render_figure(partial(plots.plot_scree, result), (6.2, 4.4)),
            render_figure(partial(plots.plot_volumes, result), volume_size),
        ),
    ]
    if not published.has_only_noise_axis(result):
        axis_count = min(result.k_roots, fit.positive_axis_count, _MAX_POLE_PLOTS)
        pole_plots = [
            render_figure(
                partial(plots.plot_poles, fit, axis, _POLE_BAR_COUNT, texts),
                (7.4 if texts else 6.2, 3.2),
            )
            for axis in range(1, axis_count + 1)
        ]
        blocks.append(
            render_grid(render_section(published.describe_axes(result, MAX_LISTING_ROWS)))
        )
        blocks.append(render_collapsed("The poles of each axis", render_grid(*pole_plots)))
    diagnostics = map(render_section, describe_diagnostics(result))
    blocks.append(render_collapsed("Diagnostics", render_grid(*diagnostics)))
    introduction = (
        "The published method maps the columns on centred axes. An axis contrasts two sets of "
        "columns, its poles; opposite poles carry different information, and need not be "
        "negatively correlated. Volumes allocate the spectrum, one unit for each column, and are "
        "not measured shares of signal and error."
    )
    return render_chapter("The Entropic Scree's axes and volumes", introduction, *blocks)


def _read_asset(name: str) -> str:
    return resources.read_text(__package__, name)
