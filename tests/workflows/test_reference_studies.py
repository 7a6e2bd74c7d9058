"""The studies that come with the checkout, as a user meets them after cloning."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from nas.reporting.contents import make_report
from nas.storage.runs.result import RunResult
from nas.storage.studies.location import SHIPPED
from nas.training.recipes import named_recipe
from search_spaces.architecture import Architecture
from search_spaces.presets import PRESET_TRAININGS, PRESETS, resolve_architecture
from tests.conftest import FIXTURES, ROOT, require_program
from tests.studies import read


@pytest.fixture(params=SHIPPED)
def name(request):
    shutil.copytree(ROOT / "studies" / request.param, Path("studies", request.param))
    return request.param


def shipped_files(name):
    return {path: path.read_bytes() for path in Path("studies", name).iterdir() if path.is_file()}


def test_the_table_is_what_the_storage_gives(cli, name):
    assert cli("report", "--study", name)[0] == 0
    table = Path("studies", f"{name}@local", "trials.csv")
    shipped = pd.read_csv(ROOT / "studies" / name / "trials.csv")
    pd.testing.assert_frame_equal(pd.read_csv(table)[shipped.columns], shipped)
    assert table.read_text().count(",complete,") == read(name).settings.trials


def test_a_study_holds_no_path(name):
    assert read(name).settings.source.data_dir is None
    assert not re.search(rb"/(home|root|tmp|work)/", Path("studies", name, "study.db").read_bytes())


def test_the_reports_retrain_command_runs_and_its_result_goes_to_a_copy(cli, name):
    before = shipped_files(name)
    command = make_report(read(name)).answer.command
    small = ("--dataset", "digits", "--image-size", 32, "--epochs", 0.02, "--latency-batch", 1, "--validate")
    status, output = cli(*shlex.split(command.removeprefix("python -m nas.")), *small)
    assert status == 0
    assert len(list(Path("studies", name, "runs").glob("*/model.safetensors"))) == 1
    assert output.endswith(f"Report: reports/{name}@local.html\n")
    assert "Retrained: validation" in Path(f"reports/{name}@local.html").read_text()
    assert [run.data.name for run in read(name).runs].count("digits") == 1
    assert shipped_files(name) == before


def test_no_command_leaves_git_anything_to_report(cli):
    def git(*arguments):
        return subprocess.run([require_program("git"), *arguments], check=True, capture_output=True, text=True).stdout

    shutil.copy(ROOT / ".gitignore", ".gitignore")
    shutil.copytree(
        FIXTURES / "format-1" / "study", "studies/reference-connectivity"
    )  # One that is quick to go on with.
    shutil.copy(ROOT / "studies/reference-connectivity/READ-ONLY", "studies/reference-connectivity")
    Path("reports").mkdir()
    Path("reports/reference-connectivity.html").write_text("as shipped")
    git("init")
    git("add", "studies", "reports")
    assert len(git("ls-files").split()) == 4
    for line in ("report", "search --trials 5 --confirm 0", "latency --latency-batch 1", "retrain --epochs 0.1"):
        assert cli(*line.split(), "--study", "reference-connectivity")[0] == 0
    assert git("ls-files", "--modified", "--others", "--exclude-standard", "studies", "reports") == ""
    study = read("reference-connectivity")
    assert (len(study.trials), len(study.runs)) == (5, 3)  # It came with 4 and 2.
    assert "Choose from reference-connectivity." in cli("report")[1]


def test_the_conclusions_are_what_the_storage_gives(cli, name):
    assert cli("report", "--study", name)[0] == 0
    file = "ranking.csv" if name == "reference-wiring" else "verdicts.csv"
    written, shipped = (Path("studies", folder, file) for folder in (f"{name}@local", name))
    pd.testing.assert_frame_equal(pd.read_csv(written), pd.read_csv(shipped))


@pytest.mark.parametrize("name", ["reference-connectivity"], indirect=True)
def test_under_another_name_an_example_is_an_ordinary_study(cli, name):
    Path("studies", name).rename("studies/mine")
    assert cli("report") == (0, "Report: reports/mine.html\n")
    assert read().location.database == Path("studies/mine/study.db")


@pytest.mark.parametrize("folder", sorted(ROOT.glob("docs/runs/*/")), ids=lambda path: path.name)
def test_a_kept_result_is_what_retrain_would_do_today(folder):
    result = RunResult.read(folder / "result.json")
    assert result.key == Architecture.read(folder / "architecture.json").key
    assert result.name not in PRESETS or result.key == resolve_architecture(result.name).key
    recipe, epochs = PRESET_TRAININGS.get(result.name, ("fast", 3))
    assert result.recipe == named_recipe(recipe, result.data, result.data.images, epochs)
