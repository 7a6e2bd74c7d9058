"""Figures of one network: its wiring, its learning curve and its confusion matrix."""

from collections import Counter
from collections.abc import Sequence

from nas.reporting.exhibits import Json
from nas.reporting.figures.style import BLUE, INK, MUTED, PAPER, WASH, axis, layout, plain
from search_spaces.architecture import Block

Shades = Sequence[Sequence[Sequence[float]]]
"""By block, reader and source: from 0 to 1. Empty for a reader without weights."""

JOIN_WORDS = {"concat": "concatenated", "add": "added", "gate": "gated"}
_BLOCKS_A_ROW = 4
_MOST_CLASSES = 20


def wiring_plot(blocks: Sequence[Block], shades: Shades = ()) -> tuple[list[Json], Json, int]:
    """With its height. Cells are bars, which stay sharp in a PDF as a heat map would not."""
    side = max(len(block.sources) for block in blocks)
    across, down, cells, titles = 1.12 * side, 1.5 * side, [], []
    for number, block in enumerate(blocks):
        left, top = number % _BLOCKS_A_ROW * across, number // _BLOCKS_A_ROW * down
        for reader, sources in enumerate(block.sources):
            own = dict(zip(sources, shades[number][reader], strict=False)) if shades else {}
            for source in range(reader + 1):
                look = (BLUE, own.get(source, 1)) if source in sources else (WASH, 1)
                cells.append((left + source + 0.5, top + reader, *look))
        text = f"Block {number + 1}<br>{JOIN_WORDS[block.join]}"
        place = {"x": left, "y": top + side, "xanchor": "left", "yanchor": "top", "align": "left"}
        titles.append(place | {"text": text, "showarrow": False, "font": {"color": MUTED}})
    x, base, colours, opacities = map(list, zip(*cells, strict=True))
    marker = {"color": colours, "opacity": opacities, "line": {"width": 0}}
    bars = {"type": "bar", "x": x, "base": base, "y": [0.88] * len(x), "width": 0.88, "marker": marker}
    rows = -(-len(blocks) // _BLOCKS_A_ROW)
    xaxis = {"visible": False, "range": [0, min(len(blocks), _BLOCKS_A_ROW) * across]}
    yaxis = {"visible": False, "range": [rows * down, 0], "scaleanchor": "x"}
    margin = {"l": 4, "r": 4, "t": 4, "b": 4}
    return [bars], layout(xaxis, yaxis, annotations=titles, margin=margin, barmode="overlay"), 150 * rows


def curve_plot(losses: Sequence[float]) -> tuple[list[Json], Json]:
    step = 100 / max(1, len(losses))
    trace = {"y": losses, "x0": step, "dx": step, "mode": "lines+markers", "line": {"color": BLUE}}
    trace |= {"marker": {"size": 3}, "hovertemplate": "%{y:.3f}<extra></extra>"}
    return [trace], layout(axis("Share of the training, %", range=[0, 102]), axis("Training loss"))


def most_confused(confusions: Counter[tuple[int, int]], classes: int) -> list[int]:
    """All the classes, or of many the ones that are taken for each other most."""
    in_order = dict.fromkeys([*(label for pair, _ in confusions.most_common() for label in pair), *range(classes)])
    return sorted(list(in_order)[:_MOST_CLASSES])


def confusion_plot(names: Sequence[str], counts: Sequence[Sequence[int]]) -> tuple[list[Json], Json]:
    """The right answers have no colour, or they would drown the mistakes."""
    places, shown = range(len(names)), [plain(name, 16) for name in names]

    def cells(is_right: bool, colours: tuple[str, str]) -> Json:
        z = [[counts[row][at] if (row == at) == is_right else None for at in places] for row in places]
        return {
            "type": "heatmap",
            "z": z,
            "text": [[str(count or "") for count in row] for row in z],
            "hovertext": [[f"{true} taken for {guess}" for guess in shown] for true in shown],
            "colorscale": list(enumerate(colours)),
            "zmin": 0,
            "zmax": max(1, *(count or 0 for row in z for count in row)),
        } | style

    style = {"texttemplate": "%{text}", "hovertemplate": "%{hovertext}: %{z}<extra></extra>", "hoverongaps": False}
    style |= {"showscale": False, "xgap": 1, "ygap": 1}
    ticks = {"tickvals": list(places), "ticktext": shown, "showgrid": False, "ticks": "", "fixedrange": True}
    axes = axis("Taken for", side="top", **ticks), axis("True class", autorange="reversed", **ticks)
    return [cells(False, (PAPER, BLUE)), cells(True, (WASH, WASH)) | {"textfont": {"color": INK}}], layout(*axes)
