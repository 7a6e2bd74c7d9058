"""What folders mean: which are splits, which are classes, and which only wrap others."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from itertools import combinations
from typing import NamedTuple

from nas.data.listing import Split
from nas.data.readers.tree import Folder
from nas.data.readers.words import FILLER_WORDS, other_words, splits_named, words_of
from nas.system.wording import listed
from search_spaces.errors import InputError

_UNLABELLED_WORDS = {
    "unlabeled", "unlabelled", "nolabel", "unsorted",
    "unclassified", "pred", "predict", "prediction", "predictions", "inference",
}  # fmt: skip
_PART_WORDS = FILLER_WORDS | {"part", "batch", "shard", "chunk", "jpg", "jpeg", "png"}
_VERSION_WORDS = {
    "original", "originals", "raw", "augmented", "aug", "resized", "cropped", "processed", "preprocessed", "color",
    "colour", "rgb", "gray", "grey", "grayscale", "greyscale", "segmented", "v", "version", "x", "old", "new", "copy",
    "backup", "fold", "px",
}  # fmt: skip
_NEARLY_ALL = 0.95


class Place(NamedTuple):
    """Where a folder of images lies."""

    split: Split | None = None
    split_folder: Folder = ()
    names: Folder = ()
    """The folders down to it, without those that name a split."""
    is_unlabelled: bool = False


class FolderClasses(NamedTuple):
    by_folder: dict[Folder, str]
    doubt: InputError | None
    """To be raised if these are used."""
    kinds: tuple[str, ...] = ()
    """Folders within the classes whose names are words, and so might be the classes."""


def locate(folders: Iterable[Folder], classes: Container[Split] = ()) -> dict[Folder, Place]:
    """Folders that are named like the splits in `classes` are taken for classes."""
    folders = list(folders)
    children: dict[Folder, set[str]] = {}
    for folder in folders:
        for depth, name in enumerate(folder):
            children.setdefault(folder[:depth], set()).add(name)
    splits = {parent: _split_folders(names) for parent, names in children.items()}

    def place_of(folder: Folder) -> Place:
        place = Place()
        for depth, name in enumerate(folder):
            siblings, level = children[folder[:depth]], splits[folder[:depth]]
            # Within a split, a folder called train is a class if it has classes beside it.
            is_class = level.get(name) in classes or (place.split and len(level) < len(siblings))
            if name in level and not is_class:
                if level[name] != place.split and (not place.split or len(level) > 1):
                    place = place._replace(split=level[name], split_folder=folder[: depth + 1])
            elif _is_unlabelled(name, siblings):
                place = place._replace(is_unlabelled=True)
            else:
                place = place._replace(names=(*place.names, name))
        return place

    return {folder: place_of(folder) for folder in folders}


def class_folders(places: Mapping[Folder, Place], counts: Counter[Folder], *, settled: bool) -> FolderClasses:
    """The classes are the first level of training folders at which there is a choice."""
    named = {folder: place for folder, place in places.items() if not place.is_unlabelled}
    training_split = "train" if any(place.split == "train" for place in named.values()) else None
    training = _unwrapped({folder: place.names for folder, place in named.items() if place.split == training_split})
    tops = {names[0] for names in training.values() if names}
    if not settled and all(map(_is_part, tops)):
        doubt, tops = _versions_doubt(training), set()
    else:
        doubt = None if settled else _versions_doubt(training) or _wrapper_doubt(training, counts)
    classes = {folder: names[0] for folder, names in training.items() if names and tops}
    for split in {place.split for place in named.values()} - {training_split}:
        held_out = {folder: place.names for folder, place in named.items() if place.split == split}
        for folder, names in _unwrapped(held_out).items():
            # Where a split has one class, its folder looks like a wrapper.
            if found := [name for name in (*names[:1], *held_out[folder]) if name in tops] or names:
                classes[folder] = found[0]
    inner = (name for names in _subfolders(training).values() for name in names)
    return FolderClasses(classes, doubt, tuple(name for name in inner if not (settled or re.search(r"\d", name))))


def innermost_classes(places: Mapping[Folder, Place]) -> FolderClasses:
    """The last folder on each path that says more than `images`."""
    named = {folder: [n for n in place.names if not _is_part(n)] for folder, place in places.items()}
    return FolderClasses({f: names[-1] for f, names in named.items() if names and not places[f].is_unlabelled}, None)


def check_one_folder_a_split(places: Iterable[Place]) -> None:
    """cat/train and dog/train are one split, but train and train_old are two, and so are train and copy/train."""
    for (split, first), (other_split, second) in combinations(sorted({p[:2] for p in places if p.split}), 2):
        shorter, longer = sorted((first[:-1], second[:-1]), key=len)
        if split == other_split and longer[: len(shorter)] == shorter:
            raise InputError(
                f"There are two folders for {split}: {'/'.join(first)} and {'/'.join(second)}. Move one out, or "
                "merge them, or give --dataset the folder that holds just one."
            )


def _split_folders(names: set[str]) -> dict[str, Split]:
    """`seg_train` is a split beside `seg_test`, but `test_tube` is none beside `beaker`."""
    named = {name: split for name, split in splits_named(names).items() if split}
    are_all = len(set(named.values())) > 1 and all(name in named or _is_unlabelled(name, names) for name in names)
    kinds = Counter(words for words, _ in {(other_words(name), split) for name, split in named.items()})
    return {
        name: split for name, split in named.items() if are_all or not other_words(name) or kinds[other_words(name)] > 1
    }


def _is_unlabelled(name: str, siblings: set[str]) -> bool:
    return len(siblings) > 1 and bool({*words_of(name), "".join(words_of(name))} & _UNLABELLED_WORDS)


def _is_part(name: str) -> bool:
    return bool(words_of(name)) and {*words_of(name)} <= _PART_WORDS


def _is_indexed(names: Folder) -> bool:
    return bool(re.fullmatch(r"(?i)(\w)/\1\D+", "/".join(names[:2])))


def _unwrapped(names: dict[Folder, Folder]) -> dict[Folder, Folder]:
    while len({path[0] for path in names.values() if path}) == 1:
        names = {folder: path[1:] for folder, path in names.items()}
    return names


def _subfolders(training: Mapping[Folder, Folder]) -> dict[str, set[str]]:
    """For each would-be class, the first level below it at which there is a choice."""
    below: dict[str, dict[Folder, Folder]] = {}
    for folder, names in training.items():
        if names:
            below.setdefault(names[0], {})[folder] = names[1:]
    return {top: {names[0] for names in _unwrapped(own).values() if names} for top, own in below.items()}


def _versions_doubt(training: Mapping[Folder, Folder]) -> InputError | None:
    subfolders = _subfolders(training)
    owners = Counter(name for names in subfolders.values() for name in names)
    shared = {name for name, count in owners.items() if count > 1}
    shared -= {name for name in shared if words_of(name) and {*words_of(name)} <= _VERSION_WORDS | _PART_WORDS}
    tops = [top for top, names in subfolders.items() if len(names & shared) >= max(2, len(names) / 2)]
    # A class may be beside a copy of the whole set.
    copies = [top for top, names in subfolders.items() if len(names & subfolders.keys() - {top}) > 1]
    if len(subfolders) > 1 and all(_is_indexed(names) for names in training.values() if names):
        return InputError(
            f"The folders {listed(subfolders)} may be an index of the classes in them. If so, give --labels "
            "subfolders. If they are the classes, give --labels folders."
        )
    are_numbered = len({re.sub(r"\d+", "", name) for name in shared}) == 1
    are_versions = any({*words_of(top)} & (_VERSION_WORDS | _PART_WORDS) for top in tops)
    if not copies and (len(tops) < 2 or (are_numbered and not are_versions and not _are_class_numbers(shared))):
        return None
    top = (copies or tops)[0]
    folder = next("/".join(f[: f.index(top) + 1]) for f, names in training.items() if names[:1] == (top,))
    return InputError(
        f"The folders {listed(subfolders if copies else tops)} may be versions of one set and not its classes: "
        f"{'each' if not copies else top} holds {listed(subfolders[top])}. If so, add one to the path, as in "
        f"--dataset …/{folder}. If they are the classes, give --labels folders. To merge them, give "
        "--labels subfolders."
    )


def _are_class_numbers(names: set[str]) -> bool:
    """0, 1, 2 or class_0, class_1 are as likely to be classes as clips."""
    return all(set(words_of(name)) <= {"class", "label", "c"} for name in names)


def _wrapper_doubt(training: Mapping[Folder, Folder], counts: Counter[Folder]) -> InputError | None:
    sizes: Counter[str] = Counter()
    for folder, names in training.items():
        sizes.update({names[0]: counts[folder]} if names else {})
    for top, inside in _subfolders(training).items():
        if len(inside) > 1 and (sizes[top] >= _NEARLY_ALL * sizes.total() or {*words_of(top)} & FILLER_WORDS):
            return InputError(
                f"The classes may be {listed(sizes)}, or the folders in {top}: {listed(inside)}. For those, add it "
                f"to the path, as in --dataset …/{top}. For the former, give --labels folders."
            )
    return None
