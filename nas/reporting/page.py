"""A report as one HTML file that works offline."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from plotly.offline import get_plotlyjs
from pydantic_core import to_jsonable_python

from nas.reporting.contents import Report
from nas.reporting.figures import BLUE, ORANGE, effects_figure, layout_with, pareto_figure, progress_figure
from nas.system.wording import milliseconds, short_count


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("nas.reporting", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"short_count": short_count, "milliseconds": milliseconds, "flags_as_code": _flags_as_code}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    keys = [trial.key for trial in report.trials]
    data = {
        "name": report.name,
        "trials": to_jsonable_python(report.trials),
        "firstShown": report.first_shown,
        "views": [
            [{"title": axis.title, "figure": pareto_figure(view, axis)} for axis in view.axes] for view in report.views
        ],
        "settings": [
            {"name": each.setting, "values": [each.values.get(key) for key in keys]} for each in report.effects
        ],
        "effects": effects_figure(report.effects),
        "progress": progress_figure(report.progress),
        "layout": layout_with(),
        "colours": [BLUE, ORANGE],
    }
    return environment.get_template("page.html").render(report=report, data=data, plotly=get_plotlyjs())


def _flags_as_code(text: str) -> Markup:
    return Markup(re.sub(r"--[a-z-]+( \d+)?", r"<code>\g<0></code>", str(escape(text))))
