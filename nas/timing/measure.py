"""Timing networks: BatchNorm folded, float32 without TF32, and on CUDA as a graph replay.

On a shared machine one timing can be ten times off. So each network runs in alternation with a fixed
reference network, and what is kept is the median of their ratio.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import median

import torch
from torch import Tensor

from nas.models.builder import build
from nas.models.classifier import channels_last, memory_format
from nas.models.folding import fold_batch_norm
from nas.system.device_lock import timing_alone
from nas.system.devices import activate, capture_graph, describe_device, synchronise, using_threads
from nas.system.precision import plain_float32
from nas.system.progress import SILENT, Progress
from nas.timing.fitting import TimingMemory
from nas.timing.footprint import footprint
from nas.timing.setup import Setup, Timing
from search_spaces.architecture import Architecture, Block, Stem

# Stored timings are ratios to this network at 32×32: it must never change.
_REFERENCE = Architecture(
    layer="conv-bn-relu",
    stem=Stem(channels=32, kernel=4, stride=2),
    blocks=(Block(sources=((0,), (1,), (1, 2), (1, 2, 3)), growth=32, transition=48),) * 2,
    head="pool",
)
_ROUNDS_ALONE, _ROUNDS_TOGETHER = 3, 5
_MIN_SECONDS = 0.01


class Timer:
    def __init__(
        self,
        device: torch.device,
        batch: int | None,
        num_classes: int,
        image_size: int,
        progress: Progress = SILENT,
        *,
        to_fit: Sequence[Architecture] = (),
    ) -> None:
        """A `batch` that leaves no memory for one of `to_fit` is refused. Without one, it takes a batch that does."""
        self._device, self._num_classes, self._image_size = device, num_classes, image_size
        self._threads, self._progress = torch.get_num_threads(), progress
        self._memory = TimingMemory(device, num_classes, image_size, footprint(_REFERENCE, 10, 32))
        batch = self._memory.default_batch(to_fit, progress) if batch is None else batch
        self.setup = Setup.parse({"hardware": describe_device(device), "batch": batch}, "--latency-batch")
        self._memory.check(to_fit, batch)

    def time(self, architecture: Architecture) -> Timing:
        return self.time_together([architecture])[0]

    def time_together(self, architectures: Sequence[Architecture]) -> list[Timing]:
        """All networks in each round, so that a slow spell of the machine falls on all of them.

        If they do not fit in memory together, then as many at a time as do. Raises MemoryError if one alone does not.
        """
        rounds = _ROUNDS_TOGETHER if len(architectures) > 1 else _ROUNDS_ALONE
        with timing_alone(self._device, self._progress), using_threads(self._threads), plain_float32(), _tuned_cudnn():
            activate(self._device)
            groups = self._memory.groups(architectures, self.setup.batch, self._progress)
            reference, images = self._stopwatch(_REFERENCE, 10, self._images(32)), self._images(self._image_size)
            references: list[float] = []
            ratios = [ratio for group in groups for ratio in self._ratios(group, images, rounds, reference, references)]
        return [Timing(ratio=ratio, reference_ms=1000 * median(references)) for ratio in ratios]

    def _ratios(
        self,
        architectures: Sequence[Architecture],
        images: Tensor,
        rounds: int,
        reference: Callable[[], float],
        references: list[float],
    ) -> list[float]:
        """Adds the reference's seconds to `references`. The networks are freed on return."""
        networks = [self._stopwatch(each, self._num_classes, images) for each in architectures]
        references.append(reference())
        ratios: list[list[float]] = [[] for _ in networks]
        for _ in range(rounds):
            for network, samples in zip(networks, ratios, strict=True):
                seconds = network()
                references.append(reference())
                samples.append(seconds / (sum(references[-2:]) / 2))
        return list(map(median, ratios))

    def _images(self, size: int) -> Tensor:
        images = torch.randn(self.setup.batch, size, size, 3, generator=torch.Generator()).permute(0, 3, 1, 2)
        return images.contiguous(memory_format=memory_format(self._device)).to(self._device)

    def _stopwatch(self, architecture: Architecture, num_classes: int, images: Tensor) -> Callable[[], float]:
        """A function that gives the seconds of one forward pass."""
        device = self._device
        with torch.random.fork_rng(devices=[]):
            network = fold_batch_norm(build(architecture, num_classes, images.shape[-1]))
        channels_last(network, device)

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

        once = seconds(1)
        if once < 10 * _MIN_SECONDS:  # The first call also chose and compiled the kernels.
            once = seconds(1)
        return lambda: seconds(1 + int(_MIN_SECONDS / once))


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
