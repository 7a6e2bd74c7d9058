import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.calm import sitecustomize as calm

os.environ["OMP_NUM_THREADS"] = "1"  # The tests run side by side, a core each.
os.environ.pop("NAS_STORAGE", None)

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
TINY = {"space": FIXTURES / "tiny.toml", "dataset": "digits", "epochs": 0.3, "latency_batch": 2, "confirm": 0}
TINY_FLAGS = [part for name, value in TINY.items() for part in (f"--{name.replace('_', '-')}", str(value))]
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """A folder, a cache and device locks of each test's own, and no way off this machine."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NAS_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (ROOT, Path(calm.__file__).parent))))
    (tmp_path / ".tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / ".tmp"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / ".tmp"))
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host in ("127.0.0.1", "localhost", None), f"a test reached for {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("NAS_TEST_DATA")):
        pytest.skip("NAS_TEST_DATA is not set")
    return Path(folder)


def require_program(name, *folders):
    path = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


@pytest.fixture
def offline_chrome(tmp_path, monkeypatch):
    """The browser that Kaleido starts. A test's own TMPDIR is too long a path for its socket."""
    (path := tmp_path / ".chrome").write_text(
        f'#!/bin/sh\nunset TMPDIR\nexec {shlex.join([require_program("chromium"), *OFFLINE])} "$@"\n'
    )
    path.chmod(0o755)
    monkeypatch.setenv("BROWSER_PATH", str(path))


def command(*arguments):
    """A command in a process of its own."""
    line = [sys.executable, "-m", f"nas.{arguments[0]}", *map(str, arguments[1:])]
    return subprocess.run(line, capture_output=True, text=True, timeout=240, check=False)


@pytest.fixture
def cli(capsys, monkeypatch):
    """A command in this process, which spares importing torch again. Gives the status and all output."""
    from nas.__main__ import main

    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["nas", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def digits():
    from nas.data.description import DataSource
    from nas.data.loading import load_data

    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as cache:
        patch.setenv("NAS_CACHE", cache)
        return load_data(DataSource(dataset="digits"))
