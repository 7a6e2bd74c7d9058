"""For each pin: how much cheaper its rival is, and how much worse it could be.

The search only nominates the rival. Its error is judged on fresh seeds and other images.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from nas.reporting.intervals import difference_between
from nas.reporting.observations import Observation, observations, runs_on_own_data
from nas.reporting.panels.retrained import Conditions, conditions_of
from nas.sampling.rivals import MIN_GAIN, cheaper_than, nominate, verdict_test
from nas.stats.comparison import Difference, Test
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted
from nas.training.recipes import RECIPES
from search_spaces.outside import Network, Outside

Kind = Literal["beaten", "matched", "holds up", "can't tell", "no rival", "no result"]
_FEWEST_FOR_A_MATCH, _ADVISED_SEEDS = 4, 5
_FAIR_EPOCHS = RECIPES["fast"].epochs  # What `retrain` gives by default.


class Evidence(NamedTuple):
    difference: Difference
    test: Test
    epochs: float
    budget: str
    runs: Conditions | None = None
    """None for a search's confirmations."""

    @property
    def basis(self) -> str:
        return f"{self.budget}, {self.difference.seeds} seeds"


@dataclass(frozen=True)
class Verdict:
    pin: str
    pin_key: str
    kind: Kind
    headline: str
    """One line, to stand under the pin's name."""
    text: str
    rival: Point | None = None
    speed: float | None = None
    evidence: Evidence | None = None


class _Finding(NamedTuple):
    """The ends of the headline and of the text, which both begin with the rival's gain."""

    kind: Kind
    brief: str
    full: str
    cure: str = ""
    """What would settle it."""


def judge_pins(study: Study) -> list[Verdict]:
    """None at one cost, where no rival is cheaper and a ranking spends their risk."""
    if study.settings.at_macs:
        return []
    points = {point.key: point for point in study.points}
    return [_with_retraining(study, _judge(study, pin, points.get(pin.key))) for pin in study.settings.pins]


def _judge(study: Study, network: Network, pin: Point | None) -> Verdict:
    name, key, settings = network.name, network.key, study.settings
    if pin is None or pin.error is None:
        if failure := pin and pin.outcome and pin.outcome.failure:
            return Verdict(name, key, "no result", "Its training failed.", f"{name} failed: {failure}.")
        text = f"{name} has not been trained yet. Search on, with more --trials if need be."
        return Verdict(name, key, "no result", "It has not been trained yet.", text)
    if study.cost_of(pin) == math.inf:
        text = f"{name} has not been timed yet. Run `nas latency` on a calm machine."
        return Verdict(name, key, "no result", "It has not been timed yet.", text)
    subject = name if name == pin.name else f"{name} (the same architecture as {pin.name})"
    if (rival := nominate(study, pin)) is None:
        text = f"The search has no usable network that is {settings.cheaper} than {subject}."
        headline = f"The search has no usable network that is {settings.cheaper}."
        return Verdict(name, key, "no rival", headline, text)
    # New timings or trials can change the nominee. Until that is confirmed, the best of those that are stands.
    if not (evidence := _evidence(study, pin, rival)):
        confirmed = study.confirmed_scores(pin.rung)
        among = [point for point in cheaper_than(study, pin) if len(confirmed.get(point.key, ())) > 1]
        rival = nominate(study, pin, among) or rival
        evidence = _evidence(study, pin, rival)
    speed = study.cost_of(pin) / study.cost_of(rival)
    finding = _finding(evidence, settings.margin) if evidence else _unconfirmed(study, pin, rival)
    epochs = evidence.epochs if evidence else settings.ladder[pin.rung].epochs
    if isinstance(network, Outside) and epochs < _FAIR_EPOCHS:
        finding = _until_trained_in_full(finding, rival)
    kind, brief, full, cure = finding
    headline = f"{study.settings.gain_of(rival.label, speed)}, {brief}."
    text = f"{rival.label} {settings.gain_label(speed)} {subject}, {full}{f': {cure}' * bool(cure)}."
    return Verdict(name, key, kind, headline, text, rival, speed, evidence)


def _with_retraining(study: Study, verdict: Verdict) -> Verdict:
    """Adds what the runs that it does not rest on have shown. If longer ones disagree, it claims nothing."""
    rival, evidence, cost = verdict.rival, verdict.evidence, study.settings.main_cost
    seen = list(observations(study, verdict.pin_key))
    of_rival = [each for each in seen if rival and each.first.key == rival.key]
    others = [each for each in seen if each not in of_rival and each.gap <= 0 and each.gain(cost) >= MIN_GAIN]
    unused = [each for each in of_rival if not evidence or conditions_of(each.first) != evidence.runs]
    if against := next((each for each in unused if _disagrees(each, verdict, study.settings.margin)), None):
        assert verdict.speed
        cure = f"To settle it, retrain both as long with --seeds {_ADVISED_SEEDS}, and test them."
        gain = study.settings.gain_of(against.first.name, verdict.speed)
        headline = f"{gain}, but longer runs disagree with the shorter ones."
        text = f"{verdict.text} But longer runs disagree. {against.sentence} {cure}"
        verdict = replace(verdict, kind="can't tell", headline=headline, text=text)
    elif unused:
        verdict = replace(verdict, text=f"{verdict.text} {unused[0].sentence}")
    if others and verdict.kind not in ("beaten", "matched"):
        gain = study.settings.gain_of(others[0].first.name, others[0].gain(cost))
        headline = f"{verdict.headline} Once retrained, {gain} and did no worse."
        verdict = replace(verdict, headline=headline, text=f"{verdict.text} {others[0].sentence}")
    return verdict


