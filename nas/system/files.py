"""Files that appear whole or not at all, and the folders that the product keeps outside a project."""

import os
import platform
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

_PRODUCT = "connectivity-search"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once the block has ended well."""
    from filelock import FileLock  # Imports asyncio, which `--help` and `show` should not wait for.

    path.parent.mkdir(parents=True, exist_ok=True)
    # One name for each host lets the next write replace what a killed one left. The lock keeps writers apart.
    partial = path.with_name(f".{path.name}.{zlib.crc32(platform.node().encode()):x}.partial")
    with FileLock(host_lock_dir() / f"writing-{zlib.crc32(os.fsencode(path.name)) % 64}"):
        try:
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def safe_name(name: str) -> str:
    """`name` as one harmless part of a path."""
    return re.sub(r"[^\w.-]+", "_", name).strip(".-")[:80] or "_"


def cache_dir() -> Path:
    return Path(os.environ.get("NAS_CACHE") or user_cache_path(_PRODUCT))


def host_lock_dir() -> Path:
    """A folder for locks that concern this machine only, and so must not lie on a shared disk."""
    folder = Path(tempfile.gettempdir(), f"{_PRODUCT}-{os.getuid() if os.name == 'posix' else 'locks'}")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
