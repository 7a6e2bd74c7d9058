import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import optuna
import pandas as pd
import pytest

import nas
from nas.training.runner import Runner
from tests.conftest import FIXTURES, TINY, TINY_FLAGS, command
from tests.studies import read, run_stubbed


def visible_files():
    return {path for path in Path().rglob("*") if not path.parts[0].startswith(".")}


def test_search_then_the_retrain_command_that_it_prints(cli, tmp_path, monkeypatch):
    (folder := tmp_path / "mes données 100%41 {x}?").mkdir()
    monkeypatch.chdir(folder)
    status, output = cli("search", *TINY_FLAGS, "--trials", 4, "--confirm", 1)
    assert status == 0
    assert "\x1b" not in output
    assert (
        output.index("about")
        < output.index("Trial 0")
        < output.index("The front")
        < output.index("reports/tiny-digits.html")
    )
    assert pd.read_csv("studies/tiny-digits/trials.csv").state.tolist() == ["complete"] * 4
    printed = output.rpartition("python -m nas.")[2].split()
    assert cli(*printed, "--epochs", 0.2)[0] == cli("retrain", "--epochs", 0.2)[0] == 0
    assert len(list(Path("studies/tiny-digits/runs").glob("*/model.safetensors"))) == 1  # Both are the knee.


def test_the_only_study_is_found_beside_those_that_come_with_the_checkout(cli):
    run_stubbed(1, name="reference-compact")
    status, output = cli("report")
    assert status == 2
    assert "Choose from reference-compact" in output
    run_stubbed(1, name="reference-mine")
    assert cli("report") == (0, "Report: reports/reference-mine.html\n")


def test_the_library_prints_nothing_and_leaves_optunas_log_as_it_was():
    script = f"import nas, optuna; nas.run_search(trials=4, **{TINY | {'space': str(TINY['space'])}})"
    script += "; assert optuna.logging.get_verbosity() == optuna.logging.INFO"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout + done.stderr == ""


def test_an_empty_storage_option_overrides_the_variable(cli, monkeypatch):
    run_stubbed(1)
    monkeypatch.setenv("NAS_STORAGE", "not a URL")
    assert (cli("report")[0], cli("report", "--storage", "")[0]) == (2, 0)


def test_an_edited_copy_loses_the_name_that_came_from_its_graph():
    original = run_stubbed(4)[0].points[-1].architecture
    edited = original.model_copy(update={"layer": "conv-relu"})
    assert nas.describe(original)["name"] == original.name != nas.describe(edited)["name"]


def test_a_terminal_shows_the_live_front(cli, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "The front so far" in cli("search", *TINY_FLAGS, "--trials", 2)[1]


def test_optuna_opens_the_storage_as_it_is():
    study = nas.run_search(**TINY, trials=3).study
    stored = optuna.load_study(study_name="tiny-digits", storage="sqlite:///studies/tiny-digits/study.db")
    assert stored.metric_names == ["error", "latency", "params"]
    assert [trial.values[::2] for trial in stored.trials] == [[p.error, p.values["params"]] for p in study.points]


def test_a_stored_study_supplies_options_only_when_it_is_named(cli):
    nas.run_search(**TINY, trials=2, seed=5)
    assert cli("search", "--study", "tiny-digits", "--trials", 3)[0] == 0
    assert len(read().trials) == 3
    status, output = cli("search", "--space", TINY["space"], "--dataset", "digits")
    assert status == 2
    assert "(seed: 5 in the study, 0 now)" in output  # The default budget gives way to the stored one.


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"space": "compact"}, "space: tiny in the study, compact now"),
        ({"image_size": 24}, "data: .*16×16.* 24×24"),
        ({"epochs": 1}, "budget"),
        ({"objectives": "error,macs"}, "objectives"),
        ({"max_params": "1M"}, "limits"),
        ({"latency_batch": 1}, "latency: batch 2"),
        ({"seed": 1}, "seed"),
    ],
)
def test_nothing_incomparable_shares_a_study(change, named):
    before = nas.run_search(**TINY, trials=1, study="s").study
    with pytest.raises(nas.InputError, match=f"{named}.*--study NEW_NAME"):
        nas.run_search(study="s", trials=2, **change)
    assert read().attempts == before.attempts


def test_confirming_after_a_search_limited_by_time_starts_no_more_trials():
    reached = len(nas.run_search(**TINY, time="2s", study="s").study.trials)
    study = nas.run_search(study="s", confirm=1).study
    assert len(study.trials) == max(1, reached) < 50
    assert study.confirmations


