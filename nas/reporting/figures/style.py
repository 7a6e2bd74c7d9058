"""The colours of the page and its figures, and what every layout has."""

import math
from typing import NamedTuple

from nas.reporting.exhibits import Figure, Json


class Colour(NamedTuple):
    light: str
    dark: str


PALETTE = {
    "page": Colour("#f5f6f8", "#0d1117"),
    "paper": Colour("#ffffff", "#161b22"),
    "wash": Colour("#f0f2f5", "#212832"),
    "line": Colour("#e2e6eb", "#2b333e"),
    "faint": Colour("#a7b0bc", "#606c7c"),
    "muted": Colour("#596475", "#9ba7b6"),
    "ink": Colour("#18202c", "#e8ecf2"),
    "green": Colour("#00785a", "#43d1a2"),
    "green-wash": Colour("#e0f3ec", "#14332c"),
    "orange": Colour("#e8820c", "#ffa14f"),
    "brown": Colour("#8f4700", "#ffbe85"),
    "orange-wash": Colour("#fde8d0", "#46301b"),
    "blue": Colour("#1563ad", "#66aef2"),
    "blue-wash": Colour("#e3effa", "#182c42"),
    "sky": Colour("#56b0e4", "#3d8cbd"),
    "purple": Colour("#a4508b", "#dd9ac7"),
    "olive": Colour("#7f7d14", "#c2bf55"),
}
"""Figures are described in the light colours. In a dark theme the page swaps each for its partner."""

PAPER, WASH, LINE, FAINT, MUTED, INK = (
    PALETTE[name].light for name in ("paper", "wash", "line", "faint", "muted", "ink")
)
GREEN, GREEN_WASH, ORANGE, BROWN = (PALETTE[name].light for name in ("green", "green-wash", "orange", "brown"))
BLUE, SKY, PURPLE, OLIVE = (PALETTE[name].light for name in ("blue", "sky", "purple", "olive"))

_COLUMN_WIDTH, _TALLEST_IN_PRINT, _CAPTION_HEIGHT, _LEGEND_ROW = 324, 270, 44, 19
# Plotly reads tags, its own %{templates} and $formulas$ in any text, and the page swaps #colours.
_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in "&<>{$#"} | dict.fromkeys(range(32), " ")


def plain(text: str, longest: int | None = None) -> str:
    """Users' text, as Plotly must be given it to show it as it is."""
    if longest and len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.translate(_ENTITIES)


def axis(title: str = "", **settings: object) -> Json:
    usual = {"gridcolor": LINE, "linecolor": FAINT, "zeroline": False, "automargin": True, "tickfont": {"color": MUTED}}
    return (
        usual
        | {"title": {"text": plain(title), "standoff": 8, "font": {"size": 12}}, "ticklabelstandoff": 4}
        | settings
    )


def layout(xaxis: Json, yaxis: Json, **settings: object) -> Json:
    return {
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "margin": {"l": 44, "r": 12, "t": 10, "b": 42},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": INK, "bordercolor": INK, "font": {"color": PAPER}},
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"color": MUTED}}
        | {"itemclick": False, "itemdoubleclick": False},
        "xaxis": xaxis,
        "yaxis": yaxis,
    } | settings


def as_plotly(figure: Figure) -> Json:
    """Its title is the caption, which only a saved figure shows."""
    title = {"text": plain(f"{figure.title}. {figure.caption}")}
    return {"data": figure.data, "layout": figure.layout | {"title": title, "height": figure.height}}


def print_size(figure: Figure) -> Json:
    """In pixels, of which 96 make an inch."""
    legend = _LEGEND_ROW * math.ceil(len(figure.data) / 2) * figure.layout["showlegend"]
    return {"width": _COLUMN_WIDTH, "height": min(figure.height, _TALLEST_IN_PRINT) + legend + _CAPTION_HEIGHT}
