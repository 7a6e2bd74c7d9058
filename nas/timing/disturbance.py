"""Noticing that other work disturbed a timing, and waiting for it to end."""

import time
from collections.abc import Callable

from nas.system.cpu import seconds_waited
from nas.system.progress import Progress
from nas.system.wording import duration

PATIENCE_SECONDS = 60.0
MAX_WAITING = 0.05
"""The share of a sample that its threads may have spent waiting for a core."""
MAX_DRIFT = 1.15
"""Between the reference network's times before and after a sample."""
MAX_SLOWDOWN = 2.0
"""Of the reference network, from its quickest timing. A processor that runs hot stays within this."""
_RETRY_SECONDS, _MIN_TRIES = 0.3, 3
_PAUSE_SECONDS = 1.0


class DisturbedError(Exception):
    """The machine was too busy for a timing. Nothing is wrong with the network."""

    def __str__(self) -> str:
        return "other programs kept the machine too busy"


def undisturbed(sample: Callable[[], float]) -> float:
    """The first sample that had its cores to itself."""
    deadline, tries = time.perf_counter() + _RETRY_SECONDS, 0
    while tries < _MIN_TRIES or time.perf_counter() < deadline:
        waited, start = seconds_waited(), time.perf_counter()
        seconds = sample()
        elapsed, tries = time.perf_counter() - start, tries + 1
        if seconds_waited() - waited <= MAX_WAITING * elapsed:
            return seconds
    raise DisturbedError


def is_steady(before: float, after: float) -> bool:
    """This and `is_slowed` see what waiting does not show: a busy GPU, or a virtual machine's busy host."""
    return max(before, after) <= MAX_DRIFT * min(before, after)


def is_slowed(reference: float, quickest: float) -> bool:
    return reference > MAX_SLOWDOWN * quickest


def when_calm[T](timing: Callable[[], T], progress: Progress) -> T:
    """Repeat a timing that is disturbed. Raises DisturbedError if the machine stays busy."""
    deadline = None
    while True:
        try:
            return timing()
        except DisturbedError:
            if deadline is None:
                deadline = time.monotonic() + PATIENCE_SECONDS
                progress.say(f"The machine is too busy for a timing. Waiting up to {duration(PATIENCE_SECONDS)}.")
            elif time.monotonic() > deadline:
                raise
        time.sleep(min(_PAUSE_SECONDS, PATIENCE_SECONDS))
