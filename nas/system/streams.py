"""What keeps trainings apart that share a CUDA device: a stream each, and a state of random numbers."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from nas.system.devices import synchronise

TIMING_SLOT = -1
_QUEUED_STEPS = 4
"""Enough that the device never waits for the host, and so few that a slow training holds up no quick one."""


class Stream:
    """The order of one training's work. On any device but CUDA there is only one order, and this adds nothing."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    @contextmanager
    def current(self) -> Iterator[None]:
        yield

    @property
    def has_room(self) -> bool:
        return True

    def mark_step(self) -> None:
        """Says that a step has been queued."""

    def wait(self) -> None:
        synchronise(self._device)

    def forget_capture(self) -> None:
        """After a capture that failed."""


class CudaStream(Stream):
    def __init__(self, device: torch.device, slot: int) -> None:
        super().__init__(device)
        self._stream, self._random = _numbered_stream(device, slot), torch.Generator(device)
        self._queued = deque[torch.cuda.Event](maxlen=_QUEUED_STEPS)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Graphs that shared a state would read their seeds from one tensor, and overwrite each other's."""
        shared = torch.cuda.default_generators[self._device.index]
        before = shared.graphsafe_get_state()
        shared.graphsafe_set_state(self._random)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            shared.graphsafe_set_state(before)

    @property
    def has_room(self) -> bool:
        return len(self._queued) < _QUEUED_STEPS or self._queued[0].query()

    def mark_step(self) -> None:
        self._queued.append(self._stream.record_event())

    def wait(self) -> None:
        self._stream.synchronize()

    def forget_capture(self) -> None:
        """The state would count as being captured for good, and refuse to give any more numbers."""
        self._random = torch.Generator(self._device)


def open_stream(device: torch.device, slot: int) -> Stream:
    """Trainings that run at once must differ in their `slot`."""
    return CudaStream(device, slot) if device.type == "cuda" else Stream(device)


@cache
def _numbered_stream(device: torch.device, slot: int) -> torch.cuda.Stream:
    """Used again by later trainings, as cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)
