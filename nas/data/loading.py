"""From a data source to the images that searches and retrainings use."""

from pathlib import Path

import numpy as np

from nas.data.catalog import CATALOG, DIGIT_CLASSES, DIGITS_SIZE, NATIVE_SIZE
from nas.data.decoding import Item, decode
from nas.data.description import DataInfo, DataSource, PixelScale
from nas.data.images import Images
from nas.data.own import load_own
from nas.data.public import read_public
from nas.data.splits import TEST_SHARE, Data, TestSet
from nas.data.summary import DataSummary, SplitSummary
from nas.system.progress import SILENT, Progress
from search_spaces.errors import InputError
from search_spaces.shapes import Shape


def load_data(source: DataSource, progress: Progress = SILENT) -> Data:
    if source.data_dir and source.dataset not in CATALOG:
        raise InputError(f"--data-dir is for {', '.join(CATALOG)}. With --dataset {source.name}, leave it out.")
    if source.is_own:
        return load_own(source, progress)
    if source.labels or source.groups:
        raise InputError(f"{source.name} keeps its own labels and splits. Leave --labels and --groups out.")
    if source.flips and not (source.dataset in CATALOG and CATALOG[source.dataset].flips):
        raise InputError(f"{source.name} shows digits, which are never flipped. Leave --flips out.")
    return _load_public(source, progress) if source.dataset in CATALOG else _load_digits(source, progress)


def _load_public(source: DataSource, progress: Progress) -> Data:
    data, shape = CATALOG[source.dataset], Shape.of(source.image_size or NATIVE_SIZE, source.channels or 3)
    if source.data_dir:
        folder = Path(source.data_dir)
    else:
        from nas.data.download import fetch_data

        folder = fetch_data(data.name, progress=progress)

    def resized(images: Images) -> Images:
        if shape == Shape.rgb(NATIVE_SIZE):
            return images
        return images.with_pixels(decode([Item(data.name, each) for each in images.pixels], shape, progress).pixels)

    def read_test() -> TestSet:
        test = read_public(data, folder, "test", progress)
        return TestSet(resized(test.images), test.official)

    train = read_public(data, folder, "train", progress)
    info = DataInfo(
        name=data.name,
        classes=train.classes,
        image_size=shape.image_size,
        channels=shape.channels,
        images=len(train.images),
        fingerprint=train.fingerprint,
        flips=data.flips and source.flips is not False,
        balanced=False,
        official=train.official,
    )
    splits = {
        "train": SplitSummary(origin="its training set", counts=train.images.counts(len(train.classes))),
        "test": SplitSummary(origin="its test set", counts=None),
    }
    return Data(DataSummary(data=info, labels=data.name, splits=splits), resized(train.images), None, read_test)


def _load_digits(source: DataSource, progress: Progress) -> Data:
    from sklearn.datasets import load_digits  # Takes a second to import.

    digits, shape = load_digits(), Shape.of(source.image_size or DIGITS_SIZE, source.channels or 3)
    items = [Item("digits", image) for image in digits.images]
    decoded = decode(items, shape, progress, scale=PixelScale(black=0, white=16))
    whole = Images.join([Images.of(decoded.pixels, digits.target.astype(np.int64), decoded.digests)])
    train, test = whole.hold_back(TEST_SHARE)
    info = DataInfo(
        name="digits",
        classes=DIGIT_CLASSES,
        image_size=shape.image_size,
        channels=shape.channels,
        images=len(train),
        fingerprint=train.fingerprint(),
        flips=False,
        balanced=False,
    )
    splits = {
        "train": SplitSummary(origin="scikit-learn", counts=train.counts(len(DIGIT_CLASSES))),
        "test": SplitSummary(origin="a fifth of each class, held out", counts=test.counts(len(DIGIT_CLASSES))),
    }
    return Data(DataSummary(data=info, labels="scikit-learn", splits=splits), train, None, lambda: TestSet(test))
