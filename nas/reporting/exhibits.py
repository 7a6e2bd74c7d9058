"""What a report is made of. The page and the files for a paper are both written from these."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

Json = dict[str, Any]
Row = dict[str, str]


class Number(str):
    """A cell as people read it, which keeps its value for sorting and for CSV files."""

    value: float


def number(value: float | None, style: str | Callable[[float], str] = "{:,}") -> str:
    """Empty for an unknown value."""
    if value is None:
        return ""
    cell = Number(style.format(value) if isinstance(style, str) else style(value))
    cell.value = value
    return cell


@dataclass(frozen=True)
class Exhibit:
    name: str
    """Of its files, and so unique in a report."""
    title: str
    caption: str
    """Which study, budget and setup it shows, for wherever it appears without the page."""
    view: str = field(default="", kw_only=True)
    """A click on a network in it opens that network's training in this view."""


@dataclass(frozen=True)
class Figure(Exhibit):
    """Plotly's traces and layout, as plain JSON: validating 2,000 points a plot would take seconds."""

    data: list[Json]
    layout: Json
    height: int = 340


@dataclass(frozen=True)
class Table(Exhibit):
    rows: Sequence[Row]
    keys: Sequence[str] = ()
    """Of the network in each row, where rows are networks."""

    @property
    def numeric_columns(self) -> list[bool]:
        return [any(isinstance(row[column], Number) for row in self.rows) for column in self.rows[0]]


@dataclass(frozen=True)
class Choice:
    """Figures of which the page shows one at a time."""

    label: str
    figures: Mapping[str, Figure]


@dataclass(frozen=True)
class Panel:
    """A section of the page. One with neither exhibits nor facts is left out."""

    title: str
    note: str
    exhibits: Sequence[Figure | Table | Choice] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    is_folded: bool = False


def unfolded(exhibits: Iterable[Figure | Table | Choice]) -> Iterator[Figure | Table]:
    for exhibit in exhibits:
        yield from exhibit.figures.values() if isinstance(exhibit, Choice) else [exhibit]


def distinct(names: Iterable[str], pattern: str = "{} ({})") -> list[str]:
    """Each name as it is, or with a number if an earlier one has taken it."""
    taken: dict[str, None] = {}
    for name in names:
        wanted, numbers = name, count(2)
        while wanted in taken:
            wanted = pattern.format(name, next(numbers))
        taken[wanted] = None
    return list(taken)


def slugs(names: Iterable[str]) -> list[str]:
    """The names as distinct parts of file names, which any file system and LaTeX can take."""
    return distinct((re.sub("[^a-z0-9]+", "-", name.lower())[:48].strip("-") or "unnamed" for name in names), "{}-{}")
