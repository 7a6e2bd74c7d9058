"""What a click on a network shows: its costs, its wiring, and each of its trainings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from nas.reporting.exhibits import Figure, Table, slugs
from nas.reporting.figures.network import Shades, curve_plot, wiring_plot
from nas.reporting.findings import Findings
from nas.reporting.names import rule_settings, wiring_name
from nas.reporting.panels.mistakes import Mistakes, find_mistakes
from nas.reporting.tables import note_on
from nas.reporting.tabs import Tab, retrained_tabs, rung_tabs
from nas.storage.runs.result import RunResult
from nas.storage.studies.points import Point
from nas.storage.studies.records import RunRecord
from nas.system.wording import milliseconds, short_count
from nas.training.evaluation import Outcome
from search_spaces.architecture import Block
from search_spaces.outside import Network
from search_spaces.presets import PRESETS, name_from_key, resolve_architecture

CURVE_HEIGHT = 250


class WiredBlock(NamedTuple):
    block: Block
    description: str


@dataclass(frozen=True)
class Training:
    tab: Tab
    """Of the view that shows it."""
    seed: int | None
    """None for a trial's, which has the study's."""
    result: str
    curve: tuple[float, ...]
    shades: Shades = ()
    mistakes: Mistakes | None = None


@dataclass(frozen=True)
class NetworkDetail:
    key: str
    name: str
    slug: str
    costs: list[str]
    note: str
    command: str | None
    blocks: list[WiredBlock]
    trainings: list[Training]


def describe_networks(findings: Findings, embed_images: bool) -> list[NetworkDetail]:
    """The trials, and then what was retrained without being one."""
    study = findings.study
    slug_of = dict(zip(findings.names, slugs(findings.names.values()), strict=True))
    trainings = defaultdict(list)
    for key, training in (*_short_trainings(findings), *_retrainings(findings, slug_of, embed_images)):
        trainings[key].append(training)

    def detail(
        key: str,
        network: Network | None,
        costs: list[str],
        notes: list[str],
        command: str | None = None,
        rules: Sequence[str | None] = (),
    ) -> NetworkDetail:
        pairs = zip_longest(network.blocks if network else (), rules)
        blocks = [WiredBlock(block, _describe(findings, block, rule)) for block, rule in pairs]
        if network and not blocks:
            notes = ["A model from outside, so there is no wiring to show.", *notes]
        note = " ".join(filter(None, notes))
        return NetworkDetail(key, findings.names[key], slug_of[key], costs, note, command, blocks, trainings[key])

    details = {}
    for point in study.points:
        candidate, reason = point.trial.candidate, note_on(study, point)
        notes = [reason and f"{reason[0].upper()}{reason[1:]}.", candidate.remark, _file_name(point)]
        command = study.location.retrain_command(point.trial.number)
        rules = rule_settings(study.settings.space, point)
        details[point.key] = detail(point.key, candidate.architecture, _point_costs(point), notes, command, rules)
    for run in study.runs:
        if run.key not in details:
            network = _architecture_of(findings, run)
            notes = ["It was retrained, and is no trial.", "" if network else "Its wiring is in its run's folder only."]
            details[run.key] = detail(run.key, network, _costs(run.latency_ms, run.params, run.macs), notes)
    return list(details.values())


def network_exhibits(findings: Findings, network: NetworkDetail) -> Iterator[Figure | Table]:
    """For a paper, of a network that has a role or was retrained: its wiring, learning curves and mistakes."""
    runs = [training for training in network.trainings if training.mistakes]
    if not runs and network.key not in findings.roles:
        return
    blocks, how = [each.block for each in network.blocks], "a row for each reader, and a column for each source"
    if blocks:
        yield Figure(
            f"wiring-{network.slug}",
            f"The wiring of {network.name}: {how}",
            f"Study {findings.study.location.name}.",
            *wiring_plot(blocks),
        )
    for training in runs or network.trainings[-1:]:
        slug = training_slug(network.slug, training.tab, training.seed)
        caption = training_caption(findings, network.name, training.result)
        if training.curve:
            yield Figure(f"curve-{slug}", "Learning curve", caption, *curve_plot(training.curve), CURVE_HEIGHT)
        if blocks and training.shades:
            title = f"Link weights: {how}. Darker is a larger mean absolute weight within its row"
            yield Figure(f"weights-{slug}", title, caption, *wiring_plot(blocks, training.shades))
        yield from training.mistakes.exhibits if training.mistakes else ()


def training_slug(network: str, tab: Tab, seed: int | None) -> str:
    return f"{network}-{tab.id}" + f"-seed{seed}" * (seed is not None)


def training_caption(findings: Findings, name: str, result: str) -> str:
    return f"Study {findings.study.location.name}, {name}: {result}"


def _short_trainings(findings: Findings) -> Iterator[tuple[str, Training]]:
    study, settings = findings.study, findings.study.settings

    def result(outcome: Outcome, kind: str, rung: int) -> str:
        length = f"{settings.ladder[rung].length} on {settings.data.name}"
        return (
            f"{outcome.score.error:.2f}% {kind} error after {length}."
            if outcome.score
            else f"Failed: {outcome.failure}."
        )

    for rung, tab in enumerate(rung_tabs(study, "Search")):
        for point in study.points_at(rung):
            if point.outcome:
                yield point.key, Training(tab, None, result(point.outcome, "validation", rung), point.outcome.curve)
    tabs = rung_tabs(study, "Confirmed")
    for (key, rung, seed), record in sorted(study.last_confirmations.items()):
        yield key, Training(tabs[rung], seed, result(record.outcome, "confirming", rung), record.outcome.curve)


def _retrainings(findings: Findings, slug_of: dict[str, str], embed_images: bool) -> Iterator[tuple[str, Training]]:
    for group, tab in zip(findings.retrained, retrained_tabs(findings), strict=True):
        for run in sorted((run for each in group for run in each.runs), key=lambda run: run.seed):
            result = f"{run.score.error:.2f}% {run.conditions}, with seed {run.seed}."
            slug, caption = training_slug(slug_of[run.key], tab, run.seed), training_caption(findings, run.name, result)
            mistakes = find_mistakes(findings.study, run, slug, caption, embed_images)
            yield run.key, Training(tab, run.seed, result, run.curve, _shades(run), mistakes)


def _shades(run: RunResult) -> Shades:
    """Each weight beside the largest of its reader, squared to spread them out."""
    if not any(weights for block in run.link_weights for weights in block):
        return ()
    return [
        [[round(0.2 + 0.8 * (each / (max(weights) or 1)) ** 2, 2) for each in weights] for weights in block]
        for block in run.link_weights
    ]


def _architecture_of(findings: Findings, run: RunResult) -> Network | None:
    """A run of format 1 does not have its own, but it may be a pin's or a preset's."""
    stored = (record.architecture for record in findings.study.records if isinstance(record, RunRecord))
    known = (each for each in (*stored, *findings.study.settings.pins) if each and each.key == run.key)
    return next(known, resolve_architecture(name) if (name := name_from_key(run.key)) in PRESETS else None)


def _describe(findings: Findings, block: Block, rule: str | None) -> str:
    name, sizes = wiring_name(findings.study.settings.space, block), block.description.partition(", ")[2]
    return f"{name} wiring, {sizes}" if name else "; ".join(filter(None, [rule, sizes]))


def _file_name(point: Point) -> str:
    return "" if point.pinned else f"Its files and runs are named {point.name}."


def _point_costs(point: Point) -> list[str]:
    costs = point.trial.candidate.costs
    memory = [
        f"{costs.activation_bytes / 2**20:.1f} MiB of activations",
        f"{costs.traffic_bytes / 2**20:.1f} MiB of memory traffic",
    ]
    return _costs(point.latency, costs.params, costs.macs) + memory


def _costs(latency: float | None, params: int, macs: int) -> list[str]:
    return [f"{milliseconds(latency)} ms"] * bool(latency) + [f"{params:,} parameters", f"{short_count(macs)} MACs"]
