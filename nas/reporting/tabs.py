"""The names of a report's views. A network's trainings go by them too."""

from dataclasses import dataclass

from nas.reporting.exhibits import distinct, slugs
from nas.reporting.findings import Findings
from nas.storage.studies.snapshot import Study


@dataclass(frozen=True)
class Tab:
    id: str
    group: str
    label: str

    @property
    def name(self) -> str:
        return f"{self.group}: {self.label}"


def rung_tabs(study: Study, group: str) -> list[Tab]:
    labels = distinct(budget.length.removesuffix(" at half resolution") for budget in study.settings.ladder)
    return [Tab(f"{group.lower()}-rung{rung}", group, label) for rung, label in enumerate(labels, 1)]


def retrained_tabs(findings: Findings) -> list[Tab]:
    """One for each group of `findings.retrained`."""
    own = findings.study.settings.data.fingerprint
    firsts = [group[0].first for group in findings.retrained]
    labels = distinct(
        f"{run.split}, {run.length}" + f" on {run.data.name}" * (run.data.fingerprint != own) for run in firsts
    )
    return [Tab(f"retrained-{slug}", "Retrained", label) for slug, label in zip(slugs(labels), labels, strict=True)]
