"""Timing networks: BatchNorm folded, float32 without TF32, and on CUDA as a graph replay.

On a shared machine one timing can be ten times off. So each network runs in alternation with a fixed
reference network, and what is kept is the median of their ratio.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import median

import torch

from nas.devices import activate, capture_graph, describe_device, synchronise, using_threads
from nas.network.builder import build
from nas.network.classifier import channels_last
from nas.network.folding import fold_batch_norm
from nas.progress import SILENT, Progress
from nas.timing.device_lock import timing_alone
from nas.timing.setup import Setup, Timing
from search_spaces.architecture import Architecture, Block, Stem
from search_spaces.errors import InputError

# Stored timings are ratios to this network at 32×32: it must never change.
_REFERENCE = Architecture(
    layer="conv-bn-relu",
    stem=Stem(channels=32, kernel=4, stride=2),
    blocks=(Block(sources=((0,), (1,), (1, 2), (1, 2, 3)), growth=32, transition=48),) * 2,
    head="pool",
)
_ROUNDS_ALONE, _ROUNDS_TOGETHER = 3, 5
_MAX_INPUT_BYTES = 2**28
_MIN_SECONDS = 0.01


class Timer:
    def __init__(
        self, device: torch.device, batch: int, num_classes: int, image_size: int, progress: Progress = SILENT
    ) -> None:
        self.setup = Setup.parse({"hardware": describe_device(device), "batch": batch}, "--latency-batch")
        if batch * image_size**2 * 12 > _MAX_INPUT_BYTES:
            raise InputError(
                f"A batch of {batch} images of {image_size}×{image_size} is beyond the "
                f"{_MAX_INPUT_BYTES // 2**20} MiB that a timing takes. Lower --latency-batch."
            )
        self._device, self._num_classes, self._image_size = device, num_classes, image_size
        self._threads, self._progress = torch.get_num_threads(), progress

    def time(self, architecture: Architecture) -> Timing:
        return self.time_together([architecture])[0]

    def time_together(self, architectures: Sequence[Architecture]) -> list[Timing]:
        """All networks in each round, so that a slow spell of the machine falls on all of them."""
        rounds = _ROUNDS_TOGETHER if len(architectures) > 1 else _ROUNDS_ALONE
        with timing_alone(self._device, self._progress), using_threads(self._threads), _plain_float32():
            activate(self._device)
            reference = self._stopwatch(_REFERENCE, 10, 32)
            networks = [self._stopwatch(each, self._num_classes, self._image_size) for each in architectures]
            references = [reference()]
            ratios: list[list[float]] = [[] for _ in networks]
            for _ in range(rounds):
                for network, samples in zip(networks, ratios, strict=True):
                    seconds = network()
                    references.append(reference())
                    samples.append(seconds / (sum(references[-2:]) / 2))
        return [Timing(ratio=median(samples), reference_ms=1000 * median(references)) for samples in ratios]

    def _stopwatch(self, architecture: Architecture, num_classes: int, image_size: int) -> Callable[[], float]:
        """A function that gives the seconds of one forward pass."""
        device = self._device
        with torch.random.fork_rng(devices=[]):
            network = fold_batch_norm(build(architecture, num_classes, image_size))
            images = torch.randn(self.setup.batch, image_size, image_size, 3).to(device).permute(0, 3, 1, 2)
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
def _plain_float32() -> Iterator[None]:
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
        precision = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("highest")
        try:
            yield
        finally:
            torch.set_float32_matmul_precision(precision)
