"""Our training step beside a plain one, in alternation. Plain is how the paper's code trains: eager float32,
contiguous tensors, a concatenation for each layer, and Adam."""

import time
from collections.abc import Callable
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
from search_spaces.costs import count_costs
from search_spaces.presets import resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE

BATCH = 100


def plain_step(name: str, images: Images, device: torch.device) -> Callable[[], None]:
    network = build(name).to(device)
    optimiser = torch.optim.Adam(network.parameters())
    batch = (torch.from_numpy(images.pixels[:BATCH]).permute(0, 3, 1, 2) / 255).contiguous().to(device)
    labels = torch.from_numpy(images.labels[:BATCH]).to(device)

    def step() -> None:
        optimiser.zero_grad()
        functional.cross_entropy(network(batch), labels).backward()
        optimiser.step()

    return step


def our_step(name: str, images: Images, device: torch.device, *, compiled: bool = False) -> Callable[[], None]:
    recipe = RECIPES["fast"].model_copy(update={"batch": BATCH, "shift": 2, "epochs": 200})
    model, info = (
        PlannedModel(resolve_architecture(name), CIFAR_SHAPE, 10),
        STUB_DATA.model_copy(update={"flips": True}),
    )
    trainer = Runner(device).trainer(Evaluation(model, recipe, 0, Split(info, images, images)))
    if compiled:
        trainer.model.compile(dynamic=False)  # Inductor fails on a Winograd block of unknown size.
    return trainer.step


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
    compiled: bool = False,
    archs: str = "baseline-43,shortnet1-43,shortnet2-43",
) -> None:
    chosen = choose_device(device)
    calls = 1 if chosen.type == "cpu" else 20
    random = np.random.default_rng(0)  # A step takes as long on noise as on photos.
    images = Images.ungrouped(
        random.integers(256, size=(5000, 32, 32, 3), dtype=np.uint8), np.arange(5000) % 10, np.arange(5000)
    )
    precision = torch.bfloat16 if has_native_bfloat16(chosen) else torch.float32
    size = 2048 if chosen.type == "cpu" else 8192
    square = torch.randn(size, size, dtype=precision, device=chosen)
    with timing_alone(chosen):
        peak = size**3 / min(seconds(lambda: square @ square, chosen, calls) for _ in range(5))
        print(f"{describe_device(chosen)}, {precision}, batch {BATCH}; matrix product: {2 * peak / 1e9:,.0f} GFLOPS")
        for name in archs.split(","):
            steps = {"plain": plain_step(name, images, chosen), "ours": our_step(name, images, chosen)}
            if compiled:
                steps["compiled"] = our_step(name, images, chosen, compiled=True)
            first = {way: seconds(step, chosen, calls) * calls for way, step in steps.items()}
            timed = [{way: seconds(step, chosen, calls) for way, step in steps.items()} for _ in range(rounds)]
            for way in steps:
                step = median(times[way] for times in timed)
                gain = median(times["plain"] / times[way] for times in timed)
                share = 3 * BATCH * count_costs(resolve_architecture(name)).macs / step / peak
                print(
                    f"{name:<13}{way:<9}{1000 * step:8.1f} ms  {gain:5.2f}× plain  "
                    f"{share:4.0%} of the matrix product  warm-up {first[way]:.1f} s"
                )


if __name__ == "__main__":
    typer.run(main)
