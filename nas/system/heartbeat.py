"""Showing others that this process is alive."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

BEAT_SECONDS = 10.0
SILENCE_SECONDS = 60.0
"""After so long without a beat, a process counts as dead."""


@contextmanager
def heartbeat(beat: Callable[[], object], on_stop: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Calls `beat` from a thread. `on_stop` can cut short a beat that is under way, and none follows the block."""
    stop = threading.Event()

    def keep_beating() -> None:
        while not stop.wait(BEAT_SECONDS):
            with suppress(OSError):  # The work itself meets the same trouble, and reports it.
                beat()

    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        on_stop()
        thread.join()
