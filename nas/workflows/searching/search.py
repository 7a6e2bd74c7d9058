"""A search from end to end: check everything, store its settings, run the workers, and write the report."""

import math
import time
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import torch

from nas.data.description import DataSource
from nas.data.loading import load_data
from nas.data.splits import Data, SearchSplits
from nas.models.model import model_for
from nas.reporting.output import write_outputs
from nas.sampling.proposals import NothingLeftError, Proposer
from nas.storage.studies.data_identity import record_splits, split_changes
from nas.storage.studies.hosts import single_host
from nas.storage.studies.location import Location
from nas.storage.studies.server import Server
from nas.storage.studies.settings import MAX_TRIALS, StudySettings
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import StudyStore
from nas.system.device_lock import CPU
from nas.system.devices import choose_device
from nas.system.errors import TrainingError
from nas.system.progress import Progress
from nas.timing.disturbance import DisturbedError
from nas.timing.runtimes.choice import choose_runtime
from nas.timing.runtimes.runtime import Runtime
from nas.timing.setup import choose_batch
from nas.timing.timer import Timer
from nas.training.runner import Runner
from nas.workers.pool import run_in_processes
from nas.workers.schedule import MAX_DEATHS, Invocation
from nas.workers.trial_data import TrialData
from nas.workers.worker import Worker
from nas.workflows.calls import with_options_of
from nas.workflows.options import SearchRequest
from nas.workflows.searching.announcement import announce
from nas.workflows.searching.pins import WantedPins
from nas.workflows.searching.settings import (
    choose_space,
    chosen_settings,
    measured_settings,
    superseded_space,
    time_limit,
)
from nas.workflows.searching.worker_process import WorkerProcess
from search_spaces.errors import InputError
from search_spaces.presets import distinct_by_name

MAX_WORKERS = 64
_GUESS_TOLERANCE = 1.3
"""The quickest network is only guessed at, so a limit that it nearly meets gets its chance."""


@dataclass(frozen=True)
class SearchResult:
    study: Study
    ended_early: str | None
    """Why the study has fewer trials than were asked for, if it does."""
    report: Path | None
    """None if it could not be written."""


def search_study(request: SearchRequest) -> SearchResult:
    """Run or continue a study, and write its table and report."""
    progress, started = request.progress, time.time()
    seconds, server = time_limit(request), Server.parse(request.storage)
    stored = _stored_settings(Location(request.study, server)) if request.study is not None else None
    space = choose_space(request, stored)
    source = request.source(stored.source if stored else DataSource(), request.flips)
    location = Location(request.study or f"{space.name}-{source.name}", server)
    devices = _devices(request, progress)
    runner = Runner(devices[0], request.at_once)
    begun = stored or _stored_settings(location)  # Its shape and setup hold, whatever the defaults are today.
    if superseded := superseded_space(request, space, begun):
        progress.say(f"The space {space.name} has changed since this study began. The study keeps its own.")
        space = superseded
    choices, wanted_pins = chosen_settings(request, space, stored), WantedPins.of(request, space, begun)
    runtime = _runtime(request, begun, location, devices[0])

    data = load_data(shaped := source.shaped_like(begun.data if begun else None), progress)
    splits = data.search_splits()
    batch = choose_batch(request.latency_batch, begun.setup if begun else None)
    shape, classes = data.info.shape, len(data.info.classes)
    choices["pins"], left_out = wanted_pins.fitted(choices["space"], data.info)
    pins = [model_for(pin, shape, classes) for pin in choices["pins"]]
    timer = Timer(runtime, batch, shape, progress, to_fit=pins)
    measuring = measured_settings(request, choices, data.info, splits, devices[0], begun)
    settings = StudySettings.parse(choices | measuring | {"source": source, "setup": timer.setup}, "The options")
    trial_data, proposer = TrialData(data.info, splits, settings.ladder), Proposer(settings)
    proposer.check_opening()
    if not begun:
        _check_limits(settings, proposer, timer)
    known = {pin.key for pin in begun.pins} if begun else set()
    for pin in (pin for pin in pins if not pin.plan and pin.key not in known):
        runtime.stopwatch(pin, 1)  # One that cannot be exported must not get into the study.

    with single_host(location), closing(StudyStore(location)) as storage:
        storage.update_settings(
            lambda stored: _continued(storage.read(), settings, data, splits) if stored else settings
        )
        if source.is_own:
            storage.append(record_splits(splits))
        study = storage.read()
        is_open_ended = request.trials is None and seconds < math.inf
        invocation = Invocation(
            MAX_TRIALS if is_open_ended else settings.trials, study.to_retry, started, seconds, len(devices)
        )
        for line in filter(None, [*data.summary.brief(), *left_out, *(pin.remark for pin in pins)]):
            progress.say(line)
        announce(study, proposer, trial_data, runner, invocation, progress)
        try:
            if len(devices) == 1:
                ended_early = Worker(storage, trial_data, runner, timer, invocation, progress).work()
            else:
                timed_on = runtime.device if request.latency_device or runtime.device == CPU else None
                named = tuple(pin.name for pin in pins if not pin.plan)
                process = partial(WorkerProcess, location, shaped, invocation, timer.setup, named, request.at_once)
                works = [(each, process(each, timed_on or each)) for each in map(str, devices)]
                reasons = run_in_processes(works, progress, max_starts=2 * MAX_DEATHS + 1)
                ended_early = next(filter(None, reasons), None)
        except TrainingError:
            write_outputs(storage.read(), progress)
            raise
        if is_open_ended:  # So that a later --confirm does not set more trials going.
            reached = {"trials": max(1, len(storage.read().trials))}
            storage.update_settings(lambda stored: (stored or settings).model_copy(update=reached))
        report = write_outputs(study := storage.read(), progress)
    if all(trial.state == "failed" for trial in study.trials) and study.trials and (last := study.trials[-1].outcome):
        raise TrainingError(f"Every trial failed. The last: {last.failure}")
    return SearchResult(study, ended_early, report)


