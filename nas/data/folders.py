"""Images in a folder per class, with or without train, val and test folders above them."""

from pathlib import Path

from nas.data.decoding import Item, Listing
from nas.data.labels import Labelled, number_classes, split_named
from search_spaces.errors import InputError

# HEIC and JPEG XL are listed so that, unread, they are an error and not silently missing photos.
_SUFFIXES = {
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".jxl", ".pbm",
    ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp",
}  # fmt: skip


def list_folders(root: Path) -> Listing:
    splits: dict[str, list[tuple[Item, str | int]]] = {}
    for folder in _folders(root):
        if split := split_named(folder.name):
            splits.setdefault(split, []).extend(_by_class(folder))
    others = [folder.name for folder in _folders(root) if not split_named(folder.name) and _images(folder)]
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
    return [(Item(str(path), path), folder.name) for folder in _folders(root) for path in _images(folder)]


def _images(folder: Path) -> list[Path]:
    here = [path for path in _visible(folder) if path.suffix.lower() in _SUFFIXES and not path.is_dir()]
    return here + [path for inner in _folders(folder) for path in _images(inner)]


def _folders(root: Path) -> list[Path]:
    return [path for path in _visible(root) if path.is_dir()]


def _visible(root: Path) -> list[Path]:
    return sorted(path for path in root.iterdir() if not path.name.startswith((".", "__MACOSX", "@eaDir")))
