"""What several panels need to know of a study, worked out once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from nas.reporting.names import family_name, network_names
from nas.reporting.panels.gains import Gain, gains_over_pins
from nas.reporting.panels.retrained import Differences, Retrained, conditions_of, retrained_groups
from nas.reporting.panels.verdicts import Verdict, judge_pins
from nas.reporting.ranking import RankedRow, rank_networks
from nas.sampling.rivals import pick
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study

Role = Literal["recommended", "pin", "outside pin", "rival"]


@dataclass(frozen=True)
class Findings:
    """Mappings are by a network's key."""

    study: Study

    @cached_property
    def names(self) -> dict[str, str]:
        return network_names(self.study)

    @cached_property
    def families(self) -> dict[str, str]:
        space = self.study.settings.space
        return {trial.candidate.key: family_name(space, trial.candidate.architecture) for trial in self.study.trials}

    @cached_property
    def recommended(self) -> Point | None:
        return pick(self.study, "recommended") if self.study.front else None

    @property
    def is_recommended_by_margin(self) -> bool:
        """Under a limit, or without a cost among the objectives, the most accurate network is recommended."""
        settings = self.study.settings
        return len(settings.objectives) > 1 and not settings.limits.given

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return judge_pins(self.study)

    @cached_property
    def gains(self) -> dict[str, Gain]:
        """Over each pin whose verdict is not about the recommended network."""
        judged = {each.pin_key for each in self.verdicts if each.rival and self.role(each.rival.key) == "recommended"}
        return {gain.pin.key: gain for gain in gains_over_pins(self.study) if gain.pin.key not in judged}

    @cached_property
    def ranking(self) -> list[RankedRow]:
        return rank_networks(self.study)

    @cached_property
    def retrained(self) -> list[list[Retrained]]:
        """A pair that a verdict has judged on these runs has that verdict's interval, so that the two agree."""
        judged = [
            (each.pin_key, each.rival.key, each.evidence) for each in self.verdicts if each.rival and each.evidence
        ]
        return retrained_groups(
            self.study,
            {(evidence.runs, rival, pin): evidence.difference for pin, rival, evidence in judged if evidence.runs},
        )

    @cached_property
    def retrained_differences(self) -> Differences:
        networks = (each for group in self.retrained for each in group)
        return {
            (conditions_of(each.first), each.first.key, base.key): gap
            for each in networks
            for base, gap in each.differences
        }

    @cached_property
    def roles(self) -> dict[str, list[Role]]:
        """Of the networks that the answer speaks of. The role that marks each in a plot comes first."""
        roles: dict[str, list[Role]] = {self.recommended.key: ["recommended"]} if self.recommended else {}
        for key, pin in {pin.key: pin for pin in self.study.settings.pins}.items():
            roles.setdefault(key, []).append("pin" if pin.blocks else "outside pin")
        for key in dict.fromkeys(verdict.rival.key for verdict in self.verdicts if verdict.rival):
            roles.setdefault(key, []).append("rival")
        return roles

    def role(self, key: str) -> Role | None:
        return self.roles[key][0] if key in self.roles else None

    def caption(self, training: str = "", setup: str = "") -> str:
        """By default for the first rung, and the study's own latency setup."""
        study = self.study
        return f"Study {study.location.name}. {training or self.training(0)}. Latency: {setup or study.setup.label}."

    def training(self, *rungs: int) -> str:
        settings = self.study.settings
        return (
            f"Trained for {', and for '.join(settings.ladder[rung].label for rung in rungs)} on {settings.data.label}"
        )
