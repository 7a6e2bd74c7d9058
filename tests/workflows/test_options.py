import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nas
from tests.conftest import ROOT, TINY


@pytest.mark.parametrize(("command", "call"), [("search", "run_search"), ("retrain", "run_retrain")])
def test_a_call_names_and_types_the_options_of_its_command(cli, monkeypatch, command, call):
    monkeypatch.setenv("COLUMNS", "200")
    parameters = inspect.signature(getattr(nas, call)).parameters
    assert all(each.kind == each.KEYWORD_ONLY and each.annotation != each.empty for each in parameters.values())
    flags = {flag.replace("-", "_") for flag in re.findall(r"(?m)^\W+--([\w-]+)", cli(command, "--help")[1])}
    assert flags - {"help"} <= {*parameters, *(name.removesuffix("s") for name in parameters)}
    assert len(flags - {"help"}) == len(parameters.keys() - {"progress", "rules"})


@pytest.mark.parametrize("name", [name for name in nas.__all__ if inspect.isfunction(getattr(nas, name))])
def test_a_public_functions_signature_can_be_inspected(name):
    assert inspect.signature(getattr(nas, name)).return_annotation is not inspect.Signature.empty


def test_a_mistyped_option_is_named():
    with pytest.raises(TypeError, match="trails"):
        nas.run_search(trails=3)


def test_a_script_without_a_main_guard_can_use_workers(monkeypatch):

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    options = TINY | {"space": str(TINY["space"]), "trials": 2, "workers": 2}
    Path("script.py").write_text(f"import nas\nprint('begun')\nprint(len(nas.run_search(**{options}).study.trials))")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=200, check=False)
    assert (done.stdout, done.stderr) == ("begun\n2\n", "")


def test_a_file_directly_in_the_package_is_a_command(cli):
    listed = cli("--help")[1]
    for path in (ROOT / "nas").glob("[!_]*.py"):
        assert re.search(rf"(?m)^\W+{path.stem} ", listed), path
