"""The one table that every reader gives: a row for each image, with its split, class and group."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from nas.data.decoding import Item

Split = Literal["train", "val", "test"]
NO_LABEL = "-1"


class Row(NamedTuple):
    """What the files say of one image. None is what they leave open."""

    item: Item
    path: str
    """Within the data, with forward slashes."""
    split: Split | None
    label: str | None
    group: str | None = None


@dataclass
class Listing:
    rows: list[Row] = field(default_factory=list)
    class_order: list[str] = field(default_factory=list)
    """Where the files have one. Otherwise classes are sorted by name."""
    label_origins: list[str] = field(default_factory=list)
    split_origins: dict[Split | None, str] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """The images' paths, by the reason."""
    notes: list[str] = field(default_factory=list)
    containers: list[Path] = field(default_factory=list)
    """The files that hold the images, unless each has its own."""

    def leave_out(self, reason: str, paths: Iterable[str]) -> None:
        if paths := list(paths):
            self.left_out.setdefault(reason, []).extend(paths)
