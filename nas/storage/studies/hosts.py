"""Keeping a second host out of a running SQLite study, by plain files: on NFS, locks can't be trusted."""

import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nas.storage.studies.location import Location
from nas.system.files import safe_name
from search_spaces.errors import InputError

STALE_SECONDS = 60.0
_TOUCH_SECONDS = 5.0


@contextmanager
def single_host(location: Location) -> Iterator[None]:
    if location.server:
        yield
        return
    host, stop = safe_name(socket.gethostname()), threading.Event()
    marker = location.folder / f".running.{host}.{uuid.uuid4().hex}"
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()

    def keep_fresh() -> None:
        while not stop.wait(_TOUCH_SECONDS):
            with suppress(OSError):
                marker.touch()

    toucher = threading.Thread(target=keep_fresh, daemon=True)
    toucher.start()
    try:
        now = marker.stat().st_mtime  # The file server's clock, which all hosts share.
        for other in location.folder.glob(".running.*"):
            other_host = other.stem.removeprefix(".running.")
            with suppress(FileNotFoundError):
                if now - other.stat().st_mtime > STALE_SECONDS:
                    other.unlink()
                elif other_host != host:
                    raise InputError(
                        f"The study '{location.name}' is running on {other_host}, and SQLite is unsafe across "
                        "hosts. For several machines give all of them --storage postgresql://…. If it has "
                        f"stopped there, try again in {STALE_SECONDS:.0f} seconds."
                    )
        yield
    finally:
        stop.set()
        toucher.join()
        marker.unlink(missing_ok=True)
