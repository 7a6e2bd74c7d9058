"""Our training step beside a plain one, in alternation. Plain is how the paper's code trains: eager float32,
contiguous tensors, a concatenation for each layer, and Adam."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import torch
import typer
from torch.nn import functional

from benchmarks.stubs import STUB_DATA
from nas.data.images import Images
from nas.models.model import PlannedModel, build
from nas.system.device_lock import timing_alone
from nas.system.devices import choose_device, describe_device, has_native_bfloat16, synchronise
from nas.training.evaluation import Evaluation, Split
from nas.training.recipes import RECIPES
from nas.training.runner import Runner
from nas.training.trainer import Trainer
from search_spaces.costs import count_costs
from search_spaces.presets import resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE


def plain_step(
    name: str, images: Images, batch: int, device: torch.device, *, compiled: bool = False
) -> Callable[[], None]:
    """`compiled` is the best that PyTorch alone offers: also channels-last, CUDA graphs, and bfloat16 if native."""
    layout = torch.channels_last if compiled else torch.contiguous_format
    network = build(name).to(device, memory_format=layout)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(network.parameters(), fused=compiled or None)
    pixels = (torch.from_numpy(images[:batch].pixels).permute(0, 3, 1, 2) / 255).contiguous(memory_format=layout)
    pixels, labels = pixels.to(device), torch.from_numpy(images.labels[:batch]).to(device)
    if compiled:
        network.compile(dynamic=False, mode="reduce-overhead")
    is_reduced = compiled and has_native_bfloat16(device)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=is_reduced):
            loss = functional.cross_entropy(network(pixels), labels)
        loss.backward()
        optimiser.step()

    return step


def our_trainers(name: str, images: Images, batch: int, runner: Runner) -> list[Trainer]:
    """As many as the runner trains at once."""
    recipe = RECIPES["fast"].model_copy(update={"batch": batch, "shift": 2, "epochs": 200})
    model = PlannedModel(resolve_architecture(name), CIFAR_SHAPE, 10)
    split = Split(STUB_DATA.model_copy(update={"flips": True}), images, images)
    return [runner.trainer(Evaluation(model, recipe, slot, split), slot) for slot in range(runner.at_once)]


def step_each(trainers: list[Trainer]) -> None:
    for trainer in trainers:
        trainer.step()


def seconds(work: Callable[[], object], device: torch.device, calls: int) -> float:
    synchronise(device)
    start = time.perf_counter()
    for _ in range(calls):
        work()
    synchronise(device)
    return (time.perf_counter() - start) / calls


def main(
    device: str | None = None,
    rounds: int = 4,
    batch: int = 100,
    at_once: int | None = None,
    compiled: bool = False,
    archs: str = "baseline-43,shortnet1-43,shortnet2-43",
) -> None:
    runner = Runner(chosen := choose_device(device), at_once)
    calls = 1 if chosen.type == "cpu" else 20
    random = np.random.default_rng(0)  # A step takes as long on noise as on photos.
    images = Images.of(
        random.integers(256, size=(5000, 32, 32, 3), dtype=np.uint8), np.arange(5000) % 10, np.arange(5000)
    )
    precision = torch.bfloat16 if has_native_bfloat16(chosen) else torch.float32
    size = 2048 if chosen.type == "cpu" else 8192
    square = torch.randn(size, size, dtype=precision, device=chosen)
    with timing_alone(chosen):
        peak = size**3 / min(seconds(lambda: square @ square, chosen, calls) for _ in range(5))
        print(f"{describe_device(chosen)}, {precision}, batch {batch}; matrix product: {2 * peak / 1e9:,.0f} GFLOPS")
        for name in archs.split(","):
            trainers = our_trainers(name, images, batch, runner)
            # Each way has a function, and the number of steps that it takes.
            ways = {"plain": (plain_step(name, images, batch, chosen), 1), "ours": (trainers[0].step, 1)}
            if len(trainers) > 1:
                ways[f"{len(trainers)} at once"] = partial(step_each, trainers), len(trainers)
            if compiled:
                ways["compiled"] = plain_step(name, images, batch, chosen, compiled=True), 1
            first = {way: seconds(work, chosen, calls) * calls for way, (work, _) in ways.items()}
            timed = [
                {way: seconds(work, chosen, calls) / steps for way, (work, steps) in ways.items()}
                for _ in range(rounds)
            ]
            for way in ways:
                step = median(times[way] for times in timed)
                gain = median(times["plain"] / times[way] for times in timed)
                share = 3 * batch * count_costs(resolve_architecture(name)).macs / step / peak
                print(
                    f"{name:<17}{way:<11}{1000 * step:8.2f} ms  {gain:5.2f}× plain  "
                    f"{share:4.0%} of the matrix product  warm-up {first[way]:.1f} s",
                    flush=True,
                )
            print(f"{name:<17}ours took: {', '.join(trainers[0].fast_paths) or 'no fast path'}")


if __name__ == "__main__":
    typer.run(main)
