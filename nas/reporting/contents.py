"""Everything that a report shows, as values that can be tested without a browser."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nas.reporting.exhibits import Figure, Panel, Table, unfolded
from nas.reporting.findings import Findings
from nas.reporting.panels.answer import Answer, find_answer, why_no_front
from nas.reporting.panels.data import data_panel
from nas.reporting.panels.effects import effects_panel
from nas.reporting.panels.method import caveats_panel, method_panel
from nas.reporting.panels.networks import NetworkDetail, describe_networks, network_exhibits
from nas.reporting.panels.pareto import View, make_views
from nas.reporting.panels.progress import progress_panel
from nas.reporting.panels.published import published_panel
from nas.reporting.panels.ranking import ranking_panel
from nas.reporting.panels.ranks import ranks_panel
from nas.reporting.panels.trials import trials_panel
from nas.reporting.tabs import rung_tabs
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted

PANELS: tuple[Callable[[Findings], Panel], ...] = (
    ranking_panel,
    trials_panel,
    ranks_panel,
    effects_panel,
    progress_panel,
    data_panel,
    method_panel,
    caveats_panel,
    published_panel,
)
"""In the order in which they follow the answer, the views and the chosen network."""


@dataclass(frozen=True)
class Report:
    name: str
    summary: list[str]
    answer: Answer | str
    """Or why there is none."""
    findings: Findings
    views: list[View]
    networks: list[NetworkDetail]
    panels: list[Panel]

    @property
    def first_view(self) -> int:
        """The one that the page opens with. Beside a ranking, it is the view of the ranking's errors."""
        if not (ranked := self.findings.ranking):
            return 0
        return [view.tab for view in self.views].index(
            rung_tabs(self.findings.study, "Confirmed")[ranked[0].point.rung]
        )

    def exhibits(self) -> Iterator[Figure | Table]:
        for view in self.views:
            yield from unfolded([view.plots, *view.tables])
        for network in self.networks:
            yield from network_exhibits(self.findings, network)
        for panel in self.panels:
            yield from unfolded(panel.exhibits)


def make_report(study: Study, *, embed_images: bool = False) -> Report:
    findings, settings = Findings(study), study.settings
    panels = (make(findings) for make in PANELS)
    return Report(
        name=study.location.name,
        summary=[
            f"{counted(len(study.trials), 'trial')} of {settings.space.name}",
            settings.data.label,
            study.setup.label,
        ],
        answer=find_answer(study) or why_no_front(study),
        findings=findings,
        views=make_views(findings),
        networks=describe_networks(findings, embed_images),
        panels=[panel for panel in panels if panel.exhibits or panel.facts],
    )
