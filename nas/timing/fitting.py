"""Fitting a timing into the free memory before it starts: by a smaller batch, by groups, or else not at all."""

from collections.abc import Sequence

import torch

from nas.system.memory import free_bytes, release_cached
from nas.system.progress import Progress
from nas.timing.footprint import Footprint, bytes_needed, footprint
from nas.timing.setup import DEFAULT_BATCH
from search_spaces.architecture import Architecture
from search_spaces.costs import FLOAT_BYTES
from search_spaces.errors import InputError

_MAX_INPUT_BYTES = 2**28
_BATCHES = (DEFAULT_BATCH, 64, 32, 16, 8, 4, 2, 1)
"""Few, so that a small change in the free memory seldom changes the batch."""


class TimingMemory:
    def __init__(self, device: torch.device, num_classes: int, image_size: int, reference: Footprint) -> None:
        self._device, self._num_classes, self._image_size, self._reference = device, num_classes, image_size, reference
        self._max_batch = _MAX_INPUT_BYTES // (3 * FLOAT_BYTES * max(1, image_size) ** 2)

    def default_batch(self, architectures: Sequence[Architecture], progress: Progress) -> int:
        """It leaves half of the memory for larger networks that a search may find."""
        free = self._free(architectures, DEFAULT_BATCH, shares=2)
        batch = self._largest_batch(architectures, free // 2) or 1
        if batch < DEFAULT_BATCH:
            progress.say(
                f"Timing at batch {batch}, not {DEFAULT_BATCH}: more images of {self._image_size}×{self._image_size} "
                f"would take too much memory on {self._device}. --latency-batch sets it."
            )
        return batch

    def check(self, architectures: Sequence[Architecture], batch: int) -> None:
        if batch > self._max_batch:
            raise InputError(
                f"A batch of {batch} images of {self._image_size}×{self._image_size} is beyond the "
                f"{_MAX_INPUT_BYTES // 2**20} MiB that a timing takes. Lower --latency-batch."
            )
        if shortage := self._shortage(architectures, batch, self._free(architectures, batch)):
            raise InputError(shortage)

    def groups(self, architectures: Sequence[Architecture], batch: int, progress: Progress) -> list[list[Architecture]]:
        """In their order, as many at a time as fit."""
        free = self._free(architectures, batch)
        if shortage := self._shortage(architectures, batch, free):
            raise MemoryError(shortage)
        groups: list[list[Architecture]] = [[]]
        for architecture in architectures:
            if self._needed([*groups[-1], architecture], batch) > free:
                groups.append([])
            groups[-1].append(architecture)
        if len(groups) > 1:
            progress.say(
                f"Timing the {len(architectures)} networks in {len(groups)} groups: together they would not fit in "
                f"the {_gibibytes(free)} of memory that is free."
            )
        return groups

    def _shortage(self, architectures: Sequence[Architecture], batch: int, free: int) -> str | None:
        """The cause and the cure, if a network does not fit even alone."""
        largest = max(architectures, key=lambda each: self._needed([each], batch), default=None)
        if largest is None or (needed := self._needed([largest], batch)) <= free:
            return None
        size, smaller = self._image_size, self._largest_batch(architectures, free)
        return (
            f"Timing {largest.name or 'this network'} on a batch of {batch} at {size}×{size} needs about "
            f"{_gibibytes(needed)} of memory, and {_gibibytes(free)} is free on {self._device}. "
            + (f"Give --latency-batch {smaller}." if smaller else "Lower --image-size, or free some memory.")
        )

    def _largest_batch(self, architectures: Sequence[Architecture], free: int) -> int | None:
        allowed = (batch for batch in _BATCHES if batch <= self._max_batch)
        return next((b for b in allowed if all(self._needed([each], b) <= free for each in architectures)), None)

    def _free(self, architectures: Sequence[Architecture], batch: int, shares: int = 1) -> int:
        """The allocator keeps its cache, which makes training quicker, unless the memory is needed."""
        if shares * self._needed(architectures, batch) > free_bytes(self._device):
            release_cached(self._device)
        return free_bytes(self._device)

    def _needed(self, architectures: Sequence[Architecture], batch: int) -> int:
        footprints = [footprint(each, self._num_classes, self._image_size) for each in architectures]
        return bytes_needed([self._reference, *footprints], batch, graphed=self._device.type == "cuda")


def _gibibytes(count: int) -> str:
    return f"{count / 2**30:.3g} GiB"
