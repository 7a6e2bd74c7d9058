"""Who is working on what. A job whose worker has died or gone silent is free again."""

import os
import socket
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from nas.storage.studies.store import StudyStore
from nas.system.cpu import cluster_job
from nas.system.files import host_lock_dir, safe_name
from nas.system.heartbeat import SILENCE_SECONDS, heartbeat


class Lease(BaseModel):
    place: str
    """The host, the cluster's job and the device."""
    cores: int = 0
    """A bit for each core that the worker may run on."""
    expires: float
    jobs: list[str] = []


class LeaseTable(BaseModel):
    leases: dict[str, Lease] = {}
    deaths: dict[str, int] = {}
    """How often each job's worker has died without a word."""
    closing: float | None = None
    """The start of the command whose time for trials is up. Its workers all stop beginning them, or some would idle."""

    @property
    def busy(self) -> set[str]:
        return {job for lease in self.leases.values() for job in lease.jobs}


class Leaseholder:
    """One worker's presence in a study."""

    def __init__(self, storage: StudyStore, device: str) -> None:
        self._storage, self._token = storage, uuid.uuid4().hex
        self._place, self._cores = _place(device), _allowed_cores()
        self.neighbours = 1
        """The live workers on this one's device and cores, itself included."""

    @contextmanager
    def present(self) -> Iterator[None]:
        # The kernel drops this lock however the process ends, so that the same host knows it at once.
        with FileLock(liveness_lock := _liveness_lock(self._token)):
            try:
                with heartbeat(lambda: self.edit(lambda *_: None), self._storage.database.give_up_soon):
                    yield
            finally:
                with suppress(OSError):
                    self.edit(lambda table, _: table.leases.pop(self._token))
                    liveness_lock.unlink()

    def edit[T](self, change: Callable[[LeaseTable, Lease], T]) -> T:
        """Under the study's lock: renew this lease, clear the dead ones, and apply `change`."""

        def transaction() -> T:
            table = LeaseTable.model_validate(self._storage.read_note("leases") or {})
            now = self._storage.database.now()
            if self._token in table.leases and table.leases[self._token].expires < now:
                # The server was down, or the machine slept: the others had no chance to renew either.
                for lease in table.leases.values():
                    lease.expires = now + SILENCE_SECONDS
            own = table.leases.setdefault(self._token, Lease(place=self._place, cores=self._cores, expires=0))
            own.expires = now + SILENCE_SECONDS
            for token, lease in list(table.leases.items()):
                is_here = lease.place.split()[:1] == self._place.split()[:1]
                if token != self._token and (lease.expires < now or (is_here and _has_died(token))):
                    del table.leases[token]
                    for job in lease.jobs:
                        table.deaths[job] = table.deaths.get(job, 0) + 1
            self.neighbours = sum(
                lease.place == self._place and bool(lease.cores & self._cores) for lease in table.leases.values()
            )
            result = change(table, own)
            self._storage.write_note("leases", table.model_dump())
            return result

        return self._storage.database.locked(transaction)


def _place(device: str) -> str:
    """Each process numbers the GPUs that it can see from 0."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "") if device.startswith("cuda") else ""
    return " ".join((socket.gethostname(), cluster_job(), device, visible))


def _allowed_cores() -> int:
    return sum(1 << core for core in os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1


def _liveness_lock(token: str) -> Path:
    """Named after the host, as a cluster's TMPDIR may be a shared disk whose locks hold on one host only."""
    return host_lock_dir() / f"worker-{safe_name(socket.gethostname())}-{safe_name(token)}"


def _has_died(token: str) -> bool:
    """For a worker on this host. Of any other, only its lease can tell."""
    if not (path := _liveness_lock(token)).exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return True
    except Timeout:
        return False
