"""Fitting a timing into the free memory before it starts: by a smaller batch, by groups, or else not at all."""

from collections.abc import Sequence

from nas.models.model import Model
from nas.system.progress import Progress
from nas.timing.footprint import bytes_needed, footprint
from nas.timing.runtimes.runtime import Runtime
from nas.timing.setup import DEFAULT_BATCH
from search_spaces.costs import FLOAT_BYTES
from search_spaces.errors import InputError
from search_spaces.shapes import Shape

_MAX_INPUT_BYTES = 2**28
_BATCHES = (DEFAULT_BATCH, 64, 32, 16, 8, 4, 2, 1)
"""Few, so that a small change in the free memory seldom changes the batch."""


class TimingMemory:
    def __init__(self, runtime: Runtime, shape: Shape, reference: Model) -> None:
        self._runtime, self._shape, self._reference = runtime, shape, reference
        self._max_batch = _MAX_INPUT_BYTES // (FLOAT_BYTES * shape.values)

    def default_batch(self, models: Sequence[Model], progress: Progress) -> int:
        """It leaves half of the memory for larger networks that a search may find."""
        free = self._free(models, DEFAULT_BATCH, shares=2)
        batch = self._largest_batch(models, free // 2) or 1
        if batch < DEFAULT_BATCH:
            progress.say(
                f"Timing at batch {batch}, not {DEFAULT_BATCH}: more images of {self._shape.label} "
                f"would take too much memory on {self._runtime.device}. --latency-batch sets it."
            )
        return batch

    def check(self, models: Sequence[Model], batch: int) -> None:
        if batch > self._max_batch:
            raise InputError(
                f"A batch of {batch} images of {self._shape.label} is beyond the "
                f"{_MAX_INPUT_BYTES // 2**20} MiB that a timing takes. Lower --latency-batch."
            )
        if shortage := self._shortage(models, batch, self._free(models, batch)):
            raise InputError(shortage)

    def groups(self, models: Sequence[Model], batch: int, progress: Progress) -> list[list[Model]]:
        """In their order, as many at a time as fit."""
        free = self._free(models, batch)
        if shortage := self._shortage(models, batch, free):
            raise MemoryError(shortage)
        groups: list[list[Model]] = [[]]
        for model in models:
            if self._needed([*groups[-1], model], batch) > free:
                groups.append([])
            groups[-1].append(model)
        if len(groups) > 1:
            progress.say(
                f"Timing the {len(models)} networks in {len(groups)} groups: together they would not fit in "
                f"the {_gibibytes(free)} of memory that is free."
            )
        return groups

    def _shortage(self, models: Sequence[Model], batch: int, free: int) -> str | None:
        """The cause and the cure, if a network does not fit even alone."""
        largest = max(models, key=lambda each: self._needed([each], batch), default=None)
        if largest is None or (needed := self._needed([largest], batch)) <= free:
            return None
        smaller = self._largest_batch(models, free)
        return (
            f"Timing {largest.name or 'this network'} on a batch of {batch} at {self._shape.label} needs about "
            f"{_gibibytes(needed)} of memory, and {_gibibytes(free)} is free on {self._runtime.device}. "
            + (f"Give --latency-batch {smaller}." if smaller else "Lower --image-size, or free some memory.")
        )

    def _largest_batch(self, models: Sequence[Model], free: int) -> int | None:
        allowed = (batch for batch in _BATCHES if batch <= self._max_batch)
        return next((b for b in allowed if all(self._needed([each], b) <= free for each in models)), None)

    def _free(self, models: Sequence[Model], batch: int, shares: int = 1) -> int:
        return self._runtime.free_bytes(shares * self._needed(models, batch))

    def _needed(self, models: Sequence[Model], batch: int) -> int:
        footprints = [footprint(each) for each in (self._reference, *models)]
        runtime = self._runtime
        return bytes_needed(footprints, batch, graphed=runtime.keeps_activations, weight_copies=runtime.weight_copies)


def _gibibytes(count: int) -> str:
    return f"{count / 2**30:.3g} GiB"
