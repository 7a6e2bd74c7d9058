"""Classes in file names, as in cat.12.jpg, Abyssinian_3.jpg and 0007-dog.png."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from nas.data.listing import Split
from nas.data.readers.words import FILLER_WORDS, other_words, split_named, words_of

_EXPORT_MARK = re.compile(r"_(?:jpe?g|png)\.rf\.\w+$")  # Roboflow's.
_CLASS_FIRST = re.compile(r"(?P<name>.+?)(?:[-_. (]+\d+\)?)+|(?P<joined>\D+)\d+")
_NUMBER_FIRST = re.compile(r"(?:\d+[-_. ]+)+(?P<name>\D+)")
_NUMBERED = re.compile(r"(?P<name>\d+)[-_. ]+\d+")
_CAMERA_WORDS = FILLER_WORDS | {
    "dsc", "dscf", "dscn", "dji", "pxl", "gopr", "mvimg", "p", "frame", "scan", "screenshot", "sample", "capture",
    "whatsapp", "wa", "at", "download", "untitled", "im", "id", "copy", "of", "vid", "video", "clip", "slice",
}  # fmt: skip
_MIN_SHARE = 0.8
_MIN_IMAGES_A_CLASS = 3


def class_in_name(stem: str, *, numbers_too: bool = False) -> tuple[Split | None, str | None]:
    """The split and the class. In 3_0012 the 3 may as well be a clip's number, so it counts only if asked for."""
    stem = _EXPORT_MARK.sub("", stem)
    if match := _NUMBERED.fullmatch(stem):
        return None, match["name"] if numbers_too else None
    if not (match := _NUMBER_FIRST.fullmatch(stem) or _CLASS_FIRST.fullmatch(stem)):
        return None, None
    return _split_and_class(match["name"] or match["joined"])


def are_classes(names: Sequence[str | None]) -> bool:
    """Whether the training images' names are a few classes' with numbers, and not just names."""
    counts = Counter(filter(None, names))
    repeated = [count for count in counts.values() if count >= _MIN_IMAGES_A_CLASS]
    return len(repeated) > 1 and sum(repeated) >= _MIN_SHARE * len(names)


@lru_cache(maxsize=4096)
def _split_and_class(name: str) -> tuple[Split | None, str | None]:
    parts, split = re.split(r"([-_. ]+)", name.strip("-_. ")), None
    for end in (slice(0, 2), slice(-2, None)):
        word = "".join(parts[end])
        if len(parts) > 1 and not other_words(word) and words_of(word):
            split = split or split_named(word)
            del parts[end]
    name = "".join(parts)
    return split, name if {*words_of(name)} - _CAMERA_WORDS and (other_words(name) or name == "train") else None
