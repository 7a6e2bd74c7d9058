"""Image files in folders. Their labels come from the folders, from tables, or from their names."""

from collections.abc import Sequence
from pathlib import Path

from nas.data.decoding import Item
from nas.data.listing import Listing, Row, Split
from nas.data.readers.choices import Choices
from nas.data.readers.columns import in_numeric_order
from nas.data.readers.file_names import are_classes, class_in_name
from nas.data.readers.layout import check_one_folder_a_split
from nas.data.readers.masks import find_masks
from nas.data.readers.reading import Reading
from nas.data.readers.table_labels import take_labels, take_splits_and_groups
from nas.data.readers.tables import read_tables
from nas.data.readers.tree import File, Tree
from nas.data.readers.words import words_of
from nas.system.wording import counted, listed
from search_spaces.errors import InputError


def list_image_files(root: Path, tree: Tree, choices: Choices) -> Listing:
    masks = find_masks(tree["images"])
    images, tables = [file for file in tree["images"] if file not in masks], tree["tables"] + tree["parquet"]
    reading = _read(images, tables, choices)
    if reading.has_train_folder and reading.in_no_split and len(reading.training_classes) < 2:
        reading = _read(images, tables, choices, splits_as_classes=("train",))
    elif choices.labels_from == "folders" and not reading.has_train_folder and reading.has_unlabelled_split:
        reading = _read(images, tables, choices, splits_as_classes=("val", "test"))
    _check_labels(reading, root, tables)
    _check_beside_train_folder(reading, root)
    listing = reading.listing
    listing.leave_out("masks", sorted(file.path for file in masks))
    listing.rows = [
        Row(Item(file.location, file.location), file.path, split, label, group)
        for file, split, label, group in zip(images, reading.splits, reading.labels, reading.groups, strict=True)
    ]
    return listing


def _read(
    images: Sequence[File], table_files: Sequence[File], choices: Choices, splits_as_classes: Sequence[Split] = ()
) -> Reading:
    """From the folders first, then the tables, then the names."""
    reading = Reading(images, choices, splits_as_classes)
    tables, listing = read_tables(table_files, images, reading.places, choices), reading.listing
    take_splits_and_groups(reading, tables)
    if choices.labels_from is None:
        take_labels(reading, tables)
    elif choices.labels_from == "names":
        reading.labels, reading.uses_folders = [None] * len(images), False
    if choices.labels_from in (None, "names") and not all(reading.labels):
        _take_names(reading)
    if reading.uses_folders:
        listing.label_origins.insert(0, "the folders")
        if inner := set(reading.folders.kinds):
            listing.notes.append(f"If the classes are rather {listed(inner, 3)}, give --labels subfolders.")
    read = {file for table in tables for file in table.files}
    for file in (file for file in table_files if file not in read and "split" in words_of(file.stem)):
        listing.notes.append(f"{file.path} does not name the images, so its splits are not used.")
    return reading


def _take_names(reading: Reading) -> None:
    is_asked, listing = reading.choices.labels_from == "names", reading.listing
    missing = [number for number, label in enumerate(reading.labels) if not label]
    named = {number: class_in_name(reading.images[number].stem, numbers_too=is_asked) for number in missing}
    if known := reading.training_classes:
        # An image that a table passes over has no label, unless its whole split is left to names.
        done = reading.splits_with_table_labels
        named = {number: each for number, each in named.items() if reading.splits[number] not in done}
    else:
        names = [name for number, (_, name) in named.items() if reading.is_training(number)]
        known = set(filter(None, names)) if is_asked or are_classes(names) else set()
    if found := {number: (split, name) for number, (split, name) in named.items() if name in known}:
        listing.label_origins.append("the files' names")
        listing.class_order = listing.class_order or ([] if reading.uses_folders else in_numeric_order(known))
    for number, (split, name) in found.items():
        reading.labels[number] = name
        if split and not reading.splits[number]:
            reading.splits[number], listing.split_origins[split] = split, "the files' names"


def _check_labels(reading: Reading, root: Path, table_files: Sequence[File]) -> None:
    images, labels, asked = reading.images, reading.labels, reading.choices.labels_from
    if reading.uses_folders and asked != "subfolders":
        labelled = {image.folder for image, label in zip(images, labels, strict=True) if label}
        check_one_folder_a_split(reading.places[folder] for folder in labelled)
    if reading.folders.doubt and (reading.uses_folders or not (any(labels) or asked)):
        raise reading.folders.doubt
    if not any(labels):
        tables = listed((file.path for file in table_files), 3)
        raise InputError(
            f"Found no labels for the {counted(len(images), 'image')} in {root}, such as {images[0].path}."
            f"{tables and f' No column of {tables} seems to label them.'} Put them in a folder for each class "
            "(--labels folders), or name them by a class and a number (--labels names), or list them in a CSV, TSV "
            "or JSON Lines table (--labels FILE:COLUMN)."
        )


def _check_beside_train_folder(reading: Reading, root: Path) -> None:
    """Beside a lone train folder the others may be classes of vehicle, and folders of classes may be a split."""
    if not reading.has_train_folder:
        return
    places, classes = reading.places, reading.training_classes
    is_lone = reading.uses_folders and not {"val", "test"} & set(reading.splits)
    above = {place.split_folder[:-1] for place in places.values() if place.split == "train"}
    folders = {reading.images[number].folder for number in reading.in_no_split}
    beside = (folder for folder in folders if folder and not places[folder].is_unlabelled)
    if doubtful := {"/".join(folder) for folder in beside if (is_lone and folder not in above) or classes & {*folder}}:
        raise InputError(
            f"{root} has classes under {reading.listing.split_origins['train']}, but images under "
            f"{listed(doubtful, 3)} too. Move those out or call them val or test; or, if train is itself a class, "
            "rename it."
        )
