"""Retraining points of a study, or any architectures, on paired seeds."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nas.data.description import DataInfo, DataSource
from nas.data.loading import load_data
from nas.data.splits import Data
from nas.models.model import model_for
from nas.reporting.csv_files import write_comparison
from nas.reporting.findings import Findings
from nas.reporting.output import try_writing, write_outputs
from nas.reporting.panels.retrained import Retrained, compare_runs, with_differences
from nas.storage.runs.folder import RunFolder
from nas.storage.runs.result import RunResult, RunSettings
from nas.storage.studies.data_identity import has_selected_on
from nas.storage.studies.hosts import single_host
from nas.storage.studies.records import RunRecord
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import open_study
from nas.system.devices import choose_device, describe_device
from nas.system.errors import TrainingError
from nas.system.progress import Progress
from nas.system.wording import counted, duration, valid_text
from nas.timing.disturbance import DisturbedError
from nas.timing.runtimes.choice import choose_runtime
from nas.timing.setup import choose_batch
from nas.timing.timer import Timer
from nas.training.evaluation import Evaluation, Split
from nas.training.runner import Runner
from nas.workflows.calls import with_options_of
from nas.workflows.options import RetrainRequest
from nas.workflows.retraining.completion import complete_runs
from nas.workflows.retraining.folders import run_folders
from nas.workflows.retraining.latencies import RunLatencies
from nas.workflows.retraining.run import Run
from nas.workflows.retraining.selection import check_request, choose_architectures, choose_recipe, needs_study
from search_spaces.errors import InputError
from search_spaces.outside import Network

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
    study: Study | None
    """With these runs."""


def retrain_networks(request: RetrainRequest) -> Retraining:
    """Train in full, score once and save, for each architecture and seed."""
    check_request(request)
    progress = request.progress
    runner = Runner(device := choose_device(request.device), request.at_once)
    with ExitStack() as stack:
        storage = None
        if needs_study(request):
            storage = stack.enter_context(open_study(request.study, request.storage))
            stack.enter_context(single_host(storage.location))
        study = storage.read() if storage else None
        architectures = choose_architectures(request, study)
        usual_home = study.location.runs if study else RUNS
        home = Path(request.out or usual_home).expanduser()
        source = request.source(study.settings.source if study else DataSource(), request.flips)
        folders = run_folders(request, architectures, home, valid_text(source.name)).values()
        earlier = [result for folder in folders if (result := folder.finished())]
        setup = study.settings.setup if study else next((result.latency_setup for result in earlier), None)
        runtime = choose_runtime(
            request.runtime, request.latency_device, request.latency_threads, stored=setup, usual_device=str(device)
        )
        data = load_data(source.shaped_like(_earlier_data(source, folders, study)), progress)
        remarks = [*data.summary.brief(), *_data_change(request, study, data)]
        runs = _plan_runs(request, architectures, *_split(data, request.validate, study, remarks), home, source)
        due = [run.evaluation.model for run in runs if not run.folder.finished()]
        timer = Timer(runtime, choose_batch(request.latency_batch, setup), data.info.shape, progress, to_fit=due)
        latencies = RunLatencies(timer, earlier, due, storage if study and study.times_like(data.info) else None)
        if study and not request.out:
            study.location.claim_folder()
        for remark in filter(None, [*remarks, *dict.fromkeys(model.remark for model in due)]):
            progress.say(remark)
        _announce(runs, study, runner, progress)

        def record(run: Run, result: RunResult) -> None:
            if storage:
                storage.append(RunRecord(result=result, architecture=run.architecture, planned_seeds=request.seeds))

        finished, failures = dict[Path, RunResult](), list[TrainingError]()

        def end(run: Run, result: RunResult | TrainingError) -> None:
            if isinstance(result, TrainingError):  # One network that diverges must not cost the others their runs.
                failures.append(result)
                if len(runs) > 1:
                    progress.say(f"{result}, with seed {run.settings.seed}.")
                return
            finished[run.folder.path] = result
            progress.say(f"{result.name}, seed {result.seed}: {result.score.error:.2f}% {result.split} error")
            if result.latency_ms:
                record(run, result)

        complete_runs(runs, runner, latencies, progress, end)
        results = {run.folder.path: finished[run.folder.path] for run in runs if run.folder.path in finished}
        untimed = [run for run in runs if run.folder.path in results and not results[run.folder.path].latency_ms]
        results |= _time_later(untimed, latencies, progress)
        for run in untimed:
            record(run, results[run.folder.path])
        timed = map(storage.read().with_latency, results.values()) if storage else results.values()
        networks = compare_runs(list(timed), study.settings.pins if study else (), planned_seeds=request.seeds)
        if storage:
            networks = with_differences(networks, Findings(storage.read()).retrained_differences)
        table, comparison = home / "comparison.csv", None
        if len(results) > 1:
            comparison = try_writing(table, partial(write_comparison, networks, table), progress)
        study = storage.read() if storage else None
        report = write_outputs(study, progress) if study else None
    if failures:
        others = f" The other runs are finished, in {home}." if results else ""
        raise TrainingError(f"{'; '.join(dict.fromkeys(map(str, failures)))}.{others}") from failures[0]
    return Retraining(results, networks, comparison, report, study)


run_retrain = with_options_of(RetrainRequest)(retrain_networks)


def _earlier_data(source: DataSource, folders: Iterable[RunFolder], study: Study | None) -> DataInfo | None:
    """What a run that has begun, or else the study, made of these images."""
    if begun := next(filter(None, (folder.begun() for folder in folders)), None):
        return begun.data
    return study.settings.data if study and study.settings.source.name == source.name else None


def _time_later(runs: Sequence[Run], latencies: RunLatencies, progress: Progress) -> dict[Path, RunResult]:
    """Finished runs that the machine was too busy to time before their training."""
    timed = {}
    try:
        for run in runs:
            timed[run.folder.path] = run.add_latency(latencies, progress)
    except (DisturbedError, TrainingError) as cause:
        progress.say(
            f"{counted(len(runs) - len(timed), 'run')} could not be timed: {cause}. The training is kept, and "
            "the same command adds the latency later."
        )
    return timed


def _announce(runs: Sequence[Run], study: Study | None, runner: Runner, progress: Progress) -> None:
    due = [run for run in runs if not run.folder.finished()]
    one_of_each = {run.settings.key: run for run in due}
    seconds = {key: runner.estimate_seconds(run.evaluation) for key, run in one_of_each.items()}
    trials = {point.key: f" ({point.label})" for point in study.points if not point.pinned} if study else {}
    names = ", ".join(dict.fromkeys(run.architecture.name + trials.get(run.settings.key, "") for run in runs))
    seeds = counted(len({run.settings.seed for run in runs}), "seed")
    progress.say(f"Training {names} with {seeds} for the {runs[0].settings.conditions}.")
    total = sum(seconds[run.settings.key] for run in due)
    progress.say(f"On {describe_device(runner.device)}: about {duration(total)} from the start.")


def _data_change(request: RetrainRequest, study: Study | None, data: Data) -> list[str]:
    is_meant = (request.dataset, request.image_size, request.channels) != (None, None, None)
    if not study or is_meant or data.info.fingerprint == study.settings.data.fingerprint:
        return []
    change = f"These are not the images that the study searched on ({study.settings.data.change_to(data.info)})."
    if not study.settings.source.is_own:
        raise InputError(f"{change} Bring its own back, or name the data with --dataset if the change is meant.")
    return [change]


def _split(data: Data, validate: bool, study: Study | None, remarks: list[str]) -> tuple[Split, str]:
    """Also what an error on it is called. Adds to `remarks`."""
    if validate:
        split = Split(data.info, *data.validation_split())
        remarks.append(
            f"With --validate, it trains on {counted(len(split.training), 'image')} and scores {len(split.scored):,} "
            "others. The test set stays unread."
        )
        return split, "validation"
    test, official, notes = data.read_test()
    remarks += notes
    if is_used := study and has_selected_on(study, data, test):
        remarks.append("The study chose its networks on some of the test images, so this gives a validation error.")
    info = data.info.model_copy(update={"official": data.info.official and official})
    return Split(info, data.all_training_images(), test), "validation" if is_used else "test"


def _plan_runs(
    request: RetrainRequest,
    architectures: Sequence[Network],
    split: Split,
    scored_as: str,
    home: Path,
    source: DataSource,
) -> list[Run]:
    info, runs = split.info, []
    recipe = choose_recipe(request, architectures, info, len(split.training))
    models = {each: model_for(each, info.shape, len(info.classes)) for each in architectures}
    shared = {"data": info, "recipe": recipe, "epochs": recipe.epochs, "split": scored_as}
    shared["scored_on"] = split.scored.fingerprint()
    for (seed, architecture), folder in run_folders(request, architectures, home, info.name, recipe.epochs).items():
        model = models[architecture]
        settings = RunSettings.parse(shared | {"key": model.key, "seed": seed}, "The options")
        folder.check_free(settings)
        runs.append(Run(architecture, Evaluation(model, recipe, seed, split), settings, folder, source))
    return runs
