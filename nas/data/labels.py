"""Names of splits and classes, as users' files spell them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache

from nas.data.decoding import Item, Listing
from search_spaces.errors import InputError, suggest

_SPLITS = {
    "train": "train", "training": "train",
    "val": "val", "valid": "val", "validation": "val", "dev": "val", "eval": "val",
    "test": "test", "testing": "test",
}  # fmt: skip

Labelled = Sequence[tuple[Item, str | int]]


def split_named(text: str) -> str | None:
    """The split that a name such as `x_train` or `validation-00000-of-00001.parquet` speaks of."""
    return next((_SPLITS[word] for word in re.findall("[a-z]+", text.lower()) if word in _SPLITS), None)


def number_classes(splits: Mapping[str, Labelled], names: Sequence[str] | None = None) -> Listing:
    """Number the training split's classes in order. `names` says what whole-number labels stand for."""

    @cache
    def spell(label: str | int) -> str:
        if names and isinstance(label, int):
            if not 0 <= label < len(names):
                raise InputError(f"There is a label {label}, but only {len(names)} class names. Mend either.")
            label = names[label]
        # macOS stores accents decomposed, and old archives in an encoding that is not UTF-8.
        return unicodedata.normalize("NFC", str(label).encode(errors="backslashreplace").decode())

    found = {label for _, label in splits.get("train", ())}
    spelled = sorted(map(spell, found)) if any(isinstance(x, str) for x in found) else map(spell, sorted(found))
    numbers = {name: number for number, name in enumerate(dict.fromkeys(spelled))}
    if len(numbers) < 2:
        raise InputError(f"Training needs images of at least 2 classes, and this data has {len(numbers)}.")
    listing = Listing(tuple(numbers), {})
    for split, labelled in splits.items():
        for item, label in labelled:
            if (name := spell(label)) not in numbers:
                raise InputError(
                    f"{item.name} has the class '{name}', which no training image has. {suggest(name, numbers)}"
                )
            listing.splits.setdefault(split, []).append(item._replace(label=numbers[name]))
    return listing
