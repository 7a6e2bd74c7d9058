"""Which of a table's columns holds the labels, the splits or the groups. All cells are text, and "" is empty."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import pandas as pd

from nas.data.listing import Split
from nas.data.readers.words import LABEL_WORDS, other_words, splits_named, words_of
from search_spaces.errors import InputError, suggest

Column = pd.Series
_AND = "\x1f"

_SUBJECT_WORDS = {"species", "breed", "diagnosis", "dx", "disease", "choice", "digit", "tag", "tags", "categories"}
_NAME_WORDS = {"name", "names", "id", "index", "idx", "number", "fine", "true", "ground", "truth", "text"}
_SOURCE_WORDS = {"patient", "subject", "lesion", "clip", "video", "track", "source", "group", "fold", "session"}
_PREDICTION_WORDS = {"pred", "predicted", "prediction", "predictions"}
_GEOMETRY_WORDS = {"width", "height", "w", "h", "x", "xmin", "xmax", "ymin", "ymax", "roi", "bbox", "min", "max"}
_TRUE, _FALSE = {"1", "true", "yes", "x"}, {"0", "false", "no", ""}


class Certainty(IntEnum):
    """That a column holds the labels."""

    GUESSED = 1
    """From its values alone."""
    LIKELY = 2
    """It has a name such as "breed", or is one-hot."""
    NAMED = 3
    """It has a name such as "label", or was asked for."""


@dataclass(frozen=True)
class Labels:
    """One reading of a table's labels."""

    columns: tuple[str, ...]
    values: Column[str]
    certainty: Certainty

    @property
    def are_numbers(self) -> bool:
        return _are_numbers(self.values)

    @property
    def name(self) -> str:
        return self.columns[0] if len(self.columns) == 1 else f"{self.columns[0]} to {self.columns[-1]}, one-hot"

    def matches(self, others: Column[str]) -> bool:
        """Whether they are the same classes under other names, where both say any."""
        pairs = {pair for pair in zip(self.values, others, strict=True) if all(pair)}
        return len(pairs) == len({own for own, _ in pairs}) == len({other for _, other in pairs}) > 0


def as_text(cell: Any) -> str:
    """A cell of a table whose cells have types."""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if hasattr(cell, "__len__") and not isinstance(cell, str | dict):
        parts = list(map(as_text, cell))
        if len(parts) > 1 and {*parts} <= {"0", "1"}:
            parts = [str(place) for place, part in enumerate(parts) if part == "1"]
        return _AND.join(parts)
    return "" if cell is None or cell is pd.NA or cell != cell else re.sub(r"^(-?\d+)\.0$", r"\1", str(cell))


def find_split_column(frame: pd.DataFrame) -> tuple[str, list[Split | None]] | None:
    for name, cells in frame.items():
        if len(values := set(cells) - {""}) > 5:
            continue
        splits = splits_named(values)
        if values == {"0", "1", "2"} and words_of(str(name)) in (("split",), ("partition",)):
            splits = {"0": "train", "1": "val", "2": "test"}
        # PublicTest is a split beside Training, but freight_train alone is a class.
        if values and all(splits.values()) and not all(map(other_words, values)):
            return str(name), [splits.get(cell) for cell in cells]
        flagged = splits_named([str(name)])[str(name)]
        if flagged and words_of(str(name))[0] == "is" and {value.lower() for value in values} <= _TRUE | _FALSE:
            otherwise: Split = "test" if flagged == "train" else "train"
            return str(name), [flagged if cell.lower() in _TRUE else otherwise for cell in cells]
    return None


def column_called(name: str | None, frame: pd.DataFrame) -> str | None:
    return next((str(column) for column in frame if name and str(column).casefold() == name.strip().casefold()), None)