def test_a_failed_pin_is_tried_again_on_resume(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Runner, "start", lambda *_: (_ for _ in ()).throw(MemoryError()))
        status, output = cli("search", *TINY_FLAGS, "--trials", 2)
    assert status == 1
    assert "out of memory" in output
    assert cli("search", *TINY_FLAGS, "--trials", 2)[0] == 0
    table = pd.read_csv("studies/tiny-digits/trials.csv")
    assert table[["pinned", "state"]].to_numpy().tolist() == [[False, "failed"], [True, "complete"]]


def test_the_svhn_sample_is_labelled_wherever_its_results_are(cli, real_data):
    flags = (*TINY_FLAGS, "--dataset", "svhn", "--data-dir", real_data / "svhn-sample", "--trials", 2)
    outputs = [cli("search", *flags)[1].partition("The front")[2], cli("retrain", "--epochs", 0.2)[1]]
    outputs += [Path(name).read_text() for name in ("reports/tiny-svhn.html", "studies/tiny-svhn/trials.csv")]
    assert all("not the official set" in output for output in outputs)
    assert read().runs[0].data.official is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show shortnet2-34", "Did you mean shortnet2-"),
        ("show missing.json", "Cannot read missing.json"),
        ("report --study stubb", "Did you mean stub?"),
        ("retrain --trial 7", "no trial 7. The nearest are: 0, 1, 2"),
        ("retrain --pick bets", "Did you mean best?"),
        ("retrain --recipe fats", "Did you mean fast?"),
        ("retrain --dataset digits --epochs nan", "--epochs must be above 0"),
        ("retrain --dataset digits --seed -1", "seed"),
        ("export nowhere", "no finished run"),
        ("fetch digits", "Choose from cifar10"),
        ("search --study ../elsewhere", "not a path"),
        ("search --space conectivity", "Did you mean connectivity"),
        ("search --dataset cifar11", "Did you mean cifar10"),
        ("search --data-dir nowhere", "not a folder"),
        ("search --data-dir .", "has no train split"),
        ("search --device gpu", "not a device"),
        ("search --sampler tep", "Did you mean tpe"),
        ("search --objectives latency", "must include error"),
        ("search --max-latency 5", "needs --latency-batch"),
        ("search --max-params 5x", "like 500k"),
        ("search --time soon", "like 90s"),
        ("search --workers 0", "--workers"),
        ("search --image-size 9000", "512"),
        ("search --dataset digits --trials 0", "trials"),
        ("search --dataset digits --image-size 8", "too small"),
        ("search --dataset digits --latency-batch 0", "--latency-batch"),
        ("search --dataset digits --space TINY --max-params 1k", "Nothing in the space meets the limits"),
        ("search --dataset digits --space TINY --max-latency 0.001 --latency-batch 1", "quickest network takes"),
    ],
)
def test_bad_input_gets_one_message_and_status_2_and_leaves_nothing(cli, arguments, message):
    run_stubbed(3)
    before = visible_files()
    status, output = cli(*(TINY["space"] if part == "TINY" else part for part in arguments.split()))
    assert (status, output.count("\n")) == (2, 1)
    assert message in output
    assert visible_files() == before


def test_a_newer_or_damaged_study_is_refused(cli):
    database = run_stubbed(1)[0].location.database
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("""UPDATE study_user_attributes SET value_json = '{"format": 3}' WHERE key = 'settings'""")
    assert cli("report") == (
        2,
        "Error: The study 'stub': it has format 3, and this version reads format 2. "
        "Upgrade connectivity-search to open it.\n",
    )
    database.write_bytes(b"not a database" * 100)
    status, output = cli("report")
    assert status == 2
    assert "damaged" in output


def test_show_gives_costs_and_sources():
    shown = json.loads(command("show", "shortnet2-43", "--json").stdout)
    assert (shown["params"], shown["macs"]) == (974_090, 255_218_688)
    assert shown["blocks"][0]["sources"][8] == [1, 5, 7, 8]
    assert "densenet-bc-100-12" in command("show").stdout


@pytest.mark.parametrize("arguments", [["--help"], ["search", "--help"], ["show", "baseline-43"], ["report"]])
def test_light_commands_do_not_import_torch(arguments):
    shutil.copytree(FIXTURES / "format-1" / "study", "studies/fixture")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nas", *arguments], capture_output=True, text=True, check=True
    )
    assert "typer" in done.stderr
    assert "torch\n" not in done.stderr
