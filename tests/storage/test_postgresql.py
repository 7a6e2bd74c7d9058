import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import psycopg
import pytest
from tenacity import Retrying, stop_after_delay, wait_fixed

import nas
from nas.sampling.rivals import to_confirm
from nas.storage.studies import database
from nas.storage.studies.database import PostgreSQL
from nas.storage.studies.location import Location
from nas.storage.studies.records import ConfirmationRecord
from nas.storage.studies.server import Server
from nas.storage.studies.store import open_study
from nas.training.evaluation import Outcome
from nas.workers.leases import Leaseholder
from tests.conftest import TINY_FLAGS, require_program
from tests.studies import keys, read, run_stubbed

PASSWORD = "s3cr@t{%"
QUOTED = "s3cr%40t%7B%25"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Cluster:
    """A PostgreSQL server of the tests' own, on loopback."""

    def __init__(self, folder):
        self.folder = folder
        self.programs = Path(require_program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
        self.user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
        if self.user:
            shutil.chown(folder, self.user)
        self.port = free_port()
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
    assert len(study.confirmations) == 2 * len(to_confirm(study))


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
        "postgresql://nas@{host}/postgres?PASSWORD=s3cr-wrong",
        "postgresql://nas@{host}/postgres?pwd=s3cr",
        "postgresql://nas@{host}/postgres?password=a&s3cr=s3cr",
        "postgresql://nas@{host}/postgres?sslmode=require?password=s3cr",
        "postgresql://nas@{host}/postgres?connect_timeout=5;password=s3cr",
        "postgresql://nas:{right}@{host}/postgres&password=s3cr",
        'postgresql://nas:{right}@{host}/postgres;password="s3cr"',
        "postgresql://nas:{right}@{host}/postgres&password=s3cr" + "x" * 60,
        "postgresql://nas:{right}@{host}/postgres?options=-c%20s3cr%3Ds3cr",
        "postgresql://{host}/postgres?password=x@s3cr",
        "postgresql://127.0.0.1?password=x@s3cr",
        "postgresql://nas:x@s3cr@{host}/postgres",
        "postgresql://nas:s3cr{host}/postgres",
        "postgresql:/nas:s3cr@{host}",
        "mysql://nas:s3cr@{host}/postgres",
    ],
)
def test_a_bad_url_is_refused_without_showing_the_password(cluster, cli, written):
    status, output = cli("report", "--storage", written.format(host=f"127.0.0.1:{cluster.port}", right=QUOTED))
    assert status == 2
    assert "--storage" in output
    assert "s3cr" not in output


@pytest.mark.parametrize(
    "option", ["password", "PASSWORD", "sslpassword", "oauth_client_secret", "scram_client_key", "options", "new"]
)
def test_only_the_safe_parts_of_a_url_are_shown(option):
    server = Server.parse(f"postgresql://nas@host:5/db?{option}=s3cr&sslmode=require")
    assert str(server) == "postgresql://nas@host:5/db?sslmode=require"
    assert server.secrets == {option.lower(): "s3cr"}
    assert "s3cr" not in repr(server)
    assert Location("a", server).retrain_command(1).endswith('--storage "$NAS_STORAGE"')


def test_a_url_without_secrets_is_shown_whole():
    server = Server.parse(url := "postgresql://nas@host/db?sslmode=require")
    assert Location("a", server).retrain_command(1).endswith(f"--storage '{url}'")


def test_parts_that_are_not_shown_still_reach_the_server(cluster):
    with psycopg.connect(cluster.url("postgres"), autocommit=True) as connection:
        connection.execute('CREATE DATABASE "a=b"')
    url = f"postgresql://nas@127.0.0.1:{cluster.port}/a=b?PASSWORD={QUOTED}"
    assert ask(url, "SELECT current_database()") == "a=b"


def ask(url, query):
    def answer():
        with opened.connect() as connection:
            return connection.exec_driver_sql(query).scalar_one()

    with closing(PostgreSQL(Server.parse(url))) as opened:
        return opened.locked(answer)


def test_a_users_own_options_hold(url, monkeypatch):
    assert ask(f"{url}?options=-c%20work_mem%3D7MB", "SHOW work_mem") == "7MB"
    monkeypatch.setenv("PGOPTIONS", "-c work_mem=9MB")
    assert ask(url, "SHOW work_mem") == "9MB"


