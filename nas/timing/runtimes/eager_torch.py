"""PyTorch's modules: BatchNorm folded, float32 without TF32, and on CUDA as a graph replay."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from nas.models.classifier import memory_format, move_to
from nas.models.model import Model
from nas.system.device_lock import timing_alone
from nas.system.devices import activate, capture_graph, free_bytes_on, hardware_name, synchronise, using_threads
from nas.system.precision import plain_float32
from nas.system.progress import Progress
from nas.system.streams import TIMING_SLOT, open_stream
from nas.timing.runtimes.runtime import Runtime, Stopwatch
from nas.timing.setup import Setup


class TorchRuntime(Runtime):
    def __init__(self, device: torch.device, threads: int | None = None) -> None:
        self._device, self._threads = device, threads or torch.get_num_threads()
        self.device, self.keeps_activations = str(device), device.type == "cuda"
        self._inputs = WeakValueDictionary[tuple[int, ...], Tensor]()

    def setup(self, batch: int) -> Setup:
        threads = self._threads if self._device.type == "cpu" else None
        fields = {"hardware": hardware_name(self._device), "runtime": "torch", "threads": threads, "batch": batch}
        return Setup.parse(fields, "--latency-batch")

    @contextmanager
    def exclusive(self, progress: Progress) -> Iterator[None]:
        with timing_alone(self._device, progress), using_threads(self._threads), plain_float32(), _tuned_cudnn():
            activate(self._device)
            yield

    def stopwatch(self, model: Model, batch: int) -> Stopwatch:
        device, images = self._device, self._images(batch, *model.shape)
        move_to(network := model.for_timing(), device)

        @torch.inference_mode()
        def forward() -> None:
            network(images)

        replay = _captured(forward, device) if device.type == "cuda" else None

        def seconds(calls: int) -> float:
            synchronise(device)
            start = time.perf_counter()
            for _ in range(calls):
                (replay or forward)()
            synchronise(device)
            return (time.perf_counter() - start) / calls

        return seconds

    def free_bytes(self, wanted: int) -> int:
        return free_bytes_on(self._device, wanted)

    def _images(self, *size: int) -> Tensor:
        """One batch for all the models that are ready at once."""
        if (images := self._inputs.get(size)) is None:
            noise = torch.randn(size, generator=torch.Generator())
            images = self._inputs[size] = noise.contiguous(memory_format=memory_format(self._device)).to(self._device)
        return images


def _captured(forward: Callable[[], None], device: torch.device) -> Callable[[], None]:
    synchronise(device)  # The weights were copied on another stream.
    with open_stream(device, TIMING_SLOT).current():
        forward()
        return capture_graph(forward)


@contextmanager
def _tuned_cudnn() -> Iterator[None]:
    """Not by `cudnn.flags`, which reads `allow_tf32` and so fails beside the `fp32_precision` switches."""
    cudnn = torch.backends.cudnn
    before = cudnn.enabled, cudnn.benchmark, cudnn.deterministic
    cudnn.enabled, cudnn.benchmark, cudnn.deterministic = True, True, False
    try:
        yield
    finally:
        cudnn.enabled, cudnn.benchmark, cudnn.deterministic = before
