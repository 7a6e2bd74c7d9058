"""Images in a folder per class, with or without train, val and test folders above them."""

import os
from collections.abc import Iterator
from pathlib import Path

from nas.data.decoding import Item, Listing
from nas.data.labels import Labelled, number_classes, split_named
from search_spaces.errors import InputError

# HEIC and JPEG XL are listed so that, unread, they are an error and not silently missing photos.
_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".jxl", ".pbm",
    ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp",
)  # fmt: skip


def list_folders(root: Path) -> Listing:
    splits: dict[str, list[tuple[Item, str | int]]] = {}
    for folder in _folders(root):
        if split := split_named(folder.name):
            splits.setdefault(split, []).extend(_by_class(folder))
    others = [folder.name for folder in _folders(root) if not split_named(folder.name) and any(_images(folder))]
    if others and splits.get("train"):
        raise InputError(
            f"{root} has class folders under train, but images under {', '.join(others[:5])} too. Move those out "
            "or call them val or test; or, if train is itself a class, rename it."
        )
    if not others and any(splits.values()) and not splits.get("train"):
        raise InputError(f"{root} has class folders under val or test, but none under train. Add them.")
    if not splits.get("train"):  # A folder called "train" with images straight in it is a class of vehicle.
        splits = {"train": list(_by_class(root))}
    if not splits["train"]:
        raise InputError(f"{root} has no images in class folders or in parquet files. Use a folder per class.")
    return number_classes(splits)


def _by_class(root: Path) -> Labelled:
    return [(Item(path, Path(path)), folder.name) for folder in _folders(root) for path in _images(folder)]


def _images(folder: Path | str) -> Iterator[str]:
    for entry in _visible(folder):
        if entry.is_dir():
            yield from _images(entry.path)
        elif entry.name.lower().endswith(_SUFFIXES):
            yield entry.path


def _folders(root: Path) -> list[Path]:
    return [Path(entry) for entry in _visible(root) if entry.is_dir()]


def _visible(root: Path | str) -> list[os.DirEntry[str]]:
    """Entries know their kind, where paths would each ask the disk."""
    entries = (entry for entry in os.scandir(root) if not entry.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(entries, key=lambda entry: entry.name)
