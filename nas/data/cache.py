"""Decoded images, kept in the user's cache until their files change."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from nas.data.images import Images
from nas.files import cache_dir, replacing
from search_spaces.documents import FORMAT


def cached(name: str, files: Iterable[Path], decode: Callable[[], Images]) -> Images:
    """What `decode` makes of `files`, in canonical order. There is one entry for each `name`."""
    entry = cache_dir() / "decoded" / f"{_digest(name)}.npz"
    signature = _digest([FORMAT, *map(_stamp, files)])
    with suppress(OSError, EOFError, BadZipFile), np.load(entry) as stored:
        if stored["signature"] == signature:
            return Images(stored["pixels"], stored["labels"], stored["digests"])
    images = Images.join([decode()])
    # A cache that is full or read-only costs time, and nothing else.
    with suppress(OSError), replacing(entry) as partial, partial.open("wb") as file:
        np.savez(file, signature=signature, **vars(images))
    return images


def _stamp(path: Path) -> tuple[object, ...]:
    """Empty for a broken link, which decoding will name."""
    with suppress(OSError):
        return str(path), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return ()


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
