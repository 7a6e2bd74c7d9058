"""Parquet files as huggingface.co serves them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow
import pyarrow.parquet

from nas.data.decoding import Item, Listing
from nas.data.description import MAX_DATA_BYTES
from nas.data.labels import Labelled, number_classes, split_named
from search_spaces.errors import InputError

_LABEL_COLUMNS = ("label", "labels", "fine_label", "class", "category", "target")


def find_parquet(root: Path) -> dict[str, list[Path]]:
    """The files of images under `root`, by split. Those whose path names none are under "", unless all are."""
    splits: dict[str, list[Path]] = {}
    for path in [root] if root.is_file() else sorted(root.rglob("*.parquet")):
        parts = path.relative_to(root).parts
        if path == root or (not any(part.startswith(".") for part in parts) and _image_columns(path)):
            splits.setdefault(split_named("/".join(reversed(parts))) or "", []).append(path)
    return {"train": splits[""]} if set(splits) == {""} else splits


def column_names(path: Path) -> list[str]:
    return list(_schema(path).names)


def class_names(path: Path, column: str) -> tuple[str, ...] | None:
    metadata = json.loads((_schema(path).metadata or {}).get(b"huggingface", "{}"))
    return tuple(metadata.get("info", {}).get("features", {}).get(column, {}).get("names", ())) or None


def read_rows(paths: Sequence[Path], image_column: str, label_column: str) -> Labelled:
    _check_shards(paths)
    rows = []
    for path in paths:
        with _reading(path), pyarrow.parquet.ParquetFile(path) as file:
            table = file.read([image_column, label_column])
            pairs = zip(table[image_column].to_pylist(), table[label_column].to_pylist(), strict=True)
        for row, (image, label) in enumerate(pairs):
            name, content = f"{path}, row {row}", image.get("bytes") if isinstance(image, dict) else image
            if not isinstance(content, bytes) or not isinstance(label, int | str):
                raise InputError(f"{name} lacks its image's bytes, or a label that is a whole number or text.")
            rows.append((Item(name, content), label))
    return rows


def list_parquet(files: dict[str, list[Path]]) -> Listing:
    """A user's own files, whose columns have to be found."""
    if "" in files:
        raise InputError(f"{files[''][0]} names no split, as the other files do. Put train, val or test in its name.")
    if (size := sum(path.stat().st_size for paths in files.values() for path in paths)) > MAX_DATA_BYTES:
        raise InputError(
            f"The parquet files hold {size / 2**30:.1f} GiB, and the limit is {MAX_DATA_BYTES // 2**30} GiB. "
            "Use fewer, or class folders, which are read an image at a time."
        )
    first = next(iter(files.values()))[0]
    schema = _schema(first)
    images = _image_columns(first)
    labels = [name for name in _LABEL_COLUMNS if name in schema.names]
    if not images or not labels:
        raise InputError(
            f"{first} has the columns {', '.join(schema.names)}. It needs one of encoded images, and one "
            f"called {' or '.join(_LABEL_COLUMNS)}."
        )
    # The hub marks unlabelled images, such as a competition's test set, with -1.
    names = class_names(first, labels[0])
    splits = {
        split: [row for row in read_rows(paths, images[0], labels[0]) if row[1] != -1 or not names]
        for split, paths in files.items()
    }
    return number_classes(splits, names)


def _image_columns(path: Path) -> list[str]:
    return [field.name for field in _schema(path) if "binary" in str(field.type)]


def _check_shards(paths: Sequence[Path]) -> None:
    for path in paths:
        if (match := re.search(r"-\d+-of-(\d+)", path.name)) and int(match[1]) > len(paths):
            raise InputError(f"{path} is one of {int(match[1])} shards, but there are {len(paths)}. Add the rest.")


def _schema(path: Path) -> pyarrow.Schema:
    with _reading(path):
        return pyarrow.parquet.read_schema(path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, KeyError) as error:
        raise InputError(f"Cannot read {path}, which may be cut off. Get it again. ({error})") from None
