"""Users' text in plots: drawn literally, in an installed font that has its characters."""

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axis import Axis

from entropic_scree._names import escape_control_characters, truncate_middle

SMALL_FONT_SIZE = 8.5

_MAX_NAME_WIDTH, _MAX_LABEL_WIDTH = 40, 64
_PLACEHOLDER_FONT_PREFIX = "lastresort"
"""matplotlib and macOS each ship a font with this name that maps every character to a box."""


def format_label(name: Hashable, texts: Mapping[Hashable, str] | None = None) -> str:
    """Return the text of `name` in `texts`, or else `name`, escaped and truncated for a plot."""
    if texts and name in texts:
        return truncate_middle(escape_control_characters(texts[name]), _MAX_LABEL_WIDTH)
    return truncate_middle(escape_control_characters(name), _MAX_NAME_WIDTH)


def get_text_properties(*texts: str) -> dict[str, Any]:
    """Return `Text` properties that disable mathtext and add fallback fonts for `texts`."""
    families = list(rcParams["font.family"])
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    missing = {character for character in set("".join(texts)) if not _has_glyph(font, character)}
    fallbacks = dict.fromkeys(filter(None, map(_find_font_family, sorted(missing))))
    return {"parse_math": False, "usetex": False, "fontfamily": [*families, *fallbacks]}


def set_tick_labels(
    axis: Axis, locations: Iterable[float], texts: Sequence[str], **properties: Any
) -> None:
    """Put `texts` at `locations` on `ax.xaxis` or `ax.yaxis`, with more `Text` properties."""
    axis.set_ticks(list(locations), texts, **get_text_properties(*texts), **properties)


def set_axis_label(axis: Axis, text: str) -> None:
    axis.set_label_text(text, **get_text_properties(text))


def _has_glyph(font: Any, character: str) -> bool:
    return character == "\n" or font.get_char_index(ord(character)) != 0


@functools.cache
def _find_font_family(character: str) -> str | None:
    """Return the first installed family that has `character`, preferring sans-serif."""
    for family, path in _list_regular_fonts():
        if _has_glyph(font_manager.get_font(path), character):
            return family
    return None


@functools.cache
def _list_regular_fonts() -> list[tuple[str, str]]:
    """Return the family and path of one upright face of each file, nearest to normal weight."""
    entries = sorted(
        (
            entry
            for entry in font_manager.fontManager.ttflist
            if entry.style == "normal"
            and not entry.name.replace(" ", "")
            .lower()
            .lstrip(".")
            .startswith(_PLACEHOLDER_FONT_PREFIX)
        ),
        key=lambda entry: (entry.weight != 400, "Sans" not in entry.name, entry.name),
    )
    return [(entry.name, entry.fname) for entry in entries if entry.index == 0]
