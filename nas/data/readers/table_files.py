"""Reading a table that may list images, as a spreadsheet or a labelling tool saved it."""

import io
import json
import re
from collections.abc import Callable
from pathlib import Path

import charset_normalizer
import pandas as pd

from nas.data.readers.columns import as_text, find_split_column
from nas.data.readers.tree import IMAGE_ENDINGS, TABLE_ENDINGS, File
from nas.data.readers.words import IMAGE_WORDS, LABEL_WORDS, words_of
from search_spaces.errors import InputError

MAX_TABLE_BYTES = 2**29
_SEPARATORS = ("\t", ";", ",", " ")
_HEADINGS = IMAGE_WORDS | LABEL_WORDS | {"file", "name", "path", "id"}
_SAMPLED_LINES = 300


def read_table(file: File, names_image: Callable[[str], bool]) -> tuple[pd.DataFrame, bool] | None:
    """Its cells as text, and whether it had a header. None for a file that names none of the images."""
    path = Path(file.location)
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise ValueError(f"a table may have {MAX_TABLE_BYTES // 2**20} MiB")
        if file.ending == ".parquet":
            return _tidy(pd.read_parquet(path).astype(object).map(as_text)), True
        if file.ending not in TABLE_ENDINGS:
            raise ValueError("only CSV, TSV, JSON Lines and parquet are read. Save it as one of those")
        text = _as_unicode(path.read_bytes())
        if file.ending in (".jsonl", ".ndjson"):
            records = json.loads(f"[{','.join(filter(str.strip, io.StringIO(text)))}]")
            if not all(isinstance(record, dict) for record in records):
                raise ValueError("each line must be a JSON object")
            return _tidy(pd.DataFrame(records, dtype=object).map(as_text)), True
        return _read_separated(text, names_image)
    except (ValueError, OSError, RecursionError) as error:
        cause = str(error).strip().rstrip(".")
        raise InputError(f"Cannot read the table {file.location}: {cause}. Mend it, or move it out.") from None


def _as_unicode(stored: bytes) -> str:
    # What spreadsheets write. Among more code pages, a few accents are too little to choose by.
    match = charset_normalizer.from_bytes(stored, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise ValueError("it is not text in a known encoding. Save it as CSV UTF-8")
    return str(match).removeprefix("\ufeff")


def _read_separated(text: str, names_image: Callable[[str], bool]) -> tuple[pd.DataFrame, bool] | None:
    lines = text.splitlines()
    sample = lines[:: 1 + len(lines) // _SAMPLED_LINES]

    def fit(separator: str) -> tuple[int, int]:
        cells = [[cell.strip(" \"'") for cell in line.split(separator)] for line in sample]
        return sum(any(map(names_image, row)) for row in cells), sum(len(row) > 1 and separator != " " for row in cells)

    if not fit(separator := max(_SEPARATORS, key=fit))[0]:
        return None
    width = 1 + max(line.count(separator) for line in lines)
    options = {"names": range(width), "dtype": object, "keep_default_na": False, "skipinitialspace": True}
    cells = _tidy(pd.read_csv(io.StringIO(text), sep=separator, **options).fillna(""))  # type: ignore[call-overload]
    first, header = _find_header(cells.iloc[: 10 * _SAMPLED_LINES], names_image)
    if header is not None:
        frame = cells.set_axis(list(cells.iloc[header]), axis=1).iloc[header + 1 :]
        return frame.loc[:, ~frame.columns.duplicated()], True
    frame = cells.iloc[first:].set_axis([str(number) for number in range(1, len(cells.columns) + 1)], axis=1)
    return (_with_spaces_in_labels(frame) if separator == " " else frame), False


def _find_header(cells: pd.DataFrame, names_image: Callable[[str], bool]) -> tuple[int, int | None]:
    """The first row that names an image, and the header: above it may be titles, units or missing images."""
    named = cells.where(cells.map(names_image))
    column = max(
        named, key=lambda c: (not all(str(cell).isdecimal() for cell in named[c].dropna()), named[c].nunique())
    )
    first = int(named[column].notna().to_numpy().argmax())

    def likeness(row: int) -> tuple[int, ...]:
        return sum(bool({*words_of(cell)} & _HEADINGS) for cell in cells.iloc[row]), (cells.iloc[row] != "").sum(), row

    above = enumerate(cells[column].iloc[:first])
    rows = [row for row, cell in above if not re.search(r"\d", cell) and not cell.lower().endswith(IMAGE_ENDINGS)]
    return first, max(rows, key=likeness, default=None)


def _with_spaces_in_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """`0091 Cessna 172` has one label. Further columns are numbers or splits, and every row has as many."""
    rest = frame.iloc[:, 1:]
    if len(rest.columns) < 2 or rest["2"].str.isdecimal().all() or find_split_column(rest):
        return frame
    if len(rest.columns) > 2 and (rest != "").all(axis=None):
        return frame
    return frame[["1"]].assign(**{"2": rest.apply(lambda row: " ".join(row).strip(), axis=1)})


def _tidy(cells: pd.DataFrame) -> pd.DataFrame:
    """Without blank rows and columns, the spaces round a cell, and what a spreadsheet adds to a whole number."""

    def tidy(column: pd.Series[str]) -> pd.Series[str]:
        text = column.astype("string[pyarrow]").str.strip(" \t\r\n\xa0")
        return text.str.replace(r"^(-?\d+)[.,]0+$|^\[['\"]([^,]*)['\"]\]$", r"\1\2", regex=True).astype(object)

    cells = cells.apply(tidy) if len(cells) else cells
    filled = cells != ""
    return cells.loc[filled.any(axis=1), filled.any(axis=0)].reset_index(drop=True)
