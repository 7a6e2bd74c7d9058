"""Tables and reports that cannot be written."""

import sys
from pathlib import Path

import pandas as pd
import pytest

import nas
from nas.workers import worker
from tests.conftest import TINY, TINY_FLAGS
from tests.studies import read, run_stubbed

TABLE, REPORT = Path("studies/tiny-digits/trials.csv"), Path("reports/tiny-digits.html")


@pytest.fixture
def held_open(monkeypatch):
    """The names of files that another program has open. Windows refuses to replace those."""
    names, replace = set(), Path.replace

    def replace_unless_open(self, target):
        if target.name in names:
            raise PermissionError(13, "Access is denied", str(target))
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    return names


def test_an_open_table_ends_no_search_and_costs_no_report(cli, held_open, monkeypatch):
    monkeypatch.setattr(worker, "_TABLE_SHARE", 1e9)
    held_open.add(TABLE.name)
    status, output = cli("search", *TINY_FLAGS, "--trials", 3)
    assert status == 0
    assert output.count(f"Could not write {TABLE}: Access is denied.") == 2  # When it first fails, and at the end.
    assert f"Report: {REPORT}" in output

    REPORT.unlink()
    assert cli("report") == (1, f"Error: [Errno 13] Access is denied: '{TABLE}'\n")
    assert REPORT.exists()
    held_open.clear()
    assert cli("search", *TINY_FLAGS, "--trials", 3)[0] == 0
    assert pd.read_csv(TABLE).state.tolist() == ["complete"] * 3


def test_report_writes_all_that_it_can_before_it_fails(cli, held_open, monkeypatch):
    run_stubbed(1, name="tiny-digits")
    TABLE.unlink(missing_ok=True)
    monkeypatch.setitem(sys.modules, "kaleido", None)
    held_open.add("verdicts.csv")
    assert cli("report", "--figures", "paper")[0] != 0
    assert TABLE.exists() and REPORT.exists() and Path("paper/trials.tex").exists()


def test_a_report_that_was_not_written_is_not_announced(cli):
    Path("reports").write_text("a file in the folder's place")
    commands = [("search", *TINY_FLAGS, "--trials", 1), ("latency",), ("retrain", "--pins", "--epochs", 0.1)]
    for arguments in commands:
        status, output = cli(*arguments)
        assert status == 0
        assert f"Could not write {REPORT}" in output
        assert "Report:" not in output
    assert len(pd.read_csv(TABLE)) == len(read().runs) == 1


def test_an_open_comparison_loses_no_retraining(cli, held_open):
    nas.run_search(**TINY, trials=1)
    held_open.add("comparison.csv")
    status, output = cli("retrain", "--pins", "--epochs", 0.1, "--seeds", 2)
    assert (status, output.count("Run: "), len(read().runs)) == (0, 2, 2)
    assert "Could not write studies/tiny-digits/runs/comparison.csv" in output
    assert "Table:" not in output
    assert "Retrained: test" in REPORT.read_text()
