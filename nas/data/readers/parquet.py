"""Parquet files with a column of encoded images, as huggingface.co serves them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
import pyarrow.parquet

from nas.data.decoding import Item
from nas.data.description import MAX_DATA_BYTES
from nas.data.listing import NO_LABEL, Listing, Row, Split
from nas.data.readers.choices import Choices
from nas.data.readers.columns import (
    Certainty,
    Labels,
    as_text,
    check_single,
    choose_labels,
    column_called,
    find_split_column,
    in_numeric_order,
)
from nas.data.readers.tree import File
from nas.data.readers.words import MASK_WORDS, other_words, splits_named, words_of
from search_spaces.errors import InputError

_SHARD = re.compile(r"-\d+-of-(\d+).*")


def holds_images(file: File) -> bool:
    return bool(_image_columns(file.location))


def files_by_split(files: Sequence[File]) -> dict[Split | None, list[File]]:
    """By the file's name, or else by its folders'."""
    by_name, by_folder = splits_named(f.stem for f in files), splits_named(name for f in files for name in f.folder)
    splits: dict[Split | None, list[File]] = {}
    for file in files:
        named = (by_name[file.stem], *(by_folder[name] for name in reversed(file.folder)))
        splits.setdefault(next(filter(None, named), None), []).append(file)
    return splits


def list_parquet(files: Sequence[File], choices: Choices) -> Listing:
    listing = Listing(containers=[Path(file.location) for file in files])
    if (size := sum(path.stat().st_size for path in listing.containers)) > MAX_DATA_BYTES:
        raise InputError(
            f"The parquet files hold {size / 2**30:.1f} GiB, and the limit is {MAX_DATA_BYTES // 2**30} GiB. "
            "Use fewer, or class folders, which are read an image at a time."
        )
    splits = files_by_split(files)
    labels = None
    for split, own in sorted(splits.items(), key=lambda pair: pair[0] != "train"):
        _check_one_set(own, split)
        listing.split_origins[split] = own[0].path + f" and {len(own) - 1} more" * (len(own) > 1)
        before = len(listing.rows)
        labels = _read_split(own, split, choices, labels, listing)
        if split is None and len(splits) > 1 and any(row.label and not row.split for row in listing.rows[before:]):
            raise InputError(
                f"{own[0].location} names no split, as the other files do. Put train, val or test in its name."
            )
    if not any(row.label for row in listing.rows):
        raise InputError(
            f"{files[0].location} has the columns {', '.join(column_names(files[0].location))}, and none seems "
            "to hold labels. Name it with --labels COLUMN."
        )
    return listing


def column_names(path: str) -> list[str]:
    return list(_schema(path).names)


def declared_classes(path: str) -> dict[str, list[str]]:
    """The names of the classes, for each column that the file declares to be labels."""
    declared = {}
    for column, feature in _features(path).items():
        while isinstance(feature, list) or "feature" in feature:
            feature = feature[0] if isinstance(feature, list) else feature["feature"]
        if isinstance(feature.get("names"), list) and column in column_names(path):
            declared[column] = list(map(str, feature["names"]))
    return declared


def read_columns(file: File, image_column: str, others: Sequence[str]) -> tuple[list[Item], list[str], pd.DataFrame]:
    """The images, the names that they had as files, and the other columns as text."""
    with _reading(file.location), pyarrow.parquet.ParquetFile(file.location) as opened:
        table = opened.read([image_column, *others])
    items, names = [], []
    for row, cell in enumerate(table[image_column].to_pylist()):
        content, name = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
        if not isinstance(content, bytes):
            raise InputError(f"{file.location}, row {row}, lacks its image's bytes. Save it with its images.")
        items.append(Item(f"{file.location}, row {row}", content))
        names.append(f"{file.path}/{name or row}")
    texts = {name: list(map(as_text, table[name].to_pylist())) for name in others}
    return items, names, pd.DataFrame(texts, index=range(len(items)), dtype=object)


def check_shards(files: Sequence[File]) -> None:
    for file in files:
        if (match := _SHARD.search(file.name)) and int(match[1]) > len(files):
            raise InputError(
                f"{file.location} is one of {int(match[1])} shards, but there are {len(files)}. Add the rest."
            )


def _check_one_set(files: Sequence[File], split: Split | None) -> None:
    sets = {(file.folder, other_words(_SHARD.sub("", file.stem))): file for file in reversed(files)}
    if len(sets) > 1 and (split or any(_SHARD.search(file.name) for file in files)):
        raise InputError(
            f"{' and '.join(sorted(file.path for file in sets.values())[:4])} may be versions of one set, or "
            "its parts. Give --dataset the folder of one, or name them alike but for a number, in one folder."
        )
    check_shards(files)


def _read_split(
    files: Sequence[File], split: Split | None, choices: Choices, earlier: Labels | None, listing: Listing
) -> Labels | None:
    """Gives the labels that the first labelled split had."""
    items, names, frames, declared = list[Item](), list[str](), list[pd.DataFrame](), dict[str, list[str]]()
    for file in files:
        image_column, *masks = images = _choose_images(file)
        own_items, own_names, frame = read_columns(
            file, image_column, [name for name in column_names(file.location) if name not in images]
        )
        listing.leave_out("masks", (f"{name}/{column}" for column in masks for name in own_names))
        for column, classes in declared_classes(file.location).items():
            frame[column] = _class_names(frame[column], classes, file)
            declared.setdefault(column, classes)
        items, names, frames = items + own_items, names + own_names, [*frames, frame]
    frame = pd.concat(frames, ignore_index=True).fillna("")
    group_column = column_called(choices.group_column, frame)
    groups = frame.pop(group_column) if group_column else [""] * len(frame)
    splits: Sequence[Split | None] = [split] * len(frame)
    if split is None and (found := find_split_column(frame.drop(columns=list(declared), errors="ignore"))):
        splits = found[1]
        listing.split_origins |= dict.fromkeys(splits, f"the column {found[0]}")
        del frame[found[0]]
    texts = [""] * len(frame)
    if labels := _choose_labels(frame, declared, files[0], choices, earlier):
        check_single(labels, names, files[0].path)
        texts = list(labels.values)
        if not earlier:
            schema = _schema(files[0].location)
            is_text = any(kind in str(schema.field(labels.columns[0]).type) for kind in ("string", "binary"))
            listing.class_order = declared.get(labels.name) or ([] if is_text else in_numeric_order(texts))
            listing.label_origins.append(f"the column {labels.name}")
    rows = zip(items, names, splits, texts, groups, strict=True)
    listing.rows += [Row(item, name, own, label or None, group or None) for item, name, own, label, group in rows]
    return earlier or labels


def _choose_labels(
    frame: pd.DataFrame, declared: dict[str, list[str]], file: File, choices: Choices, earlier: Labels | None
) -> Labels | None:
    """All splits that have the training split's column use it."""
    if earlier and earlier.name in frame:
        return Labels(earlier.columns, frame[earlier.name], Certainty.NAMED)
    columns = [name for name in declared if name in frame]
    wanted = choices.label_column or (columns[0] if len(columns) == 1 else None)
    if earlier and choices.label_column:
        return None
    labels = choose_labels(frame[columns] if columns and not wanted else frame, file.path, wanted)
    return None if earlier and labels and labels.certainty == Certainty.GUESSED else labels


