"""What takes long to work out from images, kept in the user's cache until their files change."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nas.system.files import cache_dir, replacing

Arrays = Mapping[str, NDArray[Any]]

_VERSION = 3
"""Raise it when decoding or grouping gives other results."""


def cached(name: str, inputs: object, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` makes of `inputs`. There is one entry for each `name`."""
    entry, signature = cache_dir() / "decoded" / f"{text_digest(name)}.npz", text_digest([_VERSION, inputs])
    with suppress(Exception), np.load(entry) as stored:  # However an entry is damaged, it is just made again.
        if stored["signature"] == signature:
            return {key: stored[key] for key in stored if key != "signature"}
    arrays = compute()
    # A cache that is full or read-only costs time, and nothing else.
    with suppress(OSError), replacing(entry) as partial, partial.open("wb") as file:
        np.savez(file, signature=signature, **arrays)  # type: ignore[arg-type]
    return arrays


def stamps(files: Iterable[str | Path]) -> list[tuple[object, ...]]:
    """What changes when a file does."""
    return list(map(_stamp, files))


def text_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _stamp(path: str | Path) -> tuple[object, ...]:
    """Empty for a broken link, which decoding will name."""
    with suppress(OSError):
        return str(path), (stat := os.stat(path)).st_size, stat.st_mtime_ns, stat.st_ctime_ns  # noqa: PTH116
    return ()
