import json
import sqlite3
from contextlib import closing

import pytest

import nas
from nas.storage.runs.result import RunResult
from search_spaces.presets import resolve_architecture
from search_spaces.space import load_space
from tests.conftest import FIXTURES
from tests.studies import run_stubbed

STORED = json.loads((FIXTURES / "format-1/run/result.json").read_text())


def test_each_kind_of_document_has_its_own_number():
    study, _ = run_stubbed(1)
    formats = study.settings, study.records[0], RunResult.parse(STORED, ""), load_space("compact")
    assert [each.format for each in (*formats, resolve_architecture("compact-tiny"))] == [2, 2, 2, 1, 1]


@pytest.mark.parametrize(
    ("hardware", "name", "threads"),
    [("Xeon, Gold (AVX2), 12 threads", "Xeon, Gold (AVX2)", 12), ("M1, 1 thread", "M1", 1), ("H100", "H100", None)],
)
def test_a_setup_of_format_1_gets_its_runtime_and_keeps_its_label(hardware, name, threads):
    setup = RunResult.parse(STORED | {"latency_setup": {"hardware": hardware, "batch": 8}}, "").latency_setup
    assert (setup.hardware, setup.runtime, setup.threads) == (name, "torch", threads)
    assert setup.label == f"{hardware}, batch 8"


def test_a_record_from_a_later_version_is_refused():
    run_stubbed(1)
    with closing(sqlite3.connect("studies/stub/study.db")) as database, database:
        database.execute("UPDATE study_user_attributes SET value_json = '{\"format\": 3}' WHERE key LIKE 'timing%'")
    with pytest.raises(nas.InputError, match=r"format 3.*Upgrade"):
        nas.write_report()
