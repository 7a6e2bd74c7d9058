"""Ctrl-C and SIGTERM as an exception, so that leases are given back and half-written files removed."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """For a program's main function. Afterwards a signal just ends the process."""
    report_ignored = sys.unraisablehook

    def stop(number: int, _: Any) -> NoReturn:
        raise Stopped(number)

    def try_again(ignored: Any) -> None:
        """Python drops an exception that is raised inside a finaliser, and the program would run on."""
        if isinstance(ignored.exc_value, Stopped):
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
