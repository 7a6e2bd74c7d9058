"""How much memory is left. Linux does not refuse a process that takes too much: it kills it."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# By the controller's name, which version 2 leaves empty: the files of limit and usage, and the prefix of statistics.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_bytes(wanted: int = 0) -> int:
    """Within the limits of a container or a cluster job. If less than `wanted`, the allocator gives back first."""
    if wanted and wanted > free_bytes():
        release_cached()
    return max(0, min([psutil.virtual_memory().available, *_free_in_cgroups()]))


def release_cached() -> None:
    """Hand back what this process's allocator keeps for later, so that it counts as free."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _free_in_cgroups() -> Iterator[int]:
    """A limit may be set on any group above this process's own, as SLURM's is."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in _CGROUP_FILES:
            own = PurePosixPath(name.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # Not visible from a container, or without a limit.
                    yield _free_in_cgroup(CGROUP_ROOT / controller / group, *_CGROUP_FILES[controller])


def _free_in_cgroup(folder: Path, limit: str, usage: str, prefix: str) -> int:
    statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    file_cache = sum(int(statistics.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return int((folder / limit).read_text()) - int((folder / usage).read_text()) + file_cache
