"""What a search, a retraining and a timing print when they have ended."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nas.cli.display import print_table, say
from nas.reporting.names import network_names
from nas.reporting.panels.answer import find_answer, why_no_front
from nas.reporting.panels.ranking import NOT_RANKED, ranking_rows
from nas.reporting.panels.retrained import Retrained, own_latencies
from nas.reporting.panels.verdicts import judge_pins
from nas.reporting.ranking import rank_networks
from nas.reporting.tables import class_rows, difference_rows, error_rows, front_rows, gain_rows, left_off_front
from nas.storage.studies.snapshot import Study
from nas.system.wording import counted, milliseconds
from nas.timing.setup import Setup
from search_spaces.shapes import Shape

if TYPE_CHECKING:
    from nas.workflows.retraining.retrain import Retraining
    from nas.workflows.searching.search import SearchResult

_MAX_CLASSES_SHOWN = 30


def show_search(result: SearchResult) -> None:
    study = result.study
    say()
    if result.ended_early:
        say(f"The search ends at {counted(len(study.trials), 'trial')}. {result.ended_early}")
    if study.front:
        title = (
            f"The front: validation errors after {study.settings.ladder[study.front[0].rung].length} on "
            f"{study.settings.data.label}; latency on {study.setup.label}"
        )
        _show_front(title, study, study.setup)
    else:
        say(why_no_front(study))
    if ranked := rank_networks(study):
        print_table("The ranking at equal cost, on fresh seeds", ranking_rows(ranked))
    elif study.settings.at_macs:
        say(NOT_RANKED)
    if (answer := find_answer(study)) and (gains := gain_rows(study)):
        print_table(f"The recommended {answer.name} against each pin, as seen", gains)
    _show_verdicts(study)
    _show_path("Report", result.report)
    if answer:
        say(answer.text)
        say(f"Retrain it: {answer.command}")


def show_retraining(done: Retraining) -> None:
    first, latencies = done.networks[0].first, own_latencies(done.networks)
    say()
    if len(done.runs) == 1 and first.data.balanced and len(first.classes) <= _MAX_CLASSES_SHOWN:
        print_table("By class", class_rows(first))
    networks = [_named_as_in(done.study, each) for each in done.networks] if done.study else done.networks
    print_table(f"The {first.conditions}; latency on {first.latency_setup.label}", error_rows(networks, latencies))
    if differences := difference_rows(networks, latencies):
        print_table("Differences on paired seeds", differences)
        if done.study:
            _show_verdicts(done.study, {each.first.key for each in networks})
    for folder in done.runs:
        _show_path("Run", folder)
    _show_path("Table", done.comparison)
    _show_path("Report", done.report)


def show_timed_study(study: Study, setup: Setup, report: Path | None) -> None:
    say()
    title = f"The front on {setup.label}: short-run validation errors on {study.settings.data.label}"
    _show_front(title, study, setup)
    _show_path("Report", report)


def show_latencies(latencies: dict[str, float], setup: Setup, shape: Shape) -> None:
    first = next(iter(latencies.values()))
    rows = [
        {"name": name, "latency ms": milliseconds(ms), "speed": f"{first / ms:.2f}×"} for name, ms in latencies.items()
    ]
    print_table(f"{shape.label} images on {setup.label}", rows)


def _show_verdicts(study: Study, only: Collection[str] | None = None) -> None:
    """`only` has the keys of the pins to speak of."""
    if verdicts := [each for each in judge_pins(study) if only is None or each.pin_key in only]:
        for verdict in verdicts:
            say(f"{verdict.kind.capitalize()}: {verdict.text}")
        say()


def _named_as_in(study: Study, network: Retrained) -> Retrained:
    """So that the search, its report and its retraining all speak of "trial 7"."""
    names = network_names(study)
    runs = tuple(run.model_copy(update={"name": names.get(run.key, run.name)}) for run in network.runs)
    gaps = (
        (base.model_copy(update={"name": names.get(base.key, base.name)}), gap) for base, gap in network.differences
    )
    return replace(network, runs=runs, differences=tuple(gaps))


def _show_front(title: str, study: Study, setup: Setup) -> None:
    print_table(title, front_rows(study, setup))
    if left_off := left_off_front(study.highest_front(setup)):
        say(left_off)
        say()


def _show_path(label: str, path: Path | None) -> None:
    if path:
        say(f"{label}: {path}")
