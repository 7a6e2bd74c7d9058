"""Images that come as arrays, in .npz and .npy files."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nas.data.decoding import Item, channels_to_end
from nas.data.description import MAX_DATA_BYTES
from nas.data.listing import NO_LABEL, Listing, Row, Split
from nas.data.readers.choices import Choices
from nas.data.readers.columns import in_numeric_order, several_labels
from nas.data.readers.tree import File
from nas.data.readers.words import LABEL_WORDS, MASK_WORDS, other_words, splits_named, words_of
from search_spaces.errors import InputError, suggest

_IDENTIFIER_WORDS = {"id", "ids", "idx", "index", "indices", "name", "names", "filenames", "path", "paths"}


class _Array(NamedTuple):
    key: str
    """Its name in its file, or the file's if it is alone there."""
    file: File
    values: NDArray[Any]

    @property
    def path(self) -> str:
        return self.file.path if self.key == self.file.stem else f"{self.file.path}/{self.key}"

    @property
    def is_named_as_labels(self) -> bool:
        return bool({*words_of(self.key)} & LABEL_WORDS) and self.values.ndim in (1, 2)


def list_arrays(files: Sequence[File], choices: Choices) -> Listing:
    """Shapes tell images from labels, and names tell the splits."""
    listing = Listing(containers=[Path(file.location) for file in files])
    arrays = _load(files)
    names = next((array for array in arrays if _lists_classes(array, arrays)), None)
    by_key, by_path = splits_named(a.key for a in arrays), splits_named(a.file.path for a in arrays)
    by_split: dict[Split | None, list[_Array]] = {}
    for array in (array for array in arrays if array is not names):
        by_split.setdefault(by_key[array.key] or by_path[array.file.path] or "train", []).append(array)
    has_named_labels = any(array.is_named_as_labels for array in arrays if array is not names)
    for split, own in by_split.items():
        if (images := _images_among(own, split, listing)) is None:
            continue
        beside = [array for array in own if array.values.ndim in (1, 2) and len(array.values) == len(images.values)]
        groups = _called(choices.group_column, beside)
        if has_named_labels and not choices.label_column:  # Beside y_train, test_ids is no y_test.
            beside = [
                each for each in beside if each.is_named_as_labels or not {*words_of(each.key)} & _IDENTIFIER_WORDS
            ]
        labels = _labels_among([array for array in beside if array is not groups], own, images, choices)
        count = len(images.values)
        texts = _as_classes(labels, names) if labels else [None] * count
        sources = _texts(groups.values) if groups else [None] * count
        listing.rows += [
            Row(Item(f"{images.file.location}, {images.key}, image {n}", pixels), f"{images.path}/{n}", split, *told)
            for n, (pixels, *told) in enumerate(zip(as_images(images.path, images.values), texts, sources, strict=True))
        ]
        listing.split_origins[split] = images.path
        listing.label_origins += [labels.path] if labels else []
        if labels and labels.values.dtype.kind not in "US" and split == "train":
            listing.class_order = _texts(names.values) if names else in_numeric_order(texts)
    if not any(row.label for row in listing.rows):
        raise InputError(
            f"Found no images with labels in {', '.join(f'{a.path} {a.values.shape}' for a in arrays[:8])}. Give "
            "images of shape N×H×W, N×H×W×C or N×C×H×W, and N labels. Name them images and labels, or x_train "
            "and y_train."
        )
    return listing


def as_images(origin: str, images: NDArray[Any]) -> NDArray[Any]:
    shaped = channels_to_end(images) if images.ndim == 4 else images
    if shaped.ndim > 4 or shaped.shape[3:] > (4,) or shaped.dtype.kind not in "biuf" or 0 in shaped.shape[1:]:
        raise InputError(f"{origin}: images must be numbers of shape N×H×W, N×H×W×C or N×C×H×W, not {images.shape}.")
    return shaped


def _images_among(arrays: list[_Array], split: Split | None, listing: Listing) -> _Array | None:
    stacks = [array for array in arrays if array.values.ndim > 2]
    photos = [array for array in stacks if not {*words_of(array.key)} & {*MASK_WORDS, *LABEL_WORDS}] or stacks
    if len(photos) > 1:
        raise InputError(
            f"Both {photos[0].path} and {photos[1].path} could be the images for {split}. Rename or remove one, "
            "or give the one file that is meant."
        )
    for masks in (array for array in stacks if array is not photos[0]):
        listing.leave_out("masks", (f"{masks.path}/{n}" for n in range(len(masks.values))))
    return photos[0] if photos else None


