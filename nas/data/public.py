"""CIFAR-10, CIFAR-100 and SVHN in a folder: parquet, torchvision's layout, or SVHN's .mat files."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nas.data.arrays import label_arrays
from nas.data.cache import cached
from nas.data.catalog import CATALOG, NATIVE_SIZE, PublicData
from nas.data.decoding import decode
from nas.data.images import Images
from nas.data.labels import Labelled
from nas.data.parquet import class_names, column_names, find_parquet, read_rows
from nas.progress import Progress
from search_spaces.errors import InputError

_TORCHVISION_FOLDERS = {"cifar10": "cifar-10-batches-py", "cifar100": "cifar-100-python"}


class PublicSplit(NamedTuple):
    images: Images
    classes: tuple[str, ...]
    fingerprint: str
    official: bool


class _Found(NamedTuple):
    files: list[Path]
    rows: Callable[[], Labelled]
    classes: Callable[[], tuple[str, ...] | None] = lambda: None


def read_public(data: PublicData, folder: Path, split: str, progress: Progress, *, keep: bool = True) -> PublicSplit:
    """One split. `keep` lets the cache have the decoded images."""
    if not folder.is_dir():
        raise InputError(f"--data-dir {folder} is not a folder.")
    found = _find(data, folder, split)
    if found is None:
        others = [other.name for other in CATALOG.values() if other != data and _find(other, folder, split)]
        cure = f"It holds {others[0]}: give --dataset {others[0]}, or another folder." if others else (
            "It should hold parquet files, torchvision's folder or SVHN's .mat files. "
            "For your own images use --dataset PATH."
        )  # fmt: skip
        raise InputError(f"{folder} has no {split} split of {data.name}. {cure}")

    def decode_rows() -> Images:
        rows = found.rows()
        if not rows or not {label for _, label in rows} <= set(range(data.num_classes)):
            raise InputError(f"{found.files[0]} is not {data.name}, whose labels are 0 to {data.num_classes - 1}.")
        return decode([item._replace(label=int(label)) for item, label in rows], None, progress, native=NATIVE_SIZE)

    images = cached(f"{data.name} {folder} {split}", found.files, decode_rows) if keep else decode_rows()
    fingerprint = images.fingerprint()
    official = (
        len(images) == data.counts[split]
        and len(np.unique(images.labels)) == data.num_classes
        and data.fingerprints.get(split, fingerprint) == fingerprint
    )
    classes = data.classes or found.classes() or tuple(map(str, range(data.num_classes)))
    return PublicSplit(images, classes, fingerprint, official)


def _find(data: PublicData, folder: Path, split: str) -> _Found | None:
    if data.name == "svhn" and (mat := folder / f"{split}_32x32.mat").is_file():
        return _Found([mat], partial(_read_mat, mat))
    for root in (folder, folder.parent) if data.name in _TORCHVISION_FOLDERS else ():
        if (batches := root / _TORCHVISION_FOLDERS[data.name]).is_dir() and folder in (root, batches):
            read = partial(_read_torchvision, data.name, batches)
            return _Found(sorted(batches.iterdir()), lambda: read(split)[0], lambda: read(split)[1])  # noqa: B023
    files = [path for path in find_parquet(folder).get(split, []) if _holds(data, path)]
    if not files:
        return None
    files = [path for path in files if path.parent == files[0].parent]
    return _Found(files, partial(read_rows, files, *data.columns), partial(class_names, files[0], data.columns[1]))


def _holds(data: PublicData, path: Path) -> bool:
    if not set(data.columns) <= set(column_names(path)):
        return False
    names = class_names(path, data.columns[1])
    return names is None or (len(names) == data.num_classes and data.classes in (None, names))


def _read_mat(path: Path) -> Labelled:
    from scipy.io import loadmat, matlab

    try:
        arrays = loadmat(path)
        images, labels = arrays["X"].transpose(3, 0, 1, 2), arrays["y"]
    except (OSError, ValueError, KeyError, IndexError, zlib.error, matlab.MatReadError) as error:
        raise InputError(f"Cannot read {path}, which may be cut off. Get it again. ({error})") from None
    return label_arrays(str(path), images, np.where(labels == 10, 0, labels))  # SVHN calls the digit 0 "10".


def _read_torchvision(name: str, batches: Path, split: str) -> tuple[Labelled, tuple[str, ...]]:
    from torchvision import datasets

    try:  # The batches are pickles: torchvision opens them only if their checksums are the official ones.
        loaded: Any = getattr(datasets, name.upper())(batches.parent, train=split == "train")
    except RuntimeError:
        raise InputError(f"The files in {batches} are missing, cut off or altered. Get them again.") from None
    return label_arrays(str(batches), loaded.data, np.array(loaded.targets)), tuple(loaded.classes)
