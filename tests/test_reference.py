"""The studies that come with the checkout, as a user meets them after cloning."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from nas.reporting.contents import make_report
from nas.runs.result import RunResult
from nas.training.recipes import choose_recipe
from search_spaces.architecture import Architecture
from search_spaces.presets import PRESET_TRAININGS, resolve_architecture
from search_spaces.widths import widen
from tests.conftest import ROOT
from tests.studies import read

TRIALS = {"reference-connectivity": 50, "reference-compact": 60, "reference-deep": 12}


@pytest.fixture(params=TRIALS)
def name(request):
    shutil.copytree(ROOT / "studies" / request.param, Path("studies", request.param))
    return request.param


def test_the_table_is_what_the_storage_gives(cli, name):
    assert cli("report", "--study", name)[0] == 0
    table = Path("studies", name, "trials.csv")
    assert table.read_text() == (ROOT / table).read_text()
    assert table.read_text().count(",complete,") == TRIALS[name]


def test_a_study_holds_no_path(name):
    assert read(name).settings.source.data_dir is None
    assert not re.search(rb"/(home|root|tmp|work)/", Path("studies", name, "study.db").read_bytes())


def test_the_reports_retrain_command_runs(cli, name):
    report = make_report(read(name))
    command = next(trial.command for trial in report.trials if trial.key == report.first_shown)
    small = ("--dataset", "digits", "--image-size", 32, "--epochs", 0.02, "--latency-batch", 1, "--validate")
    assert cli(*shlex.split(command.removeprefix("python -m nas.")), *small)[0] == 0
    assert len(list(Path("studies", name, "runs").glob("*/model.safetensors"))) == 1


@pytest.mark.parametrize(
    ("name", "preset", "trial", "factor"),
    [("reference-compact", "compact-tiny", 28, 1), ("reference-deep", "compact-accurate", 10, 2)],
    indirect=["name"],
)
def test_a_preset_is_the_trial_that_it_is_said_to_be(name, preset, trial, factor):
    assert widen(read(name).point(trial).architecture, factor).key == resolve_architecture(preset).key


@pytest.mark.parametrize("folder", sorted(ROOT.glob("studies/reference-*/results/*/")), ids=lambda path: path.name)
def test_a_kept_result_is_what_retrain_would_do_today(folder):
    result = RunResult.read(folder / "result.json")
    assert result.key == Architecture.read(folder / "architecture.json").key
    recipe, epochs = PRESET_TRAININGS.get(result.name, ("fast", 3))
    assert result.recipe == choose_recipe(recipe, result.data, result.data.images, epochs)
