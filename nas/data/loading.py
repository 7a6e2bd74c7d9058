"""From a data source to the images that searches and retrainings use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nas.data.arrays import list_digits, list_npz
from nas.data.cache import cached
from nas.data.catalog import CATALOG, DIGITS_SIZE, NATIVE_SIZE
from nas.data.decoding import Item, Listing, check_fits, decode, default_size
from nas.data.description import DataInfo, DataSource
from nas.data.folders import list_folders
from nas.data.images import Images
from nas.data.parquet import find_parquet, list_parquet
from nas.data.public import read_public
from nas.progress import SILENT, Progress
from search_spaces.errors import InputError

TEST_SHARE = 0.2


class SearchSplits(NamedTuple):
    fit: Images
    select: Images
    confirm: Images


@dataclass(frozen=True)
class Data:
    info: DataInfo
    train: Images
    validation: Images | None
    """The user's own, where they have one."""
    read_test: Callable[[], tuple[Images, bool | None]]
    """Gives the test images, and whether they are the official ones. A search never calls it."""

    def all_training_images(self) -> Images:
        return self.train if self.validation is None else Images.join([self.train, self.validation])

    def search_splits(self) -> SearchSplits:
        """A tenth of each class to select on and a tenth to confirm on, or the halves of the user's own."""
        if self.validation is None:
            rest, select = self.train.hold_back(1 / 10)
            fit, confirm = rest.hold_back(1 / 9)
        else:
            fit, (select, confirm) = self.train, self.validation.hold_back(1 / 2)
        _require_images(self.info.name, fit, select, confirm)
        return SearchSplits(fit, select, confirm)


def load_data(source: DataSource, progress: Progress = SILENT) -> Data:
    if source.dataset in CATALOG:
        return _load_public(source, progress)
    if source.data_dir:
        raise InputError(f"--data-dir is for {', '.join(CATALOG)}. With --dataset {source.name}, leave it out.")
    return _load_listed(source, progress)


def _load_public(source: DataSource, progress: Progress) -> Data:
    data, size = CATALOG[source.dataset], source.image_size or NATIVE_SIZE
    if source.flips and not data.flips:
        raise InputError(f"{data.name} shows digits, which are never flipped. Leave --flips out.")
    if source.data_dir:
        folder = Path(source.data_dir)
    else:
        from nas.data.download import fetch_data

        folder = fetch_data(data.name, progress=progress)

    def resized(images: Images) -> Images:
        if size == NATIVE_SIZE:
            return images
        pixels = decode([Item(data.name, image) for image in images.pixels], size, progress).pixels
        return Images(pixels, images.labels, images.digests)

    def read_test() -> tuple[Images, bool]:
        test = read_public(data, folder, "test", progress)
        return resized(test.images), test.official

    train = read_public(data, folder, "train", progress)
    info = DataInfo(
        name=data.name,
        classes=train.classes,
        image_size=size,
        images=len(train.images),
        fingerprint=train.fingerprint,
        flips=data.flips and source.flips is not False,
        balanced=False,
        official=train.official,
    )
    return Data(info, resized(train.images), None, read_test)


def _load_listed(source: DataSource, progress: Progress) -> Data:
    if source.flips and not source.is_own:
        raise InputError("digits are never flipped. Leave --flips out.")
    listing, files = _list_own(Path(source.dataset)) if source.is_own else (list_digits(), [])
    size = source.image_size or (default_size(listing.splits["train"]) if source.is_own else DIGITS_SIZE)
    check_fits(sum(map(len, listing.splits.values())), size)

    def read(split: str) -> Images:
        items = listing.splits[split]
        paths = files or [item.content for item in items if isinstance(item.content, Path)]
        name = f"{source.dataset} {split} {size} {listing.classes}"
        return cached(name, paths, partial(decode, items, size, progress))

    train, validation = read("train"), read("val") if "val" in listing.splits else None
    held_out = None
    if "test" not in listing.splits:
        train, held_out = train.hold_back(TEST_SHARE)
        if validation is not None:
            validation = validation[~np.isin(validation.digests, held_out.digests)]
        _require_images(source.name, train, held_out)
    if validation is not None:
        validation = validation[~np.isin(validation.digests, train.digests)] or None
    known = train if validation is None else Images.join([train, validation])
    info = DataInfo(
        name=source.name,
        classes=listing.classes,
        image_size=size,
        images=len(known),
        fingerprint=known.fingerprint(),
        flips=bool(source.flips),
        balanced=source.is_own,
    )

    def read_test() -> tuple[Images, None]:
        test = held_out or read("test")
        if repeated := (is_known := np.isin(test.digests, known_digests)).sum():
            progress.say(f"Leaving out {repeated} of {len(test)} test images, which are among the training images too.")
        if is_known.all():
            raise InputError(f"Every test image of {source.name} is a training image too. Remove or replace them.")
        return test[~is_known], None

    known_digests = known.digests
    return Data(info, train, validation, read_test)


def _list_own(path: Path) -> tuple[Listing, list[Path]]:
    """The images, and the files that hold them unless each has its own."""
    if not path.exists():
        raise InputError(f"The images are no longer at {path}. Say where they are with --dataset PATH.")
    if path.suffix.lower() == ".npz":
        return list_npz(path), [path]
    if path.is_file() and path.suffix.lower() != ".parquet":
        raise InputError(f"{path} is not a folder, a .parquet file or an .npz file. Give one of those.")
    if files := find_parquet(path):
        return list_parquet(files), [file for split in files.values() for file in split]
    return list_folders(path), []


def _require_images(name: str, *parts: Images) -> None:
    if any(len(np.unique(part.labels)) < 2 for part in parts):
        raise InputError(f"{name} has too few distinct images to hold any back. Give at least 5 of each class.")
