"""Bar charts of poles, volumes and stability."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from entropic_scree._embedding import compute_measurement_map
from entropic_scree._names import ColumnLabels, validate_labels
from entropic_scree._plotting import style
from entropic_scree._plotting.text import SMALL_FONT_SIZE, format_label, set_tick_labels
from entropic_scree._report.content import format_count, format_volume
from entropic_scree._report.protocol import ReportableResult
from entropic_scree._result import Fit
from entropic_scree._result.poles import compute_poles
from entropic_scree._validation import validate_integer

MAX_GRAVITY_BARS = 15


def plot_poles(
    fit: Fit, axis: int | str, top_n: int, labels: ColumnLabels | None, ax: Axes | None
) -> Axes:
    texts = validate_labels(labels, fit.labels)
    loadings = compute_measurement_map(fit, [axis], "equal").points.iloc[:, 0]
    axis_poles = compute_poles(loadings, validate_integer("top_n", top_n, minimum=1))
    shown = pd.concat([axis_poles.positive_anchor, axis_poles.negative_anchor[::-1]])
    ax = style.prepare_axes(ax, (8.0 if texts else 6.0, 1.4 + 0.22 * len(shown)))
    rows = np.arange(len(shown))
    ax.barh(rows, shown, height=0.72, color=np.where(shown > 0, style.BLUE, style.ORANGE))
    set_tick_labels(ax.yaxis, rows, [format_label(name, texts) for name in shown.index])
    ax.axvline(0, color=style.GREY, lw=0.8)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlabel("Map contrast (not a factor loading: see fit_factors)", size=SMALL_FONT_SIZE)
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    _hide_left_spine(ax)
    style.set_title(ax, f"Poles of {str(loadings.name).replace('Axis_', 'axis ')}")
    return ax


def plot_volumes(result: ReportableResult, ax: Axes | None) -> Axes:
    column_count, gravity = len(result.retained_features), result.fsig_final
    volume_bars = {
        "Redundant": (result.redundant_signal_volume, style.BLUE),
        "Unique": (result.unique_signal_volume, style.LIGHT_BLUE),
        "Idiosyncratic": (result.idiosyncratic_volume, style.LIGHT_GREY),
    }
    shown_count = len(gravity) if len(gravity) <= MAX_GRAVITY_BARS else MAX_GRAVITY_BARS - 1
    gravity_bars = {
        f"Axis {number}": (value, style.ORANGE)
        for number, value in enumerate(gravity[:shown_count], 1)
    }
    if shown_count < len(gravity):
        remainder = gravity[shown_count:].sum()
        gravity_bars[f"Axes {shown_count + 1} to {len(gravity)}"] = (remainder, style.ORANGE)
    ax = style.prepare_axes(ax, (7.0, 2.8 + 0.24 * len(gravity_bars)))
    shared = format_volume(gravity.sum(), column_count)
    panels = {
        f"Volumes: the {column_count:,} measurements' worth of information": volume_bars,
        f"Gravity: the {shared} that is redundant or unique, by axis": gravity_bars,
    }
    ticks: dict[float, str] = {}
    heading_row = 0.0
    for heading, bars in panels.items():
        values, colors = zip(*bars.values(), strict=True)
        rows = heading_row + 1 + np.arange(len(bars))
        ax.text(0, heading_row, heading, va="center", size=SMALL_FONT_SIZE + 0.5, style="italic")
        container = ax.barh(rows, np.divide(values, sum(values)), height=0.72, color=colors)
        captions = [format_volume(value, column_count) for value in values]
        ax.bar_label(container, captions, padding=4, fontsize=SMALL_FONT_SIZE)
        ticks |= dict(zip(rows, bars, strict=True))
        heading_row = rows[-1] + 1.3
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.set(xlim=(0, 1.12), ylim=(heading_row - 0.6, -0.6), xlabel="Share of each total")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    _hide_left_spine(ax)
    style.set_title(ax, "Volumes and gravity")
    return ax


def plot_stability(shares: pd.DataFrame, subsample_count: int, ax: Axes | None) -> Axes:
    """Plot `shares`, which has a row for each observed count and a column for each rank."""
    ax = style.prepare_axes(ax, (6.0, 3.8))
    counts, bar_width = shares.index.to_numpy(), 0.8 / shares.shape[1]
    entries = []
    for index, rank in enumerate(shares.columns):
        offset = (index + 0.5) * bar_width - 0.4
        color = style.BLUE if rank == "n_factors" else style.ORANGE
        bars = ax.bar(counts + offset, shares[rank], bar_width, color=color)
        entries.append((bars[0], str(rank)))
    ax.set(xlim=(max(-0.6, counts[0] - 1.6), counts[-1] + 1.6), ylim=(0, 1.03))
    ax.set(xlabel="Count", ylabel="Share of subsamples")
    ax.xaxis.set_major_locator(MaxNLocator(15, integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.add_legend(ax, entries, outside=True)
    style.set_title(ax, f"Ranks found in {format_count(subsample_count, 'subsample')}")
    return ax


def _hide_left_spine(ax: Axes) -> None:
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
