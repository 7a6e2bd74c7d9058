"""Retraining points of a study, or any architectures, on paired seeds."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from filelock import Timeout

from nas.data.description import DataInfo
from nas.data.images import Images
from nas.data.loading import load_data
from nas.data.splits import Data
from nas.reporting.csv_files import write_comparison
from nas.reporting.output import try_writing, write_outputs
from nas.reporting.panels.retrained import Retrained, compare_runs
from nas.storage.runs.folder import RunFolder
from nas.storage.runs.result import RunResult, RunSettings
from nas.storage.studies.data_identity import has_selected_on
from nas.storage.studies.hosts import single_host
from nas.storage.studies.records import RunRecord
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import open_study
from nas.system.device_lock import sharing_cpu
from nas.system.devices import choose_device, describe_device
from nas.system.errors import TrainingError
from nas.system.files import safe_name
from nas.system.progress import SILENT, Progress
from nas.system.wording import counted, duration
from nas.timing.measure import Timer
from nas.timing.setup import choose_batch
from nas.training.runner import estimate_seconds
from nas.workflows.retraining.run import Run
from nas.workflows.retraining.selection import RetrainRequest
from search_spaces.architecture import Architecture
from search_spaces.costs import count_costs
from search_spaces.errors import InputError

RUNS = Path("runs")


@dataclass(frozen=True)
class Retraining:
    runs: dict[Path, RunResult]
    networks: list[Retrained]
    """Each one's mean error over its seeds, and its differences from the pins or the first network."""
    comparison: Path | None
    """The CSV file of errors and differences, where there was more than one run."""
    report: Path | None
    """The study's. Like `comparison`, it is None if it could not be written."""


def run_retrain(*, progress: Progress = SILENT, **options: Any) -> Retraining:
    """Train in full, score once and save, for each architecture and seed. `options` are `RetrainRequest`'s fields."""
    request = RetrainRequest(**options)
    device = choose_device(request.device)
    latency_device = choose_device(request.latency_device) if request.latency_device else device
    with ExitStack() as stack:
        storage = None
        if request.needs_study:
            storage = stack.enter_context(open_study(request.study, request.storage))
            stack.enter_context(single_host(storage.location))
        study = storage.read() if storage else None
        architectures = request.choose_architectures(study)
        usual_home = study.location.runs if study else RUNS
        home = Path(request.out or usual_home).expanduser()
        with sharing_cpu():
            data = _load_data(request, study, progress)
            runs = _plan_runs(request, architectures, _splits(data, request.validate, study, progress), home)
        batch = choose_batch(request.latency_batch, study.settings.setup if study else None)
        due = [run.architecture for run in runs if not run.folder.finished()]
        timer = Timer(latency_device, batch, len(data.info.classes), data.info.image_size, progress, to_fit=due)
        if study and not request.out:
            study.location.claim_folder()
        _announce(runs, device, progress)

        finished, failures = {}, []
        for run in stack.enter_context(closing(_as_claimed(runs, progress))):
            try:
                finished[run.folder.path] = result = run.complete(device, timer, progress)
            except TrainingError as failure:  # One network that diverges must not cost the others their runs.
                failures.append(failure)
                if len(runs) > 1:
                    progress.say(f"{failure}, with seed {run.settings.seed}.")
                continue
            progress.say(f"{result.name}, seed {result.seed}: {result.score.error:.2f}% {result.split} error")
            if storage:
                storage.append(RunRecord(result=result))
        results = {run.folder.path: finished[run.folder.path] for run in runs if run.folder.path in finished}
        networks = compare_runs(list(results.values()), study.settings.pins if study else ())
        table, comparison = home / "comparison.csv", None
        if len(results) > 1:
            comparison = try_writing(table, partial(write_comparison, networks, table), progress)
        report = write_outputs(storage.read(), progress) if storage else None
    if failures:
        others = f" The other runs are finished, in {home}." if results else ""
        raise TrainingError(f"{'; '.join(dict.fromkeys(map(str, failures)))}.{others}") from failures[0]
    return Retraining(results, networks, comparison, report)


