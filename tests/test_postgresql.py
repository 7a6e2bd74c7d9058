import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

import nas
from nas.study.server import Server
from tests.conftest import TINY_FLAGS, require_program
from tests.studies import keys, read

PASSWORD = "s3cr@t{%"
QUOTED = "s3cr%40t%7B%25"


class Cluster:
    """A PostgreSQL server of the tests' own, on loopback."""

    def __init__(self, folder):
        self.folder = folder
        self.programs = Path(require_program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
        self.user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
        if self.user:
            shutil.chown(folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        self.run("initdb", "-U", "nas", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync")

    def run(self, program, *arguments):
        line = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(line, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def control(self, action):
        self.run("pg_ctl", action, "-w", "-m", "fast", "-l", "log", "-o", f"-p {self.port} -h 127.0.0.1 -k '' -F")

    def url(self, database):
        return f"postgresql://nas:{QUOTED}@127.0.0.1:{self.port}/{database}"


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as folder:
        started = Cluster(Path(folder))
        started.control("start")
        yield started
        started.control("stop")


@pytest.fixture
def url(cluster):
    with psycopg.connect(cluster.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {(name := 'd' + uuid.uuid4().hex)}")
    return cluster.url(name)


def test_four_workers_a_kill_and_a_restart_give_exactly_the_trials_asked_for(cluster, url):
    def wait_for(count):
        while all(worker.poll() in (None, -9) for worker in workers):
            with suppress(nas.InputError):
                if len(read("stub", url).trials) >= count:
                    return
            time.sleep(0.2)

    workers = [subprocess.Popen([sys.executable, "-m", "tests.studies", "30", url, "0.5"]) for _ in range(4)]
    try:
        wait_for(8)
        workers[0].kill()
        wait_for(14)
        cluster.control("restart")
        assert [worker.wait(120) for worker in workers] == [-9, 0, 0, 0]
    finally:
        for worker in workers:
            worker.kill()
    study = read("stub", url)
    assert [trial.state for trial in study.attempts] == ["complete"] * 30
    assert len(set(keys(study))) == 30
    assert [point.name for point in study.points if point.pinned] == ["baseline-43", "shortnet1-43", "shortnet2-43"]
    assert len(study.confirmations) == 2 * len(study.to_confirm)


def test_any_machine_reports_and_retrains_from_the_storage_and_no_file_has_the_password(
    url, cli, tmp_path, monkeypatch
):
    results = [cli("search", *TINY_FLAGS, "--trials", 2, "--storage", url)]
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setenv("NAS_STORAGE", url.replace("postgresql:", "postgres:"))
    results += [cli("report"), cli("retrain", "--trial", 0, "--epochs", 0.2)]
    assert [status for status, _ in results] == [0, 0, 0], results
    assert len(read().runs) == 1
    assert not list(tmp_path.rglob("*.db"))
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"s3cr" in content for content in files + [output.encode() for _, output in results])


@pytest.mark.parametrize(
    "written",
    [
        "postgresql://nas:s3cr-wrong@{host}/postgres",
        "postgresql://nas@{host}/postgres?password=s3cr-wrong",
        "postgresql://nas:x@s3cr@{host}/postgres",
        "postgresql://nas:s3cr{host}/postgres",
        "postgresql:/nas:s3cr@{host}",
        "mysql://nas:s3cr@{host}/postgres",
    ],
)
def test_a_bad_url_is_refused_without_showing_the_password(cluster, cli, written):
    status, output = cli("report", "--storage", written.format(host=f"127.0.0.1:{cluster.port}"))
    assert status == 2
    assert "--storage" in output
    assert "s3cr" not in output


def test_a_servers_text_has_no_password():
    server = Server.parse("postgresql://nas:s3cr@host/db?password=s3cr&sslpassword=s3cr&sslmode=require")
    assert "s3cr" not in f"{server} {server!r} {server.url.render_as_string(hide_password=False)}"
    assert "sslmode=require" in str(server)
