"""The one runner of evaluations."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol

import torch

from nas.models.classifier import Classifier
from nas.system.device_lock import sharing_device
from nas.system.devices import describe_device, synchronise
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.progress import Progress
from nas.training.batches import DeviceImages
from nas.training.evaluation import Evaluation, Outcome
from nas.training.scoring import score
from nas.training.trainer import Trainer

_SLICE_SECONDS = 0.5
_PROBE_BYTES = 2**30
_SCORING_SHARE = 0.3
"""About what scoring an image costs, beside training on it."""


class Checkpoints(Protocol):
    def resume(self, trainer: Trainer) -> None: ...

    def save_if_due(self, trainer: Trainer) -> None: ...


class Evaluated(NamedTuple):
    outcome: Outcome
    classifier: Classifier | None = None
    """None after a failure."""


class Runner:
    """Evaluations on one device, which share their images there."""

    def __init__(self, device: torch.device) -> None:
        self.device, self._images = device, DeviceImages(device)

    def start(self, evaluation: Evaluation) -> "SlicedTraining":
        return SlicedTraining(Trainer(evaluation, self._images))

    def run(
        self,
        evaluation: Evaluation,
        task: str,
        progress: Progress,
        between_slices: Callable[[], None] = lambda: None,
        checkpoints: Checkpoints | None = None,
    ) -> Evaluated:
        """Running out of memory and diverging are failures, and any other error passes through."""
        try:
            with out_of_memory_as_training_error():
                return self.train_and_score(evaluation, task, progress, between_slices, checkpoints)
        except TrainingError as error:
            return Evaluated(Outcome(failure=str(error)))

    def train_and_score(
        self,
        evaluation: Evaluation,
        task: str,
        progress: Progress,
        between_slices: Callable[[], None],
        checkpoints: Checkpoints | None,
    ) -> Evaluated:
        with sharing_device(self.device) as pause_for_timing:
            trainer = (training := self.start(evaluation)).trainer
            if checkpoints:
                checkpoints.resume(trainer)
            while trainer.done < evaluation.steps:
                training.start_slice()
                training.end_slice()
                progress.advance(task, trainer.done, evaluation.steps)
                if checkpoints:
                    checkpoints.save_if_due(trainer)
                between_slices()
                pause_for_timing()
            return training.finish(pause_for_timing)

    def estimate_seconds(self, evaluation: Evaluation) -> float:
        """From a few steps that are then thrown away. For a network that fails it is 0: its training will say why."""
        recipe, batch, is_cpu = evaluation.recipe, evaluation.recipe.batch, self.device.type == "cpu"
        if is_cpu:  # Here running out of memory kills the process, and no one would record the cause.
            batch = min(batch, max(2, _PROBE_BYTES // evaluation.model.costs.activation_bytes))
        probe, times = replace(evaluation, recipe=recipe.model_copy(update={"batch": batch})), list[float]()
        with sharing_device(self.device), suppress(TrainingError), out_of_memory_as_training_error():
            trainer = Trainer(probe, self._images)
            while trainer.done < min(evaluation.steps, probe.steps, 6 if is_cpu else 12) and sum(times) < 5:
                start = time.perf_counter()
                trainer.step()
                synchronise(self.device)
                times.append(time.perf_counter() - start)
        # The quickest step, as the first few also pay for memory that is new to the process.
        images = evaluation.steps * recipe.batch + _SCORING_SHARE * len(evaluation.split.scored)
        return min(times, default=0) / batch * images


class SlicedTraining:
    """Only `end_slice` waits for the device, and not once `is_ready`. So one thread can drive several in turn."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self._started = trainer, 0.0
        self._end = None if trainer.device.type == "cpu" else torch.Event(trainer.device)

    @property
    def is_ready(self) -> bool:
        return self._end is None or self._end.query()

    def start_slice(self) -> None:
        trainer, steps, self._started = self.trainer, self.trainer.evaluation.steps, time.perf_counter()
        trainer.step()
        while trainer.done < steps and time.perf_counter() - self._started < _SLICE_SECONDS:
            trainer.step()
        if self._end is not None:
            self._end.record()

    def end_slice(self) -> None:
        trainer = self.trainer
        if not trainer.losses[trainer.done - 1].isfinite():
            raise TrainingError(f"diverged: the loss was not finite by step {trainer.done}")
        trainer.seconds += time.perf_counter() - self._started

    def finish(self, between_batches: Callable[[], object] = lambda: None) -> Evaluated:
        trainer, split = self.trainer, self.trainer.evaluation.split
        outcome = Outcome(
            score=score(classifier := trainer.finish(), split.scored, split.info.balanced, between_batches),
            train_seconds=round(trainer.seconds, 3),
            curve=trainer.curve(),
            device=describe_device(trainer.device),
        )
        return Evaluated(outcome, classifier)
