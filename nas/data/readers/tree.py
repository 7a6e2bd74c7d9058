"""The files under a folder, by kind."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from nas.data.archives import is_archive

# HEIC and JPEG XL are listed so that, unread, they are an error and not silently missing photos.
IMAGE_ENDINGS = (
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".jxl", ".pbm",
    ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp",
)  # fmt: skip
TABLE_ENDINGS = (".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson")

Kind = Literal["images", "tables", "parquet", "arrays", "archives", "others"]
Folder = tuple[str, ...]
"""The names from the data's root down."""

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(IMAGE_ENDINGS, "images"),
    **dict.fromkeys(TABLE_ENDINGS, "tables"),
    ".parquet": "parquet",
    ".npz": "arrays",
    ".npy": "arrays",
}
_SYSTEM_FILES = (".", "__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


class File(NamedTuple):
    folder: Folder
    name: str
    location: str

    @property
    def path(self) -> str:
        return "/".join((*self.folder, self.name))

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    @property
    def ending(self) -> str:
        return self.name[len(self.stem) :].lower()


Tree = dict[Kind, list[File]]


def scan(root: Path) -> Tree:
    """A single file is a tree of its own."""
    tree: Tree = defaultdict(list)
    for file in _walk(str(root), (), ()) if root.is_dir() else [File((), root.name, str(root))]:
        tree[_KINDS.get(file.ending) or ("archives" if is_archive(file.name) else "others")].append(file)
    return tree


def _walk(location: str, folder: Folder, above: tuple[str, ...]) -> Iterator[File]:
    if (real := os.path.realpath(location)) in above:  # A link to a folder that it lies in.
        return
    with os.scandir(location) as found:  # Entries know their kind, where paths would each ask the disk.
        entries = sorted((entry for entry in found if not entry.name.startswith(_SYSTEM_FILES)), key=lambda e: e.name)
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry.path, (*folder, entry.name), (*above, real))
        else:
            yield File(folder, entry.name, entry.path)
