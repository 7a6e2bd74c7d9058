"""Running a training to its end, and scoring it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import torch

from nas.data.images import Images
from nas.stats.scores import Score
from nas.system.device_lock import sharing_device
from nas.system.devices import synchronise
from nas.system.errors import TrainingError, out_of_memory_as_training_error
from nas.system.progress import Progress
from nas.training.scoring import score
from nas.training.trainer import Trainer, Training
from search_spaces.costs import count_costs

_LOOK_SECONDS = 0.5
_PROBE_BYTES = 2**30
_SCORING_SHARE = 0.3
"""About what scoring an image costs, beside training on it."""


def train_and_score(
    trainer: Trainer, scored: Images, task: str, progress: Progress, between_slices: Callable[[], None]
) -> Score:
    """The host looks at the device only twice a second, between steps. It then calls `between_slices`."""
    steps = trainer.training.steps
    with sharing_device(trainer.device) as pause_for_timing:
        while trainer.done < steps:
            start = time.perf_counter()
            trainer.step()
            while trainer.done < steps and time.perf_counter() - start < _LOOK_SECONDS:
                trainer.step()
            if not trainer.losses[trainer.done - 1].isfinite():
                raise TrainingError(f"diverged: the loss was not finite by step {trainer.done}")
            trainer.seconds += time.perf_counter() - start
            progress.advance(task, trainer.done, steps)
            between_slices()
            pause_for_timing()
        return score(trainer.finish(), scored, trainer.training.balanced, pause_for_timing)


def estimate_seconds(training: Training, device: torch.device, scored_images: int) -> float:
    """From a few steps that are then thrown away. For a network that fails it is 0: its training will say why."""
    batch = training.recipe.batch
    if device.type == "cpu":  # Here running out of memory kills the process, and no one would record the cause.
        costs = count_costs(training.architecture, len(training.classes), training.images.pixels.shape[1])
        batch = min(batch, max(2, _PROBE_BYTES // costs.activation_bytes))
    probe, times = replace(training, recipe=training.recipe.model_copy(update={"batch": batch})), list[float]()
    with sharing_device(device), suppress(TrainingError), out_of_memory_as_training_error():
        trainer = Trainer(probe, device)
        while trainer.done < min(training.steps, 6 if device.type == "cpu" else 12) and sum(times) < 5:
            start = time.perf_counter()
            trainer.step()
            synchronise(device)
            times.append(time.perf_counter() - start)
    # The quickest step, as the first few also pay for memory that is new to the process.
    return min(times, default=0) / batch * (training.steps * training.recipe.batch + _SCORING_SHARE * scored_images)
