"""Reading a table that may list images, as a spreadsheet or a labelling tool saved it."""

import io
import re
from collections.abc import Callable
from pathlib import Path

import charset_normalizer
import pandas as pd

from nas.data.readers.columns import as_text
from nas.data.readers.tree import IMAGE_ENDINGS, File
from search_spaces.errors import InputError

MAX_TABLE_BYTES = 2**29
_SEPARATORS = ("\t", ";", ",", " ")
_SAMPLED_LINES = 300


def read_table(file: File, names_image: Callable[[str], bool]) -> tuple[pd.DataFrame, bool] | None:
    """Its cells as text, and whether it had a header. None for a file that names none of the images."""
    path = Path(file.location)
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise ValueError(f"a table may have {MAX_TABLE_BYTES // 2**20} MiB")
        if file.ending == ".parquet":
            return _tidy(pd.read_parquet(path).astype(object).map(as_text)), True
        text = _as_unicode(path.read_bytes())
        if file.ending in (".jsonl", ".ndjson"):
            records = pd.read_json(io.StringIO(text), lines=True, dtype=False, convert_dates=False)
            return _tidy(records.astype(object).map(as_text)), True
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
    # The header is the last row above the images that has no image's name, not even a missing one's.
    listed = cells.iloc[: 10 * _SAMPLED_LINES].map(names_image)
    image_cells = cells[listed.sum().idxmax()]
    first = int(listed[image_cells.name].to_numpy().argmax())
    is_heading = [not re.search(r"\d", c) and not c.lower().endswith(IMAGE_ENDINGS) for c in image_cells.iloc[:first]]
    if not any(is_heading):
        return cells.set_axis([str(column + 1) for column in cells], axis=1).iloc[first:], False  # type: ignore[operator]
    header = first - 1 - is_heading[::-1].index(True)
    frame = cells.set_axis(list(cells.iloc[header]), axis=1).iloc[header + 1 :]
    return frame.loc[:, ~frame.columns.duplicated()], True


def _tidy(cells: pd.DataFrame) -> pd.DataFrame:
    """Without blank rows and columns, the spaces round a cell, and what a spreadsheet adds to a whole number."""

    def tidy(column: "pd.Series[str]") -> "pd.Series[str]":
        text = column.astype("string[pyarrow]").str.strip(" \t\r\n\xa0")
        return text.str.replace(r"^(-?\d+)[.,]0+$|^\[['\"]([^,]*)['\"]\]$", r"\1\2", regex=True).astype(object)

    cells = cells.apply(tidy) if len(cells) else cells
    filled = cells != ""
    return cells.loc[filled.any(axis=1), filled.any(axis=0)].reset_index(drop=True)
