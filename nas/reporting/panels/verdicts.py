"""For each pin, in one sentence: how much cheaper its rival is, and how much worse it could be.

The search only nominates the rival. Its error is judged on fresh seeds and other images.
"""

import math
from dataclasses import dataclass
from statistics import mean
from typing import Literal, NamedTuple

from nas.reporting.panels.retrained import runs_by_conditions
from nas.sampling.rivals import cheaper_than, nominate, recommend, verdict_test
from nas.stats.comparison import Difference, Test, paired_difference
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted

Kind = Literal["beaten", "matched", "holds up", "can't tell", "no rival", "no result"]
_FEWEST_FOR_A_MATCH, _ADVISED_SEEDS = 4, 5


class Evidence(NamedTuple):
    difference: Difference
    test: Test
    epochs: float
    budget: str
    flag: str
    """The one that adds seeds."""


@dataclass(frozen=True)
class Verdict:
    pin: str
    kind: Kind
    text: str
    rival: Point | None = None
    speed: float | None = None
    evidence: Evidence | None = None


def recommendation_text(study: Study) -> str | None:
    if not (recommended := recommend(study)):
        return None
    point, budget = recommended.point, study.settings.ladder[recommended.point.rung]
    assert point.outcome and point.outcome.score
    images = counted(sum(point.outcome.score.counts), "validation image")
    error = f"After {budget.length} it had {point.known_error:.2f}% error on {images}"
    if scores := study.confirmed_scores(point.rung).get(point.key, {}).values():
        error += f", and {mean(each.error for each in scores):.2f}% on others with {counted(len(scores), 'fresh seed')}"
    return f"Take {point.label}: {recommended.reason}. {error}."


def judge_pins(study: Study) -> list[Verdict]:
    points = {point.key: point for point in study.points}
    return [_judge(study, pin.name, points.get(pin.key)) for pin in study.settings.pins]


def _judge(study: Study, name: str, pin: Point | None) -> Verdict:
    if pin is None or pin.error is None:
        failure = pin and pin.outcome and pin.outcome.failure
        cause = (
            f"failed: {failure}" if failure else "has not been trained yet. Search on, with more --trials if need be"
        )
        return Verdict(name, "no result", f"{name} {cause}.")
    if study.cost_of(pin) == math.inf:
        return Verdict(name, "no result", f"{name} has not been timed yet. Run `nas latency` on a calm machine.")
    subject = name if name == pin.name else f"{name} (the same architecture as {pin.name})"
    if (rival := nominate(study, pin)) is None:
        text = f"The search has no usable network that is {study.settings.cheaper} than {subject}."
        return Verdict(name, "no rival", text + _beside_recommended(study, pin))
    # New timings or trials can change the nominee. Until that is confirmed, the best of those that are stands.
    if not (evidence := _evidence(study, pin, rival)):
        confirmed = study.confirmed_scores(pin.rung)
        among = [point for point in cheaper_than(study, pin) if len(confirmed.get(point.key, ())) > 1]
        rival = nominate(study, pin, among) or rival
        evidence = _evidence(study, pin, rival)
    speed = study.cost_of(pin) / study.cost_of(rival)
    gain = f"{rival.label} {study.settings.gain_label(speed)} {subject}"
    if evidence is None:
        return Verdict(name, "can't tell", f"{gain}, but {_why_unconfirmed(study, pin, rival)}.", rival, speed)
    kind, finding = _finding(evidence, study.settings.margin)
    return Verdict(name, kind, f"{gain}, {finding}.", rival, speed, evidence)


def _beside_recommended(study: Study, pin: Point) -> str:
    """What was seen, and no claim: the verdicts' risk is not spent on this pair."""
    if not (recommended := recommend(study)) or (chosen := recommended.point).key == pin.key:
        return ""
    ours, theirs = (study.confirmed_scores(pin.rung).get(point.key, {}) for point in (chosen, pin))
    if not (seeds := ours.keys() & theirs.keys()):
        return ""
    error, pins_error = (mean(scores[seed].error for seed in seeds) for scores in (ours, theirs))
    return (
        f" The recommended {chosen.label} costs "
        f"{study.cost_of(chosen) / study.cost_of(pin):.2f} times as much, and on {counted(len(seeds), 'fresh seed')} "
        f"had {error:.2f}% error against {pins_error:.2f}%. To test that gap, "
        f"retrain with --pick recommended --pins --seeds {_ADVISED_SEEDS}."
    )


def _evidence(study: Study, pin: Point, rival: Point) -> Evidence | None:
    """The longest test runs that the pair shares, or else its confirmations. Either needs two seeds."""
    budget = study.settings.ladder[pin.rung]
    for runs in runs_by_conditions(study):
        first = runs[0]
        if (
            first.split == "test"
            and first.data.fingerprint == study.settings.data.fingerprint
            and first.epochs > budget.epochs
        ):
            ours, theirs = ({run.seed: run.score for run in runs if run.key == point.key} for point in (rival, pin))
            test = verdict_test(study, study.planned_run_seeds(first))
            if (difference := paired_difference(ours, theirs, test)) and difference.seeds > 1:
                label = f"retrained for {counted(first.epochs, 'epoch')} of {first.recipe.name}"
                return Evidence(difference, test, first.epochs, label, "retrain --seeds")
    scores, test = study.confirmed_scores(pin.rung), verdict_test(study, study.settings.planned_seeds or 2)
    difference = paired_difference(scores.get(rival.key, {}), scores.get(pin.key, {}), test)
    return (
        Evidence(difference, test, budget.epochs, budget.length, "--confirm")
        if difference and difference.seeds > 1
        else None
    )


def _finding(evidence: Evidence, margin: float) -> tuple[Kind, str]:
    difference = evidence.difference
    assert difference.low is not None and difference.high is not None
    basis = f"({evidence.budget}, {difference.seeds} seeds)"
    if difference.high < 0:
        return "beaten", f"and its error is at least {_points(-difference.high, up=False)} lower {basis}"
    bound = f"its error is at most {_points(difference.high, up=True)} higher {basis}"
    if difference.high <= margin:
        return "matched", f"and {bound}"
    if difference.low > 0:
        return "holds up", f"but its error is at least {_points(difference.low, up=False)} higher {basis}"
    if needed := difference.seeds_to_bound(margin, evidence.test):
        cure = f"{evidence.flag} {needed} is likely to show a match"
    elif difference.seeds < _FEWEST_FOR_A_MATCH:
        cure = f"so few seeds say little, and {evidence.flag} {_ADVISED_SEEDS} would narrow that"
    else:
        cure = "more seeds are unlikely to show a match, but more held-back images or a wider --margin might"
    if difference.high >= 100:
        bound = f"its error has no useful bound {basis}"
    return "can't tell", f"and {bound}, where {difference.mean:+.1f} was seen: {cure}"


def _why_unconfirmed(study: Study, pin: Point, rival: Point) -> str:
    failures = [r.outcome.failure for r in study.confirmations if r.outcome.failure and r.key in (rival.key, pin.key)]
    if failures:
        return f"confirming failed ({failures[-1]}): search again to retry"
    seeds = max(_ADVISED_SEEDS, study.settings.confirm)
    return f"its error is known from one seed only: confirm it with --confirm {seeds}"


def _points(points: float, *, up: bool) -> str:
    """A bound is rounded outwards."""
    hundredths = -(-points // 0.01) if up else points // 0.01
    return counted(round(hundredths / 100, 2), "point")
