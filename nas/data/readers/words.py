"""The words in names of folders, files, columns and arrays, in any spelling."""

import re
from collections.abc import Iterable
from functools import lru_cache

from nas.data.listing import Split

_SPLITS: dict[str, Split] = {
    "train": "train", "training": "train", "trainval": "train", "trn": "train",
    "val": "val", "valid": "val", "validate": "val", "validation": "val", "dev": "val",
    "eval": "val", "evaluation": "val",
    "test": "test", "testing": "test", "tst": "test", "holdout": "test", "heldout": "test",
}  # fmt: skip

IMAGE_WORDS = frozenset({"image", "images", "img", "imgs", "photo", "photos", "pic", "pics", "picture", "pictures"})
LABEL_WORDS = frozenset({"label", "labels", "lbl", "lbls", "target", "targets", "class", "classes", "category", "y"})
FILLER_WORDS = IMAGE_WORDS | {"set", "sets", "data", "dataset", "file", "files", "folder", "dir", "split", "final"}
MASK_WORDS = frozenset(
    {"mask", "masks", "seg", "segmentation", "segmentations", "trimap", "trimaps", "gt", "groundtruth", "truth"}
    | {"annotation", "annotations", "label", "labels", "outline", "outlines"}
)

_KNOWN = "|".join(sorted({*_SPLITS, *FILLER_WORDS, *LABEL_WORDS, "x", "id", "name", "path"}, key=len, reverse=True))


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """In lower case, without numbers: `TrainingSet`, `training_set2` and `trainingset` have the same two."""
    words: list[str] = []
    for run in re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()):
        parts = re.findall(_KNOWN, run)
        words += parts if "".join(parts) == run else [run]
    return tuple(words)


def split_named(name: str) -> Split | None:
    """The split that a name such as `x_train` or `validation-00000-of-00001` speaks of, if it is just one."""
    splits = {_SPLITS[word] for word in words_of(name) if word in _SPLITS}
    return splits.pop() if len(splits) == 1 else "train" if splits == {"train", "val"} else None


def splits_named(names: Iterable[str]) -> dict[str, Split | None]:
    """For names that stand side by side. Beside a validation set, an evaluation set is the test set."""
    splits = {name: split_named(name) for name in names}
    evaluation = {name for name in splits if {"eval", "evaluation"} & {*words_of(name)} and splits[name] == "val"}
    if "test" not in splits.values() and any(splits[name] == "val" for name in splits.keys() - evaluation):
        splits |= dict.fromkeys(evaluation, "test")
    return splits


def other_words(name: str) -> tuple[str, ...]:
    """What a name says besides its split: nothing for `train_images`, and "tube" for `test_tube`."""
    return tuple(word for word in words_of(name) if word not in _SPLITS and word not in FILLER_WORDS)
