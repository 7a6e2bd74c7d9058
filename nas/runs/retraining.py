"""Retraining points of a study, or any architectures, on paired seeds."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from nas.data.description import DataInfo, DataSource
from nas.data.images import Images
from nas.data.loading import Data, load_data
from nas.devices import choose_device, describe_device
from nas.files import safe_name
from nas.progress import SILENT, Progress
from nas.reporting.output import write_outputs
from nas.reporting.tables import write_comparison
from nas.runs.folder import RunFolder
from nas.runs.result import RunResult, RunSettings
from nas.runs.run import Run
from nas.study.front import Pick, pick
from nas.study.leases import only_host
from nas.study.records import RunRecord
from nas.study.snapshot import Study
from nas.study.storage import open_study
from nas.timing.measure import Timer
from nas.timing.setup import choose_batch
from nas.training.loop import estimate_seconds
from nas.training.recipes import RECIPES, choose_recipe
from nas.wording import counted, duration
from search_spaces.architecture import Architecture
from search_spaces.costs import count_costs
from search_spaces.errors import InputError, look_up
from search_spaces.presets import ArchitectureLike, distinct_by_name, resolve_architecture

RUNS = Path("runs")
MAX_SEEDS = 100


@dataclass(frozen=True, kw_only=True)
class RetrainRequest:
    """The options of `nas retrain`. With a study, the data and the latency batch default to the study's."""

    study: str | None = None
    trials: Sequence[int] = ()
    pick: str | None = None
    front: bool = False
    pins: bool = False
    archs: Sequence[ArchitectureLike] = ()
    recipe: str = "fast"
    epochs: float | None = None
    seed: int = 0
    seeds: int = 1
    validate: bool = False
    out: str | Path | None = None
    dataset: str | Path | None = None
    data_dir: str | Path | None = None
    image_size: int | None = None
    flips: bool | None = None
    device: str | None = None
    latency_device: str | None = None
    latency_batch: int | None = None
    storage: str | None = None

    @property
    def names_points(self) -> bool:
        return bool(self.trials or self.pick or self.front or self.pins)


@dataclass(frozen=True)
class Retraining:
    runs: dict[Path, RunResult]
    comparison: Path | None
    """The CSV file of errors and differences, where there was more than one run."""
    report: Path | None


def run_retrain(*, progress: Progress = SILENT, **options: Any) -> Retraining:
    """Train in full, score once and save, for each architecture and seed. `options` are `RetrainRequest`'s fields."""
    request = RetrainRequest(**options)
    look_up("recipe", request.recipe, RECIPES)
    if not 1 <= request.seeds <= MAX_SEEDS:
        raise InputError(f"--seeds must be 1 to {MAX_SEEDS}, not {request.seeds}.")
    device = choose_device(request.device)
    latency_device = choose_device(request.latency_device) if request.latency_device else device
    with ExitStack() as stack:
        storage = None
        if request.study is not None or request.names_points or not request.archs:
            storage = stack.enter_context(open_study(request.study, request.storage))
            stack.enter_context(only_host(storage.location))
        study = storage.read() if storage else None
        architectures = _architectures(request, study)
        data = _load_data(request, study, progress)
        batch = choose_batch(request.latency_batch, study.settings.setup if study else None)
        timer = Timer(latency_device, batch, len(data.info.classes), data.info.image_size, progress)
        home = Path(request.out).expanduser() if request.out else study.location.folder / RUNS if study else RUNS
        runs = _plan_runs(request, architectures, data, home)

        first, results = runs[0], {}
        due = [run for run in runs if not run.folder.finished()]
        estimates = {run.settings.key: run for run in due}
        seconds = {key: estimate_seconds(run.training, device, len(run.held_back)) for key, run in estimates.items()}
        names = ", ".join(architecture.name for architecture in architectures)
        progress.say(f"Training {names} with {counted(request.seeds, 'seed')} for the {first.settings.conditions}.")
        total = sum(seconds[run.settings.key] for run in due)
        progress.say(f"On {describe_device(device)}: about {duration(total)} from the start.")
        for run in runs:
            results[run.folder.path] = result = run.complete(device, timer, progress)
            progress.say(f"{result.name}, seed {result.seed}: {result.score.error:.2f}% {result.split} error")
            if storage:
                storage.append(RunRecord(result=result))
        comparison = write_comparison(list(results.values()), home) if len(runs) > 1 else None
        if storage:
            write_outputs(storage.read())
    return Retraining(results, comparison, study.location.report if study else None)


def _architectures(request: RetrainRequest, study: Study | None) -> Sequence[Architecture]:
    chosen = [resolve_architecture(arch) for arch in request.archs]
    if study:
        which = request.pick or (None if request.names_points or request.archs else "knee")
        if (which or request.front) and not study.front:
            raise InputError(f"The study '{study.location.name}' has no front yet. Search on, or give --trial N.")
        points = [study.point(number) for number in request.trials] + study.front * request.front
        if which:
            picks = {name: name for name in get_args(Pick)}
            points.append(pick(study.front, study.settings.objectives, look_up("--pick", which, picks)))
        chosen = [*study.settings.pins * request.pins, *(point.architecture for point in points), *chosen]
    if not chosen:
        raise InputError("The study has no pins. Give --trial, --pick, --front or --arch.")
    return distinct_by_name(chosen)


def _load_data(request: RetrainRequest, study: Study | None, progress: Progress) -> Data:
    source = study.settings.source if study else DataSource()
    data = load_data(source.changed(request.dataset, request.data_dir, request.image_size, request.flips), progress)
    is_changed = request.dataset is not None or request.image_size is not None
    if study and not is_changed and data.info.fingerprint != study.settings.data.fingerprint:
        raise InputError(
            f"The study searched on {study.settings.data.label}, and these are other images: {data.info.label}. "
            "Bring its own back, or name the data with --dataset if the change is meant."
        )
    return data


def _splits(data: Data, validate: bool) -> tuple[DataInfo, Images, Images]:
    """What to train on, and what to score on."""
    if validate:
        fit, *held_back = data.search_splits()
        return data.info, fit, Images.join(held_back)
    test, official = data.read_test()
    return (
        data.info.model_copy(update={"official": data.info.official and official}),
        data.all_training_images(),
        test,
    )


def _plan_runs(request: RetrainRequest, architectures: Sequence[Architecture], data: Data, home: Path) -> list[Run]:
    info, images, held_back = _splits(data, request.validate)
    recipe = choose_recipe(request.recipe, info, len(images), request.epochs)
    split, runs = "validation" if request.validate else "test", {}
    scored_on = held_back.fingerprint()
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
            runs[path] = Run(architecture, settings, RunFolder(home if alone else path), images, held_back)
            runs[path].folder.check_free(settings)
    return list(runs.values())
