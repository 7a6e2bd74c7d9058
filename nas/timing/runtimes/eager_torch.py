"""PyTorch's modules: BatchNorm folded, float32 without TF32, and on CUDA as a graph replay."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from nas.models.classifier import memory_format, move_to
from nas.models.model import Model
from nas.system.device_lock import timing_alone
from nas.system.devices import activate, capture_graph, hardware_name, synchronise, using_threads
from nas.system.memory import free_bytes, release_cached
from nas.system.precision import plain_float32
from nas.system.progress import Progress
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

        replay = capture_graph(forward, warm_up=forward) if device.type == "cuda" else None

        def seconds(calls: int) -> float:
            synchronise(device)
            start = time.perf_counter()
            for _ in range(calls):
                (replay or forward)()
            synchronise(device)
            return (time.perf_counter() - start) / calls

        return seconds

    def free_bytes(self, wanted: int) -> int:
        if wanted > self._free_bytes():
            release_cached() if self._device.type == "cpu" else torch.get_device_module(self._device).empty_cache()
        return self._free_bytes()

    def _free_bytes(self) -> int:
        """MPS shares the host's memory."""
        if self._device.type in ("cuda", "xpu"):
            return int(torch.get_device_module(self._device).mem_get_info(self._device)[0])
        return free_bytes()

    def _images(self, *size: int) -> Tensor:
        """One batch for all the models that are ready at once."""
        if (images := self._inputs.get(size)) is None:
            noise = torch.randn(size, generator=torch.Generator())
            images = self._inputs[size] = noise.contiguous(memory_format=memory_format(self._device)).to(self._device)
        return images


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
