"""Image files in folders. Their labels come from the folders, from tables, or from their names."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from nas.data.decoding import Item
from nas.data.listing import Listing, Row, Split
from nas.data.readers.choices import Choices
from nas.data.readers.columns import (
    Labels,
    check_single,
    choose_labels,
    column_called,
    in_numeric_order,
    possible_labels,
    several_labels,
)
from nas.data.readers.file_names import are_classes, class_in_name
from nas.data.readers.layout import check_one_folder_a_split, class_folders, innermost_classes, locate
from nas.data.readers.masks import find_masks
from nas.data.readers.tables import Table, read_tables
from nas.data.readers.tree import File, Tree
from nas.data.readers.words import words_of
from nas.system.wording import counted, listed
from search_spaces.errors import InputError

_MAX_OF_ONE_CLASS = 5
_PRECEDENCE: dict[Split | None, int] = {None: 0, "train": 1, "val": 2, "test": 3}
"""An image that two lists claim is held out."""


def list_image_files(root: Path, tree: Tree, choices: Choices) -> Listing:
    masks = find_masks(tree["images"])
    images, tables = [file for file in tree["images"] if file not in masks], tree["tables"] + tree["parquet"]
    reading = _Reading(images, tables, choices)
    if reading.has_train_folder and reading.outside and len(reading.training_classes) < 2:
        reading = _Reading(images, tables, choices, ("train",))
    elif choices.labels_from == "folders" and not reading.has_train_folder and reading.has_unlabelled_split:
        reading = _Reading(images, tables, choices, ("val", "test"))
    reading.check(root)
    listing = reading.listing
    listing.leave_out("masks", sorted(file.path for file in masks))
    listing.rows = [
        Row(Item(file.location, file.location), file.path, split, label, group)
        for file, split, label, group in zip(images, reading.splits, reading.labels, reading.groups, strict=True)
    ]
    return listing


class _Reading:
    """Each image's split, label and group, from the folders first, then the tables, then the names."""

    def __init__(
        self, images: Sequence[File], table_files: Sequence[File], choices: Choices, classes: Sequence[Split] = ()
    ) -> None:
        self._images, self._choices, self.listing = images, choices, Listing()
        counts = Counter(image.folder for image in images)
        self._places = places = locate(counts, classes)
        if choices.labels_from == "subfolders":
            self._folders = innermost_classes(places)
        else:
            self._folders = class_folders(places, counts, settled=choices.labels_from == "folders")
        self.has_train_folder = any(place.split == "train" for place in places.values())
        self.splits = [places[image.folder].split for image in images]
        self.groups: list[str | None] = [None] * len(images)
        self.labels = [self._folders.by_folder.get(image.folder) for image in images]
        self.listing.split_origins = {place.split: "/".join(place.split_folder) for place in places.values()}
        tables = read_tables(table_files, images, places, choices)
        self._has_column = any(column_called(choices.label_column, table.cells) for table in tables)
        for table in tables:
            self._take_splits_and_groups(table)
        has_training = "train" in self.splits
        self.outside = {n for n, split in enumerate(self.splits) if has_training and split is None}
        if choices.labels_from == "names" or choices.table or (choices.label_column and tables):
            self.labels = [None] * len(images)
        self._uses_folders = any(self.labels)
        self._tabled: dict[int, str] = {}
        for table in tables if not choices.labels_from else ():
            self._take_labels(table)
        if choices.table or choices.label_column:
            self._fill_from_folders()
        self._drop_placeholders()
        if choices.labels_from in (None, "names") and not all(self.labels):
            self._take_names()
        if self._uses_folders:
            self.listing.label_origins.insert(0, "the folders")
        if self._uses_folders and self._folders.kinds:
            inner = listed(set(self._folders.kinds), 3)
            self.listing.notes.append(f"If the classes are rather {inner}, give --labels subfolders.")
        read = {file for table in tables for file in table.files}
        self._table_names = [file.path for file in table_files]
        for file in (file for file in table_files if file not in read and "split" in words_of(file.stem)):
            self.listing.notes.append(f"{file.path} does not name the images, so its splits are not used.")

    @property
    def has_unlabelled_split(self) -> bool:
        labelled = {split for split, label in zip(self.splits, self.labels, strict=True) if label}
        return bool(set(self.splits) - labelled - {None})

    @property
    def training_classes(self) -> set[str]:
        return {label for n, label in enumerate(self.labels) if label and self._is_training(n)}

    def check(self, root: Path) -> None:
        if self._uses_folders and self._choices.labels_from != "subfolders":
            labelled = {image.folder for image, label in zip(self._images, self.labels, strict=True) if label}
            check_one_folder_a_split(self._places[folder] for folder in labelled)
        if self._folders.doubt and (self._uses_folders or not (any(self.labels) or self._choices.labels_from)):
            raise self._folders.doubt
        if not any(self.labels):
            tables = f" No column of {listed(self._table_names, 3)} seems to label them." * bool(self._table_names)
            raise InputError(
                f"Found no labels for the {counted(len(self._images), 'image')} in {root}, such as "
                f"{self._images[0].path}.{tables} Put them in a folder for each class (--labels folders), or "
                "name them by a class and a number (--labels names), or list them in a CSV, TSV or JSON Lines "
                "table (--labels FILE:COLUMN)."
            )
        # Beside a lone train folder the others may be classes of vehicle, and folders of classes may be a split.
        is_lone = self._uses_folders and not {"val", "test"} & set(self.splits)
        folders = {
            self._images[n].folder for n in self.outside if not self._places[self._images[n].folder].is_unlabelled
        }
        above = {place.split_folder[:-1] for place in self._places.values() if place.split == "train"}
        classes = self.training_classes
        doubtful = {f for f in folders if self.has_train_folder and ((is_lone and f not in above) or classes & {*f})}
        if doubtful := {folder for folder in doubtful if folder}:
            raise InputError(
                f"{root} has classes under {self.listing.split_origins['train']}, but images under "
                f"{listed({'/'.join(folder) for folder in doubtful}, 3)} too. Move those out or call them val or "
                "test; or, if train is itself a class, rename it."
            )

    def _is_training(self, number: int) -> bool:
        return self.splits[number] in ("train", None) and number not in self.outside

    def _take_splits_and_groups(self, table: Table) -> None:
        for number, split, group in zip(table.images, table.splits, table.groups, strict=True):
            self.groups[number] = group or self.groups[number]
            if _PRECEDENCE[split] > _PRECEDENCE[self.splits[number]]:
                self.splits[number] = split
                self.listing.split_origins[split] = listed(file.path for file in table.files)
        if table.unmatched:
            self.listing.notes.append(f"{table.name} has {counted(table.unmatched, 'row')} that fit no single image.")

    def _take_labels(self, table: Table) -> None:
        is_spare = self._choices.table and not table.is_chosen
        in_classes = (self._images[number].folder in self._folders.by_folder for number in table.images)
        if self.outside.issuperset(table.images) or (is_spare and all(in_classes)):
            return
        by_folder = pd.Series([(n not in self._tabled and self.labels[n]) or "" for n in table.images], dtype=object)
        if len(classes := set(by_folder) - {""}) == 1 and by_folder.all():
            return
        found = self._beside_folders(table, by_folder) if len(classes) > 1 else self._choose(table)
        if found is None:
            return
        check_single(found, (self._images[number].path for number in table.images), table.name)
        is_chosen, used = dict(self._tabled) if self._choices.table else {}, False
        for number, label in zip(table.images, found.values, strict=True):
            if not label or number in is_chosen or (self.labels[number] and number not in self._tabled):
                continue
            if self._tabled.setdefault(number, label) != label:
                raise several_labels(f"In {table.name}, {self._images[number].path}", (self._tabled[number], label))
            self.labels[number], used = label, True
        if used:
            self.listing.label_origins.append(f"{listed((f.path for f in table.files), 3)} (column {found.name})")
            self.listing.class_order = [] if self._uses_folders else in_numeric_order(self.labels)

    def _choose(self, table: Table) -> Labels | None:
        wanted, known = self._choices.label_column, self.training_classes
        if not table.is_chosen and wanted and self._has_column and not column_called(wanted, table.cells):
            return None
        if known and not wanted and not table.is_chosen:
            # Where the classes are known, a column of another name must show them: a test.csv may hold only facts.
            possible = possible_labels(table.cells, has_header=table.has_header)
            is_rival = not self._choices.table and any(each.certainty > 1 for each in possible)
            if self._tabled.keys() >= set(table.images) and not is_rival:
                return None
            if table.has_header and possible and possible[0].certainty == 1:
                return next((p for p in possible if not p.are_numbers and set(p.values) <= {*known, ""}), None)
        found = choose_labels(table.cells, table.name, wanted, has_header=table.has_header)
        if found and found.certainty == 1 and not table.is_chosen:
            names = [class_in_name(self._images[number].stem)[1] for number in table.images]
            if are_classes(names) and not found.matches(pd.Series([name or "" for name in names], dtype=object)):
                raise InputError(
                    f"The files' names ({listed(set(filter(None, names)))}) and the column {found.name} of "
                    f"{table.name} give different labels. Say which are right: --labels names, or "
                    f"--labels {table.name}:{found.name}"
                )
        return found

    def _drop_placeholders(self) -> None:
        """A competition's test.csv may fill its column of labels with one value."""
        numbers = [number for number in self._tabled if self.splits[number] == "test"]
        if len(numbers) > _MAX_OF_ONE_CLASS and len({self._tabled[number] for number in numbers}) == 1:
            self.listing.notes.append(f"Every test image is listed as {self._tabled[numbers[0]]}, so that is no label.")
            for number in numbers:
                self.labels[number] = None

    def _beside_folders(self, table: Table, by_folder: "pd.Series[str]") -> Labels | None:
        """A table that agrees with the folders labels further images, by the folders' names."""
        possible = possible_labels(table.cells, has_header=table.has_header)
        if agreeing := next((labels for labels in possible if labels.matches(by_folder)), None):
            names = {value: name for value, name in zip(agreeing.values, by_folder, strict=True) if name}
            return Labels(agreeing.columns, agreeing.values.map(lambda value: names.get(value, value)), 3)
        if possible and (possible[0].certainty > 1 or len(table.cells.columns) == 1):
            raise InputError(
                f"The folders ({listed(set(by_folder) - {''})}) and the column {possible[0].name} of {table.name} "
                f"({listed(set(possible[0].values) - {''})}) give different labels. Say which are right: "
                f"--labels folders, or --labels {table.name}" + f":{possible[0].name}" * (len(possible[0].columns) == 1)
            )
        if possible and table.has_header:
            self.listing.notes.append(f"{table.name} is not used. For its labels give --labels {table.name}:COLUMN.")
        return None

    def _fill_from_folders(self) -> None:
        """The table that was named may be for one split, and leave the others to their folders."""
        tabled = {self.splits[number] for number in self._tabled}
        for number, image in enumerate(self._images):
            if self.splits[number] not in tabled and (label := self._folders.by_folder.get(image.folder)):
                self.labels[number], self._uses_folders = label, True

    def _take_names(self) -> None:
        is_asked = self._choices.labels_from == "names"
        missing = [number for number, label in enumerate(self.labels) if not label]
        named = {n: class_in_name(self._images[n].stem, numbers_too=is_asked) for n in missing}
        known = self.training_classes
        if not known:
            names = [name for number, (_, name) in named.items() if self._is_training(number)]
            known = set(filter(None, names)) if is_asked or are_classes(names) else set()
        elif self._tabled:  # An image that a table passes over has no label, unless its whole split is left to names.
            tabled = {self.splits[number] for number in self._tabled}
            named = {number: each for number, each in named.items() if self.splits[number] not in tabled}
        if found := {number: (split, name) for number, (split, name) in named.items() if name in known}:
            self.listing.label_origins.append("the files' names")
            self.listing.class_order = self.listing.class_order or (
                [] if self._uses_folders else in_numeric_order(known)
            )
        for number, (split, name) in found.items():
            self.labels[number] = name
            if split and not self.splits[number]:
                self.splits[number], self.listing.split_origins[split] = split, "the files' names"
