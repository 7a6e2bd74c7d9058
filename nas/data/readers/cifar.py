"""CIFAR's own files: its binary version, and its pickles."""

import re
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from nas.data.decoding import Item
from nas.data.images import Indices, Pixels
from nas.data.listing import Listing, Row, Split
from nas.data.readers.tree import Tree
from search_spaces.errors import InputError

_PICKLE_FOLDERS = {"cifar-10-batches-py": "cifar10", "cifar-100-python": "cifar100"}
_FILES = {
    "cifar10": re.compile(r"((?P<train>data_batch_\d)|test_batch)\.bin"),
    "cifar100": re.compile(r"((?P<train>train)|test)\.bin"),
}
_NAME_FILES = {"cifar10": "batches.meta.txt", "cifar100": "fine_label_names.txt"}
_LABEL_BYTES = {"cifar10": 1, "cifar100": 2}
_IMAGE_BYTES = 3 * 32 * 32


class Batches(NamedTuple):
    dataset: str
    files: dict[str, list[Path]]

    def read(self, split: str) -> tuple[Pixels, Indices, list[str]]:
        """The images, their labels, and the classes' names if the files have them."""
        folder = (paths := self.files[split])[0].parent
        if paths[0].suffix != ".bin":
            return _read_pickles(self.dataset, folder, split)
        records = np.concatenate([_read_records(path, _LABEL_BYTES[self.dataset]) for path in paths])
        images = records[:, -_IMAGE_BYTES:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        listed = folder / _NAME_FILES[self.dataset]
        names = listed.read_text(errors="replace").split() if listed.is_file() else []
        return images, records[:, -_IMAGE_BYTES - 1].astype(np.intp), names


def find_batches(tree: Tree, dataset: str | None = None) -> Batches | None:
    """Those of the first folder that has any."""
    found: dict[tuple[Path, str], dict[str, list[Path]]] = {}
    for path, name in product((Path(file.location) for file in tree["others"]), [dataset] if dataset else _FILES):
        if name in _FILES and (match := _FILES[name].fullmatch(path.name)):
            splits = ["train" if match["train"] else "test"]
        else:  # Which pickle is which is left to torchvision.
            splits = ["train", "test"] if _PICKLE_FOLDERS.get(path.parent.name) == name else []
        for split in splits:
            found.setdefault((path.parent, name), {}).setdefault(split, []).append(path)
    return next((Batches(name, files) for (_, name), files in found.items()), None)


def list_batches(batches: Batches) -> Listing:
    listing = Listing(label_origins=["CIFAR's batches"])
    for split in (split for split in get_args(Split) if split in batches.files):
        paths = batches.files[split]
        images, labels, names = batches.read(split)
        listing.class_order = names if len(names) > labels.max(initial=0) else list(map(str, range(256)))
        listing.rows += [
            Row(Item(f"{paths[0].parent}, {split} image {n}", image), f"{split}/{n}", split, listing.class_order[label])
            for n, (image, label) in enumerate(zip(images, labels, strict=True))
        ]
        listing.split_origins[split] = ", ".join(path.name for path in paths)
        listing.containers += paths
    return listing


def _read_records(path: Path, label_bytes: int) -> Pixels:
    stored = np.fromfile(path, np.uint8)
    if len(stored) % (label_bytes + _IMAGE_BYTES):
        raise InputError(f"Cannot read {path}, which may be cut off: it holds no whole number of CIFAR's images.")
    return stored.reshape(-1, label_bytes + _IMAGE_BYTES)


def _read_pickles(dataset: str, folder: Path, split: str) -> tuple[Pixels, Indices, list[str]]:
    from torchvision import datasets

    try:  # A pickle can run code: torchvision opens them only if their checksums are the official ones.
        loaded: Any = getattr(datasets, dataset.upper())(folder.parent, train=split == "train")
    except RuntimeError:
        raise InputError(f"The files in {folder} are missing, cut off or altered. Get them again.") from None
    return loaded.data, np.array(loaded.targets), list(loaded.classes)
