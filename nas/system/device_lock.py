"""Any number of trainings share a device, but a timing has it alone. This holds for all of a user's processes."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import TYPE_CHECKING

from filelock import FileLock, ReadWriteLock, Timeout

from nas.system.cpu import cluster_job
from nas.system.files import host_lock_dir, safe_name
from nas.system.progress import SILENT, Progress

if TYPE_CHECKING:
    import torch

CPU = "cpu"
"""Names the CPU where torch must not be imported."""
_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 20


@contextmanager
def timing_alone(device: torch.device | str, progress: Progress = SILENT) -> Iterator[None]:
    gate, users = _locks(device)
    with closing(users), gate:
        try:
            users.acquire_write(_PATIENCE_SECONDS)
        except Timeout:
            progress.say(
                f"Waiting to time until your other command on {device} pauses. If it is suspended, resume or end it."
            )
            users.acquire_write()
        yield


@contextmanager
def sharing_device(device: torch.device) -> Iterator[Callable[[], float]]:
    """Gives a function to call between steps. It pauses while a timing runs, and returns the seconds paused."""
    from nas.system.devices import synchronise

    gate, users = _locks(device)
    next_poll = 0.0

    def pause_for_timing() -> float:
        nonlocal next_poll
        if time.monotonic() < next_poll:
            return 0
        next_poll = time.monotonic() + _POLL_SECONDS
        try:
            with gate.acquire(blocking=False):
                return 0
        except Timeout:
            synchronise(device)
            paused = time.monotonic()
            users.release()
            with gate:
                users.acquire_read()
            return time.monotonic() - paused

    with closing(users):
        with gate:
            users.acquire_read()
        yield pause_for_timing


def sharing_cpu() -> AbstractContextManager[object]:
    """For other heavy work on the CPU. One busy core can make a timing on all of them ten times too long."""
    import torch

    return sharing_device(torch.device(CPU))


def _locks(device: torch.device | str) -> tuple[FileLock, ReadWriteLock]:
    """A timing shuts the gate, and then waits until the device's users have noticed and left."""
    identity = f"{device}{cluster_job()}"
    if identity.startswith("cuda"):  # Jobs on one node each call their own GPU number 0.
        import torch

        identity = torch.cuda.get_device_properties(device).uuid
    path = host_lock_dir() / safe_name(str(identity))
    return FileLock(f"{path}.gate"), ReadWriteLock(f"{path}.users", is_singleton=False)
