"""The one place that decides which split and class each listed image gets, or why it is left out."""

import re
import unicodedata
from collections import Counter
from functools import cache
from typing import NamedTuple

from nas.data.listing import NO_LABEL, Listing, Row, Split
from nas.system.wording import listed, valid_text
from search_spaces.errors import InputError, suggest


class Assignment(NamedTuple):
    classes: tuple[str, ...]
    splits: dict[Split, list[Row]]
    """Always train, and val only beside test. Each row's label is one of `classes`."""
    origins: dict[Split, str]


def assign(listing: Listing) -> Assignment:
    """What is left out is added to `listing`."""
    rows = _labelled(listing)
    has_training = any(row.split == "train" for row in rows)
    splits: dict[Split, list[Row]] = {}
    for row in rows:
        if row.split or not has_training:
            splits.setdefault(row.split or "train", []).append(row)
    outside = (row.path for row in rows if has_training and not row.split)
    listing.leave_out("in none of the splits", outside)
    origins = {split: listing.split_origins.get(split) or "the labelled images" for split in splits}
    if "train" not in splits:
        raise InputError(
            f"There are classes for {' and '.join(splits) or 'no split'}, but none for train, which needs at least 2. "
            "Add them, or give --dataset the folder that holds the classes."
        )
    if "val" in splits and "test" not in splits:
        splits["test"], origins["test"] = splits.pop("val"), f"{origins.pop('val')}, the only held-out split"
    classes = _training_classes(splits["train"], listing)
    return Assignment(classes, {split: _matched(own, classes) for split, own in splits.items()}, origins)


def _labelled(listing: Listing) -> list[Row]:
    labels = {row.label for row in listing.rows}
    missing = {None} if labels - {None} == {NO_LABEL, "1"} else {None, NO_LABEL}  # Two classes, by their sign.
    listing.leave_out("no label", (row.path for row in listing.rows if row.label in missing))
    spelled = {label: _spelled(label) for label in labels - missing if label}
    return [
        row if spelled[row.label] == row.label else row._replace(label=spelled[row.label])
        for row in listing.rows
        if row.label and row.label in spelled
    ]


def _training_classes(rows: list[Row], listing: Listing) -> tuple[str, ...]:
    spellings: dict[str, list[str]] = {}
    for label, _ in Counter(str(row.label) for row in rows).most_common():
        spellings.setdefault(_folded(label), []).append(label)
    for first, *others in spellings.values():
        if others:
            listing.notes.append(f"{listed(others)} is taken for the class {first}.")
    places = {_spelled(name): place for place, name in reversed(list(enumerate(listing.class_order)))}
    classes = sorted(
        (first for first, *_ in spellings.values()), key=lambda name: (places.get(name, len(places)), name)
    )
    if len(classes) < 2:
        raise InputError(f"Training needs images of at least 2 classes, and this data has only {listed(classes)}.")
    return tuple(classes)


def _matched(rows: list[Row], classes: tuple[str, ...]) -> list[Row]:
    known = {_folded(name): name for name in classes}

    @cache
    def match(label: str) -> str | None:
        return known.get(_folded(label))

    for row in rows:
        if match(row.label) is None:
            raise InputError(
                f"{row.item.name} has the class '{row.label}', which no training image has. "
                f"{suggest(str(row.label), classes)} Or add training images of it, or move it out."
            )
    return [row if match(row.label) == row.label else row._replace(label=match(row.label)) for row in rows]


def _spelled(label: str) -> str:
    """macOS stores accents decomposed, and old archives in an encoding that is not UTF-8."""
    return unicodedata.normalize("NFC", valid_text(label))


def _folded(label: str) -> str:
    """Equal for Red Fox and red_fox, and for 007 and 7. But A and a are two letters, and Aa and aa two genotypes."""
    if label.isdecimal():
        return label.lstrip("0")
    return label if len(label) < 3 else re.sub(r"(?<=\w)[\s_]+(?=\w)", " ", label.casefold())
