"""Everything that a report shows, as values that can be tested without a browser."""

from collections import Counter
from dataclasses import dataclass

from nas.reporting.panels.effects import Effect, find_effects, hypervolume_progress
from nas.reporting.panels.pareto import View, make_views
from nas.reporting.panels.verdicts import Verdict, judge_pins, recommendation_text
from nas.reporting.tables import Row, class_rows, note_on
from nas.sampling.rivals import pick
from nas.storage.runs.result import RunResult
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted, milliseconds, short_count
from search_spaces.costs import count_costs
from search_spaces.presets import PUBLISHED, name_from_key, resolve_architecture
from search_spaces.wiring import Wiring


@dataclass(frozen=True)
class BlockDetail:
    sources: Wiring
    caption: str


@dataclass(frozen=True)
class RunDetail:
    caption: str
    curve: tuple[float, ...]
    link_weights: tuple[tuple[tuple[float, ...], ...], ...]
    classes: list[Row]


@dataclass(frozen=True)
class TrialDetail:
    """A row of the table, and what a click on it shows."""

    key: str
    number: int
    name: str
    pinned: bool
    on_front: bool
    error: float | None
    first_error: float | None
    """At the first rung, where all trials can be compared."""
    epochs: float
    latency: float | None
    params: int
    macs: int
    train_seconds: float | None
    note: str
    costs: str
    blocks: list[BlockDetail]
    curve: tuple[float, ...]
    command: str
    run: RunDetail | None


@dataclass(frozen=True)
class Report:
    name: str
    recommendation: str | None
    command: str | None
    verdicts: list[Verdict]
    facts: dict[str, str]
    views: list[View]
    trials: list[TrialDetail]
    first_shown: str | None
    effects: list[Effect]
    progress: list[tuple[float, float]]
    published: list[Row]


def make_report(study: Study) -> Report:
    front = set(study.front)
    best_runs = {
        run.key: run for run in sorted(study.runs, key=lambda run: (run.split == "test", run.epochs, -run.seed))
    }
    shown = pick(study, "recommended") if front else next(iter(study.points), None)
    return Report(
        name=study.location.name,
        recommendation=recommendation_text(study),
        command=study.location.retrain_command(shown.trial.number) if shown and front else None,
        verdicts=judge_pins(study),
        facts=_facts(study),
        views=make_views(study),
        trials=[_detail(study, point, point in front, best_runs.get(point.key)) for point in study.points],
        first_shown=shown.key if shown else None,
        effects=find_effects(study),
        progress=hypervolume_progress(study),
        published=_published(study),
    )


def _facts(study: Study) -> dict[str, str]:
    settings = study.settings
    states = Counter(trial.state for trial in study.trials)
    devices = sorted({trial.outcome.device for trial in study.trials if trial.outcome} - {""})
    latest = [record.outcome for record in study.last_confirmations.values()]
    failures = [outcome.failure for outcome in latest if outcome.failure]
    remarks = [remark for point in study.points if (remark := point.trial.candidate.remark)]
    return {
        "Data": settings.data.label + "; errors are means over the classes" * settings.data.balanced,
        "Budget": f"{'; then '.join(budget.label for budget in settings.ladder)}, recipe {settings.budget.recipe.name}",
        "Trained on": "; ".join(devices) or "nothing yet",
        "Latency": f"{study.setup.label}{', float32' * (study.setup.runtime != 'onnx-int8')}, at full size",
        "Space": f"{settings.space.name}, sampler {settings.sampler}",
        "Objectives": ", ".join(settings.objectives)
        + f"; limits: {settings.limits.label}" * bool(settings.limits.given),
        **({"Adapted": " ".join(remarks)} if remarks else {}),
        "Trials": ", ".join(f"{count:,} {state}" for state, count in states.items()) or "none yet",
        "Confirming": f"{counted(len(latest) - len(failures), 'training')} on fresh seeds"
        + (f"; {len(failures)} failed: {failures[-1]}" if failures else ""),
    }


def _detail(study: Study, point: Point, on_front: bool, run: RunResult | None) -> TrialDetail:
    trial, costs = point.trial, point.trial.candidate.costs
    figures = [
        point.error is not None and f"{point.error:.2f}% error after {study.settings.ladder[point.rung].length}",
        point.latency and f"{milliseconds(point.latency)} ms",
        f"{costs.params:,} parameters",
        f"{short_count(costs.macs)} MACs",
        f"{costs.activation_bytes / 2**20:.1f} MiB of activations",
        f"{costs.traffic_bytes / 2**20:.1f} MiB of memory traffic",
        trial.candidate.remark,
    ]
    return TrialDetail(
        key=point.key,
        number=trial.number,
        name=point.name,
        pinned=point.pinned,
        on_front=on_front,
        error=point.error,
        first_error=trial.outcome.score.error if trial.outcome and trial.outcome.score else None,
        epochs=round(study.settings.ladder[point.rung].epochs, 2),
        latency=point.latency,
        params=costs.params,
        macs=costs.macs,
        train_seconds=study.train_seconds(point),
        note=note_on(study, point),
        costs=" · ".join(str(figure) for figure in figures if figure),
        blocks=[BlockDetail(block.sources, block.description) for block in trial.candidate.architecture.blocks],
        curve=point.outcome.curve if point.outcome else (),
        command=study.location.retrain_command(trial.number),
        run=_run_detail(run) if run else None,
    )


def _run_detail(run: RunResult) -> RunDetail:
    caption = f"{run.score.error:.2f}% {run.conditions}, seed {run.seed}"
    return RunDetail(caption, run.curve, run.link_weights, class_rows(run))


def _published(study: Study) -> list[Row]:
    rows = {}
    for pin in study.settings.pins:
        if published := PUBLISHED.get(name := name_from_key(pin.key)):
            costs = count_costs(resolve_architecture(name))
            rows[name] = {
                "network": name,
                "published CIFAR-10 error %": f"{published.cifar10_error:.2f}",
                "published SVHN error %": f"{published.svhn_error:.2f}",
                "published ms": f"{published.cifar10_ms:.2f}",
                "published “Flops”, M": f"{published.mega_flops:.2f}",
                "our MACs, M": f"{costs.macs / 1e6:.2f}",
                "our parameters": f"{costs.params:,}",
            }
    return list(rows.values())
