"""What tables add to a reading of image files, and how their labels are weighed against the folders'."""

from collections.abc import Sequence

import pandas as pd

from nas.data.listing import Split
from nas.data.readers.columns import (
    Certainty,
    Labels,
    check_single,
    choose_labels,
    column_called,
    in_numeric_order,
    possible_labels,
    several_labels,
)
from nas.data.readers.file_names import are_classes, class_in_name
from nas.data.readers.reading import Reading
from nas.data.readers.tables import Table
from nas.system.wording import counted, listed
from search_spaces.errors import InputError

_MAX_OF_ONE_CLASS = 5
_PRECEDENCE: dict[Split | None, int] = {None: 0, "train": 1, "val": 2, "test": 3}
"""An image that two lists claim is held out."""


def take_splits_and_groups(reading: Reading, tables: Sequence[Table]) -> None:
    splits, listing = reading.splits, reading.listing
    for table in tables:
        origin = listed(file.path for file in table.files)
        for number, split, group in zip(table.images, table.splits, table.groups, strict=True):
            reading.groups[number] = group or reading.groups[number]
            if _PRECEDENCE[split] > _PRECEDENCE[splits[number]]:
                splits[number], listing.split_origins[split] = split, origin
        if table.unmatched:
            listing.notes.append(f"{table.name} has {counted(table.unmatched, 'row')} that fit no single image.")
    if "train" in splits:
        reading.in_no_split = {number for number, split in enumerate(splits) if split is None}


def take_labels(reading: Reading, tables: Sequence[Table]) -> None:
    choices = reading.choices
    is_asked = bool(choices.table or (choices.label_column and tables))
    if is_asked:
        reading.labels, reading.uses_folders = [None] * len(reading.images), False
    has_column = any(column_called(choices.label_column, table.cells) for table in tables)
    for table in tables:
        # Where some tables have the column that was asked for, the others need not.
        may_label = table.is_chosen or not has_column or column_called(choices.label_column, table.cells)
        if may_label and (found := _labels_in(reading, table)):
            _assign(reading, table, found)
    if is_asked:
        _fill_from_folders(reading)
    _drop_placeholders(reading)


def _labels_in(reading: Reading, table: Table) -> Labels | None:
    is_spare = reading.choices.table and not table.is_chosen
    in_classes = (reading.images[number].folder in reading.folders.by_folder for number in table.images)
    if reading.in_no_split.issuperset(table.images) or (is_spare and all(in_classes)):
        return None
    by_folder = pd.Series(
        [(n not in reading.table_labels and reading.labels[n]) or "" for n in table.images], dtype=object
    )
    classes = set(by_folder) - {""}
    if len(classes) > 1:
        return _beside_folders(reading, table, by_folder)
    return None if by_folder.all() else _choose_column(reading, table)


def _beside_folders(reading: Reading, table: Table, by_folder: pd.Series[str]) -> Labels | None:
    """A table that agrees with the folders labels further images, by the folders' names."""
    possible = possible_labels(table.cells, has_header=table.has_header)
    if agreeing := next((labels for labels in possible if labels.matches(by_folder)), None):
        names = {value: name for value, name in zip(agreeing.values, by_folder, strict=True) if name}
        return Labels(agreeing.columns, agreeing.values.map(lambda value: names.get(value, value)), Certainty.NAMED)
    if possible and (possible[0].certainty > Certainty.GUESSED or len(table.cells.columns) == 1):
        raise InputError(
            f"The folders ({listed(set(by_folder) - {''})}) and the column {possible[0].name} of {table.name} "
            f"({listed(set(possible[0].values) - {''})}) give different labels. Say which are right: "
            f"--labels folders, or --labels {table.name}" + f":{possible[0].name}" * (len(possible[0].columns) == 1)
        )
    if possible and table.has_header:
        reading.listing.notes.append(f"{table.name} is not used. For its labels give --labels {table.name}:COLUMN.")
    return None


def _choose_column(reading: Reading, table: Table) -> Labels | None:
    wanted, known = reading.choices.label_column, reading.training_classes
    if known and not wanted and not table.is_chosen:
        # Where the classes are known, a column of another name must show them: a test.csv may hold only facts.
        possible = possible_labels(table.cells, has_header=table.has_header)
        is_rival = not reading.choices.table and any(each.certainty > Certainty.GUESSED for each in possible)
        if reading.table_labels.keys() >= set(table.images) and not is_rival:
            return None
        if table.has_header and possible and possible[0].certainty == Certainty.GUESSED:
            return next((p for p in possible if not p.are_numbers and set(p.values) <= {*known, ""}), None)
    found = choose_labels(table.cells, table.name, wanted, has_header=table.has_header)
    if found and found.certainty == Certainty.GUESSED and not table.is_chosen:
        names = [class_in_name(reading.images[number].stem)[1] for number in table.images]
        if are_classes(names) and not found.matches(pd.Series([name or "" for name in names], dtype=object)):
            raise InputError(
                f"The files' names ({listed(set(filter(None, names)))}) and the column {found.name} of "
                f"{table.name} give different labels. Say which are right: --labels names, or "
                f"--labels {table.name}:{found.name}"
            )
    return found


def _assign(reading: Reading, table: Table, found: Labels) -> None:
    """Folders keep their labels, and so does the table that --labels names. Other tables must agree."""
    images, earlier = reading.images, reading.table_labels
    check_single(found, (images[number].path for number in table.images), table.name)
    settled, is_used = set(earlier) if reading.choices.table else set(), False
    for number, label in zip(table.images, found.values, strict=True):
        if not label or number in settled or (reading.labels[number] and number not in earlier):
            continue
        if earlier.setdefault(number, label) != label:
            raise several_labels(f"In {table.name}, {images[number].path}", (earlier[number], label))
        reading.labels[number], is_used = label, True
    if is_used:
        reading.listing.label_origins.append(f"{listed((file.path for file in table.files), 3)} (column {found.name})")
        reading.listing.class_order = [] if reading.uses_folders else in_numeric_order(reading.labels)


def _fill_from_folders(reading: Reading) -> None:
    """The table that was named may be for one split, and leave the others to their folders."""
    done = reading.splits_with_table_labels
    for number, image in enumerate(reading.images):
        if reading.splits[number] not in done and (label := reading.folders.by_folder.get(image.folder)):
            reading.labels[number], reading.uses_folders = label, True


def _drop_placeholders(reading: Reading) -> None:
    """A competition's test.csv may fill its column of labels with one value."""
    tested = {number: label for number, label in reading.table_labels.items() if reading.splits[number] == "test"}
    if len(tested) > _MAX_OF_ONE_CLASS and len(labels := set(tested.values())) == 1:
        reading.listing.notes.append(f"Every test image is listed as {labels.pop()}, so that is no label.")
        for number in tested:
            reading.labels[number] = None
