"""Images that come as arrays: a user's .npz file, and scikit-learn's digits."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nas.data.decoding import Item, Listing
from nas.data.description import MAX_DATA_BYTES
from nas.data.images import Pixels
from nas.data.labels import Labelled, number_classes, split_named
from search_spaces.errors import InputError

_IMAGE_WORDS = {"x", "image", "images", "img", "imgs", "data"}
_LABEL_WORDS = {"y", "label", "labels", "target", "targets"}


def list_digits() -> Listing:
    from sklearn.datasets import load_digits  # Takes a second to import.

    digits = load_digits()
    return number_classes({"train": label_arrays("digits", digits.images / 16, digits.target)})


def list_npz(path: Path) -> Listing:
    """Pairs such as images and labels, x_train and y_train, or val_images and val_labels."""
    arrays = _load(path)
    given = [arrays.pop(key) for key in ("classes", "class_names", "label_names", "target_names") if key in arrays]
    names = given[0].astype(str).tolist() if given else None

    def by_split(words: set[str]) -> dict[str, NDArray[Any]]:
        keys: dict[str, str] = {}
        for key in (key for key in arrays if words & set(re.findall("[a-z]+", key.lower()))):
            if (other := keys.setdefault(split := split_named(key) or "train", key)) != key:
                raise InputError(f"{path}: both {other} and {key} could be for {split}. Rename or remove one.")
        return {split: arrays[key] for split, key in keys.items()}

    images, labels = by_split(_IMAGE_WORDS), by_split(_LABEL_WORDS)
    if "train" not in images or "train" not in labels:
        raise InputError(
            f"{path} has the arrays {', '.join(arrays)}. Name them images and labels, or x_train and y_train."
        )
    splits = {s: label_arrays(f"{path} ({s})", images[s], labels[s]) for s in images if s in labels}
    return number_classes(splits, names)


def label_arrays(origin: str, images: NDArray[Any], labels: NDArray[Any]) -> Labelled:
    if labels.dtype.kind in "fb" and np.array_equal(labels, labels.round()):
        labels = labels.astype(np.int64)
    if labels.shape not in (images.shape[:1], (*images.shape[:1], 1)) or labels.dtype.kind not in "iuUS":
        raise InputError(
            f"{origin} has images of shape {images.shape} and {labels.dtype} labels of shape {labels.shape}. "
            "Give one whole number or text for each image."
        )
    values = (labels.astype(str) if labels.dtype.kind == "S" else labels).ravel().tolist()
    pixels = _as_bytes(origin, images)
    return [(Item(f"{origin}, image {index}", pixels[index]), label) for index, label in enumerate(values)]


def _as_bytes(origin: str, images: NDArray[Any]) -> Pixels:
    if images.ndim == 4 and images.shape[-1] > 4:
        images = images.transpose(0, 2, 3, 1)
    if images.ndim == 4 and images.shape[-1] == 1:
        images = images[..., 0]
    if images.ndim not in (3, 4) or images.shape[3:] > (4,) or images.dtype.kind not in "biuf":
        raise InputError(f"{origin}: images must be numbers of shape N×H×W, N×H×W×C or N×C×H×W, not {images.shape}.")
    if images.dtype == np.uint8:
        return images
    low, high = images.min(initial=0), images.max(initial=0)
    white = 65535 if images.dtype == np.uint16 and high > 255 else 255 if high > 1 else 1
    if not 0 <= low <= high <= white:
        raise InputError(f"{origin}: pixels run from {low} to {high}. Give them from 0 to 1, or from 0 to 255.")
    return (images.astype(np.float32) * (255 / white)).round().astype(np.uint8)


def _load(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_DATA_BYTES:
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. Save it again with numpy.savez, without objects.") from None
    raise InputError(f"{path} unpacks to {size / 2**30:.1f} GiB, and the limit is {MAX_DATA_BYTES // 2**30} GiB.")
