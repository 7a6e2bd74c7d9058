"""Timing models in a runtime.

On a shared machine one timing can be ten times off. So each model runs in alternation with a fixed
reference network, and what is kept is the median of their ratio. Samples that were disturbed are dropped.
"""

import math
from collections.abc import Callable, Sequence
from statistics import mean, median

from nas.models.model import Model, PlannedModel
from nas.system.progress import SILENT, Progress
from nas.timing.disturbance import DisturbedError, is_slowed, is_steady, undisturbed
from nas.timing.fitting import TimingMemory
from nas.timing.runtimes.runtime import Runtime
from nas.timing.setup import Timing
from search_spaces.architecture import Architecture, Block, Stem
from search_spaces.shapes import CIFAR_SHAPE, Shape

# Stored timings are ratios to this network at 32×32: it must never change.
_REFERENCE = Architecture(
    layer="conv-bn-relu",
    stem=Stem(channels=32, kernel=4, stride=2),
    blocks=(Block(sources=((0,), (1,), (1, 2), (1, 2, 3)), growth=32, transition=48),) * 2,
    head="pool",
)
_ROUNDS_ALONE, _ROUNDS_TOGETHER = 3, 5
_TRIES = 5
_MIN_SECONDS = 0.01
_WARM_SECONDS = 0.005


class Timer:
    def __init__(
        self,
        runtime: Runtime,
        batch: int | None,
        shape: Shape,
        progress: Progress = SILENT,
        *,
        to_fit: Sequence[Model] = (),
    ) -> None:
        """A `batch` that leaves no memory for one of `to_fit` is refused. Without one, it takes a batch that does."""
        self._runtime, self._progress = runtime, progress
        self._reference = PlannedModel(_REFERENCE, CIFAR_SHAPE, 10)
        self.device, self._quickest_reference = runtime.device, math.inf
        self._memory = TimingMemory(runtime, shape, self._reference)
        self.setup = runtime.setup(self._memory.default_batch(to_fit, progress) if batch is None else batch)
        self._memory.check(to_fit, self.setup.batch)

    def time(self, model: Model) -> Timing:
        return self.time_together([model])[0]

    def time_together(self, models: Sequence[Model], rounds: int | None = None) -> list[Timing]:
        """All models in each round, so that a slow spell of the machine falls on all of them.

        If they do not fit in memory together, then as many at a time as do. Raises MemoryError if one alone does not,
        and DisturbedError if the machine is too busy.
        """
        rounds = rounds or (_ROUNDS_TOGETHER if len(models) > 1 else _ROUNDS_ALONE)
        with self._runtime.exclusive(self._progress):
            groups = self._memory.groups(models, self.setup.batch, self._progress)
            reference, references = self._sampler(self._reference), list[float]()
            ratios = [ratio for group in groups for ratio in self._ratios(group, rounds, reference, references)]
        if is_slowed(usual := median(references), self._quickest_reference):
            raise DisturbedError
        self._quickest_reference = min(usual, self._quickest_reference)
        return [Timing(ratio=ratio, reference_ms=1000 * usual) for ratio in ratios]

    def _ratios(
        self, models: Sequence[Model], rounds: int, reference: Callable[[], float], references: list[float]
    ) -> list[float]:
        """Adds the reference's seconds to `references`. The models' memory is freed on return."""
        references.append(reference())  # First, so that a busy machine is noticed before anything large is built.
        samplers = list(map(self._sampler, models))
        references.append(reference())

        def ratio(sample: Callable[[], float]) -> float:
            for _ in range(_TRIES):
                seconds = sample()
                references.append(reference())
                if is_steady(*references[-2:]):
                    return seconds / mean(references[-2:])
            raise DisturbedError

        by_round = [list(map(ratio, samplers)) for _ in range(rounds)]
        return list(map(median, zip(*by_round, strict=True)))

    def _sampler(self, model: Model) -> Callable[[], float]:
        """A function that gives the seconds of one forward pass, from enough of them to measure."""
        stopwatch = self._runtime.stopwatch(model, self.setup.batch)
        once = stopwatch(1)
        if once < 10 * _MIN_SECONDS:  # The first calls also choose the kernels and lay out the memory.
            once = min(stopwatch(1), stopwatch(1))

        def sample() -> float:
            if once < 10 * _MIN_SECONDS:  # The network before it has left the caches cold, and its threads spinning.
                stopwatch(1 + int(_WARM_SECONDS / once))
            return undisturbed(lambda: stopwatch(1 + int(_MIN_SECONDS / once)))

        return sample
