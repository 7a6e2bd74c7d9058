"""One run: an evaluation whose model, checkpoints and result are kept in a folder."""

import platform
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version

from nas import __version__
from nas.data.description import DataSource
from nas.models.inspection import count_with_ptflops, link_weights
from nas.storage.runs.folder import RunFolder
from nas.storage.runs.result import ClassResult, PtflopsCount, RunResult, RunSettings
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.progress import Progress
from nas.timing.disturbance import when_calm
from nas.timing.setup import Setup
from nas.training.evaluation import Evaluation
from nas.training.runner import Evaluated
from nas.training.trainer import Trainer
from nas.training.training_queue import TrainingQueue
from nas.workflows.retraining.latencies import RunLatencies
from search_spaces.outside import Network

CHECKPOINT_SECONDS = 60.0


@dataclass(frozen=True)
class Run:
    architecture: Network
    evaluation: Evaluation
    settings: RunSettings
    folder: RunFolder
    source: DataSource

    def submit(
        self,
        queue: TrainingQueue,
        latencies: RunLatencies,
        progress: Progress,
        on_end: Callable[[RunResult | TrainingError], None],
    ) -> None:
        """Do whatever of this run its folder lacks. The caller holds the folder's lock until `on_end`."""
        self.folder.begin(self.settings, self.architecture)
        if result := self.folder.finished():
            progress.say(f"{self.folder.path} is already finished.")
            return on_end(result)
        model = self.evaluation.model
        try:  # Before the training, so that a failure here costs nothing.
            measured = queue.with_memory_for(lambda: (latencies.measure_if_calm(model), count_with_ptflops(model)))
        except TrainingError as error:
            return on_end(TrainingError(f"{model.name} failed: {error}"))
        return queue.submit(
            self.evaluation,
            f"Training {model.name}, seed {self.settings.seed}",
            lambda evaluated: on_end(self._save(evaluated, latencies.setup, *measured)),
            _Checkpoints(self.folder, progress),
        )

    def _save(
        self, evaluated: Evaluated, setup: Setup, latency: float | None, counted: tuple[int, int]
    ) -> RunResult | TrainingError:
        model, settings, (outcome, classifier), (macs, params) = (
            self.evaluation.model,
            self.settings,
            evaluated,
            counted,
        )
        if classifier is None or (score := outcome.score) is None:
            return TrainingError(f"{model.name} failed: {outcome.failure}")
        result = RunResult(
            **dict(settings),
            name=model.name,
            test_error=score.error if settings.split == "test" else None,
            val_error=None if settings.split == "test" else score.error,
            params=model.costs.params,
            macs=model.costs.macs,
            ptflops=PtflopsCount(params=params, macs=macs),
            latency_ms=latency,
            latency_setup=setup,
            train_seconds=outcome.train_seconds,
            device=f"{outcome.device}, {'bfloat16' if 'bfloat16' in outcome.fast_paths else 'float32'}",
            fast_paths=outcome.fast_paths,
            versions={"nas": __version__, "python": platform.python_version()}
            | {name: version(name) for name in ("torch", "numpy")},
            classes=tuple(
                ClassResult(name=name, count=count, recall=recall)
                for name, count, recall in zip(settings.data.classes, score.counts, score.recalls(), strict=True)
            ),
            curve=outcome.curve,
            link_weights=link_weights(classifier.network, model.plan) if model.plan else (),
            score=score,
            source=self.source,
        )
        self.folder.save_worst_images(score, self.evaluation.split.scored)
        self.folder.finish(classifier, result)
        return result

    def add_latency(self, latencies: RunLatencies, progress: Progress) -> RunResult:
        """For a run that the machine was too busy to time. Raises DisturbedError if it stays so."""
        with out_of_memory_as_training_error():
            latency = when_calm(lambda: latencies.measure(self.evaluation.model), progress)
        with self.folder.lock():
            result = self.folder.open().result.model_copy(
                update={"latency_ms": latency, "latency_setup": latencies.setup}
            )
            self.folder.save_result(result)
        return result


class _Checkpoints:
    def __init__(self, folder: RunFolder, progress: Progress) -> None:
        self._folder, self._progress, self._saved = folder, progress, time.monotonic()

    def resume(self, trainer: Trainer) -> None:
        self._folder.resume(trainer)
        if trainer.done:
            evaluation = trainer.evaluation
            self._progress.say(f"Resuming {evaluation.model.name} at step {trainer.done:,} of {evaluation.steps:,}.")

    def save_if_due(self, trainer: Trainer) -> None:
        if time.monotonic() - self._saved >= CHECKPOINT_SECONDS:
            self._folder.save_checkpoint(trainer)
            self._saved = time.monotonic()