def _labels_among(beside: list[_Array], own: list[_Array], images: _Array, choices: Choices) -> _Array | None:
    if choices.label_column:
        if beside and not _called(choices.label_column, beside):
            keys = [array.key for array in beside]
            raise InputError(f"No array is called {choices.label_column}. {suggest(choices.label_column, keys)}")
        return _called(choices.label_column, beside)
    named = [array for array in own if array.is_named_as_labels]
    candidates = [array for array in beside if array.is_named_as_labels]
    if named and not candidates:
        raise InputError(
            f"{images.path} has the shape {images.values.shape}, and {named[0].path} {named[0].values.shape}. "
            "Give one whole number or text for each image."
        )
    candidates = candidates or beside
    if len(candidates) > 1:
        raise InputError(
            f"Any of {', '.join(array.key for array in candidates)} could be the labels of {images.path}. "
            f"Say which, as in --labels {candidates[0].key}."
        )
    return candidates[0] if candidates else None


def _called(name: str | None, arrays: list[_Array]) -> _Array | None:
    """One name serves all splits: `patient` or `patient_train` finds `patient_test` too."""
    alike = (a for a in arrays if name and (a.key == name or other_words(a.key) == other_words(name) != ()))
    return next(alike, None)


def _lists_classes(array: _Array, arrays: list[_Array]) -> bool:
    words, values = {*words_of(array.key)}, array.values
    if values.ndim != 1 or not (words & LABEL_WORDS and words & {"classes", "names", "name", "list", "map"}):
        return False
    return all(len(other.values) != len(values) for other in arrays if other.values.ndim > 2)


def _as_classes(labels: _Array, names: _Array | None) -> list[str | None]:
    values = labels.values
    if values.dtype.kind in "US" and values.size == len(values):
        return [text or None for text in _texts(values.ravel())]
    numbers = np.nan_to_num(values.astype(float), nan=-1) if values.dtype.kind in "biuf" else np.array(0.5)
    is_one_hot = values.size > len(values)
    if not np.array_equal(numbers, numbers.round()) or (is_one_hot and not np.isin(numbers, (0, 1)).all()):
        raise InputError(
            f"{labels.path} holds {values.dtype} values of shape {values.shape}. Give one whole number or text "
            "for each image, or a one-hot row."
        )
    if is_one_hot:
        if len(crowded := np.flatnonzero(numbers.sum(1) > 1)):
            raise several_labels(f"image {crowded[0]} of {labels.path}", map(str, np.flatnonzero(numbers[crowded[0]])))
        numbers = np.where(numbers.any(1), numbers.argmax(1), -1)
    texts = [str(number) for number in numbers.astype(np.int64).ravel().tolist()]
    if names is None:
        return [None if is_one_hot and text == NO_LABEL else text for text in texts]
    known: dict[str, str | None] = {str(number): name for number, name in enumerate(_texts(names.values))}
    if unnamed := set(texts) - {*known, NO_LABEL}:
        raise InputError(f"There is a label {min(unnamed)}, but only {len(known)} class names. Mend either.")
    return list(map(known.get, texts))


def _texts(values: NDArray[Any]) -> list[str]:
    return [
        each.decode(errors="backslashreplace") if isinstance(each, bytes) else str(each) for each in values.tolist()
    ]


def _load(files: Sequence[File]) -> list[_Array]:
    arrays, room = [], MAX_DATA_BYTES
    for file in files:
        try:
            if (room := room - _unpacked_size(file)) < 0:
                break
            stored = np.load(file.location, allow_pickle=False)
            if isinstance(stored, np.ndarray):
                arrays.append(_Array(file.stem, file, stored))
                continue
            with stored:
                keys = [file.stem] if stored.files == ["arr_0"] else stored.files
                arrays += [_Array(key, file, np.asarray(v)) for key, v in zip(keys, stored.values(), strict=True)]
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"Cannot read {file.location}: {error}. Save it again with numpy.savez, without objects."
            ) from None
    if room < 0:
        raise InputError(f"With {file.location}, the arrays take more than the limit of {MAX_DATA_BYTES // 2**30} GiB.")
    return arrays


def _unpacked_size(file: File) -> int:
    if file.ending == ".npy":
        return Path(file.location).stat().st_size
    with zipfile.ZipFile(file.location) as archive:
        return sum(member.file_size for member in archive.infolist())
