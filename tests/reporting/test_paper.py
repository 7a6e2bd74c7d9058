"""`report --figures`."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import nas
from nas.reporting.contents import make_report
from nas.reporting.exhibits import Figure, Table, number
from nas.reporting.paper.table_files import write_table
from search_spaces.presets import resolve_architecture
from tests.conftest import require_program
from tests.studies import run_stubbed

AWKWARD = [
    r"\input{/x} \end{tabular}",
    "[1] 50% a_b & c #1 $x$ ~^",
    "*<a>|b --c ''d'' !` \"e\"",
    "two\n\nlines\x00\u202e",
    "Ærø, café, ą, þ, 猫, −1, 🐈",
    "=1+1",
]


def test_every_figure_and_table_is_written_as_the_page_describes_it(cli, offline_chrome):
    pin = resolve_architecture("compact-tiny").named("$a$ <b>%{x}")
    study, _ = run_stubbed(3, pins=(pin,), confirm=0)
    assert cli("report", "--figures", "for paper") == (0, "Report: reports/stub.html\nFigures and tables: for paper\n")
    endings = {Figure: ("svg", "pdf"), Table: ("csv", "tex")}
    expected = {f"{each.name}.{ending}" for each in make_report(study).exhibits() for ending in endings[type(each)]}
    assert {path.name for path in Path("for paper").iterdir()} == expected > {"trials.tex", "progress.pdf"}

    svg = ElementTree.parse("for paper/search-rung1-latency.svg").getroot()
    assert 3.2 < float(svg.get("width")) / 96 < 3.5  # Inches.
    sizes = {float(re.search(r"font-size: ([\d.]+)px", each.get("style"))[1]) for each in svg.iterfind(".//{*}text")}
    assert min(sizes) * 72 / 96 >= 6  # Points.
    text = " ".join(" ".join(svg.itertext()).split())
    assert all(part in text for part in (pin.name, "Study stub.", study.settings.budget.label, study.setup.label))
    pdf = Path("for paper/search-rung1-latency.pdf").read_bytes()
    assert len(re.findall(rb"/Type /Page\b", pdf)) == 1 and b"/Subtype /Image" not in pdf
    assert sorted(pd.read_csv("for paper/trials.csv")["MACs"]) == sorted(point.values["macs"] for point in study.points)


@pytest.mark.parametrize("missing", ["Kaleido", "Chrome"])
def test_what_is_missing_is_named_and_costs_only_the_figures(cli, monkeypatch, missing):
    run_stubbed(3)
    monkeypatch.setenv("BROWSER_PATH", str(Path("no-chrome").absolute()))
    if missing == "Kaleido":
        monkeypatch.setitem(sys.modules, "kaleido", None)
    status, output = cli("report", "--figures", "out")
    assert status == 2 and f"the figures need {missing}" in output
    assert Path("reports/stub.html").exists() and Path("out/trials.tex").exists()


def test_the_call_works_where_an_event_loop_runs_as_in_a_notebook(offline_chrome):
    async def cell():
        nas.write_report(figures="out")

    run_stubbed(1)
    asyncio.run(cell())
    assert Path("out/search-rung1-macs.pdf").exists()


def test_a_file_in_the_folders_place_is_refused():
    run_stubbed(1)
    Path("out").touch()
    with pytest.raises(nas.InputError, match="needs a folder"):
        nas.write_report(figures="out")


@pytest.mark.parametrize("repeats", [1, 20], ids=["table", "longtable"])
def test_users_text_stays_text_in_latex_and_csv(repeats):
    every_letter = ["".join(map(chr, range(start, start + 4))) for start in range(0, 0x250, 4)] * (repeats > 1)
    rows = [{"name_%": text, "gap": number(-1 / 3, "{:+.2f}")} for text in AWKWARD * repeats + every_letter]
    write_table(Table("awkward", AWKWARD[0], AWKWARD[1], rows), Path())
    assert pd.read_csv("awkward.csv").iloc[5].tolist() == ["'=1+1", pytest.approx(-1 / 3)]

    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,graphicx,longtable}"
    Path("paper.tex").write_text(preamble + r"\begin{document}\input{awkward}\end{document}")
    subprocess.run([require_program("pdflatex"), "-halt-on-error", "-interaction=batchmode", "paper"], check=True)
    text = subprocess.check_output([require_program("pdftotext"), "-layout", "paper.pdf", "-"], text=True)
    assert all(each in text for each in (*AWKWARD[:2], "*<a>|b --c", "two lines", "[U+732B]", "−0.33"))


def test_a_wide_table_shrinks_to_the_page():
    write_table(Table("wide", "Wide", "", [{f"column {n}": "a rather long cell" for n in range(9)}]), Path())
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    Path("paper.tex").write_text(preamble + r"\begin{document}\input{wide}\end{document}")
    subprocess.run([require_program("pdflatex"), "-halt-on-error", "-interaction=batchmode", "paper"], check=True)
    assert "Overfull" not in Path("paper.log").read_text()
