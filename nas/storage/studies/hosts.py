"""Keeping a second host out of a running SQLite study, by plain files: on NFS, locks can't be trusted."""

import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nas.storage.studies.location import Location
from nas.system.files import safe_name
from nas.system.heartbeat import SILENCE_SECONDS, heartbeat
from search_spaces.errors import InputError


@contextmanager
def single_host(location: Location) -> Iterator[None]:
    if location.server:
        yield
        return
    host = safe_name(socket.gethostname())
    marker = location.folder / f".running.{host}.{uuid.uuid4().hex}"
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()

    try:
        now = marker.stat().st_mtime  # The file server's clock, which all hosts share.
        for other in location.folder.glob(".running.*"):
            other_host = other.stem.removeprefix(".running.")
            with suppress(FileNotFoundError):
                if now - other.stat().st_mtime > SILENCE_SECONDS:
                    other.unlink()
                elif other_host != host:
                    raise InputError(
                        f"The study '{location.name}' is running on {other_host}, and SQLite is unsafe across "
                        "hosts. For several machines give all of them --storage postgresql://…. If it has "
                        f"stopped there, try again in {SILENCE_SECONDS:.0f} seconds."
                    )
        with heartbeat(marker.touch):
            yield
    finally:
        marker.unlink(missing_ok=True)
