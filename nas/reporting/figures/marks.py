"""How networks are marked and named in a plot. Shapes tell them apart where there is no colour."""

from nas.reporting.exhibits import Json
from nas.reporting.figures.style import BROWN, GREEN, INK, MUTED, ORANGE, PAPER, plain
from nas.reporting.findings import Role

_LONGEST_LABEL = 36
_OUTLINE = {"line": {"color": PAPER, "width": 1}}
ROLE_MARKERS: dict[Role, Json] = {
    "pin": {"symbol": "diamond", "color": INK, "size": 11} | _OUTLINE,
    "outside pin": {"symbol": "square", "color": INK, "size": 11} | _OUTLINE,
    "rival": {"symbol": "triangle-up", "color": ORANGE, "size": 13} | _OUTLINE,
    "recommended": {"symbol": "star", "color": GREEN, "size": 17} | _OUTLINE,
}
_LABEL_COLOURS: dict[Role | None, str] = {"recommended": GREEN, "rival": BROWN, None: MUTED}


def network_trace(keys: list[str], x: object, y: object, hover: str, **settings: object) -> Json:
    """Points that open their networks when clicked. The page puts each one's name above `hover`."""
    template = f"%{{hovertext}}<br>{hover}<extra></extra>"
    return {"mode": "markers", "customdata": keys, "x": x, "y": y, "hovertemplate": template} | settings


def label(key: str, name: str, role: Role | None, x: float, y: float) -> Json:
    """An annotation. On a log axis its place is the logarithm."""
    return {
        "name": key,
        "text": plain(name, _LONGEST_LABEL),
        "x": x,
        "y": y,
        "font": {"color": _LABEL_COLOURS.get(role, INK), "weight": 700 if role else 400},
        "showarrow": True,
        "arrowhead": 0,
        "arrowwidth": 0.8,
        "arrowcolor": MUTED,
        "standoff": 7,
        "borderpad": 0,
        "captureevents": True,
    }
