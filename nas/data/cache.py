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
    stats = ((path, path.stat()) for path in files if path.exists())
    signature = _digest([FORMAT, *((str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats)])
    with suppress(OSError, EOFError, BadZipFile), np.load(entry) as stored:
        if stored["signature"] == signature:
            return Images(stored["pixels"], stored["labels"], stored["digests"])
    images = Images.join([decode()])
    # A cache that is full or read-only costs time, and nothing else.
    with suppress(OSError), replacing(entry) as partial, partial.open("wb") as file:
        np.savez(file, signature=signature, **vars(images))
    return images


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
