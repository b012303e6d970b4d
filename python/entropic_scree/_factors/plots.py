"""The factor model's plots. Importing this module imports matplotlib."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.encoding import ColumnEncoder
from entropic_scree._factors.parameters import ModelParameters
from entropic_scree._names import ColumnLabels, validate_labels
from entropic_scree._plotting import style, text

_MAX_COLUMNS = 80
_MAX_ANNOTATED_FACTORS = 12
_MIN_ANNOTATED_LOADING = 0.2
_MAX_SHARES = 9
_DIVERGING = LinearSegmentedColormap.from_list("loadings", [style.RED, "white", style.BLUE])
_SEQUENTIAL = LinearSegmentedColormap.from_list("values", ["#dce9f5", style.BLUE, "#12304f"])
_MARKERS = {"non_monotone": " ∿", "nominal": " ◆"}


def plot_loadings(model: ModelParameters, labels: ColumnLabels | None, ax: Axes | None) -> Axes:
    texts = validate_labels(labels, model.membership.index)
    membership = model.membership.reset_index(drop=True)
    membership["factor"] = membership["factor"].fillna(model.loadings.shape[1] + 1)
    membership = membership.sort_values(["factor", "strength"], ascending=[True, False])
    ranks = membership.groupby("factor").cumcount().to_numpy()
    shown = membership.iloc[np.sort(ranks.argsort(kind="stable")[:_MAX_COLUMNS])]
    loadings = model.loadings.to_numpy()[shown.index]
    names = [text.format_label(name, texts) for name in model.membership.index[shown.index]]
    directions = shown["direction"].tolist()
    names = [name + _MARKERS.get(kind, "") for name, kind in zip(names, directions, strict=True)]

    row_count, factor_count = loadings.shape
    width = 2.4 + 0.07 * max(map(len, names)) + min(0.6 * factor_count, 9)
    ax = style.prepare_axes(ax, (width, 1.6 + 0.17 * max(row_count, 8)))
    image = ax.imshow(loadings, _DIVERGING, vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    colorbar = ax.figure.colorbar(image, ax=ax, aspect=max(20, row_count), label="Loading")
    colorbar.ax.tick_params(labelsize=text.SMALL_FONT_SIZE)
    if factor_count <= _MAX_ANNOTATED_FACTORS:
        for row, factor in np.argwhere(np.abs(loadings) >= _MIN_ANNOTATED_LOADING).tolist():
            loading = loadings[row, factor]
            color = "white" if abs(loading) > 0.75 else "black"
            ax.text(factor, row, f"{loading:.2f}", ha="center", va="center", size=7.5, color=color)
    for boundary in np.flatnonzero(np.diff(shown["factor"].to_numpy(int))):
        ax.axhline(boundary + 0.5, color=style.GREY, linewidth=0.6)
    text.set_tick_labels(ax.yaxis, range(row_count), names)
    ticks = style.sample_evenly(factor_count, 30)
    text.set_tick_labels(ax.xaxis, ticks, [str(tick + 1) for tick in ticks])
    notes = [
        f"{marker} {kind.replace('_', '-')}"
        for kind, marker in _MARKERS.items()
        if kind in directions
    ]
    text.set_axis_label(ax.xaxis, "Factor" + ("\n" + "  ".join(notes) if notes else ""))
    subset = f": the strongest {row_count} of {len(membership):,} columns"
    style.set_title(ax, "Factor loadings" + (subset if row_count < len(membership) else ""))
    return ax


def plot_response(
    model: ModelParameters, column: Hashable, labels: ColumnLabels | None, ax: Axes | None
) -> Axes:
    texts = validate_labels(labels, model.membership.index)
    responses = model.responses
    if (location := responses.find_column(column)) is None:
        raise ValueError(
            f"column must name a fitted column that is not a constant or an identifier; "
            f"got {column!r}."
        )
    encoder, index, position = location
    factor = responses.factors[position]
    values = _get_state_labels(encoder, index)
    counts = responses.counts[position, 1 : len(values) + 1].astype(np.float64)
    is_observed = counts.any(axis=0)
    shares = counts[:, is_observed] / counts[:, is_observed].sum(axis=0)
    scores = responses.positions[factor, is_observed]

    ax = style.prepare_axes(ax, (6.4, 4.0))
    is_ordered, name = bool(encoder.is_ordered[index]), text.format_label(column, texts)
    if is_ordered and len(values) > _MAX_SHARES:
        _draw_quartiles(ax, scores, shares, values, style.get_group_color(int(factor)))
    else:
        _draw_shares(ax, scores, shares, values, is_ordered)
    text.set_axis_label(ax.xaxis, f"Score on {model.loadings.columns[factor]}")
    style.set_title(ax, name)
    return ax


def _get_state_labels(encoder: ColumnEncoder, index: int) -> pd.Index[Any]:
    """Return each state's level, or a value in its bin."""
    column_type = encoder.types[index]
    labels: pd.Index[Any] = pd.Index(column_type.levels, tupleize_cols=False)
    if not encoder.is_ordered[index]:
        return labels
    maxima, minima = encoder.edges[index, :, : encoder.bin_counts[index] - 1]
    lower, upper = np.append(maxima[:1], minima), np.append(maxima, minima[-1:])
    if column_type.kind == "category":
        labels = labels[lower.astype(np.intp)]
    elif column_type.kind == "datetime":
        labels = pd.to_datetime(lower / 2 + upper / 2, unit="s")
    else:
        labels = pd.Index(lower / 2 + upper / 2)
    return labels


def _draw_quartiles(
    ax: Axes, scores: FloatArray, shares: FloatArray, values: pd.Index[Any], color: str
) -> None:
    states = (shares.cumsum(axis=0) >= np.array([0.25, 0.5, 0.75])[:, None, None]).argmax(axis=1)
    heights = values.to_numpy()
    if heights.dtype.kind not in "fM":
        heights = np.arange(len(values))
        text.set_tick_labels(ax.yaxis, heights, list(map(text.format_label, values)))
    lower, median, upper = heights[states]
    band = ax.fill_between(scores, lower, upper, color=color, alpha=0.2, linewidth=0)
    (line,) = ax.plot(scores, median, color=color, marker="o", markersize=4)
    style.add_legend(ax, [(line, "Median"), (band, "Quartiles")], outside=True)
    text.set_axis_label(ax.yaxis, "Value")


def _draw_shares(
    ax: Axes, scores: FloatArray, shares: FloatArray, values: pd.Index[Any], is_ordered: bool
) -> None:
    states = np.sort(np.argsort(-shares.sum(axis=1), kind="stable")[:_MAX_SHARES])
    entries: list[style.LegendEntry] = []
    bottom = np.zeros(len(scores))
    for rank, state in enumerate(states.tolist()):
        color = (
            _SEQUENTIAL(rank / max(len(states) - 1, 1))
            if is_ordered
            else style.get_group_color(rank)
        )
        area = ax.fill_between(scores, bottom, bottom + shares[state], color=color, linewidth=0)
        value = values[state]
        entries.append(
            (area, f"{value:g}" if isinstance(value, float) else text.format_label(value))
        )
        bottom = bottom + shares[state]
    if len(states) < len(values):
        entries.append((ax.fill_between(scores, bottom, 1, color=style.LIGHT_GREY), "Other"))
    style.add_legend(ax, entries[::-1], outside=True)
    ax.margins(0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    text.set_axis_label(ax.yaxis, "Share of rows")
