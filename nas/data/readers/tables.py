"""Tables that list the images: which rows mean which files."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from nas.data.listing import Split
from nas.data.readers.choices import Choices
from nas.data.readers.columns import column_called, find_split_column
from nas.data.readers.layout import Place
from nas.data.readers.table_files import read_table
from nas.data.readers.tree import IMAGE_ENDINGS, File, Folder
from nas.data.readers.words import IMAGE_WORDS, splits_named, words_of
from search_spaces.errors import InputError

_FILE_WORDS = IMAGE_WORDS | {"file", "files", "path", "paths", "name", "id", "url"}
_UPLOAD_MARK = re.compile(r"^[0-9a-f]{8}-")  # Label Studio's.
_MAX_NAMESAKES = 64
_SAMPLED_ROWS = 300


@dataclass(frozen=True)
class Table:
    """The rows that name an image, of one file or of several with the same columns."""

    files: tuple[File, ...]
    has_header: bool
    is_chosen: bool
    cells: pd.DataFrame
    """Without the columns of images, splits and groups."""
    images: list[int]
    splits: list[Split | None]
    groups: list[str]
    unmatched: int

    @property
    def name(self) -> str:
        return self.files[0].path


class _Finder:
    """Finds an image by its name, with or without its ending and its folders."""

    def __init__(self, images: Sequence[File], places: Mapping[Folder, Place]) -> None:
        self._images, self._places = images, places
        self._splits = {place.split for place in places.values()}
        self._by_name: dict[tuple[str, ...], list[int]] = {}
        for number, image in enumerate(images):
            stem = _plain(image.stem)
            self._by_name.setdefault((stem,), []).append(number)
            self._by_name.setdefault((*map(_plain, image.folder[-1:] or [""]), stem), []).append(number)

    def knows(self, cell: str) -> bool:
        return bool(self._namesakes(cell)[0])

    def find(self, cell: str, table: File, split: Split | None) -> int | None:
        namesakes, parts = self._namesakes(cell)
        if split in ("train", "test") and split in self._splits:  # A list for val may well point into train.
            namesakes = [n for n in namesakes if self._places[self._images[n].folder].split == split]
        if len(namesakes) > _MAX_NAMESAKES and table.folder:
            namesakes = self._by_name.get((_plain(table.folder[-1]), _plain(self._images[namesakes[0]].stem)), [])
        if len(namesakes) < 2 or len(namesakes) > _MAX_NAMESAKES:
            return namesakes[0] if len(namesakes) == 1 else None

        def nearness(number: int) -> tuple[int, ...]:
            image = self._images[number]
            pairs = zip(reversed(image.folder), reversed(parts[:-1]), strict=False)
            return (
                sum(_plain(ours) == _plain(theirs) for ours, theirs in pairs),
                image.folder[: len(table.folder)] == table.folder,
                self._places[image.folder].split == (split or "train"),
                image.name == parts[-1],
                image.name.casefold() == parts[-1].casefold() or image.stem == parts[-1],
            )

        first, second, *_ = sorted(namesakes, key=nearness, reverse=True)
        return first if nearness(first) > nearness(second) else None

    def _namesakes(self, cell: str) -> tuple[list[int], list[str]]:
        for text in (cell, unquote(cell).partition("?")[0] if "?d=" not in cell else unquote(cell)):
            parts = text.replace("\\", "/").split("/")
            name = parts[-1].rpartition(".")[0] if parts[-1].lower().endswith(IMAGE_ENDINGS) else parts[-1]
            for stem in (_plain(name), _plain(_UPLOAD_MARK.sub("", name))):
                if found := self._by_name.get((*map(_plain, parts[-2:-1]), stem)) or self._by_name.get((stem,)):
                    return found, parts
        return [], []


def read_tables(
    files: Sequence[File], images: Sequence[File], places: Mapping[Folder, Place], choices: Choices
) -> list[Table]:
    """The one that --labels names comes first, and then those for training."""
    stems = {image.stem for image in images} if files else set()
    # A competition's sample has made-up labels, and a text file with an image's name is about that image alone.
    files = [file for file in files if "submission" not in file.name.lower() and file.stem not in stems]
    chosen = None
    if choices.table:
        same = (file for file in files if Path(file.location).samefile(choices.table))
        chosen = next(same, File((), choices.table.name, str(choices.table)))
        files = [chosen, *(file for file in files if file != chosen)]
    finder = _Finder(images, places) if files else None
    by_path, by_name = splits_named(file.path for file in files), splits_named(file.stem for file in files)
    alike: dict[object, list[Table]] = {}
    for file in files:
        split = by_name[file.stem] or by_path[file.path]
        if finder and (table := _read(file, split, finder, len(images), choices, is_chosen=file == chosen)):
            alike.setdefault((table.is_chosen, table.has_header, *table.cells), []).append(table)
        elif file == chosen:
            raise InputError(
                f"--labels {file.location}: none of its columns names the images, such as {images[0].name}."
            )
    _check_one_partition([table for tables in alike.values() for table in tables])
    return sorted(map(_joined, alike.values()), key=lambda table: (not table.is_chosen, "train" not in table.splits))


def _check_one_partition(tables: Sequence[Table]) -> None:
    """A training list may take in a whole held-out one. Lists that partly overlap are of different partitions."""
    lists = [(each.name, each.splits[0], set(each.images)) for each in tables if len(set(each.splits) - {None}) == 1]
    for (name, split, images), (other, other_split, held_out) in product(lists, lists):
        is_crossed = name != other and (split, other_split) in (("train", "val"), ("train", "test"))
        if is_crossed and len(held_out) / 10 < len(images & held_out) < len(held_out):
            raise InputError(
                f"{name} and {other} have {len(images & held_out):,} images in common, so they may belong to "
                "different partitions of the set. Keep the lists of one, and move the others out."
            )


def _read(
    file: File, split: Split | None, finder: _Finder, image_count: int, choices: Choices, *, is_chosen: bool
) -> Table | None:
    if not (stored := read_table(file, finder.knows)) or stored[0].empty:
        return None
    cells, has_header = stored
    image_column, has_bare_numbers = _find_image_column(cells, finder)
    names = cells.pop(image_column)
    splits: list[Split | None] = [split] * len(cells)
    if found := find_split_column(cells):
        del cells[found[0]]
        splits = found[1]
    group_column = column_called(choices.group_column, cells)
    groups = list(cells.pop(group_column)) if group_column else [""] * len(cells)
    images = [finder.find(name, file, own) for name, own in zip(names, splits, strict=True)]
    rows = [row for row, image in enumerate(images) if image is not None]
    # Bare numbers match by chance: a list of classes, 0 to 9, is not about the images 0.png to 9.png.
    is_list_of_classes = has_bare_numbers and len(cells.columns) and all(cells.nunique() == len(cells))
    if not rows or (not is_chosen and (is_list_of_classes or 2 * len(rows) < min(len(cells), image_count))):
        return None
    return Table(
        (file,),
        has_header,
        is_chosen,
        cells.iloc[rows],
        [image for image in images if image is not None],
        [splits[row] for row in rows],
        [groups[row] for row in rows],
        len(images) - len(rows),
    )


def _find_image_column(cells: pd.DataFrame, finder: _Finder) -> tuple[str, bool]:
    """And whether it names them by bare numbers, as a column of labels or of row numbers may seem to."""
    sample = cells.iloc[:: 1 + len(cells) // _SAMPLED_ROWS]
    known = {str(column): set(filter(finder.knows, sample[column])) for column in cells}
    are_numbers = {column: all(map(str.isdecimal, names)) for column, names in known.items()}
    most = max(map(len, known.values()))
    likeliest = max(
        (column for column, names in known.items() if 2 * len(names) >= most),
        key=lambda column: (not are_numbers[column], bool({*words_of(column)} & _FILE_WORDS), len(known[column])),
    )
    return likeliest, are_numbers[likeliest]


def _joined(tables: Sequence[Table]) -> Table:
    return Table(
        tuple(table.files[0] for table in tables),
        tables[0].has_header,
        tables[0].is_chosen,
        pd.concat([table.cells for table in tables], ignore_index=True),
        [image for table in tables for image in table.images],
        [split for table in tables for split in table.splits],
        [group for table in tables for group in table.groups],
        sum(table.unmatched for table in tables),
    )


def _plain(name: str) -> str:
    """A spreadsheet drops a number's leading zeros, macOS decomposes accents, and Windows ignores case."""
    number = name.removesuffix(".0")
    return (number.lstrip("0") or "0") if number.isdecimal() else unicodedata.normalize("NFC", name).casefold()