def _class_names(cells: pd.Series[str], classes: list[str], file: File) -> list[str]:
    known = {str(number): name for number, name in enumerate(classes)} | {NO_LABEL: ""}
    if unnamed := {cell for cell in cells if cell.lstrip("-").isdecimal() and cell not in known}:
        raise InputError(f"{file.location} has a label {min(unnamed)}, but only {len(classes)} class names.")
    return [known.get(cell, cell) for cell in cells]


def _choose_images(file: File) -> list[str]:
    """The column of photos, and then those of masks."""
    columns = _image_columns(file.location)
    photos = [name for name in columns if not {*words_of(name)} & MASK_WORDS] or columns
    if len(photos) > 1:
        raise InputError(f"{file.location} has images in both {photos[0]} and {photos[1]}. Save it with one of them.")
    return photos + [name for name in columns if name not in photos]


def _image_columns(path: str) -> list[str]:
    """Labels and names may be byte strings too, but no image's file is all text."""
    binary = [field.name for field in _schema(path) if "binary" in str(field.type) and "list" not in str(field.type)]
    with _reading(path), pyarrow.parquet.ParquetFile(path) as opened:
        first = next(opened.iter_batches(1, columns=binary), None) if binary else None
    cells = first.to_pylist()[0] if first else {}
    return [name for name, cell in cells.items() if isinstance(cell, dict) or re.search(rb"[\0-\x08]", cell or b"")]


def _features(path: str) -> dict[str, Any]:
    with _reading(path):
        metadata = json.loads((_schema(path).metadata or {}).get(b"huggingface", "{}"))
    return dict(metadata.get("info", {}).get("features", {}))


def _schema(path: str) -> pyarrow.Schema:
    with _reading(path):
        return pyarrow.parquet.read_schema(path)


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, KeyError, json.JSONDecodeError) as error:
        raise InputError(f"Cannot read {path}, which may be cut off. Get it again. ({error})") from None
