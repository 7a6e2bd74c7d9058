"""Tables as CSV, with their values in full, and as LaTeX, as people read them."""

import re
import unicodedata
from pathlib import Path

import pandas as pd

from nas.reporting.csv_files import as_csv
from nas.reporting.exhibits import Number, Table
from nas.system.files import write_whole

_LONGEST_FLOAT = 40
_SHRINK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{"
# pandas' own escaping leaves < > | and the ligatures, and a [ or * that would join the \\ before it.
_ESCAPES = (
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
)
_IN_EVERY_TEX = "×±°–—“”‘’…ßæÆœŒøØłŁ"  # noqa: RUF001
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")


def write_table(table: Table, folder: Path) -> None:
    values = [
        {name: cell.value if isinstance(cell, Number) else cell for name, cell in row.items()} for row in table.rows
    ]
    write_whole(folder / f"{table.name}.csv", as_csv(values))
    write_whole(folder / f"{table.name}.tex", as_latex(table))


def as_latex(table: Table) -> str:
    """It needs the packages booktabs, graphicx and longtable."""
    cells = pd.DataFrame(
        [list(map(_cell, row.values())) for row in table.rows], columns=list(map(_escaped, table.rows[0]))
    )
    latex = cells.style.hide().to_latex(
        column_format="".join("r" if is_numeric else "l" for is_numeric in table.numeric_columns),
        caption=_escaped(f"{table.title}. {table.caption}"),
        label=f"tab:{table.name}",
        environment="longtable" if len(cells) > _LONGEST_FLOAT else "table",
        hrules=True,
    )
    return latex.replace(r"\begin{tabular}", _SHRINK + r"\begin{tabular}").replace(r"\end{tabular}", r"\end{tabular}}")


def _cell(cell: str) -> str:
    return re.sub("^-", "$-$", _escaped(cell)) if isinstance(cell, Number) else _escaped(cell)


def _escaped(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)


def _character(mark: str) -> str:
    if unicodedata.category(mark)[0] in "CZ":
        return " "
    if (
        mark.isascii()
        or mark in _IN_EVERY_TEX
        or (mark < "\u017f" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", mark)))
    ):
        return _ESCAPES.get(mark, mark)
    # XeTeX and LuaTeX can set any script. pdfTeX would stop, so it gets the character's number.
    return rf"{{\ifdefined\Umathcode {mark}\else[U+{ord(mark):04X}]\fi}}"
