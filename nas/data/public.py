"""CIFAR-10, CIFAR-100 and SVHN in a folder or an archive: parquet, CIFAR's own files, or SVHN's .mat files."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nas.data.archives import is_archive, unpacked
from nas.data.cache import Arrays, cached, stamps
from nas.data.catalog import CATALOG, NATIVE_SIZE, PublicData
from nas.data.decoding import Item, decode
from nas.data.images import Images
from nas.data.readers.arrays import as_images
from nas.data.readers.cifar import Batches, find_batches
from nas.data.readers.parquet import check_shards, column_names, declared_classes, files_by_split, read_columns
from nas.data.readers.tree import File, Tree, scan
from nas.system.progress import Progress
from search_spaces.errors import InputError
from search_spaces.shapes import Shape

_Labelled = tuple[list[Item], Sequence[Any]]


class PublicSplit(NamedTuple):
    images: Images
    classes: tuple[str, ...]
    fingerprint: str
    official: bool


class _Found(NamedTuple):
    files: Sequence[str | Path]
    read: Callable[[], _Labelled]


def read_public(data: PublicData, folder: Path, split: str, progress: Progress, *, keep: bool = True) -> PublicSplit:
    """One split. `keep` lets the cache have the decoded images."""
    if not folder.is_dir() and not (folder.is_file() and is_archive(folder.name)):
        raise InputError(f"--data-dir {folder} is not a folder or an archive.")
    tree = scan(folder)
    found = _find(data, tree, split) or _find_packed(data, tree, folder, split)
    if found is None:
        others = [other.name for other in CATALOG.values() if other != data and _find(other, tree, split)]
        cure = f"It holds {others[0]}: give --dataset {others[0]}, or another folder." if others else (
            "It should hold parquet files, CIFAR's own files or SVHN's .mat files. "
            "For your own images use --dataset PATH."
        )  # fmt: skip
        raise InputError(f"{folder} has no {split} split of {data.name}. {cure}")

    def as_arrays() -> Arrays:
        items, labels = found.read()
        if not items or not set(map(str, labels)) <= set(map(str, range(data.num_classes))):
            raise InputError(f"{found.files[0]} is not {data.name}, whose labels are 0 to {data.num_classes - 1}.")
        pixels, digests, *_ = decode(items, Shape.rgb(NATIVE_SIZE), progress, scale="fit", stretch=False)
        return {"pixels": pixels, "labels": np.array(labels, np.int64), "digests": digests}

    arrays = cached(f"{data.name} {folder} {split}", stamps(found.files), as_arrays) if keep else as_arrays()
    images = Images.join([Images.of(**arrays)])
    fingerprint = images.fingerprint()
    official = (
        len(images) == data.counts[split]
        and len(np.unique(images.labels)) == data.num_classes
        and data.fingerprints.get(split, fingerprint) == fingerprint
    )
    return PublicSplit(images, data.classes, fingerprint, official)


def _find_packed(data: PublicData, tree: Tree, folder: Path, split: str) -> _Found | None:
    """In a folder of many things, only an archive with the set's name is opened."""
    for file in tree["archives"]:
        is_named = file.name.lower().replace("-", "", 1).startswith((f"{data.name}-", f"{data.name}."))
        if (is_named or folder.is_file()) and (found := _find(data, scan(unpacked([Path(file.location)])), split)):
            return found
    return None


def _find(data: PublicData, tree: Tree, split: str) -> _Found | None:
    for file in tree["others"] if data.name == "svhn" else ():
        if file.name == f"{split}_32x32.mat":
            return _Found([file.location], partial(_read_mat, file.location))
    if (batches := find_batches(tree, data.name)) and split in batches.files:
        return _Found(batches.files[split], partial(_read_batches, batches, split))
    by_split = {str(name): files for name, files in files_by_split(tree["parquet"]).items()}
    files = [file for file in by_split.get(split, []) if _holds(data, file)]
    files = [file for file in files if file.folder == files[0].folder]
    return _Found([file.location for file in files], partial(_read_parquet, files, *data.columns)) if files else None


def _holds(data: PublicData, file: File) -> bool:
    if not set(data.columns) <= set(column_names(file.location)):
        return False
    names = declared_classes(file.location).get(data.columns[1], data.classes)
    # By their beginnings, as CIFAR-100's mirror has "cra" for "crab".
    return len(names) == data.num_classes and all(map(str.startswith, data.classes, names, strict=True))


def _read_parquet(files: Sequence[File], image_column: str, label_column: str) -> _Labelled:
    check_shards(files)
    parts = [read_columns(file, image_column, [label_column]) for file in files]
    return [item for items, *_ in parts for item in items], [
        each for *_, cells in parts for each in cells[label_column]
    ]


def _read_batches(batches: Batches, split: str) -> _Labelled:
    images, labels, _ = batches.read(split)
    return _as_items(str(batches.files[split][0].parent), images), labels.tolist()


def _read_mat(path: str) -> _Labelled:
    from scipy.io import loadmat, matlab

    try:
        arrays = loadmat(path)
        images = arrays["X"].transpose(3, 0, 1, 2)
        labels = arrays["y"].reshape(len(images)).astype(np.int64)
    except (OSError, ValueError, KeyError, IndexError, zlib.error, matlab.MatReadError) as error:
        raise InputError(f"Cannot read {path}, which may be cut off. Get it again. ({error})") from None
    return _as_items(path, images), np.where(labels == 10, 0, labels).tolist()  # SVHN calls the digit 0 "10".


def _as_items(origin: str, images: NDArray[Any]) -> list[Item]:
    return [Item(f"{origin}, image {number}", image) for number, image in enumerate(as_images(origin, images))]
