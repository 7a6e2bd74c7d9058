"""Separable networks' training step on a CPU, with its faster paths and without them, in alternation.

Plain is the same trainer, with the same optimiser and allocator settings, on PyTorch's channels-last modules. The
limit is the plain step without any BatchNorm or ReLU: what fusing those could reach if they then cost nothing.
"""

from collections.abc import Callable
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import typer
from torch import nn

from benchmarks.step_time import seconds
from benchmarks.stubs import STUB_DATA
from nas.data.images import Images
from nas.models.model import PlannedModel
from nas.system.device_lock import timing_alone
from nas.system.devices import describe_device, has_native_bfloat16
from nas.training import trainer
from nas.training.backends.cpu import speed_up_on_cpu
from nas.training.batches import DeviceImages
from nas.training.evaluation import Evaluation, Split
from nas.training.recipes import RECIPES, Recipe
from search_spaces.architecture import Architecture
from search_spaces.errors import look_up
from search_spaces.plan import Plan
from search_spaces.shapes import CIFAR_SHAPE

CPU = torch.device("cpu")
_WARM_UP_ROUNDS = 3  # The heap grows during the first steps.


def design(stem: int, stem_stride: int, layers: tuple[int, ...], widths: tuple[int, ...], **each: Any) -> Architecture:
    """Blocks that add up their layers and end in a pool, unless `each` says otherwise."""
    blocks = [
        {"sources": [[0], *(range(1, node + 1) for node in range(1, count + 1))], "growth": width, "join": "add"}
        | {"pool": number < len(layers) and "stride" not in each}
        | each
        for number, (count, width) in enumerate(zip(layers, widths, strict=True), 1)
    ]
    first = {"channels": stem, "kernel": 2 + stem_stride, "stride": stem_stride}
    return Architecture.model_validate({"layer": "separable", "stem": first, "blocks": blocks, "head": "pool"})


DESIGNS = {
    "2M": design(24, 2, (2, 2, 2), (32, 72, 144)),
    "6M": design(32, 1, (1, 2, 2, 2), (32, 56, 120, 176)),
    "12M": design(32, 1, (2, 3, 3, 2), (32, 72, 144, 208)),
    "30M": design(56, 1, (2, 3, 3, 2), (56, 112, 232, 344)),
    # The paths were not tuned on these.
    "wide": design(56, 2, (3, 3, 3), (72, 144, 296)),
    "concat": design(24, 1, (3, 3, 3), (20, 36, 60), join="concat", transition=48),
    "strided": design(40, 1, (2, 4, 2), (64, 104, 200), stride=2),
}


def without_norms(network: nn.Module, _plan: Plan, _recipe: Recipe) -> tuple[str, ...]:
    for path, module in list(network.named_modules()):
        if isinstance(module, nn.BatchNorm2d | nn.ReLU):
            network.set_submodule(path, nn.Identity())
    return ()


def step_with(change: Callable[[nn.Module, Plan, Recipe], object], evaluation: Evaluation) -> Callable[[], None]:
    with patch.object(trainer, "speed_up_on_cpu", change):
        return trainer.Trainer(evaluation, DeviceImages(CPU)).step


def compare(name: str, batch: int, images: Images, rounds: int) -> str:
    model = PlannedModel(look_up("design", name, DESIGNS), CIFAR_SHAPE, 10)
    recipe = RECIPES["fast"].model_copy(update={"batch": batch, "shift": 2, "epochs": 200})
    evaluation = Evaluation(model, recipe, 0, Split(STUB_DATA, images, images))
    steps = [step_with(change, evaluation) for change in (lambda *_: (), speed_up_on_cpu, without_norms)]
    timed = [[seconds(step, CPU, 1) for step in steps] for _ in range(_WARM_UP_ROUNDS + rounds)]
    plain, ours, bare = np.array(timed[_WARM_UP_ROUNDS:]).T
    return (
        f"{name:<8}{model.costs.macs / 1e6:5.1f}M MACs  batch {batch:<4}plain {1000 * median(plain):6.1f} ms  "
        f"ours {1000 * median(ours):6.1f} ms  {median(plain / ours):.2f}×  limit {median(plain / bare):.2f}×  "
        + "; ".join(speed_up_on_cpu(model.build(), model.plan, recipe))
    )


def main(designs: str = ",".join(DESIGNS), batches: str = "32,64,128", threads: str = "1,2", rounds: int = 7) -> None:
    if has_native_bfloat16(CPU):
        raise SystemExit("This CPU trains in bfloat16, which takes none of these paths.")
    random = np.random.default_rng(0)
    images = Images.of(
        random.integers(256, size=(1000, 32, 32, 3), dtype=np.uint8), np.arange(1000) % 10, np.arange(1000)
    )
    with timing_alone(CPU):
        for count in threads.split(","):
            torch.set_num_threads(int(count))
            print(describe_device(CPU))
            for name in designs.split(","):
                for batch in batches.split(","):
                    print(compare(name, int(batch), images, rounds), flush=True)


if __name__ == "__main__":
    typer.run(main)
