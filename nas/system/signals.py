"""Ctrl-C and SIGTERM as an exception, so that leases are given back and half-written files removed."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CLEAN_UP_SECONDS = 3


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """For a program's main function. Afterwards a signal just ends the process."""
    report_ignored, stopped_at = sys.unraisablehook, -math.inf

    def stop(number: int, _: Any) -> None:
        nonlocal stopped_at
        # A cluster signals every process of a job, and then the parent stops its workers again.
        if time.monotonic() > stopped_at + _CLEAN_UP_SECONDS:
            stopped_at = time.monotonic()
            raise Stopped(number)

    def try_again(ignored: Any) -> None:
        """Python drops an exception that is raised inside a finaliser, and the program would run on."""
        nonlocal stopped_at
        if isinstance(ignored.exc_value, Stopped):
            stopped_at = -math.inf
            threading.Timer(0.01, os.kill, (os.getpid(), ignored.exc_value.number)).start()
        else:
            report_ignored(ignored)

    sys.unraisablehook = try_again
    for number in _SIGNALS:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        sys.unraisablehook = report_ignored
