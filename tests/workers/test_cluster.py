"""Workers as a cluster's jobs, and the manual's script with stand-ins for SLURM's commands."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from filelock import Timeout

from nas.storage.studies.store import open_study
from nas.system import device_lock
from nas.workers import leases
from nas.workers.leases import Leaseholder, LeaseTable
from tests.studies import read, run_stubbed
from tests.test_docs import blocks
from tests.training.test_training import CPU


@pytest.fixture
def storage():
    run_stubbed(1)
    with open_study("stub") as opened:
        yield opened


@pytest.mark.parametrize(
    ("device", "job", "cores", "gpu", "neighbours"),
    [
        ("cpu", "1", {0, 1}, "1", 2),
        ("cpu", "1", {1, 2}, "0", 2),
        ("cpu", "1", {2, 70}, "0", 1),
        ("cpu", "2", {0, 1}, "0", 1),
        ("cuda:0", "1", {0, 1}, "0", 2),
        ("cuda:0", "1", {0, 1}, "1", 1),
        ("cuda:0", "2", {0, 1}, "0", 1),
    ],
)
def test_only_workers_that_share_a_device_and_cores_are_neighbours(
    storage, monkeypatch, device, job, cores, gpu, neighbours
):
    def join(job, cores, gpu):
        monkeypatch.setenv("SLURM_JOB_ID", job)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpu)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: cores, raising=False)
        (holder := Leaseholder(storage, device)).edit(lambda *_: None)
        return holder.neighbours

    assert [join("1", {0, 1}, "0"), join(job, cores, gpu)] == [1, neighbours]


@pytest.mark.parametrize(("job", "waits"), [("1", True), ("2", False)])
def test_a_timing_on_the_cpu_waits_for_its_own_job_only(monkeypatch, job, waits):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    with device_lock.sharing_device(CPU):
        monkeypatch.setenv("SLURM_JOB_ID", job)
        users, has_waited = device_lock._locks(CPU)[1], True
        with suppress(Timeout):
            users.acquire_write(blocking=False)
            has_waited = False
        users.close()
    assert has_waited == waits


@pytest.mark.parametrize(("host", "busy"), [("node1", set()), ("node2", {"trial/7"})])
def test_a_free_lock_on_a_shared_disk_tells_only_its_own_host_of_a_death(storage, monkeypatch, host, busy):
    monkeypatch.setattr("socket.gethostname", lambda: "node1")
    (first := Leaseholder(storage, "cpu")).edit(lambda _, lease: lease.jobs.append("trial/7"))
    leases._liveness_lock(first._token).touch()
    monkeypatch.setattr("socket.gethostname", lambda: host)
    assert Leaseholder(storage, "cpu").edit(lambda board, _: board.busy) == busy


def test_the_manuals_job_requeues_itself_and_the_next_start_goes_on(tmp_path):
    worker = """
import os, sys, time
threads = os.environ["OMP_NUM_THREADS"]  # The tests' own modules set it as they are imported.
from pathlib import Path
from nas.system.signals import stopping_on_signals
from tests.studies import run_stubbed
from tests.workers.test_workers import Scripted
def train(name):
    if name == "shortnet1-43":
        Path("training").write_text(threads)
        time.sleep(60)
with stopping_on_signals():
    run_stubbed(4, runner=Scripted(train))
"""
    Path("worker.py").write_text(worker)
    stand_ins = {
        "python": f"echo $$ > pid; exec {sys.executable} worker.py",
        "sleep": "until [ -s training ]; do /bin/sleep 0.1; done",
        "scontrol": 'echo "$@" > asked; kill -TERM $(cat pid)',
    }
    for name, body in stand_ins.items():
        Path(name).write_text(f"#!/bin/sh\n{body}\n")
        Path(name).chmod(0o755)
    Path("storage-url").touch()
    script = next(block for block in blocks("scaling.md", "bash") if "--array" in block)
    job = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "2"}
    with subprocess.Popen(["bash", "-c", script], env=os.environ | job, start_new_session=True) as batch:
        try:
            batch.wait(120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(batch.pid, signal.SIGKILL)
    assert [Path(name).read_text().strip() for name in ("asked", "training", "pid")] == [
        "requeue 7",
        "2",
        str(batch.pid),
    ]
    assert [trial.state for trial in read().trials] == ["complete", "running"]
    with open_study("stub") as opened:
        assert LeaseTable(**opened.database.locked(lambda: opened.read_note("leases"))) == LeaseTable()
    assert [trial.state for trial in run_stubbed(4)[0].attempts] == ["complete"] * 4