def _as_claimed(runs: Sequence[Run], progress: Progress) -> Generator[Run, None, None]:
    """Each run while its folder is locked. Those that another process has come last, so that several can share them."""
    taken = []
    for run in runs:
        try:
            with run.folder.lock().acquire(blocking=False):
                yield run
        except Timeout:
            taken.append(run)
    for run in taken:
        progress.say(f"Waiting for the other process that took {run.folder.path}.")
        with run.folder.lock():
            yield run


def _announce(runs: Sequence[Run], device: torch.device, progress: Progress) -> None:
    due = [run for run in runs if not run.folder.finished()]
    one_of_each = {run.settings.key: run for run in due}
    seconds = {key: estimate_seconds(run.training, device, len(run.scored)) for key, run in one_of_each.items()}
    names = ", ".join(dict.fromkeys(run.architecture.name for run in runs))
    seeds = counted(len({run.settings.seed for run in runs}), "seed")
    progress.say(f"Training {names} with {seeds} for the {runs[0].settings.conditions}.")
    total = sum(seconds[run.settings.key] for run in due)
    progress.say(f"On {describe_device(device)}: about {duration(total)} from the start.")


def _load_data(request: RetrainRequest, study: Study | None, progress: Progress) -> Data:
    data = load_data(request.choose_source(study.settings if study else None), progress)
    for line in data.summary.brief():
        progress.say(line)
    is_changed = request.dataset is not None or request.image_size is not None
    if study and not is_changed and data.info.fingerprint != study.settings.data.fingerprint:
        change = f"The study searched on {study.settings.data.label}, and these are other images: {data.info.label}."
        if not study.settings.source.is_own:
            raise InputError(f"{change} Bring its own back, or name the data with --dataset if the change is meant.")
        progress.say(change)
    return data


class _Splits(NamedTuple):
    info: DataInfo
    training: Images
    scored: Images
    name: Literal["test", "validation"]


def _splits(data: Data, validate: bool, study: Study | None, progress: Progress) -> _Splits:
    if validate:
        fit, *held_back = data.search_splits()
        return _Splits(data.info, fit, Images.join(held_back), "validation")
    test, official, notes = data.read_test()
    for note in notes:
        progress.say(note)
    if is_used := study and has_selected_on(study, data, test):
        progress.say("The study chose its networks on some of the test images, so this gives a validation error.")
    info = data.info.model_copy(update={"official": data.info.official and official})
    return _Splits(info, data.all_training_images(), test, "validation" if is_used else "test")


def _plan_runs(
    request: RetrainRequest, architectures: Sequence[Architecture], splits: _Splits, home: Path
) -> list[Run]:
    info, images, scored, split = splits
    recipe = request.choose_recipe(architectures, info, len(images))
    runs, scored_on = {}, scored.fingerprint()
    for seed in range(request.seed, request.seed + request.seeds):
        for architecture in architectures:
            count_costs(architecture, len(info.classes), info.image_size)
            fields = {"key": architecture.key, "data": info, "recipe": recipe, "epochs": recipe.epochs}
            settings = RunSettings.parse(fields | {"seed": seed, "split": split, "scored_on": scored_on}, "The options")
            parts = [architecture.name, info.name, recipe.name, f"{recipe.epochs:g}ep", f"seed{seed}"]
            path = home / "-".join(map(safe_name, parts + ["validate"] * request.validate))
            if path in runs:
                raise InputError(f"Two of the architectures would share the folder {path}. Rename one.")
            alone = request.out and len(architectures) * request.seeds == 1
            runs[path] = Run(architecture, settings, RunFolder(home if alone else path), images, scored)
            runs[path].folder.check_free(settings)
    return list(runs.values())