def possible_labels(frame: pd.DataFrame, *, has_header: bool = True) -> list[Labels]:
    """The likeliest first. `frame` is without the columns of images, splits and groups."""
    found, flags = [], []
    geometry = _GEOMETRY_WORDS | ({"y"} if any("x" in words_of(str(name)) for name in frame) else set())
    for name, cells in frame.items():
        words, values = set(words_of(str(name))), set(cells) - {""}
        if not values or (words and words <= geometry) or words & _PREDICTION_WORDS:
            continue
        if {value.lower() for value in values} <= _TRUE | _FALSE and has_header:
            flags.append(str(name))
        if words & LABEL_WORDS and words <= LABEL_WORDS | _NAME_WORDS:
            found.append(Labels((str(name),), cells, Certainty.NAMED))
        elif words & LABEL_WORDS or (words & _SUBJECT_WORDS and words <= _SUBJECT_WORDS | _NAME_WORDS):
            found.append(Labels((str(name),), cells, Certainty.LIKELY))
        elif 1 < len(values) <= len(cells) / 2 and not words & _SOURCE_WORDS:
            is_measurement = any(re.fullmatch(r"-?\d*[.,]\d+", value) for value in values)
            found += [Labels((str(name),), cells, Certainty.GUESSED)] * (not is_measurement)
    named = {labels.name for labels in found if labels.certainty == Certainty.NAMED}
    if len(flags := [flag for flag in flags if flag not in named]) > 1:
        found = [_one_hot(frame[flags]), *(labels for labels in found if labels.columns[0] not in flags)]
    if not has_header:  # Beside one column of words, numbers are a box or a size.
        found = [labels for labels in found if not labels.are_numbers] or found
    return sorted(found, key=lambda labels: (-labels.certainty, labels.are_numbers))


def choose_labels(frame: pd.DataFrame, origin: str, wanted: str | None, *, has_header: bool = True) -> Labels | None:
    """None for a table without any. `origin` is what a user would give to --labels."""
    if wanted:
        if (name := column_called(wanted, frame)) is None:
            raise InputError(f"{origin} has no column of labels '{wanted}'. {suggest(wanted, map(str, frame))}")
        return Labels((name,), frame[name], Certainty.NAMED)
    found = possible_labels(frame, has_header=has_header)
    rivals = [labels for labels in found[1:] if labels.certainty == found[0].certainty]
    if rivals := [labels for labels in rivals if not labels.matches(found[0].values)]:
        raise InputError(
            f"In {origin}, any of the columns {', '.join(each.name for each in (found[0], *rivals))} could be the "
            f"label. Say which, as in --labels {origin}:{found[0].columns[0]}"
        )
    return found[0] if found else None


def check_single(labels: Labels, images: Iterable[str], origin: str) -> None:
    """Refuse lists, and text such as "cat;dog" that is made of other labels."""
    values = set(labels.values) - {""}
    words = {word for value in values for word in value.split()}
    are_word_lists = len(values) > 2 * len(words) and len({len(value.split()) for value in values}) > 2
    lists = {}
    for value in values:
        listed = [part.strip(" []'\"") for part in re.split(r"[\x1f;|,+]", value) if part]
        parts = listed if len(listed) > 1 else value.split()
        is_list = _AND in value or re.search(r"^\[.*,.*\]$|\S\|\S", value) or are_word_lists
        if len(parts) > 1 and (is_list or (any if ";" in value else all)(part in values for part in parts)):
            lists[value] = parts
    for image, value in zip(images, labels.values, strict=True) if lists else ():
        if value in lists:
            raise several_labels(f"In {origin} ({labels.name}), {image}", lists[value])


def several_labels(image: str, labels: Iterable[str]) -> InputError:
    return InputError(
        f"{image} has several labels: {', '.join(labels)}. Only one label to an image can be learned. "
        "Keep one, or give a column that has one with --labels FILE:COLUMN."
    )


def in_numeric_order(labels: Iterable[str | None]) -> list[str]:
    """Empty unless all are whole numbers."""
    values = {label for label in labels if label}
    return sorted(values, key=int) if _are_numbers(values) else []


def _are_numbers(cells: Iterable[str]) -> bool:
    return all(re.fullmatch(r"-?\d*", cell) and cell != "-" for cell in set(cells))


def _one_hot(flags: pd.DataFrame) -> Labels:
    names = list(map(str, flags))
    prefixes = {name[: name.find("_") + 1] for name in names}  # Such as label_, from pandas.get_dummies.
    prefix = prefixes.pop() if len(prefixes) == 1 else ""
    is_set = flags.map(lambda cell: cell.lower() in _TRUE).to_numpy(bool)
    values = [_AND.join(names[place].removeprefix(prefix) for place in row.nonzero()[0]) for row in is_set]
    return Labels(tuple(names), pd.Series(values, index=flags.index, dtype=object), Certainty.LIKELY)