@pytest.fixture(params=["session", "transaction"])
def pooled_url(request, cluster, url):
    """The same database behind PgBouncer, with its default pool of 20 connections."""
    name, port = url.rpartition("/")[2], free_port()
    (cluster.folder / "users").write_text(f'"nas" "{PASSWORD}"')
    (cluster.folder / "pgbouncer.ini").write_text(
        f"[databases]\n{name} = host=127.0.0.1 port={cluster.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = users\npool_mode = {request.param}\n"
    )
    line = [require_program("pgbouncer", "/usr/sbin"), "--quiet", "pgbouncer.ini"]
    with subprocess.Popen(line, cwd=cluster.folder, user=cluster.user) as pooler:
        try:
            until_up = Retrying(stop=stop_after_delay(20), wait=wait_fixed(0.05))
            until_up(socket.create_connection, ("127.0.0.1", port)).close()
            yield url.replace(f":{cluster.port}/", f":{port}/")
        finally:
            pooler.kill()


def test_workers_share_a_study_through_pgbouncer(pooled_url):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: run_stubbed(12, storage=pooled_url, confirm=1), range(3)))
    study = read("stub", pooled_url)
    assert [trial.state for trial in study.attempts] == ["complete"] * 12
    assert len(set(keys(study))) == 12


@pytest.mark.parametrize("pooled_url", ["transaction"], indirect=True)
def test_more_workers_than_pooled_connections_take_the_lock_in_turn(pooled_url):
    inside, alone = [], []

    def work(opened):
        inside.append(opened)
        time.sleep(2 if not alone else 0)  # Until all the others are waiting.
        opened.optuna.get_all_studies()
        alone.append(inside == [opened])
        inside.remove(opened)

    def worker():
        with closing(PostgreSQL(Server.parse(pooled_url))) as opened:
            opened.locked(partial(work, opened))

    workers = [threading.Thread(target=worker, daemon=True) for _ in range(24)]
    for each in workers:
        each.start()
    deadline = time.monotonic() + 60
    for each in workers:
        each.join(max(0, deadline - time.monotonic()))
    assert alone == [True] * 24


def test_a_suspended_worker_loses_the_lock_and_does_not_write_over_the_others_leases(url, monkeypatch):
    run_stubbed(1, storage=url)
    with open_study("stub", url) as first, open_study("stub", url) as second:
        monkeypatch.setattr(database, "SILENCE_SECONDS", 1)
        first.database._patience, seen = 0, []

        def suspended(board, _):
            seen.append(board.busy)
            if len(seen) == 1:
                Leaseholder(second, "cpu").edit(lambda _, lease: lease.jobs.append("trial/7"))

        Leaseholder(first, "cpu").edit(suspended)
    assert seen == [set(), {"trial/7"}]


@pytest.mark.parametrize("restart_first", [True, False], ids=["before the writes", "after them"])
def test_what_is_written_as_the_server_restarts_is_stored_once(cluster, url, restart_first):
    """Optuna tries a new trial again by itself, which must not outlive the lock. Nor may a lost record stay cached."""
    trial = replace(run_stubbed(1, storage=url, confirm=0)[0].trials[0], params={})
    record = ConfirmationRecord(key=trial.candidate.key, seed=9, rung=0, outcome=Outcome(failure="none"))
    restarts = [partial(cluster.control, "restart")]

    def write():
        if restart_first and restarts:
            restarts.pop()()
        opened.begin_trial(trial, {})
        opened.append(record)
        opened.read()
        if restarts:
            restarts.pop()()

    with open_study("stub", url) as opened:
        opened.database.locked(write)
        for study in (opened.read(), read("stub", url)):
            assert ([each.number for each in study.attempts], study.confirmations) == ([0, 1], [record])


def test_a_worker_sees_what_was_written_while_it_waited_whatever_the_servers_isolation(url):
    strict = f"{url}?options=-c%20default_transaction_isolation%3Dserializable"
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: run_stubbed(9, storage=strict, confirm=0, sampler="random"), range(3)))
    assert len(set(keys(study := read("stub", url)))) == len(study.attempts) == 9