def _disagrees(seen: Observation, verdict: Verdict, margin: float) -> bool:
    is_longer = verdict.evidence is not None and seen.first.epochs > verdict.evidence.epochs
    contrary = {"beaten": seen.gap >= 0, "matched": seen.gap > margin, "holds up": seen.gap <= 0}
    return is_longer and contrary.get(verdict.kind, False)


def _evidence(study: Study, pin: Point, rival: Point) -> Evidence | None:
    """The longest test runs that the pair shares, or else its confirmations. Either needs two seeds."""
    budget = study.settings.ladder[pin.rung]
    for runs in runs_on_own_data(study):
        if (first := runs[0]).split == "test" and first.epochs > budget.epochs:
            ours, theirs = ({run.seed: run.score for run in runs if run.key == point.key} for point in (rival, pin))
            test = verdict_test(study, study.planned_run_seeds(first))
            if (difference := difference_between(ours, theirs, test)) and difference.seeds > 1:
                return Evidence(difference, test, first.epochs, f"retrained for {first.length}", conditions_of(first))
    scores, test = study.confirmed_scores(pin.rung), verdict_test(study, study.settings.planned_seeds or 2)
    difference = difference_between(scores.get(rival.key, {}), scores.get(pin.key, {}), test)
    return Evidence(difference, test, budget.epochs, budget.length) if difference and difference.seeds > 1 else None


def _finding(evidence: Evidence, margin: float) -> _Finding:
    difference, basis = evidence.difference, f"({evidence.basis})"
    assert difference.low is not None and difference.high is not None
    if difference.high < 0:
        lower = f"at least {_points(-difference.high, up=False)}"
        return _Finding("beaten", f"and {lower} better", f"and its error is {lower} lower {basis}")
    most = _points(difference.high, up=True)
    brief, bound = f"and could be {most} worse", f"and its error is at most {most} higher {basis}"
    if difference.high <= margin:
        return _Finding("matched", f"and at most {most} worse", bound)
    if difference.low > 0:
        higher = f"at least {_points(difference.low, up=False)}"
        return _Finding("holds up", f"but {higher} worse", f"but its error is {higher} higher {basis}")
    flag = "the same retraining with --seeds" if evidence.runs else "--confirm"
    if needed := difference.seeds_to_bound(margin, evidence.test):
        cure = f"{flag} {needed} is likely to show a match"
    elif difference.seeds < _FEWEST_FOR_A_MATCH:
        cure = f"so few seeds say little, and {flag} {_ADVISED_SEEDS} would narrow that"
    else:
        cure = "more seeds are unlikely to show a match, but more held-back images or a wider --margin might"
    if difference.high >= 100:
        brief, bound = "and its error has no useful bound", f"and its error has no useful bound {basis}"
    return _Finding("can't tell", brief, f"{bound}, where {difference.mean:+.1f} was seen", cure)


def _until_trained_in_full(finding: _Finding, rival: Point) -> _Finding:
    """A model from outside keeps its own initial weights, and can overtake from four points behind."""
    if finding.kind == "holds up":
        return finding
    cure = f"retrain with --pins --trial {rival.trial.number} --seeds {_ADVISED_SEEDS}"
    if finding.kind == "can't tell":  # No number of seeds this short could show a match.
        return finding._replace(cure=cure)
    full = f"{finding.full}, but a model from outside starts slowly and may catch up"
    return _Finding("can't tell", "but the pin may catch up in a full training", full, cure)


def _unconfirmed(study: Study, pin: Point, rival: Point) -> _Finding:
    pair = (each for each in study.last_confirmations.values() if each.key in (rival.key, pin.key))
    if failures := [each.outcome.failure for each in pair if each.outcome.failure and each.rung == pin.rung]:
        full = f"but confirming failed ({failures[-1]})"
        return _Finding("can't tell", "but confirming failed", full, "search again to retry")
    seeds = max(_ADVISED_SEEDS, study.settings.confirm)
    brief = "but its error is known from one seed only"
    return _Finding("can't tell", brief, brief, f"confirm it with --confirm {seeds}")


def _points(points: float, *, up: bool) -> str:
    """A bound is rounded outwards."""
    hundredths = -(-points // 0.01) if up else points // 0.01
    return counted(round(hundredths / 100, 2), "point")
