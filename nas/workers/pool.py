"""Several workers on one machine, each in a process of its own that ends with its parent.

A child is this module, run with its assignment on standard input, which keeps the password off the
command line. It answers with a line of JSON for each piece of progress.
"""

import json
import os
import pickle
import subprocess
import sys
import threading
import traceback
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import torch

from nas.data.description import DataSource
from nas.data.loading import load_data
from nas.storage.studies.location import Location
from nas.storage.studies.store import StudyStore
from nas.system.device_lock import sharing_cpu
from nas.system.errors import TrainingError
from nas.system.progress import Progress
from nas.system.signals import Stopped, stopping_on_signals
from nas.timing.measure import Timer
from nas.workers.schedule import MAX_DEATHS, Invocation
from nas.workers.trial_data import TrialRunner
from nas.workers.worker import Worker
from search_spaces.errors import InputError


@dataclass(frozen=True)
class Assignment:
    location: Location
    source: DataSource
    invocation: Invocation
    device: torch.device
    latency_device: torch.device | None
    """None: the device that trains."""


def run_team(assignment: Assignment, devices: list[torch.device], progress: Progress) -> str | None:
    """Run a worker on each device, and give the reason if they ended early."""
    children: list[subprocess.Popen[bytes]] = []
    stopping, talking = threading.Event(), threading.Lock()

    def start() -> subprocess.Popen[bytes] | None:
        with talking:
            if stopping.is_set():
                return None
            command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
            children.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True))
            return children[-1]

    def supervise(device: torch.device) -> str | None:
        for _ in range(2 * MAX_DEATHS + 1):
            with ExitStack() as starting:
                starting.enter_context(sharing_cpu())  # For the child, which is busy importing and loading.
                if not (child := start()):
                    return None
                until_ready = starting.pop_all()
            with until_ready, child, suppress(BrokenPipeError):
                assert child.stdin and child.stdout
                os.write(child.stdin.fileno(), pickle.dumps(replace(assignment, device=device)))
                for line in child.stdout:
                    kind, *arguments = json.loads(line) if line.endswith(b"]\n") else ["cut off"]
                    if kind == "ready":
                        until_ready.close()
                    if kind == "failed":
                        raise TrainingError(*arguments)
                    if kind == "crashed":
                        raise RuntimeError(f"A worker on {device} crashed.\n{arguments[0]}")
                    if kind == "ended":
                        return str(arguments[0] or "") or None
                    if kind in ("say", "advance", "front"):
                        with talking:
                            getattr(progress, kind)(*arguments)
            if not stopping.is_set():
                progress.say(f"A worker on {device} died (status {child.returncode}). Starting another.")
        raise TrainingError(f"The workers on {device} keep dying, perhaps out of memory. Try fewer --workers.")

    with ThreadPoolExecutor(len(devices)) as pool:
        try:
            supervisors = [pool.submit(supervise, device) for device in devices]
            done, _ = wait(supervisors, return_when=FIRST_EXCEPTION)
            reasons = [supervisor.result() for supervisor in done]
            return next(filter(None, reasons), None)
        finally:
            with talking:
                stopping.set()
            for child in children:
                child.terminate()


class _ToParent(Progress):
    def send(self, *message: Any) -> None:
        print(json.dumps(message), flush=True)

    def say(self, message: str) -> None:
        self.send("say", message)

    def advance(self, task: str, done: float, total: float) -> None:
        self.send("advance", task, done, total)

    def front(self, rows: list[dict[str, str]]) -> None:
        self.send("front", rows)


def _serve() -> None:
    assignment, parent = pickle.load(sys.stdin.buffer), _ToParent()

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        with closing(StudyStore(assignment.location)) as storage:
            settings, data = storage.read().settings, load_data(assignment.source)
            runner = TrialRunner(data.info, data.search_splits(), settings.budget, assignment.device)
            device = assignment.latency_device or assignment.device
            timer = Timer(device, settings.setup.batch, len(data.info.classes), data.info.image_size, parent)
            worker = Worker(storage, runner, timer, assignment.invocation, parent)
            parent.send("ready")
            parent.send("ended", worker.work())
    except (InputError, TrainingError, OSError) as error:
        parent.send("failed", str(error))
    except Exception:  # Were it just to die, another would be started, and the trial be blamed in the end.
        parent.send("crashed", traceback.format_exc())


if __name__ == "__main__":
    with suppress(Stopped), stopping_on_signals():
        _serve()
