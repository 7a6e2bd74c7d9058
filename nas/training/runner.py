"""Beginning evaluations on a device, and ending them with a score."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol

import torch

from nas.models.classifier import Classifier
from nas.system.device_lock import sharing_device
from nas.system.devices import describe_device
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.training.batches import DeviceImages
from nas.training.evaluation import Evaluation, Outcome
from nas.training.scoring import score
from nas.training.trainer import Trainer
from search_spaces.errors import InputError

AT_ONCE_ON_CUDA, MAX_AT_ONCE = 8, 16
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


class Training(Protocol):
    """An evaluation under way. Only `end_slice` and `finish` wait for the device."""

    @property
    def steps_left(self) -> int: ...

    def offer_step(self) -> bool:
        """Queue a step, unless the device has enough of them in hand."""

    def end_slice(self, seconds: float) -> None:
        """`seconds` are this training's share of the slice."""

    def save_if_due(self) -> None: ...

    def finish(self, between_batches: Callable[[], object]) -> Evaluated: ...


class Runner:
    """Evaluations on one device, which share their images there."""

    def __init__(self, device: torch.device, at_once: int | None = None) -> None:
        if at_once is not None and not 1 <= at_once <= MAX_AT_ONCE:
            raise InputError(f"--at-once must be 1 to {MAX_AT_ONCE}, not {at_once}.")
        self.device, self._images = device, DeviceImages(device)
        self.at_once = at_once or (AT_ONCE_ON_CUDA if device.type == "cuda" else 1)

    def trainer(self, evaluation: Evaluation, slot: int = 0) -> Trainer:
        return Trainer(evaluation, self._images, slot)

    def start(self, evaluation: Evaluation, slot: int, checkpoints: Checkpoints | None) -> Training:
        trainer = self.trainer(evaluation, slot)
        if checkpoints:
            checkpoints.resume(trainer)
        return _SlicedTraining(trainer, checkpoints)

    def estimate_seconds(self, evaluation: Evaluation) -> float:
        """From a few steps that are then thrown away. For a network that fails it is 0: its training will say why."""
        recipe, batch, is_cpu = evaluation.recipe, evaluation.recipe.batch, self.device.type == "cpu"
        if is_cpu:  # Here running out of memory kills the process, and no one would record the cause.
            batch = min(batch, max(2, _PROBE_BYTES // evaluation.model.costs.activation_bytes))
        probe, times = replace(evaluation, recipe=recipe.model_copy(update={"batch": batch})), list[float]()
        with sharing_device(self.device), suppress(TrainingError), out_of_memory_as_training_error():
            trainer = self.trainer(probe)
            while trainer.done < min(evaluation.steps, probe.steps, 6 if is_cpu else 12) and sum(times) < 5:
                start = time.perf_counter()
                trainer.step()
                trainer.stream.wait()
                times.append(time.perf_counter() - start)
        # The quickest step, as the first few also pay for memory that is new to the process.
        images = evaluation.steps * recipe.batch + _SCORING_SHARE * len(evaluation.split.scored)
        return min(times, default=0) / batch * images


class _SlicedTraining:
    def __init__(self, trainer: Trainer, checkpoints: Checkpoints | None) -> None:
        self._trainer, self._checkpoints = trainer, checkpoints

    @property
    def steps_left(self) -> int:
        return self._trainer.evaluation.steps - self._trainer.done

    def offer_step(self) -> bool:
        if has_room := self._trainer.stream.has_room:
            self._trainer.step()
        return has_room

    def end_slice(self, seconds: float) -> None:
        trainer = self._trainer
        trainer.stream.wait()
        if not trainer.losses[trainer.done - 1].isfinite():
            raise TrainingError(f"diverged: the loss was not finite by step {trainer.done}")
        trainer.seconds += seconds

    def save_if_due(self) -> None:
        if self._checkpoints:
            self._checkpoints.save_if_due(self._trainer)

    def finish(self, between_batches: Callable[[], object]) -> Evaluated:
        trainer, split = self._trainer, self._trainer.evaluation.split
        outcome = Outcome(
            score=score(classifier := trainer.finish(), split.scored, split.info.balanced, between_batches),
            train_seconds=round(trainer.seconds, 3),
            curve=trainer.curve(),
            device=describe_device(trainer.device),
            fast_paths=trainer.fast_paths,
        )
        return Evaluated(outcome, classifier)
