"""The HTML building blocks of the report."""

import base64
import io
from collections.abc import Callable
from html import escape

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from entropic_scree._plotting.style import get_group_color

_IMAGE_DPI = 150


def render_chapter(title: str, introduction: str, *blocks: str) -> str:
    return f"<h2>{escape(title)}</h2><p>{escape(introduction)}</p>{''.join(blocks)}\n"


def render_grid(*cards: str) -> str:
    """Lay out `cards` side by side, as far as the window is wide enough."""
    return f'<div class="grid">{"".join(cards)}</div>'


def render_card(title: str, content: str) -> str:
    return f"<section><h3>{escape(title)}</h3>{content}</section>"


def render_collapsed(title: str, content: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{content}</details>"


def render_note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def render_badge(number: int) -> str:
    """Return a group's or factor's number, in its color in the plots."""
    return f'<span class="badge" style="background:{get_group_color(number - 1)}">{number}</span>'


def render_figure(draw: Callable[[Axes], object], size: tuple[float, float]) -> str:
    """Embed a plot of `size` inches as a PNG image. pyplot's state is not used."""
    figure = Figure(size, _IMAGE_DPI, layout="constrained")
    draw(ax := figure.add_subplot())
    # savefig would draw the figure twice, the first time only for its layout.
    FigureCanvasAgg(figure).print_png(png := io.BytesIO())  # type: ignore[no-untyped-call]
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    style = f"max-width:{size[0]}in"
    image = f'<img alt="{escape(ax.get_title())}" style="{style}" src="{source}">'
    return f"<figure>{image}</figure>"
