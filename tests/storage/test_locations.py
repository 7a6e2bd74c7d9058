"""Copies of a study, and studies that share a name."""

import shutil
from pathlib import Path

import optuna
import pandas as pd
import psycopg
import pytest

import nas
from tests.conftest import FIXTURES, TINY
from tests.storage.test_postgresql import cluster, url  # noqa: F401
from tests.studies import read, run_stubbed


def files_in(*folders):
    return {path: path.read_bytes() for folder in folders for path in Path(folder).rglob("[!.]*") if path.is_file()}


def test_a_copy_is_a_whole_study_of_its_own(cli):
    shutil.copytree(FIXTURES / "format-1" / "study", "studies/fixture")
    shutil.copytree("studies/fixture", "studies/copy")
    original, before = read("fixture"), files_in("studies/fixture")
    assert cli("report", "--study", "copy") == (0, "Report: reports/copy.html\n")
    copy = nas.run_search(study="copy", trials=5, confirm=0).study
    assert copy.attempts[:4] == original.attempts
    # A run has its study's latency, which shifts as the study grows.
    ours, theirs = ([run.model_dump(exclude={"latency_ms"}) for run in study.runs] for study in (copy, original))
    assert ours == theirs != []
    assert pd.read_csv("studies/copy/trials.csv").state.tolist() == ["complete"] * 5
    assert "--study copy --trial" in Path("reports/copy.html").read_text()
    assert files_in("studies/fixture") == before


def test_of_two_studies_in_one_file_the_folder_names_one_or_else_the_later_counts():
    run_stubbed(2, name="first")
    run_stubbed(3, name="second")
    optuna.copy_study(
        from_study_name="second",
        from_storage="sqlite:///studies/second/study.db",
        to_storage="sqlite:///studies/first/study.db",
    )
    shutil.copytree("studies/first", "studies/third")
    assert [len(read(name).trials) for name in ("first", "third")] == [2, 3]


@pytest.fixture
def storages(cluster, url):  # noqa: F811
    other = url.rpartition("/")[2] + "_other"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {other}")
    return {"local": "", "server": url, "other": cluster.url(other)}


@pytest.mark.parametrize("order", [("local", "server"), ("server", "local"), ("server", "other")], ids="-".join)
def test_the_first_study_of_a_name_keeps_its_files(storages, order):
    first, second = (storages[each] for each in order)
    nas.run_search(**TINY, study="s", trials=1, storage=first)
    (run,) = nas.run_retrain(study="s", trials=[0], epochs=0.1, storage=first).runs
    assert run.parent == Path("studies/s/runs")
    before = files_in("studies", "reports")
    assert before.keys() >= {Path("studies/s/trials.csv"), Path("reports/s.html")}

    location = nas.run_search(**TINY, study="s", trials=2, storage=second).study.location
    done = nas.run_retrain(trials=[0], epochs=0.1, storage=second)
    assert before.items() <= files_in("studies", "reports").items()
    assert location.folder.name.startswith("s@")
    assert len(pd.read_csv(location.table)) == 2
    assert [path.parent for path in done.runs] == [location.folder / "runs"]
    assert done.report == Path(f"reports/{location.folder.name}.html")
    assert nas.write_report("s", storage=first) == Path("reports/s.html")

    shutil.rmtree("studies/s")
    assert nas.write_report("s", storage=second) == done.report


def test_a_study_keeps_its_folder_when_its_server_has_another_address(storages):
    run_stubbed(1, storage=storages["server"])
    addresses = storages["server"], storages["server"].replace("127.0.0.1", "localhost")
    assert [nas.write_report(storage=address) for address in addresses] == [Path("reports/stub.html")] * 2
