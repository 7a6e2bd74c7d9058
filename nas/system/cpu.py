"""This machine's processor, without torch."""

import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import loky
import psutil


@cache
def cpu_name() -> str:
    """Linux calls an x86 processor's name `model name`, and an ARM board's `Model`."""
    described = Path("/proc/cpuinfo")
    named = re.search(r"(?m)^(?:model name|Model)\s*: (.+)", described.read_text() if described.exists() else "")
    return " ".join(named[1].split()) if named else platform.processor() or platform.machine()


def usable_cores() -> int:
    """Within the limits of a container or a cluster job."""
    return int(loky.cpu_count())


def default_threads() -> int:
    """One for each physical core, unless OMP_NUM_THREADS asks for fewer, as it does of a training."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limits = usable_cores(), psutil.cpu_count(logical=False), asked.isdigit() and int(asked)
    return min(filter(None, limits))


def seconds_waited() -> float:
    """How long this process's threads have been ready to run while others had the cores. Only Linux says."""
    nanoseconds = 0
    for thread in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # The thread has just ended.
            nanoseconds += int(thread.read_bytes().split()[1])
    return nanoseconds / 1e9


def cluster_job() -> str:
    """Empty outside one. Jobs on one node each have cores of their own, even where they are not bound to them."""
    return os.environ.get("SLURM_JOB_ID", "")
