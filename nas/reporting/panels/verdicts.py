"""For each pin, in plain sentences: is it on the front, and if not, is it really beaten?

The search only nominates a rival. Whether its error is lower is judged on fresh seeds and other images.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from nas.stats.comparison import MAX_SEEDS, Comparison, Difference
from nas.stats.scores import Score
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study

Kind = Literal["on the front", "beaten", "holds up", "can't tell", "off the front", "no result"]

_SAME_COST = 1.05


@dataclass(frozen=True)
class Verdict:
    pin: str
    kind: Kind
    text: str


def confirmed_scores(study: Study) -> dict[str, dict[int, Score]]:
    scores: dict[str, dict[int, Score]] = defaultdict(dict)
    for record in study.confirmations:
        if record.outcome.score:
            scores[record.key][record.seed] = record.outcome.score
    return dict(scores)


def judge_pins(study: Study) -> list[Verdict]:
    points = {point.key: point for point in study.points}
    pins = study.settings.pins
    comparison = Comparison(confirmed_scores(study), comparisons=len({pin.key for pin in pins}))
    return [_judge(study, pin.name, points.get(pin.key), comparison) for pin in pins]


def _judge(study: Study, name: str, pin: Point | None, comparison: Comparison) -> Verdict:
    if pin is None or pin.error is None:
        failure = pin and pin.trial.outcome and pin.trial.outcome.failure
        return Verdict(
            name,
            "no result",
            f"{name} failed: {failure}."
            if failure
            else f"{name} has not been trained yet. Search on, with more --trials if need be.",
        )
    subject = name if name == pin.name else f"{name}, which is the same architecture as {pin.name},"
    if pin in study.front:
        return Verdict(
            name, "on the front", f"{subject} is on the front: no network found is as good in every objective."
        )
    exclusion = study.exclusion(pin)
    opening = (
        f"{subject} is {exclusion}, and so is not on the front." if exclusion else f"{subject} is not on the front."
    )
    rivals = study.rivals(pin)
    if not rivals:
        twin = "" if exclusion else " Only its own wiring, with another last transition, scored better."
        return Verdict(name, "off the front", opening + twin)
    rival = next((rival for rival in rivals if comparison.difference(rival.key, pin.key)), rivals[0])
    kind, finding = _finding(difference := comparison.difference(rival.key, pin.key))
    failures = [r.outcome.failure for r in study.confirmations if r.outcome.failure and r.key in (rival.key, pin.key)]
    if failures and (not difference or difference.margin is None):
        finding = f"Can't tell whether that is beyond noise: confirming failed ({failures[-1]}). Search again to retry."
    assert rival.error is not None
    lead = (
        f"{rival.name} (trial {rival.trial.number}) {_savings(rival, pin)}, "
        f"and its error in the search was {pin.error - rival.error:.1f} points lower."
    )
    return Verdict(name, kind, f"{opening} {lead} {finding}")


def _finding(difference: Difference | None) -> tuple[Kind, str]:
    if difference is None or difference.margin is None:
        return (
            "can't tell",
            "Can't tell at this budget whether that is beyond noise: it takes at least 2 fresh seeds (--confirm 2).",
        )
    found = (
        f"On {difference.seeds} fresh seeds and other images it is {abs(difference.mean):.1f} ± "
        f"{difference.margin:.1f} points {'higher' if difference.mean > 0 else 'lower'}"
    )
    if difference.is_clear and difference.mean < 0:
        return "beaten", f"{found}, which is beyond noise."
    if difference.is_clear:
        return "holds up", f"{found}, which is beyond noise: its lead in the search was luck."
    if needed := difference.seeds_needed:
        cure = f"about {needed} seeds would settle a difference of this size (--confirm {needed})"
    else:
        cure = f"even {MAX_SEEDS} seeds would not settle so small a difference on this many images"
    return "can't tell", f"{found}. Can't tell at this budget: {cure}."


def _savings(rival: Point, pin: Point) -> str:
    def compare(cost: str, same: str, better: str, worse: str) -> str | None:
        ours, theirs = rival.values[cost], pin.values[cost]
        if not ours or not theirs:
            return None
        factor = max(theirs / ours, ours / theirs)
        return same if factor < _SAME_COST else (better if ours < theirs else worse).format(f"{factor:.1f}×")

    speed = compare("latency", "is about as fast", "is {} faster", "is {} slower")
    size = compare("params", "has about as many parameters", "has {} fewer parameters", "has {} more parameters")
    return " and ".join(filter(None, (speed, size)))
