"""Real searches in real processes, stopped at seeded random moments. NAS_TEST_KILLS asks for more of them."""

import os
import signal
import subprocess
import sys
import time
from random import Random

import pandas as pd

from nas.sampling.rivals import to_confirm
from nas.storage.studies.location import Location
from tests.conftest import TINY_FLAGS, command
from tests.studies import keys, read

KILLS = int(os.environ.get("NAS_TEST_KILLS", 3))
SIGNALS = (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)


def start(*flags):
    line = [sys.executable, "-m", "nas.search", *TINY_FLAGS, *map(str, flags)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finished():
    study = read()
    return {trial.number: trial for trial in study.attempts if trial.state != "running"}, study.records


def test_a_search_stopped_anywhere_loses_nothing():
    random, trials, records = Random(0), {}, []
    for kill in range(KILLS):
        # The study grows slowly, so that kills also land in its timing, its confirmation and its report.
        flags = ("--trials", total := 3 + kill, "--confirm", 1 + kill // 4)
        with start(*flags) as search:
            next(line for line in search.stdout if "to go" in line)
            time.sleep(random.uniform(0, 2))
            search.send_signal(SIGNALS[kill % len(SIGNALS)])
            assert "Traceback" not in (output := search.stdout.read()), output
        now, now_records = finished()
        assert trials.items() <= now.items()
        assert now_records[: len(records)] == records
        trials, records = now, now_records
        if (report := Location("tiny-digits").report).exists():
            assert report.read_text().rstrip().endswith("</html>")

    done = command("search", *TINY_FLAGS, *flags)
    assert done.returncode == 0, done.stderr
    study = read()
    assert [trial.state for trial in study.attempts] == ["complete"] * total
    assert len(set(keys(study))) == len(pd.read_csv(study.location.table)) == total
    confirmed = [record.key for record in study.confirmations]
    assert all(confirmed.count(point.key) == flags[-1] for point in to_confirm(study))


def test_a_signal_that_lands_in_a_finaliser_still_stops_the_command():
    program = """
import signal, time
from nas.cli.app import run

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def work():
    Finalised()
    time.sleep(20)

run(work)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (143, "Stopped. Run the same command again to go on.\n")


def test_workers_share_the_trials_and_a_killed_one_is_replaced(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with start("--trials", 6, "--workers", 2) as search:
        next(line for line in search.stdout if line.startswith("Trial "))
        children = subprocess.check_output(["pgrep", "-P", str(search.pid), "-f", "popen_loky"], text=True).split()
        os.kill(int(children[0]), signal.SIGKILL)
        output = search.stdout.read()
    assert search.returncode == 0, output
    assert len(children) == 2
    assert "Starting another" in output
    assert [trial.state for trial in read().attempts] == ["complete"] * 6
