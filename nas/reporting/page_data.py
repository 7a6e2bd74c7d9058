"""A report as the JSON that the page's scripts read."""

from dataclasses import asdict

from nas.reporting.contents import Report
from nas.reporting.exhibits import Choice, Figure, Json, Table
from nas.reporting.figures.network import JOIN_WORDS, curve_plot
from nas.reporting.figures.style import PALETTE, as_plotly, plain, print_size
from nas.reporting.findings import Findings
from nas.reporting.panels.networks import CURVE_HEIGHT, NetworkDetail, Training, training_caption, training_slug


def page_data(report: Report) -> Json:
    return {
        "name": report.name,
        "darkColours": list(PALETTE.values()),
        "joins": JOIN_WORDS,
        "views": [
            asdict(view.tab)
            | {"note": view.note, "plots": _exhibit(view.plots), "tables": list(map(_exhibit, view.tables))}
            for view in report.views
        ],
        "firstView": report.first_view,
        "networks": [_network(report.findings, network) for network in report.networks],
        "named": list(report.findings.roles),
        # Thousands of trials share this figure, and the page fills in the curve.
        "curve": _exhibit(Figure("", "Learning curve", "", *curve_plot(()), CURVE_HEIGHT)),
        "panels": [list(map(_exhibit, panel.exhibits)) for panel in report.panels],
    }


def _exhibit(exhibit: Figure | Table | Choice) -> Json:
    if isinstance(exhibit, Choice):
        options = [[label, _exhibit(figure)] for label, figure in exhibit.figures.items()]
        return {"kind": "choice", "label": exhibit.label, "options": options}
    shared: Json = {"name": exhibit.name, "title": exhibit.title, "view": exhibit.view}
    if isinstance(exhibit, Figure):
        return shared | {"kind": "figure", "printSize": print_size(exhibit)} | as_plotly(exhibit)
    return shared | {
        "kind": "table",
        "columns": list(zip(exhibit.rows[0], exhibit.numeric_columns, strict=True)),
        "rows": [list(row.values()) for row in exhibit.rows],
        "values": [[getattr(cell, "value", None) for cell in row.values()] for row in exhibit.rows],
        "keys": exhibit.keys,
    }


def _network(findings: Findings, network: NetworkDetail) -> Json:
    return {
        "key": network.key,
        "name": network.name,
        "plotted": plain(network.name),
        "roles": findings.roles.get(network.key, []),
        "costs": network.costs,
        "note": network.note,
        "command": network.command,
        "blocks": [{"sources": each.sources, "join": each.join, "description": text} for each, text in network.blocks],
        "trainings": [_training(findings, network, training) for training in network.trainings],
    }


def _training(findings: Findings, network: NetworkDetail, training: Training) -> Json:
    tab, seed = training.tab, training.seed
    fields: Json = {
        "view": tab.id,
        "group": tab.group if seed is None else tab.name,
        "label": tab.label if seed is None else f"seed {seed}",
        "slug": training_slug(network.slug, tab, seed),
        "caption": plain(training_caption(findings, network.name, training.result)),
        "result": training.result,
        "curve": training.curve,
    }
    if mistakes := training.mistakes:
        fields |= {"shades": training.shades, "worst": mistakes.worst, "strip": mistakes.strip, "note": mistakes.note}
        fields["exhibits"] = list(map(_exhibit, mistakes.exhibits))
    return fields
