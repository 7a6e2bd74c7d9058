"""A report as one HTML file that works offline. The answer is HTML, and the scripts in `assets` draw the rest."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from plotly.offline import get_plotlyjs

from nas.reporting.contents import Report
from nas.reporting.exhibits import slugs
from nas.reporting.figures.style import PALETTE
from nas.reporting.page_data import page_data
from nas.reporting.panels.ranking import NOT_RANKED


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("nas.reporting", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["with_code"] = _with_code
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        report=report,
        panels=dict(zip(slugs(panel.title for panel in report.panels), report.panels, strict=True)),
        not_ranked=NOT_RANKED,
        palette=PALETTE,
        data=page_data(report),
        plotly=get_plotlyjs(),
    )


def _with_code(text: str) -> Markup:
    """Our commands and flags as code."""
    code = r"`(nas [a-z -]+)`|(?<!\S)(--pick \w+|--[a-z-]+(?: \d[\d,]*\b)?)"
    return Markup(re.sub(code, lambda found: f"<code>{found[1] or found[2]}</code>", str(escape(text))))
