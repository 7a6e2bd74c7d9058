"""How the study was run, and how far its claims go."""

from collections import Counter

from nas.reporting.exhibits import Panel, Table, number
from nas.reporting.findings import Findings
from nas.reporting.tables import FACTOR, SIGNED, without_empty_columns
from nas.sampling.rivals import pick
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted


def method_panel(findings: Findings) -> Panel:
    note = "Only results with equal settings are compared."
    return Panel("Method", note, facts=method_facts(findings.study), is_folded=True)


def method_facts(study: Study) -> dict[str, str]:
    settings = study.settings
    states = Counter(trial.state for trial in study.trials)
    devices = sorted({trial.outcome.device for trial in study.trials if trial.outcome} - {""})
    latest = [record.outcome for record in study.last_confirmations.values()]
    failures = [outcome.failure for outcome in latest if outcome.failure]
    remarks = [remark for point in study.points if (remark := point.trial.candidate.remark)]
    return {
        "Space": f"{settings.space.name}, sampler {settings.sampler}",
        "Objectives": ", ".join(settings.objectives)
        + f"; limits: {settings.limits.label}" * bool(settings.limits.given),
        "Budget": f"{'; then '.join(budget.label for budget in settings.ladder)}, recipe {settings.budget.recipe.name}",
        "Trained on": "; ".join(devices) or "nothing yet",
        "Latency": f"{study.setup.label}{', float32' * (study.setup.runtime != 'onnx-int8')}, at full size",
        **({"Adapted": " ".join(remarks)} if remarks else {}),
        "Trials": ", ".join(f"{count:,} {state}" for state, count in states.items()) or "none yet",
        "Confirming": f"{counted(len(latest) - len(failures), 'training')} on fresh seeds"
        + (f"; {len(failures)} failed: {failures[-1]}" if failures else ""),
    }


def caveats_panel(findings: Findings) -> Panel:
    study, settings = findings.study, findings.study.settings
    knee = f" Here that is {findings.names[pick(study, 'knee').key]}." if study.front else ""
    by_margin = (
        f" The {settings.cheapest} network within that of the most accurate is recommended: the green band in the "
        "highest rung's plot."
    )
    facts = {
        "Short runs": "Their errors favour shallow networks. The best of many is partly lucky, and a difference of a "
        "point is usually noise.",
        "Latency": "It holds for one setup, and the order can change on another device. `nas latency` adds an axis.",
        "Front": "The line in a plot is the front for that plot's two axes. Outlined points are on the study's front, "
        "in all its objectives. Hollow ones are over a limit, or no better than guessing.",
        "Margin": f"Up to {settings.margin_label} more error counts as a match."
        + by_margin * findings.is_recommended_by_margin,
        "Knee": f"--pick knee retrains the network nearest to the best of every objective at once.{knee}",
        "Pin": "A network that you know, trained as the trials are, to compare them with.",
        "Rung": "One length of training. All trials train at the first rung, and the promising ones at longer ones.",
        "Rival": f"The {settings.cheapest} searched network that is likely to match a pin. It is judged on fresh seeds "
        "and other images, or on test runs once both have been retrained with two seeds or more.",
        "Verdicts": "Beaten: the rival's error is lower. Matched: it is higher by the margin at most. Holds up: it is "
        "higher, and perhaps by more. All the claims on this page hold together with 95% confidence.",
    }
    if settings.at_macs:
        facts = {term: text for term, text in facts.items() if term not in ("Margin", "Rival", "Verdicts")}
        facts["Ranking"] = (
            "The pins and the search's most accurate networks, by their mean error on fresh seeds. A network could be "
            "the best until another is shown to have a lower error."
        )
    note = "What the words on this page mean, and how far its claims go."
    return Panel("Terms and caveats", note, _verdict_tables(findings), facts, is_folded=True)


def _verdict_tables(findings: Findings) -> list[Table]:
    rows = [
        {
            "pin": each.pin,
            "verdict": each.kind,
            "rival": findings.names[each.rival.key] if each.rival else "",
            "gain": number(each.speed, FACTOR),
            "error, points": number(each.evidence.difference.mean if each.evidence else None, SIGNED),
            "at most": number(each.evidence.difference.high if each.evidence else None, SIGNED),
            "rests on": each.evidence.basis if each.evidence else "",
        }
        for each in findings.verdicts
    ]
    title = "The verdicts: each pin's cost over its rival's, and the rival's error less the pin's"
    caption = findings.caption(f"On {findings.study.settings.data.label}")
    return [Table("verdicts", title, caption, without_empty_columns(rows))] if rows else []