run_search = with_options_of(SearchRequest)(search_study)


def _stored_settings(location: Location) -> StudySettings | None:
    with (
        single_host(location) if location.database.exists() else nullcontext(),
        closing(StudyStore(location)) as storage,
    ):
        return storage.stored_settings()


def _continued(study: Study, wanted: StudySettings, data: Data, splits: SearchSplits) -> StudySettings:
    stored, location = study.settings, study.location
    differences = stored.differences(wanted)
    is_same_source = stored.source.model_dump(exclude={"data_dir"}) == wanted.source.model_dump(exclude={"data_dir"})
    if wanted.source.is_own and stored.data.identity == wanted.data.identity:
        changes = split_changes(study, data, splits)
    else:
        has_changed = is_same_source and stored.data.identity != wanted.data.identity
        changes = [stored.data.change_to(wanted.data)] if has_changed else []
    if changes:
        raise InputError(
            f"The study '{location.name}' cannot be extended: {wanted.data.name} has changed or is now read "
            f"otherwise, so new trials could not be compared with its own ({'; '.join(changes)}). It still reports "
            "and retrains. Start a new study with --study NEW_NAME."
        )
    if differences:
        epochs = ",".join(f"{budget.epochs:.3g}" for budget in stored.ladder)
        raise InputError(
            f"The study '{location.name}' was begun with other settings, so new trials could not be compared "
            f"with its own ({'; '.join(differences)}). Start a new study with --study NEW_NAME, or go on with "
            f"this one by giving --study {location.name} and leaving those options out."
            + f" To add a rung, give --epochs {epochs},MORE."
            * any(each.startswith("budget") for each in differences)
        )
    changed = {
        name: getattr(wanted, name) for name in ("source", "sampler", "trials", "confirm", "planned_seeds", "margin")
    }
    changed["higher_rungs"] = stored.higher_rungs + wanted.higher_rungs[len(stored.higher_rungs) :]
    return stored.model_copy(update=changed | {"pins": distinct_by_name(stored.pins + wanted.pins)})


def _runtime(request: SearchRequest, begun: StudySettings | None, location: Location, device: torch.device) -> Runtime:
    given, stored = (request.runtime, request.latency_threads), begun.setup if begun else None
    runtime = choose_runtime(given[0], request.latency_device, given[1], stored=stored, usual_device=str(device))
    if stored and (given[0] not in (None, stored.runtime) or given[1] not in (None, stored.threads)):
        raise InputError(
            f"The study '{location.name}' is timed with --runtime {stored.runtime} on {stored.label}. Leave --runtime "
            "and --latency-threads out, or start a new study with --study NEW_NAME. To add an axis to its report, "
            "give them to `nas latency`."
        )
    return runtime


def _devices(request: SearchRequest, progress: Progress) -> list[torch.device]:
    """One for each worker: the machine's accelerators in turn, or its CPU at no less than a core each."""
    device, workers = choose_device(request.device), request.workers
    if not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"--workers must be 1 to {MAX_WORKERS}, not {workers}.")
    if device.type == "cpu" and workers > (cores := torch.get_num_threads()):
        progress.say(f"Using {cores} of the {workers} workers asked for: there are no more cores.")
        workers = cores
    if device.type == "cpu" or ":" in (request.device or ""):
        return [device] * workers
    return [torch.device(device.type, index % torch.accelerator.device_count()) for index in range(workers)]


def _check_limits(settings: StudySettings, proposer: Proposer, timer: Timer) -> None:
    """Refuse a study in which only the pins could ever be trained."""
    random = Random(0)
    try:
        proposer.nearest_allowed(settings.space.draw(random), set(), random)
        quickest = proposer.quickest() if settings.limits.latency else None
    except NothingLeftError as reason:
        if reason.is_exhausted:
            return
        raise InputError(str(reason)) from None
    try:
        ms = timer.time(settings.model(quickest.candidate.architecture)).ms if quickest else 0
    except DisturbedError:
        return
    if ms > _GUESS_TOLERANCE * (settings.limits.latency or 0):
        raise InputError(
            f"Nothing in the space meets --max-latency {settings.limits.latency:g}: its quickest network takes "
            f"about {ms:.3g} ms on {timer.setup.label}. Raise the limit, or give a space with smaller networks."
        )
