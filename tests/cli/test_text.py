"""What commands print: users' names, narrow encodings, and files of the wrong kind."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import nas
from search_spaces.space import load_space
from tests.conftest import FIXTURES, TINY_FLAGS
from tests.image_sets import noise, write_folders
from tests.studies import read

RUN = FIXTURES / "format-1" / "run"
HOSTILE, SPELT_OUT = "\x1b]0;x\x07\x9b2J\t\n\u202e", r"\x1b]0;x\x07\x9b2J\t\n\u202e"


def is_harmless(output):
    return not any(code in output for code in ("\x1b]0;x", "\x07", "\x9b", "\u202e"))


def encoded(encoding, *arguments):
    line, environment = [sys.executable, "-m", "nas", *arguments], os.environ | {"PYTHONIOENCODING": encoding}
    return subprocess.run(line, env=environment, capture_output=True, encoding=encoding, check=False)


def run_with_classes(name):
    result = json.loads((shutil.copytree(RUN, Path("run")) / "result.json").read_text())
    result["data"]["classes"] = [name] * 10
    Path("run/result.json").write_text(json.dumps(result))
    return "run"


def test_predict_gives_one_line_of_three_fields_whatever_the_names(cli):
    Image.fromarray(noise(1)[0]).save(image := f"é{HOSTILE}\udcff.png")
    status, output = cli("predict", run_with_classes(HOSTILE), image)
    assert (status, output.count("\n")) == (0, 1)
    assert output.split("\t")[:-1] == [rf"é{SPELT_OUT}\udcff.png", SPELT_OUT]
    assert nas.classify("run", [image])[0].label == HOSTILE


@pytest.mark.parametrize("is_terminal", ["0", "1"])
def test_names_reach_no_log_table_or_progress_bar_as_they_are(cli, monkeypatch, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    photos = write_folders(Path(f"photos{HOSTILE}"), noise(60, 16), ["a"] * 50 + [f"b{HOSTILE}"] * 10)
    pin = shutil.copy(FIXTURES / "small.json", f"pin{HOSTILE}.json")
    for arguments in [
        ("show", pin),
        ("search", *TINY_FLAGS, "--dataset", photos, "--pin", pin, "--trials", 2, "--study", "s\x9b"),
        ("retrain", "--arch", pin, "--study", "s\x9b", "--epochs", 0.2, "--out", HOSTILE),
        ("latency", "--arch", pin, "--latency-batch", 1),
        ("report",),
    ]:
        status, output = cli(*arguments)
        assert (status, is_harmless(output), r"\x9b" in output) == (0, True, True), output
    assert read().settings.pins[-1].name == "pin_]0;x_\x9b2J__\u202e"
    assert nas.load(HOSTILE).classes == ("a", f"b{HOSTILE}")


@pytest.mark.parametrize(
    "arguments", [("show", HOSTILE), ("export", HOSTILE), ("search", "--study", HOSTILE), ("show", "a", HOSTILE)]
)
def test_an_error_spells_out_control_characters(cli, arguments):
    status, output = cli(*arguments)
    assert (status, r"\x1b]0;x\x07\x9b2J" in output, "\x1b]0;x" in output) == (2, True, False)


def test_a_traceback_spells_out_control_characters(cli, monkeypatch):
    monkeypatch.setattr("nas.workflows.describing.model_for", lambda *_: (_ for _ in ()).throw(RuntimeError(HOSTILE)))
    status, output = cli("show")
    assert (status, is_harmless(output)) == (1, True)
    assert output.startswith("Traceback (most recent call last):\n  File")


@pytest.mark.parametrize(("encoding", "row", "size"), [("cp1252", "· #", "32×32"), ("ascii", ". #", "32x32")])
def test_show_draws_with_the_characters_that_the_output_has(encoding, row, size):
    done = encoded(encoding, "show", "shortnet2-43")
    assert (done.returncode, done.stderr) == (0, "")
    assert f"    2  {row}  " in done.stdout
    assert size in done.stdout


def test_commands_work_with_an_ascii_output():
    Image.fromarray(noise(1)[0]).save("2×2.png")
    assert encoded("ascii", "predict", run_with_classes("猫"), "2×2.png").stdout.startswith("2\\xd72.png\t\\u732b\t")
    assert "cuda:1, ..." in encoded("ascii", "search", "--help").stdout
    done = encoded("ascii", "search", *TINY_FLAGS, "--trials", "2", "--study", "猫")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Report: reports/\\u732b.html" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("retrain --dataset digits --arch model.onnx", "model.onnx is an ONNX model, not an architecture. Give a pre"),
        ("show MODEL.PT", "MODEL.PT is a file of weights, not an architecture."),
        ("show blob", "blob is a binary file, not an architecture."),
        ("show SPACE.TOML", "SPACE.TOML is a TOML file, not an architecture."),
        ("show run/result.json", "result.json is a run's result, not an architecture."),
        ("latency --arch run", "run is a folder, not an architecture."),
        ("search --dataset digits --pin run/model.safetensors", "is a file of weights, not an architecture."),
        ("search --dataset digits --space run/architecture.json", "is a JSON file, not a space. Give a TOML file"),
        ("predict model.onnx photo.png", "model.onnx is an ONNX model, not a run. Give the folder"),
        ("export run/model.safetensors", "is a file of weights, not a run."),
        ("show MISSING.JSON", "Cannot read MISSING.JSON"),
        ("search --dataset digits --space MISSING.TOML", "Cannot read MISSING.TOML"),
    ],
)
def test_a_file_of_another_kind_is_called_what_it_is(cli, arguments, message):
    shutil.copytree(RUN, "run")
    shutil.copy(FIXTURES / "tiny.toml", "SPACE.TOML")
    for name in ("model.onnx", "MODEL.PT", "blob"):
        Path(name).write_bytes(b"\x08\x0a\x12\x07pytorch\x00\xff\x80")
    status, output = cli(*arguments.split())
    assert status == 2
    assert message in output


def test_the_content_decides_whatever_the_ending_or_its_case():
    for name in ("NET.JSON", "net.yaml"):
        assert nas.describe(shutil.copy(FIXTURES / "small.json", name))["name"] == name[:3]
    Path("SPACE.TOML").write_text("pins = ['NET.JSON']\n[network]\nblocks = 2")
    assert (load_space("SPACE.TOML").name, load_space("SPACE.TOML").pins) == ("SPACE", ("NET.JSON",))


def test_a_run_loads_from_a_folder_whose_name_is_not_utf_8():
    assert nas.load(shutil.copytree(RUN, "caf\udce9")).image_size == 16
